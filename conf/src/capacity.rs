//! The Capacity Scheduler's settings and its queue tree, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Acl, CapacityPreemption, MAX_RESOURCE_TYPES, MappingRule, Resource, ResourceTypes, Templates,
    WorkflowPriority,
};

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
    /// Whether limits may discount an application's reservations, so that it looks on.
    pub reservations_continue_looking: bool,
    /// If not, every queue's share follows from [`Capacity::vector`], and forms mix freely.
    pub legacy_queue_mode: bool,
    /// The running applications of a user who has no limit of their own; `None` is no limit.
    pub default_user_max_parallel_apps: Option<u32>,
    /// By user name.
    pub user_max_parallel_apps: BTreeMap<String, u32>,
    /// Every path whose `state` key says STOPPED, be it of a declared queue or not. With it a
    /// refresh can stop a queue and remove it in one step.
    pub stopped_paths: BTreeSet<String>,
    pub mapping_rules: Vec<MappingRule>,
    /// Whether the rules also run for an application that names a queue.
    pub mapping_overrides_queue: bool,
    /// Empty unless their override switch is on, without which they have no effect.
    pub workflow_priorities: Vec<WorkflowPriority>,
    /// How often idle v1 leaves give up their capacity; `None` if that monitor is off.
    pub queue_management_interval_ms: Option<u64>,
    /// How often unused v2 queues are looked for, and how long they must have been unused;
    /// `None` if that monitor is off.
    pub queue_expiry_ms: Option<u64>,
    /// `None` if that monitor is off.
    pub preemption: Option<CapacityPreemption>,
    /// For [`Self::dynamic_queue`].
    pub templates: Templates,
    pub root: QueueSettings,
}

impl CapacitySettings {
    /// The most applications that `user` may run at once; `None` is no limit.
    pub fn max_parallel_apps_of(&self, user: &str) -> Option<u32> {
        let own = self.user_max_parallel_apps.get(user).copied();
        own.or(self.default_user_max_parallel_apps)
    }

    /// The settings of the queue `name` that is created on demand under `parent`, which may be
    /// dynamic itself and whose children are not looked at. The caller counts queues and levels.
    /// In legacy queue mode, a v2 parent whose declared children have no weights creates nothing.
    pub fn dynamic_queue(
        &self,
        parent: &QueueSettings,
        name: &str,
        is_leaf: bool,
    ) -> Result<QueueSettings, String> {
        self.templates.queue(parent, name, is_leaf)
    }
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
            reservations_continue_looking: true,
            legacy_queue_mode: true,
            default_user_max_parallel_apps: None,
            user_max_parallel_apps: BTreeMap::new(),
            stopped_paths: BTreeSet::new(),
            mapping_rules: Vec::new(),
            mapping_overrides_queue: false,
            workflow_priorities: Vec::new(),
            queue_management_interval_ms: None,
            queue_expiry_ms: None,
            preemption: None,
            templates: Templates::default(),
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
    /// In the order of the file.
    pub children: Vec<QueueSettings>,
    pub capacity: Capacity,
    pub maximum_capacity: MaximumCapacity,
    pub state: QueueState,
    /// Whether the queue has a `state` key. Without one, a refresh leaves its state alone.
    pub state_is_explicit: bool,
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
    /// With `fifo-with-partitions`, whose order is FIFO: the labels whose applications stand in
    /// a line of their own, which alone is served on that partition.
    pub ordering_partitions: BTreeSet<String>,
    /// The order of a parent's children.
    pub queue_ordering: QueueOrdering,
    /// Counts under a parent with [`QueueOrdering::PriorityUtilization`]; higher goes first.
    pub priority: i32,
    pub default_application_priority: i32,
    /// Node labels; `*` stands for all.
    pub accessible_labels: BTreeSet<String>,
    pub default_label_expression: Option<String>,
    /// The labels for which the queue has keys; see [`Self::label`]. Root has 100 of each label
    /// that any queue has keys for.
    pub labels: BTreeMap<String, LabelSettings>,
    /// The applications that run at once in and below the queue; `None` is no limit.
    pub max_parallel_apps: Option<u32>,
    /// The queue's own. Access is the union along the path to root.
    pub submit_acl: Acl,
    /// The queue's own, likewise.
    pub administer_acl: Acl,
    /// A leaf's, by falling `max_priority`. If there are none, anyone may have any priority.
    pub priority_acls: Vec<PriorityAcl>,
    /// `None` is no limit.
    pub maximum_lifetime_secs: Option<u64>,
    /// For an application that asks for none; `None` is no limit.
    pub default_lifetime_secs: Option<u64>,
    /// Whether this queue or one above it sets the default lifetime, which is then inherited.
    pub default_lifetime_is_explicit: bool,
    pub auto_create: AutoCreate,
    /// Whether the queue, if it is a dynamic v2 one, may be removed when it is unused.
    pub auto_removal: bool,
    /// Whether its containers are safe from preemption of any kind.
    pub preemption_disabled: bool,
    /// Whether they are safe from its own applications.
    pub intra_queue_preemption_disabled: bool,
    /// Set if its guarantee can be reserved.
    pub reservable: Option<Box<crate::Reservable>>,
}

impl QueueSettings {
    /// A leaf with default settings.
    pub fn leaf(path: &str, capacity: Capacity) -> Self {
        Self::parent(path, capacity, Vec::new())
    }

    /// A parent with default settings.
    pub fn parent(path: &str, capacity: Capacity, children: Vec<Self>) -> Self {
        let acl = if path == "root" { Acl::everyone() } else { Acl::nobody() };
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
            ordering_partitions: BTreeSet::new(),
            queue_ordering: QueueOrdering::Utilization,
            priority: 0,
            default_application_priority: 0,
            accessible_labels: BTreeSet::from(["*".to_owned()]),
            default_label_expression: None,
            state_is_explicit: false,
            labels: BTreeMap::new(),
            max_parallel_apps: None,
            submit_acl: acl.clone(),
            administer_acl: acl,
            priority_acls: Vec::new(),
            maximum_lifetime_secs: None,
            default_lifetime_secs: None,
            default_lifetime_is_explicit: false,
            auto_create: AutoCreate::No,
            auto_removal: true,
            preemption_disabled: false,
            intra_queue_preemption_disabled: false,
            reservable: None,
        }
    }

    /// Whether the queue takes applications, not queues.
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty() && matches!(self.auto_create, AutoCreate::No)
    }

    /// A copy of the queue alone.
    pub fn without_children(&self) -> Self {
        Self {
            children: Vec::new(),
            name: self.name.clone(),
            path: self.path.clone(),
            user_weights: self.user_weights.clone(),
            ordering_partitions: self.ordering_partitions.clone(),
            accessible_labels: self.accessible_labels.clone(),
            default_label_expression: self.default_label_expression.clone(),
            labels: self.labels.clone(),
            submit_acl: self.submit_acl.clone(),
            administer_acl: self.administer_acl.clone(),
            priority_acls: self.priority_acls.clone(),
            auto_create: self.auto_create.clone(),
            reservable: self.reservable.clone(),
            ..*self
        }
    }

    /// The queue's share of the partition `label`; `""` is the default one.
    pub fn label(&self, label: &str) -> LabelSettings {
        let mut settings = LabelSettings {
            capacity: self.capacity,
            maximum_capacity: self.maximum_capacity,
            maximum_am_resource_percent: self.maximum_am_resource_percent,
        };
        if !label.is_empty() {
            settings.capacity = Capacity::Percent(if self.path == "root" { 100.0 } else { 0.0 });
            settings.maximum_capacity = MaximumCapacity::Percent(100.0);
        }
        self.labels.get(label).copied().unwrap_or(settings)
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

/// A queue's share of one partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LabelSettings {
    pub capacity: Capacity,
    pub maximum_capacity: MaximumCapacity,
    /// A fraction of 1.
    pub maximum_am_resource_percent: f32,
}

/// Who may use the priorities up to `max_priority`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriorityAcl {
    pub acl: Acl,
    /// Already cut to the cluster's maximum.
    pub max_priority: i32,
    /// For their applications that ask for none.
    pub default_priority: i32,
}

/// Whether queues are created on demand under a queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum AutoCreate {
    #[default]
    No,
    /// `auto-create-child-queue`: leaves only, each with the template's capacity or none.
    V1 {
        max_queues: u32,
        /// Whether a leaf is refused if the templates' capacities would exceed the parent's.
        fail_on_exceeding: bool,
        template: Box<QueueSettings>,
    },
    /// `auto-queue-creation-v2`. A dynamic parent has it too.
    V2 {
        /// Static children count.
        max_queues: u32,
        /// Levels below the nearest static parent.
        max_depth: u32,
    },
}

/// What a queue is guaranteed. In legacy queue mode siblings use one form, except that `Percent(0.0)`, a queue with
/// no guarantee, may stand beside absolute ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Capacity {
    /// 0 to 100, of the parent's guarantee.
    Percent(f32),
    /// 0 to 10,000; the share is this over the siblings' sum, which may be 0.
    Weight(f32),
    /// Types that the file does not name are 0.
    Absolute(Resource),
    /// What brackets give outside legacy queue mode.
    Vector(CapacityVector),
}

impl Capacity {
    /// The same, for each resource type.
    pub fn vector(self) -> CapacityVector {
        match self {
            Self::Percent(percent) => {
                CapacityVector([Portion::Percent(percent); MAX_RESOURCE_TYPES])
            }
            Self::Weight(weight) => CapacityVector([Portion::Weight(weight); MAX_RESOURCE_TYPES]),
            Self::Absolute(resource) => CapacityVector(resource.0.map(Portion::Absolute)),
            Self::Vector(vector) => vector,
        }
    }
}

/// A capacity for each resource type. Types that the file does not name are `Absolute(0)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CapacityVector(pub [Portion; MAX_RESOURCE_TYPES]);

/// A queue's part of one resource type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Portion {
    Absolute(i64),
    /// 0 to 100.
    Percent(f32),
    Weight(f32),
}

/// How far a queue may grow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaximumCapacity {
    /// 0 to 100, of the parent's maximum.
    Percent(f32),
    /// Types that the file does not name are 0.
    Absolute(Resource),
    /// What brackets give outside legacy queue mode. It has no weights; 0 means the parent's.
    Vector(CapacityVector),
}

impl MaximumCapacity {
    /// The same, for each resource type.
    pub fn vector(self) -> CapacityVector {
        match self {
            Self::Percent(percent) => Capacity::Percent(percent).vector(),
            Self::Absolute(resource) => Capacity::Absolute(resource).vector(),
            Self::Vector(vector) => vector,
        }
    }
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
