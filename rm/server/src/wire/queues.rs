//! Reports on queues. Each policy fills other fields, as YARN's own do.

use hadoop_proto::yarn::*;
use ryarn_cluster::{
    CapacityDetails, FairDetails, PartitionDetails, QueueDetails, QueueReport, QueueRights,
    QueueStatus, Resource,
};
use ryarn_conf::{Capacity, MaximumCapacity};

use super::Wire;
use super::resources::saturate;

impl Wire {
    pub fn queue_info(&self, report: &QueueReport) -> QueueInfoProto {
        let own = match &report.details {
            QueueDetails::Capacity(details) => self.capacity_queue(report, details),
            QueueDetails::Fair(details) => fair_queue(report, details),
            &QueueDetails::Fifo { current_capacity } => return fifo_queue(current_capacity),
        };
        let state = match report.state {
            QueueStatus::Running => QueueStateProto::QRunning,
            QueueStatus::Draining => QueueStateProto::QDraining,
            QueueStatus::Stopped => QueueStateProto::QStopped,
        };
        let children = report.children.iter();
        QueueInfoProto {
            state: Some(state.into()),
            queue_statistics: Some(queue_statistics(report)),
            child_queues: children.map(|child| self.queue_info(child)).collect(),
            ..own
        }
    }

    fn capacity_queue(&self, report: &QueueReport, details: &CapacityDetails) -> QueueInfoProto {
        let mut partitions = details.partitions.iter();
        let default = partitions.find(|partition| partition.label.is_empty());
        let weight = match default.map(|partition| partition.configured_capacity) {
            Some(Capacity::Weight(weight)) => weight,
            _ => -1.0,
        };
        let configuration = |partition: &PartitionDetails| QueueConfigurationsMapProto {
            partition_name: partition.label.to_string(),
            queue_configurations: Some(self.queue_configuration(partition)),
        };
        QueueInfoProto {
            scheduler_type: Some("CapacityScheduler".into()),
            queue_name: report.path.rsplit('.').next().map(Into::into),
            queue_path: Some(report.path.to_string()),
            capacity: Some(default.map_or(0.0, shown_capacity)),
            weight: Some(weight),
            maximum_capacity: Some(report.share.maximum_capacity),
            current_capacity: Some(details.used_capacity),
            accessible_node_labels: details.accessible_labels.iter().cloned().collect(),
            default_node_label_expression: details.default_label_expression.clone(),
            queue_configurations_map: details.partitions.iter().map(configuration).collect(),
            preemption_disabled: Some(details.preemption_disabled),
            intra_queue_preemption_disabled: Some(details.intra_queue_preemption_disabled),
            max_parallel_apps: Some(details.max_parallel_apps.map_or(i32::MAX, saturate)),
            ..Default::default()
        }
    }

    fn queue_configuration(&self, partition: &PartitionDetails) -> QueueConfigurationsProto {
        let minimum = match partition.configured_capacity {
            Capacity::Absolute(minimum) => minimum,
            _ => Resource::ZERO,
        };
        let maximum = match partition.configured_maximum {
            MaximumCapacity::Absolute(maximum) => maximum,
            _ => Resource::ZERO,
        };
        let share = &partition.share;
        QueueConfigurationsProto {
            capacity: Some(shown_capacity(partition)),
            absolute_capacity: Some(share.absolute_capacity),
            max_capacity: Some(share.maximum_capacity),
            absolute_max_capacity: Some(share.absolute_maximum_capacity),
            max_am_percentage: Some(partition.maximum_am_resource_percent),
            effective_min_capacity: Some(self.resource_proto(&share.guarantee)),
            effective_max_capacity: Some(self.resource_proto(&share.maximum)),
            configured_min_capacity: Some(self.resource_proto(&minimum)),
            configured_max_capacity: Some(self.resource_proto(&maximum)),
        }
    }
}

pub fn queue_acls(rights: &QueueRights) -> QueueUserAclInfoProto {
    let held = [
        (rights.may_submit, QueueAclProto::QaclSubmitApplications),
        (rights.may_administer, QueueAclProto::QaclAdministerQueue),
    ];
    let held = held.into_iter().filter(|&(is_held, _)| is_held);
    QueueUserAclInfoProto {
        queue_name: Some(rights.path.to_string()),
        user_acls: held.map(|(_, right)| right.into()).collect(),
    }
}

/// A queue that has a weight shows no percentage.
fn shown_capacity(partition: &PartitionDetails) -> f32 {
    match partition.configured_capacity {
        Capacity::Weight(_) => 0.0,
        _ => partition.share.capacity,
    }
}

fn fair_queue(report: &QueueReport, details: &FairDetails) -> QueueInfoProto {
    let reserved = &report.usage.reserved;
    // YARN's Fair Scheduler has no labels, so they show only where the file sets some.
    let labels = details.accessible_labels.iter().filter(|label| *label != "*");
    QueueInfoProto {
        scheduler_type: Some("FairScheduler".into()),
        queue_name: Some(report.path.to_string()),
        capacity: Some(details.capacity),
        current_capacity: Some(details.current_capacity),
        weight: Some(details.weight),
        min_resource_memory: Some(details.minimum.memory_mb()),
        // YARN sends the maximum's vcores in the minimum's field, and none in their own.
        min_resource_v_core: Some(saturate(details.maximum.vcores())),
        max_resource_memory: Some(details.maximum.memory_mb()),
        reserved_resource_memory: Some(reserved.memory_mb()),
        reserved_resource_v_core: Some(saturate(reserved.vcores())),
        steady_fair_share_memory: Some(details.steady_share.memory_mb()),
        steady_fair_share_v_core: Some(saturate(details.steady_share.vcores())),
        max_running_app: Some(saturate(details.max_running_apps)),
        // YARN fills this field with the opposite of what its name says.
        preemption_disabled: Some(details.is_preemptable),
        accessible_node_labels: labels.cloned().collect(),
        default_node_label_expression: details.default_label_expression.clone(),
        ..Default::default()
    }
}

fn fifo_queue(current_capacity: f32) -> QueueInfoProto {
    QueueInfoProto {
        queue_name: Some("default".into()),
        state: Some(QueueStateProto::QRunning.into()),
        capacity: Some(1.0),
        maximum_capacity: Some(1.0),
        current_capacity: Some(current_capacity),
        ..Default::default()
    }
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
        reserved_memory_mb: Some(usage.reserved.memory_mb()),
        reserved_v_cores: Some(usage.reserved.vcores()),
        reserved_containers: count(usage.reserved_containers),
    }
}
