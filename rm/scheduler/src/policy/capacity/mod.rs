//! The Capacity Scheduler's policy.

mod admission;
mod description;
mod dynamic;
mod ideal;
mod intra_queue;
mod limits;
mod offers;
mod order;
mod preemption;
mod queues;
mod shares;
mod vectors;

use ryarn_conf::{ApplicationOrdering, CapacitySettings, Principal, QueueSettings, Settings};

use self::dynamic::Cause;
use super::{
    Applicant, CapacityDetails, Naming, PartitionDetails, QueueDetails, QueuePolicy, Traits,
};
use crate::ledger::PerPartition;
use crate::{
    App, AppKey, Calculator, Ledger, PartitionKey, QueueKey, QueueLimits, Refusal, Rejection, Table,
};

const PREFIX: &str = "yarn.scheduler.capacity";

pub(crate) struct CapacityPolicy {
    /// The global keys. `rules` has the queues.
    settings: CapacitySettings,
    calculator: Calculator,
    acls_enabled: bool,
    workflow_tag_prefix: String,
    rules: Table<QueueKey, Rules>,
    /// The last claim that a v1 leaf has made on its parent's capacity.
    claims: u64,
    next_management_ms: u64,
    next_expiry_ms: u64,
    findings: PerPartition<preemption::Findings>,
}

/// One queue's settings, with those that every offer reads at hand.
struct Rules {
    application_ordering: ApplicationOrdering,
    /// Its priority among its siblings, if its parent heeds priorities.
    priority: Option<i32>,
    /// Its place among its siblings.
    position: u32,
    minimum_user_limit_percent: f32,
    /// `None` where the factor is -1.
    user_limit_factor: Option<f32>,
    /// Whether a queue may be created beside it or beside one above it, and take of its guarantee.
    may_shrink: bool,
    /// For a v1 leaf, its place in the line for its parent's capacity. An idle one may have none.
    claim: Option<u64>,
    /// For a v2 queue, whether the last check found it unused.
    was_unused: bool,
    /// Without its children.
    settings: Box<QueueSettings>,
}

impl CapacityPolicy {
    pub(super) fn new(all: &Settings) -> Self {
        let calculator = match all.scheduler.capacity.calculator {
            ryarn_conf::Calculator::Default => Calculator::Default,
            ryarn_conf::Calculator::Dominant => {
                Calculator::Dominant { types: all.resource_types.types.len() }
            }
        };
        Self {
            settings: CapacitySettings::default(),
            calculator,
            acls_enabled: all.security.acls_enabled,
            workflow_tag_prefix: all.applications.workflow_tag_prefix.clone(),
            rules: Table::default(),
            claims: 0,
            next_management_ms: 0,
            next_expiry_ms: 0,
            findings: PerPartition::default(),
        }
    }
}

impl QueuePolicy for CapacityPolicy {
    fn traits(&self) -> Traits {
        Traits {
            calculator: self.calculator,
            naming: Naming::ShortNames,
            reservations_count_as_use: true,
            tracks_dominant_use: self.calculator != Calculator::Default,
            counts_ams_when_granted: false,
            offers_full_nodes: false,
            shares_follow_activity: false,
            heeds_strict_locality: true,
        }
    }

    fn configure(&mut self, ledger: &mut Ledger, settings: &Settings) -> Result<(), String> {
        self.replace_queues(ledger, &settings.scheduler.capacity)
    }

    fn check_queues(&self, ledger: &Ledger, settings: &Settings) -> Result<(), String> {
        self.doomed_queues(ledger, &settings.scheduler.capacity).map(drop)
    }

    fn compute_shares(&mut self, ledger: &mut Ledger) {
        for partition in ledger.partitions.keys() {
            self.share_out(ledger, partition);
        }
    }

    fn tick(&mut self, ledger: &mut Ledger, steady_ms: u64) -> bool {
        self.manage_v1_leaves(ledger, steady_ms) | self.remove_unused_queues(ledger, steady_ms)
    }

    fn limits(&self, ledger: &Ledger, key: QueueKey) -> QueueLimits {
        QueueLimits::Capacity(Box::new(self.describe(ledger, key)))
    }

    fn details(&self, ledger: &Ledger, key: QueueKey) -> QueueDetails {
        let (queue, settings) = (&ledger.queues[key], &self.rules[key].settings);
        let partition = |partition: PartitionKey| {
            let label = &ledger.partitions[partition].label;
            let configured = settings.label(label);
            let is_shown = ledger.partitions[partition].exists && queue.rules.may_use(label);
            is_shown.then(|| PartitionDetails {
                label: label.clone(),
                share: queue.accounts[partition].share.clone(),
                configured_capacity: configured.capacity,
                configured_maximum: configured.maximum_capacity,
                maximum_am_resource_percent: configured.maximum_am_resource_percent,
            })
        };
        QueueDetails::Capacity(CapacityDetails {
            used_capacity: order::used_capacity(ledger, key, PartitionKey::DEFAULT),
            max_parallel_apps: settings.max_parallel_apps,
            preemption_disabled: self.settings.preemption.is_none() || settings.preemption_disabled,
            intra_queue_preemption_disabled: self.intra_queue(key).is_none(),
            accessible_labels: settings.accessible_labels.clone(),
            default_label_expression: settings.default_label_expression.clone(),
            partitions: ledger.partitions.keys().filter_map(partition).collect(),
        })
    }

    fn place(
        &mut self,
        ledger: &mut Ledger,
        applicant: &Applicant<'_>,
    ) -> Result<QueueKey, Rejection> {
        self.find_or_create_leaf(ledger, applicant)
    }

    fn restore_leaf(&mut self, ledger: &mut Ledger, path: &str) -> Result<QueueKey, Rejection> {
        match ledger.find_queue(path) {
            Err(Rejection::UnknownQueue) => self.create(ledger, path, Cause::Restart),
            found => found,
        }
    }

    fn priority(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        applicant: &Applicant<'_>,
    ) -> Result<i32, String> {
        self.check_priority(ledger, queue, applicant)
    }

    fn user_weight(&self, queue: QueueKey, user: &str) -> f32 {
        self.rules[queue].settings.user_weights.get(user).copied().unwrap_or(1.0)
    }

    fn user_run_limit(&self, user: &str) -> Option<u32> {
        self.settings.max_parallel_apps_of(user)
    }

    fn admit(&self, ledger: &Ledger, leaf: QueueKey, user_apps: u32) -> Result<(), Rejection> {
        let limit = self.settings.maximum_applications;
        if ledger.queues[QueueKey::ROOT].apps.live >= limit {
            return Err(Rejection::ClusterLimit { limit });
        }
        self.check_application_limits(ledger, leaf, user_apps)
    }

    fn check_move(
        &self,
        ledger: &Ledger,
        _: AppKey,
        target: QueueKey,
        owner: &Principal,
    ) -> Result<(), String> {
        let checked = ledger.check_open(target).and_then(|()| {
            self.check_application_limits(ledger, target, ledger.live_apps_of(&owner.name, target))
        });
        checked.map_err(|rejection| rejection.to_string())
    }

    fn check_activation(&self, ledger: &Ledger, app: AppKey) -> Result<(), Refusal> {
        self.check_am_limits(ledger, &ledger.apps[app])
    }

    fn setting_behind(&self, ledger: &Ledger, app: &App, refusal: &Refusal) -> Option<String> {
        let key =
            |queue: QueueKey, name: &str| format!("{PREFIX}.{}.{name}", ledger.queues[queue].path);
        let label = app.asks.open().next().map(|(_, ask)| &*ledger.partitions[ask.partition].label);
        let labelled = |name: &str| match label.unwrap_or_default() {
            "" => name.to_owned(),
            label => format!("accessible-node-labels.{label}.{name}"),
        };
        let user = &ledger.users[app.user];
        Some(match *refusal {
            Refusal::QueueRunLimit { queue, .. } => key(queue, "max-parallel-apps"),
            Refusal::UserRunLimit { .. } => {
                format!("{PREFIX}.user.{}.max-parallel-apps", user.name)
            }
            Refusal::QueueAmLimit { .. } => {
                key(app.queue, &labelled("maximum-am-resource-percent"))
            }
            Refusal::UserAmLimit { .. } => {
                key(app.queue, "maximum-am-resource-percent") + " or user-limit-factor"
            }
            Refusal::QueueMaximum { queue, .. } | Refusal::AboveQueueMaximum { queue, .. } => {
                key(queue, &labelled("maximum-capacity"))
            }
            Refusal::UserLimit { ref limit, .. }
                if self.is_capped_by_factor(ledger, app, limit) =>
            {
                key(app.queue, "user-limit-factor")
            }
            Refusal::UserLimit { .. } => key(app.queue, "minimum-user-limit-percent"),
            Refusal::LocalityWait { .. } => format!("{PREFIX}.node-locality-delay"),
            Refusal::ClusterFull { .. } => key(app.queue, &labelled("capacity")),
            _ => return None,
        })
    }
}
