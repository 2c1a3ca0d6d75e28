//! Applications and their attempts.

mod allocate;
mod asks;
mod attempts;
mod changes;
mod ending;
mod gangs;
mod interventions;
mod logs;
mod master;
mod quiet;
mod restore;
mod scheduling_requests;
mod session;
mod submit;
mod updates;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use ryarn_scheduler::{AppKey, Ending, ResourceRequest, Table};

pub(crate) use self::attempts::grant_of;
use self::logs::LogAggregation;
pub(crate) use self::restore::StoredApplication;
use self::session::Session;
use crate::{
    ApplicationId, ApplicationState, AttemptId, AttemptState, CallError, FinalStatus, Grant,
    Preempted, Resource, Submission, exit_status,
};

#[derive(Debug, Default)]
pub(crate) struct Applications {
    /// Live or ended, until they are evicted.
    pub all: BTreeMap<ApplicationId, Box<Application>>,
    /// Those that the scheduler has.
    pub live: FxHashMap<ApplicationId, AppKey>,
    pub sessions: Table<AppKey, Session>,
    /// When lifetimes end, in wall time.
    pub deadlines: BTreeSet<(u64, ApplicationId)>,
    /// In the order of eviction.
    ended: VecDeque<ApplicationId>,
    /// How many of the oldest of those have left the store already.
    unstored: usize,
    last_number: i32,
}

/// What changes seldom. What every `allocate` touches is in the [`Session`].
#[derive(Debug)]
pub(crate) struct Application {
    pub submission: Arc<Submission>,
    /// Dropped once the outcome is stored: it can be large.
    pub context: Bytes,
    pub queue: Arc<str>,
    pub priority: i32,
    /// From `submit_ms`: what was asked for, as its queue and later updates have it.
    pub lifetime_ms: Option<u64>,
    /// What reports show. It becomes final only when the outcome is stored.
    pub state: ApplicationState,
    pub outcome: Option<Outcome>,
    /// Whether its submission has been acknowledged.
    is_stored: bool,
    pub submit_ms: u64,
    pub launch_ms: u64,
    pub finish_ms: u64,
    /// Oldest first. The last is the current one.
    pub attempts: Vec<Attempt>,
    /// Up to the end of the last attempt that has ended.
    pub resource_seconds: Resource,
    pub logs: LogAggregation,
    /// The AM's rows, normalised.
    am_asks: Vec<ResourceRequest>,
    /// The nodes on which its AMs failed.
    am_failed_on: BTreeSet<Arc<str>>,
}

/// How an application ends.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub ending: Ending,
    pub diagnostics: Arc<str>,
}

#[derive(Debug)]
pub(crate) struct Attempt {
    pub id: AttemptId,
    pub state: AttemptState,
    pub am: Option<Grant>,
    pub client_key: crate::ClientKey,
    /// The label that its AM is asked for with, unless that is unmanaged.
    pub am_label: Option<Arc<str>>,
    pub rpc_address: Option<(Arc<str>, i32)>,
    pub tracking_url: Option<Arc<str>>,
    pub diagnostics: Arc<str>,
    pub final_status: Option<FinalStatus>,
    /// Set when the attempt ends. Until then the session has it.
    pub progress: f32,
    pub start_ms: u64,
    pub finish_ms: u64,
    pub preempted: Preempted,
    /// Set when the attempt ends.
    pub containers_granted: i64,
    am_exit_status: i32,
}

impl Applications {
    pub fn find(&self, id: ApplicationId) -> Result<&Application, CallError> {
        self.all.get(&id).map(|app| &**app).ok_or(CallError::UnknownApplication(id))
    }

    pub fn current_attempt(&mut self, id: ApplicationId) -> Option<&mut Attempt> {
        self.all.get_mut(&id)?.attempts.last_mut()
    }

    /// Whether the store has confirmed an application.
    pub fn is_stored(&self, id: ApplicationId) -> bool {
        self.all.get(&id).is_some_and(|app| app.is_stored)
    }

    pub fn mark_stored(&mut self, id: ApplicationId) {
        // One that was rejected may have been evicted already.
        if let Some(application) = self.all.get_mut(&id) {
            application.is_stored = true;
        }
    }

    /// Forgets an application that is not stored yet.
    pub fn withdraw(&mut self, id: ApplicationId) {
        if let Some(deadline_ms) = self.all.remove(&id).and_then(|app| app.deadline_ms()) {
            self.deadlines.remove(&(deadline_ms, id));
        }
    }

    /// An application and its current attempt, if that is `id` and has not ended.
    fn open_attempt(&mut self, id: AttemptId) -> Option<(&mut Attempt, AppKey)> {
        let attempt = self.all.get_mut(&id.application)?.attempts.last_mut()?;
        let &key = self.live.get(&id.application)?;
        (attempt.id == id && !attempt.has_ended()).then_some((attempt, key))
    }

    /// An application that is known to be there.
    fn get_mut(&mut self, id: ApplicationId) -> &mut Application {
        self.all.get_mut(&id).expect("an application is evicted only after its end")
    }
}

impl Application {
    pub fn deadline_ms(&self) -> Option<u64> {
        self.lifetime_ms.map(|lifetime_ms| self.submit_ms.saturating_add(lifetime_ms))
    }

    /// How it ended, as reports show it.
    pub fn final_status(&self) -> FinalStatus {
        let outcome = self.outcome.as_ref().filter(|_| self.is_over());
        match (outcome, self.attempts.last().and_then(|attempt| attempt.final_status)) {
            (None, _) => FinalStatus::Undefined,
            (Some(_), Some(status)) => status,
            (Some(outcome), None) if outcome.ending == Ending::Killed => FinalStatus::Killed,
            (Some(_), None) => FinalStatus::Failed,
        }
    }

    /// Whether reports show its outcome.
    pub fn is_over(&self) -> bool {
        self.state >= ApplicationState::Finished
    }
}

impl Outcome {
    pub fn killed(diagnostics: &str) -> Self {
        Self { ending: Ending::Killed, diagnostics: diagnostics.into() }
    }

    fn state(&self) -> ApplicationState {
        match self.ending {
            Ending::Finished => ApplicationState::Finished,
            Ending::Failed => ApplicationState::Failed,
            Ending::Killed => ApplicationState::Killed,
        }
    }
}

impl Attempt {
    fn new(id: AttemptId, state: AttemptState, start_ms: u64) -> Self {
        Self {
            id,
            state,
            am: None,
            client_key: crate::ClientKey::Derived,
            am_label: None,
            rpc_address: None,
            tracking_url: None,
            diagnostics: Arc::default(),
            final_status: None,
            progress: 0.0,
            start_ms,
            finish_ms: 0,
            preempted: Preempted::default(),
            containers_granted: 0,
            am_exit_status: exit_status::INVALID,
        }
    }

    /// Its key for clients' tokens, from when a restart would keep that until the attempt ends.
    pub fn stored_client_key(&self) -> Option<crate::ClientKey> {
        let is_unstored =
            matches!(self.state, AttemptState::Scheduled | AttemptState::AllocatedSaving);
        (!is_unstored && !self.has_ended()).then_some(self.client_key)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, AttemptState::Finished | AttemptState::Failed | AttemptState::Killed)
    }
}
