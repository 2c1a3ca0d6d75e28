//! Room that was promised ahead of time, and is taken back from best-effort work when it is due.
//!
//! An agreement is promised whole nodes (`nodes.rs`). An advance reservation is promised an amount
//! of the default partition, which its applications share (`pools.rs`). Neither is held to the
//! limits of a queue or a user: those were weighed when the promise was made.

mod nodes;
mod pools;

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::Resource;

use crate::{AppKey, ContainerId, ContainerKey, Ledger, NodeKey, Refusal, Scheduler};

/// What an application is promised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Promise {
    /// These nodes and no others, from this wall time. Some may not be usable.
    Nodes { nodes: Vec<NodeKey>, start_ms: u64 },
    /// A part of a pool.
    Pool(PoolId),
}

/// Names a pool. The caller chooses it.
pub type PoolId = (i64, i64);

/// The promises that are in force.
#[derive(Debug, Default)]
pub(crate) struct Promises {
    of_apps: BTreeMap<AppKey, Promise>,
    /// Who is promised each node, by their start.
    on_nodes: BTreeMap<NodeKey, BTreeSet<(u64, AppKey)>>,
    /// What each gives at present, and to whom.
    pools: BTreeMap<PoolId, (Resource, BTreeSet<AppKey>)>,
    /// The containers that are in the way on promised nodes. Some may have ended.
    warned: BTreeMap<AppKey, BTreeMap<ContainerId, ContainerKey>>,
}

impl Scheduler {
    /// Replaces an application's promise. Without one it is best-effort work.
    pub(crate) fn promise(&mut self, key: AppKey, promise: Option<&Promise>) {
        if self.ledger.promises.of_apps.get(&key) == promise {
            return;
        }
        let before = self.ledger.promises.leave(key);
        promise.inspect(|&promise| self.ledger.promises.enter(key, promise.clone()));
        self.ledger.drop_claims_of(key);
        self.follow_confinement(key);
        for promise in before.iter().chain(promise) {
            if let Promise::Nodes { nodes, .. } = promise {
                nodes.iter().for_each(|&node| self.follow_promised_node(node));
            }
        }
    }

    /// Follows the clock: nodes come due, and pools' applications claim what they lack.
    pub(crate) fn keep_promises(&mut self) {
        if self.ledger.promises.of_apps.is_empty() && self.ledger.promises.warned.is_empty() {
            return;
        }
        self.follow_promised_nodes();
        self.claim_for_pools();
    }

    /// Why a promised application's ask waits, unless the ordinary checks know better.
    pub(crate) fn promise_holdup(&self, key: AppKey, size: &Resource) -> Option<Refusal> {
        match self.ledger.promises.of_apps.get(&key)? {
            Promise::Nodes { nodes, start_ms } => Some(self.nodes_holdup(nodes, *start_ms, size)),
            Promise::Pool(id) => {
                let is_within = self.ledger.calculator.fits(size, &self.left_in_pool(*id));
                is_within.then_some(Refusal::AwaitsReservedRoom)
            }
        }
    }

    /// What is left of a promise counts as headroom, whoever is using it.
    #[cold]
    pub(crate) fn promised_headroom(
        &self,
        key: AppKey,
        promise: &Promise,
        unpromised: Resource,
    ) -> Resource {
        let ledger = &self.ledger;
        match promise {
            Promise::Nodes { nodes, .. } => {
                let usable = nodes.iter().filter_map(|&node| ledger.nodes.get(node));
                let total: Resource = usable.map(|node| node.total).sum();
                (total - ledger.apps[key].used()).max_each(Resource::ZERO)
            }
            Promise::Pool(id) => self.left_in_pool(*id).max_each(unpromised),
        }
    }

    /// Takes an application out of the queues' orders if it may only have its own nodes, or lets it
    /// back in.
    fn follow_confinement(&mut self, key: AppKey) {
        let is_confined = matches!(self.ledger.promise_of(key), Some(Promise::Nodes { .. }));
        if std::mem::replace(&mut self.ledger.apps[key].is_confined, is_confined) == is_confined {
            return;
        }
        let app = &self.ledger.apps[key];
        if is_confined {
            self.unreserve_all(key);
        } else if app.attempt.is_some() && !app.is_runnable() {
            self.release_if_allowed(key);
        }
        self.reorder(key);
    }
}

impl Promises {
    fn enter(&mut self, app: AppKey, promise: Promise) {
        match &promise {
            Promise::Nodes { nodes, start_ms } => nodes.iter().for_each(|&node| {
                self.on_nodes.entry(node).or_default().insert((*start_ms, app));
            }),
            Promise::Pool(id) => drop(self.pools.entry(*id).or_default().1.insert(app)),
        }
        self.of_apps.insert(app, promise);
    }

    /// A node's entry stays until the node has been let go. A pool ends with its last application.
    fn leave(&mut self, app: AppKey) -> Option<Promise> {
        let promise = self.of_apps.remove(&app)?;
        match &promise {
            Promise::Nodes { nodes, start_ms } => nodes.iter().for_each(|node| {
                self.on_nodes.get_mut(node).map(|turns| turns.remove(&(*start_ms, app)));
            }),
            Promise::Pool(id) => {
                self.pools.get_mut(id).map(|(_, apps)| apps.remove(&app));
                self.pools.extract_if(id..=id, |_, (_, apps)| apps.is_empty()).for_each(drop);
            }
        }
        Some(promise)
    }
}

impl Ledger {
    /// An application's promise, if it has one.
    #[inline]
    pub fn promise_of(&self, app: AppKey) -> Option<&Promise> {
        self.promises.of_apps.get(&app)
    }

    /// Checks that applications and nodes know of their promises.
    pub(crate) fn audit_promises(&self) -> Result<(), String> {
        let promises = &self.promises;
        let confined = self.apps.iter().filter(|(_, app)| app.is_confined).map(|(key, _)| key);
        let mut held = self.nodes.iter().filter(|(_, node)| node.is_promised).map(|(key, _)| key);
        let is_sound = promises.of_apps.keys().all(|&app| self.apps.get(app).is_some())
            && confined.into_iter().all(|app| promises.of_apps.contains_key(&app))
            && held.all(|node| promises.on_nodes.get(&node).is_some_and(|it| !it.is_empty()));
        is_sound.then_some(()).ok_or("a promise is not known to its application or node".into())
    }
}
