//! What administrators ask for.

use std::sync::Arc;

use ryarn_conf::{Acl, QueueProperties, Settings};

use crate::NodeId;

/// Fails unless the caller is an administrator. It guards what the server does by itself.
#[derive(Clone, Debug)]
pub struct CheckAdmin;

/// Takes the queues and the maximum allocation from newly read settings, all or nothing.
#[derive(Clone, Debug)]
pub struct RefreshQueues {
    pub settings: Arc<Settings>,
}

/// The Capacity Scheduler's keys in force, if they are mutable.
#[derive(Clone, Debug)]
pub struct GetQueueConf;

/// Those keys, and how many states they have had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueConf {
    pub version: u64,
    pub properties: Arc<QueueProperties>,
}

/// Fails unless the mutation policy lets the caller make such a change.
#[derive(Clone, Debug)]
pub struct CheckQueueChange {
    /// The queues that it names. They need not exist.
    pub paths: Vec<String>,
    /// Whether it touches more than those.
    pub is_global: bool,
}

/// Fails unless the queues in force could become those of `settings`.
#[derive(Clone, Debug)]
pub struct ValidateQueues {
    pub settings: Arc<Settings>,
}

/// Replaces mutable queues, all or nothing. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct ChangeQueues {
    pub change: CheckQueueChange,
    pub conf: QueueConf,
    /// What `conf` reads as.
    pub settings: Arc<Settings>,
}

/// Replaces the highest priority that an application can be given from now on.
#[derive(Clone, Debug)]
pub struct SetMaxPriority {
    pub priority: i32,
}

/// Replaces the list of administrators.
#[derive(Clone, Debug)]
pub struct SetAdmins {
    pub acl: Acl,
}

/// A node label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    /// Whether its nodes serve only the asks that name it.
    pub is_exclusive: bool,
}

/// Makes labels known, all or nothing.
#[derive(Clone, Debug)]
pub struct AddLabels {
    pub labels: Vec<Label>,
}

/// Forgets labels, all or nothing. Their nodes go to the default partition.
#[derive(Clone, Debug)]
pub struct RemoveLabels {
    pub names: Vec<String>,
}

/// Labels nodes, registered or not, all or nothing.
#[derive(Clone, Debug)]
pub struct ReplaceLabels {
    /// Port 0 stands for every node of the host. The empty label is the default partition.
    pub nodes: Vec<(NodeId, String)>,
    /// Whether to refuse a node that has never registered.
    pub fail_on_unknown_nodes: bool,
}
