//! The gRPC port, called from Python.

use hadoop_proto::common::TokenProto;
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::*;
use hadoop_proto::{Message, methods as m};
use ryarn_peers::grpc::{Call, Peer, python};
use ryarn_peers::pretend::{Master, Node, User, first_attempt};
use ryarn_rig::{
    Cluster, Implementation, JOB_DEADLINE, NodeSetup, ResourceManager, Sandbox, Setup, ZooKeeper,
    listening_addresses,
};

use crate::support::{assert_succeeded, file_names};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/grpc_job.py");

fn setup(sandbox: &Sandbox) -> Setup {
    crate::support::setup_in(sandbox, Implementation::Ryarn(env!("CARGO_BIN_EXE_ryarn").into()))
}

#[test]
fn the_python_example_runs_containers_on_a_real_node() {
    let mut setup = setup(&Sandbox::exclusive("grpc-example"));
    let peer = Peer::of(&mut setup);
    let cluster = Cluster::start(setup, &[NodeSetup::default()]);
    let out = cluster.sandbox().dir("out");
    let mut example = python();
    example.args([EXAMPLE, &peer.address.to_string(), "--containers", "3", "--user", "alice"]);
    example.arg(format!("touch {}/$CONTAINER_ID", out.display()));
    let printed = cluster.sandbox().spawn("example", &mut example).succeed(JOB_DEADLINE).stdout;
    assert!(printed.contains("exit statuses: [0, 0, 0]"), "{printed}");
    assert_eq!(file_names(&out).len(), 3);
    assert_eq!(assert_succeeded(&cluster, "grpc_job.py").user(), "alice");
}

#[test]
fn callers_are_known_and_refused_as_over_hadoop_ipc() {
    let mut setup = setup(&Sandbox::new("grpc-callers"));
    let peer = Peer::of(&mut setup);
    setup.conf.yarn.set("yarn.acl.enable", true).set("yarn.admin.acl", "admin");
    setup.conf.capacity.set("yarn.scheduler.capacity.root.acl_administer_queue", " ");
    (setup.conf.core)
        .set("hadoop.proxyuser.hue.hosts", "*")
        .set("hadoop.proxyuser.hue.users", "bob")
        .set("hadoop.security.authorization", true);
    let policy = "<configuration><property><name>security.applicationclient.protocol.acl.blocked\
        </name><value>mallory</value></property></configuration>";
    setup.conf.files.insert("hadoop-policy.xml".into(), policy.into());
    let resource_manager = ResourceManager::start(setup);
    let addresses = resource_manager.addresses();
    let (user, mut node) = (User::connect(addresses), Node::new(addresses, 1));
    node.register();
    let master = Master::connect(addresses, &user, &user.new_application());
    let (id, other) = (master.application, Master::registered(addresses, &user).application);
    let token = user.token(id);
    master.register().unwrap();
    let forged = TokenProto { password: vec![0; 20].into(), ..token.clone() };

    let nodes = Call::new::<m::GetClusterNodes>(Default::default());
    let kill = |id| {
        let application_id = Some(id);
        Call::new::<m::ForceKillApplication>(KillApplicationRequestProto {
            application_id,
            diagnostics: None,
        })
    };
    let allocate = Call::new::<m::Allocate>(Default::default());
    let relayed = |application, node: &NodeIdProto| {
        let identifier = NmTokenIdentifierProto {
            app_attempt_id: Some(first_attempt(application)),
            node_id: Some(node.clone()),
            ..Default::default()
        };
        let nm_token = Signer::new(b"key").nm_token(&identifier, "").encode_to_vec();
        let stop = Call::new::<m::StopContainers>(Default::default());
        stop.holding(&token).with("hadoop-nm-token-bin", &hex::encode(&nm_token))
    };
    let no_node = NodeIdProto::new("127.0.0.1", addresses.client.port().into());
    let client = |method: &str, request| {
        Call::raw(&format!("/hadoop.yarn.ApplicationClientProtocolService/{method}"), request)
            .by("bob")
    };
    peer.assert_outcomes(&[
        (nodes.clone(), "UNAUTHENTICATED", "SaslException"),
        (nodes.by("mallory"), "PERMISSION_DENIED", "AuthorizationException"),
        (nodes.by("bob").with("hadoop-real-user", "hue"), "OK", ""),
        (
            nodes.by("admin").with("hadoop-real-user", "hue"),
            "PERMISSION_DENIED",
            "AuthorizationException",
        ),
        (nodes.by(&"b".repeat(1025)), "UNAUTHENTICATED", "SaslException"),
        (nodes.holding(&token), "UNAUTHENTICATED", "InvalidToken"),
        (kill(id).by("bob"), "PERMISSION_DENIED", "YarnException"),
        (
            kill(ApplicationIdProto::new(1, 1)).by("bob"),
            "NOT_FOUND",
            "ApplicationNotFoundException",
        ),
        (allocate.by("alice"), "UNAUTHENTICATED", "SaslException"),
        (allocate.holding(&forged), "UNAUTHENTICATED", "SaslException"),
        (allocate.holding(&token), "OK", ""),
        (relayed(other, &node.id), "PERMISSION_DENIED", "AccessControlException"),
        (relayed(id, &no_node), "FAILED_PRECONDITION", "YarnException"),
        (client("getQueueInfo", b"\xff"), "INVALID_ARGUMENT", "InvalidProtocolBufferException"),
        (client("allocate", b""), "UNIMPLEMENTED", "RpcNoSuchMethodException"),
        (
            Call::raw("/hadoop.yarn.ResourceTrackerService/nodeHeartbeat", b"").by("bob"),
            "UNIMPLEMENTED",
            "",
        ),
    ]);
    let state = || user.observer.application(&id.to_string()).yarn_application_state();
    assert_eq!(state(), YarnApplicationStateProto::Running);
    let listed: GetClusterNodesResponseProto = peer.answer(nodes.by("bob"));
    assert_eq!(listed.node_reports, user.observer.nodes());

    peer.assert_outcomes(&[
        (kill(id).by("admin"), "OK", ""),
        (allocate.holding(&token), "UNAUTHENTICATED", "InvalidToken"),
    ]);
    assert_eq!(state(), YarnApplicationStateProto::Killed);
}

#[test]
fn health_follows_a_failover() {
    let mut first = setup(&Sandbox::new("grpc-health"));
    let zookeeper = ZooKeeper::start(&first.sandbox);
    first.make_highly_available(&zookeeper);
    let mut second = first.partner(first.implementation.clone());
    let peer = Peer::of(&mut second);
    let mut active = ResourceManager::start(first);
    active.wait_until_active();
    assert_eq!(listening_addresses(active.pid()).len(), 5, "gRPC is off without an address");
    let standby = ResourceManager::start(second);
    let seen = || {
        let health = Call::raw("/grpc.health.v1.Health/Check", b"");
        let outcomes =
            peer.outcomes([health, Call::new::<m::GetClusterNodes>(Default::default()).by("bob")]);
        format!("{} {}", outcomes[0]["response"], outcomes[1]["code"]).replace('"', "")
    };
    // The status is field 1: SERVING is 1, and NOT_SERVING is 2.
    assert_eq!(seen(), "0802 UNAVAILABLE");
    active.stop();
    standby.wait_until_active();
    assert_eq!(seen(), "0801 OK");
}
