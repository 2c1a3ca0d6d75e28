//! From submission to the queue.

use std::sync::Arc;

use ryarn_conf::SchedulerKind;
use ryarn_scheduler::{AppSpec, Applicant, Ending, Rejection, SchedulerEvent, Terms};

use super::gangs::check_gang_tags;
use super::{Application, Outcome, Session};
use crate::store::AfterStore;
use crate::{
    ApplicationId, ApplicationRecord, ApplicationState, CallError, Cluster, NewApplication, Notice,
    Record, Resource, Submission, Submit, diagnostics,
};

impl Cluster {
    pub(crate) fn new_application(&mut self) -> NewApplication {
        self.apps.last_number = self.apps.last_number.wrapping_add(1);
        let cluster_timestamp = self.activation.cluster_timestamp;
        NewApplication {
            id: ApplicationId { cluster_timestamp, number: self.apps.last_number },
            maximum_allocation: self
                .scheduler
                .settled()
                .maximum_allocation(None, self.clock.now.steady_ms),
        }
    }

    pub(crate) fn submit(
        &mut self,
        Submit { submission, context }: Submit,
    ) -> Result<(), CallError> {
        let id = submission.id;
        // Clients repeat a submission whose answer they missed.
        if self.apps.all.contains_key(&id) {
            return Ok(());
        }
        self.check_tags(&submission)?;
        self.check_renewal_backlog(&submission.user)?;
        check_gang_tags(&submission)?;
        self.check_storable(&submission, &context)?;
        // First against the cluster alone, so that a hopeless submission creates no queue.
        self.scheduler.settled();
        self.check_am_asks(&submission, None)?;
        let terms = self.place(&submission)?;
        let queue = terms.as_ref().map(|terms| terms.queue).ok().or(self
            .scheduler
            .ledger()
            .find_queue(&submission.queue)
            .ok());
        let am_asks = self.check_am_asks(&submission, queue)?;
        let terms = terms.and_then(|terms| {
            self.check_reservation(&submission, terms.queue)?;
            match am_asks.iter().any(|ask| self.scheduler.rules_out(terms.queue, &ask.size)) {
                true => Err(Rejection::Refused(
                    "the queue's maximum has none of a resource that the AM needs".into(),
                )),
                false => Ok(terms),
            }
        });
        let terms = terms.and_then(|terms| self.make_agreement(&submission).map(|()| terms));
        // The FIFO Scheduler shows its one queue by whatever name was submitted.
        let path = queue
            .filter(|_| self.settings.scheduler.kind != SchedulerKind::Fifo)
            .map(|queue| &self.scheduler.ledger().queues[queue].path);
        let highest_priority = self.settings.applications.cluster_max_priority;
        let application = Application {
            am_asks,
            context,
            queue: path.map_or_else(|| submission.queue.as_str().into(), Arc::clone),
            priority: terms
                .as_ref()
                .map_or(submission.priority.unwrap_or(0).min(highest_priority), |terms| {
                    terms.priority
                }),
            lifetime_ms: terms.as_ref().map_or(submission.lifetime_ms, |terms| terms.lifetime_ms),
            state: ApplicationState::NewSaving,
            outcome: None,
            is_stored: false,
            submit_ms: self.clock.now.wall_ms,
            launch_ms: 0,
            finish_ms: 0,
            attempts: Vec::new(),
            resource_seconds: Resource::ZERO,
            logs: Default::default(),
            am_failed_on: Default::default(),
            submission,
        };
        self.apps.deadlines.extend(application.deadline_ms().map(|deadline_ms| (deadline_ms, id)));
        self.apps.all.insert(id, Box::new(application));
        match terms {
            Ok(_) => {
                self.store_application(id);
                self.writes.then(AfterStore::Admit(id));
            }
            Err(rejection) => self.reject(id, &rejection),
        }
        Ok(())
    }

    /// The outer error fails the call; with the inner one, the application is taken and fails.
    fn place(&mut self, submission: &Submission) -> Result<Result<Terms, Rejection>, CallError> {
        let Submission { owner, queue, name, tags, priority, lifetime_ms, .. } = submission;
        let applicant = Applicant { user: owner, queue, name, tags, priority: *priority };
        match self.scheduler.place(&applicant, *lifetime_ms, self.clock.now.steady_ms) {
            Err(Rejection::Denied(fault)) => {
                Err(CallError::InvalidSubmission(format!("{} is refused: {fault}", submission.id)))
            }
            placed => Ok(placed),
        }
    }

    fn reject(&mut self, id: ApplicationId, rejection: &Rejection) {
        let diagnostics =
            diagnostics::rejected(&self.apps.get_mut(id).submission, rejection).into();
        self.decide_outcome(id, Outcome { ending: Ending::Failed, diagnostics });
    }

    /// Hands a stored application to the scheduler.
    pub(crate) fn admit(&mut self, id: ApplicationId) {
        let application = self.apps.get_mut(id);
        if application.outcome.is_some() {
            return;
        }
        let (submission, priority) = (Arc::clone(&application.submission), application.priority);
        let (queue, app) = (Arc::clone(&application.queue), self.apps.sessions.next_key());
        let spec = AppSpec { id, user: &submission.user, queue: &queue, priority };
        if let Some(rejection) = self.schedule(SchedulerEvent::AppAdded { app, spec }) {
            return self.reject(id, &rejection);
        }
        self.apps.sessions.add(Session::new(submission, &self.nodes));
        self.apps.live.insert(id, app);
        self.pass_on_promise(id, app);
        self.pass_on_gang_tags(app);
        self.start_attempt(id, app);
    }

    pub(super) fn set_application_state(&mut self, id: ApplicationId, state: ApplicationState) {
        let application = self.apps.get_mut(id);
        if std::mem::replace(&mut application.state, state) == state {
            return;
        }
        let (user, queue) =
            (Arc::clone(&application.submission.user), Arc::clone(&application.queue));
        let diagnostics =
            application.outcome.as_ref().map(|outcome| Arc::clone(&outcome.diagnostics));
        self.notify(Notice::Application {
            id,
            user,
            queue,
            state,
            diagnostics: diagnostics.unwrap_or_default(),
        });
    }

    pub(super) fn store_application(&mut self, id: ApplicationId) {
        let application = self.apps.get_mut(id);
        let outcome = application.outcome.as_ref();
        let record = ApplicationRecord {
            submission: Arc::clone(&application.submission),
            context: application.context.clone(),
            queue: Arc::clone(&application.queue),
            priority: application.priority,
            submit_ms: application.submit_ms,
            launch_ms: application.launch_ms,
            finish_ms: application.finish_ms,
            deadline_ms: application.deadline_ms(),
            final_state: outcome.map(Outcome::state),
            diagnostics: outcome
                .map(|outcome| Arc::clone(&outcome.diagnostics))
                .unwrap_or_default(),
        };
        self.store(Record::Application(record));
    }

    fn check_tags(&self, submission: &Submission) -> Result<(), CallError> {
        let (most, longest) =
            (self.settings.applications.max_tags, self.settings.applications.max_tag_length);
        let is_printable = |tag: &String| tag.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let fault = if submission.tags.len() > most {
            format!(
                "an application can have {most} tags (yarn.resourcemanager.application.max-tags)"
            )
        } else if submission.tags.iter().any(|tag| tag.len() > longest) {
            format!(
                "a tag can have {longest} characters (yarn.resourcemanager.application.max-tag.length)"
            )
        } else if let Some(tag) = submission.tags.iter().find(|tag| !is_printable(tag)) {
            format!("the tag {tag:?} is not printable ASCII")
        } else {
            return Ok(());
        };
        Err(CallError::InvalidSubmission(fault))
    }
}
