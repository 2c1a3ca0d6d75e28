//! The queue tree, and what each queue inherits.

use std::collections::{HashMap, HashSet};

use super::amounts::parse_allocation;
use super::capacity::PREFIX;
use super::labels;
use super::leaves::{self, MAX_FACTOR, read_limits, weight_keys, weight_setting};
use super::reader::{MAX_INT, Reader};
use super::shares::{Shares, unify_weights};
use crate::problem::quote;
use crate::{
    Calculator, Capacity, MAX_AMOUNT, MEMORY, Origin, QueueOrdering, QueueSettings, QueueState,
    Resource, ResourceTypes, VCORES,
};

const MAX_QUEUES: usize = 50_000;
/// Levels, root included.
const MAX_DEPTH: usize = 32;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;
/// User weights and labels are copied to each queue that inherits them.
const MAX_INHERITED_BYTES: usize = 64 << 20;

/// The key of a queue's setting.
pub(super) fn queue_key(path: &str, setting: &str) -> String {
    [PREFIX, path, ".", setting].concat()
}

pub(super) fn read(
    reader: &mut Reader<'_>,
    types: &ResourceTypes,
    calculator: Calculator,
) -> QueueSettings {
    let mut defaults = QueueSettings::leaf("", Capacity::Percent(0.0));
    defaults.maximum_allocation = types.maximum();
    read_limits(reader, &mut defaults, |setting| [PREFIX, setting].concat());
    let is_unconfigured = reader.configuration.capacity_file().is_none()
        && !reader.is_set(&queue_key("root", "queues"));
    let mut tree = Tree {
        weight_keys: weight_keys(reader),
        reader,
        shares: Shares { types, calculator },
        defaults: &defaults,
        is_unconfigured,
        queue_count: 1,
        inherited_bytes: 0,
    };
    let mut root = tree.queue("root", &defaults, None).0;
    // Root has the whole cluster. What is written for it only serves to check its children.
    root.capacity = Capacity::Percent(100.0);
    root
}

/// The key from which a queue has a setting: its own, or that of the nearest queue above it.
pub(super) fn inherited_key(reader: &Reader<'_>, path: &str, setting: &str) -> String {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
        .map(|path| queue_key(path, setting))
        .find(|key| reader.is_set(key))
        .unwrap_or_else(|| queue_key(path, setting))
}

struct Tree<'a, 'c> {
    reader: &'a mut Reader<'c>,
    shares: Shares<'a>,
    /// What root inherits, and the limits of a leaf that sets none.
    defaults: &'a QueueSettings,
    /// The users who have a weight, by queue path.
    weight_keys: HashMap<&'c str, Vec<&'c str>>,
    /// Whether nothing lists queues, so that `root.default` gets everything.
    is_unconfigured: bool,
    queue_count: usize,
    inherited_bytes: usize,
}

impl Tree<'_, '_> {
    /// The queue with all below it, and whether its capacity was free of errors.
    fn queue(
        &mut self,
        path: &str,
        parent: &QueueSettings,
        parents_maximum: Option<Resource>,
    ) -> (QueueSettings, bool) {
        let key = |setting: &str| queue_key(path, setting);
        let errors = self.reader.error_count();
        let mut queue = QueueSettings::leaf(path, self.capacity(path));
        let mut has_valid_capacity = self.reader.error_count() == errors;
        queue.maximum_capacity = self.shares.maximum(self.reader, path);
        let maximum = self
            .shares
            .check_maximum(self.reader, &queue, parents_maximum);
        queue.state = self.state(path, parent);
        queue.maximum_allocation = self.maximum_allocation(path, parent);
        queue.priority = self
            .reader
            .integer(&key("priority"), -MAX_INT..=MAX_INT)
            .unwrap_or(0);
        queue.minimum_user_limit_percent = self.defaults.minimum_user_limit_percent;
        queue.user_limit_factor = self.defaults.user_limit_factor;
        queue.maximum_am_resource_percent = self.defaults.maximum_am_resource_percent;
        queue.queue_ordering = parent.queue_ordering;
        self.inherit_users_and_labels(&mut queue, parent);

        let names = self.child_names(path);
        if names.is_empty() {
            leaves::read(self.reader, &mut queue);
            return (queue, has_valid_capacity);
        }
        self.queue_ordering(&mut queue);
        let own_is_valid = has_valid_capacity;
        let mut children = Vec::with_capacity(names.len());
        for name in names {
            let (child, is_valid) = self.queue(&format!("{path}.{name}"), &queue, maximum);
            has_valid_capacity &= is_valid;
            children.push(child);
        }
        unify_weights(&mut children);
        queue.children = children;
        let allows_zero_sum = self
            .reader
            .flag(&key("allow-zero-capacity-sum"))
            .unwrap_or(false);
        if has_valid_capacity {
            self.shares
                .check_children(self.reader, &queue, allows_zero_sum);
        }
        (queue, own_is_valid)
    }

    fn capacity(&mut self, path: &str) -> Capacity {
        match self.shares.capacity(self.reader, path) {
            Some(Capacity::Percent(percent)) if path == "root" && percent != 100.0 => {
                self.reader
                    .notice(&queue_key(path, "capacity"), "ignored: root always has 100");
                Capacity::Percent(100.0)
            }
            Some(capacity) => capacity,
            None if path == "root" || self.is_unconfigured && path == "root.default" => {
                Capacity::Percent(100.0)
            }
            None => Capacity::Percent(0.0),
        }
    }

    fn child_names(&mut self, path: &str) -> Vec<String> {
        if path == "root" && self.is_unconfigured {
            return vec!["default".to_owned()];
        }
        let key = queue_key(path, "queues");
        let errors = self.reader.error_count();
        let names = self.reader.list(&key).unwrap_or_default();
        let fault = if names.is_empty() {
            (path == "root" && self.reader.error_count() == errors)
                .then(|| "root needs at least one child queue".to_owned())
        } else if self.queue_count + names.len() > MAX_QUEUES {
            Some(format!("there are more than {MAX_QUEUES} queues"))
        } else if path.split('.').count() == MAX_DEPTH {
            Some(format!("the tree has more than {MAX_DEPTH} levels"))
        } else {
            let mut seen = HashSet::new();
            names
                .iter()
                .find_map(|name| name_fault(path, name, seen.insert(name)))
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

    fn state(&mut self, path: &str, parent: &QueueSettings) -> QueueState {
        let key = queue_key(path, "state");
        let states = [
            ("RUNNING", QueueState::Running),
            ("STOPPED", QueueState::Stopped),
        ];
        let state = self.reader.choice(&key, &states).unwrap_or(parent.state);
        if state == QueueState::Running && parent.state == QueueState::Stopped {
            self.reader.error(
                &key,
                format!(
                    "a queue cannot be RUNNING under {}, which is STOPPED",
                    parent.path
                ),
            );
        }
        state
    }

    fn maximum_allocation(&mut self, path: &str, parent: &QueueSettings) -> Resource {
        let types = self.shares.types;
        let cluster = types.maximum();
        let whole = self
            .reader
            .parse(&queue_key(path, "maximum-allocation"), |text| {
                if text.is_empty() {
                    return Ok(None);
                }
                let resource = parse_allocation(text, types)?;
                if resource.memory_mb() == 0 || resource.vcores() == 0 {
                    return Err(
                        "would refuse every container: it needs both memory-mb and vcores"
                            .to_owned(),
                    );
                }
                if !resource.fits_in(cluster) {
                    return Err(format!(
                        "is above the cluster's maximum allocation, {}",
                        types.format(cluster)
                    ));
                }
                Ok(Some(resource))
            });
        whole.flatten().unwrap_or_else(|| {
            let mut resource = parent.maximum_allocation;
            for (index, setting) in [
                (MEMORY, "maximum-allocation-mb"),
                (VCORES, "maximum-allocation-vcores"),
            ] {
                let key = queue_key(path, setting);
                match self.reader.integer(&key, -1..=MAX_AMOUNT) {
                    None | Some(-1) => {}
                    Some(amount) if (1..=cluster[index]).contains(&amount) => {
                        resource[index] = amount
                    }
                    Some(amount) => {
                        let message = format!(
                            "{amount} is not between 1 and the cluster's maximum, {}",
                            cluster[index]
                        );
                        self.reader.error(&key, message);
                    }
                }
            }
            resource
        })
    }

    fn inherit_users_and_labels(&mut self, queue: &mut QueueSettings, parent: &QueueSettings) {
        if self.inherited_bytes > MAX_INHERITED_BYTES {
            return;
        }
        let names = parent
            .user_weights
            .keys()
            .chain(&parent.accessible_labels)
            .chain(&parent.default_label_expression);
        self.inherited_bytes += names
            .map(|name| name.len() + size_of::<String>())
            .sum::<usize>();
        if self.inherited_bytes > MAX_INHERITED_BYTES {
            let message = format!(
                "queues inherit more than {} MiB of user weights and labels",
                MAX_INHERITED_BYTES >> 20
            );
            return self
                .reader
                .error(&queue_key(&parent.path, "queues"), message);
        }
        queue.user_weights = parent.user_weights.clone();
        for user in self
            .weight_keys
            .remove(queue.path.as_str())
            .unwrap_or_default()
        {
            let weight = self.reader.float(
                &queue_key(&queue.path, &weight_setting(user)),
                0.0..=MAX_FACTOR,
            );
            queue
                .user_weights
                .extend(weight.map(|weight| (user.to_owned(), weight)));
        }
        labels::read(self.reader, queue, parent);
    }

    fn queue_ordering(&mut self, queue: &mut QueueSettings) {
        let policies = [
            ("utilization", QueueOrdering::Utilization),
            ("priority-utilization", QueueOrdering::PriorityUtilization),
        ];
        let ordering = self
            .reader
            .choice(&queue_key(&queue.path, "ordering-policy"), &policies);
        queue.queue_ordering = ordering.unwrap_or(queue.queue_ordering);
    }
}

fn name_fault(parent_path: &str, name: &str, is_new: bool) -> Option<String> {
    let fault = if !is_new {
        "is listed twice".to_owned()
    } else if name.contains(|c: char| c == '.' || c.is_control()) {
        "cannot be a queue's name: it holds a dot or a control character".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("is longer than {MAX_NAME_BYTES} bytes")
    } else if parent_path.len() + 1 + name.len() > MAX_PATH_BYTES {
        format!("makes a path longer than {MAX_PATH_BYTES} bytes")
    } else {
        return None;
    };
    Some(format!("{} {fault}", quote(name)))
}
