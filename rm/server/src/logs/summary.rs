//! YARN's line for each application that has ended: `key=value` fields apart by commas.

use std::fmt::{Debug, Display, Write};

use ryarn_cluster::{Resource, Summary};
use ryarn_conf::{ResourceTypes, VCORES};
use tracing::info;

use super::{SUMMARY, push_escaped};

/// What log collectors know these lines by.
const LOGGER: &str = "resourcemanager.RMAppManager$ApplicationSummary: ";

pub fn write(summary: &Summary) {
    info!(target: SUMMARY, "{LOGGER}{}", line(summary));
}

fn line(summary: &Summary) -> String {
    let Summary { submission, resource_seconds: used, preempted, resource_types: types, .. } =
        summary;
    let constant = |value: &dyn Debug| format!("{value:?}").to_uppercase();
    let fields: [(&str, &dyn Display); 26] = [
        ("appId", &submission.id),
        ("name", &submission.name),
        ("user", &submission.user),
        ("queue", &summary.queue),
        ("state", &constant(&summary.state)),
        ("trackingUrl", &summary.tracking_url.as_deref().unwrap_or("N/A")),
        ("appMasterHost", &summary.am_host.as_deref().unwrap_or("N/A")),
        ("submitTime", &summary.start_ms),
        ("startTime", &summary.start_ms),
        ("launchTime", &summary.launch_ms),
        ("finishTime", &summary.finish_ms),
        ("finalStatus", &constant(&summary.final_status)),
        ("memorySeconds", &used.memory_mb()),
        ("vcoreSeconds", &used.vcores()),
        ("preemptedMemorySeconds", &preempted.resource_seconds.memory_mb()),
        ("preemptedVcoreSeconds", &preempted.resource_seconds.vcores()),
        ("preemptedAMContainers", &preempted.ams),
        ("preemptedNonAMContainers", &preempted.containers),
        ("preemptedResources", &types.format(preempted.resources)),
        ("applicationType", &submission.kind),
        ("resourceSeconds", &seconds(types, used)),
        ("preemptedResourceSeconds", &seconds(types, &preempted.resource_seconds)),
        ("applicationTags", &Vec::from_iter(submission.tags.iter().map(String::as_str)).join(",")),
        ("applicationNodeLabel", &submission.label.as_deref().unwrap_or_default()),
        ("diagnostics", &summary.diagnostics),
        ("totalAllocatedContainers", &summary.containers_granted),
    ];
    let mut line = String::new();
    for (key, value) in fields {
        line.extend([if line.is_empty() { "" } else { "," }, key, "="]);
        push_escaped(&mut line, &value.to_string(), ",=");
    }
    line
}

fn seconds(types: &ResourceTypes, seconds: &Resource) -> String {
    let mut text =
        format!("{} MB-seconds, {} vcore-seconds", seconds.memory_mb(), seconds.vcores());
    for (kind, amount) in types.types.iter().zip(seconds.0).skip(VCORES + 1) {
        if amount != 0 {
            let _ = write!(text, ", {amount} {}-{}seconds", kind.name, kind.units);
        }
    }
    text
}
