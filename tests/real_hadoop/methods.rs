//! The table of methods in `docs/compatibility.md`, against Hadoop's jars and a running ryarn.

use std::collections::{BTreeMap, BTreeSet};

use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::{Exception, Message, methods as m};
use prost_types::FileDescriptorSet;
use ryarn_peers::pretend::{Master, User};
use ryarn_rig::{Implementation, ResourceManager, Rpc, Sandbox, Setup, ZooKeeper};

use crate::descriptors::hadoops_descriptors;

const PAGE: &str = include_str!("../../docs/compatibility.md");

/// Those of Hadoop's services that a stock ResourceManager can serve.
const PROTOCOLS: [&str; 7] = [
    "ApplicationClientProtocol",
    "ApplicationMasterProtocol",
    "DistributedSchedulingAMProtocol",
    "HAServiceProtocol",
    "ProtocolInfo",
    "ResourceManagerAdministrationProtocol",
    "ResourceTracker",
];

/// Whether each method of each protocol is said to be served.
fn table() -> BTreeMap<(String, String), bool> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("Methods")).unwrap();
    let mut table = BTreeMap::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().replace('`', "")).collect();
        for method in cells[3].split(", ") {
            let earlier = table.insert((cells[1].clone(), method.to_owned()), cells[2] == "Served");
            assert_eq!(earlier, None, "{method} is listed twice");
        }
    }
    table
}

#[test]
fn the_table_has_the_methods_in_hadoops_jars() {
    let files = FileDescriptorSet::decode(&hadoops_descriptors()[..]).unwrap().file;
    let mut theirs = BTreeSet::new();
    for service in files.iter().flat_map(|file| &file.service) {
        if let Some(name) = service.name().strip_suffix("Service").filter(|n| PROTOCOLS.contains(n))
        {
            theirs.extend(service.method.iter().map(|it| (name.to_owned(), it.name().to_owned())));
        }
    }
    assert_eq!(table().into_keys().collect::<BTreeSet<_>>(), theirs);
}

#[test]
fn each_method_is_served_or_refused_as_the_table_says() {
    let ryarn = Implementation::Ryarn(env!("CARGO_BIN_EXE_ryarn").into());
    let mut setup = Setup::new(&Sandbox::new("methods"), ryarn);
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.make_highly_available(&zookeeper);
    (setup.conf.yarn.set("yarn.resourcemanager.resource-profiles.enabled", true))
        .set("yarn.resourcemanager.reservation-system.enable", true);
    let profiles = r#"{"default": {"memory-mb": 1024, "vcores": 1}}"#;
    setup.conf.files.insert("resource-profiles.json".into(), profiles.into());
    let resource_manager = ResourceManager::start(setup);
    resource_manager.wait_until_active();
    let addresses = resource_manager.addresses();
    let user = User::connect(addresses);
    let token = user.token(Master::connect(addresses, &user, &user.new_application()).application);
    let mut distributed = m::APPLICATION_MASTER;
    distributed.name = "org.apache.hadoop.yarn.server.api.DistributedSchedulingAMProtocolPB";

    let mut faults = Vec::new();
    for ((name, method), is_served) in table() {
        let (address, protocol) = match &*name {
            "ApplicationClientProtocol" => (addresses.client, m::APPLICATION_CLIENT),
            "ApplicationMasterProtocol" => (addresses.scheduler, m::APPLICATION_MASTER),
            "DistributedSchedulingAMProtocol" => (addresses.scheduler, distributed),
            "HAServiceProtocol" => (addresses.admin, m::HA_SERVICE),
            "ProtocolInfo" => (addresses.client, m::PROTOCOL_INFO),
            "ResourceTracker" => (addresses.tracker, m::RESOURCE_TRACKER),
            _ => (addresses.admin, m::ADMINISTRATION),
        };
        let is_am = address == addresses.scheduler;
        let auth = if is_am { Auth::Token(token.clone()) } else { Auth::simple("admin") };
        let outcome = Rpc::connect(address, protocol, auth).unwrap().call_raw(&method, b"\xff");
        if is_decoded(&outcome) != Some(is_served) {
            faults.push(format!("{name}.{method}: {outcome:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The request is garbage, which only a method that is served looks at, and none may take.
fn is_decoded(outcome: &Result<Vec<u8>, Error>) -> Option<bool> {
    Some(outcome.as_ref().err()?.exception() == Some(Exception::InvalidProtocolBuffer))
}
