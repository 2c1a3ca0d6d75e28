//! The limits on queues, users, AMs and applications.

use std::sync::Arc;

use ryarn_conf::{Capacity, Resource};

use super::CapacityPolicy;
use crate::{App, Calculator, Ledger, PartitionKey, QueueKey, Refusal, Rejection, User};

#[inline]
pub(super) fn queue_room(
    ledger: &Ledger,
    queue: QueueKey,
    partition: PartitionKey,
    parent_room: &Resource,
) -> Result<Resource, Refusal> {
    let (calculator, total) = (ledger.calculator, &ledger.partitions[partition].total);
    let account = &ledger.queues[queue].accounts[partition];
    let (used, maximum) = (&account.usage.used, &account.share.maximum);
    if calculator.compare(total, used, maximum).is_ge() {
        return Err(Refusal::QueueMaximum {
            queue,
            used: *used,
            maximum: *maximum,
        });
    }
    let limit = queue_limit(ledger, queue, partition, parent_room);
    if calculator.compare(total, used, &limit).is_ge() {
        return Err(Refusal::ParentFull { queue });
    }
    Ok(calculator.each(|i| limit[i] - used[i]))
}

/// How much a queue may hold: its own and all that its parent has left, up to its maximum.
#[inline]
fn queue_limit(
    ledger: &Ledger,
    queue: QueueKey,
    partition: PartitionKey,
    parent_room: &Resource,
) -> Resource {
    let calculator = ledger.calculator;
    let account = &ledger.queues[queue].accounts[partition];
    if queue == QueueKey::ROOT {
        return account.share.maximum;
    }
    let within_parent = calculator.each(|i| parent_room[i] + account.usage.used[i]);
    let within_parent = calculator.round_down(&within_parent, &ledger.minimum_allocation);
    calculator.min_each(&within_parent, &account.share.maximum)
}

/// [`queue_limit`], worked out from the root down.
fn current_limit(ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Resource {
    let parent_room = ledger.queues[queue]
        .parent
        .map_or(Resource::ZERO, |parent| {
            current_limit(ledger, parent, partition)
                - ledger.queues[parent].accounts[partition].usage.used
        });
    queue_limit(ledger, queue, partition, &parent_room)
}

impl CapacityPolicy {
    /// The ask's size is not counted, so a user can pass the limit by one container.
    #[inline]
    pub(super) fn check_user_limit(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
    ) -> Result<(), Refusal> {
        let used = &user.accounts[partition].used;
        if self.is_plainly_within_limit(ledger, user, partition) {
            return Ok(());
        }
        let limit = self.user_limit(ledger, user, partition);
        if ledger
            .calculator
            .compare(&ledger.partitions[partition].total, used, &limit)
            .is_gt()
        {
            return Err(Refusal::UserLimit { used: *used, limit });
        }
        Ok(())
    }

    /// No limit is lower than this part of the guarantee, and the test needs no division.
    #[inline]
    fn is_plainly_within_limit(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
    ) -> bool {
        let rules = &self.rules[user.queue];
        let share = &ledger.queues[user.queue].accounts[partition].share;
        let part =
            (rules.minimum_user_limit_percent * 0.01).min(rules.user_limit_factor.unwrap_or(0.0));
        // The margin covers the rounding of the exact formula.
        let floor = ledger
            .calculator
            .scale(&share.guarantee, f64::from(part) * 0.999);
        user.weight >= 1.0
            && ledger
                .calculator
                .fits(&user.accounts[partition].used, &floor)
    }

    /// An equal part among the users that ask, no less than the minimum percentage, and no more
    /// than the factor allows.
    #[inline]
    fn user_limit(&self, ledger: &Ledger, user: &User, partition: PartitionKey) -> Resource {
        let (calculator, minimum) = (ledger.calculator, &ledger.minimum_allocation);
        let total = &ledger.partitions[partition].total;
        let (leaf, rules) = (&ledger.queues[user.queue], &self.rules[user.queue]);
        let account = &leaf.accounts[partition];
        let capacity = calculator.max(total, account.share.guarantee, *minimum);
        let consumed = match calculator {
            Calculator::Default => calculator.round_up(&account.usage.used, minimum),
            Calculator::Dominant { types } => {
                let present = (0..types).filter(|&i| total[i] != 0);
                let shares = present.map(|i| account.dominant_used[i] as f64 / total[i] as f64);
                calculator.scale_up(total, shares.sum(), minimum)
            }
        };
        let is_within = calculator.compare(total, &consumed, &capacity).is_lt();
        let current = if is_within {
            capacity
        } else {
            consumed + *minimum
        };

        let weights = (leaf.asking_weight as f64 * User::WEIGHT_UNIT) as f32;
        let equal_part = calculator.divide_up(&(account.asking_users_used + *minimum), weights);
        let percent = calculator.scale(&current, rules.minimum_user_limit_percent.into());
        let least = calculator.each(|i| (percent[i] + 99) / 100);
        let most = match rules.user_limit_factor {
            Some(factor) if !account.share.guarantee.is_zero() => {
                calculator.scale(&capacity, factor.into())
            }
            _ => calculator.round_down(&account.share.maximum, minimum),
        };
        let limit = calculator.min(total, calculator.max(total, equal_part, least), most);
        let limit = calculator.round_up(&limit, minimum);
        if user.weight == 1.0 {
            return limit;
        }
        calculator.round_down(&calculator.scale(&limit, user.weight.into()), minimum)
    }

    pub(super) fn app_headroom(&self, ledger: &Ledger, app: &App) -> Resource {
        let is_wanted = |&partition: &PartitionKey| {
            let usage = &app.accounts[partition].usage;
            usage.containers + usage.pending_containers > 0
        };
        let mut wanted = app.accounts.keys().filter(is_wanted);
        let first = wanted.next().unwrap_or(PartitionKey::DEFAULT);
        let headroom = |partition| self.user_headroom(ledger, &ledger.users[app.user], partition);
        wanted
            .map(headroom)
            .fold(headroom(first), |sum, part| sum + part)
    }

    fn user_headroom(&self, ledger: &Ledger, user: &User, partition: PartitionKey) -> Resource {
        let (calculator, total) = (ledger.calculator, &ledger.partitions[partition].total);
        let used_by = |queue| ledger.queues[queue].accounts[partition].usage.used;
        let for_user = self.user_limit(ledger, user, partition) - user.accounts[partition].used;
        let for_queue = current_limit(ledger, user.queue, partition) - used_by(user.queue);
        let room = calculator.each(|i| for_user[i].min(for_queue[i]).max(0));
        let room = calculator.round_down(&room, &ledger.minimum_allocation);
        let free = *total - used_by(QueueKey::ROOT);
        calculator.min(total, free, room).max_each(Resource::ZERO)
    }

    pub(super) fn check_am_limits(&self, ledger: &Ledger, app: &App) -> Result<(), Refusal> {
        let Some(attempt) = &app.attempt else {
            return Ok(());
        };
        let (calculator, partition) = (ledger.calculator, attempt.am_partition);
        let (leaf, user) = (&ledger.queues[app.queue], &ledger.users[app.user]);
        if ledger.partitions[partition].total.is_zero() {
            return Err(Refusal::NoNodes);
        }
        let used = leaf.accounts[partition].am_used;
        // Without this, a queue too small for one AM would never run anything.
        if leaf.active_attempts == 0 || used.is_zero() {
            return Ok(());
        }
        let limit = self.queue_am_limit(ledger, app.queue, partition);
        if !calculator.fits(&(used + attempt.am_size), &limit) {
            return Err(Refusal::QueueAmLimit { used, limit });
        }
        let used = user.accounts[partition].am_used;
        let own = self.user_am_limit(ledger, user, partition);
        let limit = calculator.min(&ledger.partitions[partition].total, own, limit);
        if !calculator.fits(&(used + attempt.am_size), &limit) {
            return Err(Refusal::UserAmLimit { used, limit });
        }
        Ok(())
    }

    /// Follows what the queue could hold now, which on an idle cluster is its maximum.
    fn queue_am_limit(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource {
        let (calculator, minimum) = (ledger.calculator, &ledger.minimum_allocation);
        let mut usable = ledger.queues[leaf].accounts[partition].share.guarantee;
        if partition == PartitionKey::DEFAULT {
            let limit = calculator.round_down(&current_limit(ledger, leaf, partition), minimum);
            usable = if calculator.fits(&usable, &limit) {
                limit
            } else {
                usable
            };
        }
        let percent = self.rules[leaf].rare.maximum_am_resource_percent;
        calculator.scale_up(&usable, percent.into(), minimum)
    }

    /// Follows the guarantee.
    fn user_am_limit(&self, ledger: &Ledger, user: &User, partition: PartitionKey) -> Resource {
        let (leaf, rules) = (&ledger.queues[user.queue], &self.rules[user.queue]);
        let mut fraction = rules.rare.maximum_am_resource_percent;
        if let Some(factor) = rules.user_limit_factor {
            let users = (leaf.asking_users + leaf.inactive_users).max(1);
            let part = (rules.minimum_user_limit_percent / 100.0).max(1.0 / users as f32);
            fraction = fraction * (part * user.weight).min(1.0) * factor;
        }
        let guarantee = &leaf.accounts[partition].share.guarantee;
        ledger
            .calculator
            .scale_up(guarantee, fraction.into(), &ledger.minimum_allocation)
    }

    pub(super) fn check_application_limits(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        user_apps: u32,
    ) -> Result<(), Rejection> {
        let limit = self.settings.maximum_applications;
        if ledger.queues[QueueKey::ROOT].apps.live >= limit {
            return Err(Rejection::ClusterLimit { limit });
        }
        let queue = || Arc::clone(&ledger.queues[leaf].path);
        let mut limit = self.queue_application_limit(ledger, leaf);
        if ledger.queues[leaf].apps.live >= limit {
            return Err(Rejection::QueueLimit {
                queue: queue(),
                limit,
            });
        }
        let rules = &self.rules[leaf];
        if let Some(factor) = rules.user_limit_factor {
            let part = limit as f32 * (rules.minimum_user_limit_percent / 100.0) * factor;
            limit = limit.min(part as u32);
        }
        if user_apps >= limit {
            return Err(Rejection::UserLimit {
                queue: queue(),
                limit,
            });
        }
        Ok(())
    }

    fn queue_application_limit(&self, ledger: &Ledger, leaf: QueueKey) -> u32 {
        let rules = &self.rules[leaf].rare;
        let global = self.settings.global_queue_max_applications;
        let base = self
            .settings
            .maximum_applications
            .min(global.unwrap_or(u32::MAX));
        let is_absolute = matches!(rules.capacity, Capacity::Absolute(_));
        // An absolute queue's fraction of an empty cluster is not known.
        let is_unscaled = if is_absolute {
            ledger.node_count == 0
        } else {
            global.is_some()
        };
        let shares = ledger.queues[leaf]
            .accounts
            .values()
            .map(|account| &account.share);
        let capacity = shares
            .map(|share| share.absolute_capacity)
            .fold(0.0, f32::max);
        let derived = if is_unscaled {
            base
        } else {
            (base as f32 * capacity) as u32
        };
        rules.maximum_applications.unwrap_or(derived)
    }
}
