//! Opportunistic containers, their promotion and demotion.

use crate::harness::*;

const COMPARATOR: &str = "yarn.resourcemanager.nm-container-queuing.load-comparator";
const PER_CALL: &str =
    "yarn.resourcemanager.opportunistic.max.container-allocation.per.am.heartbeat";

/// An AM, and a node of 8 GB for each of the queues' lengths. Every queue has 10 places.
fn with_queues(pairs: Pairs, lengths: &[u32]) -> (World, Am) {
    let (mut w, am) = World::with_am(&[&[OPPORTUNISTIC], pairs].concat(), lengths.len());
    for (number, &length) in (1..).zip(lengths) {
        w.report_queue(&format!("n{number}"), length, 10);
    }
    w.pass(1000);
    w.rounds(1);
    (w, am)
}

/// The hosts of what a call is granted, sorted.
fn placed(w: &mut World, am: &mut Am, asks: impl Into<Vec<Ask>>) -> String {
    let reply = w.allocate(am, opportunistically(asks));
    let mut hosts = hosts(&reply.grants);
    hosts.sort_unstable();
    hosts.join(" ")
}

fn one(w: &mut World, am: &mut Am, gb: i64) -> Grant {
    let reply = w.allocate(am, opportunistically([sized(Resource::new(gb * 1024, 1), 1)]));
    w.run(&reply.grants.containers[0]);
    reply.grants.containers[0].clone()
}

fn why(w: &mut World, am: &Am) -> String {
    w.report(am.id()).diagnostics.to_string()
}

#[test]
fn they_count_against_no_node_and_no_queue() {
    for pairs in [&[][..], &[FAIR], &[FIFO]] {
        let (mut w, mut am) = with_queues(pairs, &[0]);
        let reply = w.allocate(&mut am, opportunistically([sized(Resource::new(3000, 2), 5)]));
        let granted = &reply.grants.containers;
        let facts = |it: &Grant| (it.execution_type, it.size);
        let expected = (ExecutionType::Opportunistic, Resource::new(3072, 2));
        assert_eq!(granted.iter().map(facts).collect::<Vec<_>>(), [expected; 5]);
        assert_eq!((w.queue("root").usage, reply.grants.new_nodes.len()), (Usage::default(), 1));
        let node = w.node_report("n1");
        assert_eq!((node.used, node.containers), (Resource::ZERO, 0));
        w.pass(2000);
        assert_eq!(w.report(am.id()).resource_seconds, Resource::new(3072 * 10, 20));

        w.exit(&granted[0], -108);
        let reply = w.allocate(&mut am, releasing(granted[1].id));
        assert_eq!(exits(&reply), [(granted[0].id, -108), (granted[1].id, exit_status::ABORTED)]);
        assert_eq!(w.beat("n1").kill_containers, [granted[1].id]);
        assert_eq!(w.call(GetTotals).unwrap().opportunistic.live(), 3);
        w.unregister("n1");
        assert_eq!(w.pull(&mut am).completed.len(), 3);
        let counts = OpportunisticCounts { arrivals: 5, departures: 5, by_locality: [0, 0, 5] };
        assert_eq!(w.call(GetTotals).unwrap().opportunistic, counts);
    }
}

#[test]
fn while_they_are_off_such_an_ask_gets_a_guaranteed_container() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = one(&mut w, &mut am, 1);
    assert_eq!((task.execution_type, w.used_gb("root")), (ExecutionType::Guaranteed, 1));
}

#[test]
fn they_go_to_the_shortest_queues_until_those_are_full() {
    let (mut w, mut am) = with_queues(&[], &[9, 6, 8]);
    assert_eq!(placed(&mut w, &mut am, [anywhere(2)]), "n2 n2");
    assert_eq!(placed(&mut w, &mut am, [anywhere(7)]), "n1 n2 n2 n3 n3");
    let text = why(&mut w, &am);
    assert!(text.contains("opportunistic request for 2 x"), "{text}");
    assert!(text.contains("no node has a free place in its queue"), "{text}");
    w.report_queue("n3", 0, 10);
    assert!(why(&mut w, &am).contains("its AM's next calls"));
    assert_eq!(placed(&mut w, &mut am, []), "n3 n3");
}

#[test]
fn only_so_many_nodes_are_used_and_so_many_granted_in_a_call() {
    let used = ("yarn.resourcemanager.opportunistic-container-allocation.nodes-used", "1");
    let (mut w, mut am) = with_queues(&[used, (PER_CALL, "3")], &[2, 1]);
    assert_eq!(placed(&mut w, &mut am, [anywhere(4)]), "n2 n2 n2");
    let call = Allocate { blacklist_additions: vec!["n2".into()], ..Allocate::default() };
    assert_eq!(hosts(&w.allocate(&mut am, call).grants), ["n1"]);
}

#[test]
fn hosts_come_before_racks_and_a_strict_ask_stays_in_its_places() {
    let (mut w, mut am) = with_queues(&[], &[9, 8]);
    w.join(Node { rack: "/r2", ..Node::new("n3", 8) });
    w.report_queue("n3", 0, 10);
    let rows = [at("n1", 2), at("/r1", 2), anywhere(3)];
    assert_eq!(placed(&mut w, &mut am, rows), "n1 n2 n3");
    assert_eq!(w.call(GetTotals).unwrap().opportunistic.by_locality, [1, 1, 1]);
    w.rounds(1);
    let rows = [at("n1", 2), strict(at("/r1", 2)), strict(anywhere(2))];
    assert_eq!(placed(&mut w, &mut am, rows), "n1");
    assert!(why(&mut w, &am).contains("it insists on hosts or racks"));
}

#[test]
fn they_keep_to_their_partition_and_off_nodes_that_are_leaving_or_silent() {
    let (mut w, mut am) = with_queues(&[LABELS], &[0, 1, 2, 9]);
    w.call(AddLabels { labels: vec![Label { name: "x".into(), is_exclusive: true }] }).unwrap();
    let nodes = vec![(w.node("n1").id.clone(), "x".into())];
    w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: false }).unwrap();
    let busy = one(&mut w, &mut am, 1);
    assert_eq!(busy.node.id.host, "n2");
    let exclude = [("n2".into(), None)].into();
    w.call(RefreshNodes { exclude, drain_timeout_s: Some(-1), ..Default::default() }).unwrap();
    w.pass(5000);
    ["n1", "n2", "n4"].into_iter().for_each(|host| drop(w.beat(host)));
    assert_eq!(w.node_report("n2").state, NodeState::Decommissioning);
    assert_eq!(placed(&mut w, &mut am, [anywhere(2)]), "n4");
    assert_eq!(placed(&mut w, &mut am, [Ask { label: Some("x".into()), ..anywhere(2) }]), "n1 n1");
}

#[test]
fn by_resources_a_node_without_a_queue_takes_what_it_has_room_for() {
    let pairs = [OPPORTUNISTIC, (COMPARATOR, "QUEUE_LENGTH_THEN_RESOURCES")];
    let (mut w, mut am) = World::with_am(&pairs, 1);
    w.task(&mut am);
    w.report_queue("n1", 0, 0);
    assert_eq!(placed(&mut w, &mut am, [sized(Resource::new(3072, 1), 9)]), "n1 n1");
}

#[test]
fn one_call_gets_a_bounded_number_however_much_the_nodes_would_take() {
    let (mut w, mut am) = World::with_am(&[OPPORTUNISTIC, (COMPARATOR, "QUEUE_WAIT_TIME")], 1);
    w.report_queue("n1", 0, 0);
    let reply = w.allocate(&mut am, opportunistically([anywhere(u32::MAX)]));
    assert_eq!(reply.grants.containers.len(), 4096);
}

#[test]
fn nodes_are_told_to_keep_their_queues_near_the_mean() {
    let limit = |pairs, lengths| with_queues(pairs, lengths).0.try_beat("n1").unwrap().queue_limit;
    assert_eq!(limit(&[], &[0, 0]), 5);
    assert_eq!(limit(&[], &[3, 9]), 6 + 3);
    assert_eq!(
        limit(&[("yarn.resourcemanager.nm-container-queuing.max-queue-length", "7")], &[3, 9]),
        7
    );
}

#[test]
fn a_promotion_waits_for_guaranteed_room_and_a_demotion_frees_it() {
    for pairs in [&[][..], &[FAIR]] {
        let (mut w, mut am) = with_queues(pairs, &[0]);
        let task = one(&mut w, &mut am, 2);
        let mut granted = w.ask(&mut am, [sized(Resource::new(7168, 1), 1)]);
        w.rounds(1);
        granted.extend(w.ask(&mut am, []));
        let large = granted.remove(0);
        w.run(&large);
        w.allocate(&mut am, updating([retype(&task)]));
        w.rounds(1);
        assert!(why(&mut w, &am).contains(&format!("The promotion of {}", task.id)));
        for request in [retype(&task), resize(&task, 1)] {
            assert_eq!(
                faults(&w.allocate(&mut am, updating([request]))),
                [UpdateFault::Outstanding]
            );
        }

        let demoted = w.update(&mut am, retype(&large));
        assert_eq!((demoted.execution_type, demoted.version), (ExecutionType::Opportunistic, 1));
        assert_eq!((w.used_gb("root"), ordered(&w.beat("n1"))), (0, vec![]));
        let promoted = Grant { execution_type: ExecutionType::Guaranteed, version: 1, ..task };
        assert_eq!(updated(&w.pull(&mut am)), [promoted]);
        assert_eq!((w.used_gb("root"), w.node_report("n1").containers), (2, 1));
        assert_eq!(w.update(&mut am, resize(&demoted, 8)).size.memory_mb(), 8192);
        assert_eq!(w.used_gb("root"), 2);
    }
}

#[test]
fn an_am_cannot_demote_itself() {
    let mut w = World::with_nodes(&[OPPORTUNISTIC], 1, 8);
    let mut am = w.start(job(1));
    let request = retype(am.container());
    assert_eq!(faults(&w.allocate(&mut am, updating([request]))), [UpdateFault::IsAm]);
}

#[test]
fn they_come_back_from_the_nodes_as_they_were() {
    let mut w = World::durable(&[OPPORTUNISTIC], 1);
    w.report_queue("n1", 0, 10);
    let mut am = w.start(unmanaged(1));
    let task = one(&mut w, &mut am, 2);
    w.node("n1").versions.insert(task.id, task.clone());
    w.restart(&[OPPORTUNISTIC]);
    w.resync_all();
    w.rejoin(&mut am);
    assert_eq!((w.used_gb("root"), w.call(GetTotals).unwrap().opportunistic.live()), (0, 1));
    w.allocate(&mut am, updating([retype(&task)]));
    w.rounds(1);
    assert_eq!((w.used_gb("root"), w.call(GetTotals).unwrap().opportunistic.live()), (2, 0));
}
