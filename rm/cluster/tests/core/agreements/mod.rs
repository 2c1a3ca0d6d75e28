//! Deadlines and budgets on the cluster's own nodes.

mod renting;
mod restarts;

use ryarn_sla::AgreementState::{Failed, Rejected, Running, Succeeded, Waiting};
use ryarn_sla::{Agreement, Risk};

use crate::advance_reservations::capacity;
use crate::harness::*;

/// A job of the kind `k` books 110 s of a node, for 0.11.
const OWNED: Pairs = &[
    ("ryarn.sla.enabled", "true"),
    ("ryarn.sla.time-zone", "UTC"),
    ("ryarn.sla.node-types", "own"),
    ("ryarn.sla.node-type.own.price-per-hour", "3.6"),
    ("ryarn.sla.job-kinds", "k"),
    ("ryarn.sla.job-kind.k.run-time", "100s"),
];
const NOTICE_S: u64 = 15;

fn with<'a>(first: Pairs<'a>, more: Pairs<'a>) -> Vec<(&'a str, &'a str)> {
    [first, more].concat()
}

fn tags(terms: &str) -> impl Iterator<Item = String> {
    terms.split(' ').chain(["kind=k"]).map(|term| format!("sla.{term}"))
}

impl World {
    fn agree(&mut self, number: i32, terms: &str) -> ApplicationId {
        let id = self.submit(Submission { tags: tags(terms).collect(), ..job(number) });
        self.solve();
        id
    }

    fn quote(&mut self, terms: &str) -> Verdict {
        *self.call(GetQuote { tags: tags(terms).collect() }).unwrap().unwrap()
    }

    fn books(&mut self) -> Agreements {
        *self.call(GetAgreements::default()).unwrap().unwrap()
    }

    fn standing(&mut self, id: ApplicationId) -> (Agreement, Option<Risk>) {
        let report =
            self.call(GetAgreements { only: Some(id) }).unwrap().unwrap().agreements.remove(0);
        (report.agreement, report.risk)
    }

    fn agreement(&mut self, id: ApplicationId) -> Agreement {
        self.standing(id).0
    }

    fn solve(&mut self) {
        while let Some(at) = self.sla_work.iter().position(|it| matches!(it, SlaWork::Solve(_))) {
            let SlaWork::Solve(problem) = self.sla_work.remove(at) else { unreachable!() };
            self.handle(Event::Sla(Box::new(SlaAnswer::Solved(problem.solve()))));
        }
    }

    /// Seconds pass, in which the solver answers and nodes and jobs report.
    fn live(&mut self, secs: u64, jobs: &mut [Job]) {
        for _ in 0..secs {
            self.work(1, jobs);
            self.solve();
        }
    }

    /// Waits for the next AM's launch, and registers it.
    fn await_start(&mut self, jobs: &mut [Job]) -> Am {
        for _ in 0..600 {
            if !self.launches.is_empty() {
                break;
            }
            self.live(1, jobs);
        }
        let am = self.launch();
        self.register_am(&am).unwrap();
        am
    }

    fn succeed(&mut self, am: &Am) {
        self.call_as(am.caller(), finish(FinalStatus::Succeeded)).unwrap();
        self.exit(am.container(), 0);
    }
}

#[test]
fn a_job_meets_its_deadline_on_a_full_cluster_and_pays_for_what_it_used() {
    let mut w = World::with_nodes(OWNED, 2, 8);
    let jobs = &mut [w.job(1, "default", 100, 1)];
    w.live(20, jobs);
    let offer = w.quote("deadline=3m").unwrap().offer;
    assert_eq!((offer.start_ms - w.now_ms, offer.price_micros), (NOTICE_S * 1000, 110_000));
    assert_eq!(w.books().agreements, [], "a quote books nothing");

    let id = w.agree(2, "deadline=3m budget=0.11");
    w.live(1, jobs);
    assert_eq!(w.agreement(id).state, Waiting);
    let why = w.report(id).diagnostics;
    assert!(why.contains("planned to start at 2023-11-14T22:13:55+00:00, on 1 x own"), "{why}");
    let booked = (offer.start_ms, offer.end_ms, *w.node("n1").registration().capability);
    w.directly(|cluster| assert_eq!(cluster.booked_by_agreements(), [booked]));

    let am = w.await_start(jobs);
    assert_eq!((am.container().created_ms, jobs[0].held_gb()), (offer.start_ms, 8));
    w.live(50, jobs);
    assert_eq!(w.standing(id).0.state, Running);
    w.succeed(&am);
    w.live(20, jobs);
    assert_eq!(jobs[0].held_gb(), 16);
    let Agreements { agreements, accounts, node_types, plan, .. } = w.books();
    assert_eq!((agreements[0].agreement.state, plan.len()), (Succeeded, 0));
    assert_eq!((accounts[0].charge_micros, node_types[0].bill.cost_micros), (50_000, 50_000));
}

#[test]
fn a_refusal_says_why_and_what_is_feasible() {
    let mut w = World::with_nodes(OWNED, 1, 8);
    w.agree(1, "deadline=130s");
    let feasible = "Feasible now: done by 2023-11-14T22:17:15+00:00 (in 3m 55s) for 0.11 on own";
    for (number, (terms, words)) in (2..).zip([
        ("deadline=234s", format!("2023-11-14T22:17:14+00:00 cannot be met. {feasible}")),
        ("deadline=1h budget=0.1", format!("the budget of 0.10 is too low. {feasible}")),
        ("deadline=soon", "the deadline \"soon\" is not a time of day".into()),
        ("deadline=1h data=logs", "there is no data set \"logs\" (known: none)".into()),
    ]) {
        let id = w.agree(number, terms);
        let report = w.report(id);
        assert_eq!((report.state, w.agreement(id).state), (ApplicationState::Failed, Rejected));
        assert!(report.diagnostics.contains(&words), "{}", report.diagnostics);
    }
    let id = w.agree(9, "deadline=2023-11-14t22:17:15+00:00 budget=0.11");
    assert_eq!((w.state(id), w.books().accounts[0].rejected), (ApplicationState::Accepted, 4));
}

#[test]
fn an_urgent_job_goes_before_one_that_can_wait() {
    let mut w = World::with_nodes(OWNED, 1, 8);
    let ids = [w.agree(1, "deadline=1h"), w.agree(2, "deadline=130s")];
    assert_eq!(w.await_start(&mut []).id(), ids[1]);
    assert_eq!(w.standing(ids[0]).1, None);
}

#[test]
fn tags_are_only_tags_unless_agreements_are_enabled_and_the_acl_admits_the_user() {
    let mut w = World::with_nodes(&[], 1, 8);
    w.start(Submission { tags: tags("deadline=never").collect(), ..unmanaged(1) });
    assert!(w.call(GetAgreements::default()).unwrap().is_none());

    let mut w = World::with_nodes(&with(OWNED, &[("ryarn.sla.acl", "other")]), 1, 8);
    let id = w.agree(1, "deadline=1h");
    assert!(w.report(id).diagnostics.contains("may not make agreements (ryarn.sla.acl)"));
    assert!(matches!(w.call(GetQuote { tags: Vec::new() }), Err(CallError::AccessDenied(_))));
}

#[test]
fn with_acls_a_user_sees_only_their_own_and_the_history_is_bounded() {
    let pairs =
        [("yarn.acl.enable", "true"), ("yarn.admin.acl", "boss"), ("ryarn.sla.max-ended", "2")];
    let mut w = World::durable(&with(OWNED, &pairs), 1);
    (1..=5).for_each(|number| _ = w.agree(number, "deadline=1s"));
    for (name, seen) in [(OWNER, (2, 1)), ("boss", (2, 1)), ("other", (0, 0))] {
        let books = w.call_as(user(name), GetAgreements::default()).unwrap().unwrap();
        assert_eq!((books.agreements.len(), books.accounts.len()), seen, "{name}");
    }
    assert_eq!(w.books().accounts[0].rejected, 5);
    assert_eq!(w.stored().iter().filter(|it| matches!(it, Record::Sla(_))).count(), 3);
}

#[test]
fn an_overrun_delays_those_that_can_wait_and_teaches_the_registry() {
    let mut w = World::with_nodes(OWNED, 1, 8);
    let ids = [w.agree(1, "deadline=5m"), w.agree(2, "deadline=1h")];
    let am = w.await_start(&mut []);
    w.live(200, &mut []);
    assert_eq!((w.standing(ids[0]).1, w.standing(ids[1]).1), (Some(Risk::Overrun), None));
    assert!(w.launches.is_empty());
    w.succeed(&am);
    let first = w.agreement(ids[0]);
    assert_eq!((first.state, first.charge_micros), (Succeeded, 110_000), "the price is a ceiling");
    assert_eq!(w.await_start(&mut []).id(), ids[1]);
    assert_eq!(w.quote("deadline=1h").unwrap().offer.price_micros, 220_000);
}

#[test]
fn an_overrun_breaks_no_other_promise_and_a_missed_deadline_is_refunded() {
    let mut w = World::with_nodes(OWNED, 1, 8);
    let ids = [w.agree(1, "deadline=200s"), w.agree(2, "deadline=240s")];
    w.await_start(&mut []);
    let second = w.await_start(&mut []);
    assert_eq!((second.id(), w.standing(ids[0]).1), (ids[1], Some(Risk::Displaced)));
    w.live(100, &mut []);
    w.succeed(&second);
    let [first, second] = ids.map(|id| w.agreement(id));
    assert_eq!((first.state, first.is_violated, second.state), (Failed, true, Succeeded));
    assert_eq!((first.charge_micros, first.penalty_micros), (110_000, 110_000));
}

#[test]
fn work_on_a_lost_node_is_planned_anew() {
    let mut w = World::with_nodes(OWNED, 2, 8);
    let id = w.agree(1, "deadline=200s");
    let am = w.await_start(&mut []);
    w.unregister(&am.container().node.id.host);
    let again = w.await_start(&mut []);
    assert_ne!(again.container().node.id, am.container().node.id);
    assert_eq!(w.standing(id).1, None);

    w.unregister(&again.container().node.id.host);
    w.live(70, &mut []);
    assert_eq!(w.standing(id).1, Some(Risk::NoNodes));
    w.join(Node::new("n3", 8));
    w.live(1, &mut []);
    assert_eq!(w.standing(id).1, Some(Risk::PlannedLate));
}

#[test]
fn a_job_of_several_nodes_shares_the_fetching_of_remote_data() {
    let pairs = [
        ("ryarn.sla.job-kind.k.nodes", "2"),
        ("ryarn.sla.job-kind.k.run-time-per-gb", "1s"),
        ("ryarn.sla.transfer-mb-per-second", "1024"),
        ("ryarn.sla.node-type.own.location", "here"),
        ("ryarn.sla.data-sets", "near,far"),
        ("ryarn.sla.data-set.near.size-gb", "100"),
        ("ryarn.sla.data-set.near.location", "here"),
        ("ryarn.sla.data-set.far.size-gb", "100"),
        ("ryarn.sla.data-set.far.location", "there"),
    ];
    let mut w = World::with_nodes(&with(OWNED, &pairs), 3, 8);
    let offers =
        ["near", "far"].map(|it| w.quote(&format!("deadline=1h data={it}")).unwrap().offer);
    assert_eq!(
        offers.map(|it| (it.end_ms - it.start_ms, it.price_micros)),
        [(220_000, 440_000), (275_000, 550_000)]
    );
    assert!(w.quote("deadline=1h").unwrap_err().reason.contains("needs the tag sla.data="));

    w.agree(1, "deadline=1h data=near");
    let jobs = &mut [Job::new(w.await_start(&mut []), 100, Resource::new(1024, 1))];
    w.live(10, jobs);
    assert_eq!(jobs[0].held_gb(), 15);
}

#[test]
fn agreements_and_reservations_keep_out_of_each_others_room() {
    let mut w = World::with_nodes(&with(OWNED, &capacity(&[])), 2, 8);
    let reserve = |w: &mut World, from_s, to_s| w.try_book(w.wanting(4, from_s, to_s));
    reserve(&mut w, 200, 400).unwrap();
    let ids = [w.agree(1, "deadline=130s"), w.agree(2, "deadline=130s")];
    assert_eq!(ids.map(|id| w.state(id)), [ApplicationState::Accepted; 2]);
    assert!(reserve(&mut w, 100, 150).is_err(), "both nodes are booked until 125 s");

    let ids =
        [w.agree(3, "deadline=240s"), w.agree(4, "deadline=240s"), w.agree(5, "deadline=240s")];
    let states = ids.map(|id| w.agreement(id).state == Rejected);
    assert_eq!(states, [false, true, true], "a node is left for the reservation");
    let offer = w.quote("deadline=1h").unwrap().offer;
    assert!(offer.start_ms >= w.now_ms + 235_000, "{offer:?}");
}

#[test]
fn of_equal_nodes_one_without_an_am_is_booked() {
    let mut w = World::with_nodes(OWNED, 1, 8);
    w.start(job(1));
    w.join(Node::new("n2", 8));
    w.agree(2, "deadline=10m");
    assert_eq!(w.await_start(&mut []).container().node.id.host, "n2");
}

#[test]
fn a_reservation_that_is_accepted_moves_no_agreement() {
    let mut w = World::with_nodes(&with(OWNED, &capacity(&[])), 2, 8);
    w.agree(1, "deadline=126s");
    w.live(20, &mut []);
    w.agree(2, "deadline=126s");
    // It follows the first, and overlaps the second until 145 s.
    let id = w.agree(3, "deadline=216s");
    let booking = w.agreement(id).booking;
    w.book(4, 140, 200);
    let other = w.agree(4, "deadline=1h");
    w.kill(other);
    w.live(1, &mut []);
    assert_eq!((w.agreement(id).booking, w.standing(id).1), (booking, None));
}
