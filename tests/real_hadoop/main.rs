//! Real NodeManagers, clients and jobs against ryarn. `docs/testing.md` says how to run them.

mod am_retry;
mod cli;
mod descriptors;
mod engines;
mod gangs;
mod grpc;
mod jobs;
mod key_rolling;
mod methods;
mod nodes;
mod placement;
mod preemption;
mod recovery;
mod reservations;
mod sla;
mod support;
mod updates;
