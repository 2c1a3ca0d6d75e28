//! The queue tree: finding, adding and removing queues.

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_conf::{Acl, QueueState, Reservable, Resource};

use super::{Ledger, PerPartition, Queue, remove_from};
use crate::placement::{Creates, Found, QueueTree};
use crate::policy::Naming;
use crate::{QueueKey, Rejection};

/// The settings of a queue that the engine applies alike under every policy.
#[derive(Clone, Debug)]
pub struct QueueRules {
    pub is_leaf: bool,
    /// Whether it was created on demand.
    pub is_dynamic: bool,
    pub(crate) creates: Creates,
    pub state: QueueState,
    /// The largest container, if the queue has its own.
    pub maximum_allocation: Option<Resource>,
    pub submit_acl: Acl,
    pub administer_acl: Acl,
    /// `*` stands for all.
    pub accessible_labels: BTreeSet<String>,
    pub default_label: Option<String>,
    pub max_running_apps: Option<u32>,
    pub maximum_lifetime_s: Option<u64>,
    pub default_lifetime_s: Option<u64>,
    pub reservable: Option<Box<Reservable>>,
}

impl Default for QueueRules {
    fn default() -> Self {
        Self {
            is_leaf: true,
            is_dynamic: false,
            creates: Creates::No,
            state: QueueState::Running,
            maximum_allocation: None,
            submit_acl: Acl::nobody(),
            administer_acl: Acl::nobody(),
            accessible_labels: BTreeSet::from(["*".to_owned()]),
            default_label: None,
            max_running_apps: None,
            maximum_lifetime_s: None,
            default_lifetime_s: None,
            reservable: None,
        }
    }
}

impl QueueRules {
    /// Whether the queue has access to a partition.
    pub fn may_use(&self, label: &str) -> bool {
        label.is_empty()
            || self.accessible_labels.contains(label)
            || self.accessible_labels.contains("*")
    }
}

impl Ledger {
    /// The most levels that a submission can create a queue at.
    pub(crate) const DEEPEST_QUEUE: usize = 64;
    /// With this many queues, no more are created on demand.
    const MOST_QUEUES: usize = 200_000;
    const LONGEST_QUEUE_NAME: usize = 1024;

    /// The queue with this path, or with this name as the policy allows it to be shortened.
    pub fn find_queue(&self, name: &str) -> Result<QueueKey, Rejection> {
        if let Some(queue) = self.queue_at(name) {
            return Ok(queue);
        }
        let found = match self.traits.naming {
            Naming::BelowRoot => self.queue_at(&format!("root.{name}")),
            Naming::OneQueue => self.queue_at("root.default"),
            Naming::ShortNames => match self.short_names.get(name).map(Vec::as_slice) {
                Some([_, _, ..]) => return Err(Rejection::AmbiguousQueue),
                named => named.and_then(<[_]>::first).copied(),
            },
        };
        found.ok_or(Rejection::UnknownQueue)
    }

    /// `queue`, its parent, and so on up to the root.
    #[inline]
    pub fn path_to_root(&self, queue: QueueKey) -> impl Iterator<Item = QueueKey> {
        std::iter::successors(Some(queue), |&queue| self.queues[queue].parent)
    }

    pub(crate) fn queue_at(&self, path: &str) -> Option<QueueKey> {
        self.queue_paths.get(path).copied()
    }

    /// The queues with this short name.
    pub(crate) fn queues_called(&self, name: &str) -> &[QueueKey] {
        self.short_names.get(name).map_or(&[], Vec::as_slice)
    }

    /// Every queue, each before its children.
    pub(crate) fn queues_top_down(&self) -> Vec<QueueKey> {
        self.queues.get(QueueKey::ROOT).map(|_| self.subtree(QueueKey::ROOT)).unwrap_or_default()
    }

    /// Refuses a leaf that is stopped, or is below a queue that is.
    pub(crate) fn check_open(&self, leaf: QueueKey) -> Result<(), Rejection> {
        let mut path = self.path_to_root(leaf).map(|queue| &self.queues[queue]);
        let stopped = path.find(|queue| queue.rules.state == QueueState::Stopped);
        stopped
            .map_or(Ok(()), |stopped| Err(Rejection::Stopped { queue: Arc::clone(&stopped.path) }))
    }

    /// Whether a chain of queues with these names can be created under `parent`.
    pub(crate) fn check_new_queues(
        &self,
        parent: QueueKey,
        names: &[&str],
    ) -> Result<(), Rejection> {
        let is_name = |name: &&str| {
            (1..=Self::LONGEST_QUEUE_NAME).contains(&name.len())
                && name.trim() == *name
                && !name.contains(char::is_control)
        };
        let fault = if !names.iter().all(is_name) {
            format!(
                "a queue's name has 1 to {} bytes, with no control character or outer space",
                Self::LONGEST_QUEUE_NAME
            )
        } else if self.path_to_root(parent).count() + names.len() > Self::DEEPEST_QUEUE {
            format!("queues are created at most {} levels deep", Self::DEEPEST_QUEUE)
        } else if !names.is_empty() && self.queue_paths.len() >= Self::MOST_QUEUES {
            format!("there are {} queues already", Self::MOST_QUEUES)
        } else {
            return Ok(());
        };
        Err(Rejection::Refused(fault))
    }

    /// Adds the queue `path`, or gives it new rules if it is there.
    pub(crate) fn declare_queue(
        &mut self,
        parent: Option<QueueKey>,
        path: &str,
        rules: QueueRules,
    ) -> QueueKey {
        let key = self.queue_at(path).unwrap_or_else(|| self.add_queue(parent, path));
        let queue = &mut self.queues[key];
        queue.is_leaf = rules.is_leaf;
        *queue.rules = rules;
        key
    }

    /// Orders a queue's children: these, and then the others as they were.
    pub(crate) fn put_children_first(&mut self, parent: QueueKey, first: &[QueueKey]) {
        if !first.is_empty() {
            let (children, moved) = (&mut self.queues[parent].children, BTreeSet::from_iter(first));
            children.retain(|child| !moved.contains(child));
            children.splice(..0, first.iter().copied());
        }
    }

    /// Removes a queue that has neither applications nor children.
    pub(crate) fn remove_queue(&mut self, key: QueueKey) {
        let queue = self.queues.remove(key);
        debug_assert!(queue.is_empty(), "a queue is emptied before it is removed");
        if let Some(parent) = queue.parent {
            self.queues[parent].children.retain(|&child| child != key);
        }
        self.queue_paths.remove(&queue.path);
        remove_from(&mut self.short_names, queue.name(), key);
        self.queue_changes += 1;
    }

    /// Removes all that is below a queue without applications.
    pub(crate) fn remove_children(&mut self, key: QueueKey) {
        self.subtree(key).into_iter().skip(1).rev().for_each(|below| self.remove_queue(below));
    }

    fn add_queue(&mut self, parent: Option<QueueKey>, path: &str) -> QueueKey {
        let accounts = PerPartition::shaped_like(&self.partitions);
        let key =
            self.queues.add(Queue { path: path.into(), parent, accounts, ..Queue::default() });
        let queue = &self.queues[key];
        self.queue_paths.insert(Arc::clone(&queue.path), key);
        self.short_names.entry(queue.name().into()).or_default().push(key);
        if let Some(parent) = parent {
            self.queues[parent].children.push(key);
        }
        self.queue_changes += 1;
        key
    }

    fn subtree(&self, top: QueueKey) -> Vec<QueueKey> {
        let (mut queues, mut next) = (vec![top], 0);
        while let Some(&queue) = queues.get(next) {
            queues.extend(&self.queues[queue].children);
            next += 1;
        }
        queues
    }
}

impl QueueTree for Ledger {
    fn find(&self, name_or_path: &str) -> Found<'_> {
        match self.find_queue(name_or_path).map(|key| &self.queues[key]) {
            Ok(Queue { path, rules, .. }) => Found::Queue {
                path,
                is_leaf: rules.is_leaf,
                is_dynamic: rules.is_dynamic,
                creates: rules.creates,
            },
            Err(Rejection::AmbiguousQueue) => Found::Ambiguous,
            Err(_) => Found::Missing,
        }
    }
}
