//! What a scheduling policy decides. The engine does the rest.

mod capacity;
mod details;
mod division;
mod fair;
mod fifo;
mod preemption;

use std::collections::BTreeSet;

use ryarn_conf::{Principal, Resource, SchedulerKind, Settings};

pub use self::details::{CapacityDetails, FairDetails, PartitionDetails, QueueDetails};
pub(crate) use self::preemption::{Case, PreemptionPolicy, Shortfall, Survey};
use crate::asks::{Ask, Wait};
use crate::offer::Placement;
use crate::placement::PlacementRequest;
use crate::ranking::Rank;
use crate::{
    App, AppKey, AskKey, Calculator, Ledger, Locality, NodeKey, PartitionKey, QueueKey,
    QueueLimits, Refusal, Rejection, UserKey,
};

/// The configured policy. It has no queues until it is configured.
pub(crate) fn from_settings(settings: &Settings) -> Box<dyn Policy> {
    match settings.scheduler.kind {
        SchedulerKind::Capacity => Box::new(capacity::CapacityPolicy::new(settings)),
        SchedulerKind::Fair => Box::new(fair::FairPolicy::new(settings)),
        SchedulerKind::Fifo => Box::new(fifo::FifoPolicy),
    }
}

/// The ways in which the engine's own bookkeeping differs by policy. They hold from the start.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// What counts as fitting.
    pub calculator: Calculator,
    pub(crate) naming: Naming,
    /// Whether reserved room is part of what queues and users have used.
    pub reservations_count_as_use: bool,
    /// Whether the limits need the sum of the users' dominant shares.
    pub(crate) tracks_dominant_use: bool,
    /// Whether an AM counts against its queue from its grant, rather than from its activation.
    pub(crate) counts_ams_when_granted: bool,
    /// Whether a node without room is offered all the same, to be reserved.
    pub(crate) offers_full_nodes: bool,
    /// Whether shares change when a queue gets its first running application, or loses its last.
    pub(crate) shares_follow_activity: bool,
    /// Whether `relaxLocality` is heeded.
    pub(crate) heeds_strict_locality: bool,
}

/// How queues are called, besides by their paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// By the last part, while no other queue has it.
    ShortNames,
    /// By the path without `root.`.
    BelowRoot,
    /// There is one leaf, and any name is its.
    OneQueue,
}

/// A policy is its queues, and its decisions on offers and on preemption.
pub(crate) trait Policy: QueuePolicy + OfferPolicy + PreemptionPolicy + Send {}

impl<T: QueuePolicy + OfferPolicy + PreemptionPolicy + Send> Policy for T {}

/// Which queues there are, what they are due, and who is let in.
pub(crate) trait QueuePolicy {
    fn traits(&self) -> Traits;

    /// Makes the ledger's queues those of `settings`. After an error nothing has changed.
    fn configure(&mut self, ledger: &mut Ledger, settings: &Settings) -> Result<(), String>;

    /// Whether [`configure`](Self::configure) would take `settings`. Only mutable queues need it.
    fn check_queues(&self, _: &Ledger, _: &Settings) -> Result<(), String> {
        Ok(())
    }

    /// Sets every queue's share, after the partitions or the queues have changed.
    fn compute_shares(&mut self, ledger: &mut Ledger);

    /// Follows a leaf's getting its first running application, or losing its last.
    fn follow_activity(&mut self, _ledger: &Ledger, _leaf: QueueKey) {}

    /// Does the periodic work, such as removing unused queues. Says whether anything changed.
    fn tick(&mut self, _ledger: &mut Ledger, _steady_ms: u64) -> bool {
        false
    }

    /// What reports say about a queue, beyond the ledger.
    fn details(&self, ledger: &Ledger, queue: QueueKey) -> QueueDetails;

    /// How reports measure use in a queue, and against what.
    fn yardstick(&self, ledger: &Ledger, queue: QueueKey) -> (Calculator, Resource) {
        (ledger.calculator, ledger.queues[queue].accounts[PartitionKey::DEFAULT].share.guarantee)
    }

    /// What a queue is held to, for the fullest reports.
    fn limits(&self, _ledger: &Ledger, _queue: QueueKey) -> QueueLimits {
        QueueLimits::None
    }

    /// The size of the container that an ask of `size` gets.
    fn normalize(&self, ledger: &Ledger, size: &Resource, maximum: &Resource) -> Resource {
        let minimum = &ledger.minimum_allocation;
        ledger.calculator.normalize(size, minimum, minimum, maximum)
    }

    /// Whether the queue's maximum has none at all of a type that a container needs.
    fn rules_out(&self, _queue: QueueKey, _size: &Resource) -> bool {
        false
    }

    /// The leaf for an application, which is created if the rules allow.
    fn place(
        &mut self,
        ledger: &mut Ledger,
        applicant: &Applicant<'_>,
    ) -> Result<QueueKey, Rejection>;

    /// The queue that a stored application was in, created again if it was made on demand.
    fn restore_leaf(&mut self, ledger: &mut Ledger, path: &str) -> Result<QueueKey, Rejection> {
        ledger.find_queue(path)
    }

    /// The priority that an application gets.
    fn priority(
        &self,
        _ledger: &Ledger,
        _queue: QueueKey,
        _applicant: &Applicant<'_>,
    ) -> Result<i32, String> {
        Ok(0)
    }

    fn user_weight(&self, _queue: QueueKey, _user: &str) -> f32 {
        1.0
    }

    /// The most applications that a user may run at once, in the whole cluster.
    fn user_run_limit(&self, _user: &str) -> Option<u32> {
        None
    }

    /// Whether the leaf takes another application from a user who has `user_apps` there.
    fn admit(&self, _ledger: &Ledger, _leaf: QueueKey, _user_apps: u32) -> Result<(), Rejection> {
        Ok(())
    }

    /// Whether an application may move to `target`, with all that it holds.
    fn check_move(
        &self,
        ledger: &Ledger,
        app: AppKey,
        target: QueueKey,
        owner: &Principal,
    ) -> Result<(), String>;

    /// Whether an attempt may start asking for containers.
    fn check_activation(&self, _ledger: &Ledger, _app: AppKey) -> Result<(), Refusal> {
        Ok(())
    }

    /// The setting that would lift a limit.
    fn setting_behind(&self, _ledger: &Ledger, _app: &App, _refusal: &Refusal) -> Option<String> {
        None
    }
}

/// Who gets a node's room. A check changes nothing, so the same checks place containers and say
/// why one waits.
pub(crate) trait OfferPolicy {
    /// Follows a change in what a leaf holds or wants, before it and those above it are ranked.
    fn leaf_changed(&mut self, _ledger: &Ledger, _leaf: QueueKey) {}

    /// A queue's place among its siblings.
    fn queue_rank(&self, ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Rank;

    /// An application's place in its leaf.
    fn app_rank(&self, app: &App, cluster: &Resource) -> Rank;

    /// How much more a queue may take, given how much its parent may.
    fn queue_room(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        partition: PartitionKey,
        parent_room: &Resource,
    ) -> Result<Resource, Refusal>;

    /// Whether a user may take another container, of their own queue's share or on loan.
    fn check_user(
        &self,
        _ledger: &Ledger,
        _user: UserKey,
        _partition: PartitionKey,
        _is_loan: bool,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// A user's limit once they have grown, if the policy has such limits.
    fn user_limit_after(&self, _: &Ledger, _: UserKey, _: &Growth) -> Option<Resource> {
        None
    }

    /// Whether an active application may be given the container of its AM.
    fn check_am(&self, _ledger: &Ledger, _app: &App) -> Result<(), Refusal> {
        Ok(())
    }

    /// An ask's wait, with one more offer counted.
    fn after_offer(&self, wait: Wait, _nodes: u32) -> Wait {
        wait
    }

    /// An ask's wait, after a grant.
    fn after_grant(&self, wait: Wait, _locality: Locality) -> Wait {
        wait
    }

    /// Whether an ask has waited long enough to settle for `locality`.
    fn may_settle_for(&self, _locality: Locality, _ask: &Ask, _wait: Wait, _nodes: u32) -> bool {
        true
    }

    /// Whether an application's reservations are left out of the limits, so that it can swap one
    /// for a node that has room.
    fn looks_past_reservations(&self) -> bool {
        false
    }

    /// What becomes of a container that the node has no room for, or whose application has
    /// reservations.
    fn decide(&self, _ledger: &Ledger, candidate: &Candidate) -> Result<Action, Refusal> {
        candidate.grant_if_it_fits()
    }

    /// The last test of what an offer has found. If it fails, the heartbeat gets nothing more.
    fn confirms(&self, _ledger: &Ledger, _placement: &Placement) -> bool {
        true
    }

    /// Who is offered the node after an ask has refused it. `was_served` says that this ask, or a
    /// later one of the application, got the heartbeat's last container.
    fn after_refusal(&self, refusal: &Refusal, was_served: bool) -> NextTaker;

    /// Whether a heartbeat that has been given `tally` is offered again.
    fn offers_again(&self, tally: &Tally) -> bool;

    /// Whether a reserved node is tested against the limits again, and is then offered to others
    /// in the same heartbeat if it loses its reservation.
    fn rechecks_reservations(&self) -> bool {
        false
    }

    /// How much a leaf may take without waiting for heartbeats.
    fn early_room(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource;

    /// Whether a container of `size`, within the early room, is plainly the application's.
    fn is_plainly_due(
        &self,
        _ledger: &Ledger,
        _app: &App,
        _partition: PartitionKey,
        _size: &Resource,
    ) -> bool {
        true
    }

    /// What an AM is told that it could still get of a partition.
    fn headroom(&self, ledger: &Ledger, app: &App, partition: PartitionKey) -> Resource;
}

/// An application that is being submitted.
#[derive(Clone, Copy, Debug)]
pub struct Applicant<'a> {
    pub user: &'a Principal,
    /// As submitted.
    pub queue: &'a str,
    pub name: &'a str,
    pub tags: &'a BTreeSet<String>,
    pub priority: Option<i32>,
}

impl Applicant<'_> {
    fn placement_request(&self) -> PlacementRequest<'_> {
        PlacementRequest { user: self.user, queue: self.queue, application_name: self.name }
    }
}

/// What a user is to get in one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth {
    pub partition: PartitionKey,
    pub amount: Resource,
    /// The weight of the asking users who are not to count, in the units of a leaf's sum.
    pub absent_weight: i64,
}

/// A container that has passed the limits and the locality rules.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub app: AppKey,
    pub key: AskKey,
    /// How many containers its ask still wants.
    pub wanted: u32,
    pub node: NodeKey,
    pub locality: Locality,
    pub size: Resource,
    pub fits_node: bool,
    /// By how much it passes a limit unless a reservation is given up; no amount is negative.
    pub excess: Resource,
}

impl Candidate {
    #[inline]
    pub fn grant_if_it_fits(&self) -> Result<Action, Refusal> {
        match self.fits_node {
            true => Ok(Action::Grant { instead_of: None }),
            false => Err(Refusal::NodeRoom { size: self.size }),
        }
    }
}

/// What is done with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// A container is granted, and the application's reservation on another node may end.
    Grant { instead_of: Option<NodeKey> },
    /// The node is held until the container fits.
    Reserve,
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
    pub granted: Resource,
    pub free_before: Resource,
}

impl Tally {
    /// Adds `count` containers like this one.
    #[inline]
    pub fn count(&mut self, placement: &Placement, count: u32) {
        self.containers += count;
        self.off_switch += count * u32::from(placement.locality == Locality::OffSwitch);
        self.granted += placement.size.times(count.into());
    }
}

/// The higher priority first, then the earlier id.
#[inline]
pub(crate) fn fifo_rank(app: &App) -> Rank {
    let id = Rank::from(app.id.cluster_timestamp as u64) << 32 | Rank::from(app.id.number as u32);
    Rank::from(highest_first(app.priority)) << 96 | id
}

#[inline]
fn highest_first(priority: i32) -> u32 {
    i32::MAX.abs_diff(priority)
}
