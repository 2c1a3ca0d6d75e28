//! The one ledger. Every report, limit and headroom derives from it.

mod app;
mod audit;
mod changes;
mod container;
mod demand;
mod idle;
mod node;
mod nodes;
mod partition;
mod queue;
mod queues;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_conf::{Resource, Settings};

pub use self::app::App;
pub(crate) use self::app::{Attempt, Stage};
pub use self::container::{Container, ContainerState, ExecutionType};
pub use self::node::{Node, Reservation};
pub use self::partition::{Partition, PerPartition};
pub use self::queue::{AppCounts, Queue, Share, User};
pub use self::queues::QueueRules;
pub use self::usage::Usage;
use crate::asks::Demand;
use crate::constraints::Constraints;
use crate::policy::Traits;
use crate::preemption::{Claim, ClaimId};
use crate::promises::Promises;
use crate::{
    AppKey, Calculator, ContainerId, ContainerKey, NodeKey, PartitionKey, QueueKey, Table, UserKey,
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
    pub(crate) claims: BTreeMap<ClaimId, Claim>,
    pub(crate) reserved_nodes: BTreeSet<NodeKey>,
    /// From each container's ask to its grant.
    pub grant_waits: crate::Waits,
    pub(crate) promises: Promises,
    pub(crate) updates: crate::updates::Updates,
    pub(crate) opportunistic: crate::opportunistic::Opportunistic,
    pub(crate) constraints: Constraints,
    pub node_count: u32,
    /// All partitions together, as of the last time that the shares were computed.
    pub size: Resource,
    pub traits: Traits,
    /// Higher application priorities are cut to this.
    pub(crate) highest_priority: i32,
    /// The attempts that the limits on running applications hold back, earliest first.
    pub(crate) held: BTreeSet<(u64, AppKey)>,
    /// The attempts that count against those limits, for each user in all queues together.
    pub(crate) runnable_by_user: BTreeMap<Arc<str>, u32>,
    /// Goes up when a queue is added or removed.
    pub(crate) queue_changes: u64,
    queue_paths: BTreeMap<Arc<str>, QueueKey>,
    /// A short name can stand for several queues.
    short_names: BTreeMap<Arc<str>, Vec<QueueKey>>,
    /// By node name. Several NodeManagers can share a host.
    pub(crate) hosts: BTreeMap<Arc<str>, Vec<NodeKey>>,
    racks: BTreeMap<Arc<str>, Vec<NodeKey>>,
}

impl Ledger {
    pub(crate) fn new(traits: Traits, settings: &Settings) -> Self {
        let mut partitions = PerPartition::<Partition>::default();
        partitions[PartitionKey::DEFAULT].exists = true;
        Self {
            calculator: traits.calculator,
            minimum_allocation: settings.scheduler.minimum_allocation,
            partitions,
            queues: Table::default(),
            users: Table::default(),
            apps: Table::default(),
            nodes: Table::default(),
            containers: Table::default(),
            claims: BTreeMap::new(),
            reserved_nodes: BTreeSet::new(),
            grant_waits: Default::default(),
            promises: Promises::default(),
            updates: Default::default(),
            opportunistic: Default::default(),
            constraints: Constraints::new(settings),
            node_count: 0,
            size: Resource::ZERO,
            traits,
            highest_priority: settings.applications.cluster_max_priority,
            held: BTreeSet::new(),
            runnable_by_user: BTreeMap::new(),
            queue_changes: 0,
            queue_paths: BTreeMap::new(),
            short_names: BTreeMap::new(),
            hosts: BTreeMap::new(),
            racks: BTreeMap::new(),
        }
    }

    /// A node's reservation, if it has one.
    pub fn reservation_on(&self, node: NodeKey) -> Option<&Reservation> {
        self.nodes[node].reservation.as_deref()
    }

    /// How many live applications a user has in a leaf.
    pub(crate) fn live_apps_of(&self, user: &str, leaf: QueueKey) -> u32 {
        self.queues[leaf].users.get(user).map_or(0, |&user| self.users[user].live_apps)
    }

    /// Adds an application, with all that it holds and wants, to its user and queues (`sign` 1),
    /// or takes it away (-1).
    pub(crate) fn count_app(&mut self, key: AppKey, sign: i32) {
        let (user, leaf, is_running) =
            (self.apps[key].user, self.apps[key].queue, self.apps[key].granted() > 0);
        self.users[user].live_apps = self.users[user].live_apps.wrapping_add_signed(sign);
        self.count_apps(leaf, |counts| {
            counts.live = counts.live.wrapping_add_signed(sign);
            counts.running = counts.running.wrapping_add_signed(sign * i32::from(is_running));
        });
        for partition in self.partitions.keys() {
            let (usage, sign) = (self.usage_in_queue(&self.apps[key], partition), i64::from(sign));
            self.update_path(leaf, |queue| queue.accounts[partition].usage.add(&usage, sign));
            self.update_user(user, partition, &usage.used.times(sign));
            self.users[user].accounts[partition].reservations +=
                usage.reserved_containers as i64 * sign;
        }
    }

    /// An application's usage, as its queues count it.
    fn usage_in_queue(&self, app: &App, partition: PartitionKey) -> Usage {
        let mut usage = app.accounts[partition].usage.clone();
        if self.traits.reservations_count_as_use {
            usage.used += usage.reserved;
        }
        usage
    }

    /// One of an application's live containers.
    pub fn container_of(&self, app: AppKey, id: ContainerId) -> Option<&Container> {
        let key = self.apps.get(app)?.containers.find(id, &self.containers)?;
        Some(&self.containers[key])
    }

    /// An application's live containers, in id order.
    pub fn containers_of(&self, app: AppKey) -> impl Iterator<Item = &Container> {
        let keys = self.apps.get(app).map(|app| app.containers.in_order(&self.containers));
        keys.into_iter().flatten().map(|key| &self.containers[key])
    }

    /// Enters a container under its node, application, user and queues, in place of the demand that
    /// it has `met`.
    #[inline]
    pub(crate) fn add_container(
        &mut self,
        container: Container,
        met: Option<&Demand>,
        steady_ms: u64,
    ) -> ContainerKey {
        if let Some(wishes) = &container.wishes {
            self.constraints.counts.add(wishes, &self.nodes[container.node], 1);
        }
        if container.is_opportunistic() {
            return self.add_opportunistic(container, steady_ms);
        }
        let Container { id, app, node, partition, size, .. } = container;
        let key = self.containers.add(container);
        let holder = &mut self.nodes[node];
        holder.containers.insert(id, key);
        holder.used += size;
        holder.free -= size;
        self.file_node(node);
        self.apps[app].containers.insert(id, key);
        self.apps[app].add_resource_ms(&size, -(steady_ms as i64));
        // A container on loan meets a demand in another partition than its own.
        let (met, on_loan) = (
            met.filter(|met| met.partition == partition),
            met.filter(|met| met.partition != partition),
        );
        on_loan.inspect(|met| self.add_demand(app, met, -1));
        let (amount, count) = met.map_or((Resource::ZERO, 0), |met| (met.amount(-1), -1));
        self.update_usage(app, partition, 1, |usage| {
            usage.charge(&size);
            usage.add_pending(&amount, count);
        });
        self.update_user(self.apps[app].user, partition, &size);
        key
    }

    /// Takes a container out. Its room on the node stays taken: see [`Node::free`].
    #[inline]
    pub(crate) fn remove_container(&mut self, key: ContainerKey, steady_ms: u64) -> Container {
        if let Container { wishes: Some(wishes), node, .. } = &self.containers[key] {
            self.constraints.counts.add(wishes, &self.nodes[*node], -1);
        }
        if self.containers[key].is_opportunistic() {
            return self.remove_opportunistic(key, steady_ms);
        }
        let container = self.containers.remove(key);
        let Container { id, app, node, partition, ref size, .. } = container;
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
        self.update_usage(app, partition, 1, |usage| usage.charge(size));
        self.update_user(self.apps[app].user, partition, size);
    }

    #[inline]
    pub(crate) fn credit(&mut self, app: AppKey, partition: PartitionKey, size: &Resource) {
        self.update_usage(app, partition, 0, |usage| usage.credit(size));
        self.update_user(self.apps[app].user, partition, &(Resource::ZERO - *size));
    }

    /// Adds a demand to what is pending (`sign` 1), or takes it away (-1).
    #[inline]
    pub(crate) fn add_demand(&mut self, app: AppKey, demand: &Demand, sign: i64) {
        self.apps[app].accounts[demand.partition].was_asked_for |= demand.count > 0;
        let containers = i64::from(demand.count) * sign;
        let amount = demand.amount(containers);
        self.update_usage(app, demand.partition, 0, |usage| usage.add_pending(&amount, containers));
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

    /// Dominant shares depend on the partitions' sizes, so a change of size needs this.
    pub(crate) fn recount_dominant_use(&mut self) {
        for partition in
            self.partitions.keys().filter(|_| self.traits.tracks_dominant_use).collect::<Vec<_>>()
        {
            self.queues
                .keys()
                .into_iter()
                .for_each(|queue| self.sum_dominant_shares(queue, partition));
        }
    }

    fn sum_dominant_shares(&mut self, leaf: QueueKey, partition: PartitionKey) {
        let (leaf, total) = (&mut self.queues[leaf], &self.partitions[partition].total);
        let mut sum = 0.0;
        for &user in leaf.users.values() {
            let account = &mut self.users[user].accounts[partition];
            account.dominant_share = self.calculator.ratio(&account.used, total);
            sum += account.dominant_share;
        }
        leaf.accounts[partition].dominant_shares = sum;
    }

    /// `arrivals` are the containers that come with the change. They are counted in the same walk.
    #[inline]
    fn update_usage(
        &mut self,
        app: AppKey,
        partition: PartitionKey,
        arrivals: u64,
        change: impl Fn(&mut Usage),
    ) {
        let app = &mut self.apps[app];
        change(&mut app.accounts[partition].usage);
        let leaf = app.queue;
        self.update_path(leaf, |queue| {
            let account = &mut queue.accounts[partition];
            change(&mut account.usage);
            account.arrivals += arrivals;
        });
    }

    #[inline]
    pub(crate) fn update_path(&mut self, queue: QueueKey, change: impl Fn(&mut Queue)) {
        let mut next = Some(queue);
        while let Some(key) = next {
            let queue = &mut self.queues[key];
            change(queue);
            next = queue.parent;
        }
    }

    #[inline]
    pub(crate) fn update_user(&mut self, key: UserKey, partition: PartitionKey, change: &Resource) {
        let user = &mut self.users[key];
        let (leaf, own) = (user.queue, &mut user.accounts[partition]);
        let account = &mut self.queues[leaf].accounts[partition];
        own.used += *change;
        if user.asking_apps > 0 {
            account.asking_users_used += *change;
        }
        if self.traits.tracks_dominant_use {
            let share = self.calculator.ratio(&own.used, &self.partitions[partition].total);
            account.dominant_shares += share - std::mem::replace(&mut own.dominant_share, share);
            account.share_changes = account.share_changes.wrapping_add(1);
            // Rounding errors must not pile up for years.
            if account.share_changes == 0 {
                self.sum_dominant_shares(leaf, partition);
            }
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
