//! Preemption: what AMs see of it, and when it leaves containers alone. The shares that it settles
//! at are compared with stock's in `tests/scenarios`.

mod rules;

use crate::harness::*;

macro_rules! key {
    ($name:literal) => {
        concat!("yarn.resourcemanager.monitor.capacity.preemption.", $name)
    };
}
use key;

const MONITOR: Pairs = &[
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    ("yarn.scheduler.capacity.user-limit-factor", "100"),
    ANY_NUMBER_OF_AMS,
];
const AT_ONCE: Pairs = &[
    (key!("max_ignored_over_capacity"), "0"),
    (key!("natural_termination_factor"), "1"),
    (key!("total_preemption_per_round"), "1"),
];
const FAIR_PREEMPTION: Pairs = &[
    FAIR,
    ("yarn.scheduler.fair.preemption", "true"),
    ("yarn.scheduler.fair.user-as-default-queue", "false"),
];
const FAIR_TIMEOUT: &str =
    "<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
    <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>";

/// Two equal queues, under Capacity and under Fair.
fn both() -> [Vec<(&'static str, &'static str)>; 2] {
    [
        [TWO_QUEUES, MONITOR, AT_ONCE].concat(),
        [FAIR_PREEMPTION, &[(ALLOCATIONS, FAIR_TIMEOUT)]].concat(),
    ]
}

/// A job fills two nodes, and has been warned on behalf of one that wants a container of `gb`.
fn warned(pairs: Pairs, gb: i64) -> (World, [Job; 2]) {
    let mut w = World::with_nodes(pairs, 2, 8);
    let mut jobs = [w.job(1, "default", 100, 1), w.job(2, "other", 0, gb)];
    w.work(10, &mut jobs);
    jobs[1].wanted = 1;
    w.work(5, &mut jobs);
    assert_eq!((jobs[0].held_gb(), jobs[0].warned_ms.len() as i64), (16, gb));
    (w, jobs)
}

#[test]
fn a_claim_shows_as_a_hold_and_its_victims_are_counted() {
    for pairs in both() {
        let (mut w, mut jobs) = warned(&pairs, 3);
        let holds = w.call(ListHolds { from: None }).unwrap().rows;
        assert!(holds.iter().any(|held| held.hold.owner == jobs[1].am.id()), "{holds:?}");
        w.work(30, &mut jobs);
        assert_eq!(w.call(GetTotals).unwrap().preempted_containers, 3);
    }
}

#[test]
fn a_victim_is_warned_and_after_the_grace_period_told_who_gained() {
    for (pairs, instead) in both().into_iter().zip([Some((3, Resource::new(1024, 1))), None]) {
        let (mut w, mut jobs) = warned(&pairs, 3);
        let containers: Vec<_> = jobs[0].warned_ms.keys().copied().collect();
        let warning = PreemptionWarning { containers: containers.clone(), instead };
        assert_eq!(w.pull(&mut jobs[0].am).preemption.as_deref(), Some(&warning));
        let why = w.report(jobs[1].am.id()).diagnostics;
        assert!(why.contains("3 containers are being preempted for it"), "{why}");

        while jobs[0].lost.is_empty() {
            w.work(1, &mut jobs);
        }
        assert_eq!(w.now_ms - jobs[0].warned_ms[&containers[0]], 15_000);
        assert_eq!((jobs[0].held_gb(), jobs[1].held_gb()), (13, 3));
        let told = &jobs[0].lost[0].diagnostics;
        for part in [
            "Container preempted by scheduler",
            &jobs[1].am.id().to_string(),
            "root.other",
            "3072",
            "share",
        ] {
            assert!(told.contains(part), "{part:?} is not in {told:?}");
        }
        let preempted = w.report(jobs[0].am.id()).preempted;
        assert_eq!((preempted.containers, preempted.resources), (3, Resource::new(3072, 3)));
        assert!((60..90).contains(&preempted.resource_seconds.vcores()), "{preempted:?}");
        assert_eq!(w.pull(&mut jobs[0].am).preemption, None);
    }
}

#[test]
fn the_victim_never_wins_back_the_room_that_was_freed() {
    for pairs in both() {
        let (mut w, mut jobs) = warned(&pairs, 7);
        let granted = jobs[0].granted;
        // The room comes free bit by bit, while the victim goes on asking.
        for id in jobs[0].warned_ms.keys().copied().take(4).collect::<Vec<_>>() {
            jobs[0].call(&mut w, releasing(id));
            w.work(1, &mut jobs);
        }
        w.work(100, &mut jobs);
        assert_eq!((jobs[0].granted, jobs[0].lost.len(), jobs[1].held_gb()), (granted, 3, 7));
    }
}

#[test]
fn nothing_is_killed_if_the_room_is_given_up_or_no_longer_wanted() {
    let changes: [fn(&mut World, &mut [Job; 2]); 4] = [
        |w, jobs| {
            let host = |id| jobs[0].held.iter().find(|it| it.id == id).map(|it| it.node.clone());
            let node = host(*jobs[0].warned_ms.keys().next().unwrap());
            let other = jobs[0].held.iter().find(|it| Some(&it.node) == node.as_ref()).unwrap().id;
            jobs[0].call(w, releasing(other));
        },
        |w, _| w.join(Node::new("n3", 1)),
        |_, jobs| jobs[1].wanted = 0,
        |w, jobs| {
            let blacklist_additions = vec!["/r1".into()];
            jobs[1].call(w, Allocate { blacklist_additions, ..Allocate::default() });
        },
    ];
    for pairs in both() {
        for (change, gained_gb) in changes.into_iter().zip([1, 1, 0, 0]) {
            let (mut w, mut jobs) = warned(&pairs, 1);
            change(&mut w, &mut jobs);
            w.work(60, &mut jobs);
            assert_eq!((jobs[0].lost.len(), jobs[1].held_gb()), (0, gained_gb));
            assert_eq!(w.pull(&mut jobs[0].am).preemption, None);
            assert!(["n1", "n2"].iter().all(|host| w.node_report(host).hold.is_none()));
        }
    }
}

#[test]
fn nothing_is_killed_for_a_container_that_no_node_can_be_cleared_for() {
    for pairs in both() {
        let mut w = World::with_nodes(&[&pairs[..], &[AT_HEARTBEATS]].concat(), 4, 8);
        let mut jobs = [w.job(1, "default", 0, 1), w.job(2, "other", 4, 2)];
        w.work(3, &mut jobs);
        jobs[0].wanted = 100;
        w.work(10, &mut jobs);
        // Its own containers take 2 GB of every node.
        (jobs[1].wanted, jobs[1].size) = (5, Resource::new(7168, 1));
        w.work(60, &mut jobs);
        assert_eq!((jobs[0].held_gb(), jobs[0].warned_ms.len(), jobs[1].held_gb()), (24, 0, 8));
    }
}

#[test]
fn a_queue_whose_guarantee_rounds_to_no_vcores_loses_nothing_until_another_asks() {
    let queues = [("root.default.capacity", "5"), ("root.other.capacity", "95"), DOMINANT];
    let mut w = World::new(&[TWO_QUEUES, MONITOR, &queues].concat());
    w.join(Node { size: Resource::new(65_536, 16), ..Node::new("n1", 0) });
    assert_eq!(w.queue("default").share.guarantee.vcores(), 0);
    let mut jobs = [w.job(1, "default", 100, 1), w.job(2, "other", 0, 1)];
    w.work(200, &mut jobs);
    assert_eq!((jobs[0].held.len(), jobs[0].warned_ms.len()), (16, 0));
    jobs[1].wanted = 2;
    w.work(100, &mut jobs);
    assert_eq!((jobs[0].lost.len(), jobs[1].held.len()), (2, 2));
}

#[test]
fn with_balancing_two_busy_queues_approach_half_each_and_then_the_killing_stops() {
    let queues = [
        ("root.queues", "a,b,idle"),
        ("root.a.capacity", "30"),
        ("root.b.capacity", "30"),
        ("root.idle.capacity", "40"),
        (key!("preemption-to-balance-queue-after-satisfied.enabled"), "true"),
        (key!("preemption-to-balance-queue-after-satisfied.max-wait-before-kill"), "30000"),
    ];
    // An odd number of containers, so that one queue stays above the half.
    let mut w = World::with_nodes(&[MONITOR, &queues].concat(), 3, 7);
    let mut jobs = [w.job(1, "a", 100, 1), w.job(2, "b", 0, 1)];
    w.work(10, &mut jobs);
    jobs[1].wanted = 100;
    w.work(300, &mut jobs);
    let state = |jobs: &[Job; 2]| jobs.each_ref().map(|job| (job.held_gb(), job.warned_ms.len()));
    assert_eq!(state(&jobs), [(11, 10), (10, 0)]);
    w.work(200, &mut jobs);
    assert_eq!(state(&jobs), [(11, 10), (10, 0)]);
}

#[test]
fn an_am_goes_last_and_its_attempt_is_no_failure() {
    let queues = [
        ("root.default.capacity", "0"),
        ("root.other.capacity", "100"),
        ("root.default.maximum-applications", "9"),
    ];
    let mut w = World::with_nodes(&[TWO_QUEUES, MONITOR, AT_ONCE, &queues].concat(), 1, 4);
    let id = w.submit(Submission { max_attempts: Some(2), ..job(1) });
    let mut gainer = [w.job(2, "other", 0, 1)];
    for lost_ams in 1..=3 {
        gainer[0].wanted = 0;
        let releases = gainer[0].held.iter().map(|it| it.id).collect();
        gainer[0].call(&mut w, Allocate { releases, ..Allocate::default() });
        w.work(2, &mut gainer);
        let am = w.launch();
        w.register_am(&am).unwrap();
        let mut victim = Job::new(am, 3, Resource::new(1024, 1));
        w.work(5, std::slice::from_mut(&mut victim));
        gainer[0].wanted = 4;
        w.work(25, &mut gainer);
        let report = w.report(id);
        assert_eq!(
            (report.preempted.containers, report.preempted.ams),
            (3 * lost_ams, lost_ams - 1)
        );
        w.work(25, &mut gainer);
        assert_eq!((w.report(id).preempted.ams, gainer[0].held.len()), (lost_ams, 4));
    }
    let failed = AttemptState::Failed;
    assert_eq!(w.attempt_states(id), [failed, failed, failed, AttemptState::Scheduled]);
}

#[test]
fn a_refresh_that_disables_preemption_lets_the_victims_off() {
    let [pairs, _] = both();
    for off in [
        ("root.default.disable_preemption", "true"),
        (key!("observe_only"), "true"),
        (MONITOR[0].0, "false"),
    ] {
        let (mut w, mut jobs) = warned(&pairs, 2);
        w.call(RefreshQueues { settings: settings(&[&pairs[..], &[off]].concat()).into() })
            .unwrap();
        w.work(60, &mut jobs);
        assert_eq!((jobs[0].lost.len(), &w.pull(&mut jobs[0].am).preemption), (0, &None));
    }
}

#[test]
fn a_borrowers_reservation_gives_way_without_a_kill() {
    let [pairs, _] = both();
    let mut w = World::with_nodes(&pairs, 4, 8);
    let mut jobs = [w.job(1, "default", 100, 5), w.job(2, "other", 0, 1)];
    w.work(10, &mut jobs);
    assert_eq!(w.queue("default").usage.reserved_containers, 2);
    jobs[1].wanted = 12;
    w.work(30, &mut jobs);
    assert_eq!((jobs[0].held_gb(), jobs[0].lost.len(), jobs[1].held_gb()), (20, 0, 12));
}
