//! Reports on nodes.

use hadoop_proto::yarn::*;
use ryarn_cluster::{Hold, NodeAttribute, NodeCounts, NodeReport, NodeState, Utilization};

use super::resources::saturate;
use super::{Wire, attributes, ids};

const STATES: [(NodeState, NodeStateProto); 7] = [
    (NodeState::Running, NodeStateProto::NsRunning),
    (NodeState::Unhealthy, NodeStateProto::NsUnhealthy),
    (NodeState::Lost, NodeStateProto::NsLost),
    (NodeState::Rebooted, NodeStateProto::NsRebooted),
    (NodeState::Shutdown, NodeStateProto::NsShutdown),
    (NodeState::Decommissioning, NodeStateProto::NsDecommissioning),
    (NodeState::Decommissioned, NodeStateProto::NsDecommissioned),
];

impl Wire {
    pub fn node_report(&self, report: &NodeReport) -> NodeReportProto {
        NodeReportProto {
            node_id: Some(ids::node_proto(&report.address.id)),
            http_address: Some(report.address.http_address.clone()),
            rack_name: Some(report.rack.to_string()),
            used: Some(self.resource_proto(&report.used)),
            capability: Some(self.resource_proto(&report.capability)),
            num_containers: Some(saturate(report.containers)),
            node_state: STATES
                .iter()
                .find(|(state, _)| *state == report.state)
                .map(|&(_, proto)| proto.into()),
            health_report: Some(report.health_report.to_string()),
            last_health_report_time: Some(report.health_checked_ms),
            node_labels: report.label.iter().map(ToString::to_string).collect(),
            containers_utilization: report.containers_utilization.map(utilization),
            node_utilization: report.node_utilization.map(utilization),
            decommissioning_timeout: report.decommissioning_timeout_s,
            node_attributes: (report.attributes.iter().flat_map(|all| all.iter().cloned()))
                .chain(report.hold.iter().flat_map(hold_attributes))
                .map(|attribute| attributes::proto(&attribute))
                .collect(),
            ..Default::default()
        }
    }
}

/// The states of a listing, or `None` if it names only states that no node is ever in.
pub fn node_states(request: &GetClusterNodesRequestProto) -> Option<Vec<NodeState>> {
    let wanted = STATES.iter().filter(|(_, proto)| request.node_states.contains(&(*proto).into()));
    let states: Vec<_> = wanted.map(|&(state, _)| state).collect();
    (states.is_empty() == request.node_states.is_empty()).then_some(states)
}

pub fn cluster_metrics(counts: NodeCounts) -> YarnClusterMetricsProto {
    let of = |state| Some(saturate(counts.of(state)));
    YarnClusterMetricsProto {
        num_node_managers: Some(saturate(counts.active())),
        num_active_nms: of(NodeState::Running),
        num_unhealthy_nms: of(NodeState::Unhealthy),
        num_lost_nms: of(NodeState::Lost),
        num_rebooted_nms: of(NodeState::Rebooted),
        num_shutdown_nms: of(NodeState::Shutdown),
        num_decommissioning_nms: of(NodeState::Decommissioning),
        num_decommissioned_nms: of(NodeState::Decommissioned),
    }
}

/// A node's report has no field for a hold, but `yarn node -status` prints its attributes.
fn hold_attributes(hold: &Hold) -> [NodeAttribute; 3] {
    let values = [
        ("held-for", hold.owner.to_string()),
        ("held-mb", hold.size.memory_mb().to_string()),
        ("held-seconds", (hold.age_ms / 1000).to_string()),
    ];
    values.map(|(name, value)| NodeAttribute { prefix: "ryarn".into(), name: name.into(), value })
}

fn utilization(measured: Utilization) -> ResourceUtilizationProto {
    ResourceUtilizationProto {
        pmem: Some(measured.physical_memory_mb),
        vmem: Some(measured.virtual_memory_mb),
        cpu: Some(measured.vcores),
        custom_resources: Vec::new(),
    }
}
