//! The calls of monitoring. Counters start at 0 when the ResourceManager becomes active.

use std::sync::Arc;

use crate::{AppCounts, Hold, NodeAddress, NodeCounts, QueueReport, Resource, Usage, Waits};

/// The whole cluster in a few figures. Its cost does not grow with the cluster.
#[derive(Clone, Copy, Debug)]
pub struct GetTotals;

/// Every queue's figures, a page at a time, in no order.
#[derive(Clone, Copy, Debug)]
pub struct ListQueueMetrics {
    pub from: Option<usize>,
}

/// The nodes that are held for a container, a page at a time. No other node is visited.
#[derive(Clone, Copy, Debug)]
pub struct ListHolds {
    pub from: Option<usize>,
}

/// What each live application adds to its queue's figures, a page at a time.
#[derive(Clone, Copy, Debug)]
pub struct ListAppMetrics {
    pub from: Option<usize>,
}

/// The use that the active nodes measure. Each page has one row: the sum over its nodes.
#[derive(Clone, Copy, Debug)]
pub struct SumUtilization {
    pub from: Option<usize>,
}

/// The whole cluster.
#[derive(Clone, Debug)]
pub struct Totals {
    pub nodes: NodeCounts,
    pub apps: AppCounts,
    /// The default partition first.
    pub partitions: Vec<PartitionMetrics>,
    /// What is left of the default partition. Some types may be negative.
    pub available: Resource,
    pub preempted_containers: u64,
    /// Over the last full second.
    pub grants_per_second: u64,
    /// From each container's ask to its grant.
    pub grant_waits: Waits,
    pub am_waits: AmWaits,
    pub updates: crate::UpdateCounts,
    pub opportunistic: crate::OpportunisticCounts,
}

/// How long each step of an AM's start has taken.
#[derive(Clone, Debug, Default)]
pub struct AmWaits {
    /// From the attempt's start to the grant of its container.
    pub allocation: Waits,
    /// From then until its node has started it.
    pub launch: Waits,
    /// From then until it registers.
    pub registration: Waits,
}

/// The cluster's or a queue's part of one partition.
#[derive(Clone, Debug)]
pub struct PartitionMetrics {
    /// Empty for the default partition.
    pub label: Arc<str>,
    /// For the cluster, this and `maximum` are what the usable nodes have.
    pub guarantee: Resource,
    pub maximum: Resource,
    /// Its `used` leaves out what is reserved, and its `pending` is never negative.
    pub usage: Usage,
    /// The containers that were granted, adopted after a restart, or moved here.
    pub arrivals: u64,
}

/// A queue.
#[derive(Clone, Debug)]
pub struct QueueMetrics {
    /// Without children.
    pub report: QueueReport,
    pub is_leaf: bool,
    /// The default partition first.
    pub partitions: Vec<PartitionMetrics>,
    pub preempted_containers: u64,
    /// What is left of its guarantee in the default partition. Some types may be negative.
    pub available: Resource,
    /// Its guarantee and its maximum there, rounded down to whole minimum allocations.
    pub rounded_shares: [Resource; 2],
    /// Its use, as a fraction of that partition.
    pub absolute_used_capacity: f32,
    /// In a leaf, what its AMs hold there, and may hold.
    pub am_used: Resource,
    pub am_limit: Resource,
}

/// A held node.
#[derive(Clone, Debug)]
pub struct HoldMetrics {
    pub node: Arc<NodeAddress>,
    pub hold: Hold,
    /// The owner's.
    pub queue: Arc<str>,
}

/// A live application.
#[derive(Clone, Debug)]
pub struct AppMetrics {
    pub queue: Arc<str>,
    pub user: Arc<str>,
    /// In the default partition.
    pub usage: Usage,
    pub is_asking: bool,
    /// The age of its attempt, if that has been granted a container.
    pub running_ms: Option<u64>,
}

/// Measured use, scaled from what each machine has to what its node offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MeasuredUse {
    pub memory_mb: i64,
    pub vcores: i64,
}

impl Totals {
    /// What the usable nodes of all partitions have.
    pub fn capacity(&self) -> Resource {
        self.partitions.iter().map(|partition| partition.guarantee).sum()
    }

    /// What is held and asked for in all partitions.
    pub fn usage(&self) -> Usage {
        let usages = self.partitions.iter().map(|partition| &partition.usage);
        usages.fold(Usage::default(), |sum, usage| sum.plus(usage))
    }
}

impl PartitionMetrics {
    /// The containers that have ended, or were moved away.
    pub fn departures(&self) -> u64 {
        self.arrivals.saturating_sub(self.usage.containers)
    }
}
