//! The keys of `dynamic-resources.xml`.

use std::collections::BTreeMap;

use super::reader::{MAX_INT, Reader};
use crate::NodeSize;
use crate::text::quote;

const NODES: &str = "yarn.resource.dynamic.nodes";

pub(super) fn read(reader: &mut Reader<'_>) -> BTreeMap<(String, u16), NodeSize> {
    let mut sizes = BTreeMap::new();
    for node in reader.list(NODES).unwrap_or_default() {
        let id = node.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        match id {
            Some((host, port)) => drop(sizes.insert((host.to_owned(), port), size(reader, &node))),
            None => reader.error(NODES, format!("{} is not a host and a port", quote(&node))),
        }
    }
    sizes
}

/// The defaults are a NodeManager's.
fn size(reader: &mut Reader<'_>, node: &str) -> NodeSize {
    let key = |name| format!("yarn.resource.dynamic.{node}.{name}");
    let timeout_ms: Option<i64> = reader.integer(&key("overcommittimeout"), -MAX_INT..=MAX_INT);
    NodeSize {
        memory_mb: reader.integer(&key("memory"), 0..=MAX_INT).unwrap_or(8192),
        vcores: reader.integer(&key("vcores"), 0..=MAX_INT).unwrap_or(8),
        overcommit_timeout_ms: timeout_ms.and_then(|ms| ms.try_into().ok()),
    }
}
