//! The answers to the web pages' questions.

use std::sync::Arc;

use ryarn_conf::{Principal, SchedulerKind};
use ryarn_scheduler::{AppKey, Key, NodeKey, PartitionKey, QueueKey};

use super::PAGE_ROWS;
use crate::access::Access;
use crate::apps::{Application, grant_of};
use crate::nodes::Node;
use crate::{
    Activity, ApplicationId, ApplicationRow, ApplicationView, CallError, Cluster, GetQueueTree,
    NodeId, NodeRow, NodeState, NodeView, Page, QueueDetails, QueueRow, Resource, Usage,
};

/// The most light rows that one turn of the loop makes.
const SCANNED_ROWS: usize = 4 * PAGE_ROWS;

impl Cluster {
    pub(crate) fn scan_applications(
        &self,
        user: &Principal,
        from: Option<ApplicationId>,
    ) -> Page<ApplicationRow, ApplicationId> {
        let rest = match from {
            Some(from) => self.apps.all.range(from..),
            None => self.apps.all.range(..),
        };
        scan(rest.map(|(&id, it)| (id, it)), |id, it| self.application_row(user, id, it))
    }

    pub(crate) fn scan_live_applications(
        &self,
        user: &Principal,
        from: Option<usize>,
    ) -> Page<ApplicationRow, usize> {
        let rest = self.scheduler.ledger().apps.iter_from(from.unwrap_or(0));
        scan(rest.map(|(key, app)| (key.index(), app.id)), |_, id| {
            self.application_row(user, id, &self.apps.all[&id])
        })
    }

    pub(crate) fn inspect_application(
        &self,
        user: &Principal,
        id: ApplicationId,
    ) -> Result<ApplicationView, CallError> {
        let application = self.apps.find(id)?;
        let row = self.application_row(user, id, application);
        let app = self.apps.live.get(&id).filter(|_| row.is_viewable);
        let ams = application.attempts.iter().map(|attempt| attempt.am.clone());
        let attempts = if row.is_viewable { self.list_attempts(id)? } else { Vec::new() };
        Ok(ApplicationView {
            report: self.get_application(user, id)?,
            why: app.and_then(|&app| self.why_waiting(app)),
            attempts: attempts.into_iter().zip(ams).collect(),
            may_modify: self.has_access(user, application, Access::Modify),
            row,
        })
    }

    pub(crate) fn scan_nodes(&self, from: Option<usize>) -> Page<NodeRow, usize> {
        let rest = self.nodes.table.iter_from(from.unwrap_or(0));
        scan(rest.map(|(key, node)| (key.index(), node)), |index, node| {
            self.node_row(NodeKey::from_index(index), node)
        })
    }

    pub(crate) fn inspect_node(&self, user: &Principal, id: &NodeId) -> Option<NodeView> {
        let &key = self.nodes.by_id.get(id)?;
        let containers = self.scheduler.ledger().containers_on(key).take(PAGE_ROWS);
        let containers = containers.filter_map(|container| {
            let application = self.apps.find(container.id.application()).ok()?;
            self.has_access(user, application, Access::View)
                .then(|| (grant_of(container, &self.nodes), Arc::clone(&application.submission)))
        });
        let is_held = self.node_row(key, &self.nodes.table[key]).is_held;
        Some(NodeView { report: self.node_report(key)?, is_held, containers: containers.collect() })
    }

    /// Level by level, so that what is left out is the deepest.
    pub(crate) fn queue_tree(&self, call: &GetQueueTree) -> Option<Vec<QueueRow>> {
        let ledger = self.scheduler.ledger();
        let partition = ledger.find_partition(&call.label)?;
        let top = match &*call.top {
            "root" => QueueKey::ROOT,
            name => ledger.find_queue(name).ok()?,
        };
        let children = ledger.queues[top].children.iter().skip(call.skip);
        let mut queues = vec![(top, None)];
        queues.extend(children.take(GetQueueTree::CHILDREN).map(|&child| (child, Some(0))));
        let mut next = 1;
        while let Some(&(key, _)) = queues.get(next) {
            let children = &ledger.queues[key].children;
            if children.len() <= GetQueueTree::CHILDREN
                && queues.len() + children.len() <= PAGE_ROWS
            {
                queues.extend(children.iter().map(|&child| (child, Some(next))));
            }
            next += 1;
        }
        let row = |(key, parent)| self.queue_row(key, parent, partition);
        Some(queues.into_iter().map(row).collect())
    }

    fn application_row(
        &self,
        user: &Principal,
        id: ApplicationId,
        application: &Application,
    ) -> ApplicationRow {
        let is_viewable = self.has_access(user, application, Access::View);
        let (app, end_ms) = match application.is_over() {
            true => (None, application.finish_ms),
            false => (self.apps.live.get(&id).filter(|_| is_viewable), self.clock.now.wall_ms),
        };
        ApplicationRow {
            id,
            submission: Arc::clone(&application.submission),
            queue: Arc::clone(&application.queue),
            state: application.state,
            final_status: application.final_status(),
            start_ms: application.submit_ms,
            elapsed_ms: end_ms.saturating_sub(application.submit_ms),
            is_viewable,
            activity: app.map(|&app| self.activity(app)).unwrap_or_default(),
        }
    }

    fn activity(&self, key: AppKey) -> Activity {
        let app = &self.scheduler.ledger().apps[key];
        let (used, accounts) = (app.used(), app.accounts.values());
        Activity {
            progress: self.apps.sessions[key].progress,
            containers: app.containers.len() as u64,
            pending_containers: accounts.map(|account| account.usage.pending_containers).sum(),
            memory_mb: used.memory_mb(),
            vcores: used.vcores(),
        }
    }

    fn node_row(&self, key: NodeKey, node: &Node) -> NodeRow {
        let ledger = self.scheduler.ledger();
        let (usable, total) = (ledger.nodes.get(key), node.capability);
        let used = usable.map_or(Resource::ZERO, |node| node.used);
        NodeRow {
            address: Arc::clone(&node.address),
            rack: Arc::clone(&node.rack),
            label: node.label.clone(),
            state: node.state,
            containers: usable.map_or(0, |node| node.containers.len()),
            used_mb: used.memory_mb(),
            total_mb: total.memory_mb(),
            used_vcores: used.vcores(),
            total_vcores: total.vcores(),
            load: ledger.calculator.used_fraction(&total, &(total - used)) as f32,
            is_held: node.state == NodeState::Running && usable.is_some_and(|node| node.is_held()),
        }
    }

    fn queue_row(&self, key: QueueKey, parent: Option<usize>, partition: PartitionKey) -> QueueRow {
        let ledger = self.scheduler.ledger();
        let queue = &ledger.queues[key];
        let share = &queue.accounts[partition].share;
        let has_fair_share = self.settings.scheduler.kind == SchedulerKind::Fair
            && partition == PartitionKey::DEFAULT;
        QueueRow {
            parent,
            path: Arc::clone(&queue.path),
            state: self.scheduler.queue_state(key),
            children: queue.children.len(),
            apps: queue.apps.clone(),
            guarantee: share.guarantee,
            maximum: share.maximum.min_each(ledger.partitions[partition].total),
            usage: Usage {
                used: ledger.granted(key, partition),
                ..queue.accounts[partition].usage.clone()
            },
            fair_share: match has_fair_share.then(|| self.scheduler.queue_details(key)) {
                Some(QueueDetails::Fair(details)) => Some(details.fair_share),
                _ => None,
            },
        }
    }
}

/// One turn's rows, from the start of `rest`.
fn scan<Cursor, Item, Row>(
    mut rest: impl Iterator<Item = (Cursor, Item)>,
    row: impl Fn(Cursor, Item) -> Row,
) -> Page<Row, Cursor> {
    let mut rows = Vec::with_capacity(SCANNED_ROWS);
    rows.extend(rest.by_ref().take(SCANNED_ROWS).map(|(cursor, item)| row(cursor, item)));
    Page { rows, next: rest.next().map(|(cursor, _)| cursor) }
}
