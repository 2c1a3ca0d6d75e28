//! The promises about resizing: a container grows only as asked, and into room that its node has.

use ryarn_cluster::{Allocate, Allocation, Heartbeat, RegisterNode, Resource, UpdateKind};

use super::{Auditor, Granted, Verdict};

/// A container's size above the one that it was granted with.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    size: Resource,
    /// From then on it may have been rolled back.
    sure_until_ms: u64,
}

impl Granted {
    /// The least that it can have now.
    pub fn size_at(&self, now_ms: u64) -> Resource {
        self.growth.filter(|it| now_ms < it.sure_until_ms).map_or(self.size, |it| it.size)
    }
}

impl Auditor<'_> {
    /// A decrease may take effect at once, so it comes before the call's grants.
    pub(super) fn note_update_requests(&mut self, call: &Allocate) {
        for request in &call.updates {
            let Some(granted) = self.granted.get_mut(&request.id) else { continue };
            match request.kind {
                UpdateKind::Increase => granted.asked_size = request.size,
                _ => granted.growth = None,
            }
        }
    }

    pub(super) fn check_increases(&mut self, reply: &Allocation) -> Verdict {
        let sure_until_ms = self.now_ms + self.settings().applications.container_expiry_ms;
        let updated = reply.updates.iter().flat_map(|answers| &answers.updated);
        for update in updated.filter(|update| update.kind == UpdateKind::Increase) {
            let (id, size) = (update.container.id, update.container.size);
            let granted =
                self.granted.get_mut(&id).ok_or(format!("{id} grows, but was never granted"))?;
            if granted.asked_size.take().map(|it| it.memory_mb()) != Some(size.memory_mb()) {
                return Err(format!("{id} grows to {size:?}, which was not asked for"));
            }
            granted.growth = Some(Growth { size, sure_until_ms });
            self.tally.increases += 1;
            let node = granted.node;
            self.take_room(node, id)?;
        }
        Ok(())
    }

    /// An increase that its node reports in time stays.
    pub(super) fn note_increases(&mut self, beat: &Heartbeat) {
        for (id, _) in beat.container_news.iter().flat_map(|news| &news.increased) {
            let growth = self.granted.get_mut(id).and_then(|granted| granted.growth.as_mut());
            if let Some(growth) = growth.filter(|it| self.now_ms < it.sure_until_ms) {
                growth.sure_until_ms = u64::MAX;
            }
        }
    }

    /// A new activation knows only the sizes that nodes report.
    pub(super) fn note_reported_sizes(&mut self, call: &RegisterNode, adopts: bool) {
        for container in &call.running {
            let growth = Growth { size: container.size, sure_until_ms: u64::MAX };
            self.granted.entry(container.id).and_modify(|it| it.growth = adopts.then_some(growth));
        }
    }
}
