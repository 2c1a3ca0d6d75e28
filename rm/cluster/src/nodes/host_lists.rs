//! The include and exclude lists: who may join, who must leave, and who is forgotten.

use std::net::IpAddr;
use std::sync::Arc;

use ryarn_scheduler::NodeKey;

use super::{MOST_NODES, Node};
use crate::{Cluster, HeartbeatReply, NodeAddress, NodeId, NodeState, RefreshNodes, RegisterNode};

/// The port of the entry for an excluded host on which no node is known, as in YARN.
const NO_PORT: i32 = -1;
const BARRED: &str =
    "excluded, or not included (yarn.resourcemanager.nodes.include-path, .exclude-path)";

impl Cluster {
    pub(crate) fn refresh_nodes(&mut self, call: RefreshNodes) {
        let lists = &mut Arc::make_mut(&mut self.settings).nodes;
        (lists.include, lists.exclude) = (call.include, call.exclude);
        for key in self.nodes.table.keys() {
            let node = &self.nodes.table[key];
            match (node.state.is_active(), self.admits(&node.address.id, node.ip)) {
                (false, _) => self.note_tracking(key),
                (true, true) if self.is_drained_by_lists(key) => self.recommission(key),
                (true, true) => {}
                (true, false) => match call.drain_timeout_s {
                    Some(timeout_s) => {
                        let timeout_s = self.own_timeout_s(node).unwrap_or(timeout_s);
                        self.drain_barred(key, timeout_s.try_into().ok());
                    }
                    None => self.expel(key),
                },
            }
        }
    }

    /// Shows the excluded hosts as decommissioned from the start.
    pub(crate) fn list_excluded_hosts(&mut self) {
        for host in self.settings.nodes.exclude.keys().take(MOST_NODES / 2) {
            let id = NodeId { host: host.clone(), port: NO_PORT };
            let [address, http_address, token_service] = [(); 3].map(|()| id.to_string());
            let address = Arc::new(NodeAddress { id, address, http_address, token_service });
            let node = Node::new(address, NodeState::Decommissioned);
            self.nodes.add(Node { version: "unknown".into(), ..node });
        }
    }

    /// A node on the host takes the place of its entry.
    pub(super) fn unlist_excluded_host(&mut self, host: &str, ip: Option<IpAddr>) {
        if self.nodes.counts.of(NodeState::Decommissioned) == 0 {
            return;
        }
        for host in ip.map(|ip| ip.to_string()).into_iter().chain([host.to_owned()]) {
            if let Some(&key) = self.nodes.by_id.get(&NodeId { host, port: NO_PORT }) {
                self.nodes.remove(key);
            }
        }
    }

    /// A draining node may come back only with work to finish.
    pub(super) fn check_admission(
        &mut self,
        call: &RegisterNode,
        known: Option<NodeKey>,
    ) -> Result<(), String> {
        let id = &call.address.id;
        match known.filter(|&key| self.nodes.table[key].state == NodeState::Decommissioning) {
            Some(key) if call.applications.is_empty() => {
                self.decommission(key, "it restarted while draining");
                Err(format!("{id} is decommissioned"))
            }
            None if !self.admits(id, call.about.ip) => Err(format!("{} is {BARRED}", id.host)),
            _ => Ok(()),
        }
    }

    /// The answer to the heartbeat of a node that is not active.
    #[cold]
    pub(super) fn turn_away(&self, id: &NodeId) -> HeartbeatReply {
        let known = self.nodes.by_id.get(id).map(|&key| &self.nodes.table[key]);
        // A stranger's address is looked up when it registers.
        let is_barred = match known {
            Some(node) => !self.admits(id, node.ip),
            None => self.settings.nodes.exclude.contains_key(&id.host),
        };
        if is_barred {
            HeartbeatReply::Shutdown { reason: format!("{} is {BARRED}", id.host) }
        } else if known.is_some_and(|node| node.is_dismissed) {
            HeartbeatReply::Shutdown { reason: format!("{id} is decommissioned") }
        } else {
            HeartbeatReply::Resync { reason: format!("{id} is not registered") }
        }
    }

    /// Ends a barred node's service, and its containers, at once.
    pub(super) fn expel(&mut self, key: NodeKey) {
        match self.is_untracked(&self.nodes.table[key]) {
            true => self.set_node_state(key, NodeState::Shutdown, "it is not included".into()),
            false => self.set_node_state(key, NodeState::Decommissioned, "it is excluded".into()),
        }
    }

    /// Starts or stops the time after which a node is forgotten.
    pub(super) fn note_tracking(&mut self, key: NodeKey) {
        let node = &self.nodes.table[key];
        if !node.state.is_active() && self.is_untracked(node) {
            self.nodes.untracked.entry(key).or_insert(self.clock.now.steady_ms);
        } else {
            self.nodes.untracked.remove(&key);
        }
    }

    pub(crate) fn forget_untracked_nodes(&mut self) {
        let (now_ms, timeout_ms) =
            (self.clock.now.steady_ms, self.settings.nodes.untracked_timeout_ms);
        let due =
            self.nodes.untracked.iter().filter(|(_, since_ms)| now_ms - **since_ms > timeout_ms);
        for key in due.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.nodes.remove(key);
        }
    }

    fn admits(&self, id: &NodeId, ip: Option<IpAddr>) -> bool {
        self.settings.nodes.allows(&id.host, ip.map(|ip| ip.to_string()).as_deref())
    }

    fn is_untracked(&self, node: &Node) -> bool {
        let ip = node.ip.map(|ip| ip.to_string());
        self.settings.nodes.is_untracked(&node.address.id.host, ip.as_deref())
    }

    fn own_timeout_s(&self, node: &Node) -> Option<i32> {
        let of = |name: &str| *self.settings.nodes.exclude.get(name)?;
        of(&node.address.id.host).or_else(|| of(&node.ip?.to_string()))
    }
}
