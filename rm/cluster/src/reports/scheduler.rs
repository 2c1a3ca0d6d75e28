//! Reports on the scheduler as a whole, and its queues in full.

use std::sync::Arc;

use ryarn_scheduler::{ContainerKey, Decision, Fate, NodeKey, PartitionKey, QueueKey, QueueLimits};

use super::PAGE_ROWS;
use crate::{
    ApplicationId, CheckQueueAccess, Cluster, ContainerId, DescribeQueues, Operation,
    PartitionReport, QueueDescription, SchedulerReport,
};

/// The scheduler's latest decisions of each kind, by their keys. The rest is looked up on demand.
#[derive(Debug, Default)]
pub(crate) struct LastDecisions {
    at_ms: u64,
    grant: Option<(ContainerId, ContainerKey)>,
    release: Option<(ContainerId, NodeKey)>,
    preemption: Option<(ContainerId, NodeKey)>,
}

impl LastDecisions {
    #[inline]
    pub fn note(&mut self, decision: &Decision, wall_ms: u64) {
        match decision {
            Decision::Granted { id, container, .. } => self.grant = Some((*id, *container)),
            Decision::Ended { container, .. } => {
                self.release = Some((container.id, container.node))
            }
            Decision::Preempted(preemption) if preemption.fate == Fate::Killed => {
                self.preemption = Some((preemption.victim.id, preemption.victim.node));
            }
            _ => return,
        }
        self.at_ms = wall_ms;
    }
}

impl Cluster {
    pub(super) fn scheduler_report(&self) -> SchedulerReport {
        let (ledger, last) = (self.scheduler.ledger(), &self.last_decisions);
        let on_node = |(id, node): (ContainerId, _)| Operation {
            container: Some(id),
            ..self.operation(id.application(), node)
        };
        let grant = last.grant.map(|(id, key)| {
            let container = ledger.containers.get(key).filter(|container| container.id == id);
            (id, container.map(|container| container.node))
        });
        let ended = |end: Option<(_, _)>| end.map(|(id, node)| on_node((id, Some(node))));
        SchedulerReport {
            minimum_allocation: ledger.minimum_allocation,
            maximum_allocation: self.scheduler.maximum_allocation(None, self.clock.now.steady_ms),
            highest_priority: self.settings.applications.cluster_max_priority,
            nodes: ledger.node_count,
            total: ledger.partitions[PartitionKey::DEFAULT].total,
            usage: ledger.queues[QueueKey::ROOT].accounts[PartitionKey::DEFAULT].usage.clone(),
            last_change_ms: last.at_ms,
            last_allocation: grant.map(on_node).unwrap_or_default(),
            last_release: ended(last.release).unwrap_or_default(),
            last_preemption: ended(last.preemption).unwrap_or_default(),
            last_reservation: self.newest_reservation().unwrap_or_default(),
        }
    }

    /// A queue's children and users count as rows too.
    pub(super) fn describe_queues(&self, call: &DescribeQueues) -> Vec<Option<QueueDescription>> {
        let (mut described, mut rows) = (Vec::new(), 0);
        for path in &call.paths {
            let key = self.scheduler.ledger().find_queue(path).ok();
            let queue = key.map(|key| self.scheduler.describe_queue(key, self.clock.now.steady_ms));
            let users = match queue.as_ref().map(|queue| &queue.limits) {
                Some(QueueLimits::Capacity(limits)) => limits.users.len(),
                _ => 0,
            };
            rows += 1 + users + queue.as_ref().map_or(0, |queue| queue.children.len());
            described.push(queue);
            if rows >= PAGE_ROWS {
                break;
            }
        }
        described
    }

    pub(super) fn list_partitions(&self) -> Vec<PartitionReport> {
        let partitions = self.scheduler.ledger().partitions.values();
        let reports = partitions.filter(|it| it.exists).map(|partition| PartitionReport {
            label: Arc::clone(&partition.label),
            is_exclusive: partition.is_exclusive || partition.label.is_empty(),
            total: partition.total,
            nodes: partition.node_count,
        });
        reports.collect()
    }

    pub(super) fn has_queue_access(&self, call: &CheckQueueAccess) -> bool {
        let queue = self.queue_named(&call.queue);
        queue.is_ok_and(|queue| self.scheduler.has_right(queue, &call.user, call.right))
    }

    fn newest_reservation(&self) -> Option<Operation> {
        let ledger = self.scheduler.ledger();
        let mut accounts = ledger.queues[QueueKey::ROOT].accounts.values();
        accounts.find(|account| account.usage.reserved_containers > 0)?;
        let nodes = ledger.nodes.iter();
        let reserved = nodes.filter_map(|(key, node)| Some((key, node.reservation.as_deref()?)));
        let (node, reservation) = reserved.max_by_key(|(_, reservation)| reservation.since_ms)?;
        Some(self.operation(ledger.apps[reservation.app].id, Some(node)))
    }

    fn operation(&self, application: ApplicationId, node: Option<NodeKey>) -> Operation {
        let node = node.and_then(|node| self.nodes.table.get(node));
        Operation {
            container: None,
            node: node.map(|node| Arc::clone(&node.address)),
            queue: self.apps.all.get(&application).map(|it| Arc::clone(&it.queue)),
        }
    }
}
