//! The part of the loop's time that HTTP may have, however hard somebody polls.

use std::collections::HashMap;
use std::mem::Discriminant;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use ryarn_cluster::Request;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::Vitals;

/// With this fraction of its time going to other work, the loop is busy.
const BUSY_LOAD: f32 = 0.08;
/// What HTTP may have of a busy loop, as a fraction of the time that the other work takes.
const BUSY_SHARE: f32 = 0.04;
/// But never less than this fraction of all time.
const LEAST_SHARE: f32 = 0.007;
/// What it may have otherwise, as a fraction of all time.
const CALM_SHARE: f32 = 0.5;
/// What it can save up, so that an occasional listing is not slowed.
const MOST_SAVED: Duration = Duration::from_millis(50);
/// What a call from another thread costs the loop beside its handling: a wake-up each way.
const HAND_OVER: Duration = Duration::from_micros(15);
/// A kind of call that took longer than this is a listing.
const LONG_CALL: Duration = Duration::from_micros(50);
/// The share may have changed by then.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

/// Makes HTTP's calls wait until the time that earlier ones took has been earned.
pub(crate) struct Ration {
    vitals: Arc<Vitals>,
    budget: Mutex<Budget>,
    /// Listings take turns here first, so that a short call waits behind at most one of their pages.
    listings: Mutex<()>,
    /// Whether the last call of each kind was short.
    was_short: std::sync::Mutex<HashMap<Discriminant<Request>, bool>>,
}

/// Leave for one call.
pub(crate) struct Turn<'a> {
    ration: &'a Ration,
    kind: Discriminant<Request>,
    _listing: Option<MutexGuard<'a, ()>>,
}

struct Budget {
    /// Negative while in debt.
    saved_s: f32,
    counted_at: Instant,
    /// HTTP's total as of then.
    spent: Duration,
}

impl Ration {
    pub fn new(vitals: Arc<Vitals>) -> Self {
        let budget = Budget::full(Instant::now(), vitals.http_busy());
        Self {
            vitals,
            budget: Mutex::new(budget),
            listings: Mutex::default(),
            was_short: Default::default(),
        }
    }

    /// Waits until `request` may go to the loop.
    pub async fn turn(&self, request: &Request) -> Turn<'_> {
        let kind = std::mem::discriminant(request);
        let is_short = self.kinds().get(&kind) == Some(&true);
        let listing = if is_short { None } else { Some(self.listings.lock().await) };
        let (mut budget, vitals) = (self.budget.lock().await, &self.vitals);
        while let Some(wait) = budget.count(Instant::now(), vitals.http_busy(), vitals.own_load()) {
            tokio::time::sleep(wait).await;
        }
        vitals.charge_http(HAND_OVER);
        Turn { ration: self, kind, _listing: listing }
    }

    fn kinds(&self) -> std::sync::MutexGuard<'_, HashMap<Discriminant<Request>, bool>> {
        self.was_short.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Notes how long the loop took. The loop has charged that itself, since a caller may hang up.
    pub fn end(self, took: Duration) {
        self.ration.kinds().insert(self.kind, took <= LONG_CALL);
    }
}

impl Budget {
    fn full(now: Instant, spent: Duration) -> Self {
        Self { saved_s: MOST_SAVED.as_secs_f32(), counted_at: now, spent }
    }

    /// Brings it up to date, and says how long to wait if it is in debt.
    fn count(&mut self, now: Instant, spent: Duration, load: f32) -> Option<Duration> {
        let share = if load < BUSY_LOAD { CALM_SHARE } else { LEAST_SHARE.max(BUSY_SHARE * load) };
        let earned_s = (now - self.counted_at).as_secs_f32() * share;
        let saved_s = self.saved_s + earned_s - (spent - self.spent).as_secs_f32();
        *self = Self { saved_s: saved_s.min(MOST_SAVED.as_secs_f32()), counted_at: now, spent };
        (saved_s < 0.0).then(|| Duration::from_secs_f32(-saved_s / share).min(LONGEST_SLEEP))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fraction of a minute that a caller gets who never pauses.
    fn taken_at(load: f32) -> f32 {
        let (start, page) = (Instant::now(), Duration::from_micros(300));
        let (mut now, mut spent) = (start, Duration::ZERO);
        let mut budget = Budget::full(now, spent);
        while now - start < Duration::from_secs(60) {
            match budget.count(now, spent, load) {
                Some(wait) => now += wait.max(Duration::from_millis(1)),
                None => (now, spent) = (now + page, spent + page),
            }
        }
        spent.div_duration_f32(now - start)
    }

    #[test]
    fn a_poller_gets_half_of_a_calm_loop_and_little_of_a_busy_one() {
        for (load, expected) in [(0.0, 0.5), (0.07, 0.5), (0.1, 0.007), (0.5, 0.02), (1.0, 0.04)] {
            let taken = taken_at(load);
            assert!((taken - expected).abs() < 0.002, "{taken} at a load of {load}");
        }
    }
}
