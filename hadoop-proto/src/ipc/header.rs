//! The preamble, the reserved call ids, and the headers in front of each message.

use bytes::Bytes;
use prost::Message;

use crate::common::rpc_request_header_proto::OperationProto;
use crate::common::rpc_response_header_proto::RpcStatusProto;
use crate::common::{RpcKindProto, RpcResponseHeaderProto};

pub const MAGIC: [u8; 4] = *b"hrpc";
pub const VERSION: u8 = 9;
pub const PREAMBLE_BYTES: usize = 7;
pub const AUTH_NONE: u8 = 0;
pub const AUTH_SASL: u8 = -33i8 as u8;

/// The call id of a refusal that answers no particular frame.
pub const REFUSED_ID: i32 = -1;
pub const CONTEXT_ID: i32 = -3;
pub const PING_ID: i32 = -4;
pub const SASL_ID: i32 = -33;
pub const NO_RETRY_COUNT: i32 = -1;

/// `RpcRequestHeaderProto`, read without allocating and with absent fields told from zeroes.
#[derive(Clone, Message)]
pub struct RequestHeader {
    #[prost(int32, optional, tag = "1")]
    pub kind: Option<i32>,
    #[prost(int32, optional, tag = "2")]
    pub operation: Option<i32>,
    #[prost(sint32, optional, tag = "3")]
    pub call_id: Option<i32>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub client_id: Option<Bytes>,
    #[prost(sint32, optional, tag = "5", default = "-1")]
    pub retry_count: Option<i32>,
    /// An encoded `RPCCallerContextProto`.
    #[prost(bytes = "bytes", optional, tag = "7")]
    pub caller_context: Option<Bytes>,
}

/// `RequestHeaderProto`, in the same manner.
#[derive(Clone, Message)]
pub struct MethodHeader {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub method: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub protocol: Option<Bytes>,
    #[prost(uint64, optional, tag = "3")]
    pub version: Option<u64>,
}

pub fn preamble(auth_protocol: u8) -> [u8; PREAMBLE_BYTES] {
    let [a, b, c, d] = MAGIC;
    [a, b, c, d, VERSION, 0, auth_protocol]
}

pub fn request(call_id: i32, client_id: Bytes) -> RequestHeader {
    RequestHeader {
        kind: Some(RpcKindProto::RpcProtocolBuffer.into()),
        operation: Some(OperationProto::RpcFinalPacket.into()),
        call_id: Some(call_id),
        client_id: Some(client_id),
        retry_count: Some(if call_id < 0 { NO_RETRY_COUNT } else { 0 }),
        caller_context: None,
    }
}

pub fn success(call_id: i32, client_id: Bytes, retry_count: i32) -> RpcResponseHeaderProto {
    RpcResponseHeaderProto {
        // Signed in requests, unsigned in replies.
        call_id: call_id.cast_unsigned(),
        status: RpcStatusProto::Success.into(),
        server_ipc_version_num: Some(VERSION.into()),
        client_id: Some(client_id),
        retry_count: Some(retry_count),
        ..RpcResponseHeaderProto::default()
    }
}
