//! A queue's limits, for reports.

use ryarn_conf::Resource;

use super::FairPolicy;
use crate::{AmUse, FairLimits, Ledger, PartitionKey, QueueKey};

impl FairPolicy {
    pub(super) fn describe(&self, ledger: &Ledger, key: QueueKey) -> FairLimits {
        let queue = &ledger.queues[key];
        let ams = queue.is_leaf().then(|| AmUse {
            used: queue.accounts[PartitionKey::DEFAULT].am_used,
            limit: self.am_limit(ledger, key, PartitionKey::DEFAULT).unwrap_or_default(),
        });
        FairLimits {
            policy: self.rules[key].policy,
            demand: demand(ledger, key),
            ams: ams.unwrap_or_default(),
        }
    }
}

/// It goes down only where something is wanted.
fn demand(ledger: &Ledger, key: QueueKey) -> Resource {
    let queue = &ledger.queues[key];
    let account = &queue.accounts[PartitionKey::DEFAULT];
    let add = |a: Resource, b| a.zip_with(b, i64::saturating_add);
    let whole = match queue.is_leaf() || account.usage.pending_containers == 0 {
        true => add(account.usage.used, account.usage.pending),
        false => {
            queue.children.iter().map(|&child| demand(ledger, child)).fold(Resource::ZERO, add)
        }
    };
    // Root's maximum is the cluster's size, which is no limit on what is wanted.
    if key == QueueKey::ROOT { whole } else { whole.min_each(account.share.maximum) }
}
