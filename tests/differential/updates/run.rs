//! An AM and its nodes, whose calls note in a transcript what comes of them.

use hadoop_proto::yarn::*;
use hadoop_proto::{Message, resource};
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, size};
use ryarn_rig::{Addresses, wait_until};

use crate::compare::Transcript;

/// How many rounds of heartbeats show that something is not granted.
const QUIET_ROUNDS: usize = 30;

/// A node that runs what it is given.
pub struct Host {
    pub node: Node,
    running: Vec<ContainerProto>,
    killed: Vec<ContainerIdProto>,
    pub increased: Vec<ContainerProto>,
    /// Of the 10 places in its queue.
    free_places: i32,
    orders: Vec<ContainerProto>,
    pub limit: Option<ContainerQueuingLimitProto>,
}

pub struct Run<'a> {
    pub addresses: Addresses,
    pub transcript: &'a mut Transcript,
    pub user: User,
    pub master: Master,
    pub hosts: Vec<Host>,
}

impl<'a> Run<'a> {
    pub fn new(addresses: Addresses, transcript: &'a mut Transcript) -> Self {
        let user = User::connect(addresses);
        let hosts = vec![Host::join(addresses, &user, 1)];
        Self { addresses, transcript, master: Master::registered(addresses, &user), user, hosts }
    }

    /// One heartbeat of each node, and one of the AM.
    pub fn call(&mut self, request: AllocateRequestProto) -> AllocateResponseProto {
        self.hosts.iter_mut().for_each(Host::beat);
        let reply = self.master.allocate(request).unwrap();
        for container in &reply.allocated_containers {
            let host =
                self.hosts.iter_mut().find(|it| Some(&it.node.id) == container.node_id.as_ref());
            let host = host.unwrap();
            host.running.push(container.clone());
        }
        reply
    }

    pub fn obtain(&mut self, case: &str, ask: ResourceRequestProto) -> ContainerProto {
        let container = self.await_grants(case, asking(ask)).remove(0);
        // Stock follows up only on an update of a container that it knows to run.
        self.quiet_rounds();
        container
    }

    pub fn await_grants(
        &mut self,
        case: &str,
        mut request: AllocateRequestProto,
    ) -> Vec<ContainerProto> {
        let poll = || self.call(std::mem::take(&mut request)).allocated_containers;
        let granted = wait_until(case, poll, |granted| !granted.is_empty());
        granted.iter().for_each(|container| self.transcript.note(case, describe(container)));
        granted
    }

    pub fn update(&mut self, case: &str, request: UpdateContainerRequestProto) -> ContainerProto {
        self.await_update_after(
            case,
            AllocateRequestProto { update_requests: vec![request], ..Default::default() },
        )
    }

    pub fn await_update(&mut self, case: &str) -> ContainerProto {
        self.await_update_after(case, Default::default())
    }

    fn await_update_after(
        &mut self,
        case: &str,
        mut request: AllocateRequestProto,
    ) -> ContainerProto {
        let poll = || self.call(std::mem::take(&mut request)).updated_containers;
        let mut updates = wait_until(case, poll, |updates| !updates.is_empty());
        self.note_updates(case, &updates);
        updates.remove(0).container
    }

    fn note_updates(&mut self, case: &str, updates: &[UpdatedContainerProto]) {
        for update in updates {
            let text = format!("{:?} to {}", update.update_type(), describe(&update.container));
            self.transcript.note(case, text);
        }
    }

    pub fn await_order(&mut self, case: &str) {
        let poll = || {
            self.hosts[0].beat();
            std::mem::take(&mut self.hosts[0].orders)
        };
        for order in wait_until(case, poll, |orders| !orders.is_empty()) {
            self.transcript.note(case, describe(&order));
        }
    }

    /// Stock's figure for the queue is of no use here: it counts an increase that was replaced.
    pub fn await_use(&mut self, memory_mb: i64) {
        let (observer, node) = (&self.user.observer, self.hosts[0].node.id.to_string());
        let in_use = || {
            self.hosts[0].beat();
            let report = observer.application(&self.master.application.to_string());
            let used = [
                report.app_resource_usage.unwrap().used_resources,
                observer.node(&node).unwrap().used,
            ];
            used.map(|used| used.unwrap_or_default().memory())
        };
        wait_until("the application's and the node's use", in_use, |used| *used == [memory_mb; 2]);
    }

    pub fn note_errors(&mut self, case: &str, update_requests: Vec<UpdateContainerRequestProto>) {
        let reply = self.call(AllocateRequestProto { update_requests, ..Default::default() });
        let error = |error: &UpdateContainerErrorProto| {
            let request = error.update_request.as_ref().unwrap();
            let asked =
                (request.update_type(), request.container_version, size(&request.capability));
            format!(
                "{} at version {}, for {asked:?}",
                error.reason(),
                error.current_container_version()
            )
        };
        let errors: Vec<_> = reply.update_errors.iter().map(error).collect();
        self.transcript.note(case, format!("{errors:?}"));
        self.note_updates(case, &reply.updated_containers);
    }

    /// How many containers and updates come.
    fn quiet_rounds(&mut self) -> usize {
        let news = |reply: AllocateResponseProto| {
            reply.allocated_containers.len() + reply.updated_containers.len()
        };
        (0..QUIET_ROUNDS).map(|_| news(self.call(Default::default()))).sum()
    }

    pub fn note_quiet(&mut self, case: &str) {
        let news = self.quiet_rounds();
        let queue = self.user.observer.queue("root").queue_statistics.unwrap();
        let mut orders: Vec<_> = self.hosts[0].orders.drain(..).map(|it| describe(&it)).collect();
        orders.sort();
        let pending = queue.pending_memory_mb();
        self.transcript.note(case, format!("{news} news, {pending} MB pending, orders {orders:?}"));
    }

    /// Has a node report on its queue, and gives REST's view of it once that has arrived.
    pub fn set_free_places(&mut self, host: usize, places: i32) -> serde_json::Value {
        self.hosts[host].free_places = places;
        self.hosts[host].beat();
        let (web, path) =
            (Http::rest(self.addresses.web), format!("/nodes/{}", self.hosts[host].node.id));
        let has_arrived = |node: &serde_json::Value| node["numQueuedContainers"] == 10 - places;
        let node = wait_until("the report", || web.json(&path)["node"].take(), has_arrived);
        // Stock's allocator hears of it on yet another thread.
        (0..QUIET_ROUNDS).for_each(|_| self.hosts[host].beat());
        node
    }

    pub fn release(&mut self, container: &ContainerProto) {
        let release = Vec::from_iter(container.id);
        self.call(AllocateRequestProto { release, ..Default::default() });
    }
}

impl Host {
    pub fn join(addresses: Addresses, user: &User, number: u8) -> Self {
        let mut node = Node::new(addresses, number);
        node.register_with(|request| request.resource = Some(resource(16_384, 16)));
        user.observer.wait_for_node(&node.id.to_string(), NodeStateProto::NsRunning);
        let (running, killed, increased, orders) = Default::default();
        Self { node, running, killed, increased, free_places: 10, orders, limit: None }
    }

    fn beat(&mut self) {
        let status = |container: &ContainerProto| ContainerStatusProto {
            container_id: container.id,
            state: Some(ContainerStateProto::CRunning.into()),
            capability: container.resource.clone(),
            execution_type: container.execution_type,
            ..Default::default()
        };
        let reply = self.node.heartbeat_with(|request| {
            let report = request.node_status.as_mut().unwrap();
            report.containers_statuses = self.running.iter().map(status).collect();
            report.containers_statuses.extend(self.killed.iter().map(|&id| ContainerStatusProto {
                container_id: Some(id),
                state: Some(ContainerStateProto::CComplete.into()),
                exit_status: Some(-106),
                ..Default::default()
            }));
            report.increased_containers = std::mem::take(&mut self.increased);
            report.opportunistic_containers_status = Some(OpportunisticContainersStatusProto {
                running_opport_containers: Some(3),
                opport_memory_used: Some(4),
                opport_cores_used: Some(5),
                queued_opport_containers: Some(10 - self.free_places),
                wait_queue_length: Some(10 - self.free_places),
                estimated_queue_wait_time: None,
                opport_queue_capacity: Some(10),
            });
        });
        self.running.retain(|it| !reply.containers_to_cleanup.contains(&it.id.unwrap()));
        self.killed = reply.containers_to_cleanup;
        self.orders.extend(reply.containers_to_update);
        self.limit = reply.container_queuing_limit;
    }
}

pub fn asking(ask: ResourceRequestProto) -> AllocateRequestProto {
    AllocateRequestProto { ask: vec![ask], ..Default::default() }
}

/// What a container and its token say. Stock uses up container numbers for updates.
fn describe(container: &ContainerProto) -> String {
    let token = &container.container_token.as_ref().unwrap().identifier;
    let token = ContainerTokenIdentifierProto::decode(&**token).unwrap();
    let own = (size(&container.resource), container.execution_type(), container.version());
    let signed = (size(&token.resource), token.execution_type(), token.version());
    let host = container.node_id.as_ref().unwrap().host();
    format!("{own:?} on {host}, {:?}; the token has {signed:?}", container.priority)
}
