//! Resizing live containers.

use crate::harness::*;

const POLICIES: [Pairs; 3] = [&[], &[DOMINANT], &[FAIR]];
const AUTO_UPDATE: (&str, &str) = ("yarn.resourcemanager.auto-update.containers", "true");

fn gb(container: &Grant) -> i64 {
    container.size.memory_mb() / 1024
}

/// A running container of `gb`, whatever the pace.
fn running(w: &mut World, am: &mut Am, gb: i64) -> Grant {
    let mut granted = w.ask(am, [sized(Resource::new(gb * 1024, 1), 1)]);
    while granted.is_empty() {
        w.rounds(1);
        granted = w.ask(am, []);
    }
    w.run(&granted[0]);
    granted.remove(0)
}

fn why(w: &mut World, am: &Am) -> String {
    w.report(am.id()).diagnostics.to_string()
}

#[test]
fn a_container_grows_on_its_own_node_and_shrinks_again() {
    for pairs in POLICIES.into_iter().chain([&[FIFO][..]]) {
        let (mut w, mut am) = World::with_am(&[pairs, &[AT_HEARTBEATS]].concat(), 2);
        let task = running(&mut w, &mut am, 1);
        let [own, other] = if task.node.id.host == "n1" { ["n1", "n2"] } else { ["n2", "n1"] };
        assert!(w.allocate(&mut am, updating([resize(&task, 3)])).updates.is_none());
        w.beat(other);
        assert_eq!((w.pending(), w.used_gb("root")), (1, 1));
        assert_eq!(ordered(&w.beat(own)), []);
        let grown = updated(&w.pull(&mut am)).remove(0);
        assert_eq!(grown, Grant { size: Resource::new(3072, 1), version: 1, ..task });
        let usage = w.queue("root").usage;
        assert_eq!((usage.used, usage.containers, w.pending()), (grown.size, 1, 0));
        assert_eq!(ordered(&w.beat(own)), [], "the AM carries an increase");
        w.carry(&grown);

        let shrunk = w.update(&mut am, resize(&grown, 2));
        assert_eq!((gb(&shrunk), shrunk.version, w.used_gb("root")), (2, 2, 2));
        assert_eq!(ordered(&w.beat(own)), [shrunk]);
        assert_eq!(ordered(&w.beat(own)), []);
        let counts = w.call(GetTotals).unwrap().updates;
        assert_eq!(counts, UpdateCounts { increases: 1, decreases: 1, ..Default::default() });
    }
}

#[test]
fn an_increase_that_overtakes_a_decrease_is_not_rolled_back() {
    let (mut w, mut am) = World::with_am(&[CONTAINER_EXPIRY_6S], 4);
    let task = running(&mut w, &mut am, 4);
    let shrunk = w.update(&mut am, resize(&task, 1));
    let grown = w.update(&mut am, resize(&shrunk, 2));
    assert_eq!(ordered(&w.beat(&task.node.id.host)), [grown]);
    w.pass(PAST_EXPIRY_MS);
    assert_eq!(w.used_gb("root"), 2);
}

#[test]
fn memory_is_added_on_a_node_that_has_no_vcore_left() {
    let (mut w, mut am) = World::with_am(&[DOMINANT, AT_HEARTBEATS], 0);
    let mut node = Node::new("n1", 8);
    node.size = Resource::new(8192, 1);
    w.join(node);
    let task = running(&mut w, &mut am, 1);
    w.allocate(&mut am, updating([resize(&task, 3)]));
    w.rounds(1);
    assert_eq!(updated(&w.pull(&mut am)).iter().map(gb).collect::<Vec<_>>(), [3]);
}

#[test]
fn no_order_changes_both_size_and_type() {
    let (mut w, mut am) = World::with_am(&[OPPORTUNISTIC, AUTO_UPDATE], 1);
    let task = running(&mut w, &mut am, 3);
    let shrunk = w.update(&mut am, resize(&task, 2));
    let reply = w.allocate(&mut am, updating([retype(&shrunk)]));
    assert_eq!(faults(&reply), [UpdateFault::Outstanding]);
    w.beat("n1");
    let demoted = w.update(&mut am, retype(&shrunk));
    let reply = w.allocate(&mut am, updating([resize(&demoted, 1)]));
    assert_eq!(faults(&reply), [UpdateFault::Outstanding]);
    assert_eq!(ordered(&w.beat("n1")), [demoted]);
}

#[test]
fn each_bad_request_gets_its_own_error_and_a_repeated_call_the_same_answer() {
    use UpdateFault::*;
    let (mut w, mut am) = World::with_am(&[ANY_NUMBER_OF_AMS], 1);
    let mut other = w.start(unmanaged(2));
    let (task, foreign) = (running(&mut w, &mut am, 2), w.task(&mut other));
    let with_size = |kind, size| UpdateRequest { kind, size, ..resize(&task, 1) };
    let call = updating([
        UpdateRequest { id: am.attempt.container(99), ..resize(&task, 3) },
        resize(&foreign, 2),
        UpdateRequest { version: 7, ..resize(&task, 3) },
        resize(&task, 9),
        with_size(UpdateKind::Increase, None),
        with_size(UpdateKind::Increase, Some(Resource::new(i64::MIN, 1))),
        with_size(UpdateKind::Decrease, Some(Resource::new(4096, 1))),
        retype(&task),
        resize(&task, 3),
        resize(&task, 1),
    ]);
    let reply = w.allocate(&mut am, call.clone());
    let range = [OutOfRange; 4];
    let expected = [&[UnknownContainer, UnknownContainer, WrongVersion][..], &range];
    assert_eq!(faults(&reply), [&expected.concat()[..], &[OpportunisticOff, Outstanding]].concat());
    let errors = &reply.updates.as_ref().unwrap().errors;
    assert_eq!([errors[1].version, errors[2].version], [None, Some(0)]);
    assert_eq!(updated(&reply).iter().map(gb).collect::<Vec<_>>(), [3]);

    am.response_id -= 1;
    let again = w.allocate(&mut am, call);
    assert_eq!((updated(&again), faults(&again)), (updated(&reply), faults(&reply)));
    assert!(w.pull(&mut am).updates.is_none());
    assert_eq!(w.used_gb("root"), 4);
}

#[test]
fn an_am_cannot_use_the_keys_of_increases() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let key = |request_id| AskKey { priority: i32::MIN, request_id };
    let refusal = w.try_allocate(&mut am, asking([Ask { key: key(i64::MIN), ..anywhere(1) }]));
    assert!(matches!(refusal, Err(CallError::InvalidAsk(_))), "{refusal:?}");
    assert_eq!(w.ask(&mut am, [Ask { key: key(-1), ..anywhere(1) }]).len(), 1);
}

#[test]
fn a_new_request_replaces_an_increase_that_waits() {
    let (mut w, mut am) = World::with_am(&[AT_HEARTBEATS], 1);
    let task = running(&mut w, &mut am, 2);
    w.allocate(&mut am, updating([resize(&task, 6)]));
    w.allocate(&mut am, updating([resize(&task, 4)]));
    w.rounds(2);
    // The AM has not heard of that yet, so its version is still good.
    let task = w.update(&mut am, resize(&task, 5));
    assert_eq!((gb(&task), task.version, w.pending()), (4, 1, 1));
    let task = w.update(&mut am, resize(&task, 1));
    w.rounds(2);
    assert_eq!((gb(&task), w.pending(), w.used_gb("root")), (1, 0, 1));
    assert_eq!(w.update(&mut am, resize(&task, 1)).version, 3, "the same size is answered too");
}

#[test]
fn an_increase_is_held_to_the_limits_and_says_which() {
    let fair = "<queue name='default'><maxResources>4096 mb, 8 vcores</maxResources></queue>";
    let maximum = [TWO_QUEUES, &[("root.default.maximum-capacity", "50")]].concat();
    let user_limit = [("root.default.user-limit-factor", "0.25")];
    for (pairs, words) in [
        (&maximum[..], "the queue root.default uses"),
        (
            &[FAIR, (ALLOCATIONS, fair), ("yarn.scheduler.fair.user-as-default-queue", "false")],
            "the queue root.default uses",
        ),
        (&user_limit, "the user holds"),
    ] {
        let (mut w, mut am) = World::with_am(pairs, 1);
        let (task, other) = (running(&mut w, &mut am, 1), running(&mut w, &mut am, 3));
        w.allocate(&mut am, updating([resize(&task, 3)]));
        w.rounds(3);
        let text = why(&mut w, &am);
        assert!(text.contains(&format!("The increase of {}", task.id)), "{text}");
        assert!(text.contains(words), "{text}");
        w.exit(&other, 0);
        assert_eq!(updated(&w.pull(&mut am)).iter().map(gb).collect::<Vec<_>>(), [3]);
    }
}

#[test]
fn small_containers_do_not_starve_an_increase() {
    for pairs in POLICIES {
        let limit = [("root.default.user-limit-factor", "-1"), ANY_NUMBER_OF_AMS];
        let mut w = World::with_nodes(&[pairs, &limit].concat(), 1, 8);
        let mut small = [w.job(1, "default", 0, 1)];
        let mut am = w.start(Submission { priority: Some(0), ..unmanaged(0) });
        let task = running(&mut w, &mut am, 1);
        (small[0].wanted, small[0].task_secs) = (20, Some(12));
        w.work(9, &mut small);
        assert_eq!(w.used_gb("root"), 8);
        w.allocate(&mut am, updating([resize(&task, 4)]));
        w.work(25, &mut small);
        assert_eq!(updated(&w.pull(&mut am)).iter().map(gb).collect::<Vec<_>>(), [4], "{pairs:?}");
    }
}

#[test]
fn nor_do_they_in_a_queue_that_is_at_its_maximum() {
    let queue = "<queue name='default'><maxResources>8192 mb, 64 vcores</maxResources></queue>";
    let fair = [FAIR, (ALLOCATIONS, queue), ("yarn.scheduler.fair.user-as-default-queue", "false")];
    let capacity = [TWO_QUEUES, &[("root.default.maximum-capacity", "50"), ANY_NUMBER_OF_AMS]];
    for pairs in [&capacity.concat()[..], &fair] {
        let (mut w, mut am) = World::with_am(pairs, 2);
        let task = running(&mut w, &mut am, 1);
        let mut small = [w.job(2, "default", 20, 1)];
        small[0].task_secs = Some(12);
        // So the queue's room only ever comes free on the other node.
        let blacklist_additions = vec![task.node.id.host.as_str().into()];
        small[0].call(&mut w, Allocate { blacklist_additions, ..Allocate::default() });
        w.work(9, &mut small);
        assert_eq!(w.used_gb("root"), 8);
        w.allocate(&mut am, updating([resize(&task, 4)]));
        w.work(25, &mut small);
        assert_eq!(updated(&w.pull(&mut am)).iter().map(gb).collect::<Vec<_>>(), [4], "{pairs:?}");
    }
}

#[test]
fn an_increase_that_its_queue_cannot_have_holds_nothing_up() {
    let pairs = [TWO_QUEUES, &[("root.default.maximum-capacity", "50")]].concat();
    let (mut w, mut am) = World::with_am(&pairs, 1);
    let task = running(&mut w, &mut am, 2);
    w.allocate(&mut am, updating([resize(&task, 5)]));
    let text = why(&mut w, &am);
    assert!(text.contains("can never fit: the maximum of the queue root.default"), "{text}");
    w.ask(&mut am, [anywhere(2)]);
    w.rounds(2);
    assert_eq!(w.used_gb("root"), 4);
}

#[test]
fn an_increase_that_its_node_cannot_have_holds_nothing_up() {
    for pairs in POLICIES {
        let mut w = World::with_nodes(pairs, 1, 4);
        let mut am = w.start(unmanaged(1));
        let task = running(&mut w, &mut am, 2);
        w.join(Node::new("n2", 8));
        w.allocate(&mut am, updating([resize(&task, 6)]));
        w.rounds(2);
        let text = why(&mut w, &am);
        assert!(text.contains("can never fit: its node n1:8041 has"), "{text}");
        assert_eq!(w.node_report("n1").hold, None);
        w.ask(&mut am, [anywhere(10)]);
        w.rounds(12);
        assert_eq!(w.used_gb("root"), 12);
    }
}

#[test]
fn a_container_that_ends_takes_its_increase_and_its_reservation_along() {
    let (mut w, mut am) = World::with_am(&[], 2);
    w.allocate(&mut am, Allocate { blacklist_additions: vec!["n2".into()], ..asking([]) });
    let (task, _) = (running(&mut w, &mut am, 2), running(&mut w, &mut am, 5));
    w.allocate(&mut am, updating([resize(&task, 5)]));
    w.rounds(1);
    let text = why(&mut w, &am);
    assert!(text.contains("its node n1:8041 has") && text.contains("reserved for it"), "{text}");
    w.exit(&task, 0);
    assert_eq!((w.node_report("n1").hold, w.pending(), w.used_gb("root")), (None, 0, 5));

    let task = w.task(&mut am);
    let reply =
        w.allocate(&mut am, Allocate { updates: vec![resize(&task, 2)], ..releasing(task.id) });
    assert_eq!((updated(&reply), w.used_gb("root")), (vec![], 5));
}

#[test]
fn an_increase_preempts_and_is_preempted_like_any_other_room() {
    let monitor = [
        ("root.default.user-limit-factor", "-1"),
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "1000"),
    ];
    let (mut w, mut greedy) = World::with_am(&[TWO_QUEUES, &monitor].concat(), 1);
    let mut am = w.start(Submission { queue: "other".into(), ..unmanaged(2) });
    let (task, _) = (running(&mut w, &mut am, 1), running(&mut w, &mut greedy, 4));
    let victim = running(&mut w, &mut greedy, 3);
    w.allocate(&mut greedy, updating([resize(&victim, 4)]));
    w.allocate(&mut am, updating([resize(&task, 4)]));
    w.work(15, &mut []);
    assert_eq!(updated(&w.pull(&mut am)).iter().map(gb).collect::<Vec<_>>(), [4]);
    let reply = w.pull(&mut greedy);
    assert_eq!(exits(&reply), [(victim.id, exit_status::PREEMPTED)]);
    assert!(reply.completed[0].diagnostics.contains("at priority 1:"), "{reply:?}");
    assert_eq!((updated(&reply), w.pending()), (vec![], 0));
}

#[test]
fn an_increase_follows_its_node_into_another_partition() {
    let access = [LABELS, ("root.accessible-node-labels.x.capacity", "100")];
    let leaf = [("root.default.accessible-node-labels.x.capacity", "100"), AT_HEARTBEATS];
    let (mut w, mut am) = World::with_am(&[access, leaf].concat(), 1);
    let task = running(&mut w, &mut am, 1);
    w.allocate(&mut am, updating([resize(&task, 2)]));
    w.call(AddLabels { labels: vec![Label { name: "x".into(), is_exclusive: true }] }).unwrap();
    let nodes = vec![(task.node.id.clone(), "x".into())];
    w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: false }).unwrap();
    w.rounds(1);
    assert_eq!((updated(&w.pull(&mut am)).len(), w.used_gb("root")), (1, 0));
}

#[test]
fn an_increase_that_the_node_never_confirms_is_rolled_back() {
    for pairs in POLICIES {
        let (mut w, mut am) = World::with_am(&[pairs, &[CONTAINER_EXPIRY_6S]].concat(), 1);
        let task = running(&mut w, &mut am, 1);
        let second = w.update(&mut am, resize(&task, 2));
        let third = w.update(&mut am, resize(&second, 4));
        w.carry(&second);
        w.pass(PAST_EXPIRY_MS);
        let back = Grant { size: second.size, version: 3, ..third };
        assert_eq!((w.used_gb("root"), ordered(&w.beat("n1"))), (2, vec![back.clone()]));
        let reply = w.pull(&mut am);
        assert_eq!(reply.updates.as_ref().unwrap().updated[0].kind, UpdateKind::Decrease);
        assert_eq!(updated(&reply), std::slice::from_ref(&back));

        // The report comes in a heartbeat whose predecessor got no reply.
        let grown = w.update(&mut am, resize(&back, 3));
        w.node("n1").response_id -= 1;
        w.carry(&grown);
        w.pass(PAST_EXPIRY_MS);
        assert_eq!((w.used_gb("root"), w.call(GetTotals).unwrap().updates.rollbacks), (3, 1));
    }
}

#[test]
fn with_auto_update_the_node_hears_of_an_increase_from_us() {
    let (mut w, mut am) = World::with_am(&[AUTO_UPDATE, CONTAINER_EXPIRY_6S], 1);
    let task = w.task(&mut am);
    let grown = w.update(&mut am, resize(&task, 2));
    assert_eq!(ordered(&w.beat("n1")), [grown]);
    w.pass(PAST_EXPIRY_MS);
    assert_eq!(w.used_gb("root"), 2);
}

#[test]
fn room_from_a_decrease_is_offered_once_the_node_has_the_order() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = running(&mut w, &mut am, 8);
    let call = Allocate { updates: vec![resize(&task, 7)], ..asking([anywhere(1)]) };
    assert_eq!(w.allocate(&mut am, call).grants.containers, []);
    assert_eq!(ordered(&w.beat("n1")).len(), 1);
    assert_eq!(w.ask(&mut am, []).len(), 1);
}

#[test]
fn an_order_waits_for_its_container_and_is_repeated_if_the_node_missed_it() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.ask(&mut am, [sized(Resource::new(4096, 1), 1)]).remove(0);
    let shrunk = w.update(&mut am, resize(&task, 2));
    assert_eq!(ordered(&w.beat("n1")), []);
    w.node("n1").running.insert(task.id);
    w.node("n1").versions.insert(task.id, task);
    assert_eq!(ordered(&w.beat("n1")), std::slice::from_ref(&shrunk));
    w.register("n1");
    assert_eq!(ordered(&w.beat("n1")), [shrunk]);
}

#[test]
fn sizes_and_versions_come_back_from_the_nodes() {
    let mut w = World::durable(&[], 1);
    let mut am = w.start(unmanaged(1));
    let task = w.task(&mut am);
    let grown = w.update(&mut am, resize(&task, 3));
    w.carry(&grown);
    w.restart(&[]);
    w.resync_all();
    w.rejoin(&mut am);
    assert_eq!(w.used_gb("root"), 3);
    assert_eq!(w.update(&mut am, resize(&grown, 2)).version, 2);
}

#[test]
fn resource_seconds_follow_the_size() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    w.pass(1000);
    let grown = w.update(&mut am, resize(&task, 4));
    w.pass(10_000);
    w.update(&mut am, resize(&grown, 2));
    w.pass(100_000);
    assert_eq!(w.report(am.id()).resource_seconds, Resource::new(1024 * (1 + 40 + 200), 111));
}
