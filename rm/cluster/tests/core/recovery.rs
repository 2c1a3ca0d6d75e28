//! Restarts: what carries on, and what the new core waits for.

use crate::harness::*;

/// Two nodes, with an AM on the first and its task on the second.
fn running(pairs: Pairs, submission: Submission) -> (World, Am, Grant) {
    let mut w = World::durable(pairs, 2);
    let am_asks = Some(vec![at("n1", 1), at("/r1", 1), anywhere(1)]);
    let mut am = w.start(Submission { am_asks, ..submission });
    let task = w.ask(&mut am, [at("n2", 1), at("/r1", 1), anywhere(1)]).remove(0);
    w.run(&task);
    assert_eq!([&am.container().node.id.host, &task.node.id.host], ["n1", "n2"]);
    (w, am, task)
}

/// Whether an ask is granted within one round of the registered nodes' heartbeats.
fn is_granting(w: &mut World, am: &mut Am) -> bool {
    let early = w.ask(am, [anywhere(1)]);
    w.beat("n1");
    early.len() + w.pull(am).grants.containers.len() > 0
}

#[test]
fn a_job_runs_through_a_restart_on_its_first_attempt() {
    let (mut w, mut am, task) = running(&[], job(1));
    let before = w.report(am.id());
    w.restart(&[]);
    assert_eq!(w.state(am.id()), ApplicationState::Accepted);
    assert!(
        w.call_as(Caller::ResourceManager, FindAmKey { attempt: am.attempt, key_id: am.key_id })
            .is_ok()
    );
    w.resync_all();
    assert!(w.rejoin(&mut am).kept.containers.is_empty());
    assert_eq!((w.beat("n1"), w.beat("n2")), Default::default());
    let after = w.report(am.id());
    assert_eq!(
        (after.state, after.start_ms, after.launch_ms),
        (ApplicationState::Running, before.start_ms, before.launch_ms)
    );
    assert_eq!(w.used_gb("default"), 2);

    assert_eq!(w.task(&mut am).id.epoch(), task.id.epoch() + 1);
    w.exit(&task, 0);
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, 0)]);
    w.call_as(am.caller(), finish(FinalStatus::Succeeded)).unwrap();
    w.exit(&am.container().clone(), 0);
    assert_eq!(w.attempt_states(am.id()), [AttemptState::Finished]);
    assert!(w.launches.is_empty());
    assert_eq!(w.beat("n2").finish_applications, [am.id()]);
}

#[test]
fn the_adopted_am_is_known_as_the_am() {
    let (mut w, am, task) = running(&[], job(1));
    w.restart(&[]);
    w.resync_all();
    w.exit(am.container(), 1);
    assert_eq!(w.take_launch().attempt, am.id().attempt(2));
    assert_eq!(w.beat("n2").kill_containers.first(), Some(&task.id));
}

#[test]
fn an_end_during_the_outage_reaches_the_am_once() {
    let (mut w, mut am, task) = running(&[], job(1));
    w.restart(&[]);
    w.node("n2").end(task.id, 7);
    w.resync_all();
    w.node("n2").end(task.id, 7);
    w.register("n2");
    w.rejoin(&mut am);
    w.rounds(1);
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, 7)]);
    w.pull(&mut am);
    assert_eq!(w.beat("n2").forget_containers, [task.id]);
}

#[test]
fn a_release_that_comes_before_the_node_is_remembered() {
    let (mut w, mut am, task) = running(&[], job(1));
    w.restart(&[]);
    w.rejoin(&mut am);
    assert_eq!(exits(&w.allocate(&mut am, releasing(task.id))), []);
    w.resync_all();
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, exit_status::ABORTED)]);
    assert_eq!(w.beat("n2").kill_containers.first(), Some(&task.id));
    w.exit(&task, exit_status::KILLED_BY_RESOURCE_MANAGER);
    assert_eq!((exits(&w.pull(&mut am)), w.used_gb("default")), (vec![], 1));
}

#[test]
fn scheduling_resumes_with_the_last_known_node() {
    let (mut w, mut am, _) = running(&[], job(1));
    // The second restart comes before any node is back.
    w.restart(&[]);
    w.restart(&[]);
    w.resync("n1");
    w.rejoin(&mut am);
    assert!(!is_granting(&mut w, &mut am));
    assert!(w.report(am.id()).diagnostics.contains("until the nodes are back"));
    w.resync("n2");
    assert!(is_granting(&mut w, &mut am));
}

#[test]
fn the_configured_wait_holds_if_a_node_stays_away_or_the_list_is_not_to_be_trusted() {
    let unchanged: fn(&mut Recovery) = |_| {};
    let no_list: fn(&mut Recovery) =
        |recovery| recovery.records.retain(|record| !matches!(record, Record::KnownNodes(_)));
    let another_was_active: fn(&mut Recovery) = |recovery| recovery.epoch += 1;
    for (change, back, joins_late) in [
        (unchanged, 1, false),
        (no_list, 2, false),
        (another_was_active, 2, false),
        (unchanged, 2, true),
    ] {
        let (mut w, mut am, _) = running(&[], job(1));
        if joins_late {
            w.join(Node::new("n3", 8));
        }
        w.try_restart(&[], change).unwrap();
        ["n1", "n2"][..back].iter().for_each(|host| w.resync(host));
        w.rejoin(&mut am);
        w.pass(9999);
        assert!(!is_granting(&mut w, &mut am));
        w.pass(1);
        assert!(is_granting(&mut w, &mut am));
    }
}

#[test]
fn the_list_of_nodes_is_written_seldom() {
    let mut w = World::durable(&[], 0);
    let before = w.records.len();
    (0..50).for_each(|i| w.join(Node::new(&format!("n{i}"), 8)));
    w.pass(60_000);
    assert_eq!(w.records.len() - before, 2);
}

#[test]
fn an_am_that_was_never_launched_is_replaced_at_once_even_with_one_attempt_allowed() {
    let mut w = World::durable(&[], 1);
    w.submit(Submission { max_attempts: Some(1), ..job(1) });
    w.restart(&[]);
    w.resync_all();
    w.rounds(1);
    assert_eq!(w.launch().attempt, application(1).attempt(2));
}

#[test]
fn an_am_that_went_with_its_node_or_ended_meanwhile_is_retried_within_the_limit() {
    for (limit, exits, state) in [
        (1, false, ApplicationState::Failed),
        (1, true, ApplicationState::Failed),
        (2, false, ApplicationState::Accepted),
        (2, true, ApplicationState::Accepted),
    ] {
        let (mut w, am, _) = running(&[], Submission { max_attempts: Some(limit), ..job(1) });
        w.restart(&[]);
        w.node("n1").running.clear();
        if exits {
            w.node("n1").end(am.container().id, 3);
        }
        w.resync_all();
        assert_eq!(w.state(am.id()), state);
        let first = w.call(GetAttempt { id: am.attempt }).unwrap().remove(0);
        assert_eq!(first.state, AttemptState::Failed);
        assert_eq!(first.diagnostics.contains("exitCode: 3"), exits);
    }
}

#[test]
fn an_am_that_never_returns_expires() {
    let (mut w, am, _) = running(&[AM_EXPIRY_6S], job(1));
    w.restart(&[AM_EXPIRY_6S]);
    w.resync_all();
    w.pass(PAST_EXPIRY_MS);
    assert_eq!(w.stops, [am.container().id]);
    assert_eq!(w.attempt_states(am.id())[0], AttemptState::Failed);
}

#[test]
fn earlier_failures_still_count() {
    let (mut w, first, _) = running(&[], job(1));
    w.exit(first.container(), 1);
    let second = w.launch();
    w.restart(&[]);
    w.resync_all();
    w.exit(second.container(), 1);
    assert_eq!(w.state(first.id()), ApplicationState::Failed);
}

#[test]
fn a_later_attempt_inherits_kept_containers() {
    let (mut w, first, task) = running(&[], Submission { keeps_containers: true, ..job(1) });
    w.restart(&[]);
    w.node("n1").end(first.container().id, 1);
    w.resync_all();
    w.rounds(1);
    let second = w.launch();
    assert_eq!(ids(&w.register_am(&second).unwrap().kept), [task.id]);
}

#[test]
fn an_unmanaged_am_carries_on() {
    let mut w = World::durable(&[], 1);
    let mut am = w.start(unmanaged(1));
    am.key_id = w
        .stored()
        .iter()
        .find_map(|record| match record {
            Record::AmRmKeys { current, .. } => Some(current.id),
            _ => None,
        })
        .unwrap();
    let task = w.task(&mut am);
    w.restart(&[]);
    w.resync_all();
    w.rejoin(&mut am);
    w.exit(&task, 0);
    let reply = w.pull(&mut am);
    assert_eq!((exits(&reply), reply.am_rm_key), (vec![(task.id, 0)], None));
}

#[test]
fn an_ending_that_was_half_stored_is_completed() {
    let finishes: fn(&mut World, &Am) =
        |w, am| _ = w.send(am.caller(), finish(FinalStatus::Succeeded));
    let is_killed: fn(&mut World, &Am) = |w, am| _ = w.send(user(OWNER), kill(am.id()));
    let fails: fn(&mut World, &Am) = |w, am| drop(w.exit(am.container(), 1));
    for (end, state, status) in [
        (finishes, ApplicationState::Finished, FinalStatus::Succeeded),
        (is_killed, ApplicationState::Killed, FinalStatus::Killed),
        (fails, ApplicationState::Failed, FinalStatus::Failed),
    ] {
        let (mut w, am, task) = running(&[], Submission { max_attempts: Some(1), ..job(1) });
        w.hold_store();
        end(&mut w, &am);
        w.confirm_write();
        for _ in 0..2 {
            w.restart(&[]);
            let report = w.report(am.id());
            assert_eq!((report.state, report.final_status), (state, status));
        }
        w.resync_all();
        let orders = w.beat("n2");
        assert_eq!(
            (orders.kill_containers, orders.finish_applications),
            (vec![task.id], vec![am.id()])
        );
    }
}

#[test]
fn the_room_of_a_container_that_nobody_holds_is_kept_until_the_order_to_kill_it() {
    let mut w = World::durable(&[ANY_NUMBER_OF_AMS], 0);
    let mut node = Node::new("n1", 1);
    node.running.insert(application(9).attempt(1).container(1));
    w.join(node);
    w.submit(job(1));
    assert!(w.launches.is_empty());
    assert_eq!(w.beat("n1").kill_containers.len(), 1);
    assert_eq!(w.launches.len(), 1);
}

#[test]
fn ended_applications_are_evicted_in_the_order_in_which_they_ended() {
    let mut w = World::durable(&[], 0);
    for number in [2, 1, 3] {
        let id = w.submit(job(number));
        w.pass(10);
        w.kill(id);
    }
    w.restart(&[("yarn.resourcemanager.max-completed-applications", "2")]);
    assert!(w.call(GetApplication { id: application(2) }).is_err());
    assert!(w.report(application(1)).diagnostics.contains("enough"));
    assert_eq!(
        w.stored().iter().filter(|record| matches!(record, Record::Application(_))).count(),
        2
    );
}

#[test]
fn lifetimes_and_usage_carry_on() {
    let (mut w, first, _) = running(&[], Submission { lifetime_ms: Some(20_000), ..job(1) });
    w.pass(10_000);
    w.exit(first.container(), 1);
    let used = w.report(first.id()).resource_seconds;
    w.restart(&[]);
    assert_eq!((w.report(first.id()).resource_seconds, used), (used, Resource::new(20_480, 20)));
    w.pass(10_000);
    assert_eq!(w.state(first.id()), ApplicationState::Killed);
}

#[test]
fn both_amrm_keys_outlast_a_restart() {
    let pairs = &[("yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs", "3600")];
    let mut w = World::durable(pairs, 1);
    w.pass(3_590_000);
    w.register("n1");
    let mut am = w.start(job(1));
    w.pass(20_000);
    let next = w.pull(&mut am).am_rm_key.unwrap();
    w.restart(pairs);
    for key_id in [am.key_id, next.id] {
        assert!(
            w.call_as(Caller::ResourceManager, FindAmKey { attempt: am.attempt, key_id }).is_ok()
        );
    }
    w.rejoin(&mut am);
    assert_eq!(w.pull(&mut am).am_rm_key, Some(next));
}

#[test]
fn labels_outlast_a_restart() {
    let mut w = World::durable(&[LABELS], 2);
    w.call(AddLabels { labels: vec![Label { name: "gpu".into(), is_exclusive: false }] }).unwrap();
    let node =
        |host: &str, port, label: &str| (NodeId { host: host.into(), port }, label.to_owned());
    let nodes = vec![node("n1", 0, "gpu"), node("n2", 0, "gpu"), node("n2", 8041, "")];
    w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: false }).unwrap();
    let before = (w.call(ListLabels).unwrap(), w.call(ListLabelledNodes).unwrap());
    w.restart(&[LABELS]);
    w.resync_all();
    assert_eq!((w.call(ListLabels).unwrap(), w.call(ListLabelledNodes).unwrap()), before);
    assert_eq!(before.1.len(), 3);
}

#[test]
fn without_work_preservation_a_new_attempt_starts_and_nothing_waits() {
    let (mut w, mut am, task) = running(&[], job(1));
    w.try_restart(&[], |recovery| recovery.is_work_preserving = false).unwrap();
    assert!(
        w.call_as(Caller::ResourceManager, FindAmKey { attempt: am.attempt, key_id: am.key_id })
            .is_ok()
    );
    let refusal = w.try_allocate(&mut am, Allocate::default()).unwrap_err();
    assert_eq!(refusal, CallError::AttemptOver(am.attempt));
    w.node("n1").end(am.container().id, exit_status::KILLED_BY_RESOURCE_MANAGER);
    w.resync("n1");
    assert_eq!(w.launch().attempt, am.id().attempt(2));
    w.resync("n2");
    assert_eq!(w.beat("n2").kill_containers, [task.id]);
}

#[test]
fn an_end_that_a_node_repeats_is_not_forgotten_before_the_am_has_seen_it() {
    for restarts in [true, false] {
        let (mut w, mut am, task) = running(&[], job(1));
        if restarts {
            w.restart(&[]);
            w.node("n2").end(task.id, 0);
            w.resync_all();
            w.rejoin(&mut am);
        } else {
            w.exit(&task, 0);
            w.node("n2").end(task.id, 0);
            w.register("n2");
        }
        assert_eq!(w.exit(&task, 0).forget_containers, []);
        assert_eq!(exits(&w.pull(&mut am)), [(task.id, 0)]);
        w.pull(&mut am);
        assert_eq!(w.beat("n2").forget_containers, [task.id]);
    }
}

#[test]
fn a_kept_container_whose_node_is_late_comes_with_the_next_allocation() {
    let (mut w, first, task) = running(&[], Submission { keeps_containers: true, ..job(1) });
    w.restart(&[]);
    w.node("n1").end(first.container().id, 1);
    w.resync("n1");
    w.pass(10_000);
    w.beat("n1");
    let mut second = w.launch();
    assert_eq!(ids(&w.register_am(&second).unwrap().kept), []);
    w.resync("n2");
    let kept = w.pull(&mut second).kept.clone().unwrap();
    assert_eq!((ids(&kept), &kept.new_nodes[..]), (vec![task.id], &[task.node][..]));
    assert!(w.pull(&mut second).kept.is_none());
}

#[test]
fn a_launch_that_a_restart_did_not_hear_of_is_noted_when_the_am_registers() {
    let mut w = World::durable(&[], 1);
    let id = w.submit(Submission { max_attempts: Some(1), ..job(1) });
    let mut am = w.take_launch();
    w.node("n1").running.insert(am.container().id);
    w.restart(&[]);
    w.resync_all();
    w.rejoin(&mut am);
    assert_eq!(w.report(id).launch_ms, w.now_ms);
    // So it is not taken for one that never ran.
    w.restart(&[]);
    w.node("n1").running.clear();
    w.resync_all();
    assert_eq!(w.state(id), ApplicationState::Failed);
}
