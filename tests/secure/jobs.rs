//! Unmodified jobs in a cluster with Kerberos and privacy. One cluster serves all of them.

use std::fs;

use hadoop_proto::yarn::{FinalApplicationStatusProto, YarnApplicationStateProto};
use ryarn_rig::{Cluster, JOB_DEADLINE, NodeSetup, Sandbox, Spark};

use crate::support::secure;

#[test]
fn jobs_succeed_with_kerberos_and_privacy() {
    let spark = Spark::fetch();
    let (_kdc, setup) = secure(&Sandbox::exclusive("secure-jobs"));
    let cluster = Cluster::start(setup, &[NodeSetup::default()]);
    run_distributed_shell(&cluster);
    run_spark(&spark, &cluster);
}

fn run_distributed_shell(cluster: &Cluster) {
    let task = cluster.sandbox().script("task.sh", r#"echo "$USER" > user.txt"#);
    let args = ["-appname", "shell", "-shell_command", task.to_str().unwrap()];
    cluster.distributed_shell(&args).succeed(JOB_DEADLINE);
    assert_eq!(fs::read_to_string(cluster.sandbox().path("user.txt")).unwrap(), "alice\n");
    assert_succeeded(cluster, "shell");
}

fn run_spark(spark: &Spark, cluster: &Cluster) {
    let (output, gate) = (cluster.sandbox().path("sums.txt"), cluster.sandbox().file("gate", ""));
    let options = ["--deploy-mode", "cluster", "--name", "sums", "--num-executors", "1"];
    let args = [&output, &gate].map(|path| path.to_str().unwrap());
    spark.submit(cluster, &options, "ryarn.SumByRemainder", &args).succeed(JOB_DEADLINE);
    assert_eq!(fs::read_to_string(output).unwrap(), "0 166833\n1 167167\n2 166500\n");
    assert_succeeded(cluster, "sums");
}

/// Checks that the application was alice's and succeeded, and that the cluster is idle again.
#[track_caller]
fn assert_succeeded(cluster: &Cluster, name: &str) {
    let observer = cluster.observer();
    let id = observer.wait_for_application_named(name);
    let report = observer.wait_for_application(&id, YarnApplicationStateProto::Finished);
    let outcome = (report.user(), report.final_application_status());
    assert_eq!(outcome, ("alice", FinalApplicationStatusProto::AppSucceeded), "{report:?}");
    observer.wait_until_idle();
}
