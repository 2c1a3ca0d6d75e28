//! What AMs say, and are told.

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_scheduler::{BatchedRequest, Constraint, Tags};

use crate::{
    AskKey, AttemptId, Completion, ContainerId, ExecutionType, FinalStatus, MasterKey, NodeAddress,
    NodeReport, Resource, Submission,
};

/// The key that an AM's token claims to be signed with, if that attempt may connect.
#[derive(Clone, Debug)]
pub struct FindAmKey {
    pub attempt: AttemptId,
    pub key_id: i32,
}

/// An AM reports for duty.
#[derive(Clone, Debug, Default)]
pub struct RegisterMaster {
    pub host: Arc<str>,
    pub rpc_port: i32,
    pub tracking_url: Option<Arc<str>>,
    /// For the requests that have exactly these tags.
    pub constraints: BTreeMap<Tags, Constraint>,
}

/// The answer to [`RegisterMaster`].
#[derive(Clone, Debug)]
pub struct MasterRegistered {
    pub queue: Arc<str>,
    pub maximum_allocation: Resource,
    /// Whether scheduling counts more than memory.
    pub counts_vcores: bool,
    pub client_key: crate::ClientKey,
    /// The containers kept from earlier attempts.
    pub kept: Grants,
}

/// An AM's heartbeat, with the changes to what it wants.
#[derive(Clone, Debug, Default)]
pub struct Allocate {
    /// That of the last reply that the AM got.
    pub response_id: i32,
    /// From 0 to 1.
    pub progress: f32,
    pub tracking_url: Option<Arc<str>>,
    pub asks: Vec<Ask>,
    pub requests: Vec<SchedulingRequest>,
    pub releases: Vec<ContainerId>,
    /// The rows that ask for opportunistic containers.
    pub opportunistic: Vec<Ask>,
    pub updates: Vec<crate::UpdateRequest>,
    pub blacklist_additions: Vec<Arc<str>>,
    pub blacklist_removals: Vec<Arc<str>>,
}

/// One row of a request, as it was sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    pub key: AskKey,
    /// A host or a rack; `None` is `*`.
    pub place: Option<Arc<str>>,
    pub size: Resource,
    pub count: u32,
    pub relax_locality: bool,
    /// The node label expression, if one was sent. The empty one is the default partition.
    pub label: Option<String>,
}

/// A request for containers with tags and a constraint, as it was sent.
#[derive(Clone, Debug, PartialEq)]
pub struct SchedulingRequest {
    pub key: AskKey,
    pub size: Resource,
    pub count: i32,
    pub tags: Tags,
    pub constraint: Constraint,
    /// The message, which the placement processor gives back if it rejects the request.
    pub encoded: Arc<[u8]>,
}

/// The answer to [`Allocate`]. Tokens are a pure function of it, so a replay is identical.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub response_id: i32,
    pub grants: Grants,
    /// Containers of earlier attempts that came back from a restart after the AM had registered.
    pub kept: Option<Box<Grants>>,
    pub completed: Vec<Completion>,
    pub updates: Option<Box<crate::UpdateAnswers>>,
    /// The requests that the placement processor has given up on.
    pub rejected: Vec<BatchedRequest>,
    pub updated_nodes: Vec<NodeReport>,
    pub headroom: Resource,
    pub cluster_nodes: u32,
    pub cluster_vcores: i64,
    pub cluster_pending_containers: u64,
    pub priority: i32,
    pub preemption: Option<Box<PreemptionWarning>>,
    /// The key for a new AMRM token, if the AM's is being retired.
    pub am_rm_key: Option<MasterKey>,
}

/// The containers that will be preempted unless their room comes free.
#[derive(Clone, Debug, PartialEq)]
pub struct PreemptionWarning {
    pub containers: Vec<ContainerId>,
    /// How many containers of what size may be given up in their place, if the policy allows that.
    pub instead: Option<(u32, Resource)>,
}

/// Containers for one attempt, with what it takes to make their tokens.
#[derive(Clone, Debug)]
pub struct Grants {
    pub submission: Arc<Submission>,
    pub attempt: AttemptId,
    pub containers: Vec<Grant>,
    /// The nodes for which the attempt needs an NM token.
    pub new_nodes: Vec<Arc<NodeAddress>>,
    pub container_key: MasterKey,
    pub nm_key: MasterKey,
    pub token_expiry_ms: u64,
}

/// A container, as its holder knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub id: ContainerId,
    pub node: Arc<NodeAddress>,
    pub size: Resource,
    pub key: AskKey,
    pub created_ms: u64,
    pub version: i32,
    pub execution_type: ExecutionType,
    /// The label that it was asked for with; `None` for the default partition.
    pub label: Option<Arc<str>>,
    /// Its allocation tags, if it answers a SchedulingRequest.
    pub tags: Option<Tags>,
}

/// An AM says how its application ended. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct FinishMaster {
    pub status: Option<FinalStatus>,
    pub diagnostics: String,
    pub tracking_url: Option<Arc<str>>,
}
