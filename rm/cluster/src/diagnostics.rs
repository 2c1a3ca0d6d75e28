//! The diagnostics of applications, attempts and containers.
//!
//! The `yarn` command prints these, and scripts and AMs match on them, so where YARN has a fixed
//! wording for an outcome it is part of the interface.

use std::fmt::Write;

use ryarn_scheduler::{EndCause, Rejection};

use crate::{ApplicationId, AttemptId, Completion, Submission};

pub const LIFETIME_OVER: &str =
    "Application is killed by ResourceManager as it has exceeded the lifetime period.";
pub const AM_ASSIGNED: &str = "The AM has a container, which is being launched.";
pub const AM_LAUNCHED: &str =
    "AM container is launched, waiting for AM container to Register with RM";
pub const FAILED_BY_USER: &str = "Attempt failed by user.";
pub const VANISHED: &str = "The container was running, but its node no longer reports it";

/// The last `limit` bytes of a text or a few less, which is where a failure's cause usually is.
pub fn keep_end(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// For a container that the ResourceManager itself ended.
pub fn container_aborted(cause: EndCause) -> &'static str {
    match cause {
        EndCause::Released => "Container released by application",
        EndCause::Expired => "Container expired since it was unused",
        EndCause::NodeRemoved => "Container released on a *lost* node",
        EndCause::NodeShrunk => "Container preempted by scheduler: its node was made smaller",
        EndCause::AttemptEnded => "Container of a completed application",
        EndCause::Reported { .. } | EndCause::Preempted => "",
    }
}

pub fn killed(
    id: ApplicationId,
    user: &str,
    address: Option<std::net::IpAddr>,
    reason: &str,
) -> String {
    let mut text = format!("Application {id} was killed by user {user}");
    if let Some(address) = address {
        let _ = write!(text, " at {address}");
    }
    if !reason.trim().is_empty() {
        let _ = write!(text, " with diagnostic message: {}", reason.trim());
    }
    text
}

pub fn am_expired(attempt: AttemptId) -> String {
    format!("ApplicationMaster for attempt {attempt} timed out")
}

pub fn am_launch_failed(attempt: AttemptId, cause: &str) -> String {
    format!("Error launching {attempt}. Got exception: {cause}")
}

pub fn am_exited(completion: &Completion, page: &str) -> String {
    let Completion { id, exit_status, diagnostics } = completion;
    format!(
        "AM Container for {} exited with  exitCode: {exit_status}\n\
         Failing this attempt.Diagnostics: {diagnostics}\
         For more detailed output, check the application tracking page: {page} \
         Then click on links to logs of each attempt.\n",
        id.attempt()
    )
}

pub fn out_of_attempts(
    submission: &Submission,
    limit: u32,
    global_limit: u32,
    cause: &str,
) -> String {
    let id = submission.id;
    if submission.is_unmanaged() {
        return format!(
            "Unmanaged application {id} failed due to {cause}. Failing the application."
        );
    }
    let mut text = format!("Application {id} failed {limit} times");
    if let Some(window_ms) = submission.failure_window_ms {
        let _ = write!(text, " in previous {window_ms} milliseconds");
    }
    if limit != global_limit {
        let _ = write!(text, " (global limit ={global_limit}; local limit is ={limit})");
    }
    format!("{text} due to {cause}. Failing the application.")
}

pub fn rejected(submission: &Submission, rejection: &Rejection) -> String {
    let Submission { id, user, queue: name, .. } = submission;
    let refused = format!("cannot accept submission of application: {id}");
    match rejection {
        Rejection::UnknownQueue => {
            format!("Application {id} submitted by user {user} to unknown queue: {name}")
        }
        Rejection::AmbiguousQueue => format!(
            "Application {id} submitted by user {user} to ambiguous queue: {name} please use full queue path instead."
        ),
        Rejection::Refused(cause) | Rejection::Denied(cause) => {
            format!("Application {id} submitted by user {user} is refused: {cause}")
        }
        Rejection::NotALeaf => {
            format!("Application {id} submitted by user : {user} to non-leaf queue : {name}")
        }
        Rejection::Stopped { queue } => {
            format!("Queue {queue} is STOPPED. Cannot accept submission of application: {id}")
        }
        Rejection::ClusterLimit { limit } => {
            format!("Maximum system application limit reached ({limit}), {refused}")
        }
        Rejection::QueueLimit { queue, limit } => {
            format!("Queue {queue} already has {limit} applications, {refused}")
        }
        Rejection::UserLimit { queue, limit } => {
            format!("Queue {queue} already has {limit} applications from user {user}, {refused}")
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_text_is_cut_between_characters() {
        assert_eq!(super::keep_end("año", 2), "o");
        assert_eq!(super::keep_end("año", 3), "ño");
        assert_eq!(super::keep_end("año", 9), "año");
    }
}
