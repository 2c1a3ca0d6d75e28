//! The promises of agreements: their terms hold, their nodes are theirs alone, and the books add up.

use std::collections::BTreeMap;

use ryarn_cluster::{Agreements, ApplicationId, FinalStatus, application_id};
use ryarn_sla::{Agreement, AgreementState, Booking};

use super::{Auditor, Term, Verdict};
use crate::START_MS;

/// A time for which two reports, one after the other, have shown an agreement to have its nodes.
pub(super) struct Tenure {
    id: ApplicationId,
    hosts: Vec<String>,
    from_ms: u64,
    to_ms: u64,
}

impl Auditor<'_> {
    pub(super) fn agreements_listed(&mut self, books: &Agreements) -> Verdict {
        let all = books.agreements.iter().map(|report| &report.agreement);
        let listed: BTreeMap<_, _> = all.map(|it| (application_id(it.id), it)).collect();
        for (&id, application) in &self.applications {
            if !application.is_acknowledged || self.job_of(id).agreement.is_none() {
                continue;
            }
            let Some(&agreement) = listed.get(&id) else {
                // It may have been refused for its queue, before its terms were read.
                match self.agreements.contains_key(&id) {
                    true => return Err(format!("the agreement of {id} is lost")),
                    false => continue,
                }
            };
            let before = self.agreements.insert(id, agreement.clone());
            let verdict = self.check_terms(id, agreement, before.as_ref());
            verdict.map_err(|fault| format!("the agreement of {id} {fault}: {agreement:?}"))?;
        }
        check_plan(books)?;
        self.note_tenures(&listed);
        self.accounts = books.accounts.clone();
        Ok(())
    }

    /// While an agreement has its nodes, it gets containers nowhere else, and nobody else there.
    pub(super) fn check_tenures(&self, term: &Term) -> Verdict {
        for (id, held) in term.held.iter().filter(|(_, held)| !held.is_adopted) {
            let host = &self.scenario.nodes[self.granted[id].node].host;
            let is_in_force = |it: &&Tenure| it.from_ms < held.since_ms && held.since_ms < it.to_ms;
            for tenure in term.tenures.iter().filter(is_in_force) {
                if tenure.hosts.contains(host) != (tenure.id == id.application()) {
                    let Tenure { id: owner, hosts, .. } = tenure;
                    let at_ms = held.since_ms;
                    return Err(format!(
                        "{id} is granted on {host} at {at_ms} ms, while {owner} has {hosts:?}"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Every job has ended by now.
    pub(super) fn check_agreements_ended(&mut self) -> Verdict {
        let mut sums = BTreeMap::<&str, (u64, u64)>::new();
        for (id, agreement) in &self.agreements {
            let is_kept = agreement.state == AgreementState::Succeeded;
            let has_succeeded =
                self.applications[id].final_status() == Some(FinalStatus::Succeeded);
            let fault = if agreement.end_ms.is_none() {
                "outlives its application"
            } else if is_kept != (has_succeeded && !agreement.is_violated) {
                "has another outcome than its application"
            } else if !is_kept && self.job_of(*id).must_succeed {
                "is broken with no fault about"
            } else {
                let sum = sums.entry(&agreement.user).or_default();
                *sum = (sum.0 + agreement.charge_micros, sum.1 + agreement.penalty_micros);
                self.tally.agreements_kept += u64::from(is_kept);
                continue;
            };
            return Err(format!("the agreement of {id} {fault}: {agreement:?}"));
        }
        let sum_of = |user: &str| sums.get(user).copied().unwrap_or_default();
        let is_wrong =
            |it: &&ryarn_sla::Account| (it.charge_micros, it.penalty_micros) != sum_of(&it.user);
        match self.accounts.iter().find(is_wrong) {
            Some(account) => Err(format!("{account:?} is not the sum of its agreements, {sums:?}")),
            None => Ok(()),
        }
    }

    fn check_terms(
        &self,
        id: ApplicationId,
        now: &Agreement,
        before: Option<&Agreement>,
    ) -> Result<(), &'static str> {
        let budget_micros = self.job_of(id).agreement.and_then(|terms| terms.budget_micros);
        let deadline_ms = now.terms.as_ref().map(|terms| terms.deadline_ms);
        let is_due = |booking: &Booking| booking.start_ms <= START_MS + self.now_ms;
        let waits = now.end_ms.is_none()
            && now.start_ms.is_none()
            && !now.booking.as_ref().is_some_and(is_due);
        let mut granted = self.term.held.iter().filter(|(_, held)| !held.is_adopted);
        Err(
            if before
                .is_some_and(|it| (&it.terms, it.price_micros) != (&now.terms, now.price_micros))
            {
                "has changed its terms or its price"
            } else if budget_micros.is_some_and(|budget| now.price_micros > budget) {
                "costs more than its budget"
            } else if now.charge_micros > now.price_micros {
                "is charged more than its price"
            } else if now.penalty_micros != if now.is_violated { now.charge_micros } else { 0 } {
                "has the wrong penalty"
            } else if now.is_violated
                != (now.state != AgreementState::Rejected && now.end_ms > deadline_ms)
            {
                "is wrong about its deadline"
            } else if waits && granted.any(|(held, _)| held.application() == id) {
                "has a container before its start"
            } else {
                return Ok(());
            },
        )
    }

    fn note_tenures(&mut self, listed: &BTreeMap<ApplicationId, &Agreement>) {
        let running = listed.iter().filter(|(_, it)| it.state == AgreementState::Running);
        // Nothing is held for an application that the store has yet to take.
        let is_acknowledged = |id| self.applications.get(id).is_some_and(|it| it.is_acknowledged);
        let running = running.filter(|(id, _)| is_acknowledged(id));
        let booked = running.filter_map(|(&id, it)| Some((id, it.booking.clone()?)));
        let booked: BTreeMap<_, _> = booked.collect();
        let (from_ms, before) =
            std::mem::replace(&mut self.term.booked, (self.now_ms, booked.clone()));
        for (id, booking) in booked {
            let is_same =
                |it: &Booking| (it.start_ms, &it.machines) == (booking.start_ms, &booking.machines);
            if before.get(&id).is_some_and(is_same) {
                let hosts = booking.machines.iter().filter_map(|it| it.split(':').next());
                let hosts = hosts.map(Into::into).collect();
                // It is shown as running until the tick after its end.
                let to_ms = self.now_ms.min(booking.end_ms - START_MS);
                self.term.tenures.push(Tenure { id, hosts, from_ms, to_ms });
            }
        }
    }
}

fn check_plan(books: &Agreements) -> Verdict {
    for machine in &books.plan {
        let firm: Vec<_> = machine.bookings.iter().filter(|(_, it)| it.is_firm).collect();
        if let Some(pair) = firm.windows(2).find(|pair| pair[0].1.end_ms > pair[1].1.start_ms) {
            return Err(format!("{} is promised twice: {pair:?}", machine.name));
        }
    }
    Ok(())
}
