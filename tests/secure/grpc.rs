//! The gRPC port of a secure cluster.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop_proto::common::*;
use hadoop_proto::methods as m;
use ryarn_peers::grpc::{Call, Peer};
use ryarn_rig::{Implementation, KeyStore, ResourceManager, Sandbox};

use crate::support::{RYARN, secure};

#[test]
fn a_call_needs_tls_and_a_ticket_or_a_live_token() {
    let (kdc, mut setup) = secure(&Sandbox::new("grpc"));
    setup.implementation = Implementation::Ryarn(RYARN.into());
    let keystore = KeyStore::make(&setup.sandbox, "localhost", "pkcs12", "EC");
    setup.serve_https(&keystore);
    setup.conf.core.set("hadoop.proxyuser.hue.hosts", "*").set("hadoop.proxyuser.hue.users", "bob");
    let mut peer = Peer::of(&mut setup);
    let _resource_manager = ResourceManager::start(setup);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let with_ticket = |call: &Call, user: &str, service: &str| {
        let (initiator, service) = (kdc.initiator(user), kdc.principal(service));
        let ticket = runtime.block_on(initiator.negotiate_token(&service)).unwrap();
        call.with("authorization", &format!("Negotiate {}", BASE64_STANDARD.encode(ticket)))
    };
    let by = |call: &Call, user| with_ticket(call, user, "rm/localhost");
    let nodes = Call::new::<m::GetClusterNodes>(Default::default());
    peer.assert_outcomes(&[(by(&nodes, "alice"), "UNAVAILABLE", "")]);

    peer.certificate = Some(keystore.certificate.clone());
    let get =
        Call::new::<m::GetDelegationToken>(GetDelegationTokenRequestProto { renewer: "".into() });
    let token = peer.answer::<GetDelegationTokenResponseProto>(by(&get, "alice")).token.unwrap();
    let cancel = CancelDelegationTokenRequestProto { token: token.clone() };
    let once = by(&nodes, "alice");
    peer.assert_outcomes(&[
        (nodes.by("alice"), "UNAUTHENTICATED", "SaslException"),
        (once.clone(), "OK", ""),
        (once, "UNAUTHENTICATED", "SaslException"),
        (with_ticket(&nodes, "alice", "HTTP/localhost"), "UNAUTHENTICATED", "SaslException"),
        (by(&nodes, "hue").by("bob"), "OK", ""),
        (by(&nodes, "alice").by("bob"), "PERMISSION_DENIED", "AuthorizationException"),
        (nodes.holding(&token), "OK", ""),
        (nodes.holding(&token).by("bob"), "UNAUTHENTICATED", "SaslException"),
        (get.holding(&token), "PERMISSION_DENIED", "YarnException"),
        (by(&Call::new::<m::CancelDelegationToken>(cancel), "alice"), "OK", ""),
        (nodes.holding(&token), "UNAUTHENTICATED", "InvalidToken"),
    ]);
}

#[test]
fn check_names_a_port_that_is_open_to_strangers_or_would_show_tokens() {
    let check = |settings: &[&str]| {
        let mut command = Command::new(RYARN);
        command.arg("check").args(settings.iter().map(|pair| format!("-D{pair}")));
        let output = command.env_remove("HADOOP_CONF_DIR").output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let (open, near) = ("ryarn.grpc.address=0.0.0.0", "ryarn.grpc.address=127.0.0.1");
    let (private, plain) = ("hadoop.rpc.protection=privacy", "ryarn.grpc.tls=false");
    for (settings, would_start, text) in [
        (&[open][..], true, "0.0.0.0:8034 can submit a job by gRPC"),
        (&[open, private], false, "ssl.server.keystore.location"),
        (&[open, private, plain], false, "only a loopback address may go without"),
        (&[near, private, plain], true, ""),
        (&[plain], true, "ryarn.grpc.address is not set"),
    ] {
        let (passed, printed) = check(settings);
        assert!(passed == would_start && printed.contains(text), "{settings:?}: {printed}");
    }
}
