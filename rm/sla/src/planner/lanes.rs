//! A plan as each machine's jobs in the order of their deadlines, and its local search.
//!
//! That order is on time whenever any order is, so only the choice of machines is left to search.

use super::{Placement, Plan, Problem, Score};

/// The most moves that one polish tries.
const MOST_TRIALS: usize = 200_000;

pub(super) struct Lanes<'a> {
    pub problem: &'a Problem,
    /// By machine; `None` for one that is left as it is.
    pub lanes: Vec<Option<Lane>>,
    /// The jobs of those machines.
    fixed: Vec<Placement>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Lane {
    pub jobs: Vec<usize>,
    pub score: Score,
    pub end_ms: u64,
}

impl<'a> Lanes<'a> {
    /// A machine is left as it is if it has a part of a job of several nodes.
    pub fn new(problem: &'a Problem, plan: &Plan<'_>) -> Self {
        let mut jobs = vec![Vec::new(); problem.machines.len()];
        for slot in &plan.slots {
            slot.machines.iter().for_each(|&machine| jobs[machine].push(slot.job));
        }
        let mut lanes = Self { problem, lanes: Vec::new(), fixed: plan.placements() };
        lanes.lanes = jobs.into_iter().enumerate().map(|(it, jobs)| lanes.lane(it, jobs)).collect();
        lanes.fixed.retain(|placement| lanes.lanes[placement.machines[0]].is_none());
        lanes
    }

    pub fn placements(&self) -> Vec<Placement> {
        let free = self.open().flat_map(|(machine, lane)| {
            lane.jobs.iter().map(move |&job| Placement { job, machines: vec![machine] })
        });
        self.fixed.iter().cloned().chain(free).collect()
    }

    /// The lanes that may change, with their machines.
    pub fn open(&self) -> impl Iterator<Item = (usize, &Lane)> {
        self.lanes.iter().enumerate().filter_map(|(machine, lane)| Some((machine, lane.as_ref()?)))
    }

    /// `None` unless each of `jobs` needs only that machine, and is on time there.
    pub fn lane(&self, machine: usize, mut jobs: Vec<usize>) -> Option<Lane> {
        jobs.sort_by_key(|&job| self.rank(job));
        let (score, end_ms) = self.judge(machine, jobs.iter().copied())?;
        Some(Lane { jobs, score, end_ms })
    }

    /// Whether a lane is idle, and just like the one before it.
    pub fn is_spare(&self, machine: usize) -> bool {
        let is_idle = |it: usize| self.lanes[it].as_ref().is_some_and(|lane| lane.jobs.is_empty());
        self.problem.has_twin(machine) && is_idle(machine) && is_idle(machine - 1)
    }

    /// Moves single jobs and swaps pairs, while that improves the score.
    pub fn polish(&mut self) {
        let (mut trials, mut has_changed) = (0, true);
        while std::mem::take(&mut has_changed) {
            let placed =
                self.open().flat_map(|(it, lane)| lane.jobs.iter().map(move |&job| (it, job)));
            for (from, job) in placed.collect::<Vec<_>>() {
                if trials >= MOST_TRIALS {
                    return;
                }
                if let Some((to, other)) = self.best_move(from, job, &mut trials) {
                    self.change(from, Some(job), other);
                    self.change(to, other, Some(job));
                    has_changed = true;
                }
            }
        }
    }

    /// The machine that a job should go to, and the job that should take its place.
    fn best_move(
        &self,
        from: usize,
        job: usize,
        trials: &mut usize,
    ) -> Option<(usize, Option<usize>)> {
        let source = self.lanes[from].as_ref().filter(|lane| lane.jobs.contains(&job))?;
        let mut best = (Score::default(), None);
        for (to, target) in self.open().filter(|&(to, _)| to != from && !self.is_spare(to)) {
            for other in target.jobs.iter().copied().map(Some).chain([None]) {
                *trials += 1;
                if let Some((there, _)) = self.judge(to, self.changed(target, other, Some(job)))
                    && let Some((here, _)) =
                        self.judge(from, self.changed(source, Some(job), other))
                {
                    let change = here + there - source.score - target.score;
                    if change < best.0 {
                        best = (change, Some((to, other)));
                    }
                }
            }
        }
        best.1
    }

    fn change(&mut self, machine: usize, leaving: Option<usize>, coming: Option<usize>) {
        let lane = self.lanes[machine].as_ref().expect("moves are between open lanes");
        self.lanes[machine] = self.lane(machine, self.changed(lane, leaving, coming).collect());
    }

    /// A lane's jobs in order, with one less and one more.
    fn changed(
        &self,
        lane: &Lane,
        leaving: Option<usize>,
        coming: Option<usize>,
    ) -> impl Iterator<Item = usize> {
        let at =
            coming.map_or(0, |it| lane.jobs.partition_point(|&job| self.rank(job) < self.rank(it)));
        let (before, after) = lane.jobs.split_at(at);
        let jobs = before.iter().copied().chain(coming).chain(after.iter().copied());
        jobs.filter(move |&job| Some(job) != leaving)
    }

    /// The score of a machine with `jobs` in this order, and when they end.
    fn judge(&self, index: usize, jobs: impl Iterator<Item = usize>) -> Option<(Score, u64)> {
        let machine = &self.problem.machines[index];
        let (mut score, mut end_ms, mut is_used) = (Score::default(), machine.free_ms, false);
        for job in jobs {
            let (run, job) = (self.problem.run(job, index)?, &self.problem.jobs[job]);
            let start_ms = end_ms.max(job.earliest_ms);
            (end_ms, is_used) = (start_ms + run.ms, true);
            if end_ms > job.deadline_ms || job.nodes > 1 {
                return None;
            }
            score.start_sum_ms += start_ms as i128;
            score.bill_micros += if machine.lease.is_none() { run.price_micros.into() } else { 0 };
        }
        if is_used {
            score = score + machine.score(self.problem.now_ms, end_ms);
        }
        Some((score, end_ms))
    }

    fn rank(&self, job: usize) -> (u64, usize) {
        (self.problem.jobs[job].deadline_ms, job)
    }
}
