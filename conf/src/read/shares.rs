//! A queue's capacity and maximum capacity, and the rules that tie them to those around it.

use super::amounts::parse_absolute;
use super::queues::queue_key;
use super::reader::{Reader, parse_float, within};
use crate::problem::quote;
use crate::{Calculator, Capacity, MaximumCapacity, QueueSettings, Resource, ResourceTypes};

/// How far a sum of fractions may be from 1 or 0.
const TOLERANCE: f32 = 0.0005;
const MAX_WEIGHT: f32 = 10_000.0;

/// Reads and checks shares by the rules of legacy queue mode.
#[derive(Clone, Copy)]
pub(super) struct Shares<'a> {
    pub types: &'a ResourceTypes,
    pub calculator: Calculator,
}

impl Shares<'_> {
    /// The queue's capacity, if it has a valid one.
    pub fn capacity(self, reader: &mut Reader<'_>, path: &str) -> Option<Capacity> {
        self.read(reader, &queue_key(path, "capacity"), |text| {
            match text.strip_suffix('w') {
                Some(weight) => {
                    within(parse_float(weight.trim_end())?, 0.0..=MAX_WEIGHT).map(Capacity::Weight)
                }
                None => within(parse_float(text)?, 0.0..=100.0).map(Capacity::Percent),
            }
        })
    }

    pub fn maximum(self, reader: &mut Reader<'_>, path: &str) -> MaximumCapacity {
        let key = queue_key(path, "maximum-capacity");
        let maximum = self.read(reader, &key, |text| match parse_float(text)? {
            -1.0 => Ok(Capacity::Percent(100.0)),
            ..0.0 => Err("is negative, and not -1".to_owned()),
            percent => Ok(Capacity::Percent(percent)),
        });
        match maximum {
            Some(Capacity::Absolute(resource)) => MaximumCapacity::Absolute(resource),
            Some(Capacity::Percent(percent)) => {
                MaximumCapacity::Percent(at_most_100(reader, &key, percent))
            }
            _ => MaximumCapacity::Percent(100.0),
        }
    }

    /// Checks an absolute maximum against the parent's and against the queue's own capacity.
    /// Returns the one that binds the queue's children.
    pub fn check_maximum(
        self,
        reader: &mut Reader<'_>,
        queue: &QueueSettings,
        parents: Option<Resource>,
    ) -> Option<Resource> {
        let mut check = |setting, amount: Resource, limit: Option<Resource>, limit_name| {
            if let Some(limit) = limit.filter(|&limit| self.exceeds(amount, limit)) {
                let (amount, limit) = (self.types.format(amount), self.types.format(limit));
                reader.error(
                    &queue_key(&queue.path, setting),
                    format!("{amount} is above {limit_name}, {limit}"),
                );
            }
        };
        let mut maximum = None;
        if let MaximumCapacity::Absolute(own) = queue.maximum_capacity {
            check("maximum-capacity", own, parents, "the parent's maximum");
            maximum = Some(own);
        }
        if let Capacity::Absolute(guarantee) = queue.capacity {
            maximum = maximum.or(parents);
            check("capacity", guarantee, maximum, "the queue's maximum");
        }
        maximum
    }

    /// Checks that a parent's children use one form of capacity, and that it adds up.
    pub fn check_children(
        self,
        reader: &mut Reader<'_>,
        parent: &QueueSettings,
        allows_zero_sum: bool,
    ) {
        let fault = match children_form(parent) {
            Err(fault) => Some(fault),
            Ok(Form::Absolute) => self.absolute_fault(parent),
            Ok(_) if form(parent) == Some(Form::Absolute) && parent.path != "root" => {
                Some("have no absolute capacities, which an absolute parent needs".to_owned())
            }
            Ok(Form::Percent) => percent_fault(parent, allows_zero_sum),
            Ok(Form::Weight) => None,
        };
        if let Some(fault) = fault {
            let message = format!("the children of {} {fault}", parent.path);
            reader.error(&queue_key(&parent.path, "queues"), message);
        }
    }

    /// Reads `[name=amount,...]`, and any other form with `plain`.
    fn read(
        self,
        reader: &mut Reader<'_>,
        key: &str,
        plain: impl FnOnce(&str) -> Result<Capacity, String>,
    ) -> Option<Capacity> {
        let mut dropped = Vec::new();
        let capacity = reader.parse(key, |text| {
            match text
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                Some(inside) => {
                    parse_absolute(inside, self.types, &mut dropped).map(Capacity::Absolute)
                }
                None => plain(text),
            }
        })?;
        if !dropped.is_empty() {
            let dropped = quote(&dropped.join(","));
            reader.notice(
                key,
                format!("{dropped} is ignored: no such resource type or unit"),
            );
        }
        if matches!(capacity, Capacity::Absolute(resource) if resource.memory_mb() == 0) {
            reader.notice(
                key,
                "ignored: an absolute capacity counts only if it has memory",
            );
            return None;
        }
        Some(capacity)
    }

    fn absolute_fault(self, parent: &QueueSettings) -> Option<String> {
        let Capacity::Absolute(guarantee) = parent.capacity else {
            return (parent.path != "root")
                .then(|| "have absolute capacities, which need an absolute parent".to_owned());
        };
        let absolute = |child: &QueueSettings| match child.capacity {
            Capacity::Absolute(resource) => Some(resource),
            _ => None,
        };
        let sum = parent.children.iter().filter_map(absolute).sum();
        self.exceeds(sum, guarantee).then(|| {
            let (sum, guarantee) = (self.types.format(sum), self.types.format(guarantee));
            format!("have capacities that add up to {sum}, more than its own {guarantee}")
        })
    }

    /// The calculator's comparison before any node has joined, which is when Hadoop makes it:
    /// the dominant one then finds `amount` larger only if it is smaller in no type.
    fn exceeds(self, amount: Resource, limit: Resource) -> bool {
        match self.calculator {
            Calculator::Default => amount.memory_mb() > limit.memory_mb(),
            Calculator::Dominant => amount != limit && limit.fits_in(amount),
        }
    }
}

/// Hadoop takes percentages above 100, so they are cut and not refused.
pub(super) fn at_most_100(reader: &mut Reader<'_>, key: &str, percent: f32) -> f32 {
    if percent > 100.0 {
        reader.notice(key, format!("{percent} is taken as 100"));
    }
    percent.min(100.0)
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Percent,
    Weight,
    Absolute,
}

/// A queue of 0 percent has no form, and goes with any siblings.
fn form(queue: &QueueSettings) -> Option<Form> {
    match queue.capacity {
        Capacity::Percent(0.0) | Capacity::Vector(_) => None,
        Capacity::Percent(_) => Some(Form::Percent),
        Capacity::Weight(_) => Some(Form::Weight),
        Capacity::Absolute(_) => Some(Form::Absolute),
    }
}

fn children_form(parent: &QueueSettings) -> Result<Form, String> {
    let mut forms = parent
        .children
        .iter()
        .filter_map(|child| Some((form(child)?, &child.name)));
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

/// Gives a queue without a capacity the form of its weighted siblings.
pub(super) fn unify_weights(children: &mut [QueueSettings]) {
    if children
        .iter()
        .any(|child| form(child) == Some(Form::Weight))
    {
        for child in children.iter_mut().filter(|child| form(child).is_none()) {
            child.capacity = Capacity::Weight(0.0);
        }
    }
}

fn percent_fault(parent: &QueueSettings, allows_zero_sum: bool) -> Option<String> {
    let percent = |queue: &QueueSettings| match queue.capacity {
        Capacity::Percent(percent) => Some(percent),
        _ => None,
    };
    let percents = || parent.children.iter().filter_map(percent);
    // Summed as f32 fractions, so that the same trees pass as in Hadoop.
    let sum: f32 = percents().map(|percent| percent / 100.0).sum();
    let own = percent(parent)
        .filter(|_| !allows_zero_sum)
        .map(|percent| percent / 100.0);
    if (1.0 - sum).abs() <= TOLERANCE {
        (own == Some(0.0)).then(|| "have capacities, but its own is 0".to_owned())
    } else if sum > TOLERANCE || own.is_some_and(|own| own > TOLERANCE) {
        let total = (percents().map(f64::from).sum::<f64>() * 1000.0).round() / 1000.0;
        Some(format!("have capacities that add up to {total}, not 100"))
    } else {
        None
    }
}
