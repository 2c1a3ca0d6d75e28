//! Registration and the order of checks on a node's heartbeat.

use hadoop_proto::resource;
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::{Node, first_attempt};
use ryarn_rig::{Addresses, Observer, Setup, wait_until};

use crate::compare::{Transcript, compare};

const EXCLUDED: u8 = 99;

#[test]
fn nodes_get_the_same_orders() {
    compare("heartbeats", configure, |addresses, transcript| {
        refused_nodes(addresses, transcript);
        response_ids(addresses, transcript);
        leftovers_of_an_unknown_application(addresses, transcript);
        unregistering(addresses, transcript);
    });
}

fn configure(setup: &mut Setup) {
    let excludes = setup.sandbox.file("excludes", format!("127.1.0.{EXCLUDED}\n"));
    setup
        .conf
        .yarn
        .set("yarn.resourcemanager.nodes.exclude-path", excludes.display())
        .set("yarn.resourcemanager.nodemanager.minimum.version", "3.0.0");
}

fn refused_nodes(addresses: Addresses, transcript: &mut Transcript) {
    let mut excluded = Node::new(addresses, EXCLUDED);
    transcript.note("register, excluded host", registered(excluded.register()));
    transcript.note("heartbeat, excluded host", orders(&excluded.heartbeat()));

    let mut node = Node::new(addresses, 1);
    transcript.note("heartbeat, never registered", orders(&node.heartbeat()));
    let reply = node.register_with(|request| request.nm_version = Some("2.7.0".to_owned()));
    transcript.note("register, too old", registered(reply));
    for (memory_mb, vcores) in [(1023, 4), (8192, 0)] {
        let reply =
            node.register_with(|request| request.resource = Some(resource(memory_mb, vcores)));
        transcript
            .note(&format!("register, {memory_mb} MB and {vcores} vcores"), registered(reply));
    }
    transcript.note("heartbeat, after those refusals", orders(&node.heartbeat()));
}

fn response_ids(addresses: Addresses, transcript: &mut Transcript) {
    let observer = Observer::connect(addresses.client);
    let mut node = Node::new(addresses, 2);
    let name = node.id.to_string();
    transcript.note("register", registered(node.register()));
    observer.wait_for_node(&name, NodeStateProto::NsRunning);
    transcript.note("heartbeat 0", orders(&node.heartbeat()));
    let reply = node.heartbeat();
    transcript.note("heartbeat 1", orders(&reply));

    node.response_id = 1;
    let replayed = node.heartbeat_with(|request| health(request).is_node_healthy = Some(false));
    transcript.note("heartbeat 1 again, now unhealthy", orders(&replayed));
    transcript.note("it is the stored reply", replayed == reply);
    transcript.note("heartbeat 2", orders(&node.heartbeat()));
    transcript.note("the node is", observer.node(&name).unwrap().node_state().as_str_name());

    transcript.note("register, known node", registered(node.register()));
    transcript.note("heartbeat 0, after that", orders(&node.heartbeat()));
    observer.wait_for_node(&name, NodeStateProto::NsRunning);

    node.response_id = 7;
    transcript.note("heartbeat 7, out of step", orders(&node.heartbeat()));
    observer.wait_for_node(&name, NodeStateProto::NsRebooted);
    node.response_id = 1;
    transcript.note("heartbeat 1, rebooted node", orders(&node.heartbeat()));
    transcript.note("register, rebooted node", registered(node.register()));
    observer.wait_for_node(&name, NodeStateProto::NsRunning);

    let reply = node.heartbeat_with(|request| health(request).is_node_healthy = Some(false));
    transcript.note("heartbeat 0, unhealthy", orders(&reply));
    observer.wait_for_node(&name, NodeStateProto::NsUnhealthy);
    transcript.note("heartbeat 1, healthy", orders(&node.heartbeat()));
    observer.wait_for_node(&name, NodeStateProto::NsRunning);
}

/// The orders may take a few heartbeats, so the test waits for them in place of comparing.
fn leftovers_of_an_unknown_application(addresses: Addresses, transcript: &mut Transcript) {
    let application = ApplicationIdProto::new(1, 1);
    let container = ContainerIdProto::new(first_attempt(application), 2);
    let mut node = Node::new(addresses, 3);
    node.register_with(|request| request.running_applications = vec![application]);
    let status = ContainerStatusProto {
        container_id: Some(container),
        state: Some(ContainerStateProto::CRunning.into()),
        capability: Some(resource(1024, 1)),
        ..Default::default()
    };
    let (mut applications, mut containers) = (Vec::new(), Vec::new());
    let heartbeat = || {
        let running = if containers.is_empty() { vec![status.clone()] } else { vec![] };
        let reply = node.heartbeat_with(|request| {
            request.node_status.as_mut().unwrap().containers_statuses = running
        });
        applications.extend(reply.applications_to_cleanup.iter().map(ToString::to_string));
        containers.extend(reply.containers_to_cleanup.iter().map(ToString::to_string));
        (applications.first().cloned(), containers.first().cloned())
    };
    let cleaned =
        wait_until("clean-up orders", heartbeat, |seen| matches!(seen, (Some(_), Some(_))));
    transcript.note("to clean up", format!("{cleaned:?}"));
}

fn unregistering(addresses: Addresses, transcript: &mut Transcript) {
    let observer = Observer::connect(addresses.client);
    let mut node = Node::new(addresses, 4);
    transcript.outcome("unregister, unknown node", node.unregister());
    node.register();
    observer.wait_for_node(&node.id.to_string(), NodeStateProto::NsRunning);
    transcript.outcome("unregister", node.unregister());
    observer.wait_for_node(&node.id.to_string(), NodeStateProto::NsShutdown);
    transcript.note("heartbeat, after unregistering", orders(&node.heartbeat()));
}

fn health(request: &mut NodeHeartbeatRequestProto) -> &mut NodeHealthStatusProto {
    request.node_status.as_mut().unwrap().node_health_status.as_mut().unwrap()
}

fn registered(reply: RegisterNodeManagerResponseProto) -> String {
    format!(
        "{:?}, keys {:?}, identifier {}, diagnostics {}",
        reply.node_action(),
        [reply.container_token_master_key.is_some(), reply.nm_token_master_key.is_some()],
        reply.rm_identifier() > 0,
        !reply.diagnostics_message().is_empty(),
    )
}

fn orders(reply: &NodeHeartbeatResponseProto) -> String {
    match reply.node_action() {
        NodeActionProto::Normal => format!(
            "Normal, id {}, next in {} ms, new keys {:?}",
            reply.response_id(),
            reply.next_heart_beat_interval(),
            [reply.container_token_master_key.is_some(), reply.nm_token_master_key.is_some()],
        ),
        action => format!("{action:?}, diagnostics {}", !reply.diagnostics_message().is_empty()),
    }
}
