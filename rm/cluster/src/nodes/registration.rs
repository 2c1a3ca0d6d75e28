//! Nodes joining, leaving and changing state.

use std::sync::Arc;

use ryarn_scheduler::{Adoption, Key, NodeKey, NodeSpec, SchedulerEvent};

use super::Node;
use crate::{
    Cluster, KeyKind, NodeAdmission, NodeState, Notice, RegisterNode, RunningSet, UnregisterNode,
};

/// The most nodes that are remembered. At this many, the inactive ones are forgotten.
const MOST_NODES: usize = 500_000;

impl Cluster {
    pub(crate) fn register_node(&mut self, call: RegisterNode) -> NodeAdmission {
        let known = self.nodes.by_id.get(&call.address.id).copied();
        if let Err(reason) = self.check_node(&call, known.is_some()) {
            return NodeAdmission::Refused { reason };
        }
        let state = if call.health.is_healthy { NodeState::Running } else { NodeState::Unhealthy };
        let key = known.unwrap_or_else(|| self.add_node(&call));
        let node = &self.nodes.table[key];
        // A node that runs no application has restarted, and its containers are gone.
        let keeps_containers = node.state.is_active() && !call.applications.is_empty();
        if node.state.is_active() && !keeps_containers {
            self.set_node_state(key, NodeState::Rebooted, "it registered again".into());
        }
        let node = &mut self.nodes.table[key];
        let is_resized = node.state == NodeState::Running && node.capability != *call.capability;
        node.address = call.address;
        node.capability = *call.capability;
        node.last_seen_ms = self.clock.now.steady_ms;
        node.last_reply = Default::default();
        // A node repeats its applications at each registration.
        node.orders.finish_applications.clear();
        node.health_report = call.health.report.into();
        node.health_checked_ms = call.health.checked_ms;
        if !keeps_containers {
            node.rack = call.rack;
        }
        if is_resized {
            self.schedule(SchedulerEvent::NodeResourceUpdate {
                node: key,
                total: *call.capability,
            });
        }
        // A known node's containers are in the ledger, or their AMs were told that they are gone.
        let adopts = known.is_none() && state == NodeState::Running;
        let adoptions = if adopts { self.adoptions(&call.running) } else { Vec::new() };
        self.change_node_state(key, state, "it registered".into(), &adoptions);
        self.withhold_strays(key, &call.running);
        self.note_adoptions(&adoptions);
        let mut completed = call.completed;
        self.settle_earlier_ams(key, &call.applications, &completed);
        self.pass_on_earlier_completions(key, &mut completed);
        self.nodes.table[key].backlog = Some(completed);
        if known.is_some() {
            self.nodes.returns.add(key);
        } else {
            // So that one which the first heartbeat lacks is seen to have vanished.
            let adopted = adoptions.iter().map(|adoption| adoption.id).collect();
            self.nodes.table[key].running = RunningSet::new(adopted);
        }
        for application in call.applications {
            self.application_seen_on(key, application);
        }
        self.note_log_reports(key, &call.log_reports);
        self.node_joined(key);
        let current = |kind| self.keys.of(kind).current;
        NodeAdmission::Admitted {
            container_key: current(KeyKind::Container),
            nm_key: current(KeyKind::Nm),
        }
    }

    pub(crate) fn unregister_node(&mut self, call: &UnregisterNode) {
        if let Some(&key) = self.nodes.by_id.get(&call.node)
            && self.nodes.table[key].state.is_active()
        {
            self.set_node_state(key, NodeState::Shutdown, "it unregistered".into());
        }
    }

    pub(crate) fn set_node_state(&mut self, key: NodeKey, state: NodeState, cause: Arc<str>) {
        self.change_node_state(key, state, cause, &[]);
    }

    /// The scheduler has a node exactly while it is RUNNING.
    fn change_node_state(
        &mut self,
        key: NodeKey,
        state: NodeState,
        cause: Arc<str>,
        containers: &[Adoption],
    ) {
        let node = &mut self.nodes.table[key];
        let before = std::mem::replace(&mut node.state, state);
        if before == state {
            return;
        }
        if !state.is_active() {
            (node.orders, node.last_reply, node.running, node.backlog) = Default::default();
            self.inheritance.known_nodes.note_departure();
        }
        let address = Arc::clone(&node.address);
        let with_port = self.settings.scheduler.include_port_in_node_name;
        let name = if with_port { &address.address } else { &address.id.host }.as_str().into();
        let spec = NodeSpec {
            name,
            rack: Arc::clone(&node.rack),
            total: node.capability,
            label: node.label.clone().unwrap_or_default(),
        };
        self.nodes.counts.0[before as usize] -= 1;
        self.nodes.counts.0[state as usize] += 1;
        self.nodes.changes.add(key);
        self.notify(Notice::Node { address, state, cause });
        if state == NodeState::Running {
            self.schedule(SchedulerEvent::NodeAdded { node: key, spec, containers });
        } else if before == NodeState::Running {
            self.schedule(SchedulerEvent::NodeRemoved { node: key });
        }
    }

    fn check_node(&mut self, call: &RegisterNode, is_known: bool) -> Result<(), String> {
        let (capability, minimum) = (*call.capability, self.settings.scheduler.minimum_allocation);
        if capability.memory_mb() < minimum.memory_mb() || capability.vcores() < minimum.vcores() {
            let [has, needs] =
                [capability, minimum].map(|r| self.settings.resource_types.format(r));
            return Err(format!(
                "{} has {has}, less than the minimum allocation {needs}",
                call.address.id
            ));
        }
        if !is_known && self.nodes.by_id.len() >= MOST_NODES && !self.forget_inactive_nodes() {
            return Err(format!("the cluster already has {MOST_NODES} nodes"));
        }
        Ok(())
    }

    /// Says whether there were any.
    fn forget_inactive_nodes(&mut self) -> bool {
        let active =
            [NodeState::Running, NodeState::Unhealthy].map(|state| self.nodes.counts.of(state));
        if active.iter().sum::<u32>() as usize == self.nodes.by_id.len() {
            return false;
        }
        for key in self.nodes.table.keys() {
            if !self.nodes.table[key].state.is_active() {
                let node = self.nodes.table.remove(key);
                self.nodes.by_id.remove(&node.address.id);
                self.nodes.counts.0[node.state as usize] -= 1;
                // Whichever node gets this key next must not pass for one whose token AMs have.
                self.nodes.returns.add(key);
            }
        }
        true
    }

    /// Enters a new node as inactive, for its registration to start from.
    fn add_node(&mut self, call: &RegisterNode) -> NodeKey {
        let key = self.nodes.table.add(Node {
            address: Arc::clone(&call.address),
            state: NodeState::Shutdown,
            last_seen_ms: 0,
            last_reply: Default::default(),
            orders: Default::default(),
            running: Default::default(),
            backlog: None,
            health_report: Arc::default(),
            health_checked_ms: 0,
            node_utilization: Some(Default::default()),
            containers_utilization: Some(Default::default()),
            rack: Arc::clone(&call.rack),
            label: self.nodes.labels.of(&call.address.id),
            capability: *call.capability,
        });
        debug_assert!(key.index() < MOST_NODES);
        self.nodes.by_id.insert(call.address.id.clone(), key);
        self.nodes.counts.0[NodeState::Shutdown as usize] += 1;
        key
    }
}
