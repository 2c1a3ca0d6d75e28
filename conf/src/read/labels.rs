//! The node labels that a queue may use.

use std::collections::HashSet;

use super::capacity::PREFIX;
use super::queues::{inherited_key, queue_key};
use super::reader::{Reader, parse_float};
use crate::QueueSettings;
use crate::problem::quote;

const ANY: &str = "*";
const ACCESSIBLE: &str = "accessible-node-labels";
const DEFAULT_EXPRESSION: &str = "default-node-label-expression";

pub(super) fn read(reader: &mut Reader<'_>, queue: &mut QueueSettings, parent: &QueueSettings) {
    let key = queue_key(&queue.path, ACCESSIBLE);
    // Root can always use every label.
    queue.accessible_labels = match reader.list(&key).filter(|_| queue.path != "root") {
        Some(labels) if labels.iter().any(|label| label == ANY) => [ANY.to_owned()].into(),
        Some(labels) => labels.into_iter().collect(),
        None => parent.accessible_labels.clone(),
    };
    if let Some(label) = queue
        .accessible_labels
        .iter()
        .find(|label| !can_use(parent, label))
    {
        reader.error(
            &key,
            format!(
                "{} is not among the labels of {}",
                quote(label),
                parent.path
            ),
        );
    }
    let key = queue_key(&queue.path, DEFAULT_EXPRESSION);
    queue.default_label_expression = if reader.is_set(&key) {
        reader.string(&key)
    } else if queue
        .accessible_labels
        .is_superset(&parent.accessible_labels)
    {
        parent.default_label_expression.clone()
    } else {
        None
    };
    if queue.default_label_expression.is_some() && reader.is_set(&key) {
        reader.notice(
            &key,
            "only reported: node labels play no part in scheduling",
        );
    }
}

/// Checks that a leaf can use the labels of its default expression.
pub(super) fn check_default(reader: &mut Reader<'_>, leaf: &QueueSettings) {
    let mut labels = leaf
        .default_label_expression
        .iter()
        .flat_map(|expression| expression.split("&&"))
        .map(str::trim);
    if let Some(label) = labels.find(|label| !label.is_empty() && !can_use(leaf, label)) {
        let key = inherited_key(reader, &leaf.path, DEFAULT_EXPRESSION);
        let message = format!(
            "{} is not among the {ACCESSIBLE} of {}",
            quote(label),
            leaf.path
        );
        reader.error(&key, message);
    }
}

/// Checks the range of the queues' capacities for labels, as Hadoop does.
pub(super) fn check_capacities(reader: &mut Reader<'_>, root: &QueueSettings) {
    let paths: HashSet<_> = root
        .walk()
        .skip(1)
        .map(|queue| queue.path.as_str())
        .collect();
    let configuration = reader.configuration;
    for (key, property) in configuration.properties() {
        let is_share = key
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once(".accessible-node-labels."))
            .is_some_and(|(path, setting)| paths.contains(path) && setting.ends_with("capacity"));
        if is_share
            && parse_float(property.value.trim())
                .is_ok_and(|percent| !(0.0..=100.0).contains(&percent))
        {
            reader.error(
                key,
                format!("{} is not between 0 and 100", quote(&property.value)),
            );
        }
    }
}

fn can_use(queue: &QueueSettings, label: &str) -> bool {
    queue.accessible_labels.contains(ANY) || queue.accessible_labels.contains(label)
}
