//! The application and attempt events, and `allocate`.

use std::sync::Arc;

use ryarn_conf::Resource;

use crate::asks::{Demand, Row};
use crate::attempts::Standing;
use crate::ledger::{Attempt, PerPartition, Stage};
use crate::{
    AmRequest, App, AppKey, AppSpec, AskKey, AskUpdate, ContainerState, Decision, EndCause, Ending,
    PartitionKey, QueueKey, Rejection, ResourceRequest, Restart, Scheduler, UserKey,
};

impl Scheduler {
    pub(crate) fn add_app(&mut self, key: AppKey, spec: &AppSpec<'_>) {
        self.settle();
        let queue = match self.admit(spec) {
            Ok(queue) => queue,
            Err(rejection) => {
                return self.decisions.push(Decision::Rejected { app: key, rejection });
            }
        };
        let app = App {
            id: spec.id,
            queue,
            // Enrolling sets it.
            user: UserKey(0),
            priority: spec.priority,
            arrival: 0,
            accounts: PerPartition::shaped_like(&self.ledger.partitions),
            containers: Default::default(),
            asks: Default::default(),
            reservations: Default::default(),
            claims: Default::default(),
            warned: Default::default(),
            changes: Default::default(),
            opportunistic: None,
            attempt: None,
            is_seated: false,
            is_asking: false,
            is_confined: false,
            blacklist: Default::default(),
            resource_ms: Resource::ZERO,
        };
        self.ledger.apps.put(key, app);
        self.enrol(key, &Standing { user: Arc::clone(spec.user), is_asking: false });
        self.ledger.count_apps(queue, |counts| counts.submitted += 1);
    }

    pub(crate) fn remove_app(&mut self, key: AppKey, ending: Ending) {
        self.remove_attempt(key, false);
        self.promise(key, None);
        self.gangs.forget(key);
        self.withdraw(key);
        let app = self.ledger.apps.take(key);
        self.ledger.count_apps(app.queue, |counts| match ending {
            Ending::Finished => counts.completed += 1,
            Ending::Failed => counts.failed += 1,
            Ending::Killed => counts.killed += 1,
        });
    }

    pub(crate) fn add_attempt(&mut self, key: AppKey, number: i32, am: Option<AmRequest<'_>>) {
        self.settle();
        let asks = am.map_or(&[][..], |am| am.asks);
        let any = asks.iter().find(|ask| ask.place.is_none());
        self.arrivals += 1;
        let app = &mut self.ledger.apps[key];
        app.arrival = self.arrivals;
        app.attempt = Some(Attempt {
            number,
            granted: 0,
            stage: Stage::Held,
            is_managed: am.is_some(),
            awaits_am: am.is_some(),
            am_size: any.map_or(self.ledger.minimum_allocation, |ask| ask.size),
            am_partition: any.map_or(PartitionKey::DEFAULT, |ask| ask.partition),
            am_avoids: am.map(|am| am.avoid.to_vec()).unwrap_or_default(),
        });
        let leaf = app.queue;
        self.note_kept_gang(key);
        self.count_attempt(key, true);
        self.release_if_allowed(key);
        self.update_asks(key, asks);
        self.reorder_queues(leaf);
        // An unmanaged AM asks for nothing yet, so the shares can wait.
        if am.is_some() {
            self.settle();
            self.offer_early(key, asks);
            self.reorder_queues(leaf);
        }
    }

    pub(crate) fn remove_attempt(&mut self, key: AppKey, keep_containers: bool) {
        for container in self.ledger.apps[key].containers.in_order(&self.ledger.containers) {
            let held = &self.ledger.containers[container];
            if !keep_containers || held.is_am || held.state != ContainerState::Running {
                self.end_container(container, EndCause::AttemptEnded);
            }
        }
        self.unreserve_all(key);
        self.ledger.drop_claims_of(key);
        self.forget_requests(key);
        self.gangs.end_attempt(key);
        let app = &mut self.ledger.apps[key];
        if app.attempt.is_none() {
            return;
        }
        if !keep_containers {
            app.blacklist = Default::default();
        }
        if let Some(account) = &mut app.opportunistic {
            account.asks = Default::default();
        }
        let (leaf, was_running, was_runnable) = (app.queue, app.granted() > 0, app.is_runnable());
        for (_, ask) in std::mem::take(&mut app.asks).open() {
            self.ledger.add_demand(key, &ask.demand(), -1);
        }
        self.ledger.count_apps(leaf, |counts| counts.running -= u32::from(was_running));
        self.count_attempt(key, false);
        self.ledger.apps[key].attempt = None;
        self.reorder(key);
        if !self.ledger.queues[leaf].inactive.is_empty() {
            self.settle();
            self.activate_waiting(leaf);
        }
        if was_runnable {
            self.release_held();
        }
    }

    pub(crate) fn allocate(&mut self, key: AppKey, update: AskUpdate<'_>) {
        self.settle();
        self.ledger.prefetch_released(key, update.releases);
        for &id in update.releases {
            if let Some(container) =
                self.ledger.apps[key].containers.find(id, &self.ledger.containers)
            {
                self.remove_container(container, EndCause::Released);
            }
        }
        let blacklist = &mut self.ledger.apps[key].blacklist;
        blacklist.extend(update.blacklist_additions.iter().cloned());
        for place in update.blacklist_removals {
            blacklist.remove(place);
        }
        let net_of_members = self.net_of_members(key, &update);
        if update.asks.is_empty()
            && update.releases.is_empty()
            && update.blacklist_removals.is_empty()
        {
            return self.follow_gang_request(key);
        }
        self.update_asks(key, net_of_members.as_deref().unwrap_or(update.asks));
        if !update.wishes.is_empty() {
            self.attach_wishes(key, update.wishes);
        }
        self.follow_gang_request(key);
        self.offer_early(key, update.asks);
        self.reorder_queues(self.ledger.apps[key].queue);
    }

    /// Replaces a key's `*` row. The caller reorders the application.
    pub(crate) fn set_demand(
        &mut self,
        app: AppKey,
        key: AskKey,
        row: Row,
        partition: PartitionKey,
    ) {
        let now_ms = self.now.steady_ms;
        if let Some(before) = self.ledger.apps[app].asks.set_any(key, row, partition, now_ms) {
            self.ledger.add_demand(app, &before, -1);
        } else if row.count > 0 {
            self.start_asking(app);
        }
        let (until_ms, smallest) = &mut self.ledger.partitions[partition].respite;
        if self.now.steady_ms < *until_ms && row.count > 0 {
            *smallest = smallest.min_each(row.size);
        }
        self.ledger.add_demand(app, &Demand { partition, size: row.size, count: row.count }, 1);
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
                self.ledger.apps[app].asks.set_place(ask.key, place, row(ask));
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
        if self.restart != Restart::Restoring {
            ledger.check_open(leaf)?;
            self.policy.admit(ledger, leaf, ledger.live_apps_of(spec.user, leaf))?;
        }
        Ok(leaf)
    }
}
