//! A queue as its policy sees it, for reports.

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_conf::{Capacity, MaximumCapacity, Resource};

use crate::Share;

/// A queue as its policy sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueDetails {
    Capacity(CapacityDetails),
    Fair(Box<FairDetails>),
    Fifo {
        /// The fraction of the cluster that is in use.
        current_capacity: f32,
    },
}

/// A Capacity Scheduler queue.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacityDetails {
    /// Its use of the default partition, as a fraction of its guarantee.
    pub used_capacity: f32,
    pub max_parallel_apps: Option<u32>,
    pub preemption_disabled: bool,
    pub intra_queue_preemption_disabled: bool,
    pub accessible_labels: BTreeSet<String>,
    pub default_label_expression: Option<String>,
    /// The default partition first, then those that it has access to.
    pub partitions: Vec<PartitionDetails>,
}

/// A Capacity Scheduler queue's part of one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionDetails {
    pub label: Arc<str>,
    pub share: Share,
    pub configured_capacity: Capacity,
    pub configured_maximum: MaximumCapacity,
    pub maximum_am_resource_percent: f32,
}

/// A Fair Scheduler queue, in the default partition.
#[derive(Clone, Debug, PartialEq)]
pub struct FairDetails {
    pub weight: f32,
    /// Among the queues that have running applications.
    pub fair_share: Resource,
    /// Among all queues.
    pub steady_share: Resource,
    pub minimum: Resource,
    /// No more than the cluster has.
    pub maximum: Resource,
    /// `i32::MAX` for no limit.
    pub max_running_apps: u32,
    /// Whether the allocation file allows preemption from it.
    pub is_preemptable: bool,
    /// Its fair share of memory, as a fraction of the cluster.
    pub capacity: f32,
    /// Its use of memory, as a fraction of its fair share.
    pub current_capacity: f32,
    pub accessible_labels: BTreeSet<String>,
    pub default_label_expression: Option<String>,
}
