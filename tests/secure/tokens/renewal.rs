//! ryarn's renewer, with NameNodes that are mocks, or silent.

use std::fs;
use std::net::TcpListener;

use hadoop_proto::common::*;
use hadoop_proto::methods as m;
use hadoop_proto::token::Credentials;
use hadoop_proto::yarn::{YarnApplicationStateProto as State, *};
use ryarn_rig::{Implementation, Kdc, ResourceManager, Rpc, Sandbox, Setup, ZooKeeper, wait_until};

use super::client::Client;
use super::mock_name_node::{Manner, MockNameNode, hdfs_token};
use crate::support::{RYARN, secure};

const PAIR: &str = "ha-hdfs:far";

fn ryarn(name: &str) -> (Kdc, Setup) {
    let (kdc, setup) = secure(&Sandbox::new(name));
    (kdc, Setup { implementation: Implementation::Ryarn(RYARN.into()), ..setup })
}

fn set_renewer(setup: &mut Setup, name: &str, value: &str) {
    let key = format!("yarn.resourcemanager.delegation-token-renewer.thread-{name}");
    setup.conf.yarn.set(&key, value);
}

/// A port on which connections are made and never answered.
fn silent_port() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn submit_to_pair(
    client: &Client,
    token: &TokenProto,
    [first, second]: [&str; 2],
) -> ApplicationIdProto {
    let keys = [
        ("dfs.ha.namenodes.far", "a,b"),
        ("dfs.namenode.rpc-address.far.a", first),
        ("dfs.namenode.rpc-address.far.b", second),
    ];
    client.submit_with(&[token], &keys)
}

#[test]
fn a_silent_name_node_holds_up_only_its_own_applications() {
    let (kdc, mut setup) = ryarn("silent-name-node");
    set_renewer(&mut setup, "timeout", "1h");
    let [active, standby] =
        [Manner::Active, Manner::Standby].map(|it| MockNameNode::start(&kdc, it));
    let (rm, (listener, silent)) = (ResourceManager::start(setup), silent_port());
    let alice = Client::of(&rm, "alice");
    let submit = |number: i32| alice.submit(&[&hdfs_token(&number.to_string(), &silent)]);
    let held: Vec<_> = (0..100).map(submit).collect();

    let kms = TokenProto { kind: "kms-dt".into(), ..hdfs_token("keys", "kms://") };
    let brief = hdfs_token("brief", active.address);
    alice.assert_becomes(alice.submit(&[&brief, &kms]), State::Accepted);
    let pair = [&standby, &active].map(|it| it.address.to_string());
    let of_pair = submit_to_pair(&alice, &hdfs_token("paired", PAIR), [&pair[0], &pair[1]]);
    alice.assert_becomes(of_pair, State::Accepted);
    alice.kill(of_pair);
    active.wait_for("cancel paired", 1);
    assert_eq!(["renew paired", "cancel paired"].map(|call| standby.count(call)), [1, 0]);

    let wrong = TokenProto { password: "guess".into(), ..brief.clone() };
    let unknown = hdfs_token("lost", "ha-hdfs:unknown");
    let damaged = TokenProto { identifier: "?".into(), ..brief.clone() };
    for (token, cause) in
        [(wrong, "wrong password"), (unknown, "dfs.ha.namenodes.unknown"), (damaged, "damaged")]
    {
        let report = alice.assert_becomes(alice.submit(&[&token]), State::Failed);
        assert!(report.diagnostics().contains(cause), "{}", report.diagnostics());
    }
    active.wait_for("renew brief", 3);
    assert_eq!(active.count("cancel brief"), 0);

    for report in held.into_iter().map(|id| alice.report(id)) {
        assert_eq!(report.yarn_application_state(), State::NewSaving);
        assert!(report.diagnostics().contains("tokens are being renewed"));
    }
    assert_eq!(listener.incoming().map_while(Result::ok).collect::<Vec<_>>().len(), 8);
    assert!(rm.log().contains("kms-dt") && !rm.log().contains("token's password"));
}

#[test]
fn a_token_with_the_wrong_password_is_not_cancelled_and_other_services_get_no_ticket() {
    let (kdc, setup) = ryarn("renewer-guards");
    let [careless, active] =
        [Manner::Careless, Manner::Active].map(|it| MockNameNode::start(&kdc, it));
    let rm = ResourceManager::start(setup);
    let (bob, pair) =
        (Client::of(&rm, "bob"), [&careless, &active].map(|it| it.address.to_string()));
    let wrong = TokenProto { password: "guess".into(), ..hdfs_token("alice", PAIR) };
    let id = submit_to_pair(&bob, &wrong, [&pair[0], &pair[1]]);
    bob.assert_becomes(id, State::Accepted);
    bob.kill(id);
    wait_until("the refusal", || rm.log(), |log| log.contains("is not cancelled"));
    assert_eq!(["renew alice", "cancel alice"].map(|call| active.count(call)), [1, 0]);

    for service in ["HTTP/localhost", "rm/localhost"] {
        let other = MockNameNode::start_as(&kdc, service, Manner::Active);
        let id = bob.submit(&[&hdfs_token("bob", other.address)]);
        assert!(bob.assert_becomes(id, State::Failed).diagnostics().contains("no such ticket"));
    }
}

#[test]
fn a_standby_cancels_nothing_and_the_next_active_renews_within_its_time_limit() {
    let (kdc, mut setup) = ryarn("renewer-failover");
    let (zookeeper, name_node) =
        (ZooKeeper::start(&setup.sandbox), MockNameNode::start(&kdc, Manner::Active));
    setup.make_highly_available(&zookeeper);
    let mut impatient = setup.partner(setup.implementation.clone());
    for (name, value) in [("timeout", "2s"), ("retry-interval", "1"), ("retry-max-attempts", "2")] {
        set_renewer(&mut impatient, name, value);
    }
    let first = ResourceManager::start(setup);
    first.wait_until_active();
    let second = ResourceManager::start(impatient);
    let (alice, shared) = (Client::of(&first, "alice"), hdfs_token("shared", name_node.address));
    let ids = [(); 2].map(|()| alice.submit(&[&shared]));
    ids.into_iter().for_each(|id| drop(alice.assert_becomes(id, State::Accepted)));
    assert!(has_renewer(&first));
    wait_until(
        "the second to be a candidate",
        || second.log(),
        |log| log.contains("in the election"),
    );

    let req_source = HaRequestSource::RequestByUserForced.into();
    let request =
        TransitionToStandbyRequestProto { req_info: HaStateChangeRequestInfoProto { req_source } };
    let admin = Rpc::connect(first.addresses().admin, m::HA_SERVICE, kdc.auth("alice")).unwrap();
    admin.call::<m::TransitionToStandby>(&request).unwrap();
    second.wait_until_active();
    wait_until("the standby's renewer to end", || has_renewer(&first), |has| !has);
    name_node.wait_for("renew shared", 2);

    let (alice, (_listener, silent)) = (Client::of(&second, "alice"), silent_port());
    alice.kill(ids[0]);
    let unanswered = alice.submit(&[&hdfs_token("unanswered", &silent)]);
    let paired = submit_to_pair(
        &alice,
        &hdfs_token("paired", PAIR),
        [&silent, &name_node.address.to_string()],
    );
    alice.assert_becomes(paired, State::Accepted);
    assert!(alice.assert_becomes(unanswered, State::Failed).diagnostics().contains("no answer"));
    assert_eq!(name_node.count("cancel shared"), 0);
    alice.kill(ids[1]);
    name_node.wait_for("cancel shared", 1);
}

fn has_renewer(rm: &ResourceManager) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{}/task", rm.pid())).unwrap().flatten();
    threads
        .any(|thread| fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"renewer\n"))
}

#[test]
fn with_privileges_a_node_is_sent_a_token_for_an_application_that_has_none() {
    let (kdc, mut setup) = ryarn("system-credentials");
    let name_node = MockNameNode::start(&kdc, Manner::Active);
    setup.conf.core.set("fs.defaultFS", format!("hdfs://localhost:{}", name_node.address.port()));
    setup.conf.yarn.set("yarn.resourcemanager.proxy-user-privileges.enabled", true);
    let rm = ResourceManager::start(setup);
    let auth = kdc.auth("nm/localhost");
    let node = Rpc::connect(rm.addresses().tracker, m::RESOURCE_TRACKER, auth).unwrap();
    let node_id = Some(NodeIdProto::new("127.0.0.1", 1));
    let heartbeat = |response_id, token_sequence_no| {
        let status =
            NodeStatusProto { node_id: node_id.clone(), response_id, ..Default::default() };
        let request = NodeHeartbeatRequestProto {
            node_status: Some(status),
            token_sequence_no,
            ..Default::default()
        };
        node.call::<m::NodeHeartbeat>(&request).unwrap()
    };
    let bob = Client::of(&rm, "bob");
    let id = bob.submit(&[]);
    bob.assert_becomes(id, State::Accepted);
    assert_eq!(heartbeat(None, None).system_credentials_for_apps, [], "it has not registered");

    let resource = Some(hadoop_proto::resource(1024, 1));
    let request = RegisterNodeManagerRequestProto {
        node_id: node_id.clone(),
        resource,
        ..Default::default()
    };
    node.call::<m::RegisterNodeManager>(&request).unwrap();
    let first = heartbeat(None, None);
    let [sent] = &first.system_credentials_for_apps[..] else { panic!("{first:?}") };
    let token = hdfs_token("bob", name_node.address);
    let tokens = Credentials::decode(sent.credentials_for_app()).unwrap().tokens;
    assert_eq!((sent.app_id, tokens), (Some(id), vec![(token.service.clone().into(), token)]));
    let second = heartbeat(first.response_id, first.token_sequence_no);
    assert_eq!(second.system_credentials_for_apps, []);
    bob.kill(id);
    name_node.wait_for("cancel bob", 1);
}
