//! A Fair Scheduler queue's fields.

use ryarn_cluster::{QueueDescription, QueueDetails, QueueLimits};
use ryarn_conf::FairPolicy;

use super::Scene;
use crate::rest::Doc;

pub(super) fn queue(doc: &mut Doc, scene: &Scene<'_>, queue: &QueueDescription) {
    let (QueueDetails::Fair(details), QueueLimits::Fair(limits)) = (&queue.details, &queue.limits)
    else {
        return;
    };
    let (types, usage) = (&scene.settings.resource_types, &queue.usage);
    let policy = match limits.policy {
        FairPolicy::Fair => "fair",
        FairPolicy::Drf => "DRF",
        FairPolicy::Fifo => "FIFO",
    };
    if queue.is_leaf {
        doc.kind("fairSchedulerLeafQueueInfo");
    }
    doc.field("maxApps", details.max_running_apps)
        .resource("minResources", types, &details.minimum)
        .resource("maxResources", types, &details.maximum)
        .resource("usedResources", types, &usage.used)
        .resource("amUsedResources", types, &limits.ams.used)
        .resource("amMaxResources", types, &limits.ams.limit)
        .resource("demandResources", types, &limits.demand)
        .resource("steadyFairResources", types, &details.steady_share)
        .resource("fairResources", types, &details.fair_share)
        .resource("clusterResources", types, &scene.scheduler.total)
        .resource("reservedResources", types, &usage.reserved)
        .resource("maxContainerAllocation", types, &queue.maximum_allocation)
        .field("pendingContainers", usage.pending_containers)
        .field("allocatedContainers", usage.containers)
        .field("reservedContainers", usage.reserved_containers)
        .field("queueName", &queue.path)
        .field("schedulingPolicy", policy)
        .field("preemptable", details.is_preemptable);
    if queue.is_leaf {
        doc.field("numPendingApps", queue.apps.live - queue.apps.running)
            .field("numActiveApps", queue.apps.running);
    }
}
