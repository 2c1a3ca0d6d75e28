//! Submitting an application. The body becomes the message that a client sends over RPC.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use hadoop_proto::yarn::{
    ApplicationSubmissionContextProto, LogAggregationContextProto, PriorityProto,
    ReservationIdProto, ResourceRequestProto,
};
use ryarn_cluster::GetNewApplication;
use ryarn_server::Rules;
use ryarn_server::wire::ids::application_proto;
use ryarn_server::wire::reservations::id_proto;

use super::launch_context;
use crate::rest::{Element, Reply, Rest, RestError, Root, ids};

/// What stock takes for a priority that is not given, in place of the queue's default.
const NO_PRIORITY: i32 = -1;

/// `POST /apps/new-application`.
pub async fn new_application(rest: Rest) -> Reply {
    check_enabled(&rest)?;
    let new = rest.ask(Rules::None, GetNewApplication).await?;
    Ok(rest.format.reply(Root::Bare("NewApplication"), |doc| {
        doc.field("application-id", new.id);
        doc.resource("maximum-resource-capability", rest.types(), &new.maximum_allocation);
    }))
}

/// `POST /apps`.
pub async fn submit(rest: Rest, body: Element) -> Reply {
    check_enabled(&rest)?;
    let context = context(&body)?;
    let call = rest.serving.wire.submit_context(context, rest.principal(Rules::Queues).await?)?;
    let location = format!("{}/{}", rest.url(), call.submission.id);
    rest.ask(Rules::Queues, call).await?;
    Ok((StatusCode::ACCEPTED, [(LOCATION, location)]).into_response())
}

fn check_enabled(rest: &Rest) -> Result<(), RestError> {
    if !rest.serving.wire.settings.rest.accepts_submissions {
        let fault = "REST takes no submissions (yarn.webapp.enable-rest-app-submissions)";
        return Err(RestError::forbidden(fault));
    }
    Ok(())
}

/// The defaults are those of stock's REST, and not all are the message's own.
fn context(body: &Element) -> Result<ApplicationSubmissionContextProto, RestError> {
    let or_empty = |name| Some(body.text(name).unwrap_or_default().to_owned());
    let (memory_mb, vcores) = body.resource("resource")?;
    let size = Some(hadoop_proto::resource(memory_mb, vcores));
    let tags = body.child("application-tags").all("tag").map(|tag| tag.value().to_lowercase());
    let priority = Some(body.number("priority")?.unwrap_or(NO_PRIORITY));
    let reservation = body.text("reservation-id").filter(|id| !id.is_empty());
    Ok(ApplicationSubmissionContextProto {
        application_id: Some(application_proto(ids::application(
            body.required("application-id")?,
        )?)),
        application_name: or_empty("application-name"),
        application_type: or_empty("application-type"),
        queue: body.text("queue").map(str::to_owned),
        priority: Some(PriorityProto { priority }),
        am_container_spec: Some(launch_context::read(body.child("am-container-spec"))?),
        unmanaged_am: body.flag("unmanaged-AM")?,
        cancel_tokens_when_complete: body.flag("cancel-tokens-when-complete")?,
        max_app_attempts: body.number("max-app-attempts")?,
        keep_containers_across_application_attempts: body
            .flag("keep-containers-across-application-attempts")?,
        attempt_failures_validity_interval: body.number("attempt-failures-validity-interval")?,
        application_tags: BTreeSet::from_iter(tags).into_iter().collect(),
        node_label_expression: or_empty("app-node-label-expression"),
        am_container_resource_request: vec![ResourceRequestProto {
            resource_name: Some("*".into()),
            capability: size.clone(),
            num_containers: Some(1),
            relax_locality: Some(true),
            node_label_expression: or_empty("am-container-node-label-expression"),
            ..Default::default()
        }],
        resource: size,
        log_aggregation_context: body.get("log-aggregation-context").map(log_aggregation),
        reservation_id: reservation.map(reservation_id).transpose()?,
        ..Default::default()
    })
}

fn log_aggregation(element: &Element) -> LogAggregationContextProto {
    let text = |name| element.text(name).map(str::to_owned);
    LogAggregationContextProto {
        include_pattern: text("log-include-pattern"),
        exclude_pattern: text("log-exclude-pattern"),
        rolled_logs_include_pattern: text("rolled-log-include-pattern"),
        rolled_logs_exclude_pattern: text("rolled-log-exclude-pattern"),
        log_aggregation_policy_class_name: text("log-aggregation-policy-class-name"),
        log_aggregation_policy_parameters: text("log-aggregation-policy-parameters"),
    }
}

fn reservation_id(text: &str) -> Result<ReservationIdProto, RestError> {
    text.parse().map(id_proto).map_err(RestError::bad_request)
}
