//! The activities routes. Stock records what heartbeats did, for a later call to fetch. Here the
//! same shapes hold why applications wait, worked out at once and under any scheduler.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ryarn_cluster::{
    ListNodes, ListWaiting, NodeId, NodeReport, NodeState, WaitReason, WaitingApplication,
};
use ryarn_server::{Rules, wall_ms};

use crate::rest::{Doc, Reply, Rest, RestError, Root, Stream, ids};

const DEFAULT_BULK: usize = 10;
const MOST_BULK: usize = 500;
const NO_NODES: &str = "there is no running node";

/// `/scheduler/activities`: who waits for the partition of a node.
pub async fn of_node(rest: Rest) -> Reply {
    let (name, root) = (rest.parameter("nodeId"), Root::Wrapped("activities"));
    let is_named = |id: &NodeId| name.is_none_or(|name| id.host == name || id.to_string() == name);
    let node = running_nodes(&rest, 1, is_named).await?.pop();
    let missing = if name.is_some() { "no running node has this id" } else { NO_NODES };
    match check_grouping(&rest).and(node.ok_or(missing)) {
        Ok(node) => {
            let waiting = waiting_for(&rest, &node).await?;
            Ok(rest.format.reply(root, |doc| node_activities(doc, &node, &waiting)))
        }
        Err(fault) => Ok(rest.format.reply(root, |doc| {
            doc.field("nodeId", name).field("diagnostic", fault);
        })),
    }
}

/// `/scheduler/bulk-activities`: the same for several nodes.
pub async fn of_nodes(rest: Rest) -> Reply {
    check_grouping(&rest).map_err(RestError::bad_request)?;
    let count = rest.number::<i32>("activitiesCount")?.filter(|&count| count > 0);
    let count = count.map_or(DEFAULT_BULK, |count| MOST_BULK.min(count as usize));
    let (format, nodes) = (rest.format, running_nodes(&rest, count, |_| true).await?);
    if nodes.is_empty() {
        return Err(RestError::bad_request(NO_NODES));
    }
    let fill = async move |mut out: Stream| {
        let mut by_label = BTreeMap::new();
        for node in &nodes {
            if !by_label.contains_key(&node.label) {
                by_label.insert(node.label.clone(), waiting_for(&rest, node).await?);
            }
            node_activities(out.doc.open_item("activities"), node, &by_label[&node.label]);
            out.doc.close();
            out.flush().await?;
        }
        Ok(out)
    };
    format.stream(Root::Wrapped("bulkActivities"), fill).await
}

/// `/scheduler/app-activities/{app}`. As on stock, a fault is a diagnostic in a reply of 200.
pub async fn of_application(rest: Rest) -> Reply {
    let found = find_waiting(&rest).await?;
    Ok(rest.format.reply(Root::Wrapped("appActivities"), |doc| {
        doc.field("applicationId", rest.path("app"));
        match found {
            Ok(waiting) => doc.list("allocations", [waiting], app_allocation),
            Err(diagnostic) => now(doc.field("diagnostic", diagnostic)),
        };
    }))
}

/// The inner error is the diagnostic that is shown instead.
async fn find_waiting(rest: &Rest) -> Result<Result<WaitingApplication, String>, RestError> {
    let (priorities, request_ids) = match wanted_requests(rest) {
        Ok(wanted) => wanted,
        Err(fault) => return Ok(Err(fault)),
    };
    let answer = match ids::application(rest.path("app")) {
        Ok(id) => rest.ask(Rules::Applications, ListWaiting::Application(id)).await,
        Err(error) => return Ok(Err(error.message)),
    };
    let mut waiting = match answer.map_err(RestError::from) {
        Ok(waiting) => waiting,
        Err(error) if error.status.is_client_error() => return Ok(Err(error.message)),
        Err(error) => return Err(error),
    };
    for application in &mut waiting {
        application.reasons.retain(|WaitReason { request, .. }| {
            request.is_none_or(|key| {
                (priorities.is_empty() || priorities.contains(&key.priority))
                    && (request_ids.is_empty() || request_ids.contains(&key.request_id))
            })
        });
    }
    Ok(waiting.pop().ok_or_else(|| "the application waits for nothing".into()))
}

/// The priorities and request ids that are asked about. The other parameters are only checked:
/// there is one explanation, of the present.
fn wanted_requests(rest: &Rest) -> Result<(BTreeSet<i32>, BTreeSet<i64>), String> {
    fn numbers<T: FromStr + Ord>(rest: &Rest, name: &str) -> Result<BTreeSet<T>, String> {
        let numbers = rest.items(name).into_iter().map(str::parse);
        numbers.collect::<Result<_, _>>().map_err(|_| format!("{name} must be whole numbers"))
    }
    check_grouping(rest)?;
    let is_action = |name: &str| ["get", "refresh"].contains(&&*name.to_lowercase());
    if !rest.items("actions").into_iter().all(is_action) {
        return Err("actions must be get or refresh".into());
    }
    if numbers::<i32>(rest, "limit")?.first().is_some_and(|&limit| limit <= 0) {
        return Err("limit must be greater than 0".into());
    }
    Ok((numbers(rest, "requestPriorities")?, numbers(rest, "allocationRequestIds")?))
}

fn check_grouping(rest: &Rest) -> Result<(), &'static str> {
    match rest.parameter("groupBy") {
        Some(name) if !name.eq_ignore_ascii_case("diagnostic") => Err("groupBy must be diagnostic"),
        _ => Ok(()),
    }
}

/// The first `count` that `is_wanted` takes.
async fn running_nodes(
    rest: &Rest,
    count: usize,
    is_wanted: impl Fn(&NodeId) -> bool,
) -> Result<Vec<NodeReport>, RestError> {
    let (mut call, mut nodes) =
        (ListNodes { states: vec![NodeState::Running], from: None }, vec![]);
    loop {
        let page = rest.ask(Rules::None, call.clone()).await?;
        let room = count - nodes.len();
        nodes.extend(page.rows.into_iter().filter(|node| is_wanted(&node.address.id)).take(room));
        call.from = page.next;
        if page.next.is_none() || nodes.len() == count {
            return Ok(nodes);
        }
    }
}

/// With those of one queue, and the queues of one parent, side by side.
async fn waiting_for(rest: &Rest, node: &NodeReport) -> Result<Vec<WaitingApplication>, RestError> {
    let call = ListWaiting::Partition(node.label.clone().unwrap_or_default());
    let mut waiting = rest.ask(Rules::Applications, call).await?;
    waiting.sort_by(|a, b| a.queue.split('.').cmp(b.queue.split('.')).then(a.id.cmp(&b.id)));
    Ok(waiting)
}

fn node_activities(doc: &mut Doc, node: &NodeReport, waiting: &[WaitingApplication]) {
    now(doc.field("nodeId", &node.address.address))
        .open_item("allocations")
        .field("partition", node.label.as_deref().unwrap_or_default())
        .field("finalAllocationState", "SKIPPED")
        .object("root", |doc| queue_activities(doc, "root", waiting))
        .close();
}

/// `waiting` are in the queue at `path`, or below it.
fn queue_activities(doc: &mut Doc, path: &str, waiting: &[WaitingApplication]) {
    fn child<'a>(parent: &str, application: &'a WaitingApplication) -> &'a str {
        let ends = application.queue.match_indices('.').map(|(end, _)| end);
        let end = ends.filter(|&end| end > parent.len()).min();
        &application.queue[..end.unwrap_or(application.queue.len())]
    }
    doc.field("name", path).field("allocationState", "SKIPPED");
    if waiting.is_empty() {
        doc.field("diagnostic", "no application waits for this partition");
    }
    for group in waiting.chunk_by(|a, b| child(path, a) == child(path, b)) {
        match child(path, &group[0]) {
            leaf if leaf == path => doc.list("children", group, |doc, application| {
                doc.field("name", application.id).field("appPriority", application.priority);
                reasons(doc, application, true);
            }),
            child => doc.list("children", [group], |doc, it| queue_activities(doc, child, it)),
        };
    }
}

fn app_allocation(doc: &mut Doc, application: WaitingApplication) {
    now(doc)
        .field("queueName", application.queue.rsplit('.').next())
        .field("appPriority", application.priority);
    reasons(doc, &application, false);
}

/// An application's state, with the reason for all of it or a child for each request.
fn reasons(doc: &mut Doc, application: &WaitingApplication, names_requests: bool) {
    let state = |is_limit| if is_limit { "REJECTED" } else { "SKIPPED" };
    let reasons = &application.reasons;
    let whole = reasons.iter().find(|reason| reason.request.is_none());
    doc.field("allocationState", state(reasons.iter().any(|reason| reason.is_limit)))
        .field("diagnostic", whole.map(|reason| &reason.text));
    let requests = reasons.iter().filter_map(|reason| Some((reason.request?, reason)));
    doc.list("children", requests, |doc, (key, reason)| {
        if names_requests {
            doc.field("name", format_args!("request_{}_{}", key.priority, key.request_id));
        }
        doc.field("requestPriority", key.priority)
            .field("allocationRequestId", key.request_id)
            .field("allocationState", state(reason.is_limit))
            .field("diagnostic", &reason.text);
    });
}

/// As a number, and as Java prints a date.
fn now(doc: &mut Doc) -> &mut Doc {
    let now_ms = wall_ms();
    let time = Timestamp::from_millisecond(now_ms as i64).unwrap_or_default();
    let date = time.to_zoned(TimeZone::system()).strftime("%a %b %d %H:%M:%S %Z %Y").to_string();
    doc.field("timestamp", now_ms).field("dateTime", date)
}
