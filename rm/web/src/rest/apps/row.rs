//! An application's fields.

use ryarn_cluster::{
    ApplicationDetails, ApplicationReport, ApplicationState, ApplicationUsage, FinalStatus,
    LogStatus, OpenRequest, Resource,
};
use ryarn_conf::{ResourceTypes, Settings, VCORES};
use ryarn_server::wall_ms;
use ryarn_server::wire::{Wire, times};

use super::filter::Omitted;
use super::state_name;
use crate::rest::Doc;
use crate::rest::resources::{PartitionUsage, usages};

pub(super) const FINAL_STATUSES: [(&str, FinalStatus); 5] = [
    ("UNDEFINED", FinalStatus::Undefined),
    ("SUCCEEDED", FinalStatus::Succeeded),
    ("FAILED", FinalStatus::Failed),
    ("KILLED", FinalStatus::Killed),
    ("ENDED", FinalStatus::Ended),
];

/// The only kind of timeout.
pub(super) const LIFETIME: &str = "LIFETIME";

/// The members of an `app`.
pub(super) fn write(doc: &mut Doc, wire: &Wire, details: &ApplicationDetails, omitted: Omitted) {
    let (report, types) = (&details.report, &wire.settings.resource_types);
    let submission = &report.submission;
    identity(doc, wire, report);
    times(doc, report);
    master(doc, wire, report);
    usage(doc, types, report);
    preemption(doc, types, report);
    if !omitted.requests {
        requests(doc, types, &details.requests);
    }
    let shows_am_label = !omitted.am_label && !submission.is_unmanaged();
    doc.field("logAggregationStatus", log_status(&wire.settings, report))
        .field("unmanagedApplication", submission.is_unmanaged())
        .field("appNodeLabelExpression", &submission.label)
        .field(
            "amNodeLabelExpression",
            shows_am_label.then(|| report.am_label_expression().unwrap_or_default()),
        );
    if !omitted.partitions && !details.partitions.is_empty() {
        let partitions = details.partitions.iter().map(|partition| PartitionUsage {
            label: &partition.label,
            used: partition.usage.used,
            reserved: partition.usage.reserved,
            pending: partition.usage.pending,
            ams: Some([partition.am_size, Resource::ZERO, Resource::ZERO]),
        });
        usages(doc, "resourceInfo", types, partitions);
    }
    if !omitted.timeouts {
        doc.open("timeouts").list("timeout", [report], lifetime).close();
    }
}

/// The members of a `timeout`.
pub(super) fn lifetime(doc: &mut Doc, report: &ApplicationReport) {
    let expiry = report.deadline.and_then(|(ms, _)| times::format(ms));
    doc.field("type", LIFETIME)
        .field("expiryTime", expiry.as_deref().unwrap_or("UNLIMITED"))
        .field("remainingTimeInSeconds", report.deadline.map_or(-1, |(_, left)| left as i64));
}

/// From a start until an end, or until now if that is 0.
pub(super) fn elapsed_ms(start_ms: u64, finish_ms: u64) -> u64 {
    if finish_ms == 0 { wall_ms() } else { finish_ms }.saturating_sub(start_ms)
}

fn identity(doc: &mut Doc, wire: &Wire, report: &ApplicationReport) {
    let submission = &report.submission;
    let final_status = FINAL_STATUSES.iter().find(|(_, status)| *status == report.final_status);
    doc.field("id", submission.id)
        .field("user", &submission.user)
        .field("name", &submission.name)
        .field("queue", &report.queue)
        .field("state", state_name(report.state))
        .field("finalStatus", final_status.map(|(name, _)| name))
        .field("progress", report.progress * 100.0);
    tracking(doc, &wire.settings, report);
    let tags = Vec::from_iter(submission.tags.iter().map(String::as_str));
    doc.field("diagnostics", &report.diagnostics)
        .field("clusterId", wire.rm_identifier)
        .field("rmClusterId", wire.settings.rest.cluster_id.as_ref().filter(|_| report.is_viewable))
        .field("applicationType", &submission.kind)
        .field("applicationTags", tags.join(","))
        .field("priority", report.priority);
}

fn tracking(doc: &mut Doc, settings: &Settings, report: &ApplicationReport) {
    if report.attempt.is_none() || report.state < ApplicationState::Running {
        doc.field("trackingUI", "UNASSIGNED");
        return;
    }
    // Stock gives even its "N/A" a scheme.
    let url = report.tracking_url.as_deref().unwrap_or("N/A");
    let scheme = if url.contains("://") { "" } else { settings.addresses.scheme() };
    doc.field("trackingUI", if report.finish_ms == 0 { "ApplicationMaster" } else { "History" })
        .field("trackingUrl", format_args!("{scheme}{url}"));
}

fn times(doc: &mut Doc, report: &ApplicationReport) {
    let shown = |ms: i64| if report.is_viewable { ms } else { 0 };
    let is_self_launched = report.submission.is_unmanaged() && report.launch_ms > 0;
    doc.field("startedTime", shown(report.start_ms as i64))
        .field("launchTime", shown(if is_self_launched { -1 } else { report.launch_ms as i64 }))
        .field("finishedTime", shown(report.finish_ms as i64))
        .field("elapsedTime", shown(elapsed_ms(report.start_ms, report.finish_ms) as i64));
}

fn master(doc: &mut Doc, wire: &Wire, report: &ApplicationReport) {
    let attempt = report.attempt.as_ref().filter(|_| report.is_viewable);
    let am = attempt.and_then(|attempt| attempt.am_container.zip(attempt.am_node.as_deref()));
    if let Some((id, node)) = am {
        doc.field("amContainerLogs", wire.log_url(node, id, &report.submission.user))
            .field("amHostHttpAddress", &node.http_address);
    }
    let rpc_address = attempt.and_then(|attempt| attempt.rpc_address.as_ref());
    if let Some((host, port)) = rpc_address.filter(|(_, port)| *port != -1) {
        doc.field("amRPCAddress", format_args!("{host}:{port}"));
    }
    doc.field("masterNodeId", am.map_or("", |(_, node)| &node.address));
}

/// The amounts are -1 once the attempt has ended, and 0 where there was none.
fn usage(doc: &mut Doc, types: &ResourceTypes, report: &ApplicationReport) {
    let usage = report.usage.as_ref().filter(|_| report.is_viewable);
    let absent = if report.is_viewable && report.attempt.is_some() { -1 } else { 0 };
    let amount = |of: fn(&ApplicationUsage) -> i64| usage.map_or(absent, of);
    let seconds = &report.resource_seconds;
    doc.field("allocatedMB", amount(|usage| usage.used.memory_mb()))
        .field("allocatedVCores", amount(|usage| usage.used.vcores()))
        .field("reservedMB", amount(|usage| usage.reserved.memory_mb()))
        .field("reservedVCores", amount(|usage| usage.reserved.vcores()))
        .field("runningContainers", amount(|usage| usage.containers as i64))
        .field("memorySeconds", seconds.memory_mb())
        .field("vcoreSeconds", seconds.vcores())
        .field("queueUsagePercentage", usage.map_or(0.0, |usage| usage.queue_percent))
        .field("clusterUsagePercentage", usage.map_or(0.0, |usage| usage.cluster_percent));
    let is_counted = report.usage.is_some() || !seconds.is_zero();
    seconds_map(doc, "resourceSecondsMap", types, is_counted.then_some(seconds));
}

fn preemption(doc: &mut Doc, types: &ResourceTypes, report: &ApplicationReport) {
    let lost = &report.preempted;
    doc.field("preemptedResourceMB", lost.resources.memory_mb())
        .field("preemptedResourceVCores", lost.resources.vcores())
        .field("numNonAMContainerPreempted", lost.containers)
        .field("numAMContainerPreempted", lost.ams)
        .field("preemptedMemorySeconds", lost.resource_seconds.memory_mb())
        .field("preemptedVcoreSeconds", lost.resource_seconds.vcores());
    let seconds = (!lost.resources.is_zero()).then_some(&lost.resource_seconds);
    seconds_map(doc, "preemptedResourceSecondsMap", types, seconds);
}

/// In JSON stock repeats the key `entry`, and gives the numbers as strings.
fn seconds_map(doc: &mut Doc, name: &'static str, types: &ResourceTypes, of: Option<&Resource>) {
    doc.open(name);
    let amounts = of.into_iter().flat_map(|seconds| types.types.iter().zip(seconds.0).enumerate());
    for (_, (kind, value)) in amounts.filter(|&(index, (_, value))| index <= VCORES || value != 0) {
        doc.open("entry").field("key", &kind.name).field("value", format_args!("{value}")).close();
    }
    doc.close();
}

fn requests(doc: &mut Doc, types: &ResourceTypes, requests: &[OpenRequest]) {
    let mut sorted = Vec::from_iter(requests);
    sorted.sort_unstable_by_key(|request| (request.key, request.place.as_deref()));
    doc.list("resourceRequests", sorted, |doc, request| {
        // A SchedulingRequest has a constraint and tags in place of a place and a label.
        let (wishes, is_plain) = (request.wishes.as_deref(), request.wishes.is_none());
        doc.field("priority", request.key.priority)
            .field("allocationRequestId", request.key.request_id)
            .field("resourceName", is_plain.then(|| request.place.as_deref().unwrap_or("*")))
            .resource("capability", types, &request.size)
            .field("numContainers", request.count)
            .field("relaxLocality", request.relax_locality && is_plain)
            .field("nodeLabelExpression", is_plain.then_some(&request.label))
            .object("executionTypeRequest", |doc| {
                doc.field("executionType", "GUARANTEED").field("enforceExecutionType", false);
            });
        if let Some(wishes) = wishes {
            let constraint = Some(&wishes.constraint).filter(|it| !it.clauses().is_empty());
            doc.field("placementConstraint", constraint.map(ToString::to_string))
                .values("allocationTags", wishes.tags.iter());
        }
    });
}

fn log_status(settings: &Settings, report: &ApplicationReport) -> Option<&'static str> {
    let is_enabled = settings.applications.log_aggregation.enabled;
    let without_attempt = if is_enabled { LogStatus::NotStarted } else { LogStatus::Disabled };
    report.is_viewable.then_some(match report.log_status.unwrap_or(without_attempt) {
        LogStatus::Disabled => "DISABLED",
        LogStatus::NotStarted => "NOT_START",
        LogStatus::Running => "RUNNING",
        LogStatus::RunningWithFailure => "RUNNING_WITH_FAILURE",
        LogStatus::Succeeded => "SUCCEEDED",
        LogStatus::Failed => "FAILED",
        LogStatus::TimedOut => "TIME_OUT",
    })
}
