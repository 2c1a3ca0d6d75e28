//! From a stock ResourceManager to ryarn and back.

use std::process::Command;

use hadoop_proto::methods;
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::User;
use ryarn_rig::{Implementation, Outcome, ResourceManager, STEP_DEADLINE};

use crate::support::{Job, RYARN, admin, pair_setup, wait_for_log};
use crate::tokens::Tokens;

fn check(rm: &ResourceManager, more: &[&str]) -> Outcome {
    let mut command = Command::new(RYARN);
    command.args(["check", "--takeover", "--conf"]).arg(rm.conf_dir()).args(more);
    rm.setup().sandbox.spawn("check", &mut command).wait(STEP_DEADLINE)
}

fn label_host(rm: &ResourceManager, host: &str, label: &str) {
    let node_labels = vec![NodeLabelProto { name: Some(label.into()), is_exclusive: Some(true) }];
    let request = AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() };
    admin::<methods::AddToClusterNodeLabels>(rm, request).unwrap();
    let entry = NodeIdToLabelsProto {
        node_id: Some(NodeIdProto::new(host, 0)),
        node_labels: vec![label.into()],
    };
    let request =
        ReplaceLabelsOnNodeRequestProto { node_to_labels: vec![entry], ..Default::default() };
    admin::<methods::ReplaceLabelsOnNodes>(rm, request).unwrap();
}

fn labelled_hosts(rm: &ResourceManager) -> Vec<String> {
    let reply =
        User::connect(rm.addresses()).rpc.call::<methods::GetNodeToLabels>(&Default::default());
    let show = |entry: NodeIdToLabelsProto| {
        format!("{}={}", entry.node_id.unwrap().host(), entry.node_labels.concat())
    };
    let mut hosts: Vec<_> = reply.unwrap().node_to_labels.into_iter().map(show).collect();
    hosts.sort();
    hosts
}

/// The run with real jobs has the default elector and layout, so this one has the others.
#[test]
fn jobs_labels_and_tokens_go_from_stock_to_ryarn_and_back_under_curator_with_split_nodes() {
    let (_zookeeper, mut setup) = pair_setup("takeover");
    let labels = format!("file://{}", setup.sandbox.path("labels").display());
    setup
        .conf
        .core
        .set("hadoop.zk.auth", "digest:yarn:secret")
        .set("hadoop.zk.acl", "digest:yarn:Qi1kKaL/zddkOcgcLPTyb0yXdmw=:rwcda");
    setup
        .conf
        .yarn
        .set("yarn.resourcemanager.ha.curator-leader-elector.enabled", true)
        .set("yarn.resourcemanager.zk-appid-node.split-index", 2)
        .set("yarn.resourcemanager.zk-delegation-token-node.split-index", 1)
        .set("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 0)
        .set("yarn.node-labels.enabled", true)
        .set("yarn.node-labels.fs-store.root-dir", labels);
    let mut stock = ResourceManager::start(setup.partner(Implementation::Stock));
    stock.wait_until_active();
    let mut from_stock = Job::start(stock.addresses(), "default", 1);
    label_host(&stock, "127.1.1.1", "gpu");
    let mut stocks_tokens = Tokens::issue(stock.addresses());

    let mut ryarn = ResourceManager::start(setup);
    wait_for_log(&ryarn, "in the election");
    let verdict = check(&ryarn, &[]);
    assert!(verdict.status.success(), "{}", verdict.stdout);
    assert!(
        verdict.stdout.contains("Nothing blocks a takeover of 1 application, 1 of them running")
    );
    let verdict =
        check(&ryarn, &["-Dyarn.resourcemanager.ha.curator-leader-elector.enabled=false"]);
    assert!(!verdict.status.success() && verdict.stdout.contains("uses the other elector"));
    let verdict = check(&ryarn, &["-Dhadoop.zk.auth=digest:yarn:mistyped"]);
    assert!(!verdict.status.success() && verdict.stdout.contains("hadoop.zk.auth"));

    stock.stop();
    ryarn.wait_until_active();
    from_stock.assert_carries_on(ryarn.addresses());
    assert_eq!(labelled_hosts(&ryarn), ["127.1.1.1=gpu"]);
    let mut from_ryarn = Job::start(ryarn.addresses(), "default", 2);
    label_host(&ryarn, "127.1.1.2", "ssd");
    stocks_tokens.assert_carry_on(ryarn.addresses());
    stocks_tokens.cancel_one(ryarn.addresses());
    let ryarns_tokens = Tokens::issue(ryarn.addresses());
    let user = User::connect(ryarn.addresses());
    let ended = user.submit(&user.new_application()).unwrap();
    user.kill(ended);

    stock.restart();
    stock.wait_until_standby();
    assert!(ryarn.stop().status.success());
    stock.wait_until_active();
    from_stock.assert_carries_on(stock.addresses());
    from_ryarn.assert_carries_on(stock.addresses());
    stocks_tokens.assert_carry_on(stock.addresses());
    ryarns_tokens.assert_carry_on(stock.addresses());
    let observer = User::connect(stock.addresses()).observer;
    observer.wait_for_application(&ended.to_string(), YarnApplicationStateProto::Killed);
    assert_eq!(labelled_hosts(&stock), ["127.1.1.1=gpu", "127.1.1.2=ssd"]);

    label_host(&stock, "127.1.1.1", "fpga");
    ryarn.restart();
    stock.stop();
    ryarn.wait_until_active();
    assert_eq!(labelled_hosts(&ryarn), ["127.1.1.1=fpga", "127.1.1.2=ssd"]);
}
