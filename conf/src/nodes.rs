//! The settings for nodes: who may join, their sizes, racks and labels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::settings::MINUTE_MS;

/// Which NodeManagers may join, and how they are watched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeSettings {
    /// The silence after which a node is LOST.
    pub expiry_ms: u64,
    pub heartbeat_interval_ms: u64,
    pub minimum_version: MinimumVersion,
    /// Whether a node whose host name does not resolve is refused.
    pub ip_hostname_check: bool,
    /// The names and addresses that may join; if empty, all may.
    pub include: BTreeSet<String>,
    /// Those that may not, each with its own decommissioning timeout in seconds, if it has one.
    pub exclude: BTreeMap<String, Option<i32>>,
    /// The exclude file, if one is named and is not there.
    pub missing_exclude_file: Option<PathBuf>,
    /// How long a graceful decommission may take, unless the request or the host's entry says.
    /// Negative is for ever.
    pub decommission_timeout_s: i32,
    /// How long an inactive node that neither list names is remembered.
    pub untracked_timeout_ms: u64,
    /// Whether that holds without an include list too.
    pub untracked_without_include: bool,
    /// The sizes of `dynamic-resources.xml`, by host and port.
    pub sizes: BTreeMap<(String, u16), NodeSize>,
}

impl NodeSettings {
    /// Whether the host lists admit the node `host`, whose address is `ip`.
    pub fn allows(&self, host: &str, ip: Option<&str>) -> bool {
        let names = || std::iter::once(host).chain(ip);
        (self.include.is_empty() || names().any(|name| self.include.contains(name)))
            && !names().any(|name| self.exclude.contains_key(name))
    }

    /// Whether the lists are meant to name every node, and lack this one.
    pub fn is_untracked(&self, host: &str, ip: Option<&str>) -> bool {
        let is_named = |name| self.include.contains(name) || self.exclude.contains_key(name);
        (!self.include.is_empty() || self.untracked_without_include)
            && !std::iter::once(host).chain(ip).any(is_named)
    }
}

impl Default for NodeSettings {
    fn default() -> Self {
        Self {
            expiry_ms: 10 * MINUTE_MS,
            heartbeat_interval_ms: 1000,
            minimum_version: MinimumVersion::None,
            ip_hostname_check: false,
            include: BTreeSet::new(),
            exclude: BTreeMap::new(),
            missing_exclude_file: None,
            decommission_timeout_s: 3600,
            untracked_timeout_ms: MINUTE_MS,
            untracked_without_include: false,
            sizes: BTreeMap::new(),
        }
    }
}

/// What a node counts as having, whatever it says itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeSize {
    pub memory_mb: i64,
    pub vcores: i64,
    /// After this long, containers that no longer fit are killed; `None` is never.
    pub overcommit_timeout_ms: Option<u64>,
}

/// The oldest NodeManager that may register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MinimumVersion {
    None,
    EqualToRm,
    Version(String),
}

/// How a host's rack is found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Topology {
    /// Every host is in `/default-rack`.
    #[default]
    SingleRack,
    /// A program that takes up to `max_args` hosts and prints their racks.
    Script { path: PathBuf, max_args: usize },
    /// Racks by host name or address.
    Table(BTreeMap<String, String>),
}

/// Node labels, whichever the policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeLabelSettings {
    pub enabled: bool,
    /// Whether nodes report their own labels, in place of administrators giving them.
    pub is_distributed: bool,
    /// Partitions that serve only, and all of, the applications submitted with their label.
    pub exclusive_enforced_partitions: BTreeSet<String>,
    /// The label of an AM request that has none.
    pub am_default_label: Option<String>,
    /// Whether an AM may borrow a node of a non-exclusive partition.
    pub am_may_borrow: bool,
}
