//! Why a call fails.

use crate::{ApplicationId, AttemptId, ContainerId};

/// A call's failure. The server gives each the exception class that YARN's peers act on. Peers
/// also parse the texts of `AlreadyRegistered` and `WrongResponseId`, and the `yarn` command
/// prints those of the unknown ids.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("this caller may not make this call")]
    NotAuthorized,
    #[error("{0}")]
    InvalidToken(String),
    /// An ACL does not admit the caller.
    #[error("{0}")]
    AccessDenied(String),
    /// A change to an application, the labels or the settings that cannot be made.
    #[error("{0}")]
    InvalidChange(String),
    #[error(
        "Application with id '{0}' doesn't exist in RM. Please check that the job submission was successful."
    )]
    UnknownApplication(ApplicationId),
    #[error("ApplicationAttempt with id '{0}' doesn't exist in RM.")]
    UnknownAttempt(AttemptId),
    #[error("Container with id '{0}' doesn't exist in RM.")]
    UnknownContainer(ContainerId),
    /// An `allocate` for an attempt that is over.
    #[error("{0} is over, or was never started")]
    AttemptOver(AttemptId),
    /// A registration or unregistration for an attempt that is over.
    #[error("{0} is over, or was never started")]
    MasterTooLate(AttemptId),
    #[error("the AM of {0} has not registered")]
    NotRegistered(AttemptId),
    #[error("Application Master is already registered : {0}")]
    AlreadyRegistered(ApplicationId),
    #[error("{attempt} is out of step: expect responseId to be {expected} but get {received}")]
    WrongResponseId { attempt: AttemptId, expected: i32, received: i32 },
    #[error("Invalid resource request: {0}")]
    InvalidAsk(String),
    #[error("Invalid resource request: {0}")]
    InvalidLabel(String),
    /// A SchedulingRequest or a constraint that cannot be taken.
    #[error("{0}")]
    InvalidSchedulingRequest(String),
    #[error("the queue's maximum has none of a resource that is asked for")]
    RuledOut,
    #[error("* cannot be blacklisted")]
    InvalidBlacklist,
    #[error("{container} cannot be released by {attempt}, to which it was not granted")]
    InvalidRelease { container: ContainerId, attempt: AttemptId },
    #[error("{0}")]
    InvalidSubmission(String),
    /// A submission that the state store cannot take now.
    #[error("{id} is refused because it cannot be stored; try again later. The cause: {cause}")]
    StoreUnavailable { id: ApplicationId, cause: String },
}
