//! What a policy decides when a node's room is offered.

use ryarn_conf::Resource;

use crate::asks::{Ask, Wait};
use crate::offer::Placement;
use crate::ranking::Rank;
use crate::{
    App, AppKey, AskKey, Ledger, Locality, NodeKey, PartitionKey, QueueKey, Refusal, UserKey,
};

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
pub(super) fn highest_first(priority: i32) -> u32 {
    i32::MAX.abs_diff(priority)
}
