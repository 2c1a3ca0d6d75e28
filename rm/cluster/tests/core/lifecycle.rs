//! An application's way from submission to eviction.

use crate::harness::ApplicationState::*;
use crate::harness::*;

#[test]
fn the_answer_and_then_the_launch_wait_for_the_store() {
    let mut w = World::with_nodes(&[], 1, 8);
    w.hold_store();
    let calls = [(); 2].map(|()| w.send(user(OWNER), submit(job(1))));
    assert_eq!(calls.map(|call| w.is_acknowledged(call)), [false; 2]);
    assert_eq!((w.state(application(1)), w.used_gb("root")), (NewSaving, 0));
    w.confirm_write();
    assert_eq!(calls.map(|call| w.is_acknowledged(call)), [true; 2]);
    assert_eq!(w.attempt_states(application(1)), [AttemptState::AllocatedSaving]);
    assert!(w.launches.is_empty());
    w.confirm_write();
    assert_eq!(w.launches.len(), 1);
    assert_eq!(w.launches[0].context, "context");
}

#[test]
fn a_second_submission_of_an_id_changes_nothing() {
    let mut w = World::with_nodes(&[], 1, 8);
    let am = w.start(job(1));
    let writes = w.records.len();
    w.submit(Submission { name: "second".into(), ..job(1) });
    assert_eq!((&*w.report(am.id()).submission.name, w.records.len()), ("job", writes));
}

#[test]
fn a_bad_submission_is_refused_and_leaves_nothing() {
    let mut w = World::new(&[]);
    for asks in [vec![], vec![anywhere(1); 2], vec![sized(Resource::new(9000, 1), 1)]] {
        let refusal = w.call(submit(Submission { am_asks: Some(asks), ..job(1) }));
        assert!(matches!(refusal, Err(CallError::InvalidAsk(_))));
    }
    for tags in
        [(0..11).map(|i| i.to_string()).collect(), ["x".repeat(101)].into(), ["é".into()].into()]
    {
        assert!(matches!(
            w.call(submit(Submission { tags, ..job(1) })),
            Err(CallError::InvalidSubmission(_))
        ));
    }
    assert_eq!(w.call(kill(application(1))), Err(CallError::UnknownApplication(application(1))));
}

#[test]
fn an_am_may_register_before_its_launch_is_answered() {
    for result in [Ok(()), Err("timed out")] {
        let mut w = World::with_nodes(&[], 1, 8);
        let id = w.submit(job(1));
        let mut am = w.take_launch();
        assert_eq!(
            w.try_allocate(&mut am, Allocate::default()).unwrap_err(),
            CallError::NotRegistered(am.attempt)
        );
        assert_eq!(&*w.register_am(&am).unwrap().queue, "root.default");
        w.answer_launch(&am, result);
        assert_eq!((w.state(id), w.attempt_states(id)), (Running, vec![AttemptState::Running]));
        assert_eq!(w.register_am(&am).unwrap_err(), CallError::AlreadyRegistered(id));
    }
}

#[test]
fn finishing_waits_for_the_store_and_leaves_the_am_to_exit() {
    let mut w = World::with_nodes(&[], 1, 8);
    let mut am = w.start(job(1));
    w.ask(&mut am, [anywhere(100)]);
    w.hold_store();
    let call = w.send(am.caller(), finish(FinalStatus::Failed));
    assert_eq!((w.is_acknowledged(call), w.state(am.id()), w.pending()), (false, Running, 0));
    w.release_store();
    assert!(w.is_acknowledged(call));
    w.kill(am.id());
    let report = w.report(am.id());
    assert_eq!((report.state, report.final_status), (Finished, FinalStatus::Failed));
    assert_eq!(w.beat("n1"), Orders::default());
    assert_eq!(w.exit(am.container(), 0).finish_applications, [am.id()]);
    assert_eq!(w.attempt_states(am.id()), [AttemptState::Finished]);
    assert_eq!((w.used_gb("root"), w.stops.len()), (0, 0));
    assert_eq!(w.call_as(am.caller(), finish(FinalStatus::Succeeded)), Ok(()));
}

#[test]
fn an_am_that_does_not_exit_after_finishing_is_stopped() {
    let mut w = World::with_nodes(&[AM_EXPIRY_6S], 1, 8);
    let am = w.start(job(1));
    w.call_as(am.caller(), finish(FinalStatus::Succeeded)).unwrap();
    w.pass(PAST_EXPIRY_MS);
    assert_eq!(w.stops, [am.container().id]);
    assert_eq!(w.attempt_states(am.id()), [AttemptState::Finished]);
    assert_eq!((w.report(am.id()).final_status, w.used_gb("root")), (FinalStatus::Succeeded, 0));
}

#[test]
fn a_kill_works_in_every_state() {
    let id = application(1);
    let steps: [fn(&mut World); 6] = [
        |w| _ = w.send(user(OWNER), submit(job(1))),
        |w| w.confirm_write(),
        |w| {
            w.join(Node::new("n1", 8));
            w.beat("n1");
        },
        |w| w.confirm_write(),
        |w| w.answer_launch(&Am::of(&w.launches[0]), Ok(())),
        |w| drop(w.register_am(&Am::of(&w.launches[0])).unwrap()),
    ];
    for taken in 1..=steps.len() {
        let mut w = World::new(&[]);
        w.hold_store();
        steps[..taken].iter().for_each(|step| step(&mut w));
        let call = w.send(user("admin"), kill(id));
        assert!(!w.is_acknowledged(call) && w.state(id) < Finished, "step {taken}");
        w.release_store();
        assert!(w.is_acknowledged(call) && w.open_calls.is_empty());
        let report = w.report(id);
        assert_eq!((report.state, report.final_status), (Killed, FinalStatus::Killed));
        assert!(report.diagnostics.contains("killed by user admin"));
        let launched = usize::from(taken >= 4);
        assert_eq!((w.launches.len(), w.stops.len()), (launched, launched), "step {taken}");
        assert_eq!(w.queue("root").usage, Usage::default());
        assert_eq!(
            w.try_allocate(&mut Am::new(id.attempt(1)), Allocate::default()).unwrap_err(),
            CallError::AttemptOver(id.attempt(1))
        );
    }
}

#[test]
fn only_its_owner_gets_an_unmanaged_ams_key_and_only_until_it_registers() {
    let mut w = World::new(&[]);
    let id = w.submit(unmanaged(1));
    assert!(w.report(id).am_rm_key.is_some());
    assert_eq!(w.call_as(user("other"), GetApplication { id }).unwrap().am_rm_key, None);
    let am = Am::new(id.attempt(1));
    w.register_am(&am).unwrap();
    assert_eq!(w.report(id).am_rm_key, None);
    w.call_as(am.caller(), finish(FinalStatus::Succeeded)).unwrap();
    assert_eq!(w.attempt_states(id), [AttemptState::Finished]);
}

#[test]
fn an_application_is_killed_when_its_lifetime_is_over() {
    let mut w = World::new(&[]);
    let id = w.submit(Submission { lifetime_ms: Some(5000), ..job(1) });
    w.pass(4000);
    assert_eq!(w.report(id).deadline, Some((START_MS + 5000, 1)));
    w.pass(1000);
    assert_eq!(w.state(id), Killed);
}

#[test]
fn the_first_to_end_is_the_first_to_be_evicted() {
    for kept in 0..3 {
        let mut w =
            World::new(&[("yarn.resourcemanager.max-completed-applications", &kept.to_string())]);
        let ids =
            [1, 2, 3].map(|number| w.submit(Submission { lifetime_ms: Some(2000), ..job(number) }));
        let ending = [ids[2], ids[0], ids[1]];
        ending.iter().for_each(|&id| w.kill(id));
        w.pass(3000);
        let removed = w.records.iter().filter_map(|record| match record {
            Record::RemoveApplication(id) => Some(*id),
            _ => None,
        });
        assert_eq!(removed.collect::<Vec<_>>(), ending[..3 - kept]);
        assert_eq!(w.call(ListApplications::default()).unwrap().rows.len(), kept);
    }
}

#[test]
fn a_call_from_the_wrong_kind_of_caller_is_refused() {
    let (mut w, am) = World::with_am(&[], 1);
    let find_key = || FindAmKey { attempt: am.attempt, key_id: am.key_id }.into();
    let calls: [(Caller, Request); 8] = [
        (user(OWNER), Allocate::default().into()),
        (user(OWNER), finish(FinalStatus::Failed).into()),
        (user(OWNER), find_key()),
        (user("other"), submit(job(2)).into()),
        (am.caller(), kill(am.id()).into()),
        (am.caller(), find_key()),
        (am.caller(), w.node("n1").heartbeat().into()),
        (Caller::ResourceManager, CountNodes.into()),
    ];
    for (caller, request) in calls {
        let call = w.send(caller, request);
        assert_eq!(w.answer(call).unwrap().unwrap_err(), CallError::NotAuthorized);
    }
}
