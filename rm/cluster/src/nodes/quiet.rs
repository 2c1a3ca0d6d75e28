//! A short cut for a driver in virtual time, nearly all of whose events are heartbeats without news.

use std::sync::Arc;

use ryarn_scheduler::NodeKey;

use crate::{Cluster, NodeId, NodeState, Orders};

/// A node that has been looked up. It holds for as long as the node is running.
#[derive(Clone, Copy, Debug)]
pub struct RunningNode(NodeKey);

impl Cluster {
    /// The node with this id, if it is running.
    pub fn running_node(&self, id: &NodeId) -> Option<RunningNode> {
        let is_running = |&key: &NodeKey| self.nodes.table[key].state == NodeState::Running;
        self.nodes.active(id).filter(is_running).map(RunningNode)
    }

    /// Does what a heartbeat does that says the same as the node's last, without a message and
    /// without allocating. It takes no response id, and brings neither keys nor container updates.
    pub fn quiet_heartbeat(&mut self, wall_ms: u64, node: RunningNode) -> Option<Arc<Orders>> {
        self.clock.advance(wall_ms);
        self.end_wait_if_due();
        self.nodes.table[node.0].last_seen_ms = self.clock.now.steady_ms;
        self.schedule_heartbeat(node.0, &[], &mut []);
        let orders = self.nodes.table[node.0].take_orders();
        self.resume_stored();
        orders
    }
}
