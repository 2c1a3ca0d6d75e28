use fastrand::Rng;

use super::*;

const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;
const SPEEDS: [f64; 3] = [1.0, 1.74, 3.03];

/// Owned, running and new machines, and jobs from slack to hopeless.
fn problem(seed: u64, jobs: usize, machines: usize, most_nodes: usize) -> Problem {
    let rng = &mut Rng::with_seed(seed);
    Problem {
        jobs: (0..jobs).map(|_| job(rng, most_nodes)).collect(),
        machines: (0..machines).map(|_| machine(rng)).collect(),
        now_ms: HOUR_MS,
        current: Vec::new(),
        search_nodes: 200,
    }
}

fn job(rng: &mut Rng, most_nodes: usize) -> Job {
    let size_ms = rng.u64(5..=40) * MINUTE_MS;
    let run = |node_type: usize| {
        let ms = (size_ms as f64 / SPEEDS[node_type]) as u64;
        Run { ms, price_micros: (175_000 << node_type) * ms / HOUR_MS }
    };
    Job {
        nodes: rng.usize(1..=most_nodes),
        earliest_ms: HOUR_MS,
        deadline_ms: HOUR_MS + size_ms * rng.u64(8..60) / 10,
        planned_ms: None,
        runs: (0..3).map(|node_type| (rng.u8(..6) > 0).then(|| run(node_type))).collect(),
    }
}

fn machine(rng: &mut Rng) -> Machine {
    let (node_type, free_ms) = (rng.usize(..3), HOUR_MS + rng.u64(..20) * MINUTE_MS);
    let lease = |paid_until_ms, is_new| {
        Some(Lease {
            paid_until_ms,
            period_ms: HOUR_MS,
            period_micros: 175_000 << node_type,
            is_new,
        })
    };
    let lease = match rng.u8(..5) {
        0 => None,
        1 | 2 => lease(free_ms + rng.u64(..60) * MINUTE_MS, false),
        _ => lease(HOUR_MS, true),
    };
    Machine { node_type, free_ms, lease, shared: None }
}

/// The least work left and then the lowest bill, over every choice of machines and every order.
/// It shares no code with the planner.
fn exhaustive(problem: &Problem) -> (i128, i128) {
    let count = problem.jobs.len();
    let sets = 1usize << count;
    // By the set of jobs placed on the machines so far, the lowest bill.
    let mut bills = vec![None; sets];
    bills[0] = Some(0);
    for machine in &problem.machines {
        let mut lanes = vec![None; sets];
        try_orders(problem, machine, 0, machine.free_ms, 0, &mut lanes);
        let splits = (0..sets).flat_map(|a| (0..sets).map(move |b| (a, b)));
        let before = bills.clone();
        for (a, b) in splits.filter(|(a, b)| a & b == 0) {
            if let (Some(earlier), Some(lane)) = (before[a], lanes[b]) {
                bills[a | b] = Some(bills[a | b].unwrap_or(i128::MAX).min(earlier + lane));
            }
        }
    }
    let left = |set: usize| {
        let left = (0..count).filter(|job| set >> job & 1 == 0);
        left.map(|job| problem.jobs[job].work_ms() as i128).sum()
    };
    (0..sets).filter_map(|set| Some((left(set), bills[set]?))).min().unwrap()
}

fn try_orders(
    problem: &Problem,
    machine: &Machine,
    set: usize,
    free_ms: u64,
    price: u64,
    bills: &mut [Option<i128>],
) {
    for (index, job) in problem.jobs.iter().enumerate().filter(|(it, _)| set >> it & 1 == 0) {
        let Some(run) = job.runs[machine.node_type] else { continue };
        let (set, end_ms, price) = (set | 1 << index, free_ms + run.ms, price + run.price_micros);
        if end_ms <= job.deadline_ms {
            let bill = machine.lease.map_or(price, |lease| {
                let hours = (0..).find(|hours| lease.paid_until_ms + hours * HOUR_MS >= end_ms);
                hours.unwrap() * lease.period_micros
            });
            bills[set] = Some(bill.into());
            try_orders(problem, machine, set, end_ms, price, bills);
        }
    }
}

fn solved(problem: &Problem) -> Plan<'_> {
    Plan::checked(problem, &Room::UNLIMITED, &problem.solve().0).expect("an unsound answer")
}

fn greedy(problem: &Problem) -> Plan<'_> {
    Plan::empty(problem, &Room::UNLIMITED).filled()
}

#[test]
fn the_solver_matches_exhaustive_search() {
    let (mut overfull, mut better) = (0, 0);
    for seed in 0..120 {
        let problem = problem(seed, 5 + seed as usize % 2, 1 + seed as usize % 3, 1);
        let (score, best) = (solved(&problem).score(), exhaustive(&problem));
        assert_eq!((score.unplaced_work_ms, score.bill_micros), best, "seed {seed}");
        let greedy = greedy(&problem).score();
        overfull += usize::from(best.0 > 0);
        better += usize::from(best < (greedy.unplaced_work_ms, greedy.bill_micros));
    }
    assert!((20..100).contains(&overfull) && better >= 20, "{overfull} overfull, {better} better");
}

#[test]
fn the_solver_is_never_worse_than_the_greedy_plan_and_drops_no_promise() {
    for seed in 0..40 {
        let mut problem =
            problem(seed, 4 + seed as usize, 2 + seed as usize / 2, 1 + seed as usize % 2);
        problem.search_nodes = [1, 20][seed as usize / 2 % 2];
        let (baseline, placements) = (greedy(&problem).score(), greedy(&problem).placements());
        assert!(solved(&problem).score() <= baseline, "seed {seed}");

        problem.current = placements;
        let plan = solved(&problem);
        assert!(plan.score() <= baseline && plan.covers(&greedy(&problem)), "seed {seed}");
        for (a, b) in plan.slots.iter().flat_map(|a| plan.slots.iter().map(move |b| (a, b))) {
            let share = a.job != b.job && a.machines.iter().any(|it| b.machines.contains(it));
            assert!(!share || a.end_ms <= b.start_ms || b.end_ms <= a.start_ms, "seed {seed}");
        }
    }
}

#[test]
fn the_check_refuses_what_breaks_a_rule() {
    let run = Some(Run { ms: 10, price_micros: 1 });
    let job = |nodes, deadline_ms| Job {
        nodes,
        earliest_ms: 0,
        deadline_ms,
        planned_ms: None,
        runs: vec![run, run, None],
    };
    let machine = |node_type| Machine { node_type, free_ms: 0, lease: None, shared: None };
    let problem = Problem {
        jobs: vec![job(1, 10), job(2, 20)],
        machines: [0, 0, 1, 2].map(machine).into(),
        ..Problem::default()
    };
    let passes = |placements: &[(usize, &[usize])]| {
        let placement =
            |&(job, machines): &(usize, &[usize])| Placement { job, machines: machines.into() };
        let placements: Vec<_> = placements.iter().map(placement).collect();
        Plan::checked(&problem, &Room::UNLIMITED, &placements).is_some()
    };
    assert!(passes(&[(0, &[0]), (1, &[0, 1])]));
    assert!(!passes(&[(1, &[0, 1]), (0, &[0])]), "late");
    assert!(!passes(&[(0, &[0]), (0, &[1])]), "twice");
    assert!(!passes(&[(0, &[3])]), "over the budget");
    for machines in [&[][..], &[0], &[0, 0], &[0, 2], &[0, 9]] {
        assert!(!passes(&[(1, machines)]), "{machines:?}");
    }
    assert!(!passes(&[(2, &[0])]), "no such job");
}
