//! What a server's user implements, and what it is given.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::weight::{MAX_ITEMS, is_too_heavy};
use crate::common::RpcCallerContextProto;
use crate::sasl::AuthMethod;
use crate::{Exception, Method, Protocol, RemoteError};

/// The handler behind a port. Its futures run on the connection's task, so they must not block.
pub trait Service: Send + Sync + 'static {
    /// Answers a method of one of the port's protocols with the encoded response, which has no
    /// length prefix. The future runs to its end even if the caller goes away.
    fn call(&self, call: Call) -> impl Future<Output = Result<Vec<u8>, RemoteError>> + Send;

    /// Looks up a token that a caller claims to hold; the claim is checked afterwards. An error,
    /// normally of class `InvalidToken`, ends the connection. By default no token is known.
    fn authenticate(
        &self,
        token_identifier: &[u8],
    ) -> impl Future<Output = Result<TokenGrant, RemoteError>> + Send {
        let _ = token_identifier;
        async { Err(Exception::InvalidToken.with("this port knows no tokens")) }
    }

    /// Admits a connection, once, before its first call. An error ends the connection. By default
    /// all but proxy users are admitted, as by a Hadoop with no `hadoop.proxyuser.*` settings. A
    /// token's proxy user was checked when the token was issued.
    fn authorize(&self, caller: &Caller) -> impl Future<Output = Result<(), RemoteError>> + Send {
        std::future::ready(match &caller.real_user {
            Some(real) if caller.auth_method != AuthMethod::Token => Err(Exception::Authorization
                .with(format!("user {real:?} may not act for {:?}", caller.user))),
            _ => Ok(()),
        })
    }
}

impl<S: Service> Service for Arc<S> {
    fn call(&self, call: Call) -> impl Future<Output = Result<Vec<u8>, RemoteError>> + Send {
        S::call(self, call)
    }

    fn authenticate(
        &self,
        token_identifier: &[u8],
    ) -> impl Future<Output = Result<TokenGrant, RemoteError>> + Send {
        S::authenticate(self, token_identifier)
    }

    fn authorize(&self, caller: &Caller) -> impl Future<Output = Result<(), RemoteError>> + Send {
        S::authorize(self, caller)
    }
}

/// What a service knows about a token.
#[derive(Clone)]
pub struct TokenGrant {
    /// The password that the caller must prove to know.
    pub password: Vec<u8>,
    /// Who the caller then is.
    pub user: String,
    /// Who got the token for `user`, if that was a proxy.
    pub real_user: Option<String>,
}

impl fmt::Debug for TokenGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenGrant").field("user", &self.user).finish_non_exhaustive()
    }
}

/// Who is at the other end of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The short name of the user to act for; never empty under SIMPLE.
    pub user: String,
    /// The user who connected, if that is a proxy for `user`.
    pub real_user: Option<String>,
    /// The full name of who connected, if Kerberos has vouched for it.
    pub principal: Option<String>,
    /// How `user` was established.
    pub auth_method: AuthMethod,
    /// The identifier of the token, whose password the caller has proved to know.
    pub token_identifier: Option<Bytes>,
    /// The caller's address.
    pub peer: SocketAddr,
}

impl Caller {
    /// `user`, as a principal if it connected as one.
    pub fn full_user(&self) -> &str {
        self.principal.as_deref().filter(|_| self.real_user.is_none()).unwrap_or(&self.user)
    }

    /// `real_user`, as a principal if it connected as one.
    pub fn full_real_user(&self) -> Option<&str> {
        self.real_user.as_deref().map(|short| self.principal.as_deref().unwrap_or(short))
    }
}

/// One request.
#[derive(Clone, Debug)]
pub struct Call {
    /// Who sent it.
    pub caller: Arc<Caller>,
    /// The encoded request. It is a slice of what one or more reads brought, as is each `Bytes`
    /// field decoded from it: copy what you keep for long.
    pub body: Bytes,
    pub(super) protocol: &'static str,
    pub(super) method: &'static str,
    pub(super) caller_context: Option<Bytes>,
}

impl Call {
    /// A call of `M` that came by some other way than a port.
    pub fn new<M: Method>(caller: Arc<Caller>, body: Bytes) -> Self {
        Self { caller, body, protocol: M::PROTOCOL.name, method: M::NAME, caller_context: None }
    }

    /// The same with no request yet, if `protocol` has a method of this name.
    pub fn by_name(caller: Arc<Caller>, protocol: &Protocol, name: &str) -> Option<Self> {
        let method = protocol.methods.iter().find(|method| **method == name)?;
        let (body, protocol) = (Bytes::new(), protocol.name);
        Some(Self { caller, body, protocol, method, caller_context: None })
    }

    /// The protocol's name on the wire.
    pub fn protocol(&self) -> &'static str {
        self.protocol
    }

    /// The method's name, to match against [`Method::NAME`].
    pub fn method(&self) -> &'static str {
        self.method
    }

    /// The caller's note for audit logs, if it sent a readable one.
    pub fn caller_context(&self) -> Option<RpcCallerContextProto> {
        RpcCallerContextProto::decode(self.caller_context.clone()?).ok()
    }

    /// The request. A missing `required` field is not an error; it reads as its default.
    pub fn decode<M: Method>(&self) -> Result<M::Request, RemoteError> {
        self.decode_as()
    }

    /// The request as a message that declares fewer of its fields, or keeps some as raw bytes.
    pub fn decode_as<T: Message + Default>(&self) -> Result<T, RemoteError> {
        if is_too_heavy(&self.body) {
            let message = format!("a request may hold at most {MAX_ITEMS} messages and strings");
            return Err(Exception::IllegalArgument.with(message));
        }
        T::decode(self.body.clone()).map_err(|error| {
            Exception::InvalidProtocolBuffer
                .with(format!("bad request for {}: {error}", self.method))
        })
    }
}
