//! The declared queues, from root down.

use std::collections::HashSet;

use super::scope::{Scope, queue_key};
use super::{Context, dynamic, queues, sums};
use crate::read::queue_limits::{InheritedBytes, MAX_QUEUES, name_fault};
use crate::read::reader::Reader;
use crate::text::quote;
use crate::{AutoCreate, Capacity, Origin, QueueSettings, Resource};

/// Root, and whether every queue that is listed could be added.
pub(super) fn read(reader: &mut Reader<'_>, context: &Context) -> (QueueSettings, bool) {
    let is_unconfigured = reader.configuration.capacity_file().is_none()
        && !reader.is_set(&queue_key("root", "queues"));
    let mut tree = Tree {
        reader,
        context,
        is_unconfigured,
        is_whole: true,
        queue_count: 1,
        inherited: InheritedBytes::default(),
    };
    let mut root = tree.queue("root", &context.defaults, None).0;
    // Root has the whole cluster. What is written for it only serves to check its children.
    root.capacity = Capacity::Percent(100.0);
    for label in root.labels.values_mut() {
        label.capacity = Capacity::Percent(100.0);
    }
    (root, tree.is_whole)
}

/// The names that are copied to each child of `queue`.
pub(super) fn inheritance(queue: &QueueSettings) -> impl Iterator<Item = &String> {
    (queue.user_weights.keys())
        .chain(&queue.accessible_labels)
        .chain(&queue.default_label_expression)
}

struct Tree<'a, 'c> {
    reader: &'a mut Reader<'c>,
    context: &'a Context,
    /// Whether nothing lists queues, so that `root.default` gets everything.
    is_unconfigured: bool,
    is_whole: bool,
    queue_count: usize,
    inherited: InheritedBytes,
}

impl Tree<'_, '_> {
    /// The queue with all below it, and whether its capacities were free of errors.
    fn queue(
        &mut self,
        path: &str,
        parent: &QueueSettings,
        parents_maximum: Option<Resource>,
    ) -> (QueueSettings, bool) {
        let scope =
            Scope { configuration: self.reader.configuration, path, sources: &[path.to_owned()] };
        let has_everything = path == "root" || self.is_unconfigured && path == "root.default";
        let mut queue = self
            .context
            .new_queue(path, Capacity::Percent(if has_everything { 100.0 } else { 0.0 }));
        queue.auto_create = dynamic::switches(self.reader, self.context, &scope);
        let errors = self.reader.error_count();
        let names = self.child_names(&queue);
        let has_valid_list = self.reader.error_count() == errors;
        self.is_whole &= has_valid_list;
        let is_leaf = names.is_empty() && queue.is_leaf() && has_valid_list;
        let is_valid = queues::read(self.reader, self.context, &scope, &mut queue, parent, is_leaf);
        let maximum =
            sums::check_own(self.reader, self.context, &scope, &queue, parent, parents_maximum);
        dynamic::read_v1_template(self.reader, self.context, &mut queue, maximum);
        if is_leaf {
            return (queue, is_valid);
        }
        let allows_zero_sum = self.reader.flag(&scope.key("allow-zero-capacity-sum"));
        let children_are_valid = self.add_children(&mut queue, &names, maximum);
        if self.context.is_legacy && !names.is_empty() {
            sums::unify_weights(&mut queue.children);
            if is_valid && children_are_valid {
                sums::check_children(
                    self.reader,
                    self.context,
                    &queue,
                    allows_zero_sum.unwrap_or(false),
                );
            }
        }
        (queue, is_valid)
    }

    /// Returns whether their capacities were free of errors.
    fn add_children(
        &mut self,
        queue: &mut QueueSettings,
        names: &[String],
        maximum: Option<Resource>,
    ) -> bool {
        if let Err(fault) = self.inherited.charge(inheritance(queue), names.len()) {
            self.reader.error(&queue_key(&queue.path, "queues"), fault);
            self.is_whole = false;
            return false;
        }
        let mut are_valid = true;
        queue.children.reserve_exact(names.len());
        for name in names {
            let (child, is_valid) = self.queue(&format!("{}.{name}", queue.path), queue, maximum);
            are_valid &= is_valid;
            queue.children.push(child);
        }
        are_valid
    }

    fn child_names(&mut self, queue: &QueueSettings) -> Vec<String> {
        let path = queue.path.as_str();
        if path == "root"
            && self.is_unconfigured
            && !matches!(queue.auto_create, AutoCreate::V1 { .. })
        {
            return vec!["default".to_owned()];
        }
        let key = queue_key(path, "queues");
        let errors = self.reader.error_count();
        let names = self.reader.list(&key).unwrap_or_default();
        let fault = if names.is_empty() {
            (path == "root" && queue.is_leaf() && self.reader.error_count() == errors)
                .then(|| "root needs at least one child queue".to_owned())
        } else if matches!(queue.auto_create, AutoCreate::V1 { .. }) {
            Some("a queue with auto-create-child-queue.enabled cannot list children".to_owned())
        } else if self.queue_count + names.len() > MAX_QUEUES {
            Some(format!("there are more than {MAX_QUEUES} queues"))
        } else {
            let mut seen = HashSet::new();
            names.iter().find_map(|name| match seen.insert(name) {
                true => name_fault(path, name),
                false => Some(format!("{} is listed twice", quote(name))),
            })
        };
        let Some(fault) = fault else {
            self.queue_count += names.len();
            return names;
        };
        match self.reader.configuration.capacity_file() {
            Some(file) if !self.reader.is_set(&key) => {
                self.reader.error_at(Origin::file(file), &key, fault)
            }
            _ => self.reader.error(&key, fault),
        }
        Vec::new()
    }
}
