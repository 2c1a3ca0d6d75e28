//! An amount of the default partition, for the applications of one advance reservation.
//!
//! They get it by [claims](crate::preemption): a free node is held for them until its heartbeat,
//! and a full one is cleared after the grace period. Beyond the amount they are best-effort work.

use std::collections::BTreeSet;

use ryarn_conf::{Resource, SchedulerKind};

use super::{PoolId, Promise};
use crate::policy::{Case, Shortfall, Survey};
use crate::preemption::Draft;
use crate::{AppKey, Container, Ground, PartitionKey, QueueKey, Request, Scheduler};

const DEFAULT: PartitionKey = PartitionKey::DEFAULT;

impl Scheduler {
    /// Changes what a pool gives. One without applications is not kept.
    pub(crate) fn set_pool(&mut self, id: PoolId, amount: Resource) {
        self.ledger.promises.pools.entry(id).and_modify(|pool| pool.0 = amount);
    }

    /// A leaf's guarantee in the default partition. A Fair policy that shares only memory leaves
    /// the other types to whoever comes first.
    pub fn reservable_amount(&self, leaf: QueueKey) -> Resource {
        let guarantee = self.ledger.queues[leaf].accounts[DEFAULT].share.guarantee;
        let total = self.ledger.partitions[DEFAULT].total;
        match self.config.kind == SchedulerKind::Fair && guarantee.vcores() == 0 {
            true => Resource::new(guarantee.memory_mb() - total.memory_mb(), 0) + total,
            false => guarantee,
        }
    }

    pub(super) fn claim_for_pools(&mut self) {
        if self.ledger.promises.pools.is_empty() || !self.is_granting() {
            return;
        }
        self.settle();
        let (ledger, draft) = (&self.ledger, Draft::new(&self.ledger));
        let shortfall = |(amount, apps): &(Resource, BTreeSet<AppKey>)| {
            let least = held_by(&draft, apps) + ledger.minimum_allocation;
            let asks = |app: &AppKey| !ledger.apps[*app].asks.is_met();
            let mut apps: Vec<_> = apps.iter().copied().filter(asks).collect();
            apps.sort_by_key(|&app| ledger.apps[app].arrival);
            let leaf = ledger.apps[*apps.first()?].queue;
            let shortfall = Shortfall { leaf, share: *amount, apps, takes_turns: false };
            ledger.calculator.fits(&least, amount).then_some(shortfall)
        };
        let shortfalls: Vec<_> = ledger.promises.pools.values().filter_map(shortfall).collect();
        let case = (!shortfalls.is_empty()).then(|| Case {
            ground: Ground::Reservation,
            partition: DEFAULT,
            wait_ms: self.config.promise_grace_ms,
            shortfalls,
            payers: self.payers_for_pools(),
        });
        self.carry_out(&Survey {
            cases: Vec::from_iter(case),
            is_for_pools: true,
            ..Survey::default()
        });
    }

    /// Whether the request's pool has that much left. AMs get half of a pool at the most, unless
    /// there is only one, so that they cannot leave their jobs without room.
    pub(crate) fn is_due_from_pool(&self, draft: &Draft<'_>, request: &Request) -> bool {
        let (ledger, Some((amount, apps))) = (&self.ledger, self.pool_of(request.app)) else {
            return false;
        };
        let started = apps.iter().filter(|&&app| !draft.held_by_app(app, DEFAULT).is_zero());
        let attempts = started.filter_map(|&app| ledger.apps[app].attempt.as_ref());
        let ams: Resource = attempts.filter(|it| it.is_managed).map(|it| it.am_size).sum();
        let may_start = !ledger.apps[request.app].awaits_am()
            || ams.is_zero()
            || ledger.calculator.fits(&(ams + request.size).times(2), amount);
        may_start && ledger.calculator.fits(&(held_by(draft, apps) + request.size), amount)
    }

    /// Whether a container is part of what was promised, so that nobody may preempt it.
    pub(crate) fn is_promised(&self, draft: &Draft<'_>, container: &Container) -> bool {
        let ledger = &self.ledger;
        let Some((amount, apps)) = self.pool_of(container.app) else {
            return ledger.promise_of(container.app).is_some()
                && ledger.nodes[container.node].is_promised;
        };
        let (left, total) =
            (held_by(draft, apps) - container.size, &ledger.partitions[DEFAULT].total);
        container.partition == DEFAULT && ledger.calculator.compare(total, &left, amount).is_lt()
    }

    /// A reservation is a part of its queue's guarantee, so that queue and those above their own
    /// pay for it. While agreements hold nodes, there may not be enough for every guarantee.
    pub(crate) fn pays_for_pool(
        &self,
        draft: &Draft<'_>,
        request: &Request,
        victim: &Container,
    ) -> bool {
        let (ledger, leaf) = (&self.ledger, self.ledger.apps[victim.app].queue);
        let guarantee = &self.reservable_amount(leaf);
        let is_held = |&node| {
            ledger.nodes.get(node).is_some_and(|it| it.is_promised && it.partition == DEFAULT)
        };
        leaf == ledger.apps[request.app].queue
            || !ledger.calculator.fits(&draft.held_by_queue(leaf, DEFAULT), guarantee)
            || ledger.promises.on_nodes.keys().any(is_held)
    }

    pub(super) fn left_in_pool(&self, id: PoolId) -> Resource {
        let (amount, apps) = &self.ledger.promises.pools[&id];
        *amount - held_by(&Draft::new(&self.ledger), apps)
    }

    fn pool_of(&self, app: AppKey) -> Option<&(Resource, BTreeSet<AppKey>)> {
        let Promise::Pool(id) = self.ledger.promise_of(app)? else { return None };
        self.ledger.promises.pools.get(id)
    }

    /// Every application: those of the queues that have borrowed the most first, then the newest.
    fn payers_for_pools(&self) -> Vec<AppKey> {
        let ledger = &self.ledger;
        let borrowed_mb = |leaf: QueueKey| {
            let guarantee = ledger.queues[leaf].accounts[DEFAULT].share.guarantee;
            (ledger.granted(leaf, DEFAULT) - guarantee).memory_mb()
        };
        let mut payers = ledger.apps.keys();
        payers.sort_by_cached_key(|&key| {
            let app = &ledger.apps[key];
            std::cmp::Reverse((borrowed_mb(app.queue), app.arrival))
        });
        payers
    }
}

fn held_by(draft: &Draft<'_>, apps: &BTreeSet<AppKey>) -> Resource {
    apps.iter().map(|&app| draft.held_by_app(app, DEFAULT)).sum()
}
