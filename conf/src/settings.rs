//! The ResourceManager's settings, as plain data. The defaults are Hadoop's.

use std::collections::BTreeMap;

use crate::{Addresses, CapacitySettings, FairSettings, Resource, ResourceTypes, SecuritySettings};
use crate::{ApplicationSettings, NodeLabelSettings, NodeSettings, Topology};
use crate::{
    HaSettings, LogSettings, MutableQueues, RecoverySettings, RestSettings, SlaSettings,
    ZooKeeperSettings,
};

pub(crate) const MINUTE_MS: u64 = 60_000;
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
    /// When a silent connection counts as idle: twice `ipc.client.connection.maxidletime`.
    pub max_idle_ms: u64,
    /// Idle connections are closed only while a port has at least this many connections.
    pub idle_threshold: usize,
    /// The most connections on one port.
    pub max_connections: Option<usize>,
    /// The most bytes of half-read requests and unread replies on one port.
    pub max_buffered_bytes: usize,
}

impl Default for IpcSettings {
    fn default() -> Self {
        Self {
            max_request_bytes: 128 << 20,
            max_idle_ms: 20_000,
            idle_threshold: 4000,
            max_connections: None,
            max_buffered_bytes: 256 << 20,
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
