//! `resource-profiles.json`: container sizes by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::reader::{Reader, parse_integer, within};
use crate::files::Files;
use crate::text::quote;
use crate::{
    MAX_AMOUNT, MEMORY_MB_NAME, Origin, PROFILES_ENABLED, Problem, Resource, ResourceTypes,
    VCORES_NAME,
};

const SOURCE_FILE: &str = "yarn.resourcemanager.resource-profiles.source-file";
/// Every AM is sent them all.
const MOST_PROFILES: usize = 10_000;

/// `None` unless profiles are enabled.
pub(super) fn read(
    reader: &mut Reader<'_>,
    types: &ResourceTypes,
) -> Option<BTreeMap<String, Resource>> {
    let name = reader.string(SOURCE_FILE).unwrap_or_else(|| "resource-profiles.json".into());
    reader.flag(PROFILES_ENABLED)?.then_some(())?;
    let path: Arc<Path> = locate(reader.configuration.directory(), &name).into();
    let (text, entries) = entries(&path).map_err(|error| reader.push_error(error)).ok()?;
    let problem = |name: &str, message: String| {
        Problem::new(origin_of(&path, &text, name), message).with_key(name)
    };
    let built_in = [("minimum".into(), types.minimum()), ("maximum".into(), types.maximum())];
    let mut profiles = BTreeMap::from(built_in);
    for (name, entry) in &entries {
        let size = match entry {
            _ if name.is_empty() => Err("a profile needs a name".into()),
            _ if profiles.contains_key(name) => {
                Err("this profile is made from the resource types, and cannot be given".into())
            }
            Value::Object(amounts) => size(amounts, types),
            _ => {
                reader.push_notice(problem(name, "ignored: a profile is a JSON object".into()));
                continue;
            }
        };
        match size {
            Ok(size) => drop(profiles.insert(name.clone(), size)),
            Err(fault) => reader.push_error(problem(name, fault)),
        }
    }
    if !entries.get("default").is_some_and(Value::is_object) {
        reader.push_error(Problem::new(Origin::file(&path), "there is no profile \"default\""));
    }
    Some(profiles)
}

/// As in Hadoop: beside the other files, or else from the working directory.
fn locate(directory: Option<&Path>, name: &str) -> PathBuf {
    let beside = directory.map(|directory| directory.join(name));
    beside.filter(|path| path.exists() || !Path::new(name).exists()).unwrap_or_else(|| name.into())
}

/// The file's text, and what it says.
fn entries(path: &Arc<Path>) -> Result<(String, Map<String, Value>), Problem> {
    let text = Files::default().text(path)?;
    let entries: Map<_, _> = serde_json::from_str(&text).map_err(|error| {
        let message = format!("this is not a JSON object of profiles: {error}");
        Problem::new(Origin::line(path, error.line().max(1)), message)
    })?;
    if entries.len() > MOST_PROFILES {
        let message = format!("there are more than {MOST_PROFILES} profiles");
        return Err(Problem::new(Origin::file(path), message));
    }
    Ok((text, entries))
}

/// The line that first has a profile's name.
fn origin_of(path: &Arc<Path>, text: &str, name: &str) -> Origin {
    let before = text.find(&Value::from(name).to_string()).map(|start| &text[..start]);
    before.map_or(Origin::file(path), |before| Origin::line(path, 1 + before.matches('\n').count()))
}

fn size(amounts: &Map<String, Value>, types: &ResourceTypes) -> Result<Resource, String> {
    if !amounts.contains_key(MEMORY_MB_NAME) || !amounts.contains_key(VCORES_NAME) {
        return Err(format!("a profile must have {MEMORY_MB_NAME} and {VCORES_NAME}"));
    }
    let mut size = Resource::ZERO;
    for (name, value) in amounts {
        let index = types.types.iter().position(|kind| kind.name == *name).ok_or_else(|| {
            let known: Vec<_> = types.types.iter().map(|kind| kind.name.as_str()).collect();
            format!("{} is not one of the resource types {}", quote(name), known.join(", "))
        })?;
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        size[index] = amount(&text, index, types)
            .map_err(|fault| format!("its {name}, {}, {fault}", quote(&text)))?;
    }
    Ok(size)
}

/// A whole number, in the type's own unit unless it names another.
fn amount(text: &str, index: usize, types: &ResourceTypes) -> Result<i64, String> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    // Programs that write JSON give whole numbers a point.
    let number = parse_integer(digits.trim_end().trim_end_matches(".0"))?;
    let amount = match &text[digits.len()..] {
        "" => number,
        units => types.convert(index, number, units).map_err(|it| format!("is wrong: {it}"))?,
    };
    within(amount, 0..=MAX_AMOUNT)
}
