//! Preemption. A container is killed only for a waiting request that then takes its room.
//!
//! A *claim* names one wanted container, a node for it, and the victims that must end first. Rounds
//! make claims and confirm them. The node is held meanwhile. When the wait is over, the node's next
//! heartbeat kills the victims and grants the container, in one step.

mod claims;
mod draft;
mod round;
mod search;
mod victims;

use ryarn_conf::Resource;

pub(crate) use self::draft::Draft;
use crate::{AppKey, AskKey, ContainerId, ContainerKey, NodeKey, PartitionKey};

/// Why a request may have another's room. The more pressing grounds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ground {
    /// Its application was promised the whole node.
    Agreement,
    /// It is within its advance reservation.
    Reservation,
    /// Its queue is below its guarantee, and has the higher priority.
    QueuePriority,
    /// Its queue, or one above it, is below its share.
    Guarantee,
    /// The same, where the cluster has room but no node that it may use has enough.
    ScatteredRoom,
    /// Its queue has borrowed less than the victim's.
    Balance,
    /// It goes before the victim in their queue, by priority or by user limit.
    WithinQueue,
    /// Its queue has been below its minimum share for too long.
    MinimumShare,
    /// Its application has been below its fair share for too long.
    FairShare,
    /// Its gang and the victim's each wait for the other's AM to end.
    Gang,
}

/// What happens to a victim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It would have been warned, but the monitor only observes.
    Observed,
    Warned,
    Killed,
}

/// One container that is wanted, and the ground on which it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub app: AppKey,
    pub key: AskKey,
    pub size: Resource,
    pub partition: PartitionKey,
    pub ground: Ground,
}

/// A victim, and what it makes room for.
#[derive(Clone, Debug)]
pub struct Preemption {
    pub fate: Fate,
    pub victim: crate::Container,
    pub request: Request,
}

/// A node's promise to a request, and the containers that are in the way.
#[derive(Clone, Debug)]
pub struct Claim {
    pub request: Request,
    pub node: NodeKey,
    /// In wall time.
    pub since_ms: u64,
    /// When the wait is over, in steady time.
    pub kill_at_ms: u64,
    /// Some may have ended. Those on other nodes free a limit of a queue or of the user.
    pub(crate) victims: Vec<Victim>,
    /// Whether the last round found the wait over, and the kills still needed.
    pub(crate) is_ripe: bool,
}

/// Claims are numbered in the order in which they are made.
pub(crate) type ClaimId = u64;

/// A warned container. Its key may since have passed to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Victim {
    pub key: ContainerKey,
    pub id: ContainerId,
    pub app: AppKey,
}
