//! Placement: finding who should have a node's free room.
//!
//! An offer walks down the orders and ends in a [`Placement`] or in nothing. It leaves the ledger's
//! accounts as they were, so the caller may commit the placement or drop it.

use ryarn_conf::Resource;

use crate::policy::{Action, NextTaker, Tally};
use crate::{
    AppKey, AskKey, Locality, NodeKey, PartitionKey, QueueKey, Refusal, Scheduler, UserKey,
};

/// The most containers for one heartbeat, whatever the policy allows.
const MOST_PER_HEARTBEAT: u32 = 10_000;

/// An offer that this many asks refuse, all too large for the node, is not repeated at once.
const LONG_OFFER_ASKS: u32 = 256;
const RESPITE_MS: u64 = 250;

/// A container that may be granted or reserved, as things stand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub app: AppKey,
    pub node: NodeKey,
    pub key: AskKey,
    pub locality: Locality,
    pub size: Resource,
    pub action: Action,
}

/// One node on its way through the queues.
pub(crate) struct Offer {
    pub node: NodeKey,
    pub partition: PartitionKey,
    pub kind: OfferKind,
    /// Who got the heartbeat's last container.
    pub last_served: Option<(AppKey, AskKey)>,
    /// The answer, once there is one.
    pub placement: Option<Placement>,
    /// Whether a refusal was about this node or this moment, so that another offer might do better.
    pub was_choosy: bool,
    /// The smallest container that did not fit the node.
    pub smallest_wanted: Option<Resource>,
    /// How many asks have refused, for whatever reason, and the smallest of their sizes.
    pub refused: (u32, Resource),
    /// The room that the queue just tried keeps from those tried after it.
    pub withheld: Option<Resource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OfferKind {
    Heartbeat,
    /// Relaxes no locality, reserves nothing, and never passes over an application that waits.
    Early,
    /// A node of a non-exclusive partition, to asks for the default one.
    Loan,
}

/// How a queue answered an offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Taken,
    Passed,
    /// It can take nothing until something changes in it, so it leaves its parent's order.
    Blocked,
}

impl Offer {
    #[inline]
    pub(crate) fn new(node: NodeKey, partition: PartitionKey, kind: OfferKind) -> Self {
        let (last_served, placement, smallest_wanted, withheld) = (None, None, None, None);
        Self {
            node,
            partition,
            kind,
            last_served,
            placement,
            was_choosy: false,
            refused: (0, Resource::ZERO),
            smallest_wanted,
            withheld,
        }
    }
}

impl Scheduler {
    /// Grants what one heartbeat may be given. Early grants were an `advance` on it: were they to
    /// come on top, a job could take more in its first second than it can under YARN.
    #[inline]
    pub(crate) fn fill(&mut self, node: NodeKey, mut advance: Option<(AppKey, u32)>) {
        if self.ledger.nodes[node].is_held() && !self.serve_holders(node) {
            return;
        }
        let partition = self.ledger.nodes[node].partition;
        let mut tally = Tally { free_before: self.ledger.nodes[node].free, ..Tally::default() };
        let mut last_served = None;
        while let Some(placement) =
            self.offer(node, partition, last_served).or_else(|| self.offer_on_loan(node, partition))
        {
            if let Some((_, count)) = advance.take_if(|&mut (app, _)| app == placement.app) {
                tally.count(&placement, count);
                tally.free_before += placement.size.times(count.into());
                if placement.action != Action::Reserve && !self.policy.offers_again(&tally) {
                    return;
                }
            }
            self.commit(&placement);
            self.reorder(placement.app);
            last_served = Some((placement.app, placement.key));
            tally.count(&placement, 1);
            let is_done =
                placement.action == Action::Reserve || tally.containers >= MOST_PER_HEARTBEAT;
            if is_done || !self.policy.offers_again(&tally) {
                return;
            }
        }
    }

    #[inline]
    fn offer(
        &mut self,
        node: NodeKey,
        partition: PartitionKey,
        last_served: Option<(AppKey, AskKey)>,
    ) -> Option<Placement> {
        if !self.is_worth_offering(node, partition) {
            return None;
        }
        let mut offer = Offer { last_served, ..Offer::new(node, partition, OfferKind::Heartbeat) };
        self.offer_to_queue(&mut offer, QueueKey::ROOT, &Resource::ZERO);
        if offer.placement.is_none() {
            self.remember_failure(&offer);
        }
        offer.placement.filter(|placement| self.policy.confirms(&self.ledger, placement))
    }

    fn remember_failure(&mut self, offer: &Offer) {
        let (ledger, (refusals, smallest)) = (&mut self.ledger, offer.refused);
        let is_too_small = !ledger.calculator.fits(&smallest, &ledger.nodes[offer.node].free);
        let partition = &mut ledger.partitions[offer.partition];
        let wanted = offer.smallest_wanted.unwrap_or(Resource::ZERO.map(|_| i64::MAX));
        partition.smallest_wanted = (!offer.was_choosy).then_some(wanted);
        if refusals >= LONG_OFFER_ASKS && is_too_small {
            partition.respite = (self.now.steady_ms + RESPITE_MS, smallest);
        }
    }

    /// Constant work, which is all that a heartbeat costs when nothing can be placed.
    #[inline]
    fn is_worth_offering(&self, node: NodeKey, partition: PartitionKey) -> bool {
        let ledger = &self.ledger;
        let least = (!ledger.traits.offers_full_nodes).then_some(&ledger.minimum_allocation);
        let known = &ledger.partitions[partition];
        let (until_ms, smallest) = &known.respite;
        let has_room = |size| ledger.calculator.fits(size, &ledger.nodes[node].free);
        !ledger.queues[QueueKey::ROOT].accounts[partition].order.is_empty()
            && (known.smallest_wanted.as_ref().or(least).is_none_or(has_room)
                || ledger.has_small_growth(node))
            && (self.now.steady_ms >= *until_ms || has_room(smallest))
    }

    fn offer_to_queue(
        &mut self,
        offer: &mut Offer,
        queue: QueueKey,
        parent_room: &Resource,
    ) -> Answer {
        match &self.policy.queue_room(&self.ledger, queue, offer.partition, parent_room) {
            Ok(room) if self.ledger.queues[queue].is_leaf() => {
                self.offer_to_leaf(offer, queue, room)
            }
            Ok(room) => self.offer_to_children(offer, queue, room),
            Err(Refusal::QueueMaximum { .. }) => Answer::Blocked,
            Err(_) => Answer::Passed,
        }
    }

    fn offer_to_children(
        &mut self,
        offer: &mut Offer,
        parent: QueueKey,
        room: &Resource,
    ) -> Answer {
        let (partition, mark) = (offer.partition, self.set_aside.len());
        let (mut left, mut answer) = (*room, Answer::Blocked);
        while let Some((child, _)) = self.ledger.queues[parent].accounts[partition].order.head() {
            offer.withheld = None;
            match self.offer_to_queue(offer, QueueKey(child), &left) {
                Answer::Taken => {
                    answer = Answer::Taken;
                    break;
                }
                Answer::Passed => {
                    answer = Answer::Passed;
                    self.set_aside.push(child);
                }
                Answer::Blocked => {}
            }
            self.unseat_queue(QueueKey(child), parent, partition);
            left -= offer.withheld.unwrap_or_default();
        }
        if answer == Answer::Passed {
            offer.withheld = Some(*room - left);
        }
        while self.set_aside.len() > mark {
            let Some(child) = self.set_aside.pop() else {
                break;
            };
            self.seat_queue(QueueKey(child), partition);
        }
        answer
    }

    /// Offers the node to a leaf's applications in their order, within `room`.
    pub(crate) fn offer_to_leaf(
        &mut self,
        offer: &mut Offer,
        leaf: QueueKey,
        room: &Resource,
    ) -> Answer {
        let (partition, mark) = (offer.partition, self.set_aside.len());
        let mut answer = Answer::Blocked;
        while let Some((user, _)) = self.ledger.queues[leaf].accounts[partition].order.head() {
            let (user, account) =
                (UserKey(user), &self.ledger.users[UserKey(user)].accounts[partition]);
            let Some((app, _)) = account.order.head() else {
                break;
            };
            let over_limit = self.policy.check_user(&self.ledger, user, partition, false).err();
            if over_limit.is_some()
                && !(account.reservations > 0 && self.policy.looks_past_reservations())
            {
                // All the user's applications are passed over in one step.
                self.unseat_user(user, partition);
                self.set_aside.push(app);
                continue;
            }
            let next = self.offer_to_app(offer, AppKey(app), room, over_limit.as_ref());
            answer = if next.is_none() { Answer::Taken } else { Answer::Passed };
            if matches!(next, None | Some(NextTaker::Queue)) {
                break;
            }
            self.unseat_app(AppKey(app), partition);
            self.seat_user(user, partition);
            self.set_aside.push(app);
        }
        while self.set_aside.len() > mark {
            let Some(app) = self.set_aside.pop().map(AppKey) else {
                break;
            };
            self.seat_app(app, partition);
            self.seat_user(self.ledger.apps[app].user, partition);
        }
        answer
    }
}
