//! Applications in full, for REST.

use std::sync::Arc;

use ryarn_conf::{Principal, SchedulerKind};
use ryarn_scheduler::{AppKey, Holdup, Refusal};

use super::PAGE_ROWS;
use super::applications::Reasons;
use crate::access::Access;
use crate::apps::Application;
use crate::{
    ApplicationDetails, ApplicationId, ApplicationState, AttemptDetails, AttemptReport, CallError,
    Cluster, ListApplicationDetails, ListApplications, ListWaiting, Page, Reply, Request,
    WaitReason, WaitingApplication,
};

/// The most requests, or entries of a blacklist, that are shown of one application. A page ends
/// once it has as many.
const MOST_ENTRIES: usize = 4096;
/// The most applications whose states one turn looks at.
const COUNTED_ROWS: usize = 8 * PAGE_ROWS;
/// The most applications of a partition that are explained.
const MOST_WAITING: usize = 100;

impl Cluster {
    pub(crate) fn detailed_report(
        &self,
        user: &Principal,
        request: Request,
    ) -> Result<Reply, CallError> {
        Ok(match request {
            Request::GetApplicationDetails(call) => {
                let details = self.details(user, self.apps.find(call.id)?, Reasons::All, true);
                Reply::ApplicationDetails(Box::new(details))
            }
            Request::ListApplicationDetails(call) => {
                Reply::DetailedApplications(self.list_details(user, &call))
            }
            Request::ListApplicationStates(call) => {
                Reply::ApplicationStates(self.list_states(user, &call.listing))
            }
            Request::ListAttemptDetails(call) => {
                Reply::AttemptDetails(Box::new(self.attempt_details(user, call.application)?))
            }
            Request::ListWaiting(call) => Reply::Waiting(self.list_waiting(user, &call)?),
            Request::GetNode(call) => {
                let key = self.nodes.by_id.get(&call.id);
                Reply::Node(key.and_then(|&key| self.node_report(key)).map(Box::new))
            }
            Request::ListPartitions(_) => Reply::Partitions(self.list_partitions()),
            Request::GetSchedulerReport(_) => Reply::Scheduler(Box::new(self.scheduler_report())),
            Request::DescribeQueues(call) => Reply::Descriptions(self.describe_queues(&call)),
            Request::CheckQueueAccess(call) => Reply::IsAllowed(self.has_queue_access(&call)),
            _ => return Err(CallError::NotAuthorized),
        })
    }

    fn list_details(
        &self,
        user: &Principal,
        call: &ListApplicationDetails,
    ) -> Page<ApplicationDetails, ApplicationId> {
        let mut rest = self.applications_from(call.listing.from);
        let mut rows = Vec::with_capacity(call.most_rows.min(PAGE_ROWS).min(self.apps.all.len()));
        let mut requests = 0;
        for application in rest.by_ref().take(PAGE_ROWS) {
            if self.is_listed(&call.listing.filter, user, application) {
                let row = self.details(user, application, Reasons::OfAms, call.with_requests);
                requests += row.requests.len();
                rows.push(row);
                if rows.len() >= call.most_rows || requests >= MOST_ENTRIES {
                    break;
                }
            }
        }
        Page { rows, next: rest.next().map(|application| application.submission.id) }
    }

    fn list_states(
        &self,
        user: &Principal,
        listing: &ListApplications,
    ) -> Page<ApplicationState, ApplicationId> {
        let mut rest = self.applications_from(listing.from);
        let page = rest.by_ref().take(COUNTED_ROWS);
        let passed = page.filter(|application| self.passes(&listing.filter, user, application));
        let rows = passed.map(|application| application.state).collect();
        Page { rows, next: rest.next().map(|application| application.submission.id) }
    }

    fn details(
        &self,
        user: &Principal,
        application: &Application,
        reasons: Reasons,
        with_requests: bool,
    ) -> ApplicationDetails {
        let mut details = ApplicationDetails {
            report: self.whole_report(user, application, reasons),
            requests: Vec::new(),
            partitions: Vec::new(),
        };
        details.report.is_viewable = self.has_access(user, application, Access::View);
        details.report.am_rm_key = None;
        details.report.client_key = None;
        if let Some(app) = self.open_app(application) {
            if with_requests && details.report.is_viewable {
                details.requests.extend(self.scheduler.requests_of(app).take(MOST_ENTRIES));
            }
            if self.settings.scheduler.kind == SchedulerKind::Capacity {
                details.partitions.reserve_exact(1);
                details.partitions.extend(self.scheduler.partitions_of(app));
            }
        }
        details
    }

    fn attempt_details(
        &self,
        user: &Principal,
        id: ApplicationId,
    ) -> Result<AttemptDetails, CallError> {
        let application = self.apps.find(id)?;
        let is_viewable = self.has_access(user, application, Access::View);
        let shown = |report| match is_viewable {
            true => report,
            false => AttemptReport { am_container: None, am_node: None, ..report },
        };
        let app = self.open_app(application).filter(|_| is_viewable);
        let blacklist = app.into_iter().flat_map(|app| self.scheduler.blacklist_of(app));
        Ok(AttemptDetails {
            user: Arc::clone(&application.submission.user),
            attempts: self.list_attempts(id)?.into_iter().map(shown).collect(),
            blacklist: blacklist.take(MOST_ENTRIES).cloned().collect(),
            avoided: app.map(|app| self.scheduler.avoided_by_am(app).to_vec()).unwrap_or_default(),
        })
    }

    fn list_waiting(
        &self,
        user: &Principal,
        call: &ListWaiting,
    ) -> Result<Vec<WaitingApplication>, CallError> {
        let ledger = self.scheduler.ledger();
        let apps: Vec<_> = match call {
            ListWaiting::Application(id) => Vec::from_iter(self.open_app(self.apps.find(*id)?)),
            ListWaiting::Partition(label) => {
                let asking = ledger.find_partition(label).into_iter().flat_map(|partition| {
                    let apps = ledger.apps.iter();
                    apps.filter(move |(_, app)| {
                        app.accounts[partition].usage.pending_containers > 0
                    })
                });
                let viewable =
                    asking.filter(|(_, app)| self.check_access(user, app.id, Access::View).is_ok());
                viewable.take(MOST_WAITING).map(|(key, _)| key).collect()
            }
        };
        let waiting = apps.into_iter().map(|key| {
            let app = &ledger.apps[key];
            WaitingApplication {
                id: app.id,
                queue: Arc::clone(&ledger.queues[app.queue].path),
                priority: app.priority,
                reasons: self.wait_reasons(key),
            }
        });
        Ok(waiting.filter(|application| !application.reasons.is_empty()).collect())
    }

    fn wait_reasons(&self, app: AppKey) -> Vec<WaitReason> {
        if !self.scheduler.is_granting() || self.scheduler.gang_waits(app) {
            let whole = |text| WaitReason { request: None, is_limit: false, text };
            return Vec::from_iter(self.why_waiting(app).map(whole));
        }
        let reason = |holdup: &Holdup| WaitReason {
            request: holdup.ask.as_ref().map(|ask| ask.key),
            is_limit: !matches!(
                holdup.cause,
                Refusal::AwaitsTurn
                    | Refusal::NodeRoom { .. }
                    | Refusal::AwaitsNextCall
                    | Refusal::OwnNodeFull { .. }
                    | Refusal::OwnNodeHeld { .. }
                    | Refusal::NodeQueuesFull
                    | Refusal::LocalityWait { .. }
                    | Refusal::StrictLocality
                    | Refusal::Blacklisted
                    | Refusal::Constraint
                    | Refusal::GroupRoom
            ),
            text: self.describe(holdup),
        };
        self.scheduler.explain(app).iter().map(reason).collect()
    }
}
