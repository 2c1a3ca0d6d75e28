//! A real job loses containers to another queue, and both succeed.

use ryarn_rig::{Cluster, JOB_DEADLINE, Spark, wait_until};

use crate::support::{assert_succeeded, file_names, read, setup, two_nodes};

#[test]
#[ignore = "long: left out to keep CI short"]
fn spark_loses_executors_to_another_queues_job() {
    let (spark, mut setup) = (Spark::fetch(), setup("preemption"));
    setup.conf.yarn.set("yarn.nodemanager.resource.memory-mb", 2048);
    setup.conf.yarn.set("yarn.resourcemanager.scheduler.monitor.enable", true);
    for (key, value) in [
        ("monitoring_interval", "500"),
        ("max_wait_before_kill", "2000"),
        ("total_preemption_per_round", "1"),
    ] {
        setup
            .conf
            .yarn
            .set(&format!("yarn.resourcemanager.monitor.capacity.preemption.{key}"), value);
    }
    for (key, value) in [
        ("queues", "default,other"),
        ("default.capacity", "50"),
        ("default.user-limit-factor", "2"),
        ("other.capacity", "50"),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    let cluster = Cluster::start(setup, &two_nodes());
    let (sandbox, observer) = (cluster.sandbox(), cluster.observer());
    let (folder, busy) = (sandbox.dir("job"), sandbox.dir("job/busy"));

    let options = ["--name", "borrower", "--num-executors", "3"];
    let mut borrower =
        spark.submit(&cluster, &options, "ryarn.SumWhenReleased", &[folder.to_str().unwrap()]);
    let executors = || {
        borrower.assert_running();
        file_names(&busy)
    };
    observer.wait_for_application_named("borrower");
    let executors = wait_until("three busy executors", executors, |executors| executors.len() == 3);
    assert_eq!(observer.queue("default").queue_statistics.unwrap().allocated_memory_mb(), 4096);

    let shell = ["-appname", "owner", "-queue", "other", "-shell_command", "true"];
    cluster.distributed_shell(&shell).succeed(JOB_DEADLINE);
    let owner = observer.wait_for_application_named("owner");
    let survivors = executors.iter().filter(|id| !cluster.container_pids(id).is_empty());
    assert_eq!(survivors.count(), 1, "one executor goes for the AM, and one for its task");

    sandbox.file("job/released", "");
    let outcome = borrower.succeed(JOB_DEADLINE);
    assert_eq!(read(folder.join("sum")), "21");
    let log = outcome.stdout + &outcome.stderr;
    assert!(log.contains("was preempted"), "Spark does not say why it lost executors: {log}");
    let report = assert_succeeded(&cluster, "borrower");
    assert_eq!(report.current_application_attempt_id.unwrap().attempt_id(), 1);
    assert!(report.app_resource_usage.unwrap().preempted_memory_seconds() >= 2 * 2048);
    assert_eq!(assert_succeeded(&cluster, "owner").application_id.unwrap().to_string(), owner);
}
