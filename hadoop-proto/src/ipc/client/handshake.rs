//! Opens a connection: preamble, SASL, connection context.

use std::net::IpAddr;

use bytes::Bytes;

use super::{Auth, ClientOptions, Error, KerberosAuth};
use crate::common::rpc_response_header_proto::RpcStatusProto;
use crate::common::{
    IpcConnectionContextProto, RpcResponseHeaderProto, RpcSaslProto, UserInformationProto,
};
use crate::ipc::frame::take_message;
use crate::ipc::header::{self, AUTH_NONE, AUTH_SASL, CONTEXT_ID, SASL_ID};
use crate::ipc::transport::Transport;
use crate::sasl::{self, CheckProof, ClientStep, SaslClient};
use crate::{Protocol, RemoteError, token};

pub(super) async fn run(
    transport: &mut Transport,
    server: IpAddr,
    client_id: &Bytes,
    protocol: Protocol,
    auth: Auth,
    options: &ClientOptions,
) -> Result<(), Error> {
    let is_simple = matches!(auth, Auth::Simple { .. });
    transport.framer.send_unframed(&header::preamble(if is_simple {
        AUTH_NONE
    } else {
        AUTH_SASL
    }));
    let is_proved = !is_simple && negotiate(transport, server, &auth, options).await?;
    let user_info = user_info(auth, is_proved)?;
    let context = IpcConnectionContextProto {
        user_info: Some(user_info),
        protocol: Some(protocol.name.to_owned()),
    };
    transport.framer.send(&[&header::request(CONTEXT_ID, client_id.clone()), &context]);
    Ok(transport.flush().await?)
}

/// False means that the two sides settled on SIMPLE.
async fn negotiate(
    transport: &mut Transport,
    server: IpAddr,
    auth: &Auth,
    options: &ClientOptions,
) -> Result<bool, Error> {
    let (mut client, mut message) = match auth {
        Auth::Token(token) => SaslClient::start(token.clone(), sasl::nonce()?, &options.protection),
        _ => SaslClient::start_kerberos(&options.protection),
    };
    let give_up = |error: RemoteError| Error::Authentication(error.message);
    loop {
        transport.framer.send_sasl(&message);
        match (client.step(sasl_reply(transport.exchange().await?)?).map_err(give_up)?, auth) {
            (ClientStep::Send(next), _) => message = next,
            (ClientStep::Ticket { service, host }, Auth::Kerberos(auth)) => {
                let (token, check) = ticket(auth, [&service, &host], server).await?;
                message = client.present(token, check).map_err(give_up)?;
            }
            (ClientStep::Authenticated(layer), _) => {
                if let Some(layer) = layer {
                    transport.framer.protect(layer);
                }
                return Ok(true);
            }
            (ClientStep::Simple(last), _) if options.allow_simple_fallback => {
                if let Some(last) = last {
                    transport.framer.send_sasl(&last);
                }
                return Ok(false);
            }
            _ => return Err(only_simple("which is not allowed")),
        }
    }
}

async fn ticket(
    KerberosAuth { initiator, server, .. }: &KerberosAuth,
    claimed: [&str; 2],
    ip: IpAddr,
) -> Result<(Vec<u8>, CheckProof), Error> {
    let server = server.admit(claimed, ip, initiator.principal()).await;
    let (token, initiation) = initiator.start(&server.map_err(Error::Authentication)?).await?;
    let check: CheckProof = Box::new(|proof| match initiation.finish(proof.to_vec()) {
        Ok(context) => Ok(Box::new(context)),
        Err(error) => Err(error.to_string()),
    });
    Ok((token, check))
}

fn sasl_reply(mut frame: Bytes) -> Result<RpcSaslProto, Error> {
    let header: RpcResponseHeaderProto =
        take_message(&mut frame).ok_or_else(|| Error::undecodable("a reply header"))?;
    if header.status != i32::from(RpcStatusProto::Success) {
        return Err(Error::remote(header));
    }
    if header.call_id.cast_signed() != SASL_ID {
        return Err(Error::Protocol("a reply came in the middle of SASL".into()));
    }
    take_message(&mut frame).ok_or_else(|| Error::undecodable("a SASL message"))
}

/// A server is not told what SASL has proved to it.
fn user_info(auth: Auth, is_proved: bool) -> Result<UserInformationProto, Error> {
    let (effective_user, real_user) = match auth {
        Auth::Simple { user } => (Some(user), None),
        Auth::Token(_) if is_proved => (None, None),
        Auth::Token(token) => (
            Some(token::user(&token).ok_or_else(|| only_simple("and the token names no user"))?),
            None,
        ),
        Auth::Kerberos(auth) => {
            let own = Some(auth.initiator.principal().to_owned());
            match auth.proxy_for {
                Some(user) => (Some(user), own.filter(|_| !is_proved)),
                None => (own, None),
            }
        }
    };
    Ok(UserInformationProto { effective_user, real_user })
}

fn only_simple(why: &str) -> Error {
    Error::Authentication(format!("the server offers only SIMPLE, {why}"))
}
