//! A node, and what it is held for.

use std::sync::Arc;

use ryarn_conf::Resource;

use super::container::ContainerSet;
use crate::preemption::ClaimId;
use crate::{AppKey, AskKey, NodeKey, PartitionKey};

/// A usable node.
#[derive(Debug)]
pub struct Node {
    pub key: NodeKey,
    pub name: Arc<str>,
    pub rack: Arc<str>,
    pub partition: PartitionKey,
    pub total: Resource,
    pub used: Resource,
    /// What can be granted: `total`, less `used`, less the room of ended containers that the node
    /// has not yet been told to kill. Negative on a node that shrank.
    pub free: Resource,
    pub containers: ContainerSet,
    /// While it has one, nothing else is granted on it.
    pub reservation: Option<Box<Reservation>>,
    /// They hold the node too, and are served before its reservation.
    pub(crate) claims: Vec<ClaimId>,
    /// Whether it is kept for an agreement that has started, or soon will.
    pub is_promised: bool,
    /// While it drains, its whole size. `total` then follows `used`, heartbeat by heartbeat.
    pub(crate) drained_from: Option<Box<Resource>>,
    pub(crate) last_heartbeat_ms: u64,
    /// The application that last got early grants here since that heartbeat, and how many.
    pub(crate) advance: Option<(AppKey, u32)>,
}

impl Node {
    /// Whether its free room is kept for a container that does not fit yet, or for nobody.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.is_promised
            || self.reservation.is_some()
            || !self.claims.is_empty()
            || self.is_draining()
    }

    /// Whether it is on its way out, so that nothing may be granted, reserved or claimed on it.
    #[inline]
    pub fn is_draining(&self) -> bool {
        self.drained_from.is_some()
    }

    /// Its size for the largest allocation. If draining lowered that, AMs' asks would turn invalid.
    pub(crate) fn whole_size(&self) -> &Resource {
        self.drained_from.as_deref().unwrap_or(&self.total)
    }
}

/// A node's promise to a container that does not fit yet.
#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    pub app: AppKey,
    pub key: AskKey,
    pub size: Resource,
    pub since_ms: u64,
}
