//! What the player needs of a ResourceManager.

use std::time::Duration;

use crate::{Application, Change, Configuration, Node, Request, Size};

/// The result of a call that a ResourceManager may refuse.
pub type Answer<T> = Result<T, Refusal>;

/// Why a call was refused.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The exception's class, without its package.
    pub class: String,
    /// Shown in traces, and never compared.
    pub message: String,
}

impl Refusal {
    /// From an exception's full class name and its text, which may go on with a stack trace.
    pub fn new(class_name: &str, text: &str) -> Self {
        Self {
            class: class_name.rsplit('.').next().unwrap_or_default().to_owned(),
            message: text.lines().next().unwrap_or_default().to_owned(),
        }
    }
}

/// Starts ResourceManagers, one at a time.
pub trait Backend {
    /// A fresh one, or why it does not start on this configuration.
    fn start(&mut self, configuration: &Configuration) -> Result<Box<dyn Manager + '_>, String>;
}

/// A running ResourceManager. Each method returns once it has digested the call, and panics on a
/// failure that is no refusal. Nodes and applications are numbered from 0 as they are added.
pub trait Manager {
    /// Writes the files, and calls `refreshQueues`.
    fn refresh(&mut self, configuration: &Configuration) -> Answer<()>;
    /// Adds a label to the cluster.
    fn add_label(&mut self, name: &str, is_exclusive: bool) -> Answer<()>;
    /// Gives a node its label, if it has one, and then registers it.
    fn add_node(&mut self, node: &Node);
    /// Replaces a node's label.
    fn relabel(&mut self, node: usize, label: Option<&str>) -> Answer<()>;
    /// Gives a node's host an attribute.
    fn add_attribute(&mut self, node: usize, name: &str, value: &str) -> Answer<()>;
    /// Unregisters a node.
    fn remove_node(&mut self, node: usize);
    /// One heartbeat of a node.
    fn heartbeat(&mut self, node: usize, running: &[Container], completed: &[Container]);
    /// Submits an application. One that is refused takes up a number too.
    fn submit(&mut self, application: &Application) -> Answer<()>;
    /// Registers an unmanaged AM.
    fn register(&mut self, app: usize, application: &Application);
    /// One heartbeat of an AM.
    fn allocate(&mut self, app: usize, request: &Request) -> Answer<Allocation>;
    /// Unregisters an AM.
    fn finish(&mut self, app: usize) -> Answer<()>;
    /// Makes a client's call as `user`.
    fn change(&mut self, app: usize, user: &str, change: &Change) -> Answer<()>;
    /// An application's report.
    fn report(&mut self, app: usize) -> Report;
    /// An application's live containers, whether or not its AM knows of them.
    fn containers(&mut self, app: usize) -> Vec<Container>;
    /// Every queue that has a part in `partition`, in any order.
    fn queues(&mut self, partition: &str) -> Vec<Queue>;
    /// Lets time pass.
    fn wait(&mut self, time: Duration);
    /// Stands for the time between heartbeats, which only a virtual clock has to spend.
    fn idle(&mut self, _time: Duration) {}
}

/// A granted container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Container {
    pub app: usize,
    pub node: usize,
    pub size: Size,
    pub priority: i32,
    /// Its number within the attempt. No outcome depends on it.
    pub number: i64,
}

/// The answer to `allocate`.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub granted: Vec<Container>,
    /// The numbers of the containers that have been preempted.
    pub preempted: Vec<i64>,
    pub headroom: Size,
}

/// What an application's report says.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// YARN's word, such as `RUNNING`.
    pub state: String,
    pub queue: String,
    pub priority: i32,
    pub containers: usize,
    /// Stock's count of reserved containers is really one of ask keys, so it is of no use here.
    pub reserved: Size,
    /// What is left of its lifetime, if it has one.
    pub remaining_s: Option<u64>,
    /// Shown in traces, and never compared.
    pub diagnostics: String,
}

impl Report {
    /// Whether the application has finished, failed or been killed.
    pub fn has_ended(&self) -> bool {
        matches!(self.state.as_str(), "FINISHED" | "FAILED" | "KILLED")
    }
}

/// What `getQueueInfo` says of a queue.
#[derive(Clone, Debug)]
pub struct Queue {
    pub path: String,
    /// YARN's word, such as `DRAINING`.
    pub state: String,
    pub shares: Shares,
}

/// A queue's part of the cluster, in its scheduler's terms.
#[derive(Clone, Debug)]
pub enum Shares {
    Capacity {
        /// Absolute: a fraction of the partition.
        capacity: f32,
        /// Likewise.
        maximum_capacity: f32,
        effective_minimum: Size,
        effective_maximum: Size,
    },
    /// Stock sends the maximum's vcores in the minimum's field, so those two have only memory.
    Fair {
        weight: f32,
        minimum_mb: i64,
        /// At most the cluster.
        maximum_mb: i64,
        /// Memory and vcores.
        steady: Size,
        /// The instantaneous share, as a fraction of the cluster's memory.
        share: f32,
        /// `i32::MAX` if there is no limit.
        max_running_apps: i32,
    },
    Fifo,
}
