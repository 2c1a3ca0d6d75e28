//! Restarts and failovers of the `ryarn` binary, with pretend peers and a real ZooKeeper.

mod failover;
#[allow(dead_code, reason = "shared with the differential suite")]
#[path = "../differential/pretend.rs"]
mod pretend;
mod restart;
mod support;
mod takeover;
mod tokens;
