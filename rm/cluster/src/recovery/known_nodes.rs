//! The record of the nodes, which lets a restart end its wait as soon as they are back.
//!
//! It must never lack a node that may run containers, and it should be written seldom. So the first
//! node to join makes it say "not known", and the list follows after a pause.

use std::collections::HashSet;

use ryarn_scheduler::NodeKey;

use crate::{Cluster, KnownNodesRecord, NodeId, Record};

/// The least time between two lists, and what each node in the last one adds to that.
const PAUSE_MS: u64 = 1000;
const PAUSE_PER_NODE_MS: u64 = 5;

#[derive(Debug, Default)]
pub(crate) struct KnownNodes {
    /// Whether the record is written at all.
    is_kept: bool,
    /// The list in the store, if it has one.
    stored: Option<HashSet<NodeId>>,
    /// Those of the list that the restart found, which have yet to register.
    awaited: Option<HashSet<NodeId>>,
    is_stale: bool,
    next_write_ms: u64,
}

impl KnownNodes {
    pub(super) fn kept() -> Self {
        Self { is_kept: true, is_stale: true, next_write_ms: PAUSE_MS, ..Self::default() }
    }

    /// How many of the known nodes are not back.
    pub(super) fn missing(&self) -> Option<usize> {
        self.awaited.as_ref().map(HashSet::len)
    }

    pub fn note_departure(&mut self) {
        self.is_stale = true;
    }
}

impl Cluster {
    /// Takes up the last activation's list, and passes it on in case this one is short.
    pub(super) fn restore_known_nodes(&mut self, record: KnownNodesRecord) {
        let is_last = record.epoch.checked_add(1) == Some(self.settings.applications.epoch);
        if let Some(nodes) = record.nodes.filter(|_| is_last) {
            self.inheritance.known_nodes.awaited = Some(nodes.iter().cloned().collect());
            self.write_known_nodes(Some(nodes));
        }
    }

    /// A node has registered, and its containers have been adopted.
    pub(crate) fn node_joined(&mut self, key: NodeKey) {
        let (known, id) = (&mut self.inheritance.known_nodes, &self.nodes.table[key].address.id);
        let is_unlisted = known.stored.as_ref().is_some_and(|stored| !stored.contains(id));
        let was_last =
            known.awaited.as_mut().is_some_and(|awaited| awaited.remove(id) && awaited.is_empty());
        if is_unlisted {
            known.is_stale = true;
            self.write_known_nodes(None);
        }
        if was_last {
            self.end_wait();
        }
    }

    /// Writes the list, if it has changed and the pause is over.
    pub(crate) fn store_known_nodes(&mut self) {
        let (known, now_ms) = (&mut self.inheritance.known_nodes, self.clock.now.steady_ms);
        if !known.is_kept
            || !known.is_stale
            || now_ms < known.next_write_ms
            || !self.scheduler.is_granting()
        {
            return;
        }
        let active = self.nodes.table.iter().filter(|(_, node)| node.state.is_active());
        let nodes: Vec<_> = active.map(|(_, node)| node.address.id.clone()).collect();
        known.is_stale = false;
        known.next_write_ms = now_ms + PAUSE_MS + PAUSE_PER_NODE_MS * nodes.len() as u64;
        let is_same = |stored: &HashSet<NodeId>| {
            stored.len() == nodes.len() && nodes.iter().all(|node| stored.contains(node))
        };
        if !known.stored.as_ref().is_some_and(is_same) {
            self.write_known_nodes(Some(nodes));
        }
    }

    fn write_known_nodes(&mut self, nodes: Option<Vec<NodeId>>) {
        self.inheritance.known_nodes.stored =
            nodes.as_ref().map(|nodes| nodes.iter().cloned().collect());
        let epoch = self.settings.applications.epoch;
        self.store(Record::KnownNodes(KnownNodesRecord { epoch, nodes }));
    }
}
