//! The `placement-processor` handler.

use super::*;

/// Calls until something is rejected. Gives the number of calls, and what was.
fn until_rejected(w: &mut World, am: &mut Am, call: Allocate) -> (usize, Vec<BatchedRequest>) {
    let mut calls = [call].into_iter().chain(std::iter::repeat_n(Allocate::default(), 20)).zip(1..);
    let rejected = |(call, number)| {
        Some((number, w.allocate(am, call).rejected.clone())).filter(|(_, it)| !it.is_empty())
    };
    calls.find_map(rejected).expect("nothing is rejected")
}

#[test]
fn counts_add_and_a_key_can_serve_several_requests() {
    let (w, am) = &mut cluster(&[PROCESSOR, AT_HEARTBEATS], &[("/r1", 8), ("/r1", 8)]);
    let waits = request(0, 2, "a", java("8", false));
    w.allocate(am, Allocate { asks: vec![anywhere(1)], ..requesting([waits.clone()]) });
    let reply = w.allocate(am, requesting([waits, request(0, 1, "b", Constraint::NONE)]));
    assert_eq!(reply.grants.containers[0].tags, Some(tags(&["b"])));
    set_java(w, "n2", "8");
    assert_eq!(places(&w.pull(am).grants.containers), "n2 n2 n2 n2");
    assert_eq!(obtain(w, am, Allocate::default())[0].tags, None);
    assert_eq!(w.pending(), 0);
}

#[test]
fn a_request_can_be_near_one_that_comes_later_in_the_call() {
    let (w, am) = &mut cluster(&[PROCESSOR], &[("/r1", 8), ("/r1", 8)]);
    set_java(w, "n1", "8");
    let both = [request(1, 1, "a", near(Scope::Node, "b")), request(2, 1, "b", java("8", false))];
    assert_eq!(places(&w.allocate(am, requesting(both)).grants.containers), "n1 n1");
}

#[test]
fn what_no_node_takes_is_rejected_after_two_calls_for_each_attempt() {
    let key = "yarn.resourcemanager.placement-constraints.retry-attempts";
    for (attempts, calls) in [("0", 2), ("3", 6)] {
        let (w, am) = &mut cluster(&[PROCESSOR, (key, attempts)], &[("/r1", 8), ("/r1", 8)]);
        let call = requesting([request(1, 5, "a", apart(Scope::Node, "a"))]);
        let (number, rejected) = until_rejected(w, am, call);
        assert_eq!(
            (number, rejected[0].row.count, rejected[0].is_held_by_limit()),
            (calls, 3, false)
        );
        assert!(w.pull(am).rejected.is_empty());
        assert_eq!(&*w.report(am.id()).diagnostics, "");
    }
}

#[test]
fn a_queues_maximum_holds() {
    let capacity = [TWO_QUEUES, &[("root.default.maximum-capacity", "50")]].concat();
    let file = "<queue name='default'><maxResources>4096 mb, 8 vcores</maxResources></queue>";
    for policy in [&capacity[..], &[FAIR, AS_SUBMITTED, (ALLOCATIONS, file)]] {
        let (w, am) = &mut cluster(&[policy, &[PROCESSOR]].concat(), &[("/r1", 8)]);
        let (_, rejected) =
            until_rejected(w, am, requesting([request(1, 6, "a", Constraint::NONE)]));
        assert_eq!((rejected[0].row.count, rejected[0].is_held_by_limit()), (2, true));
        assert_eq!(w.used_gb("default"), 4);
    }
}

#[test]
fn a_large_request_is_served_over_several_calls_without_losing_tries() {
    let key = "yarn.resourcemanager.placement-constraints.retry-attempts";
    let (w, am) = &mut cluster(&[PROCESSOR, (key, "1")], &[("/r1", 10_000)]);
    let first = w.allocate(am, requesting([request(1, 9000, "a", Constraint::NONE)]));
    let counts = [first, w.pull(am), w.pull(am)].map(|reply| reply.grants.containers.len());
    assert_eq!(counts.iter().sum::<usize>(), 9000, "{counts:?}");
}
