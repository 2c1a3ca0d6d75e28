//! A short cut for a driver in virtual time, most of whose AMs have nothing to say or to hear.

use crate::{AttemptId, Cluster};

impl Cluster {
    /// Stands in for a registered AM's empty `allocate`, and says so, unless a container has been
    /// granted to it or has ended, or its gang waits. Other news waits for its next real call.
    pub fn quiet_allocate(&mut self, wall_ms: u64, attempt: AttemptId) -> bool {
        self.clock.advance(wall_ms);
        let Some(app) = self.session_of(attempt) else { return false };
        let session = &mut self.apps.sessions[app];
        session.last_seen_ms = Some(self.clock.now.steady_ms);
        session.granted.is_empty()
            && session.completed.is_empty()
            && !self.scheduler.gang_waits(app)
    }
}
