//! What a scheduling policy decides. The engine does the rest.

mod capacity;

use ryarn_conf::{Resource, Settings};

pub use self::capacity::CapacityDetails;
use self::capacity::CapacityPolicy;
use crate::asks::Ask;
use crate::ranking::Rank;
use crate::{
    App, AppKey, Ledger, Locality, PartitionKey, QueueKey, QueueSettings, Refusal, Rejection,
    UserKey,
};

/// The configured policy, and a ledger with its queues.
pub(crate) fn from_settings(settings: &Settings) -> (Box<dyn Policy>, Ledger) {
    let (policy, ledger) = CapacityPolicy::new(settings);
    (Box::new(policy), ledger)
}

/// Ordering, limits, shares and rounding. A check changes nothing, so the same checks place
/// containers and say why one waits.
pub(crate) trait Policy: Send {
    /// Adds a queue and those below it to the ledger.
    fn add_queue(
        &mut self,
        ledger: &mut Ledger,
        parent: Option<QueueKey>,
        queue: &QueueSettings,
    ) -> QueueKey;

    /// Sets every queue's share, after the partitions or the queues have changed.
    fn compute_shares(&mut self, ledger: &mut Ledger);

    /// What reports say about a queue, beyond the ledger.
    fn details(&self, ledger: &Ledger, queue: QueueKey) -> QueueDetails;

    /// The size of the container that an ask of `size` gets.
    fn normalize(&self, ledger: &Ledger, size: &Resource, maximum: &Resource) -> Resource;

    /// The priority of an application that names none.
    fn default_priority(&self, queue: QueueKey) -> i32;

    fn user_weight(&self, queue: QueueKey, user: &str) -> f32;

    /// Whether the leaf takes another application from a user who has `user_apps` there.
    fn admit(&self, ledger: &Ledger, queue: QueueKey, user_apps: u32) -> Result<(), Rejection>;

    /// The order in which waiting attempts are tried for activation.
    fn activation_rank(&self, app: &App) -> Rank;

    /// Whether an attempt may start asking for containers.
    fn check_activation(&self, ledger: &Ledger, app: AppKey) -> Result<(), Refusal>;

    /// A queue's place among its siblings.
    fn queue_rank(&self, ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Rank;

    /// An application's place in its leaf.
    fn app_rank(&self, app: &App) -> Rank;

    /// How much more a queue may take, given how much its parent may.
    fn queue_room(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        partition: PartitionKey,
        parent_room: &Resource,
    ) -> Result<Resource, Refusal>;

    /// Whether a user may take another container.
    fn check_user(
        &self,
        ledger: &Ledger,
        user: UserKey,
        partition: PartitionKey,
    ) -> Result<(), Refusal>;

    /// Whether an ask has waited long enough to settle for `locality`.
    fn may_settle_for(&self, locality: Locality, ask: &Ask, nodes: u32) -> bool;

    /// Whether a grant at `locality` makes its ask start waiting anew.
    fn restarts_wait(&self, locality: Locality) -> bool;

    /// Who is offered the node after an ask has refused it.
    fn after_refusal(&self, refusal: &Refusal) -> NextTaker;

    /// Whether a heartbeat that has been given `tally` is offered again.
    fn offers_again(&self, tally: &Tally) -> bool;

    /// How much a leaf may take without waiting for heartbeats.
    fn early_room(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource;

    /// Whether a container of `size`, within the early room, is plainly the application's.
    fn is_plainly_due(
        &self,
        ledger: &Ledger,
        app: AppKey,
        partition: PartitionKey,
        size: &Resource,
    ) -> bool;

    /// What an AM is told that it could still get.
    fn headroom(&self, ledger: &Ledger, app: AppKey) -> Resource;
}

/// Who is tried after a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NextTaker {
    /// The same application's next ask.
    Ask,
    /// The leaf's next application.
    App,
    /// The next queue, from which the leaf's remaining room is withheld.
    Queue,
}

/// What one heartbeat has been given so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub containers: u32,
    pub off_switch: u32,
}

/// A queue as its policy sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueDetails {
    Capacity(CapacityDetails),
}
