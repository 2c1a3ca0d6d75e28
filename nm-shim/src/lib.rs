//! A small NodeManager: thousands of simulated nodes, or one that runs real processes.
//!
//! Everything here needs a tokio runtime. `docs/node.md` describes both modes.

mod error;
pub mod exit_status;
mod launch;
mod node;
mod real;
mod service;
mod sim;
mod stats;
mod tracker;
mod updater;

pub use error::Error;
pub use launch::{LaunchedContainer, Order};
pub use real::{NodeOptions, RealNode};
pub use sim::{Reboot, Run, SimNode, SimOptions, SimulatedCluster};
pub use stats::Stats;
