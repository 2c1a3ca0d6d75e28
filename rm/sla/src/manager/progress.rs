//! Putting the plan into effect as time passes.

use std::collections::BTreeSet;

use super::{Ending, Manager, Now, Order};
use crate::{Agreement, AgreementId, AgreementState, Booking, RentalState, Risk};

/// A booking is extended by this part of its first length at a time, and by at least two ticks.
const EXTENSION_DIVISOR: u64 = 10;
const LEAST_EXTENSION_MS: u64 = 2000;
/// While the solver works, a decision waits for at most this part of the notice.
const PATIENCE_DIVISOR: u64 = 4;

impl Manager {
    /// Does all that is due.
    pub fn advance(&mut self, now: Now<'_>) {
        for id in self.ids_where(|agreement| agreement.deadline_ms() < now.ms) {
            self.end(id, now.ms, Ending::Failed);
        }
        self.watch_nodes(now.ms);
        let has_slipped = |it: &Agreement| {
            it.is_movable() && it.booking.as_ref().is_some_and(|it| it.start_ms < now.ms)
        };
        if self.open.values().any(has_slipped) {
            self.upset_plan();
        }
        self.repair(now);
        self.extend_or_displace(now);
        let notice_ms = self.settings.notice_ms;
        let patience_ms = if self.solving.is_some() { notice_ms / PATIENCE_DIVISOR } else { 0 };
        self.make_firm(now.ms + notice_ms - patience_ms);
        self.start_jobs(now.ms);
        self.rent_and_give_back(now.ms, patience_ms);
        self.note_risks(now.ms);
    }

    /// When [`advance`](Self::advance) may next have something to do, for a driver without ticks.
    pub fn next_due_ms(&self, now_ms: u64) -> Option<u64> {
        let notice_ms = self.settings.notice_ms;
        let bookings = self.open.values().filter_map(|agreement| agreement.booking.as_ref());
        let edges = bookings.flat_map(|booking| [booking.start_ms, booking.end_ms]);
        let deadlines = self.open.values().map(|agreement| agreement.deadline_ms() + 1);
        (edges.flat_map(|ms| [ms.saturating_sub(notice_ms), ms]).chain(deadlines))
            .chain(self.rental_times_ms(now_ms))
            .filter(|&ms| ms > now_ms)
            .min()
    }

    /// Why an open agreement may be broken, if there is a reason.
    pub(super) fn risk(&self, agreement: &Agreement, now_ms: u64) -> Option<Risk> {
        let is_running = agreement.state == AgreementState::Running;
        let Some(booking) = &agreement.booking else {
            return Some(if is_running { Risk::Displaced } else { Risk::NoNodes });
        };
        let run_ms = agreement.taken.as_ref().map_or(0, |choice| choice.run_ms);
        let mut rentals = booking.machines.iter().filter_map(|name| self.fleet.rentals.get(name));
        if is_running && now_ms > booking.start_ms + run_ms {
            Some(Risk::Overrun)
        } else if booking.end_ms > agreement.deadline_ms() {
            Some(Risk::PlannedLate)
        } else {
            rentals.any(|it| it.is_late && it.state < RentalState::Up).then_some(Risk::NodeLate)
        }
    }

    pub(super) fn ids_where(&self, test: impl Fn(&Agreement) -> bool) -> Vec<AgreementId> {
        self.open.values().filter(|agreement| test(agreement)).map(|it| it.id).collect()
    }

    /// The order that enforces a booking, if all its nodes are there.
    pub(super) fn promise(&self, id: AgreementId, booking: &Booking) -> Option<Order> {
        let nodes = booking.machines.iter().map(|it| self.fleet.usable_node(it).map(str::to_owned));
        Some(Order::Promise {
            id,
            nodes: nodes.collect::<Option<_>>()?,
            start_ms: booking.start_ms,
        })
    }

    /// A job that nears the end of its booking gets more time, before the next one's becomes firm.
    fn extend_or_displace(&mut self, now: Now<'_>) {
        let horizon_ms = now.ms + self.settings.notice_ms;
        let nears_end = |it: &Agreement| {
            it.state == AgreementState::Running
                && it.booking.as_ref().is_some_and(|booking| booking.end_ms <= horizon_ms)
        };
        for id in self.ids_where(nears_end) {
            let agreement = &self.open[&id];
            let Some(booking) = agreement.booking.clone() else { continue };
            let run_ms = agreement.taken.as_ref().map_or(0, |choice| choice.run_ms);
            let step_ms = (run_ms / EXTENSION_DIVISOR).max(LEAST_EXTENSION_MS);
            let end_ms = (horizon_ms + step_ms).min(agreement.deadline_ms());
            if end_ms > booking.end_ms && self.try_extending(now, id, &booking, end_ms) {
                self.store_agreement(id);
            } else if booking.end_ms <= now.ms {
                self.take_nodes_from(id, now.ms);
                self.orders.push(Order::EndPromise(id));
                self.store_agreement(id);
            }
        }
    }

    /// It works if no other promise suffers.
    fn try_extending(&mut self, now: Now<'_>, id: AgreementId, old: &Booking, end_ms: u64) -> bool {
        let mut others =
            self.open.values().filter(|it| it.id != id).filter_map(|it| it.firm_booking());
        if others.any(|it| {
            it.start_ms < end_ms && it.machines.iter().any(|it| old.machines.contains(it))
        }) {
            return false;
        }
        let before = self.draft(now, None);
        self.agreement_mut(id).booking = Some(Booking { end_ms, ..old.clone() });
        let after = self.draft(now, None);
        let (plan, machines) = (after.greedy(), after.find(&old.machines));
        if !plan.covers(&before.in_force()) || !plan.leaves_room(&machines, old.end_ms, end_ms) {
            self.agreement_mut(id).booking = Some(old.clone());
            return false;
        }
        self.adopt(now.ms, &after, &plan.with_late_jobs());
        self.version += 1;
        self.needs_solving = true;
        true
    }

    /// Has the scheduler enforce the bookings that start by `horizon_ms`, on each machine in order.
    fn make_firm(&mut self, horizon_ms: u64) {
        let movable = self.open.values().filter(|agreement| agreement.is_movable());
        let bookings = movable.filter_map(|it| Some((it.id, it.booking.as_ref()?)));
        let due = bookings.filter(|(_, booking)| booking.start_ms <= horizon_ms);
        let mut due: Vec<_> = due.map(|(id, booking)| (id, booking.clone())).collect();
        due.sort_by_key(|(_, booking)| booking.start_ms);
        let mut blocked = BTreeSet::new();
        for (id, booking) in due {
            let is_blocked = booking.machines.iter().any(|machine| blocked.contains(machine));
            let Some(promise) = self.promise(id, &booking).filter(|_| !is_blocked) else {
                blocked.extend(booking.machines);
                continue;
            };
            self.agreement_mut(id).booking = Some(Booking { is_firm: true, ..booking });
            self.version += 1;
            self.store_agreement(id);
            self.orders.push(promise);
        }
    }

    fn start_jobs(&mut self, now_ms: u64) {
        for id in self.ids_where(|agreement| agreement.state != AgreementState::Running) {
            self.agreement_mut(id).state = AgreementState::Waiting;
            self.start_if_due(id, now_ms);
        }
    }

    pub(super) fn start_if_due(&mut self, id: AgreementId, now_ms: u64) {
        let agreement = self.agreement_mut(id);
        let due = agreement.firm_booking().filter(|it| it.start_ms <= now_ms);
        let Some(booking) = due.filter(|_| agreement.state != AgreementState::Running) else {
            return;
        };
        let choice = agreement.choices.iter().find(|it| it.node_type == booking.node_type);
        (agreement.start_ms, agreement.taken) = (Some(booking.start_ms), choice.cloned());
        agreement.state = AgreementState::Running;
        self.store_agreement(id);
    }

    fn note_risks(&mut self, now_ms: u64) {
        for id in self.ids_where(|agreement| self.risk(agreement, now_ms) != agreement.known_risk) {
            let risk = self.risk(&self.open[&id], now_ms);
            self.agreement_mut(id).known_risk = risk;
            match risk {
                Some(risk) => self.warn(format!("{id} is at risk: {risk}")),
                None => self.log(format!("{id} is no longer at risk")),
            }
        }
    }
}
