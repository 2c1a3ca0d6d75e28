//! The side of a client that holds a token or a Kerberos ticket.

use std::mem;

use bytes::Bytes;

use super::digest::{self, Exchange};
use super::directives::Directives;
use super::{AuthMethod, Layer, Qop, SecurityContext, failure, gssapi, message};
use crate::RemoteError;
use crate::common::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::common::{RpcSaslProto, TokenProto};
use crate::ipc::frame::Side;

/// Checks the server's proof, and gives the keys that the two sides then share.
pub type CheckProof = Box<dyn FnOnce(&[u8]) -> Result<Box<dyn SecurityContext>, String> + Send>;

/// Feed it each SASL message from the server. Any error ends the connection.
pub struct SaslClient {
    protection: Vec<Qop>,
    stage: Stage,
}

/// What the next message must be.
enum Stage {
    OfferOfToken {
        token: TokenProto,
        cnonce: String,
    },
    DigestProof {
        expected: String,
        layer: Layer,
    },
    OfferOfKerberos,
    /// None: the caller is getting a ticket for this entry.
    Ticket(SaslAuth),
    KerberosProof(CheckProof),
    OfferOfProtection(Box<dyn SecurityContext>),
    Success(Layer),
    Over,
}

/// What the client does next.
pub enum ClientStep {
    /// Send this and wait for the next message.
    Send(RpcSaslProto),
    /// The server does not take our method: send this, if anything, and carry on as SIMPLE.
    Simple(Option<RpcSaslProto>),
    /// If the server may be `service/host`, get a ticket and call [`SaslClient::present`].
    Ticket {
        /// The first part of the principal that the server claims.
        service: String,
        /// The second part.
        host: String,
    },
    /// Each side has proved itself. The layer is for all that follows.
    Authenticated(Layer),
}

impl SaslClient {
    /// A client with a token, and its first message. For `cnonce`, see [`nonce`](super::nonce).
    /// It takes the first of `protection` that the server offers.
    pub fn start(token: TokenProto, cnonce: String, protection: &[Qop]) -> (Self, RpcSaslProto) {
        Self::start_in(Stage::OfferOfToken { token, cnonce }, protection)
    }

    /// The same for a client with Kerberos tickets.
    pub fn start_kerberos(protection: &[Qop]) -> (Self, RpcSaslProto) {
        Self::start_in(Stage::OfferOfKerberos, protection)
    }

    fn start_in(stage: Stage, protection: &[Qop]) -> (Self, RpcSaslProto) {
        let client = Self { protection: protection.to_vec(), stage };
        (client, message(SaslState::Negotiate, None, vec![]))
    }

    /// Handles one message from the server.
    pub fn step(&mut self, reply: RpcSaslProto) -> Result<ClientStep, RemoteError> {
        use SaslState::{Challenge, Negotiate, Success};
        match (SaslState::try_from(reply.state), mem::replace(&mut self.stage, Stage::Over)) {
            (Ok(Success), Stage::OfferOfToken { .. } | Stage::OfferOfKerberos) => {
                Ok(ClientStep::Simple(None))
            }
            (Ok(Negotiate), Stage::OfferOfToken { token, cnonce }) => {
                match find(&reply.auths, AuthMethod::Token) {
                    Some(entry) => self.respond(entry, &token, &cnonce),
                    None => fall_back(&reply.auths),
                }
            }
            (Ok(Success), Stage::DigestProof { expected, layer }) => {
                if !digest::same(Directives::parse(reply.token())?.required("rspauth")?, &expected)
                {
                    return Err(failure("the server does not know the token's password"));
                }
                Ok(ClientStep::Authenticated(layer))
            }
            (Ok(Negotiate), Stage::OfferOfKerberos) => {
                let Some(entry) = find(&reply.auths, AuthMethod::Kerberos) else {
                    return fall_back(&reply.auths);
                };
                let (service, host) = (entry.protocol().to_owned(), entry.server_id().to_owned());
                self.stage = Stage::Ticket(entry);
                Ok(ClientStep::Ticket { service, host })
            }
            (Ok(Challenge), Stage::KerberosProof(check)) => {
                self.stage = Stage::OfferOfProtection(check(reply.token()).map_err(failure)?);
                Ok(response(Bytes::new()))
            }
            (Ok(Challenge), Stage::OfferOfProtection(context)) => {
                let (answer, layer) = gssapi::choose(context, reply.token(), &self.protection)?;
                self.stage = Stage::Success(layer);
                Ok(response(answer))
            }
            (Ok(Success), Stage::Success(layer)) => Ok(ClientStep::Authenticated(layer)),
            _ => Err(failure(format!("the server's SASL state {} is out of place", reply.state))),
        }
    }

    /// Follows [`ClientStep::Ticket`], and gives the message to send.
    pub fn present(
        &mut self,
        token: Vec<u8>,
        check: CheckProof,
    ) -> Result<RpcSaslProto, RemoteError> {
        match mem::replace(&mut self.stage, Stage::KerberosProof(check)) {
            Stage::Ticket(entry) => {
                Ok(message(SaslState::Initiate, Some(token.into()), vec![entry]))
            }
            _ => Err(failure("no ticket was asked for")),
        }
    }

    fn respond(
        &mut self,
        mut entry: SaslAuth,
        TokenProto { identifier, password, .. }: &TokenProto,
        cnonce: &str,
    ) -> Result<ClientStep, RemoteError> {
        let challenge = entry.challenge.take().unwrap_or_default();
        let exchange = Exchange::from_challenge(&challenge, identifier, cnonce, &self.protection)?;
        self.stage = Stage::DigestProof {
            expected: exchange.server_digest(password),
            layer: exchange.layer(Side::Client, password),
        };
        let response = Some(exchange.response(password).into());
        Ok(ClientStep::Send(message(SaslState::Initiate, response, vec![entry])))
    }
}

fn find(offered: &[SaslAuth], method: AuthMethod) -> Option<SaslAuth> {
    let wanted = method.entry();
    offered.iter().find(|a| a.method == wanted.method && a.mechanism == wanted.mechanism).cloned()
}

fn fall_back(offered: &[SaslAuth]) -> Result<ClientStep, RemoteError> {
    let Some(entry) = find(offered, AuthMethod::Simple) else {
        let names: Vec<_> = offered.iter().map(|a| (&a.method, &a.mechanism)).collect();
        return Err(failure(format!("the server offers only {names:?}")));
    };
    Ok(ClientStep::Simple(Some(message(SaslState::Initiate, None, vec![entry]))))
}

fn response(token: Bytes) -> ClientStep {
    ClientStep::Send(message(SaslState::Response, Some(token), vec![]))
}
