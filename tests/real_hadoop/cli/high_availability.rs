//! `yarn rmadmin` on a pair with failover by hand, and what the next active then has.

use ryarn_rig::{Cluster, Driver, ResourceManager, ZooKeeper};

use super::expect;
use crate::support::{setup, under_test};

#[test]
fn a_failover_by_hand_keeps_changed_queues_and_attributes() {
    let mut first = setup("rmadmin-ha");
    let zookeeper = ZooKeeper::start(&first.sandbox);
    first.make_highly_available(&zookeeper);
    let attributes = format!("file://{}", first.sandbox.dir("attributes").display());
    first
        .conf
        .yarn
        .set("yarn.resourcemanager.ha.automatic-failover.enabled", false)
        .set("yarn.scheduler.configuration.store.class", "zk")
        .set("yarn.node-attribute.fs-store.root-dir", attributes);
    let second = ResourceManager::start(first.partner(under_test()));
    // A cluster waits for its ResourceManager to be active, unless it seems to be alone.
    first.partner_addresses = None;
    let cluster = Cluster::start(first, &[]);
    let driver = &mut Driver::start(&cluster, "alice");

    expect(driver, "rmadmin -getServiceState rm1", &["standby"]);
    expect(driver, "rmadmin -transitionToActive rm1", &[]);
    expect(driver, "rmadmin -checkHealth rm1", &[]);
    expect(driver, "schedulerconf -add root.b:capacity=40 -update root.default:capacity=60", &[]);
    expect(driver, "nodeattributes -add host1:java=17", &[]);
    let id = driver.submit(&["queue=b"]);
    assert!(!driver.yarn("rmadmin -transitionToActive rm2").contains("[exit 0]"));

    expect(driver, "rmadmin -transitionToStandby rm1", &[]);
    expect(driver, "rmadmin -transitionToActive rm2", &[]);
    let [one, two] = [&cluster.resource_manager, &second].map(|it| it.addresses().admin.port());
    expect(
        driver,
        "rmadmin -getAllServiceState",
        &[&format!(":{one} standby"), &format!(":{two} active")],
    );
    expect(driver, "queue -status b", &["Capacity : 40.0"]);
    expect(driver, &format!("application -status {id}"), &["Queue : root.b", "State : ACCEPTED"]);
    expect(driver, "schedulerconf -getconf", &["root.b.capacity</name> <value>40<"]);
    expect(driver, "nodeattributes -nodestoattributes", &["host1: rm.yarn.io/java STRING 17"]);
}
