//! The promise of a placement constraint: tasks that shun each other never share a node.

use ryarn_cluster::{Allocate, Ask, ContainerId, SchedulingRequest};

use super::{Auditor, Term, Verdict};

impl Auditor<'_> {
    /// In hindsight, as the limits are checked.
    pub(super) fn check_apart(&self, term: &Term) -> Verdict {
        let kind = |id: &ContainerId| {
            let granted = &self.granted[id];
            Some((id.application(), granted.tags.as_ref()?, granted.node))
        };
        let tagged: Vec<_> = term.held.iter().filter(|(id, _)| kind(id).is_some()).collect();
        for &(id, new) in tagged.iter().filter(|(_, held)| !held.is_adopted) {
            let was_there = tagged.iter().find(|(other, held)| {
                let since_ms = held.since_ms + u64::from(held.is_adopted);
                let overlaps = (since_ms..held.until_ms).contains(&new.since_ms);
                *other != id && overlaps && kind(other) == kind(id)
            });
            if let Some((other, _)) = was_there {
                return Err(format!("{id} is granted beside {other}, which it shuns"));
            }
        }
        Ok(())
    }
}

/// A call whose SchedulingRequests are rows for `*`, which is all that they are to the other checks.
pub(super) fn with_requests_as_asks(call: &Allocate) -> Allocate {
    let row = |&SchedulingRequest { key, size, count, .. }: &SchedulingRequest| Ask {
        key,
        place: None,
        size,
        count: count as u32,
        relax_locality: true,
        label: None,
    };
    let mut call = call.clone();
    call.asks.extend(std::mem::take(&mut call.requests).iter().map(row));
    call
}
