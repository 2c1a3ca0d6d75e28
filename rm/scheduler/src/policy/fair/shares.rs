//! Fair shares: weighted, between each queue's minimum and maximum. Demand plays no part.

use ryarn_conf::{FairPolicy as Ordering, Resource};

use super::FairPolicy;
use crate::{Ledger, PartitionKey, QueueKey, Share};

/// The halvings with which YARN looks for the share of one unit of weight.
const SEARCH_STEPS: usize = 25;

/// One queue's claim on one resource type.
#[derive(Clone, Copy)]
struct Claim {
    weight: f64,
    minimum: i64,
    maximum: i64,
}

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

    fn share_among_children(
        &mut self,
        ledger: &mut Ledger,
        key: QueueKey,
        partition: PartitionKey,
    ) {
        let (parent, total) = (&ledger.queues[key], ledger.partitions[partition].total);
        let label = &ledger.partitions[partition].label;
        let (children, types) = (
            parent.children.clone(),
            if self.rules[key].policy == Ordering::Drf { self.types } else { 1 },
        );
        let (mut steady, mut fair) =
            (vec![Resource::ZERO; children.len()], vec![Resource::ZERO; children.len()]);
        for i in (0..types).filter(|_| !children.is_empty()) {
            let claim = |&child: &QueueKey, counts: bool| {
                let (rules, queue) = (&self.rules[child], &ledger.queues[child]);
                let has_claim = counts && queue.rules.may_use(label);
                Claim {
                    weight: rules.weight.into(),
                    minimum: if partition == PartitionKey::DEFAULT { rules.minimum[i] } else { 0 },
                    maximum: if has_claim { queue.accounts[partition].share.maximum[i] } else { 0 },
                }
            };
            let all: Vec<_> = children.iter().map(|child| claim(child, true)).collect();
            let busy: Vec<_> = children
                .iter()
                .map(|child| claim(child, ledger.queues[*child].runnable_attempts > 0))
                .collect();
            let steady_amounts = divide(parent.accounts[partition].share.guarantee[i], &all);
            steady.iter_mut().zip(steady_amounts).for_each(|(share, amount)| share[i] = amount);
            let fair_amounts = divide(self.rules[key].fair_share[partition][i], &busy);
            fair.iter_mut().zip(fair_amounts).for_each(|(share, amount)| share[i] = amount);
        }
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

/// Finds the amount per unit of weight at which the claims, each held between its bounds, use up
/// `amount`. Minimums are met even where they add up to more.
fn divide(amount: i64, claims: &[Claim]) -> impl Iterator<Item = i64> {
    let is_open = |claim: &&Claim| claim.maximum > 0 && claim.weight > 0.0;
    let share = |claim: &Claim, per_weight: f64| {
        ((claim.weight * per_weight) as i64).max(claim.minimum).min(claim.maximum)
    };
    let taken = |per_weight| {
        claims.iter().filter(is_open).map(|claim| share(claim, per_weight)).sum::<i64>()
    };
    let fixed: i64 =
        claims.iter().filter(|claim| !is_open(claim)).map(|claim| share(claim, 0.0)).sum();
    let most: i64 = claims.iter().filter(is_open).map(|claim| claim.maximum).sum();
    let amount = (amount - fixed).clamp(0, most);
    let (mut low, mut high) = (0.0, 1.0_f64);
    while taken(high) < amount && high.is_finite() {
        high *= 2.0;
    }
    for _ in 0..SEARCH_STEPS {
        let middle = (low + high) / 2.0;
        match taken(middle).cmp(&amount) {
            std::cmp::Ordering::Less => low = middle,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => {
                high = middle;
                break;
            }
        }
    }
    claims.iter().map(move |claim| share(claim, high))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(amount: i64, claims: &[(f64, i64, i64)]) -> Vec<i64> {
        let claims: Vec<_> = claims
            .iter()
            .map(|&(weight, minimum, maximum)| Claim { weight, minimum, maximum })
            .collect();
        divide(amount, &claims).collect()
    }

    #[test]
    fn shares_follow_weights_within_bounds() {
        assert_eq!(shares(90, &[(1.0, 0, 1000), (2.0, 0, 1000)]), [30, 60]);
        assert_eq!(shares(90, &[(1.0, 50, 1000), (2.0, 0, 1000)]), [50, 40]);
        assert_eq!(shares(90, &[(1.0, 0, 1000), (2.0, 0, 10)]), [80, 10]);
        assert_eq!(shares(90, &[(0.0, 20, 1000), (1.0, 0, 0), (1.0, 0, 1000)]), [20, 0, 70]);
        assert_eq!(shares(90, &[(1.0, 60, 1000), (1.0, 60, 1000)]), [60, 60]);
    }
}
