//! The result of a run. Its fields are those of the JSON output.

mod html;
mod plot;
mod table;
mod verdict;

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::am::{LocalityCounts, Size};
pub use html::{page, plain_page};
pub use plot::{Axis, Plot};
pub use table::{figure, whole};
pub use verdict::Verdict;

/// The points of a [`Latency`]'s curve.
const PERCENTILES: [f64; 12] =
    [0.0, 25.0, 50.0, 75.0, 90.0, 95.0, 98.0, 99.0, 99.5, 99.9, 99.95, 99.99];

/// All that a run has found. `Display` gives a table.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub setup: Setup,
    pub outcome: Outcome,
    /// From the end of the warm-up until cleaning up began.
    pub window: Window,
    pub verdict: Verdict,
    /// Over the whole run, as is the locality.
    pub totals: Counts,
    pub mapreduce_locality: LocalityCounts,
    pub spark_locality: LocalityCounts,
    /// Why the first few applications failed.
    pub failures: Vec<String>,
    /// What could not be removed from the ResourceManager.
    pub applications_left: usize,
    pub nodes_left: usize,
    /// The promises that an audit found broken.
    pub violations: Vec<String>,
    pub notes: Vec<String>,
    pub timeline: Vec<Sample>,
}

/// What was run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Setup {
    pub workload: String,
    pub target: String,
    pub nodes: u32,
    pub node_size: Size,
    pub racks: u32,
    pub connections: usize,
    pub applications: usize,
    pub queues: usize,
    pub poll_ms: f64,
    pub warm_up_s: f64,
    pub threads: usize,
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "cause", rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Completed,
    Interrupted,
    ResourceManagerLost(String),
}

/// The figures for a stretch of time.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Window {
    /// Its start, counted from when the scheduler had all the nodes.
    pub from_s: f64,
    pub seconds: f64,
    #[serde(flatten)]
    pub counts: Counts,
    pub heartbeats: u64,
    /// Left out because the node's previous one was still under way.
    pub heartbeats_skipped: u64,
    pub node_errors: u64,
    pub node_resyncs: u64,
    pub node_reboots: u64,
    pub grants_per_s: f64,
    pub completions_per_s: f64,
    pub heartbeats_per_s: f64,
    pub allocates_per_s: f64,
    pub mean_containers: f64,
    /// The mean share of the nodes' memory that the AMs held.
    pub occupancy: f64,
    pub generator_cores: f64,
    /// At the end, how long the oldest application without a registered AM had been due.
    pub oldest_unregistered_ms: Option<f64>,
    pub latency: Latencies,
}

macro_rules! counts {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// What the AMs have counted.
        #[derive(Clone, Copy, Debug, Default, Serialize)]
        pub struct Counts {
            $($(#[$doc])* pub $field: u64,)*
        }

        impl Counts {
            pub(crate) fn since(&self, earlier: &Self) -> Self {
                Self { $($field: self.$field - earlier.$field,)* }
            }
        }
    };
}

counts! {
    applications_submitted,
    applications_finished,
    applications_failed,
    /// Containers that AMs received.
    grants,
    /// Those of them that no ask was open for.
    surplus,
    /// Containers of managed AMs, which are not among the grants.
    am_containers,
    /// Containers that ran for their time.
    completions,
    /// Containers that were taken away.
    lost,
    starts_refused,
    allocates,
    /// Left out because the AM's previous call was still under way.
    allocates_skipped,
    token_renewals,
    reregistrations,
    /// Submissions that were acknowledged, and then unknown.
    resubmissions,
    /// The epochs that granted containers. Each restart or failover begins one.
    epochs,
    /// Grants whose id the AM had been given before. Counted only under an audit.
    ids_reused,
}

/// Each is `None` if nothing of its kind happened. Calls count from when they were due.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Latencies {
    /// From when an application is due until its AM has registered.
    pub submit_to_register: Option<Latency>,
    pub heartbeat: Option<Latency>,
    pub allocate: Option<Latency>,
    /// From the call that carries an ask to the reply that brings its container.
    pub ask_to_grant: Option<Latency>,
    /// From a container's end until its AM hears of it.
    pub end_to_news: Option<Latency>,
    /// After each `allocate` that left asks open, the age of the oldest.
    pub still_waiting: Option<Latency>,
    /// How late the generator sent its calls.
    pub send_lateness: Option<Latency>,
}

/// A distribution of times.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Latency {
    pub count: u64,
    pub mean_ms: f64,
    pub median_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub max_ms: f64,
    /// Percentiles, each with its milliseconds.
    pub curve: Vec<(f64, f64)>,
}

/// One second of a run.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sample {
    /// Its end.
    pub time_s: f64,
    pub grants_per_s: f64,
    pub completions_per_s: f64,
    pub heartbeats_per_s: f64,
    pub containers: u64,
    pub asked_for: u64,
    pub heartbeat_p99_ms: Option<f64>,
    pub allocate_p99_ms: Option<f64>,
    pub ask_to_grant_p99_ms: Option<f64>,
    pub generator_cores: f64,
}

impl Report {
    /// Why the run is not a success, one reason an item. Empty if it is one.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        match &self.outcome {
            Outcome::Completed => {}
            Outcome::Interrupted => problems.push("interrupted; this report is partial".into()),
            Outcome::ResourceManagerLost(cause) => {
                problems.push(format!("{cause}; this report is partial"));
            }
        }
        problems.extend(self.violations.iter().cloned());
        problems.extend(self.failures.iter().cloned());
        let failed = self.totals.applications_failed;
        if failed > self.failures.len() as u64 {
            problems.push(format!("{failed} applications failed in all"));
        }
        let (applications, nodes) = (self.applications_left, self.nodes_left);
        if applications + nodes > 0 {
            problems.push(format!(
                "{applications} applications and {nodes} nodes could not be removed"
            ));
        }
        problems
    }
}

impl Latency {
    pub(crate) fn of(micros: &Histogram<u64>) -> Option<Self> {
        let ms = |percentile| micros.value_at_percentile(percentile) as f64 / 1e3;
        (!micros.is_empty()).then(|| Self {
            count: micros.len(),
            mean_ms: micros.mean() / 1e3,
            median_ms: ms(50.0),
            p90_ms: ms(90.0),
            p99_ms: ms(99.0),
            p999_ms: ms(99.9),
            max_ms: micros.max() as f64 / 1e3,
            curve: PERCENTILES.map(|p| (p, ms(p))).to_vec(),
        })
    }
}

impl Sample {
    pub(crate) fn new(second: &Window, containers: u64, asked_for: u64) -> Self {
        let p99 = |latency: &Option<Latency>| latency.as_ref().map(|times| times.p99_ms);
        Self {
            time_s: second.from_s + second.seconds,
            grants_per_s: second.grants_per_s,
            completions_per_s: second.completions_per_s,
            heartbeats_per_s: second.heartbeats_per_s,
            containers,
            asked_for,
            heartbeat_p99_ms: p99(&second.latency.heartbeat),
            allocate_p99_ms: p99(&second.latency.allocate),
            ask_to_grant_p99_ms: p99(&second.latency.ask_to_grant),
            generator_cores: second.generator_cores,
        }
    }
}
