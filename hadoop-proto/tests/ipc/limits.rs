//! The server's bounds, and the ends of connections.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use hadoop_proto::Exception;
use hadoop_proto::ipc::server::ServerOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::raw;
use crate::support::*;

const A_WHILE: Duration = Duration::from_millis(100);

#[tokio::test]
async fn calls_beyond_the_bounds_wait_their_turn() {
    let by_count = ServerOptions { max_calls_per_connection: 4, ..options() };
    let by_bytes = ServerOptions { max_frame_bytes: 4000, ..options() };
    for options in [by_count, by_bytes] {
        let server = TestServer::start(options);
        let client = server.client().await;
        let calls = join_all((0..20).map(|_| client.call_raw(HOLD, [0; 1000])));
        let (replies, ()) = tokio::join!(calls, async {
            until(|| server.started() >= 4).await;
            sleep(A_WHILE).await;
            assert_eq!(server.started(), 4);
            server.handler.gate.add_permits(20);
        });
        assert!(replies.iter().all(Result::is_ok));
    }
}

#[tokio::test]
async fn a_peer_that_does_not_read_is_not_served_until_it_does() {
    const CALLS: usize = 400;
    let server = TestServer::start(options());
    let (mut reader, mut writer) = TcpStream::connect(server.address).await.unwrap().into_split();
    tokio::spawn(async move {
        writer.write_all(&raw::hello()).await.unwrap();
        for id in 0..CALLS as i32 {
            writer.write_all(&raw::call(id, ECHO, &[0; 200_000])).await.unwrap();
        }
    });
    until(|| server.started() > 0).await;
    let mut seen = 0;
    while seen != server.started() {
        seen = server.started();
        sleep(A_WHILE).await;
    }
    assert!(seen < CALLS);
    tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.unwrap();
    assert_eq!(server.started(), CALLS);
}

#[tokio::test]
async fn an_oversized_frame_ends_the_connection_before_it_has_arrived() {
    let server = TestServer::start(ServerOptions { max_frame_bytes: 1 << 20, ..options() });
    for (start, length) in
        [(raw::PLAIN.to_vec(), (128u32 << 10) + 1), (raw::hello(), (1 << 20) + 1)]
    {
        let mut stream = TcpStream::connect(server.address).await.unwrap();
        stream.write_all(&[&start[..], &length.to_be_bytes()].concat()).await.unwrap();
        let read = tokio::time::timeout(Duration::from_secs(30), stream.read(&mut [0])).await;
        assert_eq!(read.unwrap().unwrap(), 0);
    }
}

#[tokio::test]
async fn a_request_of_millions_of_items_fails_alone() {
    let server = TestServer::start(options());
    let client = server.client().await;
    let refusal = client.call_raw("getQueueInfo", b"\x0a\x00".repeat(2_000_001)).await;
    assert_eq!(refusal.unwrap_err().exception(), Some(Exception::IllegalArgument));
    assert!(client.call_raw("getQueueInfo", b"\x0a\x00").await.is_ok());
}

#[tokio::test]
async fn a_connection_beyond_the_limit_is_closed() {
    let server = TestServer::start(ServerOptions { max_connections: 1, ..options() });
    let first = server.client().await;
    first.call_raw(ECHO, "").await.unwrap();
    let mut second = TcpStream::connect(server.address).await.unwrap();
    assert_eq!(second.read(&mut [0]).await.unwrap(), 0);
    assert!(first.call_raw(ECHO, "").await.is_ok());
}

/// A connection that has sent `bytes`, and sends no more.
async fn stalled(server: &TestServer, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

/// The start of a frame that would have twice as many bytes.
fn half_a_frame(bytes: u32) -> Vec<u8> {
    [&(2 * bytes).to_be_bytes()[..], &vec![0; bytes as usize]].concat()
}

async fn is_closed_soon(mut stream: TcpStream) -> bool {
    let mut sink = tokio::io::sink();
    let end = tokio::io::copy(&mut stream, &mut sink);
    tokio::time::timeout(Duration::from_secs(30), end).await.is_ok()
}

#[tokio::test]
async fn stalled_handshakes_make_way_for_newcomers() {
    let by_count = ServerOptions { max_handshakes: 4, ..options() };
    let by_bytes = ServerOptions { max_handshake_bytes: 4500, ..options() };
    let by_connections = ServerOptions { max_connections: 5, ..options() };
    for options in [by_count, by_bytes, by_connections] {
        let server = TestServer::start(options);
        let known = server.client().await;
        known.call_raw(ECHO, "").await.unwrap();
        let mut streams = Vec::new();
        for _ in 0..8 {
            streams.push(stalled(&server, &[raw::SASL, &half_a_frame(1000)].concat()).await);
        }
        assert!(is_closed_soon(streams.remove(0)).await);
        assert!(server.client().await.call_raw(ECHO, "").await.is_ok());
        assert!(known.call_raw(ECHO, "").await.is_ok());
    }
}

#[tokio::test]
async fn unfinished_frames_share_a_bound_and_the_oldest_goes() {
    let server = TestServer::start(ServerOptions { max_buffered_bytes: 150_000, ..options() });
    let idle = server.client().await;
    idle.call_raw(ECHO, "").await.unwrap();
    let start = [raw::hello(), half_a_frame(100_000)].concat();
    let oldest = stalled(&server, &start).await;
    sleep(A_WHILE).await;
    let _next = stalled(&server, &start).await;
    assert!(is_closed_soon(oldest).await);
    assert_eq!(idle.call_raw(ECHO, vec![7; 1 << 20]).await.unwrap().len(), 1 << 20);
}

#[tokio::test]
async fn a_frame_that_stalls_ends_its_connection_without_a_crowd() {
    let options = ServerOptions { idle_timeout: A_WHILE, stall_timeout: A_WHILE, ..options() };
    let server = TestServer::start(options);
    let idle = server.client().await;
    assert!(
        is_closed_soon(stalled(&server, &[raw::hello(), half_a_frame(9)].concat()).await).await
    );
    assert!(idle.call_raw(ECHO, "").await.is_ok());
}

#[tokio::test]
async fn a_stalled_handshake_is_closed() {
    let server = TestServer::start(ServerOptions { handshake_timeout: A_WHILE, ..options() });
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    stream.write_all(raw::SASL).await.unwrap();
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn idle_connections_are_reaped_only_in_a_crowd_and_busy_ones_never() {
    let server =
        TestServer::start(ServerOptions { idle_timeout: A_WHILE, idle_threshold: 2, ..options() });
    let busy = server.client().await;
    sleep(A_WHILE * 3).await;
    let (held, ()) = tokio::join!(busy.call_raw(HOLD, ""), async {
        until(|| server.started() == 1).await;
        let idle = server.client().await;
        until(|| idle.is_closed()).await;
        server.handler.gate.add_permits(1);
    });
    assert!(held.is_ok());
}

#[tokio::test]
async fn a_call_runs_to_its_end_when_its_connection_fails() {
    let server = TestServer::start(options());
    let bytes = [raw::hello(), raw::call(0, HOLD, b""), vec![0; 4]].concat();
    let answer = raw::converse(server.address, &bytes).await;
    assert!(raw::summary(&answer).starts_with("-1 FATAL"));
    server.handler.gate.add_permits(1);
    until(|| server.handler.finished.load(Ordering::SeqCst) == 1).await;
}

#[tokio::test]
async fn dropping_the_server_closes_its_connections() {
    let server = TestServer::start(options());
    let client = server.client().await;
    let (held, ()) = tokio::join!(client.call_raw(HOLD, ""), async {
        until(|| server.started() == 1).await;
        server.task.abort();
    });
    assert!(held.unwrap_err().is_connection_failure());
    assert!(client.is_closed());
    assert!(client.call_raw(ECHO, "").await.unwrap_err().is_connection_failure());
}
