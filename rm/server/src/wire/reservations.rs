//! Advance reservations, both ways. Their messages are also their records.

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::ReservationRequestInterpreterProto as Proto;
use hadoop_proto::yarn::*;
use ryarn_cluster::{
    Definition, Interpreter, LAST_MS, ListReservations, Piece, Reservation, ReservationId,
    Resource, Stage, SubmitReservation, UpdateReservation,
};
use ryarn_conf::MAX_AMOUNT;

use super::Wire;
use super::errors::{bad_request, required, short};
use super::resources::saturate;

const INTERPRETERS: [(Interpreter, Proto); 4] = [
    (Interpreter::Any, Proto::RAny),
    (Interpreter::All, Proto::RAll),
    (Interpreter::Order, Proto::ROrder),
    (Interpreter::OrderNoGap, Proto::ROrderNoGap),
];

/// The id that a request must have.
pub fn id(proto: Option<ReservationIdProto>) -> Result<ReservationId, RemoteError> {
    let proto = required(proto, "reservation id")?;
    Ok(ReservationId { cluster_timestamp: proto.cluster_timestamp(), number: proto.id() })
}

pub fn id_proto(id: ReservationId) -> ReservationIdProto {
    ReservationIdProto { id: Some(id.number), cluster_timestamp: Some(id.cluster_timestamp) }
}

/// A negative end, or none, stands for no end.
pub fn listing(request: &ReservationListRequestProto) -> Result<ListReservations, RemoteError> {
    let from_ms = request.start_time().clamp(0, LAST_MS);
    let to_ms = request.end_time.filter(|&ms| ms >= 0).map_or(i64::MAX, |ms| ms.saturating_add(1));
    if to_ms <= from_ms {
        return Err(bad_request("the end time is before the start time"));
    }
    let named = Some(request.reservation_id()).filter(|id| !id.is_empty());
    let id = named.map(|id| short(id, "the id")?.parse().map_err(bad_request)).transpose()?;
    Ok(ListReservations { queue: Some(queue(request.queue.clone())?), id, from_ms, to_ms })
}

/// An allocation as YARN gives it: with its gaps, and if it recurs, from the start of a period.
pub fn listed_pieces(reservation: &Reservation) -> Vec<Piece> {
    in_period(with_gaps(reservation), &reservation.definition)
}

fn queue(name: Option<String>) -> Result<String, RemoteError> {
    short(required(name.filter(|name| !name.is_empty()), "queue")?, "the queue name")
}

impl Wire {
    pub fn reservation_submission(
        &self,
        request: ReservationSubmissionRequestProto,
    ) -> Result<SubmitReservation, RemoteError> {
        let (id, queue) = (id(request.reservation_id)?, queue(request.queue)?);
        Ok(SubmitReservation {
            id,
            queue,
            definition: self.definition(request.reservation_definition)?,
        })
    }

    pub fn reservation_update(
        &self,
        request: ReservationUpdateRequestProto,
    ) -> Result<UpdateReservation, RemoteError> {
        let id = id(request.reservation_id)?;
        Ok(UpdateReservation { id, definition: self.definition(request.reservation_definition)? })
    }

    pub fn reservation_state(
        &self,
        reservation: &Reservation,
        with_allocation: bool,
    ) -> ReservationAllocationStateProto {
        let definition = &reservation.definition;
        let request = |Piece { from_ms, to_ms, amount }| ResourceAllocationRequestProto {
            start_time: Some(from_ms),
            end_time: Some(to_ms),
            resource: Some(self.resource_proto(&amount)),
        };
        let pieces = if with_allocation { listed_pieces(reservation) } else { Vec::new() };
        ReservationAllocationStateProto {
            reservation_definition: Some(self.definition_proto(definition)),
            allocation_requests: pieces.into_iter().map(request).collect(),
            start_time: Some(definition.arrival_ms),
            end_time: Some(definition.deadline_ms),
            user: Some(reservation.user.to_string()),
            contains_gangs: Some(false),
            acceptance_time: Some(reservation.accepted_ms),
            reservation_id: Some(id_proto(reservation.id)),
        }
    }

    /// Undoes [`reservation_state`](Self::reservation_state), for a record of ours or of Hadoop's.
    pub(super) fn stored_reservation(
        &self,
        plan: &str,
        id: ReservationId,
        mut state: ReservationAllocationStateProto,
    ) -> Result<Reservation, RemoteError> {
        let definition = self.definition(state.reservation_definition.take())?;
        definition.check_times().map_err(|fault| bad_request(fault.to_string()))?;
        let mut allocation = Vec::new();
        for request in &state.allocation_requests {
            let amount = self.resource(required(request.resource.as_ref(), "resource")?)?;
            if !amount.0.iter().all(|amount| (0..=MAX_AMOUNT).contains(amount)) {
                return Err(bad_request("it has an impossible amount"));
            }
            let [from_ms, to_ms] =
                [request.start_time(), request.end_time()].map(|ms| ms.clamp(0, LAST_MS));
            allocation.extend(in_window(Piece { from_ms, to_ms, amount }, &definition));
        }
        allocation.sort_by_key(|piece| piece.from_ms);
        if allocation.windows(2).any(|pair| pair[0].to_ms > pair[1].from_ms) {
            return Err(bad_request("its allocation overlaps itself"));
        }
        let (user, accepted_ms) = (state.user().into(), state.acceptance_time());
        Ok(Reservation { id, plan: plan.into(), user, definition, accepted_ms, allocation })
    }

    fn definition(
        &self,
        proto: Option<ReservationDefinitionProto>,
    ) -> Result<Definition, RemoteError> {
        let proto = required(proto, "reservation definition")?;
        let requests = required(proto.reservation_requests.as_ref(), "resources to reserve")?;
        let stage = |request: &ReservationRequestProto| {
            Ok(Stage {
                size: self.resource(required(request.capability.as_ref(), "size of container")?)?,
                containers: request.num_containers().into(),
                concurrency: request.concurrency().into(),
                duration_ms: request.duration(),
            })
        };
        let interpreter = INTERPRETERS.iter().find(|(_, proto)| *proto == requests.interpreter());
        Ok(Definition {
            name: proto.reservation_name.clone().map(|name| short(name, "the name")).transpose()?,
            arrival_ms: proto.arrival(),
            deadline_ms: proto.deadline(),
            period_ms: proto.recurrence_expression().parse().map_err(|_| {
                bad_request("the recurrence expression is not a number of milliseconds")
            })?,
            priority: proto.priority.map(|priority| priority.priority()),
            interpreter: required(interpreter, "interpreter")?.0,
            stages: requests
                .reservation_resources
                .iter()
                .map(stage)
                .collect::<Result<_, RemoteError>>()?,
        })
    }

    fn definition_proto(&self, definition: &Definition) -> ReservationDefinitionProto {
        let request = |stage: &Stage| ReservationRequestProto {
            capability: Some(self.resource_proto(&stage.size)),
            num_containers: Some(saturate(stage.containers)),
            concurrency: Some(saturate(stage.concurrency)),
            duration: Some(stage.duration_ms),
        };
        let interpreter = INTERPRETERS.iter().find(|(own, _)| *own == definition.interpreter);
        ReservationDefinitionProto {
            reservation_requests: Some(ReservationRequestsProto {
                reservation_resources: definition.stages.iter().map(request).collect(),
                interpreter: interpreter.map(|(_, proto)| (*proto).into()),
            }),
            arrival: Some(definition.arrival_ms),
            deadline: Some(definition.deadline_ms),
            reservation_name: definition.name.clone(),
            recurrence_expression: Some(definition.period_ms.to_string()),
            priority: definition
                .priority
                .map(|priority| PriorityProto { priority: Some(priority) }),
        }
    }
}

/// The whole first window, piece by piece.
fn with_gaps(reservation: &Reservation) -> Vec<Piece> {
    let Definition { arrival_ms, deadline_ms, .. } = reservation.definition;
    let end = Piece { from_ms: deadline_ms, to_ms: deadline_ms, amount: Resource::ZERO };
    let mut from_ms = arrival_ms;
    let pieces = reservation.allocation.iter().copied().chain([end]).flat_map(|piece| {
        let from_ms = std::mem::replace(&mut from_ms, piece.to_ms);
        [Piece { from_ms, to_ms: piece.from_ms, amount: Resource::ZERO }, piece]
    });
    pieces.filter(|piece| piece.from_ms < piece.to_ms).collect()
}

fn in_period(pieces: Vec<Piece>, definition: &Definition) -> Vec<Piece> {
    let period_ms = definition.period_ms;
    let Some(periods) = definition.arrival_ms.checked_div(period_ms) else { return pieces };
    let shifts = [periods + 1, periods].map(|periods| -periods * period_ms);
    let shifted = |shift| pieces.iter().filter_map(move |&piece| moved(piece, shift, 0, period_ms));
    shifts.into_iter().flat_map(shifted).collect()
}

/// The parts of the first window in which a stored piece gives something.
fn in_window(piece: Piece, definition: &Definition) -> impl Iterator<Item = Piece> {
    let &Definition { arrival_ms, deadline_ms, period_ms, .. } = definition;
    let shifts = match arrival_ms.checked_div(period_ms) {
        Some(periods) => vec![periods * period_ms, (periods + 1) * period_ms],
        None => vec![0],
    };
    let parts =
        shifts.into_iter().filter_map(move |shift| moved(piece, shift, arrival_ms, deadline_ms));
    parts.filter(|piece| !piece.amount.is_zero())
}

/// What is left within a span of a piece that is moved in time.
fn moved(piece: Piece, by_ms: i64, from_ms: i64, to_ms: i64) -> Option<Piece> {
    let (from_ms, to_ms) = (from_ms.max(piece.from_ms + by_ms), to_ms.min(piece.to_ms + by_ms));
    (from_ms < to_ms).then_some(Piece { from_ms, to_ms, ..piece })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_gives_the_same_after_it_is_stored_even_across_the_end_of_a_period() {
        let wire = Wire::new(ryarn_conf::Settings::default().into(), 1);
        let size = Resource::new(1024, 1);
        for (period_ms, listed) in [
            (0, vec![(98_000, 0), (99_000, 1024), (101_000, 0)]),
            (10_000, vec![(0, 1024), (1000, 0), (8000, 0), (9000, 1024)]),
        ] {
            let reservation = Reservation {
                id: "reservation_1_0002".parse().unwrap(),
                plan: "root.q".into(),
                user: "a".into(),
                definition: Definition {
                    name: Some("nightly".into()),
                    arrival_ms: 98_000,
                    deadline_ms: 103_000,
                    period_ms,
                    priority: Some(3),
                    interpreter: Interpreter::OrderNoGap,
                    stages: vec![Stage { size, containers: 1, concurrency: 1, duration_ms: 2000 }],
                },
                accepted_ms: 7,
                allocation: vec![Piece { from_ms: 99_000, to_ms: 101_000, amount: size }],
            };
            let state = wire.reservation_state(&reservation, true);
            let shown = state.allocation_requests.iter();
            let shown = shown.map(|it| (it.start_time(), it.resource.as_ref().unwrap().memory()));
            assert_eq!(shown.collect::<Vec<_>>(), listed);

            let stored = wire.stored_reservation("root.q", reservation.id, state).unwrap();
            for ms in (90_000..130_000).step_by(500) {
                assert_eq!(stored.amount_at(ms), reservation.amount_at(ms), "at {ms}");
            }
            assert_eq!(
                Reservation { allocation: reservation.allocation.clone(), ..stored },
                reservation
            );
        }
    }
}
