//! What reports say.

use std::sync::Arc;

use crate::{
    AppCounts, ApplicationId, AttemptId, ContainerId, Grant, Machine, MasterKey, NodeAddress,
    NodeAttribute, QueueDetails, QueueStatus, Resource, Share, Submission, Usage, Utilization,
};

/// A part of a listing. Each is bounded work, so a long listing does not hold up the loop.
#[derive(Clone, Debug)]
pub struct Page<Row, Cursor> {
    pub rows: Vec<Row>,
    /// Where to go on, unless this is the last.
    pub next: Option<Cursor>,
}

/// An application's state, as clients see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApplicationState {
    NewSaving,
    /// In its queue, with no AM registered.
    Accepted,
    Running,
    Finished,
    Failed,
    Killed,
}

/// An attempt's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptState {
    /// Waiting for the AM's container.
    Scheduled,
    AllocatedSaving,
    /// The AM is being started.
    Allocated,
    /// Waiting for the AM to register.
    Launched,
    Running,
    /// The AM has unregistered, and has yet to exit.
    Finishing,
    Finished,
    Failed,
    Killed,
}

/// How an application ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalStatus {
    Undefined,
    Succeeded,
    Failed,
    Killed,
    /// Some parts succeeded and some did not.
    Ended,
}

/// How far the aggregation of an application's logs has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogStatus {
    Disabled,
    NotStarted,
    Running,
    RunningWithFailure,
    Succeeded,
    Failed,
    TimedOut,
}

/// A node's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Running,
    Unhealthy,
    Lost,
    /// Its heartbeats were out of step.
    Rebooted,
    Shutdown,
    /// It gets no more containers, and is decommissioned once its work is done.
    Decommissioning,
    Decommissioned,
}

impl NodeState {
    /// Whether the node's heartbeats are expected.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Unhealthy | Self::Decommissioning)
    }

    /// Whether the node can have containers, so that the scheduler has it.
    pub fn holds_containers(self) -> bool {
        matches!(self, Self::Running | Self::Decommissioning)
    }
}

/// How many nodes are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts(pub(crate) [u32; 7]);

impl NodeCounts {
    /// The nodes in `state`.
    pub fn of(&self, state: NodeState) -> u32 {
        self.0[state as usize]
    }

    /// The nodes whose heartbeats are expected.
    pub fn active(&self) -> u32 {
        use NodeState::*;
        self.of(Running) + self.of(Unhealthy) + self.of(Decommissioning)
    }
}

/// An application.
#[derive(Clone, Debug)]
pub struct ApplicationReport {
    pub submission: Arc<Submission>,
    /// The path, or the submitted name if no queue has it.
    pub queue: Arc<str>,
    /// The label of its AM's request, once its queue has had a say in that.
    pub am_label: Option<Arc<str>>,
    /// If not, the report has no attempt, usage or diagnostics.
    pub is_viewable: bool,
    pub priority: i32,
    pub state: ApplicationState,
    pub final_status: FinalStatus,
    pub diagnostics: Arc<str>,
    pub tracking_url: Option<Arc<str>>,
    pub progress: f32,
    pub start_ms: u64,
    /// 0 until it happens.
    pub launch_ms: u64,
    /// 0 until it happens.
    pub finish_ms: u64,
    /// When its lifetime ends, and the seconds until then.
    pub deadline: Option<(u64, u64)>,
    pub attempt: Option<AttemptReport>,
    /// What it holds, while the scheduler has it.
    pub usage: Option<ApplicationUsage>,
    pub resource_seconds: Resource,
    pub preempted: Preempted,
    pub log_status: Option<LogStatus>,
    /// For the owner of an unmanaged AM that has yet to register, the key of its token.
    pub am_rm_key: Option<MasterKey>,
    /// For a caller who may view it, the key of their token for its AM.
    pub client_key: Option<crate::ClientKey>,
}

impl ApplicationReport {
    /// The label expression that its AM is asked for with, if one is set.
    pub fn am_label_expression(&self) -> Option<&str> {
        let own = || self.submission.am_asks.as_ref()?.first()?.label.as_deref();
        self.am_label.as_deref().or_else(own).or(self.submission.label.as_deref())
    }
}

/// What an application or an attempt has lost to preemption.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preempted {
    /// Other than AMs.
    pub containers: u64,
    pub ams: u64,
    pub resources: Resource,
    /// What they had used until then.
    pub resource_seconds: Resource,
}

/// What a live application holds.
#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationUsage {
    pub containers: usize,
    pub used: Resource,
    pub reserved_containers: u64,
    pub reserved: Resource,
    /// Of the queue's guarantee, or its fair share.
    pub queue_percent: f32,
    pub cluster_percent: f32,
}

/// An attempt.
#[derive(Clone, Debug)]
pub struct AttemptReport {
    pub id: AttemptId,
    pub state: AttemptState,
    /// The AM's host and port, while they are of use.
    pub rpc_address: Option<(Arc<str>, i32)>,
    /// Through the proxy, unless the AM is unmanaged.
    pub tracking_url: Option<Arc<str>>,
    pub original_tracking_url: Option<Arc<str>>,
    pub diagnostics: Arc<str>,
    pub am_container: Option<ContainerId>,
    pub am_node: Option<Arc<NodeAddress>>,
    pub start_ms: u64,
    /// 0 until it happens.
    pub finish_ms: u64,
}

/// A live container.
#[derive(Clone, Debug)]
pub struct ContainerReport {
    pub container: Grant,
    pub user: Arc<str>,
}

/// A node.
#[derive(Clone, Debug)]
pub struct NodeReport {
    pub address: Arc<NodeAddress>,
    pub rack: Arc<str>,
    pub label: Option<Arc<str>>,
    pub state: NodeState,
    pub capability: Resource,
    pub used: Resource,
    pub containers: usize,
    /// Its own word on the opportunistic containers, which the two above leave out.
    pub queue: Option<crate::NodeQueue>,
    pub health_report: Arc<str>,
    pub health_checked_ms: i64,
    pub node_utilization: Option<Utilization>,
    pub containers_utilization: Option<Utilization>,
    /// The NodeManager's.
    pub version: Arc<str>,
    pub machine: Option<Machine>,
    /// Those of its host.
    pub attributes: Option<Arc<[NodeAttribute]>>,
    /// The allocation tags on it, each with how many containers bear it.
    pub tags: Vec<(String, u32)>,
    /// While it drains, how long that may take in all, unless it is for ever.
    pub decommissioning_timeout_s: Option<u32>,
    /// The oldest, if there are several.
    pub hold: Option<Hold>,
}

/// A node's promise of its free room to a container that does not fit yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub owner: ApplicationId,
    pub size: Resource,
    pub age_ms: u64,
}

/// A queue, and its part of the default partition.
#[derive(Clone, Debug)]
pub struct QueueReport {
    pub path: Arc<str>,
    pub state: QueueStatus,
    pub share: Share,
    pub usage: Usage,
    /// What is left of its guarantee.
    pub available: Resource,
    pub apps: AppCounts,
    pub asking_users: u32,
    pub details: QueueDetails,
    pub children: Vec<QueueReport>,
}

/// What a caller may do in a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueRights {
    pub path: Arc<str>,
    pub may_submit: bool,
    pub may_administer: bool,
}
