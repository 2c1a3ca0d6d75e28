//! Sizes that administrators give nodes, and the containers that then no longer fit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_conf::{MAX_AMOUNT, MEMORY, NodeSize, VCORES};
use ryarn_scheduler::{ContainerKey, NodeKey, SchedulerEvent};

use crate::{
    ApplicationId, AttemptId, CallError, Cluster, ContainerId, NodeId, NodeResize,
    RefreshNodeSizes, Resource,
};

/// The nodes that hold more than they have, and may do so only for a time.
#[derive(Debug, Default)]
pub(crate) struct Overcommit {
    /// In steady time.
    deadlines_ms: BTreeMap<NodeKey, u64>,
    /// What would be killed there, as of the last tick.
    doomed: BTreeMap<ApplicationId, Vec<ContainerId>>,
}

impl Overcommit {
    /// The containers that an AM is to be warned of, if any.
    #[inline]
    pub fn doomed_of(&self, attempt: AttemptId) -> Option<&Vec<ContainerId>> {
        self.doomed.get(&attempt.application)
    }

    pub(super) fn forget(&mut self, node: NodeKey) {
        self.deadlines_ms.remove(&node);
    }
}

impl Cluster {
    pub(crate) fn resize_nodes(&mut self, changes: &[NodeResize]) -> Result<(), CallError> {
        let keys: Result<Vec<_>, _> = changes.iter().map(|it| self.check_resize(it)).collect();
        for (key, change) in keys?.into_iter().zip(changes) {
            let (node, total) = (&mut self.nodes.table[key], change.total);
            node.capability = total;
            node.news().size = Some(total);
            if node.state.holds_containers() {
                self.schedule(SchedulerEvent::NodeResourceUpdate { node: key, total });
                self.nodes.overcommit.forget(key);
                let now_ms = self.clock.now.steady_ms;
                let deadline =
                    change.overcommit_timeout_ms.map(|ms| (key, now_ms.saturating_add(ms)));
                self.nodes.overcommit.deadlines_ms.extend(deadline);
            }
        }
        self.evict_overcommitted();
        Ok(())
    }

    pub(crate) fn refresh_node_sizes(&mut self, call: RefreshNodeSizes) -> Result<(), CallError> {
        let change = |((host, port), size): (&(String, u16), &NodeSize)| {
            let node = NodeId { host: host.clone(), port: (*port).into() };
            let own = self.nodes.active(&node).map(|key| self.nodes.table[key].capability);
            let total = laid_over(own.unwrap_or_default(), size);
            NodeResize { node, total, overcommit_timeout_ms: size.overcommit_timeout_ms }
        };
        self.resize_nodes(&call.sizes.iter().map(change).collect::<Vec<_>>())?;
        Arc::make_mut(&mut self.settings).nodes.sizes = call.sizes;
        Ok(())
    }

    /// The size of a node that reports `own`, if `dynamic-resources.xml` has a say.
    pub(super) fn configured_size(&self, id: &NodeId, own: Resource) -> Option<Resource> {
        let size = self.settings.nodes.sizes.get(&(id.host.clone(), id.port.try_into().ok()?))?;
        Some(laid_over(own, size))
    }

    /// Kills what does not fit where the time is up, and notes whom to warn elsewhere.
    pub(crate) fn evict_overcommitted(&mut self) {
        self.nodes.overcommit.doomed.clear();
        for (node, deadline_ms) in std::mem::take(&mut self.nodes.overcommit.deadlines_ms) {
            let excess = self.excess_on(node);
            if deadline_ms <= self.clock.now.steady_ms {
                excess.into_iter().for_each(|(key, id)| self.evict(key, id));
            } else if !excess.is_empty() {
                let overcommit = &mut self.nodes.overcommit;
                overcommit.deadlines_ms.insert(node, deadline_ms);
                for (_, id) in excess {
                    overcommit.doomed.entry(id.application()).or_default().push(id);
                }
            }
        }
    }

    /// The containers without which the rest fit: the newest first, and AMs last.
    fn excess_on(&self, node: NodeKey) -> Vec<(ContainerKey, ContainerId)> {
        let ledger = self.scheduler.ledger();
        let (size, mut used) = (self.nodes.table[node].capability, ledger.nodes[node].used);
        let mut keys = ledger.nodes[node].containers.in_order(&ledger.containers);
        keys.sort_by_key(|&key| {
            let container = &ledger.containers[key];
            (container.is_am, Reverse((container.created_ms, container.id)))
        });
        let mut excess = Vec::new();
        for key in keys {
            let container = &ledger.containers[key];
            // One that has none of what is short is of no help.
            if !ledger.calculator.fits(&used, &size)
                && (used - size).min_each(container.guaranteed()).0.iter().any(|&amount| amount > 0)
            {
                used -= container.size;
                excess.push((key, container.id));
            }
        }
        excess
    }

    fn evict(&mut self, key: ContainerKey, id: ContainerId) {
        // An AM's eviction may have taken this one along.
        if let Some(victim) = self.scheduler.ledger().containers.get(key).filter(|it| it.id == id) {
            let (is_am, size, created_ms) = (victim.is_am, victim.size, victim.created_ms);
            self.count_preempted(id, is_am, size, created_ms);
            self.schedule(SchedulerEvent::ContainerEvicted { container: key });
        }
    }

    fn check_resize(&self, change: &NodeResize) -> Result<NodeKey, CallError> {
        let refuse = |cause| {
            CallError::InvalidChange(format!(
                "no node was resized, because {} {cause}",
                change.node
            ))
        };
        if !change.total.0.iter().all(|amount| (0..=MAX_AMOUNT).contains(amount)) {
            return Err(refuse("is given an amount that is negative or impossibly large"));
        }
        self.nodes.active(&change.node).ok_or_else(|| refuse("is not an active node"))
    }
}

/// The file speaks only of memory and vcores, so a node keeps its other types.
fn laid_over(mut own: Resource, size: &NodeSize) -> Resource {
    own[MEMORY] = size.memory_mb;
    own[VCORES] = size.vcores;
    own
}
