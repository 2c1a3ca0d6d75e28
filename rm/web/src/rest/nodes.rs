//! `/nodes`.

use ryarn_cluster::{
    GetNode, ListNodes, Machine, NodeAttribute, NodeId, NodeReport, NodeResize, NodeState,
    UpdateNodeResource,
};
use ryarn_conf::{MEMORY, ResourceTypes, VCORES};
use ryarn_server::Rules;

use super::{Doc, Element, Reply, Rest, RestError, Root, Stream, ids};
use crate::states::NODE_STATES;

/// `/nodes`, the inactive ones included.
pub(super) async fn all(rest: Rest) -> Reply {
    let named = rest.items("states").into_iter().map(state).collect::<Result<Vec<_>, _>>()?;
    let mut call = ListNodes { states: named.iter().flatten().copied().collect(), from: None };
    let (format, root) = (rest.format, Root::Wrapped("nodes"));
    if call.states.is_empty() && !named.is_empty() {
        return Ok(format.reply(root, |_| {}));
    }
    let fill = async move |mut out: Stream| loop {
        let page = rest.ask(Rules::None, call.clone()).await?;
        for report in &page.rows {
            write(out.doc.open_item("node"), rest.types(), report);
            out.doc.close();
            out.flush().await?;
        }
        call.from = page.next;
        if page.next.is_none() {
            return Ok(out);
        }
    };
    format.stream(root, fill).await
}

/// `/nodes/{node}`.
pub(super) async fn one(rest: Rest) -> Reply {
    let report = find(&rest, ids::node(rest.path("node"))?).await?;
    Ok(rest.format.reply(Root::Wrapped("node"), |doc| write(doc, rest.types(), &report)))
}

/// `POST /nodes/{node}/resource`. The body has memory and vcores; other types stay as they are.
pub(super) async fn resize(rest: Rest, body: Element) -> Reply {
    let node = ids::node(rest.path("node"))?;
    let mut total = find(&rest, node.clone()).await?.capability;
    body.required("resource")?;
    let (memory_mb, vcores) = body.resource("resource")?;
    (total[MEMORY], total[VCORES]) = (memory_mb, vcores.into());
    // As on stock, without a timeout what no longer fits is killed at once.
    let timeout_ms = body.number::<i32>("overCommitTimeout")?.unwrap_or(0);
    let resize = NodeResize { node, total, overcommit_timeout_ms: timeout_ms.try_into().ok() };
    rest.administer("updateNodeResource", UpdateNodeResource { nodes: vec![resize] }).await?;
    Ok(rest.format.reply(Root::Wrapped("resourceInfo"), |doc| doc.amounts(rest.types(), &total)))
}

async fn find(rest: &Rest, id: NodeId) -> Result<Box<NodeReport>, RestError> {
    let unknown = RestError::not_found(format!("there is no node {id}"));
    rest.ask(Rules::None, GetNode { id }).await?.ok_or(unknown)
}

fn state(name: &str) -> Result<Option<NodeState>, RestError> {
    let known = NODE_STATES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    known.map(|(_, state)| state).ok_or_else(|| {
        let all = NODE_STATES.map(|(name, _)| name).join(", ");
        RestError::illegal_argument(format!("{name:?} is not one of the states {all}"))
    })
}

fn write(doc: &mut Doc, types: &ResourceTypes, report: &NodeReport) {
    let (address, used) = (&report.address, &report.used);
    let state = NODE_STATES.iter().find(|(_, state)| *state == Some(report.state));
    let is_scheduled = report.state.holds_containers();
    let free = is_scheduled.then(|| report.capability - *used);
    doc.field("rack", &report.rack)
        .field("state", state.map(|(name, _)| name))
        .field("id", &address.address)
        .field("nodeHostName", &address.id.host)
        .field("nodeHTTPAddress", if report.state.is_active() { &address.http_address } else { "" })
        .field("lastHealthUpdate", report.health_checked_ms)
        .field("version", &report.version)
        .field("healthReport", &report.health_report)
        .field("numContainers", report.containers)
        .field("usedMemoryMB", used.memory_mb())
        .field("availMemoryMB", free.unwrap_or_default().memory_mb())
        .field("usedVirtualCores", used.vcores())
        .field("availableVirtualCores", free.unwrap_or_default().vcores());
    let (memory_percent, cpu_percent) = if is_scheduled { percentages(report) } else { (0.0, 0.0) };
    doc.field("memUtilization", memory_percent).field("cpuUtilization", cpu_percent);
    let queue = report.queue.unwrap_or_default();
    doc.field("numRunningOpportContainers", queue.running)
        .field("usedMemoryOpportGB", queue.memory_gb)
        .field("usedVirtualCoresOpport", queue.vcores)
        .field("numQueuedContainers", queue.queued)
        .values("nodeLabels", &report.label)
        .object("allocationTags", |doc| {
            doc.list("allocationTagInfo", &report.tags, |doc, (tag, count)| {
                doc.field("allocationTag", tag).field("allocationsCount", *count);
            });
        })
        .object("resourceUtilization", |doc| utilization(doc, report));
    if let Some(free) = &free {
        doc.resource("usedResource", types, used).resource("availableResource", types, free);
    }
    let attributes = report.attributes.as_deref().unwrap_or_default();
    doc.open("nodeAttributesInfo").list("nodeAttributeInfo", attributes, attribute).close();
    doc.resource("totalResource", types, &report.capability);
}

/// Of the machine's memory and cores. One that has not told them counts as its offer and one core.
fn percentages(report: &NodeReport) -> (f32, f32) {
    let measured = report.node_utilization.unwrap_or_default();
    let unknown = Machine { memory_mb: report.capability.memory_mb(), cores: 1 };
    let Machine { memory_mb, cores } = report.machine.unwrap_or(unknown);
    (
        measured.physical_memory_mb as f32 * 100.0 / memory_mb as f32,
        measured.vcores * 100.0 / cores as f32,
    )
}

fn utilization(doc: &mut Doc, report: &NodeReport) {
    let [node, containers] =
        [report.node_utilization, report.containers_utilization].map(Option::unwrap_or_default);
    doc.field("nodePhysicalMemoryMB", node.physical_memory_mb)
        .field("nodeVirtualMemoryMB", node.virtual_memory_mb)
        .field("nodeCPUUsage", f64::from(node.vcores))
        .field("aggregatedContainersPhysicalMemoryMB", containers.physical_memory_mb)
        .field("aggregatedContainersVirtualMemoryMB", containers.virtual_memory_mb)
        .field("containersCPUUsage", f64::from(containers.vcores));
}

fn attribute(doc: &mut Doc, attribute: &NodeAttribute) {
    doc.field("prefix", &attribute.prefix)
        .field("name", &attribute.name)
        .field("type", "STRING")
        .field("value", &attribute.value);
}
