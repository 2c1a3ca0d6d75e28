//! Bad input, with the answers that the client port of Hadoop 3.4.2 gives to the same bytes.

use hadoop_proto::common::rpc_sasl_proto::{SaslAuth, SaslState::*};
use hadoop_proto::common::{RequestHeaderProto, RpcRequestHeaderProto};
use hadoop_proto::ipc::frame::Raw;

use crate::raw::*;
use crate::support::{ECHO, TestServer, options};

const QUEUE_INFO: &str = "getQueueInfo";

/// A name, the bytes to send, and the summary of the answer.
type Case = (&'static str, Vec<u8>, &'static str);

#[rustfmt::skip]
pub fn handshake_cases() -> Vec<Case> {
    let plain = |bytes: &[u8]| [PLAIN, bytes].concat();
    vec![
        ("version 10", b"hrpc\x0a\0\0".into(), "-1 FATAL_VERSION_MISMATCH RPC$VersionMismatch"),
        ("version 1", b"hrpc\x01\0\0".into(), ""),
        ("version 200", b"hrpc\xc8\0\0".into(), ""),
        ("text", b"hello, world\n".into(), "-1 FATAL_VERSION_MISMATCH RPC$VersionMismatch"),
        ("auth protocol", b"hrpc\x09\0\x05".into(), "-1 FATAL_UNAUTHORIZED IpcException"),
        ("cut preamble", b"hrp".into(), ""),
        ("cut frame", plain(b"\0\0\0\x09abc"), ""),
        ("negative length", plain(b"\xff\xff\xff\xff"), ""),
        ("over 128 MiB", plain(b"\x08\0\0\x01"), ""),
        ("empty frame", plain(b"\0\0\0\0"), "-1 FATAL_DESERIALIZING_REQUEST RpcServerException"),
        ("garbage frame", plain(b"\0\0\0\x03\x02\xff\xff"), "-1 FATAL_DESERIALIZING_REQUEST RpcServerException"),
        ("empty header", plain(&frame(&[&Raw(b"")])), "-1 FATAL_DESERIALIZING_REQUEST RpcServerException"),
        ("early call", plain(&call(5, QUEUE_INFO, b"")), "5 FATAL_INVALID_RPC_HEADER RpcServerException"),
        ("garbage context", plain(&frame(&[&header(-3), &Raw(b"\xff")])), "-3 FATAL_DESERIALIZING_REQUEST RpcServerException"),
        ("proxy user", plain(&context(Some("a"), Some("b"))), "-3 FATAL_UNAUTHORIZED AuthorizationException"),
        ("SASL unasked", plain(&sasl(Negotiate, vec![], None)), "-33 FATAL_INVALID_RPC_HEADER RpcServerException"),
    ]
}

#[rustfmt::skip]
pub fn sasl_cases() -> Vec<Case> {
    let negotiate = sasl(Negotiate, vec![], None);
    let first = |bytes: &[u8]| [SASL, bytes].concat();
    let second = |bytes: &[u8]| [SASL, &negotiate, bytes].concat();
    let named = |method: &str| SaslAuth { method: method.into(), ..Default::default() };
    let token = || vec![SaslAuth {
        mechanism: "DIGEST-MD5".into(), protocol: Some("".into()), server_id: Some("default".into()), ..named("TOKEN")
    }];
    let simple = [sasl(Initiate, vec![named("SIMPLE")], None), context(Some("a"), None), call(0, QUEUE_INFO, b"\x0a\x01q")];
    vec![
        ("SIMPLE by SASL", second(&simple.concat()), "NEGOTIATE; 0 ok"),
        ("two NEGOTIATEs", second(&negotiate), "NEGOTIATE; -33 FATAL_UNAUTHORIZED AccessControlException"),
        ("early context", second(&context(Some("a"), None)), "NEGOTIATE; -3 FATAL_INVALID_RPC_HEADER RpcServerException"),
        ("no method", second(&sasl(Initiate, vec![], None)), "NEGOTIATE; -33 FATAL_UNAUTHORIZED SaslException"),
        ("other method", second(&sasl(Initiate, vec![named("KERBEROS")], None)), "NEGOTIATE; -33 FATAL_UNAUTHORIZED AccessControlException"),
        ("no response", second(&sasl(Initiate, token(), None)), "NEGOTIATE; -33 FATAL_UNAUTHORIZED SaslException"),
        ("garbage response", second(&sasl(Initiate, token(), Some("a=b"))), "NEGOTIATE; -33 FATAL_UNAUTHORIZED SaslException"),
        ("wrong guess", first(&sasl(Initiate, vec![named("KERBEROS")], None)), "NEGOTIATE"),
        ("right guess", first(&sasl(Initiate, token(), Some(""))), "CHALLENGE"),
        ("a server's state", first(&sasl(Success, vec![], None)), "-33 FATAL_UNAUTHORIZED SaslException"),
        ("no state", first(&frame(&[&header(-33), &Raw(b"")])), "-33 FATAL_DESERIALIZING_REQUEST RpcServerException"),
        ("WRAP", first(&sasl(Wrap, vec![], Some("x"))), "-33 FATAL_INVALID_RPC_HEADER SaslException"),
    ]
}

#[rustfmt::skip]
pub fn call_cases() -> Vec<Case> {
    let open = |bytes: &[u8]| [&hello(), bytes].concat();
    let with_header = |header| open(&frame(&[&header, &method(QUEUE_INFO), &Raw(b"")]));
    let with_method = |method| open(&frame(&[&header(1), &method, &Raw(b"")]));
    let invalid = "1 FATAL_INVALID_RPC_HEADER RpcServerException";
    let garbage = "1 ERROR_APPLICATION InvalidProtocolBufferException";
    vec![
        ("ping", open(&[frame(&[&header(-4)]), call(0, QUEUE_INFO, b"\x0a\x01q")].concat()), "0 ok"),
        ("second context", open(&context(Some("a"), None)), "-3 FATAL_INVALID_RPC_HEADER RpcServerException"),
        ("late SASL", open(&sasl(Negotiate, vec![], None)), "-33 FATAL_INVALID_RPC_HEADER RpcServerException"),
        ("negative id", with_header(header(-9)), "-9 FATAL_INVALID_RPC_HEADER RpcServerException"),
        ("no kind", with_header(RpcRequestHeaderProto { rpc_kind: None, ..header(1) }), invalid),
        ("other kind", with_header(RpcRequestHeaderProto { rpc_kind: Some(0), ..header(1) }), invalid),
        ("no op", with_header(RpcRequestHeaderProto { rpc_op: None, ..header(1) }), invalid),
        ("other op", with_header(RpcRequestHeaderProto { rpc_op: Some(2), ..header(1) }), invalid),
        ("over 128 MiB", open(b"\x08\0\0\x01"), ""),
        ("method", with_method(method("nothing")), "1 ERROR_NO_SUCH_METHOD RpcNoSuchMethodException"),
        ("protocol", with_method(RequestHeaderProto { declaring_class_protocol_name: "x".into(), ..method(QUEUE_INFO) }), "1 ERROR_NO_SUCH_PROTOCOL RpcNoSuchProtocolException"),
        ("version", with_method(RequestHeaderProto { client_protocol_version: 2, ..method(QUEUE_INFO) }), "1 ERROR_RPC_VERSION_MISMATCH RPC$VersionMismatch"),
        // The one difference: Hadoop leaves this call unanswered.
        ("garbage method", open(&frame(&[&header(1), &Raw(b"\xff"), &Raw(b"")])), garbage),
        ("garbage body", open(&call(1, QUEUE_INFO, b"\xff\xff")), garbage),
        ("no body", open(&frame(&[&header(1), &method(QUEUE_INFO)])), garbage),
    ]
}

#[tokio::test]
async fn each_gets_hadoops_answer_and_other_connections_carry_on() {
    let server = TestServer::start(options());
    let bystander = server.client().await;
    for (name, bytes, expected) in [handshake_cases(), sasl_cases(), call_cases()].concat() {
        assert_eq!(summary(&converse(server.address, &bytes).await), expected, "{name}");
        assert_eq!(bystander.call_raw(ECHO, name).await.unwrap(), name);
    }
}

#[tokio::test]
async fn http_and_old_versions_are_answered_in_their_own_formats() {
    let server = TestServer::start(options());
    let class = b"\0\0\0\x29org.apache.hadoop.ipc.RPC$VersionMismatch";
    for (request, start) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], b"HTTP/1.1 404 Not Found\r\n".to_vec()),
        (b"hrpc\x08\0\0", [&[0xff; 8][..], class].concat()),
        (b"hrpc\x02\0\0", [&[0, 0, 0, 0, 1][..], class].concat()),
    ] {
        assert!(converse(server.address, request).await.starts_with(&start));
    }
}

/// Hadoop runs such a connection as the daemon's own user.
#[tokio::test]
async fn a_context_without_a_user_is_refused() {
    let server = TestServer::start(options());
    for user in [None, Some("")] {
        let answer = converse(server.address, &[PLAIN, &context(user, None)].concat()).await;
        assert_eq!(summary(&answer), "-3 FATAL_UNAUTHORIZED AccessControlException");
    }
}

#[tokio::test]
async fn random_damage_causes_no_panic() {
    thread_local!(static PANICS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    // The server's tasks run on this thread, where tokio would swallow their panics.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        PANICS.set(PANICS.get() + 1);
        report(info);
    }));
    let server = TestServer::start(options());
    let seeds = [sasl_cases(), call_cases()].concat();
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..1500 {
        let mut bytes = seeds[rng.usize(..seeds.len())].1.clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(PLAIN.len()..bytes.len());
            bytes[at] = rng.u8(..);
        }
        summary(&converse(server.address, &bytes).await);
    }
    assert_eq!(PANICS.get(), 0);
}
