//! Reads the headers of a frame from a client.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::reply::{Close, Code, Ticket};
use super::{Call, Caller};
use crate::common::rpc_request_header_proto::OperationProto;
use crate::common::rpc_sasl_proto::SaslState;
use crate::common::{RpcKindProto, RpcSaslProto};
use crate::ipc::frame::{take_message, take_part};
use crate::ipc::header::{CONTEXT_ID, MethodHeader, PING_ID, RequestHeader, SASL_ID};
use crate::methods::{ADMINISTRATION, FOR_ROUTERS, PROTOCOL_INFO};
use crate::{Exception, Protocol, RemoteError};

/// A frame whose first header is sound.
pub(super) struct Request {
    pub kind: Kind,
    pub ticket: Ticket,
    /// The parts after that header.
    pub rest: Bytes,
    caller_context: Option<Bytes>,
}

pub(super) enum Kind {
    Call,
    Context,
    Ping,
    Sasl,
}

/// The `state` of an `RpcSaslProto` alone: the generated type reads a missing one as SUCCESS.
#[derive(Message)]
struct StateOnly {
    #[prost(int32, optional, tag = "2")]
    state: Option<i32>,
}

impl Request {
    pub fn parse(mut frame: Bytes) -> Result<Self, Close> {
        let undecodable = || Ticket::NONE.undecodable("the request header");
        let header: RequestHeader = take_message(&mut frame).ok_or_else(undecodable)?;
        let ticket = Ticket {
            retry_count: header.retry_count(),
            call_id: header.call_id.ok_or_else(undecodable)?,
            client_id: header.client_id.ok_or_else(undecodable)?,
        };
        if header.operation != Some(OperationProto::RpcFinalPacket.into()) {
            return Err(ticket.out_of_place("rpcOp must be RPC_FINAL_PACKET"));
        }
        let Some(Ok(rpc_kind)) = header.kind.map(RpcKindProto::try_from) else {
            return Err(ticket.out_of_place("the request header has no rpcKind"));
        };
        let kind = match ticket.call_id {
            0.. if rpc_kind == RpcKindProto::RpcProtocolBuffer => Kind::Call,
            0.. => return Err(ticket.out_of_place("rpcKind must be RPC_PROTOCOL_BUFFER")),
            CONTEXT_ID => Kind::Context,
            PING_ID => Kind::Ping,
            SASL_ID => Kind::Sasl,
            other => return Err(ticket.out_of_place(format!("call id {other} has no meaning"))),
        };
        Ok(Self { kind, ticket, rest: frame, caller_context: header.caller_context })
    }

    /// Reads a [`Kind::Call`]. An error fails this call only.
    pub fn call(
        &mut self,
        protocols: &[Protocol],
        caller: &Arc<Caller>,
    ) -> Result<Call, RemoteError> {
        let garbage = |what| Exception::InvalidProtocolBuffer.with(format!("cannot decode {what}"));
        let Some(MethodHeader {
            method: Some(method),
            protocol: Some(protocol),
            version: Some(version),
        }) = take_message(&mut self.rest)
        else {
            return Err(garbage("the method header"));
        };
        let protocol = find_protocol(protocols, &protocol, version)?;
        let Some(method) = protocol.methods.iter().find(|m| m.as_bytes() == method) else {
            if *protocol == ADMINISTRATION && FOR_ROUTERS.iter().any(|m| m.as_bytes() == method) {
                let message = format!("only a federation's router serves {}", excerpt(&method));
                return Err(Exception::Yarn.with(message));
            }
            let message = format!("{} has no method {:?}", protocol.name, excerpt(&method));
            return Err(Exception::RpcNoSuchMethod.with(message));
        };
        Ok(Call {
            caller: Arc::clone(caller),
            body: take_part(&mut self.rest).ok_or_else(|| garbage("the request's length"))?,
            protocol: protocol.name,
            method,
            caller_context: self.caller_context.take(),
        })
    }

    /// Reads a [`Kind::Sasl`].
    pub fn sasl(&mut self) -> Result<RpcSaslProto, Close> {
        let state = take_message(&mut self.rest.clone()).and_then(|m: StateOnly| m.state);
        match (state.map(SaslState::try_from), take_message(&mut self.rest)) {
            (Some(Ok(SaslState::Wrap)), Some(_)) => {
                Err(self.sasl_out_of_place("no wrapping was agreed"))
            }
            (Some(Ok(_)), Some(message)) => Ok(message),
            _ => Err(self.ticket.undecodable("the SASL message")),
        }
    }

    /// The refusal of a [`Kind::Sasl`] when no negotiation is under way.
    pub fn unexpected_sasl(&self, authenticated_by_sasl: bool) -> Close {
        if authenticated_by_sasl {
            self.sasl_out_of_place("the SASL negotiation is over, and no wrapping was agreed")
        } else {
            self.ticket.out_of_place("this connection does not use SASL")
        }
    }

    fn sasl_out_of_place(&self, message: &str) -> Close {
        self.ticket.fatal(Code::FatalInvalidRpcHeader, Exception::Sasl.with(message))
    }
}

/// Every protocol of a port: those of its options, and the one that lists them.
pub(super) fn served(protocols: &[Protocol]) -> impl Iterator<Item = &Protocol> {
    protocols.iter().chain([&PROTOCOL_INFO])
}

fn find_protocol<'a>(
    protocols: &'a [Protocol],
    name: &[u8],
    version: u64,
) -> Result<&'a Protocol, RemoteError> {
    match served(protocols).find(|p| p.name.as_bytes() == name) {
        Some(protocol) if protocol.version == version => Ok(protocol),
        Some(Protocol { name, version: ours, .. }) => Err(Exception::VersionMismatch
            .with(format!("this port serves version {ours} of {name}, not version {version}"))),
        None => Err(Exception::RpcNoSuchProtocol
            .with(format!("this port does not serve {:?}", excerpt(name)))),
    }
}

/// Enough of a peer's name for something to recognise it in a message.
fn excerpt(name: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(&name[..name.len().min(200)])
}
