//! `kill -9` at random moments under load, judged by what the clients, AMs and nodes saw.

use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use hadoop_proto::yarn::{ApplicationReportProto, FinalApplicationStatusProto};
use ryarn_rig::{Implementation, Observer, Setup, ZooKeeper, wait_for, wait_until};

use crate::support::{Load, RYARN, count, setup_of};

/// The churning AMs want more than there is, so room that is granted twice overfills a node. Short
/// jobs keep the store busy.
const WORKLOAD: &str = r#"
nodes = 8
node-memory-mb = 8192
duration = "1h"

[[apps]]
count = 4
containers = 30
lifetime = "2s"
queues = ["root.long"]

[[apps]]
kind = "mapreduce"
count = 14400
spread = "1h"
maps = 2
reduces = 0
replicas = 0
task-time = "100ms"
queues = ["root.short"]
"#;
const LONGEST_LIFE_MS: u64 = 900;

#[derive(Clone, Copy, PartialEq)]
enum Recovery {
    FromDisk,
    FromZooKeeper,
    ByFailover,
}

#[test]
fn a_few_kills_on_the_embedded_store() {
    survive(Recovery::FromDisk, 10);
}

#[test]
fn a_few_kills_of_the_active() {
    survive(Recovery::ByFailover, 5);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_kills_on_the_embedded_store() {
    survive(Recovery::FromDisk, 200);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_kills_on_zookeeper() {
    survive(Recovery::FromZooKeeper, 200);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_kills_of_the_active() {
    survive(Recovery::ByFailover, 200);
}

fn survive(recovery: Recovery, kills: u64) {
    let (setups, _zookeeper) = setups(recovery);
    let mut processes: Vec<_> = setups.iter().map(Setup::spawn).collect();
    setups[0].sandbox.file("kills.toml", WORKLOAD);
    serving(&setups);
    let mut load =
        Load::start(&setups[0], "kills.toml --audit --retry-interval 50ms --patience 90s");
    load.wait_until_running();

    let mut random = fastrand::Rng::with_seed(kills);
    for _ in 0..kills {
        // One in four does not wait, and may hit a start, an election or a recovery.
        let (victim, life_ms) = match random.u8(..4) {
            0 => (random.usize(..setups.len()), random.u64(..LONGEST_LIFE_MS / 10)),
            _ => (serving(&setups), random.u64(..LONGEST_LIFE_MS)),
        };
        sleep(Duration::from_millis(life_ms));
        load.process.assert_running();
        processes[victim].assert_running();
        processes[victim].kill();
        processes[victim] = setups[victim].spawn();
    }

    // A completion or an ask that was lost on the way would leave a job waiting for ever.
    let observer = Observer::connect(setups[serving(&setups)].addresses.client);
    let is_job = |report: &ApplicationReportProto| report.name().starts_with("mapreduce");
    let jobs: Vec<_> = observer.applications().into_iter().filter(is_job).collect();
    for id in jobs.iter().map(|job| job.application_id.unwrap().to_string()) {
        let status = || observer.application(&id).final_application_status();
        wait_until(&id, status, |&it| it == FinalApplicationStatusProto::AppSucceeded);
    }

    load.process.terminate();
    let report = load.report();
    let totals = &report["totals"];
    println!("{kills} kills: {totals}");
    for faults in ["violations", "failures"] {
        assert_eq!(report[faults].as_array().unwrap().len(), 0, "{:#}", report[faults]);
    }
    let known = observer.applications().len() as u64;
    assert_eq!(count(&totals["applications_submitted"]), known, "{totals:#}");
    assert!(count(&totals["epochs"]) > 1 + kills / 10, "too few lives granted: {totals:#}");
}

/// One ResourceManager, or a pair.
fn setups(recovery: Recovery) -> (Vec<Setup>, Option<ZooKeeper>) {
    let ryarn = || Implementation::Ryarn(RYARN.into());
    let mut setup = setup_of("load-kills", ryarn());
    setup.conf.capacity = Default::default();
    for (key, value) in [
        ("root.queues", "long,short"),
        ("root.long.capacity", "75"),
        ("root.short.capacity", "25"),
        ("user-limit-factor", "-1"),
        ("maximum-am-resource-percent", "1"),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.{key}"), value);
    }
    (setup.conf.yarn)
        .set("yarn.resourcemanager.max-completed-applications", 100_000)
        .set("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 200);
    if recovery == Recovery::FromDisk {
        setup.recover_from_disk();
        return (vec![setup], None);
    }
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    if recovery == Recovery::FromZooKeeper {
        setup.recover_from(&zookeeper);
        return (vec![setup], Some(zookeeper));
    }
    setup.make_highly_available(&zookeeper);
    setup.conf.core.set("hadoop.zk.timeout-ms", 1500);
    let partner = setup.partner(ryarn());
    (vec![setup, partner], Some(zookeeper))
}

/// Waits until one of them has opened its client port, and says which.
fn serving(setups: &[Setup]) -> usize {
    wait_for("a client port to open", || {
        let is_open = |setup: &Setup| TcpStream::connect(setup.addresses.client).is_ok();
        setups.iter().position(is_open).ok_or_else(|| "none".to_owned())
    })
}
