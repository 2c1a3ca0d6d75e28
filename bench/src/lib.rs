//! Synthetic AMs and the load generator behind `ryarn load`. `docs/load.md` is the manual.
//!
//! A [`workload::Workload`] names nodes and jobs. [`load::run`] plays it against a
//! ResourceManager, with the state machines of [`am`] on simulated nodes, and gives a
//! [`report::Report`].

pub mod am;
pub mod command;
pub mod load;
pub mod report;
pub mod workload;
