//! The nodes, usable or not.

mod attributes;
mod draining;
mod heartbeat;
mod host_lists;
mod labels;
mod quiet;
mod registration;
mod resizing;
mod updates;

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use ryarn_scheduler::{Key, NodeKey, Table};

use self::attributes::Attributes;
use self::draining::Drain;
use self::labels::HostLabels;
pub use self::quiet::RunningNode;
use self::resizing::Overcommit;
use crate::{
    Completion, ContainerId, Machine, NodeAddress, NodeCounts, NodeId, NodeInstructions, NodeNews,
    NodeState, Orders, Resource, RunningSet, Utilization,
};

/// The most nodes that are remembered. At this many, the inactive ones are forgotten.
const MOST_NODES: usize = 500_000;

#[derive(Debug, Default)]
pub(crate) struct Nodes {
    /// A node keeps its key when it is lost, and has it again when it comes back.
    pub table: Table<NodeKey, Node>,
    pub by_id: HashMap<NodeId, NodeKey>,
    pub counts: NodeCounts,
    labels: HostLabels,
    pub attributes: Attributes,
    /// Of the nodes that are DECOMMISSIONING.
    drains: BTreeMap<NodeKey, Drain>,
    pub overcommit: Overcommit,
    /// The inactive nodes that the host lists do not name, and since when, in steady time.
    untracked: BTreeMap<NodeKey, u64>,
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
    pub version: Arc<str>,
    pub machine: Option<Machine>,
    ip: Option<IpAddr>,
    /// Whether it has been told to stop, although the host lists may admit it.
    is_dismissed: bool,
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
    /// The key of a node whose heartbeats are expected.
    #[inline]
    pub fn active(&self, id: &NodeId) -> Option<NodeKey> {
        self.by_id.get(id).copied().filter(|&key| self.table[key].state.is_active())
    }

    fn add(&mut self, node: Node) -> NodeKey {
        let id = node.address.id.clone();
        self.counts.0[node.state as usize] += 1;
        let key = self.table.add(node);
        self.by_id.insert(id, key);
        key
    }

    /// Forgets an inactive node.
    fn remove(&mut self, key: NodeKey) {
        let node = self.table.remove(key);
        self.by_id.remove(&node.address.id);
        self.counts.0[node.state as usize] -= 1;
        self.untracked.remove(&key);
        // Another node of the host reports them again within minutes.
        self.attributes.drop_reported(&node.address.id.host);
        // Whichever node gets this key next must not pass for one whose token AMs have.
        self.returns.add(key);
    }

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
    /// One that is inactive, for a registration to start from.
    fn new(address: Arc<NodeAddress>, state: NodeState) -> Self {
        Self {
            address,
            state,
            last_seen_ms: 0,
            last_reply: Default::default(),
            orders: Default::default(),
            running: Default::default(),
            backlog: None,
            health_report: Arc::default(),
            health_checked_ms: 0,
            node_utilization: Some(Default::default()),
            containers_utilization: Some(Default::default()),
            rack: Arc::default(),
            label: None,
            capability: Resource::ZERO,
            version: Arc::default(),
            machine: None,
            ip: None,
            is_dismissed: false,
        }
    }

    /// For the next reply.
    pub fn news(&mut self) -> &mut NodeNews {
        self.orders.news.get_or_insert_default()
    }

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
        self.orders.news = None;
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
