//! What is promised ahead of time: agreements on deadlines and budgets, and advance reservations.
//!
//! Like the rest of the core, it has no socket, file, clock or randomness of its own.

mod agreement;
mod costs;
mod estimates;
mod fleet;
mod manager;
mod planner;
mod record;
pub mod reservations;
mod terms;

pub use self::agreement::{Agreement, AgreementId, AgreementState, Booking, Risk};
pub use self::costs::{Account, Bill};
pub use self::fleet::{Errand, Node, RentalState, Task};
pub use self::manager::*;
pub use self::planner::{Problem, Proposal};
pub use self::record::{Entry, Record};
pub use self::terms::Terms;
