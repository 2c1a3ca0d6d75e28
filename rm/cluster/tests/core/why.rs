//! The reason for a wait, as an application's diagnostics give it.

use crate::harness::*;

#[track_caller]
fn assert_says(w: &mut World, id: ApplicationId, parts: &[&str]) {
    let text = w.report(id).diagnostics;
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

/// Two nodes of 8 GB, and an application that has been given what it can get of `ask`.
fn asked(pairs: Pairs, ask: Ask) -> (World, Am) {
    let mut w = World::with_nodes(pairs, 2, 8);
    let mut am = w.start(unmanaged(1));
    w.allocate(&mut am, asking([ask]));
    w.rounds(20);
    w.pull(&mut am);
    (w, am)
}

fn fair(allocations: &str) -> [(&str, &str); 3] {
    let as_submitted = ("yarn.scheduler.fair.user-as-default-queue", "false");
    [FAIR, as_submitted, (ALLOCATIONS, allocations)]
}

#[test]
fn an_application_that_has_all_it_wants_has_no_reason() {
    let (mut w, am) = asked(&[], anywhere(3));
    assert_eq!(&*w.report(am.id()).diagnostics, "");
}

#[test]
fn an_am_waits_for_nodes() {
    let mut w = World::new(&[]);
    let id = w.submit(job(1));
    assert_says(&mut w, id, &["The application waits", "no usable node"]);
}

#[test]
fn the_limit_on_ams_comes_with_its_numbers_and_key() {
    let mut w = World::with_nodes(&[], 1, 8);
    w.start(job(1));
    let id = w.submit(job(2));
    assert_says(&mut w, id, &["the queue's AMs use", "1024", "maximum-am-resource-percent"]);
}

#[test]
fn a_users_limit_comes_with_its_numbers_and_key() {
    let (mut w, am) = asked(TWO_QUEUES, anywhere(20));
    let key = "yarn.scheduler.capacity.root.default.user-limit-factor";
    assert_says(&mut w, am.id(), &["The request for 11 x", "9216", "8192", key]);
}

#[test]
fn a_queues_maximum_comes_with_its_numbers_and_key() {
    let capped =
        [("root.default.maximum-capacity", "75"), ("root.default.user-limit-factor", "-1")];
    let (mut w, am) = asked(&[TWO_QUEUES, &capped].concat(), anywhere(20));
    let key = "yarn.scheduler.capacity.root.default.maximum-capacity";
    assert_says(&mut w, am.id(), &["The request for 8 x", "12288", key]);

    let file = "<queue name='default'><maxResources>4096 mb, 8 vcores</maxResources></queue>";
    let (mut w, am) = asked(&fair(file), anywhere(20));
    assert_says(&mut w, am.id(), &["root.default", "4096", "maxResources"]);
}

#[test]
fn a_limit_on_running_applications_is_named() {
    let mut w =
        World::with_nodes(&[ANY_NUMBER_OF_AMS, ("root.default.max-parallel-apps", "1")], 1, 8);
    w.start(job(1));
    let id = w.submit(job(2));
    assert_says(&mut w, id, &["limit of 1 application", "max-parallel-apps"]);

    let file = "<queue name='default'><maxRunningApps>1</maxRunningApps></queue>";
    let mut w = World::with_nodes(&fair(file), 1, 8);
    w.submit(job(1));
    let id = w.submit(job(2));
    assert_says(&mut w, id, &["limit of 1 application", "maxRunningApps"]);
}

#[test]
fn a_full_cluster_is_named_under_every_policy() {
    for pairs in [&[][..], &fair("<queue name='default'/>"), &[FIFO]] {
        let (mut w, am) = asked(pairs, anywhere(20));
        assert_says(&mut w, am.id(), &["The request for 4 x", "the cluster is full"]);
    }
}

#[test]
fn a_request_larger_than_every_node_can_never_fit() {
    let (mut w, mut am) = asked(&[], anywhere(0));
    w.join(Node::new("n3", 4));
    w.unregister("n1");
    w.unregister("n2");
    w.allocate(&mut am, asking([sized(Resource::new(6144, 1), 1)]));
    assert_says(&mut w, am.id(), &["can never fit", "4096"]);
}

#[test]
fn a_blacklist_and_strict_locality_are_named() {
    let (mut w, mut am) = asked(&[], anywhere(0));
    let blacklist_additions = vec!["n1".into(), "n2".into()];
    w.allocate(&mut am, Allocate { blacklist_additions, ..asking([anywhere(1)]) });
    assert_says(&mut w, am.id(), &["blacklist"]);

    let (mut w, mut am) = asked(&[], anywhere(0));
    w.allocate(&mut am, asking([at("n9", 1), strict(anywhere(1))]));
    assert_says(&mut w, am.id(), &["insists on hosts or racks"]);
}
