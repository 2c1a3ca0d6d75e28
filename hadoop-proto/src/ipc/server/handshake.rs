//! From a connection's first byte to a known caller: preamble, SASL, connection context.

use std::net::SocketAddr;

use bytes::Bytes;

use super::reply::{Close, Ticket};
use super::request::{Kind, Request};
use super::{Caller, Port, Service};
use crate::Exception;
use crate::common::IpcConnectionContextProto;
use crate::ipc::frame::take_message;
use crate::ipc::header::{AUTH_NONE, AUTH_SASL, MAGIC, PREAMBLE_BYTES, VERSION};
use crate::ipc::transport::Transport;
use crate::sasl::{self, AuthMethod, SaslServer, ServerStep};

/// The outcome of SASL with a token.
struct TokenHolder {
    user: String,
    identifier: Bytes,
}

pub(super) async fn run<S: Service>(
    transport: &mut Transport,
    peer: SocketAddr,
    port: &Port<S>,
) -> Result<Caller, Close> {
    let preamble = loop {
        match transport.framer.next_unframed() {
            Some(preamble) => break preamble,
            None => transport.fill().await?,
        }
    };
    let holder = if wants_sasl(preamble, &port.options.auth_methods)? {
        negotiate(transport, port).await?
    } else {
        None
    };
    let mut request = next_request(transport).await?;
    match request.kind {
        Kind::Context => {}
        Kind::Sasl => return Err(request.unexpected_sasl(holder.is_some())),
        _ => {
            return Err(request.ticket.out_of_place("a call came before the connection context"));
        }
    }
    let caller = identify(&mut request, holder, peer)?;
    let verdict = port.service.authorize(&caller).await;
    verdict.map_err(|error| request.ticket.unauthorized(error))?;
    Ok(caller)
}

fn wants_sasl(preamble: [u8; PREAMBLE_BYTES], offered: &[AuthMethod]) -> Result<bool, Close> {
    let [magic @ .., version, _service_class, auth_protocol] = preamble;
    if magic == *b"GET " {
        return Err(Close::Http);
    }
    if magic != MAGIC || version != VERSION {
        return Err(Close::Version(version.cast_signed()));
    }
    let error = match auth_protocol {
        AUTH_SASL => return Ok(true),
        AUTH_NONE if offered.contains(&AuthMethod::Simple) => return Ok(false),
        AUTH_NONE => sasl::not_enabled(AuthMethod::Simple.name(), offered),
        other => Exception::Ipc.with(format!("auth protocol {} is unknown", other.cast_signed())),
    };
    Err(Ticket::NONE.unauthorized(error))
}

/// `None` means that the two sides settled on SIMPLE.
async fn negotiate<S: Service>(
    transport: &mut Transport,
    port: &Port<S>,
) -> Result<Option<TokenHolder>, Close> {
    let mut server = SaslServer::new(&port.options.auth_methods, sasl::nonce()?);
    loop {
        let mut request = next_request(transport).await?;
        if !matches!(request.kind, Kind::Sasl) {
            return Err(request.ticket.out_of_place("the SASL negotiation is not over"));
        }
        let message = request.sasl()?;
        let refuse = |error| request.ticket.unauthorized(error);
        match server.step(message).map_err(refuse)? {
            ServerStep::Reply(reply) => transport.framer.send_sasl(&reply),
            ServerStep::Simple(reply) => {
                if let Some(reply) = reply {
                    transport.framer.send_sasl(&reply);
                }
                return Ok(None);
            }
            ServerStep::Verify(proof) => {
                let identifier = proof.identifier().clone();
                let grant = port.service.authenticate(&identifier).await.map_err(refuse)?;
                let success = proof.verify(&grant.password).map_err(refuse)?;
                transport.framer.send_sasl(&success);
                return Ok(Some(TokenHolder { user: grant.user, identifier }));
            }
        }
    }
}

/// The next frame that is not a ping.
async fn next_request(transport: &mut Transport) -> Result<Request, Close> {
    loop {
        let request = Request::parse(transport.exchange().await?)?;
        if !matches!(request.kind, Kind::Ping) {
            return Ok(request);
        }
    }
}

fn identify(
    request: &mut Request,
    holder: Option<TokenHolder>,
    peer: SocketAddr,
) -> Result<Caller, Close> {
    let context: IpcConnectionContextProto = take_message(&mut request.rest)
        .ok_or_else(|| request.ticket.undecodable("the connection context"))?;
    let claimed = context.user_info.unwrap_or_default();
    let problem = match (holder, claimed.effective_user) {
        (Some(holder), Some(user)) if user != holder.user => {
            format!("the token is for user {:?}, not for {user:?}", holder.user)
        }
        (Some(TokenHolder { user, identifier }), _) => {
            return Ok(Caller {
                user,
                real_user: None,
                auth_method: AuthMethod::Token,
                token_identifier: Some(identifier),
                peer,
            });
        }
        (None, Some(user)) if !user.is_empty() => {
            return Ok(Caller {
                user,
                real_user: claimed.real_user,
                auth_method: AuthMethod::Simple,
                token_identifier: None,
                peer,
            });
        }
        (None, _) => "the connection context names no user".to_owned(),
    };
    Err(request.ticket.unauthorized(Exception::AccessControl.with(problem)))
}
