//! The accounts of containers that change their size or type, and of opportunistic ones.

use ryarn_conf::Resource;

use super::{Container, ExecutionType, Ledger};
use crate::{ContainerKey, NodeKey};

impl Ledger {
    /// Gives a container another size. Room that it gives up stays taken: see [`Node::free`].
    ///
    /// [`Node::free`]: super::Node::free
    pub(crate) fn resize_container(&mut self, key: ContainerKey, size: Resource, steady_ms: u64) {
        let change = size - std::mem::replace(&mut self.containers[key].size, size);
        let Container { app, node, partition, .. } = self.containers[key];
        self.apps[app].add_resource_ms(&change, -(steady_ms as i64));
        if self.containers[key].is_opportunistic() {
            return self.count_opportunistic(app, node, &change, 0);
        }
        self.change_use(node, change);
        self.update_usage(app, partition, 0, |usage| usage.used += change);
        self.update_user(self.apps[app].user, partition, &change);
    }

    /// Moves an opportunistic container into the accounts of its node, user and queues.
    pub(crate) fn promote_container(&mut self, key: ContainerKey) {
        self.containers[key].execution_type = ExecutionType::Guaranteed;
        let Container { app, node, partition, size, .. } = self.containers[key];
        self.count_opportunistic(app, node, &size.times(-1), -1);
        self.change_use(node, size);
        self.charge(app, partition, &size);
    }

    /// Takes a guaranteed one out of them.
    pub(crate) fn demote_container(&mut self, key: ContainerKey) {
        self.containers[key].execution_type = ExecutionType::Opportunistic;
        let Container { app, node, partition, size, .. } = self.containers[key];
        self.count_opportunistic(app, node, &size, 1);
        self.change_use(node, size.times(-1));
        self.credit(app, partition, &size);
    }

    /// Enters a container under its node and application, but in no usage.
    #[cold]
    pub(super) fn add_opportunistic(
        &mut self,
        container: Container,
        steady_ms: u64,
    ) -> ContainerKey {
        let Container { id, app, node, size, .. } = container;
        let key = self.containers.add(container);
        self.nodes[node].containers.insert(id, key);
        self.apps[app].containers.insert(id, key);
        self.apps[app].add_resource_ms(&size, -(steady_ms as i64));
        self.count_opportunistic(app, node, &size, 1);
        key
    }

    #[cold]
    pub(super) fn remove_opportunistic(&mut self, key: ContainerKey, steady_ms: u64) -> Container {
        let container = self.containers.remove(key);
        let Container { id, app, node, size, .. } = container;
        self.nodes[node].containers.remove(id, key);
        self.apps[app].containers.remove(id, key);
        self.apps[app].add_resource_ms(&size, steady_ms as i64);
        self.count_opportunistic(app, node, &size.times(-1), -1);
        container
    }

    fn change_use(&mut self, key: NodeKey, change: Resource) {
        let node = &mut self.nodes[key];
        node.used += change;
        node.free -= change.max_each(Resource::ZERO);
        self.file_node(key);
    }
}
