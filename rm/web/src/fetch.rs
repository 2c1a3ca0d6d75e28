//! One HTTP request to another server, on a connection of its own.

use std::io;
use std::net::{IpAddr, SocketAddr};

use axum::extract::Request;
use axum::http::Response;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use ryarn_conf::HostPort;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use crate::connections::MOST_HEAD_BYTES;

/// Dropping it closes the connection.
pub(crate) type Connection = JoinSet<hyper::Result<()>>;

/// Sends `request` to `server`, from the address `source` if that can reach it, and through `tls`
/// if there is one. The caller limits the time.
pub(crate) async fn fetch(
    server: &HostPort,
    source: Option<IpAddr>,
    tls: Option<&TlsConnector>,
    request: Request,
) -> io::Result<(Response<Incoming>, Connection)> {
    let stream = connect(server, source).await?;
    let Some(tls) = tls else {
        return exchange(stream, request).await;
    };
    let name = server.host.clone().try_into().map_err(io::Error::other)?;
    exchange(tls.connect(name, stream).await?, request).await
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request,
) -> io::Result<(Response<Incoming>, Connection)> {
    let stream = TokioIo::new(stream);
    let mut options = http1::Builder::new();
    let handshake =
        options.title_case_headers(true).max_buf_size(MOST_HEAD_BYTES).handshake(stream);
    let (mut sender, driver) = handshake.await.map_err(io::Error::other)?;
    let mut connection = JoinSet::new();
    connection.spawn(driver);
    Ok((sender.send_request(request).await.map_err(io::Error::other)?, connection))
}

async fn connect(server: &HostPort, source: Option<IpAddr>) -> io::Result<TcpStream> {
    let mut addresses: Vec<_> = lookup_host((server.host.as_str(), server.port)).await?.collect();
    // Java listens on a name's IPv4 address where it has both kinds.
    addresses.sort_by_key(SocketAddr::is_ipv6);
    let mut failure = io::ErrorKind::NotFound.into();
    for address in addresses {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        if let Some(source) = source.filter(|it| !it.is_loopback() || address.ip().is_loopback()) {
            // If it is of the other kind, or is a balancer's, the system chooses.
            let _ = socket.bind(SocketAddr::new(source, 0));
        }
        match socket.connect(address).await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
