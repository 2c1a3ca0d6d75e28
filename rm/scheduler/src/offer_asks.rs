//! The last step of an offer: one application's asks.

use ryarn_conf::Resource;

use crate::asks::{Ask, Wait};
use crate::fit::Fit;
use crate::offer::{Offer, OfferKind, Placement};
use crate::policy::{Action, Candidate, NextTaker};
use crate::{App, AppKey, AskKey, PartitionKey, Refusal, Scheduler};

/// What an application may take, and what that depends on.
struct Allowance<'a> {
    app: AppKey,
    /// What its queue may still take.
    room: &'a Resource,
    /// What it has reserved, if the limits look past that.
    reserved: Option<Resource>,
    /// By how much its user is over their limit.
    user_excess: Option<Resource>,
}

impl Scheduler {
    /// Tries an application's asks in their order. Says who is next, unless one takes the node.
    #[inline]
    pub(crate) fn offer_to_app(
        &mut self,
        offer: &mut Offer,
        key: AppKey,
        room: &Resource,
        over_limit: Option<&Refusal>,
    ) -> Option<NextTaker> {
        let is_early = offer.kind == OfferKind::Early;
        let beside_gangs;
        let room = if self.gangs.are_quiet() {
            room
        } else {
            beside_gangs = self.room_beside_gangs(key, offer.partition, room);
            let Some(room) = &beside_gangs else { return Some(NextTaker::App) };
            room
        };
        let Some(allowance) = self.allowance(offer, key, room, over_limit) else {
            return Some(NextTaker::App);
        };
        let mut previous = None;
        while let Some((ask_key, ask)) = self.ledger.apps[key].asks.next_after(previous) {
            previous = Some(ask_key);
            let wait = self.count_offer(offer, ask);
            let verdict = self.try_ask(offer, &allowance, ask_key, ask, wait);
            let wait = counted(ask.wait, wait, verdict.as_ref().err());
            let names_places = !ask.places.is_empty();
            // What its own node says to an increase says nothing about other nodes.
            offer.was_choosy |= ask_key.grown().is_some();
            if verdict.is_err() && ask.partition == offer.partition {
                let (count, smallest) = offer.refused;
                let size = if count == 0 { ask.any.size } else { smallest.min_each(ask.any.size) };
                offer.refused = (count.saturating_add(1), size);
            }
            if !is_early {
                self.ledger.apps[key].asks.set_wait(ask_key, wait);
            }
            let refusal = match verdict {
                Ok(placement) => return self.accept(offer, placement),
                Err(refusal) => refusal,
            };
            let was_served =
                offer.last_served.is_some_and(|(app, last)| app == key && ask_key <= last);
            let next = match refusal {
                Refusal::Constraint | Refusal::GroupRoom => {
                    previous = Some(self.last_alike(key, ask_key));
                    NextTaker::Ask
                }
                // Under any policy, or smaller containers would take the room as it comes free.
                Refusal::QueueRoom { .. } if ask_key.grown().is_some() => NextTaker::Queue,
                _ => self.policy.after_refusal(&refusal, was_served),
            };
            self.note(offer, &refusal, next, names_places);
            match next {
                NextTaker::Ask => {}
                _ if is_early => return Some(NextTaker::Queue),
                next => return Some(next),
            }
        }
        Some(if is_early { NextTaker::Queue } else { NextTaker::App })
    }

    /// The end of the run of asks that share the wishes of `first`. DistributedShell makes an ask of
    /// each container, and a node that fails one of them fails them all.
    #[cold]
    fn last_alike(&self, app: AppKey, first: AskKey) -> AskKey {
        let asks = &self.ledger.apps[app].asks;
        let shared = |ask: &Ask| ask.wishes.as_ref().map(std::sync::Arc::as_ptr);
        let wishes = asks.get(first).and_then(shared);
        let alike = asks.open_from(first).take_while(|(_, ask)| shared(ask) == wishes);
        alike.last().map_or(first, |(&key, _)| key)
    }

    /// The policy's test of an application that waits for its AM's container.
    #[inline]
    pub(crate) fn check_am_turn(&self, app: &App) -> Result<(), Refusal> {
        if app.awaits_am() { self.policy.check_am(&self.ledger, app) } else { Ok(()) }
    }

    /// `None` if the application can take nothing.
    #[inline]
    fn allowance<'a>(
        &self,
        offer: &Offer,
        key: AppKey,
        room: &'a Resource,
        over_limit: Option<&Refusal>,
    ) -> Option<Allowance<'a>> {
        let (ledger, app) = (&self.ledger, &self.ledger.apps[key]);
        self.check_am_turn(app).ok()?;
        if offer.kind == OfferKind::Loan && app.awaits_am() && !self.config.am_may_borrow {
            return None;
        }
        let looks_on = !app.reservations.is_empty()
            && offer.kind != OfferKind::Early
            && self.policy.looks_past_reservations();
        let reserved = looks_on.then(|| app.accounts[offer.partition].usage.reserved);
        let mut user_excess = None;
        if let Some(Refusal::UserLimit { used, limit }) = over_limit {
            let total = &ledger.partitions[offer.partition].total;
            reserved.filter(|reserved| {
                ledger.calculator.compare(total, &(*used - *reserved), limit).is_le()
            })?;
            user_excess = Some(*used - *limit);
        }
        Some(Allowance { app: key, room, reserved, user_excess })
    }

    /// An ask's wait, with this offer counted.
    #[inline]
    fn count_offer(&self, offer: &Offer, ask: &Ask) -> Wait {
        if offer.kind == OfferKind::Early {
            return ask.wait;
        }
        let wait = self.policy.after_offer(ask.wait, self.ledger.node_count);
        let is_unlabelled = ask.partition == PartitionKey::DEFAULT;
        Wait {
            unlabelled_offers: wait.unlabelled_offers.saturating_add(is_unlabelled.into()),
            ..wait
        }
    }

    #[inline]
    fn try_ask(
        &self,
        offer: &Offer,
        allowance: &Allowance<'_>,
        key: AskKey,
        ask: &Ask,
        wait: Wait,
    ) -> Result<Placement, Refusal> {
        let (ledger, room) = (&self.ledger, allowance.room);
        let (node, app) = (&ledger.nodes[offer.node], &ledger.apps[allowance.app]);
        let (is_loan, settles) =
            (offer.kind == OfferKind::Loan, (offer.kind == OfferKind::Early).then_some(false));
        let fit = Fit { is_loan, settles, ..Fit::new(self, node, app) };
        let checked = match &allowance.reserved {
            None => fit.check(key, ask, wait, room),
            Some(reserved) => fit.check(key, ask, wait, &(*room + *reserved)),
        };
        let (locality, size) = checked.map_err(|refusal| match refusal {
            // What is withheld from other queues is the room that there really is.
            Refusal::QueueRoom { size, .. } => Refusal::QueueRoom { size, room: *room },
            refusal => refusal,
        })?;
        let fits_node = ledger.calculator.fits(&size, &node.free);
        let placement = |action| Placement {
            app: allowance.app,
            node: offer.node,
            key,
            locality,
            size,
            action,
        };
        if fits_node && app.reservations.is_empty() {
            return Ok(placement(Action::Grant { instead_of: None }));
        }
        let excess = (size - *room)
            .max_each(allowance.user_excess.unwrap_or_default())
            .max_each(Resource::ZERO);
        let candidate = Candidate {
            app: allowance.app,
            key,
            wanted: ask.any.count,
            node: offer.node,
            locality,
            size,
            fits_node,
            excess,
        };
        match offer.kind {
            OfferKind::Early if !fits_node => Err(Refusal::NodeRoom { size }),
            _ => self.policy.decide(ledger, &candidate).map(placement),
        }
    }

    /// Remembers what a refusal says about later offers.
    fn note(&self, offer: &mut Offer, refusal: &Refusal, next: NextTaker, names_places: bool) {
        match refusal {
            Refusal::OtherPartition => {}
            Refusal::QueueRoom { room, .. } if next == NextTaker::Queue => {
                let total = &self.ledger.partitions[offer.partition].total;
                offer.withheld = Some(self.ledger.calculator.max(total, *room, Resource::ZERO));
            }
            Refusal::QueueRoom { .. } => {}
            Refusal::NodeRoom { size } if !names_places => {
                offer.smallest_wanted =
                    Some(offer.smallest_wanted.map_or(*size, |least| least.min_each(*size)));
            }
            _ => offer.was_choosy = true,
        }
    }

    #[inline]
    fn accept(&self, offer: &mut Offer, placement: Placement) -> Option<NextTaker> {
        let app = &self.ledger.apps[placement.app];
        if offer.kind == OfferKind::Early
            && !self.policy.is_plainly_due(&self.ledger, app, offer.partition, &placement.size)
        {
            return Some(NextTaker::App);
        }
        offer.placement = Some(placement);
        None
    }
}

/// An offer counts towards a wait only as far as it got.
#[inline]
fn counted(before: Wait, after: Wait, refusal: Option<&Refusal>) -> Wait {
    match refusal {
        Some(Refusal::OtherPartition | Refusal::QueueRoom { .. }) => before,
        Some(Refusal::Constraint | Refusal::GroupRoom) => before,
        Some(Refusal::LoanWait | Refusal::Blacklisted | Refusal::StrictLocality) => {
            Wait { unlabelled_offers: after.unlabelled_offers, ..before }
        }
        _ => after,
    }
}
