//! The nodes. As those of `ryarn load`, they spread their heartbeats evenly over the interval.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ryarn_bench::am::{NodeIndex, Place, Size, Topology};
use ryarn_cluster::*;
use ryarn_conf::Settings;
use ryarn_pretend::NodeManager;

use super::{Calls, Manager, World, clients};
use crate::script::Script;

const NEVER: u64 = u64::MAX;

pub struct Nodes {
    pub topology: Arc<Topology>,
    pub interval_ms: u64,
    pub heartbeats: u64,
    managers: Vec<NodeManager<Span>>,
    /// Apart from the rest, so that a round of quiet heartbeats reads little memory.
    beats: Vec<Beat>,
    /// Whose turn it is, and when this round began.
    next: usize,
    round_ms: u64,
    indexes: HashMap<Arc<str>, NodeIndex>,
    hosts: Vec<Arc<str>>,
    racks: Vec<Arc<str>>,
}

struct Beat {
    node: RunningNode,
    /// Its point in each round.
    phase_ms: u64,
    /// From when it has something to report.
    news_ms: u64,
}

/// A container's time on its node.
struct Span {
    start_ms: u64,
    end_ms: u64,
}

impl Nodes {
    pub fn register(
        script: &Script,
        settings: &Settings,
        interval_ms: u64,
        manager: &mut Manager,
    ) -> Result<Self> {
        let count = script.nodes.len();
        let hosts: Vec<Arc<str>> = (1..=count).map(|n| format!("node-{n}").into()).collect();
        let (mut managers, mut beats) = (Vec::new(), Vec::new());
        for (index, (machine, host)) in script.nodes.iter().zip(&hosts).enumerate() {
            let mut node = NodeManager::new(host, &machine.rack, resource(machine.size));
            let reply = manager.request(Caller::Node, node.request())?;
            match RegisterNode::answer(reply).context("a registration got no answer")? {
                NodeAdmission::Admitted { container_key, nm_key, .. } => {
                    node.admitted(container_key, nm_key);
                }
                NodeAdmission::Refused { reason } => bail!("a node is refused: {reason}"),
            }
            beats.push(Beat {
                node: manager.running_node(&node.address.id).context("a node is not running")?,
                phase_ms: (u128::from(interval_ms) * index as u128 / count as u128) as u64,
                news_ms: 0,
            });
            managers.push(node);
        }
        if settings.labels.enabled {
            give_labels(script, &managers, manager)?;
        }
        let places = hosts.iter().zip(&script.nodes);
        let topology = Topology::new(places.map(|(host, it)| (host.to_string(), it.rack.clone())));
        Ok(Self {
            racks: (0..topology.rack_count()).map(|rack| topology.rack_name(rack).into()).collect(),
            topology: Arc::new(topology),
            interval_ms,
            heartbeats: 0,
            managers,
            beats,
            next: 0,
            round_ms: 0,
            indexes: hosts.iter().cloned().zip(0..).collect(),
            hosts,
        })
    }

    /// The time of the next heartbeat.
    #[inline]
    pub fn next_ms(&self) -> u64 {
        self.round_ms + self.beats[self.next].phase_ms
    }

    pub fn index_of(&self, grant: &Grant) -> NodeIndex {
        self.indexes[&*grant.node.id.host]
    }

    /// The name of a place in an ask.
    pub fn name_of(&self, place: Place) -> Option<Arc<str>> {
        match place {
            Place::Node(node) => Some(Arc::clone(&self.hosts[node as usize])),
            Place::Rack(rack) => Some(Arc::clone(&self.racks[rack as usize])),
            Place::Any => None,
        }
    }

    #[inline]
    fn take_turn(&mut self) -> NodeIndex {
        let index = self.next;
        self.heartbeats += 1;
        self.next += 1;
        if self.next == self.beats.len() {
            (self.next, self.round_ms) = (0, self.round_ms + self.interval_ms);
        }
        index as NodeIndex
    }
}

impl World<'_> {
    /// Makes the heartbeats up to `until_ms`, but stops after one that may have changed the agenda.
    pub(super) fn heartbeats(&mut self, until_ms: u64) {
        while self.nodes.next_ms() <= until_ms {
            self.manager.now_ms = self.nodes.next_ms();
            let index = self.nodes.take_turn();
            let beat = &self.nodes.beats[index as usize];
            let orders = match self.manager.now_ms < beat.news_ms && self.calls == Calls::Short {
                true => self.manager.quiet_heartbeat(beat.node),
                false => self.report(index),
            };
            if orders.is_some() || !self.manager.news.is_empty() {
                // The news may be of an AM that starts in the room of those that are killed.
                orders.inspect(|orders| self.obey(index, orders));
                return self.follow_news();
            }
        }
    }

    /// `None` runs until it is stopped.
    pub(super) fn start_container(&mut self, node: NodeIndex, grant: Grant, for_ms: Option<u64>) {
        let now_ms = self.manager.now_ms;
        let queue = self.clients[clients::index(grant.id.application())].queue;
        self.tally.hold(queue, now_ms, grant.size, 1);
        let span = Span { start_ms: now_ms, end_ms: for_ms.map_or(NEVER, |ms| now_ms + ms) };
        self.nodes.managers[node as usize].start(grant, span);
        self.nodes.beats[node as usize].news_ms = 0;
    }

    /// Gives the MB-milliseconds that it has used, if it was running.
    pub(super) fn end_container(
        &mut self,
        node: NodeIndex,
        id: ContainerId,
        exit_status: i32,
    ) -> Option<f64> {
        let (grant, span) = self.nodes.managers[node as usize].end(id, exit_status)?;
        let now_ms = self.manager.now_ms;
        let queue = self.clients[clients::index(id.application())].queue;
        self.tally.hold(queue, now_ms, grant.size, -1);
        self.nodes.beats[node as usize].news_ms = 0;
        Some(grant.size.memory_mb() as f64 * (now_ms - span.start_ms) as f64)
    }

    /// A heartbeat in full.
    fn report(&mut self, index: NodeIndex) -> Option<Arc<Orders>> {
        let (mut over, mut next_end_ms) = (Vec::new(), NEVER);
        for (id, span) in self.nodes.managers[index as usize].running() {
            match span.end_ms <= self.manager.now_ms {
                true => over.push(id),
                false => next_end_ms = next_end_ms.min(span.end_ms),
            }
        }
        for id in over {
            self.end_container(index, id, 0);
        }
        self.nodes.beats[index as usize].news_ms = next_end_ms;
        let node = &mut self.nodes.managers[index as usize];
        match self.manager.request(Caller::Node, node.request()) {
            Ok(Reply::Heartbeat(HeartbeatReply::Normal(reply))) => {
                node.answered(&reply, |_| true);
                reply.orders
            }
            answer => unreachable!("a node that misses no heartbeat was told {answer:?}"),
        }
    }

    fn obey(&mut self, index: NodeIndex, orders: &Orders) {
        self.killed.clear();
        for id in self.nodes.managers[index as usize].doomed(orders) {
            let used = self.end_container(index, id, exit_status::KILLED_BY_RESOURCE_MANAGER);
            self.killed.extend(used.map(|mb_ms| (id, mb_ms)));
        }
        self.nodes.managers[index as usize].forget(orders);
    }
}

/// A history does not say which labels are exclusive. By default all are.
fn give_labels(script: &Script, nodes: &[NodeManager<Span>], manager: &mut Manager) -> Result<()> {
    let labelled = nodes.iter().zip(&script.nodes);
    let nodes: Vec<_> = labelled
        .filter_map(|(node, machine)| Some((node.address.id.clone(), machine.label.clone()?)))
        .collect();
    let names: BTreeSet<_> = nodes.iter().map(|(_, label)| label.clone()).collect();
    if !names.is_empty() {
        let labels = names.into_iter().map(|name| Label { name, is_exclusive: true }).collect();
        manager.ask(AddLabels { labels })?;
        manager.ask(ReplaceLabels { nodes, fail_on_unknown_nodes: true })?;
    }
    Ok(())
}

pub fn resource(size: Size) -> Resource {
    Resource::new(size.memory_mb.into(), size.vcores.into())
}
