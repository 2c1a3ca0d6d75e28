//! What is stored, and what waits for the store.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::{
    ApplicationId, ApplicationState, AttemptId, AttemptState, CallId, Cluster, Effect, FinalStatus,
    Grant, KeyKind, MasterKey, Reply, Resource, Submission,
};

/// One write to the state store.
#[derive(Clone, Debug)]
pub enum Record {
    Application(ApplicationRecord),
    Attempt(AttemptRecord),
    RemoveAttempt(AttemptId),
    /// With its attempts.
    RemoveApplication(ApplicationId),
    AmRmKeys {
        current: MasterKey,
        next: Option<MasterKey>,
    },
}

/// An application, as a restart needs it.
#[derive(Clone, Debug)]
pub struct ApplicationRecord {
    pub submission: Arc<Submission>,
    /// The submission, as the client encoded it.
    pub context: Bytes,
    /// The queue and the priority in force, which replace those of the context.
    pub queue: Arc<str>,
    pub priority: i32,
    pub submit_ms: u64,
    pub launch_ms: u64,
    pub finish_ms: u64,
    /// When its lifetime ends.
    pub deadline_ms: Option<u64>,
    /// Only a final state is stored.
    pub final_state: Option<ApplicationState>,
    pub diagnostics: Arc<str>,
}

/// An attempt, as a restart needs it.
#[derive(Clone, Debug)]
pub struct AttemptRecord {
    pub id: AttemptId,
    pub am: Option<Grant>,
    pub start_ms: u64,
    pub finish_ms: u64,
    /// Only a final state is stored.
    pub final_state: Option<AttemptState>,
    pub final_status: Option<FinalStatus>,
    pub tracking_url: Option<Arc<str>>,
    pub diagnostics: Arc<str>,
    pub am_exit_status: i32,
    pub resource_seconds: Resource,
    /// The part of them that preempted containers had used.
    pub preempted_seconds: Resource,
    pub containers_granted: i64,
}

/// A step that promises something, and so waits until the writes before it are durable.
#[derive(Debug)]
pub(crate) enum AfterStore {
    Answer(CallId, Box<Reply>),
    Admit(ApplicationId),
    Launch(AttemptId),
    ShowOutcome(ApplicationId),
    AnnounceAmKey(MasterKey),
}

#[derive(Debug, Default)]
pub(crate) struct Writes {
    issued: u64,
    stored: u64,
    waiting: VecDeque<(u64, AfterStore)>,
}

impl Writes {
    /// Takes `step` once every write so far is durable.
    pub fn then(&mut self, step: AfterStore) {
        self.waiting.push_back((self.issued, step));
    }

    pub fn confirm(&mut self, ticket: u64) {
        self.stored = self.stored.max(ticket);
    }
}

impl Cluster {
    pub(crate) fn store(&mut self, record: Record) {
        self.writes.issued += 1;
        self.effects.push(Effect::Store { ticket: self.writes.issued, record: Box::new(record) });
    }

    #[inline]
    pub(crate) fn resume_stored(&mut self) {
        let stored = self.writes.stored;
        while let Some((_, step)) =
            self.writes.waiting.pop_front_if(|(ticket, _)| *ticket <= stored)
        {
            match step {
                AfterStore::Answer(id, reply) => {
                    self.effects.push(Effect::Reply { id, result: Ok(*reply) });
                }
                AfterStore::Admit(id) => self.admit(id),
                AfterStore::Launch(attempt) => self.launch(attempt),
                AfterStore::ShowOutcome(id) => self.show_outcome(id),
                AfterStore::AnnounceAmKey(key) => self.announce_key(KeyKind::AmRm, key),
            }
        }
    }
}
