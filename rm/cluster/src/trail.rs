//! What YARN's audit lines and application summaries say. The driver writes them.

use std::net::IpAddr;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ryarn_conf::{ResourceTypes, SchedulerKind};
use ryarn_scheduler::Decision;

use crate::{
    ApplicationId, ApplicationState, AttemptId, CallError, Caller, Cluster, ContainerId,
    FinalStatus, Notice, Preempted, Request, Resource, Submission, Submit,
};

/// Which notices the driver wants. The others are not even made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Logged {
    /// [`Notice::Audit`] for the calls that change an application.
    pub calls: bool,
    /// The same for each container's grant and end.
    pub containers: bool,
    /// [`Notice::Summary`].
    pub summaries: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Trail {
    logged: Logged,
    /// The size and the label of each container whose grant was logged. Its end no longer has them.
    granted: FxHashMap<ContainerId, (Resource, Arc<str>)>,
}

/// Something that was done to an application, or tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Audited {
    pub user: Arc<str>,
    pub address: Option<IpAddr>,
    pub action: Action,
    pub application: ApplicationId,
    /// Why it failed, if it did.
    pub failure: Option<CallError>,
}

/// What was done.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Submit(Arc<Submission>),
    Kill,
    Move,
    SetPriority,
    SetDeadline,
    FailAttempt(AttemptId),
    Signal(ContainerId),
    RegisterMaster(AttemptId),
    FinishMaster(AttemptId),
    Container {
        id: ContainerId,
        is_grant: bool,
        /// As Hadoop writes it.
        size: Option<String>,
        queue: Arc<str>,
        /// Empty for the default partition.
        label: Arc<str>,
    },
}

/// An application that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub submission: Arc<Submission>,
    pub queue: Arc<str>,
    pub state: ApplicationState,
    pub final_status: FinalStatus,
    pub diagnostics: Arc<str>,
    pub tracking_url: Option<Arc<str>>,
    pub am_host: Option<String>,
    pub start_ms: u64,
    pub launch_ms: u64,
    pub finish_ms: u64,
    pub resource_seconds: Resource,
    pub preempted: Preempted,
    /// Of all its attempts.
    pub containers_granted: i64,
    pub resource_types: ResourceTypes,
}

impl Cluster {
    /// Chooses the notices from now on. It changes no decision.
    #[inline]
    pub fn set_logged(&mut self, logged: Logged) {
        if std::mem::replace(&mut self.trail.logged, logged).containers && !logged.containers {
            self.trail.granted = FxHashMap::default();
        }
    }

    /// What to note of a call, before its request is used up.
    #[inline]
    pub(crate) fn begin_audit(&self, caller: &Caller, request: &Request) -> Option<Box<Audited>> {
        if self.trail.logged.calls { self.audited_call(caller, request) } else { None }
    }

    pub(crate) fn end_audit(&mut self, mut audited: Box<Audited>, failure: Option<&CallError>) {
        audited.failure = failure.cloned();
        self.notify(Notice::Audit(audited));
    }

    #[inline]
    pub(crate) fn audit_containers(&mut self, decisions: &[Decision]) {
        if self.trail.logged.containers {
            decisions.iter().for_each(|decision| self.audit_container(decision));
        }
    }

    pub(crate) fn summarize(&mut self, id: ApplicationId) {
        let Some(application) = self.apps.all.get(&id).filter(|_| self.trail.logged.summaries)
        else {
            return;
        };
        let Ok(report) = self.get_application(&application.submission.owner, id) else { return };
        let am = application.attempts.last().and_then(|attempt| attempt.am.as_ref());
        let summary = Summary {
            submission: report.submission,
            queue: report.queue,
            state: report.state,
            final_status: report.final_status,
            diagnostics: report.diagnostics,
            tracking_url: report.tracking_url,
            am_host: am.map(|am| am.node.id.host.clone()),
            start_ms: report.start_ms,
            launch_ms: report.launch_ms,
            finish_ms: report.finish_ms,
            resource_seconds: report.resource_seconds,
            preempted: report.preempted,
            containers_granted: application.attempts.iter().map(|it| it.containers_granted).sum(),
            resource_types: self.settings.resource_types.clone(),
        };
        self.notify(Notice::Summary(Box::new(summary)));
    }

    #[cold]
    fn audited_call(&self, caller: &Caller, request: &Request) -> Option<Box<Audited>> {
        use Request as R;
        let (application, action) = match (request, caller) {
            (R::Submit(Submit { submission, .. }), _) => {
                (submission.id, Action::Submit(Arc::clone(submission)))
            }
            (R::Kill(call), _) => (call.id, Action::Kill),
            (R::Move(call), _) => (call.id, Action::Move),
            (R::SetPriority(call), _) => (call.id, Action::SetPriority),
            (R::SetDeadline(call), _) => (call.id, Action::SetDeadline),
            (R::FailAttempt(call), _) => (call.id.application, Action::FailAttempt(call.id)),
            (R::SignalContainer(call), _) => (call.id.application(), Action::Signal(call.id)),
            (R::RegisterMaster(_), &Caller::Master { attempt, .. }) => {
                (attempt.application, Action::RegisterMaster(attempt))
            }
            (R::FinishMaster(_), &Caller::Master { attempt, .. }) => {
                (attempt.application, Action::FinishMaster(attempt))
            }
            _ => return None,
        };
        let (user, address) = match caller {
            Caller::User { user, address } => (Arc::clone(&user.name), *address),
            _ => (Arc::clone(&self.apps.all.get(&application)?.submission.user), None),
        };
        Some(Box::new(Audited { user, address, action, application, failure: None }))
    }

    #[cold]
    fn audit_container(&mut self, decision: &Decision) {
        let (id, held) = match *decision {
            Decision::Granted { container, id, .. } => {
                let ledger = self.scheduler.ledger();
                let container = &ledger.containers[container];
                let held =
                    (container.size, Arc::clone(&ledger.partitions[container.partition].label));
                self.trail.granted.insert(id, held.clone());
                (id, Some(held))
            }
            Decision::Ended { container, .. } => {
                (container.id, self.trail.granted.remove(&container.id))
            }
            _ => return,
        };
        let Some(application) = self.apps.all.get(&id.application()) else { return };
        // The Capacity Scheduler's lines have the leaf's own name.
        let is_short = self.settings.scheduler.kind == SchedulerKind::Capacity;
        let name = application.queue.rsplit('.').next().filter(|_| is_short);
        let action = Action::Container {
            id,
            is_grant: matches!(decision, Decision::Granted { .. }),
            size: held.as_ref().map(|(size, _)| self.settings.resource_types.format(*size)),
            queue: name.unwrap_or(&application.queue).into(),
            label: held.map(|(_, label)| label).unwrap_or_default(),
        };
        let (user, application) = (Arc::clone(&application.submission.user), id.application());
        let audited = Audited { user, address: None, action, application, failure: None };
        self.notify(Notice::Audit(Box::new(audited)));
    }
}
