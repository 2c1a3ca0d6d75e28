//! The nodes' queues of containers, and the nodes in the order of their load.

use std::collections::BTreeMap;

use ryarn_conf::{LoadComparator, OpportunisticSettings, Resource};

use super::Held;
use crate::{Ledger, NodeKey, PartitionKey, Scheduler};

/// What a node reports of its queue, and of its opportunistic containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeQueue {
    /// The containers of either type that wait to start.
    pub length: u32,
    pub capacity: u32,
    /// `None` if the node cannot tell.
    pub wait_ms: Option<u32>,
    /// The opportunistic ones that wait.
    pub queued: u32,
    pub running: u32,
    /// Of those that run.
    pub memory_gb: u64,
    /// Likewise.
    pub vcores: u32,
}

#[derive(Debug, Default)]
pub(super) struct Loads {
    nodes: BTreeMap<NodeKey, Load>,
    /// The nodes that could take a container when they were last sorted, the least loaded first.
    orders: BTreeMap<PartitionKey, Vec<NodeKey>>,
    /// When they are next sorted, in steady time.
    next_sort_ms: u64,
    queue_limit: u32,
}

#[derive(Debug, Default)]
pub(super) struct Load {
    /// `None` until the node's first heartbeat.
    report: Option<NodeQueue>,
    /// The places in its queue that have been given out since.
    advance: u32,
    pub held: Held,
}

/// Lower is less loaded: the comparator's measure, the queue's length, and how full the node is.
pub(super) type LoadRank = (u32, u32, u64);

impl Loads {
    pub fn of(&mut self, node: NodeKey) -> &mut Load {
        self.nodes.entry(node).or_default()
    }

    pub fn held_on(&self, node: NodeKey) -> Held {
        self.nodes.get(&node).map(|load| load.held).unwrap_or_default()
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeKey> {
        self.nodes.keys().copied()
    }

    /// Some may have left, or changed their partition.
    pub fn least_loaded(&self, partition: PartitionKey) -> &[NodeKey] {
        self.orders.get(&partition).map_or(&[], Vec::as_slice)
    }
}

impl Scheduler {
    /// Takes a usable node's report on its queue.
    pub fn report_queue(&mut self, node: NodeKey, report: NodeQueue, steady_ms: u64) {
        let (ledger, Some(settings)) = (&mut self.ledger, &self.config.opportunistic) else {
            return;
        };
        let Some(partition) = ledger.nodes.get(node).map(|node| node.partition) else { return };
        let loads = &mut ledger.opportunistic.loads;
        let load = loads.of(node);
        load.advance = 0;
        if load.report.replace(report).is_none() {
            loads.orders.entry(partition).or_default().push(node);
        }
        if steady_ms >= loads.next_sort_ms {
            loads.next_sort_ms = steady_ms + settings.sorting_interval_ms;
            ledger.sort_by_load(settings);
        }
    }
}

impl Ledger {
    /// A node's last report on its queue, while opportunistic containers are enabled.
    pub fn queue_of(&self, node: NodeKey) -> Option<NodeQueue> {
        self.opportunistic.loads.nodes.get(&node)?.report
    }

    /// What nodes are to cut their queues to, in the comparator's measure.
    #[inline]
    pub fn queue_limit(&self) -> u32 {
        self.opportunistic.loads.queue_limit
    }

    pub(crate) fn forget_load(&mut self, node: NodeKey) {
        self.opportunistic.loads.nodes.remove(&node);
    }

    /// A node's load, if it can take a container of `size`.
    pub(super) fn load_rank(
        &self,
        key: NodeKey,
        size: &Resource,
        comparator: LoadComparator,
    ) -> Option<LoadRank> {
        let (node, load) = (self.nodes.get(key)?, self.opportunistic.loads.nodes.get(&key)?);
        let report = load.report?;
        let (length, idle) = (report.length.saturating_add(load.advance), self.idle_on(key));
        let has_place = length < report.capacity;
        let (measure, takes_it) = match comparator {
            LoadComparator::QueueLength => (length, has_place),
            LoadComparator::QueueLengthThenResources => (length, has_place || size.fits_in(idle)),
            LoadComparator::QueueWaitTime => (report.wait_ms?, has_place || report.capacity == 0),
        };
        // The bits of a float that is not negative sort as the float does.
        let fullness = self.calculator.used_fraction(&node.total, &idle).max(0.0).to_bits();
        takes_it.then_some((measure, length, fullness))
    }

    /// Counts a container that is about to be granted against its node's queue.
    pub(super) fn take_place(&mut self, key: NodeKey, size: &Resource, comparator: LoadComparator) {
        let starts_at_once = comparator == LoadComparator::QueueLengthThenResources
            && size.fits_in(self.idle_on(key));
        self.opportunistic.loads.of(key).advance += u32::from(!starts_at_once);
    }

    /// What no container of either type has. It is negative where some must wait.
    fn idle_on(&self, key: NodeKey) -> Resource {
        let node = &self.nodes[key];
        node.total - node.used - self.opportunistic.loads.held_on(key).size
    }

    fn sort_by_load(&mut self, settings: &OpportunisticSettings) {
        let rank = |node| {
            Some((self.load_rank(node, &self.minimum_allocation, settings.comparator)?, node))
        };
        let mut ranked: Vec<_> = self.opportunistic.loads.nodes().filter_map(rank).collect();
        ranked.sort_unstable();
        let loads = &mut self.opportunistic.loads;
        loads.orders.clear();
        for &(_, node) in &ranked {
            loads.orders.entry(self.nodes[node].partition).or_default().push(node);
        }
        // With every queue full, the last limit stands.
        if !ranked.is_empty() || loads.queue_limit == 0 {
            let measures: Vec<_> = ranked.iter().map(|((measure, ..), _)| *measure).collect();
            loads.queue_limit = queue_limit(&measures, settings);
        }
    }
}

/// The mean and so many standard deviations, in whole numbers as in YARN, and within the bounds.
fn queue_limit(measures: &[u32], settings: &OpportunisticSettings) -> u32 {
    let (values, count) = (|| measures.iter().map(|&it| f64::from(it)), measures.len().max(1));
    let mean = (values().sum::<f64>() / count as f64).floor();
    let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / count as f64;
    let limit = mean + f64::from(settings.queue_limit_stdev) * variance.sqrt().round();
    (limit as u32).max(settings.least_queue_limit).min(settings.highest_queue_limit)
}
