//! What a node reports, and what it does about each order in a reply.

use std::time::Duration;

use hadoop_proto::resource;
use hadoop_proto::yarn::ContainerStateProto::{CComplete, CRunning};
use hadoop_proto::yarn::{ContainerProto, ExecutionTypeProto, NodeActionProto};
use nm_shim::exit_status::{
    INVALID, KILLED_AFTER_APP_COMPLETION, KILLED_BY_CONTAINER_SCHEDULER, KILLED_BY_RESOURCEMANAGER,
};
use nm_shim::{Error, Run, SimOptions, SimulatedCluster};
use ryarn_rig::{STEP_DEADLINE, wait_until};

use crate::scripted::{Heartbeat, Tracker, application_id, container_id, sign};
use crate::support::{block_on, shell};

/// A node with containers 1 and 2 of application 1 and container 3 of application 2, and the first
/// heartbeat that has them.
fn busy_node() -> (Tracker, SimulatedCluster, Heartbeat) {
    let (mut tracker, cluster) = Tracker::with_node();
    let empty = tracker.heartbeat();
    for (application, number) in [(1, 1), (1, 2), (2, 3)] {
        let container = ContainerProto {
            node_id: Some(tracker.node.clone()),
            container_token: Some(sign(&tracker.grant(application, number))),
            ..Default::default()
        };
        cluster.start_container(&container, Run::UNTIL_STOPPED).unwrap();
    }
    empty.answer(|_| {});
    let heartbeat = tracker.heartbeat();
    assert_eq!(heartbeat.containers(CRunning), [1, 2, 3].map(|n| (n, INVALID)));
    (tracker, cluster, heartbeat)
}

#[test]
fn clean_up_orders_are_answered_once_with_complete_statuses() {
    let (mut tracker, _cluster, heartbeat) = busy_node();
    heartbeat.answer(|reply| {
        reply.containers_to_cleanup = vec![container_id(1, 1), container_id(1, 99)];
        reply.applications_to_cleanup = vec![application_id(2), application_id(99)];
    });
    let heartbeat = tracker.heartbeat();
    let killed = [(1, KILLED_BY_RESOURCEMANAGER), (3, KILLED_AFTER_APP_COMPLETION)];
    assert_eq!(heartbeat.containers(CComplete), killed);
    heartbeat.answer(|_| {});
    let heartbeat = tracker.heartbeat();
    assert_eq!(heartbeat.containers(CComplete), []);
    assert_eq!(heartbeat.containers(CRunning), [(2, INVALID)]);
}

#[test]
fn a_failed_heartbeat_is_repeated_and_its_completions_outlast_a_replayed_reply() {
    let (mut tracker, cluster, failing) = busy_node();
    let id = failing.status().response_id();
    cluster.finish_container(&tracker.node, &container_id(1, 1), 4);
    drop(failing);
    for (id, completed) in [(id, &[(1, 4)][..]), (id + 1, &[(1, 4)]), (id + 2, &[])] {
        let heartbeat = tracker.heartbeat();
        assert_eq!(heartbeat.status().response_id(), id);
        assert_eq!(heartbeat.containers(CComplete), completed);
        heartbeat.answer(|_| {});
    }
    assert_eq!(cluster.stats().errors, 1);
}

#[test]
fn a_resync_reports_all_that_the_resource_manager_has_not_let_go() {
    let (mut tracker, cluster, heartbeat) = busy_node();
    cluster.finish_container(&tracker.node, &container_id(1, 1), 0);
    cluster.finish_container(&tracker.node, &container_id(1, 2), 5);
    heartbeat.answer(|_| {});
    let forgotten = container_id(1, 1);
    (tracker.heartbeat()).answer(|reply| reply.containers_to_be_removed_from_nm.push(forgotten));
    (tracker.heartbeat()).answer(|reply| reply.set_node_action(NodeActionProto::Resync));

    let registration = tracker.registration();
    let reports: Vec<_> = (registration.container_statuses.iter())
        .map(|r| (r.container_id.unwrap().id(), r.container_state(), r.container_exit_status()))
        .collect();
    assert_eq!(reports, [(3, CRunning, INVALID), (2, CComplete, 5)]);
    let running = &registration.container_statuses[0];
    assert_eq!(running.resource, Some(resource(1024, 1)));
    assert_eq!(running.priority.unwrap().priority(), 20);
    assert_eq!(registration.running_applications.len(), 2);
    assert_eq!(tracker.heartbeat().status().response_id(), 0);
    assert_eq!(cluster.stats().resyncs, 1);
}

#[test]
fn an_increase_changes_the_reported_size_and_is_confirmed() {
    let (mut tracker, _cluster, heartbeat) = busy_node();
    let mut grant = tracker.grant(2, 3);
    (grant.resource, grant.version) = (Some(resource(2048, 1)), Some(1));
    let update = ContainerProto { container_token: Some(sign(&grant)), ..Default::default() };
    heartbeat.answer(|reply| reply.containers_to_update.push(update.clone()));
    let heartbeat = tracker.heartbeat();
    let statuses = heartbeat.status().containers_statuses.iter();
    let memory_mb: i64 = statuses.map(|s| s.capability.as_ref().unwrap().memory()).sum();
    assert_eq!(memory_mb, 4096);
    let increased = heartbeat.status().increased_containers.iter();
    let increased: Vec<_> = increased.map(|it| (it.id, it.resource.clone())).collect();
    assert_eq!(increased, [(grant.container_id, grant.resource)]);
}

#[test]
fn an_increase_that_an_am_brings_takes_the_room_of_an_opportunistic_container() {
    let (mut tracker, _cluster, heartbeat) = busy_node();
    let (client, mut spare) = (tracker.client(1, 1).unwrap(), tracker.grant(1, 4));
    spare.set_execution_type(ExecutionTypeProto::Opportunistic);
    client.start(&sign(&spare), shell("")).unwrap();
    heartbeat.answer(|_| {});
    let heartbeat = tracker.heartbeat();
    let status = heartbeat.status().opportunistic_containers_status.unwrap();
    assert_eq!((status.running_opport_containers(), status.opport_memory_used()), (1, 1));

    let mut grant = tracker.grant(1, 1);
    (grant.resource, grant.version) = (Some(resource(2048, 1)), Some(1));
    let mut forged = sign(&grant);
    forged.password = vec![0; 20].into();
    assert!(client.update(&forged).unwrap_err().contains("signature"));
    let other = tracker.client(2, 1).unwrap();
    assert!(other.update(&sign(&grant)).unwrap_err().contains("does not belong"));
    client.update(&sign(&grant)).unwrap();
    assert!(client.update(&sign(&grant)).unwrap_err().contains("version 1 already"));
    heartbeat.answer(|_| {});
    let heartbeat = tracker.heartbeat();
    assert_eq!(heartbeat.containers(CComplete), [(4, KILLED_BY_CONTAINER_SCHEDULER)]);
    assert_eq!(heartbeat.status().increased_containers.len(), 1);
}

#[test]
fn a_shutdown_order_ends_the_node_and_its_containers() {
    let (tracker, cluster, heartbeat) = busy_node();
    let token = sign(&tracker.grant(1, 4));
    tracker.client(1, 1).unwrap().start(&token, shell("")).unwrap();
    let mut launched = block_on(cluster.next_launch()).unwrap();
    heartbeat.answer(|reply| {
        reply.set_node_action(NodeActionProto::Shutdown);
        reply.diagnostics_message = Some("excluded".to_owned());
    });
    block_on(launched.killed());
    let error = block_on(cluster.resource_manager_lost(STEP_DEADLINE));
    assert!(matches!(&error, Error::ShutDown { diagnostics, .. } if diagnostics == "excluded"));
    let stats = cluster.stats();
    assert_eq!((stats.nodes_registered, stats.containers_running), (0, 0));
}

#[test]
fn the_silence_of_a_long_interval_is_not_taken_for_a_loss() {
    let mut tracker = Tracker::start();
    let options = SimOptions::new(1, 1024, 1);
    let cluster = block_on(async { SimulatedCluster::spawn(tracker.address, options) }).unwrap();
    tracker.registration();
    (tracker.heartbeat()).answer(|reply| reply.next_heart_beat_interval = Some(600_000));
    wait_until("the answer", || cluster.stats().heartbeats, |&n| n == 1);
    let lost = cluster.resource_manager_lost(Duration::from_millis(100));
    let watch = async { tokio::time::timeout(Duration::from_millis(1400), lost).await };
    assert!(block_on(watch).is_err());
}
