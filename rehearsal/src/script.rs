//! What is played: the same nodes and applications, whatever the configuration.

use std::time::Duration;

use anyhow::{Result, ensure};
use ryarn_bench::am::{Job, Size};
use ryarn_bench::workload::{Plan, Workload};

pub const DEFAULT_RACK: &str = "/default-rack";

pub struct Script {
    /// Its name, its timing and its notes. Its nodes and groups are spelt out below.
    pub workload: Workload,
    /// At least one.
    pub nodes: Vec<Machine>,
    /// In the order of submission.
    pub applications: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    pub size: Size,
    pub rack: String,
    pub label: Option<String>,
}

/// An application, with what only a history knows of it.
pub struct Entry {
    pub plan: Plan,
    pub priority: Option<i32>,
    pub label: Option<String>,
    /// How long its AM runs before it asks for anything.
    pub start_up: Duration,
}

impl Script {
    /// As `ryarn load` would run it on a ResourceManager with these running leaf queues.
    pub fn of_workload(mut workload: Workload, leaves: &[String]) -> Result<Self> {
        let names_queues = workload.groups.iter().all(|group| !group.queues.is_empty());
        ensure!(names_queues || !leaves.is_empty(), "no leaf queue is running; use --queues");
        let entry = |plan| Entry { plan, priority: None, label: None, start_up: Duration::ZERO };
        let applications = workload.plans(leaves).into_iter().map(entry).collect();
        workload.groups.clear();
        let nodes = vec![Machine::plain(workload.node_size); workload.nodes as usize];
        Ok(Self { workload, nodes, applications })
    }

    /// The longest that a job which has its containers can go without ending a task.
    pub fn longest_step(&self) -> Duration {
        let step = |entry: &Entry| match &*entry.plan.job {
            Job::Churn(_) => Duration::ZERO,
            Job::MapReduce(job) => {
                let times = job.maps.iter().chain(&job.reduces).map(|tasks| tasks.time);
                times.max().unwrap_or_default()
            }
            // A task may compute every dataset, after holding out at three levels of locality.
            Job::Spark(job) => {
                job.datasets.iter().map(|set| set.time).sum::<Duration>() + 3 * job.locality_wait
            }
        };
        self.applications.iter().map(step).max().unwrap_or_default()
    }

    /// What all the nodes have: memory and vcores.
    pub fn capacity(&self) -> (u64, u64) {
        let sum = |of: fn(Size) -> u32| self.nodes.iter().map(|it| u64::from(of(it.size))).sum();
        (sum(|size| size.memory_mb), sum(|size| size.vcores))
    }
}

impl Machine {
    pub fn plain(size: Size) -> Self {
        Self { size, rack: DEFAULT_RACK.into(), label: None }
    }
}
