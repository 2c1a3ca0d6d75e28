//! ApplicationClientProtocol: what clients call.

use std::sync::Arc;

use hadoop_proto::ipc::server::{Call, Service};
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Message, Method, RemoteError, methods as m};
use ryarn_cluster::{
    ApplicationFilter, CountNodes, GetApplication, GetAttempt, GetContainer, GetNewApplication,
    GetQueue, Kill, ListApplications, ListAttempts, ListContainers, ListNodes,
};

use super::{Response, unsupported, user};
use crate::core_loop::Core;
use crate::wire::{Wire, application_filter, cluster_metrics, ids, node_states, queue_acls};

pub struct ClientService {
    pub core: Core,
    pub wire: Wire,
}

impl Service for ClientService {
    async fn call(&self, call: Call) -> Response {
        let call = &call;
        match call.method() {
            m::GetNewApplication::NAME => self.new_application(call).await,
            m::SubmitApplication::NAME => self.submit(call).await,
            m::ForceKillApplication::NAME => self.kill(call).await,
            m::GetApplicationReport::NAME => self.application(call).await,
            m::GetApplications::NAME => self.applications(call).await,
            m::GetApplicationAttemptReport::NAME => self.attempt(call).await,
            m::GetApplicationAttempts::NAME => self.attempts(call).await,
            m::GetContainerReport::NAME => self.container(call).await,
            m::GetContainers::NAME => self.containers(call).await,
            m::GetClusterMetrics::NAME => self.metrics(call).await,
            m::GetClusterNodes::NAME => self.nodes(call).await,
            m::GetQueueInfo::NAME => self.queue(call).await,
            m::GetQueueUserAcls::NAME => self.queue_acls(call).await,
            m::GetResourceTypeInfo::NAME => {
                call.decode::<m::GetResourceTypeInfo>()?;
                let resource_type_info = self.wire.resource_types();
                Ok(GetAllResourceTypeInfoResponseProto { resource_type_info }.encode_to_vec())
            }
            // DistributedShell always asks, and carries on only after this class.
            m::GetResourceProfiles::NAME | m::GetResourceProfile::NAME => {
                Err(Exception::YarnFeatureNotEnabled
                    .with("ryarn does not support resource profiles"))
            }
            _ => Err(unsupported(call)),
        }
    }
}

impl ClientService {
    async fn new_application(&self, call: &Call) -> Response {
        call.decode::<m::GetNewApplication>()?;
        let new = self.core.call(user(call), GetNewApplication).await?;
        let response = GetNewApplicationResponseProto {
            application_id: Some(ids::application_proto(new.id)),
            maximum_capability: Some(self.wire.resource_proto(&new.maximum_allocation)),
        };
        Ok(response.encode_to_vec())
    }

    async fn submit(&self, call: &Call) -> Response {
        self.core.call(user(call), self.wire.submit(call)?).await?;
        Ok(Vec::new())
    }

    async fn kill(&self, call: &Call) -> Response {
        let request = call.decode::<m::ForceKillApplication>()?;
        let (id, reason) = (
            ids::application(request.application_id)?,
            request.diagnostics.unwrap_or_default(),
        );
        self.core.call(user(call), Kill { id, reason }).await?;
        Ok(KillApplicationResponseProto {
            is_kill_completed: Some(true),
        }
        .encode_to_vec())
    }

    async fn application(&self, call: &Call) -> Response {
        let id = ids::application(call.decode::<m::GetApplicationReport>()?.application_id)?;
        let report = self.core.call(user(call), GetApplication { id }).await?;
        let application_report = Some(self.wire.application_report(&report));
        Ok(GetApplicationReportResponseProto { application_report }.encode_to_vec())
    }

    async fn applications(&self, call: &Call) -> Response {
        let request = call.decode::<m::GetApplications>()?;
        let limit = request
            .limit
            .map_or(usize::MAX, |limit| limit.try_into().unwrap_or(0));
        let mut response = Vec::new();
        if let Some(filter) = application_filter(request)? {
            // Encoded lists of one field join end to end, so no page outlives its turn.
            let append = |applications| {
                response.extend(GetApplicationsResponseProto { applications }.encode_to_vec())
            };
            self.list_applications(call, filter, limit, append).await?;
        }
        Ok(response)
    }

    async fn list_applications(
        &self,
        call: &Call,
        filter: ApplicationFilter,
        mut limit: usize,
        mut take: impl FnMut(Vec<ApplicationReportProto>),
    ) -> Result<(), RemoteError> {
        let mut request = ListApplications {
            filter: Arc::new(filter),
            from: None,
        };
        loop {
            let page = self.core.call(user(call), request.clone()).await?;
            take(
                page.rows
                    .iter()
                    .take(limit)
                    .map(|row| self.wire.application_report(row))
                    .collect(),
            );
            limit = limit.saturating_sub(page.rows.len());
            request.from = page.next;
            if page.next.is_none() || limit == 0 {
                return Ok(());
            }
        }
    }

    async fn attempt(&self, call: &Call) -> Response {
        let id = ids::attempt(
            call.decode::<m::GetApplicationAttemptReport>()?
                .application_attempt_id,
        )?;
        let reports = self.core.call(user(call), GetAttempt { id }).await?;
        let application_attempt_report = reports
            .first()
            .map(|report| self.wire.attempt_report(report));
        Ok(GetApplicationAttemptReportResponseProto {
            application_attempt_report,
        }
        .encode_to_vec())
    }

    async fn attempts(&self, call: &Call) -> Response {
        let application =
            ids::application(call.decode::<m::GetApplicationAttempts>()?.application_id)?;
        let reports = self
            .core
            .call(user(call), ListAttempts { application })
            .await?;
        let application_attempts = reports
            .iter()
            .map(|report| self.wire.attempt_report(report))
            .collect();
        Ok(GetApplicationAttemptsResponseProto {
            application_attempts,
        }
        .encode_to_vec())
    }

    async fn container(&self, call: &Call) -> Response {
        let id = call.decode::<m::GetContainerReport>()?.container_id;
        let id =
            ids::container(id).map_err(|error| Exception::ContainerNotFound.with(error.message))?;
        let page = self.core.call(user(call), GetContainer { id }).await?;
        let container_report = page
            .rows
            .first()
            .map(|report| self.wire.container_report(report));
        Ok(GetContainerReportResponseProto { container_report }.encode_to_vec())
    }

    async fn containers(&self, call: &Call) -> Response {
        let attempt = ids::attempt(call.decode::<m::GetContainers>()?.application_attempt_id)?;
        let (mut from, mut response) = (None, Vec::new());
        loop {
            let page = self
                .core
                .call(user(call), ListContainers { attempt, from })
                .await?;
            let containers = page
                .rows
                .iter()
                .map(|report| self.wire.container_report(report))
                .collect();
            response.extend(GetContainersResponseProto { containers }.encode_to_vec());
            from = page.next;
            if from.is_none() {
                return Ok(response);
            }
        }
    }

    async fn metrics(&self, call: &Call) -> Response {
        call.decode::<m::GetClusterMetrics>()?;
        let cluster_metrics = Some(cluster_metrics(
            self.core.call(user(call), CountNodes).await?,
        ));
        Ok(GetClusterMetricsResponseProto { cluster_metrics }.encode_to_vec())
    }

    async fn nodes(&self, call: &Call) -> Response {
        let mut response = Vec::new();
        let Some(states) = node_states(&call.decode::<m::GetClusterNodes>()?) else {
            return Ok(response);
        };
        let mut request = ListNodes { states, from: None };
        loop {
            let page = self.core.call(user(call), request.clone()).await?;
            let node_reports = page
                .rows
                .iter()
                .map(|report| self.wire.node_report(report))
                .collect();
            response.extend(GetClusterNodesResponseProto { node_reports }.encode_to_vec());
            request.from = page.next;
            if page.next.is_none() {
                return Ok(response);
            }
        }
    }

    async fn queue(&self, call: &Call) -> Response {
        let request = call.decode::<m::GetQueueInfo>()?;
        let depth = match (request.include_child_queues(), request.recursive()) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => usize::MAX,
        };
        let report = self
            .core
            .call(
                user(call),
                GetQueue {
                    name: request.queue_name().into(),
                    depth,
                },
            )
            .await?;
        let mut queue_info = report.map(|report| self.wire.queue_info(&report));
        if let Some(info) = queue_info
            .as_mut()
            .filter(|_| request.include_applications())
        {
            let queues = [info.queue_path().to_owned()].into();
            let filter = ApplicationFilter {
                queues,
                only_live: true,
                ..ApplicationFilter::default()
            };
            self.list_applications(call, filter, usize::MAX, |page| {
                info.applications.extend(page)
            })
            .await?;
        }
        Ok(GetQueueInfoResponseProto { queue_info }.encode_to_vec())
    }

    async fn queue_acls(&self, call: &Call) -> Response {
        call.decode::<m::GetQueueUserAcls>()?;
        let root = self
            .core
            .call(
                user(call),
                GetQueue {
                    name: "root".into(),
                    depth: usize::MAX,
                },
            )
            .await?;
        let queue_user_acls = root.map(|root| queue_acls(&root)).unwrap_or_default();
        Ok(GetQueueUserAclsInfoResponseProto { queue_user_acls }.encode_to_vec())
    }
}
