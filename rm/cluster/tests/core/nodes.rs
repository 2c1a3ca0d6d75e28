//! Nodes joining, heartbeating, leaving and coming back.

use crate::harness::exit_status::ABORTED;
use crate::harness::*;

#[test]
fn a_node_adds_its_room_and_gets_both_keys() {
    let mut w = World::with_nodes(&[], 2, 8);
    assert_eq!(w.queue("root").share.maximum, Resource::new(16384, 16));
    assert_eq!(w.call(CountNodes).unwrap().of(NodeState::Running), 2);
    assert_eq!(w.node("n1").container_key_id, Some(FIRST_KEY_IDS[1]));
    assert_eq!(w.node("n1").nm_key_id, Some(FIRST_KEY_IDS[2]));
}

#[test]
fn a_node_below_the_minimum_allocation_is_refused() {
    let mut w = World::new(&[]);
    for size in [Resource::new(1023, 8), Resource::new(8192, 0)] {
        let node = Node { size, ..Node::new("n1", 0) };
        let admission = w.call_as(Caller::Node, node.registration()).unwrap();
        assert!(
            matches!(admission, NodeAdmission::Refused { reason } if reason.contains("minimum allocation"))
        );
    }
    assert_eq!(w.call(CountNodes).unwrap(), NodeCounts::default());
}

#[test]
fn a_repeated_heartbeat_gets_the_same_reply_and_is_not_applied() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let (released, other) = (w.task(&mut am), w.task(&mut am));
    w.allocate(&mut am, releasing(released.id));
    let first = w.try_beat("n1").unwrap();
    assert_eq!(first.orders.as_ref().unwrap().kill_containers, [released.id]);
    w.node("n1").response_id -= 1;
    w.node("n1").end(other.id, 0);
    assert_eq!(w.try_beat("n1"), Some(first));
    assert_eq!(w.used_gb("root"), 1);
}

#[test]
fn a_node_that_is_unknown_or_out_of_step_is_resynced() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let stranger = w.call_as(Caller::Node, Node::new("n9", 8).heartbeat()).unwrap();
    assert!(matches!(stranger, HeartbeatReply::Resync { .. }));
    let task = w.task(&mut am);
    w.node("n1").response_id += 1;
    assert_eq!(w.try_beat("n1"), None);
    assert_eq!(w.node_report("n1").state, NodeState::Rebooted);
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, ABORTED)]);
    w.register("n1");
    assert_eq!(w.beat("n1").kill_containers, [task.id]);
}

#[test]
fn response_ids_wrap_to_zero() {
    assert_eq!([-1, 0, i32::MAX].map(next_response_id), [0, 1, 0]);
    let mut w = World::with_nodes(&[], 1, 8);
    w.node("n1").response_id = i32::MAX;
    assert_eq!(w.try_beat("n1").unwrap().response_id, 0, "the id before 0 is a replay");
}

#[test]
fn an_unhealthy_node_loses_its_containers_and_comes_back() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    w.node("n1").is_healthy = false;
    assert_eq!(w.beat("n1").kill_containers, [task.id]);
    assert_eq!(&*w.node_report("n1").health_report, "bad disks");
    let reply = w.allocate(&mut am, asking([anywhere(1)]));
    assert_eq!((exits(&reply), reply.cluster_nodes), (vec![(task.id, ABORTED)], 0));
    w.node("n1").is_healthy = true;
    w.beat("n1");
    assert_eq!(hosts(&w.pull(&mut am).grants), ["n1"]);
}

#[test]
fn a_node_can_start_unhealthy() {
    let mut w = World::new(&[]);
    w.join(Node { is_healthy: false, ..Node::new("n1", 8) });
    assert_eq!(w.node_report("n1").state, NodeState::Unhealthy);
    assert_eq!(w.queue("root").share.maximum, Resource::ZERO);
}

#[test]
fn a_silent_node_is_lost_and_not_before_its_time() {
    let (mut w, mut am) = World::with_am(&[NODE_EXPIRY_6S], 1);
    let task = w.task(&mut am);
    w.pass(6000);
    assert_eq!(w.node_report("n1").state, NodeState::Running);
    w.pass(2000);
    assert_eq!(w.node_report("n1").state, NodeState::Lost);
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, ABORTED)]);
    assert_eq!(w.try_beat("n1"), None);
}

#[test]
fn a_stall_or_a_clock_jump_loses_nobody() {
    let (mut w, mut am) = World::with_am(&[NODE_EXPIRY_6S, AM_EXPIRY_6S], 1);
    for ms in [3_600_000, -86_400_000, 86_400_000] {
        w.jump(ms);
        w.pass(2000);
        w.beat("n1");
        w.pull(&mut am);
    }
    w.jump(-86_400_000);
    w.pass(PAST_EXPIRY_MS);
    assert_eq!(w.node_report("n1").state, NodeState::Lost, "expiry goes on after a jump back");
}

#[test]
fn a_node_that_unregisters_is_shut_down() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    w.unregister("n1");
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, ABORTED)]);
    for host in ["n1", "unknown"] {
        w.call_as(Caller::Node, UnregisterNode { node: Node::new(host, 8).id }).unwrap();
    }
    assert_eq!(w.call(CountNodes).unwrap().of(NodeState::Shutdown), 1);
}

#[test]
fn registering_again_without_applications_aborts_the_containers() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    w.join(Node { rack: "/r2", ..Node::new("n1", 4) });
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, ABORTED)]);
    assert_eq!(&*w.node_report("n1").rack, "/r2");
    assert_eq!(w.queue("root").share.maximum.memory_mb(), 4096);
}

#[test]
fn registering_again_with_applications_keeps_the_containers() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let (_kept, ended) = (w.task(&mut am), w.task(&mut am));
    w.node("n1").size = Resource::new(16384, 8);
    w.node("n1").end(ended.id, 3);
    w.register("n1");
    assert_eq!(w.beat("n1"), Orders::default());
    assert_eq!(exits(&w.pull(&mut am)), [(ended.id, 3)]);
    assert_eq!(w.used_gb("root"), 1);
    assert_eq!(w.queue("root").share.maximum.memory_mb(), 16384);
}

#[test]
fn repeated_registrations_do_not_pile_up_orders() {
    let mut w = World::with_nodes(&[], 1, 8);
    let ended = [1, 2].map(|number| application(number).attempt(1).container(1));
    for _ in 0..3 {
        ended.iter().for_each(|&id| w.node("n1").end(id, 0));
        w.register("n1");
    }
    let orders = w.beat("n1");
    assert_eq!(orders.forget_containers, ended);
    assert_eq!(orders.finish_applications, [1, 2].map(application));
}

#[test]
fn a_container_that_vanishes_is_aborted() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    w.node("n1").running.clear();
    w.beat("n1");
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, ABORTED)]);
}

/// A node that joins in epoch 2 with containers of epochs 1 and 2, and of another attempt.
fn with_adoption() -> (World, Am, [ContainerId; 3]) {
    let (mut w, am) = World::with_am(&[("yarn.resourcemanager.epoch", "2")], 0);
    let container = |attempt, epoch: i64| {
        am.id().attempt(attempt).container(epoch << ContainerId::EPOCH_SHIFT | 7)
    };
    let running = [container(1, 1), container(1, 2), container(9, 1)];
    w.join(Node { running: running.into(), ..Node::new("n1", 8) });
    (w, am, running)
}

#[test]
fn only_a_live_attempts_container_of_an_earlier_epoch_is_adopted() {
    let (mut w, mut am, [adopted, strays @ ..]) = with_adoption();
    assert_eq!(w.used_gb("root"), 1);
    assert_eq!(w.beat("n1").kill_containers, strays);
    assert_eq!(w.task(&mut am).id.epoch(), 2);
    w.node("n1").end(adopted, 0);
    w.beat("n1");
    assert_eq!(exits(&w.pull(&mut am)), [(adopted, 0)]);
}

#[test]
fn a_node_cannot_bring_more_than_any_node_holds() {
    let (mut w, am) = World::with_am(&[("yarn.resourcemanager.epoch", "1")], 0);
    let running = (1..=3).map(|number| am.attempt.container(number)).collect();
    let mut call = Node { running, ..Node::new("n1", 8) }.registration();
    for container in &mut call.running {
        container.size = Resource::new(ryarn_conf::MAX_AMOUNT, 1);
    }
    w.call_as(Caller::Node, call).unwrap();
    assert_eq!(w.used_gb("root"), ryarn_conf::MAX_AMOUNT / 1024);
}

#[test]
fn an_adopted_container_that_is_never_reported_again_is_aborted() {
    let (mut w, mut am, [adopted, ..]) = with_adoption();
    w.node("n1").running.clear();
    w.beat("n1");
    assert_eq!(exits(&w.pull(&mut am)), [(adopted, ABORTED)]);
}
