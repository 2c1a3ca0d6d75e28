//! What is asked about nodes' life cycle, sizes and attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_conf::NodeSize;

use crate::{NodeAttribute, NodeId, Resource};

/// Replaces the host lists. Nodes that they bar leave, and draining nodes that they admit stay.
#[derive(Clone, Debug, Default)]
pub struct RefreshNodes {
    pub include: BTreeSet<String>,
    /// A host's own timeout goes before `drain_timeout_s`.
    pub exclude: BTreeMap<String, Option<i32>>,
    /// Without it barred nodes leave at once. Negative is for ever.
    pub drain_timeout_s: Option<i32>,
}

/// Decommissions at once the nodes that drain because the host lists bar them.
#[derive(Clone, Debug)]
pub struct EndDraining;

/// Those nodes.
#[derive(Clone, Debug)]
pub struct ListDrainingNodes;

/// Gives active nodes new sizes, all or nothing.
#[derive(Clone, Debug)]
pub struct UpdateNodeResource {
    pub nodes: Vec<NodeResize>,
}

/// One node's new size.
#[derive(Clone, Debug)]
pub struct NodeResize {
    pub node: NodeId,
    pub total: Resource,
    /// After this long, containers that no longer fit are killed; `None` is never.
    pub overcommit_timeout_ms: Option<u64>,
}

/// Replaces the sizes of `dynamic-resources.xml`, and applies them, all or nothing.
#[derive(Clone, Debug)]
pub struct RefreshNodeSizes {
    pub sizes: BTreeMap<(String, u16), NodeSize>,
}

/// A host, and its attributes in order.
pub type HostAttributes = (String, Arc<[NodeAttribute]>);

/// Changes hosts' central attributes, all or nothing. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct MapAttributes {
    pub operation: AttributeOperation,
    pub hosts: Vec<(String, Vec<NodeAttribute>)>,
    /// Whether to refuse a host on which no node has registered.
    pub fail_on_unknown_nodes: bool,
}

/// What [`MapAttributes`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeOperation {
    Replace,
    Add,
    Remove,
}

/// A page of the hosts that have attributes, by name.
#[derive(Clone, Debug, Default)]
pub struct ListAttributes {
    /// The previous page's `next`.
    pub from: Option<String>,
}
