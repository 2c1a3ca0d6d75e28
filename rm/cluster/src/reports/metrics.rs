//! Figures for monitoring. Gauges are read from the ledger when they are asked for.

use std::sync::Arc;

use ryarn_scheduler::{App, AppKey, Key, PartitionKey, QueueKey};

use super::PAGE_ROWS;
use crate::nodes::Node;
use crate::{
    AmWaits, AppMetrics, Cluster, HoldMetrics, MeasuredUse, Page, PartitionMetrics, QueueMetrics,
    Totals, Usage,
};

/// A queue's row costs several of an application's.
const PAGE_QUEUES: usize = PAGE_ROWS / 4;
/// A sum makes no row for each.
const SUMMED_NODES: usize = 8 * PAGE_ROWS;

/// What the cluster counts beside the scheduler.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub am_waits: AmWaits,
    /// A steady time, and the grants until then.
    mark: (u64, u64),
    grants_per_second: u64,
}

impl Cluster {
    /// Brings the rate of grants up to date, once a second.
    pub(crate) fn measure_grants(&mut self) {
        let (now_ms, (then_ms, before)) = (self.clock.now.steady_ms, self.tally.mark);
        if now_ms >= then_ms + 1000 {
            let grants = self.scheduler.ledger().grant_waits.count();
            self.tally.grants_per_second = (grants - before) * 1000 / (now_ms - then_ms);
            self.tally.mark = (now_ms, grants);
        }
    }

    pub(crate) fn totals(&self) -> Totals {
        let ledger = self.scheduler.ledger();
        let root = &ledger.queues[QueueKey::ROOT];
        let whole = |partition| {
            let total = ledger.partitions[partition].total;
            let metrics = self.partition_metrics(QueueKey::ROOT, partition);
            PartitionMetrics { guarantee: total, maximum: total, ..metrics }
        };
        Totals {
            nodes: self.nodes.counts,
            apps: root.apps.clone(),
            partitions: self.existing_partitions().map(whole).collect(),
            preempted_containers: root.preempted_containers,
            grants_per_second: self.tally.grants_per_second,
            grant_waits: ledger.grant_waits.clone(),
            am_waits: self.tally.am_waits.clone(),
        }
    }

    pub(crate) fn list_queue_metrics(&self, from: Option<usize>) -> Page<QueueMetrics, usize> {
        let mut rest = self.scheduler.ledger().queues.iter_from(from.unwrap_or(0));
        let rows = rest.by_ref().take(PAGE_QUEUES).map(|(key, _)| self.queue_metrics(key));
        Page { rows: rows.collect(), next: rest.next().map(|(key, _)| key.index()) }
    }

    pub(crate) fn list_holds(&self, from: Option<usize>) -> Page<HoldMetrics, usize> {
        let mut rest = self.scheduler.ledger().held_nodes(from.unwrap_or(0), PAGE_ROWS + 1);
        let rows = rest.by_ref().take(PAGE_ROWS).filter_map(|node| {
            let hold = self.hold_on(node)?;
            let queue = Arc::clone(&self.apps.all.get(&hold.owner)?.queue);
            Some(HoldMetrics { node: Arc::clone(&self.nodes.table[node].address), hold, queue })
        });
        Page { rows: rows.collect(), next: rest.next().map(Key::index) }
    }

    pub(crate) fn list_app_metrics(&self, from: Option<usize>) -> Page<AppMetrics, usize> {
        let mut rest = self.scheduler.ledger().apps.iter_from(from.unwrap_or(0));
        let rows = rest.by_ref().take(PAGE_ROWS).map(|(key, app)| self.app_metrics(key, app));
        Page { rows: rows.collect(), next: rest.next().map(|(key, _)| key.index()) }
    }

    pub(crate) fn sum_utilization(&self, from: Option<usize>) -> Page<MeasuredUse, usize> {
        let mut rest = self.nodes.table.iter_from(from.unwrap_or(0));
        let measured = rest.by_ref().take(SUMMED_NODES).filter_map(|(_, node)| measured_use(node));
        Page { rows: vec![measured.sum()], next: rest.next().map(|(key, _)| key.index()) }
    }

    fn existing_partitions(&self) -> impl Iterator<Item = PartitionKey> {
        let partitions = &self.scheduler.ledger().partitions;
        partitions.keys().filter(|&key| partitions[key].exists)
    }

    fn queue_metrics(&self, key: QueueKey) -> QueueMetrics {
        let queue = &self.scheduler.ledger().queues[key];
        let has_part = |&partition: &PartitionKey| {
            let account = &queue.accounts[partition];
            let label = &self.scheduler.ledger().partitions[partition].label;
            queue.rules.may_use(label) || account.arrivals > 0
        };
        let partitions = self.existing_partitions().filter(has_part);
        QueueMetrics {
            report: self.queue_report(key, 0),
            is_leaf: queue.is_leaf(),
            partitions: partitions.map(|it| self.partition_metrics(key, it)).collect(),
            preempted_containers: queue.preempted_containers,
            available: self.available(key),
            am_used: queue.accounts[PartitionKey::DEFAULT].am_used,
        }
    }

    fn partition_metrics(&self, queue: QueueKey, partition: PartitionKey) -> PartitionMetrics {
        let ledger = self.scheduler.ledger();
        let account = &ledger.queues[queue].accounts[partition];
        PartitionMetrics {
            label: Arc::clone(&ledger.partitions[partition].label),
            guarantee: account.share.guarantee,
            maximum: account.share.maximum,
            usage: Usage { used: ledger.granted(queue, partition), ..unwrapped(&account.usage) },
            arrivals: account.arrivals,
        }
    }

    fn app_metrics(&self, key: AppKey, app: &App) -> AppMetrics {
        let ledger = self.scheduler.ledger();
        let attempt = self.apps.all.get(&app.id).and_then(|it| it.attempts.last());
        let since_ms = attempt.map(|it| it.am.as_ref().map_or(it.start_ms, |am| am.created_ms));
        let since_ms = since_ms.filter(|_| app.granted() > 0);
        AppMetrics {
            queue: Arc::clone(&ledger.queues[app.queue].path),
            user: Arc::clone(&ledger.users[app.user].name),
            usage: unwrapped(&app.accounts[PartitionKey::DEFAULT].usage),
            is_asking: ledger.is_asking(key),
            running_ms: since_ms.map(|ms| self.clock.now.wall_ms.saturating_sub(ms)),
        }
    }
}

/// Absurd asks make the ledger's sum wrap around.
fn unwrapped(usage: &Usage) -> Usage {
    let pending = usage.pending.map(|amount| if amount < 0 { i64::MAX } else { amount });
    Usage { pending, ..usage.clone() }
}

fn measured_use(node: &Node) -> Option<MeasuredUse> {
    let measured = node.node_utilization.filter(|_| node.state.is_active())?;
    Some(MeasuredUse {
        memory_mb: measured.physical_memory_mb.into(),
        vcores: measured.vcores as i64,
    })
}

impl std::iter::Sum for MeasuredUse {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            memory_mb: sum.memory_mb.saturating_add(part.memory_mb),
            vcores: sum.vcores.saturating_add(part.vcores),
        })
    }
}
