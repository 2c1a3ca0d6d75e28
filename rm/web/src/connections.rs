//! Accepting connections, and the limits on each.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, Request};
use axum::{BoxError, Router};
use futures_util::{StreamExt, stream};
use hadoop_proto::crowd::{Crowd, Guarded};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::Tls;

/// Beyond either, the connection that has gone longest without an answer is closed.
const MOST_CONNECTIONS: usize = 4096;
const MOST_UNANSWERED_BYTES: usize = 64 << 20;
/// Of a request's or a response's first line and headers together.
pub(crate) const MOST_HEAD_BYTES: usize = 128 << 10;
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

/// Serves for ever. A peer has `patience` to send a request's head, each part of its body, and to
/// read some more of the reply.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    routes: Router,
    patience: Duration,
) {
    let most = MOST_CONNECTIONS.min(ryarn_server::descriptors(2));
    let crowd = Crowd::new("HTTP connections".into(), most, MOST_UNANSWERED_BYTES, Arc::default());
    loop {
        let (stream, peer) = crowd.accept(&listener).await;
        tokio::spawn(greet(stream, peer, tls.clone(), routes.clone(), patience));
    }
}

/// A body that fails if it pauses for longer than `patience`, and holds `kept` while it lasts.
pub(crate) fn watched(body: Incoming, patience: Duration, kept: impl Send + 'static) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    let parts = Body::new(body).into_data_stream();
    Body::from_stream(stream::try_unfold((parts, kept), move |(mut parts, kept)| async move {
        let part = timeout(patience, parts.next()).await?.transpose()?;
        Ok::<_, BoxError>(part.map(|part| (part, (parts, kept))))
    }))
}

async fn greet(
    stream: Guarded<TcpStream>,
    peer: SocketAddr,
    tls: Option<Tls>,
    routes: Router,
    patience: Duration,
) {
    let socket = Socket { stream, patience, stall: None };
    let Some(tls) = tls else {
        return converse(socket, peer, routes, patience).await;
    };
    let handshake = TlsAcceptor::from(tls.config()).accept(socket);
    match timeout(patience.min(LONGEST_HANDSHAKE), handshake).await {
        Ok(Ok(stream)) => converse(stream, peer, routes, patience).await,
        Ok(Err(error)) => tracing::debug!(%peer, "TLS handshake failed: {error}"),
        Err(_) => tracing::debug!(%peer, "TLS handshake took too long"),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    routes: Router,
    patience: Duration,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request: Request<Incoming>| {
        let mut request = request.map(|body| watched(body, patience, ()));
        request.extensions_mut().insert(ConnectInfo(peer));
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MOST_HEAD_BYTES)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%peer, "HTTP connection ended: {error}");
    }
}

/// A stream whose writes fail once the peer has read nothing for too long.
struct Socket {
    stream: Guarded<TcpStream>,
    patience: Duration,
    stall: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, patience, stall } = &mut *self;
        if let Poll::Ready(written) = Pin::new(stream).poll_write_vectored(cx, parts) {
            *stall = None;
            return Poll::Ready(written);
        }
        ready!(stall.get_or_insert_with(|| Box::pin(sleep(*patience))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
