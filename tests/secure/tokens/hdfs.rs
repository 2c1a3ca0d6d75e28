//! The renewer with a real HDFS. The default run has it in `jobs`.

use hadoop_proto::yarn::{LogAggregationStatusProto, YarnApplicationStateProto as State};
use ryarn_rig::{Cluster, Hdfs, JOB_DEADLINE, NodeSetup, Properties, ResourceManager};
use ryarn_rig::{STEP_DEADLINE, Sandbox, wait_until, wait_up_to};

use super::client::Client;
use crate::support::secure;

#[test]
#[ignore = "long: a pair of NameNodes"]
fn a_token_is_renewed_and_cancelled_at_the_second_of_a_pair_of_name_nodes() {
    let (kdc, mut setup) = secure(&Sandbox::exclusive("name-node-pair"));
    let mut site = Properties::default();
    site.set("dfs.namenode.delegation.token.renew-interval", 10_000).set(
        "dfs.client.failover.proxy.provider.rig",
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
    );
    let hdfs = Hdfs::start_pair(&mut setup, &kdc, site);
    let rm = ResourceManager::start(setup);
    let (alice, token) = (Client::of(&rm, "alice"), hdfs.token(&kdc, "alice"));
    let id = alice.submit(&[&token]);
    alice.assert_becomes(id, State::Accepted);
    let count = |part| hdfs.log().matches(part).count();
    wait_until("a second renewal", || count("Token renewal for"), |&count| count >= 2);
    alice.kill(id);
    wait_until("the cancellation", || count("Token cancellation requested"), |&count| count == 1);
    let report = alice.assert_becomes(alice.submit(&[&token]), State::Failed);
    assert!(report.diagnostics().contains("Failed to renew token"), "{}", report.diagnostics());
}

#[test]
#[ignore = "long: it waits for the end of a token's life"]
fn a_node_aggregates_logs_with_a_new_token_after_the_jobs_own_has_ended() {
    let (kdc, mut setup) = secure(&Sandbox::exclusive("token-replacement"));
    setup.conf.core.set("hadoop.proxyuser.rm.hosts", "*").set("hadoop.proxyuser.rm.users", "*");
    setup
        .conf
        .yarn
        .set("yarn.resourcemanager.proxy-user-privileges.enabled", true)
        .set("yarn.log-aggregation-enable", true)
        .set("yarn.nodemanager.remote-app-log-dir", "/logs");
    let mut site = Properties::default();
    site.set("dfs.namenode.delegation.token.renew-interval", 50_000)
        .set("dfs.namenode.delegation.token.max-lifetime", 70_000);
    let mut hdfs = Hdfs::spawn(&mut setup, &kdc, site);
    hdfs.wait_until_ready();
    let cluster = Cluster::start(setup, &[NodeSetup::default()]);
    let body = "until [ -e gate ]; do sleep 0.2; done; echo outlived its token";
    let task = cluster.sandbox().script("task.sh", body);
    let mut job =
        cluster.distributed_shell(&["-appname", "long", "-shell_command", task.to_str().unwrap()]);
    // The second comes after 90 s.
    wait_up_to(JOB_DEADLINE, "two replacements", || {
        job.assert_running();
        let count = hdfs.log().lines().filter(|line| is_replacement(line)).count();
        (count >= 2).then_some(()).ok_or(count.to_string())
    });
    cluster.sandbox().file("gate", "");
    job.succeed(JOB_DEADLINE);

    let observer = cluster.observer();
    let id = observer.wait_for_application_named("long");
    let status = || observer.application(&id).log_aggregation_status();
    wait_until("log aggregation", status, |it| *it == LogAggregationStatusProto::LogSucceeded);
    let logs = cluster.yarn(&["logs", "-applicationId", &id]).succeed(STEP_DEADLINE).stdout;
    assert!(logs.contains("outlived its token"), "{logs}");
}

fn is_replacement(line: &str) -> bool {
    line.contains("Creating password for") && line.contains("realUser=rm/localhost")
}
