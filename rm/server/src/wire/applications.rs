//! Reports on applications, attempts and containers.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::*;
use ryarn_cluster::{
    ApplicationFilter, ApplicationReport, ApplicationState, ApplicationUsage, AttemptReport,
    AttemptState, ContainerId, ContainerReport, FinalStatus, LogStatus, NodeAddress, Resource,
};

use super::errors::bad_request;
use super::grants::{amrm_token, execution_type, priority};
use super::resources::saturate;
use super::{NOT_AVAILABLE, Wire, ids, times};

const NO_LABEL_SET: &str = "<Not set>";
const DEFAULT_PARTITION: &str = "<DEFAULT_PARTITION>";
/// The most values in one filter. The loop goes through them for each application.
const MOST_FILTER_VALUES: usize = 1000;

const STATES: [(ApplicationState, YarnApplicationStateProto); 6] = [
    (ApplicationState::NewSaving, YarnApplicationStateProto::NewSaving),
    (ApplicationState::Accepted, YarnApplicationStateProto::Accepted),
    (ApplicationState::Running, YarnApplicationStateProto::Running),
    (ApplicationState::Finished, YarnApplicationStateProto::Finished),
    (ApplicationState::Failed, YarnApplicationStateProto::Failed),
    (ApplicationState::Killed, YarnApplicationStateProto::Killed),
];

impl Wire {
    /// `client` is the caller's full name.
    pub fn application_report(
        &self,
        report: &ApplicationReport,
        client: &str,
    ) -> ApplicationReportProto {
        let (submission, attempt) = (&report.submission, report.attempt.as_ref());
        let attempt_id = attempt.map_or(submission.id.attempt(-1), |attempt| attempt.id);
        let (host, rpc_port) = rpc_address(attempt);
        let app_label = shown_label(submission.label.as_deref());
        let am_label = shown_label(report.am_label_expression());
        let diagnostics = match report.is_viewable {
            true => &report.diagnostics,
            false => NOT_AVAILABLE,
        };
        ApplicationReportProto {
            application_id: Some(ids::application_proto(submission.id)),
            user: Some(submission.user.to_string()),
            queue: Some(report.queue.to_string()),
            name: Some(submission.name.clone()),
            host: Some(host),
            rpc_port: Some(rpc_port),
            yarn_application_state: STATES
                .iter()
                .find(|(state, _)| *state == report.state)
                .map(|&(_, proto)| proto.into()),
            tracking_url: Some(url(report.tracking_url.as_ref())),
            original_tracking_url: Some(url(
                attempt.and_then(|attempt| attempt.original_tracking_url.as_ref())
            )),
            diagnostics: Some(diagnostics.to_owned()),
            submit_time: Some(report.start_ms as i64),
            start_time: Some(report.start_ms as i64),
            launch_time: Some(report.launch_ms as i64),
            finish_time: Some(report.finish_ms as i64),
            final_application_status: Some(final_status(report.final_status)),
            app_resource_usage: Some(self.usage_report(report)),
            current_application_attempt_id: Some(ids::attempt_proto(attempt_id)),
            progress: Some(report.progress),
            application_type: Some(submission.kind.clone()),
            am_rm_token: report.am_rm_key.map(|key| amrm_token(attempt_id, key)),
            client_to_am_token: self.client_token(report, client),
            application_tags: submission.tags.iter().cloned().collect(),
            log_aggregation_status: report.log_status.map(log_status),
            unmanaged_application: Some(submission.is_unmanaged()),
            priority: Some(PriorityProto { priority: Some(report.priority) }),
            app_node_label_expression: Some(app_label.into()),
            am_node_label_expression: (!submission.is_unmanaged()).then(|| am_label.into()),
            app_timeouts: vec![lifetime(report.deadline)],
            ..Default::default()
        }
    }

    pub fn attempt_report(&self, report: &AttemptReport) -> ApplicationAttemptReportProto {
        use YarnApplicationAttemptStateProto::*;
        let state = match report.state {
            AttemptState::Scheduled => AppAttemptScheduled,
            AttemptState::AllocatedSaving => AppAttemptAllocatedSaving,
            AttemptState::Allocated => AppAttemptAllocated,
            AttemptState::Launched => AppAttemptLaunched,
            AttemptState::Running => AppAttemptRunning,
            AttemptState::Finishing => AppAttemptFinishing,
            AttemptState::Finished => AppAttemptFinished,
            AttemptState::Failed => AppAttemptFailed,
            AttemptState::Killed => AppAttemptKilled,
        };
        let (host, rpc_port) = rpc_address(Some(report));
        ApplicationAttemptReportProto {
            application_attempt_id: Some(ids::attempt_proto(report.id)),
            host: Some(host),
            rpc_port: Some(rpc_port),
            tracking_url: Some(url(report.tracking_url.as_ref())),
            original_tracking_url: Some(url(report.original_tracking_url.as_ref())),
            diagnostics: Some(report.diagnostics.to_string()),
            yarn_application_attempt_state: Some(state.into()),
            am_container_id: report.am_container.map(ids::container_proto),
            start_time: Some(report.start_ms as i64),
            finish_time: Some(report.finish_ms as i64),
        }
    }

    pub fn container_report(
        &self,
        ContainerReport { container, user }: &ContainerReport,
    ) -> ContainerReportProto {
        let node_url =
            format!("{}{}", self.settings.addresses.scheme(), container.node.http_address);
        ContainerReportProto {
            container_id: Some(ids::container_proto(container.id)),
            resource: Some(self.resource_proto(&container.size)),
            node_id: Some(ids::node_proto(&container.node.id)),
            priority: Some(priority(container)),
            creation_time: Some(container.created_ms as i64),
            finish_time: Some(0),
            log_url: Some(self.log_url(&container.node, container.id, user)),
            container_exit_status: Some(0),
            container_state: Some(ContainerStateProto::CRunning.into()),
            node_http_address: Some(node_url),
            execution_type: Some(execution_type(container)),
            ..Default::default()
        }
    }

    /// Where a container's node serves its logs.
    pub fn log_url(&self, node: &NodeAddress, id: ContainerId, user: &str) -> String {
        let (scheme, user) = (self.settings.addresses.scheme(), path_segment(user));
        format!("{scheme}{}/node/containerlogs/{id}/{user}", node.http_address)
    }

    /// Where the scheduler no longer has the application, the amounts are -1.
    fn usage_report(&self, report: &ApplicationReport) -> ApplicationResourceUsageReportProto {
        let (usage, unknown) = (report.usage.as_ref(), Resource::new(-1, -1));
        let preempted = &report.preempted.resource_seconds;
        let amount = |of: fn(&ApplicationUsage) -> Resource| {
            Some(self.resource_proto(&usage.map_or(unknown, of)))
        };
        ApplicationResourceUsageReportProto {
            num_used_containers: Some(usage.map_or(-1, |usage| saturate(usage.containers))),
            num_reserved_containers: Some(
                usage.map_or(-1, |usage| saturate(usage.reserved_containers)),
            ),
            used_resources: amount(|usage| usage.used),
            reserved_resources: amount(|usage| usage.reserved),
            needed_resources: amount(|usage| usage.used + usage.reserved),
            memory_seconds: Some(report.resource_seconds.memory_mb()),
            vcore_seconds: Some(report.resource_seconds.vcores()),
            application_resource_usage_map: self.seconds_map(&report.resource_seconds),
            queue_usage_percentage: Some(usage.map_or(0.0, |usage| usage.queue_percent)),
            cluster_usage_percentage: Some(usage.map_or(0.0, |usage| usage.cluster_percent)),
            preempted_memory_seconds: Some(preempted.memory_mb()),
            preempted_vcore_seconds: Some(preempted.vcores()),
            application_preempted_resource_usage_map: self.seconds_map(preempted),
        }
    }
}

const NOT_IN_A_PATH: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'@')
    .remove(b'$');

/// A name, as it stands in a URL.
pub fn path_segment(name: &str) -> impl Display {
    percent_encoding::utf8_percent_encode(name, NOT_IN_A_PATH)
}

/// The filter of a listing, or `None` if it names only states that no application is ever in.
pub fn application_filter(
    request: GetApplicationsRequestProto,
) -> Result<Option<ApplicationFilter>, RemoteError> {
    if request.queues.len().max(request.application_tags.len()) > MOST_FILTER_VALUES {
        return Err(bad_request(format!(
            "a filter can name at most {MOST_FILTER_VALUES} queues or tags"
        )));
    }
    let wanted =
        STATES.iter().filter(|(_, proto)| request.application_states.contains(&(*proto).into()));
    let range = |begin: Option<i64>, end: Option<i64>| -> Option<RangeInclusive<i64>> {
        begin.or(end).map(|_| begin.unwrap_or(0)..=end.unwrap_or(i64::MAX))
    };
    let filter = ApplicationFilter {
        states: wanted.map(|&(state, _)| state).collect(),
        only_own: request.scope() == ApplicationsRequestScopeProto::Own,
        only_viewable: request.scope() == ApplicationsRequestScopeProto::Viewable,
        only_live: false,
        started_ms: range(request.start_begin, request.start_end),
        finished_ms: range(request.finish_begin, request.finish_end),
        kinds: request.application_types.iter().map(|kind| kind.to_lowercase()).collect(),
        users: request.users.into_iter().collect(),
        queues: request.queues.into_iter().collect(),
        tags: request.application_tags.into_iter().collect(),
        name: request.name,
    };
    Ok((filter.states.is_empty() == request.application_states.is_empty()).then_some(filter))
}

pub(super) fn final_status(status: FinalStatus) -> i32 {
    use FinalApplicationStatusProto::*;
    i32::from(match status {
        FinalStatus::Undefined => AppUndefined,
        FinalStatus::Succeeded => AppSucceeded,
        FinalStatus::Failed => AppFailed,
        FinalStatus::Killed => AppKilled,
        FinalStatus::Ended => AppEnded,
    })
}

pub(super) fn url(url: Option<&Arc<str>>) -> String {
    url.map_or(NOT_AVAILABLE, |url| url).to_owned()
}

fn shown_label(label: Option<&str>) -> &str {
    match label {
        None => NO_LABEL_SET,
        Some("") => DEFAULT_PARTITION,
        Some(label) => label,
    }
}

fn rpc_address(attempt: Option<&AttemptReport>) -> (String, i32) {
    let address = attempt.and_then(|attempt| attempt.rpc_address.as_ref());
    address.map_or((NOT_AVAILABLE.into(), -1), |(host, port)| (host.to_string(), *port))
}

fn log_status(status: LogStatus) -> i32 {
    use LogAggregationStatusProto::*;
    i32::from(match status {
        LogStatus::Disabled => LogDisabled,
        LogStatus::NotStarted => LogNotStart,
        LogStatus::Running => LogRunning,
        LogStatus::RunningWithFailure => LogRunningWithFailure,
        LogStatus::Succeeded => LogSucceeded,
        LogStatus::Failed => LogFailed,
        LogStatus::TimedOut => LogTimeOut,
    })
}

fn lifetime(deadline: Option<(u64, u64)>) -> AppTimeoutsMapProto {
    let kind = ApplicationTimeoutTypeProto::AppTimeoutLifetime.into();
    let timeout = ApplicationTimeoutProto {
        application_timeout_type: kind,
        expire_time: Some(
            deadline.and_then(|(ms, _)| times::format(ms)).unwrap_or_else(|| "UNLIMITED".into()),
        ),
        remaining_time: Some(deadline.map_or(-1, |(_, seconds)| seconds as i64)),
    };
    AppTimeoutsMapProto { application_timeout_type: Some(kind), application_timeout: Some(timeout) }
}
