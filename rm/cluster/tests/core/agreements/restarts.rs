//! Agreements and the store.

use ryarn_sla::Task;

use super::renting::RENTED;
use super::*;

#[test]
fn a_submission_is_answered_once_its_agreement_is_stored_and_a_refused_one_leaves_nothing() {
    let mut w = World::durable(OWNED, 1);
    let submission = || submit(Submission { tags: tags("deadline=130s").collect(), ..job(1) });
    w.hold_store();
    let call = w.send(user(OWNER), submission());
    w.handle(Event::StoreFailed { cause: "the disk is full".into() });
    assert!(w.answer(call).unwrap().is_err() && w.books().agreements.is_empty());
    w.release_store();

    w.hold_store();
    let call = w.send(user(OWNER), submission());
    while !w.is_acknowledged(call) {
        w.confirm_write();
    }
    w.restart(OWNED);
    assert_eq!(w.standing(application(1)).0.price_micros, 110_000);
}

#[test]
fn promises_the_plan_and_the_books_outlast_a_restart() {
    let mut w = World::durable(OWNED, 1);
    let ids =
        [w.agree(1, "deadline=130s"), w.agree(2, "deadline=300s"), w.agree(3, "deadline=400s")];
    let first = w.await_start(&mut []);
    w.live(105, &mut []);
    w.succeed(&first);
    let mut second = w.await_start(&mut []);
    let summary = |w: &mut World| {
        let Agreements { agreements, plan, accounts, node_types, .. } = w.books();
        let states: Vec<_> = agreements.iter().map(|it| (it.agreement.state, it.risk)).collect();
        (states, plan, accounts, node_types, w.quote("deadline=1h").unwrap().offer)
    };
    let before = summary(&mut w);
    assert_eq!(before.4.price_micros, 115_500, "a run of 105 s has been learnt");

    w.restart(OWNED);
    w.pass(5000);
    assert_eq!(summary(&mut w), before);
    w.resync_all();
    w.rejoin(&mut second);
    let jobs = &mut [w.job(4, "default", 100, 1)];
    w.live(20, jobs);
    assert_eq!(jobs[0].held_gb(), 0, "the node is still promised");
    w.succeed(&second);
    assert_eq!(w.await_start(jobs).id(), ids[2]);
}

#[test]
fn a_node_is_promised_again_from_its_first_heartbeat_after_a_restart() {
    let mut w = World::durable(OWNED, 1);
    w.agree(1, "deadline=1h");
    w.await_start(&mut []);
    w.restart(OWNED);
    let mut other = w.start(unmanaged(2));
    w.resync_all();
    w.ask(&mut other, [anywhere(1)]);
    w.rounds(1);
    assert_eq!(w.pull(&mut other).grants.containers, []);
}

#[test]
fn a_crash_between_any_two_writes_counts_an_ended_agreement_once() {
    for writes in 0..10 {
        let mut w = World::durable(OWNED, 1);
        let id = w.agree(1, "deadline=1h");
        let am = w.await_start(&mut []);
        w.live(50, &mut []);
        w.hold_store();
        w.send(am.caller(), finish(FinalStatus::Succeeded));
        w.pass(1000);
        (0..=writes).for_each(|_| w.confirm_write());
        w.restart(OWNED);
        w.restart(OWNED);
        let Agreements { accounts, node_types, .. } = w.books();
        assert_eq!(w.agreement(id).state, Succeeded);
        assert_eq!((accounts[0].succeeded, accounts[0].charge_micros), (1, 50_000), "{writes}");
        assert_eq!(node_types[0].bill.cost_micros, 50_000, "{writes}");
    }
}

#[test]
fn an_order_is_stored_before_it_is_placed_and_is_repeated_after_a_restart() {
    let pairs = &with(OWNED, RENTED);
    let mut w = World::durable(pairs, 0);
    w.agree(1, "deadline=1h");
    w.hold_store();
    w.live(5, &mut []);
    assert!(w.sla_work.is_empty());
    w.release_store();
    let order = w.await_errand(Task::Rent);

    w.restart(pairs);
    assert_eq!(w.await_errand(Task::Rent), order);
    w.answer_errand(&order, Ok("r1"));
    w.join(Node::new("r1", 8));
    let am = w.await_start(&mut []);
    w.succeed(&am);

    w.restart(pairs);
    w.nodes.clear();
    let release = w.await_errand(Task::Release);
    w.hold_store();
    w.answer_errand(&release, Ok(""));
    w.confirm_write();
    w.restart(pairs);
    let Agreements { plan, node_types, .. } = w.books();
    assert_eq!(
        (release.name, plan.len(), node_types[0].bill.cost_micros),
        (order.name, 0, 300_000)
    );
}

#[test]
fn a_booking_beside_a_reservation_outlasts_the_wait_for_nodes() {
    let pairs = &[OWNED, &capacity(&[])].concat();
    let mut w = World::durable(pairs, 3);
    w.book(4, 0, 3600);
    let ids = [1, 2, 3].map(|number| w.agree(number, "deadline=10m"));
    let before = ids.map(|id| w.agreement(id).booking);
    w.restart(pairs);
    w.pass(1000);
    assert_eq!(w.agreement(ids[2]).booking, before[2]);
}
