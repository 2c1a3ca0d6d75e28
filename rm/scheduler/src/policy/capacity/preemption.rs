//! The Capacity Scheduler's preemption between queues.

use ryarn_conf::{ApplicationOrdering, CapacityPreemption, MEMORY, Resource};

use super::CapacityPolicy;
use super::ideal::{Standing, Standings};
use super::intra_queue::Deal;
use crate::policy::{Case, OfferPolicy, PreemptionPolicy, Shortfall, Survey};
use crate::preemption::{Draft, Request};
use crate::{AppKey, Container, Ground, Ledger, NodeKey, Now, PartitionKey, QueueKey, UserKey};

/// What the last round found in one partition. It is empty if nothing was asked for there.
#[derive(Default)]
pub(super) struct Findings {
    pub standings: Standings,
    pub deal: Deal,
    /// For the grounds that are paced by it, the fraction of a leaf's excess that may be warned.
    paces: Vec<(Ground, f64)>,
    wall_ms: u64,
}

impl PreemptionPolicy for CapacityPolicy {
    fn round_interval_ms(&self) -> Option<u64> {
        self.settings.preemption.map(|settings| settings.interval_ms)
    }

    fn survey(&mut self, ledger: &Ledger, now: Now) -> Survey {
        self.findings = Default::default();
        let Some(settings) = self.settings.preemption else { return Survey::default() };
        let limit = ledger.calculator.scale(&ledger.size, settings.total_per_round.into());
        let mut survey = Survey {
            limit: Some(limit),
            observes_only: settings.observe_only,
            ..Survey::default()
        };
        for partition in ledger.partitions.keys() {
            self.findings.extend_to(partition);
            if ledger.queues[QueueKey::ROOT].accounts[partition].usage.pending_containers > 0 {
                let standings = self.standings(ledger, partition);
                self.findings[partition] =
                    Findings { standings, wall_ms: now.wall_ms, ..Findings::default() };
                self.survey_partition(ledger, partition, &settings, &limit, &mut survey);
            }
        }
        survey.cases.retain(|case| !case.shortfalls.is_empty() && !case.payers.is_empty());
        survey.cases.sort_by_key(|case| case.ground);
        survey
    }

    fn is_due(&self, draft: &Draft<'_>, request: &Request) -> bool {
        let leaf = draft.ledger.apps[request.app].queue;
        let is_due_on = |ground| {
            let mut path = draft.ledger.path_to_root(leaf).filter(|&it| it != QueueKey::ROOT);
            path.any(|queue| self.has_room_in_share(draft, &Request { ground, ..*request }, queue))
        };
        match request.ground {
            Ground::WithinQueue => self.is_due_within_queue(draft, request),
            Ground::QueuePriority => {
                let gained = draft.gained(request.app, request.key) as usize;
                self.has_room_in_share(draft, request, leaf)
                    && self.aged_reservations(draft.ledger, request).count() > gained
            }
            // The long wait of balancing must not hold up the guarantee.
            Ground::Balance => is_due_on(Ground::Balance) && !is_due_on(Ground::Guarantee),
            ground => is_due_on(ground),
        }
    }

    fn may_clear(&self, ledger: &Ledger, request: &Request, node: NodeKey) -> bool {
        let by_priority = self.settings.preemption.and_then(|settings| settings.by_priority);
        request.ground != Ground::QueuePriority
            || by_priority.is_some_and(|settings| settings.moves_reservations)
            || self.aged_reservations(ledger, request).any(|reserved| reserved == node)
    }

    fn can_pay(&self, draft: &Draft<'_>, case: &Case, app: AppKey) -> bool {
        let (ledger, &Case { ground, partition, .. }) = (draft.ledger, case);
        let (leaf, findings) = (ledger.apps[app].queue, &self.findings[partition]);
        let budget = match findings.paces.iter().find(|(paced, _)| *paced == ground) {
            Some(&(_, pace)) => {
                let excess = findings.standings[leaf].excess(ground);
                excess.map(|amount| (amount as f64 * pace).ceil() as i64)
            }
            None if ground == Ground::WithinQueue => {
                self.intra_queue_budget(ledger, leaf, partition)
            }
            // While other claims are open, it cannot be told whether the room is too scattered.
            None if ground == Ground::ScatteredRoom => {
                return draft.warned_up_to(Ground::Guarantee).is_zero();
            }
            None => return true,
        };
        let warned = draft.warned_in(leaf, partition, ground);
        let paced = || (0..ledger.calculator.types()).filter(|&i| budget[i] > 0);
        paced().next().is_some() && paced().all(|i| warned[i] < budget[i])
    }

    fn may_take(
        &self,
        draft: &Draft<'_>,
        request: &Request,
        victim: &Container,
        lack: &Resource,
    ) -> bool {
        let (ledger, &Request { ground, partition, .. }) = (draft.ledger, request);
        let (gainer, payer) = (ledger.apps[request.app].queue, ledger.apps[victim.app].queue);
        if self.rules[payer].settings.preemption_disabled {
            return false;
        }
        if ground == Ground::WithinQueue {
            return gainer == payer && self.may_take_within_queue(draft, request, victim, lack);
        }
        let Some([gaining_side, paying_side]) = ledger.sides(gainer, payer) else { return false };
        if ground == Ground::QueuePriority {
            return !victim.is_am
                && self.rules[gaining_side].priority > self.rules[paying_side].priority;
        }
        let has_excess = |queue| {
            self.standing_of(queue, partition).is_some_and(|standing| {
                let excess = draft.held_by_queue(queue, partition) - standing.floor(ground);
                !ledger.calculator.fits(&excess.min_each(*lack), &Resource::ZERO)
            })
        };
        let top = ledger.queues[paying_side].parent;
        ledger.path_to_root(payer).take_while(|&queue| Some(queue) != top).all(has_excess)
            && self.has_room_in_share(draft, request, gaining_side)
            && self.is_past_dead_zone(ledger, payer, partition)
            && (!victim.is_am || self.has_too_many_ams(draft, payer, partition))
    }

    fn user_ceiling(
        &self,
        ledger: &Ledger,
        user: UserKey,
        partition: PartitionKey,
    ) -> Option<Resource> {
        Some(self.user_limit(ledger, &ledger.users[user], partition, false))
    }
}

impl CapacityPolicy {
    fn survey_partition(
        &mut self,
        ledger: &Ledger,
        partition: PartitionKey,
        settings: &CapacityPreemption,
        limit: &Resource,
        survey: &mut Survey,
    ) {
        let leaves = ledger.queues.iter().filter(|(_, it)| it.is_leaf() && it.apps.live > 0);
        let leaves: Vec<_> = leaves.map(|(key, _)| key).collect();
        let has_room =
            ledger.calculator.fits(&ledger.minimum_allocation, &ledger.unused(partition));
        let grounds = [
            (Ground::QueuePriority, settings.by_priority.map(|_| settings.kill_wait_ms)),
            (Ground::Guarantee, Some(settings.kill_wait_ms)),
            (
                Ground::ScatteredRoom,
                (settings.clears_nodes && has_room).then_some(settings.kill_wait_ms),
            ),
            (Ground::Balance, settings.balance_wait_ms),
        ];
        for (ground, wait_ms) in grounds.into_iter().filter_map(|(it, wait)| Some((it, wait?))) {
            let is_short = |&&leaf: &&QueueKey| self.is_short(ledger, leaf, partition, ground);
            let shortfalls: Vec<_> = leaves
                .iter()
                .filter(is_short)
                .map(|&leaf| self.shortfall(ledger, leaf, partition))
                .collect();
            if shortfalls.is_empty() {
                continue;
            }
            let paying = self.paying_leaves(ledger, &leaves, partition, ground);
            if ground == Ground::Guarantee {
                survey.overreaching.extend(self.overreaching(ledger, &leaves, partition));
            }
            if matches!(ground, Ground::Guarantee | Ground::Balance) {
                let findings = &mut self.findings[partition];
                let excess: Resource =
                    paying.iter().map(|&leaf| findings.standings[leaf].excess(ground)).sum();
                let scale = ledger.calculator.divide(&ledger.size, limit, &excess).min(1.0);
                // Through its decimal form, so that 0.2 of 5120 MB is not a little more than 1024.
                let factor = (f64::from(settings.natural_termination_factor) * 1e6).round() / 1e6;
                findings.paces.push((ground, f64::from(scale) * factor));
            }
            let payers = paying.iter().flat_map(|&leaf| self.last_first(ledger, leaf)).collect();
            survey.cases.push(Case { ground, partition, wait_ms, shortfalls, payers });
        }
        for &leaf in &leaves {
            survey.cases.extend(self.survey_leaf(ledger, leaf, partition, settings));
        }
    }

    /// Whether a leaf wants more, and it or a queue above it is below its share.
    fn is_short(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
        ground: Ground,
    ) -> bool {
        let standings = &self.findings[partition].standings;
        let is_below = |held: &Resource, share: Resource| !ledger.calculator.fits(&share, held);
        let mut path = ledger.path_to_root(leaf).filter(|&queue| queue != QueueKey::ROOT);
        let reserves = ledger.queues[leaf].accounts[partition].usage.reserved_containers > 0;
        is_below(&standings[leaf].held, standings[leaf].demand)
            && (ground != Ground::QueuePriority || reserves)
            && path.any(|queue| is_below(&standings[queue].held, standings[queue].ceiling(ground)))
    }

    pub(super) fn shortfall(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
    ) -> Shortfall {
        Shortfall {
            leaf,
            share: self.findings[partition].standings[leaf]
                .guarantee
                .max_each(ledger.minimum_allocation),
            apps: ledger.asking_apps(leaf, partition),
            takes_turns: self.rules[leaf].application_ordering != ApplicationOrdering::Fifo,
        }
    }

    /// The leaves that hold too much, those furthest above their guarantee first.
    fn paying_leaves(
        &self,
        ledger: &Ledger,
        leaves: &[QueueKey],
        partition: PartitionKey,
        ground: Ground,
    ) -> Vec<QueueKey> {
        let standings = &self.findings[partition].standings;
        let pays = |&leaf: &QueueKey| {
            !self.rules[leaf].settings.preemption_disabled
                && !ledger.calculator.fits(&standings[leaf].excess(ground), &Resource::ZERO)
                && (ground == Ground::QueuePriority
                    || self.is_past_dead_zone(ledger, leaf, partition))
        };
        let mut paying: Vec<_> = leaves.iter().copied().filter(pays).collect();
        let fill =
            |&leaf: &QueueKey| super::order::used_capacity(ledger, leaf, partition).to_bits();
        paying.sort_by_cached_key(|leaf| std::cmp::Reverse(fill(leaf)));
        paying
    }

    /// The applications whose reservations take a leaf past its ideal share.
    fn overreaching(
        &self,
        ledger: &Ledger,
        leaves: &[QueueKey],
        partition: PartitionKey,
    ) -> Vec<AppKey> {
        let mut apps = Vec::new();
        for &leaf in leaves.iter().filter(|&&leaf| !self.rules[leaf].settings.preemption_disabled) {
            let usage = &ledger.queues[leaf].accounts[partition].usage;
            let standing = &self.findings[partition].standings[leaf];
            // A leaf that is short itself may reserve for the container that takes it past its share.
            if usage.reserved_containers == 0
                || ledger.calculator.fits(&standing.held, &standing.guarantee)
            {
                continue;
            }
            let (mut used, share) = (usage.used, standing.ideal.max_each(standing.guarantee));
            for app in self.last_first(ledger, leaf) {
                let reserved = ledger.apps[app].accounts[partition].usage.reserved;
                if !reserved.is_zero() && !ledger.calculator.fits(&used, &share) {
                    used -= reserved;
                    apps.push(app);
                }
            }
        }
        apps
    }

    /// A leaf's applications, in the reverse of their order of service.
    pub(super) fn last_first(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
    ) -> impl Iterator<Item = AppKey> + use<> {
        let mut apps: Vec<_> = ledger.started_apps(leaf).collect();
        apps.sort_by_cached_key(|&app| self.app_rank(&ledger.apps[app], &ledger.size));
        apps.into_iter().rev()
    }

    /// `None` for a queue or a partition that has come since the last round.
    fn standing_of(&self, queue: QueueKey, partition: PartitionKey) -> Option<&Standing> {
        self.findings.get(partition)?.standings.get(queue)
    }

    fn has_room_in_share(&self, draft: &Draft<'_>, request: &Request, queue: QueueKey) -> bool {
        self.standing_of(queue, request.partition).is_some_and(|standing| {
            let mut share = standing.ceiling(request.ground);
            // Seven tenths of 10,240 MB come out as 7,167.
            share[MEMORY] += 1 + share[MEMORY] / 1_000_000;
            let held = draft.held_by_queue(queue, request.partition);
            draft.ledger.calculator.fits(&(held + request.size), &share)
        })
    }

    fn is_past_dead_zone(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> bool {
        let both = self.settings.preemption.zip(self.standing_of(leaf, partition));
        both.is_some_and(|(settings, standing)| {
            let edge =
                ledger.calculator.scale(&standing.guarantee, 1.0 + f64::from(settings.dead_zone));
            ledger
                .calculator
                .compare(&ledger.partitions[partition].total, &standing.held, &edge)
                .is_gt()
        })
    }

    fn has_too_many_ams(&self, draft: &Draft<'_>, leaf: QueueKey, partition: PartitionKey) -> bool {
        let (ledger, account) = (draft.ledger, &draft.ledger.queues[leaf].accounts[partition]);
        let allowed = ledger
            .calculator
            .scale(&account.share.guarantee, self.am_percent(ledger, leaf, partition).into());
        let ams = account.am_used.min_each(draft.held_by_queue(leaf, partition));
        !ledger.calculator.fits(&ams, &allowed)
    }

    /// The nodes that the request has held for long enough to clear them by priority.
    fn aged_reservations(
        &self,
        ledger: &Ledger,
        request: &Request,
    ) -> impl Iterator<Item = NodeKey> {
        let settings = self.settings.preemption.and_then(|settings| settings.by_priority);
        let until_ms = settings.zip(self.findings.get(request.partition));
        let until_ms =
            until_ms.and_then(|(it, findings)| findings.wall_ms.checked_sub(it.delay_ms));
        let reserved = ledger.apps[request.app].reserved_nodes(request.key);
        reserved.filter(move |&node| {
            ledger.reservation_on(node).is_some_and(|it| Some(it.since_ms) <= until_ms)
        })
    }
}

impl Standing {
    /// What it may be brought up to.
    fn ceiling(&self, ground: Ground) -> Resource {
        match ground {
            Ground::Balance => self.balanced,
            Ground::Guarantee => self.ideal,
            _ => self.ideal.min_each(self.guarantee),
        }
    }

    /// It loses a container only while it holds more than this.
    fn floor(&self, ground: Ground) -> Resource {
        match ground {
            Ground::QueuePriority => Resource::ZERO,
            Ground::ScatteredRoom => self.guarantee,
            _ => self.ceiling(ground).max_each(self.guarantee),
        }
    }

    fn excess(&self, ground: Ground) -> Resource {
        (self.held - self.floor(ground)).max_each(Resource::ZERO)
    }
}
