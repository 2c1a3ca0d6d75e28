//! A node's heartbeat.

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_scheduler::{Key, NodeKey};

use crate::{
    ApplicationId, Cluster, Completion, ContainerId, Heartbeat, HeartbeatReply, KeyKind,
    NodeInstructions, NodeState, NodeTraits, RunningSet, diagnostics, exit_status,
    next_response_id,
};

impl Cluster {
    pub(crate) fn heartbeat(&mut self, beat: Heartbeat) -> HeartbeatReply {
        let Some(key) = self.nodes.active(&beat.node) else {
            return self.turn_away(&beat.node);
        };
        if let Some(news) = &beat.container_news {
            self.take_container_news(key, news);
        }
        let node = &mut self.nodes.table[key];
        node.last_seen_ms = self.clock.now.steady_ms;
        let expected = node.last_reply.response_id;
        if next_response_id(beat.response_id) == expected {
            return HeartbeatReply::Normal(node.last_reply.clone());
        }
        if beat.response_id != expected {
            let reason =
                format!("its heartbeat has response id {}, not {expected}", beat.response_id);
            self.set_node_state(key, NodeState::Rebooted, reason.as_str().into());
            return HeartbeatReply::Resync { reason };
        }
        node.node_utilization = beat.node_utilization;
        node.containers_utilization = beat.containers_utilization;
        node.health_checked_ms = beat.health.checked_ms;
        if *node.health_report != *beat.health.report {
            node.health_report = beat.health.report.into();
        }
        let state = if beat.health.is_healthy { NodeState::Running } else { NodeState::Unhealthy };
        let is_draining = node.state == NodeState::Decommissioning;
        if node.state != state && !is_draining {
            let cause = Arc::clone(&node.health_report);
            self.set_node_state(key, state, cause);
        }
        self.apply_containers(key, beat.running, beat.completed);
        self.note_log_reports(key, &beat.log_reports);
        if is_draining && self.finish_drain_if_done(key, beat.health.is_healthy) {
            return self.turn_away(&beat.node);
        }
        if let Some(traits) = beat.traits {
            self.take_traits(key, *traits);
        }
        self.order_updates(key);

        let unknown_key =
            |kind, known| Some(self.keys.of(kind).newest()).filter(|key| Some(key.id) != known);
        let node = &mut self.nodes.table[key];
        node.orders.finish_applications.sort_unstable();
        node.orders.finish_applications.dedup();
        node.last_reply = NodeInstructions {
            response_id: next_response_id(expected),
            queue_limit: self.scheduler.ledger().queue_limit(),
            orders: node.take_orders(),
            container_key: unknown_key(KeyKind::Container, beat.container_key_id),
            nm_key: unknown_key(KeyKind::Nm, beat.nm_key_id),
        };
        HeartbeatReply::Normal(node.last_reply.clone())
    }

    /// Takes the labels and attributes that a node reports, and has it told how that went.
    #[cold]
    pub(super) fn take_traits(&mut self, key: NodeKey, traits: NodeTraits) {
        if let Some(labels) = traits.labels.filter(|_| self.settings.labels.is_distributed) {
            let verdict = self.take_reported_labels(key, &labels);
            self.nodes.table[key].news().labels = Some(verdict);
        }
        if let Some(attributes) = traits.attributes {
            let node = &mut self.nodes.table[key];
            let verdict = self.nodes.attributes.take_reported(&node.address.id.host, attributes);
            node.news().attributes = Some(verdict);
        }
    }

    /// Works out what is new among a node's containers, and has the scheduler fill the node.
    fn apply_containers(
        &mut self,
        key: NodeKey,
        running: RunningSet,
        mut completed: Vec<Completion>,
    ) {
        let mut launched = std::mem::take(&mut self.nodes.launched_ids);
        launched.clear();
        let node = &mut self.nodes.table[key];
        let backlog = node.backlog.take();
        let follows_registration = backlog.is_some();
        if follows_registration || !running.is_same_as(&node.running) {
            match backlog {
                Some(_) => launched.extend(running.ids()),
                None => launched.extend(running.without(&node.running)),
            }
            completed.extend(backlog.into_iter().flatten());
            add_vanished(&mut completed, node.running.without(&running));
            node.running = running;
        }
        let is_usable = node.state.holds_containers();
        if follows_registration {
            self.drop_repeated_ends(key, &mut completed);
        }
        if self.settings.applications.log_aggregation.enabled {
            let seen =
                launched.iter().copied().chain(completed.iter().map(|completion| completion.id));
            seen.for_each(|id| self.expect_logs_from(key, id.application()));
        }
        self.pass_on_earlier_completions(key, &mut completed);
        if is_usable {
            self.schedule_heartbeat(key, &launched, &mut completed);
        } else {
            launched.iter().for_each(|&id| self.kill_stray(key, id));
            completed.iter().for_each(|completion| self.unknown_completion(key, completion.id));
        }
        self.nodes.launched_ids = launched;
    }

    /// A node that has registered reports again the ends that it may not forget yet. Those that are
    /// on their way to an AM must stay so, or a restart could lose them.
    fn drop_repeated_ends(&self, key: NodeKey, completed: &mut Vec<Completion>) {
        let applications: BTreeSet<_> = completed.iter().map(|end| end.id.application()).collect();
        let sessions = applications.iter().filter_map(|id| self.apps.live.get(id));
        let under_way: BTreeSet<_> =
            sessions.flat_map(|&app| self.apps.sessions[app].unconfirmed_from(key)).collect();
        completed.retain(|end| !under_way.contains(&end.id));
    }

    /// A node runs a container that nobody holds.
    pub(crate) fn kill_stray(&mut self, node: NodeKey, id: ContainerId) {
        // The order may be there already, if the container was released since the last heartbeat.
        // A second one does no harm, and looking for the first would be quadratic.
        if let Some(orders) = self.nodes.orders(node) {
            orders.kill_containers.push(id);
        }
        self.application_seen_on(node, id.application());
    }

    /// A node reports the end of a container that has left the ledger, or was never in it.
    pub(crate) fn unknown_completion(&mut self, node: NodeKey, id: ContainerId) {
        // After a failed heartbeat a node reports its ends twice. The AM may not have seen them yet.
        let session = self.apps.live.get(&id.application()).map(|&app| &self.apps.sessions[app]);
        if session.is_some_and(|session| session.unconfirmed_from(node).any(|other| other == id)) {
            return;
        }
        self.nodes.forget(Some(node), id);
        if !self.apps.live.contains_key(&id.application()) {
            self.application_seen_on(node, id.application());
        }
    }

    /// Makes sure that the node hears of the application's end, be that past or to come.
    pub(crate) fn application_seen_on(&mut self, node: NodeKey, id: ApplicationId) {
        if let Some(&app) = self.apps.live.get(&id) {
            self.apps.sessions[app].ran_on.grow_and_insert(node.index());
        } else if let Some(orders) = self.nodes.orders(node)
            && orders.finish_applications.last() != Some(&id)
        {
            orders.finish_applications.push(id);
        }
    }
}

/// Ends the containers that are no longer reported as running, and were not reported as complete.
fn add_vanished(completed: &mut Vec<Completion>, gone: impl Iterator<Item = ContainerId>) {
    completed.sort_by_key(|completion| completion.id);
    completed.dedup_by_key(|completion| completion.id);
    let reported = completed.len();
    for id in gone {
        if completed[..reported].binary_search_by_key(&id, |completion| completion.id).is_err() {
            let diagnostics = diagnostics::VANISHED.into();
            completed.push(Completion { id, exit_status: exit_status::ABORTED, diagnostics });
        }
    }
}
