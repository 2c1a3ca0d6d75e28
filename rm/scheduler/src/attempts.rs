//! An attempt's way to asking for containers: past the limits on running applications, and then
//! past those on AMs.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use crate::ledger::{Attempt, PerPartition, Stage};
use crate::policy::fifo_rank;
use crate::{AppKey, QueueKey, Refusal, Restart, Scheduler, User, UserKey};

/// What a withdrawn application needs to be enrolled again.
pub(crate) struct Standing {
    pub user: Arc<str>,
    pub is_asking: bool,
}

impl Scheduler {
    /// Whether the limits on running applications let one more of this user's into its queue.
    pub(crate) fn check_run_limits(&self, key: AppKey) -> Result<(), Refusal> {
        let (ledger, app) = (&self.ledger, &self.ledger.apps[key]);
        let user = &ledger.users[app.user].name;
        let running = ledger.runnable_by_user.get(user).copied().unwrap_or(0);
        if let Some(limit) = self.policy.user_run_limit(user).filter(|&limit| running >= limit) {
            return Err(Refusal::UserRunLimit { limit });
        }
        ledger.path_to_root(app.queue).try_for_each(|key| {
            let queue = &ledger.queues[key];
            let reached =
                queue.rules.max_running_apps.filter(|&limit| queue.runnable_attempts >= limit);
            reached.map_or(Ok(()), |limit| Err(Refusal::QueueRunLimit { queue: key, limit }))
        })
    }

    /// Lets held attempts go on, earliest first, as far as the limits allow.
    pub(crate) fn release_held(&mut self) {
        let mut after = Unbounded;
        while let Some(&(arrival, app)) = self.ledger.held.range((after, Unbounded)).next() {
            after = Excluded((arrival, app));
            self.release_if_allowed(app);
        }
    }

    pub(crate) fn release_if_allowed(&mut self, app: AppKey) {
        // A confined one would keep its place from others for as long as it waits.
        if !self.ledger.apps[app].is_confined && self.check_run_limits(app).is_ok() {
            self.change_attempt(app, |attempt| attempt.stage = Stage::Inactive);
            self.activate_waiting(self.ledger.apps[app].queue);
        }
    }

    /// Lets an attempt start on promised room, whatever the limits on starting say.
    pub(crate) fn activate_promised(&mut self, app: AppKey) {
        if !self.ledger.apps[app].is_active() {
            self.change_attempt(app, |attempt| attempt.stage = Stage::Active);
        }
    }

    /// Lets a leaf's waiting attempts start, as far as the limits on AMs allow.
    pub(crate) fn activate_waiting(&mut self, leaf: QueueKey) {
        if self.restart == Restart::Restoring {
            return;
        }
        let mut after = Unbounded;
        while let Some(&(rank, app)) =
            self.ledger.queues[leaf].inactive.range((after, Unbounded)).next()
        {
            after = Excluded((rank, app));
            match self.policy.check_activation(&self.ledger, app) {
                Ok(()) => {
                    self.change_attempt(app, |attempt| attempt.stage = Stage::Active);
                    self.reorder(app);
                }
                Err(refusal) if self.bars_every_am(&refusal) => return,
                Err(_) => {}
            }
        }
    }

    /// Changes an attempt, and the counts that follow from it.
    pub(crate) fn change_attempt(&mut self, key: AppKey, change: impl FnOnce(&mut Attempt)) {
        let leaf = self.ledger.apps[key].queue;
        let (stirred, was_busy) =
            (self.stirred_leaves.len(), self.ledger.queues[leaf].runnable_attempts > 0);
        self.count_attempt(key, false);
        self.ledger.apps[key].attempt.as_mut().map(change);
        self.count_attempt(key, true);
        // A leaf's only attempt was just taken out and put back, which is no change of activity.
        if was_busy == (self.ledger.queues[leaf].runnable_attempts > 0) {
            self.stirred_leaves.truncate(stirred);
        }
    }

    /// Enters an attempt under its user and queues, by its stage, or takes it out.
    pub(crate) fn count_attempt(&mut self, key: AppKey, enter: bool) {
        let (ledger, sign) = (&mut self.ledger, if enter { 1 } else { -1 });
        let app = &ledger.apps[key];
        let Some(attempt) = &app.attempt else { return };
        if attempt.stage == Stage::Held {
            return set_member(&mut ledger.held, (app.arrival, key), enter);
        }
        let (leaf_key, user) = (app.queue, &mut ledger.users[app.user]);
        let leaf = &mut ledger.queues[leaf_key];
        leaf.inactive_users -= u32::from(user.is_inactive());
        if attempt.stage == Stage::Active {
            let size = attempt.counted_am(&ledger.traits).times(sign.into());
            leaf.accounts[attempt.am_partition].am_used += size;
            user.accounts[attempt.am_partition].am_used += size;
            set_member(&mut leaf.active, (app.arrival, key), enter);
            user.active_attempts = user.active_attempts.wrapping_add_signed(sign);
        } else {
            set_member(&mut leaf.inactive, (fifo_rank(app), key), enter);
            user.inactive_attempts = user.inactive_attempts.wrapping_add_signed(sign);
        }
        leaf.inactive_users += u32::from(user.is_inactive());
        if ledger.traits.shares_follow_activity && leaf.runnable_attempts == u32::from(!enter) {
            self.stirred_leaves.push(leaf_key);
        }
        let running = ledger.runnable_by_user.entry(Arc::clone(&user.name)).or_default();
        *running = running.wrapping_add_signed(sign);
        if *running == 0 {
            ledger.runnable_by_user.remove(&user.name);
        }
        ledger.update_path(leaf_key, |queue| {
            queue.runnable_attempts = queue.runnable_attempts.wrapping_add_signed(sign)
        });
    }

    /// Takes an application out of its queue's and its user's accounts and orders, so that its
    /// queue or priority can change.
    pub(crate) fn withdraw(&mut self, key: AppKey) -> Standing {
        let (user, leaf) = (self.ledger.apps[key].user, self.ledger.apps[key].queue);
        for partition in self.ledger.partitions.keys() {
            self.unseat_app(key, partition);
            self.seat_user(user, partition);
        }
        let is_asking = self.ledger.apps[key].is_asking;
        if is_asking {
            self.ledger.set_asking(key, false);
        }
        self.count_attempt(key, false);
        self.ledger.count_app(key, -1);
        self.reorder_queues(leaf);
        let name = Arc::clone(&self.ledger.users[user].name);
        if self.ledger.users[user].live_apps == 0 {
            self.ledger.users.remove(user);
            self.ledger.queues[leaf].users.remove(&name);
        }
        Standing { user: name, is_asking }
    }

    /// Enters an application that is in no account under its queue and its user.
    pub(crate) fn enrol(&mut self, key: AppKey, standing: &Standing) {
        self.ledger.apps[key].user = self.user_of(self.ledger.apps[key].queue, &standing.user);
        self.ledger.count_app(key, 1);
        self.count_attempt(key, true);
        if standing.is_asking {
            self.ledger.set_asking(key, true);
        }
        self.reorder(key);
    }

    /// Spares a long line of waiting attempts from being tried one by one.
    fn bars_every_am(&self, refusal: &Refusal) -> bool {
        let ledger = &self.ledger;
        match refusal {
            _ if ledger.partitions.keys().count() > 1 => false,
            Refusal::QueueAmLimit { used, limit } => {
                !ledger.calculator.fits(&(*used + ledger.minimum_allocation), limit)
            }
            refusal => *refusal == Refusal::NoNodes,
        }
    }

    fn user_of(&mut self, queue: QueueKey, name: &Arc<str>) -> UserKey {
        if let Some(&user) = self.ledger.queues[queue].users.get(name) {
            return user;
        }
        let user = self.ledger.users.add(User {
            name: Arc::clone(name),
            queue,
            weight: self.policy.user_weight(queue, name),
            accounts: PerPartition::shaped_like(&self.ledger.partitions),
            live_apps: 0,
            asking_apps: 0,
            active_attempts: 0,
            inactive_attempts: 0,
        });
        self.ledger.queues[queue].users.insert(Arc::clone(name), user);
        user
    }
}

fn set_member<T: Ord>(set: &mut std::collections::BTreeSet<T>, member: T, is_in: bool) {
    let changed = if is_in { set.insert(member) } else { set.remove(&member) };
    debug_assert!(changed, "an attempt is counted once");
}
