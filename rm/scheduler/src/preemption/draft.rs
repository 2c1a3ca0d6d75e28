//! The ledger as it would be with some claims carried out.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use ryarn_conf::Resource;

use super::{ClaimId, Ground, Request};
use crate::constraints::{TagCounts, Wishes};
use crate::{AppKey, AskKey, ContainerKey, Ledger, NodeKey, PartitionKey, QueueKey, UserKey};

/// Changes on top of a ledger. Reservations are no part of what anyone holds here. The maps are
/// only looked up, so nothing follows hash order.
pub(crate) struct Draft<'a> {
    pub ledger: &'a Ledger,
    changes: FxHashMap<(Holder, PartitionKey), Resource>,
    /// Room that is freed (positive) or promised (negative).
    nodes: FxHashMap<NodeKey, Resource>,
    /// The free room that is kept for each claim.
    set_aside: FxHashMap<ClaimId, Resource>,
    gains: FxHashMap<(AppKey, AskKey), u32>,
    /// The tags of the containers that have been promised.
    tags: TagCounts,
    victims: FxHashSet<ContainerKey>,
    warned_in_leaf: FxHashMap<(QueueKey, PartitionKey, Ground), Resource>,
    warned: BTreeMap<Ground, Resource>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    App(AppKey),
    User(UserKey),
    Queue(QueueKey),
}

impl<'a> Draft<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self {
            ledger,
            changes: Default::default(),
            nodes: Default::default(),
            set_aside: Default::default(),
            gains: Default::default(),
            tags: Default::default(),
            victims: Default::default(),
            warned_in_leaf: Default::default(),
            warned: Default::default(),
        }
    }

    pub fn held_by_app(&self, app: AppKey, partition: PartitionKey) -> Resource {
        let used = self.ledger.apps[app].accounts[partition].usage.used;
        used + self.change(Holder::App(app), partition)
    }

    pub fn held_by_user(&self, user: UserKey, partition: PartitionKey) -> Resource {
        self.ledger.granted_to_user(user, partition) + self.change(Holder::User(user), partition)
    }

    pub fn held_by_queue(&self, queue: QueueKey, partition: PartitionKey) -> Resource {
        self.ledger.granted(queue, partition) + self.change(Holder::Queue(queue), partition)
    }

    /// What will be free on a node at its next heartbeat, and is promised to nobody.
    pub fn spare(&self, key: NodeKey) -> Resource {
        let node = &self.ledger.nodes[key];
        node.total - node.used + self.nodes.get(&key).copied().unwrap_or_default()
    }

    /// How many containers an ask has been promised.
    pub fn gained(&self, app: AppKey, key: AskKey) -> u32 {
        self.gains.get(&(app, key)).copied().unwrap_or(0)
    }

    /// The wishes of a request, if it is a SchedulingRequest.
    pub fn wishes_of(&self, request: &Request) -> Option<&'a Wishes> {
        self.ledger.apps[request.app].asks.get(request.key)?.wishes.as_deref()
    }

    /// Whether a request's constraint holds beside the containers that have been promised.
    pub fn admits(&self, request: &Request, node: NodeKey) -> bool {
        let (wishes, node) = (self.wishes_of(request), &self.ledger.nodes[node]);
        wishes.is_none_or(|wishes| self.ledger.admits(wishes, node, Some(&self.tags)))
    }

    pub fn is_victim(&self, container: ContainerKey) -> bool {
        self.victims.contains(&container)
    }

    /// What is under warning in a leaf, on one ground.
    pub fn warned_in(&self, leaf: QueueKey, partition: PartitionKey, ground: Ground) -> Resource {
        self.warned_in_leaf.get(&(leaf, partition, ground)).copied().unwrap_or_default()
    }

    /// What is under warning in the cluster, on a ground and on those before it.
    pub fn warned_up_to(&self, ground: Ground) -> Resource {
        self.warned.range(..=ground).map(|(_, amount)| *amount).sum()
    }

    /// Frees room on a node, or with a negative amount promises it.
    pub fn free(&mut self, node: NodeKey, amount: Resource) {
        *self.nodes.entry(node).or_default() += amount;
    }

    /// Keeps the free room that each claim counts on from the others. What a claim expects to be
    /// left over from an earlier one's victims is not free yet, and must not count against that one.
    pub fn set_aside(&mut self, claims: impl Iterator<Item = ClaimId>) {
        for id in claims {
            let claim = &self.ledger.claims[&id];
            let free = self.spare(claim.node).max_each(Resource::ZERO);
            let room = claim.own_room(self.ledger).min_each(free);
            self.free(claim.node, room.times(-1));
            self.set_aside.insert(id, room);
        }
    }

    /// Gives a claim the room that was kept for it.
    pub fn take_back(&mut self, id: ClaimId) {
        let room = self.set_aside.remove(&id).unwrap_or_default();
        self.free(self.ledger.claims[&id].node, room);
    }

    /// Ends a container (`sign` 1), or undoes that (-1).
    pub fn kill(&mut self, key: ContainerKey, sign: i64) {
        let container = &self.ledger.containers[key];
        self.shift(container.app, container.partition, container.size.times(-sign));
        self.free(container.node, container.size.times(sign));
    }

    /// Enters a container for `request` on `node`, and the end of its victims.
    pub fn settle(&mut self, request: &Request, node: NodeKey, victims: &[ContainerKey]) {
        for &key in victims {
            self.kill(key, 1);
            self.victims.insert(key);
            let victim = &self.ledger.containers[key];
            let account = (self.ledger.apps[victim.app].queue, victim.partition, request.ground);
            *self.warned_in_leaf.entry(account).or_default() += victim.size;
            *self.warned.entry(request.ground).or_default() += victim.size;
        }
        if let Some(wishes) = self.wishes_of(request) {
            self.tags.add(wishes, &self.ledger.nodes[node], 1);
        }
        self.shift(request.app, request.partition, request.size);
        self.free(node, request.size.times(-1));
        *self.gains.entry((request.app, request.key)).or_default() += 1;
    }

    fn change(&self, holder: Holder, partition: PartitionKey) -> Resource {
        self.changes.get(&(holder, partition)).copied().unwrap_or_default()
    }

    fn shift(&mut self, key: AppKey, partition: PartitionKey, amount: Resource) {
        let (ledger, app) = (self.ledger, &self.ledger.apps[key]);
        let queues = ledger.path_to_root(app.queue).map(Holder::Queue);
        for holder in queues.chain([Holder::App(key), Holder::User(app.user)]) {
            *self.changes.entry((holder, partition)).or_default() += amount;
        }
    }
}
