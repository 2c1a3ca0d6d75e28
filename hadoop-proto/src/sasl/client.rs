//! The side of a client that holds a token.

use super::digest::{self, Exchange};
use super::directives::Directives;
use super::{AuthMethod, failure, message};
use crate::RemoteError;
use crate::common::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::common::{RpcSaslProto, TokenProto};

/// Feed it each SASL message from the server. Any error ends the connection.
pub struct SaslClient {
    token: TokenProto,
    cnonce: String,
    /// Set once our response is out; from then on the server must prove itself.
    expected_rspauth: Option<String>,
}

/// What the client does next.
#[derive(Debug, PartialEq)]
pub enum ClientStep {
    /// Send this and wait for the next message.
    Send(RpcSaslProto),
    /// The server takes no tokens: send this, if anything, and carry on as SIMPLE.
    Simple(Option<RpcSaslProto>),
    /// Both sides have shown that they know the password.
    Authenticated,
}

impl SaslClient {
    /// The client and its first message. For `cnonce`, see [`nonce`](super::nonce).
    pub fn start(token: TokenProto, cnonce: String) -> (Self, RpcSaslProto) {
        let client = Self { token, cnonce, expected_rspauth: None };
        (client, message(SaslState::Negotiate, None, vec![]))
    }

    /// Handles one message from the server.
    pub fn step(&mut self, reply: RpcSaslProto) -> Result<ClientStep, RemoteError> {
        match (SaslState::try_from(reply.state), &self.expected_rspauth) {
            (Ok(SaslState::Negotiate), None) => self.choose(reply.auths),
            (Ok(SaslState::Success), None) => Ok(ClientStep::Simple(None)),
            (Ok(SaslState::Success), Some(expected)) => {
                let directives = Directives::parse(reply.token())?;
                if !digest::same(directives.required("rspauth")?, expected) {
                    return Err(failure("the server does not know the token's password"));
                }
                Ok(ClientStep::Authenticated)
            }
            _ => Err(failure(format!("the server's SASL state {} is out of place", reply.state))),
        }
    }

    fn choose(&mut self, offered: Vec<SaslAuth>) -> Result<ClientStep, RemoteError> {
        let find = |method: AuthMethod| {
            let wanted = method.entry();
            offered
                .iter()
                .find(|a| a.method == wanted.method && a.mechanism == wanted.mechanism)
                .cloned()
        };
        if let Some(mut entry) = find(AuthMethod::Token) {
            let challenge = entry.challenge.take().unwrap_or_default();
            let TokenProto { identifier, password, .. } = &self.token;
            let exchange = Exchange::from_challenge(&challenge, identifier, &self.cnonce)?;
            self.expected_rspauth = Some(exchange.server_digest(password));
            let response = Some(exchange.response(password).into());
            return Ok(ClientStep::Send(message(SaslState::Initiate, response, vec![entry])));
        }
        if let Some(entry) = find(AuthMethod::Simple) {
            let initiate = message(SaslState::Initiate, None, vec![entry]);
            return Ok(ClientStep::Simple(Some(initiate)));
        }
        let names: Vec<_> = offered.iter().map(|a| (&a.method, &a.mechanism)).collect();
        Err(failure(format!("the server offers only {names:?}")))
    }
}
