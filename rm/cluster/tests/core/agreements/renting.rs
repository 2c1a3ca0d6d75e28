//! Rented nodes: ordering them, waiting for them and giving them back.

use ryarn_sla::{Errand, RentalState, Task};

use super::*;

/// A period of five minutes costs 0.30, and work must end a minute before it does.
pub const RENTED: Pairs = &[
    ("ryarn.sla.node-type.own.max-rented", "2"),
    ("ryarn.sla.node-type.own.billing-period", "5m"),
    ("ryarn.sla.node-type.own.boot-time", "30s"),
    ("ryarn.sla.provision.command", "provide"),
];

impl World {
    /// Waits for the next run of the provisioning command.
    pub fn await_errand(&mut self, task: Task) -> Errand {
        for _ in 0..1000 {
            self.solve();
            if !self.sla_work.is_empty()
                && let SlaWork::Run(errand) = self.sla_work.remove(0)
            {
                assert_eq!(errand.task, task);
                return errand;
            }
            self.live(1, &mut []);
        }
        panic!("the command is not run");
    }

    pub fn answer_errand(&mut self, errand: &Errand, result: Result<&str, &str>) {
        let (name, result) = (errand.name.clone(), result.map(Into::into).map_err(Into::into));
        self.handle(Event::Sla(Box::new(SlaAnswer::Ran { name, result })));
    }
}

#[test]
fn a_node_is_rented_for_the_work_and_given_back_before_another_period_begins() {
    let mut w = World::new(&with(OWNED, RENTED));
    let id = w.agree(1, "deadline=10m");
    let (order, since_ms) = (w.await_errand(Task::Rent), w.now_ms);
    w.answer_errand(&order, Ok("r1"));
    w.live(30, &mut []);
    w.join(Node::new("r1", 8));
    let am = w.await_start(&mut []);
    w.succeed(&am);
    assert_eq!(
        (w.agreement(id).state, w.books().plan[0].rental),
        (Succeeded, Some(RentalState::Up))
    );

    w.live(239 - (w.now_ms - since_ms) / 1000, &mut []);
    assert_eq!(w.node_report("r1").state, NodeState::Running);
    w.pass(1000);
    assert_eq!(w.node_report("r1").state, NodeState::Decommissioning);
    w.nodes.clear();
    let release = w.await_errand(Task::Release);
    assert_eq!((&release.name, w.now_ms - since_ms), (&order.name, 270_000));

    w.answer_errand(&release, Err("timed out"));
    assert_eq!(w.books().plan[0].fault.as_deref(), Some("timed out"));
    assert_eq!(w.await_errand(Task::Release), release);
    w.answer_errand(&release, Ok(""));
    let Agreements { plan, node_types, .. } = w.books();
    assert_eq!(
        (plan.len(), node_types[0].bill.nodes_rented, node_types[0].bill.cost_micros),
        (0, 1, 300_000)
    );
}

#[test]
fn the_solver_rents_one_node_where_the_greedy_planner_rents_two() {
    for (planner, nodes) in [("ilp", 1), ("greedy", 2)] {
        let pairs = [with(OWNED, RENTED), vec![("ryarn.sla.planner", planner)]].concat();
        let mut w = World::new(&pairs);
        // The first answer is stale by the time it comes.
        w.submit(Submission { tags: tags("deadline=1h").collect(), ..job(1) });
        w.agree(2, "deadline=1h");
        w.live(5, &mut []);
        assert_eq!((w.sla_work.len(), w.books().plan.len()), (nodes, nodes), "{planner}");
    }
}

#[test]
fn a_failed_order_is_shown_and_repeated_and_a_node_that_never_comes_is_replaced() {
    let mut w = World::new(&with(OWNED, RENTED));
    let id = w.agree(1, "deadline=1h");
    let order = w.await_errand(Task::Rent);
    for pause_ms in [2000, 4000, 8000] {
        w.answer_errand(&order, Err("no quota"));
        let failed_ms = w.now_ms;
        assert_eq!(w.books().plan[0].fault.as_deref(), Some("no quota"));
        assert_eq!(w.standing(id).1, Some(Risk::NodeLate));
        assert_eq!((w.await_errand(Task::Rent), w.now_ms - failed_ms), (order.clone(), pause_ms));
    }
    w.answer_errand(&order, Ok("r1"));
    assert_eq!(w.await_errand(Task::Release).name, order.name);
    let second = w.await_errand(Task::Rent);
    w.answer_errand(&second, Ok("r2"));
    w.join(Node::new("r2", 8));
    assert_eq!(w.await_start(&mut []).container().node.id.host, "r2");
}

#[test]
fn a_rented_node_that_registers_before_the_command_answers_is_not_booked_twice() {
    let free =
        [("ryarn.sla.node-types", "own,free"), ("ryarn.sla.node-type.free.price-per-hour", "0")];
    let mut w = World::new(&[OWNED, RENTED, &free].concat());
    w.agree(1, "deadline=1h");
    let order = w.await_errand(Task::Rent);
    w.join(Node::new("r1", 8));
    w.agree(2, "deadline=130s");
    w.live(5, &mut []);
    w.answer_errand(&order, Ok("r1"));
    let plan = w.books().plan;
    assert!(plan.iter().all(|machine| machine.rental.is_some()), "{plan:?}");
}

#[test]
fn nodes_that_keep_failing_are_rented_at_growing_intervals() {
    let mut w = World::new(&with(OWNED, RENTED));
    w.agree(1, "deadline=10h");
    for (number, pause_s) in [0, 0, 120, 240, 480].into_iter().enumerate() {
        let (lost_ms, host) = (w.now_ms, format!("r{number}"));
        let order = w.await_errand(Task::Rent);
        let waited_s = (w.now_ms - lost_ms) / 1000;
        assert!(waited_s.abs_diff(pause_s) <= 5, "{waited_s} s before order {number}");
        w.answer_errand(&order, Ok(&host));
        w.join(Node::new(&host, 8));
        w.live(2, &mut []);
        w.unregister(&host);
        let release = w.await_errand(Task::Release);
        w.answer_errand(&release, Ok(""));
    }
}

#[test]
fn a_node_has_its_time_to_boot_however_long_its_command_waited() {
    let mut w = World::new(&with(OWNED, RENTED));
    w.agree(1, "deadline=1h");
    let order = w.await_errand(Task::Rent);
    w.live(600, &mut []);
    w.answer_errand(&order, Ok("r1"));
    w.live(30, &mut []);
    w.join(Node::new("r1", 8));
    assert_eq!(w.await_start(&mut []).container().node.id.host, "r1");
}

#[test]
fn a_new_machine_at_the_address_of_a_released_one_is_not_drained() {
    let mut w = World::new(&with(OWNED, RENTED));
    for number in [1, 2] {
        w.agree(number, "deadline=10m");
        let order = w.await_errand(Task::Rent);
        w.answer_errand(&order, Ok("r1"));
        w.join(Node::new("r1", 8));
        assert_eq!(w.node_report("r1").state, NodeState::Running);
        let am = w.await_start(&mut []);
        w.succeed(&am);
        w.live(5, &mut []);
        // It goes without a word.
        w.nodes.clear();
        let release = w.await_errand(Task::Release);
        w.answer_errand(&release, Ok(""));
    }
}

#[test]
fn rented_room_cannot_be_reserved() {
    let mut w = World::with_nodes(&[OWNED, RENTED, &capacity(&[])].concat(), 1, 8);
    w.agree(1, "deadline=10m");
    let order = w.await_errand(Task::Rent);
    w.answer_errand(&order, Ok("r1"));
    w.join(Node::new("r1", 8));
    w.await_start(&mut []);
    assert!(w.try_book(w.wanting(5, 0, 600)).is_err());
    w.book(4, 0, 600);
}
