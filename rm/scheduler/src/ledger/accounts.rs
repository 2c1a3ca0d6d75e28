//! Nodes, queues, users and applications, with what each holds and wants.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use ryarn_conf::Resource;

use super::container::ContainerSet;
use super::partition::PerPartition;
use super::queues::QueueRules;
use crate::asks::{AskTable, Demand};
use crate::policy::Traits;
use crate::preemption::ClaimId;
use crate::ranking::{Rank, Ranking, Seat};
use crate::{
    AppKey, ApplicationId, AskKey, ContainerId, ContainerKey, NodeKey, PartitionKey, QueueKey,
    UserKey,
};

/// A usable node.
#[derive(Debug)]
pub struct Node {
    pub key: NodeKey,
    pub name: Arc<str>,
    pub rack: Arc<str>,
    pub partition: PartitionKey,
    pub total: Resource,
    pub used: Resource,
    /// What can be granted: `total`, less `used`, less the room of ended containers that the node
    /// has not yet been told to kill. Negative on a node that shrank.
    pub free: Resource,
    pub containers: ContainerSet,
    /// While it has one, nothing else is granted on it.
    pub reservation: Option<Box<Reservation>>,
    /// They hold the node too, and are served before its reservation.
    pub(crate) claims: Vec<ClaimId>,
    /// Whether it is kept for an agreement that has started, or soon will.
    pub is_promised: bool,
    /// While it drains, its whole size. `total` then follows `used`, heartbeat by heartbeat.
    pub(crate) drained_from: Option<Box<Resource>>,
    pub(crate) last_heartbeat_ms: u64,
    /// The application that last got early grants here since that heartbeat, and how many.
    pub(crate) advance: Option<(AppKey, u32)>,
}

/// A node's promise to a container that does not fit yet.
#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    pub app: AppKey,
    pub key: AskKey,
    pub size: Resource,
    pub since_ms: u64,
}

/// The nodes that one ask has reserved.
#[derive(Debug, Default)]
pub struct Reserved {
    pub nodes: BTreeSet<NodeKey>,
    /// The heartbeats on which they had no room, since the last one was reserved or given up.
    pub retries: u32,
}

/// What is held and what is asked for, in one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub containers: u64,
    pub pending_containers: u64,
    pub reserved_containers: u64,
    /// For a queue, this has `reserved` in it if the policy counts reservations as use.
    pub used: Resource,
    /// Asks can be for any number of containers, so this wraps instead of overflowing. It is right
    /// again when the absurd asks are gone.
    pub pending: Resource,
    pub reserved: Resource,
}

/// A queue.
#[derive(Debug, Default)]
pub struct Queue {
    pub path: Arc<str>,
    pub parent: Option<QueueKey>,
    pub children: Vec<QueueKey>,
    /// As in `rules`, where every offer would have to fetch it from.
    pub(super) is_leaf: bool,
    pub rules: Box<QueueRules>,
    pub accounts: PerPartition<QueueAccount>,
    /// Of this queue and all below it.
    pub apps: AppCounts,
    pub preempted_containers: u64,
    pub(crate) users: BTreeMap<Arc<str>, UserKey>,
    /// The attempts that wait to be activated, in the order of their turn.
    pub(crate) inactive: BTreeSet<(Rank, AppKey)>,
    /// The active ones, in the order of their start.
    pub(crate) active: BTreeSet<(u64, AppKey)>,
    /// The attempts in it and below it that count against the limits on running applications.
    pub runnable_attempts: u32,
    /// When an application was last placed in it or below it, in steady time.
    pub(crate) last_submission_ms: u64,
    /// The users who ask for something, among whom the user limit divides the queue.
    pub asking_users: u32,
    /// Their weights, in units of [`User::WEIGHT_UNIT`], so that the sum is exact.
    pub(crate) asking_weight: i64,
    /// The users all of whose attempts wait to be activated.
    pub(crate) inactive_users: u32,
}

/// A queue's part of one partition.
#[derive(Debug, Default)]
pub struct QueueAccount {
    /// Who may take a container now: child queues, or the users of a leaf.
    pub(crate) order: Ranking,
    /// In the parent's order. A queue without one has no demand, or is known to be blocked.
    pub(crate) seat: Option<Seat>,
    pub usage: Usage,
    /// The containers that have ever been in `usage`. Less those there now, they have left.
    pub arrivals: u64,
    pub share: Share,
    pub am_used: Resource,
    /// In a leaf, what its asking users hold.
    pub(crate) asking_users_used: Resource,
    /// In a leaf under the dominant calculator, the sum of its users' dominant shares. It is kept
    /// in `f32` and by differences, as in YARN, where the rounding decides who passes a user limit.
    pub(crate) dominant_shares: f32,
    /// The changes to that sum since it was last added up.
    pub(crate) share_changes: u16,
}

/// What the policy gives a queue of one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    pub guarantee: Resource,
    pub maximum: Resource,
    /// The guarantee, as a fraction of the parent's.
    pub capacity: f32,
    /// The maximum, as a fraction of the parent's.
    pub maximum_capacity: f32,
    /// The guarantee, as a fraction of the partition.
    pub absolute_capacity: f32,
    /// The maximum, as a fraction of the partition.
    pub absolute_maximum_capacity: f32,
}

/// Applications, by how far they have come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AppCounts {
    pub submitted: u64,
    /// Admitted and not yet ended.
    pub live: u32,
    /// The live ones whose current attempt has been given a container.
    pub running: u32,
    pub completed: u64,
    pub failed: u64,
    pub killed: u64,
}

/// A user of one leaf queue.
#[derive(Debug)]
pub struct User {
    pub name: Arc<str>,
    pub queue: QueueKey,
    pub weight: f32,
    pub accounts: PerPartition<UserAccount>,
    pub live_apps: u32,
    pub(crate) asking_apps: u32,
    pub(crate) active_attempts: u32,
    pub(crate) inactive_attempts: u32,
}

/// A user's part of one partition.
#[derive(Debug, Default)]
pub struct UserAccount {
    /// The user's applications that may take a container.
    pub(crate) order: Ranking,
    /// In the leaf's order, where a user ranks as their first application does.
    pub(crate) seat: Option<Seat>,
    pub used: Resource,
    pub am_used: Resource,
    /// Under the dominant calculator, the largest share of the partition in `used`.
    pub(crate) dominant_share: f32,
    /// How many nodes the user's applications have reserved.
    pub(crate) reservations: i64,
}

/// A live application.
#[derive(Debug)]
pub struct App {
    pub id: ApplicationId,
    pub queue: QueueKey,
    pub user: UserKey,
    pub priority: i32,
    /// Its attempt's place in the order of their start.
    pub(crate) arrival: u64,
    pub accounts: PerPartition<AppAccount>,
    pub containers: ContainerSet,
    pub(crate) asks: AskTable,
    pub(crate) reservations: BTreeMap<AskKey, Reserved>,
    /// The claims that are made for it.
    pub(crate) claims: BTreeSet<ClaimId>,
    /// Its containers that are victims of claims. Some may have ended.
    pub(crate) warned: BTreeMap<ContainerId, ContainerKey>,
    /// Its containers whose update the AM or the node is yet to follow.
    pub(crate) changes: BTreeMap<ContainerKey, crate::updates::Change>,
    /// From its first opportunistic ask or container on.
    pub(crate) opportunistic: Option<Box<crate::opportunistic::OpportunisticAccount>>,
    pub(crate) attempt: Option<Attempt>,
    /// Whether it is in an order, in any partition.
    pub(crate) is_seated: bool,
    /// Whether it is counted in its user's `asking_apps`. As in YARN, that starts with a new ask
    /// at a time when the user has an active attempt, and ends when it wants nothing.
    pub(crate) is_asking: bool,
    /// Whether it runs only on promised nodes, and so is in no order.
    pub(crate) is_confined: bool,
    /// Hosts and racks that its AM does not want.
    pub(crate) blacklist: HashSet<Arc<str>>,
    /// The sum of size times end, less size times start, over its containers. A live one has no
    /// end yet.
    pub(crate) resource_ms: Resource,
}

/// An application's part of one partition.
#[derive(Debug, Default)]
pub struct AppAccount {
    /// In its user's order.
    pub(crate) seat: Option<Seat>,
    /// Whether it has ever asked for the partition, whose room is then part of its headroom.
    pub(crate) was_asked_for: bool,
    pub usage: Usage,
}

/// An application's current attempt.
#[derive(Debug)]
pub struct Attempt {
    pub number: i32,
    /// How many containers it has been granted.
    pub granted: i64,
    pub stage: Stage,
    pub is_managed: bool,
    /// Whether its next container is the AM's.
    pub awaits_am: bool,
    /// What it counts against the limits on AMs.
    pub am_size: Resource,
    pub am_partition: PartitionKey,
    /// Nodes that the AM container avoids.
    pub am_avoids: Vec<Arc<str>>,
}

/// How far an attempt has come through the limits on starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its user or one of its queues runs as many applications as it may.
    Held,
    /// It waits for the limits on AMs.
    Inactive,
    Active,
}

impl Node {
    /// Whether its free room is kept for a container that does not fit yet, or for nobody.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.is_promised
            || self.reservation.is_some()
            || !self.claims.is_empty()
            || self.is_draining()
    }

    /// Whether it is on its way out, so that nothing may be granted, reserved or claimed on it.
    #[inline]
    pub fn is_draining(&self) -> bool {
        self.drained_from.is_some()
    }

    /// Its size for the largest allocation. If draining lowered that, AMs' asks would turn invalid.
    pub(crate) fn whole_size(&self) -> &Resource {
        self.drained_from.as_deref().unwrap_or(&self.total)
    }
}

impl Attempt {
    /// What it counts against the limits on AMs, once it is active.
    pub(crate) fn counted_am(&self, traits: &Traits) -> Resource {
        let is_counted = !traits.counts_ams_when_granted || self.is_managed && !self.awaits_am;
        if is_counted { self.am_size } else { Resource::ZERO }
    }
}

impl Share {
    /// All of a partition.
    pub(crate) fn whole(total: Resource) -> Self {
        Self {
            guarantee: total,
            maximum: total,
            capacity: 1.0,
            maximum_capacity: 1.0,
            absolute_capacity: 1.0,
            absolute_maximum_capacity: 1.0,
        }
    }
}

impl Usage {
    /// The two together. What is pending stops at the largest number.
    pub fn plus(&self, other: &Self) -> Self {
        let pending = self.pending.zip_with(other.pending, i64::saturating_add);
        let mut sum = self.clone();
        sum.add(other, 1);
        Self { pending, ..sum }
    }

    pub(crate) fn add_reserved(&mut self, amount: &Resource, containers: i64) {
        self.reserved += *amount;
        self.reserved_containers = self.reserved_containers.wrapping_add_signed(containers);
    }

    /// Adds all of another usage (`sign` 1), or takes it away (-1).
    pub(crate) fn add(&mut self, other: &Self, sign: i64) {
        self.containers = self.containers.wrapping_add_signed(other.containers as i64 * sign);
        self.used += other.used.times(sign);
        self.add_pending(
            &other.pending.map(|amount| amount.wrapping_mul(sign)),
            other.pending_containers as i64 * sign,
        );
        self.add_reserved(&other.reserved.times(sign), other.reserved_containers as i64 * sign);
    }

    #[inline]
    pub(crate) fn charge(&mut self, size: &Resource) {
        self.containers += 1;
        self.used += *size;
    }

    #[inline]
    pub(crate) fn credit(&mut self, size: &Resource) {
        self.containers -= 1;
        self.used -= *size;
    }

    #[inline]
    pub(crate) fn add_pending(&mut self, amount: &Resource, containers: i64) {
        self.pending = self.pending.zip_with(*amount, i64::wrapping_add);
        self.pending_containers = self.pending_containers.wrapping_add_signed(containers);
    }
}

impl Demand {
    /// The resources of `containers` such containers.
    #[inline]
    pub(crate) fn amount(&self, containers: i64) -> Resource {
        self.size.map(|amount| amount.wrapping_mul(containers))
    }
}

impl Queue {
    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// Whether it takes applications, not queues.
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.is_leaf
    }

    /// Whether it has neither applications nor children.
    pub(crate) fn is_empty(&self) -> bool {
        self.apps.live == 0 && self.children.is_empty()
    }
}

impl User {
    pub(crate) const WEIGHT_UNIT: f64 = 1.0 / (1 << 30) as f64;

    pub(crate) fn weight_units(&self) -> i64 {
        (f64::from(self.weight) / Self::WEIGHT_UNIT) as i64
    }

    pub(crate) fn is_inactive(&self) -> bool {
        self.inactive_attempts > 0 && self.active_attempts == 0
    }
}

impl App {
    /// What it holds, in all partitions.
    pub fn used(&self) -> Resource {
        self.accounts.values().map(|account| account.usage.used).sum()
    }

    /// How many containers its current attempt has been granted.
    pub fn granted(&self) -> i64 {
        self.attempt.as_ref().map_or(0, |attempt| attempt.granted)
    }

    /// The keys under which it still wants containers.
    pub fn open_keys(&self) -> impl Iterator<Item = AskKey> {
        self.asks.open().map(|(&key, _)| key)
    }

    /// The size that it wants under a key, and the wishes if that is a SchedulingRequest's.
    pub fn open_ask(&self, key: AskKey) -> Option<(Resource, Option<&Arc<crate::Wishes>>)> {
        self.asks.get(key).map(|ask| (ask.any.size, ask.wishes.as_ref()))
    }

    /// Under how many keys it wants containers.
    pub fn open_key_count(&self) -> usize {
        self.asks.keys()
    }

    /// The rows of its ask table, and the entries of its blacklist.
    pub fn request_entries(&self) -> usize {
        let opportunistic = self.opportunistic.as_ref().map_or(0, |it| it.asks.rows());
        self.asks.rows() + opportunistic + self.blacklist.len()
    }

    /// What its containers have used so far, in resource-seconds.
    pub fn resource_seconds(&self, steady_ms: u64) -> Resource {
        let so_far = |sum: i64, used: i64| sum.wrapping_add(used.wrapping_mul(steady_ms as i64));
        let held = self.used() + self.opportunistic_size();
        self.resource_ms.zip_with(held, so_far).map(|sum| sum.max(0) / 1000)
    }

    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.stage == Stage::Active)
    }

    /// Whether nodes are offered to it, when it has demand.
    #[inline]
    pub(crate) fn takes_offers(&self) -> bool {
        self.is_active() && !self.is_confined
    }

    /// Whether it counts against the limits on running applications.
    pub(crate) fn is_runnable(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.stage != Stage::Held)
    }

    #[inline]
    pub(crate) fn awaits_am(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.awaits_am)
    }

    /// The nodes that are held for one of its asks.
    pub(crate) fn reserved_nodes(&self, key: AskKey) -> impl Iterator<Item = NodeKey> {
        self.reservations.get(&key).into_iter().flat_map(|held| &held.nodes).copied()
    }

    /// Whether the container that it wants next must stay off `node`.
    #[inline]
    pub(crate) fn refuses(&self, node: &Node) -> bool {
        let am = self.attempt.as_ref().filter(|attempt| attempt.awaits_am);
        match am {
            Some(attempt) => attempt.am_avoids.contains(&node.name),
            None => self.blacklist.contains(&node.name) || self.blacklist.contains(&node.rack),
        }
    }
}
