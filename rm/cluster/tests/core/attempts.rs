//! Failed attempts, and what follows them.

use crate::harness::exit_status::*;
use crate::harness::*;

const LIMIT: &str = "yarn.resourcemanager.am.max-attempts";
const GLOBAL_LIMIT: &str = "yarn.resourcemanager.am.global.max-attempts";

/// How many AMs are started, up to ten, if each exits like this after a second.
fn attempts(pairs: Pairs, submission: Submission, exit_status: i32) -> usize {
    let mut w = World::with_nodes(pairs, 1, 8);
    let id = w.submit(submission);
    for count in 1..10 {
        let am = w.launch();
        w.pass(1000);
        w.exit(am.container(), exit_status);
        if w.launches.is_empty() {
            assert_eq!((w.state(id), w.used_gb("root")), (ApplicationState::Failed, 0));
            return count;
        }
    }
    10
}

#[test]
fn every_limit_on_attempts_holds() {
    let own = |limit| Submission { max_attempts: Some(limit), ..job(1) };
    assert_eq!(attempts(&[], job(1), 1), 2);
    assert_eq!(attempts(&[(LIMIT, "3")], job(1), 1), 3);
    assert_eq!(attempts(&[], own(1), 1), 1);
    assert_eq!(attempts(&[], own(5), 1), 2);
    assert_eq!(attempts(&[(GLOBAL_LIMIT, "4")], own(5), 1), 4);
    assert_eq!(attempts(&[(GLOBAL_LIMIT, "4")], job(1), 1), 2);
    assert_eq!(attempts(&[], own(1), PREEMPTED), 1);
}

#[test]
fn only_an_ams_own_failures_count() {
    for excused in [ABORTED, DISKS_FAILED, PREEMPTED, KILLED_BY_RESOURCE_MANAGER] {
        assert_eq!(attempts(&[], job(1), excused), 10, "{excused}");
    }
    for counted in [0, EXCEEDED_PHYSICAL_MEMORY, KILLED_BY_AM, INVALID] {
        assert_eq!(attempts(&[], job(1), counted), 2, "{counted}");
    }
}

#[test]
fn failures_before_the_validity_interval_do_not_count() {
    let within = |ms| Submission { failure_window_ms: Some(ms), ..job(1) };
    assert_eq!(attempts(&[], within(900), 1), 10);
    assert_eq!(attempts(&[], within(1100), 1), 2);
}

#[test]
fn endless_retries_keep_a_bounded_history() {
    let mut w = World::with_nodes(&[], 1, 8);
    let id = w.submit(job(1));
    for _ in 0..120 {
        let am = w.launch();
        w.exit(am.container(), PREEMPTED);
    }
    assert_eq!((w.attempt_states(id).len(), w.take_launch().attempt.number), (100, 121));
}

#[test]
fn an_exit_without_unregistering_ends_the_attempt_and_its_containers() {
    let mut w = World::with_nodes(&[], 1, 8);
    let mut am = w.start(job(1));
    let task = w.task(&mut am);
    let orders = Orders {
        kill_containers: vec![task.id],
        forget_containers: vec![am.container().id],
        finish_applications: vec![],
        news: None,
    };
    assert_eq!(w.exit(am.container(), 0), orders);
    assert_eq!(w.state(am.id()), ApplicationState::Accepted);
    assert_eq!(w.register_am(&am).unwrap_err(), CallError::MasterTooLate(am.attempt));
    let mut next = w.launch();
    assert_eq!(next.container().id, am.id().attempt(2).container(1));
    assert_eq!(ids(&w.register_am(&next).unwrap().kept), []);
    assert_eq!(exits(&w.pull(&mut next)), []);
}

#[test]
fn a_failed_launch_counts_and_its_cause_is_shown() {
    let mut w = World::with_nodes(&[], 1, 8);
    let id = w.submit(job(1));
    for _ in 0..2 {
        let am = w.take_launch();
        w.answer_launch(&am, Err("no route"));
    }
    let report = w.report(id);
    assert_eq!(report.state, ApplicationState::Failed);
    assert!(
        report.diagnostics.contains("failed 2 times") && report.diagnostics.contains("no route")
    );
}

#[test]
fn a_launch_is_given_up_when_its_container_is_gone() {
    let ways: [fn(&mut World); 2] = [|w| w.unregister("n1"), |w| w.pass(PAST_EXPIRY_MS)];
    for lose_container in ways {
        let mut w = World::with_nodes(&[CONTAINER_EXPIRY_6S], 1, 8);
        let id = w.submit(job(1));
        let am = w.take_launch();
        lose_container(&mut w);
        assert_eq!(w.stops, [am.container().id]);
        w.answer_launch(&am, Ok(()));
        assert_eq!(w.attempt_states(id), [AttemptState::Failed, AttemptState::Scheduled]);
    }
}

#[test]
fn a_silent_am_is_stopped_and_only_a_managed_one_is_retried() {
    let mut w = World::with_nodes(&[AM_EXPIRY_6S, ANY_NUMBER_OF_AMS], 1, 8);
    let never_registers = w.submit(job(1));
    let stopped = w.launch().container().id;
    let (outside, mut busy) = (w.start(unmanaged(2)), w.start(job(3)));
    for _ in 0..3 {
        w.pass(3000);
        w.pull(&mut busy);
    }
    assert_eq!(w.stops, [stopped]);
    assert_eq!(w.attempt_states(never_registers), [AttemptState::Failed, AttemptState::Scheduled]);
    assert_eq!(w.state(outside.id()), ApplicationState::Failed);
}

#[test]
fn the_next_attempt_gets_the_running_containers_and_the_unseen_completions() {
    let mut w = World::with_nodes(&[], 1, 8);
    let mut am = w.start(Submission { keeps_containers: true, ..job(1) });
    let (kept, ended) = (w.task(&mut am), w.task(&mut am));
    w.exit(&ended, 5);
    let unstarted = w.ask(&mut am, [anywhere(1)]).remove(0);
    assert_eq!(w.exit(am.container(), 1).kill_containers, [unstarted.id]);
    let mut next = w.launch();
    let registered = w.register_am(&next).unwrap();
    assert_eq!((ids(&registered.kept), registered.kept.new_nodes.len()), (vec![kept.id], 1));
    assert_eq!(exits(&w.pull(&mut next)), [(ended.id, 5), (unstarted.id, ABORTED)]);
    assert_eq!(
        w.exit(next.container(), 1).kill_containers,
        [kept.id],
        "no attempt follows the last"
    );
}

#[test]
fn a_retry_avoids_the_node_that_failed_unless_too_few_are_left() {
    let blacklisting =
        [("yarn.resourcemanager.am-scheduling.node-blacklisting-enabled", "true"), AT_HEARTBEATS];
    for (pairs, nodes, exit_status, avoids) in [
        (&blacklisting[..], 10, 1, true),
        (&blacklisting[..], 10, EXCEEDED_PHYSICAL_MEMORY, false),
        (&blacklisting[..], 4, 1, false),
        (&[AT_HEARTBEATS], 10, 1, false),
    ] {
        let mut w = World::with_nodes(pairs, nodes, 8);
        w.submit(job(1));
        w.beat("n1");
        let am = w.launch();
        w.exit(am.container(), exit_status);
        w.beat("n1");
        w.beat("n2");
        assert_eq!(w.take_launch().container().node.id.host, if avoids { "n2" } else { "n1" });
    }
}
