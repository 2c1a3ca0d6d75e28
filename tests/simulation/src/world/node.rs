//! NodeManagers, which behave as Hadoop's do.

use ryarn_cluster::*;
use ryarn_pretend::NodeManager;

use super::manager::epoch_of;
use super::network::Peer;
use super::resizing::Increase;
use super::{Answer, Step, World};
use crate::{NodeSpec, NodeTrouble};

const HEARTBEAT_MS: u64 = 1000;

pub(super) struct Node {
    books: NodeManager<()>,
    trouble: Option<NodeTrouble>,
    /// The activation whose tokens it accepts.
    epoch: Option<i64>,
    /// The new sizes that no answered heartbeat has carried.
    increased: Vec<(ContainerId, Resource)>,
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
        let index = self.nodes.iter().position(|node| node.books.address.id == grant.node.id);
        index.expect("a container is granted on a node that has registered")
    }

    pub(super) fn node_acts(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.books.is_healthy = node.trouble != Some(NodeTrouble::Unhealthy);
        let request = node.request();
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
                node.books.admitted(container_key, nm_key);
                node.epoch = Some(epoch_of(container_key));
                0
            }
            (Request::Heartbeat(beat), Ok(Reply::Heartbeat(HeartbeatReply::Normal(reply)))) => {
                if let Some(news) = &beat.container_news {
                    node.increased.retain(|it| !news.increased.contains(it));
                }
                node.books.answered(&reply, |id| beat.completed.iter().any(|end| end.id == *id));
                reply.orders.inspect(|orders| self.obey(index, orders));
                HEARTBEAT_MS
            }
            (_, Ok(Reply::Heartbeat(HeartbeatReply::Resync { .. }))) => {
                node.books.response_id = None;
                if !self.scenario.is_work_preserving {
                    self.end_containers(index, exit_status::KILLED_BY_RESOURCE_MANAGER);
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
            node.books.start(grant, ());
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

    pub(super) fn increase_container(
        &mut self,
        Increase { node, grant, token_expiry_ms }: Increase,
    ) {
        let (wall_ms, node) = (self.wall_ms(), &mut self.nodes[node]);
        if node.epoch == Some(grant.id.epoch())
            && wall_ms <= token_expiry_ms
            && node.books.update(&grant)
        {
            node.increased.push((grant.id, grant.size));
        }
    }

    pub(super) fn end_container(&mut self, index: usize, id: ContainerId, exit_status: i32) {
        if self.nodes[index].books.end(id, exit_status).is_some() {
            self.container_gone(id);
        }
    }

    pub(super) fn trouble_node(&mut self, index: usize, trouble: NodeTrouble, for_ms: u64) {
        let (peer, node) = (Peer::Node(index), &mut self.nodes[index]);
        if node.trouble.is_some() {
            return;
        }
        node.trouble = Some(trouble);
        let id = node.books.address.id.clone();
        self.after(for_ms, Step::NodeBack(index));
        if matches!(trouble, NodeTrouble::CutOff | NodeTrouble::Unhealthy) {
            return;
        }
        self.silence(peer);
        if trouble != NodeTrouble::Restarts {
            self.end_containers(index, 0);
            self.nodes[index].books.forget_all();
        }
        (self.nodes[index].books.response_id, self.nodes[index].epoch) = (None, None);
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
        for order in orders.news.iter().flat_map(|news| &news.updates) {
            self.nodes[index].books.update(&order.container);
        }
        for id in self.nodes[index].books.doomed(orders) {
            self.end_container(index, id, exit_status::KILLED_BY_RESOURCE_MANAGER);
        }
        self.nodes[index].books.forget(orders);
    }

    fn end_containers(&mut self, index: usize, exit_status: i32) {
        let ids: Vec<_> = self.nodes[index].books.running().map(|(id, ())| id).collect();
        ids.into_iter().for_each(|id| self.end_container(index, id, exit_status));
    }
}

impl Node {
    pub fn new(spec: &NodeSpec) -> Self {
        let books = NodeManager::new(&spec.host, &spec.rack, spec.capability);
        Self { books, trouble: None, epoch: None, increased: Vec::new() }
    }

    pub fn is_cut_off(&self) -> bool {
        self.trouble == Some(NodeTrouble::CutOff)
    }

    fn request(&self) -> Request {
        let mut request = self.books.request();
        if let Request::Heartbeat(beat) = &mut request
            && !self.increased.is_empty()
        {
            let news = ContainerNews { increased: self.increased.clone(), queue: None };
            beat.container_news = Some(Box::new(news));
        }
        request
    }
}
