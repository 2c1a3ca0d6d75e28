//! The web pages' queries: each turn is bounded, and nothing is missed.

use crate::harness::*;

#[test]
fn a_scan_takes_turns_and_finds_every_application() {
    let mut w =
        World::with_nodes(&[("yarn.resourcemanager.max-completed-applications", "2000")], 1, 8);
    let mut am = w.start(unmanaged(1));
    w.ask(&mut am, [anywhere(10)]);
    for number in 2..=1100 {
        w.submit(Submission { queue: "none".into(), ..job(number) });
    }
    let first = w.call(ScanApplications { from: None }).unwrap();
    let second = w.call(ScanApplications { from: first.next }).unwrap();
    assert_eq!((first.rows.len(), second.next), (1024, None));
    assert!(first.rows.iter().chain(&second.rows).map(|row| row.id.number).eq(1..=1100));

    let live = w.call(ScanLiveApplications { from: None }).unwrap().rows;
    let [ApplicationRow { activity, .. }] = &live[..] else { panic!("{live:?}") };
    assert_eq!(
        (activity.containers, activity.pending_containers, activity.memory_mb),
        (8, 2, 8192)
    );
}

#[test]
fn a_wide_queue_is_left_folded_and_then_paged() {
    let names: Vec<_> = (0..150).map(|number| format!("q{number}")).collect();
    let key = |rest: &str| format!("yarn.scheduler.capacity.root.{rest}");
    let mut pairs = vec![(key("queues"), "wide,narrow".to_owned())];
    pairs.extend([(key("wide.queues"), names.join(",")), (key("narrow.queues"), "a".into())]);
    let leaves = names.iter().map(|name| format!("wide.{name}"));
    for queue in leaves.chain(["wide", "narrow", "narrow.a"].map(String::from)) {
        pairs.push((key(&format!("{queue}.capacity")), "1w".into()));
    }
    let pairs: Vec<_> = pairs.iter().map(|(key, value)| (&**key, &**value)).collect();
    let mut w = World::new(&pairs);
    let mut paths = |top: &str, skip| -> Vec<_> {
        let rows = w.call(GetQueueTree { top: top.into(), label: String::new(), skip }).unwrap();
        rows.unwrap().iter().map(|row| row.path.to_string()).collect()
    };
    assert_eq!(paths("root", 0), ["root", "root.wide", "root.narrow", "root.narrow.a"]);
    assert_eq!([paths("wide", 0).len(), paths("wide", 100).len()], [101, 51]);
    assert_eq!(paths("wide", 100)[1], "root.wide.q100");
}
