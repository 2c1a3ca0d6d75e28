//! Mapping rules in the JSON form.

use std::path::Path;

use serde_json::Value;

use crate::files::Files;
use crate::read::reader::Reader;
use crate::text::quote;
use crate::{Fallback, MappingAction, MappingRule, Matcher, Origin};

const INLINE: &str = "yarn.scheduler.capacity.mapping-rule-json";
const FILE: &str = "yarn.scheduler.capacity.mapping-rule-json-file";
const FIELDS: [&str; 8] = [
    "type",
    "matches",
    "policy",
    "parentQueue",
    "customPlacement",
    "value",
    "create",
    "fallbackResult",
];

/// The rules, and the key that they come from.
pub(super) fn read(reader: &mut Reader<'_>) -> (&'static str, Vec<MappingRule>) {
    let (key, document) = match reader.string(INLINE) {
        Some(text) => (
            INLINE,
            serde_json::from_str(&text)
                .map_err(|error| reader.error(INLINE, format!("malformed JSON: {error}")))
                .ok(),
        ),
        None => (FILE, read_file(reader)),
    };
    let mut rules = Vec::new();
    let Some(document) = document else {
        return (key, rules);
    };
    let Some(entries) = document["rules"].as_array() else {
        reader.error(key, r#"the JSON is not of the form {"rules": [...]}"#);
        return (key, rules);
    };
    for (number, entry) in (1..).zip(entries) {
        match parse_rule(entry) {
            Ok(rule) => rules.push(rule),
            Err(fault) => reader.error(key, format!("rule {number} {fault}")),
        }
        let fields = entry.as_object().into_iter().flat_map(|fields| fields.keys());
        for field in fields.filter(|field| !FIELDS.contains(&field.as_str())) {
            reader.notice(
                key,
                format!("ignored: rule {number} has the unknown field {}", quote(field)),
            );
        }
    }
    (key, rules)
}

fn read_file(reader: &mut Reader<'_>) -> Option<Value> {
    let path = reader.string(FILE)?;
    let path = Path::new(&path);
    let text = Files::default().text(path);
    let text = text.map_err(|problem| reader.error(FILE, problem.to_string())).ok()?;
    let refuse = |error: serde_json::Error| {
        reader.error_at(
            Origin::line(&path.into(), error.line()),
            FILE,
            format!("malformed JSON: {error}"),
        );
    };
    serde_json::from_str(&text).map_err(refuse).ok()
}

/// The error completes a sentence about the rule.
fn parse_rule(rule: &Value) -> Result<MappingRule, String> {
    let matches = required(rule, "matches")?;
    let matcher = match (required(rule, "type")?.as_str(), matches.as_str()) {
        ("user", "*") => Matcher::All,
        ("user", _) => Matcher::User(matches),
        ("group", "*") => return Err("matches \"*\", which only a user rule can".to_owned()),
        ("group", _) => Matcher::Group(matches),
        ("application", _) => Matcher::ApplicationName(matches),
        (other, _) => return Err(not_one_of("type", other, "user, group, application")),
    };
    let fallback = match text(rule, "fallbackResult")?.as_deref() {
        None | Some("skip") => Fallback::Skip,
        Some("reject") => Fallback::Reject,
        Some("placeDefault") => Fallback::PlaceDefault,
        Some(other) => {
            return Err(not_one_of("fallbackResult", other, "skip, reject, placeDefault"));
        }
    };
    Ok(MappingRule { matcher, action: parse_action(rule)?, fallback })
}

fn parse_action(rule: &Value) -> Result<MappingAction, String> {
    let mut create = match text(rule, "create")?.as_deref() {
        None | Some("true") => true,
        Some("false") => false,
        Some(other) => return Err(not_one_of("create", other, "true, false")),
    };
    let parent = text(rule, "parentQueue")?.map_or(String::new(), |parent| parent + ".");
    let target = match required(rule, "policy")?.as_str() {
        "reject" => return Ok(MappingAction::Reject),
        "setDefaultQueue" => return required(rule, "value").map(MappingAction::SetDefault),
        "defaultQueue" => {
            create = false;
            "%default".to_owned()
        }
        "specified" => "%specified".to_owned(),
        "custom" => required(rule, "customPlacement")?,
        "user" => parent + "%user",
        "applicationName" => parent + "%application",
        "primaryGroup" => parent + "%primary_group",
        "primaryGroupUser" => parent + "%primary_group.%user",
        "secondaryGroup" => parent + "%secondary_group",
        "secondaryGroupUser" => parent + "%secondary_group.%user",
        other => {
            let policies = "specified, reject, defaultQueue, user, applicationName, primaryGroup, primaryGroupUser, secondaryGroup, secondaryGroupUser, custom, setDefaultQueue";
            return Err(not_one_of("policy", other, policies));
        }
    };
    Ok(MappingAction::Place { target, create })
}

/// Like Hadoop's parser, it takes numbers and booleans for text.
fn text(rule: &Value, field: &str) -> Result<Option<String>, String> {
    match &rule[field] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        Value::Array(_) | Value::Object(_) => Err(format!("has no plain value for {field}")),
        other => Ok(Some(other.to_string())),
    }
}

fn required(rule: &Value, field: &str) -> Result<String, String> {
    let text = text(rule, field)?.filter(|text| !text.is_empty());
    text.ok_or_else(|| format!("needs the field {field}"))
}

fn not_one_of(field: &str, value: &str, choices: &str) -> String {
    format!("has the {field} {}, which is not one of {choices}", quote(value))
}
