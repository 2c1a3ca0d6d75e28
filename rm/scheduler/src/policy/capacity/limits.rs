//! The limits on queues, users and AMs.

use ryarn_conf::Resource;

use super::CapacityPolicy;
use crate::policy::Growth;
use crate::{App, Calculator, Ledger, PartitionKey, QueueKey, Refusal, User};

/// How much a queue may hold: its own and all that its parent has left, or its maximum if that is
/// less. As in YARN one of the two is taken whole, so it may pass the other in some type.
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
    calculator.min(&ledger.partitions[partition].total, account.share.maximum, within_parent)
}

/// [`queue_limit`], worked out from the root down.
fn current_limit(ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Resource {
    let parent_room = ledger.queues[queue].parent.map_or(Resource::ZERO, |parent| {
        current_limit(ledger, parent, partition)
            - ledger.queues[parent].accounts[partition].usage.used
    });
    queue_limit(ledger, queue, partition, &parent_room)
}

/// A leaf's [`current_limit`] in the default partition, in whole containers.
fn rounded_limit(ledger: &Ledger, leaf: QueueKey) -> Resource {
    let partition = PartitionKey::DEFAULT;
    let (calculator, queue) = (ledger.calculator, &ledger.queues[leaf]);
    let parent = queue.parent.unwrap_or(QueueKey::ROOT);
    let parent_room = current_limit(ledger, parent, partition)
        - ledger.queues[parent].accounts[partition].usage.used;
    let account = &queue.accounts[partition];
    let [maximum, within_parent] = [account.share.maximum, parent_room + account.usage.used]
        .map(|limit| calculator.round_down(&limit, &ledger.minimum_allocation));
    calculator.min(&ledger.partitions[partition].total, maximum, within_parent)
}

impl CapacityPolicy {
    /// What is left of a queue's limit. It is negative where reservations have used it up, and the
    /// queue is tried all the same, since one of them may be swapped for a container.
    #[inline]
    pub(super) fn room_within_limit(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        partition: PartitionKey,
        parent_room: &Resource,
    ) -> Result<Resource, Refusal> {
        let (calculator, total) = (ledger.calculator, &ledger.partitions[partition].total);
        let account = &ledger.queues[queue].accounts[partition];
        let (usage, maximum) = (&account.usage, &account.share.maximum);
        let looks_on = usage.reserved_containers > 0 && self.settings.reservations_continue_looking;
        let firm = if looks_on { &(usage.used - usage.reserved) } else { &usage.used };
        if calculator.compare(total, firm, maximum).is_ge() {
            return Err(Refusal::QueueMaximum { queue, used: usage.used, maximum: *maximum });
        }
        let limit = queue_limit(ledger, queue, partition, parent_room);
        if calculator.compare(total, firm, &limit).is_ge() {
            return Err(Refusal::ParentFull { queue });
        }
        Ok(calculator.each(|i| limit[i] - usage.used[i]))
    }

    /// Whether it is the factor that sets a user's limit, rather than the other users.
    pub(super) fn is_capped_by_factor(&self, ledger: &Ledger, app: &App, limit: &Resource) -> bool {
        let user = &ledger.users[app.user];
        let partition =
            app.asks.open().next().map_or(PartitionKey::DEFAULT, |(_, ask)| ask.partition);
        self.user_limit(ledger, user, partition, true) != *limit
            || ledger.queues[app.queue].asking_users < 2
    }

    /// The ask's size is not counted, so a user can pass the limit by one container.
    #[inline]
    pub(super) fn check_user_limit(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
        is_loan: bool,
    ) -> Result<(), Refusal> {
        let used = &user.accounts[partition].used;
        if self.is_plainly_within_limit(ledger, user, partition) {
            return Ok(());
        }
        let limit = self.user_limit(ledger, user, partition, is_loan);
        if ledger.calculator.compare(&ledger.partitions[partition].total, used, &limit).is_gt() {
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
        let floor = ledger.calculator.scale(&share.guarantee, f64::from(part) * 0.999);
        user.weight >= 1.0 && ledger.calculator.fits(&user.accounts[partition].used, &floor)
    }

    /// An equal part among the users that ask, no less than the minimum percentage, and no more
    /// than the factor allows.
    #[inline]
    pub(super) fn user_limit(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
        is_loan: bool,
    ) -> Resource {
        let leaf = &ledger.queues[user.queue];
        let weights = (leaf.asking_weight as f64 * User::WEIGHT_UNIT) as f32;
        let used = leaf.accounts[partition].asking_users_used + ledger.minimum_allocation;
        self.limit_from(ledger, user, partition, is_loan, |_| {
            ledger.calculator.divide_up(&used, weights)
        })
    }

    /// The same as it will be: a limit rises with what the leaf holds.
    pub(super) fn grown_user_limit(
        &self,
        ledger: &Ledger,
        user: &User,
        growth: &Growth,
    ) -> Resource {
        let (calculator, leaf) = (ledger.calculator, &ledger.queues[user.queue]);
        let (account, total) =
            (&leaf.accounts[growth.partition], &ledger.partitions[growth.partition].total);
        let (mut weight, mut used) =
            (leaf.asking_weight - growth.absent_weight, account.asking_users_used);
        // A user who asked while none of their attempts was active is not among those who ask.
        if user.asking_apps == 0 {
            weight += user.weight_units();
            used += user.accounts[growth.partition].used;
        }
        let weights = (weight as f64 * User::WEIGHT_UNIT) as f32;
        let grown = |used: Resource| used + growth.amount + ledger.minimum_allocation;
        let least = f64::from(self.rules[user.queue].minimum_user_limit_percent) / 100.0;
        self.limit_from(ledger, user, growth.partition, false, |_| {
            let equal_part = calculator.divide_up(&grown(used), weights);
            calculator.max(total, equal_part, calculator.scale(&grown(account.usage.used), least))
        })
    }

    /// The same among all the leaf's users, whose weights add up to `weights`.
    pub(super) fn limit_among_all(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
        weights: f32,
    ) -> Resource {
        self.limit_from(ledger, user, partition, false, |current| {
            ledger.calculator.divide_up(current, weights)
        })
    }

    /// `equal_part` is given the leaf's current capacity.
    #[inline]
    fn limit_from(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
        is_loan: bool,
        equal_part: impl FnOnce(&Resource) -> Resource,
    ) -> Resource {
        let (calculator, minimum) = (ledger.calculator, &ledger.minimum_allocation);
        let total = &ledger.partitions[partition].total;
        let (leaf, rules) = (&ledger.queues[user.queue], &self.rules[user.queue]);
        let account = &leaf.accounts[partition];
        let capacity = calculator.max(total, account.share.guarantee, *minimum);
        let consumed = match calculator {
            Calculator::Default => calculator.round_up(&account.usage.used, minimum),
            Calculator::Dominant { .. } => {
                calculator.scale_up(total, account.dominant_shares.into(), minimum)
            }
        };
        let is_within = calculator.compare(total, &consumed, &capacity).is_lt();
        let current = if is_within { capacity } else { consumed + *minimum };

        let equal_part = equal_part(&current);
        let percent = calculator.scale(&current, rules.minimum_user_limit_percent.into());
        let least = calculator.each(|i| (percent[i] + 99) / 100);
        let most = match rules.user_limit_factor {
            _ if is_loan => *total,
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

    pub(super) fn user_headroom(
        &self,
        ledger: &Ledger,
        user: &User,
        partition: PartitionKey,
    ) -> Resource {
        let (calculator, total) = (ledger.calculator, &ledger.partitions[partition].total);
        let used_by = |queue| ledger.queues[queue].accounts[partition].usage.used;
        let for_user =
            self.user_limit(ledger, user, partition, false) - user.accounts[partition].used;
        let limit = match partition {
            PartitionKey::DEFAULT => rounded_limit(ledger, user.queue),
            _ => ledger.queues[user.queue].accounts[partition].share.maximum,
        };
        let for_queue = limit - used_by(user.queue);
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
        if ledger.node_count == 0 {
            return Err(Refusal::NoNodes);
        }
        let used = leaf.accounts[partition].am_used;
        // Without this, a queue too small for one AM would never run anything.
        if leaf.active.is_empty() || used.is_zero() {
            return Ok(());
        }
        let limit = self.queue_am_limit(ledger, app.queue, partition);
        if !calculator.fits(&(used + attempt.am_size), &limit) {
            return Err(Refusal::QueueAmLimit { used, limit });
        }
        let used = user.accounts[partition].am_used;
        let limit = self.user_am_limit(ledger, app.queue, user.weight, partition);
        if !calculator.fits(&(used + attempt.am_size), &limit) {
            return Err(Refusal::UserAmLimit { used, limit });
        }
        Ok(())
    }

    /// Follows what the queue could hold now, which on an idle cluster is its maximum.
    pub(super) fn queue_am_limit(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
    ) -> Resource {
        let (calculator, minimum) = (ledger.calculator, &ledger.minimum_allocation);
        let mut usable = ledger.queues[leaf].accounts[partition].share.guarantee;
        if partition == PartitionKey::DEFAULT {
            let limit = rounded_limit(ledger, leaf);
            usable = if calculator.fits(&usable, &limit) { limit } else { usable };
        }
        let percent = self.am_percent(ledger, leaf, partition);
        calculator.scale_up(&usable, percent.into(), minimum)
    }

    pub(super) fn am_percent(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
    ) -> f32 {
        self.rules[leaf]
            .settings
            .label(&ledger.partitions[partition].label)
            .maximum_am_resource_percent
    }

    /// Follows the guarantee, and is no more than the queue's.
    pub(super) fn user_am_limit(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        weight: f32,
        partition: PartitionKey,
    ) -> Resource {
        let (leaf, rules) = (&ledger.queues[key], &self.rules[key]);
        let mut fraction = self.am_percent(ledger, key, partition);
        if let Some(factor) = rules.user_limit_factor {
            let users = (leaf.asking_users + leaf.inactive_users).max(1);
            let part = (rules.minimum_user_limit_percent / 100.0).max(1.0 / users as f32);
            fraction = fraction * (part * weight).min(1.0) * factor;
        }
        let guarantee = &leaf.accounts[partition].share.guarantee;
        let own =
            ledger.calculator.scale_up(guarantee, fraction.into(), &ledger.minimum_allocation);
        let total = &ledger.partitions[partition].total;
        ledger.calculator.min(total, own, self.queue_am_limit(ledger, key, partition))
    }
}
