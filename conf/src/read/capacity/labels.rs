//! The node labels that a queue may use.

use super::scope::{Scope, inherited_key};
use crate::QueueSettings;
use crate::read::reader::Reader;
use crate::text::quote;

const ANY: &str = "*";
const ACCESSIBLE: &str = "accessible-node-labels";
const DEFAULT_EXPRESSION: &str = "default-node-label-expression";

pub(super) fn read(
    reader: &mut Reader<'_>,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
    parent: &QueueSettings,
) {
    let key = scope.key(ACCESSIBLE);
    // Root can always use every label.
    queue.accessible_labels = match reader.list(&key).filter(|_| queue.path != "root") {
        Some(labels) if labels.iter().any(|label| label == ANY) => [ANY.to_owned()].into(),
        Some(labels) => labels.into_iter().collect(),
        None => parent.accessible_labels.clone(),
    };
    if let Some(label) = queue.accessible_labels.iter().find(|label| !can_use(parent, label)) {
        reader.error(&key, format!("{} is not among the labels of {}", quote(label), parent.path));
    }
    let key = scope.key(DEFAULT_EXPRESSION);
    queue.default_label_expression = if reader.is_set(&key) {
        reader.string(&key)
    } else if queue.accessible_labels.is_superset(&parent.accessible_labels) {
        parent.default_label_expression.clone()
    } else {
        None
    };
}

/// Checks that a leaf can use the labels of its default expression.
pub(super) fn check_default(reader: &mut Reader<'_>, scope: &Scope<'_>, leaf: &QueueSettings) {
    let mut labels = leaf
        .default_label_expression
        .iter()
        .flat_map(|expression| expression.split("&&"))
        .map(str::trim);
    if let Some(label) = labels.find(|label| !label.is_empty() && !can_use(leaf, label)) {
        let key = inherited_key(reader, scope, DEFAULT_EXPRESSION);
        let message = format!("{} is not among the {ACCESSIBLE} of {}", quote(label), leaf.path);
        reader.error(&key, message);
    }
}

fn can_use(queue: &QueueSettings, label: &str) -> bool {
    queue.accessible_labels.contains(ANY) || queue.accessible_labels.contains(label)
}
