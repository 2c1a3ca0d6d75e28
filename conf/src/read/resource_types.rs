//! `yarn.resource-types`, and the smallest and largest container.

use std::collections::HashSet;

use super::reader::{MAX_INT, Reader, parse_integer, within};
use crate::text::quote;
use crate::{
    MAX_AMOUNT, MAX_RESOURCE_TYPES, MEMORY, ResourceType, ResourceTypes, SchedulerKind, VCORES,
    convert_units,
};

pub(super) const RESOURCE_TYPES: &str = "yarn.resource-types";
/// Marks a type that names a volume, which Hadoop does not count either.
const VOLUME_TAG: &str = "system:csi-volume";

pub(super) fn read(reader: &mut Reader<'_>, scheduler: SchedulerKind) -> ResourceTypes {
    let least = i64::from(scheduler != SchedulerKind::Fair);
    let mut types = ResourceTypes::default();
    read_built_in(reader, &mut types.types[MEMORY], "mb", least, MAX_AMOUNT);
    read_built_in(reader, &mut types.types[VCORES], "vcores", least, MAX_INT);
    let names = reader.list(RESOURCE_TYPES).unwrap_or_default();
    let mut seen = HashSet::new();
    for name in &names {
        let fault = if ["memory", "memory-mb", "vcores"].contains(&name.as_str()) {
            "always exists and cannot be declared"
        } else if !is_valid_name(name) {
            "is not a resource name: [namespace/], a letter, then letters, digits, '.', '_' or '-'"
        } else if !seen.insert(name) {
            "is listed twice"
        } else {
            types.types.extend(read_declared(reader, name));
            continue;
        };
        reader.error(RESOURCE_TYPES, format!("{} {fault}", quote(name)));
    }
    if types.types.len() > MAX_RESOURCE_TYPES {
        let (count, limit) = (types.types.len() - 2, MAX_RESOURCE_TYPES - 2);
        reader.error(RESOURCE_TYPES, format!("{count} types are declared; the limit is {limit}"));
        types.types.truncate(MAX_RESOURCE_TYPES);
    }
    types
}

/// Memory or vcores. The type's own keys go before the scheduler's, unless they are -1.
fn read_built_in(
    reader: &mut Reader<'_>,
    kind: &mut ResourceType,
    suffix: &str,
    least_minimum: i64,
    most: i64,
) {
    let errors = reader.error_count();
    let mut read_bound = |bound: &str, least: i64, amount: &mut i64| {
        let own_key = format!("{RESOURCE_TYPES}.{}.{bound}-allocation", kind.name);
        let mut key = format!("yarn.scheduler.{bound}-allocation-{suffix}");
        if reader.text(&own_key).is_some_and(|text| text != "-1") {
            if reader.is_set(&key) && reader.text(&key) != reader.text(&own_key) {
                reader.notice(&key, format!("ignored: {own_key} goes before it"));
            }
            key = own_key;
        }
        *amount = reader.integer(&key, least..=most).unwrap_or(*amount);
        key
    };
    let minimum_key = read_bound("minimum", least_minimum, &mut kind.minimum);
    let maximum_key = read_bound("maximum", 1, &mut kind.maximum);
    if reader.error_count() == errors {
        check_bounds(reader, kind, &minimum_key, &maximum_key);
    }
}

fn read_declared(reader: &mut Reader<'_>, name: &str) -> Option<ResourceType> {
    let key = |setting| format!("{RESOURCE_TYPES}.{name}.{setting}");
    let (minimum_key, maximum_key) = (key("minimum-allocation"), key("maximum-allocation"));
    reader.choice(&key("type"), &[("COUNTABLE", ())]);
    let maximum = |text: &str| match parse_integer(text)? {
        i64::MAX => Ok(MAX_AMOUNT),
        amount => within(amount, 0..=MAX_AMOUNT),
    };
    let kind = ResourceType {
        name: name.to_owned(),
        units: reader.parse(&key("units"), |units| check_units(name, units)).unwrap_or_default(),
        minimum: reader.integer(&minimum_key, 0..=MAX_AMOUNT).unwrap_or(0),
        maximum: reader.parse(&maximum_key, maximum).unwrap_or(MAX_AMOUNT),
        tags: reader.list(&key("tags")).unwrap_or_default(),
    };
    check_bounds(reader, &kind, &minimum_key, &maximum_key);
    if kind.tags.iter().any(|tag| tag == VOLUME_TAG) {
        reader.notice(&key("tags"), "the type is left out: CSI volumes are not supported");
        return None;
    }
    Some(kind)
}

fn check_units(name: &str, units: &str) -> Result<String, String> {
    if matches!(name, "yarn.io/gpu" | "yarn.io/fpga") && !units.is_empty() {
        return Err(format!("cannot be used: {name} is counted without a unit"));
    }
    convert_units(0, units, "").map_err(|_| "is not one of p n u m k M G T P Ki Mi Gi Ti Pi")?;
    Ok(units.to_owned())
}

fn check_bounds(
    reader: &mut Reader<'_>,
    kind: &ResourceType,
    minimum_key: &str,
    maximum_key: &str,
) {
    let ResourceType { minimum, maximum, .. } = kind;
    if minimum > maximum {
        let message = format!("{minimum_key} ({minimum}) is above {maximum_key} ({maximum})");
        reader.error(reader.culprit(minimum_key, maximum_key), message);
    }
}

fn is_valid_name(name: &str) -> bool {
    let (namespace, local) =
        name.split_once('/').map_or((None, name), |(namespace, local)| (Some(namespace), local));
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    namespace.is_none_or(|namespace| namespace.split('.').all(is_label))
        && local.starts_with(|c: char| c.is_ascii_alphabetic())
        && local.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
