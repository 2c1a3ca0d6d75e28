//! What surrounds the core in virtual time. The fault simulation and `ryarn simulate` both use it.

mod agenda;
mod node;
mod submission;

pub use self::agenda::Agenda;
pub use self::node::{NODES_WORDS, NodeManager};
pub use self::submission::submission;
