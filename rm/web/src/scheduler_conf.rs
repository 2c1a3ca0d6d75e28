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

// The last name of each is what Hadoop 3.5's `yarn schedulerconf` sends.
const ADD: [&str; 2] = ["add-queue", "addQueueInfo"];
const UPDATE: [&str; 2] = ["update-queue", "updateQueueInfo"];
const REMOVE: [&str; 2] = ["remove-queue", "removeQueueInfo"];
const GLOBAL: [&str; 3] = ["global", "global-updates", "globalParams"];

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
    let edits = |names: [&str; 2]| -> Result<Vec<_>, RestError> {
        names.iter().flat_map(|name| body.all(name)).map(edit).collect()
    };
    let removed = REMOVE.iter().flat_map(|name| body.all(name));
    let global = GLOBAL.iter().map(|name| pairs(body, name)).collect::<Result<Vec<_>, _>>()?;
    let change = QueueChange {
        remove: removed.map(|path| path.value().trim().to_owned()).collect(),
        add: edits(ADD)?,
        update: edits(UPDATE)?,
        global: global.concat(),
    };
    if change.paths().next().is_none() && change.global.is_empty() {
        body.refuse_others_than(
            &[&ADD[..], &UPDATE, &REMOVE, &GLOBAL, &["subClusterId"]].concat(),
        )?;
    }
    Ok(change)
}

fn edit(queue: &Element) -> Result<QueueEdit, RestError> {
    let path = queue.text("queue").map_or_else(|| queue.required("queue-name"), Ok)?;
    Ok(QueueEdit { path: path.trim().to_owned(), settings: pairs(queue, "params")? })
}

/// A map is a list of `entry`, or a plain object.
fn pairs(parent: &Element, name: &str) -> Result<Vec<(String, String)>, RestError> {
    let entries = parent.entries(name)?.into_iter().map(|(key, value)| (key, value.value()));
    let plain = parent.child(name).members().filter(|&(key, _)| key != "entry");
    Ok(entries.chain(plain).map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}
