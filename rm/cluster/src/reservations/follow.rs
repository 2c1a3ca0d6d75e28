//! Following the plans as time passes: what each reservation gives, to whom, and its end.

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_conf::Reservable;
use ryarn_scheduler::{Promise, QueueKey, Rejection, SchedulerEvent};

use crate::apps::Outcome;
use crate::{ApplicationId, Cluster, Notice, Reservation, Submission};

const SWEEP_MS: u64 = 10_000;

impl Cluster {
    /// A submission can only name a reservation of its queue, between its arrival and its deadline.
    pub(crate) fn check_reservation(
        &self,
        submission: &Submission,
        queue: QueueKey,
    ) -> Result<(), Rejection> {
        let Some(id) = submission.reservation else { return Ok(()) };
        let (path, now_ms) =
            (&self.scheduler.ledger().queues[queue].path, self.clock.now.wall_ms as i64);
        let fault = match self.find_reservation(id) {
            Err(error) => error.to_string(),
            Ok(it) if it.plan != *path => format!("{id} belongs to the queue {}", it.plan),
            Ok(it) if !it.is_open_in(now_ms, now_ms + 1) => format!("{id} is not currently active"),
            Ok(_) => return Ok(()),
        };
        Err(Rejection::Refused(fault))
    }

    /// Outside its reservation, such a queue would have an application killed at once.
    pub(crate) fn check_move_from_reservation(
        &self,
        id: ApplicationId,
        target: &str,
    ) -> Result<(), String> {
        let Some(named) = self.apps.all[&id].submission.reservation else { return Ok(()) };
        let plan = self.plan_named(target).ok().filter(|plan| !plan.rules.moves_on_expiry);
        let own = self.reservations.all.get(named).map(|it| &it.plan);
        match plan.filter(|plan| own != Some(plan.path)) {
            Some(plan) => Err(format!("{} would kill it, as {named} is not there", plan.path)),
            None => Ok(()),
        }
    }

    /// What a live application's reservation promises it. It is followed from here on.
    pub(crate) fn join_reservation(&mut self, id: ApplicationId) -> Option<Promise> {
        self.apps.all[&id].submission.reservation?;
        self.reservations.members.insert(id);
        self.reservation_of(id).map(|it| Promise::Pool((it.id.cluster_timestamp, it.id.number)))
    }

    /// While the system is off, they stay in the store for when it is on again.
    pub(crate) fn restore_reservation(&mut self, reservation: Arc<Reservation>) {
        if self.reservation_settings().is_ok() {
            self.reservations.all.insert(reservation);
        }
    }

    /// For the tick.
    pub(crate) fn follow_reservations(&mut self) {
        if self.reservation_settings().is_ok()
            && self.clock.now.steady_ms >= self.reservations.next_sweep_ms
        {
            self.reservations.next_sweep_ms = self.clock.now.steady_ms + SWEEP_MS;
            self.forget_ended_reservations();
            self.drop_overbooked();
        }
        self.follow_members();
    }

    /// Gives each reservation's applications what it has now. They go on as best-effort work when
    /// it is over, unless their queue has them killed.
    pub(super) fn follow_members(&mut self) {
        let mut in_use = BTreeSet::new();
        for id in std::mem::take(&mut self.reservations.members) {
            let Some(&app) = self.apps.live.get(&id) else { continue };
            self.pass_on_promise(id, app);
            if let Some(reservation) = self.reservation_of(id) {
                in_use.insert(reservation.id);
            } else if self
                .plan_named(&self.apps.all[&id].queue)
                .is_ok_and(|it| !it.rules.moves_on_expiry)
            {
                self.kill(
                    id,
                    Outcome::killed("The application was killed because its reservation is over"),
                );
            }
        }
        for id in in_use {
            let now_ms = self.clock.now.wall_ms as i64;
            let amount = self.reservations.all.get(id).map(|it| it.amount_at(now_ms));
            let (id, amount) = ((id.cluster_timestamp, id.number), amount.unwrap_or_default());
            self.schedule(SchedulerEvent::PoolUpdate { id, amount });
        }
    }

    /// The reservation that an application is in at present. A move takes it out.
    fn reservation_of(&self, id: ApplicationId) -> Option<&Arc<Reservation>> {
        let (application, now_ms) = (&self.apps.all[&id], self.clock.now.wall_ms as i64);
        let named = self.reservations.all.get(application.submission.reservation?);
        named.filter(|it| it.plan == application.queue && it.is_open_in(now_ms, now_ms + 1))
    }

    /// They count towards their users' averages for one more window.
    fn forget_ended_reservations(&mut self) {
        let (now_ms, default_ms) = (self.clock.now.wall_ms as i64, Reservable::default().window_ms);
        let has_ended = |it: &&Arc<Reservation>| {
            let window_ms =
                || self.plan_named(&it.plan).map_or(default_ms, |plan| plan.rules.window_ms);
            !it.is_open_in(now_ms, i64::MAX) && it.definition.deadline_ms + window_ms() <= now_ms
        };
        let ended: Vec<_> =
            self.reservations.all.iter().filter(has_ended).map(|it| it.id).collect();
        ended.into_iter().for_each(|id| self.remove_reservation(id));
    }

    /// After a start, the nodes have as long to come back as they would have to be missed.
    fn drop_overbooked(&mut self) {
        if self.clock.now.steady_ms < self.settings.nodes.expiry_ms {
            return;
        }
        self.scheduler.settled();
        let plans: BTreeSet<_> =
            self.reservations.all.iter().map(|it| Arc::clone(&it.plan)).collect();
        for plan in plans {
            let Ok(capacity) = self.plan_named(&plan).and_then(|plan| self.capacity_of(plan))
            else {
                continue;
            };
            for id in
                self.reservations.all.overbooked(&plan, &capacity, self.clock.now.wall_ms as i64)
            {
                self.remove_reservation(id);
                self.notify(Notice::ReservationDropped { id, plan: Arc::clone(&plan) });
            }
        }
    }
}
