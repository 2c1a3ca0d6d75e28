//! Opening an RPC port.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use hadoop_proto::Protocol;
use hadoop_proto::ipc::server::{self, AuthMethod, ServerOptions, Service};
use hadoop_proto::methods::{APPLICATION_CLIENT, APPLICATION_MASTER, RESOURCE_TRACKER};
use ryarn_conf::{Address, IpcSettings};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::{ServerError, Vitals};

/// A port that is bound, and not yet served.
pub struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Port {
    /// Binds the address that `key` configures.
    pub fn bind(key: &'static str, address: &Address, io: &Handle) -> Result<Self, ServerError> {
        let _runtime = io.enter();
        let resolved = resolve(key, address)?;
        let address = &address.bind;
        let bind = || {
            let listener = server::bind(resolved)?;
            Ok(Self { address: listener.local_addr()?, listener })
        };
        bind().map_err(|cause| ServerError::Listen { key, address: address.clone(), cause })
    }

    /// For a protocol other than Hadoop IPC.
    pub fn into_listener(self) -> TcpListener {
        self.listener
    }

    /// Serves until `tasks` is dropped.
    pub fn serve(
        self,
        options: ServerOptions,
        service: impl Service,
        vitals: &Vitals,
        tasks: &mut JoinSet<()>,
        io: &Handle,
    ) {
        vitals.add_port(self.address.port(), &options.traffic);
        tasks.spawn_on(server::serve(self.listener, options, service), io);
    }
}

/// Where the port that `key` configures would listen.
pub fn resolve(key: &'static str, address: &Address) -> Result<SocketAddr, ServerError> {
    let address = &address.bind;
    let resolved = (address.host.as_str(), address.port).to_socket_addrs().and_then(|resolved| {
        // Java takes a name's IPv4 address where it has both kinds.
        resolved.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound.into())
    });
    resolved.map_err(|cause| ServerError::Listen { key, address: address.clone(), cause })
}

/// A port's options, with the configured limits.
pub fn options(
    settings: &IpcSettings,
    protocols: &[Protocol],
    auth_methods: &[AuthMethod],
) -> ServerOptions {
    let defaults = ServerOptions::new(protocols, auth_methods);
    let sixteenths = match protocols {
        [RESOURCE_TRACKER] => 14,
        [APPLICATION_CLIENT | APPLICATION_MASTER] => 4,
        _ => 1,
    };
    let max_connections = (settings.max_connections)
        .unwrap_or_else(|| descriptors(sixteenths).min(defaults.max_connections));
    ServerOptions {
        max_frame_bytes: settings.max_request_bytes,
        max_connections,
        max_handshakes: descriptors(2).min(defaults.max_handshakes),
        max_buffered_bytes: settings.max_buffered_bytes,
        idle_timeout: Duration::from_millis(settings.max_idle_ms),
        idle_threshold: settings.idle_threshold.min(max_connections / 2),
        ..defaults
    }
}

/// A port's share of the limit on open files, so that a flood of one leaves room for the others.
pub fn descriptors(sixteenths: usize) -> usize {
    let limit = rlimit::Resource::NOFILE.get_soft().map_or(usize::MAX, |limit| limit as usize);
    (limit / 16 * sixteenths).max(1)
}
