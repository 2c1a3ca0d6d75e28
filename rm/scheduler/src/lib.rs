//! Queues, asks, limits and placement.
//!
//! A [`Scheduler`] takes a [`SchedulerEvent`] and the time, changes its [`Ledger`], and gives back
//! [`Decision`]s. It has no clock, socket or lock, and the same events give the same decisions.
//! It trusts its caller: events name nodes and applications that were added, with checked sizes.

#![expect(
    clippy::result_large_err,
    reason = "a refusal carries its numbers, and offers must not allocate"
)]

mod admission;
mod apps;
mod asks;
mod attempts;
mod calculator;
mod constraints;
mod containers;
mod description;
mod early;
mod event;
mod explain;
mod fit;
mod gangs;
mod ids;
mod labels;
mod ledger;
mod loans;
mod nodes;
mod offer;
mod offer_asks;
mod opportunistic;
mod ordering;
mod placement;
mod policy;
mod preemption;
mod prefetch;
mod promises;
mod query;
mod queues;
mod ranking;
mod recovery;
mod refusal;
mod reservations;
mod table;
mod tally;
mod updates;

use std::collections::BTreeSet;

pub use ryarn_conf::Resource;
use ryarn_conf::{Pace, SchedulerKind, Settings};

pub use self::admission::Terms;
pub use self::asks::{AskKey, Locality, ResourceRequest};
pub use self::calculator::Calculator;
pub use self::constraints::{
    AttributeTest, BatchedRequest, Cardinality, Constraint, Namespace, NodeAttribute, Scope, Tags,
    Wishes,
};
pub use self::description::*;
pub use self::event::*;
pub use self::explain::{Holdup, Purpose, WaitingAsk};
use self::gangs::Gangs;
pub use self::gangs::{GangCause, GangStatus, Shortage};
pub use self::ids::*;
pub use self::ledger::{
    App, AppCounts, Container, ContainerState, ExecutionType, Ledger, Node, Queue, QueueRules,
    Reservation, Share, Usage, User,
};
pub use self::opportunistic::{NodeQueue, OpportunisticCounts};
use self::policy::Policy;
pub use self::policy::{Applicant, CapacityDetails, FairDetails, PartitionDetails, QueueDetails};
pub use self::preemption::{Claim, Fate, Ground, Preemption, Request};
pub use self::promises::{PoolId, Promise};
pub use self::queues::{QueueStatus, Right};
use self::recovery::Restart;
pub use self::recovery::RestoredAttempt;
pub use self::refusal::{Refusal, Rejection};
pub use self::table::{Key, Table, prefetch};
pub use self::tally::Waits;
pub use self::updates::{
    Update, UpdateCounts, UpdateError, UpdateFault, UpdateKind, UpdateRequest,
};

/// The engine that every policy runs on.
pub struct Scheduler {
    ledger: Ledger,
    policy: Box<dyn Policy>,
    config: Config,
    now: Now,
    restart: Restart,
    gangs: Gangs,
    /// Whether nodes or queues have changed since the shares were computed. Computing them only
    /// when they are needed keeps a cluster's start from costing nodes times queues.
    shares_are_stale: bool,
    /// The leaves that have got their first running application since then, or lost their last.
    stirred_leaves: Vec<QueueKey>,
    /// The most that any node has of each type, as of the last time that the shares were computed.
    largest_node: Resource,
    arrivals: u64,
    /// When the next round of preemption is due, in steady time.
    next_round_ms: u64,
    decisions: Vec<Decision>,
    /// Members taken out of an order while an offer looks past them.
    set_aside: Vec<u32>,
}

/// The settings that the engine itself reads.
struct Config {
    kind: SchedulerKind,
    pace: Pace,
    acls_enabled: bool,
    am_may_borrow: bool,
    /// Whether nodes hear of every update from us, and not only of decreases.
    auto_update: bool,
    opportunistic: Option<ryarn_conf::OpportunisticSettings>,
    /// Who may have an application placed as the user in its tag.
    tag_placement_users: BTreeSet<String>,
    maximum_allocation: Resource,
    /// Until then, large nodes may not have registered yet.
    scheduling_wait_ms: u64,
    /// The silence after which a node gets no early offer.
    stale_node_ms: u64,
    /// From the warning to the kill, when room is taken back for a promise.
    promise_grace_ms: u64,
    /// The number that container numbers count up from.
    container_base: i64,
}

impl Scheduler {
    /// A scheduler with the configured queues, and no nodes.
    pub fn new(settings: &Settings) -> Self {
        let mut policy = policy::from_settings(settings);
        let mut ledger = Ledger::new(policy.traits(), settings);
        policy.configure(&mut ledger, settings).expect("only a change of queues can be refused");
        policy.compute_shares(&mut ledger);
        let scheduler = &settings.scheduler;
        let config = Config {
            kind: scheduler.kind,
            pace: settings.ryarn.pace,
            acls_enabled: settings.security.acls_enabled,
            am_may_borrow: settings.labels.am_may_borrow,
            auto_update: settings.containers.auto_update,
            opportunistic: settings.containers.opportunistic,
            tag_placement_users: settings.applications.tag_placement_users.clone(),
            maximum_allocation: scheduler.maximum_allocation,
            scheduling_wait_ms: scheduler.scheduling_wait_ms,
            stale_node_ms: scheduler
                .skip_node_multiplier
                .saturating_mul(settings.nodes.heartbeat_interval_ms),
            promise_grace_ms: settings.ryarn.promise_grace_ms,
            container_base: (settings.applications.epoch as i64) << ContainerId::EPOCH_SHIFT,
        };
        Self {
            ledger,
            policy,
            config,
            now: Now::default(),
            restart: Restart::Over,
            gangs: Gangs::new(&settings.ryarn.gangs),
            shares_are_stale: true,
            stirred_leaves: Vec::new(),
            largest_node: Resource::ZERO,
            arrivals: 0,
            next_round_ms: 0,
            decisions: Vec::new(),
            set_aside: Vec::new(),
        }
    }

    /// Applies one event, and appends what follows from it to `decisions`.
    pub fn handle(&mut self, now: Now, event: SchedulerEvent<'_>, decisions: &mut Vec<Decision>) {
        use SchedulerEvent::*;
        self.now = now;
        std::mem::swap(&mut self.decisions, decisions);
        self.follow_groups();
        match event {
            NodeAdded { node, spec, containers } => self.add_node(node, spec, containers),
            NodeRemoved { node } => self.remove_node(node),
            NodeResourceUpdate { node, total } => self.resize_node(node, total),
            NodeDraining { node, is_draining } => self.set_draining(node, is_draining),
            NodeLabelsUpdate { node, label } => self.relabel_node(node, label),
            NodeUpdate { node, launched, completed } => self.update_node(node, launched, completed),
            AppAdded { app, spec } => self.add_app(app, &spec),
            AppRemoved { app, ending } => self.remove_app(app, ending),
            AppAttemptAdded { app, number, am } => self.add_attempt(app, number, am),
            AppAttemptRemoved { app, keep_containers } => self.remove_attempt(app, keep_containers),
            ContainerExpired { container } => self.end_container(container, EndCause::Expired),
            ContainerEvicted { container } => self.end_container(container, EndCause::NodeShrunk),
            Allocate { app, update } => self.allocate(app, update),
            AllocateOpportunistic { app, asks } => self.allocate_opportunistic(app, asks),
            ContainerUpdates { app, updates } => self.update_containers(app, updates),
            IncreasesExpired { since_ms } => self.roll_back_increases(since_ms),
            Batch { app, requests } => self.place_batch(app, requests),
            Promised { app, promise } => self.promise(app, promise),
            PoolUpdate { id, amount } => self.set_pool(id, amount),
            Preempt => {
                self.serve_gangs();
                self.keep_promises();
                self.preempt();
            }
        }
        std::mem::swap(&mut self.decisions, decisions);
    }
}
