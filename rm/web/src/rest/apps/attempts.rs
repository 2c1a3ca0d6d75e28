//! An application's attempts, and their containers.

use std::sync::Arc;

use ryarn_cluster::{
    AttemptDetails, AttemptId, AttemptReport, AttemptState, ContainerReport, GetAttempt,
    GetContainer, ListAttemptDetails, ListContainers,
};
use ryarn_server::Rules;
use ryarn_server::wire::{Wire, path_segment};

use super::row::elapsed_ms;
use crate::rest::{Doc, Reply, Rest, RestError, Root, Stream, ids};

const NOT_AVAILABLE: &str = "N/A";

/// `/apps/{app}/appattempts`.
pub async fn all(rest: Rest) -> Reply {
    let application = ids::application(rest.path("app"))?;
    let details = rest.ask(Rules::Applications, ListAttemptDetails { application }).await?;
    Ok(rest.format.reply(Root::Wrapped("appAttempts"), |doc| {
        doc.list("appAttempt", &details.attempts, |doc, attempt| {
            listed_attempt(doc, &rest.serving.wire, &details, attempt);
        });
    }))
}

/// `/apps/{app}/appattempts/{attempt}`, whose fields are not those of the list.
pub async fn one(rest: Rest) -> Reply {
    let reports = rest.ask(Rules::Applications, GetAttempt { id: attempt_id(&rest)? }).await?;
    Ok(rest.format.reply(Root::Strings("appAttempt"), |doc| {
        reports.iter().for_each(|report| attempt(doc, report));
    }))
}

/// `/apps/{app}/appattempts/{attempt}/containers`.
pub async fn containers(rest: Rest) -> Reply {
    let (format, mut call) =
        (rest.format, ListContainers { attempt: attempt_id(&rest)?, from: None });
    let fill = async move |mut out: Stream| loop {
        let page = rest.ask(Rules::Applications, call.clone()).await?;
        for report in &page.rows {
            write_container(out.doc.open_item("container"), &rest.serving.wire, report);
            out.doc.close();
            out.flush().await?;
        }
        call.from = page.next;
        if page.next.is_none() {
            return Ok(out);
        }
    };
    format.stream(Root::Strings("containers"), fill).await
}

/// `/apps/{app}/appattempts/{attempt}/containers/{container}`.
pub async fn container(rest: Rest) -> Reply {
    let id = ids::container(rest.path("container"))?;
    let attempt = attempt_id(&rest)?;
    if id.attempt() != attempt {
        return Err(RestError::not_found(format!("{id} is not a container of {attempt}")));
    }
    let page = rest.ask(Rules::Applications, GetContainer { id }).await?;
    Ok(rest.format.reply(Root::Strings("container"), |doc| {
        page.rows.iter().for_each(|report| write_container(doc, &rest.serving.wire, report));
    }))
}

fn attempt_id(rest: &Rest) -> Result<AttemptId, RestError> {
    let application = ids::application(rest.path("app"))?;
    let id = ids::attempt(rest.path("attempt"))?;
    if id.application != application {
        return Err(RestError::not_found(format!("{id} is not an attempt of {application}")));
    }
    Ok(id)
}

fn listed_attempt(doc: &mut Doc, wire: &Wire, details: &AttemptDetails, attempt: &AttemptReport) {
    let am = attempt.am_container.zip(attempt.am_node.as_deref());
    let has_ended = matches!(
        attempt.state,
        AttemptState::Finished | AttemptState::Failed | AttemptState::Killed
    );
    let log_server = wire.settings.rest.log_server_url.as_ref().filter(|_| has_ended);
    let logs = am.map(|(id, node)| match log_server {
        Some(url) => format!("{url}/{}/{id}/{id}/{}", node.address, path_segment(&details.user)),
        None => wire.log_url(node, id, &details.user),
    });
    let places = |places: &[Arc<str>]| {
        let mut places = if has_ended || am.is_none() { Vec::new() } else { places.to_vec() };
        places.sort_unstable();
        places.join(", ")
    };
    doc.field("id", attempt.id.number)
        .field("startTime", attempt.start_ms)
        .field("finishedTime", attempt.finish_ms)
        .field("containerId", am.map(|(id, _)| id.to_string()).unwrap_or_default())
        .field("nodeHttpAddress", am.map_or("", |(_, node)| &node.http_address))
        .field("nodeId", am.map_or("", |(_, node)| &node.address))
        .field("logsLink", logs.unwrap_or_default())
        .field("blacklistedNodes", places(&details.blacklist))
        .field("nodesBlacklistedBySystem", am.map(|_| places(&details.avoided)))
        .field("appAttemptId", attempt.id)
        // Stock's JSON for the ports that a Docker container exposes, of which none are known.
        .field("exportPorts", am.map_or("", |_| "null"))
        .field("appAttemptState", state_name(attempt.state));
}

fn attempt(doc: &mut Doc, report: &AttemptReport) {
    let address = report.rpc_address.as_ref();
    let [url, original_url] = [&report.tracking_url, &report.original_tracking_url]
        .map(|url| url.as_deref().unwrap_or(NOT_AVAILABLE));
    doc.field("appAttemptId", report.id)
        .field("host", address.map_or(NOT_AVAILABLE, |(host, _)| host))
        .field("rpcPort", address.map_or(-1, |&(_, port)| port))
        .field("trackingUrl", url)
        .field("originalTrackingUrl", original_url)
        .field("diagnosticsInfo", &report.diagnostics)
        .field("appAttemptState", state_name(report.state))
        .field("amContainerId", report.am_container)
        .field("startedTime", report.start_ms)
        .field("finishedTime", report.finish_ms);
}

/// Only live containers are known.
fn write_container(
    doc: &mut Doc,
    wire: &Wire,
    ContainerReport { container, user }: &ContainerReport,
) {
    let (node, size, scheme) = (&container.node, &container.size, wire.settings.addresses.scheme());
    doc.field("containerId", container.id)
        .field("allocatedMB", size.memory_mb())
        .field("allocatedVCores", size.vcores())
        .field("assignedNodeId", &node.address)
        .field("priority", container.key.priority)
        .field("startedTime", container.created_ms)
        .field("finishedTime", 0)
        .field("elapsedTime", elapsed_ms(container.created_ms, 0))
        .field("logUrl", wire.log_url(node, container.id, user))
        .field("containerExitStatus", 0)
        .field("containerState", "RUNNING")
        .field("nodeHttpAddress", format_args!("{scheme}{}", node.http_address))
        .field("nodeId", &node.address);
    let amounts = wire.settings.resource_types.types.iter().zip(size.0);
    doc.open("allocatedResources").list("entry", amounts, |doc, (kind, amount)| {
        doc.field("key", &kind.name).field("value", amount);
    });
    doc.close().field("exposedPorts", "");
}

fn state_name(state: AttemptState) -> &'static str {
    match state {
        AttemptState::Scheduled => "SCHEDULED",
        AttemptState::AllocatedSaving => "ALLOCATED_SAVING",
        AttemptState::Allocated => "ALLOCATED",
        AttemptState::Launched => "LAUNCHED",
        AttemptState::Running => "RUNNING",
        AttemptState::Finishing => "FINISHING",
        AttemptState::Finished => "FINISHED",
        AttemptState::Failed => "FAILED",
        AttemptState::Killed => "KILLED",
    }
}
