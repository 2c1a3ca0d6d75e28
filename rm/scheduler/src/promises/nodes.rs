//! Whole nodes, for one application at a time.
//!
//! A grace period before the start a node is held, and the containers on it are warned. At its
//! first heartbeat from the start on they are killed, and the application's asks are granted.

use std::collections::BTreeMap;

use ryarn_conf::Resource;

use super::Promise;
use crate::fit::Fit;
use crate::offer::Placement;
use crate::policy::Action;
use crate::{
    AppKey, AskKey, ContainerId, ContainerKey, Fate, Ground, Ledger, NodeKey, Refusal, Request,
    Scheduler,
};

impl Scheduler {
    /// Gives a promised node's heartbeat to the application whose turn it is, if any.
    #[cold]
    pub(crate) fn serve_promised_node(&mut self, node: NodeKey) {
        let Some(owner) = self.ledger.turn_on(node, self.now.wall_ms) else { return };
        let request = self.eviction(owner, node);
        for key in self.ledger.nodes[node].containers.in_order(&self.ledger.containers) {
            if self.ledger.containers[key].app != owner {
                self.kill(key, request);
            }
        }
        // This heartbeat's reply carries the orders to kill.
        let held = &mut self.ledger.nodes[node];
        held.free = held.total - held.used;
        self.grant_on_promised(owner, node);
    }

    /// Grants an application's new asks on those of its nodes that are clear, without waiting for
    /// their heartbeats.
    #[cold]
    pub(crate) fn offer_promised_nodes(&mut self, app: AppKey) {
        let Some(Promise::Nodes { nodes, .. }) = self.ledger.promise_of(app) else { return };
        for node in nodes.clone() {
            let is_open = self
                .ledger
                .nodes
                .get(node)
                .is_some_and(|node| node.is_promised && !node.is_draining());
            if is_open
                && self.is_live(node)
                && self.ledger.turn_on(node, self.now.wall_ms) == Some(app)
            {
                self.grant_on_promised(app, node);
            }
        }
    }

    /// Holds a node whose promise is near, or lets one go that has none.
    pub(crate) fn follow_promised_node(&mut self, key: NodeKey) {
        let on_nodes = &mut self.ledger.promises.on_nodes;
        on_nodes.extract_if(key..=key, |_, turns| turns.is_empty()).for_each(drop);
        let is_due = self.ledger.turn_on(key, self.horizon_ms()).is_some();
        let Some(node) = self.ledger.nodes.get_mut(key) else { return };
        if std::mem::replace(&mut node.is_promised, is_due) != is_due {
            self.release_node(key);
            self.ledger.file_node(key);
        }
    }

    /// Follows every promised node, and warns the best-effort containers on those that are held.
    pub(super) fn follow_promised_nodes(&mut self) {
        let known = std::mem::take(&mut self.ledger.promises.warned);
        for node in self.ledger.promises.on_nodes.keys().copied().collect::<Vec<_>>() {
            self.follow_promised_node(node);
            let Some(held) = self.ledger.nodes.get(node).filter(|it| !it.is_draining()) else {
                continue;
            };
            let Some(next) = self.ledger.turn_on(node, self.horizon_ms()) else { continue };
            for key in held.containers.in_order(&self.ledger.containers) {
                let (app, id) = (self.ledger.containers[key].app, self.ledger.containers[key].id);
                // An earlier agreement is expected to finish by itself.
                if self.ledger.turns_on(node).any(|(_, promised)| promised == app) {
                    continue;
                }
                self.ledger.promises.warned.entry(app).or_default().insert(id, key);
                if !known.get(&app).is_some_and(|warned| warned.contains_key(&id)) {
                    self.announce(Fate::Warned, key, self.eviction(next, node));
                }
            }
        }
    }

    pub(super) fn nodes_holdup(
        &self,
        nodes: &[NodeKey],
        start_ms: u64,
        size: &Resource,
    ) -> Refusal {
        let ledger = &self.ledger;
        let usable = || {
            nodes.iter().filter_map(|&node| ledger.nodes.get(node).filter(|it| !it.is_draining()))
        };
        if self.now.wall_ms < start_ms {
            Refusal::AwaitsPromisedStart { start_ms }
        } else if usable().next().is_none() {
            Refusal::PromisedNodesAway
        } else if usable().any(|node| ledger.calculator.fits(size, &node.free)) {
            Refusal::AwaitsTurn
        } else {
            Refusal::PromisedNodesFull
        }
    }

    fn grant_on_promised(&mut self, app: AppKey, node: NodeKey) {
        let mut after = None;
        while let Some((key, _)) = self.ledger.apps[app].asks.next_after(after) {
            match self.place_on_promised(app, key, node) {
                Some(placement) => {
                    self.activate_promised(app);
                    self.commit(&placement);
                    self.reorder(app);
                }
                None => after = Some(key),
            }
        }
    }

    /// The application has no other nodes, so its label and its preferences do not count, and a
    /// failed AM is tried on the same node again.
    fn place_on_promised(&self, key: AppKey, ask_key: AskKey, at: NodeKey) -> Option<Placement> {
        let (app, node) = (&self.ledger.apps[key], &self.ledger.nodes[at]);
        let ask = app.asks.get(ask_key).filter(|_| app.awaits_am() || !app.refuses(node))?;
        ask.wishes.as_ref().is_none_or(|it| self.ledger.admits(it, node, None)).then_some(())?;
        let fit = Fit { settles: Some(true), ..Fit::new(self, node, app) };
        let (locality, size) = match ask_key.grown() {
            Some(container) => fit.check_growth(container, ask, &ask.any.size).ok()?,
            None => fit.closest_row(ask, ask.wait).map(|(at, row)| (at, row.size)).ok()?,
        };
        let action = Action::Grant { instead_of: None };
        let placement = Placement { app: key, node: at, key: ask_key, locality, size, action };
        self.ledger.calculator.fits(&size, &node.free).then_some(placement)
    }

    fn eviction(&self, app: AppKey, node: NodeKey) -> Request {
        let (node, key) = (&self.ledger.nodes[node], AskKey { priority: 0, request_id: 0 });
        Request { app, key, size: node.total, partition: node.partition, ground: Ground::Agreement }
    }

    /// The latest start for which nodes are held already.
    fn horizon_ms(&self) -> u64 {
        self.now.wall_ms.saturating_add(self.config.promise_grace_ms)
    }
}

impl Ledger {
    /// An application's containers that were in the way on promised nodes at the last tick.
    #[inline]
    pub(crate) fn evicted_of(&self, app: AppKey) -> Option<&BTreeMap<ContainerId, ContainerKey>> {
        self.promises.warned.get(&app)
    }

    /// Who has a node at a time: the last to start, since an overrun gives way.
    fn turn_on(&self, node: NodeKey, wall_ms: u64) -> Option<AppKey> {
        let started = self.turns_on(node).take_while(|&(start_ms, _)| start_ms <= wall_ms);
        started.last().map(|(_, app)| app)
    }

    fn turns_on(&self, node: NodeKey) -> impl Iterator<Item = (u64, AppKey)> {
        self.promises.on_nodes.get(&node).into_iter().flatten().copied()
    }
}
