//! The ResourceManager's core: nodes, applications and attempts, around the scheduler.
//!
//! To drive it: make or [recover](Cluster::recover) a [`Cluster`],
//! then give [`Cluster::handle`] each [`Event`] with the time, and
//! carry out the [`Effect`]s that [`Cluster::effects`] yields. Some effects are answered by a later
//! event; their docs say which. The core has no socket, file, clock or randomness of its own, so
//! the same events give the same effects.

mod access;
mod apps;
mod call;
mod clock;
mod decisions;
mod diagnostics;
mod event;
mod expiry;
mod keys;
mod nodes;
mod preemption;
mod promises;
mod queue_conf;
mod recovery;
mod refresh;
mod reports;
mod reservations;
mod sla;
mod store;
mod tokens;
mod trail;
mod why;

use std::sync::Arc;

use ryarn_conf::Settings;
pub use ryarn_scheduler::{
    AmUse, AppPartition, CapacityLimits, FairLimits, OpenRequest, PartitionLimits,
    QueueDescription, QueueLimits, Right, UserLimits,
};
pub use ryarn_scheduler::{
    AppCounts, ApplicationId, AskKey, AttemptId, CapacityDetails, ContainerId, ExecutionType,
    FairDetails, Fate, PartitionDetails, QueueDetails, QueueStatus, Resource, Share, Usage, Waits,
};
pub use ryarn_scheduler::{
    AttributeTest, BatchedRequest, Cardinality, Constraint, Namespace, NodeAttribute, Scope, Tags,
};
use ryarn_scheduler::{Decision, Scheduler};

use self::apps::Applications;
pub use self::call::*;
use self::clock::Clock;
pub use self::diagnostics::keep_end;
pub use self::event::*;
use self::keys::Keys;
pub use self::keys::{KeyKind, MasterKey};
use self::nodes::Nodes;
pub use self::nodes::RunningNode;
use self::promises::PromisedNodes;
use self::recovery::Inheritance;
pub use self::recovery::{Recovery, RecoveryError};
use self::reports::LastDecisions;
use self::sla::Sla;
pub use self::sla::{
    Agreements, GetAgreements, GetQuote, SlaAnswer, SlaWork, Verdict, application_id,
};
use self::store::Writes;
pub use self::store::{ApplicationRecord, AttemptRecord, KnownNodesRecord, LabelsRecord, Record};
pub use self::tokens::{DelegationRecord, RenewalWork, TokenHolder};
use self::trail::Trail;
pub use self::trail::{Action, Audited, Logged, Summary};

/// Everything that an active ResourceManager knows.
pub struct Cluster {
    settings: Arc<Settings>,
    activation: Activation,
    clock: Clock,
    keys: Keys,
    tokens: tokens::IssuedTokens,
    renewals: tokens::Renewals,
    scheduler: Scheduler,
    nodes: Nodes,
    apps: Applications,
    sla: Option<Box<Sla>>,
    writes: Writes,
    inheritance: Inheritance,
    /// Only if the queues are mutable.
    queue_conf: Option<QueueConf>,
    trail: Trail,
    tally: reports::Tally,
    promised_nodes: PromisedNodes,
    reservations: reservations::ReservationSystem,
    /// When expiries are next looked for, in steady time.
    next_sweeps_ms: [u64; 3],
    effects: Vec<Effect>,
    /// Kept for its capacity.
    decisions: Vec<Decision>,
    last_decisions: LastDecisions,
}

/// What is settled when the ResourceManager becomes active.
#[derive(Clone, Debug)]
pub struct Activation {
    /// The time, which new application ids carry and NodeManagers know us by.
    pub cluster_timestamp: i64,
    /// The first keys, in the order of [`KeyKind::ALL`].
    pub keys: [MasterKey; 3],
    /// Such as `http://host:8088`, for the ResourceManager's own pages.
    pub web_url: String,
    /// The same for the application proxy.
    pub proxy_url: String,
}

impl Cluster {
    /// A core with no nodes and no applications. It has effects to carry out at once.
    pub fn new(settings: Arc<Settings>, activation: Activation) -> Self {
        let mut cluster = Self::empty(settings, activation);
        cluster.list_excluded_hosts();
        cluster.store_am_keys(None);
        cluster.tick();
        cluster
    }

    fn empty(settings: Arc<Settings>, activation: Activation) -> Self {
        Self {
            clock: Clock::new(activation.cluster_timestamp as u64, expiry::tick_ms(&settings)),
            keys: Keys::new(&settings, activation.keys),
            tokens: Default::default(),
            renewals: Default::default(),
            scheduler: Scheduler::new(&settings),
            nodes: Nodes::default(),
            apps: Applications::default(),
            sla: Sla::new(&settings, activation.cluster_timestamp as u64),
            writes: Writes::default(),
            inheritance: Inheritance::default(),
            queue_conf: QueueConf::first(&settings),
            trail: Trail::default(),
            tally: Default::default(),
            promised_nodes: PromisedNodes::new(),
            reservations: Default::default(),
            next_sweeps_ms: [0; 3],
            effects: Vec::new(),
            decisions: Vec::new(),
            last_decisions: LastDecisions::default(),
            settings,
            activation,
        }
    }

    /// Applies one event at `wall_ms`, in milliseconds since 1970.
    pub fn handle(&mut self, wall_ms: u64, event: Event) {
        self.clock.advance(wall_ms);
        self.end_wait_if_due();
        match event {
            Event::Call { id, caller, request } => self.call(id, &caller, request),
            Event::Tick => self.tick(),
            Event::Stored { ticket } => self.writes.confirm(ticket),
            Event::StoreFailed { cause } => self.store_failed(cause),
            Event::KeyMade { kind, bytes } => self.key_made(kind, bytes),
            Event::Sla(answer) => self.sla_answered(*answer),
            Event::AmLaunched { attempt, result } => self.am_launched(attempt, result),
            Event::TokensRenewed { id, result } => self.tokens_renewed(id, result),
        }
        self.resume_stored();
    }

    /// Takes the effects so far, in order.
    pub fn effects(&mut self) -> std::vec::Drain<'_, Effect> {
        self.effects.drain(..)
    }

    /// Whether there are effects to take.
    pub fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    /// Recounts the ledger, and describes the first disagreement. It reads everything.
    pub fn audit(&mut self) -> Result<(), String> {
        self.scheduler.audit()?;
        let ledger = self.scheduler.ledger();
        let usable = self.nodes.table.iter().filter(|(_, node)| node.state.holds_containers());
        if !usable.map(|(key, _)| key).eq(ledger.nodes.keys()) {
            return Err("the scheduler's nodes are not those that can hold containers".into());
        }
        self.audit_drains()?;
        self.audit_attributes()?;
        self.audit_tokens()?;
        if self.apps.sessions.keys() != ledger.apps.keys() {
            return Err("the scheduler's applications are not the live ones".into());
        }
        Ok(())
    }

    fn notify(&mut self, notice: Notice) {
        self.effects.push(Effect::Notice(Box::new(notice)));
    }
}
