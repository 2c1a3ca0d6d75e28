//! Keeping a plan: repairing it, having it improved, and taking a new one.

use ryarn_conf::Planner;

use super::draft::Draft;
use super::{Manager, Now};
use crate::planner::Plan;
use crate::{Booking, Problem, Proposal, RentalState};

/// With more waiting jobs than this, only the solver plans from scratch. Here it holds up the loop.
const MOST_JOBS_ANEW: usize = 64;

impl Manager {
    /// What the solver should work on, if anything. One is outstanding at any time, until
    /// [`solved`](Self::solved) is called.
    pub fn problem(&mut self, now: Now<'_>) -> Option<Problem> {
        self.repair(now);
        if self.settings.planner != Planner::Ilp
            || self.solving.is_some()
            || !std::mem::take(&mut self.needs_solving)
            || !self.open.values().any(|agreement| agreement.is_movable())
        {
            return None;
        }
        self.solving = Some(self.version);
        Some(self.draft(now, None).problem)
    }

    /// Takes the solver's answer if nothing has changed meanwhile, it passes the check, it keeps
    /// every promise that the plan in force keeps, and it is better. Says whether it did.
    pub fn solved(&mut self, now: Now<'_>, proposal: &Proposal) -> bool {
        if self.solving.take() != Some(self.version) {
            self.needs_solving = true;
            return false;
        }
        let draft = self.draft(now, None);
        let in_force = draft.in_force();
        let better = Plan::checked(&draft.problem, &draft.room, &proposal.0)
            .filter(|plan| plan.covers(&in_force) && plan.score() < in_force.score());
        better.map(|plan| self.adopt(now.ms, &draft, &plan.with_late_jobs())).is_some()
    }

    /// Brings the plan up to date with what has happened. Jobs keep their machines where they can.
    pub(super) fn repair(&mut self, now: Now<'_>) {
        if std::mem::take(&mut self.needs_repair) {
            let draft = self.draft(now, None);
            self.adopt(now.ms, &draft, &draft.greedy().with_late_jobs());
            self.needs_solving = true;
        }
    }

    /// Gives each job of the draft its slot of `plan`, or none.
    pub(super) fn adopt(&mut self, now_ms: u64, draft: &Draft<'_>, plan: &Plan<'_>) {
        let (mut names, mut bookings) = (draft.names.clone(), vec![None; draft.ids.len()]);
        for slot in &plan.slots {
            let node_type = draft.problem.machines[slot.machines[0]].node_type;
            let name = |&machine: &usize| {
                names[machine].get_or_insert_with(|| self.plan_rental(now_ms, node_type)).clone()
            };
            bookings[slot.job] = Some(Booking {
                machines: slot.machines.iter().map(name).collect(),
                node_type: self.settings.node_types[node_type].name.clone(),
                start_ms: slot.start_ms,
                end_ms: slot.end_ms,
                is_firm: false,
            });
        }
        for (&id, booking) in draft.ids.iter().zip(bookings) {
            if self.open[&id].booking != booking {
                self.agreement_mut(id).booking = booking;
                self.store_agreement(id);
                self.version += 1;
            }
        }
        let needed = plan.slots.iter().flat_map(|slot| &slot.machines);
        let needed: Vec<_> = needed.filter_map(|&machine| names[machine].as_ref()).collect();
        self.fleet
            .rentals
            .retain(|name, it| it.state != RentalState::Planned || needed.contains(&name));
    }

    fn plan_rental(&mut self, now_ms: u64, node_type: usize) -> String {
        let node_type = &self.settings.node_types[node_type];
        let renting = node_type.renting.expect("only a rented type has machines without a name");
        let mut rental = self.planned_rental(now_ms, node_type, renting);
        self.last_rental += 1;
        let name = format!("ryarn-{}-{:04}", self.activation_ms, self.last_rental);
        rental.name.clone_from(&name);
        self.fleet.rentals.insert(name.clone(), rental);
        name
    }
}

impl Draft<'_> {
    /// What still holds of the plan in force.
    pub fn in_force(&self) -> Plan<'_> {
        Plan::keeping(&self.problem, &self.room, &self.problem.current)
    }

    /// That, and the other jobs after it. If some do not fit there, a new plan may have them.
    pub fn greedy(&self) -> Plan<'_> {
        let in_force = self.in_force();
        let extended = in_force.clone().filled();
        if extended.unplaced().next().is_none() || self.ids.len() > MOST_JOBS_ANEW {
            return extended;
        }
        let anew = Plan::empty(&self.problem, &self.room).filled();
        let has_more = anew.covers(&in_force) && anew.slots.len() > extended.slots.len();
        if has_more { anew } else { extended }
    }
}
