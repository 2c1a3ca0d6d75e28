//! Node labels, both ways.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::*;
use ryarn_cluster::{AddLabels, Label, NodeId, RemoveLabels, ReplaceLabels};

use super::errors::{bad_request, short};
use super::ids;

/// Old clients send names alone, which make exclusive labels.
pub fn add(request: AddToClusterNodeLabelsRequestProto) -> Result<AddLabels, RemoteError> {
    let current = request.node_labels.iter();
    let current = current.map(|label| (label.name(), label.is_exclusive()));
    let old = request.deprecated_node_labels.iter();
    let old = old.filter(|_| request.node_labels.is_empty());
    let labels = current
        .chain(old.map(|name| (name.as_str(), true)))
        .map(|(text, is_exclusive)| name(text).map(|name| Label { name, is_exclusive }));
    Ok(AddLabels { labels: labels.collect::<Result<_, _>>()? })
}

pub fn remove(
    request: RemoveFromClusterNodeLabelsRequestProto,
) -> Result<RemoveLabels, RemoteError> {
    let names = request.node_labels.iter().map(|text| name(text));
    Ok(RemoveLabels { names: names.collect::<Result<_, _>>()? })
}

pub fn replace(request: ReplaceLabelsOnNodeRequestProto) -> Result<ReplaceLabels, RemoteError> {
    let fail_on_unknown_nodes = request.fail_on_unknown_nodes();
    let nodes = request.node_to_labels.into_iter().map(|entry| {
        let node = ids::node(entry.node_id)?;
        let labels: BTreeSet<_> = entry.node_labels.iter().map(|text| text.trim()).collect();
        if labels.len() > 1 {
            let fault = format!("a node can have one label, and {node} is given {}", labels.len());
            return Err(bad_request(fault));
        }
        Ok((node, name(labels.first().unwrap_or(&""))?))
    });
    Ok(ReplaceLabels { nodes: nodes.collect::<Result<_, _>>()?, fail_on_unknown_nodes })
}

pub fn cluster_labels(labels: Vec<Label>) -> GetClusterNodeLabelsResponseProto {
    let proto = |label: Label| NodeLabelProto {
        name: Some(label.name),
        is_exclusive: Some(label.is_exclusive),
    };
    GetClusterNodeLabelsResponseProto {
        deprecated_node_labels: labels.iter().map(|label| label.name.clone()).collect(),
        node_labels: labels.into_iter().map(proto).collect(),
    }
}

pub fn by_node(nodes: &[(NodeId, Arc<str>)]) -> GetNodesToLabelsResponseProto {
    let proto = |(node, label): &(NodeId, Arc<str>)| NodeIdToLabelsProto {
        node_id: Some(ids::node_proto(node)),
        node_labels: vec![label.to_string()],
    };
    GetNodesToLabelsResponseProto { node_to_labels: nodes.iter().map(proto).collect() }
}

/// With no label `wanted`, all are. One that no node has is left out.
pub fn by_label(nodes: &[(NodeId, Arc<str>)], wanted: &[String]) -> GetLabelsToNodesResponseProto {
    let wanted: BTreeSet<&str> = wanted.iter().map(String::as_str).collect();
    let mut groups = BTreeMap::<&str, Vec<_>>::new();
    for (node, label) in nodes {
        if wanted.is_empty() || wanted.contains(&**label) {
            groups.entry(label).or_default().push(ids::node_proto(node));
        }
    }
    let proto = |(label, node_id): (&str, _)| LabelsToNodeIdsProto {
        node_labels: Some(label.to_owned()),
        node_id,
    };
    GetLabelsToNodesResponseProto { labels_to_nodes: groups.into_iter().map(proto).collect() }
}

fn name(text: &str) -> Result<String, RemoteError> {
    short(text.trim(), "a label").map(str::to_owned)
}
