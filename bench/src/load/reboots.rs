//! Nodes that go away during a load, and come back empty.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use nm_shim::{Reboot, SimulatedCluster};

use crate::workload::Workload;

/// How often a node is rebooted.
#[derive(Clone, Copy, Debug)]
pub struct Reboots {
    pub every: Duration,
    /// Each takes a random time, from a tenth of this up.
    pub longest: Duration,
}

impl Reboots {
    pub(super) fn check(self, workload: &Workload) -> Result<()> {
        ensure!(
            workload.groups.iter().all(|group| !group.managed),
            "with --reboot-every, managed AMs would be lost with their nodes; use unmanaged ones"
        );
        // With no node left, the ResourceManager would count as silent.
        let (away, nodes) = (self.longest.div_duration_f64(self.every).ceil(), workload.nodes);
        ensure!(
            away < f64::from(nodes),
            "up to {away} of the {nodes} nodes would be away at once; \
             raise --reboot-every, or lower --reboot-time"
        );
        Ok(())
    }
}

/// Reboots random nodes. Every other one unregisters first.
pub(super) async fn run(
    reboots: Option<Reboots>,
    cluster: &SimulatedCluster,
    seed: u64,
) -> Infallible {
    let Some(Reboots { every, longest }) = reboots else {
        return std::future::pending().await;
    };
    let mut random = fastrand::Rng::with_seed(seed);
    let nodes: Vec<_> = cluster.node_ids().collect();
    let mut unregisters = false;
    loop {
        tokio::time::sleep(every).await;
        let time = longest.mul_f64(0.1 + 0.9 * random.f64());
        cluster.reboot(nodes[random.usize(..nodes.len())], Reboot { unregisters, time });
        unregisters = !unregisters;
    }
}
