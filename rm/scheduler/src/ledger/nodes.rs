//! Nodes and partitions in the ledger.

use std::sync::Arc;

use ryarn_conf::Resource;

use super::{Ledger, remove_from};
use crate::table::Key;
use crate::{NodeKey, PartitionKey, QueueKey};

impl Ledger {
    /// The partition of a label that the cluster has. The empty label is the default partition's.
    pub fn find_partition(&self, label: &str) -> Option<PartitionKey> {
        self.partitions
            .keys()
            .find(|&key| self.partitions[key].exists && *self.partitions[key].label == *label)
    }

    /// The containers on a node, in id order. One that is not usable has none.
    pub fn containers_on(&self, node: NodeKey) -> impl Iterator<Item = &super::Container> {
        let keys = self.nodes.get(node).map(|node| node.containers.in_order(&self.containers));
        keys.into_iter().flatten().map(|key| &self.containers[key])
    }

    /// What no container holds of a partition.
    #[inline]
    pub fn unused(&self, partition: PartitionKey) -> Resource {
        self.partitions[partition].total - self.granted(QueueKey::ROOT, partition)
    }

    /// What a queue's containers hold, which leaves out its reservations.
    #[inline]
    pub fn granted(&self, queue: QueueKey, partition: PartitionKey) -> Resource {
        let usage = &self.queues[queue].accounts[partition].usage;
        if self.traits.reservations_count_as_use && usage.reserved_containers > 0 {
            return usage.used - usage.reserved;
        }
        usage.used
    }

    /// The nodes with this name, or in this rack.
    pub(crate) fn nodes_at(&self, place: &str) -> &[NodeKey] {
        self.hosts.get(place).or_else(|| self.racks.get(place)).map_or(&[], Vec::as_slice)
    }

    /// The partition with this label, which is made on first use.
    pub(crate) fn partition_for(&mut self, label: &str) -> PartitionKey {
        let known = self.partitions.values().position(|partition| *partition.label == *label);
        let key = PartitionKey::from_index(known.unwrap_or(self.partitions.keys().count()));
        if known.is_none() {
            self.partitions.extend_to(key);
            self.partitions[key].label = label.into();
            self.queues
                .keys()
                .into_iter()
                .for_each(|queue| self.queues[queue].accounts.extend_to(key));
            self.users.keys().into_iter().for_each(|user| self.users[user].accounts.extend_to(key));
            self.apps.keys().into_iter().for_each(|app| self.apps[app].accounts.extend_to(key));
        }
        self.partitions[key].exists = true;
        key
    }

    /// Adds a node's total to its partition.
    pub(crate) fn count_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        self.node_count += 1;
        self.partitions[node.partition].add_node(node);
        self.hosts.entry(Arc::clone(&node.name)).or_default().push(key);
        self.racks.entry(Arc::clone(&node.rack)).or_default().push(key);
        self.file_node(key);
    }

    /// Undoes [`count_node`](Self::count_node).
    pub(crate) fn discount_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        self.node_count -= 1;
        let partition = &mut self.partitions[node.partition];
        partition.remove_node(node);
        partition.idle.set(key, None);
        remove_from(&mut self.hosts, &node.name, key);
        remove_from(&mut self.racks, &node.rack, key);
    }

    /// Files a node among the idle ones of its partition, by how full it now is.
    #[inline]
    pub(crate) fn file_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        let has_room =
            self.calculator.fits(&self.minimum_allocation, &node.free) && !node.is_held();
        let used = has_room.then(|| self.calculator.used_fraction(&node.total, &node.free));
        self.partitions[node.partition].idle.set(key, used);
    }
}
