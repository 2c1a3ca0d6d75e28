//! Unmodified jobs in a cluster with Kerberos and privacy. One cluster serves all of them.

use std::fs;
use std::time::{Duration, Instant};

use hadoop_proto::yarn::{FinalApplicationStatusProto, YarnApplicationStateProto};
use ryarn_rig::{Cluster, Hdfs, JOB_DEADLINE, NodeSetup, Properties, Sandbox, Spark};
use ryarn_rig::{files_under, listening_addresses, wait_until, wait_up_to};

use crate::support::secure;

/// How long an HDFS token lasts. A tenth of it is the time that a renewal has.
const RENEW_INTERVAL: Duration = Duration::from_secs(15);

#[test]
fn jobs_succeed_with_kerberos_and_privacy() {
    let spark = Spark::fetch();
    let (kdc, mut setup) = secure(&Sandbox::exclusive("secure-jobs"));
    let mut site = Properties::default();
    site.set("dfs.namenode.delegation.token.renew-interval", RENEW_INTERVAL.as_millis());
    let mut hdfs = Hdfs::spawn(&mut setup, &kdc, site);
    let cluster = Cluster::start_for_mapreduce(setup, &[NodeSetup::default()]);
    hdfs.wait_until_ready();
    run_teragen(&cluster, &hdfs);
    run_distributed_shell(&cluster);
    run_spark(&spark, &cluster);
}

/// Its one task is held back until the job's HDFS token would have expired.
fn run_teragen(cluster: &Cluster, hdfs: &Hdfs) {
    let sandbox = cluster.sandbox();
    let hold = sandbox.script("hold.sh", "touch held; until [ -e let-go ]; do sleep 0.1; done");
    let options = format!("-Dmapreduce.map.java.opts=-Xmx256m $({})", hold.display());
    let args = [&options, "-Dmapreduce.job.maps=1", "100", "/rows"];
    let mut job = cluster.mapreduce_example("teragen", &args);
    let count = |part| hdfs.log().matches(part).count();
    wait_until("the renewal at submission", || count("Token renewal for"), |&count| count > 0);
    let renewed_at = Instant::now();
    wait_up_to(JOB_DEADLINE, "the task to be held for an interval", || {
        job.assert_running();
        let is_late = sandbox.path("held").exists() && renewed_at.elapsed() > RENEW_INTERVAL;
        is_late.then_some(()).ok_or_else(|| "not yet".to_owned())
    });
    for address in sandbox.pids().into_iter().flat_map(listening_addresses) {
        assert!(address.ip().is_loopback(), "the test cluster listens on {address}");
    }
    assert_eq!(count("Token cancellation requested"), 0);
    sandbox.file("let-go", "");

    // There is no history server, so only the AM can have given the client these counters.
    let log = job.succeed(JOB_DEADLINE).stderr;
    assert!(log.contains("HDFS: Number of bytes written=10000"), "{log}");
    let logs = files_under(&sandbox.path("logs")).into_iter();
    let mut logs = logs.filter_map(|path| fs::read_to_string(path).ok());
    let is_client = |line: &str| {
        line.contains("alice@RYARN.TEST (auth:TOKEN)") && line.contains("MRClientProtocol")
    };
    assert!(logs.any(|log| log.lines().any(is_client)), "the AM saw no client with a token");

    assert_succeeded(cluster, "TeraGen");
    wait_until("the cancellation", || count("Token cancellation requested"), |&count| count == 1);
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
