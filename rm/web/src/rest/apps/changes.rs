//! An application's state, priority, queue and lifetime: reading each, and changing it.

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use ryarn_cluster::{ApplicationState, Call, Kill, Move, SetDeadline, SetPriority};
use ryarn_server::Rules;
use ryarn_server::wire::{short, times};

use super::row::{LIFETIME, lifetime};
use super::{find, state_name};
use crate::rest::{Element, Reply, Rest, RestError, Root};

/// `GET /apps/{app}/state`.
pub async fn state(rest: Rest) -> Reply {
    Ok(state_reply(&rest, find(&rest).await?.report.state))
}

/// `PUT /apps/{app}/state`. The answer waits for the store, so it is seldom a 202.
pub async fn kill(rest: Rest, body: Element) -> Reply {
    let (report, target) = (find(&rest).await?.report, body.required("state")?);
    if target == state_name(report.state) {
        return Ok(state_reply(&rest, report.state));
    }
    if target != state_name(ApplicationState::Killed) {
        return Err(RestError::bad_request("the state can only be changed to KILLED"));
    }
    let reason = body.text("diagnostics").unwrap_or_default().to_owned();
    change(&rest, Rules::Applications, Kill { id: report.submission.id, reason }).await?;
    let state = find(&rest).await.map_or(ApplicationState::Killed, |it| it.report.state);
    let reply = state_reply(&rest, state);
    Ok(match state < ApplicationState::Finished {
        true => (StatusCode::ACCEPTED, [(LOCATION, rest.url())], reply).into_response(),
        false => reply,
    })
}

/// `GET /apps/{app}/priority`.
pub async fn priority(rest: Rest) -> Reply {
    let report = find(&rest).await?.report;
    Ok(rest.format.reply(Root::Bare("applicationpriority"), |doc| {
        doc.field("priority", report.priority);
    }))
}

/// `PUT /apps/{app}/priority`.
pub async fn set_priority(rest: Rest, body: Element) -> Reply {
    let report = find(&rest).await?.report;
    let wanted = body.number("priority")?;
    let wanted = wanted.ok_or_else(|| RestError::bad_request("the body has no priority"))?;
    if wanted != report.priority {
        let call = SetPriority { id: report.submission.id, priority: wanted };
        change(&rest, Rules::Queues, call).await?;
    }
    priority(rest).await
}

/// `GET /apps/{app}/queue`.
pub async fn queue(rest: Rest) -> Reply {
    let report = find(&rest).await?.report;
    Ok(rest.format.reply(Root::Bare("appqueue"), |doc| {
        doc.field("queue", &report.queue);
    }))
}

/// `PUT /apps/{app}/queue`.
pub async fn set_queue(rest: Rest, body: Element) -> Reply {
    let report = find(&rest).await?.report;
    let target = short(body.required("queue")?, "the queue name")?;
    if *target != *report.queue {
        if report.state >= ApplicationState::Finished {
            return Err(RestError::bad_request("an application that has ended cannot be moved"));
        }
        change(&rest, Rules::Queues, Move { id: report.submission.id, queue: target.into() })
            .await?;
    }
    queue(rest).await
}

/// `GET /apps/{app}/timeouts`.
pub async fn timeouts(rest: Rest) -> Reply {
    let report = find(&rest).await?.report;
    Ok(rest.format.reply(Root::Wrapped("timeouts"), |doc| {
        doc.list("timeout", [&report], lifetime);
    }))
}

/// `GET /apps/{app}/timeouts/{type}`.
pub async fn timeout(rest: Rest) -> Reply {
    let reply = timeout_reply(&rest).await?;
    check_kind(rest.path("type"))?;
    Ok(reply)
}

/// `PUT /apps/{app}/timeout`.
pub async fn set_timeout(rest: Rest, body: Element) -> Reply {
    let (id, body) = (find(&rest).await?.report.submission.id, body.unwrapped("timeout"));
    body.text("type").map(check_kind).transpose()?;
    let deadline_ms = times::parse(body.required("expiryTime")?)?;
    change(&rest, Rules::Applications, SetDeadline { id, deadline_ms }).await?;
    timeout_reply(&rest).await
}

fn state_reply(rest: &Rest, state: ApplicationState) -> Response {
    rest.format.reply(Root::Bare("appstate"), |doc| {
        doc.field("state", state_name(state));
    })
}

async fn timeout_reply(rest: &Rest) -> Reply {
    let report = find(rest).await?.report;
    Ok(rest.format.reply(Root::Wrapped("timeout"), |doc| lifetime(doc, &report)))
}

fn check_kind(kind: &str) -> Result<(), RestError> {
    if !kind.trim().eq_ignore_ascii_case(LIFETIME) {
        return Err(RestError::bad_request(format!("the only type of timeout is {LIFETIME}")));
    }
    Ok(())
}

/// Stock answers a change that cannot be made with 503, and without the reason.
async fn change(rest: &Rest, rules: Rules, call: impl Call) -> Result<(), RestError> {
    const UNDECLARED: &str = "java.lang.reflect.UndeclaredThrowableException";
    match rest.ask(rules, call).await.map_err(RestError::from) {
        Ok(_) => Ok(()),
        Err(error) if error.status == StatusCode::BAD_REQUEST => {
            Err(RestError::new(StatusCode::SERVICE_UNAVAILABLE, UNDECLARED, error.message))
        }
        Err(error) => Err(error),
    }
}
