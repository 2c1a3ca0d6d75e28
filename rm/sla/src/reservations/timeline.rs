//! An amount that changes in steps over time.

use std::collections::BTreeMap;

use ryarn_conf::Resource;

use super::{Piece, Refusal};

/// The most steps that planning one reservation may take. It runs on the loop.
const MOST_STEPS: usize = 200_000;

/// Each amount holds from its time until the next. Before the first there is nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Timeline(BTreeMap<i64, Resource>);

/// What is left of [`MOST_STEPS`].
pub(super) struct Effort(usize);

impl Timeline {
    /// The sum of the pieces.
    pub fn of(pieces: impl IntoIterator<Item = Piece>) -> Self {
        let mut changes = BTreeMap::<_, Resource>::new();
        for Piece { from_ms, to_ms, amount } in pieces {
            *changes.entry(from_ms).or_default() += amount;
            *changes.entry(to_ms).or_default() -= amount;
        }
        changes.retain(|_, change| !change.is_zero());
        let mut sum = Resource::ZERO;
        for change in changes.values_mut() {
            sum += *change;
            *change = sum;
        }
        Self(changes)
    }

    pub fn at(&self, ms: i64) -> Resource {
        self.0.range(..=ms).next_back().map_or(Resource::ZERO, |(_, amount)| *amount)
    }

    /// The steps that make up a span, cut to it, from its end back to its start.
    pub fn backwards(&self, from_ms: i64, mut to_ms: i64) -> impl Iterator<Item = Piece> {
        let earlier = self.0.range(..to_ms).rev().map(|(ms, amount)| (*ms, *amount));
        earlier.chain([(i64::MIN, Resource::ZERO)]).map_while(move |(ms, amount)| {
            let piece = Piece { from_ms: ms.max(from_ms), to_ms, amount };
            to_ms = piece.from_ms;
            (piece.from_ms < piece.to_ms).then_some(piece)
        })
    }

    /// The steps that have something, in order.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        let steps = self.0.iter().zip(self.0.keys().skip(1));
        let pieces = steps.map(|((&from_ms, &amount), &to_ms)| Piece { from_ms, to_ms, amount });
        pieces.filter(|piece| !piece.amount.is_zero())
    }

    /// Changes the amounts in a span, and says how many steps that has.
    pub fn update(
        &mut self,
        from_ms: i64,
        to_ms: i64,
        change: impl Fn(Resource) -> Resource,
    ) -> usize {
        if from_ms >= to_ms {
            return 0;
        }
        for ms in [from_ms, to_ms] {
            self.0.insert(ms, self.at(ms));
        }
        self.0.range_mut(from_ms..to_ms).map(|(_, amount)| *amount = change(*amount)).count()
    }
}

impl Piece {
    /// As it is when time runs backwards.
    pub(super) fn mirrored(self) -> Self {
        Self { from_ms: -self.to_ms, to_ms: -self.from_ms, ..self }
    }
}

impl Effort {
    pub fn new() -> Self {
        Self(MOST_STEPS)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Refusal> {
        self.0 = self.0.checked_sub(steps).ok_or(Refusal::TooIntricate)?;
        Ok(())
    }

    /// Collects what may be endless.
    pub fn collect<T>(&mut self, items: impl Iterator<Item = T>) -> Result<Vec<T>, Refusal> {
        let items: Vec<_> = items.take(self.0 + 1).collect();
        self.spend(items.len())?;
        Ok(items)
    }
}
