//! Partitions, and values kept for each.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use ryarn_conf::Resource;

use super::idle::IdleNodes;
use crate::PartitionKey;
use crate::table::Key;

/// The nodes that share a label.
#[derive(Debug, Default)]
pub struct Partition {
    pub label: Arc<str>,
    pub total: Resource,
    pub(crate) idle: IdleNodes,
    /// Set when an offer found no taker for reasons that hold on any node: until something
    /// changes, a node with less free room than this is not worth offering.
    pub(crate) smallest_wanted: Option<Resource>,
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

    /// Makes sure that there are values up to `partition`'s.
    pub(crate) fn extend_to(&mut self, partition: PartitionKey) {
        if self.labelled.len() < partition.index() {
            self.labelled.resize_with(partition.index(), T::default);
        }
    }

    /// Values for as many partitions as `other` has.
    pub(crate) fn shaped_like<U>(other: &PerPartition<U>) -> Self {
        let labelled = other.labelled.iter().map(|_| T::default()).collect();
        Self {
            default: T::default(),
            labelled,
        }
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
