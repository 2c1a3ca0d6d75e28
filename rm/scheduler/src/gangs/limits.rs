//! The limits on queues and users, applied to a gang as a whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_conf::Resource;

use super::Shortage;
use super::request::{Need, Part};
use crate::policy::Growth;
use crate::{App, AppKey, Ledger, PartitionKey, QueueKey, Refusal, Scheduler, User, UserKey};

/// The most that a queue or a user may hold of a partition, and what a gang lacks of that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    pub holder: Holder,
    pub partition: PartitionKey,
    pub most: Resource,
    pub lacking: Resource,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Holder {
    Queue(QueueKey),
    /// With the limit as the policy has it.
    User(UserKey, Resource),
}

impl Limit {
    /// Whether an application's containers count against it.
    pub fn covers(&self, ledger: &Ledger, app: &App) -> bool {
        match self.holder {
            Holder::Queue(queue) => ledger.path_to_root(app.queue).any(|above| above == queue),
            Holder::User(user, _) => app.user == user,
        }
    }

    /// What counts against it now, other than the reservations of the gang that it is for.
    pub fn used(&self, ledger: &Ledger, gang: AppKey) -> Resource {
        let used = match self.holder {
            Holder::Queue(queue) => ledger.queues[queue].accounts[self.partition].usage.used,
            Holder::User(user, _) => ledger.users[user].accounts[self.partition].used,
        };
        let gang = &ledger.apps[gang];
        match ledger.traits.reservations_count_as_use && self.covers(ledger, gang) {
            true => used - gang.accounts[self.partition].usage.reserved,
            false => used,
        }
    }

    /// Whether it has room for what the gang lacks, beside `used`.
    pub fn admits(&self, ledger: &Ledger, used: Resource) -> bool {
        ledger.calculator.fits(&(used + self.lacking), &self.most)
    }
}

impl Scheduler {
    /// The whole partition comes first, since no setting would lift that.
    pub(super) fn limits_on(&self, key: AppKey, need: &Need) -> Vec<Limit> {
        let (ledger, app) = (&self.ledger, &self.ledger.apps[key]);
        let is_promised = self.is_within_pool(key, need);
        let mut limits = Vec::new();
        for part in &need.parts {
            let (partition, total) = (part.partition, ledger.partitions[part.partition].total);
            let limit = |holder, most| Limit { holder, partition, most, lacking: part.amount };
            limits.push(limit(Holder::Queue(QueueKey::ROOT), total));
            if is_promised {
                continue;
            }
            for queue in ledger.path_to_root(app.queue) {
                let maximum = ledger.queues[queue].accounts[partition].share.maximum;
                if !ledger.calculator.fits(&total, &maximum) {
                    limits.push(limit(Holder::Queue(queue), maximum.min_each(total)));
                }
            }
            if let Some(own) = self.user_limit_for(app, part) {
                // As in an offer, the dominant share counts, and one container may pass it.
                let (_, share) = ledger.calculator.dominant(&total, &own);
                let most = ledger.calculator.scale(&total, share).max_each(own) + part.smallest;
                limits.push(limit(Holder::User(app.user, own), most));
            }
        }
        limits
    }

    /// Whether an advance reservation has room for all that a gang lacks.
    pub(super) fn is_within_pool(&self, app: AppKey, need: &Need) -> bool {
        need.parts.iter().all(|part| {
            part.partition == PartitionKey::DEFAULT
                && self.promise_holdup(app, &part.amount) == Some(Refusal::AwaitsReservedRoom)
        })
    }

    /// How a limit with `used` keeps a gang out.
    pub(super) fn shortage_of(&self, app: AppKey, limit: &Limit, used: Resource) -> Shortage {
        let (ledger, &Limit { partition, most, lacking, .. }) = (&self.ledger, limit);
        let setting = |refusal| self.policy.setting_behind(ledger, &ledger.apps[app], &refusal);
        match limit.holder {
            Holder::Queue(QueueKey::ROOT) if most == ledger.partitions[partition].total => {
                let label = Arc::clone(&ledger.partitions[partition].label);
                Shortage::Partition { label, lacking, used, total: most }
            }
            Holder::Queue(queue) => Shortage::Queue {
                path: Arc::clone(&ledger.queues[queue].path),
                lacking,
                used,
                maximum: most,
                setting: setting(Refusal::QueueMaximum { queue, used, maximum: most }),
            },
            Holder::User(_, limit) => {
                let setting = setting(Refusal::UserLimit { used, limit });
                Shortage::User { lacking, used, limit, setting }
            }
        }
    }

    /// Users who ask only for gangs, or for applications that may not start yet, do not lower a
    /// gang's limit: they take nothing, and may be waiting for it to end.
    fn user_limit_for(&self, app: &App, part: &Part) -> Option<Resource> {
        let (ledger, leaf) = (&self.ledger, &self.ledger.queues[app.queue]);
        let mut absent_weight = 0;
        if leaf.asking_users > u32::from(ledger.users[app.user].asking_apps > 0) {
            let others = leaf.active.iter().filter(|&&(_, key)| !self.gangs.is_waiting(key));
            let takers = others.map(|&(_, key)| &ledger.apps[key]).filter(|it| it.is_asking);
            let present: BTreeSet<_> = takers.map(|it| it.user).chain([app.user]).collect();
            let absent = leaf.users.values().filter(|user| !present.contains(user));
            let absent = absent.map(|&user| &ledger.users[user]).filter(|it| it.asking_apps > 0);
            absent_weight = absent.map(User::weight_units).sum();
        }
        let growth = Growth { partition: part.partition, amount: part.amount, absent_weight };
        self.policy.user_limit_after(ledger, app.user, &growth)
    }
}
