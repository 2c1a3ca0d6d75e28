//! Replies to calls, and the last words on a connection that is refused.

use std::io;

use bytes::Bytes;

use crate::common::RpcResponseHeaderProto;
pub(super) use crate::common::rpc_response_header_proto::RpcErrorCodeProto as Code;
use crate::common::rpc_response_header_proto::RpcStatusProto as Status;
use crate::ipc::frame::{Framer, Raw};
use crate::ipc::header::{self, NO_RETRY_COUNT, REFUSED_ID, VERSION};
use crate::{Exception, RemoteError};

/// Leaves room for the header within a frame's signed 32-bit length.
const MAX_RESPONSE_BYTES: usize = 1 << 30;

const HTTP_404: &str = "HTTP/1.1 404 Not Found\r\nContent-type: text/plain\r\n\r\n\
    This is a Hadoop IPC port. The web interface listens on another one.\r\n";

/// What a reply repeats from its request.
#[derive(Clone, Debug)]
pub(super) struct Ticket {
    pub call_id: i32,
    pub retry_count: i32,
    pub client_id: Bytes,
}

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub(super) enum Close {
    /// Nothing more is sent.
    #[error(transparent)]
    Silent(#[from] io::Error),
    #[error("{error}")]
    Fatal { call_id: i32, retry_count: i32, code: Code, error: RemoteError },
    #[error("an HTTP request")]
    Http,
    /// The preamble's fifth byte, which Java reads as signed.
    #[error("the peer does not speak Hadoop IPC version {VERSION} (its version byte is {0})")]
    Version(i8),
}

impl Ticket {
    /// Stands in where no request header could be read.
    pub const NONE: Self =
        Self { call_id: REFUSED_ID, retry_count: NO_RETRY_COUNT, client_id: Bytes::new() };

    /// Queues the reply to a call.
    pub fn reply(self, framer: &mut Framer, result: Result<Vec<u8>, RemoteError>) {
        let header = header::success(self.call_id, self.client_id, self.retry_count);
        let (code, error) = match result {
            Ok(body) if body.len() <= MAX_RESPONSE_BYTES => {
                return framer.send(&[&header, &Raw(&body)]);
            }
            Ok(body) => {
                let message =
                    format!("the response has {} bytes, too many for a frame", body.len());
                (Code::ErrorSerializingResponse, Exception::RpcServer.with(message))
            }
            Err(error) => (error_code(error.class), error),
        };
        framer.send(&[&failure(header, Status::Error, code, error)]);
    }

    pub fn fatal(&self, code: Code, error: RemoteError) -> Close {
        Close::Fatal { call_id: self.call_id, retry_count: self.retry_count, code, error }
    }

    pub fn out_of_place(&self, message: impl Into<String>) -> Close {
        self.fatal(Code::FatalInvalidRpcHeader, Exception::RpcServer.with(message))
    }

    pub fn undecodable(&self, what: &str) -> Close {
        let error = Exception::RpcServer.with(format!("cannot decode {what}"));
        self.fatal(Code::FatalDeserializingRequest, error)
    }

    pub fn unauthorized(&self, error: RemoteError) -> Close {
        self.fatal(Code::FatalUnauthorized, error)
    }
}

impl Close {
    /// Queues what Hadoop sends in the same case.
    pub fn send_last_words(self, framer: &mut Framer) {
        match self {
            Self::Silent(_) => {}
            Self::Fatal { call_id, retry_count, code, error } => {
                let header = header::success(call_id, Bytes::new(), retry_count);
                framer.send(&[&failure(header, Status::Fatal, code, error)]);
            }
            Self::Http => framer.send_unframed(HTTP_404.as_bytes()),
            Self::Version(version) => refuse_version(framer, version),
        }
    }
}

/// Answers in the reply format of the peer's version, so that it can show the message.
fn refuse_version(framer: &mut Framer, version: i8) {
    let message = format!("this port speaks Hadoop IPC version {VERSION}, not version {version}");
    let error = Exception::VersionMismatch.with(message);
    let id_and_status: &[u8] = match version {
        9.. => {
            return Ticket::NONE.fatal(Code::FatalVersionMismatch, error).send_last_words(framer);
        }
        3..=8 => &[0xff; 8],
        2 => &[0, 0, 0, 0, 1],
        _ => return,
    };
    framer.send_unframed(id_and_status);
    for text in [error.class.class_name(), &error.message] {
        framer.send_unframed(&(text.len() as u32).to_be_bytes());
        framer.send_unframed(text.as_bytes());
    }
}

fn error_code(class: Exception) -> Code {
    match class {
        Exception::RpcNoSuchMethod => Code::ErrorNoSuchMethod,
        Exception::RpcNoSuchProtocol => Code::ErrorNoSuchProtocol,
        Exception::VersionMismatch => Code::ErrorRpcVersionMismatch,
        Exception::RpcServer => Code::ErrorRpcServer,
        _ => Code::ErrorApplication,
    }
}

fn failure(
    header: RpcResponseHeaderProto,
    status: Status,
    code: Code,
    error: RemoteError,
) -> RpcResponseHeaderProto {
    RpcResponseHeaderProto {
        status: status.into(),
        exception_class_name: Some(error.class.class_name().to_owned()),
        error_msg: Some(error.message),
        error_detail: Some(code.into()),
        ..header
    }
}
