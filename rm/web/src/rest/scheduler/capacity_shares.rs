//! A Capacity Scheduler queue's share of each partition, as it is configured and as it comes out.

use std::mem::discriminant;

use ryarn_cluster::{CapacityLimits, PartitionLimits, Resource};
use ryarn_conf::{Capacity, CapacityVector, Portion, ResourceTypes};

use crate::rest::Doc;

/// In percent, but for the weights.
pub(super) struct Shares {
    pub capacity: f32,
    pub used: f32,
    pub maximum: f32,
    pub absolute_capacity: f32,
    pub absolute_used: f32,
    pub absolute_maximum: f32,
    /// -1 if it has none.
    pub weight: f32,
    pub normalized_weight: f32,
}

impl Shares {
    pub fn of(limits: &CapacityLimits, partition: &PartitionLimits) -> Self {
        let share = &partition.share;
        let percent = |fraction: f32| fraction.clamp(0.0, 1.0) * 100.0;
        let weight = match limits.settings.label(&partition.label).capacity {
            Capacity::Weight(weight) => Some(weight),
            _ => None,
        };
        // In legacy queue mode, a queue that has a weight shows no percentage.
        let is_weighed = weight.is_some() && limits.legacy_queue_mode;
        Self {
            capacity: if is_weighed { 0.0 } else { share.capacity * 100.0 },
            used: partition.used_capacity * 100.0,
            // Stock shows a maximum of nothing as one of everything.
            maximum: if share.maximum_capacity > 0.0 {
                percent(share.maximum_capacity)
            } else {
                100.0
            },
            absolute_capacity: percent(share.absolute_capacity),
            absolute_used: percent(partition.absolute_used_capacity),
            absolute_maximum: percent(share.absolute_maximum_capacity),
            weight: weight.unwrap_or(-1.0),
            normalized_weight: if is_weighed { share.capacity } else { 0.0 },
        }
    }
}

/// The object `capacities`.
pub(super) fn by_partition(doc: &mut Doc, types: &ResourceTypes, limits: &CapacityLimits) {
    doc.open("capacities").list(
        "queueCapacitiesByPartition",
        &limits.partitions,
        |doc, partition| {
            let (label, shares) = (&*partition.label, Shares::of(limits, partition));
            let configured = limits.settings.label(label);
            let has_keys = label.is_empty() || limits.settings.labels.contains_key(label);
            let has_am_percent = has_keys && partition.ams.is_some();
            let am_percent =
                if has_am_percent { configured.maximum_am_resource_percent } else { 0.0 };
            let minimum = amounts(configured.capacity.vector());
            let maximum = amounts(configured.maximum_capacity.vector());
            vector(
                doc.field("partitionName", label),
                types,
                has_keys.then_some(configured.capacity),
            );
            doc.field("capacity", shares.capacity)
                .field("usedCapacity", shares.used)
                .field("maxCapacity", shares.maximum)
                .field("absoluteCapacity", shares.absolute_capacity)
                .field("absoluteUsedCapacity", shares.absolute_used)
                .field("absoluteMaxCapacity", shares.absolute_maximum)
                .field("maxAMLimitPercentage", am_percent * 100.0)
                .field("weight", shares.weight)
                .field("normalizedWeight", shares.normalized_weight)
                .resource("configuredMinResource", types, &minimum)
                .resource("configuredMaxResource", types, &maximum)
                .resource("effectiveMinResource", types, &partition.share.guarantee)
                .resource("effectiveMaxResource", types, &partition.share.maximum);
        },
    );
    doc.close();
}

/// The object `queueCapacityVectorInfo`.
pub(super) fn vector(doc: &mut Doc, types: &ResourceTypes, capacity: Option<Capacity>) {
    let portions = capacity.into_iter().flat_map(|capacity| capacity.vector().0);
    let entries = types.types.iter().zip(portions).map(|(kind, portion)| {
        let text = match portion {
            Portion::Absolute(amount) => format!("{amount}.0"),
            Portion::Percent(percent) => format!("{:?}%", f64::from(percent)),
            Portion::Weight(weight) => format!("{:?}w", f64::from(weight)),
        };
        (&kind.name, text)
    });
    let entries = Vec::from_iter(entries);
    let joined = Vec::from_iter(entries.iter().map(|(name, text)| format!("{name}={text}")));
    doc.open("queueCapacityVectorInfo")
        .field("configuredCapacityVector", format_args!("[{}]", joined.join(",")))
        .list("capacityVectorEntries", entries, |doc, (name, text)| {
            doc.field("resourceName", name).field("resourceValue", text);
        })
        .close();
}

/// The portions that are given as amounts.
fn amounts(vector: CapacityVector) -> Resource {
    Resource(
        vector.0.map(|portion| if let Portion::Absolute(amount) = portion { amount } else { 0 }),
    )
}

/// The form in which a capacity is given.
pub(super) fn mode(capacity: Capacity, types: &ResourceTypes) -> &'static str {
    let portions = &capacity.vector().0[..types.types.len()];
    match portions[0] {
        first if portions.iter().any(|it| discriminant(it) != discriminant(&first)) => "mixed",
        Portion::Absolute(_) => "absolute",
        Portion::Percent(_) => "percentage",
        Portion::Weight(_) => "weight",
    }
}
