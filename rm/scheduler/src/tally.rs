//! What the scheduler counts for monitoring. No decision reads it.

use std::collections::BTreeSet;

use crate::{AppKey, Key, Ledger, NodeKey};

/// How many waits there were of each length.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    /// Bucket `i` has those over half of 2^i ms, and up to that. The last has all longer ones too.
    pub buckets: [u64; 24],
    pub total_ms: u64,
}

impl Waits {
    /// Counts one more.
    #[inline]
    pub fn record(&mut self, ms: u64) {
        let bucket = (u64::BITS - ms.saturating_sub(1).leading_zeros()) as usize;
        self.buckets[bucket.min(self.buckets.len() - 1)] += 1;
        self.total_ms = self.total_ms.wrapping_add(ms);
    }

    /// How many there were.
    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }
}

impl Ledger {
    /// The first `most` nodes from row `from` on that a reservation or a claim holds.
    pub fn held_nodes(&self, from: usize, most: usize) -> impl Iterator<Item = NodeKey> {
        let from = NodeKey::from_index(from);
        let reserved = self.reserved_nodes.range(from..).take(most).copied();
        let claimed = self.claims.values().map(|claim| claim.node).filter(|&node| node >= from);
        reserved.chain(claimed).collect::<BTreeSet<_>>().into_iter().take(most)
    }

    /// Whether an application counts among its user's asking ones.
    pub fn is_asking(&self, app: AppKey) -> bool {
        self.apps[app].is_asking
    }

    /// Counts the containers of an application that has changed its queue.
    pub(crate) fn count_moved(&mut self, app: AppKey) {
        for partition in self.partitions.keys() {
            let containers = self.apps[app].accounts[partition].usage.containers;
            let leaf = self.apps[app].queue;
            self.update_path(leaf, |queue| queue.accounts[partition].arrivals += containers);
        }
    }

    #[cold]
    pub(crate) fn count_preemption(&mut self, app: AppKey) {
        self.update_path(self.apps[app].queue, |queue| queue.preempted_containers += 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_goes_to_the_first_bucket_that_it_fits() {
        for (ms, bucket) in [(0, 0), (1, 0), (2, 1), (3, 2), (4, 2), (1025, 11), (u64::MAX, 23)] {
            let mut waits = Waits::default();
            waits.record(ms);
            assert_eq!((waits.buckets[bucket], waits.count(), waits.total_ms), (1, 1, ms));
        }
    }
}
