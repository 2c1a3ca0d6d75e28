//! The rules of gangs, on seeded clusters. They are judged from what AMs and reports say.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 6;
const NODES: usize = 4;
const CLUSTER_GB: i64 = NODES as i64 * 8;
/// The maximum of the queue `default`.
const MAXIMUM_GB: i64 = 24;
const MISHAPS_END_S: u64 = 60;

const CAPACITY_OPTIONS: &[Pairs] =
    &[&[DOMINANT], &[MONITOR], &[("root.default.ordering-policy", "fair")]];
const FAIR_FILE: &str = "<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
    <defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
    <queue name='default'><maxResources>24576 mb, 32 vcores</maxResources></queue>
    <queue name='other'/>";
const FAIR_OPTIONS: &[Pairs] =
    &[&[FAIR_PREEMPTION], &[("yarn.scheduler.fair.assignmultiple", "true")]];
const OPTIONS: &[Pairs] = &[&[AT_HEARTBEATS], &[("ryarn.gang.hold-time", "12s")]];

/// `RYARN_SEEDS=1000` makes a longer search.
#[test]
fn every_gang_that_can_fit_starts_whole_and_no_other_holds_room() {
    let seeds = std::env::var("RYARN_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for is_fair in [false, true] {
        let mut gathered = 0;
        for seed in 0..seeds {
            println!("fair: {is_fair}, seed {seed}");
            gathered += Run::new(seed, is_fair).play();
        }
        assert!(gathered > 3 * seeds, "gangs gathered in only {gathered} seconds");
    }
}

struct Gang {
    job: Job,
    can_fit: bool,
    /// When it gives up its containers, once it has them.
    ends_ms: Option<u64>,
}

struct Run {
    w: World,
    rng: Rng,
    streams: Vec<Job>,
    gangs: Vec<Gang>,
    submitted: i32,
    preempts: bool,
}

impl Run {
    fn new(seed: u64, is_fair: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mut pairs, options) = match is_fair {
            true => (fair(FAIR_FILE, &[]), FAIR_OPTIONS),
            false => (capacity(&[("root.default.maximum-capacity", "75")]), CAPACITY_OPTIONS),
        };
        pairs.extend(options.iter().chain(OPTIONS).filter(|_| rng.bool()).flat_map(|it| it.iter()));
        let mut w = World::with_nodes(&pairs, NODES, 8);
        let streams = [(1, "default"), (2, "other")].map(|(number, queue)| Job {
            task_secs: Some(rng.u64(1..8)),
            ..w.job(number, queue, rng.usize(0..40), rng.i64(1..=4))
        });
        let preempts = pairs.contains(&MONITOR) || pairs.contains(&FAIR_PREEMPTION);
        Self { w, rng, streams: streams.into(), gangs: Vec::new(), submitted: 2, preempts }
    }

    /// Gives the seconds in which some gang had a part of its members.
    fn play(mut self) -> u64 {
        let mut gathered = 0;
        for second in 0.. {
            // A queue that is owed its share goes before a gang that needs more than its own.
            if second == 2 * MISHAPS_END_S && self.preempts {
                self.streams.iter_mut().for_each(|job| job.wanted = 0);
            }
            if second < MISHAPS_END_S {
                self.stir();
            } else if self.gangs.iter().all(|gang| !gang.can_fit) {
                break;
            } else if second == 900 {
                panic!("gangs are starved or deadlocked: {:#?}", self.reasons());
            }
            // A gang that is whole may lose a member at any time, so holds are judged after a round.
            self.w.pass(1000);
            gathered += self.check_holds();
            (1..=NODES).for_each(|i| self.w.obey(&format!("n{i}")));
            self.streams.iter_mut().for_each(|job| drop(job.step(&mut self.w)));
            self.step_gangs();
        }
        gathered
    }

    fn reasons(&mut self) -> Vec<std::sync::Arc<str>> {
        self.gangs.iter().map(|gang| self.w.report(gang.job.am.id()).diagnostics).collect()
    }

    fn stir(&mut self) {
        match self.rng.u32(..24) {
            0..3 => self.submit(),
            3 => {
                // It comes back at once, empty, so that what can fit stays the same.
                let host = format!("n{}", self.rng.usize(1..=NODES));
                self.w.unregister(&host);
                self.w.join(Node::new(&host, 8));
            }
            4 if !self.gangs.is_empty() => {
                let gang = self.gangs.remove(self.rng.usize(..self.gangs.len()));
                self.w.kill(gang.job.am.id());
            }
            5 if !self.gangs.is_empty() => {
                // It takes back its asks, and makes them again with its next step.
                let index = self.rng.usize(..self.gangs.len());
                let job = &mut self.gangs[index].job;
                job.call(&mut self.w, asking([anywhere(0)]));
            }
            _ => {}
        }
    }

    fn submit(&mut self) {
        self.submitted += 1;
        let size_gb = self.rng.i64(1..=8);
        let count = self.rng.i64(1..=36 / size_gb);
        let (queue, most_gb) =
            [("default", MAXIMUM_GB), ("other", CLUSTER_GB)][self.rng.usize(..2)];
        let can_fit = count * size_gb <= most_gb && count <= 8 / size_gb * NODES as i64;
        let tag = if self.rng.bool() { "gang".into() } else { format!("gang={count}") };
        let am = self.w.start(tagged(unmanaged(self.submitted), queue, &tag));
        let job = Job::new(am, count as usize, gb(size_gb));
        self.gangs.push(Gang { job, can_fit, ends_ms: None });
    }

    /// Gives 1 if a gang has a part of its members.
    fn check_holds(&mut self) -> u64 {
        let holds = self.w.call(ListHolds { from: None }).unwrap().rows;
        let mut gathering = 0;
        for Gang { job, can_fit, .. } in self.gangs.iter().filter(|gang| gang.ends_ms.is_none()) {
            let (id, whole_gb) = (job.am.id(), job.wanted as i64 * job.size.memory_mb() / 1024);
            let (kept_gb, has_nodes) =
                (self.w.kept_gb(id), holds.iter().any(|it| it.hold.owner == id));
            assert!(kept_gb <= whole_gb, "{id} holds more than its gang");
            assert!(*can_fit || kept_gb == 0 && !has_nodes, "room is held for {id} in vain");
            gathering += u64::from(has_nodes || kept_gb % whole_gb > 0);
        }
        assert!(gathering <= 1, "gangs hold room at once: {:#?}", self.reasons());
        let ids = (1..=self.submitted).map(application);
        let reports: Vec<_> = ids.map(|id| self.w.report(id)).collect();
        let in_default = reports.iter().filter(|it| it.queue.ends_with("default"));
        let used_mb: i64 =
            in_default.filter_map(|it| Some(it.usage.as_ref()?.used.memory_mb())).sum();
        assert!(used_mb <= MAXIMUM_GB * 1024, "the queue holds {used_mb} MB");
        gathering
    }

    fn step_gangs(&mut self) {
        let (now_ms, w) = (self.w.now_ms, &mut self.w);
        for gang in &mut self.gangs {
            let job = &mut gang.job;
            let granted = job.step(w).len();
            if gang.ends_ms.is_none() && granted > 0 {
                assert_eq!(granted, job.wanted, "{} is given a part of its gang", job.am.id());
                gang.ends_ms = Some(now_ms + self.rng.u64(1..10) * 1000);
            }
            let knows_nothing = job.warned_ms.is_empty() && job.lost.is_empty();
            assert!(gang.ends_ms.is_some() || knows_nothing, "an AM hears of a member");
        }
        let ended = self.gangs.extract_if(.., |gang| gang.ends_ms.is_some_and(|ms| ms <= now_ms));
        ended.for_each(|gang| w.kill(gang.job.am.id()));
    }
}
