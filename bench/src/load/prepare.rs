//! What comes before the first application: a look at the target, and the nodes.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hadoop_proto::yarn::NodeReportProto;
use nm_shim::{SimNode, SimOptions, SimulatedCluster};
use tokio::time::{Instant, sleep};

use super::{Options, Target};
use crate::am::Topology;
use crate::workload::Workload;

const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// A scheduler whose memory has stood still for this long has all that it will count.
const SETTLED: Duration = Duration::from_secs(3);

/// The hosts of the target's active nodes, and its running leaf queues if they are needed.
pub(super) async fn survey(
    target: &Target,
    workload: &Workload,
    options: &Options,
) -> Result<(Vec<String>, Vec<String>)> {
    let nodes = target.active_nodes(options.patience).await?;
    if let Some(node) = nodes.first() {
        let (count, example) = (nodes.len(), node.node_id.clone().unwrap_or_default());
        ensure!(
            options.allow_existing_nodes,
            "the ResourceManager at {} already has active nodes ({count}, such as {:?}). \
             Simulated nodes would be given real jobs, and lose them. \
             Pass --allow-existing-nodes if nothing else uses this cluster",
            target.client,
            example.to_string(),
        );
        ensure!(
            workload.groups.iter().all(|group| !group.managed),
            "managed AMs could be launched on the nodes that are already there; use unmanaged ones"
        );
    }
    let mut leaves = Vec::new();
    if workload.groups.iter().any(|group| group.queues.is_empty()) {
        leaves = target.running_leaves(options.patience).await?;
        ensure!(!leaves.is_empty(), "no leaf queue is running; use --queues");
    }
    Ok((nodes.iter().map(host).collect(), leaves))
}

pub(super) fn node_options(
    workload: &Workload,
    options: &Options,
    foreign_hosts: &[String],
) -> SimOptions {
    let size = workload.node_size;
    let taken: HashSet<_> = foreign_hosts.iter().collect();
    let nodes = (0..).map(|n| SimNode::numbered(n, size.memory_mb.into(), size.vcores as i32));
    let nodes = nodes.filter(|node| !taken.contains(&node.host));
    let nodes: Vec<_> = nodes.take(workload.nodes as usize).collect();
    let launches = workload.groups.iter().any(|group| group.managed);
    let defaults = SimOptions::with_nodes(nodes);
    SimOptions {
        heartbeat_interval: workload.heartbeat,
        retry_interval: Some(options.retry_interval),
        listening_nodes: Some(if launches { defaults.nodes.len() } else { 0 }),
        max_connections: workload.connections.map(|count| count as usize),
        reserved_descriptors: defaults.reserved_descriptors + workload.applications() as usize,
        start_timeout: options.patience,
        ..defaults
    }
}

/// Waits until the target reports every simulated node, and takes its word for their racks.
pub(super) async fn await_topology(
    target: &Target,
    cluster: &SimulatedCluster,
    patience: Duration,
) -> Result<Topology> {
    cluster.registered().await?;
    let deadline = Instant::now() + patience;
    loop {
        let reports = target.active_nodes(patience).await?;
        let racks: HashMap<_, _> = reports.iter().map(|n| (host(n), n.rack_name())).collect();
        let placed = |host: &str| Some((host.to_owned(), racks.get(host)?.to_string()));
        let nodes: Option<Vec<_>> = cluster.node_ids().map(|id| placed(id.host())).collect();
        match nodes {
            Some(nodes) => return Ok(Topology::new(nodes)),
            None if Instant::now() < deadline => sleep(LOOK_INTERVAL).await,
            None => bail!(
                "{} does not list all the nodes that registered at {}",
                target.client,
                target.tracker
            ),
        }
    }
}

/// Waits until the scheduler has taken in the nodes. The stock one answers registrations at once,
/// and then recomputes every queue for each node, which would use up the warm-up.
pub(super) async fn await_scheduler(
    target: &Target,
    workload: &Workload,
    patience: Duration,
) -> Result<()> {
    let all_mb = i64::from(workload.nodes) * i64::from(workload.node_size.memory_mb);
    let (mut most_mb, mut grown) = (0, Instant::now());
    loop {
        let known_mb = target.scheduler_memory_mb(patience).await?;
        if known_mb > most_mb {
            (most_mb, grown) = (known_mb, Instant::now());
        }
        if known_mb >= all_mb || grown.elapsed() > SETTLED {
            return Ok(());
        }
        sleep(LOOK_INTERVAL).await;
    }
}

fn host(node: &NodeReportProto) -> String {
    node.node_id.as_ref().map_or("", |id| id.host()).to_owned()
}
