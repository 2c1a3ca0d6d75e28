//! The tasks and the catalogue of Zheng and Luo's experiment. `docs/sla.md` says which of the
//! figures are theirs.

use std::f64::consts::TAU;

use fastrand::Rng;
use ryarn_conf::{Money, Planner, Settings, SlaSettings};

pub const MINUTE_MS: u64 = 60_000;
const USERS: usize = 50;
const KINDS: [&str; 4] = ["impala", "shark", "hive", "tez"];
/// With their cores. The price is by the core.
const NODE_TYPES: [(&str, u64); 4] =
    [("r3.large", 2), ("r3.xlarge", 4), ("r3.2xlarge", 8), ("r3.4xlarge", 16)];
const CORE_HOUR_MICROS: u64 = 87_500;
/// 20 hosts of 50 cores, shared equally among the types.
const CORES_PER_TYPE: u64 = 250;
/// The mean and the deviation of a deadline's or a budget's factor.
const TIGHT: (f64, f64) = (3.0, 1.4);
const LOOSE: (f64, f64) = (8.0, 3.0);

/// One submission.
pub struct Task {
    pub user: String,
    pub arrival_ms: u64,
    pub deadline_ms: u64,
    kind: &'static str,
    /// Its estimate on the smallest type, which is also its data set's size in GB.
    minutes: f64,
    budget: Money,
    /// Its real run time, as a multiple of the estimate.
    noise: f64,
}

/// In the order of arrival. Without `are_all_tight`, each deadline and each budget is tight or loose
/// by the toss of a coin.
pub fn tasks(seed: u64, count: usize, are_all_tight: bool) -> Vec<Task> {
    let (rng, mut arrival_ms) = (&mut Rng::with_seed(seed), 0);
    let factor = |rng: &mut Rng| {
        let (mean, deviation) = if rng.bool() || are_all_tight { TIGHT } else { LOOSE };
        mean + deviation * (2.0 * exponential(rng)).sqrt() * (TAU * rng.f64()).cos()
    };
    let task = |_| {
        arrival_ms += (exponential(rng) * MINUTE_MS as f64) as u64;
        let minutes = 5.0 + 35.0 * rng.f64();
        let base_micros = (2 * CORE_HOUR_MICROS) as f64 * minutes / 60.0;
        // A factor below zero gives a deadline that has passed, or a budget of nothing.
        Task {
            user: format!("user{}", rng.usize(..USERS)),
            arrival_ms,
            deadline_ms: arrival_ms + (factor(rng) * minutes * MINUTE_MS as f64) as u64,
            kind: KINDS[rng.usize(..KINDS.len())],
            minutes,
            budget: Money((factor(rng) * base_micros) as u64),
            noise: 0.9 + 0.2 * rng.f64(),
        }
    };
    (0..count).map(task).collect()
}

/// The catalogue, the job kinds, and a data set for each task.
pub fn settings(tasks: &[Task], planner: Planner) -> anyhow::Result<SlaSettings> {
    let mut pairs = Vec::new();
    let mut set = |key: &str, value: &dyn ToString| {
        pairs.push((format!("ryarn.sla.{key}"), value.to_string()))
    };
    set("enabled", &true);
    set("provision.command", &"simulated");
    set("learning-runs", &0);
    set("max-open", &tasks.len());
    set("max-ended", &tasks.len());
    set("node-types", &NODE_TYPES.map(|(name, _)| name).join(","));
    for (name, cores) in NODE_TYPES {
        set(&format!("node-type.{name}.price-per-hour"), &Money(cores * CORE_HOUR_MICROS));
        set(&format!("node-type.{name}.speed"), &speed(name));
        set(&format!("node-type.{name}.max-rented"), &(CORES_PER_TYPE / cores));
    }
    set("job-kinds", &KINDS.join(","));
    KINDS.iter().for_each(|kind| set(&format!("job-kind.{kind}.run-time-per-gb"), &"1m"));
    set("data-sets", &(0..tasks.len()).map(|it| it.to_string()).collect::<Vec<_>>().join(","));
    for (number, task) in tasks.iter().enumerate() {
        set(&format!("data-set.{number}.size-gb"), &task.minutes);
    }
    let mut settings = Settings::from_pairs(pairs)?.sla.expect("they are enabled");
    // Here nodes come, clear and go in no time, which no real ones do.
    (settings.planner, settings.notice_ms, settings.provisioning.drain_ms) = (planner, 0, 0);
    settings.node_types.iter_mut().flat_map(|it| &mut it.renting).for_each(|it| it.boot_ms = 0);
    Ok(settings)
}

impl Task {
    /// What it would be submitted with at `now_ms`.
    pub fn tags(&self, number: usize, now_ms: u64) -> [String; 4] {
        [
            format!("sla.deadline={}ms", self.deadline_ms.saturating_sub(now_ms)),
            format!("sla.budget={}", self.budget),
            format!("sla.kind={}", self.kind),
            format!("sla.data={number}"),
        ]
    }

    /// How long it really takes.
    pub fn run_ms(&self, node_type: &str) -> u64 {
        (self.noise * self.minutes * MINUTE_MS as f64 / speed(node_type)) as u64
    }
}

/// It rises more slowly than the price, or every type would cost a task the same.
fn speed(node_type: &str) -> f64 {
    let (_, cores) = NODE_TYPES.iter().find(|(name, _)| *name == node_type).expect("a known type");
    (*cores as f64 / 2.0).powf(0.8)
}

/// With a mean of 1.
fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}
