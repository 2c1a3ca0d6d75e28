//! What an application's owner asks to be done to its processes.

use crate::{AttemptId, ContainerId};

/// Has a live container's node signal it, at the node's next heartbeat.
#[derive(Clone, Debug)]
pub struct SignalContainer {
    pub id: ContainerId,
    pub signal: Signal,
}

/// What a container can be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    ThreadDump,
    GracefulShutdown,
    ForcefulShutdown,
}

/// Fails an attempt, unless it is over. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct FailAttempt {
    pub id: AttemptId,
}
