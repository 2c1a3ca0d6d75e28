//! Hadoop's SASL negotiation, with SIMPLE, TOKEN (DIGEST-MD5) and KERBEROS (GSSAPI). Messages in,
//! messages out: no sockets, and the caller supplies the nonce and deals with tickets.

mod client;
mod digest;
mod digest_layer;
mod directives;
mod gssapi;
mod protection;
mod server;
#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;

use crate::common::RpcSaslProto;
use crate::common::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::{Exception, RemoteError};
pub use client::{CheckProof, ClientStep, SaslClient};
pub use gssapi::SecurityContext;
use protection::{BUFFER_BYTES, check_buffer};
pub use protection::{Layer, Protection, Qop};
pub use server::{Offer, Proof, SaslServer, ServerStep};

/// How a caller proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AuthMethod {
    /// The caller is taken at its word.
    Simple,
    /// The caller knows the password of a token.
    Token,
    /// The caller has a Kerberos ticket.
    Kerberos,
}

/// A fresh nonce from the operating system's random source.
pub fn nonce() -> std::io::Result<String> {
    let mut random = [0; 30];
    getrandom::fill(&mut random).map_err(|e| std::io::Error::other(e.to_string()))?;
    Ok(BASE64_STANDARD.encode(random))
}

impl AuthMethod {
    /// The name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Simple => "SIMPLE",
            Self::Token => "TOKEN",
            Self::Kerberos => "KERBEROS",
        }
    }

    /// The entry that a server offers, bar its principal. A client must send it back exactly so.
    fn entry(self) -> SaslAuth {
        let method = self.name().to_owned();
        match self {
            Self::Simple => SaslAuth { method, ..SaslAuth::default() },
            Self::Token => SaslAuth {
                method,
                mechanism: digest::MECHANISM.to_owned(),
                protocol: Some(String::new()),
                server_id: Some(digest::REALM.to_owned()),
                challenge: None,
            },
            Self::Kerberos => {
                SaslAuth { method, mechanism: gssapi::MECHANISM.to_owned(), ..SaslAuth::default() }
            }
        }
    }
}

/// The refusal of a method that a port does not offer. Operators search for this text.
pub(crate) fn not_enabled(method: &str, offered: &[AuthMethod]) -> RemoteError {
    let names: Vec<_> = offered.iter().map(|m| m.name()).collect();
    let names = names.join(", ");
    Exception::AccessControl
        .with(format!("{method} authentication is not enabled.  Available:[{names}]"))
}

fn message(state: SaslState, token: Option<Bytes>, auths: Vec<SaslAuth>) -> RpcSaslProto {
    RpcSaslProto { version: None, state: state.into(), token, auths }
}

fn failure(reason: impl Into<String>) -> RemoteError {
    Exception::Sasl.with(reason)
}
