//! Container updates and opportunistic containers.
//!
//! Stock's Fair Scheduler never answers an increase or a decrease, so ryarn's is held to what
//! stock's Capacity Scheduler does.

mod run;

use hadoop_proto::resource;
use hadoop_proto::yarn::ContainerUpdateTypeProto::*;
use hadoop_proto::yarn::*;
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{ask, size};
use ryarn_rig::{Setup, wait_until};

use self::run::{Host, Run, asking};
use crate::compare::compare;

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
#[ignore = "long: left out to keep CI short"]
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

impl Run<'_> {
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
        self.set_free_places(1, 0);
        let mut granted =
            vec![self.obtain("opportunistic, with one queue full", opportunistic(1500, 2))];

        self.set_free_places(1, 5);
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
        let node = self.set_free_places(0, 0);
        for name in [
            "numContainers",
            "usedMemoryMB",
            "numRunningOpportContainers",
            "usedMemoryOpportGB",
            "usedVirtualCoresOpport",
        ] {
            self.transcript.note(name, &node[name]);
        }
        self.set_free_places(0, 10);
        granted.extend(self.await_grants("the third", Default::default()));

        self.set_free_places(0, 0);
        self.call(asking(opportunistic(1024, 1)));
        self.note_quiet("while the queue is full");
        self.set_free_places(0, 10);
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
        let figures = bean.as_object().unwrap().iter();
        let figures: std::collections::BTreeMap<_, _> =
            figures.filter(|(key, _)| key.contains("OContainers")).collect();
        self.transcript.note("the figures", format!("{figures:?}"));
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
