//! Container updates and opportunistic containers.
//!
//! Stock's Fair Scheduler never answers an increase or a decrease, so ryarn's is held to what
//! stock's Capacity Scheduler does.

use hadoop_proto::yarn::ContainerUpdateTypeProto::*;
use hadoop_proto::yarn::*;
use hadoop_proto::{Message, resource};
use ryarn_rig::{Addresses, Setup, wait_until};

use crate::compare::{Transcript, compare};
use crate::http::Http;
use crate::pretend::{Master, Node, User, ask, size};

/// How many rounds of heartbeats show that something is not granted.
const QUIET_ROUNDS: usize = 30;

#[test]
fn under_capacity() {
    let configure = |setup: &mut Setup| enable_opportunistic(capacity(setup));
    compare("updates-capacity", configure, |addresses, transcript| {
        let mut run = Run::new(addresses, transcript);
        run.errors();
        run.resizing();
        run.opportunistic_grants();
        run.promotion_and_demotion();
    });
}

#[test]
fn under_fair_with_auto_update() {
    let configure = |setup: &mut Setup| {
        enable_opportunistic(fair(setup));
        setup.conf.yarn.set("yarn.resourcemanager.auto-update.containers", true);
    };
    compare("updates-fair", configure, |addresses, transcript| {
        let mut run = Run::new(addresses, transcript);
        run.errors();
        run.opportunistic_grants();
        run.promotion_and_demotion();
    });
}

#[test]
#[ignore = "long: it waits for an increase to expire"]
fn fair_resizes_and_rolls_back_as_stock_capacity_does() {
    let configure = |setup: &mut Setup| {
        let setup = if setup.name == "stock" { capacity(setup) } else { fair(setup) };
        let expiry = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms";
        setup.conf.yarn.set(expiry, 9000);
    };
    compare("updates-rollback", configure, |addresses, transcript| {
        let mut run = Run::new(addresses, transcript);
        run.resizing();
        let task = run.obtain("an opportunistic ask while that is off", opportunistic(1024, 1));
        let grown = run.update("an increase that stays with the AM", resize(&task, 3072));
        run.await_update("later");
        run.await_order("and to the node");
        run.await_use(1024);
        run.note_errors("the version before", vec![resize(&grown, 2048)]);
    });
}

/// The queue may have 8 GB of the first node's 16.
fn capacity(setup: &mut Setup) -> &mut Setup {
    (setup.conf.capacity)
        .set("yarn.scheduler.capacity.root.queues", "default,other")
        .set("yarn.scheduler.capacity.root.default.capacity", 50)
        .set("yarn.scheduler.capacity.root.default.maximum-capacity", 50)
        .set("yarn.scheduler.capacity.root.other.capacity", 50);
    setup
}

fn fair(setup: &mut Setup) -> &mut Setup {
    let class = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
    (setup.conf.yarn)
        .set("yarn.resourcemanager.scheduler.class", class)
        .set("yarn.scheduler.fair.user-as-default-queue", false);
    let queue = "<queue name='default'><maxResources>8192 mb, 16 vcores</maxResources></queue>";
    let file = format!("<allocations>{queue}</allocations>");
    setup.conf.files.insert("fair-scheduler.xml".into(), file);
    setup
}

fn enable_opportunistic(setup: &mut Setup) {
    (setup.conf.yarn)
        .set("yarn.resourcemanager.opportunistic-container-allocation.enabled", true)
        .set("yarn.resourcemanager.opportunistic.max.container-allocation.per.am.heartbeat", 2)
        .set("yarn.resourcemanager.nm-container-queuing.sorting-nodes-interval-ms", 50);
}

/// A node that runs what it is given.
struct Host {
    node: Node,
    running: Vec<ContainerProto>,
    killed: Vec<ContainerIdProto>,
    increased: Vec<ContainerProto>,
    /// Of the 10 places in its queue.
    free_places: i32,
    orders: Vec<ContainerProto>,
    limit: Option<ContainerQueuingLimitProto>,
}

struct Run<'a> {
    addresses: Addresses,
    transcript: &'a mut Transcript,
    user: User,
    master: Master,
    hosts: Vec<Host>,
}

impl<'a> Run<'a> {
    fn new(addresses: Addresses, transcript: &'a mut Transcript) -> Self {
        let user = User::connect(addresses);
        let hosts = vec![Host::join(addresses, &user, 1)];
        Self { addresses, transcript, master: Master::registered(addresses, &user), user, hosts }
    }

    fn errors(&mut self) {
        let task = self.obtain("a container", guaranteed(2048, 1));
        let sound = resize(&task, 3072);
        let with_size =
            |size| UpdateContainerRequestProto { capability: Some(size), ..sound.clone() };
        let unknown = ContainerIdProto { id: Some(99), ..sound.container_id };
        for (case, request) in [
            (
                "no such container",
                UpdateContainerRequestProto { container_id: unknown, ..sound.clone() },
            ),
            (
                "another version",
                UpdateContainerRequestProto { container_version: 3, ..sound.clone() },
            ),
            ("too much memory", with_size(resource(8193, 1))),
            ("too many vcores", with_size(resource(3072, 5))),
            ("negative memory", resize(&task, -1)),
            ("the type that it has", retype(&task, PromoteExecutionType)),
        ] {
            self.note_errors(case, vec![request]);
        }
        self.release(&task);
        self.await_use(0);
        self.note_errors("a released container", vec![sound]);
    }

    fn resizing(&mut self) {
        let task = self.obtain("a container", guaranteed(2048, 1));
        let grown = self.update("an increase", resize(&task, 3500));
        self.await_use(4096);
        self.hosts[0].increased.push(grown.clone());
        self.note_quiet("after the node has confirmed it");
        self.note_errors("the version before", vec![resize(&task, 1024)]);
        let shrunk = self.update("a decrease", resize(&grown, 1000));
        self.await_order("to the node");
        self.await_use(1024);

        let large = self.obtain("most of the queue", guaranteed(6144, 1));
        self.note_errors("an increase past the queue's maximum", vec![resize(&shrunk, 5120)]);
        self.note_errors("a smaller one in its place", vec![resize(&shrunk, 3072)]);
        self.note_quiet("both are too large");
        self.release(&large);
        let grown = self.await_update("once there is room");
        self.hosts[0].increased.push(grown.clone());
        self.await_use(3072);
        self.release(&grown);
        self.await_use(0);
    }

    fn opportunistic_grants(&mut self) {
        self.hosts.push(Host::join(self.addresses, &self.user, 2));
        let second = self.hosts[1].node.id.host().to_owned();
        self.hosts[1].free_places = 0;
        let mut granted =
            vec![self.obtain("opportunistic, with one queue full", opportunistic(1500, 2))];

        self.hosts[1].free_places = 5;
        self.quiet_rounds();
        let anywhere = opportunistic(1024, 1);
        let on_host =
            ResourceRequestProto { resource_name: Some(second.clone()), ..anywhere.clone() };
        let call =
            AllocateRequestProto { ask: vec![on_host, anywhere.clone()], ..Default::default() };
        granted.extend(self.await_grants("on the host with the longer queue", call));

        let blacklist = ResourceBlacklistRequestProto {
            blacklist_additions: vec![second],
            ..Default::default()
        };
        let three = ResourceRequestProto { num_containers: Some(3), ..anywhere };
        let call = AllocateRequestProto {
            ask: vec![three],
            blacklist_request: Some(blacklist),
            ..Default::default()
        };
        granted.extend(self.await_grants("three, off the blacklist, two in a call", call));
        self.hosts[0].free_places = 0;
        self.hosts[0].beat();
        // Stock takes a heartbeat in on another thread.
        let web = Http::rest(self.addresses.web);
        let path = format!("/nodes/{}", self.hosts[0].node.id);
        let node = wait_until(
            "the report",
            || web.json(&path)["node"].clone(),
            |it| it["numQueuedContainers"] == 10,
        );
        for name in [
            "numContainers",
            "usedMemoryMB",
            "numRunningOpportContainers",
            "usedMemoryOpportGB",
            "usedVirtualCoresOpport",
        ] {
            self.transcript.note(name, &node[name]);
        }
        self.hosts[0].free_places = 10;
        granted.extend(self.await_grants("the third", Default::default()));

        self.hosts[0].free_places = 0;
        self.quiet_rounds();
        self.call(asking(opportunistic(1024, 1)));
        self.note_quiet("while the queue is full");
        self.hosts[0].free_places = 10;
        granted.extend(self.await_grants("once it has a place", Default::default()));
        self.transcript.note("the queue's limit", format!("{:?}", self.hosts[0].limit));

        let report = self.user.observer.application(&self.master.application.to_string());
        let usage = report.app_resource_usage.unwrap();
        let held = (usage.num_used_containers(), size(&usage.used_resources));
        self.transcript.note("the application holds", format!("{held:?}"));
        self.release(&granted.remove(0));
        let query = "/jmx?qry=Hadoop:service=ResourceManager,name=OpportunisticSchedulerMetrics";
        let bean = Http::new(self.addresses.web);
        let has_caught_up = |bean: &serde_json::Value| bean["AggregateOContainersReleased"] == 1;
        let bean =
            wait_until("the figures", || bean.json(query)["beans"][0].clone(), has_caught_up);
        for name in ["Allocated", "AggregateO", "AggregateNode", "AggregateRack", "AggregateOff"] {
            let figures = bean.as_object().unwrap().iter().filter(|(key, _)| key.starts_with(name));
            figures.for_each(|(key, value)| self.transcript.note(key, value));
        }
        granted.iter().for_each(|container| self.release(container));
        self.hosts.pop().unwrap().node.unregister().unwrap();
    }

    fn promotion_and_demotion(&mut self) {
        let task = self.obtain("opportunistic", opportunistic(3072, 1));
        let large = self.obtain("most of the queue", guaranteed(6144, 1));
        self.note_errors("a promotion past the maximum", vec![retype(&task, PromoteExecutionType)]);
        self.note_errors("a second", vec![retype(&task, PromoteExecutionType)]);
        self.note_quiet("it waits");

        let twice = vec![retype(&large, DemoteExecutionType), resize(&large, 1024)];
        self.note_errors("a demotion, and a decrease in the same call", twice);
        self.await_update("then");
        self.await_use(3072);
        self.note_quiet("at the end");
    }

    /// One heartbeat of each node, and one of the AM.
    fn call(&mut self, request: AllocateRequestProto) -> AllocateResponseProto {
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

    fn obtain(&mut self, case: &str, ask: ResourceRequestProto) -> ContainerProto {
        let container = self.await_grants(case, asking(ask)).remove(0);
        // Stock follows up only on an update of a container that it knows to run.
        self.quiet_rounds();
        container
    }

    fn await_grants(
        &mut self,
        case: &str,
        mut request: AllocateRequestProto,
    ) -> Vec<ContainerProto> {
        let poll = || self.call(std::mem::take(&mut request)).allocated_containers;
        let granted = wait_until(case, poll, |granted| !granted.is_empty());
        granted.iter().for_each(|container| self.transcript.note(case, describe(container)));
        granted
    }

    fn update(&mut self, case: &str, request: UpdateContainerRequestProto) -> ContainerProto {
        self.await_update_after(
            case,
            AllocateRequestProto { update_requests: vec![request], ..Default::default() },
        )
    }

    fn await_update(&mut self, case: &str) -> ContainerProto {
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

    fn await_order(&mut self, case: &str) {
        let poll = || {
            self.hosts[0].beat();
            std::mem::take(&mut self.hosts[0].orders)
        };
        for order in wait_until(case, poll, |orders| !orders.is_empty()) {
            self.transcript.note(case, describe(&order));
        }
    }

    /// Stock's figure for the queue is of no use here: it counts an increase that was replaced.
    fn await_use(&mut self, memory_mb: i64) {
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

    fn note_errors(&mut self, case: &str, update_requests: Vec<UpdateContainerRequestProto>) {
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

    fn note_quiet(&mut self, case: &str) {
        let news = self.quiet_rounds();
        let queue = self.user.observer.queue("root").queue_statistics.unwrap();
        let mut orders: Vec<_> = self.hosts[0].orders.drain(..).map(|it| describe(&it)).collect();
        orders.sort();
        let pending = queue.pending_memory_mb();
        self.transcript.note(case, format!("{news} news, {pending} MB pending, orders {orders:?}"));
    }

    fn release(&mut self, container: &ContainerProto) {
        let release = Vec::from_iter(container.id);
        self.call(AllocateRequestProto { release, ..Default::default() });
    }
}

impl Host {
    fn join(addresses: Addresses, user: &User, number: u8) -> Self {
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

fn opportunistic(memory_mb: i64, vcores: i32) -> ResourceRequestProto {
    typed(ExecutionTypeProto::Opportunistic, ask(memory_mb, vcores))
}

/// With opportunistic containers enabled, stock fails on an ask that has no type.
fn guaranteed(memory_mb: i64, vcores: i32) -> ResourceRequestProto {
    typed(ExecutionTypeProto::Guaranteed, ask(memory_mb, vcores))
}

fn typed(kind: ExecutionTypeProto, ask: ResourceRequestProto) -> ResourceRequestProto {
    let request = ExecutionTypeRequestProto {
        execution_type: Some(kind.into()),
        enforce_execution_type: Some(true),
    };
    ResourceRequestProto { execution_type_request: Some(request), ..ask }
}

fn asking(ask: ResourceRequestProto) -> AllocateRequestProto {
    AllocateRequestProto { ask: vec![ask], ..Default::default() }
}

fn resize(container: &ContainerProto, memory_mb: i64) -> UpdateContainerRequestProto {
    let grows = memory_mb > container.resource.as_ref().unwrap().memory();
    UpdateContainerRequestProto {
        container_version: container.version(),
        container_id: container.id.unwrap(),
        update_type: if grows { IncreaseResource } else { DecreaseResource }.into(),
        capability: Some(resource(memory_mb, 1)),
        execution_type: None,
    }
}

fn retype(
    container: &ContainerProto,
    kind: ContainerUpdateTypeProto,
) -> UpdateContainerRequestProto {
    let target = match kind {
        PromoteExecutionType => ExecutionTypeProto::Guaranteed,
        _ => ExecutionTypeProto::Opportunistic,
    };
    UpdateContainerRequestProto {
        update_type: kind.into(),
        capability: None,
        execution_type: Some(target.into()),
        ..resize(container, 0)
    }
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
