//! The calls behind REST, which tells more than RPC does, and what they say.

use std::sync::Arc;

use ryarn_conf::Principal;

use crate::{
    AppPartition, ApplicationId, ApplicationReport, AskKey, AttemptReport, ContainerId,
    ListApplications, NodeAddress, NodeId, OpenRequest, Resource, Right, Usage,
};

/// One application in full.
#[derive(Clone, Debug)]
pub struct GetApplicationDetails {
    pub id: ApplicationId,
}

/// A page of applications in full. To keep a row cheap, it says why one waits only if that is for
/// its AM.
#[derive(Clone, Debug)]
pub struct ListApplicationDetails {
    pub listing: ListApplications,
    /// No more rows than this are wanted.
    pub most_rows: usize,
    pub with_requests: bool,
}

/// The states of a page of applications, to be counted.
#[derive(Clone, Debug)]
pub struct ListApplicationStates {
    pub listing: ListApplications,
}

/// An application in full.
#[derive(Clone, Debug)]
pub struct ApplicationDetails {
    /// Whole even if it is not viewable. REST shows some of it to anyone.
    pub report: ApplicationReport,
    /// The first of them, if they are very many.
    pub requests: Vec<OpenRequest>,
    /// Under the Capacity Scheduler, while it has an attempt.
    pub partitions: Vec<AppPartition>,
}

/// An application's attempts, whoever asks.
#[derive(Clone, Debug)]
pub struct ListAttemptDetails {
    pub application: ApplicationId,
}

/// The answer to [`ListAttemptDetails`].
#[derive(Clone, Debug)]
pub struct AttemptDetails {
    pub user: Arc<str>,
    /// Oldest first. For one who may not view them, they have no AM's container.
    pub attempts: Vec<AttemptReport>,
    /// The hosts and racks that the current attempt does not want; the first, if very many.
    pub blacklist: Vec<Arc<str>>,
    /// The nodes that the current attempt's AM container avoids.
    pub avoided: Vec<Arc<str>>,
}

/// One node's report, if it is known.
#[derive(Clone, Debug)]
pub struct GetNode {
    pub id: NodeId,
}

/// The default partition, and then each label's.
#[derive(Clone, Debug)]
pub struct ListPartitions;

/// The usable nodes that share a label.
#[derive(Clone, Debug)]
pub struct PartitionReport {
    /// Empty for the default partition.
    pub label: Arc<str>,
    pub is_exclusive: bool,
    pub total: Resource,
    pub nodes: u32,
}

/// The scheduler as a whole.
#[derive(Clone, Debug)]
pub struct GetSchedulerReport;

/// The answer to [`GetSchedulerReport`].
#[derive(Clone, Debug)]
pub struct SchedulerReport {
    pub minimum_allocation: Resource,
    pub maximum_allocation: Resource,
    pub highest_priority: i32,
    /// The usable ones.
    pub nodes: u32,
    /// Of the default partition, as is `usage`.
    pub total: Resource,
    pub usage: Usage,
    /// When a container was last granted or released; 0 until then.
    pub last_change_ms: u64,
    pub last_allocation: Operation,
    pub last_release: Operation,
    pub last_preemption: Operation,
    /// The newest of those that still stand.
    pub last_reservation: Operation,
}

/// Something that the scheduler did, with as much of it as is still known.
#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub container: Option<ContainerId>,
    pub node: Option<Arc<NodeAddress>>,
    pub queue: Option<Arc<str>>,
}

/// The first of these queues in full: at least one, and as many as make a turn's work. One that is
/// gone is `None`.
#[derive(Clone, Debug)]
pub struct DescribeQueues {
    pub paths: Vec<Arc<str>>,
}

/// Whether a user has a right on a queue. Only those who administer the queue may ask.
#[derive(Clone, Debug)]
pub struct CheckQueueAccess {
    pub queue: String,
    pub user: Arc<Principal>,
    pub right: Right,
}

/// Why applications wait, of those that the caller may view.
#[derive(Clone, Debug)]
pub enum ListWaiting {
    /// This one, if it waits.
    Application(ApplicationId),
    /// The first of those that ask for the partition with this label.
    Partition(Arc<str>),
}

/// An application that waits.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitingApplication {
    pub id: ApplicationId,
    /// Its path.
    pub queue: Arc<str>,
    pub priority: i32,
    pub reasons: Vec<WaitReason>,
}

/// Why an application or one of its requests waits.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitReason {
    /// `None` if it is the whole application.
    pub request: Option<AskKey>,
    /// Whether a limit holds it back, rather than the nodes or its turn.
    pub is_limit: bool,
    pub text: String,
}
