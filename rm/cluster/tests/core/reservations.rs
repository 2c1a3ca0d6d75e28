//! Holding a node for a large container, and letting it go.

use crate::harness::*;

const ELASTIC: (&str, &str) = ("yarn.scheduler.capacity.user-limit-factor", "100");
const FAIR_ORDER: (&str, &str) = ("root.default.ordering-policy", "fair");
const AS_SUBMITTED: (&str, &str) = ("yarn.scheduler.fair.user-as-default-queue", "false");
const BOTH: [Pairs; 2] = [&[FAIR_ORDER], &[FAIR, AS_SUBMITTED]];
const LARGE: Resource = Resource::new(7168, 1);

/// Nodes with 4 GB free each, of which one is reserved for 7 GB. Gives the two jobs and that node.
fn reserved(pairs: Pairs, nodes: usize) -> (World, [Job; 2], String) {
    let mut w = World::with_nodes(pairs, nodes, 8);
    let mut jobs = [w.job(1, "default", nodes, 4), w.job(2, "default", 0, 7)];
    w.work(3, &mut jobs);
    jobs[1].wanted = 1;
    jobs[1].step(&mut w);
    w.obey("n1");
    assert_eq!(w.node_report("n1").hold.map(|hold| hold.owner), Some(jobs[1].am.id()));
    (w, jobs, "n1".into())
}

#[test]
fn a_large_container_is_granted_against_an_endless_stream_of_small_ones() {
    let other_queue = [TWO_QUEUES, &[ELASTIC]].concat();
    for (pairs, queue) in
        [(BOTH[0], "default"), (&other_queue, "other"), (BOTH[1], "default"), (BOTH[1], "other")]
    {
        let mut w = World::with_nodes(pairs, 4, 8);
        let mut jobs = [w.job(1, "default", 1000, 1), w.job(2, queue, 0, 7)];
        jobs[0].task_secs = Some(12);
        w.work(40, &mut jobs);
        assert!(jobs[0].held_gb() >= 24, "the stream holds {} GB", jobs[0].held_gb());
        jobs[1].wanted = 1;
        w.work(30, &mut jobs);
        assert_eq!(jobs[1].held_gb(), 7, "{pairs:?} in {queue}");
        let before = jobs[0].granted;
        w.work(15, &mut jobs);
        assert!(jobs[0].granted >= before + 15 && jobs[0].lost.is_empty());
    }
}

#[test]
fn a_hold_shows_with_its_owner_and_age() {
    for pairs in BOTH {
        let (mut w, mut jobs, host) = reserved(pairs, 4);
        w.work(12, &mut jobs);
        let owner = jobs[1].am.id();
        assert_eq!(w.node_report(&host).hold, Some(Hold { owner, size: LARGE, age_ms: 12_000 }));
        let report = w.report(owner);
        assert!(
            report.diagnostics.contains("n1:8041") && report.diagnostics.contains("for 12 s"),
            "{report:?}"
        );
        assert_eq!(report.usage.unwrap().reserved, w.queue("root").usage.reserved);
        assert!(LARGE.fits_in(w.queue("root").usage.reserved));
    }
}

#[test]
fn another_application_runs_on_a_node_that_its_holder_has_blacklisted() {
    for pairs in BOTH {
        let (mut w, mut jobs, host) = reserved(pairs, 4);
        let mut small = w.start(unmanaged(3));
        w.allocate(&mut small, asking([at(&host, 1), strict(at("/r1", 1)), strict(anywhere(1))]));
        w.work(3, &mut jobs);
        assert_eq!(hosts(&w.pull(&mut small).grants), [""; 0]);

        let blacklist =
            Allocate { blacklist_additions: vec![host.as_str().into()], ..Allocate::default() };
        jobs[1].call(&mut w, blacklist);
        w.work(2, &mut jobs);
        assert_eq!(hosts(&w.pull(&mut small).grants), [&host]);
        assert_eq!(w.node_report(&host).hold, None);
    }
}

#[test]
fn a_container_goes_to_a_node_with_room_though_its_reservation_uses_up_the_headroom() {
    let capped = [("root.other.maximum-capacity", "50"), ELASTIC];
    let fair = "<queue name='other'><maxResources>8192 mb, 8 vcores</maxResources></queue>";
    for pairs in [&[TWO_QUEUES, &capped].concat()[..], &[FAIR, AS_SUBMITTED, (ALLOCATIONS, fair)]] {
        let mut w = World::with_nodes(pairs, 2, 8);
        let mut jobs = [w.job(1, "default", 2, 4), w.job(2, "other", 0, 7)];
        w.work(3, &mut jobs);
        jobs[1].wanted = 1;
        w.work(3, &mut jobs);
        assert_eq!(w.queue("other").usage.reserved, LARGE);
        assert!(w.node_report("n1").hold.is_some());

        jobs[0].wanted = 1;
        let on_n2 = jobs[0].held.iter().find(|it| it.node.id.host == "n2").unwrap().id;
        jobs[0].call(&mut w, releasing(on_n2));
        w.work(3, &mut jobs);
        assert_eq!(jobs[1].held.iter().map(|it| &it.node.id.host).collect::<Vec<_>>(), ["n2"]);
        assert_eq!(w.queue("root").usage.reserved, Resource::ZERO);
    }
}

#[test]
fn a_hold_ends_when_its_request_is_cancelled_or_its_node_is_lost_or_relabelled() {
    let endings: [fn(&mut World, &mut Job); 4] = [
        |w, job| {
            job.call(w, asking([sized(LARGE, 0)]));
            w.obey("n1");
        },
        |w, job| w.kill(job.am.id()),
        |w, _| w.unregister("n1"),
        |w, _| {
            w.call(AddLabels { labels: vec![Label { name: "x".into(), is_exclusive: true }] })
                .unwrap();
            let nodes = vec![(w.node("n1").id.clone(), "x".into())];
            w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: true }).unwrap();
        },
    ];
    for (pairs, end) in BOTH.into_iter().flat_map(|pairs| endings.map(|end| (pairs, end))) {
        let (mut w, mut jobs, host) = reserved(&[pairs, &[LABELS]].concat(), 4);
        end(&mut w, &mut jobs[1]);
        assert_eq!(w.node_report(&host).hold, None);
        assert_eq!(w.queue("root").usage.reserved_containers, 0);
    }
}

#[test]
fn a_long_line_that_fits_no_node_keeps_nobody_from_room_that_fits() {
    let mut w = World::new(&[FAIR, AS_SUBMITTED, AT_HEARTBEATS]);
    w.join(Node { size: Resource::new(3072, 2), ..Node::new("n1", 0) });
    let mut first = [w.job(1, "default", 1, 2)];
    w.work(2, &mut first);
    let mut line: Vec<_> = (2..300).map(|number| w.start(unmanaged(number))).collect();
    // Too small to reserve the node, and one vcore too many for it.
    for am in &mut line {
        w.allocate(am, asking([sized(Resource::new(1024, 2), 1)]));
    }
    w.obey("n1");
    assert_eq!(w.queue("root").usage.containers, 1);

    // No time passes from here on.
    let mut small = w.start(unmanaged(300));
    w.allocate(&mut small, asking([anywhere(1)]));
    w.obey("n1");
    let grant = w.pull(&mut small).grants.containers[0].id;
    w.allocate(&mut small, releasing(grant));
    let held = first[0].held[0].id;
    first[0].call(&mut w, releasing(held));
    w.obey("n1");
    assert_eq!(hosts(&w.pull(&mut line[0]).grants), ["n1"]);
}
