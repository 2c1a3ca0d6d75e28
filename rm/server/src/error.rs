//! Why a server does not start, or stops.

use std::io;

use ryarn_conf::HostPort;
use ryarn_store::StoreError;

/// A fault that ends the server.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {address} ({key}): {cause}")]
    Listen { key: &'static str, address: HostPort, cause: io::Error },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("cannot make a master key: {0}")]
    Randomness(getrandom::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the ResourceManager's loop crashed")]
    Crashed,
}
