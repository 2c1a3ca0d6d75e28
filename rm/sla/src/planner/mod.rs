//! Where and when each job runs. All of it is a pure function of a [`Problem`].
//!
//! A job holds whole machines of one type, and a machine runs one job at a time. Plans are ranked
//! by their [`Score`]. Whatever proposes placements, only [`Plan`] turns them into times, and it
//! takes none that breaks a rule.

mod greedy;
mod ilp;
mod lanes;
mod plan;
#[cfg(test)]
mod tests;

use ryarn_conf::Resource;

use self::lanes::Lanes;
pub(crate) use self::plan::{Plan, Room, Slot};

/// The horizon of [`Lease::waste_micros`], and what it holds against a new machine, as parts of a
/// period. In the simulation the bill changes little with either.
const HORIZON_DIVISOR: i128 = 6;
const NEW_MACHINE_DIVISOR: i128 = 10;

/// The jobs that have not started, and the machines that they can have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problem {
    pub(crate) now_ms: u64,
    pub(crate) jobs: Vec<Job>,
    /// Equal ones are next to each other.
    pub(crate) machines: Vec<Machine>,
    /// The plan in force, in the order of starting.
    pub(crate) current: Vec<Placement>,
    pub(crate) search_nodes: u64,
}

/// The solver's answer to a [`Problem`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal(pub(crate) Vec<Placement>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Job {
    pub nodes: usize,
    pub earliest_ms: u64,
    pub deadline_ms: u64,
    /// Its start in the plan in force.
    pub planned_ms: Option<u64>,
    /// By node type; `None` where it cannot run, or not within its budget.
    pub runs: Vec<Option<Run>>,
}

/// A job on one node type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub ms: u64,
    /// For all its nodes, pro rata.
    pub price_micros: u64,
}

/// A node that is there, or one that could be rented.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Machine {
    pub node_type: usize,
    /// When it has booted and its settled work ends.
    pub free_ms: u64,
    /// `None` for an owned node, which costs what its jobs do.
    pub lease: Option<Lease>,
    /// The size of an owned node of the default partition, which reservations also draw on.
    pub shared: Option<Resource>,
}

/// How a rented machine is billed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lease {
    /// Work that ends by then adds nothing to the bill.
    pub paid_until_ms: u64,
    pub period_ms: u64,
    pub period_micros: u64,
    /// Whether it has yet to be rented.
    pub is_new: bool,
}

/// A job's machines. A list of these gives each machine's order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placement {
    pub job: usize,
    pub machines: Vec<usize>,
}

/// What a plan is judged by, in this order. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score {
    pub unplaced_work_ms: i128,
    /// Beyond what is owed already.
    pub bill_micros: i128,
    /// Of two plans with one bill, this tells which leaves the lower bill for the jobs to come.
    pub waste_micros: i128,
    pub start_sum_ms: i128,
}

impl Problem {
    /// The best plan that a bounded search finds. It keeps every job that the plan in force has
    /// on time, and is no worse than that plan or the greedy one. This takes a while.
    pub fn solve(&self) -> Proposal {
        let room = Room::UNLIMITED;
        let kept = Plan::keeping(self, &room, &self.current);
        let promised: Vec<_> = kept.slots.iter().map(|slot| slot.job).collect();
        let greedy = [kept, Plan::empty(self, &room)].map(Plan::filled);
        let greedy = greedy.into_iter().filter(|plan| plan.places_all(&promised));
        let start = greedy.min_by_key(Plan::score).expect("the first has them all");
        let mut lanes = Lanes::new(self, &start);
        lanes.polish();
        if ilp::improve(&mut lanes, &promised) {
            lanes.polish();
        }
        let found = Plan::checked(self, &room, &lanes.placements())
            .filter(|plan| plan.places_all(&promised) && plan.score() < start.score());
        Proposal(found.unwrap_or(start).placements())
    }

    fn run(&self, job: usize, machine: usize) -> Option<Run> {
        self.jobs[job].runs[self.machines[machine].node_type]
    }

    /// Whether a machine is like the one before it, so that one of two idle ones need not be tried.
    fn has_twin(&self, machine: usize) -> bool {
        machine > 0 && self.machines[machine - 1] == self.machines[machine]
    }
}

impl Job {
    fn work_ms(&self) -> u64 {
        self.nodes as u64 * self.runs.iter().flatten().map(|run| run.ms).max().unwrap_or(0)
    }
}

impl Machine {
    /// The rent for working until `end_ms`, beyond what is owed already.
    fn rent_micros(&self, end_ms: u64) -> i128 {
        self.lease.map_or(0, |lease| lease.periods(end_ms) as i128 * lease.period_micros as i128)
    }

    /// What working until `end_ms` adds to a plan's score.
    fn score(&self, now_ms: u64, end_ms: u64) -> Score {
        let waste = |lease: Lease| lease.waste_micros(now_ms, self.free_ms, end_ms);
        let waste_micros = self.lease.map_or(0, waste);
        Score { bill_micros: self.rent_micros(end_ms), waste_micros, ..Score::default() }
    }

    fn is_new(&self) -> bool {
        self.lease.is_some_and(|lease| lease.is_new)
    }
}

impl Lease {
    fn periods(&self, end_ms: u64) -> u64 {
        end_ms.saturating_sub(self.paid_until_ms).div_ceil(self.period_ms)
    }

    /// Paid time that is near is lost unless this plan uses it, while later jobs may use the rest.
    /// So work in paid time earns a credit, which falls to a quarter at a horizon. A new machine
    /// counts against a plan: it adds one more end of a period that will be partly idle.
    fn waste_micros(&self, now_ms: u64, from_ms: u64, to_ms: u64) -> i128 {
        let (period_ms, period_micros) = (self.period_ms as i128, self.period_micros as i128);
        let horizon_ms = (period_ms / HORIZON_DIVISOR).max(1);
        let weighted_ms = |until_ms: u64| {
            let ms = until_ms.min(self.paid_until_ms).saturating_sub(now_ms) as i128;
            ms * horizon_ms / (ms + horizon_ms)
        };
        let credit = (weighted_ms(to_ms) - weighted_ms(from_ms)) * period_micros / period_ms;
        i128::from(self.is_new) * period_micros / NEW_MACHINE_DIVISOR - credit
    }
}

impl Score {
    fn zip_with(self, other: Self, f: impl Fn(i128, i128) -> i128) -> Self {
        Self {
            unplaced_work_ms: f(self.unplaced_work_ms, other.unplaced_work_ms),
            bill_micros: f(self.bill_micros, other.bill_micros),
            waste_micros: f(self.waste_micros, other.waste_micros),
            start_sum_ms: f(self.start_sum_ms, other.start_sum_ms),
        }
    }
}

impl std::ops::Add for Score {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip_with(other, |a, b| a + b)
    }
}

impl std::ops::Sub for Score {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip_with(other, |a, b| a - b)
    }
}
