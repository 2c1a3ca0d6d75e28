//! Containers, and sets of them.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use ryarn_conf::Resource;

use crate::asks::Origin;
use crate::{AppKey, AskKey, ContainerId, ContainerKey, NodeKey, PartitionKey, Table};

/// A share of a node, granted to an application.
#[derive(Clone, Debug)]
pub struct Container {
    pub id: ContainerId,
    pub app: AppKey,
    pub node: NodeKey,
    pub partition: PartitionKey,
    pub size: Resource,
    /// The ask that it answers.
    pub key: AskKey,
    pub state: ContainerState,
    pub is_am: bool,
    /// Whether it was asked for in the default partition, and granted in another.
    pub is_on_loan: bool,
    /// Whether an update has ever been asked for. Only then can one be under way.
    pub was_updated: bool,
    /// Goes up when the size or the execution type changes.
    pub version: i32,
    pub execution_type: ExecutionType,
    pub created_ms: u64,
    /// Those of the SchedulingRequest that it answers, with its allocation tags.
    pub wishes: Option<std::sync::Arc<crate::Wishes>>,
}

impl Container {
    /// Whether it is in no usage of its node, application, user or queues.
    #[inline]
    pub fn is_opportunistic(&self) -> bool {
        self.execution_type == ExecutionType::Opportunistic
    }

    /// What it counts for in those.
    #[inline]
    pub fn guaranteed(&self) -> Resource {
        if self.is_opportunistic() { Resource::ZERO } else { self.size }
    }
}

/// How far a container has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerState {
    /// Waiting for its AM to pull it.
    Allocated(Origin),
    /// Handed over at this steady time, and not yet seen on its node.
    Acquired {
        at_ms: u64,
    },
    Running,
}

/// Whether a container's room is its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExecutionType {
    #[default]
    Guaranteed,
    Opportunistic,
}

pub type Containers = Table<ContainerKey, Container>;

/// The containers of one node or application, by id. It holds keys, and half of each id's hash so
/// that growing it reads no container.
#[derive(Debug, Default)]
pub struct ContainerSet(HashTable<(ContainerKey, u32)>);

impl ContainerSet {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn find(&self, id: ContainerId, all: &Containers) -> Option<ContainerKey> {
        let hash = short_hash(id);
        let entry = self.0.find(spread(hash), |entry| entry.1 == hash && all[entry.0].id == id);
        entry.map(|entry| entry.0)
    }

    /// Nearly always what [`find`](Self::find) gives, without reading the container.
    #[inline]
    pub(crate) fn probably(&self, id: ContainerId) -> Option<ContainerKey> {
        let hash = short_hash(id);
        self.0.find(spread(hash), |entry| entry.1 == hash).map(|entry| entry.0)
    }

    /// Reads the table, to have it in the cache for an insertion.
    #[inline]
    pub(crate) fn touch(&self) {
        std::hint::black_box(self.0.find(0, |_| false));
    }

    #[inline]
    pub(crate) fn insert(&mut self, id: ContainerId, key: ContainerKey) {
        let hash = short_hash(id);
        self.0.insert_unique(spread(hash), (key, hash), |entry| spread(entry.1));
    }

    #[inline]
    pub(crate) fn remove(&mut self, id: ContainerId, key: ContainerKey) {
        let entry = self.0.find_entry(spread(short_hash(id)), |entry| entry.0 == key);
        entry.expect("the container is in the set").remove();
    }

    /// The keys in id order, so that nothing follows hash order.
    pub fn in_order(&self, all: &Containers) -> Vec<ContainerKey> {
        let mut keys: Vec<_> = self.0.iter().map(|entry| entry.0).collect();
        keys.sort_by_cached_key(|&key| all[key].id);
        keys
    }
}

#[inline]
fn short_hash(id: ContainerId) -> u32 {
    FxBuildHasher.hash_one(id) as u32
}

/// The table looks at both the low and the high bits of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
