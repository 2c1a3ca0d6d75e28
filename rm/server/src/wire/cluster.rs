//! Reports on nodes and queues.

use hadoop_proto::yarn::*;
use ryarn_cluster::{
    NodeCounts, NodeReport, NodeState, QueueDetails, QueueReport, Resource, Utilization,
};
use ryarn_conf::{Capacity, MaximumCapacity, QueueState};

use super::resources::saturate;
use super::{Wire, ids};

const STATES: [(NodeState, NodeStateProto); 5] = [
    (NodeState::Running, NodeStateProto::NsRunning),
    (NodeState::Unhealthy, NodeStateProto::NsUnhealthy),
    (NodeState::Lost, NodeStateProto::NsLost),
    (NodeState::Rebooted, NodeStateProto::NsRebooted),
    (NodeState::Shutdown, NodeStateProto::NsShutdown),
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
            containers_utilization: report.containers_utilization.map(utilization),
            node_utilization: report.node_utilization.map(utilization),
            ..Default::default()
        }
    }

    pub fn queue_info(&self, report: &QueueReport) -> QueueInfoProto {
        let QueueDetails::Capacity(details) = &report.details;
        let state = match report.state {
            QueueState::Running => QueueStateProto::QRunning,
            QueueState::Stopped => QueueStateProto::QStopped,
        };
        let (capacity, weight) = match details.configured_capacity {
            // A queue that has a weight shows no percentage.
            Capacity::Weight(weight) => (0.0, weight),
            _ => (report.share.capacity, -1.0),
        };
        let configuration = QueueConfigurationsProto {
            capacity: Some(capacity),
            ..self.queue_configuration(report)
        };
        QueueInfoProto {
            scheduler_type: Some("CapacityScheduler".into()),
            queue_name: report.path.rsplit('.').next().map(Into::into),
            queue_path: Some(report.path.to_string()),
            state: Some(state.into()),
            capacity: Some(capacity),
            weight: Some(weight),
            maximum_capacity: Some(report.share.maximum_capacity),
            current_capacity: Some(details.used_capacity),
            accessible_node_labels: details.accessible_labels.iter().cloned().collect(),
            default_node_label_expression: details.default_label_expression.clone(),
            queue_statistics: Some(queue_statistics(report)),
            queue_configurations_map: vec![QueueConfigurationsMapProto {
                partition_name: String::new(),
                queue_configurations: Some(configuration),
            }],
            preemption_disabled: Some(true),
            intra_queue_preemption_disabled: Some(true),
            max_parallel_apps: Some(i32::MAX),
            child_queues: report
                .children
                .iter()
                .map(|child| self.queue_info(child))
                .collect(),
            ..Default::default()
        }
    }

    fn queue_configuration(&self, report: &QueueReport) -> QueueConfigurationsProto {
        let (QueueDetails::Capacity(details), share) = (&report.details, &report.share);
        let minimum = match details.configured_capacity {
            Capacity::Absolute(minimum) => minimum,
            _ => Resource::ZERO,
        };
        let maximum = match details.configured_maximum {
            MaximumCapacity::Absolute(maximum) => maximum,
            MaximumCapacity::Percent(_) | MaximumCapacity::Vector(_) => Resource::ZERO,
        };
        QueueConfigurationsProto {
            capacity: Some(share.capacity),
            absolute_capacity: Some(share.absolute_capacity),
            max_capacity: Some(share.maximum_capacity),
            absolute_max_capacity: Some(share.absolute_maximum_capacity),
            max_am_percentage: Some(details.maximum_am_resource_percent),
            effective_min_capacity: Some(self.resource_proto(&share.guarantee)),
            effective_max_capacity: Some(self.resource_proto(&share.maximum)),
            configured_min_capacity: Some(self.resource_proto(&minimum)),
            configured_max_capacity: Some(self.resource_proto(&maximum)),
        }
    }
}

/// The states of a listing, or `None` if it names only states that no node is ever in.
pub fn node_states(request: &GetClusterNodesRequestProto) -> Option<Vec<NodeState>> {
    let wanted = STATES
        .iter()
        .filter(|(_, proto)| request.node_states.contains(&(*proto).into()));
    let states: Vec<_> = wanted.map(|&(state, _)| state).collect();
    (states.is_empty() == request.node_states.is_empty()).then_some(states)
}

pub fn cluster_metrics(counts: NodeCounts) -> YarnClusterMetricsProto {
    let of = |state| Some(saturate(counts.of(state)));
    YarnClusterMetricsProto {
        num_node_managers: Some(saturate(
            counts.of(NodeState::Running) + counts.of(NodeState::Unhealthy),
        )),
        num_active_nms: of(NodeState::Running),
        num_unhealthy_nms: of(NodeState::Unhealthy),
        num_lost_nms: of(NodeState::Lost),
        num_rebooted_nms: of(NodeState::Rebooted),
        num_shutdown_nms: of(NodeState::Shutdown),
        num_decommissioning_nms: Some(0),
        num_decommissioned_nms: Some(0),
    }
}

/// A caller's rights on a queue and those below it. With ACLs off, everyone has every right.
pub fn queue_acls(queue: &QueueReport) -> Vec<QueueUserAclInfoProto> {
    let rights = [
        QueueAclProto::QaclSubmitApplications,
        QueueAclProto::QaclAdministerQueue,
    ];
    let own = QueueUserAclInfoProto {
        queue_name: Some(queue.path.to_string()),
        user_acls: rights.map(Into::into).into(),
    };
    [own]
        .into_iter()
        .chain(queue.children.iter().flat_map(queue_acls))
        .collect()
}

fn queue_statistics(report: &QueueReport) -> QueueStatisticsProto {
    let (apps, usage) = (&report.apps, &report.usage);
    let count = |count: u64| Some(count as i64);
    QueueStatisticsProto {
        num_apps_submitted: count(apps.submitted),
        num_apps_running: count(apps.running.into()),
        num_apps_pending: count((apps.live - apps.running).into()),
        num_apps_completed: count(apps.completed),
        num_apps_killed: count(apps.killed),
        num_apps_failed: count(apps.failed),
        num_active_users: count(report.asking_users.into()),
        available_memory_mb: Some(report.available.memory_mb()),
        available_v_cores: Some(report.available.vcores()),
        allocated_memory_mb: Some(usage.used.memory_mb()),
        allocated_v_cores: Some(usage.used.vcores()),
        allocated_containers: count(usage.containers),
        pending_memory_mb: Some(usage.pending.memory_mb()),
        pending_v_cores: Some(usage.pending.vcores()),
        pending_containers: count(usage.pending_containers),
        reserved_memory_mb: Some(0),
        reserved_v_cores: Some(0),
        reserved_containers: Some(0),
    }
}

fn utilization(measured: Utilization) -> ResourceUtilizationProto {
    ResourceUtilizationProto {
        pmem: Some(measured.physical_memory_mb),
        vmem: Some(measured.virtual_memory_mb),
        cpu: Some(measured.vcores),
        custom_resources: Vec::new(),
    }
}
