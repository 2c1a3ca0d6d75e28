//! The Capacity Scheduler's policy.

mod limits;
mod order;
mod shares;

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::{
    ApplicationOrdering, Capacity, CapacitySettings, MaximumCapacity, QueueOrdering, Resource,
    Settings,
};

use super::{NextTaker, Policy, QueueDetails, Tally};
use crate::asks::Ask;
use crate::ranking::Rank;
use crate::{
    App, AppKey, Calculator, Ledger, Locality, PartitionKey, Queue, QueueKey, QueueSettings,
    Refusal, Rejection, Table, UserKey,
};

pub(crate) struct CapacityPolicy {
    /// The global keys. Its queue tree is left empty: `rules` has the queues.
    settings: CapacitySettings,
    rules: Table<QueueKey, Rules>,
}

/// One queue's settings.
struct Rules {
    application_ordering: ApplicationOrdering,
    /// Its priority among its siblings, if its parent heeds priorities.
    priority: Option<i32>,
    minimum_user_limit_percent: f32,
    /// `None` where the factor is -1.
    user_limit_factor: Option<f32>,
    rare: Box<RareRules>,
}

/// The settings that no offer reads.
struct RareRules {
    capacity: Capacity,
    maximum_capacity: MaximumCapacity,
    queue_ordering: QueueOrdering,
    user_weights: BTreeMap<String, f32>,
    maximum_applications: Option<u32>,
    maximum_am_resource_percent: f32,
    default_application_priority: i32,
    accessible_labels: BTreeSet<String>,
    default_label_expression: Option<String>,
}

/// What reports say about a Capacity Scheduler queue.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacityDetails {
    /// Its use of the default partition, as a fraction of its guarantee.
    pub used_capacity: f32,
    pub configured_capacity: Capacity,
    pub configured_maximum: MaximumCapacity,
    pub maximum_am_resource_percent: f32,
    pub accessible_labels: BTreeSet<String>,
    pub default_label_expression: Option<String>,
}

impl CapacityPolicy {
    pub(super) fn new(all: &Settings) -> (Self, Ledger) {
        let mut settings = all.scheduler.capacity.clone();
        let root = std::mem::take(&mut settings.root);
        let calculator = match settings.calculator {
            ryarn_conf::Calculator::Default => Calculator::Default,
            ryarn_conf::Calculator::Dominant => Calculator::Dominant {
                types: all.resource_types.types.len(),
            },
        };
        let mut ledger = Ledger::new(calculator, all.scheduler.minimum_allocation);
        let mut policy = Self {
            settings,
            rules: Table::default(),
        };
        policy.add_queue(&mut ledger, None, &root);
        (policy, ledger)
    }
}

impl Rules {
    fn new(queue: &QueueSettings, parent: Option<&Self>) -> Self {
        let parent_ordering = parent.map(|parent| parent.rare.queue_ordering);
        let heeds_priority = parent_ordering == Some(QueueOrdering::PriorityUtilization);
        Self {
            application_ordering: queue.application_ordering,
            priority: heeds_priority.then_some(queue.priority),
            minimum_user_limit_percent: queue.minimum_user_limit_percent,
            user_limit_factor: Some(queue.user_limit_factor).filter(|&factor| factor >= 0.0),
            rare: Box::new(RareRules {
                capacity: queue.capacity,
                maximum_capacity: queue.maximum_capacity,
                queue_ordering: queue.queue_ordering,
                user_weights: queue.user_weights.clone(),
                maximum_applications: queue.maximum_applications,
                maximum_am_resource_percent: queue.maximum_am_resource_percent,
                default_application_priority: queue.default_application_priority,
                accessible_labels: queue.accessible_labels.clone(),
                default_label_expression: queue.default_label_expression.clone(),
            }),
        }
    }
}

impl Policy for CapacityPolicy {
    fn add_queue(
        &mut self,
        ledger: &mut Ledger,
        parent: Option<QueueKey>,
        queue: &QueueSettings,
    ) -> QueueKey {
        let key = ledger.add_queue(Queue {
            path: queue.path.as_str().into(),
            parent,
            state: queue.state,
            maximum_allocation: queue.maximum_allocation,
            ..Queue::default()
        });
        let rules = Rules::new(queue, parent.map(|parent| &self.rules[parent]));
        // The key may be that of a queue that was removed.
        if self.rules.get(key).is_some() {
            self.rules.take(key);
        }
        self.rules.put(key, rules);
        for child in &queue.children {
            self.add_queue(ledger, Some(key), child);
        }
        key
    }

    fn compute_shares(&mut self, ledger: &mut Ledger) {
        for partition in ledger.partitions.keys() {
            self.share_out(ledger, partition);
        }
    }

    fn details(&self, ledger: &Ledger, queue: QueueKey) -> QueueDetails {
        let rules = &self.rules[queue].rare;
        QueueDetails::Capacity(CapacityDetails {
            used_capacity: order::used_capacity(ledger, queue, PartitionKey::DEFAULT),
            configured_capacity: rules.capacity,
            configured_maximum: rules.maximum_capacity,
            maximum_am_resource_percent: rules.maximum_am_resource_percent,
            accessible_labels: rules.accessible_labels.clone(),
            default_label_expression: rules.default_label_expression.clone(),
        })
    }

    fn normalize(&self, ledger: &Ledger, size: &Resource, maximum: &Resource) -> Resource {
        ledger
            .calculator
            .normalize(size, &ledger.minimum_allocation, maximum)
    }

    fn default_priority(&self, queue: QueueKey) -> i32 {
        self.rules[queue].rare.default_application_priority
    }

    fn user_weight(&self, queue: QueueKey, user: &str) -> f32 {
        self.rules[queue]
            .rare
            .user_weights
            .get(user)
            .copied()
            .unwrap_or(1.0)
    }

    fn admit(&self, ledger: &Ledger, queue: QueueKey, user_apps: u32) -> Result<(), Rejection> {
        self.check_application_limits(ledger, queue, user_apps)
    }

    fn activation_rank(&self, app: &App) -> Rank {
        order::fifo_rank(app)
    }

    fn check_activation(&self, ledger: &Ledger, app: AppKey) -> Result<(), Refusal> {
        self.check_am_limits(ledger, &ledger.apps[app])
    }

    fn queue_rank(&self, ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Rank {
        order::queue_rank(ledger, queue, partition, self.rules[queue].priority)
    }

    fn app_rank(&self, app: &App) -> Rank {
        match self.rules[app.queue].application_ordering {
            ApplicationOrdering::Fifo => order::fifo_rank(app),
            ApplicationOrdering::Fair { size_based_weight } => {
                order::fair_rank(app, size_based_weight)
            }
        }
    }

    fn queue_room(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        partition: PartitionKey,
        parent_room: &Resource,
    ) -> Result<Resource, Refusal> {
        limits::queue_room(ledger, queue, partition, parent_room)
    }

    fn check_user(
        &self,
        ledger: &Ledger,
        user: UserKey,
        partition: PartitionKey,
    ) -> Result<(), Refusal> {
        self.check_user_limit(ledger, &ledger.users[user], partition)
    }

    fn may_settle_for(&self, locality: Locality, ask: &Ask, nodes: u32) -> bool {
        // The offer in hand counts too.
        let (missed, nodes) = (i64::from(ask.missed_offers) + 1, i64::from(nodes));
        let node_delay = i64::from(self.settings.node_locality_delay);
        let rack_delay = i64::from(self.settings.rack_locality_additional_delay);
        match locality {
            Locality::NodeLocal => true,
            Locality::RackLocal => missed > nodes.min(node_delay),
            Locality::OffSwitch if rack_delay >= 0 => missed > nodes.min(node_delay + rack_delay),
            Locality::OffSwitch => {
                let spread = (ask.places.len() as f32 / nodes as f32).min(1.0);
                missed as f32 > (nodes as f32).min(ask.any.count as f32 * spread)
            }
        }
    }

    fn restarts_wait(&self, locality: Locality) -> bool {
        match locality {
            Locality::NodeLocal => true,
            Locality::RackLocal => self.settings.rack_locality_full_reset,
            Locality::OffSwitch => false,
        }
    }

    fn after_refusal(&self, refusal: &Refusal) -> NextTaker {
        match refusal {
            Refusal::OtherPartition | Refusal::StrictLocality => NextTaker::Ask,
            Refusal::QueueRoom { .. } => NextTaker::Queue,
            _ => NextTaker::App,
        }
    }

    fn offers_again(&self, tally: &Tally) -> bool {
        let settings = &self.settings;
        settings.multiple_assignments
            && tally.off_switch < settings.maximum_offswitch_assignments
            && settings
                .maximum_container_assignments
                .is_none_or(|most| tally.containers < most)
    }

    fn early_room(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource {
        let unused_guarantee = |queue| {
            let account = &ledger.queues[queue].accounts[partition];
            let share = &account.share;
            ledger.calculator.min_each(&share.guarantee, &share.maximum) - account.usage.used
        };
        let rooms = ledger.path_to_root(leaf).map(unused_guarantee);
        rooms
            .reduce(|a, b| ledger.calculator.min_each(&a, &b))
            .unwrap_or_default()
    }

    fn is_plainly_due(
        &self,
        ledger: &Ledger,
        app: AppKey,
        partition: PartitionKey,
        size: &Resource,
    ) -> bool {
        let app = &ledger.apps[app];
        let rules = &self.rules[app.queue];
        let used = if rules.minimum_user_limit_percent < 100.0 {
            &ledger.users[app.user].accounts[partition].used
        } else if rules.application_ordering != ApplicationOrdering::Fifo {
            &app.accounts[partition].usage.used
        } else {
            return true;
        };
        let guarantee = &ledger.queues[app.queue].accounts[partition].share.guarantee;
        ledger.calculator.fits(&(*used + *size).times(2), guarantee)
    }

    fn headroom(&self, ledger: &Ledger, app: AppKey) -> Resource {
        self.app_headroom(ledger, &ledger.apps[app])
    }
}
