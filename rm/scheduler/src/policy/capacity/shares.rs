//! From configured capacities to each queue's guarantee and maximum.

use ryarn_conf::{Capacity, LabelSettings, MaximumCapacity, Resource};

use super::{CapacityPolicy, vectors};
use crate::placement::Creates;
use crate::{Ledger, PartitionKey, QueueKey, Share};

/// By how much the capacities of v1 leaves may pass their parent's, for rounding.
pub(super) const V1_MARGIN: f32 = 0.0001;

/// What a queue's share depends on, besides its own settings.
pub(super) struct Family {
    pub total: Resource,
    pub parent: Share,
    /// The parent's maximum, as it limits an absolute one.
    parent_maximum: Resource,
    /// Whether children that want more than the parent has are scaled down.
    pub scales_down: bool,
}

impl CapacityPolicy {
    pub(super) fn share_out(&mut self, ledger: &mut Ledger, partition: PartitionKey) {
        let total = ledger.partitions[partition].total;
        ledger.queues[QueueKey::ROOT].accounts[partition].share = Share::whole(total);
        let mut parents = vec![QueueKey::ROOT];
        while let Some(parent) = parents.pop() {
            for (position, (child, share)) in
                (0..).zip(self.shares_below(ledger, parent, partition))
            {
                let queue = &mut ledger.queues[child];
                queue.accounts[partition].share = share;
                self.rules[child].position = position;
                parents.extend((!queue.is_leaf()).then_some(child));
            }
        }
    }

    fn shares_below(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        partition: PartitionKey,
    ) -> Vec<(QueueKey, Share)> {
        let (parent, label) = (&ledger.queues[key], &*ledger.partitions[partition].label);
        let is_v1 = parent.rules.creates == Creates::V1;
        let share = &parent.accounts[partition].share;
        let family = Family {
            total: ledger.partitions[partition].total,
            parent: share.clone(),
            parent_maximum: match self.rules[key].settings.label(label).maximum_capacity {
                MaximumCapacity::Absolute(maximum) => maximum,
                _ => share.maximum,
            },
            scales_down: !is_v1,
        };
        // A queue that has no key for a label gets nothing of its partition.
        let configured = |&child: &QueueKey| {
            let settings = &self.rules[child].settings;
            (label.is_empty() || settings.labels.contains_key(label)).then(|| settings.label(label))
        };
        let children: Vec<_> = parent.children.iter().map(configured).collect();
        let shares = match self.settings.legacy_queue_mode {
            true => legacy_shares(ledger, &family, &children),
            false => vectors::shares(ledger, &family, &children),
        };
        let mut shares: Vec<_> = parent.children.iter().copied().zip(shares).collect();
        if is_v1 {
            self.ration(&family, &mut shares);
        }
        shares
    }

    /// Each v1 leaf has its template's capacity, in the order of their claims, or none.
    fn ration(&self, family: &Family, shares: &mut [(QueueKey, Share)]) {
        let mut line: Vec<_> = shares.iter_mut().collect();
        line.sort_by_key(|(leaf, _)| self.rules[*leaf].claim);
        let mut left = family.parent.absolute_capacity + V1_MARGIN;
        for (leaf, share) in line {
            if self.rules[*leaf].claim.is_some() && share.absolute_capacity <= left {
                left -= share.absolute_capacity;
            } else {
                (share.guarantee, share.capacity, share.absolute_capacity) = Default::default();
            }
        }
    }
}

fn legacy_shares(
    ledger: &Ledger,
    family: &Family,
    children: &[Option<LabelSettings>],
) -> Vec<Share> {
    let (mut weights, mut amounts) = (0.0, Resource::ZERO);
    for child in children.iter().flatten() {
        match child.capacity {
            Capacity::Weight(weight) => weights += weight,
            Capacity::Absolute(amount) => amounts += amount,
            Capacity::Percent(_) | Capacity::Vector(_) => {}
        }
    }
    let share = |child: &LabelSettings| {
        let capacity = match child.capacity {
            Capacity::Percent(percent) => percent / 100.0,
            Capacity::Weight(weight) if weights > 0.0 => weight / weights,
            Capacity::Weight(_) | Capacity::Vector(_) => 0.0,
            Capacity::Absolute(amount) => {
                return absolute_share(ledger, family, amount, amounts, child.maximum_capacity);
            }
        };
        let maximum_capacity = match child.maximum_capacity {
            MaximumCapacity::Percent(percent) => percent / 100.0,
            _ => 1.0,
        };
        family.fractions(capacity, maximum_capacity)
    };
    children.iter().map(|child| child.as_ref().map(share).unwrap_or_default()).collect()
}

fn absolute_share(
    ledger: &Ledger,
    family: &Family,
    amount: Resource,
    siblings: Resource,
    maximum: MaximumCapacity,
) -> Share {
    let (calculator, total, parent) = (ledger.calculator, &family.total, &family.parent);
    let mut guarantee = amount;
    // Siblings that want more than the parent has are scaled to it, each type by its own ratio.
    if family.scales_down
        && !total.is_zero()
        && calculator.compare(total, &parent.guarantee, &siblings).is_lt()
    {
        for (i, sum) in siblings.0.into_iter().enumerate().filter(|(_, sum)| *sum != 0) {
            guarantee[i] = (amount[i] as f32 * (parent.guarantee[i] as f32 / sum as f32)) as i64;
        }
    }
    let maximum = match maximum {
        MaximumCapacity::Absolute(own) => calculator.min(total, own, family.parent_maximum),
        _ => family.parent_maximum,
    };
    family.amounts(ledger, guarantee, maximum)
}

impl Family {
    /// The share that is these fractions of the parent's.
    pub fn fractions(&self, capacity: f32, maximum_capacity: f32) -> Share {
        let absolute_capacity = capacity.abs() * self.parent.absolute_capacity;
        let absolute_maximum_capacity = maximum_capacity * self.parent.absolute_maximum_capacity;
        let part =
            |fraction: f32| self.total.map(|amount| (amount as f64 * f64::from(fraction)) as i64);
        Share {
            guarantee: part(absolute_capacity),
            maximum: part(absolute_maximum_capacity),
            capacity,
            maximum_capacity,
            absolute_capacity,
            absolute_maximum_capacity,
        }
    }

    /// The share of these amounts, with the fractions that follow from them.
    pub fn amounts(&self, ledger: &Ledger, guarantee: Resource, maximum: Resource) -> Share {
        let of = |own, parents| ledger.calculator.divide(&self.total, own, parents);
        let fractions = self
            .fractions(of(&guarantee, &self.parent.guarantee), of(&maximum, &self.parent.maximum));
        Share { guarantee, maximum, ..fractions }
    }
}
