//! Signals to containers, and attempts that are failed by hand.

use crate::harness::*;

const GUARDED: Pairs =
    &[("yarn.acl.enable", "true"), ("yarn.admin.acl", "root"), ("root.acl_administer_queue", " ")];

#[test]
fn a_signal_goes_to_the_containers_node_once() {
    let (mut w, mut am) = World::with_am(GUARDED, 1);
    let task = w.task(&mut am);
    let call = SignalContainer { id: task.id, signal: Signal::ThreadDump };
    assert!(matches!(w.call_as(user("eve"), call.clone()), Err(CallError::AccessDenied(_))));
    w.call(call.clone()).unwrap();
    w.register("n1");
    assert_eq!(w.beat("n1").news.unwrap().signals, [(task.id, Signal::ThreadDump)]);
    assert_eq!(w.exit(&task, 0).news, None);
    assert!(matches!(w.call(call), Err(CallError::InvalidChange(_))));
}

#[test]
fn a_failed_attempt_counts_against_the_limit() {
    let mut w = World::with_nodes(GUARDED, 1, 8);
    let am = w.start(job(1));
    let fail = |number| FailAttempt { id: am.id().attempt(number) };
    assert!(matches!(w.call_as(user("eve"), fail(1)), Err(CallError::AccessDenied(_))));
    assert_eq!(w.call(fail(2)), Err(CallError::UnknownAttempt(fail(2).id)));
    w.call(fail(1)).unwrap();
    assert_eq!(w.stops, [am.container().id]);
    w.call(fail(1)).unwrap();
    assert_eq!(w.state(am.id()), ApplicationState::Accepted);
    w.call(fail(2)).unwrap();
    let report = w.report(am.id());
    assert_eq!(report.state, ApplicationState::Failed);
    assert!(report.diagnostics.contains("Attempt failed by user."));
}

#[test]
fn an_attempt_that_has_unregistered_cannot_be_failed() {
    let mut w = World::with_nodes(&[], 1, 8);
    let am = w.start(job(1));
    w.call_as(am.caller(), finish(FinalStatus::Succeeded)).unwrap();
    w.call(FailAttempt { id: am.attempt }).unwrap();
    assert_eq!((w.attempt_states(am.id()), w.stops.len()), (vec![AttemptState::Finishing], 0));
}
