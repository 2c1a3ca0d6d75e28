//! Promises, reservations, preemption and node changes at random, all at once.

use crate::harness::*;

const SETTINGS: Pairs = &[
    ("yarn.resourcemanager.reservation-system.enable", "true"),
    ("ryarn.scheduler.promise-grace-ms", "2000"),
];
const CAPACITY: Pairs = &[
    ("root.other.reservable", "true"),
    ("yarn.scheduler.capacity.user-limit-factor", "100"),
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "2000"),
];
const FAIR_PREEMPTION: Pairs = &[
    FAIR,
    ("yarn.scheduler.fair.preemption", "true"),
    ("yarn.scheduler.fair.user-as-default-queue", "false"),
    (
        ALLOCATIONS,
        r#"<queue name="default"/><queue name="other"><reservation/></queue>
        <defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>"#,
    ),
];
const HOSTS: [&str; 4] = ["n1", "n2", "n3", "n4"];
const RESERVED_GB: i64 = 6;

/// The harness audits the ledger after every event.
#[test]
fn promises_are_kept_through_any_history() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let policy =
            if seed % 2 == 0 { [TWO_QUEUES, CAPACITY].concat() } else { FAIR_PREEMPTION.into() };
        let mut w = World::with_nodes(&[SETTINGS, &policy].concat(), HOSTS.len(), 8);
        let reservation = w.book(RESERVED_GB, 0, 3600);
        let mut jobs: Vec<Job> = Vec::new();
        for number in 1..40 {
            change(&mut w, &mut rng, &mut jobs, number, reservation);
            w.work(rng.u64(0..3), &mut jobs);
        }

        for job in &mut jobs {
            job.task_secs = None;
            w.directly(|cluster| cluster.end_promise(job.am.id()));
        }
        let members =
            |w: &mut World, job: &Job| w.report(job.am.id()).submission.reservation.is_some();
        let (leaving, mut jobs): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| members(&mut w, job));
        leaving.iter().for_each(|job| w.kill(job.am.id()));
        w.promise(100, "n1", 3);
        jobs.push(w.job(100, "default", 100, 1));
        jobs.push(w.job_within(reservation, 101, 100));
        w.work(12, &mut jobs);
        let [.., promised, reserved] = &jobs[..] else { unreachable!() };
        assert_eq!(promised.held_gb(), 8, "seed {seed}");
        assert!(promised.held.iter().all(|it| it.node.id.host == "n1"), "seed {seed}");
        assert!(reserved.held_gb() >= RESERVED_GB, "seed {seed}: {}", reserved.held_gb());
    }
}

fn change(
    w: &mut World,
    rng: &mut fastrand::Rng,
    jobs: &mut Vec<Job>,
    number: i32,
    id: ReservationId,
) {
    let (host, some) = (HOSTS[rng.usize(..HOSTS.len())], rng.usize(..jobs.len().max(1)));
    match (rng.u8(..10), jobs.get_mut(some)) {
        (0, _) => jobs.push(w.job_within(id, number, rng.usize(1..10))),
        (1 | 2, Some(job)) => w.promise(job.am.id().number, host, rng.u64(..6)),
        (3, Some(job)) => w.directly(|cluster| cluster.end_promise(job.am.id())),
        (4, Some(_)) => w.kill(jobs.remove(some).am.id()),
        (5, Some(job)) => (job.wanted, job.task_secs) = (rng.usize(..20), Some(1)),
        (6, _) => {
            w.unregister(host);
            w.join(Node::new(host, 8));
        }
        _ => {
            let queue = if rng.bool() { "default" } else { "other" };
            jobs.push(w.job(number, queue, rng.usize(1..20), rng.i64(1..5)));
        }
    }
}
