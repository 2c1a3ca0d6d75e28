//! The nodes, usable or not.

mod heartbeat;
mod labels;
mod registration;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ryarn_scheduler::{Key, NodeKey, Table};

use self::labels::HostLabels;
use crate::{
    Completion, ContainerId, NodeAddress, NodeCounts, NodeId, NodeInstructions, NodeState, Orders,
    Resource, RunningSet, Utilization,
};

#[derive(Debug, Default)]
pub(crate) struct Nodes {
    /// A node keeps its key when it is lost, and has it again when it comes back.
    pub table: Table<NodeKey, Node>,
    pub by_id: HashMap<NodeId, NodeKey>,
    pub counts: NodeCounts,
    labels: HostLabels,
    /// Nodes that became usable or unusable, for AMs to hear of.
    pub changes: NodeLog,
    /// Nodes that registered again, for which AMs need new NM tokens.
    pub returns: NodeLog,
    /// Kept for its capacity.
    pub completed_ids: Vec<ContainerId>,
    /// Kept for its capacity.
    launched_ids: Vec<ContainerId>,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub address: Arc<NodeAddress>,
    pub state: NodeState,
    pub last_seen_ms: u64,
    /// Sent again if the node missed it.
    last_reply: NodeInstructions,
    /// For the next reply.
    orders: Orders,
    /// As of the last heartbeat.
    running: RunningSet,
    /// Set by a registration, after which all that the node runs is checked again. It holds the
    /// completions that came with the registration, for the next heartbeat to apply.
    backlog: Option<Vec<Completion>>,
    pub health_report: Arc<str>,
    pub health_checked_ms: i64,
    pub node_utilization: Option<Utilization>,
    pub containers_utilization: Option<Utilization>,
    pub rack: Arc<str>,
    /// `None` for the default partition.
    pub label: Option<Arc<str>>,
    pub capability: Resource,
}

/// The nodes that something has happened to, each once, latest last. Every AM reads on from where
/// it left off, so a node's change costs nothing per application until that application calls.
#[derive(Debug, Default)]
pub(crate) struct NodeLog {
    entries: BTreeMap<u64, NodeKey>,
    /// By node, its entry.
    serials: Vec<u64>,
    latest: u64,
}

impl Nodes {
    /// The next orders for a node that is still listening.
    #[inline]
    pub fn orders(&mut self, key: NodeKey) -> Option<&mut Orders> {
        let node = self.table.get_mut(key).filter(|node| node.state.is_active())?;
        Some(&mut node.orders)
    }

    /// Lets the node that reported a completion, if one did, forget it.
    #[inline]
    pub fn forget(&mut self, reporter: Option<NodeKey>, id: ContainerId) {
        if let Some(orders) = reporter.and_then(|node| self.orders(node)) {
            orders.forget_containers.push(id);
        }
    }
}

impl Node {
    /// The orders for a new reply. The last reply's lists are used again for their capacity.
    fn take_orders(&mut self) -> Option<Arc<Orders>> {
        if self.orders == Orders::default() {
            return None;
        }
        let mut shared = self.last_reply.orders.take().unwrap_or_default();
        std::mem::swap(Arc::make_mut(&mut shared), &mut self.orders);
        self.orders.kill_containers.clear();
        self.orders.forget_containers.clear();
        self.orders.finish_applications.clear();
        Some(shared)
    }
}

impl NodeLog {
    #[inline]
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// The entries after `serial`, with their serials.
    pub fn since(&self, serial: u64) -> impl Iterator<Item = (u64, NodeKey)> {
        self.entries.range(serial + 1..).map(|(&serial, &node)| (serial, node))
    }

    fn add(&mut self, node: NodeKey) {
        self.serials.resize(self.serials.len().max(node.index() + 1), 0);
        self.latest += 1;
        self.entries.remove(&std::mem::replace(&mut self.serials[node.index()], self.latest));
        self.entries.insert(self.latest, node);
    }
}
