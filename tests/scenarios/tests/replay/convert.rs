//! Between a scenario's terms and the core's, as the server converts on the wire.

use ryarn_cluster::{
    ApplicationId, ApplicationReport, Ask, AskKey, CallError, Grant, QueueDetails, QueueReport,
    Resource, SchedulingRequest, Submission,
};
use ryarn_conf::VCORES;
use ryarn_scenarios::{
    Amount, Answer, Application, Container, Queue, Refusal, Report, Request, Row, Shares, Size,
};

use crate::core::Core;

impl Core {
    pub fn resource(&self, size: &Size) -> Resource {
        let types = &self.settings.resource_types;
        let mut resource = Resource::new(size.memory_mb, size.vcores);
        for amount in &size.others {
            let index = types.index_of(&amount.name).expect("a declared resource type");
            resource[index] =
                types.convert(index, amount.value, &amount.units).expect("known units");
        }
        resource
    }

    pub fn size(&self, resource: &Resource) -> Size {
        let types = self.settings.resource_types.types.iter().enumerate().skip(VCORES + 1);
        let others = types.map(|(index, kind)| Amount {
            name: kind.name.clone(),
            value: resource[index],
            units: kind.units.clone(),
        });
        Size::new(resource.memory_mb(), resource.vcores(), others)
    }

    pub fn ask(&self, row: &Row) -> Ask {
        Ask {
            key: AskKey { priority: row.priority, request_id: row.request_id },
            place: (row.place != "*").then(|| row.place.as_str().into()),
            size: self.resource(&row.size),
            count: row.count,
            relax_locality: row.relax_locality,
            label: row.label.clone(),
        }
    }

    pub fn scheduling_requests(&self, request: &Request) -> Answer<Vec<SchedulingRequest>> {
        let wire = ryarn_server::Wire::new(self.settings.clone(), 0);
        let requests = wire.scheduling_requests(&request.scheduling_requests);
        requests.map_err(|error| Refusal::new(error.class.class_name(), &error.message))
    }

    pub fn submission(&self, id: ApplicationId, application: &Application) -> Submission {
        let am_ask = |size| Ask {
            key: AskKey { priority: 0, request_id: 0 },
            place: None,
            size: self.resource(size),
            count: 1,
            relax_locality: true,
            label: None,
        };
        Submission {
            id,
            user: application.user.as_str().into(),
            real_user: None,
            owner: self.principal(&application.user),
            name: application.name.clone(),
            kind: "YARN".to_owned(),
            queue: application.queue.clone(),
            priority: application.priority,
            tags: application.tags.iter().cloned().collect(),
            am_asks: application.am.as_ref().map(|size| vec![am_ask(size)]),
            label: application.label.clone(),
            max_attempts: None,
            failure_window_ms: None,
            keeps_containers: false,
            lifetime_ms: application.lifetime_s.map(|seconds| seconds * 1000),
            view_acl: None,
            modify_acl: None,
            log_aggregation_context: None,
            reservation: None,
            caller_context: None,
        }
    }

    pub fn container(&self, app: usize, grant: &Grant) -> Container {
        Container {
            app,
            node: self.nodes.iter().position(|(id, _)| *id == grant.node.id).expect("a known node"),
            size: self.size(&grant.size),
            priority: grant.key.priority,
            number: grant.id.number,
        }
    }

    /// The queue and those below it.
    pub fn queue_tree(&self, queue: &QueueReport, partition: &str) -> Vec<Queue> {
        let is_fifo = matches!(queue.details, QueueDetails::Fifo { .. });
        let own = self.shares(&queue.details, partition).map(|shares| Queue {
            path: if is_fifo { "default" } else { &queue.path }.to_owned(),
            state: format!("{:?}", queue.state).to_uppercase(),
            shares,
        });
        let children = queue.children.iter().filter(|_| !is_fifo);
        own.into_iter()
            .chain(children.flat_map(|child| self.queue_tree(child, partition)))
            .collect()
    }

    fn shares(&self, details: &QueueDetails, partition: &str) -> Option<Shares> {
        Some(match details {
            QueueDetails::Capacity(details) => {
                let share = &details.partitions.iter().find(|it| *it.label == *partition)?.share;
                Shares::Capacity {
                    capacity: share.absolute_capacity,
                    maximum_capacity: share.absolute_maximum_capacity,
                    effective_minimum: self.size(&share.guarantee),
                    effective_maximum: self.size(&share.maximum),
                }
            }
            QueueDetails::Fair(details) => Shares::Fair {
                weight: details.weight,
                minimum_mb: details.minimum.memory_mb(),
                maximum_mb: details.maximum.memory_mb(),
                steady: Size::new(
                    details.steady_share.memory_mb(),
                    details.steady_share.vcores(),
                    [],
                ),
                share: details.capacity,
                max_running_apps: details.max_running_apps.try_into().unwrap_or(i32::MAX),
            },
            QueueDetails::Fifo { .. } => Shares::Fifo,
        })
    }

    pub fn application_report(&self, report: &ApplicationReport) -> Report {
        let usage = report.usage.as_ref();
        Report {
            state: format!("{:?}", report.state).to_uppercase(),
            queue: report.queue.to_string(),
            priority: report.priority,
            containers: usage.map_or(0, |usage| usage.containers),
            reserved: usage.map(|usage| self.size(&usage.reserved)).unwrap_or_default(),
            remaining_s: report.deadline.map(|(_, remaining_s)| remaining_s),
            diagnostics: report.diagnostics.to_string(),
        }
    }
}

/// The server's exception class, for the errors that a scenario can cause.
pub fn refusal(error: CallError) -> Refusal {
    let error = ryarn_server::remote_error(error);
    Refusal::new(error.class.class_name(), &error.message)
}
