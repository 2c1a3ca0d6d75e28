//! NodeManagers, which behave as Hadoop's do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_cluster::*;

use super::manager::epoch_of;
use super::network::Peer;
use super::{Answer, Step, World};
use crate::{NodeSpec, NodeTrouble};

const HEARTBEAT_MS: u64 = 1000;
/// The diagnostics of every end that a node reports.
pub(crate) const NODES_WORDS: &str = "it ended on its node";

pub(super) struct Node {
    address: Arc<NodeAddress>,
    trouble: Option<NodeTrouble>,
    /// That of the last reply; `None` while it has to register.
    response_id: Option<i32>,
    /// The activation whose tokens it accepts.
    epoch: Option<i64>,
    /// The ids of its container key and its NM key.
    key_ids: [Option<i32>; 2],
    applications: BTreeSet<ApplicationId>,
    running: BTreeMap<ContainerId, Grant>,
    /// Until it may forget them, each with whether a heartbeat has carried it.
    completed: BTreeMap<ContainerId, (i32, bool)>,
}

/// A request to start a container.
pub(super) struct Start {
    pub node: usize,
    pub grant: Grant,
    pub token_expiry_ms: u64,
    pub process: Process,
}

pub(super) enum Process {
    Master { key_id: i32 },
    Task { master: usize, duration_ms: u64 },
}

impl World<'_> {
    pub(super) fn node_for(&self, grant: &Grant) -> usize {
        let index = self.nodes.iter().position(|node| node.address.id == grant.node.id);
        index.expect("a container is granted on a node that has registered")
    }

    pub(super) fn node_acts(&mut self, index: usize) {
        let node = &self.nodes[index];
        let request: Request = match node.response_id {
            Some(response_id) => node.heartbeat(response_id).into(),
            None => node.registration(&self.scenario.nodes[index]).into(),
        };
        self.call(Peer::Node(index), Caller::Node, request);
    }

    pub(super) fn node_hears(&mut self, index: usize, request: Request, answer: Answer) {
        let node = &mut self.nodes[index];
        let pause_ms = match (request, answer) {
            (Request::UnregisterNode(_), _) => return,
            (
                _,
                Ok(Reply::NodeAdmission(NodeAdmission::Admitted { container_key, nm_key, .. })),
            ) => {
                node.response_id = Some(0);
                node.epoch = Some(epoch_of(container_key));
                node.key_ids = [container_key, nm_key].map(|key| Some(key.id));
                0
            }
            (Request::Heartbeat(beat), Ok(Reply::Heartbeat(HeartbeatReply::Normal(reply)))) => {
                node.note_reply(&beat, &reply);
                reply.orders.inspect(|orders| self.obey(index, orders));
                HEARTBEAT_MS
            }
            (_, Ok(Reply::Heartbeat(HeartbeatReply::Resync { .. }))) => {
                node.response_id = None;
                if !self.scenario.is_work_preserving {
                    self.end_containers(index, exit_status::KILLED_BY_RESOURCE_MANAGER, |_| true);
                }
                0
            }
            (request, answer) => return self.fail(format!("{request:?} got {answer:?}")),
        };
        self.pause(Peer::Node(index), pause_ms);
    }

    pub(super) fn start_container(
        &mut self,
        Start { node: index, grant, token_expiry_ms, process }: Start,
    ) {
        let (wall_ms, node, id) = (self.wall_ms(), &mut self.nodes[index], grant.id);
        let is_accepted = matches!(node.trouble, None | Some(NodeTrouble::Unhealthy))
            && node.epoch == Some(id.epoch())
            && wall_ms <= token_expiry_ms;
        if is_accepted {
            node.applications.insert(id.application());
            node.running.insert(id, grant);
        }
        match process {
            Process::Master { key_id } => {
                if is_accepted {
                    self.start_master(id.attempt(), key_id, Some((index, id)));
                }
                let answer_ms = self.transit_ms(Peer::Node(index)).filter(|_| is_accepted);
                let result =
                    answer_ms.map(drop).ok_or_else(|| "it was refused, or timed out".into());
                let event = Event::AmLaunched { attempt: id.attempt(), result };
                self.tell_manager(answer_ms.unwrap_or(1000), id.epoch() as u64, event);
            }
            Process::Task { duration_ms, .. } if is_accepted => {
                let exit_status = i32::from(self.is_unlucky(0.05));
                self.after(duration_ms, Step::Exit { node: index, id, exit_status });
            }
            Process::Task { master, .. } => self.masters[master].give_up(id),
        }
    }

    pub(super) fn end_container(&mut self, index: usize, id: ContainerId, exit_status: i32) {
        let node = &mut self.nodes[index];
        if node.running.remove(&id).is_some() {
            node.completed.insert(id, (exit_status, false));
            self.container_gone(id);
        }
    }

    pub(super) fn trouble_node(&mut self, index: usize, trouble: NodeTrouble, for_ms: u64) {
        let (peer, node) = (Peer::Node(index), &mut self.nodes[index]);
        if node.trouble.is_some() {
            return;
        }
        node.trouble = Some(trouble);
        let id = node.address.id.clone();
        self.after(for_ms, Step::NodeBack(index));
        if matches!(trouble, NodeTrouble::CutOff | NodeTrouble::Unhealthy) {
            return;
        }
        self.silence(peer);
        if trouble != NodeTrouble::Restarts {
            self.end_containers(index, 0, |_| true);
            self.nodes[index].completed.clear();
            self.nodes[index].applications.clear();
        }
        (self.nodes[index].response_id, self.nodes[index].epoch) = (None, None);
        if trouble == NodeTrouble::Stops {
            self.call(peer, Caller::Node, UnregisterNode { node: id });
        }
    }

    pub(super) fn node_back(&mut self, index: usize) {
        let trouble = self.nodes[index].trouble.take();
        if !matches!(trouble, Some(NodeTrouble::CutOff | NodeTrouble::Unhealthy)) {
            self.pause(Peer::Node(index), 0);
        }
    }

    fn obey(&mut self, index: usize, orders: &Orders) {
        let is_over = |id: &ContainerId| orders.finish_applications.contains(&id.application());
        let is_doomed = |id: &ContainerId| orders.kill_containers.contains(id) || is_over(id);
        self.end_containers(index, exit_status::KILLED_BY_RESOURCE_MANAGER, is_doomed);
        let node = &mut self.nodes[index];
        node.completed.retain(|id, _| !orders.forget_containers.contains(id) && !is_over(id));
        node.applications.retain(|id| !orders.finish_applications.contains(id));
    }

    fn end_containers(
        &mut self,
        index: usize,
        exit_status: i32,
        which: impl Fn(&ContainerId) -> bool,
    ) {
        let ids: Vec<_> = self.nodes[index].running.keys().copied().filter(which).collect();
        ids.into_iter().for_each(|id| self.end_container(index, id, exit_status));
    }
}

impl Node {
    pub fn new(spec: &NodeSpec) -> Self {
        let id = NodeId { host: spec.host.clone(), port: 8041 };
        let address = NodeAddress {
            address: id.to_string(),
            http_address: format!("{}:8042", spec.host),
            token_service: id.to_string(),
            id,
        };
        Self {
            address: address.into(),
            trouble: None,
            response_id: None,
            epoch: None,
            key_ids: [None; 2],
            applications: BTreeSet::new(),
            running: BTreeMap::new(),
            completed: BTreeMap::new(),
        }
    }

    pub fn is_cut_off(&self) -> bool {
        self.trouble == Some(NodeTrouble::CutOff)
    }

    fn registration(&self, spec: &NodeSpec) -> RegisterNode {
        let running = self.running.values().map(|grant| {
            let Grant { id, size, key, created_ms, version, execution_type, .. } = *grant;
            let tags = grant.tags.clone();
            RunningContainer { id, size, key, created_ms, version, execution_type, tags }
        });
        RegisterNode {
            address: Arc::clone(&self.address),
            rack: spec.rack.as_str().into(),
            capability: spec.capability.into(),
            health: self.health(),
            applications: self.applications.iter().copied().collect(),
            running: running.collect(),
            about: Default::default(),
            completed: self.completions(true),
            log_reports: Vec::new(),
        }
    }

    fn heartbeat(&self, response_id: i32) -> Heartbeat {
        Heartbeat {
            node: self.address.id.clone(),
            response_id,
            health: self.health(),
            running: RunningSet::new(self.running.keys().copied().collect()),
            completed: self.completions(false),
            node_utilization: None,
            containers_utilization: None,
            container_news: None,
            container_key_id: self.key_ids[0],
            nm_key_id: self.key_ids[1],
            traits: None,
            log_reports: Vec::new(),
        }
    }

    fn note_reply(&mut self, beat: &Heartbeat, reply: &NodeInstructions) {
        self.response_id = Some(reply.response_id);
        for (id, key) in self.key_ids.iter_mut().zip([reply.container_key, reply.nm_key]) {
            *id = key.map(|key| key.id).or(*id);
        }
        for completion in &beat.completed {
            self.completed.entry(completion.id).and_modify(|(_, was_carried)| *was_carried = true);
        }
    }

    fn completions(&self, repeats: bool) -> Vec<Completion> {
        let due = self.completed.iter().filter(|(_, (_, was_carried))| repeats || !was_carried);
        due.map(|(&id, &(exit_status, _))| Completion {
            id,
            exit_status,
            diagnostics: NODES_WORDS.into(),
        })
        .collect()
    }

    fn health(&self) -> Health {
        let is_healthy = self.trouble != Some(NodeTrouble::Unhealthy);
        Health { is_healthy, report: String::new(), checked_ms: 0 }
    }
}
