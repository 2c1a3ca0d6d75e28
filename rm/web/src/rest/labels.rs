//! Node labels: reading them, and changing them through the checks that `yarn rmadmin` meets.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use hadoop_proto::yarn::{
    AddToClusterNodeLabelsRequestProto, NodeIdToLabelsProto, NodeLabelProto,
    RemoveFromClusterNodeLabelsRequestProto, ReplaceLabelsOnNodeRequestProto,
};
use ryarn_cluster::{Call, GetNode, ListLabelledNodes, ListPartitions, NodeId, PartitionReport};
use ryarn_conf::ResourceTypes;
use ryarn_server::Rules;
use ryarn_server::wire::ids::node_proto;
use ryarn_server::wire::labels;

use super::{Doc, Element, Reply, Rest, RestError, Root, ids};

const LABELS: Root = Root::Strings("nodeLabelsInfo");

/// `/get-node-labels`.
pub(super) async fn all(rest: Rest) -> Reply {
    let partitions = rest.ask(Rules::None, ListPartitions).await?;
    let labelled = partitions.iter().filter(|partition| !partition.label.is_empty());
    Ok(rest.format.reply(LABELS, |doc| {
        doc.list("nodeLabelInfo", labelled, |doc, partition| {
            label(doc, partition);
            total(doc, rest.types(), partition);
        });
    }))
}

/// `/get-rm-node-labels`, which has the default partition too.
pub(super) async fn partitions(rest: Rest) -> Reply {
    let partitions = rest.ask(Rules::None, ListPartitions).await?;
    Ok(rest.format.reply(LABELS, |doc| {
        doc.list("nodeLabelInfo", &partitions, |doc, partition| {
            label(doc, partition);
            total(doc, rest.types(), partition);
            doc.field("activeNMs", partition.nodes);
        });
    }))
}

/// `/get-node-to-labels`.
pub(super) async fn by_node(rest: Rest) -> Reply {
    let groups = groups(&rest).await?;
    let nodes = groups.iter().flat_map(|(it, nodes)| nodes.iter().map(move |node| (node, it)));
    Ok(rest.format.reply(Root::Strings("nodeToLabelsInfo"), |doc| {
        doc.open("nodeToLabels").list("entry", nodes, |doc, (node, partition)| {
            doc.field("key", node).open("value").list("nodeLabelInfo", [partition], label).close();
        });
    }))
}

/// `/label-mappings`.
pub(super) async fn by_label(rest: Rest) -> Reply {
    let (wanted, mut groups) = (rest.items("labels"), groups(&rest).await?);
    groups.retain(|(partition, _)| wanted.is_empty() || wanted.contains(&*partition.label));
    Ok(rest.format.reply(Root::Strings("labelsToNodesInfo"), |doc| {
        doc.open("labelsToNodes").list("entry", &groups, |doc, (partition, nodes)| {
            doc.object("key", |doc| label(doc, partition));
            doc.object("value", |doc| total(doc.values("nodes", nodes), rest.types(), partition));
        });
    }))
}

/// `/nodes/{node}/get-labels`.
pub(super) async fn of_node(rest: Rest) -> Reply {
    let id = ids::node_or_host(rest.path("node"))?;
    let name = match rest.ask(Rules::None, GetNode { id: id.clone() }).await? {
        Some(node) if node.state.is_active() => node.label,
        // What it would have if it came: its own, or else its host's.
        _ => {
            let nodes = rest.ask(Rules::None, ListLabelledNodes).await?.into_iter();
            let entries =
                nodes.filter(|(it, _)| it.host == id.host && [0, id.port].contains(&it.port));
            entries.max_by_key(|(it, _)| it.port).map(|(_, label)| label)
        }
    };
    let partitions = rest.ask(Rules::None, ListPartitions).await?;
    let partition = partitions.iter().find(|it| Some(&it.label) == name.as_ref());
    Ok(rest.format.reply(LABELS, |doc| {
        doc.list("nodeLabelInfo", partition, label);
    }))
}

/// `POST /add-node-labels`.
pub(super) async fn add(rest: Rest, body: Element) -> Reply {
    let label = |element: &Element| {
        let (name, is_exclusive) = (element.required("name")?, element.flag("exclusivity")?);
        // Unlike `yarn rmadmin`, stock's REST makes a label non-exclusive by default.
        let is_exclusive = is_exclusive.or(Some(false));
        Ok(NodeLabelProto { name: Some(name.into()), is_exclusive })
    };
    let node_labels =
        listed(&body, "nodeLabelInfo")?.map(label).collect::<Result<_, RestError>>()?;
    let request = AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() };
    change(&rest, "addToClusterNodeLabels", labels::add(request)?).await
}

/// `POST /remove-node-labels`.
pub(super) async fn remove(rest: Rest) -> Reply {
    let node_labels = rest.items("labels").into_iter().map(str::to_owned).collect();
    let request = RemoveFromClusterNodeLabelsRequestProto { node_labels, ..Default::default() };
    change(&rest, "removeFromClusterNodeLabels", labels::remove(request)?).await
}

/// `POST /replace-node-to-labels`.
pub(super) async fn replace(rest: Rest, body: Element) -> Reply {
    let entry =
        |it: &Element| assignment(it.required("nodeId")?, it.all("labels").map(Element::value));
    assign(&rest, listed(&body, "nodeToLabels")?.map(entry).collect::<Result<_, _>>()?).await
}

/// `POST /nodes/{node}/replace-labels`.
pub(super) async fn replace_on_node(rest: Rest) -> Reply {
    assign(&rest, vec![assignment(rest.path("node"), rest.items("labels"))?]).await
}

fn listed<'a>(
    body: &'a Element,
    name: &str,
) -> Result<impl Iterator<Item = &'a Element>, RestError> {
    if body.get(name).is_none() {
        body.refuse_others_than(&[name])?;
    }
    Ok(body.all(name))
}

fn assignment<'a>(
    node: &str,
    labels: impl IntoIterator<Item = &'a str>,
) -> Result<NodeIdToLabelsProto, RestError> {
    Ok(NodeIdToLabelsProto {
        node_id: Some(node_proto(&ids::node_or_host(node)?)),
        node_labels: labels.into_iter().map(str::to_owned).collect(),
    })
}

async fn assign(rest: &Rest, node_to_labels: Vec<NodeIdToLabelsProto>) -> Reply {
    let request = ReplaceLabelsOnNodeRequestProto { node_to_labels, ..Default::default() };
    change(rest, "replaceLabelsOnNodes", labels::replace(request)?).await
}

/// Here stock answers one who is not an administrator with 401.
async fn change(rest: &Rest, operation: &str, call: impl Call) -> Reply {
    match rest.administer(operation, call).await.map_err(RestError::from) {
        Ok(()) => Ok(StatusCode::OK.into_response()),
        Err(error) if error.status == StatusCode::FORBIDDEN => {
            Err(RestError::unauthorized(error.message))
        }
        Err(error) => Err(error),
    }
}

/// The labels that some node has, with those nodes.
async fn groups(rest: &Rest) -> Result<Vec<(PartitionReport, Vec<NodeId>)>, RestError> {
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    for (node, label) in rest.ask(Rules::None, ListLabelledNodes).await? {
        nodes.entry(label).or_default().push(node);
    }
    let partitions = rest.ask(Rules::None, ListPartitions).await?.into_iter();
    Ok(partitions.filter_map(|it| nodes.remove(&it.label).map(|nodes| (it, nodes))).collect())
}

fn label(doc: &mut Doc, partition: &PartitionReport) {
    let name = if partition.label.is_empty() { "<DEFAULT_PARTITION>" } else { &partition.label };
    doc.field("name", name).field("exclusivity", partition.is_exclusive);
}

/// Stock's "available" is all that the partition has.
fn total(doc: &mut Doc, types: &ResourceTypes, partition: &PartitionReport) {
    doc.open("partitionInfo").resource("resourceAvailable", types, &partition.total).close();
}
