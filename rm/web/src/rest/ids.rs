//! Ids as they stand in paths and bodies.

use std::fmt::Display;
use std::str::FromStr;

use hadoop_proto::yarn::NodeIdProto;
use ryarn_cluster::{ApplicationId, AttemptId, ContainerId, NodeId};
use ryarn_server::wire::ids;

use super::RestError;

/// `application_TIMESTAMP_NUMBER`.
pub fn application(text: &str) -> Result<ApplicationId, RestError> {
    Ok(ids::application(parsed(text)?)?)
}

/// `appattempt_TIMESTAMP_NUMBER_ATTEMPT`.
pub fn attempt(text: &str) -> Result<AttemptId, RestError> {
    Ok(ids::attempt(parsed(text)?)?)
}

/// `container_[eEPOCH_]TIMESTAMP_NUMBER_ATTEMPT_COUNTER`.
pub fn container(text: &str) -> Result<ContainerId, RestError> {
    Ok(ids::container(parsed(text)?)?)
}

/// `host:port`.
pub fn node(text: &str) -> Result<NodeId, RestError> {
    let fault = || RestError::illegal_argument(format!("{text:?} is not a node's host:port"));
    let (host, port) = text.rsplit_once(':').ok_or_else(fault)?;
    let proto = NodeIdProto::new(host.trim(), port.parse().map_err(|_| fault())?);
    ids::node(Some(proto)).map_err(|_| fault())
}

/// The same, or a host alone, which has port 0.
pub fn node_or_host(text: &str) -> Result<NodeId, RestError> {
    if text.contains(':') { node(text) } else { node(&format!("{text}:0")) }
}

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<Option<T>, RestError> {
    text.parse().map(Some).map_err(|error: T::Err| RestError::bad_request(error.to_string()))
}
