//! `ryarn simulate` beside a live ResourceManager: the same load, and its history.

use std::process::Command;

use ryarn_rig::{Implementation, ResourceManager, Setup, wait_until};
use serde_json::Value;

use crate::support::{Load, RYARN, setup_of};

/// Each queue wants more than the 80 containers that there are, and `b` comes first.
const CONTENTION: &str = r#"
nodes = 10
node-memory-mb = 8192
duration = "30s"

[[apps]]
queues = ["root.b"]
containers = 90
lifetime = "2s"

[[apps]]
queues = ["root.a"]
start = "3s"
containers = 110
lifetime = "3s"
"#;

/// A job in each queue, and one that keeps the nodes there.
const JOBS: &str = r#"
nodes = 4
node-memory-mb = 16384
duration = "10m"

[[apps]]
kind = "mapreduce"
queues = ["root.a"]
managed = true
maps = 12
reduces = 0
replicas = 0
task-time = "3s"

[[apps]]
kind = "mapreduce"
queues = ["root.b"]
start = "500ms"
maps = 4
reduces = 0
replicas = 0
memory-mb = 2048
task-time = "3s"

[[apps]]
queues = ["root.b"]
start = "1s"
containers = 1
lifetime = "forever"
"#;

#[test]
#[ignore = "long: half a minute, and it needs a machine that keeps time"]
fn a_rehearsal_gives_the_shares_and_the_mean_wait_of_a_live_run() {
    let setup = two_queues(Implementation::Ryarn(RYARN.into()), CONTENTION);
    let manager = ResourceManager::start(setup.clone());
    let live = Load::start(&setup, "load.toml").succeed();
    let report = simulate(&setup, "load.toml --poll 100ms");
    let (run, apps) = (&report["runs"][0], apps(&manager));
    let all_mb_s = used_mb_s(&apps, "");
    for queue in ["root.a", "root.b"] {
        let ours = number(&run["queues"][queue]["mean_share"]) / number(&run["all"]["mean_share"]);
        let theirs = used_mb_s(&apps, queue) / all_mb_s;
        println!("{queue}: {ours:.3} of what was used, and {theirs:.3} live");
        assert!((ours - theirs).abs() < 0.02);
    }
    let (ours, theirs) = (number(&run["all"]["mean_share"]), number(&live["window"]["occupancy"]));
    println!("{ours:.3} of the memory was held, and {theirs:.3} live");
    assert!((ours - theirs).abs() < 0.05);
    let ours = number(&run["all"]["container_wait"]["mean_s"]);
    let theirs = number(&live["window"]["latency"]["ask_to_grant"]["mean_ms"]) / 1e3;
    println!("the mean wait is {ours:.3} s, and {theirs:.3} s live");
    assert!(theirs > 1.0 && (ours - theirs).abs() < theirs / 10.0);
}

#[test]
fn the_history_of_ryarn_is_replayed() {
    replay_history(Implementation::Ryarn(RYARN.into()));
}

#[test]
#[ignore = "long: left out to keep CI short"]
fn the_history_of_stock_is_replayed() {
    replay_history(Implementation::Stock);
}

#[test]
fn the_other_simulation_takes_no_notice_of_the_configuration() {
    let mut command = Command::new(RYARN);
    command.args("simulate sla --tasks 5 --seeds 1 --json".split(' '));
    let output = command.env("HADOOP_CONF_DIR", "/no/such/directory").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(serde_json::from_slice::<Value>(&output.stdout).unwrap().is_object());
}

fn replay_history(implementation: Implementation) {
    let setup = two_queues(implementation, JOBS);
    let manager = ResourceManager::start(setup.clone());
    let mut load = Load::start(&setup, "load.toml");
    load.wait_until_running();
    let finished = |apps: &Vec<Value>| apps.iter().filter(|app| app["state"] == "FINISHED").count();
    let are_done = |apps: &Vec<Value>| apps.len() == 3 && finished(apps) == 2;
    wait_until("two jobs to finish", || apps(&manager), are_done);
    let web = manager.addresses().web;
    let report = simulate(&setup, &format!("--history http://{web} --heartbeat 10ms --poll 10ms"));
    assert_eq!(report["setup"]["nodes"], 4);
    assert_eq!(report["setup"]["memory_mb"], 65_536);
    let (run, apps) = (&report["runs"][0], apps(&manager));
    assert_eq!(run["all"]["applications"]["finished"], 3, "{report}");
    assert!(report["notes"].to_string().contains("1 had not ended"), "{report}");

    // The one job of this queue uses as much as it did, in as long.
    let replayed_mb_s =
        number(&run["queues"]["root.a"]["mean_share"]) * number(&run["seconds"]) * 65_536.0;
    let app = apps.iter().find(|app| app["queue"] == "root.a").unwrap();
    // Stock has no launch time for an AM that registered before its node had answered.
    let launched_ms = number(&app["launchTime"]).max(number(&app["startedTime"]));
    let ran_s = (number(&app["finishedTime"]) - launched_ms) / 1e3;
    let replayed_s = number(&run["queues"]["root.a"]["run_time"]["mean_s"]);
    for (replayed, real) in [(replayed_mb_s, used_mb_s(&apps, "root.a")), (replayed_s, ran_s)] {
        assert!((replayed / real - 1.0).abs() < 0.1, "{replayed} against {real}, for {app}");
    }
}

fn two_queues(implementation: Implementation, workload: &str) -> Setup {
    let mut setup = setup_of("rehearsal", implementation);
    setup.ready_when_listening.push(setup.addresses.web);
    for (key, value) in [
        ("queues", "a,b"),
        ("a.capacity", "70"),
        ("a.user-limit-factor", "4"),
        ("b.capacity", "30"),
        ("b.user-limit-factor", "4"),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    std::fs::write(setup.sandbox.path("load.toml"), workload).unwrap();
    setup
}

fn simulate(setup: &Setup, arguments: &str) -> Value {
    let mut command = Command::new(RYARN);
    command.args(["simulate", "--json", "--conf"]).arg(setup.conf_dir());
    command.args(arguments.split(' ')).current_dir(setup.sandbox.path(""));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn apps(manager: &ResourceManager) -> Vec<Value> {
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    let request = agent.get(format!("http://{}/ws/v1/cluster/apps", manager.addresses().web));
    let mut response = request.header("Accept", "application/json").call().unwrap();
    let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
    answer["apps"]["app"].as_array().cloned().unwrap_or_default()
}

/// Of the queues whose paths start so.
fn used_mb_s(apps: &[Value], queue: &str) -> f64 {
    let own = apps.iter().filter(|app| app["queue"].as_str().unwrap().starts_with(queue));
    own.map(|app| number(&app["memorySeconds"])).sum()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}
