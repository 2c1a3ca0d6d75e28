//! Restarts and failovers of the `ryarn` binary, with pretend peers and a real ZooKeeper.

mod failover;
mod restart;
mod support;
mod takeover;
mod tokens;
