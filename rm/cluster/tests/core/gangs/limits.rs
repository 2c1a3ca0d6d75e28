//! The limits on a gang as a whole, and gangs that can never fit.

use super::*;

const CAPPED: &str = "<queue name='default'><maxResources>8192 mb, 16 vcores</maxResources></queue><queue name='other'/>";

fn capped() -> [(Policy, &'static str); 2] {
    [
        (capacity(&[("root.default.maximum-capacity", "50")]), "root.default.maximum-capacity"),
        (fair(CAPPED, &[]), "<maxResources> of root.default"),
    ]
}

/// The gang holds nothing and says why, and another job fills the nodes without a label.
#[track_caller]
fn assert_holds_nothing(w: &mut World, mut am: Am, call: Allocate, parts: &[&str]) {
    w.allocate(&mut am, call);
    w.work(3, &mut []);
    assert!(w.pull(&mut am).grants.containers.is_empty());
    assert_eq!((w.kept_gb(am.id()), w.held_nodes()), (0, 0));
    w.assert_says(am.id(), &["no room is held for it"]);
    w.assert_says(am.id(), parts);
    let mut jobs = [w.job(9, "other", 8, 1)];
    w.work(10, &mut jobs);
    assert_eq!(jobs[0].held_gb(), 8);
}

fn sized_gang(pairs: Pairs, size: u32) -> (World, Am) {
    let mut w = World::with_nodes(pairs, 2, 8);
    let am = w.start(tagged(unmanaged(1), "default", &format!("gang={size}")));
    (w, am)
}

#[test]
fn nothing_is_held_for_more_than_the_cluster_or_than_its_nodes_take() {
    for pairs in both(&[]) {
        let (mut w, am) = sized_gang(&pairs, 17);
        assert_holds_nothing(&mut w, am, asking([anywhere(17)]), &["17408", "have <memory:16384"]);
        let (mut w, am) = sized_gang(&pairs, 3);
        assert_holds_nothing(&mut w, am, asking([sized(gb(5), 3)]), &["take 2 of its 3"]);
    }
}

#[test]
fn larger_rows_for_places_count_against_the_queues_maximum() {
    for (pairs, setting) in capped() {
        let (mut w, am) = sized_gang(&pairs, 4);
        let asks = [anywhere(4), Ask { size: gb(4), ..at("/r1", 4) }];
        assert_holds_nothing(&mut w, am, asking(asks), &[setting]);
    }
}

#[test]
fn a_gang_with_very_many_wishes_for_places_starts_whole() {
    let mut w = World::with_nodes(&capacity(&[]), 400, 8);
    let mut am = w.start(tagged(unmanaged(1), "default", "gang=3200"));
    let rows = (0..3200).flat_map(|request_id| {
        let key = AskKey { request_id, ..anywhere(1).key };
        [at("gone", 1), at("/r1", 1), anywhere(1)].map(|ask| Ask { key, ..ask })
    });
    assert_eq!(w.ask(&mut am, rows.collect::<Vec<_>>()).len(), 3200);
}

#[test]
fn nothing_is_held_against_a_blacklist_or_for_hosts_that_are_not_there() {
    for pairs in both(&[]) {
        let (mut w, am) = sized_gang(&pairs, 9);
        let call = Allocate { blacklist_additions: vec!["n1".into()], ..asking([anywhere(9)]) };
        assert_holds_nothing(&mut w, am, call, &["blacklist", "take 8 of its 9"]);
        let (mut w, am) = sized_gang(&pairs, 2);
        let asks = [at("n1", 1), at("n9", 1), strict(at("/r1", 2)), strict(anywhere(2))];
        assert_holds_nothing(&mut w, am, asking(asks), &["its places", "take 1 of its 2"]);
    }
}

#[test]
fn nothing_is_held_for_more_than_a_label_has() {
    const ACCESS: Pairs = &[
        LABELS,
        ("root.accessible-node-labels.gpu.capacity", "100"),
        ("root.default.accessible-node-labels.gpu.capacity", "100"),
    ];
    for pairs in [capacity(ACCESS), fair(FAIR_QUEUES, &[LABELS])] {
        let (mut w, am) = sized_gang(&pairs, 9);
        w.label(&["n2"], "gpu");
        let ask = Ask { label: Some("gpu".into()), ..anywhere(9) };
        assert_holds_nothing(&mut w, am, asking([ask]), &["the label gpu have <memory:8192"]);
    }
}

#[test]
fn nothing_is_held_for_more_than_a_queues_maximum_or_a_users_limit() {
    for (pairs, key) in capped() {
        let (mut w, am) = sized_gang(&pairs, 9);
        assert_holds_nothing(&mut w, am, asking([anywhere(9)]), &["the queue root.default", key]);
    }
    for calculator in [&[][..], &[DOMINANT]] {
        // As with single containers, the last may pass the limit.
        let pairs = [TWO_QUEUES, calculator].concat();
        let (mut w, mut am) = sized_gang(&pairs, 9);
        assert_eq!(w.ask(&mut am, [anywhere(9)]).len(), 9);
        let (mut w, am) = sized_gang(&pairs, 10);
        let parts = ["the user's limit is <memory:8192", "user-limit-factor"];
        assert_holds_nothing(&mut w, am, asking([anywhere(10)]), &parts);
    }
}

#[test]
fn an_absurd_request_is_no_more_than_a_gang_that_cannot_fit() {
    let mut w = World::with_nodes(&capacity(&[]), 2, 8);
    let am = w.start(tagged(unmanaged(1), "default", "gang"));
    assert_holds_nothing(&mut w, am, asking([anywhere(u32::MAX)]), &["can have 100000 containers"]);
}

#[test]
fn it_starts_when_the_cluster_has_grown() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = [w.gang(1, "default", 20, 1)];
        w.work(5, &mut jobs);
        w.join(Node::new("n3", 8));
        w.until_started(&mut jobs, 0, 2);
    }
}

#[test]
fn a_stream_that_keeps_its_queue_or_its_user_at_the_limit_does_not_starve_it() {
    let by_user = ([TWO_QUEUES, &[ANY_NUMBER_OF_AMS]].concat(), "user-limit-factor");
    for (pairs, key) in capped().into_iter().chain([by_user]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = vec![Job { task_secs: Some(3), ..w.job(1, "default", 100, 1) }];
        w.work(20, &mut jobs);
        jobs.extend([w.gang(2, "default", 2, 4), w.job(3, "other", 4, 1)]);
        w.work(2, &mut jobs);
        w.assert_says(application(2), &["it has the turn", key]);
        while jobs[1].held.is_empty() {
            w.work(1, &mut jobs);
            assert!(w.now_ms < START_MS + 40_000);
            assert!(w.queue("default").usage.used.memory_mb() <= 12 * 1024);
        }
        assert_eq!((jobs[1].held_gb(), jobs[2].held_gb()), (8, 4));
    }
}

#[test]
fn users_whose_gangs_wait_do_not_halve_each_others_limit() {
    let mut w = World::with_nodes(&[("root.default.minimum-user-limit-percent", "25")], 5, 4);
    let mut jobs = [(1, "ann"), (2, "bob")].map(|(number, name)| {
        let submission =
            Submission { user: name.into(), owner: principal(name), ..unmanaged(number) };
        Job::new(w.start(tagged(submission, "default", "gang")), 12, gb(1))
    });
    w.until_started(&mut jobs, 0, 3);
    w.shrink(&mut jobs[0], 12);
    w.until_started(&mut jobs, 1, 3);
}

#[test]
fn an_application_that_may_not_start_yet_gathers_nothing() {
    let mut w = World::with_nodes(&capacity(&[("root.default.max-parallel-apps", "1")]), 2, 8);
    let first = w.start(unmanaged(1));
    let mut jobs = [w.gang(2, "default", 2, 1)];
    w.work(3, &mut jobs);
    w.assert_says(application(2), &["The gang of 2", "max-parallel-apps"]);
    w.kill(first.id());
    w.until_started(&mut jobs, 0, 2);
}
