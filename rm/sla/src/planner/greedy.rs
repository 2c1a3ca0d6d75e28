//! The greedy planner: each job goes last on the machines where it adds least to the bill.

use std::collections::BTreeMap;

use super::{Plan, Slot};

impl Plan<'_> {
    /// Adds the jobs that can be on time, earliest deadline first. Of equal rises in the bill it
    /// takes the lowest price for the job, and then the earliest end.
    pub fn filled(mut self) -> Self {
        for job in self.unplaced_by_deadline() {
            let on_time = self.options(job).into_iter().filter(|slot| self.is_on_time(slot));
            let best = on_time.min_by_key(|it| (self.rise(it), self.price_micros(it), it.end_ms));
            best.into_iter().for_each(|slot| self.push(slot));
        }
        self
    }

    /// Adds the jobs that are left where they end soonest. A job may yet beat its booked time.
    pub fn with_late_jobs(mut self) -> Self {
        for job in self.unplaced_by_deadline() {
            let best = self.options(job).into_iter().min_by_key(|it| (it.end_ms, self.rise(it)));
            best.into_iter().for_each(|slot| self.push(slot));
        }
        self
    }

    /// The slots that a job could have after all others, on time or not.
    pub fn options(&self, job: usize) -> Vec<Slot> {
        let (problem, nodes) = (self.problem, self.problem.jobs[job].nodes);
        let usable = (0..problem.machines.len()).filter(|&it| problem.run(job, it).is_some());
        if nodes == 1 {
            let is_idle = |machine: usize| self.ends_ms[machine].is_none();
            let distinct =
                usable.filter(|&it| !(problem.has_twin(it) && is_idle(it) && is_idle(it - 1)));
            return distinct.filter_map(|machine| self.fit(job, &[machine])).collect();
        }
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        usable.for_each(|it| by_type.entry(problem.machines[it].node_type).or_default().push(it));
        let mut options = Vec::new();
        for mut machines in by_type.into_values().filter(|machines| machines.len() >= nodes) {
            // Those that are free first, and then those that are rented anyway.
            machines.sort_by_key(|&machine| self.free_ms(machine));
            options.extend(self.fit(job, &machines[..nodes]));
            machines.sort_by_key(|&it| problem.machines[it].is_new() && self.ends_ms[it].is_none());
            options.extend(self.fit(job, &machines[..nodes]));
        }
        options
    }

    fn rise(&self, slot: &Slot) -> i128 {
        let rise = |&index: &usize| {
            let machine = &self.problem.machines[index];
            let before = self.ends_ms[index].map_or(0, |end_ms| machine.rent_micros(end_ms));
            machine.rent_micros(slot.end_ms) - before
        };
        self.own_cost(slot) + slot.machines.iter().map(rise).sum::<i128>()
    }

    fn unplaced_by_deadline(&self) -> Vec<usize> {
        let mut jobs: Vec<_> = self.unplaced().collect();
        jobs.sort_by_key(|&job| self.problem.jobs[job].deadline_ms);
        jobs
    }
}
