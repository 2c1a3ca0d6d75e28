//! The integer program, for a few machines at a time.
//!
//! `x[i][j]` puts job i on machine j, and `h[j]` is the number of periods that this adds to the
//! machine's bill. With run times `e`:
//!
//! ```text
//! sum over j of x[i][j] = 1                       at most 1 for a job without a promise
//! free[j] + sum of e[i][j] x[i][j] <= D           over the jobs that are due by D, for each D
//! free[j] + sum of e[i][j] x[i][j] <= paid[j] + period[j] h[j]
//! ```
//!
//! It is solved for the most work placed, and then, with that much placed, for the lowest bill. One
//! weighted objective would span more orders of magnitude than the solver can take.

use std::cmp::Reverse;

use microlp::ComparisonOp::{Eq, Ge, Le};
use microlp::{OptimizationDirection, Solution, SolveOptions, Variable};

use super::lanes::{Lane, Lanes};
use super::{Lease, Problem, Score};

/// The size of one model. The solver proves little about larger ones.
const MOST_JOBS: usize = 12;
const MOST_MACHINES: usize = 6;
/// How many models one problem gets, if it is larger than that.
const MOST_MODELS: usize = 2;

/// The jobs and machines of one model.
struct Part {
    jobs: Vec<usize>,
    machines: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Goal {
    MostWork,
    LowestBill { work_ms: u64 },
}

struct Model<'a> {
    problem: &'a Problem,
    program: microlp::Problem,
    /// Each `x`, with its job and machine.
    choices: Vec<(Variable, usize, usize)>,
    warm_start: Vec<(Variable, f64)>,
}

/// Says whether it found anything better. The jobs in `promised` stay placed.
pub(super) fn improve(lanes: &mut Lanes<'_>, promised: &[usize]) -> bool {
    let mut has_improved = false;
    for round in 0..MOST_MODELS {
        let Some(part) = Part::choose(lanes, round) else { break };
        if part.score(lanes, &part.lanes(lanes)).unplaced_work_ms > 0 {
            has_improved |= part.solve(lanes, promised, Goal::MostWork);
        }
        let placed = part.lanes(lanes).into_iter().flat_map(|lane| lane.jobs);
        let work_ms = placed.map(|job| lanes.problem.jobs[job].work_ms()).sum();
        has_improved |= part.solve(lanes, promised, Goal::LowestBill { work_ms });
        if part.machines.len() == lanes.open().count() {
            break;
        }
    }
    has_improved
}

impl Part {
    /// The jobs without a place, a machine whose last period is poorly used, and the machines that
    /// have most paid time to take its work. A small problem is taken whole.
    fn choose(lanes: &Lanes<'_>, round: usize) -> Option<Self> {
        let problem = lanes.problem;
        let mut is_left: Vec<_> = problem.jobs.iter().map(|job| job.nodes == 1).collect();
        lanes.placements().iter().for_each(|placement| is_left[placement.job] = false);
        let left = (0..is_left.len()).filter(|&job| is_left[job]);
        let mut part = Self { jobs: left.take(MOST_JOBS / 2).collect(), machines: Vec::new() };

        let mut others: Vec<_> = lanes.open().collect();
        others.sort_by_cached_key(|&(machine, lane)| {
            (lanes.is_spare(machine), Reverse(unused_micros(problem, machine, lane)))
        });
        let billed = others.iter().enumerate().filter(|(_, (_, lane))| lane.score.bill_micros > 0);
        match billed.map(|(index, _)| index).nth(round) {
            Some(index) => others[..=index].rotate_right(1),
            None if part.jobs.is_empty() || round > 0 => return None,
            None => {}
        }
        for (machine, lane) in others {
            if part.machines.len() < MOST_MACHINES && part.jobs.len() + lane.jobs.len() <= MOST_JOBS
            {
                part.machines.push(machine);
                part.jobs.extend(&lane.jobs);
            }
        }
        Some(part)
    }

    /// Takes the solver's answer if it is sound and better.
    fn solve(&self, lanes: &mut Lanes<'_>, promised: &[usize], goal: Goal) -> bool {
        let before = self.lanes(lanes);
        let model = Model::new(lanes.problem, self, &before, promised, goal);
        let Some(solution) = model.solve() else { return false };
        let chosen = model.choices.iter().filter(|&&(x, ..)| solution.var_value(x) > 0.5);
        let lane = |&machine: &usize| {
            let jobs = chosen.clone().filter(|choice| choice.2 == machine).map(|choice| choice.1);
            lanes.lane(machine, jobs.collect())
        };
        let after: Option<Vec<_>> = self.machines.iter().map(lane).collect();
        let Some(after) = after.filter(|it| self.score(lanes, it) < self.score(lanes, &before))
        else {
            return false;
        };
        for (&machine, lane) in self.machines.iter().zip(after) {
            lanes.lanes[machine] = Some(lane);
        }
        true
    }

    fn lanes(&self, lanes: &Lanes<'_>) -> Vec<Lane> {
        self.machines.iter().filter_map(|&machine| lanes.lanes[machine].clone()).collect()
    }

    fn score(&self, all: &Lanes<'_>, lanes: &[Lane]) -> Score {
        let left = self.jobs.iter().filter(|job| lanes.iter().all(|it| !it.jobs.contains(job)));
        let unplaced_work_ms = left.map(|&job| all.problem.jobs[job].work_ms() as i128).sum();
        lanes.iter().fold(Score { unplaced_work_ms, ..Score::default() }, |sum, it| sum + it.score)
    }
}

impl<'a> Model<'a> {
    fn new(
        problem: &'a Problem,
        part: &Part,
        lanes: &[Lane],
        promised: &[usize],
        goal: Goal,
    ) -> Self {
        let program = microlp::Problem::new(OptimizationDirection::Minimize);
        let mut model = Self { problem, program, choices: Vec::new(), warm_start: Vec::new() };
        for (&machine, lane) in part.machines.iter().zip(lanes) {
            model.add_machine(machine, lane, &part.jobs, goal);
        }
        let is_full = lanes.iter().map(|lane| lane.jobs.len()).sum::<usize>() == part.jobs.len();
        for &job in &part.jobs {
            let row = model.choices.iter().filter(|it| it.1 == job).map(|it| (it.0, 1.0));
            let relation = if is_full || promised.contains(&job) { Eq } else { Le };
            model.program.add_constraint(row, relation, 1.0);
        }
        if let (Goal::LowestBill { work_ms }, false) = (goal, is_full) {
            let row = model.choices.iter().map(|it| (it.0, minutes(problem.jobs[it.1].work_ms())));
            model.program.add_constraint(row, Ge, minutes(work_ms));
        }
        model
    }

    fn add_machine(&mut self, index: usize, lane: &Lane, jobs: &[usize], goal: Goal) {
        let (problem, machine) = (self.problem, &self.problem.machines[index]);
        // The model has all jobs ready at once.
        let ready_ms = jobs.iter().map(|&job| problem.jobs[job].earliest_ms).max().unwrap_or(0);
        let free_ms = machine.free_ms.max(ready_ms);
        let mut jobs = jobs.to_vec();
        jobs.sort_by_key(|&job| problem.jobs[job].deadline_ms);
        let (mut row, mut total_ms) = (Vec::new(), 0);
        for job in jobs {
            let time_ms = problem.jobs[job].deadline_ms.saturating_sub(free_ms);
            let Some(run) = problem.run(job, index).filter(|run| run.ms <= time_ms) else {
                continue;
            };
            let x = self.program.add_binary_var(match goal {
                Goal::MostWork => -minutes(problem.jobs[job].work_ms()),
                Goal::LowestBill { .. } if machine.lease.is_none() => run.price_micros as f64,
                Goal::LowestBill { .. } => 0.0,
            });
            self.choices.push((x, job, index));
            self.warm_start.push((x, f64::from(lane.jobs.contains(&job))));
            row.push((x, minutes(run.ms)));
            total_ms += run.ms;
            if total_ms > time_ms {
                self.program.add_constraint(&row, Le, minutes(time_ms));
            }
        }
        if let (Some(lease), Goal::LowestBill { .. }) = (machine.lease, goal) {
            self.add_rent(lease, lane, free_ms, total_ms, &row);
        }
    }

    /// `row` has the machine's choices and their run times, which add up to `total_ms`.
    fn add_rent(
        &mut self,
        lease: Lease,
        lane: &Lane,
        free_ms: u64,
        total_ms: u64,
        row: &[(Variable, f64)],
    ) {
        let most = lease.periods(free_ms + total_ms) as f64;
        let h = self.program.add_integer_var(lease.period_micros as f64, (0.0, most));
        let is_used = !lane.jobs.is_empty();
        self.warm_start.push((h, if is_used { lease.periods(lane.end_ms) as f64 } else { 0.0 }));
        let mut whole = row.to_vec();
        whole.push((h, -minutes(lease.period_ms)));
        // The time before a machine is free is billed only if it gets a job.
        if free_ms > lease.paid_until_ms {
            let y = self.program.add_binary_var(0.0);
            self.warm_start.push((y, f64::from(is_used)));
            whole.push((y, minutes(free_ms - lease.paid_until_ms)));
            for &(x, _) in row {
                self.program.add_constraint([(x, 1.0), (y, -1.0)], Le, 0.0);
            }
        }
        self.program.add_constraint(
            whole,
            Le,
            minutes(lease.paid_until_ms.saturating_sub(free_ms)),
        );
    }

    fn solve(&self) -> Option<Solution> {
        let mut options = SolveOptions::default();
        options.node_limit = Some(self.problem.search_nodes);
        options.warm_start = Some(self.warm_start.clone());
        self.program.solve_with(options).ok()?.into_solution().ok()
    }
}

/// The worth of the time that a machine has paid for, or would, after its last job.
fn unused_micros(problem: &Problem, machine: usize, lane: &Lane) -> u128 {
    let Some(lease) = problem.machines[machine].lease else { return 0 };
    let periods = if lane.jobs.is_empty() { 0 } else { lease.periods(lane.end_ms) };
    let unused_ms = (lease.paid_until_ms + periods * lease.period_ms).saturating_sub(lane.end_ms);
    unused_ms as u128 * lease.period_micros as u128 / lease.period_ms as u128
}

fn minutes(ms: u64) -> f64 {
    ms as f64 / 60_000.0
}
