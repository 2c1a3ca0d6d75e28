//! The ask table, and what `allocate` brings back.

use crate::harness::*;

/// `n1` and `n2` in `/r1`, `n3` and `n4` in `/r2`, and grants only at heartbeats.
fn two_racks() -> (World, Am) {
    let pairs = [
        AT_HEARTBEATS,
        ("yarn.scheduler.capacity.node-locality-delay", "2"),
        ("yarn.scheduler.capacity.rack-locality-additional-delay", "1"),
    ];
    let (mut w, am) = World::with_am(&pairs, 2);
    for host in ["n3", "n4"] {
        w.join(Node { rack: "/r2", ..Node::new(host, 8) });
    }
    (w, am)
}

/// Which of the host's heartbeats brings a grant, if one of the next ten does.
fn beats_until_granted(w: &mut World, am: &mut Am, host: &str) -> Option<u32> {
    (1..=10).find(|_| {
        w.beat(host);
        hosts(&w.pull(am).grants) == [host]
    })
}

#[test]
fn an_ask_replaces_its_row_and_leaves_the_others() {
    let (mut w, mut am) = two_racks();
    let other = Ask { key: AskKey { priority: 2, request_id: 0 }, ..anywhere(2) };
    w.ask(&mut am, [anywhere(5), other]);
    w.ask(&mut am, [sized(Resource::new(1500, 3), 3)]);
    assert_eq!(w.queue("root").usage.pending, Resource::new(3 * 2048 + 2 * 1024, 5));
    w.ask(&mut am, [anywhere(0)]);
    assert_eq!(w.pending(), 2);
}

#[test]
fn asks_are_served_by_priority_and_then_by_request_id() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let keys =
        [(2, 0), (1, 7), (1, -1)].map(|(priority, request_id)| AskKey { priority, request_id });
    let granted = w.ask(&mut am, keys.map(|key| Ask { key, ..anywhere(1) }));
    assert!(granted.iter().map(|grant| grant.key).eq(keys.into_iter().rev()));
}

#[test]
fn an_ask_waits_longer_the_further_it_must_go() {
    for (host, beats) in [("n1", 1), ("n2", 3), ("n3", 4)] {
        let (mut w, mut am) = two_racks();
        w.ask(&mut am, [at("n1", 1), at("/r1", 1), anywhere(1)]);
        assert_eq!(beats_until_granted(&mut w, &mut am, host), Some(beats), "{host}");
        w.rounds(5);
        assert_eq!((w.used_gb("root"), w.pending()), (1, 0), "the rows describe one container");
    }
}

#[test]
fn locality_that_is_not_relaxed_holds_for_ever() {
    for (rack, refused, taken) in [(strict(at("/r1", 1)), "n2", "n1"), (at("/r1", 1), "n3", "n2")] {
        let (mut w, mut am) = two_racks();
        w.ask(&mut am, [at("n1", 1), rack, strict(anywhere(1))]);
        assert_eq!(beats_until_granted(&mut w, &mut am, refused), None);
        assert!(beats_until_granted(&mut w, &mut am, taken).is_some());
    }
}

#[test]
fn a_blacklisted_host_or_rack_gets_nothing_until_it_is_removed() {
    let (mut w, mut am) = two_racks();
    w.allocate(
        &mut am,
        Allocate { blacklist_additions: vec!["n1".into(), "/r2".into()], ..asking([anywhere(9)]) },
    );
    w.rounds(1);
    let reply = w.allocate(
        &mut am,
        Allocate { blacklist_removals: vec!["/r2".into()], ..Allocate::default() },
    );
    assert_eq!(hosts(&reply.grants), ["n2"]);
    w.rounds(1);
    assert_eq!(hosts(&w.pull(&mut am).grants), ["n2", "n3", "n4"]);
}

#[test]
fn a_container_lost_before_the_pull_is_asked_for_again() {
    let (mut w, mut am) = two_racks();
    w.ask(&mut am, [at("/r1", 1), strict(anywhere(1))]);
    (0..3).for_each(|_| drop(w.beat("n1")));
    assert_eq!(w.pending(), 0);
    w.unregister("n1");
    let reply = w.pull(&mut am);
    assert_eq!((ids(&reply.grants), exits(&reply), w.pending()), (vec![], vec![], 1));
    assert_eq!(beats_until_granted(&mut w, &mut am, "n3"), None);
    assert!(beats_until_granted(&mut w, &mut am, "n2").is_some());
    w.unregister("n2");
    assert_eq!(w.pending(), 0, "after the pull it is for the AM to ask again");
}

#[test]
fn a_bad_call_changes_nothing() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let with = |ask| asking([anywhere(1), ask]);
    let foreign = application(2).attempt(1).container(1);
    let mut refusal = |call| w.try_allocate(&mut am, call).unwrap_err();
    for size in [
        Resource::new(8193, 1),
        Resource::new(1, 5),
        Resource::new(-1, 1),
        Resource::new(i64::MAX, 1),
    ] {
        assert!(matches!(refusal(with(sized(size, 1))), CallError::InvalidAsk(_)));
    }
    assert_eq!(
        refusal(with(Ask { label: Some("x".into()), ..anywhere(1) })),
        CallError::InvalidLabel("it has the label \"x\", but node labels are not enabled".into())
    );
    assert_eq!(
        refusal(Allocate { blacklist_additions: vec!["*".into()], ..with(anywhere(1)) }),
        CallError::InvalidBlacklist
    );
    assert!(matches!(
        refusal(Allocate { releases: vec![foreign], ..with(anywhere(1)) }),
        CallError::InvalidRelease { .. }
    ));
    assert_eq!((w.pending(), w.used_gb("root"), w.pull(&mut am).response_id), (0, 0, 1));
}

#[test]
fn a_repeated_allocate_gets_the_same_reply_and_is_not_applied() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let first = w.allocate(&mut am, asking([anywhere(2)]));
    w.pass(1000);
    am.response_id = 0;
    let again = w.allocate(&mut am, asking([anywhere(5)]));
    assert_eq!(format!("{again:?}"), format!("{first:?}"));
    assert_eq!((w.used_gb("root"), w.pending()), (2, 0));
    am.response_id = 7;
    let error = w.try_allocate(&mut am, Allocate::default()).unwrap_err();
    assert_eq!(error, CallError::WrongResponseId { attempt: am.attempt, expected: 1, received: 7 });
}

#[test]
fn an_nm_token_comes_with_a_nodes_first_container_and_after_it_registers_again() {
    let mut w = World::with_nodes(&[], 1, 8);
    let mut am = w.start(job(1));
    let mut tokens =
        |w: &mut World| w.allocate(&mut am, asking([anywhere(2)])).grants.new_nodes.len();
    assert_eq!([tokens(&mut w), tokens(&mut w)], [1, 0]);
    w.register("n1");
    assert_eq!(tokens(&mut w), 1);
}

#[test]
fn an_am_hears_once_of_a_nodes_latest_state() {
    let (mut w, mut am) = World::with_am(&[], 3);
    w.node("n1").is_healthy = false;
    w.node("n2").is_healthy = false;
    w.rounds(1);
    w.unregister("n1");
    let reply = w.pull(&mut am);
    let updates: Vec<_> =
        reply.updated_nodes.iter().map(|node| (&*node.address.id.host, node.state)).collect();
    assert_eq!(updates, [("n2", NodeState::Unhealthy), ("n1", NodeState::Shutdown)]);
    assert!(w.pull(&mut am).updated_nodes.is_empty());
}

#[test]
fn a_container_expires_if_it_is_pulled_and_never_started() {
    let (mut w, mut am) = World::with_am(&[CONTAINER_EXPIRY_6S, AT_HEARTBEATS], 1);
    w.ask(&mut am, [anywhere(2)]);
    w.rounds(2);
    w.pass(PAST_EXPIRY_MS);
    let [used, unused] = w.pull(&mut am).grants.containers.clone().try_into().unwrap();
    w.run(&used);
    w.pass(PAST_EXPIRY_MS);
    assert_eq!(exits(&w.pull(&mut am)), [(unused.id, exit_status::ABORTED)]);
    assert_eq!(w.beat("n1").kill_containers, [unused.id]);
}
