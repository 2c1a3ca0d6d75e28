//! What the web pages ask for. Their rows are light: they share their texts with the state, and
//! the caller searches and sorts them, off the loop.

use std::sync::Arc;

use crate::{
    AppCounts, ApplicationId, ApplicationReport, ApplicationState, AttemptReport, FinalStatus,
    Grant, NodeAddress, NodeId, NodeReport, NodeState, QueueStatus, Resource, Submission, Usage,
};

/// A page of all applications, in id order.
#[derive(Clone, Debug)]
pub struct ScanApplications {
    /// The previous page's `next`.
    pub from: Option<ApplicationId>,
}

/// A page of the applications that the scheduler has, in no useful order.
#[derive(Clone, Debug)]
pub struct ScanLiveApplications {
    /// The previous page's `next`.
    pub from: Option<usize>,
}

/// An application, as a list shows it.
#[derive(Clone, Debug)]
pub struct ApplicationRow {
    pub id: ApplicationId,
    pub submission: Arc<Submission>,
    pub queue: Arc<str>,
    pub state: ApplicationState,
    pub final_status: FinalStatus,
    pub start_ms: u64,
    /// Until its end, or until now.
    pub elapsed_ms: u64,
    /// Whether the caller may view it. If not, `activity` is all zeros.
    pub is_viewable: bool,
    pub activity: Activity,
}

/// What a live application holds and wants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    pub progress: f32,
    pub containers: u64,
    pub pending_containers: u64,
    pub memory_mb: i64,
    pub vcores: i64,
}

/// All that an application's page shows, but for its containers.
#[derive(Clone, Debug)]
pub struct InspectApplication {
    pub id: ApplicationId,
}

/// The answer to [`InspectApplication`].
#[derive(Clone, Debug)]
pub struct ApplicationView {
    pub report: ApplicationReport,
    pub row: ApplicationRow,
    /// Why it waits, if it does: a line for each cause.
    pub why: Option<String>,
    /// Oldest first, each with its AM's container.
    pub attempts: Vec<(AttemptReport, Option<Grant>)>,
    /// Whether the caller may kill it.
    pub may_modify: bool,
}

/// A page of all nodes.
#[derive(Clone, Debug)]
pub struct ScanNodes {
    /// The previous page's `next`.
    pub from: Option<usize>,
}

/// A node, as a list or a map shows it.
#[derive(Clone, Debug)]
pub struct NodeRow {
    pub address: Arc<NodeAddress>,
    pub rack: Arc<str>,
    pub label: Option<Arc<str>>,
    pub state: NodeState,
    pub containers: usize,
    pub used_mb: i64,
    pub total_mb: i64,
    pub used_vcores: i64,
    pub total_vcores: i64,
    /// The fraction in use, of the scarcest type that scheduling counts.
    pub load: f32,
    /// Whether its free room is kept for a container that does not fit yet, or for an agreement.
    pub is_held: bool,
}

/// A node and what runs on it, if there is such a node.
#[derive(Clone, Debug)]
pub struct InspectNode {
    pub id: NodeId,
}

/// The answer to [`InspectNode`].
#[derive(Clone, Debug)]
pub struct NodeView {
    pub report: NodeReport,
    /// As in its row. Without a hold in the report, it is promised to an agreement.
    pub is_held: bool,
    /// Of its first containers, those that the caller may view.
    pub containers: Vec<(Grant, Arc<Submission>)>,
}

/// A queue and as much below it as one turn allows, if there are such a queue and such a label.
#[derive(Clone, Debug)]
pub struct GetQueueTree {
    pub top: String,
    /// Empty for the default partition.
    pub label: String,
    /// How many of the top's children to pass over.
    pub skip: usize,
}

impl GetQueueTree {
    /// The most children of the top that one answer has.
    pub const CHILDREN: usize = 100;
}

/// A queue's part of one partition. Each row comes after its parent's.
#[derive(Clone, Debug)]
pub struct QueueRow {
    /// The index of its parent's row.
    pub parent: Option<usize>,
    pub path: Arc<str>,
    pub state: QueueStatus,
    /// How many it has. Below the top, either all of them have rows or none.
    pub children: usize,
    pub apps: AppCounts,
    /// Under the Fair Scheduler, the steady share.
    pub guarantee: Resource,
    /// No more than the partition has.
    pub maximum: Resource,
    /// Its `used` leaves out reservations.
    pub usage: Usage,
    /// Under the Fair Scheduler, its share among the busy queues of the default partition.
    pub fair_share: Option<Resource>,
}
