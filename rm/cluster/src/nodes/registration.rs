//! Nodes joining, leaving and changing state.

use std::sync::Arc;

use ryarn_scheduler::{Adoption, NodeKey, NodeSpec, SchedulerEvent};

use super::{MOST_NODES, Node};
use crate::{
    Cluster, KeyKind, NodeAdmission, NodeState, Notice, RegisterNode, RunningSet, UnregisterNode,
};

impl Cluster {
    pub(crate) fn register_node(&mut self, mut call: RegisterNode) -> NodeAdmission {
        let known = self.nodes.by_id.get(&call.address.id).copied();
        let size = self.configured_size(&call.address.id, *call.capability);
        size.inspect(|&size| *call.capability = size);
        let checked = self.check_admission(&call, known);
        if let Err(reason) = checked.and_then(|()| self.check_node(&call, known.is_some())) {
            return NodeAdmission::Refused { reason };
        }
        let state = match known.map(|key| self.nodes.table[key].state) {
            Some(NodeState::Decommissioning) => NodeState::Decommissioning,
            _ if call.health.is_healthy => NodeState::Running,
            _ => NodeState::Unhealthy,
        };
        let key = known.unwrap_or_else(|| self.add_node(&call));
        let node = &self.nodes.table[key];
        // A node that runs no application has restarted, and its containers are gone.
        let keeps_containers = node.state.is_active() && !call.applications.is_empty();
        if node.state.is_active() && !keeps_containers {
            self.set_node_state(key, NodeState::Rebooted, "it registered again".into());
        }
        let node = &mut self.nodes.table[key];
        let is_resized = node.state.holds_containers() && node.capability != *call.capability;
        node.address = call.address;
        node.capability = *call.capability;
        (node.ip, node.version, node.is_dismissed) = (call.about.ip, call.about.version, false);
        node.machine = call.about.machine;
        node.last_seen_ms = self.clock.now.steady_ms;
        node.last_reply = Default::default();
        // A node repeats its applications at each registration.
        node.orders.finish_applications.clear();
        node.health_report = call.health.report.into();
        node.health_checked_ms = call.health.checked_ms;
        if !keeps_containers {
            node.rack = call.rack;
        }
        if size.is_some() {
            node.news().size = size;
        } else if let Some(news) = &mut node.orders.news {
            // What it registers with counts, not what it has yet to hear.
            news.size = None;
        }
        if let Some(traits) = call.about.traits {
            self.take_traits(key, *traits);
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
            self.compare_versions(key, &call.running);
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
        // A registration's answer has no place for signals.
        let mut news = self.nodes.table[key].orders.news.take();
        if let Some(news) = news.as_mut().filter(|news| !news.signals.is_empty()) {
            self.nodes.table[key].news().signals = std::mem::take(&mut news.signals);
        }
        let current = |kind| self.keys.of(kind).current;
        NodeAdmission::Admitted {
            container_key: current(KeyKind::Container),
            nm_key: current(KeyKind::Nm),
            news,
        }
    }

    pub(crate) fn unregister_node(&mut self, call: &UnregisterNode) {
        if let Some(key) = self.nodes.active(&call.node) {
            self.set_node_state(key, NodeState::Shutdown, "it unregistered".into());
        }
    }

    pub(crate) fn set_node_state(&mut self, key: NodeKey, state: NodeState, cause: Arc<str>) {
        self.change_node_state(key, state, cause, &[]);
    }

    /// The scheduler has a node exactly while it can hold containers.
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
        self.note_tracking(key);
        if before == NodeState::Decommissioning {
            self.nodes.drains.remove(&key);
        }
        if !state.holds_containers() {
            if before.holds_containers() {
                self.nodes.overcommit.forget(key);
                self.schedule(SchedulerEvent::NodeRemoved { node: key });
            }
            return;
        }
        if !before.holds_containers() {
            self.schedule(SchedulerEvent::NodeAdded { node: key, spec, containers });
            self.renew_promises_of(key);
        }
        let is_draining = state == NodeState::Decommissioning;
        if is_draining || before == NodeState::Decommissioning {
            self.schedule(SchedulerEvent::NodeDraining { node: key, is_draining });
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
        if self.nodes.counts.active() as usize == self.nodes.by_id.len() {
            return false;
        }
        for key in self.nodes.table.keys() {
            if !self.nodes.table[key].state.is_active() {
                self.nodes.remove(key);
            }
        }
        true
    }

    /// Enters a new node as inactive, for its registration to start from.
    fn add_node(&mut self, call: &RegisterNode) -> NodeKey {
        self.unlist_excluded_host(&call.address.id.host, call.about.ip);
        let label = self.nodes.labels.of(&call.address.id);
        self.nodes.add(Node { label, ..Node::new(Arc::clone(&call.address), NodeState::Shutdown) })
    }
}
