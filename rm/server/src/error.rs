//! Why a server does not start, or stops.

use std::io;

use ryarn_cluster::RecoveryError;
use ryarn_conf::{Errors, HostPort};
use ryarn_store::StoreError;

/// A fault that ends the server, or in a highly available group its term as active.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {address} ({key}): {cause}")]
    Listen { key: &'static str, address: HostPort, cause: io::Error },
    #[error("cannot open {path:?} ({key}): {cause}")]
    LogFile { key: &'static str, path: std::path::PathBuf, cause: io::Error },
    #[error(transparent)]
    Login(#[from] crate::LoginError),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("cannot make a master key: {0}")]
    Randomness(getrandom::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
    #[error("cannot become active on this configuration:\n{0}")]
    Configuration(#[from] Errors),
    #[error("it is no longer elected: {0}")]
    Deposed(String),
    #[error("the ResourceManager's loop crashed")]
    Crashed,
}
