//! Nodes under ryarn's ResourceManager.

use std::process::Command;
use std::time::Duration;

use hadoop_proto::yarn::NodeStateProto;
use nm_shim::{Error, Run, SimOptions, SimulatedCluster};
use ryarn_rig::{Implementation, Observer, ResourceManager, STEP_DEADLINE, Sandbox, Setup};
use ryarn_rig::{free_address, wait_until};

use crate::scenarios;
use crate::support::{Master, RYARN, block_on};

fn start(sandbox: &Sandbox) -> ResourceManager {
    let mut setup = Setup::new(sandbox, Implementation::Ryarn(RYARN.into()));
    let interval = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
    setup.conf.yarn.set(interval, 50);
    ResourceManager::start(setup)
}

#[test]
fn simulated_nodes_run_an_application() {
    let resource_manager = start(&Sandbox::new("simulated"));
    scenarios::simulated_nodes_run_an_application(resource_manager.addresses());
}

#[test]
fn a_real_node_runs_processes() {
    let sandbox = Sandbox::new("real-node");
    let resource_manager = start(&sandbox);
    scenarios::a_real_node_runs_processes(&sandbox, resource_manager.addresses());
}

#[test]
fn nodes_notice_a_dead_resource_manager_and_join_its_successor() {
    let mut resource_manager = start(&Sandbox::new("resync"));
    let addresses = resource_manager.addresses();
    let options = SimOptions::new(5, 4096, 4);
    let cluster = block_on(SimulatedCluster::start(addresses.tracker, options)).unwrap();
    let [running, late] = Master::unmanaged(addresses).obtain(2).try_into().unwrap();
    cluster.start_container(&running, Run::UNTIL_STOPPED).unwrap();

    resource_manager.kill();
    let error = block_on(cluster.resource_manager_lost(Duration::from_millis(200)));
    assert!(matches!(error, Error::Unreachable { .. }), "{error}");
    resource_manager.restart();
    let counts = || {
        let stats = cluster.stats();
        (stats.resyncs, stats.nodes_registered, stats.containers_killed)
    };
    wait_until("a resync, and the orphan's end", counts, |c| *c == (5, 5, 1));
    let nodes = Observer::connect(addresses.client).nodes();
    let states: Vec<_> = nodes.iter().map(|node| node.node_state()).collect();
    assert_eq!(states, [NodeStateProto::NsRunning; 5]);
    let refusal = cluster.start_container(&late, Run::UNTIL_STOPPED).unwrap_err();
    assert!(refusal.message.contains("another ResourceManager"), "{refusal}");

    resource_manager.kill();
    assert_eq!(block_on(cluster.shutdown(STEP_DEADLINE)), 5);
}

#[test]
fn a_node_that_cannot_run_says_why() {
    let sandbox = Sandbox::new("node-errors");
    let resource_manager = start(&sandbox);
    let tracker = resource_manager.addresses().tracker;
    let (taken, nobody) = (tracker.port().to_string(), free_address().to_string());
    let tracker_key = "-Dyarn.resourcemanager.resource-tracker.address";
    let impatient = "-Dyarn.resourcemanager.connect.max-wait.ms=100";
    let cases: [(&[&str], &str); 5] = [
        (&["--memory-mb", "1"], "to shut down"),
        (&["--port", &taken], "cannot listen on 127.0.0.1"),
        (&["--resource-manager", &nobody, impatient], "has not answered"),
        (&["--resource-manager", "127.0.0.1:x"], "is not HOST:PORT"),
        (&["-Dyarn.nodemanager.resource.memory-mb=8g"], "memory-mb: cannot read \"8g\""),
    ];
    for (args, words) in cases {
        let mut command = Command::new(RYARN);
        command.env_remove("HADOOP_CONF_DIR").env("TMPDIR", sandbox.dir("node-tmp"));
        command.args(["node", &format!("{tracker_key}={tracker}")]).args(args);
        let outcome = sandbox.spawn("node", &mut command).wait(STEP_DEADLINE);
        assert_eq!(outcome.status.code(), Some(1), "{outcome:?}");
        assert!(outcome.stderr.contains(words), "{outcome:?}");
        assert_eq!(sandbox.path("node-tmp").read_dir().unwrap().count(), 0);
    }
}
