//! Ids, both ways.

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::{
    ApplicationAttemptIdProto, ApplicationIdProto, ContainerIdProto, NodeIdProto,
};
use ryarn_cluster::{ApplicationId, AttemptId, ContainerId, NodeId};

use super::errors::{bad_request, required};
use crate::hosts::is_host_name;

#[inline]
pub fn application(proto: Option<ApplicationIdProto>) -> Result<ApplicationId, RemoteError> {
    let proto = required(proto, "application id")?;
    Ok(ApplicationId { cluster_timestamp: proto.cluster_timestamp(), number: proto.id() })
}

/// An application's id as it is printed.
pub(super) fn parse_application(text: &str) -> Option<ApplicationId> {
    application(Some(text.parse().ok()?)).ok()
}

#[inline]
pub fn attempt(proto: Option<ApplicationAttemptIdProto>) -> Result<AttemptId, RemoteError> {
    let proto = required(proto, "attempt id")?;
    Ok(application(proto.application_id)?.attempt(proto.attempt_id()))
}

#[inline]
pub fn container(proto: Option<ContainerIdProto>) -> Result<ContainerId, RemoteError> {
    let proto = required(proto, "container id")?;
    Ok(attempt(proto.app_attempt_id)?.container(proto.id()))
}

pub fn node(proto: Option<NodeIdProto>) -> Result<NodeId, RemoteError> {
    let proto = required(proto, "node id")?;
    let (port, host) = (proto.port(), proto.host.unwrap_or_default());
    if !is_host_name(&host) || u16::try_from(port).is_err() {
        return Err(bad_request("the node id is not a host name or address with a port"));
    }
    Ok(NodeId { host, port })
}

#[inline]
pub fn application_proto(id: ApplicationId) -> ApplicationIdProto {
    ApplicationIdProto::new(id.cluster_timestamp, id.number)
}

#[inline]
pub fn attempt_proto(id: AttemptId) -> ApplicationAttemptIdProto {
    ApplicationAttemptIdProto::new(application_proto(id.application), id.number)
}

#[inline]
pub fn container_proto(id: ContainerId) -> ContainerIdProto {
    ContainerIdProto::new(attempt_proto(id.attempt()), id.number)
}

pub fn node_proto(id: &NodeId) -> NodeIdProto {
    NodeIdProto::new(&id.host, id.port)
}
