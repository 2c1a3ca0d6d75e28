//! Reports on nodes and queues.

use std::sync::Arc;

use ryarn_conf::{Principal, SchedulerKind};
use ryarn_scheduler::{Key, NodeKey, PartitionKey, QueueKey, Right};

use super::PAGE_ROWS;
use crate::{
    Cluster, GetQueue, Hold, ListNodes, NodeReport, Page, QueueReport, QueueRights, Resource, Usage,
};

impl Cluster {
    pub(crate) fn list_nodes(&self, call: &ListNodes) -> Page<NodeReport, usize> {
        let mut rest = self.nodes.table.iter_from(call.from.unwrap_or(0));
        let page = rest.by_ref().take(PAGE_ROWS);
        let wanted =
            page.filter(|(_, node)| call.states.is_empty() || call.states.contains(&node.state));
        let rows = wanted.filter_map(|(key, _)| self.node_report(key)).collect();
        Page { rows, next: rest.next().map(|(key, _)| key.index()) }
    }

    pub(crate) fn node_report(&self, key: NodeKey) -> Option<NodeReport> {
        let (node, usable) = (self.nodes.table.get(key)?, self.scheduler.ledger().nodes.get(key));
        Some(NodeReport {
            address: Arc::clone(&node.address),
            rack: Arc::clone(&node.rack),
            label: node.label.clone(),
            state: node.state,
            capability: usable.map_or(node.capability, |node| node.total),
            version: Arc::clone(&node.version),
            machine: node.machine,
            attributes: self.nodes.attributes.of(&node.address.id.host),
            tags: self.scheduler.ledger().tags_on(key).map(|(tag, n)| (tag.into(), n)).collect(),
            decommissioning_timeout_s: self.decommissioning_timeout_s(key),
            used: usable.map_or(Resource::ZERO, |node| node.used),
            containers: usable.map_or(0, |_| self.scheduler.ledger().guaranteed_on(key)),
            queue: self.scheduler.ledger().queue_of(key),
            health_report: Arc::clone(&node.health_report),
            health_checked_ms: node.health_checked_ms,
            node_utilization: node.node_utilization,
            containers_utilization: node.containers_utilization,
            hold: usable.and_then(|_| self.hold_on(key)),
        })
    }

    pub(super) fn hold_on(&self, node: NodeKey) -> Option<Hold> {
        let ledger = self.scheduler.ledger();
        let claims =
            ledger.claims_on(node).map(|it| (it.since_ms, it.request.app, it.request.size));
        let reservation = ledger.reservation_on(node).map(|it| (it.since_ms, it.app, it.size));
        let (since_ms, app, size) =
            claims.chain(reservation).min_by_key(|&(since_ms, ..)| since_ms)?;
        let age_ms = self.clock.now.wall_ms.saturating_sub(since_ms);
        Some(Hold { owner: ledger.apps[app].id, size, age_ms })
    }

    pub(crate) fn get_queue(&self, call: &GetQueue) -> Option<QueueReport> {
        let queue = self.queue_named(&call.name).ok()?;
        Some(self.queue_report(queue, call.depth))
    }

    /// Each queue before its children.
    pub(crate) fn queue_rights(&self, user: &Principal) -> Vec<QueueRights> {
        let (mut rest, mut rights) = (Vec::from_iter(self.queue_named("root")), Vec::new());
        while let Some(key) = rest.pop() {
            let queue = &self.scheduler.ledger().queues[key];
            rest.extend(queue.children.iter().rev());
            let path = match self.settings.scheduler.kind {
                SchedulerKind::Fifo => "default".into(),
                _ => Arc::clone(&queue.path),
            };
            rights.push(QueueRights {
                path,
                may_submit: self.scheduler.has_right(key, user, Right::Submit),
                may_administer: self.scheduler.has_right(key, user, Right::Administer),
            });
        }
        rights
    }

    pub(super) fn queue_report(&self, key: QueueKey, depth: usize) -> QueueReport {
        let ledger = self.scheduler.ledger();
        let queue = &ledger.queues[key];
        let account = &queue.accounts[PartitionKey::DEFAULT];
        let details = self.scheduler.queue_details(key);
        let children = queue.children.iter().filter(|_| depth > 0);
        QueueReport {
            path: Arc::clone(&queue.path),
            state: self.scheduler.queue_state(key),
            available: self.available(key).max_each(Resource::ZERO),
            share: account.share.clone(),
            usage: Usage {
                used: ledger.granted(key, PartitionKey::DEFAULT),
                ..account.usage.clone()
            },
            apps: queue.apps.clone(),
            asking_users: queue.asking_users,
            details,
            children: children.map(|&child| self.queue_report(child, depth - 1)).collect(),
        }
    }

    /// The Fair Scheduler keeps this figure for root alone.
    pub(super) fn available(&self, key: QueueKey) -> Resource {
        let ledger = self.scheduler.ledger();
        let total = &ledger.partitions[PartitionKey::DEFAULT].total;
        let account = &ledger.queues[key].accounts[PartitionKey::DEFAULT];
        let (guarantee, usage) = (&account.share.guarantee, &account.usage);
        let held = usage.used;
        match self.settings.scheduler.kind {
            SchedulerKind::Capacity
                if ledger.calculator.compare(total, guarantee, &held).is_gt() =>
            {
                *guarantee - held
            }
            SchedulerKind::Fair if key == QueueKey::ROOT => *total - usage.used,
            _ => Resource::ZERO,
        }
    }
}
