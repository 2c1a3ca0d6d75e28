//! What clients ask for.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use ryarn_conf::{Acl, Principal};

use crate::{ApplicationId, ApplicationState, Ask, AttemptId, ContainerId, NodeState, Resource};

/// An id for an application to be submitted.
#[derive(Clone, Debug)]
pub struct GetNewApplication;

/// The answer to [`GetNewApplication`].
#[derive(Clone, Debug)]
pub struct NewApplication {
    pub id: ApplicationId,
    pub maximum_allocation: Resource,
}

/// A new application. The answer comes once it is stored.
#[derive(Clone, Debug)]
pub struct Submit {
    pub submission: Arc<Submission>,
    /// The submission, as the client encoded it. The core only passes it on.
    pub context: Bytes,
}

/// The parts of a submission that the ResourceManager reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub id: ApplicationId,
    pub user: Arc<str>,
    /// The user behind a proxy user.
    pub real_user: Option<String>,
    /// The same user, with their groups if a rule may need those.
    pub owner: Arc<Principal>,
    pub name: String,
    pub kind: String,
    /// As it was given: a path or a short name.
    pub queue: String,
    /// The advance reservation that it runs in.
    pub reservation: Option<crate::ReservationId>,
    pub priority: Option<i32>,
    pub tags: BTreeSet<String>,
    /// The rows that place the AM; `None` for an unmanaged AM.
    pub am_asks: Option<Vec<Ask>>,
    /// The label expression of asks that have none.
    pub label: Option<String>,
    pub max_attempts: Option<u32>,
    /// Failures older than this are not held against it.
    pub failure_window_ms: Option<u64>,
    pub keeps_containers: bool,
    pub lifetime_ms: Option<u64>,
    pub view_acl: Option<ApplicationAcl>,
    pub modify_acl: Option<ApplicationAcl>,
    /// Goes into each container token, as the client encoded it.
    pub log_aggregation_context: Option<Bytes>,
    /// What the client said about who it acts for, as it encoded it.
    pub caller_context: Option<Bytes>,
}

impl Submission {
    /// One with an unmanaged AM, which leaves every other choice to the ResourceManager.
    pub fn plain(id: ApplicationId, owner: Arc<Principal>, queue: &str) -> Self {
        Self {
            id,
            user: Arc::clone(&owner.name),
            real_user: None,
            owner,
            name: String::new(),
            kind: "YARN".into(),
            queue: queue.into(),
            reservation: None,
            priority: None,
            tags: BTreeSet::new(),
            am_asks: None,
            label: None,
            max_attempts: None,
            failure_window_ms: None,
            keeps_containers: false,
            lifetime_ms: None,
            view_acl: None,
            modify_acl: None,
            log_aggregation_context: None,
            caller_context: None,
        }
    }

    /// Whether the client runs the AM itself.
    pub fn is_unmanaged(&self) -> bool {
        self.am_asks.is_none()
    }
}

/// Who else may view or modify an application.
#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationAcl {
    /// As it was submitted, which is how the AM gets it back.
    pub text: String,
    pub acl: Acl,
}

impl From<String> for ApplicationAcl {
    fn from(text: String) -> Self {
        let acl = Acl::parse(&text);
        Self { text, acl }
    }
}

/// Moves an application to another leaf. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct Move {
    pub id: ApplicationId,
    pub queue: String,
}

/// Changes an application's priority. The answer is the one in force, once that is stored.
#[derive(Clone, Debug)]
pub struct SetPriority {
    pub id: ApplicationId,
    pub priority: i32,
}

/// Changes when an application's lifetime ends. The answer is the time in force, once that is
/// stored.
#[derive(Clone, Debug)]
pub struct SetDeadline {
    pub id: ApplicationId,
    /// In milliseconds since 1970.
    pub deadline_ms: u64,
}

/// Ends an application. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct Kill {
    pub id: ApplicationId,
    pub reason: String,
}

/// One application's report.
#[derive(Clone, Debug)]
pub struct GetApplication {
    pub id: ApplicationId,
}

/// A page of the applications that pass a filter, in id order.
#[derive(Clone, Debug, Default)]
pub struct ListApplications {
    pub filter: Arc<ApplicationFilter>,
    /// The previous page's `next`.
    pub from: Option<ApplicationId>,
}

/// Which applications to list. An empty set lets all through.
#[derive(Clone, Debug, Default)]
pub struct ApplicationFilter {
    /// In lower case.
    pub kinds: BTreeSet<String>,
    pub states: BTreeSet<ApplicationState>,
    pub users: BTreeSet<String>,
    /// Paths or short names. A parent stands for the live applications below it.
    pub queues: BTreeSet<String>,
    /// Any one is enough.
    pub tags: BTreeSet<String>,
    pub name: Option<String>,
    pub started_ms: Option<RangeInclusive<i64>>,
    pub finished_ms: Option<RangeInclusive<i64>>,
    pub only_own: bool,
    /// Only those that the caller may view.
    pub only_viewable: bool,
    /// Only those that the scheduler has.
    pub only_live: bool,
}

/// One attempt's report.
#[derive(Clone, Debug)]
pub struct GetAttempt {
    pub id: AttemptId,
}

/// The reports of an application's attempts.
#[derive(Clone, Debug)]
pub struct ListAttempts {
    pub application: ApplicationId,
}

/// One live container's report.
#[derive(Clone, Debug)]
pub struct GetContainer {
    pub id: ContainerId,
}

/// A page of an attempt's live containers.
#[derive(Clone, Debug)]
pub struct ListContainers {
    pub attempt: AttemptId,
    /// The previous page's `next`.
    pub from: Option<usize>,
}

/// A page of the nodes in these states, or in any.
#[derive(Clone, Debug, Default)]
pub struct ListNodes {
    pub states: Vec<NodeState>,
    /// The previous page's `next`.
    pub from: Option<usize>,
}

/// A queue's report, if exactly one has this name.
#[derive(Clone, Debug)]
pub struct GetQueue {
    pub name: String,
    /// How many levels of children to include.
    pub depth: usize,
}

/// How many nodes are in each state.
#[derive(Clone, Debug)]
pub struct CountNodes;

/// The caller's rights on each queue.
#[derive(Clone, Debug)]
pub struct ListQueueRights;

/// The cluster's node labels.
#[derive(Clone, Debug)]
pub struct ListLabels;

/// The nodes that have a label, with it. Port 0 stands for a host that was labelled as a whole.
#[derive(Clone, Debug)]
pub struct ListLabelledNodes;
