//! The end of an agreement: its charge, its penalty, what it teaches, and the history.

use super::{Manager, Order};
use crate::record::Item;
use crate::{Agreement, AgreementId, AgreementState};

/// How an agreement's application ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    /// Or was killed.
    Failed,
    /// Its submission was never acknowledged, so nothing is kept of it.
    Withdrawn,
}

impl Manager {
    /// An application has ended at `end_ms`. It need not have an agreement.
    pub fn end(&mut self, id: AgreementId, end_ms: u64, ending: Ending) {
        if !self.open.contains_key(&id) {
            return;
        }
        self.take_nodes_from(id, end_ms);
        self.orders.push(Order::EndPromise(id));
        let mut agreement = self.open.remove(&id).expect("it is open");
        if ending == Ending::Withdrawn {
            return self.orders.push(Order::Store(Item::Agreement(agreement).removal()));
        }
        agreement.end_ms = Some(end_ms);
        agreement.is_violated = end_ms > agreement.deadline_ms();
        agreement.state = AgreementState::Failed;
        if agreement.is_violated {
            let penalty = agreement.charge_micros as f64 * self.settings.penalty_factor;
            agreement.penalty_micros = penalty.round() as u64;
            agreement.reason = "its deadline passed".into();
            self.warn(format!("{id} has missed its deadline"));
        } else if ending == Ending::Succeeded {
            agreement.state = AgreementState::Succeeded;
            agreement.taken.as_ref().and_then(|it| self.fleet.losses.remove(&it.node_type));
        } else {
            agreement.reason = "its application failed or was killed".into();
        }
        self.learn_from(&agreement, end_ms);
        self.file(agreement);
    }

    /// Ends a booking, and charges for the time that it was used.
    pub(super) fn take_nodes_from(&mut self, id: AgreementId, now_ms: u64) {
        self.upset_plan();
        let agreement = self.agreement_mut(id);
        let booking =
            agreement.booking.take().filter(|_| agreement.state == AgreementState::Running);
        let (Some(booking), Some(choice)) = (booking, &agreement.taken) else { return };
        let held_ms = now_ms.saturating_sub(booking.start_ms);
        let micros = choice.price_micros as u128 * held_ms as u128 / choice.run_ms.max(1) as u128;
        let micros: u64 = micros.try_into().unwrap_or(u64::MAX);
        agreement.charge_micros =
            agreement.charge_micros.saturating_add(micros).min(agreement.price_micros);
        let mut types = self.settings.node_types.iter();
        if types.any(|it| it.name == booking.node_type && it.renting.is_none()) {
            let used = self.agreement_mut(id).owned_use.entry(booking.node_type).or_default();
            *used =
                (used.0 + held_ms * booking.machines.len() as u64, micros.saturating_add(used.1));
        }
    }

    /// Puts an ended agreement into the history and its user's account.
    pub(super) fn file(&mut self, mut agreement: Agreement) {
        self.last_serial += 1;
        agreement.serial = self.last_serial;
        agreement.choices = Vec::new();
        self.store(Item::Agreement(agreement.clone()));
        self.remember(agreement);
    }

    /// The sums are written after the agreement, so that a recovery can complete them.
    pub(super) fn remember(&mut self, agreement: Agreement) {
        if let Some(account) = self.costs.count(&agreement).cloned() {
            self.store(Item::Account(account));
        }
        for (node_type, &(node_ms, micros)) in &agreement.owned_use {
            let bill = self.costs.bill(node_type);
            if bill.serial < agreement.serial {
                bill.serial = agreement.serial;
                let bill = bill.add(node_ms, micros).clone();
                self.store(Item::Bill(bill));
            }
        }
        self.ended.push_back(agreement);
        if self.ended.len() > self.settings.max_ended
            && let Some(oldest) = self.ended.pop_front()
        {
            self.orders.push(Order::Store(Item::Agreement(oldest).removal()));
        }
    }

    /// A run that was cut off by its deadline counts if it had already taken too long.
    fn learn_from(&mut self, agreement: &Agreement, end_ms: u64) {
        let (Some(terms), Some(choice), Some(start_ms)) =
            (&agreement.terms, &agreement.taken, agreement.start_ms)
        else {
            return;
        };
        let (took_ms, most) = (end_ms.saturating_sub(start_ms), self.settings.learning_runs);
        let is_telling = agreement.state == AgreementState::Succeeded
            || agreement.is_violated && took_ms > choice.run_ms;
        if is_telling && !agreement.was_interrupted && most > 0 {
            let runs = self.registry.learn(&terms.kind, choice, took_ms, most).clone();
            self.store(Item::Runs(runs));
        }
    }
}
