//! A queue's limits, for reports.

use std::sync::Arc;

use ryarn_conf::Resource;

use super::dynamic::is_v1_leaf;
use super::{CapacityPolicy, order};
use crate::{
    AmUse, CapacityLimits, Ledger, PartitionKey, PartitionLimits, QueueKey, Usage, User, UserLimits,
};

impl CapacityPolicy {
    pub(super) fn describe(&self, ledger: &Ledger, key: QueueKey) -> CapacityLimits {
        let (queue, settings) = (&ledger.queues[key], &self.rules[key].settings);
        let is_shown = |&partition: &PartitionKey| {
            let label = &*ledger.partitions[partition].label;
            partition == PartitionKey::DEFAULT
                || settings.labels.contains_key(label)
                || queue.is_leaf() && settings.accessible_labels.contains(label)
                || queue.accounts[partition].usage != Usage::default()
        };
        let shown: Vec<_> = ledger.partitions.keys().filter(is_shown).collect();
        let partitions: Vec<_> = shown
            .iter()
            .map(|&partition| self.describe_partition(ledger, key, partition))
            .collect();
        let user = |&user| self.describe_user(ledger, &ledger.users[user], &shown);
        let max_applications = self.queue_application_limit(ledger, key);
        CapacityLimits {
            settings: (**settings).clone(),
            templates: self.settings.templates.clone(),
            legacy_queue_mode: self.settings.legacy_queue_mode,
            is_dynamic: queue.rules.is_dynamic,
            is_v1_leaf: is_v1_leaf(ledger, key),
            partitions,
            active_attempts: queue.active.len(),
            inactive_attempts: queue.inactive.len(),
            max_applications,
            max_applications_per_user: self.user_application_limit(key, max_applications),
            users: queue.users.values().map(user).collect(),
        }
    }

    fn describe_partition(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        partition: PartitionKey,
    ) -> PartitionLimits {
        let (queue, total) = (&ledger.queues[key], &ledger.partitions[partition].total);
        let account = &queue.accounts[partition];
        let ams = queue.is_leaf().then(|| AmUse {
            used: account.am_used,
            limit: self.queue_am_limit(ledger, key, partition),
        });
        PartitionLimits {
            label: Arc::clone(&ledger.partitions[partition].label),
            share: account.share.clone(),
            usage: account.usage.clone(),
            used_capacity: order::used_capacity(ledger, key, partition),
            absolute_used_capacity: ledger.calculator.divide(total, &account.usage.used, total),
            user_am_limit: ams
                .map_or(Resource::ZERO, |_| self.user_am_limit(ledger, key, 1.0, partition)),
            ams,
        }
    }

    fn describe_user(&self, ledger: &Ledger, user: &User, shown: &[PartitionKey]) -> UserLimits {
        let partition = |&partition: &PartitionKey| {
            let account = &user.accounts[partition];
            let limit = self.user_am_limit(ledger, user.queue, user.weight, partition);
            (account.used, AmUse { used: account.am_used, limit })
        };
        UserLimits {
            name: Arc::clone(&user.name),
            weight: user.weight,
            is_asking: user.asking_apps > 0,
            active_attempts: user.active_attempts,
            inactive_attempts: user.inactive_attempts,
            limit: self.user_limit(ledger, user, PartitionKey::DEFAULT, false),
            partitions: shown.iter().map(partition).collect(),
        }
    }
}
