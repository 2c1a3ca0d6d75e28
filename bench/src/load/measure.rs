//! Samples a run each second, and makes the report of its measured window.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use tokio::time::{Instant, sleep_until};

use super::metrics::Metrics;
use super::{Context, Phase, Watcher};
use crate::report::{Latencies, Latency, Outcome, Report, Sample, Setup, Verdict, Window};
use crate::workload::Workload;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// Beyond this the timeline keeps every second sample, then every fourth, and so on.
const MAX_SAMPLES: usize = 2000;

pub(super) struct Measurement<'a> {
    context: &'a Context,
    workload: &'a Workload,
    /// The start of the run, until the warm-up is over.
    window_start: Arc<Snapshot>,
    is_warm: bool,
    latest: Arc<Snapshot>,
    /// The latest snapshot before which the ResourceManager still answered.
    window_end: Arc<Snapshot>,
    timeline: Vec<Sample>,
    samples_taken: usize,
    stride: usize,
}

/// Everything that is counted, at one moment.
struct Snapshot {
    at: Duration,
    cpu: Duration,
    nodes: nm_shim::Stats,
    masters: Metrics,
    /// Sums over time, for means.
    container_seconds: f64,
    memory_mb_seconds: f64,
}

/// A watcher that takes no notice.
pub struct Unwatched;

impl Watcher for Unwatched {
    fn phase(&mut self, _phase: Phase) {}
    fn sample(&mut self, _sample: &Sample) {}
}

impl<'a> Measurement<'a> {
    pub fn new(context: &'a Context, workload: &'a Workload) -> Self {
        let start = Arc::new(Snapshot::take(context, None));
        Self {
            context,
            workload,
            window_start: Arc::clone(&start),
            is_warm: false,
            latest: Arc::clone(&start),
            window_end: start,
            timeline: Vec::new(),
            samples_taken: 0,
            stride: 1,
        }
    }

    /// Returns when the workload's duration is over, if it has one.
    pub async fn run(&mut self, watcher: &mut impl Watcher) {
        if !self.workload.warm_up.is_zero() {
            watcher.phase(Phase::WarmingUp);
            self.sample_for(Some(self.workload.warm_up), watcher).await;
        }
        (self.window_start, self.is_warm) = (Arc::clone(&self.latest), true);
        self.window_end = Arc::clone(&self.latest);
        watcher.phase(Phase::Measuring);
        self.sample_for(self.workload.duration, watcher).await;
    }

    /// Samples with no warm-up and no end.
    pub async fn run_for_ever(&mut self) -> std::convert::Infallible {
        self.sample_for(None, &mut Unwatched).await;
        std::future::pending().await
    }

    /// The figures from its start until now.
    pub fn so_far(&self) -> Window {
        Snapshot::take(self.context, Some(&self.latest)).since(&self.window_start, self.workload)
    }

    /// Ends the window, before cleaning up begins.
    pub fn close(&mut self, outcome: &Outcome) {
        if !matches!(outcome, Outcome::ResourceManagerLost(_)) {
            self.window_end = Arc::new(Snapshot::take(self.context, Some(&self.latest)));
        }
    }

    pub fn report(
        self,
        setup: Setup,
        outcome: Outcome,
        applications_left: usize,
        nodes_left: usize,
    ) -> Report {
        let (start, end) = (&self.window_start, &self.window_end);
        let window = end.since(start, self.workload);
        let last = Snapshot::take(self.context, None);
        let mut notes = self.workload.notes.clone();
        if !self.is_warm && !self.workload.warm_up.is_zero() {
            notes.push("the run ended during its warm-up, which the figures include".to_owned());
        }
        notes.extend(last.troubles());
        let violations = if self.context.options.audit { last.violations(end) } else { Vec::new() };
        Report {
            violations,
            verdict: Verdict::judge(&setup, &window),
            setup,
            outcome,
            window,
            totals: last.masters.counts,
            mapreduce_locality: last.masters.mapreduce_locality,
            spark_locality: last.masters.spark_locality,
            failures: last.masters.failures,
            applications_left,
            nodes_left,
            notes,
            timeline: self.timeline,
        }
    }

    async fn sample_for(&mut self, span: Option<Duration>, watcher: &mut impl Watcher) {
        let mut due = Instant::now();
        let end = span.map(|span| due + span);
        while end.is_none_or(|end| due < end) {
            due += SAMPLE_INTERVAL;
            sleep_until(end.map_or(due, |end| due.min(end))).await;
            let now = Arc::new(Snapshot::take(self.context, Some(&self.latest)));
            let second = now.since(&self.latest, self.workload);
            if second.heartbeats + second.counts.allocates > 0 {
                self.window_end = Arc::clone(&now);
            }
            let holdings = now.masters.holdings;
            let sample = Sample::new(&second, holdings.containers, holdings.open_requests);
            watcher.sample(&sample);
            self.keep(sample);
            self.latest = now;
        }
    }

    fn keep(&mut self, sample: Sample) {
        if self.samples_taken.is_multiple_of(self.stride) {
            self.timeline.push(sample);
        }
        self.samples_taken += 1;
        if self.timeline.len() > MAX_SAMPLES {
            self.timeline = self.timeline.iter().step_by(2).copied().collect();
            self.stride *= 2;
        }
    }
}

impl Snapshot {
    fn take(context: &Context, previous: Option<&Self>) -> Self {
        let at = context.epoch.elapsed();
        let masters = context.recorder.lock().clone();
        let sum = |so_far: fn(&Self) -> f64, now: u64| {
            previous.map_or(0.0, |p| so_far(p) + now as f64 * (at - p.at).as_secs_f64())
        };
        Self {
            at,
            cpu: process_cpu(),
            nodes: context.cluster.stats(),
            container_seconds: sum(|p| p.container_seconds, masters.holdings.containers),
            memory_mb_seconds: sum(|p| p.memory_mb_seconds, masters.holdings.memory_mb),
            masters,
        }
    }

    fn since(&self, earlier: &Self, workload: &Workload) -> Window {
        let seconds = (self.at - earlier.at).as_secs_f64();
        let mean = |sum: f64| if seconds > 0.0 { sum / seconds } else { 0.0 };
        let (new, old) = (&self.masters, &earlier.masters);
        let nodes = self.nodes.since(&earlier.nodes);
        let counts = new.counts.since(&old.counts);
        let mut lateness = new.send_lateness.since(&old.send_lateness);
        lateness += &nodes.send_lateness_us;
        let cluster_mb = f64::from(workload.nodes) * f64::from(workload.node_size.memory_mb);
        Window {
            from_s: earlier.at.as_secs_f64(),
            seconds,
            counts,
            heartbeats: nodes.heartbeats,
            heartbeats_skipped: nodes.heartbeats_skipped,
            node_errors: nodes.errors,
            node_resyncs: nodes.resyncs,
            node_reboots: nodes.reboots,
            grants_per_s: mean(counts.grants as f64),
            completions_per_s: mean(counts.completions as f64),
            heartbeats_per_s: mean(nodes.heartbeats as f64),
            allocates_per_s: mean(counts.allocates as f64),
            mean_containers: mean(self.container_seconds - earlier.container_seconds),
            occupancy: mean(self.memory_mb_seconds - earlier.memory_mb_seconds) / cluster_mb,
            generator_cores: mean(self.cpu.saturating_sub(earlier.cpu).as_secs_f64()),
            oldest_unregistered_ms: (new.starting.first())
                .map(|&(due, _)| self.at.saturating_sub(due).as_secs_f64() * 1e3),
            latency: Latencies {
                submit_to_register: Latency::of(
                    &new.submit_to_register.since(&old.submit_to_register),
                ),
                heartbeat: Latency::of(&nodes.heartbeat_latency_us),
                allocate: Latency::of(&new.allocate.since(&old.allocate)),
                ask_to_grant: Latency::of(&new.ask_to_grant.since(&old.ask_to_grant)),
                end_to_news: Latency::of(&new.end_to_news.since(&old.end_to_news)),
                still_waiting: Latency::of(&new.still_waiting.since(&old.still_waiting)),
                send_lateness: Latency::of(&lateness),
            },
        }
    }

    /// Overfull nodes count only `until` cleaning up begins, since the room of an application that
    /// ends is granted again before its nodes have heard.
    fn violations(&self, until: &Self) -> Vec<String> {
        let counts = &self.masters.counts;
        let all = [
            (counts.resubmissions, "acknowledged applications were lost"),
            (counts.ids_reused, "container ids were granted twice"),
            (until.nodes.containers_overcommitted, "containers took a node beyond its memory"),
        ];
        let found = all.into_iter().filter(|(count, _)| *count > 0);
        found.map(|(count, what)| format!("{count} {what}")).collect()
    }

    /// What went wrong without ending the run or an application.
    fn troubles(&self) -> impl Iterator<Item = String> {
        let (nodes, counts) = (&self.nodes, &self.masters.counts);
        let error = (nodes.last_error.as_ref())
            .map(|error| format!("{} calls of nodes failed; the last: {error}", nodes.errors));
        let refusal = self.masters.last_refusal.as_ref().map(|reason| {
            let count = counts.starts_refused;
            format!("nodes refused to start {count} containers; the last: {reason}")
        });
        let events = [
            (nodes.reboots, "nodes were rebooted"),
            (nodes.resyncs, "nodes were told to register again"),
            (nodes.nodes_shut_down, "nodes were told to shut down"),
            (counts.reregistrations, "AMs had to register again"),
            (counts.resubmissions, "applications had to be submitted again"),
        ];
        let events = events.into_iter().filter(|(count, _)| *count > 0);
        let events = events.map(|(count, what)| format!("{count} {what}"));
        error.into_iter().chain(refusal).chain(events)
    }
}

fn process_cpu() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may ask about itself");
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Duration::from_micros(micros.unsigned_abs())
}
