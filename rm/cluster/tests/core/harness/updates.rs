//! Update requests, opportunistic asks, and nodes with queues.

use super::*;

pub const OPPORTUNISTIC: (&str, &str) =
    ("yarn.resourcemanager.opportunistic-container-allocation.enabled", "true");

/// An increase or a decrease, whichever leads to `gb`.
pub fn resize(container: &Grant, gb: i64) -> UpdateRequest {
    let size = Resource::new(gb * 1024, container.size.vcores());
    let kind =
        if container.size.fits_in(size) { UpdateKind::Increase } else { UpdateKind::Decrease };
    let Grant { id, version, .. } = *container;
    UpdateRequest { id, version, kind, size: Some(size), execution_type: None }
}

/// A promotion or a demotion, whichever changes the container.
pub fn retype(container: &Grant) -> UpdateRequest {
    let (kind, target) = match container.execution_type {
        ExecutionType::Guaranteed => (UpdateKind::Demote, ExecutionType::Opportunistic),
        ExecutionType::Opportunistic => (UpdateKind::Promote, ExecutionType::Guaranteed),
    };
    let Grant { id, version, .. } = *container;
    UpdateRequest { id, version, kind, size: None, execution_type: Some(target) }
}

pub fn updating(updates: impl Into<Vec<UpdateRequest>>) -> Allocate {
    Allocate { updates: updates.into(), ..Allocate::default() }
}

pub fn opportunistically(asks: impl Into<Vec<Ask>>) -> Allocate {
    Allocate { opportunistic: asks.into(), ..Allocate::default() }
}

/// The containers whose new versions a reply brings.
pub fn updated(reply: &Allocation) -> Vec<Grant> {
    let updates = reply.updates.iter().flat_map(|answers| &answers.updated);
    updates.map(|update| update.container.clone()).collect()
}

pub fn faults(reply: &Allocation) -> Vec<UpdateFault> {
    reply.updates.iter().flat_map(|answers| &answers.errors).map(|error| error.fault).collect()
}

/// The same for a reply to a node.
pub fn ordered(orders: &Orders) -> Vec<Grant> {
    let updates = orders.news.iter().flat_map(|news| &news.updates);
    updates.map(|order| order.container.clone()).collect()
}

impl World {
    /// An update that is granted in the same call.
    pub fn update(&mut self, am: &mut Am, request: UpdateRequest) -> Grant {
        let reply = self.allocate(am, updating([request]));
        updated(&reply).pop().unwrap_or_else(|| panic!("not updated: {:?}", reply.updates))
    }

    /// The AM carries an increase to its node, which says so.
    pub fn carry(&mut self, container: &Grant) {
        let host = &container.node.id.host;
        self.node(host).news.increased.push((container.id, container.size));
        self.node(host).versions.insert(container.id, container.clone());
        self.beat(host);
    }

    /// From now on a node reports that `length` of the `capacity` places in its queue are taken.
    pub fn report_queue(&mut self, host: &str, length: u32, capacity: u32) {
        let queue = NodeQueue { length, capacity, wait_ms: Some(0), ..NodeQueue::default() };
        self.node(host).news.queue = Some(queue);
        self.beat(host);
    }
}
