//! The checks at a node's port, which both modes share.

use hadoop_proto::yarn::{ContainerTokenIdentifierProto, NodeIdProto};

use crate::scripted::{Tracker, container_id, key, sign};
use crate::support::{NodeClient, shell};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, String>, parts: &[&str]) {
    let refusal = outcome.err().expect("a refusal");
    assert!(parts.iter().all(|part| refusal.contains(part)), "{refusal}");
}

#[test]
fn a_container_starts_once_and_only_with_a_good_token() {
    let (tracker, cluster) = Tracker::with_node();
    let client = tracker.client(1, 1).unwrap();
    let start = |change: fn(&mut ContainerTokenIdentifierProto)| {
        let mut grant = tracker.grant(1, 1);
        change(&mut grant);
        client.start(&sign(&grant), shell("true"))
    };
    let outcome = start(|grant| grant.master_key_id = Some(9));
    assert_refused(outcome, &["call", "InvalidToken", "unknown key"]);
    let outcome = start(|grant| grant.nm_host_addr = Some("127.0.0.1:1".into()));
    assert_refused(outcome, &["call", "InvalidToken", "is for 127.0.0.1:1"]);
    let outcome = start(|grant| grant.container_id = None);
    assert_refused(outcome, &["call", "InvalidToken", "unreadable"]);
    let outcome = start(|grant| grant.expiry_time_stamp = Some(i64::MIN));
    assert_refused(outcome, &["listed", "YarnException", "expired"]);
    let outcome = start(|grant| grant.rm_identifier = Some(1));
    assert_refused(outcome, &["listed", "InvalidContainerException"]);
    let outcome = start(|grant| grant.container_id = Some(container_id(2, 1)));
    assert_refused(outcome, &["listed", "does not belong"]);
    let mut altered = sign(&tracker.grant(1, 1));
    altered.identifier = sign(&tracker.grant(1, 2)).identifier;
    assert_refused(client.start(&altered, shell("true")), &["call", "signature"]);

    start(|_| {}).unwrap();
    assert_refused(start(|_| {}), &["listed", "started before"]);
    let stats = cluster.stats();
    assert_eq!((stats.containers_started, stats.containers_refused), (1, 8));

    let (other, id) = (tracker.client(2, 1).unwrap(), container_id(1, 1));
    assert_refused(other.stop(id), &["does not belong"]);
    assert_refused(other.status(id), &["does not belong"]);
    assert_refused(client.stop(container_id(1, 5)), &["is not handled by"]);
    assert_eq!(cluster.stats().containers_running, 1);
}

#[test]
fn a_second_start_is_refused_after_the_node_has_forgotten_the_container() {
    let (mut tracker, _cluster) = Tracker::with_node();
    let (client, id) = (tracker.client(1, 1).unwrap(), container_id(1, 1));
    let token = sign(&tracker.grant(1, 1));
    client.start(&token, shell("true")).unwrap();
    client.stop(id).unwrap();
    (tracker.heartbeat()).answer(|reply| reply.containers_to_be_removed_from_nm.push(id));
    let _next = tracker.heartbeat();
    assert_refused(client.status(id), &["is not handled by"]);
    assert_refused(client.start(&token, shell("true")), &["started before"]);
}

#[test]
fn only_an_nm_token_for_this_node_opens_its_port() {
    let (tracker, _cluster) = Tracker::with_node();
    let connect = |token| NodeClient::connect(&tracker.node, token).map_err(|e| e.to_string());
    let elsewhere = tracker.nm_token(1, 1, &NodeIdProto::new("127.0.0.1", 1));
    assert_refused(connect(elsewhere), &["InvalidToken", "is for 127.0.0.1:1"]);
    assert_refused(tracker.client(1, 9), &["InvalidToken", "unknown key"]);
    let mut guessed = tracker.nm_token(1, 1, &tracker.node);
    guessed.password = vec![0; 20].into();
    assert_refused(connect(guessed), &["SaslException"]);
}

#[test]
fn the_previous_key_stays_good_and_so_does_that_of_a_running_attempt() {
    let (mut tracker, _cluster) = Tracker::with_node();
    let start = |tracker: &Tracker, number, key_id| {
        let mut grant = tracker.grant(1, number);
        grant.master_key_id = Some(key_id);
        tracker.client(1, 1)?.start(&sign(&grant), shell("true"))
    };
    let mut heartbeat = tracker.heartbeat();
    for (offered, number, oldest_good) in [(2, 1, 1), (2, 2, 1), (3, 3, 2)] {
        heartbeat.answer(|reply| {
            reply.container_token_master_key = Some(key(offered));
            reply.nm_token_master_key = Some(key(offered));
        });
        heartbeat = tracker.heartbeat();
        let request = &heartbeat.request;
        assert_eq!(request.last_known_nm_token_master_key, Some(key(offered)));
        assert_eq!(request.last_known_container_token_master_key, Some(key(offered)));
        start(&tracker, number, oldest_good).unwrap();
    }
    assert_refused(start(&tracker, 4, 1), &["the token of container", "unknown key"]);
    assert_refused(tracker.client(2, 1), &["NM token", "unknown key"]);
}
