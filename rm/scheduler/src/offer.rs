//! Placement: finding who should have a node's free room.
//!
//! An offer walks down the orders and ends in a [`Placement`] or in nothing. It leaves the ledger
//! as it was, so the caller may commit the placement or drop it.

use ryarn_conf::Resource;

use crate::asks::Ask;
use crate::fit::Fit;
use crate::policy::{NextTaker, Tally};
use crate::{
    AppKey, AskKey, Locality, NodeKey, PartitionKey, QueueKey, Refusal, Scheduler, UserKey,
};

/// A container that may be granted, as things stand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub app: AppKey,
    pub node: NodeKey,
    pub key: AskKey,
    pub locality: Locality,
    pub size: Resource,
}

/// One node on its way through the queues.
pub(crate) struct Offer {
    node: NodeKey,
    partition: PartitionKey,
    /// Early offers relax no locality, and never pass over an application that wants the room.
    is_early: bool,
    /// The answer, once there is one.
    placement: Option<Placement>,
    /// Whether a refusal was about this node, so that another node might do better.
    was_choosy: bool,
    /// The smallest container that did not fit the node.
    smallest_wanted: Option<Resource>,
    /// The room that the queue just tried keeps from those tried after it.
    withheld: Option<Resource>,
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
    pub(crate) fn new(node: NodeKey, partition: PartitionKey, is_early: bool) -> Self {
        let (placement, smallest_wanted, withheld) = (None, None, None);
        Self {
            node,
            partition,
            is_early,
            placement,
            was_choosy: false,
            smallest_wanted,
            withheld,
        }
    }

    pub(crate) fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    /// Whether the node itself was the trouble.
    pub(crate) fn other_nodes_may_do(&self) -> bool {
        self.was_choosy || self.smallest_wanted.is_some()
    }
}

impl Scheduler {
    /// Grants what one heartbeat may be given.
    #[inline]
    pub(crate) fn fill(&mut self, node: NodeKey) {
        let partition = self.ledger.nodes[node].partition;
        let mut tally = Tally::default();
        while self.is_worth_offering(node, partition) {
            let mut offer = Offer::new(node, partition, false);
            self.offer_to_queue(&mut offer, QueueKey::ROOT, &Resource::ZERO);
            let Some(placement) = offer.placement() else {
                let nothing_fits = Resource::ZERO.map(|_| i64::MAX);
                let wanted = offer.smallest_wanted.unwrap_or(nothing_fits);
                self.ledger.partitions[partition].smallest_wanted =
                    (!offer.was_choosy).then_some(wanted);
                return;
            };
            self.commit(placement);
            self.reorder(placement.app);
            tally.containers += 1;
            tally.off_switch += u32::from(placement.locality == Locality::OffSwitch);
            if !self.policy.offers_again(&tally) {
                return;
            }
        }
    }

    /// Constant work, which is all that a heartbeat costs when nothing can be placed.
    #[inline]
    fn is_worth_offering(&self, node: NodeKey, partition: PartitionKey) -> bool {
        let ledger = &self.ledger;
        let wanted = ledger.partitions[partition].smallest_wanted.as_ref();
        !ledger.queues[QueueKey::ROOT].accounts[partition]
            .order
            .is_empty()
            && ledger.calculator.fits(
                wanted.unwrap_or(&ledger.minimum_allocation),
                &ledger.nodes[node].free,
            )
    }

    fn offer_to_queue(
        &mut self,
        offer: &mut Offer,
        queue: QueueKey,
        parent_room: &Resource,
    ) -> Answer {
        match &self
            .policy
            .queue_room(&self.ledger, queue, offer.partition, parent_room)
        {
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
            let user = UserKey(user);
            let Some((app, _)) = self.ledger.users[user].accounts[partition].order.head() else {
                break;
            };
            if self
                .policy
                .check_user(&self.ledger, user, partition)
                .is_err()
            {
                // All the user's applications are passed over in one step.
                self.unseat_user(user, partition);
                self.set_aside.push(app);
                continue;
            }
            match self.offer_to_app(offer, AppKey(app), room) {
                None => answer = Answer::Taken,
                Some(NextTaker::Queue) => answer = Answer::Passed,
                Some(NextTaker::Ask | NextTaker::App) => {
                    answer = Answer::Passed;
                    self.unseat_app(AppKey(app), partition);
                    self.seat_user(user, partition);
                    self.set_aside.push(app);
                    continue;
                }
            }
            break;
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

    /// Tries an application's asks in their order. Says who is next, unless one takes the node.
    #[inline]
    fn offer_to_app(
        &mut self,
        offer: &mut Offer,
        key: AppKey,
        room: &Resource,
    ) -> Option<NextTaker> {
        let (node, app) = (&self.ledger.nodes[offer.node], &mut self.ledger.apps[key]);
        let fit = Fit {
            policy: &*self.policy,
            calculator: self.ledger.calculator,
            node,
            nodes: self.ledger.node_count,
            is_blacklisted: app.refuses(node),
            may_relax: !offer.is_early,
        };
        let mut previous = None;
        while let Some((ask_key, ask)) = app.asks.next_after(previous) {
            previous = Some(ask_key);
            let verdict = fit.check(ask, room);
            let next = verdict
                .as_ref()
                .err()
                .map(|refusal| self.policy.after_refusal(refusal));
            let was_waiting = !fit.is_blacklisted && matches!(next, None | Some(NextTaker::App));
            ask.missed_offers = ask
                .missed_offers
                .saturating_add(u32::from(was_waiting && !offer.is_early));
            let refusal = match verdict {
                Ok((locality, size)) => {
                    let placement = Placement {
                        app: key,
                        node: offer.node,
                        key: ask_key,
                        locality,
                        size,
                    };
                    return self.accept(offer, placement);
                }
                Err(refusal) => refusal,
            };
            offer.note(&refusal, ask);
            match next {
                Some(NextTaker::Ask) => {}
                _ if offer.is_early => return Some(NextTaker::Queue),
                _ => return next,
            }
        }
        Some(if offer.is_early {
            NextTaker::Queue
        } else {
            NextTaker::App
        })
    }

    #[inline]
    fn accept(&self, offer: &mut Offer, placement: Placement) -> Option<NextTaker> {
        let Placement { app, ref size, .. } = placement;
        if offer.is_early
            && !self
                .policy
                .is_plainly_due(&self.ledger, app, offer.partition, size)
        {
            return Some(NextTaker::App);
        }
        offer.placement = Some(placement);
        None
    }
}

impl Offer {
    /// Remembers what a refusal says about later offers.
    fn note(&mut self, refusal: &Refusal, ask: &Ask) {
        match refusal {
            Refusal::OtherPartition => {}
            Refusal::QueueRoom { room, .. } => self.withheld = Some(room.max_each(Resource::ZERO)),
            Refusal::NodeRoom { size } if ask.places.is_empty() => {
                self.smallest_wanted =
                    Some(self.smallest_wanted.map_or(*size, |s| s.min_each(*size)));
            }
            _ => self.was_choosy = true,
        }
    }
}
