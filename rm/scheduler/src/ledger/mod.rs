//! The one ledger. Every report, limit and headroom derives from it.

mod accounts;
mod audit;
mod container;
mod idle;
mod partition;

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_conf::{MAX_RESOURCE_TYPES, Resource};

pub(crate) use self::accounts::Attempt;
pub use self::accounts::{App, AppCounts, Node, Queue, Share, Usage, User};
pub use self::container::{Container, ContainerState, ExecutionType};
pub use self::partition::{Partition, PerPartition};
use crate::asks::Demand;
use crate::table::Key;
use crate::{
    AppKey, Calculator, ContainerId, ContainerKey, NodeKey, PartitionKey, QueueKey, Rejection,
    Table, UserKey,
};

/// Who holds what, and who wants what. Only the scheduler changes it.
#[derive(Debug)]
pub struct Ledger {
    pub calculator: Calculator,
    pub minimum_allocation: Resource,
    pub partitions: PerPartition<Partition>,
    pub queues: Table<QueueKey, Queue>,
    pub users: Table<UserKey, User>,
    pub apps: Table<AppKey, App>,
    pub nodes: Table<NodeKey, Node>,
    pub containers: Table<ContainerKey, Container>,
    pub node_count: u32,
    /// Paths and short names. A short name can stand for several queues.
    queue_names: BTreeMap<Arc<str>, Vec<QueueKey>>,
    /// By node name. Several NodeManagers can share a host.
    pub(crate) node_names: BTreeMap<Arc<str>, Vec<NodeKey>>,
    /// For each type, how many nodes have each amount of it.
    node_sizes: [BTreeMap<i64, u32>; MAX_RESOURCE_TYPES],
}

impl Ledger {
    pub(crate) fn new(calculator: Calculator, minimum_allocation: Resource) -> Self {
        Self {
            calculator,
            minimum_allocation,
            partitions: PerPartition::default(),
            queues: Table::default(),
            users: Table::default(),
            apps: Table::default(),
            nodes: Table::default(),
            containers: Table::default(),
            node_count: 0,
            queue_names: BTreeMap::new(),
            node_names: BTreeMap::new(),
            node_sizes: Default::default(),
        }
    }

    /// The queue with this path, or the only one with this short name.
    pub fn find_queue(&self, name: &str) -> Result<QueueKey, Rejection> {
        match self.queue_names.get(name).map(Vec::as_slice) {
            _ if name == "root" => Ok(QueueKey::ROOT),
            Some(&[queue]) => Ok(queue),
            Some([_, _, ..]) => Err(Rejection::AmbiguousQueue),
            _ => Err(Rejection::UnknownQueue),
        }
    }

    /// `queue`, its parent, and so on up to the root.
    pub fn path_to_root(&self, queue: QueueKey) -> impl Iterator<Item = QueueKey> {
        std::iter::successors(Some(queue), |&queue| self.queues[queue].parent)
    }

    /// One of an application's live containers.
    pub fn container_of(&self, app: AppKey, id: ContainerId) -> Option<&Container> {
        let key = self.apps.get(app)?.containers.find(id, &self.containers)?;
        Some(&self.containers[key])
    }

    /// An application's live containers, in id order.
    pub fn containers_of(&self, app: AppKey) -> impl Iterator<Item = &Container> {
        let keys = self
            .apps
            .get(app)
            .map(|app| app.containers.in_order(&self.containers));
        keys.into_iter().flatten().map(|key| &self.containers[key])
    }

    /// The most that any node has of each type.
    pub(crate) fn largest_node(&self) -> Resource {
        let largest = |i: usize| {
            self.node_sizes[i]
                .last_key_value()
                .map_or(0, |(&size, _)| size)
        };
        Resource(std::array::from_fn(largest))
    }

    pub(crate) fn add_queue(&mut self, mut queue: Queue) -> QueueKey {
        let key = self.queues.next_key();
        queue.accounts = PerPartition::shaped_like(&self.partitions);
        if let Some(parent) = queue.parent {
            self.queues[parent].children.push(key);
            for name in [Arc::clone(&queue.path), queue.name().into()] {
                self.queue_names.entry(name).or_default().push(key);
            }
        }
        self.queues.add(queue)
    }

    /// Removes a leaf that has no applications.
    pub(crate) fn remove_queue(&mut self, key: QueueKey) {
        let queue = self.queues.remove(key);
        if let Some(parent) = queue.parent {
            self.queues[parent].children.retain(|&child| child != key);
        }
        for name in [&queue.path, queue.name()] {
            remove_from(&mut self.queue_names, name, key);
        }
    }

    /// The partition with this label, which is made on first use.
    pub(crate) fn partition_for(&mut self, label: &str) -> PartitionKey {
        let known = self
            .partitions
            .values()
            .position(|partition| *partition.label == *label);
        if let Some(index) = known {
            return PartitionKey::from_index(index);
        }
        let key = PartitionKey::from_index(self.partitions.keys().count());
        self.partitions.extend_to(key);
        self.partitions[key].label = label.into();
        self.queues
            .keys()
            .into_iter()
            .for_each(|q| self.queues[q].accounts.extend_to(key));
        self.users
            .keys()
            .into_iter()
            .for_each(|u| self.users[u].accounts.extend_to(key));
        self.apps
            .keys()
            .into_iter()
            .for_each(|a| self.apps[a].accounts.extend_to(key));
        key
    }

    /// Adds a node's total to its partition.
    pub(crate) fn count_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        self.node_count += 1;
        self.partitions[node.partition].total += node.total;
        self.node_names
            .entry(Arc::clone(&node.name))
            .or_default()
            .push(key);
        for (sizes, amount) in self.node_sizes.iter_mut().zip(node.total.0) {
            *sizes.entry(amount).or_default() += 1;
        }
        self.file_node(key);
    }

    /// Undoes [`count_node`](Self::count_node).
    pub(crate) fn discount_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        self.node_count -= 1;
        let partition = &mut self.partitions[node.partition];
        partition.total -= node.total;
        partition.idle.set(key, None);
        remove_from(&mut self.node_names, &node.name, key);
        for (sizes, amount) in self.node_sizes.iter_mut().zip(node.total.0) {
            let nodes = sizes.entry(amount).or_default();
            *nodes -= 1;
            if *nodes == 0 {
                sizes.remove(&amount);
            }
        }
    }

    /// Files a node among the idle ones of its partition, by how full it now is.
    #[inline]
    pub(crate) fn file_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        let has_room = self.calculator.fits(&self.minimum_allocation, &node.free);
        let used = has_room.then(|| self.calculator.used_fraction(&node.total, &node.free));
        self.partitions[node.partition].idle.set(key, used);
    }

    /// Enters a container under its node, application, user and queues, in place of the demand that
    /// it has `met` in its partition.
    #[inline]
    pub(crate) fn add_container(
        &mut self,
        container: Container,
        met: Option<&Demand>,
        steady_ms: u64,
    ) -> ContainerKey {
        let Container {
            id,
            app,
            node,
            partition,
            size,
            ..
        } = container;
        let key = self.containers.add(container);
        let holder = &mut self.nodes[node];
        holder.containers.insert(id, key);
        holder.used += size;
        holder.free -= size;
        self.file_node(node);
        self.apps[app].containers.insert(id, key);
        self.apps[app].add_resource_ms(&size, -(steady_ms as i64));
        let (amount, count) = met.map_or((Resource::ZERO, 0), |met| (met.amount(-1), -1));
        self.update_usage(app, partition, |usage| {
            usage.charge(&size);
            usage.add_pending(&amount, count);
        });
        self.update_user(self.apps[app].user, partition, &size);
        key
    }

    /// Takes a container out. Its room on the node stays taken: see [`Node::free`].
    #[inline]
    pub(crate) fn remove_container(&mut self, key: ContainerKey, steady_ms: u64) -> Container {
        let container = self.containers.remove(key);
        let Container {
            id,
            app,
            node,
            partition,
            ref size,
            ..
        } = container;
        let holder = &mut self.nodes[node];
        holder.containers.remove(id, key);
        holder.used -= *size;
        self.apps[app].containers.remove(id, key);
        self.apps[app].add_resource_ms(size, steady_ms as i64);
        self.credit(app, partition, size);
        container
    }

    #[inline]
    pub(crate) fn charge(&mut self, app: AppKey, partition: PartitionKey, size: &Resource) {
        self.update_usage(app, partition, |usage| usage.charge(size));
        self.update_user(self.apps[app].user, partition, size);
    }

    #[inline]
    pub(crate) fn credit(&mut self, app: AppKey, partition: PartitionKey, size: &Resource) {
        self.update_usage(app, partition, |usage| usage.credit(size));
        self.update_user(self.apps[app].user, partition, &(Resource::ZERO - *size));
    }

    /// Adds a demand to what is pending (`sign` 1), or takes it away (-1).
    #[inline]
    pub(crate) fn add_demand(&mut self, app: AppKey, demand: &Demand, sign: i64) {
        let containers = i64::from(demand.count) * sign;
        let amount = demand.amount(containers);
        self.update_usage(app, demand.partition, |usage| {
            usage.add_pending(&amount, containers)
        });
    }

    /// Changes the counts of `queue` and of every queue above it.
    pub(crate) fn count_apps(&mut self, queue: QueueKey, change: impl Fn(&mut AppCounts)) {
        self.update_path(queue, |queue| change(&mut queue.apps));
    }

    /// Counts an application among its user's asking ones, or stops counting it.
    pub(crate) fn set_asking(&mut self, app: AppKey, is_asking: bool) {
        let app = &mut self.apps[app];
        app.is_asking = is_asking;
        let user = &mut self.users[app.user];
        let sign = if is_asking { 1 } else { -1 };
        user.asking_apps = user.asking_apps.wrapping_add_signed(sign);
        if user.asking_apps != u32::from(is_asking) {
            return;
        }
        let leaf = &mut self.queues[user.queue];
        leaf.asking_users = leaf.asking_users.wrapping_add_signed(sign);
        leaf.asking_weight += user.weight_units() * i64::from(sign);
        for partition in user.accounts.keys() {
            let used = user.accounts[partition].used;
            leaf.accounts[partition].asking_users_used += used.times(sign.into());
        }
    }

    /// Which type is dominant for a user depends on the partition's size, so a change of size
    /// needs this.
    pub(crate) fn recount_dominant_use(&mut self) {
        if self.calculator == Calculator::Default {
            return;
        }
        for partition in self.partitions.keys() {
            for queue in self.queues.keys() {
                let dominant_used = self.sum_dominant_use(queue, partition);
                self.queues[queue].accounts[partition].dominant_used = dominant_used;
            }
        }
    }

    fn sum_dominant_use(&self, queue: QueueKey, partition: PartitionKey) -> Resource {
        let users = self.queues[queue].users.values();
        let used = users.map(|&user| &self.users[user].accounts[partition].used);
        used.map(|used| self.dominant_part(partition, used)).sum()
    }

    fn dominant_part(&self, partition: PartitionKey, used: &Resource) -> Resource {
        let (index, _) = self
            .calculator
            .dominant(&self.partitions[partition].total, used);
        let mut part = Resource::ZERO;
        part[index] = used[index];
        part
    }

    #[inline]
    fn update_usage(&mut self, app: AppKey, partition: PartitionKey, change: impl Fn(&mut Usage)) {
        let app = &mut self.apps[app];
        change(&mut app.accounts[partition].usage);
        let leaf = app.queue;
        self.update_path(leaf, |queue| change(&mut queue.accounts[partition].usage));
    }

    #[inline]
    fn update_path(&mut self, queue: QueueKey, change: impl Fn(&mut Queue)) {
        let mut next = Some(queue);
        while let Some(key) = next {
            let queue = &mut self.queues[key];
            change(queue);
            next = queue.parent;
        }
    }

    #[inline]
    fn update_user(&mut self, key: UserKey, partition: PartitionKey, change: &Resource) {
        let user = &mut self.users[key];
        let (leaf, before) = (user.queue, user.accounts[partition].used);
        user.accounts[partition].used += *change;
        if user.asking_apps > 0 {
            self.queues[leaf].accounts[partition].asking_users_used += *change;
        }
        if self.calculator != Calculator::Default {
            let after = self.dominant_part(partition, &(before + *change));
            let change = after - self.dominant_part(partition, &before);
            self.queues[leaf].accounts[partition].dominant_used += change;
        }
    }
}

impl App {
    #[inline]
    fn add_resource_ms(&mut self, size: &Resource, ms: i64) {
        let add = |sum: i64, amount: i64| sum.wrapping_add(amount.wrapping_mul(ms));
        self.resource_ms = self.resource_ms.zip_with(*size, add);
    }
}

fn remove_from<K: PartialEq>(names: &mut BTreeMap<Arc<str>, Vec<K>>, name: &str, key: K) {
    if let Some(keys) = names.get_mut(name) {
        keys.retain(|other| *other != key);
        if keys.is_empty() {
            names.remove(name);
        }
    }
}
