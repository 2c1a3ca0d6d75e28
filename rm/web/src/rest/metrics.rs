//! `/metrics`: the cluster in a few figures. Most are about the default partition, as on stock.

use axum::extract::State;
use ryarn_cluster::{GetTotals, MeasuredUse, NodeCounts, NodeState, Totals};
use ryarn_conf::{SchedulerKind, Settings};
use ryarn_server::Rules;

use super::{Doc, Reply, Rest, Root};
use crate::{Site, scrape};

const NODE_COUNTS: [(&str, NodeState); 7] = [
    ("lostNodes", NodeState::Lost),
    ("unhealthyNodes", NodeState::Unhealthy),
    ("decommissioningNodes", NodeState::Decommissioning),
    ("decommissionedNodes", NodeState::Decommissioned),
    ("rebootedNodes", NodeState::Rebooted),
    ("activeNodes", NodeState::Running),
    ("shutdownNodes", NodeState::Shutdown),
];

pub(super) async fn cluster(State(site): State<Site>, rest: Rest) -> Reply {
    let totals = rest.ask(Rules::None, GetTotals).await?;
    let measured = scrape::measured_use(&rest).await?;
    let busy_percent = site.stages.borrow().vitals.busy_percent();
    let settings = &rest.serving.wire.settings;
    Ok(rest.format.reply(Root::Wrapped("clusterMetrics"), |doc| {
        applications(doc, &totals);
        default_partition(doc, &totals, measured);
        doc.field("rmSchedulerBusyPercent", busy_percent);
        nodes(doc, &totals.nodes);
        doc.field("containerAssignedPerSecond", totals.grants_per_second);
        all_partitions(doc, &totals, settings);
        // One loop does the work of stock's two dispatchers.
        doc.field("rmEventQueueSize", rest.serving.core.waiting_calls())
            .field("schedulerEventQueueSize", 0);
    }))
}

fn applications(doc: &mut Doc, Totals { apps, .. }: &Totals) {
    doc.field("appsSubmitted", apps.submitted)
        .field("appsCompleted", apps.completed)
        .field("appsPending", apps.live - apps.running)
        .field("appsRunning", apps.running)
        .field("appsFailed", apps.failed)
        .field("appsKilled", apps.killed);
}

fn default_partition(doc: &mut Doc, totals: &Totals, measured: MeasuredUse) {
    let (total, usage) = (totals.partitions[0].guarantee, &totals.partitions[0].usage);
    let percent = |part: i64, whole: i64| part.saturating_mul(100).checked_div(whole).unwrap_or(0);
    let available = totals.available;
    doc.field("reservedMB", usage.reserved.memory_mb())
        .field("availableMB", available.memory_mb())
        .field("allocatedMB", usage.used.memory_mb())
        .field("pendingMB", usage.pending.memory_mb())
        .field("reservedVirtualCores", usage.reserved.vcores())
        .field("availableVirtualCores", available.vcores())
        .field("allocatedVirtualCores", usage.used.vcores())
        .field("pendingVirtualCores", usage.pending.vcores())
        .field("containersAllocated", usage.containers)
        .field("containersReserved", usage.reserved_containers)
        .field("containersPending", usage.pending_containers)
        .field("totalMB", total.memory_mb())
        .field("utilizedMB", measured.memory_mb)
        .field("totalVirtualCores", total.vcores())
        .field("utilizedVirtualCores", measured.vcores)
        .field("utilizedMBPercent", percent(measured.memory_mb, total.memory_mb()))
        .field("utilizedVirtualCoresPercent", percent(measured.vcores, total.vcores()));
}

fn nodes(doc: &mut Doc, counts: &NodeCounts) {
    doc.field("totalNodes", NODE_COUNTS.iter().map(|&(_, state)| counts.of(state)).sum::<u32>());
    for (name, state) in NODE_COUNTS {
        doc.field(name, counts.of(state));
    }
}

/// Stock has these under the Capacity Scheduler alone, where a reservation counts as use.
fn all_partitions(doc: &mut Doc, totals: &Totals, settings: &Settings) {
    let (usage, is_capacity) = (totals.usage(), settings.scheduler.kind == SchedulerKind::Capacity);
    let sums = [
        ("totalUsedResourcesAcrossPartition", usage.used + usage.reserved),
        ("totalClusterResourcesAcrossPartition", totals.capacity()),
        ("totalReservedResourcesAcrossPartition", usage.reserved),
    ];
    for (name, sum) in sums.into_iter().filter(|_| is_capacity) {
        doc.resource(name, &settings.resource_types, &sum);
    }
    let containers = if is_capacity { usage.containers + usage.reserved_containers } else { 0 };
    doc.field("totalAllocatedContainersAcrossPartition", containers)
        .field("crossPartitionMetricsAvailable", is_capacity);
}
