//! Steps that wait for their time.

use std::collections::BTreeMap;

/// Steps by time, and then in the order of entry.
pub struct Agenda<Step> {
    steps: BTreeMap<(u64, u64), Step>,
    entries: u64,
}

impl<Step> Default for Agenda<Step> {
    fn default() -> Self {
        Self { steps: BTreeMap::new(), entries: 0 }
    }
}

impl<Step> Agenda<Step> {
    /// Enters a step, after those that have the same time.
    pub fn put(&mut self, at_ms: u64, step: Step) {
        self.entries += 1;
        self.steps.insert((at_ms, self.entries), step);
    }

    /// The time of the next step.
    pub fn next_ms(&self) -> Option<u64> {
        self.steps.first_key_value().map(|(&(at_ms, _), _)| at_ms)
    }

    /// Takes the next step, with its time.
    pub fn take(&mut self) -> Option<(u64, Step)> {
        self.steps.pop_first().map(|((at_ms, _), step)| (at_ms, step))
    }
}
