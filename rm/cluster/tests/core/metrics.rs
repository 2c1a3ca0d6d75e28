//! The figures for monitoring.

use crate::harness::*;

fn queue(w: &mut World, path: &str) -> QueueMetrics {
    let rows = w.call(ListQueueMetrics { from: None }).unwrap().rows;
    rows.into_iter().find(|queue| &*queue.report.path == path).unwrap()
}

#[test]
fn containers_are_counted_as_they_come_go_and_move() {
    let mut w = World::with_nodes(TWO_QUEUES, 4, 8);
    let mut jobs = [w.job(1, "default", 3, 1)];
    w.work(5, &mut jobs);
    let [job] = &mut jobs;
    w.allocate(&mut job.am, releasing(job.held[0].id));
    let turnover = |w: &mut World, path| {
        let part = queue(w, path).partitions.remove(0);
        (part.arrivals, part.departures())
    };
    let held = w.call(GetTotals).unwrap().usage().containers;
    assert_eq!(turnover(&mut w, "root.default"), (held + 1, 1));
    assert_eq!(turnover(&mut w, "root"), (held + 1, 1));

    w.call(Move { id: job.am.id(), queue: "other".into() }).unwrap();
    assert_eq!(turnover(&mut w, "root.default"), (held + 1, held + 1));
    assert_eq!(turnover(&mut w, "root.other"), (held, 0));
    let totals = w.call(GetTotals).unwrap();
    assert_eq!(totals.capacity().memory_mb(), 32 * 1024);
    assert_eq!((totals.apps.running, totals.grant_waits.count()), (1, held + 1));
}

#[test]
fn the_waits_of_one_ask_add_up_when_it_is_raised_meanwhile() {
    let (mut w, mut am) = World::with_am(&[AT_HEARTBEATS], 1);
    let before = w.call(GetTotals).unwrap().grant_waits;
    w.ask(&mut am, [anywhere(1)]);
    w.pass(3000);
    w.ask(&mut am, [anywhere(3)]);
    w.pass(1000);
    (0..3).for_each(|_| w.obey("n1"));
    let after = w.call(GetTotals).unwrap().grant_waits;
    assert_eq!(after.count() - before.count(), 3);
    assert_eq!(after.total_ms - before.total_ms, 4000 + 1000 + 1000);
}

#[test]
fn holds_are_listed_until_they_end() {
    let mut w = World::with_nodes(&[("root.default.ordering-policy", "fair")], 4, 8);
    let mut jobs = [w.job(1, "default", 4, 4), w.job(2, "default", 0, 7)];
    w.work(3, &mut jobs);
    jobs[1].wanted = 1;
    jobs[1].step(&mut w);
    w.obey("n1");
    w.pass(2000);
    let owner = jobs[1].am.id();
    let holds = w.call(ListHolds { from: None }).unwrap().rows;
    let seen = |it: &HoldMetrics| (it.node.id.host.clone(), it.hold.owner, it.hold.age_ms);
    assert_eq!(holds.iter().map(seen).collect::<Vec<_>>(), [("n1".into(), owner, 2000)]);
    w.kill(owner);
    assert!(w.call(ListHolds { from: None }).unwrap().rows.is_empty());
}
