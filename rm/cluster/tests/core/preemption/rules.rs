//! The rules of preemption, on seeded clusters. They are judged from what AMs and reports say.

use fastrand::Rng;

use super::{FAIR_PREEMPTION, FAIR_TIMEOUT, MONITOR, key};
use crate::harness::*;

const SEEDS: u64 = 12;
const GRACE_MS: u64 = 4000;
const LEAVES: [&str; 4] = ["root.p.a", "root.p.b", "root.c", "root.safe"];
/// Of `root.p`, as a fraction of the cluster.
const MAXIMUM: f64 = 0.75;

const CAPACITY: Pairs = &[
    ("root.queues", "p,c,safe"),
    ("root.p.queues", "a,b"),
    ("root.p.capacity", "50"),
    ("root.p.maximum-capacity", "75"),
    ("root.p.a.capacity", "70"),
    ("root.p.b.capacity", "30"),
    ("root.c.capacity", "40"),
    ("root.safe.capacity", "10"),
    ("root.safe.maximum-capacity", "30"),
    ("root.safe.disable_preemption", "true"),
    ("yarn.cluster.max-application-priority", "9"),
    (key!("monitoring_interval"), "1000"),
    (key!("max_wait_before_kill"), "4000"),
    (key!("preemption-to-balance-queue-after-satisfied.max-wait-before-kill"), "4000"),
    (
        "yarn.scheduler.capacity.ordering-policy.priority-utilization.underutilized-preemption.reserved-container-delay-ms",
        "2000",
    ),
];
/// Each is on in half of the runs.
const CAPACITY_OPTIONS: &[Pairs] = &[
    &[DOMINANT],
    &[(key!("max_ignored_over_capacity"), "0")],
    &[(key!("natural_termination_factor"), "1"), (key!("total_preemption_per_round"), "1")],
    &[(key!("preemption-to-balance-queue-after-satisfied.enabled"), "true")],
    &[(key!("intra-queue-preemption.enabled"), "true")],
    &[(key!("intra-queue-preemption.preemption-order-policy"), "priority_first")],
    &[("yarn.scheduler.capacity.minimum-user-limit-percent", "40")],
    &[("root.c.ordering-policy", "fair")],
    &[
        ("root.ordering-policy", "priority-utilization"),
        ("root.c.priority", "1"),
        (
            "yarn.scheduler.capacity.ordering-policy.priority-utilization.underutilized-preemption.enabled",
            "true",
        ),
    ],
];
const FAIR_QUEUES: &str = "
    <defaultMinSharePreemptionTimeout>2</defaultMinSharePreemptionTimeout>
    <queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
    <queue name='p'><maxResources>75%</maxResources><queue name='a'/><queue name='b'/></queue>
    <queue name='c'><minResources>12288 mb, 0 vcores</minResources></queue>
    <queue name='safe'><maxResources>30%</maxResources><allowPreemptionFrom>false</allowPreemptionFrom></queue>";

/// `RYARN_SEEDS=1000` makes a longer search.
#[test]
fn every_kill_keeps_the_rules_and_the_killing_stops() {
    let seeds = std::env::var("RYARN_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for is_fair in [false, true] {
        let mut kills = 0;
        for seed in 0..seeds {
            println!("fair: {is_fair}, seed {seed}");
            kills += Run::new(seed, is_fair).play();
        }
        assert!(kills as u64 > 3 * seeds, "there were only {kills} kills");
    }
}

struct Run {
    w: World,
    rng: Rng,
    jobs: Vec<Job>,
    leaves: Vec<&'static str>,
    counts_vcores: bool,
    kills: usize,
}

impl Run {
    fn new(seed: u64, is_fair: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let policy = if rng.bool() { "drf" } else { "fair" };
        let file = format!(
            "{FAIR_TIMEOUT}{FAIR_QUEUES}<defaultQueueSchedulingPolicy>{policy}</defaultQueueSchedulingPolicy>"
        );
        let mut pairs = match is_fair {
            true => [
                FAIR_PREEMPTION,
                &[(ALLOCATIONS, &file), ("yarn.scheduler.fair.waitTimeBeforeKill", "4000")],
            ]
            .concat(),
            false => [MONITOR, CAPACITY].concat(),
        };
        pairs.extend(CAPACITY_OPTIONS.iter().filter(|_| !is_fair && rng.bool()).copied().flatten());
        let counts_vcores = is_fair || pairs.contains(&DOMINANT);
        let mut w = World::new(&pairs);
        for i in 1..=rng.usize(3..6) {
            let gb = [8, 8, 12][rng.usize(..3)];
            w.join(Node { size: Resource::new(gb * 1024, gb), ..Node::new(&format!("n{i}"), gb) });
        }
        Self { w, rng, jobs: Vec::new(), leaves: Vec::new(), counts_vcores, kills: 0 }
    }

    /// Gives the number of kills.
    fn play(mut self) -> usize {
        for second in 0..90 {
            match self.rng.u8(..10) {
                _ if second % 15 == 0 => self.add_job(),
                0 => self.change_job(),
                _ => {}
            }
            self.second();
        }
        self.jobs.iter_mut().for_each(|job| job.task_secs = None);
        let (mut seconds, mut quiet) = (0, 0);
        while quiet < 20 {
            let before = self.kills;
            self.second();
            quiet = if self.kills == before { quiet + 1 } else { 0 };
            seconds += 1;
            assert!(seconds < 300, "the killing goes on");
        }
        self.kills
    }

    fn add_job(&mut self) {
        let (leaf, owner) = (LEAVES[self.rng.usize(..4)], ["x", "y"][self.rng.usize(..2)]);
        let am = self.w.start(Submission {
            queue: leaf.into(),
            user: owner.into(),
            owner: principal(owner),
            priority: Some(self.rng.i32(0..3)),
            ..unmanaged(self.jobs.len() as i32 + 1)
        });
        let size =
            Resource::new(1024 * [1, 1, 1, 2, 3, 7][self.rng.usize(..6)], self.rng.i64(1..3));
        let mut job = Job::new(am, self.rng.usize(1..50), size);
        job.task_secs = (self.rng.u8(..4) == 0).then(|| self.rng.u64(5..30));
        self.jobs.push(job);
        self.leaves.push(leaf);
    }

    fn change_job(&mut self) {
        let index = self.rng.usize(..self.jobs.len());
        let (job, mut call) = (&mut self.jobs[index], Allocate::default());
        match self.rng.u8(..4) {
            0 => job.wanted = self.rng.usize(..50),
            1 => call.blacklist_additions.push("n1".into()),
            2 => call.releases.extend(job.warned_ms.keys().last()),
            _ => call.releases.extend(job.held.first().map(|grant| grant.id)),
        }
        job.call(&mut self.w, call);
    }

    fn second(&mut self) {
        self.w.pass(1000);
        self.jobs.iter_mut().for_each(|job| drop(job.step(&mut self.w)));
        for host in self.w.nodes.keys().cloned().collect::<Vec<_>>() {
            self.heartbeat(&host);
        }
    }

    fn heartbeat(&mut self, host: &str) {
        let lost_before: Vec<_> = self.jobs.iter().map(|job| job.lost.len()).collect();
        let lacked: Vec<_> = self.jobs.iter().map(|job| job.held.len() < job.wanted).collect();
        self.w.obey(host);
        let jobs = self.jobs.iter_mut();
        let gained: Vec<_> = jobs.map(|job| job.call(&mut self.w, Allocate::default())).collect();
        for (index, job) in self.jobs.iter().enumerate() {
            for end in &job.lost[lost_before[index]..] {
                self.kills += 1;
                assert_ne!(self.leaves[index], "root.safe", "a protected queue lost {end:?}");
                let warned_ms = job.warned_ms.get(&end.id).expect("a victim was warned");
                assert!(self.w.now_ms >= warned_ms + GRACE_MS, "{end:?} had no grace period");
                let is_named = |it: &Job| end.diagnostics.contains(&it.am.id().to_string());
                let gainer = self.jobs.iter().position(is_named).expect("the gainer is named");
                assert!(gainer != index && lacked[gainer], "{end:?} is for no waiting request");
                let has_room = gained[gainer].iter().any(|grant| grant.node.id.host == host);
                assert!(has_room, "the room of {end:?} did not go to the gainer");
            }
        }
        let node = self.w.node_report(host);
        assert!(node.used.memory_mb() <= node.capability.memory_mb());
        assert!(!self.counts_vcores || node.used.fits_in(node.capability));
        let total_mb: i64 = self.w.nodes.values().map(|node| node.size.memory_mb()).sum();
        assert!(self.w.queue("root.p").usage.used.memory_mb() as f64 <= total_mb as f64 * MAXIMUM);
    }
}
