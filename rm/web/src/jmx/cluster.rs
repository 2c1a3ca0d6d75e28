//! The beans of the cluster and of its nodes.

use ryarn_cluster::{GetTotals, ListNodes, MeasuredUse, NodeReport, NodeState, Totals};
use ryarn_server::Rules;
use serde_json::json;

use super::pattern::Name;
use super::{Averages, Bean, Pattern};
use crate::{Visit, WebError, scrape};

const NODE_COUNTS: [(&str, NodeState); 7] = [
    ("NumActiveNMs", NodeState::Running),
    ("NumDecommissioningNMs", NodeState::Decommissioning),
    ("NumDecommissionedNMs", NodeState::Decommissioned),
    ("NumLostNMs", NodeState::Lost),
    ("NumUnhealthyNMs", NodeState::Unhealthy),
    ("NumRebootedNMs", NodeState::Rebooted),
    ("NumShutdownNMs", NodeState::Shutdown),
];

pub(super) async fn gather(
    visit: &Visit,
    pattern: &Pattern,
    averages: &Averages,
) -> Result<Vec<Bean>, WebError> {
    let (mut beans, [cluster, nodes]) =
        (Vec::new(), ["ClusterMetrics", "RMNMInfo"].map(Name::hadoop));
    if pattern.matches(&cluster) {
        let totals = visit.ask(Rules::None, GetTotals).await?;
        let mut bean = cluster_bean(cluster, &totals, scrape::measured_use(visit).await?, averages);
        bean.set("RmDispatcherEventQueueSize", visit.serving.core.waiting_calls());
        beans.push(bean);
    }
    if pattern.matches(&nodes) {
        let mut bean = Bean::new(nodes, "org.apache.hadoop.yarn.server.resourcemanager.RMNMInfo");
        bean.set("LiveNodeManagers", live_nodes(visit).await?);
        beans.push(bean);
    }
    let opportunistic = Name::hadoop("OpportunisticSchedulerMetrics");
    let is_enabled = visit.serving.wire.settings.containers.opportunistic.is_some();
    if is_enabled && pattern.matches(&opportunistic) {
        let totals = visit.ask(Rules::None, GetTotals).await?;
        beans.push(opportunistic_bean(opportunistic, &totals));
    }
    Ok(beans)
}

fn opportunistic_bean(name: Name, totals: &Totals) -> Bean {
    let (mut bean, counts) = (Bean::source(name, "yarn"), totals.opportunistic);
    bean.set("AllocatedOContainers", counts.live())
        .set("AggregateOContainersAllocated", counts.arrivals)
        .set("AggregateOContainersReleased", counts.departures);
    for (locality, count) in ["NodeLocal", "RackLocal", "OffSwitch"].iter().zip(counts.by_locality)
    {
        bean.set(&format!("Aggregate{locality}OContainersAllocated"), count);
    }
    bean
}

fn cluster_bean(name: Name, totals: &Totals, measured: MeasuredUse, averages: &Averages) -> Bean {
    let mut bean = Bean::source(name, "yarn");
    bean.set("tag.ClusterMetrics", "ResourceManager");
    for (key, state) in NODE_COUNTS {
        bean.set(key, totals.nodes.of(state));
    }
    bean.set("UtilizedMB", measured.memory_mb)
        .set("UtilizedVirtualCores", measured.vcores)
        .set("CapabilityMB", totals.capacity().memory_mb())
        .set("CapabilityVirtualCores", totals.capacity().vcores())
        .set("ContainerAssignedPerSecond", totals.grants_per_second);
    for (key, waits) in [
        ("AMLaunchDelay", &totals.am_waits.launch),
        ("AMRegisterDelay", &totals.am_waits.registration),
        ("AMContainerAllocationDelay", &totals.am_waits.allocation),
    ] {
        let count = waits.count();
        bean.rate(key, count, averages.recent(key, waits.total_ms as f64, count as f64));
    }
    bean
}

/// A JSON array, as a string.
async fn live_nodes(visit: &Visit) -> Result<String, WebError> {
    let mut rows = Vec::new();
    let page_from = |from| ListNodes { states: Vec::new(), from };
    scrape::each(visit, page_from, |node| rows.extend(node_row(&node))).await?;
    Ok(format!("[{}]", rows.join(",")))
}

fn node_row(node: &NodeReport) -> Option<String> {
    let state = match node.state {
        NodeState::Running => "RUNNING",
        NodeState::Unhealthy => "UNHEALTHY",
        NodeState::Decommissioning => "DECOMMISSIONING",
        _ => return None,
    };
    let mut row = json!({
        "HostName": node.address.id.host,
        "Rack": node.rack,
        "State": state,
        "NodeId": node.address.address,
        "NodeHTTPAddress": node.address.http_address,
        "LastHealthUpdate": node.health_checked_ms,
        "HealthReport": node.health_report,
        "NodeManagerVersion": node.version,
    });
    if node.state.holds_containers() {
        row["NumContainers"] = node.containers.into();
        row["UsedMemoryMB"] = node.used.memory_mb().into();
        row["AvailableMemoryMB"] = (node.capability - node.used).memory_mb().into();
    }
    Some(row.to_string())
}
