//! Accepting connections, and the limits on each.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hadoop_proto::crowd::{Crowd, Guarded};
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ryarn_web::Tls;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

const MOST_CONNECTIONS: usize = 4096;
const MOST_UNANSWERED_BYTES: usize = 64 << 20;
const MOST_CALLS_PER_CONNECTION: u32 = 32;
/// Leaves room for a large Kerberos ticket.
const MOST_METADATA_BYTES: u32 = 96 << 10;
/// What a peer may send ahead of our reading it.
const WINDOW_BYTES: u32 = 256 << 10;
/// For TLS's handshake, between pings, and for the answer to one.
const PATIENCE: Duration = Duration::from_secs(60);

/// Serves for ever. Each request gets its peer's `SocketAddr` as an extension.
pub(crate) async fn serve(listener: TcpListener, tls: Option<Tls>, routes: Router) {
    let most = MOST_CONNECTIONS.min(ryarn_server::descriptors(1));
    let crowd = Crowd::new("gRPC connections".into(), most, MOST_UNANSWERED_BYTES, Arc::default());
    loop {
        let (stream, peer) = crowd.accept(&listener).await;
        tokio::spawn(open(stream, peer, tls.clone(), routes.clone()));
    }
}

async fn open(stream: Guarded<TcpStream>, peer: SocketAddr, tls: Option<Tls>, routes: Router) {
    let routes = routes.layer(Extension(peer));
    let outcome = match tls {
        None => converse(stream, routes).await,
        Some(tls) => match timeout(PATIENCE, acceptor(&tls).accept(stream)).await {
            Ok(Ok(stream)) => converse(stream, routes).await,
            Ok(Err(error)) => Err(error.to_string()),
            Err(elapsed) => Err(elapsed.to_string()),
        },
    };
    if let Err(error) = outcome {
        tracing::debug!(%peer, "gRPC connection ended: {error}");
    }
}

/// With the keystore as it is now.
fn acceptor(tls: &Tls) -> TlsAcceptor {
    let mut config = Arc::unwrap_or_clone(tls.config());
    config.alpn_protocols = vec![b"h2".into()];
    Arc::new(config).into()
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
) -> Result<(), String> {
    let connection = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PATIENCE)
        .keep_alive_timeout(PATIENCE)
        .max_concurrent_streams(MOST_CALLS_PER_CONNECTION)
        .max_header_list_size(MOST_METADATA_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .initial_stream_window_size(WINDOW_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    connection.await.map_err(|error| error.to_string())
}
