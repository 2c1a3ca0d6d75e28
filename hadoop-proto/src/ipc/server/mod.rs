//! Serves protocols on a port: [`serve`] runs it, and a [`Service`] answers the calls.

mod connection;
mod handshake;
mod identity;
mod protocol_info;
mod reply;
mod request;
mod running;
mod service;
mod traffic;
mod weight;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::DEFAULT_MAX_FRAME_BYTES;
use crate::Protocol;
use crate::crowd::{ACCEPT_RETRY, Crowd, WARNING_INTERVAL};
pub use crate::sasl::{AuthMethod, Qop};
pub use identity::{KerberosService, Proved, ShortNames, identify};
pub use service::{Call, Caller, Service, TokenGrant};
pub use traffic::{Timings, Traffic};

/// Thousands of NodeManagers connect in the same second after a restart.
const BACKLOG: u32 = 8192;

/// What a port offers, and its limits.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// The protocols whose calls reach the service.
    pub protocols: Vec<Protocol>,
    /// The ways in which callers may authenticate.
    pub auth_methods: Vec<AuthMethod>,
    /// What callers with a token or a ticket may choose from (`hadoop.rpc.protection`).
    pub protection: Vec<Qop>,
    /// Who the server is. Without it, Kerberos is not offered.
    pub kerberos: Option<KerberosService>,
    /// Makes users' names of principals.
    pub short_names: ShortNames,
    /// A longer request closes the connection (`ipc.maximum.data.length`).
    pub max_frame_bytes: usize,
    /// A further connection takes the place of the oldest in its handshake, or is closed at once.
    pub max_connections: usize,
    /// With more connections in their handshakes, the oldest are closed.
    pub max_handshakes: usize,
    /// The same for the bytes that those connections hold.
    pub max_handshake_bytes: usize,
    /// With more bytes in half-read requests and unread replies, the connections that have held
    /// theirs longest are closed.
    pub max_buffered_bytes: usize,
    /// A connection with this many calls running is not read until one ends.
    pub max_calls_per_connection: usize,
    /// The time from accepting a connection to its connection context.
    pub handshake_timeout: Duration,
    /// An idle connection that stays this long in the middle of a frame is closed.
    pub stall_timeout: Duration,
    /// A connection with no running call and no traffic for this long is idle.
    pub idle_timeout: Duration,
    /// Idle connections are closed only while this many are open (`ipc.client.idlethreshold`).
    pub idle_threshold: usize,
    /// Where the port counts.
    pub traffic: Arc<Traffic>,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            protocols: Vec::new(),
            auth_methods: vec![AuthMethod::Simple],
            protection: vec![Qop::Authentication],
            kerberos: None,
            short_names: ShortNames::default(),
            max_frame_bytes: DEFAULT_MAX_FRAME_BYTES,
            max_connections: 100_000,
            max_handshakes: 16_384,
            max_handshake_bytes: 32 << 20,
            max_buffered_bytes: 2 * DEFAULT_MAX_FRAME_BYTES,
            max_calls_per_connection: 128,
            handshake_timeout: Duration::from_secs(60),
            stall_timeout: Duration::from_secs(60),
            idle_timeout: Duration::from_secs(20),
            idle_threshold: 4000,
            traffic: Arc::default(),
        }
    }
}

impl ServerOptions {
    /// The default limits, for these protocols and methods of authentication.
    pub fn new(protocols: &[Protocol], auth_methods: &[AuthMethod]) -> Self {
        Self {
            protocols: protocols.to_vec(),
            auth_methods: auth_methods.to_vec(),
            traffic: Arc::new(Traffic::new(protocols)),
            ..Self::default()
        }
    }
}

/// What the connections of one port share.
struct Port<S> {
    options: ServerOptions,
    service: S,
    /// Apart from `stalled`, so that nobody can evict a known caller without being one.
    strangers: Arc<Crowd>,
    stalled: Arc<Crowd>,
}

impl<S> Port<S> {
    fn new(number: u16, options: ServerOptions, service: S) -> Self {
        let crowd = |what: &str, most_members, most_bytes| {
            let evictions = Arc::clone(&options.traffic.evictions);
            Crowd::new(format!("{what} on port {number}"), most_members, most_bytes, evictions)
        };
        let strangers = crowd("handshakes", options.max_handshakes, options.max_handshake_bytes);
        let stalled = crowd("unfinished frames", usize::MAX, options.max_buffered_bytes);
        Self { options, service, strangers, stalled }
    }
}

/// Listens with a longer backlog than `TcpListener::bind` gives. Needs a tokio runtime.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    // Connections inherit it, and so end in time if their peer's machine has vanished.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves for ever, with one task per connection. Dropping the future closes the port and all its
/// connections, and cancels their calls.
pub async fn serve<S: Service>(listener: TcpListener, options: ServerOptions, service: S) {
    let number = listener.local_addr().map_or(0, |address| address.port());
    let port = Arc::new(Port::new(number, options, service));
    let mut connections = JoinSet::new();
    let mut next_warning = Instant::now();
    let mut warn = |problem: &dyn std::fmt::Display| {
        if Instant::now() >= next_warning {
            next_warning = Instant::now() + WARNING_INTERVAL;
            let address = listener.local_addr().ok();
            tracing::warn!(?address, "cannot take a connection: {problem}");
        }
    };
    loop {
        port.options.traffic.open_connections.store(connections.len(), Ordering::Relaxed);
        let accepted = tokio::select! {
            biased;
            Some(ended) = connections.join_next() => {
                if let Err(error) = ended && error.is_panic() {
                    tracing::error!("a connection was lost: {error}");
                }
                continue;
            }
            accepted = async { port.strangers.room().await; listener.accept().await } => accepted,
        };
        let is_full = connections.len() >= port.options.max_connections;
        match accepted {
            Ok(_) if is_full && !port.strangers.evict_oldest() => {
                warn(&format_args!("{} are open, which is the limit", connections.len()));
            }
            Ok((stream, peer)) => {
                connections.spawn(connection::run(stream, peer, Arc::clone(&port)));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                // Mostly a lack of file descriptors, which lasts until some connection ends.
                warn(&error);
                port.strangers.evict_oldest();
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}
