//! The promises to AMs: they get what they ask for and no more, keep it unless there is a reason,
//! and hear of each end once.

use std::collections::{BTreeMap, BTreeSet};

use ryarn_cluster::{
    Allocate, Allocation, AmLaunch, Ask, AskKey, AttemptId, CallError, Completion, ContainerId,
    FindAmKey, Grant, Reply, Request, exit_status,
};
use ryarn_conf::SchedulerKind;
use ryarn_pretend::NODES_WORDS;

use super::constraints::with_requests_as_asks;
use super::gangs::Wanted;
use super::{Auditor, Verdict};
use crate::{Job, START_MS};

/// An attempt whose AM was launched.
pub(super) struct Attempt {
    container: ContainerId,
    /// The number of the term that launched it.
    term: usize,
    heard_ms: u64,
    /// The last key that it was sent.
    key_id: i32,
    may_fail: bool,
}

/// An attempt, as one term has seen it.
#[derive(Default)]
pub(super) struct Session {
    /// The response id of the last reply, and the containers granted and ended in it.
    last_reply: (i32, Vec<ContainerId>, Vec<ContainerId>),
    /// The last `*` row of each key.
    asks: BTreeMap<AskKey, Ask>,
    /// For each key, the most containers that can be due.
    open: BTreeMap<AskKey, usize>,
    pub least_wanted: Wanted,
    /// The racks and hosts that it has named.
    places: BTreeSet<(AskKey, String)>,
    blacklist: BTreeSet<String>,
    released: BTreeSet<ContainerId>,
    /// The ends that its next reply must have.
    owed: BTreeSet<ContainerId>,
    told: BTreeSet<ContainerId>,
}

impl Auditor<'_> {
    pub(super) fn launched(&mut self, launch: &AmLaunch) -> Verdict {
        let container = launch.am.container.id;
        let id = container.attempt();
        let attempt = Attempt {
            container,
            term: self.past_terms.len(),
            heard_ms: self.now_ms,
            key_id: launch.am_rm_key.id,
            may_fail: false,
        };
        if self.attempts.insert(id, attempt).is_some() {
            return Err(format!("{id} is launched twice"));
        }
        self.check_failure(id.application.attempt(id.number - 1))?;
        self.check_not_over(id.application)?;
        self.note_grant(&launch.am.container, true)
    }

    /// An attempt has failed, which takes a reason.
    pub(super) fn check_failure(&self, id: AttemptId) -> Verdict {
        let Some(attempt) = self.attempts.get(&id) else { return Ok(()) };
        let has_reason = attempt.may_fail
            || self.now_ms - attempt.heard_ms >= self.settings().applications.am_expiry_ms
            || self.may_end(attempt.container)
            || self.site().preempts
            || self.scenario.jobs.iter().any(Job::is_promised)
            || self.may_block_a_gang(id);
        has_reason.then_some(()).ok_or_else(|| format!("{id} was given up for no reason"))
    }

    pub(super) fn excuse_attempt(&mut self, id: AttemptId) {
        self.attempts.entry(id).and_modify(|attempt| attempt.may_fail = true);
    }

    pub(super) fn token_refused(&self, call: &FindAmKey, refusal: &CallError) -> Verdict {
        let is_last =
            self.attempts.get(&call.attempt).is_some_and(|attempt| attempt.key_id == call.key_id);
        // An AM that a restart shuts out is sent no new key.
        if is_last
            && refusal.to_string().contains("unknown key")
            && self.scenario.is_work_preserving
        {
            return Err(format!("the last key that {} was sent is refused", call.attempt));
        }
        Ok(())
    }

    pub(super) fn master_answered(
        &mut self,
        id: AttemptId,
        request: &Request,
        result: &Result<Reply, CallError>,
    ) -> Verdict {
        let Ok(reply) = result else { return Ok(()) };
        if let Some(attempt) = self.attempts.get_mut(&id) {
            attempt.heard_ms = self.now_ms;
            if attempt.term + 1 == self.past_terms.len()
                && matches!(reply, Reply::MasterRegistered(_))
            {
                self.term.awaited.push(self.granted[&attempt.container].node);
            }
        }
        match (request, reply) {
            (Request::Allocate(call), Reply::Allocation(reply)) => {
                self.allocated(id, &with_requests_as_asks(call), reply)
            }
            _ => Ok(()),
        }
    }

    /// A container has ended, and the ResourceManager knows it.
    pub(super) fn owe_end(&mut self, id: ContainerId) {
        if self.granted.get(&id).is_some_and(|granted| !granted.is_am) {
            self.term.sessions.entry(id.attempt()).or_default().owed.insert(id);
        }
    }

    pub(super) fn note_adoption(&mut self, id: ContainerId) {
        if self
            .term
            .sessions
            .get(&id.attempt())
            .is_some_and(|session| session.released.contains(&id))
        {
            self.owe_end(id);
        }
    }

    fn allocated(&mut self, id: AttemptId, call: &Allocate, reply: &Allocation) -> Verdict {
        let session = self.term.sessions.entry(id).or_default();
        let summary = (
            reply.response_id,
            reply.grants.containers.iter().map(|grant| grant.id).collect(),
            reply.completed.iter().map(|completion| completion.id).collect(),
        );
        if reply.response_id == session.last_reply.0 {
            let is_same = summary == session.last_reply;
            return is_same
                .then_some(())
                .ok_or_else(|| format!("a repeated call of {id} gets another answer"));
        }
        session.last_reply = summary;
        session.note_request(call);
        self.check_gang(id, call, reply)?;
        self.note_update_requests(call);
        self.check_increases(reply)?;
        for grant in &reply.grants.containers {
            self.check_wanted(id, grant)?;
            self.note_grant(grant, false)?;
        }
        for &released in &call.releases {
            self.granted.entry(released).and_modify(|granted| granted.may_end = true);
            if self.term.held.contains_key(&released) {
                self.owe_end(released);
            }
        }
        if let (Some(attempt), Some(key)) = (self.attempts.get_mut(&id), reply.am_rm_key) {
            attempt.key_id = key.id;
        }
        reply.completed.iter().try_for_each(|completion| self.check_end(id, completion))?;
        let session = self.term.sessions.entry(id).or_default();
        session.close_request(call);
        match std::mem::take(&mut session.owed).difference(&session.told).next() {
            Some(lost) => Err(format!("{id} is not told that {lost} has ended")),
            None => self.check_still_on_nodes(id.application),
        }
    }

    fn check_wanted(&mut self, id: AttemptId, grant: &Grant) -> Verdict {
        let node = &self.scenario.nodes[self.node_index(&grant.node.id)];
        let is_fifo = self.settings().scheduler.kind == SchedulerKind::Fifo;
        let session = self.term.sessions.entry(id).or_default();
        let open = session.open.entry(grant.key).or_default();
        let (Some(ask), Some(left)) = (session.asks.get(&grant.key), open.checked_sub(1)) else {
            return Err(format!("{} was not asked for", grant.id));
        };
        *open = left;
        let is_labelled = self.labelled_ms.is_some_and(|ms| ms < grant.created_ms - START_MS);
        let is_exclusive = self.scenario.labels.iter().any(|label| label.is_exclusive);
        let is_named = |place: &String| session.places.contains(&(grant.key, place.clone()));
        let fault = if grant.size.memory_mb() != ask.size.memory_mb() {
            "has another size than was asked for"
        } else if session.blacklist.contains(&node.host) {
            "is on a blacklisted node"
        } else if !(ask.relax_locality || is_named(&node.rack) || is_fifo) {
            "is outside the racks that its ask insists on"
        } else if ask.label != node.label && (ask.label.is_some() || is_labelled && is_exclusive) {
            "is in the wrong partition"
        } else {
            return Ok(());
        };
        Err(format!("{} {fault}", grant.id))
    }

    fn check_end(
        &mut self,
        attempt: AttemptId,
        Completion { id, exit_status, diagnostics }: &Completion,
    ) -> Verdict {
        let granted =
            self.granted.get(id).ok_or_else(|| format!("{id} ends, but was never granted"))?;
        let is_forgotten =
            self.term.nodes.get(&granted.node).is_some_and(|node| node.forgotten.contains(id));
        // An attempt leaves its successor only the containers that were seen to run.
        let is_left_behind = id.attempt() != attempt
            && self.attempts.get(&id.attempt()).is_some_and(|earlier| {
                granted.first_seen_ms.is_none_or(|ms| ms >= earlier.heard_ms)
            });
        let is_preempted = *exit_status == exit_status::PREEMPTED;
        self.tally.preemptions += u64::from(is_preempted);
        let is_by_policy = is_preempted && !self.is_for_promise(diagnostics);
        let fault = if !self.term.sessions.entry(attempt).or_default().told.insert(*id) {
            "is reported to have ended twice"
        } else if diagnostics == NODES_WORDS && is_forgotten {
            "was forgotten by its node before its AM heard of its end"
        } else if is_by_policy && !self.site().preempts {
            "is preempted, though preemption is off"
        } else if is_by_policy && self.is_protected(id.application()) {
            "is preempted from a queue that forbids it"
        } else if !is_preempted
            && diagnostics != NODES_WORDS
            && !is_left_behind
            && !self.may_end(*id)
        {
            "was ended for no reason"
        } else {
            return Ok(());
        };
        Err(format!("{id} {fault}"))
    }
}

impl Session {
    /// The reply can have what was granted under the old counts, and under the new.
    fn note_request(&mut self, call: &Allocate) {
        for ask in &call.asks {
            match &ask.place {
                Some(place) => _ = self.places.insert((ask.key, place.to_string())),
                None => {
                    *self.open.entry(ask.key).or_default() += ask.count as usize;
                    self.asks.insert(ask.key, ask.clone());
                }
            }
        }
        self.blacklist.extend(call.blacklist_additions.iter().map(ToString::to_string));
        self.released.extend(&call.releases);
    }

    /// After the reply only the new counts are left.
    fn close_request(&mut self, call: &Allocate) {
        for ask in call.asks.iter().filter(|ask| ask.place.is_none()) {
            self.open.entry(ask.key).and_modify(|open| *open = (*open).min(ask.count as usize));
        }
    }
}
