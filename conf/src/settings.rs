//! The ResourceManager's settings, as plain data. The defaults are Hadoop's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::{Addresses, CapacitySettings, FairSettings, Resource, ResourceTypes, SecuritySettings};
use crate::{
    HaSettings, LogSettings, MutableQueues, RecoverySettings, RestSettings, SlaSettings,
    ZooKeeperSettings,
};

const MINUTE_MS: u64 = 60_000;
const DAY_MS: u64 = 24 * 60 * MINUTE_MS;

/// Everything that the ResourceManager is configured with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub resource_types: ResourceTypes,
    pub addresses: Addresses,
    pub ipc: IpcSettings,
    pub http: crate::HttpSettings,
    pub nodes: NodeSettings,
    pub applications: ApplicationSettings,
    pub tokens: TokenSettings,
    pub delegation: crate::DelegationSettings,
    pub topology: Topology,
    pub scheduler: SchedulerSettings,
    pub security: SecuritySettings,
    pub rest: RestSettings,
    pub labels: NodeLabelSettings,
    pub containers: crate::ContainerSettings,
    pub placement: crate::PlacementSettings,
    /// Container sizes by name; `None` unless resource profiles are enabled.
    pub resource_profiles: Option<BTreeMap<String, Resource>>,
    pub recovery: RecoverySettings,
    pub zookeeper: ZooKeeperSettings,
    pub ha: Option<HaSettings>,
    pub ryarn: RyarnSettings,
    /// `None` unless deadlines and budgets are enabled.
    pub sla: Option<SlaSettings>,
    /// `None` unless the port has an address.
    pub grpc: Option<crate::GrpcSettings>,
}

/// Limits of the RPC servers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IpcSettings {
    /// The longest request frame.
    pub max_request_bytes: usize,
    /// The backlog of each listening socket.
    pub listen_queue_size: u32,
    /// When a silent connection counts as idle: twice `ipc.client.connection.maxidletime`.
    pub max_idle_ms: u64,
    /// How often idle connections are looked for.
    pub idle_scan_interval_ms: u64,
    /// Idle connections are closed only while a port has at least this many connections.
    pub idle_threshold: usize,
    /// The most connections that one scan closes.
    pub max_closed_per_scan: usize,
    /// The most connections on one port.
    pub max_connections: Option<usize>,
    /// The most bytes of half-read requests and unread replies on one port.
    pub max_buffered_bytes: usize,
}

impl Default for IpcSettings {
    fn default() -> Self {
        Self {
            max_request_bytes: 128 << 20,
            listen_queue_size: 256,
            max_idle_ms: 20_000,
            idle_scan_interval_ms: 10_000,
            idle_threshold: 4000,
            max_closed_per_scan: 10,
            max_connections: None,
            max_buffered_bytes: 256 << 20,
        }
    }
}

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

/// What a node counts as having, whatever it says itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeSize {
    pub memory_mb: i64,
    pub vcores: i64,
    /// After this long, containers that no longer fit are killed; `None` is never.
    pub overcommit_timeout_ms: Option<u64>,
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

/// The oldest NodeManager that may register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MinimumVersion {
    None,
    EqualToRm,
    Version(String),
}

/// Limits and timers in an application's life.
#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationSettings {
    /// The silence after which an AM has failed.
    pub am_expiry_ms: u64,
    /// How long a container that an AM has pulled may stay unlaunched.
    pub container_expiry_ms: u64,
    /// The attempts of an application that asks for no number.
    pub max_attempts: u32,
    /// The most attempts that any application gets.
    pub global_max_attempts: u32,
    /// How many ended applications are remembered.
    pub max_completed: usize,
    /// The characters of diagnostics kept for an attempt.
    pub diagnostics_limit_chars: usize,
    pub max_tags: usize,
    pub max_tag_length: usize,
    /// Whether a retried AM avoids the nodes on which it failed.
    pub am_blacklisting: bool,
    /// The fraction of the hosts at which that blacklist is ignored.
    pub am_blacklisting_disable_threshold: f32,
    /// Higher application priorities are cut to this.
    pub cluster_max_priority: i32,
    /// The upper 24 bits of container ids.
    pub epoch: u64,
    /// The users who may have an application placed as the user in its `userid=` tag.
    /// It is empty while tag-based placement is off.
    pub tag_placement_users: BTreeSet<String>,
    /// What starts the tag that names an application's workflow.
    pub workflow_tag_prefix: String,
    pub log_aggregation: LogAggregationSettings,
    pub launcher: LauncherSettings,
}

impl Default for ApplicationSettings {
    fn default() -> Self {
        Self {
            am_expiry_ms: 15 * MINUTE_MS,
            container_expiry_ms: 10 * MINUTE_MS,
            max_attempts: 2,
            global_max_attempts: 2,
            max_completed: 1000,
            diagnostics_limit_chars: 64 * 1024,
            max_tags: 10,
            max_tag_length: 100,
            am_blacklisting: false,
            am_blacklisting_disable_threshold: 0.2,
            cluster_max_priority: 0,
            epoch: 0,
            tag_placement_users: BTreeSet::new(),
            workflow_tag_prefix: "workflowid:".to_owned(),
            log_aggregation: LogAggregationSettings::default(),
            launcher: LauncherSettings::default(),
        }
    }
}

/// How the status of log aggregation is followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogAggregationSettings {
    pub enabled: bool,
    /// How long after an application's end a node may take to report.
    pub status_timeout_ms: u64,
    /// The diagnostics kept for each application and node.
    pub kept_diagnostics: usize,
}

impl Default for LogAggregationSettings {
    fn default() -> Self {
        Self { enabled: false, status_timeout_ms: 10 * MINUTE_MS, kept_diagnostics: 10 }
    }
}

/// How AMs are started and stopped on NodeManagers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LauncherSettings {
    /// The calls under way at once to one node.
    pub thread_count: usize,
    /// For how long a NodeManager that cannot be reached is tried; `None` is for ever.
    pub connect_max_wait_ms: Option<u64>,
    pub connect_retry_interval_ms: u64,
    /// How long one try to connect may take.
    pub connect_timeout_ms: u64,
    /// How long one call may take.
    pub call_timeout_ms: u64,
}

impl Default for LauncherSettings {
    fn default() -> Self {
        Self {
            thread_count: 50,
            connect_max_wait_ms: Some(3 * MINUTE_MS),
            connect_retry_interval_ms: 10_000,
            connect_timeout_ms: 20_000,
            call_timeout_ms: MINUTE_MS,
        }
    }
}

/// How tokens are made. A new key is activated 1.5 expiries (the AM's or the node's) later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenSettings {
    pub am_rm_key_rolling_ms: u64,
    pub container_key_rolling_ms: u64,
    pub nm_key_rolling_ms: u64,
    /// Whether a token's service is `ip:port` rather than `host:port`.
    pub service_use_ip: bool,
}

impl Default for TokenSettings {
    fn default() -> Self {
        Self {
            am_rm_key_rolling_ms: DAY_MS,
            container_key_rolling_ms: DAY_MS,
            nm_key_rolling_ms: DAY_MS,
            service_use_ip: true,
        }
    }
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

/// What every scheduling policy shares, and the policy's own settings.
#[derive(Clone, Debug, PartialEq)]
pub struct SchedulerSettings {
    pub kind: SchedulerKind,
    /// The smallest container. Its memory and vcores are positive, except under the Fair Scheduler.
    pub minimum_allocation: Resource,
    /// The largest container.
    pub maximum_allocation: Resource,
    /// Whether asks name a node as `host:port`.
    pub include_port_in_node_name: bool,
    /// The heartbeat intervals of silence after which a node gets no more offers.
    pub skip_node_multiplier: u64,
    /// How long after the start the largest node begins to cap the maximum allocation.
    pub scheduling_wait_ms: u64,
    /// `None` if the reservation system is off.
    pub reservations: Option<crate::ReservationSettings>,
    /// The defaults, unless `kind` chooses it.
    pub capacity: CapacitySettings,
    /// Set if the Capacity Scheduler's queues are changed over HTTP, rather than in their file.
    pub mutable: Option<MutableQueues>,
    /// The defaults, unless `kind` chooses it.
    pub fair: FairSettings,
}

/// The policy that `yarn.resourcemanager.scheduler.class` names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SchedulerKind {
    #[default]
    Capacity,
    Fair,
    Fifo,
}

impl Default for SchedulerSettings {
    fn default() -> Self {
        let types = ResourceTypes::default();
        Self {
            kind: SchedulerKind::Capacity,
            minimum_allocation: types.minimum(),
            maximum_allocation: types.maximum(),
            include_port_in_node_name: false,
            skip_node_multiplier: 2,
            scheduling_wait_ms: 10_000,
            reservations: None,
            capacity: CapacitySettings::default(),
            mutable: None,
            fair: FairSettings::default(),
        }
    }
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

/// The `ryarn.*` keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RyarnSettings {
    pub pace: Pace,
    /// The threads that serve sockets; with 0, the loop's thread does.
    pub io_threads: usize,
    pub log: LogSettings,
    /// From the warning to the kill, when room is taken back for an agreement or a reservation.
    pub promise_grace_ms: u64,
    pub gangs: crate::GangSettings,
}

impl Default for RyarnSettings {
    fn default() -> Self {
        Self {
            log: LogSettings::default(),
            pace: Pace::default(),
            io_threads: 0,
            promise_grace_ms: 15_000,
            gangs: Default::default(),
        }
    }
}

/// When nodes are offered to applications.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// On a heartbeat, and as soon as an ask arrives.
    #[default]
    Early,
    /// On a heartbeat only.
    Heartbeat,
}
