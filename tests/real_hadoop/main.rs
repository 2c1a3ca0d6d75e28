//! Real NodeManagers, clients and jobs against ryarn. `docs/testing.md` says how to run them.

mod am_retry;
mod cli;
mod descriptors;
mod jobs;
mod key_rolling;
mod nodes;
mod preemption;
mod recovery;
mod reservations;
mod sla;
mod support;
