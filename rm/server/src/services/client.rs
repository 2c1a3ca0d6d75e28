//! ApplicationClientProtocol: what clients call.

use std::sync::Arc;

use hadoop_proto::ipc::server::{self, Call, Service, TokenGrant};
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Message, Method, RemoteError, methods as m};
use ryarn_cluster::{
    ApplicationFilter, GetApplication, GetAttempt, GetContainer, GetNewApplication, Kill,
    ListApplications, ListAttempts, ListContainers,
};
use tokio::sync::Semaphore;

use super::{Response, unsupported};
use crate::DelegationTokens;
use crate::core_loop::Core;
use crate::users::{Gate, Rules, Users, caller_as};
use crate::wire::{Wire, application_filter, ids};

/// A reply can be as large as the cluster, and counts against its port only once it is whole.
static LISTINGS: Semaphore = Semaphore::const_new(8);

pub struct ClientService {
    pub core: Core,
    pub wire: Wire,
    pub tokens: DelegationTokens,
    pub users: Arc<Users>,
}

impl Service for ClientService {
    async fn call(&self, call: Call) -> Response {
        let call = &call;
        let _turn = match call.method() {
            m::GetApplications::NAME
            | m::GetClusterNodes::NAME
            | m::GetContainers::NAME
            | m::GetQueueInfo::NAME => LISTINGS.acquire().await.ok(),
            _ => None,
        };
        match call.method() {
            m::GetNewApplication::NAME => self.new_application(call).await,
            m::SubmitApplication::NAME => self.submit(call).await,
            m::ForceKillApplication::NAME => self.kill(call).await,
            m::MoveApplicationAcrossQueues::NAME => self.move_application(call).await,
            m::UpdateApplicationPriority::NAME => self.set_priority(call).await,
            m::UpdateApplicationTimeouts::NAME => self.set_timeouts(call).await,
            m::SignalToContainer::NAME => self.signal(call).await,
            m::FailApplicationAttempt::NAME => self.fail_attempt(call).await,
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
            m::GetClusterNodeLabels::NAME => self.labels(call).await,
            m::GetNodeToLabels::NAME => self.labels_by_node(call).await,
            m::GetLabelsToNodes::NAME => self.nodes_by_label(call).await,
            m::GetClusterNodeAttributes::NAME => self.attributes(call).await,
            m::GetNodesToAttributes::NAME => self.attributes_by_host(call).await,
            m::GetAttributesToNodes::NAME => self.hosts_by_attribute(call).await,
            m::GetDelegationToken::NAME => self.get_token(call).await,
            m::RenewDelegationToken::NAME => self.renew_token(call).await,
            m::CancelDelegationToken::NAME => self.cancel_token(call).await,
            m::GetNewReservation::NAME => self.new_reservation(call).await,
            m::SubmitReservation::NAME => self.submit_reservation(call).await,
            m::UpdateReservation::NAME => self.update_reservation(call).await,
            m::DeleteReservation::NAME => self.delete_reservation(call).await,
            m::ListReservations::NAME => self.list_reservations(call).await,
            m::GetResourceTypeInfo::NAME => {
                call.decode::<m::GetResourceTypeInfo>()?;
                let resource_type_info = self.wire.resource_types();
                Ok(GetAllResourceTypeInfoResponseProto { resource_type_info }.encode_to_vec())
            }
            m::GetResourceProfiles::NAME => {
                call.decode::<m::GetResourceProfiles>()?;
                let resource_profiles = self.wire.resource_profiles()?;
                Ok(GetAllResourceProfilesResponseProto { resource_profiles }.encode_to_vec())
            }
            m::GetResourceProfile::NAME => {
                let name = call.decode::<m::GetResourceProfile>()?.profile;
                let resources = self.wire.resource_profile(&name)?;
                Ok(GetResourceProfileResponseProto { resources }.encode_to_vec())
            }
            _ => Err(unsupported(call)),
        }
    }

    async fn authenticate(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        self.tokens.grant(identifier).await
    }

    async fn authorize(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        self.users.authorize(caller).await?;
        self.users.check_service(caller, Gate::Client).await
    }
}

impl ClientService {
    /// Puts a request to the core for the caller, who will be checked against `rules`.
    pub(super) async fn ask<C: ryarn_cluster::Call>(
        &self,
        call: &Call,
        rules: Rules,
        request: C,
    ) -> Result<C::Answer, RemoteError> {
        let caller = self.users.caller(call, rules).await?;
        self.core.call(caller, request).await
    }

    async fn new_application(&self, call: &Call) -> Response {
        call.decode::<m::GetNewApplication>()?;
        let new = self.ask(call, Rules::None, GetNewApplication).await?;
        let response = GetNewApplicationResponseProto {
            application_id: Some(ids::application_proto(new.id)),
            maximum_capability: Some(self.wire.resource_proto(&new.maximum_allocation)),
        };
        Ok(response.encode_to_vec())
    }

    async fn submit(&self, call: &Call) -> Response {
        let owner = self.users.principal(call, Rules::Queues).await?;
        let request = self.wire.submit(call, Arc::clone(&owner))?;
        self.core.call(caller_as(call, owner), request).await?;
        Ok(Vec::new())
    }

    async fn kill(&self, call: &Call) -> Response {
        let request = call.decode::<m::ForceKillApplication>()?;
        let (id, reason) =
            (ids::application(request.application_id)?, request.diagnostics.unwrap_or_default());
        self.ask(call, Rules::Applications, Kill { id, reason }).await?;
        Ok(KillApplicationResponseProto { is_kill_completed: Some(true) }.encode_to_vec())
    }

    async fn application(&self, call: &Call) -> Response {
        let id = ids::application(call.decode::<m::GetApplicationReport>()?.application_id)?;
        let report = self.ask(call, Rules::Applications, GetApplication { id }).await?;
        let application_report =
            Some(self.wire.application_report(&report, call.caller.full_user()));
        Ok(GetApplicationReportResponseProto { application_report }.encode_to_vec())
    }

    async fn applications(&self, call: &Call) -> Response {
        let request = call.decode::<m::GetApplications>()?;
        let limit = request.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(0));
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

    pub(super) async fn list_applications(
        &self,
        call: &Call,
        filter: ApplicationFilter,
        mut limit: usize,
        mut take: impl FnMut(Vec<ApplicationReportProto>),
    ) -> Result<(), RemoteError> {
        let mut request = ListApplications { filter: Arc::new(filter), from: None };
        loop {
            let page = self.ask(call, Rules::Applications, request.clone()).await?;
            let report = |row| self.wire.application_report(row, call.caller.full_user());
            take(page.rows.iter().take(limit).map(report).collect());
            limit = limit.saturating_sub(page.rows.len());
            request.from = page.next;
            if page.next.is_none() || limit == 0 {
                return Ok(());
            }
        }
    }

    async fn attempt(&self, call: &Call) -> Response {
        let id =
            ids::attempt(call.decode::<m::GetApplicationAttemptReport>()?.application_attempt_id)?;
        let reports = self.ask(call, Rules::Applications, GetAttempt { id }).await?;
        let application_attempt_report =
            reports.first().map(|report| self.wire.attempt_report(report));
        Ok(GetApplicationAttemptReportResponseProto { application_attempt_report }.encode_to_vec())
    }

    async fn attempts(&self, call: &Call) -> Response {
        let application =
            ids::application(call.decode::<m::GetApplicationAttempts>()?.application_id)?;
        let reports = self.ask(call, Rules::Applications, ListAttempts { application }).await?;
        let application_attempts =
            reports.iter().map(|report| self.wire.attempt_report(report)).collect();
        Ok(GetApplicationAttemptsResponseProto { application_attempts }.encode_to_vec())
    }

    async fn container(&self, call: &Call) -> Response {
        let id = call.decode::<m::GetContainerReport>()?.container_id;
        let id =
            ids::container(id).map_err(|error| Exception::ContainerNotFound.with(error.message))?;
        let page = self.ask(call, Rules::Applications, GetContainer { id }).await?;
        let container_report = page.rows.first().map(|report| self.wire.container_report(report));
        Ok(GetContainerReportResponseProto { container_report }.encode_to_vec())
    }

    async fn containers(&self, call: &Call) -> Response {
        let attempt = ids::attempt(call.decode::<m::GetContainers>()?.application_attempt_id)?;
        let (mut from, mut response) = (None, Vec::new());
        loop {
            let page =
                self.ask(call, Rules::Applications, ListContainers { attempt, from }).await?;
            let containers =
                page.rows.iter().map(|report| self.wire.container_report(report)).collect();
            response.extend(GetContainersResponseProto { containers }.encode_to_vec());
            from = page.next;
            if from.is_none() {
                return Ok(response);
            }
        }
    }
}
