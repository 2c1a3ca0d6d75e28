//! Runs that end early.

use std::process::Command;

use ryarn_rig::{Observer, ResourceManager, wait_until};

use crate::support::{Load, assert_left_clean, count, setup};

/// The last application cannot be launched, as no node has room for its AM.
const FULL_CLUSTER: &str = r#"
nodes = 2
node-memory-mb = 4096
duration = "1h"

[[apps]]
containers = 9
lifetime = "forever"

[[apps]]
managed = true
start = "3s"

[[apps]]
start = "30m"
"#;

#[test]
fn ctrl_c_leaves_no_application_and_no_node() {
    let setup = setup("load-interrupt");
    let manager = ResourceManager::start(setup.clone());
    setup.sandbox.file("full.toml", FULL_CLUSTER);
    let mut load = Load::start(&setup, "full.toml");
    load.wait_until_holding(8);
    let observer = Observer::connect(manager.addresses().client);
    wait_until("both", || observer.applications().len(), |&n| n == 2);

    let interrupt = format!("kill -INT {}", load.process.pid());
    let sent = Command::new("bash").args(["-c", &interrupt]).status();
    assert!(sent.unwrap().success());
    let outcome = load.wait();
    assert_eq!(outcome.status.code(), Some(130), "{outcome:#?}");
    let report = load.report();
    assert_eq!(report["outcome"]["kind"], "interrupted");
    assert_eq!(report["applications_left"], 0);
    assert_left_clean(&manager);
}

#[test]
fn a_resource_manager_that_dies_gives_a_partial_report() {
    let setup = setup("load-death");
    let mut manager = ResourceManager::start(setup.clone());
    let arguments = "--nodes 4 --containers 5 --lifetime forever --duration 1h --patience 4s";
    let mut load = Load::start(&setup, arguments);
    load.wait_until_holding(5);
    manager.kill();
    let outcome = load.wait();
    assert_eq!(outcome.status.code(), Some(1), "{outcome:#?}");
    assert!(outcome.stdout.contains("this report is partial"));
    let report = load.report();
    assert_eq!(report["outcome"]["kind"], "resource_manager_lost");
    assert_eq!(report["window"]["grants"], 5);
    assert!(count(&report["window"]["heartbeats"]) > 0);
}

#[test]
fn an_application_that_is_refused_fails_the_run_and_says_why() {
    let setup = setup("load-refused");
    let manager = ResourceManager::start(setup.clone());
    for (arguments, cause) in
        [("--queues nowhere", "queue"), ("--memory-mb 9000", "InvalidResourceRequestException")]
    {
        let outcome = Load::start(&setup, &format!("--nodes 2 {arguments}")).wait();
        assert_eq!(outcome.status.code(), Some(1), "{outcome:#?}");
        let problem = outcome.stdout.split_once("Problem: application 0");
        assert!(problem.unwrap().1.contains(cause), "{outcome:#?}");
        assert_left_clean(&manager);
    }
}
