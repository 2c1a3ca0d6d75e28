//! Paged listings, and their filters.

use crate::harness::*;

/// Every row of a listing that takes more than one page.
fn all_pages<Row, Cursor>(mut page: impl FnMut(Option<Cursor>) -> Page<Row, Cursor>) -> Vec<Row> {
    let mut all = page(None);
    assert!(all.next.is_some());
    while all.next.is_some() {
        let more = page(all.next);
        all.rows.extend(more.rows);
        all.next = more.next;
    }
    all.rows
}

#[test]
fn applications_come_in_pages_in_id_order() {
    let mut w = World::new(&[]);
    for number in (1..=300).rev() {
        w.submit(Submission { queue: "none".into(), ..job(number) });
    }
    let rows = all_pages(|from| w.call(ListApplications { from, ..Default::default() }).unwrap());
    assert!(rows.iter().map(|row| row.submission.id.number).eq(1..=300));
}

#[test]
fn nodes_come_in_pages_and_by_state() {
    let mut w = World::with_nodes(&[], 260, 8);
    w.unregister("n259");
    let mut count = |states: &[NodeState]| {
        all_pages(|from| w.call(ListNodes { states: states.into(), from }).unwrap()).len()
    };
    assert_eq!(
        [count(&[]), count(&[NodeState::Running]), count(&[NodeState::Shutdown])],
        [260, 259, 1]
    );
}

#[test]
fn an_attempts_containers_come_in_pages() {
    let mut w = World::with_nodes(&[], 1, 5000);
    let [mut other, mut am] = [1, 2].map(|number| w.start(unmanaged(number)));
    w.ask(&mut other, [anywhere(3)]);
    let granted = [w.ask(&mut am, [anywhere(4000)]), w.ask(&mut am, [anywhere(200)])].concat();
    let rows = all_pages(|from| w.call(ListContainers { attempt: am.attempt, from }).unwrap());
    assert!(rows.iter().map(|row| &row.container).eq(&granted));
}

#[test]
fn filters_let_through_what_matches_them_all() {
    let mut w = World::with_nodes(TWO_QUEUES, 1, 8);
    w.submit(Submission { kind: "Spark".into(), tags: ["a".into(), "b".into()].into(), ..job(1) });
    w.pass(1000);
    w.submit(Submission {
        user: "guest".into(),
        owner: principal("guest"),
        queue: "other".into(),
        ..job(2)
    });
    let ended = w.submit(Submission { name: "ended".into(), ..job(3) });
    w.kill(ended);
    const LATER_MS: i64 = START_MS as i64 + 1;
    let mut passing = |change: fn(&mut ApplicationFilter)| {
        let mut filter = ApplicationFilter::default();
        change(&mut filter);
        let page = w.call(ListApplications { filter: filter.into(), from: None }).unwrap();
        page.rows.iter().map(|row| row.submission.id.number).collect::<Vec<_>>()
    };
    assert_eq!(passing(|f| f.kinds = ["spark".into()].into()), [1]);
    assert_eq!(passing(|f| f.tags = ["b".into(), "c".into()].into()), [1]);
    assert_eq!(passing(|f| f.users = ["guest".into()].into()), [2]);
    assert_eq!(passing(|f| f.states = [ApplicationState::Killed].into()), [3]);
    assert_eq!(passing(|f| f.name = Some("ended".into())), [3]);
    assert_eq!(passing(|f| f.queues = ["default".into()].into()), [1, 3]);
    assert_eq!(passing(|f| f.queues = ["root.other".into()].into()), [2]);
    assert_eq!(passing(|f| f.queues = ["root".into()].into()), [1, 2]);
    assert_eq!(passing(|f| f.started_ms = Some(LATER_MS..=i64::MAX)), [2, 3]);
    assert_eq!(passing(|f| f.finished_ms = Some(LATER_MS..=i64::MAX)), [3]);
    assert_eq!(passing(|f| (f.only_own, f.only_live) = (true, true)), [1]);
}
