//! The settings of preemption, as plain data.

use std::collections::BTreeMap;

/// The keys of the Capacity Scheduler's preemption monitor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CapacityPreemption {
    pub interval_ms: u64,
    /// From the warning to the kill.
    pub kill_wait_ms: u64,
    /// Whether victims are only named in the log.
    pub observe_only: bool,
    /// The fraction of the cluster that may be under warning at once.
    pub total_per_round: f32,
    /// A leaf loses nothing while it is above its guarantee by no more than this fraction.
    pub dead_zone: f32,
    /// The fraction of a leaf's excess that may be under warning at once.
    pub natural_termination_factor: f32,
    /// Whether a node is cleared for a container that the free room is too scattered for.
    pub clears_nodes: bool,
    /// The wait before a kill that evens out what queues borrow; `None` if that is off.
    pub balance_wait_ms: Option<u64>,
    pub intra_queue: Option<IntraQueuePreemption>,
    pub by_priority: Option<PriorityPreemption>,
}

/// Preemption among the applications of one leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntraQueuePreemption {
    /// The fraction of its guarantee that the leaf must use.
    pub minimum_threshold: f32,
    /// The fraction of its guarantee that may be under warning at once.
    pub max_allowable_limit: f32,
    /// Whether a user keeps their limit even against a higher priority.
    pub user_limit_first: bool,
}

/// Preemption for a reservation of a queue with a higher priority.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PriorityPreemption {
    /// How old the reservation must be.
    pub delay_ms: u64,
    /// Whether another node than the reserved one may be cleared.
    pub moves_reservations: bool,
}

/// The Fair Scheduler's keys for preemption.
#[derive(Clone, Debug, PartialEq)]
pub struct FairPreemptionKeys {
    pub enabled: bool,
    /// Nothing is preempted until more than this fraction of the memory or the vcores is in use.
    pub utilization_threshold: f32,
    /// From the warning to the kill.
    pub kill_wait_ms: u64,
    /// Whether AMs may be preempted.
    pub takes_ams: bool,
    /// The same for single leaves, by path.
    pub takes_ams_of: BTreeMap<String, bool>,
}

impl Default for FairPreemptionKeys {
    fn default() -> Self {
        Self {
            enabled: false,
            utilization_threshold: 0.8,
            kill_wait_ms: 15_000,
            takes_ams: true,
            takes_ams_of: BTreeMap::new(),
        }
    }
}
