//! What a scheduling policy decides. The engine does the rest.

mod capacity;
mod details;
mod division;
mod fair;
mod fifo;
mod offers;
mod preemption;
mod queues;

use ryarn_conf::{SchedulerKind, Settings};

pub use self::details::{CapacityDetails, FairDetails, PartitionDetails, QueueDetails};
use self::offers::highest_first;
pub(crate) use self::offers::{
    Action, Candidate, Growth, NextTaker, OfferPolicy, Tally, fifo_rank,
};
pub(crate) use self::preemption::{Case, PreemptionPolicy, Shortfall, Survey};
pub use self::queues::Applicant;
pub(crate) use self::queues::QueuePolicy;
use crate::Calculator;

/// The configured policy. It has no queues until it is configured.
pub(crate) fn from_settings(settings: &Settings) -> Box<dyn Policy> {
    match settings.scheduler.kind {
        SchedulerKind::Capacity => Box::new(capacity::CapacityPolicy::new(settings)),
        SchedulerKind::Fair => Box::new(fair::FairPolicy::new(settings)),
        SchedulerKind::Fifo => Box::new(fifo::FifoPolicy),
    }
}

/// The ways in which the engine's own bookkeeping differs by policy. They hold from the start.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// What counts as fitting.
    pub calculator: Calculator,
    pub(crate) naming: Naming,
    /// Whether reserved room is part of what queues and users have used.
    pub reservations_count_as_use: bool,
    /// Whether the limits need the sum of the users' dominant shares.
    pub(crate) tracks_dominant_use: bool,
    /// Whether an AM counts against its queue from its grant, rather than from its activation.
    pub(crate) counts_ams_when_granted: bool,
    /// Whether a node without room is offered all the same, to be reserved.
    pub(crate) offers_full_nodes: bool,
    /// Whether shares change when a queue gets its first running application, or loses its last.
    pub(crate) shares_follow_activity: bool,
    /// Whether `relaxLocality` is heeded.
    pub(crate) heeds_strict_locality: bool,
}

/// How queues are called, besides by their paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// By the last part, while no other queue has it.
    ShortNames,
    /// By the path without `root.`.
    BelowRoot,
    /// There is one leaf, and any name is its.
    OneQueue,
}

/// A policy is its queues, and its decisions on offers and on preemption.
pub(crate) trait Policy: QueuePolicy + OfferPolicy + PreemptionPolicy + Send {}

impl<T: QueuePolicy + OfferPolicy + PreemptionPolicy + Send> Policy for T {}
