//! The Capacity Scheduler's settings and its queue tree, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Resource, ResourceTypes};

/// The `yarn.scheduler.capacity.*` keys.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacitySettings {
    pub calculator: Calculator,
    /// The live applications that the cluster takes.
    pub maximum_applications: u32,
    /// The limit of each leaf that has none of its own, if set and positive.
    pub global_queue_max_applications: Option<u32>,
    /// The offers missed before a rack-local grant; -1 for no wait.
    pub node_locality_delay: i32,
    /// The further offers missed before an off-switch grant; -1 derives it from the asks.
    pub rack_locality_additional_delay: i32,
    /// Whether a rack-local grant starts the wait again.
    pub rack_locality_full_reset: bool,
    /// Whether one heartbeat may be given several containers.
    pub multiple_assignments: bool,
    /// The most containers for one heartbeat; `None` for no limit.
    pub maximum_container_assignments: Option<u32>,
    /// The most off-switch containers for one heartbeat; at least 1.
    pub maximum_offswitch_assignments: u32,
    pub root: QueueSettings,
}

impl Default for CapacitySettings {
    fn default() -> Self {
        let default = QueueSettings::leaf("root.default", Capacity::Percent(100.0));
        Self {
            calculator: Calculator::Default,
            maximum_applications: 10_000,
            global_queue_max_applications: None,
            node_locality_delay: 40,
            rack_locality_additional_delay: -1,
            rack_locality_full_reset: true,
            multiple_assignments: true,
            maximum_container_assignments: Some(100),
            maximum_offswitch_assignments: 1,
            root: QueueSettings::parent("root", Capacity::Percent(100.0), vec![default]),
        }
    }
}

/// How resources are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calculator {
    /// By memory alone.
    #[default]
    Default,
    /// By dominant share.
    Dominant,
}

/// One queue, with what it inherits already applied. Fractions are `f32`, as in Hadoop, where
/// their rounding shows in the limits derived from them.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueSettings {
    /// The last part of the path.
    pub name: String,
    /// Such as `root.a.b`.
    pub path: String,
    /// In the order of the file. A queue without children is a leaf.
    pub children: Vec<QueueSettings>,
    pub capacity: Capacity,
    pub maximum_capacity: MaximumCapacity,
    pub state: QueueState,
    /// 0 to 100.
    pub minimum_user_limit_percent: f32,
    /// At least 0, or exactly -1 for no cap.
    pub user_limit_factor: f32,
    /// By user name; others weigh 1.
    pub user_weights: BTreeMap<String, f32>,
    /// The queue's own limit; without one it follows from the capacity.
    pub maximum_applications: Option<u32>,
    /// A fraction of 1, despite the name.
    pub maximum_am_resource_percent: f32,
    /// The largest container; never above the cluster's.
    pub maximum_allocation: Resource,
    /// The order of a leaf's applications.
    pub application_ordering: ApplicationOrdering,
    /// The order of a parent's children.
    pub queue_ordering: QueueOrdering,
    /// Counts under a parent with [`QueueOrdering::PriorityUtilization`]; higher goes first.
    pub priority: i32,
    pub default_application_priority: i32,
    /// Node labels; `*` stands for all.
    pub accessible_labels: BTreeSet<String>,
    pub default_label_expression: Option<String>,
}

impl QueueSettings {
    /// A leaf with default settings.
    pub fn leaf(path: &str, capacity: Capacity) -> Self {
        Self::parent(path, capacity, Vec::new())
    }

    /// A parent with default settings.
    pub fn parent(path: &str, capacity: Capacity, children: Vec<Self>) -> Self {
        Self {
            name: path.rsplit('.').next().unwrap_or(path).to_owned(),
            path: path.to_owned(),
            children,
            capacity,
            maximum_capacity: MaximumCapacity::Percent(100.0),
            state: QueueState::Running,
            minimum_user_limit_percent: 100.0,
            user_limit_factor: 1.0,
            user_weights: BTreeMap::new(),
            maximum_applications: None,
            maximum_am_resource_percent: 0.1,
            maximum_allocation: ResourceTypes::default().maximum(),
            application_ordering: ApplicationOrdering::Fifo,
            queue_ordering: QueueOrdering::Utilization,
            priority: 0,
            default_application_priority: 0,
            accessible_labels: BTreeSet::from(["*".to_owned()]),
            default_label_expression: None,
        }
    }

    /// Whether the queue takes applications, not queues.
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// This queue and all below it, each before its children.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let queue = stack.pop()?;
            stack.extend(queue.children.iter().rev());
            Some(queue)
        })
    }
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self::leaf("root.default", Capacity::Percent(100.0))
    }
}

/// What a queue is guaranteed. Siblings use one form, except that `Percent(0.0)`, a queue with
/// no guarantee, may stand beside absolute ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Capacity {
    /// 0 to 100, of the parent's guarantee.
    Percent(f32),
    /// 0 to 10,000; the share is this over the siblings' sum, which may be 0.
    Weight(f32),
    /// Types that the file does not name are 0.
    Absolute(Resource),
}

/// How far a queue may grow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaximumCapacity {
    /// 0 to 100, of the parent's maximum.
    Percent(f32),
    /// Types that the file does not name are 0.
    Absolute(Resource),
}

/// Whether a queue takes new applications.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueState {
    #[default]
    Running,
    Stopped,
}

/// The order in which a leaf serves its applications.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ApplicationOrdering {
    #[default]
    Fifo,
    Fair {
        size_based_weight: bool,
    },
}

/// The order in which a parent serves its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueOrdering {
    #[default]
    Utilization,
    PriorityUtilization,
}
