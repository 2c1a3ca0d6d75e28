//! The nodes that AMs can name, and how near a task ran to its data.

use std::collections::HashMap;

/// A node's position in its [`Topology`].
pub type NodeIndex = u32;

/// A rack's position in its [`Topology`].
pub type RackIndex = u32;

/// Hosts and their racks, named as the ResourceManager names them.
#[derive(Debug)]
pub struct Topology {
    nodes: Vec<(String, RackIndex)>,
    racks: Vec<String>,
}

/// How near a task is to its data, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locality {
    ProcessLocal,
    NodeLocal,
    /// The task has no data to be near to.
    NoPreference,
    RackLocal,
    Any,
}

/// Tasks by their [`Locality`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct LocalityCounts {
    pub process_local: u64,
    pub node_local: u64,
    pub rack_local: u64,
    pub any: u64,
    pub no_preference: u64,
}

impl Topology {
    /// From each node's host and rack.
    pub fn new(hosts_and_racks: impl IntoIterator<Item = (String, String)>) -> Self {
        let (mut nodes, mut racks, mut indexes) = (Vec::new(), Vec::new(), HashMap::new());
        for (host, rack) in hosts_and_racks {
            let index = indexes.entry(rack).or_insert_with_key(|rack| {
                racks.push(rack.clone());
                racks.len() as RackIndex - 1
            });
            nodes.push((host, *index));
        }
        assert!(!nodes.is_empty(), "a topology needs a node");
        Self { nodes, racks }
    }

    /// At least one.
    pub fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// At least one.
    pub fn rack_count(&self) -> u32 {
        self.racks.len() as u32
    }

    /// The name of a node in asks.
    pub fn host(&self, node: NodeIndex) -> &str {
        &self.nodes[node as usize].0
    }

    /// The rack that a node stands in.
    pub fn rack(&self, node: NodeIndex) -> RackIndex {
        self.nodes[node as usize].1
    }

    /// The name of a rack in asks.
    pub fn rack_name(&self, rack: RackIndex) -> &str {
        &self.racks[rack as usize]
    }
}

impl LocalityCounts {
    /// Counts one task.
    pub fn count(&mut self, locality: Locality) {
        *match locality {
            Locality::ProcessLocal => &mut self.process_local,
            Locality::NodeLocal => &mut self.node_local,
            Locality::NoPreference => &mut self.no_preference,
            Locality::RackLocal => &mut self.rack_local,
            Locality::Any => &mut self.any,
        } += 1;
    }

    /// Adds the tasks of `other`.
    pub fn add(&mut self, other: Self) {
        self.process_local += other.process_local;
        self.node_local += other.node_local;
        self.rack_local += other.rack_local;
        self.any += other.any;
        self.no_preference += other.no_preference;
    }

    /// All tasks.
    pub fn total(&self) -> u64 {
        self.process_local + self.node_local + self.rack_local + self.any + self.no_preference
    }

    /// Of the tasks with a preference, the share that ran on a node with their data.
    #[cfg(test)]
    pub fn local_share(&self) -> Option<f64> {
        let with_preference = self.total() - self.no_preference;
        let local = self.process_local + self.node_local;
        (with_preference > 0).then(|| local as f64 / with_preference as f64)
    }
}

/// `count` different numbers below `bound`, or all of them if there are fewer.
pub(super) fn pick_distinct(random: &mut fastrand::Rng, count: u32, bound: u32) -> Vec<u32> {
    // Floyd's sampling: the cost follows `count`, however large the cluster.
    let mut picked = std::collections::BTreeSet::new();
    for top in bound - count.min(bound)..bound {
        if !picked.insert(random.u32(..=top)) {
            picked.insert(top);
        }
    }
    picked.into_iter().collect()
}
