//! Settings, callers and requests, for tests to change only what they are about.

use std::sync::Arc;

use ryarn_cluster::*;
use ryarn_conf::{Principal, Settings};

/// Settings. A key that starts with `root.` is a queue's, without the scheduler's prefix.
pub type Pairs<'a> = &'a [(&'a str, &'a str)];

pub const START_MS: u64 = 1_700_000_000_000;
pub const OWNER: &str = "owner";
/// In the order of [`KeyKind::ALL`]. The next id of the first wraps.
pub const FIRST_KEY_IDS: [i32; 3] = [i32::MAX, -1, 30];

pub const AT_HEARTBEATS: (&str, &str) = ("ryarn.scheduler.pace", "heartbeat");
pub const NODE_EXPIRY_6S: (&str, &str) = ("yarn.nm.liveness-monitor.expiry-interval-ms", "6000");
pub const AM_EXPIRY_6S: (&str, &str) = ("yarn.am.liveness-monitor.expiry-interval-ms", "6000");
pub const CONTAINER_EXPIRY_6S: (&str, &str) =
    ("yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", "6000");
/// Long enough for a sweep to find what has been silent for 6 s.
pub const PAST_EXPIRY_MS: u64 = 9000;
pub const ANY_NUMBER_OF_AMS: (&str, &str) =
    ("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
pub const DOMINANT: (&str, &str) = (
    "yarn.scheduler.capacity.resource-calculator",
    "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
);
pub const TWO_QUEUES: Pairs = &[
    ("root.queues", "default,other"),
    ("root.default.capacity", "50"),
    ("root.other.capacity", "50"),
];

pub const FAIR: (&str, &str) = (
    "yarn.resourcemanager.scheduler.class",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
);
pub const FIFO: (&str, &str) = (
    "yarn.resourcemanager.scheduler.class",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler",
);
pub const LABELS: (&str, &str) = ("yarn.node-labels.enabled", "true");
/// The value of this key is the content of the Fair Scheduler's file, below its root element.
pub const ALLOCATIONS: &str = "allocations";

pub fn settings(pairs: Pairs) -> Settings {
    let file = tempfile::NamedTempFile::new().unwrap();
    let in_full = |&(key, value): &(&str, &str)| match key {
        ALLOCATIONS => {
            std::fs::write(&file, format!("<allocations>{value}</allocations>")).unwrap();
            ("yarn.scheduler.fair.allocation.file".to_owned(), file.path().display().to_string())
        }
        _ if key.starts_with("root.") => {
            (format!("yarn.scheduler.capacity.{key}"), value.to_owned())
        }
        _ => (key.to_owned(), value.to_owned()),
    };
    Settings::from_pairs(pairs.iter().map(in_full)).unwrap()
}

pub fn principal(name: &str) -> Arc<Principal> {
    Arc::new(Principal::new(name, &[]))
}

pub fn user(name: &str) -> Caller {
    Caller::User { user: principal(name), address: None }
}

pub fn application(number: i32) -> ApplicationId {
    ApplicationId { cluster_timestamp: START_MS as i64, number }
}

/// An application whose AM takes 1 GB in the default queue.
pub fn job(number: i32) -> Submission {
    Submission {
        name: "job".into(),
        am_asks: Some(vec![anywhere(1)]),
        ..Submission::plain(application(number), principal(OWNER), "default")
    }
}

/// An application whose AM takes no container.
pub fn unmanaged(number: i32) -> Submission {
    Submission { am_asks: None, ..job(number) }
}

pub fn submit(submission: Submission) -> Submit {
    Submit { submission: submission.into(), context: "context".into() }
}

pub fn kill(id: ApplicationId) -> Kill {
    Kill { id, reason: "enough".into() }
}

pub fn finish(status: FinalStatus) -> FinishMaster {
    FinishMaster { status: Some(status), diagnostics: "done".into(), tracking_url: None }
}

/// The `*` row for containers of 1 GB.
pub fn anywhere(count: u32) -> Ask {
    Ask {
        key: AskKey { priority: 1, request_id: 0 },
        place: None,
        size: Resource::new(1024, 1),
        count,
        relax_locality: true,
        label: None,
    }
}

pub fn sized(size: Resource, count: u32) -> Ask {
    Ask { size, ..anywhere(count) }
}

/// A host's or a rack's row.
pub fn at(place: &str, count: u32) -> Ask {
    Ask { place: Some(place.into()), ..anywhere(count) }
}

pub fn strict(ask: Ask) -> Ask {
    Ask { relax_locality: false, ..ask }
}

pub fn asking(asks: impl Into<Vec<Ask>>) -> Allocate {
    Allocate { asks: asks.into(), ..Allocate::default() }
}

pub fn releasing(id: ContainerId) -> Allocate {
    Allocate { releases: vec![id], ..Allocate::default() }
}

pub fn hosts(grants: &Grants) -> Vec<&str> {
    grants.containers.iter().map(|grant| &*grant.node.id.host).collect()
}

pub fn ids(grants: &Grants) -> Vec<ContainerId> {
    grants.containers.iter().map(|grant| grant.id).collect()
}

/// The containers whose end a reply tells of, with their exit statuses.
pub fn exits(reply: &Allocation) -> Vec<(ContainerId, i32)> {
    reply.completed.iter().map(|end| (end.id, end.exit_status)).collect()
}
