//! Each kind of AM, from a file, from a trace and from flags.

use std::io::{Read, Write};
use std::net::TcpStream;

use hadoop_proto::yarn::FinalApplicationStatusProto;
use ryarn_rig::{Implementation, Observer, ResourceManager, Setup, wait_until};
use serde_json::Value;

use crate::support::{Load, RYARN, assert_left_clean, count, setup_of};

const JOBS: &str = r#"
nodes = 8

[[apps]]
kind = "mapreduce"
count = 2
maps = 20
wave = 8
reduces = 3
replicas = 1
task-time = "100ms"

[[apps]]
kind = "spark"
tasks = 20
task-time = "50ms"

[[apps]]
kind = "mapreduce"
managed = true
maps = 4
reduces = 1
task-time = "100ms"
"#;

#[test]
fn every_kind_of_am_runs_on_ryarn() {
    let setup = with_queues_and_racks(Implementation::Ryarn(RYARN.into()));
    run_every_kind(&setup, &ResourceManager::start(setup.clone()));
}

#[test]
fn every_kind_of_am_runs_on_stock_whose_metrics_agree() {
    let setup = with_queues_and_racks(Implementation::Stock);
    let manager = ResourceManager::start(setup.clone());
    let reports = run_every_kind(&setup, &manager);
    let containers = |report: &Value| {
        count(&report["totals"]["grants"]) + count(&report["totals"]["am_containers"])
    };
    let counted: u64 = reports.iter().map(containers).sum();
    let theirs = || containers_allocated(&manager);
    wait_until(&format!("{counted} in /jmx"), theirs, |&n| n == counted);
}

/// The leaves are `root.default`, `root.teams.a` and the stopped `root.teams.b`.
fn with_queues_and_racks(implementation: Implementation) -> Setup {
    let mut setup = setup_of("load-jobs", implementation);
    for (key, value) in [
        ("queues", "default,teams"),
        ("default.capacity", "50"),
        ("teams.capacity", "50"),
        ("teams.queues", "a,b"),
        ("teams.a.capacity", "90"),
        ("teams.b.capacity", "10"),
        ("teams.b.state", "STOPPED"),
    ] {
        let key = format!("yarn.scheduler.capacity.root.{key}");
        setup.conf.capacity.set(&key, value);
    }
    let racks = r#"for host; do echo "/rack$(( ${host##*.} % 2 ))"; done"#;
    let script = setup.sandbox.script("racks.sh", racks);
    (setup.conf.core).set("net.topology.script.file.name", script.display());
    setup
}

fn run_every_kind(setup: &Setup, manager: &ResourceManager) -> [Value; 3] {
    let run = |arguments: &str| {
        let report = Load::start(setup, arguments).succeed();
        assert_left_clean(manager);
        assert_eq!(report["totals"]["starts_refused"], 0, "{report:#}");
        report
    };
    setup.sandbox.file("jobs.toml", JOBS);
    let jobs = run("jobs.toml --html report.html");
    assert_eq!(jobs["totals"]["completions"], 2 * 23 + 5);
    assert_eq!(jobs["totals"]["am_containers"], 1);
    assert_eq!(jobs["setup"]["racks"], 2);
    assert_eq!(jobs["setup"]["queues"], 2);
    let (maps, spark) = (&jobs["mapreduce_locality"], &jobs["spark_locality"]);
    // Chance would give about 6 of the 44. How many more there are depends on timing.
    assert!(count(&maps["node_local"]) > 12, "{maps}");
    assert!(count(&spark["process_local"]) > 0, "{spark}");
    let tasks = spark.as_object().unwrap().values().map(count);
    assert_eq!(tasks.sum::<u64>(), 2 * (20 + 2));
    let page = std::fs::read_to_string(setup.sandbox.path("report.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("Ask to grant"));

    let trace = include_str!("../../bench/workloads/trace.json");
    setup.sandbox.file("trace.json", trace);
    let trace = run("trace.json");
    assert_eq!(trace["totals"]["completions"], 2 * 5 + 4);

    let churn =
        run("--nodes 8 --count 3 --containers 5 --lifetime 200ms --warm-up 2s --duration 2s");
    let (measured, all) = (&churn["window"]["grants"], &churn["totals"]["grants"]);
    assert!(0 < count(measured) && count(measured) < count(all));

    let applications = Observer::connect(manager.addresses().client).applications();
    let statuses = applications.iter().map(|a| a.final_application_status());
    let succeeded = [FinalApplicationStatusProto::AppSucceeded; 4 + 3 + 3];
    assert_eq!(statuses.collect::<Vec<_>>(), succeeded);
    [jobs, trace, churn]
}

fn containers_allocated(manager: &ResourceManager) -> u64 {
    let bean = "Hadoop:service=ResourceManager,name=QueueMetrics,q0=root";
    let mut web = TcpStream::connect(manager.addresses().web).unwrap();
    write!(web, "GET /jmx?qry={bean} HTTP/1.0\r\n\r\n").unwrap();
    let mut reply = String::new();
    web.read_to_string(&mut reply).unwrap();
    let body: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    count(&body["beans"][0]["AggregateContainersAllocated"])
}
