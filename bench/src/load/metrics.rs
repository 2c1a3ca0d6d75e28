//! What the AMs have seen since the start. Times are in microseconds.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::am::{Application, Ended, Job, LocalityCounts, Start};
use crate::report::Counts;

const LONGEST_US: u64 = 3_600_000_000;
const FAILURES_KEPT: usize = 5;

#[derive(Default)]
pub(super) struct Recorder(Mutex<Metrics>);

#[derive(Clone, Default)]
pub(super) struct Metrics {
    pub counts: Counts,
    pub holdings: Holdings,
    pub allocate: Times,
    pub send_lateness: Times,
    pub ask_to_grant: Times,
    pub end_to_news: Times,
    /// After each call that left an ask open, the age of the oldest. It shows asks that are never
    /// granted, which `ask_to_grant` cannot.
    pub still_waiting: Times,
    pub submit_to_register: Times,
    /// The applications that are due and whose AMs have not registered: since when, and which.
    pub starting: BTreeSet<(Duration, usize)>,
    pub mapreduce_locality: LocalityCounts,
    pub spark_locality: LocalityCounts,
    /// The first few.
    pub failures: Vec<String>,
    pub last_refusal: Option<String>,
    /// The highest epoch among the grants, and when its first one came.
    pub newest_epoch: Option<(i64, Duration)>,
}

/// What AMs have, and have asked for, at one moment.
#[derive(Clone, Copy, Default)]
pub(super) struct Holdings {
    pub containers: u64,
    pub memory_mb: u64,
    pub open_requests: u64,
}

#[derive(Clone)]
pub(super) struct Times(pub Histogram<u64>);

impl Recorder {
    pub fn lock(&self) -> MutexGuard<'_, Metrics> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Metrics {
    /// Both times count from when the call was due. The calls that fell due meanwhile were never
    /// sent, and count as having waited for the same reply.
    pub fn allocate(&mut self, lateness: Duration, mut latency: Duration, poll: Duration) {
        self.counts.allocates += 1;
        self.send_lateness.record(lateness);
        self.allocate.record(latency);
        while latency > poll {
            latency -= poll;
            self.counts.allocates_skipped += 1;
            self.allocate.record(latency);
        }
    }

    pub fn registered(&mut self, now: Duration, due: Duration, application: usize) {
        self.starting.remove(&(due, application));
        self.submit_to_register.record(now.saturating_sub(due));
    }

    pub fn granted(&mut self, start: Option<Start>) {
        self.counts.grants += 1;
        match start {
            Some(start) => self.ask_to_grant.record(start.waited),
            None => self.counts.surplus += 1,
        }
    }

    pub fn saw_epoch(&mut self, epoch: i64, now: Duration) {
        if self.newest_epoch.is_none_or(|(newest, _)| epoch > newest) {
            self.newest_epoch = Some((epoch, now));
            self.counts.epochs += 1;
        }
    }

    pub fn refused(&mut self, reason: String) {
        self.counts.starts_refused += 1;
        self.last_refusal = Some(reason);
    }

    pub fn ended(&mut self, ended: Ended) {
        match ended {
            Ended::Completed { ago } => {
                self.counts.completions += 1;
                self.end_to_news.record(ago);
            }
            Ended::Lost => self.counts.lost += 1,
            Ended::Released => {}
        }
    }

    pub fn still_waiting(&mut self, age: Duration) {
        self.still_waiting.record(age);
    }

    pub fn add_locality(&mut self, job: &Job, counts: LocalityCounts) {
        match job {
            Job::Churn(_) => {}
            Job::MapReduce(_) => self.mapreduce_locality.add(counts),
            Job::Spark(_) => self.spark_locality.add(counts),
        }
    }

    /// Changes one AM's part of the sums.
    pub fn replace_holdings(&mut self, part: &mut Holdings, new: Holdings) {
        let (all, old) = (&mut self.holdings, std::mem::replace(part, new));
        all.containers = all.containers + new.containers - old.containers;
        all.memory_mb = all.memory_mb + new.memory_mb - old.memory_mb;
        all.open_requests = all.open_requests + new.open_requests - old.open_requests;
    }

    pub fn fail(&mut self, message: String) {
        self.counts.applications_failed += 1;
        if self.failures.len() < FAILURES_KEPT {
            self.failures.push(message);
        }
    }
}

impl Holdings {
    pub fn of(application: &Application) -> Self {
        Self {
            containers: application.containers() as u64,
            memory_mb: application.memory_mb(),
            open_requests: application.open_requests() as u64,
        }
    }
}

impl Times {
    /// The times recorded after `earlier` was copied from this.
    pub fn since(&self, earlier: &Self) -> Histogram<u64> {
        let mut times = self.0.clone();
        times.subtract(&earlier.0).expect("counts only grow");
        times
    }

    fn record(&mut self, time: Duration) {
        let micros = time.as_micros().try_into().unwrap_or(u64::MAX);
        self.0.saturating_record(micros);
    }
}

impl Default for Times {
    fn default() -> Self {
        Self(Histogram::new_with_max(LONGEST_US, 3).expect("the bounds are valid"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reply_counts_for_the_calls_that_it_held_up() {
        let micros = Duration::from_micros;
        let mut metrics = Metrics::default();
        metrics.allocate(micros(0), micros(9), micros(500));
        let warm_up = metrics.clone();
        metrics.allocate(micros(100), micros(1250), micros(500));
        let times = metrics.allocate.since(&warm_up.allocate);
        let times = times.iter_recorded().map(|step| step.value_iterated_to());
        assert_eq!(times.collect::<Vec<_>>(), [250, 750, 1250]);
        assert_eq!(metrics.counts.allocates_skipped, 2);
    }
}
