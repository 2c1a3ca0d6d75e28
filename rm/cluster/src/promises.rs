//! Passing promises on to the scheduler, which keeps them.

use std::collections::BTreeMap;

use ryarn_scheduler::{AppKey, NodeKey, Promise, SchedulerEvent};

use crate::{ApplicationId, Cluster, NodeId};

/// By application, its nodes and its start in wall time. The scheduler may not know either yet.
pub(crate) type PromisedNodes = BTreeMap<ApplicationId, (Vec<NodeId>, u64)>;

impl Cluster {
    /// Gives an application these nodes, and no others, from `start_ms`. It waits for those that
    /// are not there. A later start on the same node ends its turn.
    pub fn promise_nodes(&mut self, id: ApplicationId, nodes: &[NodeId], start_ms: u64) {
        self.promised_nodes.insert(id, (nodes.to_vec(), start_ms));
        self.renew_promise(id);
    }

    /// Makes an application best-effort work again.
    pub fn end_promise(&mut self, id: ApplicationId) {
        if self.promised_nodes.remove(&id).is_some() {
            self.renew_promise(id);
        }
    }

    /// For the tick, since nodes may have registered.
    pub(crate) fn renew_promises(&mut self) {
        let ids: Vec<_> = self.promised_nodes.keys().copied().collect();
        ids.into_iter().for_each(|id| self.renew_promise(id));
    }

    /// For a node that has just joined. Its first heartbeat comes before the next tick.
    pub(crate) fn renew_promises_of(&mut self, node: NodeKey) {
        let node = &self.nodes.table[node].address.id;
        let promised = self.promised_nodes.iter().filter(|(_, (nodes, _))| nodes.contains(node));
        let ids: Vec<_> = promised.map(|(&id, _)| id).collect();
        ids.into_iter().for_each(|id| self.renew_promise(id));
    }

    /// Tells the scheduler what an application that it has is promised.
    pub(crate) fn pass_on_promise(&mut self, id: ApplicationId, app: AppKey) {
        let promise = self.promised_nodes.get(&id).map(|(nodes, start_ms)| {
            let known = nodes.iter().filter_map(|node| self.nodes.by_id.get(node));
            Promise::Nodes { nodes: known.copied().collect(), start_ms: *start_ms }
        });
        let promise = promise.or(self.join_reservation(id));
        if self.scheduler.ledger().promise_of(app) != promise.as_ref() {
            self.schedule(SchedulerEvent::Promised { app, promise: promise.as_ref() });
        }
    }

    fn renew_promise(&mut self, id: ApplicationId) {
        if let Some(&app) = self.apps.live.get(&id) {
            self.pass_on_promise(id, app);
        }
    }
}
