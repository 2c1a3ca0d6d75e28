use ryarn_conf::Reservable;

use super::Interpreter::*;
use super::*;

const DAY_MS: i64 = 86_400_000;

/// A queue of 10 GB in a cluster of 20. Times are in seconds and amounts in GB.
struct Book {
    reservations: Reservations,
    rules: Reservable,
    plan_gb: i64,
    booked: Vec<Piece>,
    favours_early: bool,
    longest_period_ms: i64,
    user: &'static str,
}

fn gb(amount: i64) -> Resource {
    Resource::new(amount * 1024, amount)
}

fn piece(from: i64, to: i64, amount: i64) -> Piece {
    Piece { from_ms: from * 1000, to_ms: to * 1000, amount: gb(amount) }
}

fn stage(containers: i64, concurrency: i64, seconds: i64) -> Stage {
    Stage { size: gb(1), containers, concurrency, duration_ms: seconds * 1000 }
}

fn between(arrival: i64, deadline: i64, interpreter: Interpreter, stages: &[Stage]) -> Definition {
    let (arrival_ms, deadline_ms, stages) = (arrival * 1000, deadline * 1000, stages.to_vec());
    Definition {
        name: None,
        arrival_ms,
        deadline_ms,
        period_ms: 0,
        priority: None,
        interpreter,
        stages,
    }
}

fn exactly(from: i64, to: i64, amount: i64) -> Definition {
    between(from, to, All, &[stage(amount, amount, to - from)])
}

fn every(seconds: i64, definition: Definition) -> Definition {
    Definition { period_ms: seconds * 1000, ..definition }
}

impl Book {
    fn new() -> Self {
        let (reservations, rules, booked) = Default::default();
        let longest_period_ms = DAY_MS;
        Self {
            reservations,
            rules,
            plan_gb: 10,
            booked,
            favours_early: false,
            longest_period_ms,
            user: "a",
        }
    }

    fn capacity(&self) -> Capacity<'_> {
        Capacity {
            rules: &self.rules,
            plan: gb(self.plan_gb),
            cluster: gb(20),
            booked: self.booked.clone(),
            counted: Resource::new(1, 0),
            longest_period_ms: self.longest_period_ms,
            favours_early: self.favours_early,
        }
    }

    fn add(&mut self, definition: Definition) -> Result<Vec<Piece>, Refusal> {
        let number = self.reservations.iter().count() as i64 + 1;
        let mut wanted = Reservation {
            id: ReservationId { cluster_timestamp: 1, number },
            plan: "root.q".into(),
            user: self.user.into(),
            definition,
            accepted_ms: number,
            allocation: Vec::new(),
        };
        let allocation = self.reservations.plan(&wanted, &self.capacity(), 0)?;
        wanted.allocation = allocation.clone();
        self.reservations.insert(wanted.into());
        Ok(allocation)
    }
}

#[test]
fn each_interpreter_places_its_stages_as_late_as_they_fit() {
    let stages = [stage(4, 4, 10), stage(6, 2, 20)];
    let place = |interpreter| Book::new().add(between(0, 100, interpreter, &stages)).unwrap();
    assert_eq!(place(Any), [piece(80, 100, 6)]);
    assert_eq!(place(All), [piece(80, 90, 6), piece(90, 100, 10)]);
    assert_eq!(place(Order), [piece(70, 80, 4), piece(80, 100, 6)]);
    assert_eq!(place(OrderNoGap), place(Order));
}

#[test]
fn a_gap_is_closed_by_moving_the_later_stages() {
    let place = |interpreter| {
        let mut book = Book::new();
        book.add(exactly(60, 85, 8)).unwrap();
        book.add(between(0, 100, interpreter, &[stage(4, 4, 10), stage(2, 2, 10)])).unwrap()
    };
    assert_eq!(place(Order), [piece(50, 60, 4), piece(90, 100, 2)]);
    assert_eq!(place(OrderNoGap), [piece(50, 60, 4), piece(60, 70, 2)]);
}

#[test]
fn gangs_run_in_waves_and_are_never_split() {
    let waves = Book::new().add(between(0, 100, All, &[stage(20, 4, 10)]));
    assert_eq!(waves.unwrap(), [piece(70, 80, 4), piece(80, 100, 8)]);
    assert_eq!(Book::new().add(between(0, 100, All, &[stage(11, 11, 10)])), Err(Refusal::NoRoom));
    let either = between(0, 100, Any, &[stage(2, 2, 10), stage(11, 11, 10), stage(1, 1, 200)]);
    assert_eq!(Book::new().add(either).unwrap(), [piece(90, 100, 2)]);
}

#[test]
fn the_early_agent_starts_at_the_arrival() {
    let mut book = Book { favours_early: true, ..Book::new() };
    let placed = book.add(between(5, 100, Order, &[stage(4, 4, 10), stage(6, 2, 20)]));
    assert_eq!(placed.unwrap(), [piece(5, 15, 4), piece(15, 35, 6)]);
}

#[test]
fn it_keeps_clear_of_agreements() {
    let mut book = Book { booked: vec![piece(50, 100, 16)], ..Book::new() };
    assert_eq!(book.add(between(0, 100, All, &[stage(5, 5, 10)])).unwrap(), [piece(40, 50, 5)]);
    assert_eq!(book.add(between(0, 100, All, &[stage(4, 4, 10)])).unwrap(), [piece(90, 100, 4)]);
    assert_eq!(book.reservations.peak(45_000, 95_000), gb(5));
    assert_eq!(book.reservations.peak(50_000, 90_000), gb(0));
}

#[test]
fn a_recurrence_meets_what_is_booked_a_year_ahead() {
    const YEAR: i64 = 365 * 86_400;
    let hourly = || every(3600, exactly(0, 600, 6));
    let mut book = Book::new();
    book.add(exactly(YEAR + 300, YEAR + 400, 6)).unwrap();
    assert_eq!(book.add(hourly()), Err(Refusal::NoRoom));
    let mut book = Book::new();
    book.add(hourly()).unwrap();
    assert_eq!(book.add(exactly(YEAR + 300, YEAR + 400, 6)), Err(Refusal::NoRoom));
    book.add(exactly(YEAR + 600, YEAR + 700, 6)).unwrap();
}

#[test]
fn the_sharing_limits_hold_for_each_user() {
    let rules = Reservable {
        instantaneous_share: 0.6,
        average_share: 0.3,
        window_ms: 100_000,
        ..Default::default()
    };
    let mut book = Book { rules, ..Book::new() };
    assert_eq!(book.add(exactly(0, 10, 7)), Err(Refusal::AboveInstantaneousLimit));
    book.add(exactly(0, 50, 6)).unwrap();
    assert_eq!(book.add(exactly(99, 101, 1)), Err(Refusal::AboveAverageLimit));
    book.add(exactly(100, 150, 6)).unwrap();
    book.user = "b";
    book.add(exactly(0, 50, 4)).unwrap();
}

#[test]
fn a_queue_that_shrinks_loses_its_newest_reservations_of_the_next_hour() {
    let mut book = Book::new();
    for definition in
        [exactly(0, 100, 4), exactly(50, 150, 4), exactly(0, 200, 1), exactly(4000, 4100, 10)]
    {
        book.add(definition).unwrap();
    }
    let lost = |book: &Book| {
        let ids = book.reservations.overbooked("root.q", &book.capacity(), 0);
        ids.iter().map(|id| id.number).collect::<Vec<_>>()
    };
    assert!(lost(&book).is_empty());
    book.plan_gb = 5;
    assert_eq!(lost(&book), [2]);
    book.plan_gb = 4;
    assert_eq!(lost(&book), [3, 2]);
}

#[test]
fn a_bad_definition_is_refused_with_its_fault() {
    let of = |stage| between(0, 10, All, &[stage]);
    for (definition, fault) in [
        (between(10, 10, All, &[stage(1, 1, 1)]), "not two times in order"),
        (Definition { deadline_ms: i64::MAX, ..exactly(0, 10, 1) }, "not two times in order"),
        (between(0, 10, All, &[]), "1 to 100 requests"),
        (between(0, 10, Order, &[stage(1, 1, 6); 2]), "it needs 12000 ms"),
        (of(stage(3, 2, 1)), "gangs of 2"),
        (of(stage(1, 0, 1)), "gangs of 0"),
        (of(stage(1, 1, -1)), "no duration"),
        (of(stage(i64::MAX, 1, 1)), "more than any cluster"),
        (every(-1, exactly(0, 10, 1)), "neither 0 nor"),
        (every(5, exactly(0, 10, 1)), "longer than its period"),
        (every(77, exactly(0, 10, 1)), "does not divide"),
        (between(0, 1 << 30, All, &[stage(1 << 20, 1, 1)]), "too many steps"),
    ] {
        let refusal = Book::new().add(definition).unwrap_err().to_string();
        assert!(refusal.contains(fault), "{refusal:?} does not say {fault:?}");
    }
}

#[test]
fn whatever_is_accepted_is_whole_and_never_passes_the_capacity() {
    let mut accepted = 0;
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let booked = vec![piece(rng.i64(0..100), rng.i64(100..200), 15)];
        let mut book =
            Book { booked, favours_early: rng.bool(), longest_period_ms: 60_000, ..Book::new() };
        for _ in 0..20 {
            let stages = [(); 2].map(|()| {
                let concurrency = rng.i64(1..4);
                stage(concurrency * rng.i64(1..4), concurrency, rng.i64(1..6))
            });
            let (arrival, interpreter) =
                (rng.i64(0..200), [All, Order, OrderNoGap][rng.usize(0..3)]);
            let definition = between(arrival, arrival + rng.i64(5..20), interpreter, &stages);
            let definition = every([0, 0, 20, 30][rng.usize(0..4)], definition);
            let Ok(pieces) = book.add(definition.clone()) else { continue };
            let given = pieces.iter().map(|it| it.amount.vcores() * (it.to_ms - it.from_ms));
            let asked = stages.iter().map(|it| it.containers * it.duration_ms);
            assert_eq!(given.sum::<i64>(), asked.sum::<i64>(), "seed {seed}");
            assert!(pieces[0].from_ms >= definition.arrival_ms, "seed {seed}");
            assert!(pieces[pieces.len() - 1].to_ms <= definition.deadline_ms, "seed {seed}");
            let has_gap = pieces.windows(2).any(|pair| pair[0].to_ms < pair[1].from_ms);
            assert!(!(has_gap && interpreter == OrderNoGap), "seed {seed}");
            accepted += 1;
        }
        for ms in (0..400).map(|second| second * 1000) {
            let reserved: Resource = book.reservations.iter().map(|it| it.amount_at(ms)).sum();
            let is_booked = (book.booked[0].from_ms..book.booked[0].to_ms).contains(&ms);
            assert!(reserved.fits_in(gb(if is_booked { 5 } else { 10 })), "seed {seed} at {ms}");
        }
    }
    assert!(accepted > 500, "only {accepted} were accepted");
}
