//! What nodes say and are told about container updates, and about their queues.

use std::sync::Arc;

use ryarn_scheduler::NodeKey;

use crate::apps::grant_of;
use crate::{Cluster, ContainerNews, KeyKind, RunningContainer, UpdateOrder};

impl Cluster {
    /// A node reports an increase once, so this counts even in a heartbeat that is a repeat.
    #[cold]
    pub(super) fn take_container_news(&mut self, node: NodeKey, news: &ContainerNews) {
        for &(id, size) in &news.increased {
            self.scheduler.confirm_update(node, id, size, None);
        }
        if let Some(queue) = news.queue {
            self.scheduler.report_queue(node, queue, self.clock.now.steady_ms);
        }
    }

    /// A node that registers again may have missed a reply, or we one of its heartbeats.
    pub(super) fn compare_versions(&mut self, node: NodeKey, running: &[RunningContainer]) {
        for container in running {
            let version = Some(container.version);
            self.scheduler.confirm_update(node, container.id, container.size, version);
        }
    }

    /// Adds the updates that a node is to hear from us to its next reply.
    #[inline]
    pub(super) fn order_updates(&mut self, node: NodeKey) {
        for key in self.scheduler.take_update_orders(node) {
            let held = &self.scheduler.ledger().containers[key];
            let order = UpdateOrder {
                submission: Arc::clone(&self.apps.sessions[held.app].submission),
                container: grant_of(held, &self.nodes),
                is_am: held.is_am,
                container_key: self.keys.of(KeyKind::Container).current,
                token_expiry_ms: self.token_expiry_ms(),
            };
            self.nodes.table[node].news().updates.push(order);
        }
    }
}
