//! Gangs of SchedulingRequests.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::*;

const HANDLER: &str = "yarn.resourcemanager.placement-constraints.handler";

fn policies() -> Vec<Policy> {
    [both(&[(HANDLER, "scheduler")]), both(&[(HANDLER, "placement-processor")])].concat()
}

fn counted(scope: Scope, tag: &str, least: u32, most: u32) -> Constraint {
    let (namespace, tags) = (Namespace::Own, [tag.into()].into());
    Constraint::Cardinality(Cardinality { scope, namespace, tags, least, most })
}

/// A request for each container, as DistributedShell makes them.
fn requests(
    ids: std::ops::Range<i64>,
    tag: &str,
    constraint: &Constraint,
) -> Vec<SchedulingRequest> {
    let request = |request_id| SchedulingRequest {
        key: AskKey { priority: 1, request_id },
        size: gb(2),
        count: 1,
        tags: Arc::new([tag.into()].into()),
        constraint: constraint.clone(),
        encoded: [].into(),
    };
    ids.map(request).collect()
}

/// Starts a gang, of which nothing is handed over yet.
fn asked(w: &mut World, requests: Vec<SchedulingRequest>) -> Am {
    let mut am = w.start(tagged(unmanaged(2), "default", "gang"));
    let reply = w.allocate(&mut am, Allocate { requests, ..Allocate::default() });
    assert!(reply.grants.containers.is_empty());
    am
}

/// The hosts of the first containers that the AM is given within some seconds.
fn hosts_within(w: &mut World, am: &mut Am, secs: u64, jobs: &mut [Job]) -> Vec<String> {
    for _ in 0..secs {
        w.work(1, jobs);
        let reply = w.pull(am);
        assert!(reply.rejected.is_empty());
        if !reply.grants.containers.is_empty() {
            return hosts(&reply.grants).into_iter().map(String::from).collect();
        }
    }
    Vec::new()
}

#[test]
fn members_that_shun_each_other_gather_on_a_node_each() {
    for pairs in policies() {
        let mut w = World::with_nodes(&pairs, 4, 8);
        let mut jobs = [Job { task_secs: Some(3), ..w.job(1, "other", 100, 1) }];
        w.work(15, &mut jobs);
        let mut am = asked(&mut w, requests(0..4, "zk", &counted(Scope::Node, "zk", 0, 0)));
        let hosts = hosts_within(&mut w, &mut am, 20, &mut jobs);
        assert_eq!((hosts.len(), BTreeSet::from_iter(&hosts).len()), (4, 4));
    }
}

#[test]
fn nothing_is_held_for_constraints_that_the_nodes_cannot_meet() {
    for pairs in policies() {
        let mut w = World::with_nodes(&pairs, 4, 8);
        let mut am = asked(&mut w, requests(0..5, "zk", &counted(Scope::Node, "zk", 0, 0)));
        assert!(hosts_within(&mut w, &mut am, 12, &mut []).is_empty());
        assert_eq!((w.kept_gb(am.id()), w.held_nodes()), (0, 0));
        w.assert_says(am.id(), &["no room is held", "constraints", "take 4 of its 5"]);
    }
}

#[test]
fn members_that_want_one_rack_wait_for_the_rack_that_takes_them_all() {
    for pairs in policies() {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = [w.filler(1, "other", 14)];
        w.join(Node { rack: "/r2", ..Node::new("n3", 8) });
        let together = counted(Scope::Rack, "mpi", 1, u32::MAX);
        let mut am = asked(&mut w, requests(0..6, "mpi", &together));
        assert!(hosts_within(&mut w, &mut am, 5, &mut jobs).is_empty());
        w.assert_says(am.id(), &["it has the turn"]);
        w.shrink(&mut jobs[0], 14);
        let hosts = hosts_within(&mut w, &mut am, 3, &mut jobs);
        assert!(hosts.len() == 6 && !hosts.contains(&"n3".into()), "{hosts:?}");
    }
}

#[test]
fn members_may_want_to_be_near_those_of_a_later_request() {
    for pairs in policies() {
        let mut w = World::with_nodes(&pairs, 3, 8);
        let near = requests(0..2, "worker", &counted(Scope::Node, "master", 1, u32::MAX));
        let mut am = asked(&mut w, [near, requests(2..3, "master", &Constraint::NONE)].concat());
        assert_eq!(hosts_within(&mut w, &mut am, 3, &mut []), ["n1"; 3]);
    }
}

#[test]
fn the_processor_does_not_take_what_is_kept_for_a_gang() {
    let pairs = capacity(&[(HANDLER, "placement-processor")]);
    let mut w = World::with_nodes(&pairs, 2, 8);
    let mut jobs = vec![w.filler(1, "other", 16), w.gang(2, "default", 1, 8)];
    w.work(2, &mut jobs);
    let on_n2 = jobs[0].held.iter().filter(|it| it.node.id.host == "n2").take(4);
    on_n2.for_each(|it| w.node("n2").end(it.id, 0));
    w.beat("n2");
    let mut am = w.start(unmanaged(3));
    let requests = requests(0..1, "any", &Constraint::NONE);
    let reply = w.allocate(&mut am, Allocate { requests, ..Allocate::default() });
    assert!(reply.grants.containers.is_empty());
}
