//! The promises to clients: what was acknowledged stays true, and work that can finish does.

use std::sync::Arc;

use ryarn_cluster::{
    ApplicationId, ApplicationReport, ApplicationState, CallError, Caller, FinalStatus, Reply,
    Request,
};

use super::{Auditor, Verdict};

pub(super) struct Application {
    /// Its job's index in the scenario.
    pub job: usize,
    pub is_acknowledged: bool,
    /// The first that was reported.
    pub queue: Option<Arc<str>>,
    /// Whether a move was asked for, and the queue once that is acknowledged.
    pub moved: Option<Option<String>>,
    /// As acknowledged.
    priority: Option<i32>,
    /// Whether a kill was asked for.
    may_be_killed: bool,
    /// Whether a kill, or its AM's unregistration, was acknowledged.
    must_be_over: bool,
    /// Whether a node has been told that it is over.
    is_cleared: bool,
    outcome: Option<(ApplicationState, FinalStatus)>,
    last_diagnostics: Arc<str>,
}

impl Application {
    pub fn final_status(&self) -> Option<FinalStatus> {
        self.outcome.map(|(_, status)| status)
    }
}

impl Auditor<'_> {
    pub(super) fn application_asked(&mut self, request: &Request) {
        match request {
            Request::Submit(call) => {
                let submission = &call.submission;
                self.applications.entry(submission.id).or_insert_with(|| Application {
                    job: submission.name.parse().expect("an application is named by its job"),
                    is_acknowledged: false,
                    queue: None,
                    moved: None,
                    priority: None,
                    may_be_killed: submission.lifetime_ms.is_some(),
                    must_be_over: false,
                    is_cleared: false,
                    outcome: None,
                    last_diagnostics: Arc::default(),
                });
            }
            Request::Kill(call) => self.application(call.id).may_be_killed = true,
            Request::Move(call) => _ = self.application(call.id).moved.get_or_insert(None),
            _ => {}
        }
    }

    pub(super) fn application_answered(
        &mut self,
        caller: &Caller,
        request: &Request,
        result: &Result<Reply, CallError>,
    ) -> Verdict {
        match (request, result) {
            (Request::Submit(call), Ok(_)) => {
                self.application(call.submission.id).is_acknowledged = true
            }
            (Request::Kill(call), Ok(_)) => self.application(call.id).must_be_over = true,
            (Request::Move(call), Ok(_)) => {
                self.application(call.id).moved = Some(Some(call.queue.clone()))
            }
            (Request::SetPriority(call), Ok(Reply::Priority(priority))) => {
                self.application(call.id).priority = Some(*priority);
            }
            (Request::FinishMaster(_), Ok(_)) => {
                if let Caller::Master { attempt, .. } = caller {
                    self.application(attempt.application).must_be_over = true;
                }
            }
            (_, Ok(Reply::Application(report))) => return self.check_report(report),
            (_, Err(CallError::UnknownApplication(id)))
                if self.application(*id).is_acknowledged =>
            {
                return Err(format!("{id} was acknowledged, and is lost"));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finished_on_node(&mut self, id: ApplicationId) {
        self.application(id).is_cleared = true;
    }

    /// An application that is served must not have been cleared from a node.
    pub(super) fn check_still_on_nodes(&self, id: ApplicationId) -> Verdict {
        match self.applications[&id].is_cleared {
            true => Err(format!("a node was told that {id} is over, but it runs on")),
            false => Ok(()),
        }
    }

    /// Whether the gainer that a victim is told of was promised its room.
    pub(super) fn is_for_promise(&self, diagnostics: &str) -> bool {
        let mut gainers =
            self.applications.iter().filter(|(id, _)| diagnostics.contains(&id.to_string()));
        gainers.any(|(_, gainer)| self.scenario.jobs[gainer.job].is_promised())
    }

    pub(super) fn is_protected(&self, id: ApplicationId) -> bool {
        let application = &self.applications[&id];
        let queue = application.queue.as_deref().filter(|_| application.moved.is_none());
        queue
            .zip(self.site().protected.as_deref())
            .is_some_and(|(queue, top)| queue.starts_with(top))
    }

    pub(super) fn check_not_over(&self, id: ApplicationId) -> Verdict {
        let application = &self.applications[&id];
        if application.must_be_over || application.outcome.is_some() {
            return Err(format!("an AM is launched for {id}, which has ended"));
        }
        self.check_still_on_nodes(id)
    }

    pub(super) fn check_jobs_ended(&self) -> Verdict {
        for (index, job) in self.scenario.jobs.iter().enumerate() {
            let found = self.applications.iter().find(|(_, application)| application.job == index);
            let (id, application) =
                found.ok_or_else(|| format!("job {index} was never submitted"))?;
            let diagnostics = &application.last_diagnostics;
            match application.outcome {
                None => return Err(format!("{id} (job {index}) never ends: {diagnostics}")),
                Some((state, status)) if job.must_succeed && status != FinalStatus::Succeeded => {
                    return Err(format!(
                        "{id} (job {index}) is {state:?} with no fault about: {diagnostics}"
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn check_report(&mut self, report: &ApplicationReport) -> Verdict {
        let id = report.submission.id;
        let may_lose_queue = self.scenario.configurations.iter().any(|configuration| {
            let mut paths = configuration.limits.iter().map(|limits| &*limits.path);
            !paths.any(|path| report.queue.starts_with(path))
        });
        let application = self.application(id);
        application.last_diagnostics = Arc::clone(&report.diagnostics);
        let outcome = (report.state >= ApplicationState::Finished)
            .then_some((report.state, report.final_status));
        let before = std::mem::replace(&mut application.outcome, outcome);
        let first_queue = application.queue.get_or_insert_with(|| Arc::clone(&report.queue));
        let is_in_place = match &application.moved {
            None => *first_queue == report.queue,
            Some(target) => target.as_ref().is_none_or(|target| **target == *report.queue),
        };
        let fault = if before.is_some() && before != outcome {
            "has changed its outcome"
        } else if application.must_be_over && outcome.is_none() {
            "lives on after its end was acknowledged"
        } else if !is_in_place {
            "has changed its queue"
        } else if application.priority.is_some_and(|priority| priority != report.priority) {
            "has lost the priority that was acknowledged"
        } else if report.state == ApplicationState::Killed
            && !application.may_be_killed
            && !may_lose_queue
        {
            "was killed, which nobody asked for"
        } else {
            let is_news = before.is_none();
            self.tally.successes +=
                u64::from(is_news && report.final_status == FinalStatus::Succeeded);
            let failed = report
                .attempt
                .as_ref()
                .filter(|_| is_news && report.state == ApplicationState::Failed);
            if failed.is_some() && self.check_timeout(report)? {
                return Ok(());
            }
            return failed.map_or(Ok(()), |attempt| self.check_failure(attempt.id));
        };
        Err(format!(
            "{id} {fault}: it is {:?} in {} ({})",
            report.state, report.queue, report.diagnostics
        ))
    }

    fn application(&mut self, id: ApplicationId) -> &mut Application {
        self.applications
            .get_mut(&id)
            .expect("every application is submitted before it is spoken of")
    }
}
