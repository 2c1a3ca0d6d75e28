//! AMs that make their tasks larger and smaller again, and the nodes that follow.

use ryarn_cluster::{Allocation, Grant, Resource, UpdateKind, UpdateRequest};

use super::network::Peer;
use super::{Step, World};

const INCREASE: Resource = Resource::new(1024, 0);

/// An increase on its way from an AM to its node.
pub(super) struct Increase {
    pub node: usize,
    pub grant: Grant,
    pub token_expiry_ms: u64,
}

impl World<'_> {
    /// Some tasks are to grow, from the AM's next call on.
    pub(super) fn plan_increase(&mut self, master: usize, grant: &Grant) {
        if self.scenario.jobs[self.masters[master].job].resizes && self.rng.u8(..3) == 0 {
            let request = request(grant, UpdateKind::Increase, grant.size + INCREASE);
            self.masters[master].updates.push(request);
        }
    }

    /// Carries increases to their nodes. Some are to be undone.
    pub(super) fn take_updates(&mut self, master: usize, allocation: &Allocation) {
        let updated = allocation.updates.iter().flat_map(|answers| &answers.updated);
        for update in updated.filter(|update| update.kind == UpdateKind::Increase) {
            let (grant, node) = (update.container.clone(), self.node_for(&update.container));
            if self.rng.bool() {
                let request = request(&grant, UpdateKind::Decrease, grant.size - INCREASE);
                self.masters[master].updates.push(request);
            }
            // Now and then one is left to be rolled back.
            if let Some(ms) = self.transit_ms(Peer::Node(node)).filter(|_| !self.is_unlucky(0.2)) {
                let token_expiry_ms = allocation.grants.token_expiry_ms;
                self.after(ms, Step::Increase(Box::new(Increase { node, grant, token_expiry_ms })));
            }
        }
    }
}

fn request(grant: &Grant, kind: UpdateKind, size: Resource) -> UpdateRequest {
    let &Grant { id, version, .. } = grant;
    UpdateRequest { id, version, kind, size: Some(size), execution_type: None }
}
