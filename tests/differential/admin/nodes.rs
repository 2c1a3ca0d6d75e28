//! Decommissioning, resizing, attributes and signals, with pretended nodes.

use hadoop_proto::methods;
use hadoop_proto::yarn::NodeStateProto::*;
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::{Master, Node, ask, first_attempt, size};
use ryarn_rig::{Properties, wait_until};

use super::Run;

pub fn play(run: &mut Run) {
    let mut node = run.node(1);
    let mut master = Master::registered(run.addresses, &run.alice());
    let container = start_container(&mut master, &mut node);
    signalling(run, &mut node, container);
    resizing(run, &mut node, container);
    attributes(run, &mut node, container);
    draining(run, &mut master, &mut node, container);
    leaving(run);
    let attempt = first_attempt(master.application);
    run.yarn("alice", &format!("applicationattempt -fail {attempt}"));
    let id = master.application.to_string();
    run.cluster.observer().wait_for_application(&id, YarnApplicationStateProto::Failed);
    let unknown = ApplicationAttemptIdProto::new(master.application, 2);
    run.yarn("alice", &format!("applicationattempt -fail {unknown}"));
}

fn start_container(master: &mut Master, node: &mut Node) -> ContainerIdProto {
    let container = master.obtain(node, ask(1024, 1)).allocated_containers[0].id.unwrap();
    beat(node, container);
    container
}

/// A heartbeat of a node that runs `container`.
fn beat(node: &mut Node, container: ContainerIdProto) -> NodeHeartbeatResponseProto {
    node.heartbeat_with(|request| running(request, container))
}

fn running(request: &mut NodeHeartbeatRequestProto, container: ContainerIdProto) {
    request.node_status.as_mut().unwrap().containers_statuses = vec![ContainerStatusProto {
        container_id: Some(container),
        state: Some(ContainerStateProto::CRunning.into()),
        capability: Some(hadoop_proto::resource(1024, 1)),
        ..Default::default()
    }];
}

fn signalling(run: &mut Run, node: &mut Node, container: ContainerIdProto) {
    run.yarn("alice", &format!("container -signal {container} GRACEFUL_SHUTDOWN"));
    let poll = || beat(node, container).containers_to_signal;
    let signals = wait_until("the signal", poll, |signals| !signals.is_empty());
    run.note("signalled", (signals[0].container_id.to_string(), signals[0].command()));
    for absent in [format!("{container}9"), "container_1_0001_01_000001".into()] {
        run.yarn("alice", &format!("container -signal {absent}"));
    }
}

fn resizing(run: &mut Run, node: &mut Node, container: ContainerIdProto) {
    let id = node.id.to_string();
    let mut note_size = |run: &mut Run, memory_mb| {
        let poll = || size(&beat(node, container).resource);
        let told =
            wait_until("the new size", poll, |size| size.is_some_and(|it| it.0 == memory_mb));
        let listed = run.cluster.observer().node(&id).unwrap().capability;
        run.note("told, and listed", (told, size(&listed)));
    };
    run.yarn("alice", "rmadmin -updateNodeResource 127.1.0.9:1 4096 2");
    run.yarn("alice", &format!("rmadmin -updateNodeResource {id} 4096 2"));
    note_size(run, 4096);
    run.yarn("alice", &format!("rmadmin -updateNodeResource {id} memory-mb=6Gi,vcores=3 -1"));
    note_size(run, 6144);

    let mut sizes = Properties::default();
    sizes.set(&format!("yarn.resource.dynamic.{id}.memory"), 5120);
    for nodes in [format!("{id},127.1.0.9:1"), id.clone(), String::new()] {
        sizes.set("yarn.resource.dynamic.nodes", &nodes);
        run.change_files(|conf| {
            _ = conf.files.insert("dynamic-resources.xml".into(), sizes.to_xml())
        });
        run.yarn("alice", "rmadmin -refreshNodesResources");
        if nodes == id {
            note_size(run, 5120);
        }
    }
}

fn attributes(run: &mut Run, node: &mut Node, container: ContainerIdProto) {
    for prefix in ["nm.yarn.io", "rm.yarn.io"] {
        let attribute_key = NodeAttributeKeyProto {
            attribute_prefix: Some(prefix.into()),
            attribute_name: "os".into(),
        };
        let own = NodeAttributeProto {
            attribute_key,
            attribute_type: Some(NodeAttributeTypeProto::String.into()),
            attribute_value: Some("6.1".into()),
        };
        let reply = node.heartbeat_with(|request| {
            running(request, container);
            request.node_attributes = Some(NodeAttributesProto { node_attributes: vec![own] });
        });
        run.note(prefix, reply.are_node_attributes_accepted_by_rm());
    }
    for change in [
        "-add 127.1.0.1:java=8,gpu",
        "-add 127.1.0.9:java=8 -failOnUnknownNodes",
        "-add 127.1.0.1:_bad=1",
        "-remove 127.1.0.1:ssd",
        "-remove 127.1.0.1:gpu",
        "-replace 127.1.0.1:jdk=17,ssd=yes",
    ] {
        run.yarn("alice", &format!("nodeattributes {change}"));
        run.yarn_sorted("alice", "nodeattributes -nodestoattributes");
    }
    run.yarn_sorted("alice", "nodeattributes -list");
    run.yarn_sorted("alice", "nodeattributes -attributestonodes -attributes jdk,nm.yarn.io/os");
    run.yarn_sorted("alice", "nodeattributes -nodestoattributes -nodes 127.1.0.9");
    run.yarn_sorted("alice", "cluster --list-node-attributes");
    let listed = run.cluster.observer().node(&node.id.to_string()).unwrap().node_attributes;
    run.note("attributes in the node's report", listed.len());
}

fn draining(run: &mut Run, master: &mut Master, node: &mut Node, container: ContainerIdProto) {
    let (id, observer) = (node.id.to_string(), run.cluster.observer());
    let mut note_update = |run: &mut Run, state| {
        let poll = || master.allocate(Default::default()).unwrap().updated_nodes.pop();
        let is_it =
            |it: &Option<NodeReportProto>| it.as_ref().is_some_and(|it| it.node_state() == state);
        let update = wait_until("the AM to hear of the node", poll, is_it).unwrap();
        // Stock goes on giving the timeout of a drain that is over.
        let timeout = update.decommissioning_timeout.filter(|_| state == NsDecommissioning);
        run.note("the AM hears", (state, update.node_update_type(), timeout));
    };
    let mut wait_for_size = |memory_mb| {
        let poll = || {
            assert_eq!(beat(node, container).node_action(), NodeActionProto::Normal);
            observer.node(&id).unwrap().capability.unwrap().memory()
        };
        wait_until("the node's size", poll, |&mb| mb == memory_mb);
    };
    list(run, "exclude", "127.1.0.1 # for repair", "-refreshNodes -g 600 -server");
    note_update(run, NsDecommissioning);
    wait_for_size(1024);
    note_counts(run);
    list(run, "exclude", "", "-refreshNodes");
    note_update(run, NsRunning);
    wait_for_size(5120);

    list(run, "exclude", "127.1.0.1", "-refreshNodes -g -server");
    note_update(run, NsDecommissioning);
    let decommission_type = Some(DecommissionTypeProto::Forceful.into());
    let force = RefreshNodesRequestProto { decommission_type, ..Default::default() };
    run.note("forceful", run.call::<methods::RefreshNodes>("alice", &force));
    note_update(run, NsDecommissioned);
    run.note("heartbeat", beat(node, container).node_action());
    run.note("registration", node.register().node_action());
    note_counts(run);
}

fn leaving(run: &mut Run) {
    let observer = run.cluster.observer();
    let [mut idle, mut excluded, mut forgotten] = [2, 3, 4].map(|number| run.node(number));
    list(run, "exclude", "127.1.0.2", "-refreshNodes -g 600 -server");
    wait_until(
        "SHUTDOWN",
        || idle.heartbeat().node_action(),
        |&it| it == NodeActionProto::Shutdown,
    );
    observer.wait_for_node(&idle.id.to_string(), NsDecommissioned);
    list(run, "exclude", "127.1.0.2 127.1.0.3", "-refreshNodes");
    observer.wait_for_node(&excluded.id.to_string(), NsDecommissioned);
    list(run, "include", "127.1.0.5", "-refreshNodes");
    observer.wait_for_node(&forgotten.id.to_string(), NsShutdown);
    run.note("heartbeats", [&mut excluded, &mut forgotten].map(|it| it.heartbeat().node_action()));
    note_counts(run);
}

/// Writes the include or the exclude file, and runs `rmadmin`.
fn list(run: &mut Run, kind: &str, hosts: &str, option: &str) {
    let file = run.cluster.sandbox().file(kind, hosts);
    let key = format!("yarn.resourcemanager.nodes.{kind}-path");
    run.change_files(|conf| _ = conf.yarn.set(&key, file.display()));
    run.yarn("alice", &format!("rmadmin {option}"));
}

fn note_counts(run: &mut Run) {
    let draining = run.call::<methods::CheckForDecommissioningNodes>("alice", &Default::default());
    run.note("draining", draining.unwrap().decommissioning_nodes.len());
    run.note("counts", run.call::<methods::GetClusterMetrics>("alice", &Default::default()));
}
