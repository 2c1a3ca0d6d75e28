//! A whole cluster around the real core, on a virtual clock.
//!
//! A [`Scenario`] is plain data: settings, nodes, jobs and faults. [`play`] runs one, and shows all
//! that enters and leaves the ResourceManager to an [`Observer`]. The [`Auditor`] is the observer
//! that checks the promises, and [`check_seed`] puts the three together.

mod audit;
mod generate;
mod scenario;
mod trace;
mod traffic;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::audit::{Auditor, Tally};
pub use self::scenario::*;
pub use self::traffic::{Observer, Traffic, Violation};
pub use self::world::play;

/// Plays the scenario of a seed before the auditor, and before `witness`. A panic is a violation.
pub fn check_seed(seed: u64, witness: impl Observer) -> Result<Tally, Violation> {
    check(&Scenario::from_seed(seed), witness)
}

/// The same, for any scenario whose jobs can all run.
pub fn check(scenario: &Scenario, witness: impl Observer) -> Result<Tally, Violation> {
    let mut observers = (witness, Auditor::new(scenario));
    let played = catch_unwind(AssertUnwindSafe(|| play(scenario, &mut observers)));
    let end_ms = played.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Violation { at_ms: 0, fault: format!("a panic: {text}") })
    })?;
    observers.1.conclude().map_err(|fault| Violation { at_ms: end_ms, fault })
}
