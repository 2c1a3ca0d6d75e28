//! The ways in which a call fails.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::Exception;
use crate::common::RpcResponseHeaderProto;
use crate::common::rpc_response_header_proto::{RpcErrorCodeProto, RpcStatusProto};
use crate::ipc::frame::FrameError;

/// A failed call or connection attempt.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server or the KDC could not be reached, or the connection was lost. A call may have
    /// been carried out.
    #[error("connection failed: {0}")]
    Connection(Arc<io::Error>),
    /// No answer came in time. A call may have been carried out.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// The server answered with an exception.
    #[error("{class_name}: {message}")]
    Remote {
        /// The Java class, which need not be one that [`Exception`] knows.
        class_name: String,
        /// The exception's text. Java servers append a stack trace.
        message: String,
        /// Where in the server the call failed.
        code: RpcErrorCodeProto,
        /// Whether the server also ended the connection.
        fatal: bool,
    },
    /// We gave up on SASL: no common method, or the server failed to prove itself.
    #[error("authentication failed: {0}")]
    Authentication(String),
    /// What came back, or was to be sent, is not valid Hadoop IPC.
    #[error("Hadoop IPC was violated: {0}")]
    Protocol(String),
}

impl Error {
    /// The class of a remote error, if it is one that we know.
    pub fn exception(&self) -> Option<Exception> {
        match self {
            Self::Remote { class_name, .. } => Exception::from_class_name(class_name),
            _ => None,
        }
    }

    /// Whether the server was out of reach, so that a new connection may fare better.
    pub fn is_connection_failure(&self) -> bool {
        matches!(self, Self::Connection(_) | Self::Timeout(_))
    }

    /// Whether another server of the same service may fare better.
    pub fn calls_for_failover(&self) -> bool {
        self.is_connection_failure() || self.exception() == Some(Exception::Standby)
    }

    /// Whether Hadoop's clients would try the call again.
    pub fn is_transient(&self) -> bool {
        self.calls_for_failover() || self.exception() == Some(Exception::Retriable)
    }

    pub(super) fn remote(header: RpcResponseHeaderProto) -> Self {
        Self::Remote {
            code: header.error_detail(),
            fatal: header.status() == RpcStatusProto::Fatal,
            class_name: header.exception_class_name.unwrap_or_default(),
            message: header.error_msg.unwrap_or_default(),
        }
    }

    pub(super) fn undecodable(what: &str) -> Self {
        Self::Protocol(format!("cannot decode {what}"))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<FrameError>() {
            Ok(error) => error.into(),
            Err(error) => Self::Connection(Arc::new(error)),
        }
    }
}

impl From<crate::kerberos::Error> for Error {
    fn from(error: crate::kerberos::Error) -> Self {
        match error.is_passing() {
            true => Self::Connection(Arc::new(io::Error::other(error))),
            false => Self::Authentication(error.to_string()),
        }
    }
}

impl From<FrameError> for Error {
    fn from(error: FrameError) -> Self {
        Self::Protocol(error.to_string())
    }
}
