//! A Capacity Scheduler queue's fields. Root has some of its own, and lacks others.

use ryarn_cluster::{
    CapacityDetails, CapacityLimits, Operation, QueueDescription, QueueDetails, QueueLimits,
    QueueStatus, Resource, UserLimits,
};
use ryarn_conf::{
    ApplicationOrdering, AutoCreate, PriorityAcl, QueueOrdering, QueueSettings, ResourceTypes,
};

use super::Scene;
use super::capacity_shares::{self, Shares, mode};
use crate::rest::Doc;
use crate::rest::resources::{PartitionUsage, usages};

pub(super) fn root(doc: &mut Doc, scene: &Scene<'_>, queue: &QueueDescription) {
    let Some((details, limits)) = parts(queue) else {
        return;
    };
    let (types, settings) = (&scene.settings.resource_types, &limits.settings);
    let shares = Shares::of(limits, &limits.partitions[0]);
    doc.field("capacity", shares.capacity)
        .field("usedCapacity", shares.used)
        .field("maxCapacity", shares.maximum)
        .field("weight", shares.weight)
        .field("normalizedWeight", shares.normalized_weight);
    capacity_shares::vector(doc, types, Some(settings.capacity));
    identity(doc, types, details, settings);
    capacity_shares::by_partition(doc, types, limits);
    doc.object("health", |doc| health(doc, scene));
    rules(doc, scene, queue, limits);
}

pub(super) fn queue(doc: &mut Doc, scene: &Scene<'_>, queue: &QueueDescription) {
    let Some((details, limits)) = parts(queue) else {
        return;
    };
    let (types, settings) = (&scene.settings.resource_types, &limits.settings);
    if queue.is_leaf {
        doc.kind("capacitySchedulerLeafQueueInfo");
    }
    identity(doc, types, details, settings);
    let shares = Shares::of(limits, &limits.partitions[0]);
    doc.field("capacity", shares.capacity)
        .field("usedCapacity", shares.used)
        .field("maxCapacity", shares.maximum)
        .field("absoluteCapacity", shares.absolute_capacity)
        .field("absoluteMaxCapacity", shares.absolute_maximum)
        .field("absoluteUsedCapacity", shares.absolute_used)
        .field("weight", shares.weight)
        .field("normalizedWeight", shares.normalized_weight);
    usage(doc, types, queue, limits);
    capacity_shares::by_partition(doc, types, limits);
    doc.field("hideReservationQueues", false)
        .values("nodeLabels", &details.accessible_labels)
        .field(
            "autoCreateChildQueueEnabled",
            matches!(settings.auto_create, AutoCreate::V1 { .. }),
        );
    template(doc, "leafQueueTemplate", limits, "", "leaf-queue-template.");
    rules(doc, scene, queue, limits);
    if queue.is_leaf {
        leaf(doc, types, details, limits);
    }
}

fn parts(queue: &QueueDescription) -> Option<(&CapacityDetails, &CapacityLimits)> {
    match (&queue.details, &queue.limits) {
        (QueueDetails::Capacity(details), QueueLimits::Capacity(limits)) => Some((details, limits)),
        _ => None,
    }
}

fn identity(
    doc: &mut Doc,
    types: &ResourceTypes,
    details: &CapacityDetails,
    settings: &QueueSettings,
) {
    doc.field("queueName", &settings.name)
        .field("queuePath", &settings.path)
        .field("maxParallelApps", details.max_parallel_apps.unwrap_or(i32::MAX as u32))
        .field("isAbsoluteResource", mode(settings.capacity, types) == "absolute");
}

fn usage(doc: &mut Doc, types: &ResourceTypes, queue: &QueueDescription, limits: &CapacityLimits) {
    let (usage, share) = (&queue.usage, &limits.partitions[0].share);
    let state = match queue.state {
        QueueStatus::Running => "RUNNING",
        QueueStatus::Draining => "DRAINING",
        QueueStatus::Stopped => "STOPPED",
    };
    doc.field("numApplications", queue.apps.live)
        .field("state", state)
        .resource("resourcesUsed", types, &usage.used)
        .field("allocatedContainers", usage.containers)
        .field("reservedContainers", usage.reserved_containers)
        .field("pendingContainers", usage.pending_containers)
        .resource("minEffectiveCapacity", types, &share.guarantee)
        .resource("maxEffectiveCapacity", types, &share.maximum);
    let partitions = limits.partitions.iter().map(|partition| PartitionUsage {
        label: &partition.label,
        used: partition.usage.used,
        reserved: partition.usage.reserved,
        pending: partition.usage.pending,
        ams: partition.ams.map(|ams| [ams.used, ams.limit, partition.user_am_limit]),
    });
    usages(doc, "resources", types, partitions);
}

fn rules(doc: &mut Doc, scene: &Scene<'_>, queue: &QueueDescription, limits: &CapacityLimits) {
    let settings = &limits.settings;
    let ordering = match (queue.is_leaf, settings.application_ordering, settings.queue_ordering) {
        (true, ApplicationOrdering::Fair { .. }, _) => "fair",
        (true, ..) if settings.ordering_partitions.is_empty() => "fifo",
        (true, ..) => "fifo-with-partitions",
        (false, _, QueueOrdering::Utilization) => "utilization",
        (false, _, QueueOrdering::PriorityUtilization) => "priority-utilization",
    };
    let creation = match (limits.is_dynamic, limits.is_v1_leaf) {
        (false, _) => "static",
        (true, true) => "dynamicLegacy",
        (true, false) => "dynamicFlexible",
    };
    let creates = match settings.auto_create {
        AutoCreate::No => "off",
        AutoCreate::V1 { .. } => "legacy",
        AutoCreate::V2 { .. } => "flexible",
    };
    let types = &scene.settings.resource_types;
    doc.resource("maximumAllocation", types, &settings.maximum_allocation)
        .object("queueAcls", |doc| acls(doc, settings))
        .field("queuePriority", settings.priority)
        .field("orderingPolicyInfo", ordering)
        .field("mode", mode(settings.capacity, types))
        .field("queueType", if queue.is_leaf { "leaf" } else { "parent" })
        .field("creationMethod", creation)
        .field("autoCreationEligibility", creates)
        .field("defaultNodeLabelExpression", &settings.default_label_expression);
    for (name, keys) in [
        ("autoQueueTemplateProperties", "auto-queue-creation-v2.template."),
        ("autoQueueParentTemplateProperties", "auto-queue-creation-v2.parent-template."),
        ("autoQueueLeafTemplateProperties", "auto-queue-creation-v2.leaf-template."),
    ] {
        template(doc, name, limits, keys, "");
    }
}

/// The queue's keys that start with `hidden` and then `shown`.
fn template(doc: &mut Doc, name: &'static str, limits: &CapacityLimits, hidden: &str, shown: &str) {
    doc.open(name);
    if limits.settings.auto_create != AutoCreate::No {
        let properties =
            limits.templates.properties(&limits.settings.path, &[hidden, shown].concat());
        doc.list("property", properties, |doc, (key, value)| {
            doc.field("name", format_args!("{shown}{key}")).field("value", value);
        });
    }
    doc.close();
}

fn acls(doc: &mut Doc, settings: &QueueSettings) {
    let priorities = match &settings.priority_acls[..] {
        [] => "*".to_owned(),
        entries => entries.iter().map(priority_acl).collect(),
    };
    let acls = [
        ("ADMINISTER_QUEUE", settings.administer_acl.to_string()),
        ("APPLICATION_MAX_PRIORITY", priorities),
        ("SUBMIT_APP", settings.submit_acl.to_string()),
    ];
    doc.list("queueAcl", acls, |doc, (kind, acl)| {
        doc.field("accessType", kind).field("accessControlList", acl);
    });
}

/// As `acl_application_max_priority` has it.
fn priority_acl(entry: &PriorityAcl) -> String {
    let acl = entry.acl.to_string();
    let (users, groups) = acl.split_once(' ').unwrap_or((&acl, ""));
    let names = [("user", users), ("group", groups)].into_iter().filter(|(_, it)| !it.is_empty());
    let names: String = names.map(|(key, names)| format!("{key}={names} ")).collect();
    let (highest, default) = (entry.max_priority, entry.default_priority);
    format!("[{names}max_priority={highest} default_priority={default}]")
}

fn leaf(doc: &mut Doc, types: &ResourceTypes, details: &CapacityDetails, limits: &CapacityLimits) {
    let (settings, ams) = (&limits.settings, limits.partitions[0].ams.unwrap_or_default());
    let containers: u64 = limits.partitions.iter().map(|it| it.usage.containers).sum();
    // Stock shows the first user's, or else the queue's.
    let user_am_limit = limits.users.first().map_or(ams.limit, |user| user.partitions[0].1.limit);
    let lifetime = |seconds: Option<u64>| seconds.map_or(-1, |seconds| seconds as i64);
    doc.field("numActiveApplications", limits.active_attempts)
        .field("numPendingApplications", limits.inactive_attempts)
        .field("numContainers", containers)
        .field("maxApplications", limits.max_applications)
        .field("maxApplicationsPerUser", limits.max_applications_per_user)
        .field("userLimit", settings.minimum_user_limit_percent)
        .open("users")
        .list("user", &limits.users, |doc, it| user(doc, types, limits, it))
        .close()
        .field("userLimitFactor", settings.user_limit_factor)
        .field("configuredMaxAMResourceLimit", settings.maximum_am_resource_percent)
        .resource("AMResourceLimit", types, &ams.limit)
        .resource("usedAMResource", types, &ams.used)
        .resource("userAMResourceLimit", types, &user_am_limit)
        .field("preemptionDisabled", details.preemption_disabled)
        .field("intraQueuePreemptionDisabled", details.intra_queue_preemption_disabled)
        .field("defaultPriority", settings.default_application_priority)
        .field("isAutoCreatedLeafQueue", limits.is_v1_leaf)
        .field("maxApplicationLifetime", lifetime(settings.maximum_lifetime_secs))
        .field("defaultApplicationLifetime", lifetime(settings.default_lifetime_secs));
}

fn user(doc: &mut Doc, types: &ResourceTypes, limits: &CapacityLimits, user: &UserLimits) {
    let used = user.partitions.iter().map(|&(used, _)| used).sum();
    doc.field("username", &user.name)
        .resource("resourcesUsed", types, &used)
        .field("numPendingApplications", user.inactive_attempts)
        .field("numActiveApplications", user.active_attempts)
        .resource("AMResourceUsed", types, &user.partitions[0].1.used)
        .resource("userResourceLimit", types, &user.limit);
    let partitions = limits.partitions.iter().zip(&user.partitions);
    let partitions = partitions.filter(|(it, (used, _))| it.label.is_empty() || !used.is_zero());
    let partitions = partitions.map(|(partition, &(used, ams))| PartitionUsage {
        label: &partition.label,
        used,
        ams: Some([ams.used, ams.limit, Resource::ZERO]),
        ..PartitionUsage::default()
    });
    usages(doc, "resources", types, partitions);
    doc.field("userWeight", user.weight).field("isActive", user.is_asking);
}

fn health(doc: &mut Doc, Scene { scheduler, .. }: &Scene<'_>) {
    const UNKNOWN: &str = "N/A";
    let operations = [
        ("last-allocation", &scheduler.last_allocation),
        ("last-release", &scheduler.last_release),
        ("last-preemption", &scheduler.last_preemption),
        ("last-reservation", &scheduler.last_reservation),
    ];
    doc.field("lastrun", scheduler.last_change_ms);
    doc.list("operationsInfo", operations, |doc, (name, Operation { container, node, queue })| {
        doc.field("operation", name)
            .field("nodeId", node.as_ref().map_or(UNKNOWN, |node| &node.address))
            .field("containerId", container.map_or(UNKNOWN.into(), |id| id.to_string()))
            .field("queue", queue.as_deref().unwrap_or(UNKNOWN));
    });
}
