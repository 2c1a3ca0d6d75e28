//! An application and its attempt, with what it holds and wants.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use ryarn_conf::Resource;

use super::container::ContainerSet;
use super::partition::PerPartition;
use super::{Node, Usage};
use crate::asks::AskTable;
use crate::policy::Traits;
use crate::preemption::ClaimId;
use crate::ranking::Seat;
use crate::{
    ApplicationId, AskKey, ContainerId, ContainerKey, NodeKey, PartitionKey, QueueKey, UserKey,
};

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

/// An application's part of one partition.
#[derive(Debug, Default)]
pub struct AppAccount {
    /// In its user's order.
    pub(crate) seat: Option<Seat>,
    /// Whether it has ever asked for the partition, whose room is then part of its headroom.
    pub(crate) was_asked_for: bool,
    pub usage: Usage,
}

/// The nodes that one ask has reserved.
#[derive(Debug, Default)]
pub struct Reserved {
    pub nodes: BTreeSet<NodeKey>,
    /// The heartbeats on which they had no room, since the last one was reserved or given up.
    pub retries: u32,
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

impl Attempt {
    /// What it counts against the limits on AMs, once it is active.
    pub(crate) fn counted_am(&self, traits: &Traits) -> Resource {
        let is_counted = !traits.counts_ams_when_granted || self.is_managed && !self.awaits_am;
        if is_counted { self.am_size } else { Resource::ZERO }
    }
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
