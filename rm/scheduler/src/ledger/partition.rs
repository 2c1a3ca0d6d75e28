//! Partitions, and values kept for each.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use ryarn_conf::{MAX_RESOURCE_TYPES, Resource};

use super::Node;
use super::idle::IdleNodes;
use crate::PartitionKey;
use crate::table::Key;

/// The nodes that share a label.
#[derive(Debug, Default)]
pub struct Partition {
    pub label: Arc<str>,
    /// False once its label is removed. It keeps its key, and what is still asked of it.
    pub exists: bool,
    /// Whether it serves only asks with its label.
    pub is_exclusive: bool,
    pub total: Resource,
    pub node_count: u32,
    /// For each type, how many nodes have each amount of it.
    node_sizes: [BTreeMap<i64, u32>; MAX_RESOURCE_TYPES],
    pub(crate) idle: IdleNodes,
    /// Set when an offer found no taker for reasons that hold on any node: until something
    /// changes, a node with less free room than this is not worth offering.
    pub(crate) smallest_wanted: Option<Resource>,
    /// The same until this steady time, whatever changes. On a full cluster something always does,
    /// and each heartbeat would go through every waiting ask in the hope of a reservation.
    pub(crate) respite: (u64, Resource),
}

impl Partition {
    /// The most that any of its nodes has of each type.
    pub fn largest_node(&self) -> Resource {
        Resource(std::array::from_fn(|i| {
            self.node_sizes[i].last_key_value().map_or(0, |(&size, _)| size)
        }))
    }

    pub(super) fn add_node(&mut self, node: &Node) {
        self.node_count += 1;
        self.total += node.total;
        for (sizes, amount) in self.node_sizes.iter_mut().zip(node.whole_size().0) {
            *sizes.entry(amount).or_default() += 1;
        }
    }

    pub(super) fn remove_node(&mut self, node: &Node) {
        self.node_count -= 1;
        self.total -= node.total;
        for (sizes, amount) in self.node_sizes.iter_mut().zip(node.whole_size().0) {
            let nodes = sizes.entry(amount).or_default();
            *nodes -= 1;
            if *nodes == 0 {
                sizes.remove(&amount);
            }
        }
    }
}

/// A value for each partition. The default partition's is inline: most clusters have no other.
#[derive(Debug, Default)]
pub struct PerPartition<T> {
    default: T,
    labelled: Vec<T>,
}

impl<T: Default> PerPartition<T> {
    /// The partitions that have a value.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = PartitionKey> + use<T> {
        (0..=self.labelled.len()).map(PartitionKey::from_index)
    }

    #[inline]
    pub fn values(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.default).chain(&self.labelled)
    }

    pub(crate) fn get(&self, partition: PartitionKey) -> Option<&T> {
        self.values().nth(partition.index())
    }

    /// Makes sure that there are values up to `partition`'s.
    pub(crate) fn extend_to(&mut self, partition: PartitionKey) {
        if self.labelled.len() < partition.index() {
            self.labelled.resize_with(partition.index(), T::default);
        }
    }

    /// Values for as many partitions as `other` has.
    pub(crate) fn shaped_like<U>(other: &PerPartition<U>) -> Self {
        let labelled = other.labelled.iter().map(|_| T::default()).collect();
        Self { default: T::default(), labelled }
    }
}

impl<T> Index<PartitionKey> for PerPartition<T> {
    type Output = T;

    #[inline]
    fn index(&self, partition: PartitionKey) -> &T {
        match partition.index() {
            0 => &self.default,
            index => &self.labelled[index - 1],
        }
    }
}

impl<T> IndexMut<PartitionKey> for PerPartition<T> {
    #[inline]
    fn index_mut(&mut self, partition: PartitionKey) -> &mut T {
        match partition.index() {
            0 => &mut self.default,
            index => &mut self.labelled[index - 1],
        }
    }
}
