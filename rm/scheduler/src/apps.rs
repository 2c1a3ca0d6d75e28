//! The application and attempt events, and `allocate`.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use ryarn_conf::{QueueState, Resource};

use crate::asks::{Demand, Row};
use crate::ledger::{Attempt, PerPartition};
use crate::{
    AmRequest, App, AppKey, AppSpec, AskKey, AskUpdate, ContainerState, Decision, EndCause, Ending,
    PartitionKey, QueueKey, Refusal, Rejection, ResourceRequest, Scheduler, User, UserKey,
};

impl Scheduler {
    pub(crate) fn add_app(&mut self, key: AppKey, spec: &AppSpec<'_>) {
        self.settle();
        let queue = match self.admit(spec) {
            Ok(queue) => queue,
            Err(rejection) => {
                return self.decisions.push(Decision::Rejected {
                    app: key,
                    rejection,
                });
            }
        };
        let user = self.user_of(queue, spec.user);
        self.ledger.users[user].live_apps += 1;
        self.ledger.count_apps(queue, |counts| {
            counts.submitted += 1;
            counts.live += 1;
        });
        self.arrivals += 1;
        let app = App {
            id: spec.id,
            queue,
            user,
            priority: spec.priority,
            arrival: self.arrivals,
            accounts: PerPartition::shaped_like(&self.ledger.partitions),
            containers: Default::default(),
            asks: Default::default(),
            attempt: None,
            is_asking: false,
            blacklist: Default::default(),
            resource_ms: Resource::ZERO,
        };
        self.ledger.apps.put(key, app);
    }

    pub(crate) fn remove_app(&mut self, key: AppKey, ending: Ending) {
        self.remove_attempt(key, false);
        let app = self.ledger.apps.take(key);
        self.ledger.count_apps(app.queue, |counts| {
            counts.live -= 1;
            match ending {
                Ending::Finished => counts.completed += 1,
                Ending::Failed => counts.failed += 1,
                Ending::Killed => counts.killed += 1,
            }
        });
        self.ledger.users[app.user].live_apps -= 1;
        if self.ledger.users[app.user].live_apps == 0 {
            let user = self.ledger.users.remove(app.user);
            self.ledger.queues[app.queue].users.remove(&user.name);
        }
    }

    pub(crate) fn add_attempt(&mut self, key: AppKey, number: i32, am: Option<AmRequest<'_>>) {
        self.settle();
        let asks = am.map_or(&[][..], |am| am.asks);
        let any = asks.iter().find(|ask| ask.place.is_none());
        let app = &mut self.ledger.apps[key];
        app.attempt = Some(Attempt {
            number,
            granted: 0,
            is_active: false,
            awaits_am: am.is_some(),
            am_size: any.map_or(self.ledger.minimum_allocation, |ask| ask.size),
            am_partition: any.map_or(PartitionKey::DEFAULT, |ask| ask.partition),
            am_avoids: am.map(|am| am.avoid.to_vec()).unwrap_or_default(),
        });
        let leaf = app.queue;
        self.count_attempt(key, true);
        self.update_asks(key, asks);
        self.activate_waiting(leaf);
        self.offer_early(key, asks);
        self.reorder_queues(leaf);
    }

    pub(crate) fn remove_attempt(&mut self, key: AppKey, keep_containers: bool) {
        for container in self.ledger.apps[key]
            .containers
            .in_order(&self.ledger.containers)
        {
            let held = &self.ledger.containers[container];
            if !keep_containers || held.is_am || held.state != ContainerState::Running {
                self.end_container(container, EndCause::AttemptEnded);
            }
        }
        let app = &mut self.ledger.apps[key];
        if app.attempt.is_none() {
            return;
        }
        if !keep_containers {
            app.blacklist = Default::default();
        }
        let (leaf, was_running) = (app.queue, app.granted() > 0);
        for (_, ask) in std::mem::take(&mut app.asks).open() {
            self.ledger.add_demand(key, &ask.demand(), -1);
        }
        self.ledger
            .count_apps(leaf, |counts| counts.running -= u32::from(was_running));
        self.count_attempt(key, false);
        self.ledger.apps[key].attempt = None;
        self.reorder(key);
        self.settle();
        self.activate_waiting(leaf);
    }

    pub(crate) fn allocate(&mut self, key: AppKey, update: AskUpdate<'_>) {
        self.settle();
        self.ledger.prefetch_released(key, update.releases);
        for &id in update.releases {
            let container = self.ledger.apps[key]
                .containers
                .find(id, &self.ledger.containers);
            if let Some(container) = container {
                self.remove_container(container, EndCause::Released);
            }
        }
        let blacklist = &mut self.ledger.apps[key].blacklist;
        blacklist.extend(update.blacklist_additions.iter().cloned());
        for place in update.blacklist_removals {
            blacklist.remove(place);
        }
        let has_changed = !(update.asks.is_empty() && update.releases.is_empty());
        if has_changed {
            self.update_asks(key, update.asks);
        }
        let decided = self.decisions.len();
        self.offer_early(key, update.asks);
        if has_changed || self.decisions.len() > decided {
            self.reorder_queues(self.ledger.apps[key].queue);
        }
    }

    /// Replaces a key's `*` row. The caller reorders the application.
    pub(crate) fn set_demand(
        &mut self,
        app: AppKey,
        key: AskKey,
        row: Row,
        partition: PartitionKey,
    ) {
        if let Some(before) = self.ledger.apps[app].asks.set_any(key, row, partition) {
            self.ledger.add_demand(app, &before, -1);
        }
        self.ledger.add_demand(
            app,
            &Demand {
                partition,
                size: row.size,
                count: row.count,
            },
            1,
        );
    }

    /// Lets a leaf's waiting attempts start, as far as the limits on AMs allow.
    pub(crate) fn activate_waiting(&mut self, leaf: QueueKey) {
        let mut after = Unbounded;
        while let Some(&(rank, app)) = self.ledger.queues[leaf]
            .inactive
            .range((after, Unbounded))
            .next()
        {
            after = Excluded((rank, app));
            match self.policy.check_activation(&self.ledger, app) {
                Ok(()) => self.activate(app),
                Err(refusal) if self.bars_every_am(&refusal) => return,
                Err(_) => {}
            }
        }
    }

    /// Spares a long line of waiting attempts from being tried one by one.
    fn bars_every_am(&self, refusal: &Refusal) -> bool {
        let ledger = &self.ledger;
        match refusal {
            _ if ledger.partitions.keys().count() > 1 => false,
            Refusal::QueueAmLimit { used, limit } => !ledger
                .calculator
                .fits(&(*used + ledger.minimum_allocation), limit),
            refusal => *refusal == Refusal::NoNodes,
        }
    }

    fn activate(&mut self, key: AppKey) {
        self.count_attempt(key, false);
        if let Some(attempt) = &mut self.ledger.apps[key].attempt {
            attempt.is_active = true;
        }
        self.count_attempt(key, true);
        self.reorder(key);
    }

    /// Enters an attempt under its user and leaf, as active or as waiting, or takes it out.
    fn count_attempt(&mut self, key: AppKey, enter: bool) {
        let app = &self.ledger.apps[key];
        let Some(attempt) = &app.attempt else { return };
        let (leaf, user) = (
            &mut self.ledger.queues[app.queue],
            &mut self.ledger.users[app.user],
        );
        let sign = if enter { 1 } else { -1 };
        leaf.inactive_users -= u32::from(user.is_inactive());
        if attempt.is_active {
            let size = attempt.am_size.times(sign.into());
            leaf.accounts[attempt.am_partition].am_used += size;
            user.accounts[attempt.am_partition].am_used += size;
            leaf.active_attempts = leaf.active_attempts.wrapping_add_signed(sign);
            user.active_attempts = user.active_attempts.wrapping_add_signed(sign);
        } else {
            let turn = (self.policy.activation_rank(app), key);
            let changed = if enter {
                leaf.inactive.insert(turn)
            } else {
                leaf.inactive.remove(&turn)
            };
            debug_assert!(changed, "an attempt waits once");
            user.inactive_attempts = user.inactive_attempts.wrapping_add_signed(sign);
        }
        leaf.inactive_users += u32::from(user.is_inactive());
    }

    /// The caller ranks the queues.
    fn update_asks(&mut self, app: AppKey, asks: &[ResourceRequest]) {
        let row = |ask: &ResourceRequest| Row {
            size: ask.size,
            count: ask.count,
            relax_locality: ask.relax_locality,
        };
        for ask in asks {
            if let Some(place) = &ask.place {
                self.ledger.apps[app]
                    .asks
                    .set_place(ask.key, place, row(ask));
            }
        }
        // `*` rows go last, because a count of 0 deletes the key's other rows too.
        for ask in asks.iter().filter(|ask| ask.place.is_none()) {
            self.set_demand(app, ask.key, row(ask), ask.partition);
        }
        self.reorder_in_leaf(app);
    }

    fn admit(&self, spec: &AppSpec<'_>) -> Result<QueueKey, Rejection> {
        let ledger = &self.ledger;
        let leaf = ledger.find_queue(spec.queue)?;
        if !ledger.queues[leaf].is_leaf() {
            return Err(Rejection::NotALeaf);
        }
        let mut path = ledger.path_to_root(leaf).map(|queue| &ledger.queues[queue]);
        if let Some(stopped) = path.find(|queue| queue.state == QueueState::Stopped) {
            return Err(Rejection::Stopped {
                queue: Arc::clone(&stopped.path),
            });
        }
        let user = ledger.queues[leaf].users.get(spec.user);
        self.policy.admit(
            ledger,
            leaf,
            user.map_or(0, |&user| ledger.users[user].live_apps),
        )?;
        Ok(leaf)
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
        self.ledger.queues[queue]
            .users
            .insert(Arc::clone(name), user);
        user
    }
}
