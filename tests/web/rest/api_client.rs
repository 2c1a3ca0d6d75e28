//! The `yarn-api-client` package for Python, against stock and against ryarn.

use std::process::Command;

use ryarn_peers::http::Http;
use ryarn_rig::{
    Implementation, JOB_DEADLINE, Properties, ResourceManager, Sandbox, Setup, python_packages,
};
use serde_json::{Map, Value};

use crate::fixture::{AmHost, wait_until_active};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/rest/api_client.py");

/// Tokens need Kerberos, and the package cannot read the text that answers a change of settings.
const FAIL_ON_STOCK: [&str; 4] = [
    "cluster_cancel_delegation_token",
    "cluster_modify_scheduler_conf_mutation",
    "cluster_new_delegation_token",
    "cluster_renew_delegation_token",
];

#[test]
fn the_calls_of_yarn_api_client_that_work_on_stock_work() {
    let sandbox = Sandbox::exclusive("api-client");
    let mut expected = outcomes(&sandbox, "stock", Implementation::Stock);
    let actual =
        outcomes(&sandbox, "tested", Implementation::from_env(env!("CARGO_BIN_EXE_ryarn")));
    for call in FAIL_ON_STOCK {
        assert!(expected.remove(call).unwrap().get("failure").is_some(), "{call}");
    }
    assert_eq!(expected.len(), 36);
    for (call, outcome) in &expected {
        assert!(outcome.get("keys").is_some(), "{call} on stock: {outcome}");
        assert_eq!(&actual[call], outcome, "{call}");
    }
}

fn outcomes(sandbox: &Sandbox, side: &str, implementation: Implementation) -> Map<String, Value> {
    let packages =
        python_packages("yarn-api-client", &["yarn-api-client==1.0.3", "requests==2.32.5"]);
    let mut setup = Setup::new(sandbox, implementation);
    setup.name = side.to_owned();
    setup.ready_when_listening.push(setup.addresses.web);
    setup.conf.core.set("hadoop.http.staticuser.user", "alice");
    (setup.conf.yarn)
        .set("yarn.cluster.max-application-priority", 10)
        .set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", 100)
        .set("yarn.resourcemanager.reservation-system.enable", true)
        .set("yarn.scheduler.configuration.store.class", "memory");
    setup.conf.capacity = Properties::default();
    for (key, value) in [
        ("queues", "first,second,plan"),
        ("first.capacity", "25"),
        ("second.capacity", "25"),
        ("plan.capacity", "50"),
        ("plan.reservable", "true"),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    let resource_manager = ResourceManager::start(setup);
    let http = Http::new(resource_manager.addresses().web);
    wait_until_active(&http);
    let _node = AmHost::start(resource_manager.addresses(), 8192);
    let mut python = Command::new("python3");
    python.args(["-B", SCRIPT, &http.base]).env("PYTHONPATH", packages).env("no_proxy", "*");
    serde_json::from_str(&sandbox.spawn("python", &mut python).succeed(JOB_DEADLINE).stdout)
        .unwrap()
}
