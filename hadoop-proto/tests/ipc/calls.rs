//! Calls and authentication, with a well-behaved peer.

use futures_util::future::join_all;
use hadoop_proto::Exception;
use hadoop_proto::common::*;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::ipc::frame::Raw;
use hadoop_proto::ipc::server::AuthMethod::{Simple, Token};
use hadoop_proto::methods::*;

use crate::raw;
use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_calls_of_many_sizes_share_a_connection() {
    let server = TestServer::start(options());
    let client = server.client().await;
    let mut rng = fastrand::Rng::with_seed(6);
    let calls = (0..1000).map(|i| {
        let body = vec![rng.u8(..); if i % 250 == 0 { 3 << 20 } else { rng.usize(..2000) }];
        let client = client.clone();
        tokio::spawn(async move { client.call_raw(ECHO, &body).await.unwrap() == body })
    });
    assert!(join_all(calls).await.into_iter().all(Result::unwrap));
}

#[tokio::test]
async fn a_slow_or_failed_call_does_not_hold_up_the_next() {
    let server = TestServer::start(options());
    let client = server.client().await;
    let (slow, ()) = tokio::join!(client.call_raw(HOLD, "slow"), async {
        until(|| server.started() == 1).await;
        let error = client.call::<GetApplicationReport>(&Default::default()).await.unwrap_err();
        assert_eq!(error.exception(), Some(Exception::ApplicationNotFound));
        assert!(!error.is_connection_failure());
        assert_eq!(client.call_raw(ECHO, "quick").await.unwrap(), "quick");
        server.handler.gate.add_permits(1);
    });
    assert_eq!(slow.unwrap(), "slow");
}

#[tokio::test]
async fn a_reply_repeats_the_ids_and_the_service_sees_the_caller_context() {
    let server = TestServer::start(options());
    let mut header = raw::header(0);
    header.caller_context =
        Some(RpcCallerContextProto { context: "job-1".into(), signature: None });
    let call = raw::frame(&[&header, &raw::method(WHO_AM_I), &Raw(b"")]);
    let answer = raw::converse(server.address, &[raw::hello(), call].concat()).await;
    let (reply, body) = raw::replies(&answer).remove(0);
    assert_eq!(answer[5..9], [0x08, 0, 0x10, 0], "call id 0 and SUCCESS are written out");
    assert_eq!((reply.retry_count(), reply.client_id()), (3, &header.client_id[..]));
    assert_eq!(body, "\x12alice SIMPLE job-1");
}

#[tokio::test]
async fn a_token_names_the_user_on_every_kind_of_port() {
    for (offered, method) in
        [(&[Token][..], "TOKEN"), (&[Simple, Token], "TOKEN"), (&[Simple], "SIMPLE")]
    {
        let server = TestServer::offering(offered);
        let client = server.connect(Auth::Token(token(KEY))).await.unwrap();
        assert_eq!(client.call_raw(WHO_AM_I, "").await.unwrap(), format!("{ATTEMPT} {method}"));
    }
}

#[tokio::test]
async fn wrong_credentials_are_refused() {
    let server = TestServer::offering(&[Token]);
    let forged = server.connect(Auth::Token(token(b"other key"))).await;
    assert_eq!(forged.unwrap_err().exception(), Some(Exception::Sasl));

    let unknown = TokenProto { identifier: "other".into(), ..token(KEY) };
    let unknown = server.connect(Auth::Token(unknown)).await;
    assert_eq!(unknown.unwrap_err().exception(), Some(Exception::InvalidToken));

    let simple = server.client().await.call_raw(ECHO, "").await;
    assert_eq!(simple.unwrap_err().exception(), Some(Exception::AccessControl));
    assert_eq!(server.started(), 0);
}

#[tokio::test]
async fn the_fall_back_to_simple_can_be_forbidden() {
    let server = TestServer::offering(&[Simple]);
    let options = ClientOptions { allow_simple_fallback: false, ..Default::default() };
    let result =
        Client::connect(server.address, APPLICATION_CLIENT, Auth::Token(token(KEY)), options).await;
    assert!(matches!(result, Err(Error::Authentication(_))));
}

#[tokio::test]
async fn a_port_lists_its_protocols() {
    let server = TestServer::start(options());
    let client = server.client().await;
    for (protocol, expected) in [(APPLICATION_CLIENT, vec![1]), (RESOURCE_TRACKER, vec![])] {
        let request = GetProtocolVersionsRequestProto { protocol: protocol.name.into() };
        let found = client.call::<GetProtocolVersions>(&request).await.unwrap().protocol_versions;
        assert_eq!(found.into_iter().flat_map(|v| v.versions).collect::<Vec<_>>(), expected);
    }
    let request = GetProtocolSignatureRequestProto {
        protocol: APPLICATION_CLIENT.name.into(),
        rpc_kind: "RPC_PROTOCOL_BUFFER".into(),
    };
    let found = client.call::<GetProtocolSignature>(&request).await.unwrap().protocol_signature;
    assert_eq!(found[0].methods.len(), APPLICATION_CLIENT.methods.len());
    assert_eq!(found[0].methods.iter().min(), Some(&264_892_398), "as from Hadoop 3.4.2");
    assert_eq!(server.started(), 0);
}
