//! `ryarn load` as a user runs it, against ryarn and against the stock ResourceManager.

mod endings;
mod jobs;
mod kills;
mod refusals;
mod rehearsal;
mod sessions;
mod soak;
mod support;
