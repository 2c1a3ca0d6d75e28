//! A queue's capacity and maximum capacity, in the default partition and for each label.

use super::Context;
use super::amounts::{parse_absolute, parse_vector};
use super::leaves::MAX_FACTOR;
use super::scope::Scope;
use crate::read::reader::{Reader, parse_float, within};
use crate::text::quote;
use crate::{Capacity, LabelSettings, MEMORY, MaximumCapacity, Portion, QueueSettings};

pub(super) const MAX_WEIGHT: f32 = 10_000.0;

/// `queue.capacity` stays if no key sets it.
pub(super) fn read(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
) {
    let is_root = scope.path == "root";
    let unset = match queue.capacity {
        // A dynamic queue weighs the same in each partition that its template names.
        Capacity::Weight(_) => queue.capacity,
        _ => Capacity::Percent(if is_root { 100.0 } else { 0.0 }),
    };
    queue.capacity =
        capacity(reader, context, &scope.key("capacity"), is_root).unwrap_or(queue.capacity);
    queue.maximum_capacity =
        maximum(reader, context, &scope.key("maximum-capacity"), |text| match parse_float(text)? {
            -1.0 => Ok(100.0),
            ..0.0 => Err("is negative, and not -1".to_owned()),
            percent => Ok(percent),
        });
    let labels = match is_root {
        true => context.labels.all(),
        false => scope.names(&context.labels),
    };
    for label in labels {
        let key = |setting| scope.key(&label_setting(label, setting));
        let plain_maximum = |text: &str| match is_root {
            true => Ok(100.0),
            false => within(parse_float(text)?, 0.0..=100.0),
        };
        let settings = LabelSettings {
            capacity: capacity(reader, context, &key("capacity"), is_root).unwrap_or(unset),
            maximum_capacity: maximum(reader, context, &key("maximum-capacity"), plain_maximum),
            maximum_am_resource_percent: reader
                .float(&key("maximum-am-resource-percent"), 0.0..=MAX_FACTOR)
                .unwrap_or(queue.maximum_am_resource_percent),
        };
        queue.labels.insert(label.to_owned(), settings);
    }
}

/// The end of the key of a queue's setting for a partition.
pub(super) fn label_setting(label: &str, setting: &str) -> String {
    match label {
        "" => setting.to_owned(),
        _ => format!("accessible-node-labels.{label}.{setting}"),
    }
}

/// Hadoop takes percentages above 100, so they are cut and not refused.
pub(super) fn at_most_100(reader: &mut Reader<'_>, key: &str, percent: f32) -> f32 {
    if percent > 100.0 {
        reader.notice(key, format!("{percent} is taken as 100"));
    }
    percent.min(100.0)
}

fn capacity(
    reader: &mut Reader<'_>,
    context: &Context,
    key: &str,
    is_root: bool,
) -> Option<Capacity> {
    let capacity = read_form(reader, context, key, |text| match text.strip_suffix('w') {
        Some(weight) => {
            within(parse_float(weight.trim_end())?, 0.0..=MAX_WEIGHT).map(Capacity::Weight)
        }
        None if is_root => parse_float(text).map(Capacity::Percent),
        None => within(parse_float(text)?, 0.0..=100.0).map(Capacity::Percent),
    })?;
    if is_root && matches!(capacity, Capacity::Percent(percent) if percent != 100.0) {
        reader.notice(key, "ignored: root always has 100");
        return None;
    }
    Some(capacity)
}

fn maximum(
    reader: &mut Reader<'_>,
    context: &Context,
    key: &str,
    percent: impl FnOnce(&str) -> Result<f32, String>,
) -> MaximumCapacity {
    match read_form(reader, context, key, |text| percent(text).map(Capacity::Percent)) {
        Some(Capacity::Absolute(resource)) => MaximumCapacity::Absolute(resource),
        Some(Capacity::Percent(percent)) => {
            MaximumCapacity::Percent(at_most_100(reader, key, percent))
        }
        Some(Capacity::Vector(vector)) => {
            if vector.0.iter().any(|portion| matches!(portion, Portion::Weight(_))) {
                reader.error(key, "a maximum cannot be a weight");
            }
            MaximumCapacity::Vector(vector)
        }
        Some(Capacity::Weight(_)) | None => MaximumCapacity::Percent(100.0),
    }
}

/// Reads `[name=amount,...]`, and any other form with `plain`.
fn read_form(
    reader: &mut Reader<'_>,
    context: &Context,
    key: &str,
    plain: impl FnOnce(&str) -> Result<Capacity, String>,
) -> Option<Capacity> {
    let mut dropped = Vec::new();
    let capacity = reader.parse(key, |text| {
        match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inside) if context.is_legacy => {
                parse_absolute(inside, &context.types, &mut dropped).map(Capacity::Absolute)
            }
            Some(inside) => {
                parse_vector(inside, &context.types, &mut dropped).map(Capacity::Vector)
            }
            None => plain(text),
        }
    })?;
    if !dropped.is_empty() {
        let dropped = quote(&dropped.join(","));
        reader.notice(key, format!("{dropped} is ignored: no such resource type or unit"));
    }
    let has_no_memory = match capacity.vector().0[MEMORY] {
        Portion::Absolute(amount) => amount == 0,
        Portion::Percent(part) | Portion::Weight(part) => part == 0.0,
    };
    if has_no_memory && matches!(capacity, Capacity::Absolute(_) | Capacity::Vector(_)) {
        reader.notice(key, "ignored: a capacity in brackets counts only if it has memory");
        return None;
    }
    Some(capacity)
}
