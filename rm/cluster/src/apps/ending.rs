//! The end of attempts and applications: retries, kills and eviction.
//!
//! An application's end has three steps. Its outcome is decided, and sent to the store. Once that
//! is stored, reports show it. Once it shows and the last attempt has ended too, which for an AM
//! that unregistered is when it exits, the application leaves the scheduler and the nodes.

use std::net::IpAddr;
use std::sync::Arc;

use ryarn_scheduler::{AppKey, Ending, Key, NodeKey, SchedulerEvent};

use super::{Attempt, Outcome};
use crate::exit_status::*;
use crate::recovery::NEVER_STARTED;
use crate::store::AfterStore;
use crate::{
    ApplicationId, AttemptId, AttemptState, CallError, Cluster, Completion, Effect, Kill, Record,
    diagnostics, keep_end,
};

/// How many attempts are remembered before those that no longer count are dropped.
const KEPT_ATTEMPTS: usize = 100;

impl Cluster {
    pub(crate) fn kill_for(
        &mut self,
        user: &str,
        address: Option<IpAddr>,
        call: &Kill,
    ) -> Result<(), CallError> {
        self.apps.find(call.id)?;
        let reason = keep_end(&call.reason, self.settings.applications.diagnostics_limit_chars);
        self.kill(call.id, Outcome::killed(&diagnostics::killed(call.id, user, address, reason)));
        Ok(())
    }

    /// Ends an application, unless its outcome is decided already.
    pub(crate) fn kill(&mut self, id: ApplicationId, outcome: Outcome) {
        if self.apps.get_mut(id).outcome.is_some() {
            return;
        }
        if let Some(&app) = self.apps.live.get(&id) {
            self.end_attempt(app, AttemptState::Killed, false);
        }
        self.decide_outcome(id, outcome);
    }

    pub(crate) fn am_container_ended(&mut self, node: NodeKey, completion: &Completion) {
        let (attempt, id) = (completion.id.attempt(), completion.id.application());
        let blames_node = completion.exit_status != 0
            && !(KILLED_AFTER_COMPLETION..=ABORTED).contains(&completion.exit_status);
        if blames_node
            && self.settings.applications.am_blacklisting
            && let Some(node) = self.scheduler.ledger().nodes.get(node)
        {
            self.apps.get_mut(id).am_failed_on.insert(Arc::clone(&node.name));
        }
        let diagnostics = diagnostics::am_exited(completion, &self.application_page(id));
        self.am_gone(attempt, Some(completion.exit_status), diagnostics);
    }

    /// An AM has exited, gone silent, or could not be started.
    pub(crate) fn am_gone(&mut self, id: AttemptId, exit_status: Option<i32>, diagnostics: String) {
        let Some((attempt, app)) = self.apps.open_attempt(id) else {
            return;
        };
        if attempt.state == AttemptState::Finishing {
            self.end_attempt(app, AttemptState::Finished, false);
            return self.retire(id.application);
        }
        attempt.am_exit_status = exit_status.unwrap_or(INVALID);
        attempt.diagnostics =
            keep_end(&diagnostics, self.settings.applications.diagnostics_limit_chars).into();
        attempt.finish_ms = self.clock.now.wall_ms;
        let outcome = self.outcome_of_failure(id.application);
        let keeps_containers = self.apps.sessions[app].submission.keeps_containers;
        self.end_attempt(app, AttemptState::Failed, outcome.is_none() && keeps_containers);
        match outcome {
            Some(outcome) => self.decide_outcome(id.application, outcome),
            None => {
                self.drop_old_attempt(id.application);
                self.start_attempt(id.application, app);
            }
        }
    }

    /// How an application ends when its last attempt has failed, unless it gets another.
    pub(super) fn outcome_of_failure(&self, id: ApplicationId) -> Option<Outcome> {
        let (application, settings) = (&self.apps.all[&id], &self.settings.applications);
        let (submission, attempt) = (&application.submission, application.attempts.last()?);
        let global_limit = settings.global_max_attempts;
        let limit = submission.max_attempts.unwrap_or(settings.max_attempts).min(global_limit);
        // A limit of one means that the AM must not run twice, whatever ended it.
        let may_run_again = limit > 1 || *attempt.diagnostics == *NEVER_STARTED;
        if !submission.is_unmanaged() && may_run_again && self.failures(id) < limit {
            return None;
        }
        let diagnostics =
            diagnostics::out_of_attempts(submission, limit, global_limit, &attempt.diagnostics);
        Some(Outcome { ending: Ending::Failed, diagnostics: diagnostics.into() })
    }

    /// Ends the current attempt: its token, its AM, its asks and, unless kept, its containers.
    pub(super) fn end_attempt(&mut self, app: AppKey, state: AttemptState, keep_containers: bool) {
        let (id, progress) = (self.apps.sessions[app].attempt, self.apps.sessions[app].progress);
        let page = self.application_page(id.application);
        let containers_granted = self.scheduler.ledger().apps[app].granted();
        let Some((attempt, _)) = self.apps.open_attempt(id) else {
            return;
        };
        let was_started =
            !matches!(attempt.state, AttemptState::Scheduled | AttemptState::AllocatedSaving);
        let am = attempt.am.clone().filter(|_| was_started);
        // A launch that is under way must be given up, even if its container is gone.
        let is_launching = attempt.state == AttemptState::Allocated;
        let was_up = match attempt.state {
            AttemptState::Launched => attempt.am_exit_status == INVALID,
            state => matches!(state, AttemptState::Running | AttemptState::Finishing),
        };
        attempt.containers_granted = containers_granted;
        attempt.progress = if was_up { 1.0 } else { progress };
        // An attempt that unregistered was stored then.
        if state != AttemptState::Finished {
            attempt.finish_ms = self.clock.now.wall_ms;
            attempt.rpc_address = None;
            attempt.tracking_url = Some(page.into());
            self.store_attempt(id.application, Some(state));
        }
        self.set_attempt_state(id.application, state);
        let am_is_live =
            |am: &crate::Grant| self.scheduler.ledger().container_of(app, am.id).is_some();
        if let Some(am) = am.filter(|am| is_launching || am_is_live(am)) {
            self.effects.push(Effect::StopAm(Box::new(self.am_container(app, am))));
        }
        self.schedule(SchedulerEvent::AppAttemptRemoved { app, keep_containers });
        self.apps.sessions[app].close(keep_containers, &mut self.nodes);
        let used = self.scheduler.ledger().apps[app].resource_seconds(self.clock.now.steady_ms);
        self.apps.get_mut(id.application).resource_seconds = used;
    }

    pub(crate) fn decide_outcome(&mut self, id: ApplicationId, outcome: Outcome) {
        let application = self.apps.get_mut(id);
        application.outcome = Some(outcome);
        application.finish_ms = self.clock.now.wall_ms;
        if let Some(deadline_ms) = application.deadline_ms() {
            self.apps.deadlines.remove(&(deadline_ms, id));
        }
        self.store_application(id);
        self.end_agreement(id);
        self.writes.then(AfterStore::ShowOutcome(id));
    }

    pub(crate) fn show_outcome(&mut self, id: ApplicationId) {
        let application = self.apps.get_mut(id);
        application.context = Default::default();
        application.am_asks = Vec::new();
        if let Some(state) = application.outcome.as_ref().map(Outcome::state) {
            self.set_application_state(id, state);
        }
        self.retire(id);
    }

    /// Takes the last step, if the other two are done.
    fn retire(&mut self, id: ApplicationId) {
        let application = self.apps.get_mut(id);
        let is_done =
            application.is_over() && application.attempts.last().is_none_or(Attempt::has_ended);
        let Some(ending) =
            application.outcome.as_ref().map(|outcome| outcome.ending).filter(|_| is_done)
        else {
            return;
        };
        application.logs.application_ended(self.clock.now.steady_ms);
        self.promised_nodes.remove(&id);
        self.end_renewal(id);
        if let Some(app) = self.apps.live.remove(&id) {
            self.schedule(SchedulerEvent::AppRemoved { app, ending });
            self.inheritance.forget(id);
            for node in self.apps.sessions.remove(app).ran_on.ones() {
                if let Some(orders) = self.nodes.orders(NodeKey::from_index(node)) {
                    orders.finish_applications.push(id);
                }
            }
        }
        self.summarize(id);
        self.apps.ended.push_back(id);
        self.evict_oldest();
    }

    /// The store may be set to keep fewer ended applications than memory does.
    pub(super) fn evict_oldest(&mut self) {
        let most = self.settings.applications.max_completed;
        let most_stored = self.settings.recovery.max_completed_stored.min(most);
        while self.apps.ended.len() - self.apps.unstored > most_stored {
            self.store(Record::RemoveApplication(self.apps.ended[self.apps.unstored]));
            self.apps.unstored += 1;
        }
        while self.apps.ended.len() > most
            && let Some(oldest) = self.apps.ended.pop_front()
        {
            self.apps.all.remove(&oldest);
            self.apps.unstored -= 1;
        }
    }

    /// The attempts that count against an application's limit.
    fn failures(&self, id: ApplicationId) -> u32 {
        let attempts = &self.apps.all[&id].attempts;
        attempts.iter().filter(|attempt| self.counts_as_failure(attempt)).count() as u32
    }

    fn counts_as_failure(&self, attempt: &Attempt) -> bool {
        let window_ms = self.apps.all[&attempt.id.application].submission.failure_window_ms;
        let age_ms = self.clock.now.wall_ms.saturating_sub(attempt.finish_ms);
        let is_excused = matches!(
            attempt.am_exit_status,
            ABORTED | DISKS_FAILED | PREEMPTED | KILLED_BY_RESOURCE_MANAGER
        );
        !is_excused && window_ms.is_none_or(|window_ms| age_ms <= window_ms)
    }

    /// Keeps a service that is retried for years from growing without end.
    fn drop_old_attempt(&mut self, id: ApplicationId) {
        let attempts = &self.apps.all[&id].attempts;
        if attempts.len() >= KEPT_ATTEMPTS
            && let Some(index) =
                attempts.iter().position(|attempt| !self.counts_as_failure(attempt))
        {
            let dropped = self.apps.get_mut(id).attempts.remove(index);
            self.store(Record::RemoveAttempt(dropped.id));
        }
    }

    fn application_page(&self, id: ApplicationId) -> String {
        format!("{}/cluster/app/{id}", self.activation.web_url)
    }
}
