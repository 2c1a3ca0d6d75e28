//! How the server itself fares: the loop's load, the store's speed and the ports' traffic.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use hadoop_proto::ipc::server::{Timings, Traffic};
use tokio::runtime::Handle;
use tokio::time::Instant;

const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// The weight of the newest probe in a load, which therefore follows about the last second.
const NEWEST_WEIGHT: f32 = 0.2;

/// Counters that last as long as the process, through every change of role.
#[derive(Debug, Default)]
pub struct Vitals {
    /// How late the loop's thread comes to work that is due.
    pub loop_lag: Timings,
    /// From a record's leaving the core until the core hears that it is stored.
    pub store_writes: Timings,
    pub pending_writes: AtomicU64,
    busy_ns: AtomicU64,
    http_ns: AtomicU64,
    /// The bits of two fractions of the time: all work, and all but HTTP's.
    loads: [AtomicU32; 2],
    ports: Mutex<BTreeMap<u16, Weak<Traffic>>>,
}

impl Vitals {
    /// How long the loop's thread has worked.
    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.busy_ns.load(Relaxed))
    }

    /// How much of that was for HTTP.
    pub fn http_busy(&self) -> Duration {
        Duration::from_nanos(self.http_ns.load(Relaxed))
    }

    /// The part of the last second or so in which the loop's thread has worked.
    pub fn busy_percent(&self) -> i32 {
        (f32::from_bits(self.loads[0].load(Relaxed)) * 100.0) as i32
    }

    /// The RPC ports that are open, by number.
    pub fn ports(&self) -> Vec<(u16, Arc<Traffic>)> {
        let ports = self.lock_ports();
        ports.iter().filter_map(|(&port, traffic)| Some((port, traffic.upgrade()?))).collect()
    }

    /// The fraction of the last second or so that went to work other than HTTP's.
    pub(crate) fn own_load(&self) -> f32 {
        f32::from_bits(self.loads[1].load(Relaxed))
    }

    pub(crate) fn charge_http(&self, spent: Duration) {
        self.http_ns.fetch_add(spent.as_nanos() as u64, Relaxed);
    }

    pub(crate) fn add_port(&self, port: u16, traffic: &Arc<Traffic>) {
        let mut ports = self.lock_ports();
        ports.retain(|_, traffic| traffic.strong_count() > 0);
        ports.insert(port, Arc::downgrade(traffic));
    }

    /// Measures the thread that it runs on, for ever.
    pub(crate) async fn probe(self: Arc<Self>) {
        let runtime = Handle::current().metrics();
        loop {
            let (start, http_before) = (Instant::now(), self.http_busy());
            tokio::time::sleep(PROBE_INTERVAL).await;
            let (elapsed, busy) = (start.elapsed(), runtime.worker_total_busy_duration(0));
            self.loop_lag.record(elapsed.saturating_sub(PROBE_INTERVAL));
            let all = busy.saturating_sub(self.busy());
            let own = all.saturating_sub(self.http_busy() - http_before);
            self.busy_ns.store(busy.as_nanos() as u64, Relaxed);
            for (load, worked) in self.loads.iter().zip([all, own]) {
                let before = f32::from_bits(load.load(Relaxed));
                let newest = worked.div_duration_f32(elapsed).min(1.0);
                load.store((before + (newest - before) * NEWEST_WEIGHT).to_bits(), Relaxed);
            }
        }
    }

    fn lock_ports(&self) -> MutexGuard<'_, BTreeMap<u16, Weak<Traffic>>> {
        self.ports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
