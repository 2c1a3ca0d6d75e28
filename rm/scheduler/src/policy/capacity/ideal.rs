//! Ideal shares: what each queue would hold if containers could be moved at will.

use std::cmp::Reverse;

use ryarn_conf::{Resource, VCORES};

use super::CapacityPolicy;
use crate::policy::division::{Stake, divide};
use crate::{Key, Ledger, PartitionKey, QueueKey, Table};

/// One queue's standing in one partition, as of the last round.
#[derive(Clone, Debug, Default)]
pub(super) struct Standing {
    pub guarantee: Resource,
    /// What its containers hold.
    pub held: Resource,
    /// That and what its users may still be given, within its maximum.
    pub demand: Resource,
    /// Its share if no leaf is to get more than its guarantee by preemption.
    pub ideal: Resource,
    /// Its share if what nobody is guaranteed is evened out too.
    pub balanced: Resource,
    /// Of what it holds beyond its guarantee, the part that may be preempted.
    preemptable: Resource,
}

pub(super) type Standings = Table<QueueKey, Standing>;

impl CapacityPolicy {
    pub(super) fn standings(&self, ledger: &Ledger, partition: PartitionKey) -> Standings {
        let (queues, mut standings) = (ledger.queues_top_down(), Standings::default());
        for &queue in queues.iter().rev() {
            let standing = self.standing(ledger, queue, partition, &standings);
            standings.put(queue, standing);
        }
        let (root, total) = (&mut standings[QueueKey::ROOT], ledger.partitions[partition].total);
        (root.ideal, root.balanced) = (total, total);
        let balances = self.settings.preemption.is_some_and(|it| it.balance_wait_ms.is_some());
        for &parent in queues.iter().filter(|&&queue| !ledger.queues[queue].is_leaf()) {
            for i in 0..ledger.calculator.types() {
                let division = Division { policy: self, ledger, partition, parent, i };
                for (child, amount) in division.share_out(&standings, false) {
                    standings[child].ideal[i] = amount;
                }
                if balances {
                    for (child, amount) in division.share_out(&standings, true) {
                        standings[child].balanced[i] = amount;
                    }
                }
            }
        }
        standings
    }

    /// `below` has the queue's children.
    fn standing(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        partition: PartitionKey,
        below: &Standings,
    ) -> Standing {
        let (queue, total) = (&ledger.queues[key], ledger.partitions[partition].total);
        let (share, held) = (&queue.accounts[partition].share, ledger.granted(key, partition));
        let mut guarantee = share.guarantee;
        // A guarantee of memory is of no use without a vcore.
        if guarantee.memory_mb() >= ledger.minimum_allocation.memory_mb() {
            guarantee[VCORES] = guarantee[VCORES].max(ledger.minimum_allocation[VCORES]);
        }
        let extra = (held - guarantee).max_each(Resource::ZERO);
        let of_children = |part: fn(&Standing) -> Resource| {
            let parts = queue.children.iter().map(|&child| part(&below[child]));
            parts.fold(Resource::ZERO, |sum, part| (sum + part).min_each(total))
        };
        let (demand, preemptable) = match queue.is_leaf() {
            true if self.rules[key].settings.preemption_disabled => {
                (held + self.grantable(ledger, key, partition), Resource::ZERO)
            }
            true => (held + self.grantable(ledger, key, partition), extra),
            false => {
                (of_children(|it| it.demand), of_children(|it| it.preemptable).min_each(extra))
            }
        };
        // No maximum applies to a loan.
        let lends = ledger.lends(partition, PartitionKey::DEFAULT);
        let maximum = if lends { share.maximum.max_each(held) } else { share.maximum };
        let demand = demand.min_each(maximum);
        Standing { guarantee, held, demand, preemptable, ..Standing::default() }
    }

    /// What a leaf's applications ask for, up to each user's limit.
    fn grantable(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource {
        let total = ledger.partitions[partition].total;
        let of_user = |user| {
            let apps = ledger.asking_apps_of(user, partition);
            let wanted = apps.fold(Resource::ZERO, |sum, (app, _)| {
                (sum + ledger.wanted_by(app, partition)).min_each(total)
            });
            let limit = self.user_limit(ledger, &ledger.users[user], partition, false);
            wanted
                .min_each(limit - ledger.granted_to_user(user, partition))
                .max_each(Resource::ZERO)
        };
        let users = ledger.queues[leaf].users.values();
        let asking =
            users.filter(|&&user| !ledger.users[user].accounts[partition].order.is_empty());
        asking.fold(Resource::ZERO, |sum, &user| (sum + of_user(user)).min_each(total))
    }
}

/// The division of one type of a parent's share among its children.
struct Division<'a> {
    policy: &'a CapacityPolicy,
    ledger: &'a Ledger,
    partition: PartitionKey,
    parent: QueueKey,
    i: usize,
}

/// One child in a division.
struct Part {
    queue: QueueKey,
    priority: Option<i32>,
    /// Its guarantee, before rounding.
    weight: f64,
    amount: i64,
    guarantee: i64,
    most: i64,
}

impl Division<'_> {
    /// Each child keeps what cannot be taken from it. The rest fills the guarantees, then goes in
    /// proportion to them, and then equally to the children that have none.
    fn share_out(&self, standings: &Standings, balances: bool) -> Vec<(QueueKey, i64)> {
        let children = self.ledger.queues[self.parent].children.iter();
        let mut parts: Vec<_> =
            children.map(|&child| self.part(child, &standings[child], balances)).collect();
        parts.sort_by_key(|part| (part.weight == 0.0, Reverse(part.priority), part.queue.index()));
        let parent = &standings[self.parent];
        let whole = if balances { parent.balanced[self.i] } else { parent.ideal[self.i] };
        let mut left = whole - parts.iter().map(|part| part.amount).sum::<i64>();
        let bounds: [fn(&Part) -> i64; 2] = [|it| it.most.min(it.guarantee), |it| it.most];
        let is_peer =
            |a: &Part, b: &Part| (a.weight == 0.0, a.priority) == (b.weight == 0.0, b.priority);
        for bound in bounds {
            for peers in parts.chunk_by_mut(is_peer) {
                left -= raise(peers, left, bound);
            }
        }
        parts.into_iter().map(|part| (part.queue, part.amount)).collect()
    }

    fn part(&self, queue: QueueKey, standing: &Standing, balances: bool) -> Part {
        let (ledger, i) = (self.ledger, self.i);
        let (held, guarantee) = (standing.held[i], standing.guarantee[i]);
        let is_capped = !balances && ledger.queues[queue].is_leaf();
        let capacity = ledger.queues[queue].accounts[self.partition].share.absolute_capacity;
        Part {
            queue,
            priority: self.policy.rules[queue].priority,
            weight: f64::from(capacity) * ledger.partitions[self.partition].total[i] as f64,
            amount: held - standing.preemptable[i],
            guarantee,
            most: standing.demand[i].min(if is_capped { held.max(guarantee) } else { i64::MAX }),
        }
    }
}

/// Gives up to `left` to the parts that are lowest for their weight, and says how much they took.
fn raise(parts: &mut [Part], left: i64, bound: fn(&Part) -> i64) -> i64 {
    if left <= 0 || parts.iter().all(|part| part.amount >= bound(part)) {
        return 0;
    }
    let stake = |part: &Part| Stake {
        weight: if part.weight > 0.0 { part.weight } else { 1.0 },
        minimum: part.amount,
        maximum: bound(part).max(part.amount),
    };
    let stakes: Vec<_> = parts.iter().map(stake).collect();
    let before: i64 = parts.iter().map(|part| part.amount).sum();
    parts.iter_mut().zip(divide(before + left, &stakes)).for_each(|(part, it)| part.amount = it);
    parts.iter().map(|part| part.amount).sum::<i64>() - before
}
