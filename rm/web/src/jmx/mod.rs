//! `/jmx`: the beans that dashboards read from a stock ResourceManager.

mod bean;
mod cluster;
mod pattern;
mod queues;
mod server;

use std::collections::{BTreeMap, HashMap};

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE};
use axum::response::IntoResponse;

pub(crate) use self::bean::Averages;
use self::bean::Bean;
use self::pattern::Pattern;
use crate::scrape::Scrape;
use crate::{Site, Visitor, WebError};

/// The beans that `qry` selects, or the one attribute that `get` names. Only what is selected is
/// gathered. A standby has the beans of its process alone.
pub(crate) async fn show(
    State(site): State<Site>,
    Extension(averages): Extension<Averages>,
    Query(query): Query<HashMap<String, String>>,
    visitor: Visitor,
) -> Result<impl IntoResponse, WebError> {
    let (pattern, attribute) = selection(&query)?;
    let (scrape, mut beans) = (Scrape::begin().await, Vec::new());
    let mut queues = None;
    if let Some(visit) = visitor.visit(&site) {
        beans = cluster::gather(&visit, &pattern, &averages).await?;
        queues = Some(queues::Queues::gather(&visit, &pattern).await?);
    }
    let written = scrape.write(move || {
        beans.extend(queues.iter().flat_map(queues::Queues::beans));
        beans.extend(server::beans(&site, &pattern, &averages));
        beans.retain(|bean| pattern.matches(&bean.name));
        let is_found = attribute.is_none_or(|attribute| keep_only(&mut beans, &attribute));
        let body = serde_json::to_vec_pretty(&BTreeMap::from([("beans", beans)]));
        let status = if is_found { StatusCode::OK } else { StatusCode::NOT_FOUND };
        (status, body.expect("every key is text"))
    });
    let (status, body) = written.await;
    let json = (CONTENT_TYPE, "application/json; charset=utf8");
    Ok((status, [json, (ACCESS_CONTROL_ALLOW_ORIGIN, "*")], body))
}

fn selection(query: &HashMap<String, String>) -> Result<(Pattern, Option<String>), WebError> {
    let (text, attribute) = match query.get("get").map(|text| text.rsplit_once("::")) {
        Some(Some((text, attribute))) if !attribute.is_empty() => (text, Some(attribute.into())),
        Some(_) => return Err(WebError::BadRequest("get must be NAME::ATTRIBUTE".into())),
        None => (query.get("qry").map_or("", String::as_str), None),
    };
    let fault = || WebError::BadRequest("a pattern must be like domain:key=value,*".into());
    Ok((Pattern::parse(text).ok_or_else(fault)?, attribute))
}

/// Drops every other attribute, and says whether all beans have this one.
fn keep_only(beans: &mut [Bean], attribute: &str) -> bool {
    let mut is_found = true;
    for bean in beans {
        let wanted = bean.fields.split_off(2).into_iter().find(|(key, _)| key == attribute);
        is_found &= wanted.is_some();
        match wanted {
            Some((key, value)) => bean.set(&key, value),
            None => bean.set("result", "ERROR").set("message", format!("it has no {attribute}")),
        };
    }
    is_found
}
