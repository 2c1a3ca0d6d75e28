//! `/conf`: the site's keys as they were at the start, without their secrets.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use quick_xml::escape::escape;
use regex::Regex;
use ryarn_conf::{Configuration, Origin, Property};
use serde_json::{Value, json};

use crate::WebError;

/// These are hidden whatever the site's own list says.
const SECRET_KEYS: &str = r"(?ix)
    (secret | password | credential | \.pass | \.auth | sensitive-config-keys) $
    | oauth .* (secret | password | token)
    | ^ fs\.s3a\. .* (encryption | secret\.key | session\.key | session\.token)
    | ^ fs\. (azure\.account\.key | azure\.oauth2 | adl\.oauth2 | gs\.(encryption | proxy | auth))";

/// What `/conf` shows, by key. The queues' file is left out, as on stock.
#[derive(Clone, Default)]
pub(crate) struct Properties(Arc<BTreeMap<String, Shown>>);

struct Shown {
    /// As it is written, and with `${}` expanded. A secret has neither.
    values: Option<[String; 2]>,
    is_final: bool,
    source: String,
}

/// XML, or JSON if that is asked for.
pub(crate) async fn show(
    State(Properties(all)): State<Properties>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Result<Response, WebError> {
    let name = query.get("name").filter(|name| !name.is_empty());
    let find = |name| {
        all.get_key_value(name).ok_or_else(|| WebError::NotFound(format!("{name:?} is not set")))
    };
    let one = name.map(find).transpose()?;
    let accepted = headers.get(ACCEPT).and_then(|accepted| accepted.to_str().ok());
    if accepted.is_some_and(|accepted| accepted.contains("json")) {
        let body = match one {
            Some(one) => json!({ "property": as_json(one) }),
            None => json!({ "properties": all.iter().map(as_json).collect::<Value>() }),
        };
        return Ok(([(CONTENT_TYPE, "application/json")], body.to_string()).into_response());
    }
    let body = one.map(as_xml).unwrap_or_else(|| {
        format!("<configuration>\n{}</configuration>\n", all.iter().map(as_xml).collect::<String>())
    });
    let body = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{body}");
    Ok(([(CONTENT_TYPE, "text/xml; charset=utf-8")], body).into_response())
}

impl Properties {
    /// Hides the values of the built-in secret keys, and of those that `patterns` match.
    pub fn new(configuration: &Configuration, patterns: &[String]) -> Self {
        let patterns = patterns.iter().map(String::as_str).chain([SECRET_KEYS]);
        let patterns = patterns.map(Regex::new).collect::<Result<Vec<_>, _>>().inspect_err(|error| {
            let key = "hadoop.security.sensitive-config-keys";
            tracing::warn!(cause = ?error.to_string(), "/conf hides every value: {key} is not understood");
        });
        let is_secret = |key: &str| {
            patterns.as_ref().map_or(true, |all| all.iter().any(|pattern| pattern.is_match(key)))
        };
        let expanded = |key| configuration.get(key).ok().flatten();
        let keys = || configuration.site_properties();
        let secrets = keys().filter(|(key, _)| is_secret(key)).filter_map(|(key, _)| expanded(key));
        let secrets: Vec<_> = secrets.filter(|secret| !secret.is_empty()).collect();
        let shown = keys().map(|(key, Property { value, origin })| {
            // A reference to a secret stays a reference.
            let safe = expanded(key).filter(|it| !secrets.iter().any(|secret| it.contains(secret)));
            let values = (!is_secret(key)).then(|| [value.clone(), safe.unwrap_or(value.clone())]);
            let is_final = configuration.is_final(key);
            (key.to_owned(), Shown { values, is_final, source: source(origin) })
        });
        Self(Arc::new(shown.collect()))
    }
}

fn source(origin: &Origin) -> String {
    match origin {
        Origin::File { path, .. } => path.file_name().unwrap_or_default().display().to_string(),
        other => other.to_string(),
    }
}

fn as_json((key, shown): (&String, &Shown)) -> Value {
    let value = shown.values.as_ref().map_or("<redacted>", |[_, expanded]| expanded);
    json!({ "key": key, "value": value, "isFinal": shown.is_final, "resource": shown.source })
}

fn as_xml((key, shown): (&String, &Shown)) -> String {
    let value = shown.values.as_ref().map_or("******", |[written, _]| written);
    // XML has no way to write most control characters.
    let is_barred = |c: char| c < ' ' && !"\t\n\r".contains(c);
    let [key, value, source] =
        [key, value, &shown.source].map(|text| escape(text).replace(is_barred, "\u{fffd}"));
    format!(
        "<property><name>{key}</name><value>{value}</value><final>{}</final>\
         <source>{source}</source></property>\n",
        shown.is_final
    )
}
