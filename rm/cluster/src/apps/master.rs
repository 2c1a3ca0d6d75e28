//! An AM's token, registration and unregistration.

use std::sync::Arc;

use ryarn_scheduler::{AppKey, Ending};

use super::Outcome;
use super::session::Phase;
use crate::{
    ApplicationState, AttemptId, AttemptState, CallError, Cluster, FindAmKey, FinishMaster,
    KeyKind, MasterKey, MasterRegistered, RegisterMaster, keep_end,
};

impl Cluster {
    pub(crate) fn find_am_key(
        &self,
        &FindAmKey { attempt, key_id }: &FindAmKey,
    ) -> Result<MasterKey, CallError> {
        // An AM that a restart has shut out may connect, to be told so in a way that it acts on.
        if self.session_of(attempt).is_none() && !self.inheritance.shuts_out(attempt) {
            return Err(CallError::InvalidToken(format!(
                "{attempt} is over, or was never started"
            )));
        }
        let key = self.keys.of(KeyKind::AmRm).find(key_id);
        key.ok_or_else(|| {
            CallError::InvalidToken(format!("the token of {attempt} has an unknown key"))
        })
    }

    pub(crate) fn register_master(
        &mut self,
        id: AttemptId,
        call: RegisterMaster,
    ) -> Result<Box<MasterRegistered>, CallError> {
        self.check_handler(!call.constraints.is_empty())?;
        let app = self.session_of(id).ok_or(CallError::MasterTooLate(id))?;
        let session = &mut self.apps.sessions[app];
        let submission = &session.submission;
        let may_return = submission.is_unmanaged() && submission.keeps_containers;
        if !(session.phase == Phase::Expected || session.phase == Phase::Registered && may_return) {
            return Err(CallError::AlreadyRegistered(id.application));
        }
        session.phase = Phase::Registered;
        session.constraints = call.constraints;
        let waited_ms = session.last_seen_ms.map_or(0, |ms| self.clock.now.steady_ms - ms);
        self.tally.am_waits.registration.record(waited_ms);
        session.last_seen_ms = Some(self.clock.now.steady_ms);
        session.take_back_last_reply();
        session.has_nm_token.clear();
        session.kept.clear();
        self.am_launched(id, Ok(()));
        // The news of the launch may have gone to an earlier ResourceManager.
        self.note_launch(id.application);
        let mut client_key = crate::ClientKey::Derived;
        if let Some((attempt, _)) = self.apps.open_attempt(id) {
            client_key = attempt.client_key;
            attempt.rpc_address = Some((call.host, call.rpc_port));
            attempt.tracking_url = call.tracking_url;
        }
        self.set_attempt_state(id.application, AttemptState::Running);
        self.set_application_state(id.application, ApplicationState::Running);

        let scheduler = self.scheduler.settled();
        let queue = scheduler.ledger().apps[app].queue;
        Ok(Box::new(MasterRegistered {
            queue: Arc::clone(&scheduler.ledger().queues[queue].path),
            maximum_allocation: scheduler.maximum_allocation(Some(queue), self.clock.now.steady_ms),
            counts_vcores: scheduler.counts_vcores(),
            client_key,
            kept: self.hand_over_kept(app),
        }))
    }

    pub(crate) fn finish_master(
        &mut self,
        id: AttemptId,
        call: FinishMaster,
    ) -> Result<(), CallError> {
        if self
            .apps
            .all
            .get(&id.application)
            .is_some_and(|application| application.outcome.is_some())
        {
            return Ok(());
        }
        let app = self.session_of(id).ok_or(CallError::MasterTooLate(id))?;
        let session = &mut self.apps.sessions[app];
        if session.phase == Phase::Expected {
            return Err(CallError::NotRegistered(id));
        }
        session.phase = Phase::Finishing;
        session.last_seen_ms = Some(self.clock.now.steady_ms);
        session.progress = 1.0;
        let is_unmanaged = session.submission.is_unmanaged();
        let limit = self.settings.applications.diagnostics_limit_chars;
        let diagnostics: Arc<str> = keep_end(&call.diagnostics, limit).into();
        if let Some((attempt, _)) = self.apps.open_attempt(id) {
            attempt.final_status = call.status;
            attempt.tracking_url = call.tracking_url;
            attempt.diagnostics = Arc::clone(&diagnostics);
            attempt.finish_ms = self.clock.now.wall_ms;
        }
        self.store_attempt(id.application, Some(AttemptState::Finished));
        if is_unmanaged {
            self.end_attempt(app, AttemptState::Finished, false);
        } else {
            // The AM is left to exit by itself. Meanwhile nothing more is granted to it.
            self.set_attempt_state(id.application, AttemptState::Finishing);
            self.withdraw_asks(app);
        }
        self.decide_outcome(id.application, Outcome { ending: Ending::Finished, diagnostics });
        Ok(())
    }

    /// The application of an attempt whose AM may call.
    #[inline]
    pub(super) fn session_of(&self, attempt: AttemptId) -> Option<AppKey> {
        let &app = self.apps.live.get(&attempt.application)?;
        let session = &self.apps.sessions[app];
        (session.attempt == attempt && session.phase != Phase::Closed).then_some(app)
    }
}
