//! The Fair Scheduler's queues: declared ones, and those that are created on demand.

use std::collections::HashSet;

use ryarn_conf::{FairQueue, Resource};

use super::{FairPolicy, Rules};
use crate::ledger::{PerPartition, QueueRules};
use crate::placement::fair_queue;
use crate::policy::Applicant;
use crate::{Ledger, QueueKey, Rejection};

/// How often dynamic queues without applications are removed.
const CLEANING_INTERVAL_MS: u64 = 10_000;

impl FairPolicy {
    /// A queue that is no longer declared turns dynamic, and so goes when it is empty.
    pub(super) fn replace_queues(&mut self, ledger: &mut Ledger) {
        self.has_blocked_change = false;
        let mut declared = HashSet::new();
        self.declare_tree(ledger, None, self.settings.root.clone(), &mut declared);
        for key in ledger.queues_top_down().into_iter().filter(|key| !declared.contains(key)) {
            let queue = &ledger.queues[key];
            if let Some(parent) = queue.parent {
                let settings = self.settings.dynamic_queue(
                    &self.rules[parent].settings,
                    queue.name(),
                    queue.is_leaf(),
                );
                self.declare(ledger, Some(parent), settings, true);
            }
        }
    }

    pub(super) fn find_or_create_leaf(
        &mut self,
        ledger: &mut Ledger,
        applicant: &Applicant<'_>,
    ) -> Result<QueueKey, Rejection> {
        let request = applicant.placement_request();
        let is_malformed = applicant.queue.starts_with('.') || applicant.queue.ends_with('.');
        let rejection = if is_malformed { Rejection::Denied } else { Rejection::Refused };
        let path = fair_queue(&self.settings, &request, ledger).map_err(rejection)?;
        self.leaf_at(ledger, &path)
    }

    /// The leaf `path`, which is created with the parents that it lacks.
    pub(super) fn leaf_at(
        &mut self,
        ledger: &mut Ledger,
        path: &str,
    ) -> Result<QueueKey, Rejection> {
        let mut cuts = [path.len()]
            .into_iter()
            .chain(path.rmatch_indices('.').map(|(at, _)| at))
            .take(Ledger::DEEPEST_QUEUE);
        let found = cuts.find_map(|at| Some((ledger.queue_at(&path[..at])?, &path[at..])));
        let (mut queue, missing) = found.ok_or(Rejection::UnknownQueue)?;
        let names: Vec<_> = missing.split('.').skip(1).collect();
        if ledger.queues[queue].is_leaf() != names.is_empty() {
            return Err(Rejection::Refused(format!(
                "{path} is not a leaf queue, and cannot be made one"
            )));
        }
        ledger.check_new_queues(queue, &names)?;
        for (index, name) in names.iter().enumerate() {
            let settings = self.settings.dynamic_queue(
                &self.rules[queue].settings,
                name,
                index + 1 == names.len(),
            );
            queue = self.declare(ledger, Some(queue), settings, true);
        }
        Ok(queue)
    }

    /// Removes the dynamic queues that have no applications, and makes the changes that waited
    /// for a queue to become empty.
    pub(super) fn clean_up(&mut self, ledger: &mut Ledger, steady_ms: u64) -> bool {
        if steady_ms < self.next_cleaning_ms {
            return false;
        }
        self.next_cleaning_ms = steady_ms + CLEANING_INTERVAL_MS;
        let mut has_changed = self.has_blocked_change;
        for key in ledger.queues_top_down().into_iter().rev() {
            let queue = &ledger.queues[key];
            // A submission may be on its way through the store.
            let is_old = queue.last_submission_ms + CLEANING_INTERVAL_MS <= steady_ms;
            if queue.rules.is_dynamic && queue.is_empty() && is_old {
                ledger.remove_queue(key);
                has_changed = true;
            }
        }
        if self.has_blocked_change {
            self.replace_queues(ledger);
        }
        has_changed
    }

    fn declare_tree(
        &mut self,
        ledger: &mut Ledger,
        parent: Option<QueueKey>,
        mut settings: FairQueue,
        declared: &mut HashSet<QueueKey>,
    ) {
        let mut children = std::mem::take(&mut settings.children);
        let changes_kind = ledger
            .queue_at(&settings.path)
            .filter(|&key| ledger.queues[key].is_leaf() != settings.is_leaf());
        match changes_kind {
            Some(key) if ledger.queues[key].apps.live > 0 => {
                self.has_blocked_change = true;
                settings.is_parent = !settings.is_parent;
                children.clear();
            }
            Some(key) => ledger.remove_children(key),
            None => {}
        }
        let key = self.declare(ledger, parent, settings, false);
        declared.insert(key);
        children
            .into_iter()
            .for_each(|child| self.declare_tree(ledger, Some(key), child, declared));
    }

    fn declare(
        &mut self,
        ledger: &mut Ledger,
        parent: Option<QueueKey>,
        settings: FairQueue,
        is_dynamic: bool,
    ) -> QueueKey {
        let shared = QueueRules {
            is_leaf: settings.is_leaf(),
            is_dynamic,
            maximum_allocation: settings.max_container_allocation,
            submit_acl: settings.submit_acl.clone(),
            administer_acl: settings.administer_acl.clone(),
            accessible_labels: settings.accessible_labels.clone(),
            default_label: settings.default_label_expression.clone(),
            max_running_apps: settings.max_running_apps,
            reservable: settings.reservable.clone(),
            ..QueueRules::default()
        };
        let key = ledger.declare_queue(parent, &settings.path, shared);
        if self.rules.get(key).is_some() {
            self.rules.take(key);
        }
        let rules = Rules {
            policy: settings.policy,
            parent_policy: parent.map_or(settings.policy, |parent| self.rules[parent].policy),
            weight: settings.weight,
            position: 0,
            minimum: settings.min_resources.of(Resource::ZERO),
            demand_mb: 0,
            children_demand_mb: 0,
            fair_share: PerPartition::default(),
            settings: Box::new(settings),
        };
        self.rules.put(key, rules);
        key
    }
}
