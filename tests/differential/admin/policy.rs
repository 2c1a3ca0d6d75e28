//! Service ACLs on the four ports, and the calls that are a router's.

use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::methods::*;
use hadoop_proto::{Method, Protocol};
use ryarn_rig::{Conf, Properties};

use super::Run;

pub fn configure(conf: &mut Conf) {
    conf.core.set("hadoop.security.authorization", true);
    write_policy(conf, &[("applicationclient.protocol.acl.blocked", "mallory")]);
}

pub fn play(run: &mut Run) {
    let admin = run.addresses.admin;
    for method in
        ["deregisterSubCluster", "getFederationSubClusters", "deleteFederationApplication"]
    {
        run.note(method, outcome(admin, ADMINISTRATION, Auth::simple("alice"), method));
    }
    let alice = run.alice();
    let token = alice.token(alice.submit(&alice.new_application()).unwrap());
    let policies: [&[(&str, &str)]; 4] = [
        &[("applicationclient.protocol.acl.blocked", "mallory")],
        &[("resourcetracker.protocol.acl", "yarn"), ("applicationmaster.protocol.acl", "alice")],
        &[
            ("service.authorization.default.hosts", "10.0.0.0/8"),
            ("applicationclient.protocol.hosts", "127.0.0.0/8"),
            ("resourcemanager-administration.protocol.hosts", "*"),
        ],
        &[("resourcemanager-administration.protocol.hosts.blocked", "127.0.0.1")],
    ];
    for policy in policies {
        run.change_files(|conf| write_policy(conf, policy));
        run.yarn("alice", "rmadmin -refreshServiceAcl");
        let ports = run.addresses;
        for user in ["alice", "mallory", "yarn"] {
            let outcomes = [
                (ports.client, APPLICATION_CLIENT, GetClusterMetrics::NAME),
                (ports.admin, ADMINISTRATION, CheckForDecommissioningNodes::NAME),
                (ports.tracker, RESOURCE_TRACKER, UnRegisterNodeManager::NAME),
            ]
            .map(|(port, protocol, method)| is_barred(port, protocol, Auth::simple(user), method));
            run.note(&format!("{user} is barred from client, admin, tracker"), outcomes);
        }
        let auth = Auth::Token(token.clone());
        run.note(
            "an AM is barred",
            is_barred(ports.scheduler, APPLICATION_MASTER, auth, Allocate::NAME),
        );
    }
}

fn write_policy(conf: &mut Conf, pairs: &[(&str, &str)]) {
    let mut policy = Properties::default();
    for (key, value) in pairs {
        policy.set(&format!("security.{key}"), value);
    }
    conf.files.insert("hadoop-policy.xml".into(), policy.to_xml());
}

fn is_barred(port: std::net::SocketAddr, protocol: Protocol, auth: Auth, method: &str) -> bool {
    outcome(port, protocol, auth, method)
        .is_err_and(|class| class.ends_with(".AuthorizationException"))
}

/// An empty request on a new connection. An exception becomes its class.
#[tokio::main(flavor = "current_thread")]
async fn outcome(
    port: std::net::SocketAddr,
    protocol: Protocol,
    auth: Auth,
    method: &str,
) -> Result<(), String> {
    let call = async {
        let client = Client::connect(port, protocol, auth, ClientOptions::default()).await?;
        client.call_raw(method, Vec::new()).await
    };
    call.await.map(drop).map_err(|error| match error {
        Error::Remote { class_name, .. } => class_name,
        other => panic!("{method}: {other}"),
    })
}
