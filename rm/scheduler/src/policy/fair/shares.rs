//! Fair shares: weighted, between each queue's minimum and maximum. Demand plays no part.

use ryarn_conf::{FairPolicy as Ordering, Resource};

use super::FairPolicy;
use crate::policy::division::{Stake, divide};
use crate::{Ledger, PartitionKey, QueueKey, Share};

impl FairPolicy {
    pub(super) fn share_out(&mut self, ledger: &mut Ledger) {
        let queues = ledger.queues_top_down();
        for partition in ledger.partitions.keys() {
            let total = ledger.partitions[partition].total;
            for &key in &queues {
                let (rules, queue) = (&mut self.rules[key], &mut ledger.queues[key]);
                rules.fair_share.extend_to(partition);
                let minimum =
                    if partition == PartitionKey::DEFAULT { rules.minimum } else { Resource::ZERO };
                let maximum = rules.settings.max_resources.of(total).max_each(minimum);
                queue.accounts[partition].share = Share { maximum, ..Share::whole(total) };
            }
            self.rules[QueueKey::ROOT].fair_share[partition] = total;
            for &parent in &queues {
                self.share_among_children(ledger, parent, partition);
            }
        }
        for &key in &queues {
            let mut children = ledger.queues[key].children.clone();
            children.sort_by_key(|&child| &ledger.queues[child].path);
            (0..).zip(children).for_each(|(position, child)| self.rules[child].position = position);
        }
        self.recount_demand(ledger, &queues);
    }

    /// Sets the instantaneous shares below a queue. It goes on down where one has changed, and
    /// along `path`.
    pub(super) fn share_among_busy(
        &mut self,
        ledger: &Ledger,
        key: QueueKey,
        partition: PartitionKey,
        path: &[QueueKey],
    ) {
        let shares = self.children_shares(
            ledger,
            key,
            partition,
            self.rules[key].fair_share[partition],
            true,
        );
        for (&child, share) in ledger.queues[key].children.iter().zip(shares) {
            let before = std::mem::replace(&mut self.rules[child].fair_share[partition], share);
            if !ledger.queues[child].is_leaf() && (before != share || path.contains(&child)) {
                self.share_among_busy(ledger, child, partition, path);
            }
        }
    }

    /// `whole` divided among a queue's children, or among those with running applications.
    fn children_shares(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        partition: PartitionKey,
        whole: Resource,
        only_busy: bool,
    ) -> Vec<Resource> {
        let (children, label) = (&ledger.queues[key].children, &ledger.partitions[partition].label);
        let types = if self.rules[key].policy == Ordering::Drf { self.types } else { 1 };
        let mut shares = vec![Resource::ZERO; children.len()];
        for i in (0..types).filter(|_| !children.is_empty()) {
            let stake = |&child: &QueueKey| {
                let (rules, queue) = (&self.rules[child], &ledger.queues[child]);
                let has_stake =
                    (!only_busy || queue.runnable_attempts > 0) && queue.rules.may_use(label);
                Stake {
                    weight: rules.weight.into(),
                    minimum: if partition == PartitionKey::DEFAULT { rules.minimum[i] } else { 0 },
                    maximum: if has_stake { queue.accounts[partition].share.maximum[i] } else { 0 },
                }
            };
            let stakes: Vec<_> = children.iter().map(stake).collect();
            shares
                .iter_mut()
                .zip(divide(whole[i], &stakes))
                .for_each(|(share, amount)| share[i] = amount);
        }
        shares
    }

    fn share_among_children(
        &mut self,
        ledger: &mut Ledger,
        key: QueueKey,
        partition: PartitionKey,
    ) {
        let (parent, total) = (&ledger.queues[key], ledger.partitions[partition].total);
        let (children, guarantee) =
            (parent.children.clone(), parent.accounts[partition].share.guarantee);
        let steady = self.children_shares(ledger, key, partition, guarantee, false);
        let fair = self.children_shares(
            ledger,
            key,
            partition,
            self.rules[key].fair_share[partition],
            true,
        );
        let parents = parent.accounts[partition].share.clone();
        let of = |part: &Resource, whole: &Resource| {
            crate::Calculator::Default.divide(&total, part, whole)
        };
        for ((child, guarantee), fair) in children.into_iter().zip(steady).zip(fair) {
            self.rules[child].fair_share[partition] = fair;
            let share = &mut ledger.queues[child].accounts[partition].share;
            let reach = share.maximum.min_each(total);
            *share = Share {
                guarantee,
                maximum: share.maximum,
                capacity: of(&guarantee, &parents.guarantee),
                maximum_capacity: of(&reach, &parents.maximum.min_each(total)),
                absolute_capacity: of(&guarantee, &total),
                absolute_maximum_capacity: of(&reach, &total),
            };
        }
    }

    fn recount_demand(&mut self, ledger: &Ledger, top_down: &[QueueKey]) {
        self.tracks_demand = top_down.iter().any(|&key| self.rules[key].minimum.memory_mb() > 0);
        for &key in top_down {
            (self.rules[key].demand_mb, self.rules[key].children_demand_mb) = (0, 0);
        }
        top_down.iter().rev().for_each(|&key| self.update_demand(ledger, key));
    }

    /// Works out a queue's demand from its children's, or its applications', and tells its parent.
    #[inline]
    pub(super) fn update_demand(&mut self, ledger: &Ledger, key: QueueKey) {
        let (queue, rules) = (&ledger.queues[key], &mut self.rules[key]);
        let account = &queue.accounts[PartitionKey::DEFAULT];
        let wanted = match queue.is_leaf() {
            true => account
                .usage
                .used
                .memory_mb()
                .saturating_add(account.usage.pending.memory_mb().max(0)),
            false => rules.children_demand_mb,
        };
        let demand_mb = wanted.min(account.share.maximum.memory_mb());
        let change = demand_mb - std::mem::replace(&mut rules.demand_mb, demand_mb);
        if let Some(parent) = queue.parent {
            self.rules[parent].children_demand_mb += change;
        }
    }
}
