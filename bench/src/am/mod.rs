//! Synthetic AMs as state machines, with no socket and no clock.
//!
//! An [`Application`] joins the [`Master`] of one [`Job`] to an ask table. Whoever drives it, over
//! RPC or in virtual time, repeats these steps:
//!
//! 1. [`Application::poll`] gives the content of an `allocate` call.
//! 2. The reply's containers go to [`Application::grant`], and each [`Start`] to its node.
//! 3. The reply's statuses go to [`Application::complete`].
//!
//! Times are spans since any fixed moment.

mod application;
mod asks;
mod churn;
mod mapreduce;
pub mod spark;
#[cfg(test)]
mod testing;
mod topology;

use std::sync::Arc;
use std::time::Duration;

pub use application::{Application, Call, Ended, Grant, Start};
pub use asks::{AskKey, Place, Row};
pub use churn::{ChurnJob, Level};
pub use mapreduce::{Input, MAP_PRIORITY, MapReduceJob, REDUCE_PRIORITY, Tasks};
pub use spark::SparkJob;
pub use topology::{Locality, LocalityCounts, NodeIndex, RackIndex, Topology};

/// The number of a container within its attempt.
pub type ContainerId = i64;

/// A master's own name for what it wants a container for.
pub type TaskId = usize;

/// What an application does.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Keeps a number of containers, and never finishes.
    Churn(ChurnJob),
    /// Maps, then reduces.
    MapReduce(MapReduceJob),
    /// Stages of tasks on long-lived executors.
    Spark(SparkJob),
}

/// The size of a container or a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Size {
    pub memory_mb: u32,
    pub vcores: u32,
}

/// The decisions of one kind of AM.
pub trait Master: Send {
    /// Catches up with the clock, just before each `allocate`.
    fn advance(&mut self, now: Duration, actions: &mut Vec<Action>);
    /// A request was met. Returns how long the container is to run; `None` is until its release.
    fn granted(&mut self, now: Duration, container: Assigned) -> Option<Duration>;
    /// A container ended that the master had not released.
    fn ended(&mut self, now: Duration, task: TaskId, succeeded: bool);
    /// From 0 to 1.
    fn progress(&self) -> f32;
    /// Whether the job is done.
    fn is_finished(&self) -> bool;
    /// How near to their data the tasks have run since the last call.
    fn take_locality(&mut self) -> LocalityCounts;
    /// Changes how hard a churning master works. The others take no notice.
    fn set_level(&mut self, _level: Level) {}
}

/// What a master wants of the ResourceManager.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// One more container.
    Ask(Request),
    /// To be rid of a container.
    Release(ContainerId),
}

/// The wish for one container.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub task: TaskId,
    /// Requests with one key must have one size.
    pub key: AskKey,
    pub size: Size,
    /// Preferred nodes. Their racks, and then any node, will do too.
    pub nodes: Vec<NodeIndex>,
}

/// A container, matched with a request.
#[derive(Clone, Copy, Debug)]
pub struct Assigned {
    pub task: TaskId,
    pub container: ContainerId,
    pub node: NodeIndex,
    pub locality: Locality,
}

impl Job {
    /// The name of its kind, as in workload files.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Churn(_) => "churn",
            Self::MapReduce(_) => "mapreduce",
            Self::Spark(_) => "spark",
        }
    }

    /// Whether it finishes by itself.
    pub fn ends(&self) -> bool {
        !matches!(self, Self::Churn(_))
    }

    /// The most requests and tasks that its master holds in memory.
    pub fn weight(&self) -> u64 {
        match self {
            Self::Churn(job) => job.containers.into(),
            Self::MapReduce(job) => job.tasks().map(|tasks| u64::from(tasks.count)).sum(),
            Self::Spark(job) => {
                let partitions = job.datasets.iter().map(|set| u64::from(set.partitions));
                u64::from(job.executors) + partitions.sum::<u64>()
            }
        }
    }

    /// A master at the start of this job, to be polled every `poll`. The same seed gives the same
    /// decisions.
    pub fn master(&self, topology: &Arc<Topology>, poll: Duration, seed: u64) -> Box<dyn Master> {
        let random = fastrand::Rng::with_seed(seed);
        match self {
            Self::Churn(job) => Box::new(churn::Churn::new(*job, poll, random)),
            Self::MapReduce(job) => Box::new(mapreduce::MapReduce::new(job, topology, random)),
            Self::Spark(job) => Box::new(spark::Spark::new(job, topology, random)),
        }
    }
}
