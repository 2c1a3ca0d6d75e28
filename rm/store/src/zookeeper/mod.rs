//! ZooKeeper: the stock ResourceManager's state store, and its two ways to elect an active.
//!
//! A [`Session`] runs on the runtime that it was connected on. Give that a thread of its own, so
//! that a busy loop does not let the session expire.

mod election;
mod inspect;
mod layout;
mod lease;
mod load;
mod plan;
mod sasl;
mod session;
mod store;
mod tokens;

pub use self::election::Candidacy;
pub use self::inspect::{Inspection, inspect};
pub use self::lease::Lease;
pub use self::sasl::initiator;
pub use self::session::Session;
pub use self::store::ZooKeeperStore;
