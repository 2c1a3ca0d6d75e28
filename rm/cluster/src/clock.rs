//! The time, as events tell it.

use ryarn_scheduler::Now;

/// How late a tick may be before the rest of the gap counts as our own stall.
const GRACE_MS: u64 = 1000;

/// Turns wall time into steady time, which every expiry goes by.
///
/// A tick comes every `tick_ms`, so a longer gap between events means that the process was stalled
/// or the wall clock was set. Neither is a peer's fault, so such a gap is not counted.
#[derive(Debug)]
pub(crate) struct Clock {
    pub now: Now,
    pub tick_ms: u64,
}

impl Clock {
    pub fn new(wall_ms: u64, tick_ms: u64) -> Self {
        Self { now: Now { wall_ms, steady_ms: 0 }, tick_ms }
    }

    #[inline]
    pub fn advance(&mut self, wall_ms: u64) {
        let gap_ms = wall_ms.saturating_sub(self.now.wall_ms);
        self.now =
            Now { wall_ms, steady_ms: self.now.steady_ms + gap_ms.min(self.tick_ms + GRACE_MS) };
    }
}
