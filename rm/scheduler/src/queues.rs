//! Queues coming and going, and their shares following the cluster.

use ryarn_conf::{Principal, QueueState, Settings};

use crate::{Now, QueueKey, Restart, Scheduler};

/// Whether a queue takes applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueStatus {
    Running,
    /// Stopped, with applications that are still served.
    Draining,
    Stopped,
}

/// What an ACL of a queue allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Submit,
    Administer,
}

impl Scheduler {
    /// Applies new settings to the queues: all of them or, with an error, none. The policy, its
    /// calculator and the minimum allocation stay as they were at the start.
    pub fn refresh(&mut self, settings: &Settings) -> Result<(), String> {
        self.check_fixed_settings(settings)?;
        self.policy.configure(&mut self.ledger, settings)?;
        self.config.maximum_allocation = settings.scheduler.maximum_allocation;
        self.gangs.refresh(&settings.ryarn.gangs);
        self.follow_new_rules();
        Ok(())
    }

    /// Whether the queues in force could become those of `settings`.
    pub fn check_queues(&self, settings: &Settings) -> Result<(), String> {
        self.check_fixed_settings(settings)?;
        self.policy.check_queues(&self.ledger, settings)
    }

    fn check_fixed_settings(&self, settings: &Settings) -> Result<(), String> {
        if settings.scheduler.kind != self.config.kind {
            return Err(
                "yarn.resourcemanager.scheduler.class cannot change without a restart".into()
            );
        }
        if !self.config.maximum_allocation.fits_in(settings.scheduler.maximum_allocation) {
            return Err("the maximum allocation cannot be lowered without a restart".into());
        }
        Ok(())
    }

    /// Later priorities are cut to this.
    pub fn set_highest_priority(&mut self, priority: i32) {
        self.ledger.highest_priority = priority;
    }

    /// Lets the policy do its periodic work.
    pub fn tick(&mut self, now: Now) {
        self.now = now;
        if self.policy.tick(&mut self.ledger, now.steady_ms) {
            self.shares_are_stale = true;
            self.settle();
        }
    }

    /// Whether a queue takes applications.
    pub fn queue_state(&self, key: QueueKey) -> QueueStatus {
        let queue = &self.ledger.queues[key];
        match queue.rules.state {
            QueueState::Running => QueueStatus::Running,
            QueueState::Stopped if queue.apps.live > 0 => QueueStatus::Draining,
            QueueState::Stopped => QueueStatus::Stopped,
        }
    }

    /// Whether the ACL of the queue, or of one above it, gives the user a right.
    pub fn has_right(&self, queue: QueueKey, user: &Principal, right: Right) -> bool {
        let mut rules =
            self.ledger.path_to_root(queue).map(|queue| &self.ledger.queues[queue].rules);
        rules.any(|rules| {
            if right == Right::Submit { &rules.submit_acl } else { &rules.administer_acl }
                .allows(user)
        })
    }

    /// The longest lifetime that a queue allows.
    pub fn maximum_lifetime_s(&self, queue: QueueKey) -> Option<u64> {
        self.ledger.queues[queue].rules.maximum_lifetime_s
    }

    /// Brings shares, orders and activations up to date with the nodes and queues.
    #[inline]
    pub(crate) fn settle(&mut self) {
        while self.shares_are_stale && self.restart != Restart::Restoring {
            self.recompute_shares();
        }
        if !self.stirred_leaves.is_empty() && self.restart != Restart::Restoring {
            self.follow_activity();
        }
    }

    /// A short job in a tree of thousands of queues must not cost a walk through all of them.
    #[cold]
    fn follow_activity(&mut self) {
        for leaf in self.stirred_leaves.drain(..) {
            self.policy.follow_activity(&self.ledger, leaf);
        }
        for partition in self.ledger.partitions.keys() {
            self.ledger.partitions[partition].smallest_wanted = None;
        }
    }

    /// Users' weights, orderings and limits may all have changed.
    fn follow_new_rules(&mut self) {
        self.policy.compute_shares(&mut self.ledger);
        let apps = self.ledger.apps.keys();
        let standings: Vec<_> = apps.iter().map(|&app| self.withdraw(app)).collect();
        apps.iter().zip(standings).for_each(|(&app, standing)| self.enrol(app, &standing));
        self.release_held();
        self.shares_are_stale = true;
        self.settle();
    }

    #[cold]
    fn recompute_shares(&mut self) {
        self.shares_are_stale = false;
        self.stirred_leaves.clear();
        let partitions = || self.ledger.partitions.values();
        self.largest_node = partitions()
            .map(|partition| partition.largest_node())
            .fold(Default::default(), crate::Resource::max_each);
        let size = partitions().map(|partition| partition.total).sum();
        let is_resized = std::mem::replace(&mut self.ledger.size, size) != size;
        self.ledger.recount_dominant_use();
        self.policy.compute_shares(&mut self.ledger);
        if is_resized && self.ledger.traits.shares_follow_activity {
            // Such a policy may also rank applications by their share of the cluster.
            self.ledger.apps.keys().into_iter().for_each(|app| self.reorder_in_leaf(app));
        }
        for partition in self.ledger.partitions.keys() {
            self.ledger.partitions[partition].smallest_wanted = None;
            self.reseat_subtree(QueueKey::ROOT, partition);
        }
        for queue in self.ledger.queues.keys() {
            self.activate_waiting(queue);
        }
    }
}
