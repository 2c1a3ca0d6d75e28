//! What goes into the scheduler, and what comes out.

use std::sync::Arc;

use ryarn_conf::Resource;

use crate::constraints::{BatchedRequest, Wishes};
use crate::{
    AppKey, ApplicationId, AskKey, Container, ContainerId, ContainerKey, ContainerState,
    ExecutionType, NodeKey, PoolId, Preemption, Promise, Rejection, ResourceRequest,
};

/// The time of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Milliseconds since 1970, for what peers see. It may jump.
    pub wall_ms: u64,
    /// Milliseconds for which the core has been running, for intervals. It never goes back.
    pub steady_ms: u64,
}

/// YARN's ten scheduler events, draining, eviction, an AM's `allocate`, promises, and the rounds of
/// preemption.
#[derive(Debug)]
pub enum SchedulerEvent<'a> {
    NodeAdded {
        node: NodeKey,
        spec: NodeSpec,
        containers: &'a [Adoption],
    },
    NodeRemoved {
        node: NodeKey,
    },
    NodeResourceUpdate {
        node: NodeKey,
        total: Resource,
    },
    /// A draining node gets no more containers, and counts only for what it still holds.
    NodeDraining {
        node: NodeKey,
        is_draining: bool,
    },
    /// The empty label is the default partition.
    NodeLabelsUpdate {
        node: NodeKey,
        label: &'a str,
    },
    /// A heartbeat, with what is new in it. Its reply carries every clean-up order so far.
    NodeUpdate {
        node: NodeKey,
        launched: &'a [ContainerId],
        completed: &'a [ContainerId],
    },
    AppAdded {
        app: AppKey,
        spec: AppSpec<'a>,
    },
    AppRemoved {
        app: AppKey,
        ending: Ending,
    },
    /// `am` is `None` for an unmanaged AM.
    AppAttemptAdded {
        app: AppKey,
        number: i32,
        am: Option<AmRequest<'a>>,
    },
    AppAttemptRemoved {
        app: AppKey,
        keep_containers: bool,
    },
    ContainerExpired {
        container: ContainerKey,
    },
    /// A container no longer fits its node, and its time is up.
    ContainerEvicted {
        container: ContainerKey,
    },
    Allocate {
        app: AppKey,
        update: AskUpdate<'a>,
    },
    /// The opportunistic rows of an `allocate`, validated and normalised. Those that wait from
    /// earlier calls are tried too.
    AllocateOpportunistic {
        app: AppKey,
        asks: &'a [ResourceRequest],
    },
    /// The [checked](crate::Scheduler::check_updates) update requests of an `allocate`.
    ContainerUpdates {
        app: AppKey,
        updates: &'a [crate::Update],
    },
    /// The increases that AMs were given before this steady time, and that no node has confirmed.
    IncreasesExpired {
        since_ms: u64,
    },
    /// An AM's call under the placement processor, with the requests that are new in it.
    Batch {
        app: AppKey,
        requests: Vec<BatchedRequest>,
    },
    /// `None` makes it best-effort work.
    Promised {
        app: AppKey,
        promise: Option<&'a Promise>,
    },
    /// It comes after the promise to the pool's first application.
    PoolUpdate {
        id: PoolId,
        amount: Resource,
    },
    /// Gangs are served, and promises that have come due are kept. A round of preemption is made, if
    /// one is due.
    Preempt,
}

/// A node, as the scheduler needs to know it.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    /// What asks call it: the host, with the port if so configured.
    pub name: Arc<str>,
    pub rack: Arc<str>,
    /// Empty for the default partition.
    pub label: Arc<str>,
    pub total: Resource,
}

/// A container that an earlier ResourceManager granted, as its node reports it.
#[derive(Clone, Debug)]
pub struct Adoption {
    pub id: ContainerId,
    pub app: AppKey,
    pub size: Resource,
    pub key: AskKey,
    pub created_ms: u64,
    pub version: i32,
    pub execution_type: ExecutionType,
    pub is_am: bool,
    /// If it has allocation tags.
    pub wishes: Option<Arc<Wishes>>,
}

/// An application, as the scheduler needs to know it.
#[derive(Clone, Debug)]
pub struct AppSpec<'a> {
    pub id: ApplicationId,
    pub user: &'a Arc<str>,
    /// The path of the leaf that it was [placed](crate::Scheduler::place) in.
    pub queue: &'a str,
    /// Higher goes first.
    pub priority: i32,
}

/// Where an attempt's AM may run.
#[derive(Clone, Copy, Debug)]
pub struct AmRequest<'a> {
    /// Normalised rows for one container, one of them `*`.
    pub asks: &'a [ResourceRequest],
    /// Nodes on which earlier AMs failed.
    pub avoid: &'a [Arc<str>],
}

/// What an AM changes in one `allocate`. The asks are validated and normalised.
#[derive(Clone, Copy, Debug, Default)]
pub struct AskUpdate<'a> {
    pub asks: &'a [ResourceRequest],
    /// For those of `asks` that are SchedulingRequests.
    pub wishes: &'a [(AskKey, Arc<Wishes>)],
    pub releases: &'a [ContainerId],
    pub blacklist_additions: &'a [Arc<str>],
    pub blacklist_removals: &'a [Arc<str>],
}

/// How an application ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    Failed,
    Killed,
}

/// What an event led to. Within one event, no container ends after it was granted.
#[derive(Debug)]
pub enum Decision {
    /// The application was not added.
    Rejected {
        app: AppKey,
        rejection: Rejection,
    },
    Granted {
        app: AppKey,
        container: ContainerKey,
        id: ContainerId,
        is_am: bool,
    },
    /// The container has left the ledger.
    Ended {
        container: EndedContainer,
        cause: EndCause,
    },
    /// If its fate is to be killed, the next decision is its end.
    Preempted(Box<Preemption>),
    /// The node runs a container that the ledger does not have there.
    Stray {
        node: NodeKey,
        id: ContainerId,
    },
    /// The node reports the end of a container that the ledger does not have there.
    UnknownCompletion {
        index: usize,
    },
}

/// What is left of a container when it has ended.
#[derive(Clone, Copy, Debug)]
pub struct EndedContainer {
    pub id: ContainerId,
    pub app: AppKey,
    pub node: NodeKey,
    pub is_am: bool,
    /// Whether its AM was ever given it.
    pub was_acquired: bool,
    /// Whether it may still be running, so that its node must be told to kill it.
    pub needs_cleanup: bool,
}

/// Why a container ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndCause {
    /// Its node said so, in this entry of the heartbeat's `completed`.
    Reported {
        index: usize,
    },
    Released,
    Expired,
    NodeRemoved,
    NodeShrunk,
    AttemptEnded,
    Preempted,
}

impl Container {
    pub(crate) fn ended(&self, needs_cleanup: bool) -> EndedContainer {
        let Self { id, app, node, is_am, .. } = *self;
        let was_acquired = !matches!(self.state, ContainerState::Allocated(_));
        EndedContainer { id, app, node, is_am, was_acquired, needs_cleanup }
    }
}
