//! YARN's messages, Hadoop IPC, SASL and tokens, for servers and clients. Knows no scheduling.
//!
//! `docs/wire.md` describes what is spoken.

pub mod crowd;
pub mod exception;
pub mod ids;
pub mod ipc;
pub mod kerberos;
pub mod methods;
mod resource;
pub mod sasl;
pub mod token;

pub use exception::{Exception, RemoteError};
pub use methods::{Method, Protocol};
pub use prost::Message;
pub use resource::{MEMORY_MB, VCORES, resource};

/// The messages of package `hadoop.common`.
#[allow(clippy::all)]
pub mod common {
    include!(concat!(env!("OUT_DIR"), "/hadoop.common.rs"));
}

/// The messages of package `hadoop.yarn`.
#[allow(clippy::all)]
pub mod yarn {
    include!(concat!(env!("OUT_DIR"), "/hadoop.yarn.rs"));
}

/// Every message and service of this crate, as an encoded `FileDescriptorSet`.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
