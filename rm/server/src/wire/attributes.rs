//! Node attributes, both ways.

use std::collections::{BTreeMap, BTreeSet};

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::*;
use ryarn_cluster::{AttributeOperation, HostAttributes, MapAttributes, NodeAttribute};

use super::errors::bad_request;
use crate::hosts::is_host_name;

pub fn mapping(
    request: NodesToAttributesMappingRequestProto,
) -> Result<MapAttributes, RemoteError> {
    Ok(MapAttributes {
        operation: match request.operation() {
            AttributeMappingOperationTypeProto::Replace => AttributeOperation::Replace,
            AttributeMappingOperationTypeProto::Add => AttributeOperation::Add,
            AttributeMappingOperationTypeProto::Remove => AttributeOperation::Remove,
        },
        fail_on_unknown_nodes: request.fail_on_unknown_nodes(),
        hosts: hosts(request.node_to_attributes)?,
    })
}

pub(super) fn hosts(
    entries: Vec<NodeToAttributesProto>,
) -> Result<Vec<(String, Vec<NodeAttribute>)>, RemoteError> {
    let host = |entry: NodeToAttributesProto| match entry.node().trim() {
        host if is_host_name(host) => Ok((host.to_owned(), list(&entry.node_attributes))),
        _ => Err(bad_request("attributes can be given only to a host name or address")),
    };
    entries.into_iter().map(host).collect()
}

/// The core checks the texts.
pub(super) fn list(protos: &[NodeAttributeProto]) -> Vec<NodeAttribute> {
    let attribute = |proto: &NodeAttributeProto| NodeAttribute {
        prefix: proto.attribute_key.attribute_prefix().trim().into(),
        name: proto.attribute_key.attribute_name.trim().into(),
        value: proto.attribute_value().trim().into(),
    };
    protos.iter().map(attribute).collect()
}

pub(super) fn proto(attribute: &NodeAttribute) -> NodeAttributeProto {
    NodeAttributeProto {
        attribute_key: key_proto(key(attribute)),
        attribute_type: Some(NodeAttributeTypeProto::String.into()),
        attribute_value: Some(attribute.value.clone()),
    }
}

pub fn by_host(hosts: &[HostAttributes]) -> GetNodesToAttributesResponseProto {
    let entry = |(host, attributes): &HostAttributes| NodeToAttributesProto {
        node: Some(host.clone()),
        node_attributes: attributes.iter().map(proto).collect(),
    };
    GetNodesToAttributesResponseProto { nodes_to_attributes: hosts.iter().map(entry).collect() }
}

/// With no attribute `wanted`, all are.
pub fn by_attribute(
    hosts: &[HostAttributes],
    wanted: &[NodeAttributeKeyProto],
) -> GetAttributesToNodesResponseProto {
    let wanted: BTreeSet<_> =
        wanted.iter().map(|key| (key.attribute_prefix(), key.attribute_name.as_str())).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (host, attributes) in hosts {
        for attribute in
            attributes.iter().filter(|it| wanted.is_empty() || wanted.contains(&key(it)))
        {
            let (hostname, attribute_value) = (host.clone(), attribute.value.clone());
            let entry = NodeToAttributeValueProto { hostname, attribute_value };
            groups.entry(key(attribute)).or_default().push(entry);
        }
    }
    let entry = |(key, node_value_map)| AttributeToNodesProto {
        node_attribute: key_proto(key),
        node_value_map,
    };
    GetAttributesToNodesResponseProto {
        attributes_to_nodes: groups.into_iter().map(entry).collect(),
    }
}

/// Each attribute that some host has.
pub fn of_cluster(hosts: &[HostAttributes]) -> GetClusterNodeAttributesResponseProto {
    let keys: BTreeSet<_> = hosts.iter().flat_map(|(_, all)| all.iter().map(key)).collect();
    let info = |key| NodeAttributeInfoProto {
        attribute_key: key_proto(key),
        attribute_type: NodeAttributeTypeProto::String.into(),
    };
    GetClusterNodeAttributesResponseProto { node_attributes: keys.into_iter().map(info).collect() }
}

fn key(attribute: &NodeAttribute) -> (&str, &str) {
    (&attribute.prefix, &attribute.name)
}

fn key_proto((prefix, name): (&str, &str)) -> NodeAttributeKeyProto {
    NodeAttributeKeyProto { attribute_prefix: Some(prefix.into()), attribute_name: name.into() }
}
