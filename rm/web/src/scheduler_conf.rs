//! `scheduler-conf`: reading and changing mutable queues.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::{Caller, GetQueueConf};
use ryarn_conf::{QueueChange, QueueEdit, QueueProperties};
use ryarn_server::Rules;

use crate::Site;
use crate::guards::{check_change, check_named};
use crate::rest::{Element, Format, Reply, Rest, RestError, Root};

pub async fn get(rest: Rest) -> Reply {
    let conf = rest.serving.reloader.queue_conf(admitted(&rest).await?).await;
    reply(conf.map(|conf| properties(rest.format, &conf.properties)))
}

pub async fn version(rest: Rest) -> Reply {
    let conf = rest.serving.reloader.queue_conf(admitted(&rest).await?).await;
    reply(conf.map(|conf| {
        rest.format
            .reply(Root::Strings("configversion"), |doc| _ = doc.field("versionID", conf.version))
    }))
}

pub async fn update(rest: Rest, body: Element) -> Reply {
    let changed = rest.serving.reloader.change_queues(admitted(&rest).await?, change(&body)?).await;
    reply(
        changed
            .map(|()| Format::text(StatusCode::OK, "Configuration change successfully applied.")),
    )
}

pub async fn validate(rest: Rest, body: Element) -> Reply {
    let keys = rest.serving.reloader.validate_queues(admitted(&rest).await?, change(&body)?).await;
    reply(keys.map(|keys| properties(rest.format, &keys)))
}

/// As on stock, this is a GET although it changes state.
pub async fn format(State(site): State<Site>, rest: Rest, headers: HeaderMap) -> Reply {
    check_change(&site, &rest.caller, &headers)?;
    let formatted = rest.serving.reloader.format_queues(admitted(&rest).await?).await;
    let done = || Format::text(StatusCode::OK, "Configuration under store successfully formatted.");
    reply(formatted.map(|()| done()))
}

/// The caller, if they may see the keys at all.
async fn admitted(rest: &Rest) -> Result<Caller, RestError> {
    check_named(&rest.serving.wire.settings, &rest.caller)?;
    let caller = Caller::User {
        user: rest.principal(Rules::QueueChanges).await?,
        address: Some(rest.caller.peer.ip().to_canonical()),
    };
    match rest.serving.core.call(caller.clone(), GetQueueConf).await {
        Ok(_) => Ok(caller),
        Err(error) if error.class == Exception::Standby => Err(error.into()),
        Err(error) => Err(RestError::forbidden(error.message)),
    }
}

/// A refusal is plain text, which `yarn schedulerconf` prints.
fn reply(result: Result<Response, RemoteError>) -> Reply {
    result.or_else(|error| match error.class {
        Exception::Standby => Err(error.into()),
        _ => Ok(Format::text(StatusCode::BAD_REQUEST, error.message)),
    })
}

fn properties(format: Format, keys: &QueueProperties) -> Response {
    format.reply(Root::Strings("configuration"), |doc| {
        doc.list("property", keys, |doc, (name, value)| {
            _ = doc.field("name", name).field("value", value)
        });
    })
}

fn change(body: &Element) -> Result<QueueChange, RestError> {
    let body = body.unwrapped("sched-conf");
    let edit = |queue: &Element| -> Result<_, RestError> {
        let path = queue.required("queue-name")?.trim().to_owned();
        Ok(QueueEdit { path, settings: pairs(queue, "params")? })
    };
    Ok(QueueChange {
        remove: body.all("remove-queue").map(|path| path.value().trim().to_owned()).collect(),
        add: body.all("add-queue").map(edit).collect::<Result<_, _>>()?,
        update: body.all("update-queue").map(edit).collect::<Result<_, _>>()?,
        // The `yarn` command sends the same map under both names.
        global: [pairs(body, "global")?, pairs(body, "global-updates")?].concat(),
    })
}

fn pairs(parent: &Element, name: &str) -> Result<Vec<(String, String)>, RestError> {
    let entries = parent.entries(name)?.into_iter();
    Ok(entries.map(|(key, value)| (key.to_owned(), value.value().to_owned())).collect())
}
