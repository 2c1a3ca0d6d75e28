//! `POST /scheduler/logs`. Stock writes its scheduler's debug log to a file for a while; here the
//! log gets the reasons for which applications wait.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::{Extension, Form};
use ryarn_cluster::{CheckAdmin, ListPartitions, ListWaiting};
use ryarn_server::Rules;
use tokio::task::AbortHandle;
use tracing::info;

use crate::rest::{Format, Reply, Rest, RestError};
use crate::{Visit, WebError};

const LONGEST_S: u64 = 3600;

/// The logging that is under way. A new request replaces it.
#[derive(Clone, Default)]
pub struct Logging(Arc<Mutex<Option<AbortHandle>>>);

#[derive(serde::Deserialize)]
pub struct Period {
    time: i64,
}

pub async fn start(
    rest: Rest,
    Extension(Logging(current)): Extension<Logging>,
    form: Result<Form<Period>, FormRejection>,
) -> Reply {
    if rest.serving.wire.settings.security.acls_enabled {
        rest.ask(Rules::Admins, CheckAdmin).await?;
    }
    let fault = format!("the form must have a time, of 1 to {LONGEST_S} seconds");
    let Ok(Form(Period { time })) = form else {
        let class = "java.lang.NumberFormatException";
        return Err(RestError::new(StatusCode::BAD_REQUEST, class, fault));
    };
    let seconds = u64::try_from(time).ok().filter(|time| (1..=LONGEST_S).contains(time));
    let seconds = seconds.ok_or_else(|| RestError::bad_request(fault))?;
    let task = tokio::spawn(log_waits(rest.visit, seconds)).abort_handle();
    let replaced = current.lock().unwrap_or_else(PoisonError::into_inner).replace(task);
    replaced.inspect(AbortHandle::abort);
    Ok(Format::text(StatusCode::OK, format!("For {seconds} s the log says why applications wait.")))
}

/// Looks once a second, and logs the reasons that have changed.
async fn log_waits(visit: Visit, seconds: u64) -> Result<(), WebError> {
    let (mut ticks, mut logged) = (tokio::time::interval(Duration::from_secs(1)), BTreeMap::new());
    for _ in 0..seconds {
        ticks.tick().await;
        let mut waiting = BTreeMap::new();
        for partition in visit.ask(Rules::None, ListPartitions).await? {
            let found = visit.ask(Rules::Applications, ListWaiting::Partition(partition.label));
            waiting.extend(found.await?.into_iter().map(|it| (it.id, it)));
        }
        for (id, application) in waiting.iter().filter(|&(id, it)| logged.get(id) != Some(it)) {
            for reason in &application.reasons {
                info!(%id, queue = ?application.queue, reason = ?reason.text, "application waits");
            }
        }
        logged = waiting;
    }
    Ok(())
}
