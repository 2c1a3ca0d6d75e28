//! How long the winner of an election may act on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// The time before which ZooKeeper cannot have given our lock to another.
///
/// It is judged by the clock alone, so a process that was frozen knows before it has heard from
/// ZooKeeper. Once it has run out it is never renewed.
#[derive(Clone, Debug)]
pub struct Lease {
    start: Instant,
    /// Since `start`; 0 once it is over.
    end_us: Arc<AtomicU64>,
}

impl Lease {
    pub(super) fn new(start: Instant, length: Duration) -> Self {
        Self { start, end_us: Arc::new(AtomicU64::new(length.as_micros() as u64)) }
    }

    /// Whether we are still the only active.
    pub fn holds(&self) -> bool {
        let holds = !self.remaining().is_zero();
        if !holds {
            self.end();
        }
        holds
    }

    pub(super) fn remaining(&self) -> Duration {
        let end = Duration::from_micros(self.end_us.load(Ordering::SeqCst));
        end.saturating_sub(self.start.elapsed())
    }

    pub(super) fn extend_to(&self, end: Instant) {
        let end_us = end.duration_since(self.start).as_micros() as u64;
        if self.holds() {
            let unless_over = |old| (old != 0).then_some(end_us);
            let _ = self.end_us.fetch_update(Ordering::SeqCst, Ordering::SeqCst, unless_over);
        }
    }

    pub(super) fn end(&self) {
        self.end_us.store(0, Ordering::SeqCst);
    }
}
