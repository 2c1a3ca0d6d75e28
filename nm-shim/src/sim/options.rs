//! The shape of a simulated cluster, and how it shares out file descriptors.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use crate::Error;

/// The most nodes in one cluster.
const MAX_NODES: usize = 1_000_000;
/// Node ports leave this many descriptors for connections.
const MIN_CONNECTIONS: usize = 256;
/// Connections to one address differ only in their local port. Linux tries its 14,000 even ports
/// first, so from there on each `connect` searches them all, and stalls the thread for milliseconds.
const DEFAULT_MAX_CONNECTIONS: usize = 12_000;
/// Assumed where the limit cannot be read.
const USUAL_DESCRIPTOR_LIMIT: u64 = 1024;

/// One simulated node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SimNode {
    /// The name that it registers under. Only a loopback address can take launches over RPC.
    pub host: String,
    /// The memory that it offers.
    pub memory_mb: i64,
    /// The vcores that it offers.
    pub vcores: i32,
}

/// How to run a [`SimulatedCluster`](super::SimulatedCluster).
#[derive(Clone, Debug)]
pub struct SimOptions {
    /// The nodes, each with a host of its own.
    pub nodes: Vec<SimNode>,
    /// The port of every node. 0 picks a free one.
    pub port: u16,
    /// By default, what the ResourceManager asks for.
    pub heartbeat_interval: Option<Duration>,
    /// Between the tries of a call that fails. By default the heartbeat interval.
    pub retry_interval: Option<Duration>,
    /// How many nodes, from the first, take launches over RPC; each needs a descriptor. By default
    /// as many as fit. With unmanaged AMs, `Some(0)` leaves all descriptors to the connections.
    pub listening_nodes: Option<usize>,
    /// The most connections to the ResourceManager. By default one per node, up to 12,000.
    pub max_connections: Option<usize>,
    /// Descriptors left to the rest of the process, such as its AMs; at most half of the limit.
    /// A ResourceManager with the same limit has as many left.
    pub reserved_descriptors: usize,
    /// Whether `start_container` checks the token. Launches over RPC are always checked.
    pub verify_tokens: bool,
    /// Starting fails when the ResourceManager has not answered for this long.
    pub start_timeout: Duration,
}

/// How many descriptors go to what.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Budget {
    pub listeners: usize,
    pub connections: usize,
}

impl SimNode {
    /// Node number `index`, from 0, named 127.1.0.1, 127.1.0.2 and so on, 250 to a subnet.
    pub fn numbered(index: usize, memory_mb: i64, vcores: i32) -> Self {
        let (subnet, last) = (index / 250, index % 250 + 1);
        let address = Ipv4Addr::new(127, (1 + subnet / 256) as u8, subnet as u8, last as u8);
        Self { host: address.to_string(), memory_mb, vcores }
    }

    pub(super) fn loopback_address(&self) -> Option<IpAddr> {
        self.host.parse().ok().filter(IpAddr::is_loopback)
    }
}

impl SimOptions {
    /// `count` [numbered](SimNode::numbered) nodes of one size.
    pub fn new(count: usize, memory_mb: i64, vcores: i32) -> Self {
        // One beyond the limit is enough to be refused.
        let indices = 0..count.min(MAX_NODES + 1);
        let nodes = indices.map(|index| SimNode::numbered(index, memory_mb, vcores));
        Self::with_nodes(nodes.collect())
    }

    /// The defaults, for these nodes.
    pub fn with_nodes(nodes: Vec<SimNode>) -> Self {
        Self {
            nodes,
            port: 0,
            heartbeat_interval: None,
            retry_interval: None,
            listening_nodes: None,
            max_connections: None,
            reserved_descriptors: 2000,
            verify_tokens: true,
            start_timeout: Duration::from_secs(30),
        }
    }

    pub(super) fn budget(&self, descriptor_limit: usize) -> Result<Budget, Error> {
        let nodes = self.nodes.len();
        if !(1..=MAX_NODES).contains(&nodes) {
            let message = format!("a simulated cluster needs from 1 to {MAX_NODES} nodes");
            return Err(Error::Options(message));
        }
        let free = descriptor_limit - self.reserved_descriptors.min(descriptor_limit / 2);
        let wanted = self.max_connections.unwrap_or(DEFAULT_MAX_CONNECTIONS);
        let wanted = wanted.clamp(1, nodes);
        let room = free.saturating_sub(wanted.min(MIN_CONNECTIONS).min(free / 2));
        let able = self.nodes.iter().map_while(SimNode::loopback_address);
        let able = able.count();
        let listeners = self.listening_nodes.unwrap_or(room.min(able)).min(nodes);
        if listeners > able {
            let host = &self.nodes[able].host;
            let message = format!("node {host:?} cannot listen: it is not a loopback address");
            return Err(Error::Options(message));
        }
        if listeners > room {
            return Err(Error::Options(format!(
                "{listeners} nodes are to listen, but the limit of {descriptor_limit} open files \
                 leaves room for {room}"
            )));
        }
        Ok(Budget { listeners, connections: wanted.min(free - listeners).max(1) })
    }
}

/// Raises the process's soft limit on open files to the hard one, and gives the result.
pub(super) fn raise_descriptor_limit() -> usize {
    let limit = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(USUAL_DESCRIPTOR_LIMIT);
    limit.try_into().unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget(nodes: usize, listening_nodes: Option<usize>) -> Result<(usize, usize), String> {
        let options = SimOptions { listening_nodes, ..SimOptions::new(nodes, 1024, 1) };
        let budget = options.budget(20_000).map_err(|e| e.to_string())?;
        Ok((budget.listeners, budget.connections))
    }

    #[test]
    fn descriptors_go_to_ports_first_and_then_to_connections() {
        assert_eq!(budget(9000, None), Ok((9000, 9000)));
        assert_eq!(budget(15_000, None), Ok((15_000, 3000)));
        assert_eq!(budget(50_000, None), Ok((17_744, 256)));
        assert_eq!(budget(50_000, Some(0)), Ok((0, 12_000)));
        assert!(budget(50_000, Some(19_000)).unwrap_err().contains("17744"));
        assert!(budget(0, None).is_err());
    }

    #[test]
    fn only_loopback_addresses_listen() {
        let mut options = SimOptions::new(3, 1024, 1);
        options.nodes[1].host = "0.0.0.0".to_owned();
        assert_eq!(options.budget(20_000).unwrap().listeners, 1);
        options.listening_nodes = Some(2);
        assert!(options.budget(20_000).is_err());
    }

    #[test]
    fn names_count_through_loopback_subnets() {
        let names = [0, 249, 250, 64_000].map(|index| SimNode::numbered(index, 1, 1).host);
        assert_eq!(names, ["127.1.0.1", "127.1.0.250", "127.1.1.1", "127.2.0.1"]);
    }
}
