//! Grants that do not wait for a heartbeat.

use crate::harness::*;

/// How many of 100 containers come at once, on 16 GB.
fn granted_at_once(pairs: Pairs) -> usize {
    let (mut w, mut am) = World::with_am(pairs, 2);
    w.ask(&mut am, [anywhere(100)]).len()
}

#[test]
fn they_stop_at_the_guarantee_and_borrowing_waits_for_heartbeats() {
    let (mut w, mut am) =
        World::with_am(&[TWO_QUEUES, &[("root.default.user-limit-factor", "2")]].concat(), 2);
    assert_eq!(w.ask(&mut am, [anywhere(100)]).len(), 8);
    // Each node has given its next heartbeat's container in advance.
    w.rounds(1);
    assert_eq!(w.used_gb("default"), 8);
    w.rounds(4);
    assert_eq!(w.used_gb("default"), 16);
}

#[test]
fn they_stop_at_half_where_a_queue_is_shared() {
    assert_eq!(granted_at_once(&[]), 16);
    assert_eq!(granted_at_once(&[("root.default.ordering-policy", "fair")]), 8);
    assert_eq!(granted_at_once(&[("root.default.minimum-user-limit-percent", "25")]), 8);
}

#[test]
fn there_are_none_at_the_pace_of_heartbeats() {
    assert_eq!(granted_at_once(&[AT_HEARTBEATS]), 0);
}

#[test]
fn the_least_used_node_goes_first() {
    let (mut w, mut am) = World::with_am(&[], 1);
    w.ask(&mut am, [anywhere(3)]);
    w.join(Node::new("n2", 8));
    assert_eq!(hosts(&w.allocate(&mut am, asking([anywhere(3)])).grants), ["n2"; 3]);
}

#[test]
fn they_go_to_a_named_host_and_relax_no_locality() {
    let (mut w, mut am) = World::with_am(&[], 3);
    let reply = w.allocate(&mut am, asking([at("n2", 9), at("/r1", 9), anywhere(9)]));
    assert_eq!(hosts(&reply.grants), ["n2"; 8]);
}

#[test]
fn a_node_that_has_missed_heartbeats_gets_none() {
    let (mut w, mut am) = World::with_am(&[], 2);
    w.pass(5000);
    w.beat("n1");
    assert_eq!(hosts(&w.allocate(&mut am, asking([anywhere(16)])).grants), ["n1"; 8]);
    w.beat("n2");
    let reply = w.allocate(&mut am, asking([anywhere(7)]));
    assert_eq!(hosts(&reply.grants), ["n2"; 8]);
}

#[test]
fn freed_room_is_offered_only_with_the_order_to_clean_up() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.ask(&mut am, [anywhere(8)]).remove(0);
    w.run(&task);
    let reply = w.allocate(&mut am, Allocate { releases: vec![task.id], ..asking([anywhere(1)]) });
    assert_eq!(ids(&reply.grants), []);
    assert_eq!(w.beat("n1").kill_containers, [task.id]);
    assert_eq!(hosts(&w.pull(&mut am).grants), ["n1"]);
}
