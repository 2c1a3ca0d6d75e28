//! YARN's advance reservations: amounts of a queue's guarantee, booked ahead of time.
//!
//! A [`Definition`] says what is wanted and between which times. [`Reservations::plan`] finds it
//! room beside the other reservations and the agreements, or says why there is none.

mod agent;
mod calendar;
mod definition;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_conf::Resource;

use self::calendar::Calendar;
pub use self::calendar::Capacity;
pub use self::definition::{Definition, Interpreter, LAST_MS, ReservationId, Stage};

/// The most reservations that are kept, those that have lately ended included.
const MOST_RESERVATIONS: usize = 10_000;

/// A reservation that has been accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub id: ReservationId,
    /// The path of its queue.
    pub plan: Arc<str>,
    pub user: Arc<str>,
    pub definition: Definition,
    pub accepted_ms: i64,
    /// What it gives in its first window, in order of time.
    pub allocation: Vec<Piece>,
}

/// An amount from one wall time until another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub from_ms: i64,
    pub to_ms: i64,
    pub amount: Resource,
}

/// Why a reservation is not made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the queue has no room for it between its arrival and its deadline, beside the other \
         reservations and the agreements"
    )]
    NoRoom,
    #[error("the user would hold more than the queue's instantaneous-max-capacity")]
    AboveInstantaneousLimit,
    #[error(
        "the user would hold more than the queue's average-capacity over its reservation-window"
    )]
    AboveAverageLimit,
    #[error("it would take too many steps to plan: narrow its window, or lengthen its period")]
    TooIntricate,
    #[error("there are {MOST_RESERVATIONS} reservations, which is the limit")]
    TooMany,
}

/// The reservations of every queue.
#[derive(Debug, Default)]
pub struct Reservations(BTreeMap<ReservationId, Arc<Reservation>>);

impl Reservations {
    /// Finds the allocation for `wanted`, in place of an earlier one with its id. Changes nothing.
    pub fn plan(
        &self,
        wanted: &Reservation,
        capacity: &Capacity<'_>,
        now_ms: i64,
    ) -> Result<Vec<Piece>, Refusal> {
        if self.0.len() >= MOST_RESERVATIONS && !self.0.contains_key(&wanted.id) {
            return Err(Refusal::TooMany);
        }
        wanted.definition.check(now_ms, capacity.longest_period_ms)?;
        let others = self.iter().filter(|other| other.id != wanted.id).map(|other| &**other);
        Calendar::new(others.collect(), capacity).allocate(wanted, now_ms)
    }

    /// The reservations that a queue can no longer keep in the time to come, the newest first.
    pub fn overbooked(
        &self,
        plan: &str,
        capacity: &Capacity<'_>,
        now_ms: i64,
    ) -> Vec<ReservationId> {
        Calendar::new(self.iter().map(|it| &**it).collect(), capacity).overbooked(plan, now_ms)
    }

    /// The most that all reservations together give at any time in a span.
    pub fn peak(&self, from_ms: i64, to_ms: i64) -> Resource {
        calendar::peak(self.iter().map(|it| &**it), from_ms, to_ms)
    }

    /// Adds or replaces one.
    pub fn insert(&mut self, reservation: Arc<Reservation>) {
        self.0.insert(reservation.id, reservation);
    }

    /// Takes one out.
    pub fn remove(&mut self, id: ReservationId) -> Option<Arc<Reservation>> {
        self.0.remove(&id)
    }

    /// The one with this id.
    pub fn get(&self, id: ReservationId) -> Option<&Arc<Reservation>> {
        self.0.get(&id)
    }

    /// All of them, in id order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Reservation>> + Clone {
        self.0.values()
    }
}

impl Reservation {
    /// The pieces that reach into a span, uncut and in order, with every recurrence.
    pub fn pieces(&self, from_ms: i64, to_ms: i64) -> impl Iterator<Item = Piece> {
        let shifted = move |shift| {
            self.allocation.iter().map(move |&Piece { from_ms, to_ms, amount }| Piece {
                from_ms: from_ms + shift,
                to_ms: to_ms + shift,
                amount,
            })
        };
        let all = self.definition.shifts(from_ms, to_ms).flat_map(shifted);
        all.filter(move |piece| piece.from_ms < to_ms && piece.to_ms > from_ms)
    }

    /// What it gives at a time.
    pub fn amount_at(&self, ms: i64) -> Resource {
        self.pieces(ms, ms + 1).map(|piece| piece.amount).sum()
    }

    /// Whether a window of it, from an arrival to a deadline, reaches into a span.
    pub fn is_open_in(&self, from_ms: i64, to_ms: i64) -> bool {
        self.definition.shifts(from_ms, to_ms).next().is_some()
    }
}

#[cfg(test)]
mod tests;
