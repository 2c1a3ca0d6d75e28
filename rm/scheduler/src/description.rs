//! Queues and applications in full, with the limits that the policy has worked out for them.

use std::sync::Arc;

use ryarn_conf::{FairPolicy, QueueSettings, Resource, Templates};

use crate::{
    AppCounts, AppKey, AskKey, PartitionKey, QueueDetails, QueueKey, QueueStatus, Scheduler, Share,
    Usage,
};

/// A queue, without what is below it.
#[derive(Clone, Debug)]
pub struct QueueDescription {
    pub path: Arc<str>,
    pub state: QueueStatus,
    pub is_leaf: bool,
    /// Their paths, and whether each is a leaf.
    pub children: Vec<(Arc<str>, bool)>,
    pub apps: AppCounts,
    /// Of the default partition.
    pub usage: Usage,
    /// The largest container that it would grant now.
    pub maximum_allocation: Resource,
    pub details: QueueDetails,
    pub limits: QueueLimits,
}

/// What a policy holds a queue to.
#[derive(Clone, Debug)]
pub enum QueueLimits {
    Capacity(Box<CapacityLimits>),
    Fair(Box<FairLimits>),
    None,
}

/// A Capacity Scheduler queue's settings, and what follows from them.
#[derive(Clone, Debug)]
pub struct CapacityLimits {
    /// Without its children.
    pub settings: QueueSettings,
    pub templates: Templates,
    pub legacy_queue_mode: bool,
    pub is_dynamic: bool,
    pub is_v1_leaf: bool,
    /// The default one first, then those that it has keys for, names or uses.
    pub partitions: Vec<PartitionLimits>,
    pub active_attempts: usize,
    /// Those that wait for the limits on AMs.
    pub inactive_attempts: usize,
    pub max_applications: u32,
    pub max_applications_per_user: u32,
    pub users: Vec<UserLimits>,
}

/// A Capacity Scheduler queue's part of one partition.
#[derive(Clone, Debug)]
pub struct PartitionLimits {
    pub label: Arc<str>,
    pub share: Share,
    pub usage: Usage,
    /// Its use, as a fraction of its guarantee.
    pub used_capacity: f32,
    /// Its use, as a fraction of the partition.
    pub absolute_used_capacity: f32,
    /// Only a leaf has limits on AMs.
    pub ams: Option<AmUse>,
    /// The same limit for a user of weight 1.
    pub user_am_limit: Resource,
}

/// What AMs hold, and may hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct AmUse {
    pub used: Resource,
    pub limit: Resource,
}

/// A user of a Capacity Scheduler leaf.
#[derive(Clone, Debug)]
pub struct UserLimits {
    pub name: Arc<str>,
    pub weight: f32,
    /// Whether the user limit divides the queue with them.
    pub is_asking: bool,
    pub active_attempts: u32,
    pub inactive_attempts: u32,
    /// In the default partition.
    pub limit: Resource,
    /// What they and their AMs hold, for each of the queue's [`CapacityLimits::partitions`].
    pub partitions: Vec<(Resource, AmUse)>,
}

/// A Fair Scheduler queue, in the default partition.
#[derive(Clone, Debug)]
pub struct FairLimits {
    pub policy: FairPolicy,
    /// What it holds and wants, with each queue's part cut to its maximum.
    pub demand: Resource,
    /// A parent has none, and a leaf without a `maxAMShare` a limit of nothing.
    pub ams: AmUse,
}

/// An application's part of one partition.
#[derive(Clone, Debug)]
pub struct AppPartition {
    pub label: Arc<str>,
    pub usage: Usage,
    /// What it counts against the limits on AMs.
    pub am_size: Resource,
}

/// A row of an application's ask table.
#[derive(Clone, Debug)]
pub struct OpenRequest {
    pub key: AskKey,
    /// A host or a rack; `None` is `*`.
    pub place: Option<Arc<str>>,
    pub size: Resource,
    pub count: u32,
    pub relax_locality: bool,
    pub label: Arc<str>,
    /// If it is a SchedulingRequest.
    pub wishes: Option<Arc<crate::Wishes>>,
}

impl Scheduler {
    /// A queue in full. The shares must be [settled](Self::settled).
    pub fn describe_queue(&self, key: QueueKey, steady_ms: u64) -> QueueDescription {
        let queue = &self.ledger.queues[key];
        let children = queue.children.iter().map(|&child| &self.ledger.queues[child]);
        QueueDescription {
            path: Arc::clone(&queue.path),
            state: self.queue_state(key),
            is_leaf: queue.is_leaf(),
            children: children.map(|child| (Arc::clone(&child.path), child.is_leaf())).collect(),
            apps: queue.apps.clone(),
            usage: queue.accounts[PartitionKey::DEFAULT].usage.clone(),
            maximum_allocation: self.maximum_allocation(Some(key), steady_ms),
            details: self.queue_details(key),
            limits: self.policy.limits(&self.ledger, key),
        }
    }

    /// The default partition, and those that an application uses or has asked for.
    pub fn partitions_of(&self, key: AppKey) -> impl Iterator<Item = AppPartition> {
        let app = &self.ledger.apps[key];
        app.accounts.keys().filter_map(|partition| {
            let account = &app.accounts[partition];
            let is_shown = partition == PartitionKey::DEFAULT
                || account.was_asked_for
                || account.usage.containers > 0;
            let am = app.attempt.as_ref().filter(|attempt| attempt.am_partition == partition);
            is_shown.then(|| AppPartition {
                label: Arc::clone(&self.ledger.partitions[partition].label),
                usage: account.usage.clone(),
                am_size: am.map_or(Resource::ZERO, |attempt| attempt.am_size),
            })
        })
    }

    /// An application's ask table, the keys with demand first. The rows of a key come in no order.
    pub fn requests_of(&self, key: AppKey) -> impl Iterator<Item = OpenRequest> {
        let asks = &self.ledger.apps[key].asks;
        let open = asks.open().map(|(key, ask)| (key, Some(&ask.any), &ask.places, ask.partition));
        let met = asks.leftovers().map(|(key, places)| (key, None, places, PartitionKey::DEFAULT));
        open.chain(met).flat_map(move |(&key, any, places, partition)| {
            let places = places.iter().map(|(place, row)| (Some(place), row));
            let label = &self.ledger.partitions[partition].label;
            any.map(|row| (None, row)).into_iter().chain(places).map(move |(place, row)| {
                OpenRequest {
                    key: self.ledger.key_for_am(key),
                    place: place.cloned(),
                    size: row.size,
                    count: row.count,
                    relax_locality: row.relax_locality,
                    label: Arc::clone(label),
                    wishes: asks.get(key).and_then(|ask| ask.wishes.clone()),
                }
            })
        })
    }

    /// The hosts and racks that an application's AM does not want, in no order.
    pub fn blacklist_of(&self, key: AppKey) -> impl Iterator<Item = &Arc<str>> {
        self.ledger.apps[key].blacklist.iter()
    }

    /// The nodes that an application's AM container avoids.
    pub fn avoided_by_am(&self, key: AppKey) -> &[Arc<str>] {
        self.ledger.apps[key].attempt.as_ref().map_or(&[], |attempt| &attempt.am_avoids)
    }
}
