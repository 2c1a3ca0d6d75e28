//! The rules that tie a queue's capacities to each other and to those around it.

use super::Context;
use super::scope::{Scope, queue_key};
use super::shares::label_setting;
use crate::read::reader::Reader;
use crate::text::quote;
use crate::{Calculator, Capacity, CapacityVector, Portion, QueueSettings, Resource};

/// How far a sum of fractions may be from 1 or 0.
const TOLERANCE: f32 = 0.0005;

/// Checks absolute amounts against the queue's maximum and its parent's. Returns the maximum
/// that binds the queue's children in the default partition.
pub(super) fn check_own(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
    queue: &QueueSettings,
    parent: &QueueSettings,
    parents_maximum: Option<Resource>,
) -> Option<Resource> {
    let is_absolute = |label: &str| matches!(queue.label(label).capacity, Capacity::Absolute(_));
    for label in queue.labels.keys() {
        let above = amounts(parent.label(label).maximum_capacity.vector());
        check_maximum(reader, context, scope, queue, label, above);
        if is_absolute(label) != is_absolute("") && queue.path != "root" {
            let message = "a queue's capacities must be absolute in all its partitions, or in none";
            let key = scope.key(&label_setting(label, "capacity"));
            reader.error(reader.culprit(&key, &scope.key("capacity")), message);
        }
    }
    check_maximum(reader, context, scope, queue, "", parents_maximum)
}

/// Checks that a parent's children use one form of capacity, and that it adds up in each
/// partition for which the parent has keys. These are the rules of legacy queue mode.
pub(super) fn check_children(
    reader: &mut Reader<'_>,
    context: &Context,
    parent: &QueueSettings,
    allows_zero_sum: bool,
) {
    let mut refuse = |label: &str, fault: String| {
        let mut key = queue_key(&parent.path, "queues");
        let mut message = format!("the children of {} {fault}", parent.path);
        if !label.is_empty() {
            message += &format!(", for the label {}", quote(label));
            let own_key = queue_key(&parent.path, &label_setting(label, "capacity"));
            key = reader.culprit(&own_key, &key).to_owned();
        }
        reader.error(&key, message);
    };
    let parents_form =
        partitions(parent).filter_map(|label| form(parent.label(label).capacity)).max();
    let is_root = parent.path == "root";
    match children_form(parent) {
        Err(fault) => refuse("", fault),
        Ok(Form::Absolute) if parents_form != Some(Form::Absolute) && !is_root => {
            refuse("", "have absolute capacities, which need an absolute parent".to_owned());
        }
        Ok(Form::Percent | Form::Weight) if parents_form == Some(Form::Absolute) && !is_root => {
            refuse("", "have no absolute capacities, which an absolute parent needs".to_owned());
        }
        Ok(Form::Weight) => {}
        Ok(form) => {
            let follows_parent = parents_form <= Some(Form::Percent) && !allows_zero_sum;
            for label in partitions(parent) {
                let fault = match form {
                    Form::Absolute => absolute_fault(context, parent, label),
                    _ => percent_fault(parent, label, follows_parent),
                };
                fault.into_iter().for_each(|fault| refuse(label, fault));
            }
        }
    }
}

/// Gives a queue without a capacity the form of its weighted siblings.
pub(super) fn unify_weights(children: &mut [QueueSettings]) {
    if children.iter().any(|child| form(child.capacity) == Some(Form::Weight)) {
        for child in children.iter_mut().filter(|child| form(child.capacity).is_none()) {
            child.capacity = Capacity::Weight(0.0);
        }
    }
}

/// Whether a weighted queue may join the children of `parent` in legacy queue mode.
pub(super) fn takes_weights(parent: &QueueSettings) -> bool {
    parent.children.is_empty() || children_form(parent) == Ok(Form::Weight)
}

fn check_maximum(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
    queue: &QueueSettings,
    label: &str,
    parents: Option<Resource>,
) -> Option<Resource> {
    let mut check = |setting, amount: Resource, limit: Option<Resource>, limit_name| {
        if let Some(limit) = limit.filter(|&limit| exceeds(context, amount, limit)) {
            let (amount, limit) = (context.types.format(amount), context.types.format(limit));
            let key = scope.key(&label_setting(label, setting));
            reader.error(&key, format!("{amount} is above {limit_name}, {limit}"));
        }
    };
    let settings = queue.label(label);
    let mut maximum = amounts(settings.maximum_capacity.vector());
    if let Some(own) = maximum {
        check("maximum-capacity", own, parents, "the parent's maximum");
    }
    if let Some(guarantee) = amounts(settings.capacity.vector()) {
        maximum = maximum.or(parents);
        check("capacity", guarantee, maximum, "the queue's maximum");
    }
    maximum
}

/// The vector's amounts, if all are absolute.
fn amounts(vector: CapacityVector) -> Option<Resource> {
    let mut resource = Resource::ZERO;
    for (amount, portion) in resource.0.iter_mut().zip(vector.0) {
        let Portion::Absolute(absolute) = portion else {
            return None;
        };
        *amount = absolute;
    }
    Some(resource)
}

/// The calculator's comparison before any node has joined, which is when Hadoop makes it:
/// the dominant one then finds `amount` larger only if it is smaller in no type.
fn exceeds(context: &Context, amount: Resource, limit: Resource) -> bool {
    match context.calculator {
        Calculator::Default => amount.memory_mb() > limit.memory_mb(),
        Calculator::Dominant => amount != limit && limit.fits_in(amount),
    }
}

fn partitions(queue: &QueueSettings) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(queue.labels.keys().map(String::as_str))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Percent,
    Absolute,
    Weight,
}

/// 0 percent has no form, and goes with any siblings.
fn form(capacity: Capacity) -> Option<Form> {
    match capacity {
        Capacity::Percent(0.0) | Capacity::Vector(_) => None,
        Capacity::Percent(_) => Some(Form::Percent),
        Capacity::Weight(_) => Some(Form::Weight),
        Capacity::Absolute(_) => Some(Form::Absolute),
    }
}

fn children_form(parent: &QueueSettings) -> Result<Form, String> {
    let counts = |label: &&str| label.is_empty() || parent.labels.contains_key(*label);
    let mut forms = parent.children.iter().flat_map(|child| {
        let labels = partitions(child).filter(counts);
        labels.filter_map(move |label| Some((form(child.label(label).capacity)?, &child.name)))
    });
    let Some((first, first_name)) = forms.next() else {
        return Ok(Form::Percent);
    };
    match forms.find(|&(form, _)| form != first) {
        Some((_, name)) => Err(format!(
            "mix forms of capacity ({first_name} and {name}); all must be percentages, weights or absolute"
        )),
        None => Ok(first),
    }
}

fn absolute_fault(context: &Context, parent: &QueueSettings, label: &str) -> Option<String> {
    let absolute = |queue: &QueueSettings| amounts(queue.label(label).capacity.vector());
    let guarantee = absolute(parent)?;
    let sum = parent.children.iter().filter_map(absolute).sum();
    exceeds(context, sum, guarantee).then(|| {
        let (sum, guarantee) = (context.types.format(sum), context.types.format(guarantee));
        format!("have capacities that add up to {sum}, more than its own {guarantee}")
    })
}

/// With `follows_parent`, the children must have nothing exactly if the parent has nothing.
fn percent_fault(parent: &QueueSettings, label: &str, follows_parent: bool) -> Option<String> {
    let percent = |queue: &QueueSettings| match queue.label(label).capacity {
        Capacity::Percent(percent) => Some(percent),
        _ => None,
    };
    let percents = || parent.children.iter().filter_map(percent);
    // Summed as f32 fractions, so that the same trees pass as in Hadoop.
    let sum: f32 = percents().map(|percent| percent / 100.0).sum();
    let own = percent(parent).filter(|_| follows_parent).map(|percent| percent / 100.0);
    if (1.0 - sum).abs() <= TOLERANCE {
        (own == Some(0.0)).then(|| "have capacities, but its own is 0".to_owned())
    } else if sum > TOLERANCE || own.is_some_and(|own| own > TOLERANCE) {
        let total = (percents().map(f64::from).sum::<f64>() * 1000.0).round() / 1000.0;
        Some(format!("have capacities that add up to {total}, not 100"))
    } else {
        None
    }
}
