//! The scheduler and its queues.

pub(super) mod activities;
mod capacity;
mod capacity_shares;
mod fair;
pub(super) mod logs;

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::State;
use hadoop_proto::ipc::server::Caller;
use ryarn_cluster::{
    CheckQueueAccess, DescribeQueues, GetSchedulerReport, QueueDescription, Right, SchedulerReport,
};
use ryarn_conf::{SchedulerKind, Settings};
use ryarn_server::Rules;

use super::{Doc, Reply, Rest, RestError, Root, Stream};
use crate::Site;

/// The most queues that are asked for in one call.
const QUEUES_A_CALL: usize = 32;

/// What every queue of one reply is written with.
struct Scene<'a> {
    settings: &'a Settings,
    scheduler: &'a SchedulerReport,
}

/// The children of a queue that is open, which are still to be written.
#[derive(Default)]
struct Siblings {
    unasked: VecDeque<Arc<str>>,
    described: VecDeque<QueueDescription>,
}

/// `/scheduler`. The tree is read a few queues at a time, as it is written.
pub(super) async fn tree(rest: Rest) -> Reply {
    let format = rest.format;
    let fill = async move |mut out: Stream| {
        let scheduler = rest.ask(Rules::None, GetSchedulerReport).await?;
        let scene = Scene { settings: &rest.serving.wire.settings, scheduler: &scheduler };
        out.doc.open("schedulerInfo");
        match scene.settings.scheduler.kind {
            SchedulerKind::Fifo => fifo(&mut out.doc, &scheduler),
            _ => write_queues(&rest, &scene, &mut out).await?,
        }
        Ok(out)
    };
    format.stream(Root::Wrapped("scheduler"), fill).await
}

/// `/scheduler-overview`.
pub(super) async fn overview(State(site): State<Site>, rest: Rest) -> Reply {
    let (report, types) = (rest.ask(Rules::None, GetSchedulerReport).await?, rest.types());
    let name = match rest.serving.wire.settings.scheduler.kind {
        SchedulerKind::Capacity => "Capacity Scheduler",
        SchedulerKind::Fair => "Fair Scheduler",
        SchedulerKind::Fifo => "Fifo Scheduler",
    };
    let mut kinds = Vec::from_iter(types.types.iter().map(|kind| match kind.units.as_str() {
        "" => kind.name.clone(),
        units => format!("{} (unit={units})", kind.name),
    }));
    kinds.sort_by_key(|kind| kind.to_lowercase());
    Ok(rest.format.reply(Root::Strings("scheduler"), |doc| {
        doc.field("schedulerType", name)
            .field("schedulingResourceType", kinds.join(","))
            .resource("minimumAllocation", types, &report.minimum_allocation)
            .resource("maximumAllocation", types, &report.maximum_allocation)
            .field("applicationPriority", report.highest_priority)
            .field("schedulerBusy", site.stages.borrow().vitals.busy_percent())
            .field("rmDispatcherEventQueueSize", rest.serving.core.waiting_calls())
            // The scheduler has no queue of its own.
            .field("schedulerDispatcherEventQueueSize", 0);
    }))
}

/// `/queues/{queue}/access`.
pub(super) async fn access(rest: Rest) -> Reply {
    let name = rest.text("user").ok_or_else(|| RestError::illegal_argument("no user is named"))?;
    let (queue, kind) = (rest.path("queue"), rest.parameter("queue-acl-type"));
    let kind = kind.unwrap_or("SUBMIT_APPLICATIONS");
    let right = match kind {
        "SUBMIT_APPLICATIONS" => Right::Submit,
        "ADMINISTER_QUEUE" => Right::Administer,
        _ => {
            let fault = "queue-acl-type must be SUBMIT_APPLICATIONS or ADMINISTER_QUEUE";
            return Err(RestError::bad_request(fault));
        }
    };
    let subject = Caller { user: name.into(), real_user: None, ..rest.caller.clone() };
    let user = rest.users.principal_of(&subject, Rules::Queues).await?;
    let call = CheckQueueAccess { queue: queue.into(), user, right };
    let is_allowed = rest.ask(Rules::Queues, call).await?;
    let refusal = format!("no ACL for {kind} on {queue} or a queue above it admits {name}");
    Ok(rest.format.reply(Root::Strings("rmQueueAclInfo"), |doc| {
        doc.field("allowed", is_allowed)
            .field("user", name)
            .field("diagnostics", if is_allowed { "" } else { &refusal });
    }))
}

/// Each queue's own members, and then its children.
async fn write_queues(rest: &Rest, scene: &Scene<'_>, out: &mut Stream) -> Result<(), RestError> {
    let is_fair = scene.settings.scheduler.kind == SchedulerKind::Fair;
    let mut path = vec![Siblings { unasked: ["root".into()].into(), ..Siblings::default() }];
    while let Some(siblings) = path.last_mut() {
        let Some(mut queue) = siblings.next(rest).await? else {
            path.pop();
            // The list of children, and their parent. The reply's end closes the root.
            if path.len() > 1 {
                out.doc.close().close();
            }
            continue;
        };
        let (doc, is_root) = (&mut out.doc, path.len() == 1);
        match (is_fair, is_root) {
            (true, true) => fair::queue(doc.kind("fairScheduler").open("rootQueue"), scene, &queue),
            (true, false) => fair::queue(doc.open_item("queue"), scene, &queue),
            (false, true) => capacity::root(doc.kind("capacityScheduler"), scene, &queue),
            (false, false) => capacity::queue(doc.open_item("queue"), scene, &queue),
        }
        if queue.is_leaf || is_fair && queue.children.is_empty() {
            doc.close();
        } else {
            doc.open(if is_fair { "childQueues" } else { "queues" });
            // Stock's Capacity Scheduler lists the leaves first.
            queue.children.sort_by_key(|&(_, is_leaf)| !is_fair && !is_leaf);
            let unasked = queue.children.into_iter().map(|(path, _)| path).collect();
            path.push(Siblings { unasked, ..Siblings::default() });
        }
        out.flush().await?;
    }
    Ok(())
}

impl Siblings {
    /// A queue that has been removed meanwhile is passed over.
    async fn next(&mut self, rest: &Rest) -> Result<Option<QueueDescription>, RestError> {
        while self.described.is_empty() && !self.unasked.is_empty() {
            let paths = self.unasked.iter().take(QUEUES_A_CALL).cloned().collect();
            let answers = rest.ask(Rules::None, DescribeQueues { paths }).await?;
            self.unasked.drain(..answers.len());
            self.described.extend(answers.into_iter().flatten());
        }
        Ok(self.described.pop_front())
    }
}

/// Its capacities are fractions, and its amounts are memory.
fn fifo(doc: &mut Doc, report: &SchedulerReport) {
    let (used_mb, total_mb) = (report.usage.used.memory_mb(), report.total.memory_mb());
    doc.kind("fifoScheduler")
        .field("capacity", 1.0)
        .field("usedCapacity", used_mb as f32 / total_mb as f32)
        .field("qstate", "RUNNING")
        .field("minQueueMemoryCapacity", report.minimum_allocation.memory_mb())
        .field("maxQueueMemoryCapacity", report.maximum_allocation.memory_mb())
        .field("numNodes", report.nodes)
        .field("usedNodeCapacity", used_mb)
        .field("availNodeCapacity", total_mb - used_mb)
        .field("totalNodeCapacity", total_mb)
        .field("numContainers", report.usage.containers);
}
