//! The promises to nodes: no room is granted twice, and what is over is cleared away.

use std::collections::BTreeSet;

use ryarn_cluster::{
    ApplicationId, ContainerId, Heartbeat, NodeId, NodeInstructions, RegisterNode, Resource,
};

use super::{Auditor, Held, Verdict};

/// A node, as one term has seen it.
#[derive(Default)]
pub(super) struct Node {
    pub joined_ms: u64,
    heard_ms: u64,
    response_id: i32,
    /// Whether it has been told to register again, or has left.
    is_dropped: bool,
    /// The containers that have a claim on its room.
    occupants: BTreeSet<ContainerId>,
    running: BTreeSet<ContainerId>,
    /// Those that have ended, or that it has been ordered to kill.
    doomed: BTreeSet<ContainerId>,
    /// Those that it has been allowed to forget.
    pub forgotten: BTreeSet<ContainerId>,
    /// The ends that came with its registration, which may wait for its next heartbeat.
    backlog: Vec<ContainerId>,
    /// Those that it has reported, and has not been told to finish.
    applications: BTreeSet<ApplicationId>,
}

impl Auditor<'_> {
    pub(super) fn node_index(&self, id: &NodeId) -> usize {
        let index = self.scenario.nodes.iter().position(|node| node.host == id.host);
        index.expect("every node is one of the scenario's")
    }

    pub(super) fn node_registered(&mut self, call: &RegisterNode) {
        let (index, now_ms) = (self.node_index(&call.address.id), self.now_ms);
        let running: BTreeSet<_> = call.running.iter().map(|container| container.id).collect();
        let adopts = !self.term.nodes.contains_key(&index)
            && call.health.is_healthy
            && self.scenario.is_work_preserving;
        self.let_end(index, |id| !adopts || !running.contains(id));
        for &id in running.iter().filter(|_| adopts) {
            self.tally.adoptions += 1;
            self.term
                .held
                .insert(id, Held { since_ms: now_ms, until_ms: now_ms, is_adopted: true });
            self.note_adoption(id);
            self.note_held_again(id);
        }
        self.note_running(&running);
        self.note_reported_sizes(call, adopts);
        let node =
            self.term.nodes.entry(index).or_insert(Node { joined_ms: now_ms, ..Node::default() });
        // A node that was in good standing has had its orders, and their room may be granted.
        let is_ordered = |id: &&ContainerId| !node.is_dropped && node.doomed.contains(id);
        node.occupants = running.iter().filter(|id| !is_ordered(id)).copied().collect();
        node.backlog = call.completed.iter().map(|completion| completion.id).collect();
        node.applications = call.applications.iter().copied().collect();
        (node.running, node.heard_ms, node.response_id, node.is_dropped) =
            (running, now_ms, 0, false);
    }

    pub(super) fn node_dropped(&mut self, id: &NodeId) {
        let index = self.node_index(id);
        if let Some(node) = self.term.nodes.get_mut(&index) {
            node.is_dropped = true;
            self.let_end(index, |_| true);
        }
    }

    pub(super) fn heartbeat(&mut self, beat: &Heartbeat, reply: &NodeInstructions) -> Verdict {
        let index = self.node_index(&beat.node);
        let node = self.term.nodes.get_mut(&index);
        let node = node.ok_or_else(|| format!("{} is served without registering", beat.node))?;
        node.heard_ms = self.now_ms;
        if std::mem::replace(&mut node.response_id, reply.response_id) == reply.response_id {
            return Ok(());
        }
        let orders = reply.orders.as_deref().cloned().unwrap_or_default();
        let running: BTreeSet<_> = beat.running.ids().iter().copied().collect();
        let mut reported = std::mem::take(&mut node.backlog);
        reported.extend(beat.completed.iter().map(|completion| completion.id));
        let ended: BTreeSet<_> =
            node.running.difference(&running).chain(&reported).copied().collect();
        node.doomed.extend(ended.iter().chain(&orders.kill_containers));
        node.forgotten.extend(&orders.forget_containers);
        node.occupants.retain(|id| !ended.contains(id) && !orders.kill_containers.contains(id));
        node.applications.extend(running.difference(&node.running).map(|id| id.application()));
        node.applications.retain(|id| !orders.finish_applications.contains(id));
        for id in running.iter().filter(|id| !node.doomed.contains(id)) {
            self.term.held.entry(*id).and_modify(|held| held.until_ms = self.now_ms);
        }
        node.running.clone_from(&running);
        self.note_running(&running);
        self.note_increases(beat);
        self.let_end(index, |id| !beat.health.is_healthy || ended.contains(id));
        let held = |id: &&ContainerId| self.term.held.contains_key(id);
        reported.extend(ended.iter().chain(&orders.kill_containers).filter(held));
        reported.into_iter().for_each(|id| self.owe_end(id));
        orders.finish_applications.iter().for_each(|&id| self.finished_on_node(id));
        Ok(())
    }

    pub(super) fn take_room(&mut self, index: usize, id: ContainerId) -> Verdict {
        let (spec, counts_vcores) = (&self.scenario.nodes[index], self.site().counts_vcores);
        let node = self.term.nodes.get_mut(&index);
        let node =
            node.ok_or_else(|| format!("{id} is on {}, which has not registered", spec.host))?;
        node.occupants.insert(id);
        let used: Resource =
            node.occupants.iter().map(|id| self.granted[id].size_at(self.now_ms)).sum();
        if used.memory_mb() > spec.capability.memory_mb()
            || counts_vcores && !used.fits_in(spec.capability)
        {
            let occupants: Vec<_> = node.occupants.iter().map(ToString::to_string).collect();
            return Err(format!(
                "{id} is granted room that {} lacks: it has {occupants:?}",
                spec.host
            ));
        }
        Ok(())
    }

    /// Whether a node may have expired.
    pub(super) fn is_silent(&self, index: usize) -> bool {
        let node = self.term.nodes.get(&index);
        node.is_some_and(|node| self.now_ms - node.heard_ms >= self.settings().nodes.expiry_ms)
    }

    /// The next term must not be blamed for what this one was right to end.
    pub(super) fn note_silences(&mut self) {
        for index in 0..self.scenario.nodes.len() {
            if self.is_silent(index) {
                self.let_end(index, |_| true);
            }
        }
    }

    pub(super) fn check_nodes_clean(&self) -> Verdict {
        for (&index, node) in &self.term.nodes {
            let host = &self.scenario.nodes[index].host;
            if let Some(id) = node.running.first() {
                return Err(format!("every job has ended, but {host} still runs {id}"));
            }
            if let Some(id) = node.applications.first() {
                return Err(format!("{host} was never told that {id} has ended"));
            }
        }
        Ok(())
    }

    fn note_running(&mut self, running: &BTreeSet<ContainerId>) {
        for id in running {
            self.granted
                .get_mut(id)
                .map(|granted| granted.first_seen_ms.get_or_insert(self.now_ms));
        }
    }

    fn let_end(&mut self, node: usize, which: impl Fn(&ContainerId) -> bool) {
        let on_node =
            self.granted.iter_mut().filter(|(_, granted)| granted.node == node && !granted.may_end);
        on_node.for_each(|(id, granted)| granted.may_end = which(id));
    }
}
