//! Requests that have to wait: for a node to change, on a reserved node, or for preemption.

use super::*;

const MONITOR: Pairs = &[
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    ("yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor", "1"),
    ("yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round", "1"),
    ("yarn.scheduler.capacity.user-limit-factor", "100"),
    ANY_NUMBER_OF_AMS,
];
const FAIR_TIMEOUT: &str =
    "<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
    <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>";

/// Two equal queues that preempt, under Capacity and under Fair.
pub fn preempting(handler: (&'static str, &'static str)) -> [Vec<(&'static str, &'static str)>; 2] {
    let preempts = ("yarn.scheduler.fair.preemption", "true");
    [
        [&[handler], TWO_QUEUES, MONITOR].concat(),
        vec![handler, FAIR, AS_SUBMITTED, preempts, (ALLOCATIONS, FAIR_TIMEOUT)],
    ]
}

/// A job fills three nodes of 4 GB, and another queue's has yet to ask.
fn full(pairs: Pairs) -> (World, [Job; 1], Am) {
    let mut w = World::with_nodes(pairs, 3, 4);
    let mut hog = [w.job(1, "default", 100, 1)];
    w.work(10, &mut hog);
    let am = w.start(Submission { queue: "other".into(), ..unmanaged(2) });
    (w, hog, am)
}

#[test]
fn a_refused_request_is_offered_again_when_an_attribute_or_a_tag_comes() {
    for policy in [&[][..], &[FAIR]] {
        let (w, am) = &mut cluster(&[&[SCHEDULER], policy].concat(), &[("/r1", 8), ("/r1", 8)]);
        let reported = NodeAttribute::REPORTED.to_owned();
        let (prefix, name) = (reported.clone(), "ssd".to_owned());
        let test = AttributeTest { prefix, name, values: [].into(), is_negated: false };
        assert_eq!(place(w, am, request(1, 1, "a", near(Scope::Node, "b"))), "");
        assert_eq!(place(w, am, request(2, 1, "b", Constraint::Attribute(test))), "");
        let ssd = NodeAttribute { prefix: reported, name: "ssd".into(), value: String::new() };
        w.node("n2").traits = Some(NodeTraits { labels: None, attributes: Some(vec![ssd]) }.into());
        assert_eq!(places(&obtain(w, am, Allocate::default())), "n2 n2");
    }
}

#[test]
fn the_reason_names_the_clause_that_no_node_meets() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 8), ("/r1", 8)]);
    let both = Constraint::all_of([apart(Scope::Node, "a"), java("8\n", false)]);
    assert_eq!(place(w, am, request(1, 1, "a", both)), "");
    assert_says(w, am, "do not meet its constraint rm.yarn.io/java=8\\n.");
}

#[test]
fn only_a_node_that_meets_the_constraint_is_reserved_and_only_while_it_does() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 4), ("/r1", 4), ("/r1", 4)]);
    assert_eq!(place(w, am, request(1, 3, "x", apart(Scope::Node, "x"))), "n1 n2 n3");
    set_java(w, "n2", "8");
    let large =
        SchedulingRequest { size: Resource::new(4096, 1), ..request(2, 1, "a", java("8", false)) };
    assert_eq!(place(w, am, large), "");
    let held = |w: &mut World| ["n1", "n2", "n3"].map(|host| w.node_report(host).hold.is_some());
    assert_eq!(held(w), [false, true, false]);
    set_java(w, "n2", "21");
    w.rounds(1);
    assert_eq!(held(w), [false; 3]);
}

#[test]
fn only_nodes_that_the_request_may_use_are_cleared() {
    for pairs in preempting(SCHEDULER) {
        let (w, hog, am) = &mut full(&pairs);
        set_java(w, "n1", "8");
        let both = Constraint::all_of([apart(Scope::Node, "a"), java("8", true)]);
        w.allocate(am, requesting([request(1, 4, "a", both)]));
        w.work(90, hog);
        assert_eq!(places(&w.pull(am).grants.containers), "n2 n3");
        assert_eq!((hog[0].warned_ms.len(), hog[0].lost.len()), (2, 2));
    }
}

#[test]
fn nobody_is_killed_once_the_node_no_longer_meets_the_constraint() {
    for pairs in preempting(SCHEDULER) {
        let (w, hog, am) = &mut full(&pairs);
        set_java(w, "n1", "8");
        w.allocate(am, requesting([request(1, 1, "a", java("8", false))]));
        w.work(8, hog);
        assert_eq!(hog[0].warned_ms.len(), 1);
        set_java(w, "n1", "21");
        w.work(60, hog);
        assert_eq!((hog[0].lost.len(), w.pull(am).grants.containers.len()), (0, 0));
    }
}

#[test]
fn the_container_that_a_request_wants_to_be_near_is_no_victim() {
    for pairs in preempting(SCHEDULER) {
        let (w, hog, am) = &mut full(&pairs);
        // The newest container would be the first to go.
        let (old, hog_am) = (hog[0].held[0].clone(), &mut hog[0].am);
        let swap = requesting([SchedulingRequest {
            key: AskKey { priority: 9, request_id: 0 },
            ..request(0, 1, "db", Constraint::NONE)
        }]);
        let db =
            obtain(w, hog_am, Allocate { releases: vec![old.id], asks: vec![anywhere(0)], ..swap });
        let beside = between(Scope::Node, Namespace::All, "db", 1, u32::MAX);
        w.allocate(am, requesting([request(1, 4, "a", beside)]));
        w.work(90, hog);
        assert_eq!(places(&w.pull(am).grants.containers), [&*old.node.id.host; 3].join(" "));
        assert!(hog[0].lost.iter().all(|lost| lost.id != db[0].id));
    }
}
