//! A live application's dealings with its AM, with the buffers that the AM pulls.

use std::collections::BTreeMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use ryarn_scheduler::{Constraint, ContainerKey, NodeKey, Tags};

use crate::nodes::Nodes;
use crate::{Allocation, AttemptId, Completion, ContainerId, Submission};

#[derive(Debug)]
pub(crate) struct Session {
    /// The current attempt.
    pub attempt: AttemptId,
    pub submission: Arc<Submission>,
    pub(super) phase: Phase,
    /// When the AM was launched or last called; `None` while none is expected to.
    pub last_seen_ms: Option<u64>,
    pub progress: f32,
    /// What its AM registered for the requests with exactly these tags.
    pub(super) constraints: BTreeMap<Tags, Constraint>,
    /// The allocation buffer.
    pub granted: Vec<(ContainerKey, ContainerId)>,
    /// Containers of earlier attempts, adopted since the AM registered or last called.
    pub kept: Vec<ContainerId>,
    /// Not yet sent to the AM, each with the node that reported it, if one did.
    pub completed: Vec<(Completion, Option<NodeKey>)>,
    /// Sent again if the AM missed it.
    pub(super) last_reply: Option<Arc<Allocation>>,
    /// The nodes that reported the last reply's completions. They may forget them once the AM has
    /// provably seen that reply.
    pub(super) reporters: Vec<Option<NodeKey>>,
    /// The nodes that are to be told when the application ends.
    pub ran_on: FixedBitSet,
    /// The nodes whose logs are expected.
    pub(super) logs_on: FixedBitSet,
    /// The nodes for which the attempt has an NM token, made with the key `nm_key_id`.
    pub(super) has_nm_token: FixedBitSet,
    pub(super) nm_key_id: i32,
    /// The newest AMRM key that the attempt has been sent a token for.
    pub(super) am_rm_key_id: Option<i32>,
    /// How far it has read in [`Nodes::changes`].
    pub(super) changes_seen: u64,
    /// How far it has read in [`Nodes::returns`].
    pub(super) returns_seen: u64,
}

/// What the current attempt's AM may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Nothing: it has no token yet, or the attempt has ended.
    Closed,
    /// Register.
    Expected,
    Registered,
    /// It has unregistered. Its calls are answered, but it gets nothing new.
    Finishing,
}

impl Session {
    pub(super) fn new(submission: Arc<Submission>, nodes: &Nodes) -> Self {
        Self {
            attempt: submission.id.attempt(0),
            submission,
            phase: Phase::Closed,
            last_seen_ms: None,
            progress: 0.0,
            constraints: BTreeMap::new(),
            granted: Vec::new(),
            kept: Vec::new(),
            completed: Vec::new(),
            last_reply: None,
            reporters: Vec::new(),
            ran_on: FixedBitSet::new(),
            logs_on: FixedBitSet::new(),
            has_nm_token: FixedBitSet::new(),
            nm_key_id: 0,
            am_rm_key_id: None,
            changes_seen: nodes.changes.latest(),
            returns_seen: nodes.returns.latest(),
        }
    }

    /// The AM has seen the last reply, so the nodes can forget its completions.
    #[inline]
    pub(super) fn confirm_last_reply(&mut self, nodes: &mut Nodes) {
        let completed = self.last_reply.iter().flat_map(|reply| &reply.completed);
        for (completion, reporter) in completed.zip(self.reporters.drain(..)) {
            nodes.forget(reporter, completion.id);
        }
    }

    /// The completions that a node has reported, and that the AM is not known to have seen.
    pub fn unconfirmed_from(&self, node: NodeKey) -> impl Iterator<Item = ContainerId> {
        let sent = self.last_reply.iter().flat_map(|reply| &reply.completed).zip(&self.reporters);
        let all =
            sent.chain(self.completed.iter().map(|(completion, reporter)| (completion, reporter)));
        all.filter(move |(_, reporter)| **reporter == Some(node))
            .map(|(completion, _)| completion.id)
    }

    /// The AM may have missed the last reply, so its completions are sent again.
    pub(super) fn take_back_last_reply(&mut self) {
        let Some(reply) = self.last_reply.take() else {
            return;
        };
        let unconfirmed = reply.completed.iter().cloned().zip(self.reporters.drain(..));
        self.completed.splice(..0, unconfirmed);
    }

    /// Ends the attempt's part. Completions are kept if the next attempt takes over the containers.
    pub(super) fn close(&mut self, keep_completions: bool, nodes: &mut Nodes) {
        self.take_back_last_reply();
        if !keep_completions {
            for (completion, reporter) in self.completed.drain(..) {
                nodes.forget(reporter, completion.id);
            }
        }
        self.phase = Phase::Closed;
        self.last_seen_ms = None;
        self.progress = 0.0;
        self.granted.clear();
        self.has_nm_token.clear();
        self.am_rm_key_id = None;
    }
}
