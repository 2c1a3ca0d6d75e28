//! Containers change their size and their execution type on a real NodeManager.

use hadoop_proto::yarn::ExecutionTypeProto;
use ryarn_peers::http::Http;
use ryarn_rig::{Cluster, Driver, Implementation, JOB_DEADLINE, NodeSetup, Setup, files_under};
use ryarn_rig::{wait_until, wait_up_to};
use serde_json::Value;

use crate::support::{FOREVER, assert_succeeded, file_names, read, running_pids, setup};

#[test]
fn containers_are_promoted_and_resized_under_capacity() {
    promote_and_resize(setup("updates-capacity"));
}

#[test]
#[ignore = "long: the same under the other policy; stock's never answers a resize"]
fn containers_are_promoted_and_resized_under_fair() {
    let mut setup = setup("updates-fair");
    let class = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
    (setup.conf.yarn)
        .set("yarn.resourcemanager.scheduler.class", class)
        .set("yarn.scheduler.fair.user-as-default-queue", false);
    let file = "<allocations><queue name='default'/></allocations>";
    setup.conf.files.insert("fair-scheduler.xml".into(), file.into());
    promote_and_resize(setup);
}

fn promote_and_resize(mut setup: Setup) {
    (setup.conf.yarn)
        .set("yarn.resourcemanager.opportunistic-container-allocation.enabled", true)
        .set("yarn.nodemanager.opportunistic-containers-max-queue-length", 10);
    let cluster = Cluster::start(setup, &[NodeSetup::default()]);
    // Its JVM starts while the job runs.
    let mut driver = Driver::start(&cluster, "alice");
    distributed_shell_promotes(&cluster);
    an_am_resizes(&cluster, &mut driver);
}

fn distributed_shell_promotes(cluster: &Cluster) {
    let (sandbox, observer) = (cluster.sandbox(), cluster.observer());
    let started = sandbox.dir("started");
    let script = r#"touch "started/$CONTAINER_ID"; until [ -e done ]; do sleep 0.1; done"#;
    let task = sandbox.script("task.sh", script);
    let args = "-appname promoted -num_containers 2 -container_type OPPORTUNISTIC \
                -promote_opportunistic_after_start -shell_command";
    let args: Vec<_> = args.split_whitespace().chain(task.to_str()).collect();
    let mut job = cluster.distributed_shell(&args);
    let tasks = wait_up_to(JOB_DEADLINE, "both tasks to start", || {
        job.assert_running();
        let tasks = file_names(&started);
        if tasks.len() == 2 { Ok(tasks) } else { Err(format!("{tasks:?}")) }
    });
    for task in &tasks {
        let kind = || on_node(cluster, task)["executionType"].clone();
        wait_until("the node to have it as guaranteed", kind, |kind| kind == "GUARANTEED");
    }
    let application = observer.application(&observer.wait_for_application_named("promoted"));
    let reports = observer.containers(application.current_application_attempt_id.unwrap());
    let kinds: Vec<_> = reports.iter().map(|report| report.execution_type()).collect();
    assert_eq!(kinds, [ExecutionTypeProto::Guaranteed; 3]);
    assert_eq!(observer.nodes()[0].num_containers(), 3);

    sandbox.file("done", "");
    job.succeed(JOB_DEADLINE);
    assert_succeeded(cluster, "promoted");
    // So they were opportunistic to begin with.
    let mut logs = files_under(&sandbox.path("logs")).into_iter();
    let log = read(logs.find(|path| path.ends_with("AppMaster.stderr")).unwrap());
    for task in tasks {
        let line = format!("Container {task} updated, updateType=PROMOTE_EXECUTION_TYPE");
        assert!(log.contains(&line), "{log}");
    }
}

fn an_am_resizes(cluster: &Cluster, driver: &mut Driver) {
    let application = driver.submit(&["name=resized"]);
    driver.call(&["register", &application]);
    let container = driver.run_container(&application, 1024, FOREVER)["container"].to_owned();
    let (pids, observer) = (running_pids(cluster, &container), cluster.observer());
    for (version, memory_mb, kind) in [("1", 3072, "INCREASE"), ("2", 2048, "DECREASE")] {
        driver.call(&["resize", &application, &container, &memory_mb.to_string()]);
        let update = driver.wait_for_event(&application, "updated", &[("version", version)]);
        assert_eq!(update["type"], format!("{kind}_RESOURCE"));
        assert_eq!(update["memory"], memory_mb.to_string());
        if kind == "INCREASE" {
            driver.call(&["carry", &application, &container]);
        }
        let shown = || on_node(cluster, &container)["totalMemoryNeededMB"].clone();
        wait_until("the node to show the size", shown, |shown| *shown == memory_mb);
        let used = || observer.nodes().remove(0).used.unwrap_or_default().memory();
        wait_until("the ledger to have it", used, |&used| used == memory_mb);
    }
    assert!(ryarn_rig::is_alive(pids[0]), "the container was restarted");
    driver.call(&["finish", &application, "SUCCEEDED", "", ""]);
    // After a decrease, stock's queues count one container too few for good.
    let is_idle = |entries: &Vec<String>| entries.iter().all(|it| it.ends_with("containers -1"));
    match crate::support::under_test() {
        Implementation::Stock => drop(wait_until("zero", || observer.ledger_entries(), is_idle)),
        Implementation::Ryarn(_) => drop(assert_succeeded(cluster, "resized")),
    }
}

/// What the NodeManager itself says of a container.
fn on_node(cluster: &Cluster, container: &str) -> Value {
    let path = format!("/ws/v1/node/containers/{container}");
    Http::new(cluster.nodes[0].web_address()).json(&path)["container"].take()
}
