//! Why a request fails.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hadoop_proto::{Exception, RemoteError};
use ryarn_server::wire::is_access_denied;

/// A failed request. As a response it is plain text; REST and the pages give it their own forms.
#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// What the same call would throw over RPC.
    #[error("{}", .0.message)]
    Call(#[from] RemoteError),
}

impl WebError {
    /// The status that says the same.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Call(error) if is_access_denied(error) => StatusCode::FORBIDDEN,
            Self::Call(error) => match error.class {
                Exception::ApplicationNotFound
                | Exception::ApplicationAttemptNotFound
                | Exception::ContainerNotFound => StatusCode::NOT_FOUND,
                Exception::AccessControl | Exception::Authorization => StatusCode::FORBIDDEN,
                Exception::Standby => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::BAD_REQUEST,
            },
        }
    }
}

impl IntoResponse for WebError {
    fn into_response(self) -> Response {
        (self.status(), format!("{self}\n")).into_response()
    }
}
