//! The ways in which nodes fail to start or to carry on.

use std::io;
use std::time::Duration;

/// Why a node or a simulated cluster does not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options cannot work.
    #[error("{0}")]
    Options(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The refusal.
        cause: io::Error,
    },
    /// The ResourceManager answered with SHUTDOWN.
    #[error("the ResourceManager told node {node} to shut down: {diagnostics}")]
    ShutDown {
        /// The node's `host:port`.
        node: String,
        /// The ResourceManager's reason.
        diagnostics: String,
    },
    /// No call succeeded for too long.
    #[error("the ResourceManager at {address} has not answered for {silence:.1?}: {last_error}")]
    Unreachable {
        /// The address of its resource tracker.
        address: String,
        /// The time since its last answer.
        silence: Duration,
        /// How the latest call failed.
        last_error: String,
    },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        let action = action.into();
        |cause| Self::Io { action, cause }
    }
}
