//! The keys at the top of a workload file.

use std::time::Duration;

use super::values::{Interval, Span, Whole, overlay};
use super::{Apps, Group, MAX_MEMORY_MB, MAX_NODES, MAX_VCORES, Workload};
use crate::am::Size;

/// How long jobs that never end are measured, where nothing else is said.
const DEFAULT_DURATION: Duration = Duration::from_secs(20);

/// The nodes and the timing.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Settings {
    /// Simulated nodes [default: 100]
    #[arg(long, value_name = "N")]
    pub(super) nodes: Option<Whole<1, MAX_NODES>>,
    /// Each node's memory [default: 65536]
    #[arg(long, value_name = "MB")]
    node_memory_mb: Option<Whole<1, MAX_MEMORY_MB>>,
    /// Each node's vcores [default: 64]
    #[arg(long, value_name = "N")]
    node_vcores: Option<Whole<1, MAX_VCORES>>,
    /// Time between a node's heartbeats [default: what the ResourceManager asks for]
    #[arg(long, value_name = "TIME")]
    heartbeat: Option<Interval>,
    /// Connections that the nodes share [default: one each, as far as open files allow]
    #[arg(long, value_name = "N")]
    connections: Option<Whole<1, MAX_NODES>>,
    /// Time between an AM's calls [default: 1s]
    #[arg(long, value_name = "TIME")]
    poll: Option<Interval>,
    /// Time that is left out of the figures [default: 0s]
    #[arg(long, value_name = "TIME")]
    warm_up: Option<Span>,
    /// Time to measure [default: until the jobs end; 20s with churn]
    #[arg(long, value_name = "TIME")]
    duration: Option<Interval>,
    /// Seeds where data lies and when the first containers end [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[arg(skip)]
    #[serde(default)]
    pub(super) apps: Vec<Apps>,
}

impl Settings {
    /// The number of nodes, their memory and their vcores, as far as they are given.
    pub fn node_flags(&self) -> [Option<u32>; 3] {
        [self.nodes.map(|n| n.0), self.node_memory_mb.map(|n| n.0), self.node_vcores.map(|n| n.0)]
    }

    pub(super) fn into_workload(mut self, flags: &Self, groups: Vec<Group>) -> Workload {
        overlay!(self, flags; nodes node_memory_mb node_vcores heartbeat connections);
        overlay!(self, flags; poll warm_up duration seed);
        let is_endless = groups.iter().any(|group| !group.job.ends());
        let duration = self.duration.map(|time| time.0);
        Workload {
            name: String::new(),
            nodes: self.nodes.map_or(100, |n| n.0),
            node_size: Size {
                memory_mb: self.node_memory_mb.map_or(65_536, |n| n.0),
                vcores: self.node_vcores.map_or(64, |n| n.0),
            },
            heartbeat: self.heartbeat.map(|time| time.0),
            connections: self.connections.map(|n| n.0),
            groups,
            poll: self.poll.map_or(Duration::from_secs(1), |time| time.0),
            warm_up: self.warm_up.map_or(Duration::ZERO, |time| time.0),
            duration: duration.or(is_endless.then_some(DEFAULT_DURATION)),
            seed: self.seed.unwrap_or(1),
            notes: Vec::new(),
        }
    }
}
