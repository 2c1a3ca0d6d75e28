//! Why something is not granted, or not admitted.

use std::sync::Arc;

use ryarn_conf::Resource;

use crate::{AppKey, NodeKey, QueueKey};

/// Why an ask waits. Every limit and placement rule gives one of these.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The partition has no nodes.
    NoNodes,
    /// A queue runs as many applications as it may.
    QueueRunLimit { queue: QueueKey, limit: u32 },
    /// The user runs as many applications as they may.
    UserRunLimit { limit: u32 },
    /// One more AM would pass the queue's share for AMs.
    QueueAmLimit { used: Resource, limit: Resource },
    /// One more AM would pass the user's share for AMs.
    UserAmLimit { used: Resource, limit: Resource },
    /// The limits on AMs have eased, and are tried again when an attempt or a node comes or goes.
    AwaitsActivation,
    /// The container is larger than every node of its partition.
    AboveEveryNode { largest: Resource },
    /// The container is larger than a queue's whole maximum.
    AboveQueueMaximum { queue: QueueKey, maximum: Resource },
    /// The queue is at its own maximum.
    QueueMaximum { queue: QueueKey, used: Resource, maximum: Resource },
    /// The queues above this one have nothing left for it.
    ParentFull { queue: QueueKey },
    /// The container is larger than what the queue may still take.
    QueueRoom { size: Resource, room: Resource },
    /// The partition is all in use. The numbers are the queue's.
    ClusterFull { used: Resource, share: Resource },
    /// The user holds more than their limit in the queue.
    UserLimit { used: Resource, limit: Resource },
    /// The ask is for another partition than the node's.
    OtherPartition,
    /// The ask has not waited long enough to borrow a node of another partition.
    LoanWait,
    /// The application does not want the node, or its rack.
    Blacklisted,
    /// The node does not meet the ask's placement constraint.
    Constraint,
    /// The ask's containers keep together, and another place is better for them all.
    GroupRoom,
    /// The ask insists on other hosts or racks.
    StrictLocality,
    /// The ask still waits for a better place. A strict one will never leave its racks.
    LocalityWait { is_strict: bool },
    /// The container is larger than the whole node.
    NodeTooSmall,
    /// The container is larger than the node's free room.
    NodeRoom { size: Resource },
    /// The ask holds as many nodes as it may. `moves_on` says that the next ask is tried.
    AllReserved { moves_on: bool },
    /// An increase or a promotion is not for this node, or could never fit it.
    OtherNode,
    /// The container would be larger than the node that it runs on.
    AboveOwnNode { node: NodeKey, total: Resource },
    /// The node that the container runs on has too little free.
    OwnNodeFull { node: NodeKey, free: Resource },
    /// That node's free room is kept for another.
    OwnNodeHeld { node: NodeKey },
    /// That node is being decommissioned.
    OwnNodeDraining { node: NodeKey },
    /// No node's queue has a place for an opportunistic container.
    NodeQueuesFull,
    /// The application, or else the cluster, has as many opportunistic containers as it may.
    OpportunisticLimit { limit: u64, is_own: bool },
    /// Opportunistic containers are granted only when their AM calls.
    AwaitsNextCall,
    /// Its agreement starts at this wall time.
    AwaitsPromisedStart { start_ms: u64 },
    /// None of its agreement's nodes is usable.
    PromisedNodesAway,
    /// None of its agreement's nodes has room.
    PromisedNodesFull,
    /// Its advance reservation has enough left, and the room is being found.
    AwaitsReservedRoom,
    /// The room that it needs is kept for this application's gang.
    KeptForGang { gang: AppKey },
    /// Nothing is in its way but those ahead of it, and the pace of heartbeats.
    AwaitsTurn,
}

/// Why an application is not admitted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("there is no such queue")]
    UnknownQueue,
    #[error("several queues have this short name")]
    AmbiguousQueue,
    #[error("it is not a leaf queue")]
    NotALeaf,
    #[error("the queue {queue} is STOPPED")]
    Stopped { queue: Arc<str> },
    #[error("the cluster has {limit} applications, which is its limit")]
    ClusterLimit { limit: u32 },
    #[error("the queue {queue} has {limit} applications, which is its limit")]
    QueueLimit { queue: Arc<str>, limit: u32 },
    #[error("the user has {limit} applications in the queue {queue}, which is their limit")]
    UserLimit { queue: Arc<str>, limit: u32 },
    /// Any other cause. As with those above, the submission is taken and the application fails.
    #[error("{0}")]
    Refused(String),
    /// The submission itself fails.
    #[error("{0}")]
    Denied(String),
}
