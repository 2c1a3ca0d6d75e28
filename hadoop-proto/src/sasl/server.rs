//! The server's side of a negotiation.

use bytes::Bytes;

use super::digest::{self, Exchange};
use super::{AuthMethod, failure, message, not_enabled};
use crate::common::RpcSaslProto;
use crate::common::rpc_sasl_proto::SaslState;
use crate::{Exception, RemoteError};

/// Feed it each SASL message of one connection. Any error ends the connection.
#[derive(Debug)]
pub struct SaslServer {
    offered: Vec<AuthMethod>,
    nonce: String,
    sent_offer: bool,
    sent_challenge: bool,
    chose_token: bool,
}

/// What the server does next.
#[derive(Debug)]
pub enum ServerStep {
    /// Send this and wait for the next message.
    Reply(RpcSaslProto),
    /// Send this, if anything, and carry on as SIMPLE.
    Simple(Option<RpcSaslProto>),
    /// Find the token's password and call [`Proof::verify`].
    Verify(Proof),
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
    pub fn new(offered: &[AuthMethod], nonce: String) -> Self {
        // A client takes the first entry that it can use, and it can always use SIMPLE.
        let mut ordered = vec![AuthMethod::Token, AuthMethod::Simple];
        ordered.retain(|method| offered.contains(method));
        Self {
            offered: ordered,
            nonce,
            sent_offer: false,
            sent_challenge: false,
            chose_token: false,
        }
    }

    /// Handles one message from the client.
    pub fn step(&mut self, request: RpcSaslProto) -> Result<ServerStep, RemoteError> {
        match request.state() {
            SaslState::Negotiate if self.sent_offer => {
                Err(Exception::AccessControl.with("a connection may negotiate only once"))
            }
            SaslState::Negotiate => Ok(self.offer()),
            SaslState::Initiate => self.initiate(request),
            SaslState::Response if self.chose_token => self.evaluate(request.token),
            state => Err(failure(format!("SASL state {} is out of place", state.as_str_name()))),
        }
    }

    fn offer(&mut self) -> ServerStep {
        self.sent_offer = true;
        if self.offered == [AuthMethod::Simple] {
            return ServerStep::Simple(Some(message(SaslState::Success, None, vec![])));
        }
        let mut auths: Vec<_> = self.offered.iter().map(|m| m.entry()).collect();
        if self.offered.first() == Some(&AuthMethod::Token) {
            auths[0].challenge = Some(self.challenge());
        }
        ServerStep::Reply(message(SaslState::Negotiate, None, auths))
    }

    fn challenge(&mut self) -> Bytes {
        self.sent_challenge = true;
        digest::challenge(&self.nonce).into()
    }

    fn initiate(&mut self, request: RpcSaslProto) -> Result<ServerStep, RemoteError> {
        let [chosen] = request.auths.as_slice() else {
            return Err(failure("INITIATE must name exactly one method"));
        };
        match self.offered.iter().find(|m| m.entry() == *chosen) {
            Some(AuthMethod::Simple) => Ok(ServerStep::Simple(None)),
            Some(AuthMethod::Token) => {
                self.chose_token = true;
                self.evaluate(request.token)
            }
            None if self.sent_offer => Err(not_enabled(&chosen.method, &self.offered)),
            // The client guessed before asking, and guessed wrong.
            None => Ok(self.offer()),
        }
    }

    fn evaluate(&mut self, token: Option<Bytes>) -> Result<ServerStep, RemoteError> {
        let token = token.ok_or_else(|| failure("the SASL message has no token"))?;
        if !self.sent_challenge {
            if !token.is_empty() {
                return Err(failure("a DIGEST-MD5 response came before the challenge"));
            }
            let challenge = Some(self.challenge());
            return Ok(ServerStep::Reply(message(SaslState::Challenge, challenge, vec![])));
        }
        let (exchange, claimed_digest) = Exchange::from_response(&token, &self.nonce)?;
        let identifier = exchange.identifier()?.into();
        Ok(ServerStep::Verify(Proof { identifier, exchange, claimed_digest }))
    }
}

impl Proof {
    /// The identifier of the token that the client claims to hold.
    pub fn identifier(&self) -> &Bytes {
        &self.identifier
    }

    /// Checks the claim, and gives the SUCCESS message to send.
    pub fn verify(&self, password: &[u8]) -> Result<RpcSaslProto, RemoteError> {
        if !digest::same(&self.claimed_digest, &self.exchange.client_digest(password)) {
            return Err(failure("the DIGEST-MD5 response does not match the token's password"));
        }
        let rspauth = format!("rspauth={}", self.exchange.server_digest(password));
        Ok(message(SaslState::Success, Some(rspauth.into()), vec![]))
    }
}
