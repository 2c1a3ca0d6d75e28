//! What is simulated, as plain data. Times count from the start of the run.

use std::sync::Arc;

use ryarn_cluster::{Definition, Label, ReservationId, Resource};
use ryarn_conf::Settings;

/// The wall clock at the start of a run.
pub const START_MS: u64 = 1_700_000_000_000;
/// The queue of the advance reservation, if there is one.
pub const RESERVABLE: &str = "root.default";
/// Its id.
pub const RESERVATION: ReservationId = ReservationId { cluster_timestamp: 1, number: 1 };

/// A cluster, its work and its troubles.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// For the delays and the losses.
    pub seed: u64,
    /// The first is in force at the start.
    pub configurations: Vec<Configuration>,
    pub is_work_preserving: bool,
    pub nodes: Vec<NodeSpec>,
    /// What an administrator adds at the start, for the nodes that have a label.
    pub labels: Vec<Label>,
    /// What an administrator books in [`RESERVABLE`], as [`RESERVATION`].
    pub reservation: Option<Definition>,
    pub jobs: Vec<Job>,
    pub network: Network,
    /// Each with its time.
    pub faults: Vec<(u64, Fault)>,
    /// From here on the network is sound, and AMs behave.
    pub calm_ms: u64,
    /// When the run is given up if work is left.
    pub limit_ms: u64,
}

/// One state of the configuration files.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub settings: Arc<Settings>,
    /// The keys and values that `settings` was read from.
    pub source: Vec<(String, String)>,
    /// What those mean, worked out apart from the product, for the auditor.
    pub limits: Vec<QueueLimits>,
    pub counts_vcores: bool,
    pub preempts: bool,
    /// A queue from which nothing may be preempted.
    pub protected: Option<String>,
}

/// What a queue and those below it are held to. Shares are fractions of the cluster.
#[derive(Clone, Debug)]
pub struct QueueLimits {
    pub path: String,
    pub maximum: f64,
    /// A user who holds more is granted nothing.
    pub user_maximum: Option<f64>,
    pub most_running: Option<usize>,
}

/// A NodeManager.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub host: String,
    pub rack: String,
    pub capability: Resource,
    pub label: Option<String>,
}

/// An application, with its client and its AM.
#[derive(Clone, Debug)]
pub struct Job {
    pub submit_ms: u64,
    pub user: String,
    pub queue: String,
    pub is_in_reservation: bool,
    pub gang: Option<Gang>,
    pub agreement: Option<Agreement>,
    pub priority: i32,
    /// `None` for an unmanaged AM.
    pub am_size: Option<Resource>,
    pub max_attempts: u32,
    pub keeps_containers: bool,
    /// Whether its AM makes some of its tasks larger, and some of those smaller again.
    pub resizes: bool,
    pub lifetime_ms: Option<u64>,
    /// The hosts that its AM does not want.
    pub blacklist: Vec<String>,
    /// All are asked for at once, in this order of priority.
    pub tasks: Vec<Tasks>,
    /// What its client does later, and when.
    pub change: Option<(u64, Change)>,
    /// Whether nothing stands in its way, so that it must succeed.
    pub must_succeed: bool,
}

/// What a job's tags say of its gang.
#[derive(Clone, Copy, Debug)]
pub struct Gang {
    pub size: Option<u32>,
    pub timeout_ms: u64,
    /// Whether it is small enough for every limit, so that it must never time out.
    pub can_fit: bool,
}

/// What they say of its agreement.
#[derive(Clone, Copy, Debug)]
pub struct Agreement {
    /// Whether its kind holds two nodes.
    pub is_wide: bool,
    /// From the submission.
    pub deadline_ms: u64,
    pub budget_micros: Option<u64>,
}

/// Tasks that are all alike.
#[derive(Clone, Debug)]
pub struct Tasks {
    pub count: u32,
    pub size: Resource,
    pub duration_ms: u64,
    pub place: Place,
}

/// Where tasks want to run. Nodes are given by their index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Anywhere,
    Near(usize),
    OnlyInRack(String),
    Labelled(String),
    /// Each on a node of its own, by a placement constraint.
    Apart,
}

/// What a client does to its application.
#[derive(Clone, Debug)]
pub enum Change {
    Kill,
    Move(String),
    Priority(i32),
}

/// The chances for each message, until the calm.
#[derive(Clone, Copy, Debug, Default)]
pub struct Network {
    pub loss: f64,
    pub repeat: f64,
    /// Of a delay long enough for the caller to try again.
    pub delay: f64,
}

/// Something that goes wrong, or that an operator does.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The ResourceManager dies, with some of its writes in flight.
    Crash {
        down_ms: u64,
    },
    /// The same, just after its next write is issued.
    CrashOnWrite {
        down_ms: u64,
    },
    Stall {
        for_ms: u64,
    },
    StoreSlow {
        for_ms: u64,
    },
    StoreFails {
        for_ms: u64,
    },
    /// The files change to this configuration, and the queues are refreshed.
    Reconfigure {
        configuration: usize,
    },
    Node {
        node: usize,
        trouble: NodeTrouble,
        for_ms: u64,
    },
    /// An AM that is running exits with an error.
    AmExits,
    /// An AM that is running stops calling, for good.
    AmHangs,
}

/// What happens to a node for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeTrouble {
    /// The machine dies, with its containers.
    Dies,
    /// It unregisters, and stops.
    Stops,
    /// The NodeManager restarts, and finds its containers again.
    Restarts,
    /// It cannot be reached, and carries on.
    CutOff,
    Unhealthy,
}

impl Job {
    /// Whether it may have room that no limit binds, and that is taken back from others.
    pub fn is_promised(&self) -> bool {
        self.is_in_reservation || self.agreement.is_some()
    }
}
