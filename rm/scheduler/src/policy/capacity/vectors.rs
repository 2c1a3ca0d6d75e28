//! Shares outside legacy queue mode, where each resource type is shared out on its own: absolute
//! amounts first, percentages of what is left, and weights for the rest.

use ryarn_conf::{
    Capacity, LabelSettings, MAX_RESOURCE_TYPES, MEMORY, MaximumCapacity, Portion, Resource,
};

use super::shares::Family;
use crate::{Ledger, Share};

struct Child {
    settings: LabelSettings,
    guarantee: Resource,
    maximum: Resource,
}

pub(super) fn shares(
    ledger: &Ledger,
    family: &Family,
    configured: &[Option<LabelSettings>],
) -> Vec<Share> {
    let child = |&settings| Child { settings, guarantee: Resource::ZERO, maximum: Resource::ZERO };
    let mut children: Vec<_> = configured.iter().flatten().map(child).collect();
    for index in (0..MAX_RESOURCE_TYPES).filter(|&index| family.total[index] > 0) {
        share_out_type(family, &mut children, index);
    }
    let weight = |child: &Child| {
        if let Capacity::Weight(weight) = child.settings.capacity { weight } else { 0.0 }
    };
    let weights: f32 = children.iter().map(weight).sum();
    let mut shares = children.iter().map(|child| {
        let (guarantee, maximum) = (child.guarantee, child.maximum);
        let derived = family.amounts(ledger, guarantee, maximum);
        if !family.total.is_zero() {
            return derived;
        }
        // Nothing can be derived from an empty cluster, so the configured fractions stand.
        let capacity = match child.settings.capacity {
            Capacity::Percent(percent) => percent / 100.0,
            Capacity::Weight(weight) if weights > 0.0 => weight / weights,
            _ => 0.0,
        };
        let maximum = if let MaximumCapacity::Percent(percent) = child.settings.maximum_capacity {
            percent / 100.0
        } else {
            1.0
        };
        family.fractions(capacity, maximum)
    });
    configured.iter().map(|child| child.and_then(|_| shares.next()).unwrap_or_default()).collect()
}

fn share_out_type(family: &Family, children: &mut [Child], index: usize) {
    let (total, parent) = (family.total[index] as f64, family.parent.guarantee[index] as f64);
    let portion = |child: &Child| child.settings.capacity.vector().0[index];
    let (mut amounts, mut weights) = (0, 0.0);
    for child in children.iter() {
        match portion(child) {
            Portion::Absolute(amount) => amounts += amount,
            Portion::Weight(weight) => weights += f64::from(weight),
            Portion::Percent(_) => {}
        }
    }
    let is_short = family.scales_down && (parent as i64) < amounts;
    let scale = if is_short { f64::from(parent as f32 / amounts as f32) } else { 1.0 };
    let mut left = parent;
    for round in 0..3 {
        // In the order of YARN's own arithmetic, whose rounding errors decide some floors.
        let (before, fraction_left) = (left, parent / total * (left / parent));
        for child in children.iter_mut() {
            let wanted = match (round, portion(child)) {
                (0, Portion::Absolute(amount)) => (scale * amount as f64).floor(),
                (1, Portion::Percent(percent)) => {
                    (total * (fraction_left * f64::from(percent) / 100.0)).floor()
                }
                (2, Portion::Weight(weight)) if f64::from(weight) == weights && weights > 0.0 => {
                    before
                }
                (2, Portion::Weight(weight)) => {
                    (total * (fraction_left * (f64::from(weight) / weights))).round()
                }
                _ => continue,
            };
            child.maximum[index] = maximum(family, child, index);
            // A queue without memory gets nothing else either. The cast makes 0 of 0 / 0.
            let has_memory = index == MEMORY || child.guarantee.memory_mb() > 0;
            let wanted = if has_memory { (wanted as i64).min(child.maximum[index]) } else { 0 };
            child.guarantee[index] =
                if family.scales_down { wanted.min(left as i64) } else { wanted };
            left -= child.guarantee[index] as f64;
        }
    }
}

/// 0 stands for the parent's maximum, which also caps it.
fn maximum(family: &Family, child: &Child, index: usize) -> i64 {
    let (total, parents) = (family.total[index] as f64, family.parent.maximum[index]);
    let own = match child.settings.maximum_capacity.vector().0[index] {
        Portion::Absolute(amount) => amount,
        Portion::Percent(100.0) | Portion::Weight(_) => 0,
        Portion::Percent(percent) => {
            (total * (parents as f64 / total * f64::from(percent) / 100.0)) as i64
        }
    };
    if own == 0 { parents } else { own.min(parents) }
}
