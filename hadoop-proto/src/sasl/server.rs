//! The server's side of a negotiation.

use std::mem;

use bytes::Bytes;

use super::digest::{self, Exchange};
use super::{AuthMethod, Layer, Qop, SecurityContext, failure, gssapi, message, not_enabled};
use crate::common::RpcSaslProto;
use crate::common::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::ipc::frame::Side;
use crate::{Exception, RemoteError};

/// What a port offers.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    /// The ways to authenticate.
    pub methods: &'a [AuthMethod],
    /// For tokens and for Kerberos.
    pub protection: &'a [Qop],
    /// The first two parts of the server's principal. Without them, Kerberos is not offered.
    pub kerberos: Option<(&'a str, &'a str)>,
}

/// Feed it each SASL message of one connection. Any error ends the connection.
pub struct SaslServer {
    offered: Vec<(AuthMethod, SaslAuth)>,
    protection: Vec<Qop>,
    nonce: String,
    sent_offer: bool,
    sent_challenge: bool,
    stage: Stage,
}

/// What the next message must be.
enum Stage {
    Choice,
    DigestResponse,
    Ticket,
    /// None: the caller is checking the ticket.
    Accepting,
    /// The empty answer to our proof.
    Acknowledgement(Peer),
    Protection(Peer),
    Over,
}

struct Peer {
    principal: String,
    context: Box<dyn SecurityContext>,
}

/// What the server does next.
pub enum ServerStep {
    /// Send this and wait for the next message.
    Reply(RpcSaslProto),
    /// Send this, if anything, and carry on as SIMPLE.
    Simple(Option<RpcSaslProto>),
    /// Find the token's password and call [`Proof::verify`].
    Verify(Proof),
    /// Check this Kerberos token and call [`SaslServer::accepted`].
    Accept(Bytes),
    /// Kerberos has succeeded.
    Authenticated {
        /// The client's full principal.
        principal: String,
        /// To be sent as it is.
        success: RpcSaslProto,
        /// For all that follows.
        layer: Layer,
    },
}

/// A client's claim to hold a token, not yet checked.
#[derive(Debug)]
pub struct Proof {
    identifier: Bytes,
    exchange: Exchange,
    claimed_digest: String,
}

impl SaslServer {
    /// `nonce` must be unpredictable and used once; see [`nonce`](super::nonce).
    pub fn new(offer: &Offer<'_>, nonce: String) -> Self {
        let entry = |method: AuthMethod| match method {
            AuthMethod::Kerberos => offer.kerberos.map(|(service, host)| SaslAuth {
                protocol: Some(service.to_owned()),
                server_id: Some(host.to_owned()),
                ..method.entry()
            }),
            _ => Some(method.entry()),
        };
        // A client takes the first entry that it can use, and it can always use SIMPLE.
        let offered = [AuthMethod::Token, AuthMethod::Kerberos, AuthMethod::Simple]
            .into_iter()
            .filter(|method| offer.methods.contains(method))
            .filter_map(|method| Some((method, entry(method)?)));
        Self {
            offered: offered.collect(),
            protection: offer.protection.to_vec(),
            nonce,
            sent_offer: false,
            sent_challenge: false,
            stage: Stage::Choice,
        }
    }

    /// Handles one message from the client.
    pub fn step(&mut self, request: RpcSaslProto) -> Result<ServerStep, RemoteError> {
        match (request.state(), mem::replace(&mut self.stage, Stage::Over)) {
            (SaslState::Negotiate, _) if self.sent_offer => {
                Err(Exception::AccessControl.with("a connection may negotiate only once"))
            }
            (SaslState::Negotiate, Stage::Choice) => Ok(self.offer()),
            (SaslState::Initiate, Stage::Choice) => self.initiate(request),
            (SaslState::Response, Stage::DigestResponse) => self.evaluate(request.token),
            (SaslState::Response, Stage::Ticket) if !request.token().is_empty() => {
                Ok(self.take_ticket(request.token))
            }
            (SaslState::Response, Stage::Acknowledgement(peer)) if request.token().is_empty() => {
                self.offer_protection(peer).map(ServerStep::Reply)
            }
            (SaslState::Response, Stage::Protection(Peer { principal, context })) => {
                let layer = gssapi::agree(context, request.token(), &self.protection, &principal)?;
                let success = message(SaslState::Success, None, vec![]);
                Ok(ServerStep::Authenticated { principal, success, layer })
            }
            (state, _) => {
                Err(failure(format!("SASL state {} is out of place", state.as_str_name())))
            }
        }
    }

    /// Follows [`ServerStep::Accept`] if the ticket is good, and gives the message to send. `reply`
    /// is the server's proof, if the client asked for one.
    pub fn accepted(
        &mut self,
        principal: String,
        reply: Vec<u8>,
        context: Box<dyn SecurityContext>,
    ) -> Result<RpcSaslProto, RemoteError> {
        if !matches!(mem::replace(&mut self.stage, Stage::Over), Stage::Accepting) {
            return Err(failure("no ticket is being checked"));
        }
        let peer = Peer { principal, context };
        if reply.is_empty() {
            return self.offer_protection(peer);
        }
        self.stage = Stage::Acknowledgement(peer);
        Ok(challenge(reply.into()))
    }

    fn offer(&mut self) -> ServerStep {
        self.sent_offer = true;
        if matches!(self.offered[..], [(AuthMethod::Simple, _)]) {
            return ServerStep::Simple(Some(message(SaslState::Success, None, vec![])));
        }
        self.stage = Stage::Choice;
        let mut auths: Vec<_> = self.offered.iter().map(|(_, entry)| entry.clone()).collect();
        if matches!(self.offered.first(), Some((AuthMethod::Token, _))) {
            auths[0].challenge = Some(self.digest_challenge());
        }
        ServerStep::Reply(message(SaslState::Negotiate, None, auths))
    }

    fn initiate(&mut self, request: RpcSaslProto) -> Result<ServerStep, RemoteError> {
        let [chosen] = request.auths.as_slice() else {
            return Err(failure("INITIATE must name exactly one method"));
        };
        match self.offered.iter().find(|(_, entry)| entry == chosen).map(|(method, _)| method) {
            Some(AuthMethod::Simple) => Ok(ServerStep::Simple(None)),
            Some(AuthMethod::Token) => self.evaluate(request.token),
            Some(AuthMethod::Kerberos) => Ok(self.take_ticket(request.token)),
            None if self.sent_offer => {
                let methods: Vec<_> = self.offered.iter().map(|&(method, _)| method).collect();
                Err(not_enabled(&chosen.method, &methods))
            }
            // The client guessed before asking, and guessed wrong.
            None => Ok(self.offer()),
        }
    }

    fn digest_challenge(&mut self) -> Bytes {
        self.sent_challenge = true;
        digest::challenge(&self.nonce, &self.protection).into()
    }

    fn evaluate(&mut self, token: Option<Bytes>) -> Result<ServerStep, RemoteError> {
        let token = token.ok_or_else(|| failure("the SASL message has no token"))?;
        if !self.sent_challenge {
            if !token.is_empty() {
                return Err(failure("a DIGEST-MD5 response came before the challenge"));
            }
            self.stage = Stage::DigestResponse;
            return Ok(ServerStep::Reply(challenge(self.digest_challenge())));
        }
        let (exchange, claimed_digest) =
            Exchange::from_response(&token, &self.nonce, &self.protection)?;
        let identifier = exchange.identifier()?.into();
        Ok(ServerStep::Verify(Proof { identifier, exchange, claimed_digest }))
    }

    /// A client that sends no ticket at once gets an empty challenge, and sends it then.
    fn take_ticket(&mut self, token: Option<Bytes>) -> ServerStep {
        let Some(token) = token.filter(|token| !token.is_empty()) else {
            self.stage = Stage::Ticket;
            return ServerStep::Reply(challenge(Bytes::new()));
        };
        self.stage = Stage::Accepting;
        ServerStep::Accept(token)
    }

    fn offer_protection(&mut self, mut peer: Peer) -> Result<RpcSaslProto, RemoteError> {
        let offer = gssapi::offer(&mut *peer.context, &self.protection)?;
        self.stage = Stage::Protection(peer);
        Ok(challenge(offer))
    }
}

impl Proof {
    /// The identifier of the token that the client claims to hold.
    pub fn identifier(&self) -> &Bytes {
        &self.identifier
    }

    /// Checks the claim. Gives the SUCCESS message to send, and the layer for all that follows it.
    pub fn verify(&self, password: &[u8]) -> Result<(RpcSaslProto, Layer), RemoteError> {
        if !digest::same(&self.claimed_digest, &self.exchange.client_digest(password)) {
            return Err(failure("the DIGEST-MD5 response does not match the token's password"));
        }
        let rspauth = format!("rspauth={}", self.exchange.server_digest(password));
        let success = message(SaslState::Success, Some(rspauth.into()), vec![]);
        Ok((success, self.exchange.layer(Side::Server, password)))
    }
}

fn challenge(token: Bytes) -> RpcSaslProto {
    message(SaslState::Challenge, Some(token), vec![])
}
