//! Calls a Hadoop IPC server. A [`Client`] is one connection; it neither reconnects nor retries.
//! A [`Link`] does both, and fails over.

mod connection;
mod error;
mod handshake;
mod link;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::net::{TcpStream, ToSocketAddrs};

use super::DEFAULT_MAX_FRAME_BYTES;
use super::frame::{Part, Raw, Side};
use super::header::MethodHeader;
use super::transport::Transport;
use crate::common::TokenProto;
use crate::kerberos::{Initiator, ServerPrincipal};
use crate::sasl::Qop;
use crate::{Method, Protocol};
use connection::Connection;
pub use error::Error;
pub use link::{Backoff, Link, Servers};

/// A connection on which any number of calls can be open at once. Clones share it, and it closes
/// with the last of them.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    connection: Connection,
    protocol: Protocol,
    call_timeout: Option<Duration>,
}

/// Who the client is.
#[derive(Clone)]
pub enum Auth {
    /// Names a user, with no proof.
    Simple {
        /// The user's name.
        user: String,
    },
    /// Proves to hold a token.
    Token(TokenProto),
    /// Shows a Kerberos ticket.
    Kerberos(Box<KerberosAuth>),
}

/// A client with Kerberos tickets.
#[derive(Clone, Debug)]
pub struct KerberosAuth {
    /// Gets the tickets.
    pub initiator: Initiator,
    /// Who the server must be.
    pub server: ServerPrincipal,
    /// The user to act for, if that is not the principal itself.
    pub proxy_for: Option<String>,
}

/// A client's limits.
#[derive(Clone, Debug)]
pub struct ClientOptions {
    /// Covers the name look-up, the TCP connection and SASL.
    pub connect_timeout: Duration,
    /// Fails one call, and leaves the connection open. `None` waits for ever and arms no timer.
    pub call_timeout: Option<Duration>,
    /// A longer reply ends the connection (`ipc.maximum.response.length`).
    pub max_frame_bytes: usize,
    /// If the server does not take our method, carry on with SIMPLE, as the principal or the
    /// [token's user](crate::token::user). Nothing is protected then.
    pub allow_simple_fallback: bool,
    /// With a token or Kerberos, the first of these that the server offers is used.
    pub protection: Vec<Qop>,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(20),
            call_timeout: Some(Duration::from_secs(120)),
            max_frame_bytes: DEFAULT_MAX_FRAME_BYTES,
            allow_simple_fallback: true,
            protection: vec![Qop::Authentication],
        }
    }
}

impl Client {
    /// Connects and authenticates. A server does not acknowledge SIMPLE, so its refusal of that
    /// shows at the first call.
    pub async fn connect(
        address: impl ToSocketAddrs,
        protocol: Protocol,
        auth: Auth,
        options: ClientOptions,
    ) -> Result<Self, Error> {
        let mut client_id = vec![0; 16];
        getrandom::fill(&mut client_id).map_err(|e| std::io::Error::other(e.to_string()))?;
        let client_id = Bytes::from(client_id);
        // Boxed, so that a caller's long-lived task does not carry the handshake's state.
        let open = Box::pin(async {
            let stream = TcpStream::connect(address).await?;
            let server = stream.peer_addr()?.ip();
            let mut transport = Transport::new(stream, Side::Client)?;
            handshake::run(&mut transport, server, &client_id, protocol, auth, &options).await?;
            Ok(transport)
        });
        let mut transport = within(Some(options.connect_timeout), open).await?;
        transport.framer.set_max_frame_bytes(options.max_frame_bytes);
        Ok(Self(Arc::new(Inner {
            connection: Connection::spawn(transport, client_id),
            protocol,
            call_timeout: options.call_timeout,
        })))
    }

    /// Calls `M`. Dropping the future abandons the reply and does the connection no harm.
    pub async fn call<M: Method>(&self, request: &M::Request) -> Result<M::Response, Error> {
        let name = Bytes::from_static(M::NAME.as_bytes());
        let reply = self.invoke(&M::PROTOCOL, name, request).await?;
        M::Response::decode(reply)
            .map_err(|error| Error::Protocol(format!("bad response to {}: {error}", M::NAME)))
    }

    /// Calls a method of the connection's protocol with an encoded request, and gives the encoded
    /// response. Neither has a length prefix.
    pub async fn call_raw(&self, method: &str, request: impl AsRef<[u8]>) -> Result<Bytes, Error> {
        let name = Bytes::copy_from_slice(method.as_bytes());
        self.invoke(&self.0.protocol, name, &Raw(request.as_ref())).await
    }

    /// Whether the connection has ended, so that every further call fails.
    pub fn is_closed(&self) -> bool {
        self.0.connection.is_closed()
    }

    async fn invoke(
        &self,
        protocol: &Protocol,
        method: Bytes,
        request: &impl Part,
    ) -> Result<Bytes, Error> {
        let header = MethodHeader {
            method: Some(method),
            protocol: Some(Bytes::from_static(protocol.name.as_bytes())),
            version: Some(protocol.version),
        };
        let mut call = self.0.connection.start_call(header, request)?;
        within(self.0.call_timeout, call.reply()).await
    }
}

impl Auth {
    /// SIMPLE, as `user`.
    pub fn simple(user: impl Into<String>) -> Self {
        Self::Simple { user: user.into() }
    }

    /// Kerberos, as the initiator's principal.
    pub fn kerberos(initiator: Initiator, server: ServerPrincipal) -> Self {
        Self::Kerberos(Box::new(KerberosAuth { initiator, server, proxy_for: None }))
    }

    /// As a proxy for `user`. Only Kerberos can do that; the others stay as they are.
    pub fn acting_for(mut self, user: impl Into<String>) -> Self {
        if let Self::Kerberos(kerberos) = &mut self {
            kerberos.proxy_for = Some(user.into());
        }
        self
    }
}

/// Shows no password, so that it is safe in a log.
impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simple { user } => write!(f, "Simple({user:?})"),
            Self::Token(token) => write!(f, "Token({:?})", token.kind),
            Self::Kerberos(auth) => write!(f, "Kerberos({:?})", auth.initiator.principal()),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Client({})", self.0.protocol.name)
    }
}

async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(limit) = limit else {
        return work.await;
    };
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or(Err(Error::Timeout(limit)))
}
