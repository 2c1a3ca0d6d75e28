//! Failures, as stock's `RemoteException` bodies.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hadoop_proto::{Exception, RemoteError};

use super::{Format, Root};
use crate::WebError;

/// A failed REST call. Clients act on the status and the class, so those are stock's.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct RestError {
    pub status: StatusCode,
    /// The Java class that stock would name.
    pub class: &'static str,
    pub message: String,
}

impl RestError {
    /// A failure of any status and class.
    pub fn new(status: StatusCode, class: &'static str, message: impl Into<String>) -> Self {
        Self { status, class, message: message.into() }
    }

    /// 400.
    pub fn bad_request(message: impl Into<String>) -> Self {
        let class = "org.apache.hadoop.yarn.webapp.BadRequestException";
        Self::new(StatusCode::BAD_REQUEST, class, message)
    }

    /// 400, where stock leaves the check to Java's own parsing.
    pub fn illegal_argument(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, Exception::IllegalArgument.class_name(), message)
    }

    /// 400, for a body that cannot be read.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, ..Self::unservable(message) }
    }

    /// 401.
    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, Exception::Authorization.class_name(), message)
    }

    /// 403.
    pub fn forbidden(message: impl Into<String>) -> Self {
        let class = "org.apache.hadoop.yarn.webapp.ForbiddenException";
        Self::new(StatusCode::FORBIDDEN, class, message)
    }

    /// 404.
    pub fn not_found(message: impl Into<String>) -> Self {
        let class = "org.apache.hadoop.yarn.webapp.NotFoundException";
        Self::new(StatusCode::NOT_FOUND, class, message)
    }

    /// 503, which is what stock makes of a wrong method or media type, and of most else.
    pub fn unservable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "javax.ws.rs.WebApplicationException", message)
    }

    fn response(&self, format: Format) -> Response {
        let body = format.reply(Root::Wrapped("RemoteException"), |doc| {
            doc.field("exception", self.class.rsplit(['.', '$']).next())
                .field("message", &self.message)
                .field("javaClassName", self.class);
        });
        (self.status, body).into_response()
    }
}

impl From<WebError> for RestError {
    fn from(error: WebError) -> Self {
        let (status, message) = (error.status(), error.to_string());
        match (status, error) {
            (StatusCode::BAD_REQUEST, _) => Self::bad_request(message),
            (StatusCode::FORBIDDEN, _) => Self::forbidden(message),
            (StatusCode::NOT_FOUND, _) => Self::not_found(message),
            (_, WebError::Call(error)) => Self::new(status, error.class.class_name(), message),
            _ => Self { status, ..Self::unservable(message) },
        }
    }
}

impl From<RemoteError> for RestError {
    fn from(error: RemoteError) -> Self {
        WebError::from(error).into()
    }
}

/// In JSON; [`in_accepted_format`] makes XML of it where that is wanted.
impl IntoResponse for RestError {
    fn into_response(self) -> Response {
        let mut response = self.response(Format::Json);
        response.extensions_mut().insert(self);
        response
    }
}

/// The layer that lets a handler fail without knowing the format.
pub(super) async fn in_accepted_format(request: Request, next: Next) -> Response {
    let format = Format::accepted(request.headers());
    let response = next.run(request).await;
    match (format, response.extensions().get::<RestError>()) {
        (Some(Format::Xml), Some(error)) => error.response(Format::Xml),
        _ => response,
    }
}
