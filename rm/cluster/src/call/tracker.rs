//! What NodeManagers say, and are told.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::{
    ApplicationId, AskKey, ContainerId, ExecutionType, LogStatus, MasterKey, NodeAttribute,
    Resource, Signal,
};

/// The exit statuses that mean something to the ResourceManager.
pub mod exit_status {
    /// There is none.
    pub const INVALID: i32 = -1000;
    /// Released, expired, or lost with its node.
    pub const ABORTED: i32 = -100;
    pub const DISKS_FAILED: i32 = -101;
    pub const PREEMPTED: i32 = -102;
    pub const EXCEEDED_PHYSICAL_MEMORY: i32 = -104;
    pub const KILLED_BY_AM: i32 = -105;
    pub const KILLED_BY_RESOURCE_MANAGER: i32 = -106;
    pub const KILLED_AFTER_COMPLETION: i32 = -107;
}

/// A node's name: the host and port exactly as it registered them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    pub host: String,
    pub port: i32,
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// How a node is reached. The texts are made once, since every grant on the node carries them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAddress {
    pub id: NodeId,
    /// The id as `host:port`.
    pub address: String,
    /// Its web server, as `host:port`.
    pub http_address: String,
    /// The service that its tokens name.
    pub token_service: String,
}

/// A NodeManager joins, or comes back.
#[derive(Clone, Debug)]
pub struct RegisterNode {
    pub address: Arc<NodeAddress>,
    pub rack: Arc<str>,
    pub capability: Box<Resource>,
    pub health: Health,
    pub applications: Vec<ApplicationId>,
    pub running: Vec<RunningContainer>,
    pub completed: Vec<Completion>,
    pub log_reports: Vec<(ApplicationId, LogStatus)>,
    pub about: Box<AboutNode>,
}

/// What is known of a registering node, beyond what scheduling needs.
#[derive(Clone, Debug, Default)]
pub struct AboutNode {
    /// What its host's name resolves to, for the host lists.
    pub ip: Option<IpAddr>,
    pub version: Arc<str>,
    pub machine: Option<Machine>,
    pub traits: Option<Box<NodeTraits>>,
}

/// All that a node's machine has, of which it offers a part.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub memory_mb: i64,
    pub cores: i32,
}

/// What a node says it is. It says so when that changes, and now and then.
#[derive(Clone, Debug, Default)]
pub struct NodeTraits {
    pub labels: Option<Vec<String>>,
    pub attributes: Option<Vec<NodeAttribute>>,
}

/// What a node is seldom told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeNews {
    pub signals: Vec<(ContainerId, Signal)>,
    pub updates: Vec<crate::UpdateOrder>,
    /// The size that an administrator has given it.
    pub size: Option<Resource>,
    /// Whether the labels that it has just reported are taken, or why not.
    pub labels: Option<Result<(), String>>,
    /// Likewise.
    pub attributes: Option<Result<(), String>>,
}

/// A container that a registering node still runs.
#[derive(Clone, Debug)]
pub struct RunningContainer {
    pub id: ContainerId,
    pub size: Resource,
    pub key: AskKey,
    pub created_ms: u64,
    pub version: i32,
    pub execution_type: ExecutionType,
    /// Its allocation tags, if it has any.
    pub tags: Option<crate::Tags>,
}

/// The answer to [`RegisterNode`].
#[derive(Clone, Debug, PartialEq)]
pub enum NodeAdmission {
    Admitted {
        container_key: MasterKey,
        nm_key: MasterKey,
        news: Option<Box<NodeNews>>,
    },
    /// The node is to shut down.
    Refused {
        reason: String,
    },
}

/// A node's own view of its health.
#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub is_healthy: bool,
    pub report: String,
    pub checked_ms: i64,
}

/// Measured use of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Utilization {
    pub physical_memory_mb: i32,
    pub virtual_memory_mb: i32,
    pub vcores: f32,
}

/// A NodeManager's periodic report.
#[derive(Clone, Debug)]
pub struct Heartbeat {
    pub node: NodeId,
    /// That of the last reply that the node got.
    pub response_id: i32,
    pub health: Health,
    pub running: RunningSet,
    pub completed: Vec<Completion>,
    pub node_utilization: Option<Utilization>,
    pub containers_utilization: Option<Utilization>,
    pub container_news: Option<Box<crate::ContainerNews>>,
    pub container_key_id: Option<i32>,
    pub nm_key_id: Option<i32>,
    pub log_reports: Vec<(ApplicationId, LogStatus)>,
    pub traits: Option<Box<NodeTraits>>,
}

/// The containers that a node runs. It is sorted and digested where it is made, so that the core
/// sees in constant time that nothing has changed.
#[derive(Clone, Debug, Default)]
pub struct RunningSet {
    ids: Vec<ContainerId>,
    digest: u64,
}

impl RunningSet {
    /// The set of these ids.
    pub fn new(mut ids: Vec<ContainerId>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        let digest = FxBuildHasher.hash_one(&ids);
        Self { ids, digest }
    }

    /// In order.
    pub fn ids(&self) -> &[ContainerId] {
        &self.ids
    }

    #[inline]
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.ids.len() == other.ids.len() && (self.digest == other.digest || self.ids.is_empty())
    }

    /// The ids that `other` lacks.
    pub(crate) fn without<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = ContainerId> + 'a {
        let mut others = other.ids.iter().peekable();
        self.ids.iter().copied().filter(move |id| {
            while others.next_if(|&other| other < id).is_some() {}
            others.peek() != Some(&id)
        })
    }
}

/// A container's end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    pub id: ContainerId,
    pub exit_status: i32,
    pub diagnostics: Cow<'static, str>,
}

/// The answer to a [`Heartbeat`].
#[derive(Clone, Debug, PartialEq)]
pub enum HeartbeatReply {
    Normal(NodeInstructions),
    /// The node is to register again.
    Resync {
        reason: String,
    },
    /// The node is to stop.
    Shutdown {
        reason: String,
    },
}

/// What a node in good standing is told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeInstructions {
    pub response_id: i32,
    /// What it is to cut its queue to, if opportunistic containers are enabled.
    pub queue_limit: u32,
    /// Absent when there are none.
    pub orders: Option<Arc<Orders>>,
    /// A key that the node does not have yet.
    pub container_key: Option<MasterKey>,
    /// Likewise.
    pub nm_key: Option<MasterKey>,
}

/// A node's clean-up lists. Each entry is sent once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Orders {
    pub kill_containers: Vec<ContainerId>,
    /// Completed containers that need not be reported again.
    pub forget_containers: Vec<ContainerId>,
    pub finish_applications: Vec<ApplicationId>,
    pub news: Option<Box<NodeNews>>,
}

/// A NodeManager stops.
#[derive(Clone, Debug)]
pub struct UnregisterNode {
    pub node: NodeId,
}
