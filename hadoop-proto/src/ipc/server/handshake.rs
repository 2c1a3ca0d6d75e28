//! From a connection's first byte to a known caller: preamble, SASL, connection context.

use std::net::SocketAddr;

use super::identity::{Proved, identify};
use super::reply::{Close, Ticket};
use super::request::{Kind, Request};
use super::{Caller, Port, ServerOptions, Service};
use crate::common::{IpcConnectionContextProto, RpcSaslProto};
use crate::ipc::frame::take_message;
use crate::ipc::header::{AUTH_NONE, AUTH_SASL, MAGIC, PREAMBLE_BYTES, VERSION};
use crate::ipc::transport::Transport;
use crate::kerberos::Parts;
use crate::sasl::{self, AuthMethod, Layer, Offer, SaslServer, ServerStep};
use crate::{Exception, RemoteError};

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
    let proved = if wants_sasl(preamble, &port.options.auth_methods)? {
        negotiate(transport, port).await?
    } else {
        Proved::Nothing
    };
    let mut request = next_request(transport).await?;
    match request.kind {
        Kind::Context => {}
        Kind::Sasl => return Err(request.unexpected_sasl(!matches!(proved, Proved::Nothing))),
        _ => {
            return Err(request.ticket.out_of_place("a call came before the connection context"));
        }
    }
    let context: IpcConnectionContextProto = take_message(&mut request.rest)
        .ok_or_else(|| request.ticket.undecodable("the connection context"))?;
    let claimed = context.user_info.unwrap_or_default();
    let caller = identify(proved, claimed, &port.options.short_names, peer)
        .map_err(|problem| request.ticket.unauthorized(Exception::AccessControl.with(problem)))?;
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

async fn negotiate<S: Service>(transport: &mut Transport, port: &Port<S>) -> Result<Proved, Close> {
    let mut server = SaslServer::new(&offer(&port.options), sasl::nonce()?);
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
                return Ok(Proved::Nothing);
            }
            ServerStep::Verify(proof) => {
                let identifier = proof.identifier().clone();
                let grant = port.service.authenticate(&identifier).await.map_err(refuse)?;
                let (success, layer) = proof.verify(&grant.password).map_err(refuse)?;
                conclude(transport, &success, layer);
                return Ok(Proved::Token {
                    user: grant.user,
                    real_user: grant.real_user,
                    identifier,
                });
            }
            ServerStep::Accept(token) => {
                let reply = accept(&mut server, token.to_vec(), &port.options).await;
                transport.framer.send_sasl(&reply.map_err(refuse)?);
            }
            ServerStep::Authenticated { principal, success, layer } => {
                conclude(transport, &success, layer);
                return Ok(Proved::Kerberos { principal });
            }
        }
    }
}

fn offer(options: &ServerOptions) -> Offer<'_> {
    let own = options.kerberos.as_ref().map(|service| Parts::of(&service.principal));
    Offer {
        methods: &options.auth_methods,
        protection: &options.protection,
        kerberos: own.and_then(|own| Some((own.name, own.host?))),
    }
}

async fn accept(
    server: &mut SaslServer,
    token: Vec<u8>,
    options: &ServerOptions,
) -> Result<RpcSaslProto, RemoteError> {
    // Hadoop's words, which operators search for.
    let refuse = |cause: &dyn std::fmt::Display| {
        Exception::Sasl.with(format!("GSS initiate failed: {cause}"))
    };
    let service = options.kerberos.as_ref().ok_or_else(|| refuse(&"this port has no keytab"))?;
    let accepted = service.acceptor.accept(token).await.map_err(|error| refuse(&error))?;
    server.accepted(accepted.client, accepted.reply, Box::new(accepted.context))
}

/// The last message is the last one that is not wrapped.
fn conclude(transport: &mut Transport, success: &RpcSaslProto, layer: Layer) {
    transport.framer.send_sasl(success);
    if let Some(layer) = layer {
        transport.framer.protect(layer);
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
