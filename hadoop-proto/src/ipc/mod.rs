//! Hadoop IPC, version 9.

pub mod client;
pub mod frame;
mod header;
pub mod server;
mod transport;

/// Hadoop's default for `ipc.maximum.data.length` and `ipc.maximum.response.length`.
pub const DEFAULT_MAX_FRAME_BYTES: usize = 128 << 20;

/// The limit on frames until a connection is set up. Leaves room for a large Kerberos ticket.
pub const HANDSHAKE_MAX_FRAME_BYTES: usize = 128 << 10;
