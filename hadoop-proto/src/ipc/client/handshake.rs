//! Opens a connection: preamble, SASL, connection context.

use bytes::Bytes;

use super::{Auth, ClientOptions, Error};
use crate::common::rpc_response_header_proto::RpcStatusProto;
use crate::common::{
    IpcConnectionContextProto, RpcResponseHeaderProto, RpcSaslProto, TokenProto,
    UserInformationProto,
};
use crate::ipc::frame::take_message;
use crate::ipc::header::{self, AUTH_NONE, AUTH_SASL, CONTEXT_ID, SASL_ID};
use crate::ipc::transport::Transport;
use crate::sasl::{self, AuthMethod, ClientStep, SaslClient};
use crate::{Protocol, token};

pub(super) async fn run(
    transport: &mut Transport,
    client_id: &Bytes,
    protocol: Protocol,
    auth: Auth,
    options: &ClientOptions,
) -> Result<(), Error> {
    let effective_user = match auth {
        Auth::Simple { user } => {
            transport.framer.send_unframed(&header::preamble(AUTH_NONE));
            Some(user)
        }
        Auth::Token(token) => {
            transport.framer.send_unframed(&header::preamble(AUTH_SASL));
            match negotiate(transport, token.clone()).await? {
                AuthMethod::Token => None,
                AuthMethod::Simple => Some(fallback_user(&token, options)?),
            }
        }
    };
    let context = IpcConnectionContextProto {
        user_info: Some(UserInformationProto { effective_user, real_user: None }),
        protocol: Some(protocol.name.to_owned()),
    };
    transport.framer.send(&[&header::request(CONTEXT_ID, client_id.clone()), &context]);
    Ok(transport.flush().await?)
}

async fn negotiate(transport: &mut Transport, token: TokenProto) -> Result<AuthMethod, Error> {
    let (mut client, mut message) = SaslClient::start(token, sasl::nonce()?);
    loop {
        transport.framer.send_sasl(&message);
        let step = client.step(sasl_reply(transport.exchange().await?)?);
        match step.map_err(|error| Error::Authentication(error.message))? {
            ClientStep::Send(next) => message = next,
            ClientStep::Authenticated => return Ok(AuthMethod::Token),
            ClientStep::Simple(last) => {
                if let Some(last) = last {
                    transport.framer.send_sasl(&last);
                }
                return Ok(AuthMethod::Simple);
            }
        }
    }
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

fn fallback_user(token: &TokenProto, options: &ClientOptions) -> Result<String, Error> {
    let refuse = |why| Error::Authentication(format!("the server offers only SIMPLE, {why}"));
    if !options.allow_simple_fallback {
        return Err(refuse("which is not allowed"));
    }
    token::user(token).ok_or_else(|| refuse("and the token names no user"))
}
