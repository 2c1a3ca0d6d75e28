//! The settings of container updates and opportunistic containers, as plain data.

/// What AMs may do beyond asking for guaranteed containers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContainerSettings {
    /// Whether every update goes to the node in a heartbeat's reply. Otherwise only decreases do,
    /// and the AM carries the others.
    pub auto_update: bool,
    /// `None` unless opportunistic containers are enabled.
    pub opportunistic: Option<OpportunisticSettings>,
}

/// How opportunistic containers are spread over the nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OpportunisticSettings {
    /// The most that one `allocate` is granted.
    pub most_per_call: Option<u32>,
    /// How many of the least loaded nodes serve an ask that names no place; `None` is all.
    pub nodes_used: Option<usize>,
    /// How often the nodes are ranked by their load.
    pub sorting_interval_ms: u64,
    pub comparator: LoadComparator,
    /// A node's queue may pass the mean by this many standard deviations.
    pub queue_limit_stdev: f32,
    /// That limit is no lower than this, in the comparator's measure.
    pub least_queue_limit: u32,
    /// Nor higher than this.
    pub highest_queue_limit: u32,
}

/// What a node's load is measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadComparator {
    QueueLength,
    QueueWaitTime,
    /// A container for which the node has room takes no place in its queue.
    QueueLengthThenResources,
}
