//! The renewer with a real HDFS. The default run has it in `jobs`.

use std::time::Duration;

use hadoop_proto::yarn::YarnApplicationStateProto as State;
use ryarn_rig::{Cluster, Hdfs, JOB_DEADLINE, NodeSetup, Properties, ResourceManager};
use ryarn_rig::{Sandbox, wait_until};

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

/// Log aggregation would show it too, but with Kerberos that needs Hadoop's native library.
#[test]
#[ignore = "long: it waits for the end of a token's life"]
fn a_node_localizes_with_a_new_token_after_the_jobs_own_has_ended() {
    const LIFETIME: Duration = Duration::from_secs(60);
    let (kdc, mut setup) = secure(&Sandbox::exclusive("token-replacement"));
    setup.conf.core.set("hadoop.proxyuser.rm.hosts", "*").set("hadoop.proxyuser.rm.users", "*");
    setup.conf.yarn.set("yarn.resourcemanager.proxy-user-privileges.enabled", true);
    let mut site = Properties::default();
    site.set("dfs.namenode.delegation.token.renew-interval", LIFETIME.as_millis() / 2)
        .set("dfs.namenode.delegation.token.max-lifetime", LIFETIME.as_millis());
    let mut hdfs = Hdfs::spawn(&mut setup, &kdc, site);
    hdfs.wait_until_ready();
    let mut cluster = Cluster::start(setup, &[]);
    let mut job = cluster.distributed_shell(&["-shell_command", "true"]);
    wait_until("the job's renewal", || hdfs.log(), |log| log.contains("Token renewal for"));
    // The AM's jar is in HDFS, and there is no node to fetch it while the job's token lasts.
    std::thread::sleep(LIFETIME);
    cluster.add_nodes(&[NodeSetup::default()]);
    job.succeed(JOB_DEADLINE);

    let is_fetch = |line: &str| {
        ["alice (auth:TOKEN) via rm/localhost", "cmd=open", "AppMaster.jar"]
            .iter()
            .all(|part| line.contains(part))
    };
    assert!(hdfs.log().lines().any(is_fetch), "the jar was not read with a token of ours");
}
