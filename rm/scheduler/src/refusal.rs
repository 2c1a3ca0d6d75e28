//! Why something is not granted, or not admitted.

use std::sync::Arc;

use ryarn_conf::Resource;

use crate::QueueKey;

/// Why an ask waits. Every limit and placement rule gives one of these.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The partition has no resources at all.
    NoNodes,
    /// One more AM would pass the queue's share for AMs.
    QueueAmLimit { used: Resource, limit: Resource },
    /// One more AM would pass the user's share for AMs.
    UserAmLimit { used: Resource, limit: Resource },
    /// The queue is at its own maximum.
    QueueMaximum {
        queue: QueueKey,
        used: Resource,
        maximum: Resource,
    },
    /// The queues above this one have nothing left for it.
    ParentFull { queue: QueueKey },
    /// The container is larger than what the queue may still take.
    QueueRoom { size: Resource, room: Resource },
    /// The user holds more than their limit in the queue.
    UserLimit { used: Resource, limit: Resource },
    /// The ask is for another partition than the node's.
    OtherPartition,
    /// The application does not want the node, or its rack.
    Blacklisted,
    /// The ask insists on other hosts or racks.
    StrictLocality,
    /// The ask still waits for a better place.
    LocalityWait,
    /// The container is larger than the node's free room.
    NodeRoom { size: Resource },
}

/// Why an application is not admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    UnknownQueue,
    /// Several queues have this short name.
    AmbiguousQueue,
    NotALeaf,
    Stopped {
        queue: Arc<str>,
    },
    ClusterLimit {
        limit: u32,
    },
    QueueLimit {
        queue: Arc<str>,
        limit: u32,
    },
    UserLimit {
        queue: Arc<str>,
        limit: u32,
    },
}
