//! `/reservation`: booking room ahead of time.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use hadoop_proto::yarn::*;
use ryarn_cluster::{DeleteReservation, GetNewReservation, Reservation, ReservationId};
use ryarn_server::Rules;
use ryarn_server::wire::reservations::{id_proto, listed_pieces, listing};

use super::{Doc, Element, Reply, Rest, RestError, Root};

/// `/new-reservation`.
pub(super) async fn new(rest: Rest) -> Reply {
    let id = rest.ask(Rules::None, GetNewReservation).await?;
    Ok(rest.format.reply(Root::Strings("new-reservation"), |doc| {
        doc.field("reservation-id", id.to_string());
    }))
}

/// `/submit`.
pub(super) async fn submit(rest: Rest, body: Element) -> Reply {
    let body = body.unwrapped("reservation-submission-context");
    let request = ReservationSubmissionRequestProto {
        queue: body.text("queue").map(Into::into),
        reservation_definition: Some(definition(body)?),
        reservation_id: Some(id_proto(id(body)?)),
    };
    rest.ask(Rules::Queues, rest.serving.wire.reservation_submission(request)?).await?;
    Ok(StatusCode::ACCEPTED.into_response())
}

/// `/update`.
pub(super) async fn update(rest: Rest, body: Element) -> Reply {
    let body = body.unwrapped("reservation-update-context");
    let request = ReservationUpdateRequestProto {
        reservation_definition: Some(definition(body)?),
        reservation_id: Some(id_proto(id(body)?)),
    };
    rest.ask(Rules::Queues, rest.serving.wire.reservation_update(request)?).await?;
    Ok(rest.format.reply(Root::Strings("reservation-update-response"), |_| {}))
}

/// `/delete`.
pub(super) async fn delete(rest: Rest, body: Element) -> Reply {
    let id = id(body.unwrapped("reservation-delete-context"))?;
    rest.ask(Rules::Queues, DeleteReservation { id }).await?;
    Ok(rest.format.reply(Root::Strings("reservation-delete-response"), |_| {}))
}

/// `/list`.
pub(super) async fn list(rest: Rest) -> Reply {
    let request = ReservationListRequestProto {
        queue: Some(rest.parameter("queue").unwrap_or("default").into()),
        reservation_id: rest.text("reservation-id").map(Into::into),
        start_time: rest.number("start-time")?,
        end_time: rest.number("end-time")?,
        include_resource_allocations: None,
    };
    let with_allocation =
        rest.text("include-resource-allocations").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let listed = rest.ask(Rules::Queues, listing(&request)?).await?;
    Ok(rest.format.reply(Root::Strings("reservationListInfo"), |doc| {
        doc.list("reservations", &listed, |doc, it| describe(doc, &rest, it, with_allocation));
    }))
}

fn describe(doc: &mut Doc, rest: &Rest, reservation: &Reservation, with_allocation: bool) {
    let (types, definition) = (&rest.serving.wire.settings.resource_types, &reservation.definition);
    let pieces = if with_allocation { listed_pieces(reservation) } else { Vec::new() };
    doc.field("acceptance-time", reservation.accepted_ms).field("user", &*reservation.user);
    doc.list("resource-allocations", pieces, |doc, piece| {
        doc.resource("resource", types, &piece.amount)
            .field("startTime", piece.from_ms)
            .field("endTime", piece.to_ms);
    });
    doc.field("reservation-id", reservation.id.to_string());
    doc.object("reservation-definition", |doc| {
        doc.field("arrival", definition.arrival_ms).field("deadline", definition.deadline_ms);
        doc.object("reservation-requests", |doc| {
            doc.field("reservation-request-interpreter", definition.interpreter as i32);
            doc.list("reservation-request", &definition.stages, |doc, stage| {
                doc.resource("capability", types, &stage.size)
                    .field("min-concurrency", stage.concurrency)
                    .field("num-containers", stage.containers)
                    .field("duration", stage.duration_ms);
            });
        });
        doc.field("reservation-name", definition.name.as_deref())
            .field("priority", definition.priority.unwrap_or(0))
            .field("recurrence-expression", definition.period_ms.to_string());
    });
}

fn id(body: &Element) -> Result<ReservationId, RestError> {
    body.required("reservation-id")?.trim().parse().map_err(RestError::bad_request)
}

fn definition(body: &Element) -> Result<ReservationDefinitionProto, RestError> {
    let definition = body.child("reservation-definition");
    let requests = definition.child("reservation-requests");
    let request = |request: &Element| {
        let (memory_mb, vcores) = request.resource("capability")?;
        Ok::<_, RestError>(ReservationRequestProto {
            capability: Some(hadoop_proto::resource(memory_mb, vcores)),
            num_containers: request.number("num-containers")?,
            concurrency: request.number("min-concurrency")?,
            duration: request.number("duration")?,
        })
    };
    let interpreter = requests.number("reservation-request-interpreter")?.unwrap_or(0);
    if ReservationRequestInterpreterProto::try_from(interpreter).is_err() {
        return Err(RestError::bad_request("reservation-request-interpreter must be 0, 1, 2 or 3"));
    }
    Ok(ReservationDefinitionProto {
        reservation_requests: Some(ReservationRequestsProto {
            reservation_resources: requests
                .all("reservation-request")
                .map(request)
                .collect::<Result<_, _>>()?,
            interpreter: Some(interpreter),
        }),
        arrival: definition.number("arrival")?,
        deadline: definition.number("deadline")?,
        reservation_name: definition.text("reservation-name").map(Into::into),
        recurrence_expression: definition.text("recurrence-expression").map(|it| it.trim().into()),
        priority: Some(PriorityProto { priority: definition.number("priority")?.or(Some(0)) }),
    })
}
