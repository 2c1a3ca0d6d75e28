//! A queue and its users, with what each holds and wants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_conf::Resource;

use super::Usage;
use super::partition::PerPartition;
use super::queues::QueueRules;
use crate::ranking::{Rank, Ranking, Seat};
use crate::{AppKey, QueueKey, UserKey};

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

impl User {
    pub(crate) const WEIGHT_UNIT: f64 = 1.0 / (1 << 30) as f64;

    pub(crate) fn weight_units(&self) -> i64 {
        (f64::from(self.weight) / Self::WEIGHT_UNIT) as i64
    }

    pub(crate) fn is_inactive(&self) -> bool {
        self.inactive_attempts > 0 && self.active_attempts == 0
    }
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
