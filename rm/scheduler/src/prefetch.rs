//! Asking for memory before it is needed.
//!
//! A large cluster's state does not fit the processor's caches, and ending one container follows a
//! chain of misses: container, application, user, queue. One call names many containers, so each
//! link is fetched for all of them at once, and the waits overlap. Nothing here changes a result.

use std::hint::black_box;

use crate::{AppKey, Container, ContainerId, Ledger, NodeKey, PartitionKey};

/// Looking further ahead would push out what was fetched first.
const MOST_CONTAINERS: usize = 32;

impl Ledger {
    /// For a heartbeat's news.
    #[inline]
    pub(crate) fn prefetch_reported(
        &self,
        node: NodeKey,
        launched: &[ContainerId],
        completed: &[ContainerId],
    ) {
        let on_node = &self.nodes[node].containers;
        let keys = |ids: &[ContainerId], found: &mut dyn FnMut(_)| {
            ids.iter().take(MOST_CONTAINERS).filter_map(|&id| on_node.probably(id)).for_each(found);
        };
        keys(completed, &mut |key| self.containers.prefetch(key));
        keys(launched, &mut |key| self.containers.prefetch(key));
        keys(completed, &mut |key| self.apps.prefetch(self.containers[key].app));
        keys(completed, &mut |key| {
            let Container { app, id, .. } = self.containers[key];
            self.prefetch_accounts(app);
            black_box(self.apps[app].containers.probably(id));
        });
    }

    /// For an AM's releases.
    #[inline]
    pub(crate) fn prefetch_released(&self, app: AppKey, released: &[ContainerId]) {
        let held = &self.apps[app].containers;
        let keys = || released.iter().take(MOST_CONTAINERS).filter_map(|&id| held.probably(id));
        self.prefetch_accounts(app);
        keys().for_each(|key| self.containers.prefetch(key));
        keys().for_each(|key| self.nodes.prefetch(self.containers[key].node));
        for key in keys() {
            let Container { node, id, .. } = self.containers[key];
            black_box(self.nodes[node].containers.probably(id));
        }
    }

    /// For the early offers that `wanted` containers will take.
    #[inline]
    pub(crate) fn prefetch_least_used(&self, partition: PartitionKey, wanted: u64) {
        let count = (wanted as usize).min(MOST_CONTAINERS);
        let nodes = || self.partitions[partition].idle.least_used().take(count);
        nodes().for_each(|node| self.nodes.prefetch(node));
        nodes().for_each(|node| self.nodes[node].containers.touch());
    }

    #[inline]
    fn prefetch_accounts(&self, app: AppKey) {
        self.users.prefetch(self.apps[app].user);
        self.queues.prefetch(self.apps[app].queue);
    }
}
