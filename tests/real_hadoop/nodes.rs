//! The lives of real NodeManagers, and what an unmanaged AM on the real client library is told.

use std::net::Ipv4Addr;

use hadoop_proto::yarn::{NodeStateProto, YarnApplicationStateProto};
use ryarn_rig::{Cluster, Driver, Event, NODE_MEMORY_MB, NodeSetup, wait_until};

use crate::support::{
    FOREVER, assert_succeeded, read, running_pids, setup, two_nodes, wait_until_dead,
};

const ABORTED: &str = "-100";

#[test]
fn ams_are_told_of_a_lost_node_and_of_one_that_shuts_down() {
    let mut setup = setup("lost-node");
    setup.conf.yarn.set("yarn.nm.liveness-monitor.expiry-interval-ms", 6000);
    let mut cluster = Cluster::start(setup, &two_nodes());
    let observer = cluster.observer();
    let [lost, stopped] = [0, 1].map(|index| cluster.nodes[index].id());
    let mut driver = Driver::start(&cluster, "alice");
    let [worker, bystander] = ["worker", "bystander"].map(|name| start_am(&mut driver, name));
    let [on_lost, on_stopped] = fill_both_nodes(&cluster, &mut driver, &worker);

    cluster.nodes[0].kill();
    observer.wait_for_node(&lost, NodeStateProto::NsLost);
    for application in [&worker, &bystander] {
        driver.wait_for_event(application, "node", &[("node", &lost), ("state", "LOST")]);
    }
    assert_eq!(exit_status(&mut driver, &worker, &on_lost), ABORTED);
    assert_eq!(driver.events(&worker, "completed").len(), 1);
    assert_eq!(observer.node(&stopped).unwrap().num_containers(), 1);

    cluster.nodes[1].shut_down();
    observer.wait_for_node(&stopped, NodeStateProto::NsShutdown);
    driver.wait_for_event(&worker, "node", &[("node", &stopped), ("state", "SHUTDOWN")]);
    assert_eq!(exit_status(&mut driver, &worker, &on_stopped), ABORTED);

    finish(&mut driver, &bystander);
    finish(&mut driver, &worker);
    assert_succeeded(&cluster, "worker");
}

#[test]
fn a_node_turns_unhealthy_and_comes_back() {
    let mut setup = setup("health");
    let script = setup.sandbox.script("health.sh", "cat health");
    setup.sandbox.file("health", "");
    let mut nodes = two_nodes();
    nodes[0].settings.set("yarn.nodemanager.health-checker.script.path", script.display());
    setup.conf.yarn.set("yarn.nodemanager.health-checker.interval-ms", 250);
    let cluster = Cluster::start(setup, &nodes);
    let (observer, node) = (cluster.observer(), cluster.nodes[0].id());
    let mut driver = Driver::start(&cluster, "alice");
    let application = start_am(&mut driver, "patient");
    let [container, _] = fill_both_nodes(&cluster, &mut driver, &application);
    let pids = running_pids(&cluster, &container["container"]);

    cluster.sandbox().file("health", "ERROR the fan has stopped");
    let report = observer.wait_for_node(&node, NodeStateProto::NsUnhealthy);
    assert!(report.health_report().contains("ERROR the fan has stopped"), "{report:?}");
    driver.wait_for_event(&application, "node", &[("node", &node), ("state", "UNHEALTHY")]);
    assert_eq!(exit_status(&mut driver, &application, &container), ABORTED);
    wait_until_dead(&pids);

    cluster.sandbox().file("health", "");
    observer.wait_for_node(&node, NodeStateProto::NsRunning);
    driver.wait_for_event(&application, "node", &[("node", &node), ("state", "RUNNING")]);
    let replacement = driver.run_container(&application, NODE_MEMORY_MB, "true");
    assert_eq!(replacement["node"], node);
    assert_eq!(exit_status(&mut driver, &application, &replacement), "0");

    finish(&mut driver, &application);
    assert_succeeded(&cluster, "patient");
}

#[test]
fn nodes_resync_after_a_restart_and_keep_the_racks_of_the_topology_script() {
    let mut setup = setup("restart");
    let script = setup.sandbox.script(
        "racks.sh",
        r#"for host in "$@"; do
             case $host in 127.0.0.2) echo /east ;; 127.0.0.3) echo /west ;; *) echo /other ;; esac
           done"#,
    );
    setup.conf.core.set("net.topology.script.file.name", script.display());
    let mut cluster =
        Cluster::start(setup, &[2, 3].map(|last| NodeSetup::on(Ipv4Addr::new(127, 0, 0, last))));
    assert_eq!(racks(&cluster), ["/east", "/west"]);
    let mut driver = Driver::start(&cluster, "alice");
    let forgotten = start_am(&mut driver, "forgotten");
    let orphan = driver.run_container(&forgotten, 1024, FOREVER);
    let pids = running_pids(&cluster, &orphan["container"]);
    drop(driver);

    cluster.resource_manager.stop();
    cluster.resource_manager.restart();

    // Without recovery it knows no application, so the nodes are told to end what they run.
    assert_eq!(racks(&cluster), ["/east", "/west"]);
    wait_until_dead(&pids);
    assert_eq!(cluster.observer().applications(), []);
    cluster.observer().wait_until_idle();
    both_nodes_take_the_new_tokens(&cluster);
}

fn both_nodes_take_the_new_tokens(cluster: &Cluster) {
    let mut driver = Driver::start(cluster, "alice");
    let application = start_am(&mut driver, "new");
    fill_both_nodes(cluster, &mut driver, &application);
    finish(&mut driver, &application);
    assert_succeeded(cluster, "new");

    // An AM launch needs them too. This AM only leaves a mark, and so fails.
    let mark = cluster.sandbox().path("launched");
    let managed = driver.submit(&[&format!("command=echo launched >> {}", mark.display())]);
    cluster.observer().wait_for_application(&managed, YarnApplicationStateProto::Failed);
    assert_eq!(read(mark), "launched\nlaunched\n", "one line for each attempt");
    cluster.observer().wait_until_idle();
}

fn racks(cluster: &Cluster) -> Vec<String> {
    let observer = cluster.observer();
    let report = |node: &ryarn_rig::NodeManager| {
        observer.wait_for_node(&node.id(), NodeStateProto::NsRunning)
    };
    cluster.nodes.iter().map(|node| report(node).rack_name().to_owned()).collect()
}

fn start_am(driver: &mut Driver, name: &str) -> String {
    let application = driver.submit(&[&format!("name={name}")]);
    driver.call(&["register", &application]);
    application
}

/// Runs a container as large as a node on each node, and returns them in the nodes' order.
fn fill_both_nodes(cluster: &Cluster, driver: &mut Driver, application: &str) -> [Event; 2] {
    let containers = [(); 2].map(|()| driver.run_container(application, NODE_MEMORY_MB, FOREVER));
    let observer = cluster.observer();
    [0, 1].map(|index| {
        let node = cluster.nodes[index].id();
        let container = containers.iter().find(|container| container["node"] == node);
        let container = container.unwrap_or_else(|| panic!("nothing is on {node}: {containers:?}"));
        running_pids(cluster, &container["container"]);
        let used_mb = || observer.node(&node).unwrap().used.unwrap_or_default().memory();
        wait_until("the node to be full", used_mb, |&used_mb| used_mb == NODE_MEMORY_MB);
        container.clone()
    })
}

fn exit_status(driver: &mut Driver, application: &str, container: &Event) -> String {
    let completed =
        driver.wait_for_event(application, "completed", &[("container", &container["container"])]);
    completed["exit"].to_owned()
}

fn finish(driver: &mut Driver, application: &str) {
    driver.call(&["finish", application, "SUCCEEDED", "", ""]);
}
