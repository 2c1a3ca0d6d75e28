//! NodeManagers' messages.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use hadoop_proto::RemoteError;
use hadoop_proto::yarn::*;
use ryarn_cluster::{
    AboutNode, ApplicationId, AskKey, Completion, ContainerId, Health, Heartbeat, HeartbeatReply,
    LogStatus, Machine, MasterKey, NodeAddress, NodeAdmission, NodeNews, NodeResize, NodeTraits,
    RegisterNode, RunningContainer, RunningSet, Signal, SignalContainer, UpdateNodeResource,
    Utilization, exit_status,
};
use ryarn_conf::{HostPort, MAX_AMOUNT, Resource};

use super::errors::{bad_request, required, short};
use super::{Wire, attributes, ids, updates};
use crate::hosts::HADOOP_VERSION;

/// In the order of [`Signal`].
const SIGNALS: [(Signal, SignalContainerCommandProto); 3] = [
    (Signal::ThreadDump, SignalContainerCommandProto::OutputThreadDump),
    (Signal::GracefulShutdown, SignalContainerCommandProto::GracefulShutdown),
    (Signal::ForcefulShutdown, SignalContainerCommandProto::ForcefulShutdown),
];

/// The fields of `NodeHeartbeatRequestProto` that are read. A node repeats each container's size
/// and attributes in every heartbeat, and decoding those would be most of a heartbeat's cost.
#[derive(prost::Message)]
pub struct LeanHeartbeat {
    #[prost(message, tag = "1")]
    status: Option<LeanNodeStatus>,
    #[prost(message, tag = "2")]
    container_key: Option<LeanKey>,
    #[prost(message, tag = "3")]
    nm_key: Option<LeanKey>,
    #[prost(message, tag = "4")]
    labels: Option<NodeLabelsProto>,
    #[prost(message, repeated, tag = "5")]
    log_reports: Vec<LogAggregationReportProto>,
    #[prost(message, tag = "7")]
    attributes: Option<NodeAttributesProto>,
    #[prost(int64, tag = "8")]
    token_sequence: i64,
}

#[derive(prost::Message)]
struct LeanNodeStatus {
    #[prost(message, tag = "1")]
    node_id: Option<NodeIdProto>,
    #[prost(int32, tag = "2")]
    response_id: i32,
    #[prost(message, repeated, tag = "3")]
    containers: Vec<LeanContainerStatus>,
    #[prost(message, tag = "4")]
    health: Option<NodeHealthStatusProto>,
    #[prost(message, repeated, tag = "5")]
    keep_alive: Vec<ApplicationIdProto>,
    #[prost(message, tag = "6")]
    containers_utilization: Option<ResourceUtilizationProto>,
    #[prost(message, tag = "7")]
    node_utilization: Option<ResourceUtilizationProto>,
    #[prost(message, repeated, tag = "8")]
    increased: Vec<ContainerProto>,
    #[prost(message, tag = "9")]
    queue: Option<OpportunisticContainersStatusProto>,
}

#[derive(prost::Message)]
struct LeanContainerStatus {
    #[prost(message, tag = "1")]
    id: Option<ContainerIdProto>,
    #[prost(int32, tag = "2")]
    state: i32,
    #[prost(bytes = "vec", tag = "3")]
    diagnostics: Vec<u8>,
    #[prost(int32, optional, tag = "4")]
    exit_status: Option<i32>,
}

#[derive(prost::Message)]
struct LeanKey {
    #[prost(int32, tag = "1")]
    id: i32,
}

/// What a heartbeat has for the renewer of delegation tokens.
pub struct TokenNews {
    /// That of the system credentials that the node has.
    pub sequence: i64,
    /// Ended applications whose tokens the node still needs.
    pub keep_alive: Vec<ApplicationIdProto>,
}

impl LeanHeartbeat {
    pub fn take_token_news(&mut self) -> TokenNews {
        let keep_alive = self.status.as_mut().map(|status| std::mem::take(&mut status.keep_alive));
        TokenNews { sequence: self.token_sequence, keep_alive: keep_alive.unwrap_or_default() }
    }
}

impl Wire {
    pub fn heartbeat(&self, request: LeanHeartbeat) -> Result<Heartbeat, RemoteError> {
        let status = required(request.status, "node status")?;
        let (mut running, mut completed) =
            (Vec::with_capacity(status.containers.len()), Vec::new());
        for container in &status.containers {
            let id = ids::container(container.id)?;
            if container.state == ContainerStateProto::CComplete as i32 {
                let exit_status = container.exit_status.unwrap_or(exit_status::INVALID);
                let diagnostics =
                    self.diagnostics(&String::from_utf8_lossy(&container.diagnostics)).into();
                completed.push(Completion { id, exit_status, diagnostics });
            } else {
                running.push(id);
            }
        }
        Ok(Heartbeat {
            node: ids::node(status.node_id)?,
            response_id: status.response_id,
            health: self.health(status.health),
            running: RunningSet::new(running),
            completed,
            node_utilization: status.node_utilization.map(utilization),
            containers_utilization: status.containers_utilization.map(utilization),
            container_news: self.container_news(&status.increased, status.queue)?,
            container_key_id: request.container_key.map(|key| key.id),
            nm_key_id: request.nm_key.map(|key| key.id),
            log_reports: log_reports(&request.log_reports)?,
            traits: traits(request.labels.as_ref(), request.attributes.as_ref()),
        })
    }

    pub fn heartbeat_response(&self, reply: HeartbeatReply) -> NodeHeartbeatResponseProto {
        let instructions = match reply {
            HeartbeatReply::Normal(instructions) => instructions,
            HeartbeatReply::Resync { reason } => return order(NodeActionProto::Resync, reason),
            HeartbeatReply::Shutdown { reason } => return order(NodeActionProto::Shutdown, reason),
        };
        let mut response = NodeHeartbeatResponseProto {
            response_id: Some(instructions.response_id),
            node_action: Some(NodeActionProto::Normal.into()),
            container_token_master_key: instructions.container_key.map(key_proto),
            nm_token_master_key: instructions.nm_key.map(key_proto),
            container_queuing_limit: self.queuing_limit(instructions.queue_limit),
            next_heart_beat_interval: Some(self.settings.nodes.heartbeat_interval_ms as i64),
            ..Default::default()
        };
        if let Some(orders) = instructions.orders {
            let containers = |list: &[_]| list.iter().copied().map(ids::container_proto).collect();
            response.containers_to_cleanup = containers(&orders.kill_containers);
            response.containers_to_be_removed_from_nm = containers(&orders.forget_containers);
            response.applications_to_cleanup =
                orders.finish_applications.iter().copied().map(ids::application_proto).collect();
            if let Some(news) = &orders.news {
                response.containers_to_signal = news.signals.iter().map(signal_proto).collect();
                response.containers_to_update =
                    news.updates.iter().map(|order| self.update_order(order)).collect();
                response.resource = news.size.map(|size| self.resource_proto(&size));
                response.are_node_labels_accepted_by_rm = news.labels.as_ref().map(Result::is_ok);
                response.are_node_attributes_accepted_by_rm =
                    news.attributes.as_ref().map(Result::is_ok);
                response.diagnostics_message = refusals(news);
            }
        }
        response
    }

    pub fn resizes(
        &self,
        request: UpdateNodeResourceRequestProto,
    ) -> Result<UpdateNodeResource, RemoteError> {
        let resize = |entry: NodeResourceMapProto| {
            let option = required(entry.resource_option, "size")?;
            Ok(NodeResize {
                node: ids::node(entry.node_id)?,
                total: self.resource(required(option.resource.as_ref(), "size")?)?,
                overcommit_timeout_ms: option.over_commit_timeout.and_then(|ms| ms.try_into().ok()),
            })
        };
        let nodes = request.node_resource_map.into_iter().map(resize);
        Ok(UpdateNodeResource { nodes: nodes.collect::<Result<_, RemoteError>>()? })
    }

    pub fn registration(
        &self,
        request: RegisterNodeManagerRequestProto,
        ip: Option<IpAddr>,
        rack: Arc<str>,
    ) -> Result<RegisterNode, RemoteError> {
        let (mut running, mut completed) = (Vec::new(), Vec::new());
        for status in &request.container_statuses {
            let id = ids::container(status.container_id)?;
            if status.container_state() == ContainerStateProto::CComplete {
                let diagnostics = self.diagnostics(status.diagnostics()).into();
                completed.push(Completion {
                    id,
                    exit_status: status.container_exit_status(),
                    diagnostics,
                });
            } else {
                running.push(self.running_container(status)?);
            }
        }
        let applications =
            request.running_applications.iter().map(|&id| ids::application(Some(id)));
        Ok(RegisterNode {
            address: Arc::new(self.node_address(&request, ip)?),
            rack,
            capability: Box::new(
                self.reported_resource(required(request.resource.as_ref(), "resource")?)?,
            ),
            applications: applications.collect::<Result<_, _>>()?,
            running,
            completed,
            log_reports: log_reports(&request.log_aggregation_reports_for_apps)?,
            about: Box::new(AboutNode {
                machine: request
                    .physical_resource
                    .as_ref()
                    .map(|size| Machine { memory_mb: size.memory(), cores: size.virtual_cores() }),
                ip,
                version: short(request.nm_version(), "the version")?.into(),
                traits: traits(request.node_labels.as_ref(), request.node_attributes.as_ref()),
            }),
            health: self.health(request.node_status.and_then(|status| status.node_health_status)),
        })
    }

    pub fn registration_response(
        &self,
        admission: NodeAdmission,
    ) -> RegisterNodeManagerResponseProto {
        match admission {
            NodeAdmission::Admitted { container_key, nm_key, news } => {
                let news = news.unwrap_or_default();
                RegisterNodeManagerResponseProto {
                    node_action: Some(NodeActionProto::Normal.into()),
                    container_token_master_key: Some(key_proto(container_key)),
                    nm_token_master_key: Some(key_proto(nm_key)),
                    rm_identifier: Some(self.rm_identifier),
                    rm_version: Some(HADOOP_VERSION.into()),
                    resource: news.size.map(|size| self.resource_proto(&size)),
                    are_node_labels_accepted_by_rm: news.labels.as_ref().map(Result::is_ok),
                    are_node_attributes_accepted_by_rm: news.attributes.as_ref().map(Result::is_ok),
                    diagnostics_message: refusals(&news),
                }
            }
            NodeAdmission::Refused { reason } => RegisterNodeManagerResponseProto {
                node_action: Some(NodeActionProto::Shutdown.into()),
                diagnostics_message: Some(reason),
                ..Default::default()
            },
        }
    }

    fn node_address(
        &self,
        request: &RegisterNodeManagerRequestProto,
        ip: Option<IpAddr>,
    ) -> Result<NodeAddress, RemoteError> {
        let id = ids::node(request.node_id.clone())?;
        let token_service = match ip.filter(|_| self.settings.tokens.service_use_ip) {
            Some(ip) => HostPort { host: ip.to_string(), port: id.port as u16 }.to_string(),
            None => id.to_string().to_lowercase(),
        };
        let http_address = format!("{}:{}", id.host, request.http_port());
        Ok(NodeAddress { address: id.to_string(), http_address, token_service, id })
    }

    fn running_container(
        &self,
        status: &NmContainerStatusProto,
    ) -> Result<RunningContainer, RemoteError> {
        let size = status.resource.as_ref().map(|size| self.reported_resource(size)).transpose()?;
        Ok(RunningContainer {
            id: ids::container(status.container_id)?,
            size: size.unwrap_or_default(),
            key: AskKey {
                priority: status.priority.unwrap_or_default().priority(),
                request_id: status.allocation_request_id(),
            },
            created_ms: status.creation_time().max(0) as u64,
            version: status.version(),
            execution_type: updates::execution_type(status.execution_type()),
            tags: (!status.allocation_tags.is_empty())
                .then(|| std::sync::Arc::new(status.allocation_tags.iter().cloned().collect())),
        })
    }

    /// An amount that goes into the ledger as it is, and so must not overflow its sums.
    fn reported_resource(&self, proto: &ResourceProto) -> Result<Resource, RemoteError> {
        let resource = self.resource(proto)?;
        if !resource.0.iter().all(|amount| (0..=MAX_AMOUNT).contains(amount)) {
            let resource = self.settings.resource_types.format(resource);
            return Err(bad_request(format!(
                "{resource} has an amount that is negative or above {MAX_AMOUNT}"
            )));
        }
        Ok(resource)
    }

    /// A node that says nothing of its health is taken to be well.
    fn health(&self, proto: Option<NodeHealthStatusProto>) -> Health {
        let is_healthy = proto.as_ref().is_none_or(NodeHealthStatusProto::is_node_healthy);
        let proto = proto.unwrap_or_default();
        Health {
            is_healthy,
            report: self.diagnostics(proto.health_report()),
            checked_ms: proto.last_health_report_time(),
        }
    }
}

/// A client's request for a signal. Nodes are sent the same message.
pub fn signal(request: SignalContainerRequestProto) -> Result<SignalContainer, RemoteError> {
    let known = SIGNALS.iter().find(|(_, proto)| *proto as i32 == request.command);
    let &(signal, _) = known.ok_or_else(|| bad_request("the request names no known signal"))?;
    Ok(SignalContainer { id: ids::container(Some(request.container_id))?, signal })
}

fn signal_proto(&(id, signal): &(ContainerId, Signal)) -> SignalContainerRequestProto {
    let command = SIGNALS[signal as usize].1.into();
    SignalContainerRequestProto { container_id: ids::container_proto(id), command }
}

#[inline]
fn traits(
    labels: Option<&NodeLabelsProto>,
    attributes: Option<&NodeAttributesProto>,
) -> Option<Box<NodeTraits>> {
    let names = |labels: &NodeLabelsProto| {
        let names = labels.node_labels.iter().map(|label| label.name().trim().to_owned());
        names.filter(|name| !name.is_empty()).collect()
    };
    (labels.is_some() || attributes.is_some()).then(|| {
        Box::new(NodeTraits {
            labels: labels.map(names),
            attributes: attributes.map(|all| attributes::list(&all.node_attributes)),
        })
    })
}

/// Why a node's labels or attributes were not taken, for its log.
fn refusals(news: &NodeNews) -> Option<String> {
    let verdicts = news.labels.iter().chain(&news.attributes);
    let faults: Vec<_> = verdicts.filter_map(|verdict| verdict.clone().err()).collect();
    (!faults.is_empty()).then(|| faults.join("; "))
}

pub(super) fn key_proto(key: MasterKey) -> MasterKeyProto {
    MasterKeyProto { key_id: Some(key.id), bytes: Some(Bytes::copy_from_slice(&key.bytes)) }
}

fn order(action: NodeActionProto, reason: String) -> NodeHeartbeatResponseProto {
    NodeHeartbeatResponseProto {
        node_action: Some(action.into()),
        diagnostics_message: Some(reason),
        ..Default::default()
    }
}

fn utilization(proto: ResourceUtilizationProto) -> Utilization {
    Utilization {
        physical_memory_mb: proto.pmem(),
        virtual_memory_mb: proto.vmem(),
        vcores: proto.cpu(),
    }
}

fn log_reports(
    reports: &[LogAggregationReportProto],
) -> Result<Vec<(ApplicationId, LogStatus)>, RemoteError> {
    use LogAggregationStatusProto::*;
    let report = |report: &LogAggregationReportProto| {
        let status = match report.log_aggregation_status() {
            LogDisabled => LogStatus::Disabled,
            LogNotStart => LogStatus::NotStarted,
            LogRunning => LogStatus::Running,
            LogRunningWithFailure => LogStatus::RunningWithFailure,
            LogSucceeded => LogStatus::Succeeded,
            LogFailed => LogStatus::Failed,
            LogTimeOut => LogStatus::TimedOut,
        };
        Ok((ids::application(report.application_id)?, status))
    };
    reports.iter().map(report).collect()
}
