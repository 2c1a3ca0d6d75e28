//! A store that fails, or takes records only up to a size.

use crate::harness::*;

fn fail_store(w: &mut World) {
    w.handle(Event::StoreFailed { cause: "the disk is full".into() });
}

#[test]
fn while_the_store_fails_submissions_are_refused_and_nothing_is_acknowledged() {
    let mut w = World::durable(&[], 1);
    let mut am = w.start(job(1));
    let other = w.submit(job(2));
    w.hold_store();
    let submitting = w.send(user(OWNER), submit(job(3)));
    let killing = w.send(user(OWNER), kill(other));
    fail_store(&mut w);
    let refusal = |number| CallError::StoreUnavailable {
        id: application(number),
        cause: "the disk is full".into(),
    };
    assert_eq!(w.answer(submitting).unwrap().unwrap_err(), refusal(3));
    assert_eq!(w.call(submit(job(4))), Err(refusal(4)));
    assert!(!w.is_acknowledged(killing));

    // What needs no write carries on.
    assert_eq!((w.call(submit(job(1))), w.call(CheckAdmin)), (Ok(()), Ok(())));
    w.task(&mut am);

    w.release_store();
    assert!(w.is_acknowledged(killing));
    w.submit(job(4));
    for _ in 0..2 {
        assert!(w.call(GetApplication { id: application(3) }).is_err());
        w.restart(&[]);
    }
}

#[test]
fn a_repeat_of_an_acknowledged_submission_is_never_withdrawn() {
    let mut w = World::durable(&[], 1);
    w.hold_store();
    let first = w.send(user(OWNER), submit(job(1)));
    w.send(user(OWNER), kill(application(1)));
    let second = w.send(user(OWNER), submit(job(1)));
    w.confirm_write();
    assert!(w.is_acknowledged(first));
    fail_store(&mut w);
    w.release_store();
    assert!(w.is_acknowledged(second));
    assert_eq!(w.state(application(1)), ApplicationState::Killed);
}

#[test]
fn a_submission_too_large_to_store_is_refused() {
    let mut w = World::new(&[]);
    w.try_restart(&[], |recovery| recovery.most_record_bytes = Some(100_000)).unwrap();
    let with_context = |bytes| Submit { context: vec![0; bytes].into(), ..submit(job(1)) };
    let refusal = w.call(with_context(99_000)).unwrap_err().to_string();
    assert!(refusal.contains("too large to be stored") && refusal.contains("100000"), "{refusal}");
    assert_eq!(w.call(with_context(90_000)), Ok(()));
}

#[test]
fn huge_diagnostics_are_cut_to_fit_and_keep_their_end() {
    let pairs = &[("yarn.app.attempt.diagnostics.limit.kc", "30000")];
    let mut w = World::durable(pairs, 1);
    w.try_restart(pairs, |recovery| recovery.most_record_bytes = Some(1 << 20)).unwrap();
    w.resync_all();
    let am = w.start(job(1));
    let diagnostics = "é".repeat(10 << 20) + "the cause";
    w.call_as(am.caller(), FinishMaster { diagnostics, ..finish(FinalStatus::Failed) }).unwrap();
    let texts = w.stored().into_iter().filter_map(|record| match record {
        Record::Application(record) => Some(record.diagnostics),
        Record::Attempt(record) => Some(record.diagnostics),
        _ => None,
    });
    let fit = texts
        .filter(|text| (1_000_000..1 << 20).contains(&text.len()) && text.ends_with("the cause"));
    assert_eq!(fit.count(), 2);
}

#[test]
fn the_store_can_keep_fewer_ended_applications_than_memory() {
    let pairs = &[
        ("yarn.resourcemanager.recovery.enabled", "true"),
        ("yarn.resourcemanager.max-completed-applications", "2"),
        ("yarn.resourcemanager.state-store.max-completed-applications", "1"),
    ];
    let mut w = World::durable(pairs, 0);
    let known = |w: &mut World| {
        [1, 2, 3].map(|number| w.call(GetApplication { id: application(number) }).is_ok())
    };
    for number in 1..=3 {
        let id = w.submit(job(number));
        w.kill(id);
    }
    assert_eq!(known(&mut w), [false, true, true]);
    w.restart(pairs);
    assert_eq!(known(&mut w), [false, false, true]);
}
