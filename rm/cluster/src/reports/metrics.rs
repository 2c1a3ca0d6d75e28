//! Figures for monitoring. Gauges are read from the ledger when they are asked for.

use std::sync::Arc;

use ryarn_conf::SchedulerKind;
use ryarn_scheduler::{App, AppKey, Key, PartitionKey, QueueKey, QueueLimits};

use super::PAGE_ROWS;
use crate::nodes::Node;
use crate::{
    AmWaits, AppMetrics, Cluster, HoldMetrics, MeasuredUse, Page, PartitionMetrics, QueueMetrics,
    Resource, Totals, Usage,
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
            available: self.left_to(QueueKey::ROOT),
            preempted_containers: root.preempted_containers,
            grants_per_second: self.tally.grants_per_second,
            grant_waits: ledger.grant_waits.clone(),
            am_waits: self.tally.am_waits.clone(),
            updates: ledger.update_counts(),
            opportunistic: ledger.opportunistic_counts(),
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
        let ledger = self.scheduler.ledger();
        let (queue, total) = (&ledger.queues[key], &ledger.partitions[PartitionKey::DEFAULT].total);
        let account = &queue.accounts[PartitionKey::DEFAULT];
        let has_part = |&partition: &PartitionKey| {
            queue.rules.may_use(&ledger.partitions[partition].label)
                || queue.accounts[partition].arrivals > 0
        };
        let partitions = self.existing_partitions().filter(has_part);
        QueueMetrics {
            report: self.queue_report(key, 0),
            is_leaf: queue.is_leaf(),
            partitions: partitions.map(|it| self.partition_metrics(key, it)).collect(),
            preempted_containers: queue.preempted_containers,
            available: self.left_to(key),
            rounded_shares: [&account.share.guarantee, &account.share.maximum]
                .map(|it| ledger.calculator.round_down(it, &ledger.minimum_allocation)),
            absolute_used_capacity: ledger.calculator.divide(total, &account.usage.used, total),
            am_used: account.am_used,
            am_limit: if queue.is_leaf() { self.am_limit(key) } else { Resource::ZERO },
        }
    }

    fn left_to(&self, queue: QueueKey) -> Resource {
        match self.settings.scheduler.kind {
            SchedulerKind::Fifo => self.scheduler.ledger().unused(PartitionKey::DEFAULT),
            _ => self.available(queue),
        }
    }

    fn am_limit(&self, leaf: QueueKey) -> Resource {
        let ams = match self.scheduler.describe_queue(leaf, self.clock.now.steady_ms).limits {
            QueueLimits::Capacity(limits) => limits.partitions[0].ams,
            QueueLimits::Fair(limits) => Some(limits.ams),
            QueueLimits::None => None,
        };
        ams.map_or(Resource::ZERO, |ams| ams.limit)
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
    let (memory_mb, vcores) = (node.capability.memory_mb(), node.capability.vcores());
    let machine = node.machine.map_or((memory_mb, vcores), |it| (it.memory_mb, it.cores.into()));
    let scaled = |used: f32, of: i64, to: i64| (used / (of as f32).max(1.0) * to as f32) as i64;
    Some(MeasuredUse {
        memory_mb: scaled(measured.physical_memory_mb as f32, machine.0, memory_mb),
        vcores: scaled(measured.vcores, machine.1, vcores),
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
