//! Counts what nodes do, and how long the ResourceManager takes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hdrhistogram::Histogram;
use tokio::time::Instant;

const LONGEST_US: u64 = 3_600_000_000;

/// What the nodes have done since they started. Times are in microseconds.
#[derive(Clone, Debug)]
pub struct Stats {
    /// Nodes that are registered now.
    pub nodes_registered: u64,
    /// Nodes that the ResourceManager told to shut down.
    pub nodes_shut_down: u64,
    /// Heartbeats that were answered.
    pub heartbeats: u64,
    /// The size of those heartbeats.
    pub heartbeat_bytes: u64,
    /// Heartbeats left out because the node's previous one was still under way.
    pub heartbeats_skipped: u64,
    /// RESYNC orders.
    pub resyncs: u64,
    /// [Reboots](crate::Reboot) that have begun.
    pub reboots: u64,
    /// Calls that failed.
    pub errors: u64,
    /// How the latest of them failed.
    pub last_error: Option<String>,
    /// Containers that run now.
    pub containers_running: u64,
    /// Containers started, by either path.
    pub containers_started: u64,
    /// Containers that ended, for whatever reason.
    pub containers_completed: u64,
    /// Those of them that the ResourceManager or an AM had killed.
    pub containers_killed: u64,
    /// Starts that were refused.
    pub containers_refused: u64,
    /// Starts that took a node beyond its memory. The release of a running container allows that,
    /// until its node has heard of it.
    pub containers_overcommitted: u64,
    /// From a heartbeat's intended time to its reply; a skipped one counts until that reply too.
    /// Includes up to a millisecond of the timer's rounding.
    pub heartbeat_latency_us: Histogram<u64>,
    /// From sending a heartbeat to its reply.
    pub heartbeat_round_trip_us: Histogram<u64>,
    /// From a heartbeat's intended time to its sending: the generator's own delay.
    pub send_lateness_us: Histogram<u64>,
}

impl Stats {
    /// What happened after `earlier` was taken. The numbers that describe the present stay.
    pub fn since(&self, earlier: &Self) -> Self {
        let count = |get: fn(&Self) -> u64| get(self).saturating_sub(get(earlier));
        let times = |get: fn(&Self) -> &Histogram<u64>| {
            let mut times = get(self).clone();
            times.subtract(get(earlier)).map_or_else(|_| histogram(), |()| times)
        };
        Self {
            nodes_registered: self.nodes_registered,
            nodes_shut_down: count(|s| s.nodes_shut_down),
            heartbeats: count(|s| s.heartbeats),
            heartbeat_bytes: count(|s| s.heartbeat_bytes),
            heartbeats_skipped: count(|s| s.heartbeats_skipped),
            resyncs: count(|s| s.resyncs),
            reboots: count(|s| s.reboots),
            errors: count(|s| s.errors),
            last_error: self.last_error.clone(),
            containers_running: self.containers_running,
            containers_started: count(|s| s.containers_started),
            containers_completed: count(|s| s.containers_completed),
            containers_killed: count(|s| s.containers_killed),
            containers_refused: count(|s| s.containers_refused),
            containers_overcommitted: count(|s| s.containers_overcommitted),
            heartbeat_latency_us: times(|s| &s.heartbeat_latency_us),
            heartbeat_round_trip_us: times(|s| &s.heartbeat_round_trip_us),
            send_lateness_us: times(|s| &s.send_lateness_us),
        }
    }
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            nodes_registered: 0,
            nodes_shut_down: 0,
            heartbeats: 0,
            heartbeat_bytes: 0,
            heartbeats_skipped: 0,
            resyncs: 0,
            reboots: 0,
            errors: 0,
            last_error: None,
            containers_running: 0,
            containers_started: 0,
            containers_completed: 0,
            containers_killed: 0,
            containers_refused: 0,
            containers_overcommitted: 0,
            heartbeat_latency_us: histogram(),
            heartbeat_round_trip_us: histogram(),
            send_lateness_us: histogram(),
        }
    }
}

/// Shared by the nodes of a cluster. Containers are counted without taking the lock.
pub(crate) struct Recorder {
    pub started: Counter,
    pub completed: Counter,
    pub killed: Counter,
    pub refused: Counter,
    pub overcommitted: Counter,
    calls: Mutex<Calls>,
}

pub(crate) struct Calls {
    pub stats: Stats,
    pub last_answer: Instant,
    last_failure: Option<Instant>,
    /// The heartbeat interval, for which silence is no sign of trouble.
    pub interval: Duration,
    /// The node and the reason of the latest SHUTDOWN order.
    pub last_shutdown: Option<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

/// An answered heartbeat.
pub(crate) struct Beat {
    pub intended: Instant,
    pub sent: Instant,
    pub answered: Instant,
    pub interval: Duration,
    pub bytes: usize,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            started: Counter::default(),
            completed: Counter::default(),
            killed: Counter::default(),
            refused: Counter::default(),
            overcommitted: Counter::default(),
            calls: Mutex::new(Calls {
                stats: Stats::default(),
                last_answer: Instant::now(),
                last_failure: None,
                interval: Duration::ZERO,
                last_shutdown: None,
            }),
        }
    }

    pub fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn heartbeat(&self, beat: &Beat) {
        let mut calls = self.calls();
        calls.last_answer = beat.answered;
        let stats = &mut calls.stats;
        stats.heartbeats += 1;
        stats.heartbeat_bytes += beat.bytes as u64;
        record(&mut stats.send_lateness_us, beat.sent - beat.intended);
        record(&mut stats.heartbeat_round_trip_us, beat.answered - beat.sent);
        let mut latency = beat.answered - beat.intended;
        record(&mut stats.heartbeat_latency_us, latency);
        while latency > beat.interval {
            latency -= beat.interval;
            stats.heartbeats_skipped += 1;
            record(&mut stats.heartbeat_latency_us, latency);
        }
    }

    /// Counts a failed call. True if it is the first since an answer.
    pub fn error(&self, error: String) -> bool {
        let mut calls = self.calls();
        calls.stats.errors += 1;
        calls.stats.last_error = Some(error);
        let previous = calls.last_failure.replace(Instant::now());
        previous.is_none_or(|previous| previous < calls.last_answer)
    }

    pub fn snapshot(&self) -> Stats {
        let (completed, started) = (self.completed.get(), self.started.get());
        Stats {
            containers_running: started.saturating_sub(completed),
            containers_started: started,
            containers_completed: completed,
            containers_killed: self.killed.get(),
            containers_refused: self.refused.get(),
            containers_overcommitted: self.overcommitted.get(),
            ..self.calls().stats.clone()
        }
    }
}

impl Counter {
    pub fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(LONGEST_US, 3).expect("the bounds are valid")
}

fn record(histogram: &mut Histogram<u64>, time: Duration) {
    histogram.saturating_record(time.as_micros().try_into().unwrap_or(u64::MAX));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reply_counts_for_the_heartbeats_that_it_held_up() {
        let recorder = Recorder::new();
        let before = recorder.snapshot();
        let intended = Instant::now();
        recorder.heartbeat(&Beat {
            intended,
            sent: intended + Duration::from_micros(100),
            answered: intended + Duration::from_micros(1250),
            interval: Duration::from_micros(500),
            bytes: 7,
        });
        let stats = recorder.snapshot().since(&before);
        let values = |h: &Histogram<u64>| -> Vec<_> {
            h.iter_recorded().map(|v| v.value_iterated_to()).collect()
        };
        assert_eq!((stats.heartbeats, stats.heartbeats_skipped), (1, 2));
        assert_eq!(values(&stats.heartbeat_latency_us), [250, 750, 1250]);
        assert_eq!(values(&stats.heartbeat_round_trip_us), [1150]);
        assert_eq!(values(&stats.send_lateness_us), [100]);
        assert!(stats.since(&stats).heartbeat_latency_us.is_empty());
    }
}
