//! Changing a live container's size or execution type.
//!
//! An update is [checked](requests), and then applied to the ledger: at once if it gives room up,
//! and otherwise once an offer has [found the room](growth). Its version goes up when its AM is
//! told. Its node hears from the AM, or in the reply to a heartbeat.

mod growth;
mod requests;

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::Resource;

pub use self::requests::{Update, UpdateError, UpdateFault, UpdateKind, UpdateRequest};
use crate::{
    AppKey, Container, ContainerId, ContainerKey, ContainerState, Ledger, NodeKey, Scheduler,
};

/// What the ledger keeps of updates, beyond each application's [`Change`]s.
#[derive(Debug, Default)]
pub(crate) struct Updates {
    /// The containers whose node is to be sent their newest token.
    orders: BTreeMap<(NodeKey, ContainerKey), Aspect>,
    /// Those that have asked for less than a new container needs, which a full node may still have.
    small_growths: BTreeSet<(NodeKey, ContainerKey)>,
    counts: UpdateCounts,
}

/// A node follows a change of size or one of type, but not both in one token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Aspect {
    Size,
    Type,
}

/// How many updates have been made since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UpdateCounts {
    pub increases: u64,
    pub decreases: u64,
    pub promotions: u64,
    pub demotions: u64,
    /// Increases that were taken back, because their node did not confirm them.
    pub rollbacks: u64,
}

/// An update that the ledger has, and that the AM or the node is yet to follow.
#[derive(Debug, Default)]
pub(crate) struct Change {
    untold: Option<UpdateKind>,
    /// Whether the version has gone up for it already.
    is_versioned: bool,
    unconfirmed: Option<Unconfirmed>,
}

/// An increase that the AM is to carry to the node.
#[derive(Debug)]
struct Unconfirmed {
    /// What the node is known to have.
    size: Resource,
    /// When the AM was last given a token for it, in steady time.
    told_ms: u64,
}

impl Scheduler {
    /// Applies one call's updates.
    #[cold]
    pub(crate) fn update_containers(&mut self, app: AppKey, updates: &[Update]) {
        self.settle();
        let mut waiting_on = Vec::new();
        for &Update { container: key, kind, size } in updates {
            self.cancel_growth(key);
            let container = &mut self.ledger.containers[key];
            container.was_updated = true;
            let more = match kind {
                UpdateKind::Promote => container.size,
                UpdateKind::Increase if !container.is_opportunistic() => size - container.size,
                _ => Resource::ZERO,
            };
            if more.is_zero() {
                self.apply_update(key, kind, size);
            } else {
                waiting_on.push(container.node);
                self.ask_for_growth(key, more);
            }
        }
        self.reorder_in_leaf(app);
        self.offer_nodes_early(app, &waiting_on);
        self.reorder_queues(self.ledger.apps[app].queue);
    }

    /// Changes the ledger, for the AM's next reply to tell. The caller reorders the application.
    fn apply_update(&mut self, key: ContainerKey, kind: UpdateKind, size: Resource) {
        let ledger = &mut self.ledger;
        let Container { app, node, size: before, state, .. } = ledger.containers[key];
        let counts = &mut ledger.updates.counts;
        *match kind {
            UpdateKind::Increase => &mut counts.increases,
            UpdateKind::Decrease => &mut counts.decreases,
            UpdateKind::Promote => &mut counts.promotions,
            UpdateKind::Demote => &mut counts.demotions,
        } += 1;
        match kind {
            UpdateKind::Promote => ledger.promote_container(key),
            UpdateKind::Demote => ledger.demote_container(key),
            _ => ledger.resize_container(key, size, self.now.steady_ms),
        }
        let change = ledger.apps[app].changes.entry(key).or_default();
        (change.untold, change.is_versioned) = (Some(kind), false);
        // A container that starts with the larger token is never reported as increased. Nor is one
        // whose decrease has yet to go out, since that order will bring the size that it has by then.
        let is_ordered =
            self.config.auto_update || ledger.updates.orders.contains_key(&(node, key));
        let needs_carrying = state == ContainerState::Running && !is_ordered;
        if kind == UpdateKind::Decrease {
            change.unconfirmed = None;
        } else if kind == UpdateKind::Increase && size != before && needs_carrying {
            let told_ms = self.now.steady_ms;
            change.unconfirmed.get_or_insert(Unconfirmed { size: before, told_ms });
        }
    }

    /// Records that an AM is now told of its containers' updates, and gives them.
    #[inline]
    pub fn tell_updates(&mut self, app: AppKey, steady_ms: u64) -> Vec<(UpdateKind, ContainerKey)> {
        let Ledger { apps, containers, updates, .. } = &mut self.ledger;
        let mut told = Vec::new();
        if apps[app].changes.is_empty() {
            return told;
        }
        apps[app].changes.retain(|&key, change| {
            let Some(kind) = change.untold.take() else { return true };
            told.push((kind, key));
            if !change.is_versioned {
                let container = &mut containers[key];
                container.version = container.version.saturating_add(1);
                if kind == UpdateKind::Decrease || self.config.auto_update {
                    let is_resize = matches!(kind, UpdateKind::Increase | UpdateKind::Decrease);
                    let aspect = if is_resize { Aspect::Size } else { Aspect::Type };
                    updates.orders.insert((container.node, key), aspect);
                }
            }
            if let (UpdateKind::Increase, Some(unconfirmed)) = (kind, &mut change.unconfirmed) {
                unconfirmed.told_ms = steady_ms;
            }
            change.unconfirmed.is_some()
        });
        told.sort_unstable_by_key(|&(_, key)| containers[key].id);
        told
    }

    /// The containers whose newest token goes to a node in this heartbeat's reply. A node drops
    /// the token of a container that it does not have yet, so those wait.
    #[inline]
    pub fn take_update_orders(&mut self, node: NodeKey) -> Vec<ContainerKey> {
        let Ledger { containers, updates, .. } = &mut self.ledger;
        if updates.orders.is_empty() {
            return Vec::new();
        }
        let on_node = (node, ContainerKey(0))..=(node, ContainerKey(u32::MAX));
        let runs = |&(_, key): &(NodeKey, ContainerKey), _: &mut _| {
            containers[key].state == ContainerState::Running
        };
        updates.orders.extract_if(on_node, runs).map(|((_, key), _)| key).collect()
    }

    /// Takes a node's word for a container's size, and for its version if it gives that too. An
    /// order that the node has missed is sent again.
    pub fn confirm_update(
        &mut self,
        node: NodeKey,
        id: ContainerId,
        size: Resource,
        version: Option<i32>,
    ) {
        let Ledger { apps, containers, nodes, updates, .. } = &mut self.ledger;
        let key = nodes.get(node).and_then(|node| node.containers.find(id, containers));
        let Some(key) = key.filter(|&key| containers[key].was_updated) else { return };
        let (container, changes) = (&containers[key], &mut apps[containers[key].app].changes);
        let is_behind = version.is_some_and(|version| version < container.version);
        if is_behind && (self.config.auto_update || !size.fits_in(container.size)) {
            let aspect = if size == container.size { Aspect::Type } else { Aspect::Size };
            updates.orders.entry((node, key)).or_insert(aspect);
        }
        let Some(change) = changes.get_mut(&key) else { return };
        change.unconfirmed.take_if(|unconfirmed| {
            unconfirmed.size = unconfirmed.size.max_each(size).min_each(container.size);
            unconfirmed.size == container.size
        });
        if change.unconfirmed.is_none() && change.untold.is_none() {
            changes.remove(&key);
        }
    }

    /// Takes back the increases that were handed to AMs before a steady time, and never confirmed.
    pub(crate) fn roll_back_increases(&mut self, since_ms: u64) {
        let changes = self.ledger.apps.iter().flat_map(|(_, app)| &app.changes);
        let late =
            changes.filter(|(_, change)| change.untold.is_none()).filter_map(|(&key, it)| {
                let unconfirmed = it.unconfirmed.as_ref().filter(|it| it.told_ms < since_ms)?;
                Some((key, unconfirmed.size))
            });
        for (key, size) in late.collect::<Vec<_>>() {
            self.cancel_growth(key);
            let ledger = &mut self.ledger;
            ledger.resize_container(key, size, self.now.steady_ms);
            // The node's report may have been lost, so it is told without waiting for the AM.
            let container = &mut ledger.containers[key];
            container.version = container.version.saturating_add(1);
            ledger.updates.orders.insert((container.node, key), Aspect::Size);
            ledger.updates.counts.rollbacks += 1;
            let (app, untold) = (container.app, Some(UpdateKind::Decrease));
            let change = Change { untold, is_versioned: true, unconfirmed: None };
            ledger.apps[app].changes.insert(key, change);
            self.reorder(app);
        }
    }

    /// Drops what is under way for a container that ends. The caller reorders the application.
    #[cold]
    pub(crate) fn forget_updates(&mut self, key: ContainerKey) {
        self.cancel_growth(key);
        let Container { app, node, .. } = self.ledger.containers[key];
        self.ledger.apps[app].changes.remove(&key);
        self.ledger.updates.orders.remove(&(node, key));
    }
}

impl Ledger {
    /// Whether a node without room for a new container may have room for an increase.
    #[inline]
    pub(crate) fn has_small_growth(&self, node: NodeKey) -> bool {
        let (growths, on_node) = (&self.updates.small_growths, (node, ContainerKey(0))..);
        !growths.is_empty() && growths.range(on_node).next().is_some_and(|it| it.0 == node)
    }

    /// How many updates have been made.
    pub fn update_counts(&self) -> UpdateCounts {
        self.updates.counts
    }

    /// Checks that all that is under way is for a live container, which knows of it.
    pub(crate) fn audit_updates(&self) -> Result<(), String> {
        let updated = |key| self.containers.get(key).filter(|container| container.was_updated);
        for (key, app) in self.apps.iter() {
            let own = |held| updated(held).filter(|container| container.app == key);
            let is_open = |(&held, change): (&ContainerKey, &Change)| {
                let Some(container) = own(held) else { return false };
                match &change.unconfirmed {
                    Some(unconfirmed) => unconfirmed.size.fits_in(container.size),
                    None => change.untold.is_some(),
                }
            };
            let can_grow = |(ask_key, ask): (&crate::AskKey, &crate::asks::Ask)| {
                ask_key.grown().is_none_or(|held| {
                    own(held).is_some_and(|container| {
                        ask.any.count == 1
                            && [container.partition, crate::PartitionKey::DEFAULT]
                                .contains(&ask.partition)
                    })
                })
            };
            if !app.changes.iter().all(is_open) || !app.asks.open().all(can_grow) {
                return Err(format!("an update of {} does not match its container", app.id));
            }
        }
        let is_there = |&(node, key): &_| updated(key).is_some_and(|it| it.node == node);
        match self.updates.orders.keys().chain(&self.updates.small_growths).all(is_there) {
            true => Ok(()),
            false => Err("a node is to be told of a container that it does not have".into()),
        }
    }
}
