//! `/logLevel`, which `yarn daemonlog` calls.

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Html;
use maud::{DOCTYPE, PreEscaped, html};
use ryarn_server::logs::Logger;
use tracing::level_filters::LevelFilter;

use crate::guards::check_change;
use crate::{Site, Visitor, WebError};

/// The command prints the lines that start with this, without their tags.
const MARKER: &str = "\n<!-- OUTPUT -->";

#[derive(serde::Deserialize)]
pub struct Wish {
    log: Option<String>,
    level: Option<String>,
}

pub async fn page(
    State(site): State<Site>,
    visitor: Visitor,
    headers: HeaderMap,
    Query(wish): Query<Wish>,
) -> Result<Html<String>, WebError> {
    if wish.level.is_some() {
        check_change(&site, &visitor.caller, &headers)?;
    }
    visitor.users.check_admin(&visitor.caller).await?;
    let [name, level] = [&wish.log, &wish.level]
        .map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
    let results = name.map(|name| carry_out(&visitor.caller.user, name, level)).unwrap_or_default();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; title { "Log level" } }
            body {
                h1 { "Log level" }
                @for (label, value) in results {
                    (PreEscaped(MARKER)) (label) ": " b { (value.escape_debug()) } br;
                }
                "\n"
                form {
                    label { "Logger " input name="log" size="60" value=(name.unwrap_or("root")); } " "
                    label { "New level, if any " input name="level"; } " "
                    button { "Send" }
                }
            }
        }
    };
    Ok(Html(page.into_string()))
}

/// Scripts look for `Effective Level`.
fn carry_out(user: &str, name: &str, level: Option<&str>) -> Vec<(&'static str, String)> {
    let mut results = vec![("Submitted Class Name", name.to_owned())];
    let Some(logger) = Logger::named(name) else {
        results.push(("Not changed", "ryarn has no logger that stands for this name".into()));
        return results;
    };
    results.push(("Logger", logger.name().to_owned()));
    if let Some(text) = level {
        results.push(match parse_level(text).map(|level| logger.set_level(level)) {
            None => ("Bad Level", text.to_owned()),
            Some(Err(fault)) => ("Not changed", fault),
            Some(Ok(())) => {
                tracing::info!(?user, logger = logger.name(), level = text, "a log level is set");
                ("Submitted Level", text.to_owned())
            }
        });
    }
    results.push(("Effective Level", logger.level().to_string().to_uppercase()));
    results
}

/// log4j's names.
fn parse_level(text: &str) -> Option<LevelFilter> {
    Some(match &*text.to_ascii_uppercase() {
        "ALL" | "TRACE" => LevelFilter::TRACE,
        "DEBUG" => LevelFilter::DEBUG,
        "INFO" => LevelFilter::INFO,
        "WARN" => LevelFilter::WARN,
        "ERROR" | "FATAL" => LevelFilter::ERROR,
        "OFF" => LevelFilter::OFF,
        _ => return None,
    })
}
