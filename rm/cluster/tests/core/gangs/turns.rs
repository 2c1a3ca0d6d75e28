//! Gangs beside each other, and beside other work.

use super::*;

const NO_DEAD_ZONE: (&str, &str) =
    ("yarn.resourcemanager.monitor.capacity.preemption.max_ignored_over_capacity", "0");
const FAIR_TIMEOUTS: &str = "<queue name='default'/><queue name='other'/>
    <defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
    <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>";

fn preempting() -> [Policy; 2] {
    [capacity(&[MONITOR, NO_DEAD_ZONE]), fair(FAIR_TIMEOUTS, &[FAIR_PREEMPTION])]
}

/// Containers of 1 GB that end within seconds, and are replaced for ever.
fn stream(w: &mut World, number: i32, queue: &str) -> Job {
    Job { task_secs: Some(3), ..w.job(number, queue, 1000, 1) }
}

#[test]
fn two_gangs_of_60_percent_run_one_after_the_other() {
    for pairs in both(&[]) {
        for queue in ["default", "other"] {
            // Room comes free bit by bit, with both asking.
            let mut w = World::with_nodes(&pairs, 5, 4);
            let mut jobs = vec![w.filler(1, "other", 20)];
            jobs.extend([w.gang(2, "default", 12, 1), w.gang(3, queue, 12, 1)]);
            for _ in 0..20 {
                w.shrink(&mut jobs[0], 1);
                w.work(2, &mut jobs);
                assert!([0, 12].contains(&jobs[1].held_gb()) && jobs[2].held.is_empty());
                assert!(jobs[1].held_gb() == 12 || w.kept_gb(application(3)) == 0);
            }
            assert_eq!(jobs[1].held_gb(), 12);
            w.shrink(&mut jobs[1], 12);
            w.until_started(&mut jobs, 2, 3);
        }
    }
}

#[test]
fn a_waiting_gang_and_those_behind_it_say_why() {
    for pairs in both(&[]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        jobs.extend([w.gang(3, "other", 2, 1), w.job(4, "other", 1, 1)]);
        w.work(2, &mut jobs);
        let held = "Held for it: 4 containers of <memory:4096, vCores:4> in all, ";
        w.assert_says(application(2), &["gang of 6", "it has the turn", held, "reserved node"]);
        w.assert_says(application(3), &[&format!("{} has the turn", application(2))]);
        w.assert_says(application(4), &[&format!("for the gang of {}", application(2))]);
        let holds = w.call(ListHolds { from: None }).unwrap().rows;
        assert!(!holds.is_empty() && holds.iter().all(|it| it.hold.owner == application(2)));
    }
}

#[test]
fn an_endless_stream_of_small_containers_does_not_starve_it() {
    for pairs in both(&[]) {
        for (queue, count, size_gb) in [("default", 3, 8), ("other", 20, 1), ("other", 4, 7)] {
            let mut w = World::with_nodes(&pairs, 4, 8);
            let mut jobs = vec![stream(&mut w, 1, "default")];
            w.work(20, &mut jobs);
            jobs.push(w.gang(2, queue, count, size_gb));
            w.until_started(&mut jobs, 1, 30);
            w.work(15, &mut jobs);
            assert!(!jobs[0].held.is_empty(), "the stream goes on beside it");
        }
    }
}

#[test]
fn a_reserved_node_that_never_clears_does_not_starve_it() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 1, 8);
        let mut jobs = vec![w.filler(1, "other", 1)];
        (2..=4).for_each(|i| w.join(Node::new(&format!("n{i}"), 8)));
        jobs.push(stream(&mut w, 2, "other"));
        jobs[1].call(&mut w, Allocate { blacklist_additions: vec!["n1".into()], ..asking([]) });
        w.work(20, &mut jobs);
        jobs.push(w.gang(3, "default", 1, 8));
        w.until_started(&mut jobs, 2, 45);
    }
}

#[test]
fn no_more_is_kept_from_others_than_the_gang_needs() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 1, 8);
        let mut jobs = vec![w.filler(1, "other", 8)];
        (2..=4).for_each(|i| w.join(Node::new(&format!("n{i}"), 8)));
        let mut am = w.start(tagged(unmanaged(2), "default", "gang=2"));
        w.ask(&mut am, [at("n1", 2), strict(at("/r1", 2)), strict(anywhere(2))]);
        w.work(1, &mut jobs);
        jobs[0].wanted = 100;
        w.work(60, &mut jobs);
        assert_eq!((jobs[0].held_gb(), w.held_nodes()), (30, 1));
    }
}

#[test]
fn a_small_gang_starts_beside_one_that_waits_if_that_costs_it_nothing() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 1, 8);
        let mut jobs = vec![w.filler(1, "other", 8)];
        w.join(Node::new("n2", 6));
        w.join(Node::new("n3", 6));
        jobs.extend([w.gang(2, "default", 1, 8), w.gang(3, "default", 5, 1)]);
        jobs.push(w.gang(4, "other", 4, 1));
        w.until_started(&mut jobs, 3, 3);
        assert!(jobs[1].held.is_empty() && jobs[2].held.is_empty());
    }
}

#[test]
fn a_turn_without_progress_ends_and_the_next_is_twice_as_long() {
    for pairs in both(&[("ryarn.gang.hold-time", "20s")]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        jobs.push(Job { task_secs: Some(1), ..w.job(3, "other", 4, 1) });
        w.work(17, &mut jobs);
        assert_eq!(jobs[2].granted, 0);
        w.work(6, &mut jobs);
        assert_eq!((w.kept_gb(application(2)), w.held_nodes()), (0, 0));
        assert!(jobs[2].granted >= 4);
        w.assert_says(application(2), &["has given its room back", "ryarn.gang.hold-time"]);
        w.work(25, &mut jobs);
        for _ in 0..30 {
            w.work(1, &mut jobs);
            assert_eq!(w.kept_gb(application(2)), 4);
        }
    }
}

#[test]
fn an_endless_line_of_gangs_does_not_starve_another_queue() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs: Vec<_> = (1..=8).map(|number| w.gang(number, "default", 4, 1)).collect();
        w.work(3, &mut jobs);
        jobs.push(w.job(9, "other", 8, 1));
        for ending in 0..2 {
            w.work(2, &mut jobs);
            w.shrink(&mut jobs[ending], 4);
            w.work(8, &mut jobs);
        }
        // The fifth had the turn before the other queue asked.
        assert_eq!((w.used_gb("default"), jobs[8].held_gb()), (12, 4));
        w.assert_says(application(6), &["gives way"]);
    }
}

#[test]
fn gangs_across_partitions_do_not_hold_one_each() {
    const ACCESS: Pairs = &[
        LABELS,
        ("root.accessible-node-labels.gpu.capacity", "100"),
        ("root.default.accessible-node-labels.gpu.capacity", "50"),
        ("root.other.accessible-node-labels.gpu.capacity", "50"),
    ];
    let on_gpu = |priority, count| Ask {
        key: AskKey { priority, request_id: 0 },
        label: Some("gpu".into()),
        ..anywhere(count)
    };
    for pairs in [capacity(ACCESS), fair(FAIR_QUEUES, &[LABELS])] {
        let mut w = World::with_nodes(&pairs, 2, 8);
        w.label(&["n2"], "gpu");
        let mut jobs = vec![w.filler(1, "other", 4)];
        let mut ams = [(2, "default", 0), (3, "other", 2)].map(|(number, queue, priority)| {
            let mut am = w.start(tagged(unmanaged(number), queue, "gang=12"));
            assert!(w.ask(&mut am, [anywhere(6), on_gpu(priority, 6)]).is_empty());
            am
        });
        w.work(5, &mut jobs);
        assert_eq!([2, 3].map(|number| w.kept_gb(application(number))), [10, 0]);
        w.shrink(&mut jobs[0], 4);
        for am in &mut ams {
            w.work(3, &mut jobs);
            assert_eq!(w.pull(am).grants.containers.len(), 12);
            w.kill(am.id());
        }
    }
}

#[test]
fn of_two_gangs_that_wait_for_each_others_am_the_later_loses_its_own() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut start =
            |number| Job::new(w.start(tagged(job(number), "default", "gang=15")), 15, gb(1));
        let (mut first, mut second) = (start(1), start(2));
        assert!(first.step(&mut w).is_empty() && second.step(&mut w).is_empty());
        let mut jobs = [first];
        w.until_started(&mut jobs, 0, 8);
        let attempts = w.call(ListAttempts { application: application(2) }).unwrap();
        assert!(attempts[0].diagnostics.contains("neither would ever fit beside the other's AM"));
        assert!(w.launches.is_empty());
        w.kill(application(1));
        w.work(2, &mut []);
        let am = w.launch();
        w.register_am(&am).unwrap();
        w.until_started(&mut [Job::new(am, 15, gb(1))], 0, 3);
    }
}

#[test]
fn an_am_that_is_in_the_way_gets_its_containers_and_no_new_am_starts() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let small = Job::new(w.start(job(1)), 0, gb(1));
        let mut jobs = vec![w.gang(2, "default", 16, 1), small];
        w.work(3, &mut jobs);
        w.assert_says(application(2), &["only when other AMs have ended"]);
        jobs[1].wanted = 5;
        let late = w.submit(job(3));
        w.work(5, &mut jobs);
        assert_eq!((jobs[1].held_gb(), w.kept_gb(application(2)), w.launches.len()), (5, 0, 0));
        w.assert_says(late, &["for the gang of"]);
        w.kill(jobs.pop().unwrap().am.id());
        w.until_started(&mut jobs, 0, 4);
    }
}

#[test]
fn a_reservation_that_waits_for_a_members_room_gives_way() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = vec![w.filler(1, "default", 16)];
        jobs.push(w.job(2, "other", 2, 8));
        w.shrink(&mut jobs[0], 9);
        w.work(3, &mut jobs);
        assert!(w.held_nodes() > 0);
        jobs[1].wanted = 1;
        jobs.push(w.gang(3, "default", 14, 1));
        w.work(3, &mut jobs);
        w.shrink(&mut jobs[0], 7);
        if !jobs[1].held.is_empty() {
            w.shrink(&mut jobs[1], 1);
        }
        w.until_started(&mut jobs, 2, 4);
    }
}

#[test]
fn containers_are_preempted_for_a_gang_only_if_all_of_it_is_owed() {
    for pairs in preempting() {
        for (wanted, kills) in [(6, 6), (10, 0)] {
            let mut w = World::with_nodes(&pairs, 2, 8);
            let mut jobs = vec![w.job(1, "other", 100, 1)];
            w.work(20, &mut jobs);
            jobs.push(w.gang(2, "default", wanted, 1));
            for _ in 0..150 {
                w.work(1, &mut jobs);
                assert!([0, wanted].contains(&jobs[1].held.len()));
            }
            assert_eq!((jobs[0].lost.len(), jobs[1].held.len()), (kills, kills));
        }
    }
}

#[test]
fn members_are_preempted_for_a_queues_share_and_their_am_never_knows() {
    for pairs in preempting() {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = vec![w.filler(1, "other", 4)];
        jobs.push(w.gang(2, "default", 14, 1));
        w.work(3, &mut jobs);
        assert_eq!(w.kept_gb(application(2)), 12);
        jobs[0].wanted = 7;
        w.work(90, &mut jobs);
        assert_eq!((jobs[0].held_gb(), w.kept_gb(application(2))), (7, 9));
        assert!(jobs[1].warned_ms.is_empty() && jobs[1].lost.is_empty());
        w.shrink(&mut jobs[0], 7);
        w.until_started(&mut jobs, 1, 3);
    }
}

#[test]
fn a_promised_node_is_not_the_gangs_until_the_promise_ends() {
    for pairs in both(&[]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        jobs[1].wanted = 0;
        jobs.push(w.gang(3, "default", 10, 1));
        w.work(3, &mut jobs);
        assert_eq!(w.kept_gb(application(3)), 4);
        w.promise(4, "n2", 0);
        let promised = w.submit(job(4));
        w.work(3, &mut jobs);
        assert_eq!((w.launches.len(), w.kept_gb(application(3))), (1, 0));
        w.kill(promised);
        w.kill(jobs.remove(0).am.id());
        w.until_started(&mut jobs, 1, 4);
    }
}

#[test]
fn on_the_nodes_of_an_agreement_a_gang_is_handed_over_whole() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        w.promise(1, "n1", 0);
        let mut am = w.start(tagged(unmanaged(1), "default", "gang=6"));
        w.ask(&mut am, [anywhere(4)]);
        w.work(3, &mut []);
        assert!(w.pull(&mut am).grants.containers.is_empty());
        assert_eq!(hosts(&w.allocate(&mut am, asking([anywhere(6)])).grants), ["n1"; 6]);
    }
}

#[test]
fn a_gang_within_its_advance_reservation_takes_the_turn_and_its_room() {
    let pairs = crate::advance_reservations::capacity(&[]);
    let mut w = World::with_nodes(&pairs, 2, 8);
    let mut jobs = vec![w.filler(1, "default", 14)];
    jobs.push(w.gang(2, "default", 12, 1));
    w.work(3, &mut jobs);
    assert_eq!(w.kept_gb(application(2)), 2);
    let reservation = w.book(6, 0, 600);
    let am = w.start(within(reservation, tagged(unmanaged(3), "other", "gang=6")));
    jobs.push(Job::new(am, 6, gb(1)));
    w.until_started(&mut jobs, 2, 30);
    assert_eq!(jobs[0].lost.len(), 4);
}
