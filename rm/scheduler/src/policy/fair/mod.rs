//! The Fair Scheduler's policy.

mod description;
mod offers;
mod order;
mod preemption;
mod queues;
mod shares;

use ryarn_conf::{FairAmount, FairQueue, FairSettings, Principal, Resource, Settings};

use super::{Applicant, FairDetails, Naming, QueueDetails, QueuePolicy, Traits};
use crate::ledger::PerPartition;
use crate::{
    App, AppKey, Calculator, Ledger, PartitionKey, QueueKey, QueueLimits, Refusal, Rejection, Table,
};

pub(crate) struct FairPolicy {
    /// The keys as they were at the start, and the allocation file as it was last read.
    settings: FairSettings,
    types: usize,
    rules: Table<QueueKey, Rules>,
    /// Whether a queue waits to become empty, to turn from a leaf into a parent or back.
    has_blocked_change: bool,
    /// Whether any queue's order depends on the demand below it.
    tracks_demand: bool,
    next_cleaning_ms: u64,
    findings: preemption::Findings,
}

/// One queue's settings and shares. Its steady share is the ledger's guarantee.
struct Rules {
    /// How it orders what is in it.
    policy: ryarn_conf::FairPolicy,
    /// How its parent orders it.
    parent_policy: ryarn_conf::FairPolicy,
    weight: f32,
    /// Its place among its siblings, by name.
    position: u32,
    /// Of the default partition. No other has minimums.
    minimum: Resource,
    /// The memory that it holds and wants in the default partition, up to its maximum.
    demand_mb: i64,
    /// The sum of its children's.
    children_demand_mb: i64,
    /// Its share among the queues that have running applications.
    fair_share: PerPartition<Resource>,
    /// Without its children.
    settings: Box<FairQueue>,
}

impl FairPolicy {
    pub(super) fn new(all: &Settings) -> Self {
        Self {
            settings: all.scheduler.fair.clone(),
            types: all.resource_types.types.len(),
            rules: Table::default(),
            has_blocked_change: false,
            tracks_demand: false,
            next_cleaning_ms: 0,
            findings: Default::default(),
        }
    }
}

impl QueuePolicy for FairPolicy {
    fn traits(&self) -> Traits {
        Traits {
            calculator: Calculator::Dominant { types: self.types },
            naming: Naming::BelowRoot,
            reservations_count_as_use: false,
            tracks_dominant_use: false,
            counts_ams_when_granted: true,
            offers_full_nodes: true,
            shares_follow_activity: true,
            heeds_strict_locality: true,
        }
    }

    fn configure(&mut self, ledger: &mut Ledger, settings: &Settings) -> Result<(), String> {
        let FairSettings { user_max_apps, defaults, placement_rules, root, .. } =
            settings.scheduler.fair.clone();
        self.settings = FairSettings {
            user_max_apps,
            defaults,
            placement_rules,
            root,
            ..self.settings.clone()
        };
        self.replace_queues(ledger);
        Ok(())
    }

    fn compute_shares(&mut self, ledger: &mut Ledger) {
        self.share_out(ledger);
    }

    fn follow_activity(&mut self, ledger: &Ledger, leaf: QueueKey) {
        let path: Vec<_> = ledger.path_to_root(leaf).collect();
        for partition in ledger.partitions.keys() {
            self.share_among_busy(ledger, QueueKey::ROOT, partition, &path);
        }
    }

    fn tick(&mut self, ledger: &mut Ledger, steady_ms: u64) -> bool {
        self.clean_up(ledger, steady_ms)
    }

    fn yardstick(&self, _: &Ledger, key: QueueKey) -> (Calculator, Resource) {
        (Calculator::Default, self.rules[key].fair_share[PartitionKey::DEFAULT])
    }

    fn limits(&self, ledger: &Ledger, key: QueueKey) -> QueueLimits {
        QueueLimits::Fair(Box::new(self.describe(ledger, key)))
    }

    fn details(&self, ledger: &Ledger, key: QueueKey) -> QueueDetails {
        let (rules, total) = (&self.rules[key], ledger.partitions[PartitionKey::DEFAULT].total);
        let account = &ledger.queues[key].accounts[PartitionKey::DEFAULT];
        let fair_share = rules.fair_share[PartitionKey::DEFAULT];
        let of = |part, whole| Calculator::Default.divide(&total, part, whole);
        QueueDetails::Fair(Box::new(FairDetails {
            weight: rules.weight,
            fair_share,
            steady_share: account.share.guarantee,
            minimum: rules.minimum,
            maximum: account.share.maximum.min_each(total),
            max_running_apps: rules.settings.max_running_apps.unwrap_or(i32::MAX as u32),
            is_preemptable: rules.settings.preemption.allow_from,
            capacity: of(&fair_share, &total),
            current_capacity: of(&account.usage.used, &fair_share),

            accessible_labels: rules.settings.accessible_labels.clone(),
            default_label_expression: rules.settings.default_label_expression.clone(),
        }))
    }

    fn normalize(&self, ledger: &Ledger, size: &Resource, maximum: &Resource) -> Resource {
        let (minimum, step) = (&ledger.minimum_allocation, &self.settings.increment);
        let size = ledger.calculator.normalize(size, minimum, step, maximum);
        // Containers of nothing would never fill a node.
        if size.is_zero() { step.min_each(*maximum) } else { size }
    }

    fn rules_out(&self, queue: QueueKey, size: &Resource) -> bool {
        let rules = &self.rules[queue];
        let has_none = |i: usize| {
            rules.settings.max_resources.0[i] == FairAmount::Absolute(0) && rules.minimum[i] == 0
        };
        (0..self.types).any(|i| size[i] > 0 && has_none(i))
    }

    fn place(
        &mut self,
        ledger: &mut Ledger,
        applicant: &Applicant<'_>,
    ) -> Result<QueueKey, Rejection> {
        self.find_or_create_leaf(ledger, applicant)
    }

    fn restore_leaf(&mut self, ledger: &mut Ledger, path: &str) -> Result<QueueKey, Rejection> {
        let below_root = path.strip_prefix("root.").unwrap_or(path);
        self.leaf_at(ledger, &format!("root.{below_root}"))
    }

    fn user_run_limit(&self, user: &str) -> Option<u32> {
        self.settings.max_apps_of(user)
    }

    fn check_move(
        &self,
        ledger: &Ledger,
        app: AppKey,
        target: QueueKey,
        _: &Principal,
    ) -> Result<(), String> {
        let app = &ledger.apps[app];
        let is_new_to =
            |queue: &QueueKey| !ledger.path_to_root(app.queue).any(|above| above == *queue);
        for key in ledger.path_to_root(target).take_while(is_new_to).filter(|_| app.is_runnable()) {
            let queue = &ledger.queues[key];
            if queue.rules.max_running_apps.is_some_and(|limit| queue.runnable_attempts >= limit) {
                return Err(format!(
                    "{} would run more applications than its maxRunningApps",
                    queue.path
                ));
            }
            let fits = |partition| {
                let account = &queue.accounts[partition];
                (account.usage.used + app.accounts[partition].usage.used)
                    .fits_in(account.share.maximum)
            };
            if !app.accounts.keys().all(fits) {
                return Err(format!("{} would hold more than its maxResources", queue.path));
            }
        }
        Ok(())
    }

    fn setting_behind(&self, ledger: &Ledger, app: &App, refusal: &Refusal) -> Option<String> {
        let element = |name, queue: QueueKey| {
            format!("<{name}> of {} in the allocation file", ledger.queues[queue].path)
        };
        Some(match *refusal {
            Refusal::QueueRunLimit { queue, .. } => element("maxRunningApps", queue),
            Refusal::UserRunLimit { .. } => {
                "the user's <maxRunningApps>, or <userMaxAppsDefault>, in the allocation file"
                    .into()
            }
            Refusal::QueueAmLimit { .. } => element("maxAMShare", app.queue),
            Refusal::QueueMaximum { queue, .. } | Refusal::AboveQueueMaximum { queue, .. } => {
                element("maxResources", queue)
            }
            Refusal::LocalityWait { .. } => {
                "yarn.scheduler.fair.locality.threshold.node and .rack".into()
            }
            Refusal::ClusterFull { .. } => element("weight", app.queue),
            _ => return None,
        })
    }
}
