//! Reports on nodes and queues.

use std::sync::Arc;

use ryarn_scheduler::{Key, NodeKey, PartitionKey, QueueKey};

use super::PAGE_ROWS;
use crate::{Cluster, GetQueue, ListNodes, NodeReport, Page, QueueReport, Resource};

impl Cluster {
    pub(crate) fn list_nodes(&self, call: &ListNodes) -> Page<NodeReport, usize> {
        let mut rest = self.nodes.table.iter_from(call.from.unwrap_or(0));
        let page = rest.by_ref().take(PAGE_ROWS);
        let wanted =
            page.filter(|(_, node)| call.states.is_empty() || call.states.contains(&node.state));
        let rows = wanted
            .filter_map(|(key, _)| self.node_report(key))
            .collect();
        Page {
            rows,
            next: rest.next().map(|(key, _)| key.index()),
        }
    }

    pub(crate) fn node_report(&self, key: NodeKey) -> Option<NodeReport> {
        let (node, usable) = (
            self.nodes.table.get(key)?,
            self.scheduler.ledger().nodes.get(key),
        );
        Some(NodeReport {
            address: Arc::clone(&node.address),
            rack: Arc::clone(&node.rack),
            state: node.state,
            capability: node.capability,
            used: usable.map_or(Resource::ZERO, |node| node.used),
            containers: usable.map_or(0, |node| node.containers.len()),
            health_report: Arc::clone(&node.health_report),
            health_checked_ms: node.health_checked_ms,
            node_utilization: node.node_utilization,
            containers_utilization: node.containers_utilization,
        })
    }

    pub(crate) fn get_queue(&self, call: &GetQueue) -> Option<QueueReport> {
        let queue = self.scheduler.ledger().find_queue(&call.name).ok()?;
        Some(self.queue_report(queue, call.depth))
    }

    fn queue_report(&self, key: QueueKey, depth: usize) -> QueueReport {
        let ledger = self.scheduler.ledger();
        let (queue, total) = (
            &ledger.queues[key],
            &ledger.partitions[PartitionKey::DEFAULT].total,
        );
        let (share, usage) = {
            let account = &queue.accounts[PartitionKey::DEFAULT];
            (account.share.clone(), account.usage.clone())
        };
        let has_room = ledger
            .calculator
            .compare(total, &share.guarantee, &usage.used)
            .is_gt();
        let available = if has_room {
            share.guarantee - usage.used
        } else {
            Resource::ZERO
        };
        let children = queue.children.iter().filter(|_| depth > 0);
        QueueReport {
            path: Arc::clone(&queue.path),
            state: queue.state,
            available: available.max_each(Resource::ZERO),
            share,
            usage,
            apps: queue.apps.clone(),
            asking_users: queue.asking_users,
            details: self.scheduler.queue_details(key),
            children: children
                .map(|&child| self.queue_report(child, depth - 1))
                .collect(),
        }
    }
}
