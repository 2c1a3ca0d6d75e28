//! A scenario, once it is parsed. Nodes and applications are numbered from 0 as they appear.

use hadoop_proto::yarn::{PlacementConstraintMapEntryProto, SchedulingRequestProto};

use crate::{Configuration, Size};

/// The user who looks at reports and makes the administrator's calls.
pub const ADMIN: &str = "admin";

/// A configuration, and what happens to the cluster that runs on it.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// As it is at `start`.
    pub configuration: Configuration,
    pub nodes: Vec<Node>,
    pub applications: Vec<Application>,
    /// The first is [`Step::Start`].
    pub steps: Vec<Step>,
}

/// One line of a scenario that does something.
#[derive(Clone, Debug)]
pub enum Step {
    Start,
    /// Writes this configuration and calls `refreshQueues`.
    Refresh(Configuration),
    AddLabel {
        name: String,
        is_exclusive: bool,
    },
    AddNodes(std::ops::Range<usize>),
    Relabel {
        node: usize,
        label: Option<String>,
    },
    /// Gives a node's host an attribute.
    Attribute {
        node: usize,
        name: String,
        value: String,
    },
    RemoveNode(usize),
    Submit(usize),
    Allocate {
        app: usize,
        request: Request,
    },
    Release(Selection),
    Complete(Selection),
    Finish(usize),
    /// Something that `user` asks to have done to an application.
    Change {
        app: usize,
        user: String,
        change: Change,
    },
    /// So many rounds of heartbeats, from these nodes or from all.
    Heartbeats {
        rounds: u32,
        nodes: Option<Vec<usize>>,
    },
    /// Rounds of heartbeats until nothing changes.
    Settle,
    Wait {
        seconds: u64,
    },
    Show(Columns),
    /// How many containers have been preempted so far.
    ShowPreempted,
    /// The containers that each registered AM has been given, and still runs.
    ShowReceived,
    ShowQueues {
        partition: String,
    },
}

/// A pretend NodeManager.
#[derive(Clone, Debug)]
pub struct Node {
    /// A loopback address, which nobody has to look up.
    pub host: String,
    pub rack: String,
    pub size: Size,
    pub label: Option<String>,
}

/// A submission.
#[derive(Clone, Debug)]
pub struct Application {
    pub name: String,
    pub user: String,
    pub queue: String,
    pub priority: Option<i32>,
    pub tags: Vec<String>,
    pub label: Option<String>,
    pub lifetime_s: Option<u64>,
    /// The size of a managed AM, which is granted its container but never starts.
    pub am: Option<Size>,
    /// What its AM registers.
    pub constraints: Vec<PlacementConstraintMapEntryProto>,
}

/// What an AM sends with `allocate`.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub rows: Vec<Row>,
    pub scheduling_requests: Vec<SchedulingRequestProto>,
    /// Container numbers.
    pub releases: Vec<i64>,
    pub blacklist_additions: Vec<String>,
    pub blacklist_removals: Vec<String>,
}

/// One row of the ask table.
#[derive(Clone, Debug)]
pub struct Row {
    pub priority: i32,
    pub request_id: i64,
    /// A host, a rack or `*`.
    pub place: String,
    pub size: Size,
    pub count: u32,
    pub relax_locality: bool,
    pub label: Option<String>,
}

/// Some of an application's containers: the first `count` by node, then size.
#[derive(Clone, Debug)]
pub struct Selection {
    pub app: usize,
    pub count: usize,
    pub node: Option<usize>,
}

/// What a client can do to an application.
#[derive(Clone, Debug)]
pub enum Change {
    Kill,
    Move {
        queue: String,
    },
    Priority(i32),
    /// Its life is to end so long from now.
    Lifetime {
        seconds: u64,
    },
}

/// What `show` tells beyond each application's queue, state and containers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns {
    pub nodes: bool,
    pub headroom: bool,
    pub priority: bool,
    pub lifetime: bool,
}
