//! Accepting or refusing an agreement, and quotes.

use std::fmt::Write;

use ryarn_conf::Money;

use super::draft::Draft;
use super::{Manager, Now, Order};
use crate::planner::{Plan, Slot};
use crate::terms::instant;
use crate::{Agreement, AgreementId, AgreementState, Terms};

/// A longer name is cut, so that records stay small.
const LONGEST_USER_CHARS: usize = 256;

/// What would be promised for some terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    pub terms: Terms,
    pub offer: Offer,
}

/// One way to run a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub node_type: String,
    pub nodes: usize,
    pub start_ms: u64,
    pub end_ms: u64,
    pub price_micros: u64,
}

/// Why nothing is promised.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    /// It names the alternatives too.
    pub reason: String,
    /// `None` if they cannot be read, or name what is not there.
    pub terms: Option<Terms>,
    /// What would be feasible, from the soonest to the cheapest.
    pub alternatives: Vec<Offer>,
}

impl Manager {
    /// What [`submit`](Self::submit) would answer. Nothing is booked.
    pub fn quote(&mut self, now: Now<'_>, tags: &[&str]) -> Result<Quote, Refusal> {
        let mut agreement = Agreement::default();
        let draft = self.prepare(now, tags, &mut agreement)?;
        let (_, offer) = self.decide(now, &draft, &agreement)?;
        Ok(Quote { terms: agreement.terms.expect("they have been read"), offer })
    }

    /// Accepts the terms in `tags` if they can be met with every earlier promise kept.
    pub fn submit(
        &mut self,
        now: Now<'_>,
        id: AgreementId,
        user: &str,
        tags: &[&str],
    ) -> Result<(), Refusal> {
        let user = user.chars().take(LONGEST_USER_CHARS).collect();
        let mut agreement = Agreement { id, user, submit_ms: now.ms, ..Agreement::default() };
        self.ended.retain(|earlier| earlier.id != id);
        let decided = self.prepare(now, tags, &mut agreement).and_then(|draft| {
            let (plan, offer) = self.decide(now, &draft, &agreement)?;
            self.accept(now.ms, agreement.clone(), &offer, &draft, &plan);
            Ok(())
        });
        decided.inspect_err(|refusal| {
            (agreement.state, agreement.end_ms) = (AgreementState::Rejected, Some(now.ms));
            agreement.reason.clone_from(&refusal.reason);
            self.file(agreement);
        })
    }

    /// Fills in the agreement's terms and estimates, and drafts the problem that has it.
    fn prepare<'a>(
        &mut self,
        now: Now<'a>,
        tags: &[&str],
        agreement: &mut Agreement,
    ) -> Result<Draft<'a>, Refusal> {
        let refusal = |reason, terms| Refusal { reason, terms, alternatives: Vec::new() };
        let malformed = |reason| refusal(reason, None);
        let terms = Terms::from_tags(tags, now.ms, &self.settings.time_zone).map_err(malformed)?;
        (agreement.nodes, agreement.choices) =
            self.registry.estimate(&self.settings, &terms).map_err(malformed)?;
        agreement.choices.retain(|it| it.price_micros <= terms.budget_micros.unwrap_or(u64::MAX));
        agreement.terms = Some(terms);
        if self.open.len() >= self.settings.max_open {
            let reason = format!("{} agreements are open (ryarn.sla.max-open)", self.open.len());
            return Err(refusal(reason, agreement.terms.clone()));
        }
        self.repair(now);
        Ok(self.draft_with(now, agreement))
    }

    fn draft_with<'a>(&self, now: Now<'a>, applicant: &Agreement) -> Draft<'a> {
        let mut draft = self.draft(now, Some(applicant));
        draft.excuse_late_jobs(self);
        draft
    }

    fn decide<'a>(
        &self,
        now: Now<'_>,
        draft: &'a Draft<'_>,
        applicant: &Agreement,
    ) -> Result<(Plan<'a>, Offer), Refusal> {
        let plan = draft.greedy();
        let slot = plan.slots.iter().find(|slot| slot.job + 1 == draft.ids.len());
        let offer = self.offer(draft, &plan, slot.ok_or_else(|| self.refusal(now, applicant))?);
        Ok((plan.with_late_jobs(), offer))
    }

    fn accept(
        &mut self,
        now_ms: u64,
        mut agreement: Agreement,
        offer: &Offer,
        draft: &Draft<'_>,
        plan: &Plan<'_>,
    ) {
        let (id, due) = (agreement.id, instant(agreement.deadline_ms(), &self.settings.time_zone));
        (agreement.state, agreement.price_micros) = (AgreementState::Accepted, offer.price_micros);
        self.open.insert(id, agreement);
        self.adopt(now_ms, draft, plan);
        self.needs_solving = true;
        self.orders.push(Order::Hold(id));
        self.log(format!("{id} is promised by {due}, for at most {}", Money(offer.price_micros)));
    }

    fn offer(&self, draft: &Draft<'_>, plan: &Plan<'_>, slot: &Slot) -> Offer {
        let node_type = draft.problem.machines[slot.machines[0]].node_type;
        Offer {
            node_type: self.settings.node_types[node_type].name.clone(),
            nodes: slot.machines.len(),
            start_ms: slot.start_ms,
            end_ms: slot.end_ms,
            price_micros: plan.price_micros(slot),
        }
    }

    fn refusal(&self, now: Now<'_>, applicant: &Agreement) -> Refusal {
        let terms = applicant.terms.clone().expect("they have been read");
        let (alternatives, zone) =
            (self.alternatives(now, applicant, &terms), &self.settings.time_zone);
        let (deadline, budget) = (instant(terms.deadline_ms, zone), terms.budget_micros.map(Money));
        let is_on_time = |offer: &Offer| offer.end_ms <= terms.deadline_ms;
        let mut reason = match (alternatives.first(), budget) {
            (None, _) => format!(
                "the job kind {} needs {} node(s) of one type, and none has that many to give",
                terms.kind, applicant.nodes
            ),
            (Some(_), Some(budget)) if applicant.choices.is_empty() => {
                format!("the budget of {budget} is too low")
            }
            (Some(soonest), Some(budget)) if is_on_time(soonest) => {
                format!("the deadline {deadline} cannot be met within the budget of {budget}")
            }
            (Some(_), _) => format!("the deadline {deadline} cannot be met"),
        };
        for (index, Offer { node_type, end_ms, price_micros, .. }) in
            alternatives.iter().enumerate()
        {
            let lead = if index == 0 { ". Feasible now:" } else { "; or" };
            let (end, secs) = (instant(*end_ms, zone), (end_ms - now.ms).div_ceil(1000));
            let (wait, price) =
                (jiff::SignedDuration::from_secs(secs as i64), Money(*price_micros));
            let _ = write!(reason, "{lead} done by {end} (in {wait:#}) for {price} on {node_type}");
        }
        Refusal { reason, terms: Some(terms), alternatives }
    }

    /// The offers, at any price and time, that no other beats in both.
    fn alternatives(&self, now: Now<'_>, applicant: &Agreement, terms: &Terms) -> Vec<Offer> {
        let (_, choices) = self.registry.estimate(&self.settings, terms).unwrap_or_default();
        let draft = self.draft_with(now, &Agreement { choices, ..applicant.clone() });
        let plan = draft.in_force();
        let options = plan.options(draft.ids.len() - 1);
        let mut offers: Vec<_> =
            options.iter().map(|slot| self.offer(&draft, &plan, slot)).collect();
        offers.sort_by_key(|offer| (offer.end_ms, offer.price_micros));
        offers.dedup_by(|later, sooner| later.price_micros >= sooner.price_micros);
        offers
    }
}
