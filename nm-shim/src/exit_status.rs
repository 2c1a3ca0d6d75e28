//! The exit statuses that a NodeManager reports in place of a process's own.

/// Not known: the container still runs, or never got as far as a process.
pub const INVALID: i32 = -1000;
/// The node went away.
pub const ABORTED: i32 = -100;
/// Stopped by a call to the node.
pub const KILLED_BY_APPMASTER: i32 = -105;
/// Stopped by an order in a heartbeat's reply.
pub const KILLED_BY_RESOURCEMANAGER: i32 = -106;
/// Still running when its application ended.
pub const KILLED_AFTER_APP_COMPLETION: i32 = -107;
/// Opportunistic, and without room.
pub const KILLED_BY_CONTAINER_SCHEDULER: i32 = -108;
