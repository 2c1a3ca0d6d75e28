//! Traffic in one line each.

use std::fmt::{self, Display, Formatter};

use ryarn_cluster::{Allocate, Allocation, Caller, Completion, HeartbeatReply, Reply, Request};

use crate::Traffic;

impl Display for Traffic<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { configuration } => {
                write!(f, "STARTED with configuration {configuration}")
            }
            Self::Crashed => f.write_str("CRASHED"),
            Self::Asked { request } => write_request(f, request),
            Self::Answered { caller, request, result } => {
                if let Caller::Master { attempt, .. } = caller {
                    write!(f, "{attempt} ")?;
                }
                write_request(f, request)?;
                f.write_str(" ->")?;
                match result {
                    Ok(reply) => write_reply(f, reply),
                    Err(refusal) => write!(f, " refused: {refusal}"),
                }
            }
            Self::Launch(launch) => {
                write!(
                    f,
                    "launch {} on {}",
                    launch.am.container.id, launch.am.container.node.id.host
                )
            }
            Self::LaunchFailed(attempt) => write!(f, "the launch of {attempt} failed"),
            Self::Stop(id) => write!(f, "stop {id}"),
        }
    }
}

fn write_request(f: &mut Formatter<'_>, request: &Request) -> fmt::Result {
    let health = |is_healthy| if is_healthy { "" } else { " unhealthy" };
    match request {
        Request::RegisterNode(call) => {
            write!(f, "{} registers{}", call.address.id.host, health(call.health.is_healthy))?;
            list(f, "applications", &call.applications)?;
            list(f, "running", call.running.iter().map(|container| container.id))?;
            list(f, "ended", call.completed.iter().map(end))
        }
        Request::Heartbeat(beat) => {
            write!(
                f,
                "{} beats #{}{}",
                beat.node.host,
                beat.response_id,
                health(beat.health.is_healthy)
            )?;
            list(f, "running", beat.running.ids())?;
            list(f, "ended", beat.completed.iter().map(end))
        }
        Request::Allocate(Allocate { response_id, asks, requests, updates, releases, .. }) => {
            write!(f, "allocate #{response_id}")?;
            let asks = asks.iter().map(|ask| {
                let place = ask.place.as_deref().unwrap_or("*");
                format!("p{}:{place}:{}x{}MB", ask.key.priority, ask.count, ask.size.memory_mb())
            });
            list(f, "asks", asks)?;
            list(
                f,
                "apart",
                requests.iter().map(|it| format!("p{}:{}", it.key.priority, it.count)),
            )?;
            list(f, "updates", updates.iter().map(|it| format!("{}:{:?}", it.id, it.kind)))?;
            list(f, "releases", releases)
        }
        Request::Submit(call) => {
            write!(f, "submit {} (job {})", call.submission.id, call.submission.name)
        }
        Request::GetApplication(call) => write!(f, "report of {}", call.id),
        Request::RefreshQueues(_) => f.write_str("refresh"),
        Request::RegisterMaster(_) => f.write_str("registers"),
        Request::FinishMaster(_) => f.write_str("finishes"),
        request => write!(f, "{request:?}"),
    }
}

fn write_reply(f: &mut Formatter<'_>, reply: &Reply) -> fmt::Result {
    match reply {
        Reply::Heartbeat(HeartbeatReply::Normal(reply)) => {
            write!(f, " #{}", reply.response_id)?;
            let Some(orders) = &reply.orders else { return Ok(()) };
            list(f, "kill", &orders.kill_containers)?;
            list(f, "forget", &orders.forget_containers)?;
            list(f, "finish", &orders.finish_applications)
        }
        Reply::Heartbeat(HeartbeatReply::Resync { reason }) => write!(f, " resync: {reason}"),
        Reply::Allocation(allocation) => {
            let Allocation { response_id, grants, completed, .. } = &**allocation;
            write!(f, " #{response_id}")?;
            let grants = grants.containers.iter().map(|grant| {
                format!("{}@{}:p{}", grant.id, grant.node.id.host, grant.key.priority)
            });
            list(f, "granted", grants)?;
            let updated = allocation.updates.iter().flat_map(|answers| &answers.updated);
            list(f, "updated", updated.map(|it| format!("{}:{:?}", it.container.id, it.kind)))?;
            list(f, "ended", completed.iter().map(end))
        }
        Reply::Application(report) => {
            write!(f, " {:?} in {} {:?}", report.state, report.queue, report.diagnostics)
        }
        Reply::Queue(Some(queue)) => {
            let [used, reserved] =
                [queue.usage.used, queue.usage.reserved].map(|amount| amount.memory_mb());
            write!(f, " {used} MB used, {reserved} MB reserved")
        }
        Reply::Agreements(Some(books)) => {
            let standings = books.agreements.iter().map(|report| {
                let it = &report.agreement;
                format!("{}:{}:{:?}", it.id, it.state.name(), it.booking)
            });
            list(f, "agreements", standings)
        }
        _ => f.write_str(" ok"),
    }
}

fn end(completion: &Completion) -> String {
    format!("{}={}", completion.id, completion.exit_status)
}

/// Writes nothing for an empty list.
fn list(f: &mut Formatter<'_>, name: &str, items: impl IntoIterator<Item: Display>) -> fmt::Result {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { Ok(()) } else { write!(f, " {name} [{}]", items.join(" ")) }
}
