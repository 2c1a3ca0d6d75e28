//! Nodes that are promised to one application: how they are cleared, kept and given back.

use crate::harness::*;

const GRACE_S: u64 = 15;

fn policies() -> [Vec<(&'static str, &'static str)>; 3] {
    [vec![], vec![FAIR, ("yarn.scheduler.fair.user-as-default-queue", "false")], vec![FIFO]]
}

/// Two nodes that a job fills, and would go on filling.
fn full(pairs: Pairs) -> (World, Vec<Job>) {
    let mut w = World::with_nodes(pairs, 2, 8);
    let mut jobs = vec![w.job(1, "default", 100, 1)];
    w.work(20, &mut jobs);
    assert_eq!(jobs[0].held_gb(), 16);
    (w, jobs)
}

fn hosts_of(job: &Job) -> Vec<&str> {
    job.held.iter().map(|grant| &*grant.node.id.host).collect()
}

#[test]
fn promised_work_starts_when_and_where_it_was_planned_on_a_full_cluster() {
    for pairs in policies() {
        let (mut w, mut jobs) = full(&pairs);
        w.promise(2, "n2", 60);
        let (id, start_ms) = (w.submit(job(2)), w.now_ms + 60_000);
        w.work(60 - GRACE_S - 1, &mut jobs);
        assert!(jobs[0].warned_ms.is_empty());
        let why = w.report(id).diagnostics;
        assert!(why.contains("planned to start in 16 s"), "{why}");

        w.work(GRACE_S, &mut jobs);
        assert_eq!((jobs[0].warned_ms.len(), jobs[0].lost.len(), w.launches.len()), (8, 0, 0));
        w.work(1, &mut jobs);
        assert_eq!(hosts_of(&jobs[0]), ["n1"; 8]);
        assert!(jobs[0].warned_ms.values().all(|&ms| ms == start_ms - GRACE_S * 1000));
        assert!(jobs[0].lost[0].diagnostics.contains(&id.to_string()));

        let am = w.launch();
        w.register_am(&am).unwrap();
        assert_eq!((&*am.container().node.id.host, am.container().created_ms), ("n2", start_ms));
        jobs.push(Job::new(am, 100, Resource::new(1024, 1)));
        w.work(3, &mut jobs);
        assert_eq!(hosts_of(&jobs[1]), ["n2"; 7], "the limits of its user do not count");
        let why = w.report(id).diagnostics;
        assert!(why.contains("only on the nodes of its agreement"), "{why}");

        jobs.pop();
        w.kill(id);
        w.work(20, &mut jobs);
        assert_eq!(jobs[0].held_gb(), 16);
    }
}

#[test]
fn a_waiting_application_takes_no_room_and_no_place_among_the_running() {
    let mut w = World::with_nodes(&[("root.default.max-parallel-apps", "1")], 2, 8);
    w.promise(1, "n1", 600);
    w.submit(job(1));
    let mut jobs = [w.job(2, "default", 16, 1)];
    w.work(20, &mut jobs);
    assert_eq!((jobs[0].held_gb(), w.launches.len()), (16, 0));
}

#[test]
fn a_promise_that_ends_before_its_start_costs_nobody_anything() {
    for pairs in policies() {
        let (mut w, mut jobs) = full(&pairs);
        w.promise(2, "n2", 10);
        jobs.push(w.job(2, "default", 0, 1));
        w.work(5, &mut jobs);
        assert_eq!(jobs[0].warned_ms.len(), 8);
        w.directly(|cluster| cluster.end_promise(application(2)));
        w.work(30, &mut jobs);
        assert_eq!((jobs[0].held_gb(), w.pull(&mut jobs[0].am).preemption.clone()), (16, None));

        (jobs[0].wanted, jobs[0].task_secs, jobs[1].wanted) = (0, Some(1), 2);
        w.work(15, &mut jobs);
        assert_eq!(jobs[1].held_gb(), 2, "it is best-effort work now");
    }
}

#[test]
fn an_overrun_gives_way_to_the_next_promise() {
    let mut w = World::with_nodes(&[], 1, 8);
    w.promise(1, "n1", 0);
    w.promise(2, "n1", 30);
    let mut jobs = [w.job(1, "default", 8, 1), w.job(2, "default", 4, 1)];
    w.work(29, &mut jobs);
    assert_eq!(jobs.each_ref().map(Job::held_gb), [8, 0]);
    w.work(2, &mut jobs);
    assert_eq!(jobs.each_ref().map(Job::held_gb), [0, 4]);
}

#[test]
fn a_promise_waits_for_its_node_whatever_its_label() {
    let mut w = World::with_nodes(&[LABELS], 1, 8);
    let late = Node::new("late", 8);
    let id = late.registration().address.id.clone();
    w.call(AddLabels { labels: vec![Label { name: "big".into(), is_exclusive: true }] }).unwrap();
    let nodes = vec![(id.clone(), "big".into())];
    w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: false }).unwrap();
    w.directly(|cluster| cluster.promise_nodes(application(1), &[id], START_MS));
    let mut jobs = [w.job(1, "default", 3, 1)];
    w.work(5, &mut jobs);
    let why = w.report(application(1)).diagnostics;
    assert!(jobs[0].held.is_empty() && why.contains("not there yet"), "{why}");
    w.join(late);
    w.work(2, &mut jobs);
    assert_eq!(hosts_of(&jobs[0]), ["late"; 3]);
}

#[test]
fn a_starved_queue_does_not_preempt_promised_work() {
    let monitor = [("yarn.resourcemanager.scheduler.monitor.enable", "true")];
    let mut w = World::with_nodes(&[TWO_QUEUES, &monitor].concat(), 1, 8);
    w.promise(1, "n1", 0);
    let mut jobs = [w.job(1, "default", 8, 1), w.job(2, "other", 0, 1)];
    w.work(3, &mut jobs);
    jobs[1].wanted = 4;
    w.work(120, &mut jobs);
    assert_eq!((jobs[0].held_gb(), jobs[0].warned_ms.len()), (8, 0));
}
