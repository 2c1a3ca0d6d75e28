//! Queues coming and going, and their shares following the cluster.

use crate::{QueueKey, QueueSettings, Scheduler};

impl Scheduler {
    /// Adds a queue, and those below it, under a parent queue. Gives `None` if `parent` is a leaf
    /// or the path is taken.
    pub fn add_queue(&mut self, parent: QueueKey, queue: &QueueSettings) -> Option<QueueKey> {
        if self.ledger.queues.get(parent)?.is_leaf() || self.ledger.find_queue(&queue.path).is_ok()
        {
            return None;
        }
        self.shares_are_stale = true;
        Some(self.policy.add_queue(&mut self.ledger, Some(parent), queue))
    }

    /// Removes a leaf, unless it has applications or is its parent's last child. Says whether it did.
    pub fn remove_queue(&mut self, key: QueueKey) -> bool {
        let is_removable = self.ledger.queues.get(key).is_some_and(|queue| {
            let has_sibling = |parent| self.ledger.queues[parent].children.len() > 1;
            queue.is_leaf() && queue.apps.live == 0 && queue.parent.is_some_and(has_sibling)
        });
        if is_removable {
            self.ledger.remove_queue(key);
            self.shares_are_stale = true;
        }
        is_removable
    }

    /// Brings shares, orders and activations up to date with the nodes and queues.
    #[inline]
    pub(crate) fn settle(&mut self) {
        if self.shares_are_stale {
            self.recompute_shares();
        }
    }

    #[cold]
    fn recompute_shares(&mut self) {
        self.shares_are_stale = false;
        self.largest_node = self.ledger.largest_node();
        self.ledger.recount_dominant_use();
        self.policy.compute_shares(&mut self.ledger);
        for partition in self.ledger.partitions.keys() {
            self.ledger.partitions[partition].smallest_wanted = None;
            self.reseat_subtree(QueueKey::ROOT, partition);
        }
        for queue in self.ledger.queues.keys() {
            self.activate_waiting(queue);
        }
    }
}
