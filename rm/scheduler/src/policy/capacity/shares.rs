//! From configured capacities to each queue's guarantee and maximum.

use ryarn_conf::{Capacity, MaximumCapacity, Resource};

use super::CapacityPolicy;
use crate::{Ledger, PartitionKey, QueueKey, Share};

/// What a queue's share depends on, besides its own settings.
struct Family {
    total: Resource,
    parent: Share,
    /// The parent's maximum, as it limits an absolute one.
    parent_maximum: Resource,
    weight_sum: f32,
    absolute_sum: Resource,
}

impl CapacityPolicy {
    pub(super) fn share_out(&self, ledger: &mut Ledger, partition: PartitionKey) {
        let total = ledger.partitions[partition].total;
        ledger.queues[QueueKey::ROOT].accounts[partition].share =
            fraction_of(total, 1.0, 1.0, None);
        let mut parents = vec![QueueKey::ROOT];
        while let Some(parent) = parents.pop() {
            let family = self.family(ledger, parent, partition);
            for child in ledger.queues[parent].children.clone() {
                let share = match partition {
                    PartitionKey::DEFAULT => self.default_share(ledger, child, &family),
                    _ => self.labelled_share(child, &ledger.partitions[partition].label, &family),
                };
                let queue = &mut ledger.queues[child];
                queue.accounts[partition].share = share;
                parents.extend((!queue.is_leaf()).then_some(child));
            }
        }
    }

    fn family(&self, ledger: &Ledger, parent: QueueKey, partition: PartitionKey) -> Family {
        let share = ledger.queues[parent].accounts[partition].share.clone();
        let mut family = Family {
            total: ledger.partitions[partition].total,
            parent_maximum: match self.rules[parent].rare.maximum_capacity {
                MaximumCapacity::Absolute(maximum) => maximum,
                MaximumCapacity::Percent(_) | MaximumCapacity::Vector(_) => share.maximum,
            },
            parent: share,
            weight_sum: 0.0,
            absolute_sum: Resource::ZERO,
        };
        for &child in &ledger.queues[parent].children {
            match self.rules[child].rare.capacity {
                Capacity::Weight(weight) => family.weight_sum += weight,
                Capacity::Absolute(amount) => family.absolute_sum += amount,
                Capacity::Percent(_) | Capacity::Vector(_) => {}
            }
        }
        family
    }

    fn default_share(&self, ledger: &Ledger, queue: QueueKey, family: &Family) -> Share {
        let rules = &self.rules[queue].rare;
        let capacity = match rules.capacity {
            Capacity::Percent(percent) => percent / 100.0,
            Capacity::Weight(weight) if family.weight_sum > 0.0 => weight / family.weight_sum,
            Capacity::Weight(_) | Capacity::Vector(_) => 0.0,
            Capacity::Absolute(amount) => {
                return absolute_share(ledger, amount, rules.maximum_capacity, family);
            }
        };
        let maximum_capacity = match rules.maximum_capacity {
            MaximumCapacity::Percent(percent) => percent / 100.0,
            MaximumCapacity::Absolute(_) | MaximumCapacity::Vector(_) => 1.0,
        };
        fraction_of(
            family.total,
            capacity,
            maximum_capacity,
            Some(&family.parent),
        )
    }

    /// No queue is guaranteed any of a labelled partition; those with access may use all of it.
    fn labelled_share(&self, queue: QueueKey, label: &str, family: &Family) -> Share {
        let labels = &self.rules[queue].rare.accessible_labels;
        let has_access = labels.contains(label) || labels.contains("*");
        fraction_of(
            family.total,
            0.0,
            f32::from(has_access),
            Some(&family.parent),
        )
    }
}

fn fraction_of(
    total: Resource,
    capacity: f32,
    maximum_capacity: f32,
    parent: Option<&Share>,
) -> Share {
    let absolute_capacity = capacity.abs() * parent.map_or(1.0, |parent| parent.absolute_capacity);
    let absolute_maximum_capacity =
        maximum_capacity * parent.map_or(1.0, |parent| parent.absolute_maximum_capacity);
    let part = |fraction: f32| total.map(|amount| (amount as f64 * f64::from(fraction)) as i64);
    Share {
        guarantee: part(absolute_capacity),
        maximum: part(absolute_maximum_capacity),
        capacity,
        maximum_capacity,
        absolute_capacity,
        absolute_maximum_capacity,
    }
}

fn absolute_share(
    ledger: &Ledger,
    amount: Resource,
    maximum: MaximumCapacity,
    family: &Family,
) -> Share {
    let (calculator, total, parent) = (ledger.calculator, &family.total, &family.parent);
    let mut guarantee = amount;
    // Siblings that want more than the parent has are scaled to it, each type by its own ratio.
    if !total.is_zero()
        && calculator
            .compare(total, &parent.guarantee, &family.absolute_sum)
            .is_lt()
    {
        for (i, sum) in family
            .absolute_sum
            .0
            .into_iter()
            .enumerate()
            .filter(|(_, sum)| *sum != 0)
        {
            guarantee[i] = (amount[i] as f32 * (parent.guarantee[i] as f32 / sum as f32)) as i64;
        }
    }
    let maximum = match maximum {
        MaximumCapacity::Absolute(own) => calculator.min(total, own, family.parent_maximum),
        MaximumCapacity::Percent(_) | MaximumCapacity::Vector(_) => family.parent_maximum,
    };
    let capacity = calculator.divide(total, &guarantee, &parent.guarantee);
    let maximum_capacity = calculator.divide(total, &maximum, &parent.maximum);
    Share {
        guarantee,
        maximum,
        ..fraction_of(*total, capacity, maximum_capacity, Some(parent))
    }
}
