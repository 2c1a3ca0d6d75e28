//! The Capacity Scheduler's preemption among the applications of one leaf.

use rustc_hash::FxHashMap;
use ryarn_conf::{CapacityPreemption, IntraQueuePreemption, Resource};

use super::{CapacityPolicy, order};
use crate::policy::{Case, fifo_rank};
use crate::preemption::{Draft, Request};
use crate::{App, AppKey, Container, Ground, Ledger, PartitionKey, QueueKey, UserKey};

/// What the leaves hold of a partition, dealt out anew. The maps are only looked up.
#[derive(Default)]
pub(super) struct Deal {
    apps: FxHashMap<AppKey, Resource>,
    /// Each user's limit, were all the leaf's users asking.
    users: FxHashMap<UserKey, Resource>,
}

impl CapacityPolicy {
    /// Deals what a leaf holds to its applications in their order, within the user limits.
    pub(super) fn survey_leaf(
        &mut self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
        all: &CapacityPreemption,
    ) -> Option<Case> {
        let (queue, settings) = (&ledger.queues[leaf], self.intra_queue(leaf)?);
        if queue.apps.live < 2
            || queue.accounts[partition].usage.pending_containers == 0
            || order::used_capacity(ledger, leaf, partition) < settings.minimum_threshold
        {
            return None;
        }
        let mut payers: Vec<_> = self.last_first(ledger, leaf).collect();
        if !settings.user_limit_first {
            payers.sort_by_cached_key(|&app| std::cmp::Reverse(fifo_rank(&ledger.apps[app])));
        }
        let weights = queue.users.values().map(|&user| ledger.users[user].weight).sum();
        let limit = |&user: &UserKey| {
            (user, self.limit_among_all(ledger, &ledger.users[user], partition, weights))
        };
        let mut users_left: FxHashMap<_, _> = queue.users.values().map(limit).collect();
        let mut shortfall = self.shortfall(ledger, leaf, partition);
        let deal = &mut self.findings[partition].deal;
        deal.users.extend(&users_left);
        let mut left = ledger.granted(leaf, partition);
        for app in payers.iter().map(|&app| &ledger.apps[app]) {
            left -= running_am(app, partition);
            *users_left.entry(app.user).or_default() -= running_am(app, partition);
        }
        let held = |app: AppKey| ledger.apps[app].accounts[partition].usage.used;
        for &key in payers.iter().rev() {
            let app = &ledger.apps[key];
            let (am, user_left) =
                (running_am(app, partition), users_left.entry(app.user).or_default());
            let wanted =
                if app.is_active() { ledger.wanted_by(key, partition) } else { Resource::ZERO };
            let part = (held(key) - am + wanted)
                .min_each(*user_left)
                .min_each(left)
                .max_each(Resource::ZERO);
            *user_left -= part;
            left -= part;
            deal.apps.insert(key, am + part);
        }
        payers.retain(|app| !ledger.calculator.fits(&held(*app), &deal.apps[app]));
        shortfall.apps.retain(|app| !ledger.calculator.fits(&deal.apps[app], &held(*app)));
        let (ground, wait_ms) = (Ground::WithinQueue, all.kill_wait_ms);
        Some(Case { ground, partition, wait_ms, shortfalls: vec![shortfall], payers })
    }

    pub(super) fn is_due_within_queue(&self, draft: &Draft<'_>, request: &Request) -> bool {
        let part =
            self.findings.get(request.partition).and_then(|it| it.deal.apps.get(&request.app));
        let held = draft.held_by_app(request.app, request.partition);
        part.is_some_and(|part| draft.ledger.calculator.fits(&(held + request.size), part))
    }

    pub(super) fn may_take_within_queue(
        &self,
        draft: &Draft<'_>,
        request: &Request,
        victim: &Container,
        lack: &Resource,
    ) -> bool {
        let (ledger, partition) = (draft.ledger, request.partition);
        let (gainer, payer) = (&ledger.apps[request.app], &ledger.apps[victim.app]);
        let deal = &self.findings[partition].deal;
        let (Some(settings), Some(&part), Some(limit)) = (
            self.intra_queue(payer.queue),
            deal.apps.get(&victim.app),
            deal.users.get(&payer.user),
        ) else {
            return false;
        };
        let margin =
            if settings.user_limit_first { ledger.minimum_allocation } else { Resource::ZERO };
        let excess = draft.held_by_app(victim.app, partition) - part - margin;
        let user_after = draft.held_by_user(payer.user, partition) - victim.size;
        let total = &ledger.partitions[partition].total;
        !victim.is_am
            && !ledger.calculator.fits(&excess.min_each(*lack), &Resource::ZERO)
            && (gainer.user != payer.user || gainer.priority > payer.priority)
            && (!settings.user_limit_first
                || ledger.calculator.compare(total, &user_after, limit).is_gt())
    }

    /// How much of a leaf may be under warning at once.
    pub(super) fn intra_queue_budget(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
    ) -> Resource {
        let fraction = self.intra_queue(leaf).map_or(0.0, |settings| settings.max_allowable_limit);
        ledger
            .calculator
            .scale(&ledger.queues[leaf].accounts[partition].share.guarantee, fraction.into())
    }

    /// The settings, if a queue's applications may preempt each other.
    pub(super) fn intra_queue(&self, queue: QueueKey) -> Option<IntraQueuePreemption> {
        let own = &self.rules[queue].settings;
        let is_disabled = own.preemption_disabled || own.intra_queue_preemption_disabled;
        self.settings.preemption?.intra_queue.filter(|_| !is_disabled)
    }
}

fn running_am(app: &App, partition: PartitionKey) -> Resource {
    let attempt = app
        .attempt
        .as_ref()
        .filter(|it| it.is_managed && !it.awaits_am && it.am_partition == partition);
    attempt.map_or(Resource::ZERO, |attempt| attempt.am_size)
}
