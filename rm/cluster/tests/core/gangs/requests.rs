//! Which asks make a gang, and what its AM sees.

use super::*;

fn at_priority(priority: i32, ask: Ask) -> Ask {
    Ask { key: AskKey { priority, request_id: 0 }, ..ask }
}

#[test]
fn a_gang_that_fits_comes_in_the_reply_to_its_asks() {
    for pairs in both(&[]).into_iter().chain([vec![FIFO]]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut am = w.start(tagged(unmanaged(1), "default", "gang=12"));
        assert_eq!(w.ask(&mut am, [anywhere(12)]).len(), 12);
    }
}

#[test]
fn at_the_pace_of_heartbeats_it_comes_with_the_next_tick() {
    let mut w = World::with_nodes(&[AT_HEARTBEATS], 2, 8);
    let mut am = w.start(tagged(unmanaged(1), "default", "gang=12"));
    assert_eq!(w.ask(&mut am, [anywhere(12)]).len(), 0);
    w.pass(1000);
    assert_eq!(w.pull(&mut am).grants.containers.len(), 12);
}

#[test]
fn with_a_size_it_may_be_asked_for_over_several_calls_and_priorities() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut am = w.start(tagged(job(1), "default", "GANG=5"));
        assert!(w.ask(&mut am, [anywhere(2)]).is_empty());
        w.work(5, &mut []);
        assert!(w.ask(&mut am, [anywhere(3)]).is_empty());
        w.work(5, &mut []);
        assert_eq!(w.kept_gb(am.id()), 1, "only the AM has room");
        w.assert_says(am.id(), &["The gang of 5 containers waits", "asked for only 3"]);
        let granted = w.ask(&mut am, [at_priority(20, sized(gb(4), 2))]);
        assert_eq!(granted.iter().map(|it| it.size.memory_mb() / 1024).sum::<i64>(), 11);
    }
}

#[test]
fn without_a_size_it_is_all_that_is_asked_for_until_a_call_adds_nothing() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut am = w.start(tagged(unmanaged(1), "default", "gang"));
        for count in [1, 4, 9] {
            assert!(w.ask(&mut am, [anywhere(count)]).is_empty());
            w.work(2, &mut []);
        }
        assert_eq!(w.pull(&mut am).grants.containers.len(), 9);
    }
}

#[test]
fn asks_beyond_the_size_and_replacements_are_ordinary() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = [w.gang(1, "default", 4, 1)];
        jobs[0].wanted = 100;
        assert_eq!(jobs[0].step(&mut w).len(), 4);
        w.work(20, &mut jobs);
        assert_eq!(jobs[0].held_gb(), 16);
        let lost = jobs[0].held[0].clone();
        w.exit(&lost, 1);
        w.work(2, &mut jobs);
        assert_eq!((jobs[0].held_gb(), jobs[0].granted), (16, 17));
    }
}

#[test]
fn once_it_holds_nothing_its_next_request_is_a_gang_of_at_most_the_size() {
    for pairs in both(&[]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        w.shrink(&mut jobs[0], 2);
        w.until_started(&mut jobs, 1, 3);
        w.shrink(&mut jobs[1], 6);
        w.work(2, &mut jobs);
        w.grow(&mut jobs[0], 4);
        jobs[1].wanted = 3;
        w.work(5, &mut jobs);
        assert_eq!((jobs[0].held_gb(), jobs[1].held_gb()), (14, 0));
        w.assert_says(application(2), &["The gang of 3 containers waits"]);
        w.shrink(&mut jobs[0], 1);
        w.until_started(&mut jobs, 1, 3);
    }
}

#[test]
fn an_am_that_repeats_its_counts_gets_no_more_and_loses_no_member() {
    for pairs in both(&[]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        w.work(20, &mut jobs);
        assert_eq!(w.pending(), 2);
        w.shrink(&mut jobs[0], 12);
        w.until_started(&mut jobs, 1, 3);
        w.work(5, &mut jobs);
        let numbers: Vec<_> = jobs[1].held.iter().map(|it| it.id.number).collect();
        assert_eq!(numbers, [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn members_go_to_the_hosts_that_are_named_and_strict_ones_nowhere_else() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 4, 8);
        let mut am = w.start(tagged(unmanaged(1), "default", "gang=3"));
        let asks = [at("n2", 1), at("n4", 2), strict(at("/r1", 3)), strict(anywhere(3))];
        assert_eq!(hosts(&w.allocate(&mut am, asking(asks)).grants), ["n2", "n4", "n4"]);
        let mut am = w.start(tagged(unmanaged(2), "default", "gang=2"));
        let asks = [at("n4", 1), at("gone", 1), at("/r1", 2), anywhere(2)];
        assert_eq!(hosts(&w.allocate(&mut am, asking(asks)).grants), ["n4", "n1"]);
    }
}

#[test]
fn small_members_do_not_take_the_places_of_large_ones() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut am = w.start(tagged(unmanaged(1), "default", "gang=4"));
        assert_eq!(w.ask(&mut am, [sized(gb(2), 2), at_priority(2, sized(gb(6), 2))]).len(), 4);
    }
}

#[test]
fn a_queue_makes_gangs_unless_a_tag_or_a_queue_below_says_otherwise() {
    const ON: Pairs = &[
        ("ryarn.gang.queue.root.enabled", "true"),
        ("ryarn.gang.queue.root.other.enabled", "false"),
    ];
    for (off, on) in both(&[]).into_iter().zip(both(ON)) {
        let mut w = World::with_nodes(&off, 2, 8);
        let mut number = 0;
        let mut gets_part = |w: &mut World, queue, tags| {
            number += 1;
            let mut jobs = [Job::new(w.start(tagged(unmanaged(number), queue, tags)), 17, gb(1))];
            w.work(3, &mut jobs);
            w.kill(application(number));
            w.work(2, &mut []);
            !jobs[0].held.is_empty()
        };
        assert!(gets_part(&mut w, "default", ""));
        w.call(RefreshQueues { settings: settings(&on).into() }).unwrap();
        assert!(!gets_part(&mut w, "default", ""));
        assert!(gets_part(&mut w, "default", "gang=off"));
        assert!(gets_part(&mut w, "other", ""));
        assert!(!gets_part(&mut w, "other", "gang"));
    }
}

#[test]
fn a_malformed_tag_refuses_the_submission_with_its_reason() {
    let mut w = World::new(&[]);
    let refusal = w.call(submit(tagged(job(1), "default", "gang=many"))).unwrap_err();
    let CallError::InvalidSubmission(reason) = refusal else { panic!("{refusal:?}") };
    assert!(reason.contains("the tag \"gang=many\" gives neither"), "{reason}");
    assert!(w.call(GetApplication { id: application(1) }).is_err());
}

#[test]
fn the_timeout_is_the_tags_or_else_the_queues_or_else_the_default() {
    const TIMES: Pairs =
        &[("ryarn.gang.timeout", "30s"), ("ryarn.gang.queue.root.other.timeout", "20s")];
    for pairs in both(TIMES) {
        for (queue, tags, secs, setting) in [
            ("default", "gang=20", 30, "(ryarn.gang.timeout)"),
            ("other", "gang=20", 20, "(ryarn.gang.queue.root.other.timeout)"),
            ("other", "gang=20,gang.timeout=40s", 40, "(the tag gang.timeout)"),
        ] {
            let mut w = World::with_nodes(&pairs, 2, 8);
            let mut am = w.start(tagged(job(1), queue, tags));
            w.work(60, &mut []);
            w.ask(&mut am, [anywhere(20)]);
            w.work(secs - 1, &mut []);
            w.assert_says(am.id(), &["It times out in 1 s", setting]);
            w.work(1, &mut []);
            assert_eq!(w.state(am.id()), ApplicationState::Failed);
            assert_eq!(w.attempt_states(am.id()), [AttemptState::Failed]);
            let limit = format!("its gang of 20 containers did not start within {secs} s");
            w.assert_says(am.id(), &[&limit, setting, "cannot fit", "20480", "16384"]);
        }
    }
}

#[test]
fn a_timeout_says_what_was_held_and_lets_it_go() {
    for pairs in both(&[("ryarn.gang.timeout", "20s")]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        jobs.pop();
        jobs[0].wanted = 100;
        w.work(30, &mut jobs);
        w.assert_says(application(2), &["did not start", "it has the turn", "4 containers of"]);
        assert_eq!((jobs[0].held_gb(), w.held_nodes()), (16, 0));
    }
}

#[test]
fn opportunistic_containers_are_no_members_and_are_not_withheld() {
    for pairs in both(&[OPPORTUNISTIC]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        w.report_queue("n1", 0, 10);
        w.work(1, &mut jobs);
        let reply = w.allocate(&mut jobs[1].am, opportunistically([at_priority(9, anywhere(2))]));
        assert_eq!(reply.grants.containers.len(), 2);
        assert!(w.pull(&mut jobs[1].am).grants.containers.is_empty());
        w.shrink(&mut jobs[0], 2);
        w.until_started(&mut jobs, 1, 3);
    }
}
