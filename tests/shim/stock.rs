//! Nodes under the stock ResourceManager, and beside a real NodeManager.

use hadoop_proto::Message;
use hadoop_proto::yarn::{ContainerStateProto, NodeHeartbeatRequestProto};
use regex::Regex;
use ryarn_rig::{Cluster, Hadoop, Implementation, NodeManager, NodeSetup, Sandbox, Setup};
use ryarn_rig::{JOB_DEADLINE, REFERENCE_VERSION, assert_same, files_under, wait_for};

use crate::scenarios;
use crate::scripted::{Heartbeat, Tracker, container_id, sign};
use crate::support::{shell, start_node};

#[test]
fn nodes_of_both_modes_serve_it_and_run_distributed_shell() {
    let sandbox = Sandbox::exclusive("shim-stock");
    let mut setup = Setup::new(&sandbox, Implementation::Stock);
    let interval = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
    setup.conf.yarn.set(interval, 100);
    let cluster = Cluster::start(setup, &[]);
    let addresses = cluster.resource_manager.addresses();
    scenarios::simulated_nodes_run_an_application(addresses);
    scenarios::a_real_node_runs_processes(&sandbox, addresses);

    let java = cluster.java("any class");
    let java_env = java.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let _node = start_node(&sandbox, addresses, |command| command.envs(java_env));
    let args = ["-num_containers", "2", "-shell_command", "echo", "-shell_args", "shim"];
    cluster.distributed_shell(&args).succeed(JOB_DEADLINE);
    let logs = files_under(&sandbox.path("node/logs"));
    let greetings = logs.iter().filter(|log| std::fs::read(log).unwrap() == b"shim\n");
    assert_eq!(greetings.count(), 2);
}

#[test]
fn a_simulated_heartbeat_has_the_fields_of_a_real_one() {
    let sandbox = Sandbox::exclusive("shim-heartbeat");
    let mut tracker = Tracker::start();
    let mut setup = Setup::new(&sandbox, Implementation::Stock);
    (setup.conf.yarn)
        .set("yarn.resourcemanager.resource-tracker.address", tracker.address)
        .set("yarn.nodemanager.resource-monitor.interval-ms", 100)
        .set("yarn.nodemanager.vmem-check-enabled", false)
        .set("yarn.nodemanager.disk-health-checker.enable", false)
        .set("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", 100);
    setup.conf.write(&setup.conf_dir());
    let hadoop = Hadoop::fetch(REFERENCE_VERSION);
    let (conf_dir, flags) = (setup.conf_dir(), &setup.stock_jvm_flags);
    let _node = NodeManager::spawn(&sandbox, &hadoop, &conf_dir, flags, &NodeSetup::default());
    tracker.registration();
    let real = two_heartbeats(&mut tracker);

    let (mut tracker, _cluster) = Tracker::with_node();
    assert_same(&real, &two_heartbeats(&mut tracker));
}

/// The fields of a heartbeat with a running container, and of the one that reports its end.
fn two_heartbeats(tracker: &mut Tracker) -> String {
    tracker.heartbeat().answer(|_| {});
    let client = wait_for("the node's port", || tracker.client(1, 1));
    client.start(&sign(&tracker.grant(1, 2)), shell("sleep 3600")).unwrap();
    let running = first(tracker, |heartbeat| {
        let statuses = &heartbeat.status().containers_statuses;
        statuses.iter().any(|s| !s.container_attributes.is_empty())
    });
    client.stop(container_id(1, 2)).unwrap();
    let complete = first(tracker, |h| !h.containers(ContainerStateProto::CComplete).is_empty());
    fields(&running) + &fields(&complete)
}

fn first(tracker: &mut Tracker, wanted: impl Fn(&Heartbeat) -> bool) -> Vec<u8> {
    wait_for("a heartbeat", || {
        let heartbeat = tracker.heartbeat();
        let found = wanted(&heartbeat).then(|| heartbeat.bytes.clone());
        let seen = format!("{:?}", heartbeat.request);
        heartbeat.answer(|_| {});
        found.ok_or(seen)
    })
}

/// The message as text, without what differs from one machine or moment to the next.
fn fields(bytes: &[u8]) -> String {
    let request = NodeHeartbeatRequestProto::decode(bytes).unwrap();
    assert_eq!(request.encode_to_vec(), bytes, "unknown or reordered fields");
    let varying = "host|port|response_id|diagnostics|last_health_report_time|pmem|vmem|cpu";
    let varying = Regex::new(&format!(r#"\b({varying}|value): Some\(\s*(".*"|[-.\de]+),"#));
    let text = format!("{request:#?}\n");
    varying.unwrap().replace_all(&text, "$1: Some(").into_owned()
}
