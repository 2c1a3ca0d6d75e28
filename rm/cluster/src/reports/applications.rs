//! Reports on applications, attempts and containers.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use ryarn_conf::{Principal, SchedulerKind};
use ryarn_scheduler::{AppKey, Container, Key};

use super::PAGE_ROWS;
use crate::access::Access;
use crate::apps::{Application, Attempt, grant_of};
use crate::{
    ApplicationFilter, ApplicationId, ApplicationReport, ApplicationState, ApplicationUsage,
    AttemptId, AttemptReport, AttemptState, CallError, Cluster, ContainerId, ContainerReport,
    KeyKind, ListApplications, ListContainers, Page, Preempted, Resource, diagnostics,
};

/// The most containers of the whole cluster that one turn looks through.
const SCANNED_CONTAINERS: usize = 16 * PAGE_ROWS;

/// Whose waits a report explains.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reasons {
    All,
    /// Not those of a running application, which are most of a report's cost.
    OfAms,
}

impl Cluster {
    pub(crate) fn get_application(
        &self,
        user: &Principal,
        id: ApplicationId,
    ) -> Result<ApplicationReport, CallError> {
        Ok(self.application_report(user, self.apps.find(id)?))
    }

    pub(crate) fn list_applications(
        &self,
        user: &Principal,
        call: &ListApplications,
    ) -> Page<ApplicationReport, ApplicationId> {
        let mut rest = self.applications_from(call.from);
        let page = rest.by_ref().take(PAGE_ROWS);
        let passed = page.filter(|application| self.is_listed(&call.filter, user, application));
        let rows = passed.map(|application| self.application_report(user, application)).collect();
        Page { rows, next: rest.next().map(|application| application.submission.id) }
    }

    pub(crate) fn get_attempt(&self, id: AttemptId) -> Result<AttemptReport, CallError> {
        let (application, attempt) = self.find_attempt(id)?;
        Ok(self.attempt_report(application, attempt))
    }

    pub(crate) fn list_attempts(&self, id: ApplicationId) -> Result<Vec<AttemptReport>, CallError> {
        let application = self.apps.find(id)?;
        Ok(application
            .attempts
            .iter()
            .map(|attempt| self.attempt_report(application, attempt))
            .collect())
    }

    pub(crate) fn get_container(
        &self,
        id: ContainerId,
    ) -> Result<Page<ContainerReport, usize>, CallError> {
        self.find_attempt(id.attempt())?;
        let app = self.apps.live.get(&id.application());
        let container = app.and_then(|&app| self.scheduler.ledger().container_of(app, id));
        let container = container.ok_or(CallError::UnknownContainer(id))?;
        Ok(Page { rows: vec![self.container_report(container)], next: None })
    }

    pub(crate) fn list_containers(
        &self,
        call: &ListContainers,
    ) -> Result<Page<ContainerReport, usize>, CallError> {
        let (_, attempt) = self.find_attempt(call.attempt)?;
        let Some(&app) =
            self.apps.live.get(&call.attempt.application).filter(|_| !attempt.has_ended())
        else {
            return Ok(Page { rows: Vec::new(), next: None });
        };
        let (ledger, report) =
            (self.scheduler.ledger(), |container| self.container_report(container));
        if call.from.is_none() && ledger.apps[app].containers.len() <= SCANNED_CONTAINERS {
            return Ok(Page { rows: ledger.containers_of(app).map(report).collect(), next: None });
        }
        let mut rest = ledger.containers.iter_from(call.from.unwrap_or(0));
        let page = rest.by_ref().take(SCANNED_CONTAINERS).map(|(_, container)| container);
        let rows = page.filter(|container| container.app == app).map(report).collect();
        Ok(Page { rows, next: rest.next().map(|(key, _)| key.index()) })
    }

    fn find_attempt(&self, id: AttemptId) -> Result<(&Application, &Attempt), CallError> {
        let application = self.apps.find(id.application)?;
        let attempt = application.attempts.iter().find(|attempt| attempt.id == id);
        Ok((application, attempt.ok_or(CallError::UnknownAttempt(id))?))
    }

    pub(super) fn applications_from(
        &self,
        from: Option<ApplicationId>,
    ) -> impl Iterator<Item = &Application> {
        let start = from.map_or(Bound::Unbounded, Bound::Included);
        self.apps.all.range((start, Bound::Unbounded)).map(|(_, application)| &**application)
    }

    /// The scheduler's key for an application whose current attempt has not ended.
    pub(super) fn open_app(&self, application: &Application) -> Option<AppKey> {
        application.attempts.last().filter(|attempt| !attempt.has_ended())?;
        self.apps.live.get(&application.submission.id).copied()
    }

    pub(super) fn is_listed(
        &self,
        filter: &ApplicationFilter,
        user: &Principal,
        application: &Application,
    ) -> bool {
        self.passes(filter, user, application)
            && (!self.settings.rest.filter_by_user
                || self.has_access(user, application, Access::View))
    }

    pub(super) fn passes(
        &self,
        filter: &ApplicationFilter,
        user: &Principal,
        application: &Application,
    ) -> bool {
        fn allows<T: Ord>(set: &BTreeSet<T>, has: impl FnOnce(&BTreeSet<T>) -> bool) -> bool {
            set.is_empty() || has(set)
        }
        let submission = &application.submission;
        let finish_ms = if application.is_over() { application.finish_ms as i64 } else { 0 };
        allows(&filter.states, |states| states.contains(&application.state))
            && allows(&filter.kinds, |kinds| kinds.contains(&submission.kind.to_lowercase()))
            && allows(&filter.users, |users| users.contains(&*submission.user))
            && allows(&filter.tags, |tags| !tags.is_disjoint(&submission.tags))
            && allows(&filter.queues, |queues| {
                queues.iter().any(|queue| self.is_in_queue(application, queue))
            })
            && filter.name.as_ref().is_none_or(|name| *name == submission.name)
            && filter
                .started_ms
                .as_ref()
                .is_none_or(|range| range.contains(&(application.submit_ms as i64)))
            && filter.finished_ms.as_ref().is_none_or(|range| range.contains(&finish_ms))
            && (!filter.only_own || submission.user == user.name)
            && (!filter.only_viewable || self.has_access(user, application, Access::View))
            && (!filter.only_live || self.apps.live.contains_key(&submission.id))
    }

    fn is_in_queue(&self, application: &Application, name: &str) -> bool {
        let ledger = self.scheduler.ledger();
        // The FIFO Scheduler shows an application in whatever queue it named.
        let is_as_named = self.settings.scheduler.kind == SchedulerKind::Fifo && name != "default";
        let Some(queue) = self.queue_named(name).ok().filter(|_| !is_as_named) else {
            return *application.queue == *name;
        };
        match self.apps.live.get(&application.submission.id) {
            Some(&app) => ledger.path_to_root(ledger.apps[app].queue).any(|above| above == queue),
            None => application.queue == ledger.queues[queue].path,
        }
    }

    fn application_report(&self, user: &Principal, application: &Application) -> ApplicationReport {
        let report = self.whole_report(user, application, Reasons::All);
        if self.has_access(user, application, Access::View) {
            return report;
        }
        ApplicationReport {
            is_viewable: false,
            diagnostics: Arc::default(),
            tracking_url: None,
            progress: 0.0,
            attempt: None,
            usage: None,
            resource_seconds: Resource::ZERO,
            preempted: Preempted::default(),
            log_status: None,
            am_rm_key: None,
            client_key: None,
            ..report
        }
    }

    pub(super) fn whole_report(
        &self,
        user: &Principal,
        application: &Application,
        reasons: Reasons,
    ) -> ApplicationReport {
        let (submission, now) = (&application.submission, self.clock.now);
        let attempt = application.attempts.last();
        let app = self.open_app(application);
        let outcome = application.outcome.as_ref().filter(|_| application.is_over());
        let attempt_report = attempt.map(|attempt| self.attempt_report(application, attempt));
        let waits = app
            .filter(|_| application.state == ApplicationState::Running && reasons == Reasons::All)
            .and_then(|app| self.why_waiting(app));
        let diagnostics = match (outcome, &attempt_report) {
            (Some(outcome), _) => Arc::clone(&outcome.diagnostics),
            (None, Some(attempt)) => {
                waits.map_or_else(|| Arc::clone(&attempt.diagnostics), Into::into)
            }
            (None, None) => {
                let reason = self.why_renewal_waits(&submission.user, submission.id);
                reason.map(Into::into).unwrap_or_default()
            }
        };
        let awaits_own_am = submission.is_unmanaged()
            && submission.user == user.name
            && attempt.is_some_and(|attempt| attempt.state == AttemptState::Launched);
        let seconds_left = |ms: u64| {
            if outcome.is_some() { 0 } else { ms.saturating_sub(now.wall_ms) / 1000 }
        };
        let log_settings = &self.settings.applications.log_aggregation;
        ApplicationReport {
            submission: Arc::clone(submission),
            queue: Arc::clone(&application.queue),
            am_label: attempt.and_then(|attempt| attempt.am_label.clone()),
            is_viewable: true,
            priority: application.priority,
            state: application.state,
            final_status: application.final_status(),
            diagnostics,
            tracking_url: attempt_report.as_ref().and_then(|attempt| attempt.tracking_url.clone()),
            progress: match app {
                Some(app) => self.apps.sessions[app].progress,
                None => attempt.map_or(0.0, |attempt| attempt.progress),
            },
            start_ms: application.submit_ms,
            launch_ms: application.launch_ms,
            finish_ms: outcome.map_or(0, |_| application.finish_ms),
            deadline: application.deadline_ms().map(|ms| (ms, seconds_left(ms))),
            attempt: attempt_report,
            usage: app.map(|app| self.usage(app)),
            resource_seconds: app.map_or(application.resource_seconds, |app| {
                self.scheduler.ledger().apps[app].resource_seconds(now.steady_ms)
            }),
            preempted: application.attempts.iter().fold(
                Preempted::default(),
                |mut sum, attempt| {
                    sum += attempt.preempted;
                    sum
                },
            ),
            log_status: attempt.map(|_| application.logs.status(log_settings, now.steady_ms)),
            am_rm_key: awaits_own_am.then(|| self.keys.of(KeyKind::AmRm).newest()),
            client_key: attempt.and_then(Attempt::stored_client_key),
        }
    }

    fn usage(&self, key: AppKey) -> ApplicationUsage {
        let ledger = self.scheduler.ledger();
        let app = &ledger.apps[key];
        let used = app.used();
        let usages = || app.accounts.values().map(|account| &account.usage);
        let (of_queue, of_cluster) = self.scheduler.used_fractions(app.queue, &used);
        ApplicationUsage {
            containers: app.containers.len(),
            used,
            reserved_containers: usages().map(|usage| usage.reserved_containers).sum(),
            reserved: usages().fold(Resource::ZERO, |sum, usage| sum + usage.reserved),
            queue_percent: of_queue * 100.0,
            cluster_percent: of_cluster * 100.0,
        }
    }

    fn attempt_report(&self, application: &Application, attempt: &Attempt) -> AttemptReport {
        let id = attempt.id;
        let is_unmanaged = application.submission.is_unmanaged();
        let is_direct =
            is_unmanaged || matches!(attempt.state, AttemptState::Failed | AttemptState::Killed);
        let diagnostics = match attempt.state {
            AttemptState::Scheduled if !is_unmanaged => {
                let reason = self.why_waiting(self.apps.live[&id.application]);
                reason.unwrap_or_default().into()
            }
            AttemptState::AllocatedSaving | AttemptState::Allocated => {
                diagnostics::AM_ASSIGNED.into()
            }
            AttemptState::Launched => diagnostics::AM_LAUNCHED.into(),
            _ => Arc::clone(&attempt.diagnostics),
        };
        AttemptReport {
            id,
            state: attempt.state,
            rpc_address: attempt.rpc_address.clone(),
            tracking_url: if is_direct {
                attempt.tracking_url.clone()
            } else {
                Some(self.proxy_url(id.application))
            },
            original_tracking_url: attempt.tracking_url.clone(),
            diagnostics,
            am_container: attempt.am.as_ref().map(|am| am.id),
            am_node: attempt.am.as_ref().map(|am| Arc::clone(&am.node)),
            start_ms: attempt.start_ms,
            finish_ms: attempt.finish_ms,
        }
    }

    fn container_report(&self, container: &Container) -> ContainerReport {
        let user = Arc::clone(&self.apps.sessions[container.app].submission.user);
        ContainerReport { container: grant_of(container, &self.nodes), user }
    }

    fn proxy_url(&self, id: ApplicationId) -> Arc<str> {
        format!("{}/proxy/{id}/", self.activation.proxy_url).into()
    }
}
