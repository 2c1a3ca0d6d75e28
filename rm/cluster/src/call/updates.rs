//! What AMs and nodes say and are told about container updates.

use std::sync::Arc;

pub use ryarn_scheduler::{
    NodeQueue, OpportunisticCounts, UpdateCounts, UpdateError, UpdateFault, UpdateKind,
    UpdateRequest,
};

use crate::{ContainerId, Grant, MasterKey, Resource, Submission};

/// What a reply to an AM says of its update requests. The tokens' key is that of its grants.
#[derive(Clone, Debug, Default)]
pub struct UpdateAnswers {
    pub updated: Vec<UpdatedContainer>,
    pub errors: Vec<UpdateError>,
}

/// A container in its new version.
#[derive(Clone, Debug, PartialEq)]
pub struct UpdatedContainer {
    pub kind: UpdateKind,
    pub container: Grant,
    pub is_am: bool,
}

/// A container's new version for its node, with what it takes to make the token.
#[derive(Clone, Debug, PartialEq)]
pub struct UpdateOrder {
    pub submission: Arc<Submission>,
    pub container: Grant,
    pub is_am: bool,
    pub container_key: MasterKey,
    pub token_expiry_ms: u64,
}

/// What a heartbeat says only where updates or opportunistic containers are in use.
#[derive(Clone, Debug, Default)]
pub struct ContainerNews {
    /// The containers that have grown since the last heartbeat, and their new sizes.
    pub increased: Vec<(ContainerId, Resource)>,
    pub queue: Option<NodeQueue>,
}
