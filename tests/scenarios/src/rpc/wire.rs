//! Between a scenario's terms and YARN's messages.

use hadoop_proto::yarn::*;
use hadoop_proto::{MEMORY_MB, VCORES};

use crate::{Amount, Application, Queue, Report, Request, Row, Shares, Size};

pub fn resource(size: &Size) -> ResourceProto {
    let mut resource = hadoop_proto::resource(size.memory_mb, size.vcores as i32);
    let others = size
        .others
        .iter()
        .map(|it| ResourceInformationProto::countable(&it.name, it.value, &it.units));
    resource.resource_value_map.extend(others);
    resource
}

pub fn size(resource: &Option<ResourceProto>) -> Size {
    let resource = resource.clone().unwrap_or_default();
    let others = resource
        .resource_value_map
        .iter()
        .filter(|it| ![MEMORY_MB, VCORES].contains(&it.key.as_str()));
    let others = others.map(|it| Amount {
        name: it.key.clone(),
        value: it.value(),
        units: it.units().to_owned(),
    });
    Size::new(resource.memory(), resource.virtual_cores().into(), others)
}

pub fn priority(priority: i32) -> PriorityProto {
    PriorityProto { priority: Some(priority) }
}

pub fn submission(
    id: ApplicationIdProto,
    application: &Application,
) -> SubmitApplicationRequestProto {
    let lifetime = application.lifetime_s.map(|seconds| ApplicationTimeoutMapProto {
        application_timeout_type: Some(ApplicationTimeoutTypeProto::AppTimeoutLifetime.into()),
        timeout: Some(seconds as i64),
    });
    SubmitApplicationRequestProto {
        application_submission_context: Some(ApplicationSubmissionContextProto {
            application_id: Some(id),
            application_name: Some(application.name.clone()),
            queue: Some(application.queue.clone()),
            priority: application.priority.map(priority),
            application_tags: application.tags.clone(),
            node_label_expression: application.label.clone(),
            application_timeouts: lifetime.into_iter().collect(),
            unmanaged_am: Some(application.am.is_none()),
            resource: application.am.as_ref().map(resource),
            am_container_spec: Some(Default::default()),
            ..Default::default()
        }),
    }
}

pub fn allocate(
    attempt: ApplicationAttemptIdProto,
    response_id: i32,
    request: &Request,
) -> AllocateRequestProto {
    AllocateRequestProto {
        response_id: Some(response_id),
        ask: request.rows.iter().map(ask).collect(),
        scheduling_requests: request.scheduling_requests.clone(),
        release: request
            .releases
            .iter()
            .map(|&number| ContainerIdProto::new(attempt, number))
            .collect(),
        blacklist_request: Some(ResourceBlacklistRequestProto {
            blacklist_additions: request.blacklist_additions.clone(),
            blacklist_removals: request.blacklist_removals.clone(),
        }),
        ..Default::default()
    }
}

fn ask(row: &Row) -> ResourceRequestProto {
    ResourceRequestProto {
        priority: Some(priority(row.priority)),
        allocation_request_id: Some(row.request_id),
        resource_name: Some(row.place.clone()),
        capability: Some(resource(&row.size)),
        num_containers: Some(row.count as i32),
        relax_locality: Some(row.relax_locality),
        node_label_expression: row.label.clone(),
        execution_type_request: Some(Default::default()),
    }
}

pub fn report(report: &ApplicationReportProto) -> Report {
    let usage = report.app_resource_usage.clone().unwrap_or_default();
    let timeout = report.app_timeouts.iter().find_map(|it| it.application_timeout.as_ref());
    Report {
        state: report.yarn_application_state().as_str_name().to_owned(),
        queue: report.queue().to_owned(),
        priority: report.priority.unwrap_or_default().priority(),
        containers: usage.num_used_containers().try_into().unwrap_or(0),
        reserved: size(&usage.reserved_resources),
        remaining_s: timeout.and_then(|it| it.remaining_time().try_into().ok()),
        diagnostics: report.diagnostics().to_owned(),
    }
}

/// The queue and those below it.
pub fn queues(info: &QueueInfoProto, partition: &str) -> Vec<Queue> {
    let own = shares(info, partition).map(|shares| Queue {
        path: info.queue_path.as_deref().unwrap_or(info.queue_name()).to_owned(),
        state: info.state().as_str_name().trim_start_matches("Q_").to_owned(),
        shares,
    });
    own.into_iter()
        .chain(info.child_queues.iter().flat_map(|child| queues(child, partition)))
        .collect()
}

fn shares(info: &QueueInfoProto, partition: &str) -> Option<Shares> {
    Some(match info.scheduler_type() {
        "CapacityScheduler" => {
            let entry =
                info.queue_configurations_map.iter().find(|it| it.partition_name == partition)?;
            let values = entry.queue_configurations.as_ref()?;
            Shares::Capacity {
                capacity: values.absolute_capacity(),
                maximum_capacity: values.absolute_max_capacity(),
                effective_minimum: size(&values.effective_min_capacity),
                effective_maximum: size(&values.effective_max_capacity),
            }
        }
        "FairScheduler" => Shares::Fair {
            weight: info.weight(),
            minimum_mb: info.min_resource_memory(),
            maximum_mb: info.max_resource_memory(),
            steady: Size::new(
                info.steady_fair_share_memory(),
                info.steady_fair_share_v_core().into(),
                [],
            ),
            share: info.capacity(),
            max_running_apps: info.max_running_app(),
        },
        _ => Shares::Fifo,
    })
}
