//! The Fair Scheduler's settings and its queue tree, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::{Acl, FairPreemptionKeys, MAX_AMOUNT, MAX_RESOURCE_TYPES, Resource};

/// The `yarn.scheduler.fair.*` keys and the allocation file.
#[derive(Clone, Debug, PartialEq)]
pub struct FairSettings {
    /// The file to watch for changes. It need not exist yet.
    pub allocation_file: Option<PathBuf>,
    /// Asks are rounded up to multiples of this. A further type may have 0, for no rounding.
    pub increment: Resource,
    /// Whether one heartbeat may be given several containers.
    pub assign_multiple: bool,
    /// Whether those are limited to half of what was free, and not by `max_assign`.
    pub dynamic_max_assign: bool,
    /// `None` is no limit.
    pub max_assign: Option<u32>,
    /// The fraction of the nodes passed up before a rack-local grant; negative for no wait.
    pub locality_threshold_node: f32,
    /// The same, before an off-switch grant.
    pub locality_threshold_rack: f32,
    pub update_interval_ms: u64,
    pub size_based_weight: bool,
    /// The fraction of the nodes that one application may reserve.
    pub reservable_nodes: f32,
    /// Only an ask of at least this many increments reserves a node.
    pub reservation_threshold_increments: f32,
    pub preemption: FairPreemptionKeys,
    /// The running applications of single users.
    pub user_max_apps: BTreeMap<String, u32>,
    pub defaults: FairDefaults,
    /// The file's policy, or the one that the keys imply. The last rule is terminal.
    pub placement_rules: Vec<FairRule>,
    pub root: FairQueue,
}

impl FairSettings {
    /// The most applications that `user` may run at once; `None` is no limit.
    pub fn max_apps_of(&self, user: &str) -> Option<u32> {
        let own = self.user_max_apps.get(user).copied();
        own.or(self.defaults.user_max_apps)
    }

    /// A queue that the file does not declare. `parent`'s children are not looked at.
    /// Hadoop creates it only if [`FairPolicy::allows_child`] holds.
    pub fn dynamic_queue(&self, parent: &FairQueue, name: &str, is_leaf: bool) -> FairQueue {
        let mut queue = self.defaults.child(parent, name);
        queue.is_parent = !is_leaf;
        queue.max_resources = parent.max_child_resources.unwrap_or(queue.max_resources);
        queue
    }
}

impl Default for FairSettings {
    fn default() -> Self {
        let defaults = FairDefaults::default();
        let rule = |kind| FairRule::new(kind, true);
        Self {
            allocation_file: None,
            increment: Resource::new(1024, 1),
            assign_multiple: false,
            dynamic_max_assign: true,
            max_assign: None,
            locality_threshold_node: -1.0,
            locality_threshold_rack: -1.0,
            update_interval_ms: 500,
            size_based_weight: false,
            reservable_nodes: 0.05,
            reservation_threshold_increments: 2.0,
            preemption: FairPreemptionKeys::default(),
            user_max_apps: BTreeMap::new(),
            placement_rules: vec![rule(FairRuleKind::Specified), rule(FairRuleKind::User)],
            root: defaults.root(),
            defaults,
        }
    }
}

/// What the allocation file gives to users and queues that set nothing themselves.
#[derive(Clone, Debug, PartialEq)]
pub struct FairDefaults {
    pub user_max_apps: Option<u32>,
    pub queue_max_apps: Option<u32>,
    pub queue_max_resources: FairResources,
    /// `None` is no limit.
    pub queue_max_am_share: Option<f32>,
    pub policy: FairPolicy,
    /// Root's, which the others inherit.
    pub preemption: FairPreemption,
}

impl FairDefaults {
    /// A root that sets nothing, without children.
    pub fn root(&self) -> FairQueue {
        FairQueue {
            name: "root".to_owned(),
            path: "root".to_owned(),
            children: Vec::new(),
            is_parent: true,
            weight: 1.0,
            min_resources: FairResources::NOTHING,
            max_resources: self.queue_max_resources,
            max_child_resources: None,
            max_container_allocation: None,
            max_running_apps: self.queue_max_apps,
            max_am_share: self.queue_max_am_share,
            policy: self.policy,
            submit_acl: Acl::everyone(),
            administer_acl: Acl::everyone(),
            preemption: self.preemption,
            accessible_labels: BTreeSet::from(["*".to_owned()]),
            default_label_expression: None,
            reservable: None,
        }
    }

    /// A leaf under `parent` that sets nothing.
    pub fn child(&self, parent: &FairQueue, name: &str) -> FairQueue {
        FairQueue {
            name: name.to_owned(),
            path: format!("{}.{name}", parent.path),
            is_parent: false,
            max_container_allocation: parent.max_container_allocation,
            submit_acl: Acl::nobody(),
            administer_acl: Acl::nobody(),
            preemption: parent.preemption,
            accessible_labels: parent.accessible_labels.clone(),
            default_label_expression: parent.default_label_expression.clone(),
            ..self.root()
        }
    }
}

impl Default for FairDefaults {
    fn default() -> Self {
        Self {
            user_max_apps: None,
            queue_max_apps: None,
            queue_max_resources: FairResources::UNLIMITED,
            queue_max_am_share: Some(0.5),
            policy: FairPolicy::Fair,
            preemption: FairPreemption {
                min_share_timeout_secs: None,
                fair_share_timeout_secs: None,
                fair_share_threshold: 0.5,
                allow_from: true,
            },
        }
    }
}

/// One queue, with the file's defaults and what it inherits already applied.
#[derive(Clone, Debug, PartialEq)]
pub struct FairQueue {
    /// The last part of the path.
    pub name: String,
    /// Such as `root.a.b`.
    pub path: String,
    /// In the order of the file.
    pub children: Vec<FairQueue>,
    /// True for root, with children, and with `type="parent"`.
    pub is_parent: bool,
    /// At least 0.
    pub weight: f32,
    /// Always absolute: Hadoop gives a percentage no value here.
    pub min_resources: FairResources,
    /// As written. Where it is below the minimum, the minimum counts.
    pub max_resources: FairResources,
    /// The maximum of children that are not declared.
    pub max_child_resources: Option<FairResources>,
    /// The largest container, if this queue or one above it sets it. It may exceed the cluster's.
    pub max_container_allocation: Option<Resource>,
    /// `None` is no limit.
    pub max_running_apps: Option<u32>,
    /// 0 to 1, for a leaf; `None` is no limit.
    pub max_am_share: Option<f32>,
    pub policy: FairPolicy,
    /// The queue's own. Access is the union along the path to root.
    pub submit_acl: Acl,
    /// The queue's own, likewise.
    pub administer_acl: Acl,
    pub preemption: FairPreemption,
    /// Node labels; `*` stands for all.
    pub accessible_labels: BTreeSet<String>,
    pub default_label_expression: Option<String>,
    /// Set if its steady share can be reserved.
    pub reservable: Option<Box<crate::Reservable>>,
}

impl FairQueue {
    /// Whether the queue takes applications, not queues.
    pub fn is_leaf(&self) -> bool {
        !self.is_parent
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

/// An amount of each resource type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FairResources(pub [FairAmount; MAX_RESOURCE_TYPES]);

impl FairResources {
    /// 0 of every type.
    pub const NOTHING: Self = Self([FairAmount::Absolute(0); MAX_RESOURCE_TYPES]);
    /// [`MAX_AMOUNT`] of every type.
    pub const UNLIMITED: Self = Self([FairAmount::Absolute(MAX_AMOUNT); MAX_RESOURCE_TYPES]);

    /// The amounts in a cluster of the size `total`.
    pub fn of(&self, total: Resource) -> Resource {
        Resource(std::array::from_fn(|i| match self.0[i] {
            FairAmount::Absolute(amount) => amount,
            FairAmount::Percent(percent) => (total[i] as f64 * (percent / 100.0)) as i64,
        }))
    }
}

/// An amount of one resource type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FairAmount {
    /// [`MAX_AMOUNT`] stands for no limit.
    Absolute(i64),
    /// 0 to 100, of the whole cluster.
    Percent(f64),
}

/// How a queue shares itself out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FairPolicy {
    #[default]
    Fair,
    Drf,
    Fifo,
}

impl FairPolicy {
    /// Whether a parent with this policy can have a child with the policy `child`.
    pub fn allows_child(self, child: Self) -> bool {
        matches!((self, child), (Self::Drf, _) | (Self::Fair, Self::Fair | Self::Fifo))
    }
}

/// A queue's preemption settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FairPreemption {
    pub min_share_timeout_secs: Option<u64>,
    pub fair_share_timeout_secs: Option<u64>,
    pub fair_share_threshold: f32,
    /// False also if it is false for a queue above.
    pub allow_from: bool,
}

/// One `<rule>` of the placement policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FairRule {
    pub kind: FairRuleKind,
    /// Without it, only a declared queue will do.
    pub create: bool,
    /// Gives the queue under which this rule's lies, in place of root.
    pub parent: Option<Box<FairRule>>,
}

/// Where a rule looks for the queue's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FairRuleKind {
    Specified,
    /// With a parent rule, this is `nestedUserQueue`.
    User,
    PrimaryGroup,
    SecondaryGroupExistingQueue,
    /// A full path.
    Default(String),
    Reject,
}

impl FairRule {
    /// A rule without a parent rule.
    pub fn new(kind: FairRuleKind, create: bool) -> Self {
        Self { kind, create, parent: None }
    }

    /// Whether the outcome can depend on the user's groups.
    pub fn uses_groups(&self) -> bool {
        matches!(self.kind, FairRuleKind::PrimaryGroup | FairRuleKind::SecondaryGroupExistingQueue)
            || self.parent.as_deref().is_some_and(Self::uses_groups)
    }
}
