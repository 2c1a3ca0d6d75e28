//! The result of a rehearsal. Its fields are those of the JSON output.

mod page;
mod tables;
mod words;

use std::collections::BTreeMap;

use serde::Serialize;

/// The reason of an unfinished application that waits for nothing.
pub(crate) const RUNNING: &str = "it was running when the run ended";

/// All that a rehearsal has found. `Display` gives its tables.
#[derive(Debug, Serialize)]
pub struct Report {
    pub setup: Setup,
    pub notes: Vec<String>,
    /// One for each configuration.
    pub runs: Vec<Run>,
}

/// What was played.
#[derive(Debug, Serialize)]
pub struct Setup {
    pub workload: String,
    pub applications: usize,
    pub nodes: usize,
    /// Of all nodes together.
    pub memory_mb: u64,
    pub vcores: u64,
    pub seed: u64,
}

/// The workload under one configuration.
#[derive(Debug, Serialize)]
pub struct Run {
    pub configuration: Configuration,
    #[serde(flatten)]
    pub result: RunResult,
}

/// Where a configuration comes from.
#[derive(Debug, Serialize)]
pub struct Configuration {
    /// `A` or `B`.
    pub name: &'static str,
    pub directory: Option<String>,
    pub scheduler: String,
    pub overrides: Vec<String>,
    /// What is set but has no effect, or not the one that it seems to have.
    pub notices: Vec<String>,
}

/// What happened in a run. Times count from its start.
#[derive(Debug, PartialEq, Serialize)]
pub struct RunResult {
    pub ending: Ending,
    pub seconds: f64,
    /// The end of the warm-up.
    pub measured_from_s: f64,
    /// If so, the figures include the warm-up.
    pub ended_in_warm_up: bool,
    pub heartbeats: u64,
    pub all: Figures,
    /// Those that an application went to, and those above them, by path.
    pub queues: BTreeMap<String, Figures>,
    /// The ends of the steps of every [`Timeline`].
    pub timeline_s: Vec<f64>,
    /// In the order of submission, which is the same in every run.
    pub applications: Vec<ApplicationResult>,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Every application has ended.
    Finished,
    /// The workload's duration is over.
    Duration,
    /// The applications that are left get no further.
    Stalled,
    /// No run may be longer.
    Limit,
}

/// The figures of a queue, or of the cluster. Shares are fractions of all the nodes' memory.
#[derive(Debug, PartialEq, Serialize)]
pub struct Figures {
    pub applications: Outcomes,
    /// From the call that carries an ask to the reply that brings its container.
    pub container_wait: Option<Times>,
    /// From an application's submission to its first container, which may be its AM's.
    pub start_wait: Option<Times>,
    /// From an application's submission until it has finished.
    pub run_time: Option<Times>,
    /// The containers that were asked for, and not granted by the end.
    pub still_waiting: u64,
    /// The containers that were waited for, as a mean over time.
    pub mean_waiting: f64,
    /// These two are as at the end, and `None` if there was no such queue then.
    pub guarantee: Option<f64>,
    pub maximum: Option<f64>,
    pub mean_share: f64,
    pub peak_share: f64,
    pub mean_vcore_share: f64,
    pub preempted_containers: u64,
    /// What they had used until then.
    pub preempted_gb_hours: f64,
    pub timeline: Timeline,
}

/// Applications, by what became of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Outcomes {
    pub finished: u64,
    pub unfinished: u64,
    pub failed: u64,
    pub rejected: u64,
}

/// A distribution of times. Percentiles are right to a hundredth.
#[derive(Debug, PartialEq, Serialize)]
pub struct Times {
    pub count: u64,
    pub mean_s: f64,
    pub median_s: f64,
    pub p95_s: f64,
    pub max_s: f64,
    /// Percentiles, each with its seconds.
    pub curve: Vec<(f64, f64)>,
}

/// A value for each step of a run, warm-up included.
#[derive(Debug, PartialEq, Serialize)]
pub struct Timeline {
    /// Means over the step.
    pub share: Vec<f64>,
    pub waiting: Vec<f64>,
    /// Containers, since the start.
    pub preempted: Vec<u64>,
}

/// What became of one application.
#[derive(Debug, PartialEq, Serialize)]
pub struct ApplicationResult {
    pub name: String,
    pub user: String,
    /// Where it was placed, or else the queue that it named.
    pub queue: String,
    pub submit_s: f64,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub outcome: Outcome,
    /// Why it did not finish.
    pub reason: Option<String>,
}

/// How an application stands at the end of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Finished,
    /// No queue took it.
    Rejected,
    /// It was accepted, and then ended without finishing.
    Failed,
    /// It still waits or runs.
    Unfinished,
    /// The run ended before it was to be submitted.
    NotDue,
}
