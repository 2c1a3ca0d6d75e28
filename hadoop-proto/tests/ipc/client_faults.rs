//! The client against a server that is slow or broken.

use std::time::Duration;

use hadoop_proto::common::RpcResponseHeaderProto;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::ipc::frame::Raw;
use hadoop_proto::methods::APPLICATION_CLIENT;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::raw::frame;
use crate::support::*;

/// The error of a call to a server that sends `answer` and nothing more.
async fn error_for(auth: Auth, answer: Vec<u8>) -> Error {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.write_all(&answer).await.unwrap();
        stream.shutdown().await.unwrap();
        let _ = stream.read_to_end(&mut Vec::new()).await;
    });
    match Client::connect(address, APPLICATION_CLIENT, auth, ClientOptions::default()).await {
        Ok(client) => client.call_raw(ECHO, "").await.unwrap_err(),
        Err(error) => error,
    }
}

#[tokio::test]
async fn a_broken_reply_is_a_protocol_error() {
    let success = RpcResponseHeaderProto::default();
    let strangers = RpcResponseHeaderProto { client_id: Some("other".into()), ..success.clone() };
    for answer in [
        b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(),
        vec![0xff; 4],
        vec![0; 4],
        frame(&[&success]),
        frame(&[&strangers, &Raw(b"")]),
    ] {
        for auth in [Auth::simple("alice"), Auth::Token(token(KEY))] {
            let error = error_for(auth, answer.clone()).await;
            assert!(matches!(error, Error::Protocol(_)), "{answer:?}: {error}");
        }
    }
}

#[tokio::test]
async fn a_cut_reply_is_a_connection_failure() {
    let error = error_for(Auth::simple("alice"), b"\0\0\0\x09abc".into()).await;
    assert!(error.is_connection_failure());
}

#[tokio::test]
async fn an_unknown_class_keeps_its_name() {
    let header = RpcResponseHeaderProto {
        status: 2,
        exception_class_name: Some("org.example.Odd".into()),
        error_msg: Some("why".into()),
        ..Default::default()
    };
    let error = error_for(Auth::simple("alice"), frame(&[&header])).await;
    assert_eq!(error.to_string(), "org.example.Odd: why");
    assert_eq!(error.exception(), None);
}

#[tokio::test]
async fn a_late_reply_does_not_reach_the_next_call() {
    let server = TestServer::start(options());
    let options =
        ClientOptions { call_timeout: Some(Duration::from_secs(1)), ..Default::default() };
    let client = Client::connect(server.address, APPLICATION_CLIENT, Auth::simple("a"), options)
        .await
        .unwrap();
    assert!(matches!(client.call_raw(HOLD, "late").await, Err(Error::Timeout(_))));
    server.handler.gate.add_permits(1);
    assert_eq!(client.call_raw(ECHO, "next").await.unwrap(), "next");
}

#[tokio::test]
async fn a_silent_server_times_out_and_a_dropped_client_hangs_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let client =
        Client::connect(address, APPLICATION_CLIENT, Auth::simple("a"), Default::default()).await;
    drop(client.unwrap());
    let (mut stream, _) = listener.accept().await.unwrap();
    assert!(stream.read_to_end(&mut Vec::new()).await.unwrap() > 0);

    let options =
        ClientOptions { connect_timeout: Duration::from_millis(50), ..Default::default() };
    let result =
        Client::connect(address, APPLICATION_CLIENT, Auth::Token(token(KEY)), options).await;
    assert!(matches!(result, Err(Error::Timeout(_))));
}
