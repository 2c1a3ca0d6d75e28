//! A secure pair on a ZooKeeper that serves nobody without SASL.

use hadoop_proto::methods::APPLICATION_CLIENT;
use hadoop_proto::yarn::NodeStateProto;
use ryarn_rig::{
    Cluster, Driver, Implementation, NodeSetup, Observer, ResourceManager, Rpc, STEP_DEADLINE,
    Sandbox, ZooKeeper, wait_for, wait_until,
};

use crate::support::{RYARN, secure, submit};

#[test]
#[ignore = "needs --features zookeeper-sasl"]
fn a_secure_pair_fails_over() {
    let (kdc, mut setup) = secure(&Sandbox::exclusive("secure-zookeeper"));
    setup.implementation = Implementation::Ryarn(RYARN.into());
    let mut zookeeper = ZooKeeper::start_secure(&setup.sandbox, &kdc);
    setup.make_highly_available(&zookeeper);
    setup.conf.core.set("hadoop.zk.address", format!("localhost:{}", zookeeper.address().port()));

    let mut anonymous = setup.clone();
    anonymous.conf.yarn.set("yarn.resourcemanager.ha.enabled", false);
    for (key, address) in setup.addresses.by_key() {
        anonymous.conf.yarn.set(key, address);
    }
    let outcome = anonymous.spawn().wait(STEP_DEADLINE);
    assert!(outcome.stderr.contains("hadoop.zk.kerberos"), "{outcome:?}");

    // The first logs in as the ResourceManager, for the ACL's sake. The second has its own keys.
    setup.conf.core.set("hadoop.zk.acl", "sasl:rm:rwcda").set("hadoop.zk.timeout-ms", 10_000);
    let mut partner = setup.partner(setup.implementation.clone());
    partner
        .conf
        .core
        .set("hadoop.zk.kerberos.principal", kdc.principal("rm/brief"))
        .set("hadoop.zk.kerberos.keytab", kdc.keytab("rm/brief").display())
        .set("hadoop.zk.server.principal", "zookeeper");
    kdc.admin(&["modify_principal", "-maxlife", "10s", "rm/brief"]);
    let mut cluster = Cluster::start(setup, &[NodeSetup::default()]);
    let mut second = ResourceManager::start(partner);
    wait_until("a standby", || second.log(), |log| log.contains("in the election"));
    let states = Driver::start(&cluster, "alice").yarn("rmadmin -getAllServiceState");
    assert!(states.contains("active") && states.contains("standby"), "{states}");
    let (node, first) = (cluster.nodes[0].id(), &mut cluster.resource_manager);
    let before = try_to_submit(first).unwrap();

    first.kill();
    second.wait_until_active();
    assert_eq!(owner(&second, &before), "alice");
    observer(&second).wait_for_node(&node, NodeStateProto::NsRunning);

    // By its fourth login, the ticket that it first connected with has expired.
    let logins = || second.log().matches("logged in as rm/brief").count();
    wait_until("further logins", logins, |&count| count >= 4);
    zookeeper.restart();
    let after = wait_for("a stored submission", || try_to_submit(&second));

    first.restart();
    wait_until("a standby", || first.log(), |log| log.contains("in the election"));
    assert!(second.stop().status.success());
    first.wait_until_active();
    assert_eq!([owner(first, &before), owner(first, &after)], ["alice"; 2]);
}

/// The id of an application that is in the store.
fn try_to_submit(rm: &ResourceManager) -> Result<String, String> {
    let rpc = Rpc::connect(rm.addresses().client, APPLICATION_CLIENT, rm.setup().auth("alice"));
    let id = rpc.and_then(|rpc| submit(&rpc, "stored"));
    id.map(|id| id.to_string()).map_err(|error| error.to_string())
}

fn observer(rm: &ResourceManager) -> Observer {
    Observer::connect_as(rm.addresses().client, rm.setup().auth("alice"))
}

fn owner(rm: &ResourceManager, application: &str) -> String {
    observer(rm).application(application).user().to_owned()
}
