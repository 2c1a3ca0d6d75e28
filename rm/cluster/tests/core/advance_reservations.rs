//! Advance reservations: the calls, and the room that their applications get.

use crate::harness::*;

const ON: (&str, &str) = ("yarn.resourcemanager.reservation-system.enable", "true");
const RESERVABLE: (&str, &str) = ("root.other.reservable", "true");
const NO_USER_LIMIT: (&str, &str) = ("yarn.scheduler.capacity.user-limit-factor", "100");
const FAIR_QUEUES: &str = r#"<queue name="default"/><queue name="other"><reservation/></queue>"#;

pub fn capacity(more: Pairs<'static>) -> Vec<(&'static str, &'static str)> {
    [TWO_QUEUES, &[ON, RESERVABLE, NO_USER_LIMIT], more].concat()
}

/// The queue `other` can have half the cluster reserved.
fn both() -> [Vec<(&'static str, &'static str)>; 2] {
    let by_name = ("yarn.scheduler.fair.user-as-default-queue", "false");
    [capacity(&[]), vec![ON, FAIR, by_name, (ALLOCATIONS, FAIR_QUEUES)]]
}

fn listing() -> ListReservations {
    ListReservations { queue: Some("other".into()), id: None, from_ms: 0, to_ms: i64::MAX }
}

fn listed(w: &mut World) -> Vec<ReservationId> {
    w.call(listing()).unwrap().iter().map(|it| it.id).collect()
}

#[test]
fn a_job_gets_its_reservation_on_a_full_cluster_and_no_more() {
    for pairs in both() {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = vec![w.job(1, "default", 100, 1)];
        w.work(20, &mut jobs);
        let reservation = w.book(5, 0, 600);
        let id = w.submit(within(reservation, job(2)));
        w.work(5, &mut jobs);
        assert_eq!((jobs[0].held_gb(), jobs[0].warned_ms.len()), (16, 1));
        let why = w.report(id).diagnostics;
        assert!(why.contains("within its advance reservation"), "{why}");

        w.work(12, &mut jobs);
        let mut am = w.launch();
        w.register_am(&am).unwrap();
        assert_eq!(w.pull(&mut am).headroom.memory_mb(), 4096);
        jobs.push(Job::new(am, 100, Resource::new(1024, 1)));
        w.work(60, &mut jobs);
        assert_eq!((jobs[0].held_gb(), jobs[0].lost.len(), jobs[1].held_gb()), (11, 5, 4));
        assert!(jobs[0].lost[0].diagnostics.contains("advance reservation"));
    }
}

#[test]
fn the_room_comes_from_its_own_queue_before_one_that_is_within_its_guarantee() {
    for pairs in both() {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut jobs = vec![w.job(1, "other", 8, 1), w.job(2, "default", 8, 1)];
        w.work(10, &mut jobs);
        let id = w.book(8, 0, 600);
        jobs.push(w.job_within(id, 3, 8));
        w.work(30, &mut jobs);
        assert_eq!(jobs.iter().map(Job::held_gb).collect::<Vec<_>>(), [0, 8, 8]);
    }
}

#[test]
fn one_large_victim_makes_room_for_several_small_containers() {
    let mut w = World::with_nodes(&capacity(&[]), 2, 8);
    let mut jobs = vec![w.job(1, "default", 100, 2)];
    w.work(20, &mut jobs);
    let id = w.book(8, 0, 600);
    jobs.push(w.job_within(id, 2, 8));
    w.work(18, &mut jobs);
    assert_eq!((jobs[0].lost.len(), jobs[1].held_gb()), (4, 8));
}

#[test]
fn what_is_held_beyond_a_reservation_goes_to_the_next() {
    let mut w = World::with_nodes(&capacity(&[]), 2, 8);
    let (first, second) = (w.book(3, 0, 600), w.book(5, 0, 600));
    let mut jobs = vec![w.job_within(first, 1, 8), w.job(2, "default", 8, 1)];
    w.work(10, &mut jobs);
    assert_eq!(jobs[0].held_gb(), 8);
    jobs.push(w.job_within(second, 3, 100));
    w.work(60, &mut jobs);
    assert_eq!(jobs.iter().map(Job::held_gb).collect::<Vec<_>>(), [3, 8, 5]);
}

#[test]
fn ams_start_past_their_queues_limit_but_leave_half_for_their_jobs() {
    let mut w = World::with_nodes(&capacity(&[("root.other.max-parallel-apps", "0")]), 2, 8);
    let id = w.book(4, 0, 600);
    (1..=4).for_each(|number| _ = w.submit(within(id, job(number))));
    w.work(5, &mut []);
    assert_eq!(w.launches.len(), 2);
}

#[test]
fn at_its_end_applications_go_on_or_are_killed_as_their_queue_says() {
    for (moves, state) in [("true", ApplicationState::Running), ("false", ApplicationState::Killed)]
    {
        let mut pairs = capacity(&[]);
        pairs.push(("root.other.reservation-move-on-expiry", moves));
        let mut w = World::with_nodes(&pairs, 2, 8);
        let id = w.book(2, 0, 30);
        let am = w.start(within(id, unmanaged(1)));
        w.work(29, &mut []);
        assert_eq!(w.state(am.id()), ApplicationState::Running);
        w.work(1, &mut []);
        assert_eq!(w.state(am.id()), state);
    }
}

#[test]
fn a_move_that_would_kill_an_application_is_refused() {
    let strict = &[
        ("root.default.reservable", "true"),
        ("root.default.reservation-move-on-expiry", "false"),
    ];
    let mut w = World::with_nodes(&capacity(strict), 2, 8);
    let id = w.book(2, 0, 30);
    let am = w.start(within(id, unmanaged(1)));
    let refusal = w.call(Move { id: am.id(), queue: "default".into() }).unwrap_err();
    assert!(refusal.to_string().contains("root.default would kill it"), "{refusal}");
}

#[test]
fn a_submission_outside_its_reservation_fails_with_the_reason() {
    let mut w = World::with_nodes(&capacity(&[]), 2, 8);
    let hourly = Definition { period_ms: 3_600_000, ..w.wanting(2, 10, 20) };
    let id = w.try_book(hourly).unwrap();
    let unknown = ReservationId { number: 9, ..id };
    for (submission, fault) in [
        (within(id, job(1)), "is not currently active"),
        (
            Submission { queue: "default".into(), ..within(id, job(2)) },
            "belongs to the queue root.other",
        ),
        (within(unknown, job(3)), "there is no reservation"),
    ] {
        let id = w.submit(submission);
        let report = w.report(id);
        assert_eq!(report.state, ApplicationState::Failed);
        assert!(report.diagnostics.contains(fault), "{}", report.diagnostics);
    }
    w.jump(3_615_000);
    let id = w.submit(within(id, job(4)));
    assert_eq!(w.state(id), ApplicationState::Accepted);
}

#[test]
fn a_change_that_does_not_fit_leaves_the_reservation_as_it_was() {
    let mut w = World::with_nodes(&capacity(&[]), 2, 8);
    let (id, other) = (w.book(4, 10, 20), w.book(2, 10, 20));
    let again = |w: &World, gb| SubmitReservation {
        id,
        queue: "root.other".into(),
        definition: w.wanting(gb, 10, 20),
    };
    w.call(again(&w, 4)).unwrap();
    assert!(w.call(again(&w, 5)).unwrap_err().to_string().contains("another definition"));

    let update = |w: &World, gb| UpdateReservation { id, definition: w.wanting(gb, 10, 20) };
    assert!(w.call(update(&w, 7)).unwrap_err().to_string().contains("no room"));
    let held_gb =
        |w: &mut World| w.call(listing()).unwrap()[0].allocation[0].amount.memory_mb() / 1024;
    assert_eq!(held_gb(&mut w), 4);
    w.call(update(&w, 6)).unwrap();
    assert_eq!(held_gb(&mut w), 6);
    w.call(DeleteReservation { id }).unwrap();
    assert_eq!(listed(&mut w), [other]);
    assert_eq!(w.call(ListReservations { to_ms: w.now_ms as i64, ..listing() }).unwrap(), []);
}

#[test]
fn the_acls_guard_booking_listing_and_changing() {
    let mut w = World::with_nodes(
        &capacity(&[
            ("yarn.acl.enable", "true"),
            ("yarn.acl.reservation-enable", "true"),
            ("root.other.acl_submit_reservations", OWNER),
            ("root.other.acl_list_reservations", "viewer"),
            ("root.other.acl_administer_reservations", "boss"),
        ]),
        2,
        8,
    );
    let id = w.book(1, 10, 20);
    let is_denied = |error: Option<CallError>| matches!(error, Some(CallError::AccessDenied(_)));
    let (next, definition) = (ReservationId { number: 9, ..id }, w.wanting(1, 10, 20));
    let submit =
        SubmitReservation { id: next, queue: "other".into(), definition: definition.clone() };
    assert!(is_denied(w.call_as(user("viewer"), submit).err()));
    assert!(is_denied(w.call_as(user("viewer"), DeleteReservation { id }).err()));
    assert!(is_denied(w.call(listing()).err()));
    assert_eq!(w.call(ListReservations { id: Some(id), ..listing() }).unwrap().len(), 1);
    assert_eq!(
        w.call_as(user("nobody"), ListReservations { queue: None, ..listing() }).unwrap(),
        []
    );

    w.call_as(user("boss"), UpdateReservation { id, definition }).unwrap();
    assert_eq!(&*w.call_as(user("viewer"), listing()).unwrap()[0].user, OWNER);
    w.call(DeleteReservation { id }).unwrap();
}

#[test]
fn a_booking_is_answered_once_it_is_stored_and_holds_after_a_restart() {
    let pairs = capacity(&[]);
    let mut w = World::durable(&pairs, 2);
    let (id, deleted) = (w.call(GetNewReservation).unwrap(), w.book(4, 0, 600));
    w.call(DeleteReservation { id: deleted }).unwrap();
    w.hold_store();
    let definition = w.wanting(6, 0, 600);
    let call = w.send(user(OWNER), SubmitReservation { id, queue: "other".into(), definition });
    assert!(!w.is_acknowledged(call));
    w.release_store();
    assert!(w.is_acknowledged(call));
    let mut jobs = [w.job(1, "default", 16, 1), w.job_within(id, 2, 0)];
    w.work(10, &mut jobs);

    w.restart(&pairs);
    w.pass(60_000);
    assert_eq!(listed(&mut w), [id], "it outlasts a time without nodes");
    w.resync_all();
    jobs.iter_mut().for_each(|job| drop(w.rejoin(&mut job.am)));
    jobs[1].wanted = 8;
    w.work(30, &mut jobs);
    assert_eq!(jobs.each_ref().map(Job::held_gb), [10, 6]);
}

#[test]
fn the_newest_is_dropped_when_nodes_go_and_an_old_one_is_forgotten() {
    let pairs = capacity(&[NODE_EXPIRY_6S, ("root.other.reservation-window", "30000")]);
    let mut w = World::with_nodes(&pairs, 2, 8);
    let (older, _) = (w.book(4, 50, 60), w.book(4, 50, 60));
    w.unregister("n2");
    w.nodes.remove("n2");
    w.work(11, &mut []);
    assert_eq!(listed(&mut w), [older]);
    w.work(90, &mut []);
    assert_eq!(listed(&mut w), []);
}

#[test]
fn nothing_can_be_booked_while_it_is_off_or_in_an_ordinary_queue() {
    for (pairs, fault) in [(&[RESERVABLE], "not enabled"), (&[ON], "not a reservable queue")] {
        let mut w = World::with_nodes(&[TWO_QUEUES, pairs].concat(), 1, 8);
        let definition = w.wanting(1, 0, 10);
        let refusal = w.try_book(definition).unwrap_err().to_string();
        assert!(refusal.contains(fault), "{refusal}");
    }
}
