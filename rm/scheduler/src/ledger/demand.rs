//! Who holds and wants what in a leaf, for the work that is not done at every offer.

use ryarn_conf::Resource;

use super::Ledger;
use crate::ranking::Rank;
use crate::{AppKey, PartitionKey, QueueKey, UserKey};

impl Ledger {
    /// A leaf's applications that have demand in a partition, in their order of service.
    pub(crate) fn asking_apps(&self, leaf: QueueKey, partition: PartitionKey) -> Vec<AppKey> {
        let users = self.queues[leaf].accounts[partition].order.members();
        let mut apps: Vec<_> =
            users.flat_map(|(user, _)| self.asking_apps_of(UserKey(user), partition)).collect();
        apps.sort_unstable_by_key(|&(_, rank)| rank);
        apps.into_iter().map(|(app, _)| app).collect()
    }

    /// The same for one user, in no order.
    pub(crate) fn asking_apps_of(
        &self,
        user: UserKey,
        partition: PartitionKey,
    ) -> impl Iterator<Item = (AppKey, Rank)> {
        self.users[user].accounts[partition].order.members().map(|(app, rank)| (AppKey(app), rank))
    }

    /// A leaf's applications that the limits on running applications have let through.
    pub(crate) fn started_apps(&self, leaf: QueueKey) -> impl Iterator<Item = AppKey> {
        let (active, inactive) = (&self.queues[leaf].active, &self.queues[leaf].inactive);
        active.iter().map(|&(_, app)| app).chain(inactive.iter().map(|&(_, app)| app))
    }

    /// What an application asks for, up to the whole partition.
    pub(crate) fn wanted_by(&self, app: AppKey, partition: PartitionKey) -> Resource {
        let pending = self.apps[app].accounts[partition].usage.pending;
        // An absurd ask has wrapped around.
        pending.zip_with(
            self.partitions[partition].total,
            |it, all| if it < 0 { all } else { it.min(all) },
        )
    }

    /// What a user's containers hold, which leaves out their reservations.
    pub(crate) fn granted_to_user(&self, user: UserKey, partition: PartitionKey) -> Resource {
        let account = &self.users[user].accounts[partition];
        if account.reservations == 0 || !self.traits.reservations_count_as_use {
            return account.used;
        }
        let apps = self.asking_apps_of(user, partition);
        account.used - apps.map(|(app, _)| self.apps[app].accounts[partition].usage.reserved).sum()
    }

    /// The two siblings that two queues are in or below; `None` if one is in the other.
    pub(crate) fn sides(&self, one: QueueKey, other: QueueKey) -> Option<[QueueKey; 2]> {
        self.path_to_root(one).find_map(|mine| {
            let parent = self.queues[mine].parent;
            let theirs = self.path_to_root(other).find(|&it| self.queues[it].parent == parent)?;
            (mine != theirs).then_some([mine, theirs])
        })
    }
}
