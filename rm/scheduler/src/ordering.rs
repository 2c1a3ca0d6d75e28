//! Keeps applications, users and queues in their orders as the ledger changes.
//!
//! Only those with demand are in an order, so an offer never visits the others.

use crate::{AppKey, PartitionKey, QueueKey, Scheduler, UserKey};

impl Scheduler {
    /// Follows any change to what an application holds or wants. This also puts back the queues
    /// above it that were found blocked, since the change may have freed them.
    #[inline]
    pub(crate) fn reorder(&mut self, app: AppKey) {
        self.reorder_in_leaf(app);
        self.reorder_queues(self.ledger.apps[app].queue);
    }

    #[inline]
    pub(crate) fn reorder_in_leaf(&mut self, key: AppKey) {
        let app = &self.ledger.apps[key];
        let (user, was_seated) = (app.user, app.is_seated);
        let mut is_seated = false;
        for partition in app.accounts.keys() {
            let has_demand = self.seat_app(key, partition);
            if has_demand || was_seated {
                self.seat_user(user, partition);
            }
            is_seated |= has_demand;
        }
        let app = &mut self.ledger.apps[key];
        app.is_seated = is_seated;
        if app.is_asking && !is_seated && app.asks.is_met() {
            self.ledger.set_asking(key, false);
        }
    }

    /// Counts an application as asking, if its user has an active attempt.
    #[inline]
    pub(crate) fn start_asking(&mut self, key: AppKey) {
        let app = &self.ledger.apps[key];
        if !app.is_asking && self.ledger.users[app.user].active_attempts > 0 {
            self.ledger.set_asking(key, true);
        }
    }

    /// Ranks `leaf` and the queues above it.
    #[inline]
    pub(crate) fn reorder_queues(&mut self, leaf: QueueKey) {
        self.policy.leaf_changed(&self.ledger, leaf);
        for partition in self.ledger.partitions.keys() {
            let mut next = Some(leaf);
            while let Some(queue) = next {
                next = self.seat_queue(queue, partition);
            }
            self.ledger.partitions[partition].smallest_wanted = None;
        }
    }

    pub(crate) fn reseat_subtree(&mut self, queue: QueueKey, partition: PartitionKey) {
        for index in 0..self.ledger.queues[queue].children.len() {
            self.reseat_subtree(self.ledger.queues[queue].children[index], partition);
        }
        self.seat_queue(queue, partition);
    }

    /// Ranks an application among its user's, and says whether it has demand.
    #[inline]
    pub(crate) fn seat_app(&mut self, key: AppKey, partition: PartitionKey) -> bool {
        let app = &mut self.ledger.apps[key];
        let has_demand = app.accounts[partition].usage.pending_containers > 0 && app.takes_offers();
        let rank = has_demand.then(|| self.policy.app_rank(app, &self.ledger.size));
        let order = &mut self.ledger.users[app.user].accounts[partition].order;
        let seat = &mut app.accounts[partition].seat;
        *seat = order.set(*seat, key.0, rank);
        has_demand
    }

    /// Ranks a user in the leaf, as their first application.
    #[inline]
    pub(crate) fn seat_user(&mut self, key: UserKey, partition: PartitionKey) {
        let user = &mut self.ledger.users[key];
        let account = &mut user.accounts[partition];
        let rank = account.order.head().map(|(_, rank)| rank);
        let order = &mut self.ledger.queues[user.queue].accounts[partition].order;
        account.seat = order.set(account.seat, key.0, rank);
    }

    /// Ranks a queue among its siblings, and returns its parent.
    #[inline]
    pub(crate) fn seat_queue(
        &mut self,
        key: QueueKey,
        partition: PartitionKey,
    ) -> Option<QueueKey> {
        let queue = &self.ledger.queues[key];
        let (parent, account) = (queue.parent?, &queue.accounts[partition]);
        let (seat, has_demand) = (account.seat, !account.order.is_empty());
        if !has_demand && seat.is_none() {
            return Some(parent);
        }
        let rank = has_demand.then(|| self.policy.queue_rank(&self.ledger, key, partition));
        let seat = self.ledger.queues[parent].accounts[partition].order.set(seat, key.0, rank);
        self.ledger.queues[key].accounts[partition].seat = seat;
        Some(parent)
    }

    pub(crate) fn unseat_app(&mut self, key: AppKey, partition: PartitionKey) {
        let app = &mut self.ledger.apps[key];
        let seat = app.accounts[partition].seat.take();
        self.ledger.users[app.user].accounts[partition].order.set(seat, key.0, None);
    }

    pub(crate) fn unseat_user(&mut self, key: UserKey, partition: PartitionKey) {
        let user = &mut self.ledger.users[key];
        let seat = user.accounts[partition].seat.take();
        self.ledger.queues[user.queue].accounts[partition].order.set(seat, key.0, None);
    }

    pub(crate) fn unseat_queue(
        &mut self,
        key: QueueKey,
        parent: QueueKey,
        partition: PartitionKey,
    ) {
        let seat = self.ledger.queues[key].accounts[partition].seat.take();
        self.ledger.queues[parent].accounts[partition].order.set(seat, key.0, None);
    }

    /// Checks that everything with demand is in its order, at its present rank, or is blocked.
    pub(crate) fn audit_orders(&self, partition: PartitionKey) -> Result<(), String> {
        let ledger = &self.ledger;
        for (_, app) in ledger.apps.iter() {
            let (account, user) = (&app.accounts[partition], &ledger.users[app.user]);
            let has_demand = account.usage.pending_containers > 0 && app.takes_offers();
            let order = &user.accounts[partition].order;
            let is_right = account.seat.map(|seat| order.rank_of(seat))
                == has_demand.then(|| self.policy.app_rank(app, &ledger.size));
            if !is_right || user.accounts[partition].seat.is_some() == order.is_empty() {
                return Err(format!("{} or its user is out of order", app.id));
            }
        }
        for (key, queue) in ledger.queues.iter() {
            let (account, Some(parent)) = (&queue.accounts[partition], queue.parent) else {
                continue;
            };
            let order = &ledger.queues[parent].accounts[partition].order;
            let is_right = match account.seat {
                Some(seat) => order.rank_of(seat) == self.policy.queue_rank(ledger, key, partition),
                None => account.order.is_empty() || self.is_blocked(key, partition),
            };
            if !is_right {
                return Err(format!("{} is out of order", queue.path));
            }
        }
        Ok(())
    }

    /// Whether a queue can take nothing, whatever the other queues do.
    fn is_blocked(&self, key: QueueKey, partition: PartitionKey) -> bool {
        let (ledger, queue) = (&self.ledger, &self.ledger.queues[key]);
        let total = &ledger.partitions[partition].total;
        let user_is_blocked = |&user| {
            ledger.users[user].accounts[partition].order.is_empty()
                || self.policy.check_user(ledger, user, partition, false).is_err()
        };
        self.policy.queue_room(ledger, key, partition, total).is_err()
            || queue.is_leaf() && queue.users.values().all(user_is_blocked)
    }
}
