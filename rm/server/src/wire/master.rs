//! AMs' messages.

use std::sync::Arc;

use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Message, RemoteError};
use ryarn_cluster::{
    Allocate, Allocation, Ask, AskKey, Completion, FinalStatus, FinishMaster, MasterRegistered,
    NodeReport, NodeState, PreemptionWarning, RegisterMaster,
};

use super::errors::short;
use super::grants::amrm_token;
use super::resources::saturate;
use super::scheduling_requests::{registered_constraints, rejection};
use super::updates::is_opportunistic;
use super::{Wire, ids};

/// The longest host or rack name in an ask or a blacklist.
const LONGEST_PLACE: usize = 1024;

impl Wire {
    pub fn register_master(
        &self,
        request: RegisterApplicationMasterRequestProto,
    ) -> Result<RegisterMaster, RemoteError> {
        Ok(RegisterMaster {
            host: short(request.host(), "the host")?.into(),
            rpc_port: request.rpc_port(),
            constraints: registered_constraints(&request.placement_constraints)?,
            tracking_url: tracking_url(request.tracking_url())?,
        })
    }

    pub fn register_master_response(
        &self,
        registered: &MasterRegistered,
    ) -> RegisterApplicationMasterResponseProto {
        use ApplicationAccessTypeProto::{AppaccessModifyApp, AppaccessViewApp};
        let submission = &registered.kept.submission;
        let acls = [
            (AppaccessViewApp, &submission.view_acl),
            (AppaccessModifyApp, &submission.modify_acl),
        ];
        let acls = acls.into_iter().filter(|(_, acl)| acl.is_some());
        let cpu = registered.counts_vcores.then_some(SchedulerResourceTypes::Cpu);
        RegisterApplicationMasterResponseProto {
            maximum_capability: Some(self.resource_proto(&registered.maximum_allocation)),
            application_ac_ls: acls
                .map(|(kind, acl)| ApplicationAclMapProto {
                    access_type: Some(kind.into()),
                    acl: acl.as_ref().map(|acl| acl.text.clone()),
                })
                .collect(),
            queue: Some(registered.queue.to_string()),
            client_to_am_token_master_key: self
                .client_key(registered.kept.attempt, registered.client_key)
                .map(|key| key.0.to_vec().into()),
            containers_from_previous_attempts: self.containers(&registered.kept).collect(),
            nm_tokens_from_previous_attempts: self.nm_tokens(&registered.kept).collect(),
            scheduler_resource_types: [SchedulerResourceTypes::Memory]
                .into_iter()
                .chain(cpu)
                .map(Into::into)
                .collect(),
            resource_types: self.resource_types(),
            resource_profiles: self.resource_profiles().ok(),
        }
    }

    pub fn finish_master(
        &self,
        request: FinishApplicationMasterRequestProto,
    ) -> Result<FinishMaster, RemoteError> {
        use FinalApplicationStatusProto::*;
        let status =
            request.final_application_status.map(|_| match request.final_application_status() {
                AppUndefined => FinalStatus::Undefined,
                AppSucceeded => FinalStatus::Succeeded,
                AppFailed => FinalStatus::Failed,
                AppKilled => FinalStatus::Killed,
                AppEnded => FinalStatus::Ended,
            });
        let diagnostics = self.diagnostics(request.diagnostics());
        Ok(FinishMaster {
            status,
            diagnostics,
            tracking_url: tracking_url(request.tracking_url())?,
        })
    }

    pub fn allocate(&self, mut request: AllocateRequestProto) -> Result<Allocate, RemoteError> {
        let opportunistic = request.ask.extract_if(.., |ask| is_opportunistic(ask));
        let opportunistic = opportunistic.map(|ask| self.ask(&ask)).collect::<Result<_, _>>()?;
        let blacklist = request.blacklist_request.as_ref();
        let places = |names: Option<&Vec<String>>| {
            names.into_iter().flatten().map(|name| place(name)).collect::<Result<Vec<_>, _>>()
        };
        let progress = request.progress();
        Ok(Allocate {
            response_id: request.response_id(),
            progress: if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) },
            tracking_url: tracking_url(request.tracking_url())?,
            asks: request.ask.iter().map(|ask| self.ask(ask)).collect::<Result<_, _>>()?,
            requests: self.scheduling_requests(&request.scheduling_requests)?,
            releases: request
                .release
                .iter()
                .map(|&id| ids::container(Some(id)))
                .collect::<Result<_, _>>()?,
            opportunistic,
            updates: self.update_requests(&request.update_requests)?,
            blacklist_additions: places(blacklist.map(|lists| &lists.blacklist_additions))?,
            blacklist_removals: places(blacklist.map(|lists| &lists.blacklist_removals))?,
        })
    }

    pub fn allocate_response(&self, allocation: &Allocation) -> Vec<u8> {
        let (grants, kept) = (&allocation.grants, || allocation.kept.iter());
        let response = AllocateResponseProto {
            response_id: Some(allocation.response_id),
            allocated_containers: self.containers(grants).collect(),
            containers_from_previous_attempts: kept()
                .flat_map(|kept| self.containers(kept))
                .collect(),
            nm_tokens: self
                .nm_tokens(grants)
                .chain(kept().flat_map(|kept| self.nm_tokens(kept)))
                .collect(),
            completed_container_statuses: allocation
                .completed
                .iter()
                .map(completed_status)
                .collect(),
            updated_nodes: allocation
                .updated_nodes
                .iter()
                .map(|node| self.updated_node(node))
                .collect(),
            limit: Some(self.resource_proto(&allocation.headroom)),
            num_cluster_nodes: Some(saturate(allocation.cluster_nodes)),
            am_rm_token: allocation.am_rm_key.map(|key| amrm_token(grants.attempt, key)),
            application_priority: Some(PriorityProto { priority: Some(allocation.priority) }),
            preempt: allocation.preemption.as_ref().map(|warning| self.preemption_message(warning)),
            updated_containers: self.updated_containers(allocation),
            update_errors: self.update_errors(allocation),
            rejected_scheduling_requests: allocation.rejected.iter().map(rejection).collect(),
            enhanced_headroom: Some(EnhancedHeadroomProto {
                total_pending_count: Some(saturate(allocation.cluster_pending_containers)),
                total_active_cores: Some(saturate(allocation.cluster_vcores)),
            }),
            ..Default::default()
        };
        response.encode_to_vec()
    }

    fn preemption_message(&self, warning: &PreemptionWarning) -> PreemptionMessageProto {
        let named = |&id| PreemptionContainerProto { id: Some(ids::container_proto(id)) };
        let container = warning.containers.iter().map(named).collect();
        let Some((count, size)) = warning.instead else {
            let strict_contract = Some(StrictPreemptionContractProto { container });
            return PreemptionMessageProto { strict_contract, contract: None };
        };
        let instead = ResourceRequestProto {
            priority: Some(PriorityProto { priority: Some(-1) }),
            resource_name: Some("*".into()),
            capability: Some(self.resource_proto(&size)),
            num_containers: Some(saturate(count)),
            ..Default::default()
        };
        let resource = vec![PreemptionResourceRequestProto { resource: Some(instead) }];
        let contract = Some(PreemptionContractProto { resource, container });
        PreemptionMessageProto { strict_contract: None, contract }
    }

    pub(super) fn ask(&self, proto: &ResourceRequestProto) -> Result<Ask, RemoteError> {
        let (Some(name), Some(size)) = (&proto.resource_name, &proto.capability) else {
            return Err(Exception::InvalidResourceRequest
                .with("a resource request needs a resource name and a capability"));
        };
        let label = proto.node_label_expression.as_deref();
        let label = label.map(|label| short(label.trim(), "a label expression"));
        Ok(Ask {
            key: AskKey {
                priority: proto.priority.unwrap_or_default().priority(),
                request_id: proto.allocation_request_id(),
            },
            place: (name != "*").then(|| place(name)).transpose()?,
            size: self.resource(size)?,
            count: proto.num_containers().max(0) as u32,
            relax_locality: proto.relax_locality(),
            label: label.transpose()?.map(str::to_owned),
        })
    }

    fn updated_node(&self, node: &NodeReport) -> NodeReportProto {
        let update = match node.state {
            NodeState::Running => NodeUpdateTypeProto::NodeUsable,
            NodeState::Decommissioning => NodeUpdateTypeProto::NodeDecommissioning,
            _ => NodeUpdateTypeProto::NodeUnusable,
        };
        NodeReportProto {
            node_update_type: Some(update.into()),
            node_utilization: None,
            containers_utilization: None,
            node_attributes: Vec::new(),
            ..self.node_report(node)
        }
    }
}

fn completed_status(completion: &Completion) -> ContainerStatusProto {
    ContainerStatusProto {
        container_id: Some(ids::container_proto(completion.id)),
        state: Some(ContainerStateProto::CComplete.into()),
        diagnostics: Some(completion.diagnostics.to_string()),
        exit_status: Some(completion.exit_status),
        execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
        ..Default::default()
    }
}

fn tracking_url(url: &str) -> Result<Option<Arc<str>>, RemoteError> {
    Ok((!short(url, "the tracking URL")?.trim().is_empty()).then(|| url.into()))
}

fn place(name: &str) -> Result<Arc<str>, RemoteError> {
    if name.len() > LONGEST_PLACE {
        let fault = format!("a host or rack name can have at most {LONGEST_PLACE} bytes");
        return Err(Exception::InvalidResourceRequest.with(fault));
    }
    Ok(name.into())
}
