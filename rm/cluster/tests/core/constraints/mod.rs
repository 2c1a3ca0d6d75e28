//! SchedulingRequests. What stock does with each kind of constraint is in `tests/scenarios`; here is
//! what it lacks: other policies, early offers, groups, preemption, restarts and reasons.

mod groups;
mod processor;
mod random;
mod waiting;

use std::sync::Arc;

use crate::harness::*;

const KEY: &str = "yarn.resourcemanager.placement-constraints.handler";
const SCHEDULER: (&str, &str) = (KEY, "scheduler");
const PROCESSOR: (&str, &str) = (KEY, "placement-processor");
const AS_SUBMITTED: (&str, &str) = ("yarn.scheduler.fair.user-as-default-queue", "false");

/// Each policy, with and without early offers, and each under the processor.
fn everywhere() -> Vec<Vec<(&'static str, &'static str)>> {
    let policies: [Pairs; 3] = [&[], &[FAIR], &[FIFO]];
    let handlers: [Pairs; 3] = [&[SCHEDULER], &[SCHEDULER, AT_HEARTBEATS], &[PROCESSOR]];
    policies.iter().flat_map(|policy| handlers.map(|handler| [handler, policy].concat())).collect()
}

/// Nodes `n1`, `n2` and so on, each with its rack and its GB.
fn cluster(pairs: Pairs, nodes: &[(&'static str, i64)]) -> (World, Am) {
    let mut w = World::new(pairs);
    for (index, &(rack, gb)) in nodes.iter().enumerate() {
        w.join(Node { rack, ..Node::new(&format!("n{}", index + 1), gb) });
    }
    let am = w.start(unmanaged(1));
    (w, am)
}

fn tags(names: &[&str]) -> Tags {
    Arc::new(names.iter().map(|&name| name.to_owned()).collect())
}

fn between(scope: Scope, namespace: Namespace, tag: &str, least: u32, most: u32) -> Constraint {
    Constraint::Cardinality(Cardinality {
        scope,
        namespace,
        tags: [tag.into()].into(),
        least,
        most,
    })
}

fn near(scope: Scope, tag: &str) -> Constraint {
    between(scope, Namespace::Own, tag, 1, u32::MAX)
}

fn apart(scope: Scope, tag: &str) -> Constraint {
    between(scope, Namespace::Own, tag, 0, 0)
}

fn java(version: &str, is_negated: bool) -> Constraint {
    let (prefix, name) = (NodeAttribute::CENTRAL.into(), "java".into());
    Constraint::Attribute(AttributeTest {
        prefix,
        name,
        values: [version.into()].into(),
        is_negated,
    })
}

fn set_java(w: &mut World, host: &str, version: &str) {
    let (prefix, name) = (NodeAttribute::CENTRAL.into(), "java".into());
    let hosts = vec![(host.into(), vec![NodeAttribute { prefix, name, value: version.into() }])];
    let operation = AttributeOperation::Replace;
    w.call(MapAttributes { operation, hosts, fail_on_unknown_nodes: false }).unwrap();
}

/// For containers of 1 GB.
fn request(request_id: i64, count: i32, tag: &str, constraint: Constraint) -> SchedulingRequest {
    let (key, size) = (AskKey { priority: 1, request_id }, Resource::new(1024, 1));
    SchedulingRequest { key, size, count, tags: tags(&[tag]), constraint, encoded: Arc::default() }
}

fn requesting(requests: impl Into<Vec<SchedulingRequest>>) -> Allocate {
    Allocate { requests: requests.into(), ..Allocate::default() }
}

/// What a call brings, at once and in the next seconds. It is left running.
fn obtain(w: &mut World, am: &mut Am, call: Allocate) -> Vec<Grant> {
    let mut grants = w.allocate(am, call).grants.containers.clone();
    w.work(12, &mut []);
    grants.extend(w.pull(am).grants.containers.iter().cloned());
    grants.iter().for_each(|grant| w.run(grant));
    grants
}

/// The hosts, in order.
fn places(grants: &[Grant]) -> String {
    let mut hosts: Vec<_> = grants.iter().map(|grant| &*grant.node.id.host).collect();
    hosts.sort();
    hosts.join(" ")
}

fn place(w: &mut World, am: &mut Am, request: SchedulingRequest) -> String {
    places(&obtain(w, am, requesting([request])))
}

#[track_caller]
fn assert_says(w: &mut World, am: &Am, part: &str) {
    let text = w.report(am.id()).diagnostics;
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn constraints_hold_under_every_policy_pace_and_handler() {
    for pairs in everywhere() {
        let (w, am) = &mut cluster(&pairs, &[("/r1", 8), ("/r1", 8), ("/r2", 8)]);
        set_java(w, "n2", "21");
        assert_eq!(place(w, am, request(1, 4, "a", apart(Scope::Node, "a"))), "n1 n2 n3");
        assert_says(w, am, "do not meet its constraint notin,node,a.");
        assert_eq!(place(w, am, request(2, 1, "b", java("21", false))), "n2", "{pairs:?}");
        assert_eq!(place(w, am, request(3, 2, "c", near(Scope::Node, "b"))), "n2 n2");
        assert_eq!(place(w, am, request(4, 2, "d", apart(Scope::Rack, "b"))), "n3 n3");
        assert_eq!(w.node_report("n3").tags, [("a".into(), 1), ("d".into(), 2)]);
    }
}

#[test]
fn a_registered_constraint_binds_the_requests_with_its_tags() {
    let mut w = World::with_nodes(&[SCHEDULER], 3, 8);
    set_java(&mut w, "n1", "8");
    let mut am = Am::new(w.submit(unmanaged(1)).attempt(1));
    let constraints = [(tags(&["a"]), apart(Scope::Node, "a"))].into();
    w.call_as(am.caller(), RegisterMaster { constraints, ..Default::default() }).unwrap();
    assert_eq!(place(&mut w, &mut am, request(1, 3, "a", java("8", true))), "n2 n3");
    assert_eq!(place(&mut w, &mut am, request(2, 2, "b", java("8", false))), "n1 n1");
}

#[test]
fn a_released_containers_tags_count_until_its_node_has_the_order_to_kill_it() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 8), ("/r1", 8)]);
    let first = obtain(w, am, requesting([request(1, 1, "a", apart(Scope::Rack, "a"))])).remove(0);
    let again = requesting([request(2, 1, "a", apart(Scope::Rack, "a"))]);
    w.allocate(am, Allocate { releases: vec![first.id], ..again });
    w.beat(if first.node.id.host == "n1" { "n2" } else { "n1" });
    assert_eq!(w.pull(am).grants.containers, []);
    assert_eq!(w.beat(&first.node.id.host).kill_containers, [first.id]);
    assert_eq!(w.pull(am).grants.containers.len(), 1);
}

#[test]
fn a_container_that_is_lost_before_it_is_pulled_is_asked_for_again_with_its_wishes() {
    let (w, am) = &mut cluster(&[SCHEDULER, AT_HEARTBEATS], &[("/r1", 8), ("/r1", 8), ("/r1", 8)]);
    ["n1", "n3"].iter().for_each(|host| set_java(w, host, "8"));
    w.allocate(am, requesting([request(1, 1, "a", java("8", false))]));
    w.beat("n1");
    w.unregister("n1");
    let grants = obtain(w, am, Allocate::default());
    assert_eq!((places(&grants), &grants[0].tags), ("n3".into(), &Some(tags(&["a"]))));
}

#[test]
fn tags_and_attributes_come_back_from_a_restart() {
    let w = &mut World::durable(&[SCHEDULER], 3);
    set_java(w, "n3", "8");
    let am = &mut w.start(unmanaged(1));
    let both = Constraint::all_of([apart(Scope::Node, "a"), java("8", true)]);
    let first = obtain(w, am, requesting([request(1, 1, "a", both.clone())])).remove(0);
    w.restart(&[SCHEDULER]);
    for host in ["n1", "n2", "n3"] {
        let mut registration = w.node(host).registration();
        registration.running.iter_mut().for_each(|it| it.tags = first.tags.clone());
        w.call_as(Caller::Node, registration).unwrap();
        w.node(host).response_id = 0;
    }
    w.rejoin(am);
    let second = obtain(w, am, requesting([request(2, 2, "a", both)]));
    assert_eq!(places(&[second, vec![first.clone()]].concat()), "n1 n2");
    assert_eq!(
        w.call(GetContainer { id: first.id }).unwrap().rows[0].container.tags,
        Some(tags(&["a"]))
    );
}

#[test]
fn a_call_with_a_bad_request_changes_nothing() {
    let (w, am) = &mut cluster(&[SCHEDULER, AT_HEARTBEATS], &[("/r1", 8)]);
    let open = request(1, 2, "a", apart(Scope::Node, "a"));
    w.allocate(am, Allocate { asks: vec![anywhere(1)], ..requesting([open.clone()]) });
    let good = request(9, 1, "a", Constraint::NONE);
    let label = |name: &str| Constraint::Partition(name.into());
    let many = (10..50_010).map(|id| request(id, 1, "a", Constraint::NONE)).collect();
    for (bad, words) in [
        (vec![request(1, 2, "b", apart(Scope::Node, "a"))], "only its number"),
        (vec![request(9, 1, "b", Constraint::NONE)], "only its number"),
        (vec![SchedulingRequest { count: -1, ..open.clone() }], "negative"),
        (vec![request(0, 1, "a", Constraint::NONE)], "cannot both have priority 1 and id 0"),
        (vec![request(2, 1, "a", Constraint::all_of([label("x"), label("y")]))], "one partition"),
        (vec![request(2, 1, "a", label("x"))], "labels are not enabled"),
        (many, "50000 open requests"),
    ] {
        let call = requesting([vec![good.clone()], bad].concat());
        let error = w.try_allocate(am, call).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(w.pending(), 3);
    }
    assert!(w.try_allocate(am, asking([Ask { key: open.key, ..anywhere(0) }])).is_err());
    let other = request(1, 5, "b", Constraint::NONE);
    w.allocate(am, requesting([SchedulingRequest { count: 0, ..open }, other]));
    assert_eq!(w.pending(), 6);
}
