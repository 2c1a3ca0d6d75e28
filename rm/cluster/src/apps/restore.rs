//! Making applications and attempts from their records.

use std::sync::Arc;

use ryarn_conf::SchedulerKind;
use ryarn_scheduler::{
    AppKey, AppSpec, Applicant, Ending, PartitionKey, QueueKey, Rejection, ResourceRequest,
    RestoredAttempt,
};

use super::session::{Phase, Session};
use super::{Application, Attempt, Outcome};
use crate::{
    ApplicationId, ApplicationRecord, ApplicationState, Ask, AskKey, AttemptRecord, AttemptState,
    Cluster, RecoveryError, Resource, Submission,
};

const KILL_UNDER_WAY: &str = "The application was being killed when the ResourceManager restarted";

/// An application's records.
pub(crate) struct StoredApplication {
    pub record: ApplicationRecord,
    /// Oldest first.
    pub attempts: Vec<AttemptRecord>,
}

/// An application that goes back to the scheduler.
struct Returning {
    id: ApplicationId,
    queue: QueueKey,
    /// Its last attempt, unless that has ended.
    open: Option<AttemptRecord>,
}

impl Cluster {
    pub(crate) fn restore_applications(
        &mut self,
        stored: Vec<StoredApplication>,
        fails_fast: bool,
    ) -> Result<(), RecoveryError> {
        let (mut ended, mut live) = (Vec::new(), Vec::new());
        for StoredApplication { record, mut attempts } in stored {
            let (id, application) =
                (record.submission.id, Application::restored(record, &attempts));
            match application.outcome {
                Some(_) => ended.push((application.finish_ms, id)),
                None => live.push((id, attempts.pop().filter(|last| last.final_state.is_none()))),
            }
            self.apps.all.insert(id, Box::new(application));
        }
        ended.sort_unstable();
        self.apps.ended.extend(ended.into_iter().map(|(_, id)| id));
        self.evict_oldest();

        // Paths go first: a short name may stand for a queue that one of them creates.
        live.sort_by_key(|(id, _)| !self.apps.all[id].queue.contains('.'));
        let mut returning = Vec::with_capacity(live.len());
        for (id, open) in live {
            let queue = self.restore_queue_or_end(id, fails_fast)?;
            returning.extend(queue.map(|queue| Returning { id, queue, open }));
        }
        // Those that run go first, since the limits on running applications count them.
        let has_am =
            |open: &Option<AttemptRecord>| open.as_ref().is_some_and(|open| open.am.is_some());
        returning.sort_by_key(|app| (!has_am(&app.open), app.id));
        returning.into_iter().for_each(|app| self.return_to_scheduler(app));
        Ok(())
    }

    /// A live application's leaf, or `None` if the application ends instead.
    fn restore_queue_or_end(
        &mut self,
        id: ApplicationId,
        fails_fast: bool,
    ) -> Result<Option<QueueKey>, RecoveryError> {
        if let Some(outcome) = self.interrupted_outcome(id) {
            self.decide_outcome(id, outcome);
            return Ok(None);
        }
        let application = self.apps.get_mut(id);
        let (submission, queue) =
            (Arc::clone(&application.submission), Arc::clone(&application.queue));
        let Submission { owner, name, tags, .. } = &*submission;
        let applicant = Applicant { user: owner, queue: &queue, name, tags, priority: None };
        match self.scheduler.restore_queue(&applicant) {
            Ok(leaf) => {
                let am_asks = self.restore_am_asks(&submission, leaf);
                let application = self.apps.get_mut(id);
                application.am_asks = am_asks;
                if self.settings.scheduler.kind != SchedulerKind::Fifo {
                    application.queue = Arc::clone(&self.scheduler.ledger().queues[leaf].path);
                }
                Ok(Some(leaf))
            }
            Err(cause) if fails_fast => {
                Err(RecoveryError::QueueGone { id, queue, cause: cause.to_string() })
            }
            Err(cause) => {
                self.kill_homeless(id, &cause);
                Ok(None)
            }
        }
    }

    /// The outcome of an application whose last attempt's end was stored, and its own was not.
    fn interrupted_outcome(&self, id: ApplicationId) -> Option<Outcome> {
        let last = self.apps.all[&id].attempts.last()?;
        match last.state {
            AttemptState::Finished => Some(Outcome {
                ending: Ending::Finished,
                diagnostics: Arc::clone(&last.diagnostics),
            }),
            AttemptState::Killed => Some(Outcome::killed(KILL_UNDER_WAY)),
            AttemptState::Failed => self.outcome_of_failure(id),
            _ => None,
        }
    }

    fn kill_homeless(&mut self, id: ApplicationId, cause: &Rejection) {
        let application = self.apps.get_mut(id);
        // The stored attempt needs no state of its own: it takes that of its application.
        if let Some(attempt) = application.attempts.last_mut().filter(|last| !last.has_ended()) {
            (attempt.state, attempt.finish_ms) = (AttemptState::Killed, self.clock.now.wall_ms);
        }
        let diagnostics = format!(
            "Application {id} was killed when the ResourceManager restarted, because it cannot \
             return to the queue {}: {cause}",
            application.queue
        );
        self.decide_outcome(id, Outcome::killed(&diagnostics));
    }

    /// The AM's rows, which were accepted once and are not tested again.
    fn restore_am_asks(&mut self, submission: &Submission, leaf: QueueKey) -> Vec<ResourceRequest> {
        let asks = submission.am_asks.as_deref().unwrap_or_default();
        let Some(any) = asks.iter().find(|ask| ask.place.is_none()) else {
            return Vec::new();
        };
        let (labels, rules) = (&self.settings.labels, &self.scheduler.ledger().queues[leaf].rules);
        let label = (any.label.as_deref().filter(|label| !label.is_empty()))
            .or(labels.am_default_label.as_deref())
            .or(submission.label.as_deref())
            .or(rules.default_label.as_deref())
            .filter(|_| labels.enabled)
            .unwrap_or_default()
            .to_owned();
        let partition = self.scheduler.restore_partition(&label);
        let cap = self.scheduler.maximum_allocation(Some(leaf), 0).max_each(any.size);
        let size = self.scheduler.normalize(&any.size, &cap);
        let row = |ask: &Ask| ResourceRequest {
            key: AskKey { priority: 0, request_id: any.key.request_id },
            place: ask.place.clone(),
            size,
            count: 1,
            relax_locality: ask.relax_locality,
            partition: if ask.place.is_none() { partition } else { PartitionKey::DEFAULT },
        };
        asks.iter().map(row).collect()
    }

    fn return_to_scheduler(&mut self, Returning { id, queue, open }: Returning) {
        let (app, application) = (self.apps.sessions.next_key(), &self.apps.all[&id]);
        let (submission, last) = (Arc::clone(&application.submission), application.attempts.last());
        let path = Arc::clone(&self.scheduler.ledger().queues[queue].path);
        let spec =
            AppSpec { id, user: &submission.user, queue: &path, priority: application.priority };
        let open_seconds = open.as_ref().map_or(Resource::ZERO, |open| open.resource_seconds);
        self.scheduler.restore_app(
            app,
            &spec,
            add_seconds(application.resource_seconds, open_seconds),
        );
        let mut session = Session::new(submission, &self.nodes);
        if let Some(last) = last {
            session.attempt = last.id;
            let am = last.am.as_ref().filter(|_| open.is_some());
            self.inheritance.expect(last.id, am.map(|am| (am.node.id.clone(), am.id)));
        }
        self.apps.deadlines.extend(application.deadline_ms().map(|deadline_ms| (deadline_ms, id)));
        self.apps.sessions.add(session);
        self.apps.live.insert(id, app);
        self.pass_on_promise(id, app);
        self.begin_renewal(id, false);
        self.pass_on_gang_tags(app);
        match open {
            Some(open) => self.await_am(app, &open),
            None => self.start_attempt(id, app),
        }
    }

    /// Gives a stored attempt's AM as long to register as a new one has.
    fn await_am(&mut self, app: AppKey, record: &AttemptRecord) {
        let application = self.apps.get_mut(record.id.application);
        let ask = application.am_asks.iter().find(|ask| ask.place.is_none());
        let am = ask.map(|ask| (record.am.as_ref().map_or(ask.size, |am| am.size), ask.partition));
        if let Some(attempt) = application.attempts.last_mut() {
            let partitions = &self.scheduler.ledger().partitions;
            attempt.am_label = am.map(|(_, partition)| Arc::clone(&partitions[partition].label));
        }
        let (number, granted) = (record.id.number, record.containers_granted);
        self.scheduler.restore_attempt(app, RestoredAttempt { number, am, granted });
        let session = &mut self.apps.sessions[app];
        session.last_seen_ms = Some(self.clock.now.steady_ms);
        if !self.inheritance.shuts_out(record.id) {
            session.phase = Phase::Expected;
        }
    }
}

impl Application {
    fn restored(record: ApplicationRecord, attempts: &[AttemptRecord]) -> Self {
        let (ending, last_state) = match record.final_state {
            None => (None, AttemptState::Launched),
            Some(ApplicationState::Finished) => (Some(Ending::Finished), AttemptState::Finished),
            Some(ApplicationState::Killed) => (Some(Ending::Killed), AttemptState::Killed),
            Some(_) => (Some(Ending::Failed), AttemptState::Failed),
        };
        // An attempt that has a successor has failed, whether or not that was stored.
        let state =
            |index| if index + 1 == attempts.len() { last_state } else { AttemptState::Failed };
        let restored = attempts.iter().enumerate();
        let restored: Vec<_> =
            restored.map(|(index, attempt)| Attempt::restored(attempt, state(index))).collect();
        let ended = attempts.iter().zip(&restored).filter(|(_, attempt)| attempt.has_ended());
        Self {
            context: if ending.is_some() { Default::default() } else { record.context },
            queue: record.queue,
            priority: record.priority,
            lifetime_ms: record.deadline_ms.map(|ms| ms.saturating_sub(record.submit_ms)),
            state: record.final_state.unwrap_or(ApplicationState::Accepted),
            outcome: ending.map(|ending| Outcome { ending, diagnostics: record.diagnostics }),
            is_stored: true,
            submit_ms: record.submit_ms,
            launch_ms: record.launch_ms,
            finish_ms: record.finish_ms,
            resource_seconds: ended
                .map(|(record, _)| record.resource_seconds)
                .fold(Resource::ZERO, add_seconds),
            attempts: restored,
            logs: Default::default(),
            am_asks: Vec::new(),
            am_failed_on: Default::default(),
            submission: record.submission,
        }
    }
}

impl Attempt {
    /// `state` is for an attempt that was stored without one.
    fn restored(record: &AttemptRecord, state: AttemptState) -> Self {
        let mut attempt = Self {
            am: record.am.clone(),
            client_key: record.client_key,
            tracking_url: record.tracking_url.clone(),
            diagnostics: Arc::clone(&record.diagnostics),
            final_status: record.final_status,
            finish_ms: record.finish_ms,
            am_exit_status: record.am_exit_status,
            containers_granted: record.containers_granted,
            ..Self::new(record.id, record.final_state.unwrap_or(state), record.start_ms)
        };
        attempt.preempted.resource_seconds = record.preempted_seconds;
        attempt.progress = if attempt.has_ended() { 1.0 } else { 0.0 };
        attempt
    }
}

/// Stored figures are not trusted to leave room for their sum, or for its milliseconds.
fn add_seconds(sum: Resource, more: Resource) -> Resource {
    sum.zip_with(more, |sum, more| sum.saturating_add(more).clamp(0, i64::MAX / 2000))
}
