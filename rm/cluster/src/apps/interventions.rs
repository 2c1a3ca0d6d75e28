//! Signalling a container, and failing an attempt.

use crate::{AttemptId, AttemptState, CallError, Cluster, SignalContainer, diagnostics};

/// The most signals that wait for one node's heartbeat.
const MOST_SIGNALS: usize = 1000;

impl Cluster {
    pub(crate) fn signal_container(&mut self, call: &SignalContainer) -> Result<(), CallError> {
        let &SignalContainer { id, signal } = call;
        let refuse = |cause| CallError::InvalidChange(format!("{id} cannot be signalled: {cause}"));
        let app = self.apps.live.get(&id.application());
        let container = app.and_then(|&app| self.scheduler.ledger().container_of(app, id));
        let node = container.ok_or_else(|| refuse("it is not running"))?.node;
        let signals = &mut self.nodes.table[node].news().signals;
        if signals.len() >= MOST_SIGNALS {
            return Err(refuse("too many signals wait for its node"));
        }
        signals.push((id, signal));
        Ok(())
    }

    pub(crate) fn fail_attempt(&mut self, id: AttemptId) -> Result<(), CallError> {
        let attempts = &self.apps.find(id.application)?.attempts;
        let attempt = attempts.iter().find(|attempt| attempt.id == id);
        // An AM that has unregistered has settled the outcome.
        if attempt.ok_or(CallError::UnknownAttempt(id))?.state != AttemptState::Finishing {
            self.am_gone(id, None, diagnostics::FAILED_BY_USER.into());
        }
        Ok(())
    }
}
