//! `ryarn simulate`: a workload on the real core, in virtual time. `docs/rehearsal.md` is the
//! manual.
//!
//! A load file, a trace or a cluster's history becomes a `Script`. `play` runs that under one
//! configuration, and the [`Report`] puts the runs side by side.

mod command;
mod history;
mod play;
mod report;
mod script;
mod tally;
#[cfg(test)]
mod tests;

pub use self::command::{EXAMPLES, RehearsalArgs};
pub use self::report::*;
