//! From placements to times. This is the check that every plan passes before it is used.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

use ryarn_conf::Resource;

use super::{Placement, Problem, Score};
use crate::Reserved;

/// How many starts are tried before a deadline, and after it, to get out of reservations' way.
const PROBES: u64 = 32;
const LATE_PROBES: u32 = 12;

/// The default partition, which agreements share with advance reservations.
pub(crate) struct Room<'a> {
    pub total: Resource,
    /// After a restart `total` lacks nodes, so a start that was planned before is taken on trust.
    pub is_filling: bool,
    pub reserved: Reserved<'a>,
}

/// A placement with its times.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slot {
    pub job: usize,
    pub machines: Vec<usize>,
    pub start_ms: u64,
    pub end_ms: u64,
}

/// Slots that do not overlap, each as early as those before it allow.
#[derive(Clone)]
pub(crate) struct Plan<'a> {
    pub(super) problem: &'a Problem,
    room: &'a Room<'a>,
    pub slots: Vec<Slot>,
    /// By machine, the end of its last slot.
    pub(super) ends_ms: Vec<Option<u64>>,
    is_placed: Vec<bool>,
}

impl Room<'static> {
    /// Without reservations.
    pub const UNLIMITED: Self =
        Self { total: Resource::ZERO, is_filling: false, reserved: &|_, _| Resource::ZERO };
}

impl<'a> Plan<'a> {
    pub fn empty(problem: &'a Problem, room: &'a Room<'a>) -> Self {
        let (ends_ms, is_placed) =
            (vec![None; problem.machines.len()], vec![false; problem.jobs.len()]);
        Self { problem, room, slots: Vec::new(), ends_ms, is_placed }
    }

    /// Those of `placements` that are sound and on time.
    pub fn keeping(problem: &'a Problem, room: &'a Room<'a>, placements: &[Placement]) -> Self {
        let mut plan = Self::empty(problem, room);
        for placement in placements {
            if plan.is_sound(placement)
                && let Some(slot) = plan.fit(placement.job, &placement.machines)
                && plan.is_on_time(&slot)
            {
                plan.push(slot);
            }
        }
        plan
    }

    /// `None` unless all of `placements` are.
    pub fn checked(
        problem: &'a Problem,
        room: &'a Room<'a>,
        placements: &[Placement],
    ) -> Option<Self> {
        let plan = Self::keeping(problem, room, placements);
        (plan.slots.len() == placements.len()).then_some(plan)
    }

    pub fn score(&self) -> Score {
        let Problem { jobs, machines, now_ms, .. } = self.problem;
        let of_jobs = Score {
            unplaced_work_ms: self.unplaced().map(|job| jobs[job].work_ms() as i128).sum(),
            bill_micros: self.slots.iter().map(|slot| self.own_cost(slot)).sum(),
            waste_micros: 0,
            start_sum_ms: self.slots.iter().map(|slot| slot.start_ms as i128).sum(),
        };
        let used = machines.iter().zip(&self.ends_ms);
        used.filter_map(|(it, end_ms)| Some(it.score(*now_ms, (*end_ms)?))).fold(of_jobs, Add::add)
    }

    pub fn placements(&self) -> Vec<Placement> {
        let placement = |slot: &Slot| Placement { job: slot.job, machines: slot.machines.clone() };
        self.slots.iter().map(placement).collect()
    }

    pub fn unplaced(&self) -> impl Iterator<Item = usize> {
        (0..self.is_placed.len()).filter(|&job| !self.is_placed[job])
    }

    pub fn places_all(&self, jobs: &[usize]) -> bool {
        jobs.iter().all(|&job| self.is_placed[job])
    }

    /// Whether it has every job that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        other.slots.iter().all(|slot| self.is_placed[slot.job])
    }

    /// Whether `machines` can be held over a span, beside the reservations and the other bookings.
    /// It goes by each instant, as the calendar does when it accepts a reservation.
    pub fn leaves_room(&self, machines: &[usize], from_ms: u64, to_ms: u64) -> bool {
        if self.problem.machines[machines[0]].shared.is_none() {
            return true;
        }
        let peak = (self.room.reserved)(from_ms, to_ms);
        if peak.is_zero() {
            return true;
        }
        let changes = self.changes_beside(machines, from_ms, to_ms);
        let mut left = self.room.total;
        changes.iter().zip(changes.keys().skip(1)).all(|((&start_ms, &change), &end_ms)| {
            left -= change;
            peak.fits_in(left) || {
                let reserved = (self.room.reserved)(start_ms, end_ms);
                reserved.is_zero() || reserved.fits_in(left)
            }
        })
    }

    /// When and by how much the booked part of the default partition changes in a span, if
    /// `machines` are held throughout.
    fn changes_beside(
        &self,
        machines: &[usize],
        from_ms: u64,
        to_ms: u64,
    ) -> BTreeMap<u64, Resource> {
        let all = &self.problem.machines;
        let mut busy_until_ms: Vec<_> = all.iter().map(|machine| machine.free_ms).collect();
        machines.iter().for_each(|&machine| busy_until_ms[machine] = to_ms);
        let busy = busy_until_ms.iter().enumerate().map(|(it, &end_ms)| (it, from_ms, end_ms));
        let planned = self.slots.iter().flat_map(|slot| {
            let later = slot.machines.iter().filter(|&&it| busy_until_ms[it] < to_ms);
            later.map(|&it| (it, slot.start_ms.max(busy_until_ms[it]), slot.end_ms))
        });
        let mut changes = BTreeMap::new();
        for (machine, start_ms, end_ms) in busy.chain(planned) {
            let (start_ms, end_ms) = (start_ms.max(from_ms), end_ms.min(to_ms));
            if let Some(size) = all[machine].shared.filter(|_| start_ms < end_ms) {
                *changes.entry(start_ms).or_insert(Resource::ZERO) += size;
                *changes.entry(end_ms).or_insert(Resource::ZERO) -= size;
            }
        }
        changes
    }

    /// The earliest slot after all that `machines` have, be it late.
    pub(super) fn fit(&self, job: usize, machines: &[usize]) -> Option<Slot> {
        let run_ms = self.problem.run(job, machines[0])?.ms;
        let free_ms = machines.iter().map(|&machine| self.free_ms(machine)).max()?;
        let first_ms = free_ms.max(self.problem.jobs[job].earliest_ms);
        let trusted_ms = self.problem.jobs[job].planned_ms.filter(|_| self.room.is_filling);
        let has_room = |&start_ms: &u64| {
            trusted_ms == Some(start_ms) || self.leaves_room(machines, start_ms, start_ms + run_ms)
        };
        let start_ms = Some(first_ms)
            .filter(has_room)
            .or_else(|| self.later_starts(job, first_ms, run_ms).into_iter().find(has_room))?;
        Some(Slot { job, machines: machines.to_vec(), start_ms, end_ms: start_ms + run_ms })
    }

    pub(super) fn push(&mut self, slot: Slot) {
        slot.machines.iter().for_each(|&machine| self.ends_ms[machine] = Some(slot.end_ms));
        self.is_placed[slot.job] = true;
        self.slots.push(slot);
    }

    pub(super) fn free_ms(&self, machine: usize) -> u64 {
        self.ends_ms[machine].unwrap_or(self.problem.machines[machine].free_ms)
    }

    pub(super) fn is_on_time(&self, slot: &Slot) -> bool {
        slot.end_ms <= self.problem.jobs[slot.job].deadline_ms
    }

    pub fn price_micros(&self, slot: &Slot) -> u64 {
        self.problem.run(slot.job, slot.machines[0]).map_or(0, |run| run.price_micros)
    }

    /// What a slot on owned nodes adds to the bill.
    pub(super) fn own_cost(&self, slot: &Slot) -> i128 {
        let is_owned = self.problem.machines[slot.machines[0]].lease.is_none();
        if is_owned { self.price_micros(slot).into() } else { 0 }
    }

    /// Whether it is for a job without a slot, and has as many machines of one type as that needs.
    fn is_sound(&self, Placement { job, machines }: &Placement) -> bool {
        let type_of = |&machine: &usize| self.problem.machines.get(machine).map(|it| it.node_type);
        self.is_placed.get(*job) == Some(&false)
            && machines.len() == self.problem.jobs[*job].nodes
            && machines
                .iter()
                .all(|it| type_of(it).is_some() && type_of(it) == type_of(&machines[0]))
            && BTreeSet::from_iter(machines).len() == machines.len()
    }

    fn later_starts(&self, job: usize, first_ms: u64, run_ms: u64) -> BTreeSet<u64> {
        let job = &self.problem.jobs[job];
        let slack_ms = job.deadline_ms.saturating_sub(first_ms + run_ms);
        let on_time = (1..=PROBES).map(|step| slack_ms * step / PROBES);
        let late = (0..LATE_PROBES).map(|step| slack_ms + (run_ms << step));
        let planned = job.planned_ms.filter(|&ms| ms > first_ms);
        on_time.chain(late).map(|wait_ms| first_ms + wait_ms).chain(planned).collect()
    }
}
