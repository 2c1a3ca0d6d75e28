//! What is free over time, given the reservations, the agreements and the sharing limits.

use std::collections::BTreeSet;

use ryarn_conf::{MAX_RESOURCE_TYPES, Reservable, Resource};

use super::agent::Agent;
use super::timeline::{Effort, Timeline};
use super::{Definition, Piece, Refusal, Reservation, ReservationId};

/// What one queue has to give.
#[derive(Clone, Debug)]
pub struct Capacity<'a> {
    pub rules: &'a Reservable,
    /// The queue's guarantee.
    pub plan: Resource,
    /// The default partition.
    pub cluster: Resource,
    /// The nodes of that partition that agreements have booked.
    pub booked: Vec<Piece>,
    /// 1 for each type that the scheduler counts, and 0 for the others.
    pub counted: Resource,
    /// Every period divides this.
    pub longest_period_ms: i64,
    pub favours_early: bool,
}

pub(super) struct Calendar<'a> {
    reservations: Vec<&'a Reservation>,
    capacity: &'a Capacity<'a>,
}

type Span = (i64, i64);

impl Capacity<'_> {
    /// What will be left when so much of the cluster has gone, and the queue has shrunk with it.
    pub fn without(mut self, gone: Resource) -> Self {
        let before = self.cluster;
        for i in (0..MAX_RESOURCE_TYPES).filter(|&i| gone[i] > 0 && before[i] > 0) {
            let (all, left) = (before[i], (before[i] - gone[i]).max(0));
            self.plan[i] = (i128::from(self.plan[i]) * i128::from(left) / i128::from(all)) as i64;
            self.cluster[i] = left;
        }
        self
    }
}

impl<'a> Calendar<'a> {
    pub fn new(reservations: Vec<&'a Reservation>, capacity: &'a Capacity<'a>) -> Self {
        Self { reservations, capacity }
    }

    pub fn allocate(&self, wanted: &Reservation, now_ms: i64) -> Result<Vec<Piece>, Refusal> {
        let (effort, definition) = (&mut Effort::new(), &wanted.definition);
        let spans = self.spans_of(definition);
        let is_users = |it: &Reservation| it.plan == wanted.plan && it.user == wanted.user;
        let mut free = self.free_in(&wanted.plan, definition, &spans, effort)?;
        let for_anyone = free.clone();
        let limit = scaled(self.capacity.plan, self.capacity.rules.instantaneous_share);
        fold(&mut free, definition, &spans, limit, &self.load(is_users, &spans, effort)?, effort)?;
        let Some(allocation) = self.place(free, definition, now_ms, effort)? else {
            let fits_for_anyone = self.place(for_anyone, definition, now_ms, effort)?.is_some();
            return Err(if fits_for_anyone {
                Refusal::AboveInstantaneousLimit
            } else {
                Refusal::NoRoom
            });
        };
        let planned = Reservation { allocation, ..wanted.clone() };
        // Later plans must be able to take its recurrences into account.
        effort
            .collect(spans.iter().flat_map(|&(from_ms, to_ms)| planned.pieces(from_ms, to_ms)))?;
        let mut own: Vec<_> = self.reservations.iter().copied().filter(|it| is_users(it)).collect();
        own.push(&planned);
        Calendar::new(own, self.capacity).check_average(&spans, effort)?;
        Ok(planned.allocation)
    }

    /// Keeps a queue's reservations in the order of their acceptance, as far as they still fit
    /// within its enforcement window, and gives the others.
    pub fn overbooked(&self, plan: &str, now_ms: i64) -> Vec<ReservationId> {
        let to_ms = now_ms + self.capacity.rules.enforcement_window_ms;
        let mut own: Vec<_> = self.reservations.iter().filter(|it| *it.plan == *plan).collect();
        own.sort_by_key(|it| (it.accepted_ms, it.id));
        let mut free = Timeline::of([Piece { from_ms: now_ms, to_ms, amount: self.capacity.plan }]);
        let mut dropped = Vec::new();
        for reservation in own {
            let pieces = || {
                let cut = |it: Piece| (it.from_ms.max(now_ms), it.to_ms.min(to_ms), it.amount);
                reservation.pieces(now_ms, to_ms).map(cut)
            };
            let fits = pieces().all(|(from_ms, to_ms, amount)| {
                free.backwards(from_ms, to_ms).all(|step| self.fits(amount, step.amount))
            });
            if !fits {
                dropped.insert(0, reservation.id);
                continue;
            }
            for (from_ms, to_ms, amount) in pieces() {
                free.update(from_ms, to_ms, |free| free - amount);
            }
        }
        dropped
    }

    /// What the queue and the cluster both have free, in every window of the definition.
    fn free_in(
        &self,
        plan: &str,
        definition: &Definition,
        spans: &[Span],
        effort: &mut Effort,
    ) -> Result<Timeline, Refusal> {
        let (from_ms, to_ms, capacity) =
            (definition.arrival_ms, definition.deadline_ms, self.capacity);
        let mut free = Timeline::of([Piece { from_ms, to_ms, amount: capacity.plan }]);
        let in_plan = self.load(|it| *it.plan == *plan, spans, effort)?;
        fold(&mut free, definition, spans, capacity.plan, &in_plan, effort)?;
        let reserved = self.load(|_| true, spans, effort)?;
        let promised = Timeline::of(reserved.pieces().chain(capacity.booked.iter().copied()));
        fold(&mut free, definition, spans, capacity.cluster, &promised, effort)?;
        Ok(free)
    }

    /// A client's "now" is in the past when it gets here, so the past is used if it must be.
    fn place(
        &self,
        free: Timeline,
        definition: &Definition,
        now_ms: i64,
        effort: &mut Effort,
    ) -> Result<Option<Vec<Piece>>, Refusal> {
        let &Definition { arrival_ms, deadline_ms, interpreter, ref stages, .. } = definition;
        let mut agent = Agent { free, counted: self.capacity.counted, effort };
        let early = match self.capacity.favours_early {
            true => {
                agent.place_early(interpreter, stages, (arrival_ms.max(now_ms), deadline_ms))?
            }
            false => None,
        };
        let waves = match early {
            Some(waves) => Some(waves),
            None => agent.place_late(interpreter, stages, (arrival_ms, deadline_ms))?,
        };
        // A wave that is over before it is booked is of no use, unless it comes again.
        let is_of_use = |wave: &Piece| definition.period_ms > 0 || wave.to_ms > now_ms;
        let waves = waves.filter(|waves| waves.iter().all(is_of_use));
        Ok(waves.map(|waves| Timeline::of(waves).pieces().collect()))
    }

    /// The times at which a definition can meet anything. One that recurs goes on for ever, but
    /// between two changes of the calendar all repeats within the longest period.
    fn spans_of(&self, definition: &Definition) -> Vec<Span> {
        if definition.period_ms == 0 {
            return vec![(definition.arrival_ms, definition.deadline_ms)];
        }
        let first_windows = self.reservations.iter().flat_map(|it| &it.allocation);
        let changes =
            first_windows.chain(&self.capacity.booked).flat_map(|it| [it.from_ms, it.to_ms]);
        let starts: BTreeSet<_> = changes.chain([definition.arrival_ms]).collect();
        let mut spans: Vec<Span> = Vec::new();
        for &start_ms in starts.range(definition.arrival_ms..) {
            let end_ms = start_ms + self.capacity.longest_period_ms;
            match spans.last_mut() {
                Some(last) if last.1 >= start_ms => last.1 = end_ms,
                _ => spans.push((start_ms, end_ms)),
            }
        }
        spans
    }

    /// What some reservations give together. It holds only within the spans.
    fn load(
        &self,
        counts: impl Fn(&Reservation) -> bool,
        spans: &[Span],
        effort: &mut Effort,
    ) -> Result<Timeline, Refusal> {
        let mut pieces = Vec::new();
        for reservation in self.reservations.iter().filter(|it| counts(it)) {
            let (from_ms, to_ms) = (spans[0].0, spans[spans.len() - 1].1);
            let whole = [(from_ms, to_ms)];
            for &(from_ms, to_ms) in
                if reservation.definition.period_ms == 0 { &whole } else { spans }
            {
                let cut = |it: Piece| Piece {
                    from_ms: it.from_ms.max(from_ms),
                    to_ms: it.to_ms.min(to_ms),
                    ..it
                };
                pieces.extend(effort.collect(reservation.pieces(from_ms, to_ms).map(cut))?);
            }
        }
        Ok(Timeline::of(pieces))
    }

    /// The reservations are one user's. The fullest window starts or ends where their sum changes.
    fn check_average(&self, spans: &[Span], effort: &mut Effort) -> Result<(), Refusal> {
        let &Reservable { window_ms, average_share, .. } = self.capacity.rules;
        let limit = scaled(self.capacity.plan, average_share);
        for &(from_ms, to_ms) in spans.iter().filter(|_| average_share < 1.0) {
            let load = self.load(|_| true, &[(from_ms - window_ms, to_ms + window_ms)], effort)?;
            let pieces: Vec<_> = load.pieces().collect();
            for kind in (0..limit.0.len()).filter(|&kind| self.capacity.counted[kind] == 1) {
                if fullest_window(&pieces, kind, window_ms)
                    > i128::from(limit[kind]) * i128::from(window_ms)
                {
                    return Err(Refusal::AboveAverageLimit);
                }
            }
        }
        Ok(())
    }

    fn fits(&self, amount: Resource, room: Resource) -> bool {
        let lack = (amount - room).zip_with(self.capacity.counted, |lack, counted| lack * counted);
        lack.fits_in(Resource::ZERO)
    }
}

/// The most of each type that reservations give at one time in a span. Where that would take too
/// long to work out, it is the sum of their own peaks.
pub(super) fn peak<'a>(
    reservations: impl Iterator<Item = &'a Reservation> + Clone,
    from_ms: i64,
    to_ms: i64,
) -> Resource {
    fn most(pieces: impl Iterator<Item = Piece>) -> Resource {
        pieces.fold(Resource::ZERO, |most, piece| most.max_each(piece.amount))
    }
    match Effort::new().collect(reservations.clone().flat_map(|it| it.pieces(from_ms, to_ms))) {
        Ok(pieces) => most(Timeline::of(pieces).backwards(from_ms, to_ms)),
        Err(_) => reservations.map(|it| most(it.allocation.iter().copied())).sum(),
    }
}

/// Lowers `free`, which covers a definition's first window, to what `load` leaves of `limit` in
/// each of its windows.
fn fold(
    free: &mut Timeline,
    definition: &Definition,
    spans: &[Span],
    limit: Resource,
    load: &Timeline,
    effort: &mut Effort,
) -> Result<(), Refusal> {
    let &Definition { arrival_ms, deadline_ms, .. } = definition;
    for step in spans.iter().flat_map(|&(from_ms, to_ms)| load.backwards(from_ms, to_ms)) {
        // A step that reaches into three windows covers the second whole.
        for shift in definition.shifts(step.from_ms, step.to_ms).take(2) {
            let (from_ms, to_ms) =
                (arrival_ms.max(step.from_ms - shift), deadline_ms.min(step.to_ms - shift));
            effort.spend(free.update(from_ms, to_ms, |free| free.min_each(limit - step.amount)))?;
        }
    }
    Ok(())
}

/// The most amount-milliseconds of one type in any window.
fn fullest_window(pieces: &[Piece], kind: usize, window_ms: i64) -> i128 {
    let area =
        |piece: &Piece, ms: i64| i128::from(piece.amount[kind]) * i128::from(ms - piece.from_ms);
    let mut sums = vec![0];
    sums.extend(pieces.iter().scan(0, |sum, piece| {
        *sum += area(piece, piece.to_ms);
        Some(*sum)
    }));
    let until = |ms: i64| {
        let whole = pieces.partition_point(|piece| piece.to_ms <= ms);
        sums[whole] + pieces.get(whole).map_or(0, |piece| area(piece, ms).max(0))
    };
    let ends = pieces.iter().flat_map(|piece| [piece.from_ms + window_ms, piece.to_ms]);
    ends.map(|ms| until(ms) - until(ms - window_ms)).max().unwrap_or(0)
}

fn scaled(amount: Resource, share: f32) -> Resource {
    amount.map(|amount| (amount as f64 * f64::from(share)).round() as i64)
}
