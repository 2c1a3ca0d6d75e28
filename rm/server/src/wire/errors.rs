//! The one place where the core's errors get Hadoop's exception classes.

use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::CallError;

/// The longest name, URL or other short text in a request.
const LONGEST_TEXT: usize = 64 * 1024;

/// Peers choose their next step by the class, so it matters more than the text.
pub fn remote_error(error: CallError) -> RemoteError {
    use CallError::*;
    let class = match error {
        NotAuthorized => Exception::AccessControl,
        InvalidToken(_) => Exception::InvalidToken,
        UnknownApplication(_) => Exception::ApplicationNotFound,
        UnknownAttempt(_) | AttemptOver(_) => Exception::ApplicationAttemptNotFound,
        UnknownContainer(_) => Exception::ContainerNotFound,
        NotRegistered(_) => Exception::ApplicationMasterNotRegistered,
        MasterTooLate(_) | AlreadyRegistered(_) | WrongResponseId { .. } => {
            Exception::InvalidApplicationMasterRequest
        }
        InvalidAsk(_) => Exception::InvalidResourceRequest,
        InvalidLabel(_) => Exception::InvalidLabelResourceRequest,
        InvalidBlacklist => Exception::InvalidResourceBlacklistRequest,
        InvalidRelease { .. } => Exception::InvalidContainerRelease,
        StoreUnavailable { .. }
        | RuledOut
        | InvalidSchedulingRequest(_)
        | InvalidSubmission(_)
        | InvalidChange(_)
        | AccessDenied(_) => Exception::Yarn,
    };
    match error {
        // As in Java, where the text of an exception starts with the class of its cause.
        AccessDenied(fault) => class.with(format!("{}: {fault}", Exception::AccessControl)),
        error => class.with(error.to_string()),
    }
}

/// Whether the core refused a call because an ACL does not admit the caller.
pub fn is_access_denied(error: &RemoteError) -> bool {
    error.class == Exception::Yarn
        && error.message.starts_with(Exception::AccessControl.class_name())
}

/// A request that lacks something, or has something impossible.
pub fn bad_request(fault: impl Into<String>) -> RemoteError {
    Exception::Yarn.with(fault)
}

/// The field, which the request must have.
pub fn required<T>(field: Option<T>, what: &str) -> Result<T, RemoteError> {
    field.ok_or_else(|| bad_request(format!("the request has no {what}")))
}

/// A text that will be kept, unless it is absurdly long.
pub fn short<T: AsRef<str>>(text: T, what: &str) -> Result<T, RemoteError> {
    if text.as_ref().len() > LONGEST_TEXT {
        return Err(bad_request(format!("{what} can have at most {LONGEST_TEXT} bytes")));
    }
    Ok(text)
}
