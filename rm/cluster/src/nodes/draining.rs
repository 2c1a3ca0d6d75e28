//! Graceful decommission: a node gets nothing new, and leaves when its work is done.

use ryarn_scheduler::{Key, NodeKey};

use crate::{ApplicationId, Cluster, NodeId, NodeState, Orders};

#[derive(Debug)]
pub(super) struct Drain {
    /// In steady time.
    since_ms: u64,
    /// `None` is for ever.
    timeout_s: Option<u32>,
    /// Whether the host lists bar the node. If not, the core itself has retired it.
    is_barred: bool,
    /// As of the last heartbeat. It decides the state if the node stays after all.
    is_healthy: bool,
    /// A live application that has run on the node. While that lasts, no other is looked for.
    waits_for: Option<ApplicationId>,
}

impl Cluster {
    /// Drains an active node without a timeout, and then tells it to stop. Refreshing the host lists
    /// does not bring it back, but it may register again.
    pub(crate) fn retire_node(&mut self, key: NodeKey, cause: &str) {
        let state = self.nodes.table[key].state;
        if state.is_active() && state != NodeState::Decommissioning {
            let drain = Drain {
                since_ms: self.clock.now.steady_ms,
                timeout_s: None,
                is_barred: false,
                is_healthy: state == NodeState::Running,
                waits_for: None,
            };
            self.nodes.drains.insert(key, drain);
            self.set_node_state(key, NodeState::Decommissioning, cause.into());
        }
    }

    /// Gives up on a retired node's containers.
    pub(crate) fn end_retirement(&mut self, key: NodeKey, cause: &str) {
        if self.nodes.drains.get(&key).is_some_and(|drain| !drain.is_barred) {
            self.decommission(key, cause);
        }
    }

    /// Takes a draining node back into service.
    pub(crate) fn recommission(&mut self, key: NodeKey) {
        if let Some(drain) = self.nodes.drains.get(&key) {
            let state = if drain.is_healthy { NodeState::Running } else { NodeState::Unhealthy };
            self.set_node_state(key, state, "it is recommissioned".into());
        }
    }

    /// Drains a node that the host lists bar. A new timeout counts from the first refresh.
    pub(super) fn drain_barred(&mut self, key: NodeKey, timeout_s: Option<u32>) {
        self.retire_node(key, "it is excluded, or not included");
        if let Some(drain) = self.nodes.drains.get_mut(&key) {
            if !std::mem::replace(&mut drain.is_barred, true) {
                drain.since_ms = self.clock.now.steady_ms;
            }
            if std::mem::replace(&mut drain.timeout_s, timeout_s) != timeout_s {
                self.nodes.changes.add(key);
            }
        }
    }

    pub(super) fn is_drained_by_lists(&self, key: NodeKey) -> bool {
        self.nodes.drains.get(&key).is_some_and(|drain| drain.is_barred)
    }

    pub(crate) fn decommissioning_timeout_s(&self, key: NodeKey) -> Option<u32> {
        self.nodes.drains.get(&key)?.timeout_s
    }

    pub(crate) fn list_draining_nodes(&self) -> Vec<NodeId> {
        let keys = self.drains_where(|drain| drain.is_barred).into_iter();
        keys.map(|key| self.nodes.table[key].address.id.clone()).collect()
    }

    pub(crate) fn end_draining(&mut self) {
        for key in self.drains_where(|drain| drain.is_barred) {
            self.expel(key);
        }
    }

    pub(crate) fn end_late_drains(&mut self) {
        let now_ms = self.clock.now.steady_ms;
        let is_late = |drain: &Drain| {
            drain.timeout_s.is_some_and(|secs| now_ms - drain.since_ms >= u64::from(secs) * 1000)
        };
        for key in self.drains_where(is_late) {
            self.decommission(key, "its time to drain is up");
        }
    }

    /// After a heartbeat, says whether the node has been decommissioned.
    ///
    /// The ledger decides, not the node's report alone: that lacks a container which is granted and
    /// about to start. Applications count too, since the node may serve their shuffle data.
    #[cold]
    pub(super) fn finish_drain_if_done(&mut self, key: NodeKey, is_healthy: bool) -> bool {
        let Some(drain) = self.nodes.drains.get_mut(&key) else {
            return false;
        };
        drain.is_healthy = is_healthy;
        let node = &self.nodes.table[key];
        if !self.scheduler.ledger().nodes[key].containers.is_empty()
            || !node.running.ids().is_empty()
            // It starts to aggregate an application's logs when it hears of the end.
            || node.orders != Orders::default()
            || drain.waits_for.is_some_and(|id| self.apps.live.contains_key(&id))
        {
            return false;
        }
        drain.waits_for = (self.apps.sessions.iter())
            .find(|(_, session)| session.ran_on.contains(key.index()))
            .map(|(_, session)| session.attempt.application);
        let is_done = drain.waits_for.is_none();
        if is_done {
            self.decommission(key, "it has drained");
        }
        is_done
    }

    /// Ends a drain.
    pub(super) fn decommission(&mut self, key: NodeKey, cause: &str) {
        self.nodes.table[key].is_dismissed = !self.is_drained_by_lists(key);
        self.set_node_state(key, NodeState::Decommissioned, cause.into());
    }

    pub(crate) fn audit_drains(&self) -> Result<(), String> {
        let nodes = self.nodes.table.iter();
        let by_state = nodes.filter(|(_, node)| node.state == NodeState::Decommissioning);
        let scheduled = self.scheduler.ledger().nodes.iter().filter(|(_, node)| node.is_draining());
        let drains = || self.nodes.drains.keys().copied();
        if by_state.map(|(key, _)| key).eq(drains()) && scheduled.map(|(key, _)| key).eq(drains()) {
            return Ok(());
        }
        Err("the draining nodes are not the DECOMMISSIONING ones".into())
    }

    fn drains_where(&self, test: impl Fn(&Drain) -> bool) -> Vec<NodeKey> {
        self.nodes.drains.iter().filter(|(_, drain)| test(drain)).map(|(&key, _)| key).collect()
    }
}
