//! Kerberos through MIT's GSSAPI library, which is loaded at its first use.
//!
//! Keytabs and ticket caches are named in each call, so the process's environment is never changed.
//! A plain function that takes a path blocks on that file. An async one may wait for the KDC or the
//! replay cache, and does so on a thread of its own.

mod acceptor;
mod context;
mod handles;
mod initiator;
mod krb5;
mod library;
mod threads;

pub use acceptor::{Accepted, Acceptor};
pub use context::Context;
pub use initiator::{Initiation, Initiator, Tickets};
pub use krb5::{default_realm, realm_of_host};
pub use threads::Lane;

/// A failure, in the library's own words. They hold names and paths, and no keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_passing: bool,
}

impl Error {
    /// Whether a later try may fare better, as when no KDC is in reach.
    pub fn is_passing(&self) -> bool {
        self.is_passing
    }

    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_passing: false }
    }

    fn passing(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_passing: true }
    }

    fn during(self, doing: impl std::fmt::Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }
}
