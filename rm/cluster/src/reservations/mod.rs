//! Advance reservations: the calls that make, change and list them.

mod follow;

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_conf::{Acl, Principal, Reservable, ReservationSettings};
use ryarn_scheduler::{PartitionKey, QueueKey};
use ryarn_sla::reservations::{Capacity, Reservations};

use crate::{
    ApplicationId, CallError, Cluster, Definition, DeleteReservation, ListReservations, Piece,
    Record, Reservation, ReservationId, Resource, Stage, SubmitReservation, UpdateReservation,
};

/// The reservation system's part of the core.
#[derive(Debug, Default)]
pub(crate) struct ReservationSystem {
    all: Reservations,
    /// The live applications that name a reservation.
    members: BTreeSet<ApplicationId>,
    last_number: i64,
    /// When the ended and the overbooked ones are next looked for, in steady time.
    next_sweep_ms: u64,
}

/// A reservable leaf.
#[derive(Clone, Copy)]
struct Plan<'a> {
    key: QueueKey,
    path: &'a Arc<str>,
    rules: &'a Reservable,
}

impl Cluster {
    pub(crate) fn new_reservation(&mut self) -> Result<ReservationId, CallError> {
        self.reservation_settings()?;
        self.reservations.last_number += 1;
        let cluster_timestamp = self.activation.cluster_timestamp;
        Ok(ReservationId { cluster_timestamp, number: self.reservations.last_number })
    }

    pub(crate) fn submit_reservation(
        &mut self,
        user: &Principal,
        SubmitReservation { id, queue, definition }: SubmitReservation,
    ) -> Result<(), CallError> {
        let plan = Arc::clone(self.plan_named(&queue)?.path);
        if let Some(known) = self.reservations.all.get(id) {
            // Clients repeat a submission whose answer they missed.
            let is_repeat = known.definition == definition && known.plan == plan;
            return is_repeat.then_some(()).ok_or_else(|| {
                CallError::InvalidChange(format!(
                    "{id} exists, with another definition; update it, or take a new id"
                ))
            });
        }
        let (user, accepted_ms) = (Arc::clone(&user.name), self.clock.now.wall_ms as i64);
        self.book(Reservation { id, plan, user, definition, accepted_ms, allocation: Vec::new() })
    }

    /// It stays its owner's, whoever updates it.
    pub(crate) fn update_reservation(&mut self, call: UpdateReservation) -> Result<(), CallError> {
        let before = Reservation::clone(self.find_reservation(call.id)?);
        let accepted_ms = self.clock.now.wall_ms as i64;
        self.book(Reservation { definition: call.definition, accepted_ms, ..before })
    }

    pub(crate) fn delete_reservation(&mut self, call: &DeleteReservation) -> Result<(), CallError> {
        self.find_reservation(call.id)?;
        self.remove_reservation(call.id);
        Ok(())
    }

    pub(crate) fn list_reservations(
        &self,
        user: &Principal,
        call: &ListReservations,
    ) -> Result<Vec<Arc<Reservation>>, CallError> {
        let plan = call.queue.as_ref().map(|queue| self.plan_named(queue)).transpose()?;
        let is_listed = |it: &&Arc<Reservation>| {
            let is_wanted =
                call.id.map_or_else(|| it.is_open_in(call.from_ms, call.to_ms), |id| id == it.id);
            is_wanted
                && match plan {
                    Some(plan) => it.plan == *plan.path,
                    None => self.check_owner_or(user, it, |rules| &rules.list_acl).is_ok(),
                }
        };
        Ok(self.reservations.all.iter().filter(is_listed).cloned().collect())
    }

    pub(crate) fn check_reserving(&self, user: &Principal, queue: &str) -> Result<(), CallError> {
        self.check_plan_acl(user, queue, |rules| &rules.submit_acl)
    }

    pub(crate) fn check_reservation_change(
        &self,
        user: &Principal,
        id: ReservationId,
    ) -> Result<(), CallError> {
        self.check_owner_or(user, self.find_reservation(id)?, |rules| &rules.administer_acl)
    }

    /// Without a queue, the listing leaves out what the user may not see.
    pub(crate) fn check_listing(
        &self,
        user: &Principal,
        call: &ListReservations,
    ) -> Result<(), CallError> {
        let named = call.id.and_then(|id| self.reservations.all.get(id));
        match &call.queue {
            Some(queue) if named.is_none_or(|it| it.user != user.name) => {
                self.check_plan_acl(user, queue, |rules| &rules.list_acl)
            }
            _ => Ok(()),
        }
    }

    /// The most of the default partition that reservations give at any time in a span.
    pub fn reserved_peak(&self, from_ms: u64, to_ms: u64) -> Resource {
        let [from_ms, to_ms] = [from_ms, to_ms].map(|ms| ms.min(crate::LAST_MS as u64) as i64);
        self.reservations.all.peak(from_ms, to_ms)
    }

    fn book(&mut self, wanted: Reservation) -> Result<(), CallError> {
        let refuse = |cause: &dyn std::fmt::Display| {
            CallError::InvalidChange(format!("{} is refused: {cause}", wanted.id))
        };
        self.scheduler.settled();
        let plan = self.plan_named(&wanted.plan)?;
        let definition =
            self.as_granted(&wanted.definition, plan).map_err(|fault| refuse(&fault))?;
        let capacity = self.capacity_of(plan)?.without(self.rented_in_default_partition());
        let now_ms = self.clock.now.wall_ms as i64;
        let planned = Reservation { definition, ..wanted.clone() };
        let allocation = self.reservations.all.plan(&planned, &capacity, now_ms);
        let allocation = allocation.map_err(|refusal| refuse(&refusal))?;
        let reservation = Arc::new(Reservation { allocation, ..wanted });
        self.reservations.all.insert(Arc::clone(&reservation));
        self.store(Record::Reservation(reservation));
        self.follow_members();
        Ok(())
    }

    fn remove_reservation(&mut self, id: ReservationId) {
        if let Some(reservation) = self.reservations.all.remove(id) {
            self.store(Record::RemoveReservation { plan: Arc::clone(&reservation.plan), id });
        }
    }

    /// With the sizes that its containers will have, so that the room is enough for them.
    fn as_granted(&self, definition: &Definition, plan: Plan<'_>) -> Result<Definition, String> {
        let maximum = self.scheduler.maximum_allocation(Some(plan.key), self.clock.now.steady_ms);
        let rounded = |stage: &Stage| {
            if !(Resource::ZERO.fits_in(stage.size) && stage.size.fits_in(maximum)) {
                let [size, maximum] =
                    [stage.size, maximum].map(|it| self.settings.resource_types.format(it));
                return Err(format!(
                    "{size} is negative, or above the maximum allocation, {maximum}"
                ));
            }
            Ok(Stage { size: self.scheduler.normalize(&stage.size, &maximum), ..*stage })
        };
        let stages = definition.stages.iter().map(rounded).collect::<Result<_, _>>()?;
        Ok(Definition { stages, ..definition.clone() })
    }

    fn capacity_of<'a>(&'a self, plan: Plan<'a>) -> Result<Capacity<'a>, CallError> {
        let (ledger, settings) = (self.scheduler.ledger(), self.reservation_settings()?);
        let piece = |(from_ms, to_ms, amount): (u64, u64, _)| {
            let [from_ms, to_ms] = [from_ms, to_ms].map(|ms| ms.min(crate::LAST_MS as u64) as i64);
            Piece { from_ms, to_ms, amount }
        };
        Ok(Capacity {
            rules: plan.rules,
            plan: self.scheduler.reservable_amount(plan.key),
            cluster: ledger.partitions[PartitionKey::DEFAULT].total,
            booked: self.booked_by_agreements().into_iter().map(piece).collect(),
            counted: Resource::new(1, 0)
                .max_each(Resource::ZERO.map(|_| self.scheduler.counts_vcores().into())),
            longest_period_ms: settings.longest_period_ms,
            favours_early: settings.favours_early,
        })
    }

    fn reservation_settings(&self) -> Result<&ReservationSettings, CallError> {
        self.settings.scheduler.reservations.as_ref().ok_or_else(|| {
            CallError::InvalidChange(
                "reservations are not enabled (yarn.resourcemanager.reservation-system.enable)"
                    .into(),
            )
        })
    }

    fn plan_named(&self, name: &str) -> Result<Plan<'_>, CallError> {
        self.reservation_settings()?;
        let plan = self.queue_named(name).ok().and_then(|key| {
            let queue = &self.scheduler.ledger().queues[key];
            Some(Plan { key, path: &queue.path, rules: queue.rules.reservable.as_deref()? })
        });
        plan.ok_or_else(|| CallError::InvalidChange(format!("{name:?} is not a reservable queue")))
    }

    fn find_reservation(&self, id: ReservationId) -> Result<&Arc<Reservation>, CallError> {
        self.reservation_settings()?;
        let unknown = || CallError::InvalidChange(format!("there is no reservation {id}"));
        self.reservations.all.get(id).ok_or_else(unknown)
    }

    fn check_owner_or(
        &self,
        user: &Principal,
        reservation: &Reservation,
        acl: fn(&Reservable) -> &Acl,
    ) -> Result<(), CallError> {
        if reservation.user == user.name {
            return Ok(());
        }
        self.check_plan_acl(user, &reservation.plan, acl)
    }

    /// Those who administer a queue's reservations have every right to them.
    fn check_plan_acl(
        &self,
        user: &Principal,
        queue: &str,
        acl: fn(&Reservable) -> &Acl,
    ) -> Result<(), CallError> {
        if !self.reservation_settings()?.acls_enabled {
            return Ok(());
        }
        let rules = self.plan_named(queue)?.rules;
        if acl(rules).allows(user) || rules.administer_acl.allows(user) {
            return Ok(());
        }
        Err(CallError::AccessDenied(format!(
            "user {:?} may not do that with the reservations of the queue {queue:?}",
            user.name
        )))
    }
}
