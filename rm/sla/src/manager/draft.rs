//! From agreements and nodes to the planner's problem.

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::{NodeType, Renting};

use super::{Manager, Now};
use crate::estimates::price_micros;
use crate::fleet::Rental;
use crate::planner::{Job, Lease, Machine, Placement, Room, Run};
use crate::{Agreement, AgreementId, Problem, RentalState};

/// A problem, and what its jobs and machines stand for.
pub(super) struct Draft<'a> {
    pub problem: Problem,
    pub room: Room<'a>,
    pub ids: Vec<AgreementId>,
    /// `None` for a machine that could be rented.
    pub names: Vec<Option<String>>,
}

/// By machine, when its firm bookings end; 0 if it has only others.
type Booked<'a> = BTreeMap<&'a str, u64>;

impl Manager {
    /// With `applicant` as its last job.
    pub(super) fn draft<'a>(&self, now: Now<'a>, applicant: Option<&Agreement>) -> Draft<'a> {
        let movable = self.open.values().filter(|it| it.is_movable()).chain(applicant);
        let movable: Vec<_> = movable.collect();
        let wanted = movable.iter().map(|agreement| agreement.nodes).sum();
        let (names, machines) = self.machines(now.ms, wanted).into_iter().unzip();
        let problem = Problem {
            now_ms: now.ms,
            jobs: movable.iter().map(|agreement| self.job(now.ms, agreement)).collect(),
            machines,
            current: Vec::new(),
            search_nodes: self.settings.search_nodes,
        };
        let room = Room {
            total: self.fleet.default_partition(),
            is_filling: self.fleet.awaited_until_ms.is_some(),
            reserved: now.reserved,
        };
        let mut draft =
            Draft { problem, room, ids: movable.iter().map(|it| it.id).collect(), names };
        draft.problem.current = draft.placements_of(&movable);
        draft
    }

    /// The machines that agreements have or will have.
    pub(super) fn booked(&self) -> Booked<'_> {
        let mut booked = Booked::new();
        for booking in self.open.values().filter_map(|agreement| agreement.booking.as_ref()) {
            for machine in &booking.machines {
                let end_ms = booked.entry(machine).or_default();
                *end_ms = (*end_ms).max(if booking.is_firm { booking.end_ms } else { 0 });
            }
        }
        booked
    }

    fn job(&self, now_ms: u64, agreement: &Agreement) -> Job {
        let run = |node_type: &NodeType| {
            let choice = agreement.choices.iter().find(|it| it.node_type == node_type.name)?;
            Some(Run { ms: choice.run_ms, price_micros: choice.price_micros })
        };
        let planned_ms =
            agreement.booking.as_ref().map(|it| it.start_ms).filter(|&ms| ms >= now_ms);
        Job {
            nodes: agreement.nodes,
            // A start that is about to become firm must not be pushed ahead of the clock.
            earliest_ms: (now_ms + self.settings.notice_ms).min(planned_ms.unwrap_or(u64::MAX)),
            deadline_ms: agreement.deadline_ms(),
            planned_ms,
            runs: self.settings.node_types.iter().map(run).collect(),
        }
    }

    /// Those that are booked or rented, and of each type up to `wanted` more.
    fn machines(&self, now_ms: u64, wanted: usize) -> Vec<(Option<String>, Machine)> {
        let (booked, mut machines) = (self.booked(), Vec::new());
        for (index, node_type) in self.settings.node_types.iter().enumerate() {
            let Some(renting) = node_type.renting else {
                let mut idle = 0..wanted;
                let mut owned: Vec<_> = self.fleet.owned(node_type).collect();
                owned.sort_by_cached_key(|(id, _)| self.fleet.with_ams.contains(*id));
                let owned = owned
                    .into_iter()
                    .filter(|(id, _)| booked.contains_key(id) || idle.next().is_some());
                machines.extend(owned.map(|(id, node)| {
                    let free_ms = booked.get(id).copied().unwrap_or(0);
                    let shared = node_type.label.is_empty().then_some(node.size);
                    (
                        Some(id.to_owned()),
                        Machine { node_type: index, free_ms, lease: None, shared },
                    )
                }));
                continue;
            };
            let rentals = self.fleet.rentals.values().filter(|it| it.node_type == node_type.name);
            machines.extend(rentals.clone().filter(|it| it.state <= RentalState::Up).map(|it| {
                let busy_ms = booked.get(&*it.name).copied().unwrap_or(0);
                (Some(it.name.clone()), self.rented_machine(now_ms, index, it, busy_ms))
            }));
            let new = self.planned_rental(now_ms, node_type, renting);
            let count = renting.max_nodes.saturating_sub(rentals.count()).min(wanted);
            machines.extend(vec![(None, self.rented_machine(now_ms, index, &new, 0)); count]);
        }
        machines
    }

    /// A machine of this type as it would be if it were planned now. It has no name.
    pub(super) fn planned_rental(
        &self,
        now_ms: u64,
        node_type: &NodeType,
        renting: Renting,
    ) -> Rental {
        // While the command fails for this type, another order would fare no better.
        let failing = self.fleet.rentals.values().filter(|rental| {
            rental.node_type == node_type.name && rental.state == RentalState::Ordered
        });
        let pause_end_ms = self.fleet.losses.get(&node_type.name).map(|it| it.next_order_ms);
        let waits_ms = failing.filter_map(|rental| rental.errand_due_ms).chain(pause_end_ms);
        let order_ms = waits_ms.fold(now_ms, u64::max);
        Rental {
            name: String::new(),
            node_type: node_type.name.clone(),
            label: node_type.label.clone(),
            period_ms: renting.billing_period_ms,
            period_micros: price_micros(node_type, renting.billing_period_ms),
            boot_ms: renting.boot_ms,
            state: RentalState::Planned,
            since_ms: order_ms,
            rented_ms: None,
            until_ms: None,
            ready_ms: order_ms + self.settings.notice_ms + renting.boot_ms,
            is_late: false,
            address: None,
            errand_due_ms: None,
            failures: 0,
            fault: None,
        }
    }

    fn rented_machine(
        &self,
        now_ms: u64,
        node_type: usize,
        rental: &Rental,
        busy_ms: u64,
    ) -> Machine {
        let drain_ms = self.settings.provisioning.drain_ms;
        let is_new = rental.state == RentalState::Planned || rental.fault.is_some();
        let paid_until_ms = match is_new {
            true => rental.since_ms,
            false => rental.paid_until_ms(now_ms.max(busy_ms + drain_ms)),
        };
        let lease = Lease {
            paid_until_ms: paid_until_ms.saturating_sub(drain_ms),
            period_ms: rental.period_ms.max(1),
            period_micros: rental.period_micros,
            is_new,
        };
        let free_ms = if rental.state == RentalState::Up { busy_ms } else { rental.ready_ms };
        Machine { node_type, free_ms, lease: Some(lease), shared: None }
    }
}

impl Draft<'_> {
    /// Lets a job that is planned to be late keep its place, so that nobody new can take it.
    pub fn excuse_late_jobs(&mut self, manager: &Manager) {
        for (job, id) in self.problem.jobs.iter_mut().zip(&self.ids) {
            let booking = manager.open.get(id).and_then(|agreement| agreement.booking.as_ref());
            job.deadline_ms = job.deadline_ms.max(booking.map_or(0, |booking| booking.end_ms));
        }
    }

    /// The machines with these names, as far as they are there.
    pub fn find(&self, names: &[String]) -> Vec<usize> {
        let names: BTreeSet<_> = names.iter().collect();
        let is_named = |&it: &usize| self.names[it].as_ref().is_some_and(|it| names.contains(it));
        (0..self.names.len()).filter(is_named).collect()
    }

    /// The bookings in the order of starting, without those that have lost a machine.
    fn placements_of(&self, jobs: &[&Agreement]) -> Vec<Placement> {
        let named = self.names.iter().zip(0..).filter_map(|(name, it)| Some((name.as_ref()?, it)));
        let index: BTreeMap<_, usize> = named.collect();
        let placement = |(job, agreement): (usize, &&Agreement)| {
            let booking = agreement.booking.as_ref()?;
            let machines = booking.machines.iter().map(|name| index.get(name).copied());
            Some((booking.start_ms, Placement { job, machines: machines.collect::<Option<_>>()? }))
        };
        let mut placements: Vec<_> = jobs.iter().enumerate().filter_map(placement).collect();
        placements.sort_by_key(|&(start_ms, _)| start_ms);
        placements.into_iter().map(|(_, placement)| placement).collect()
    }
}
