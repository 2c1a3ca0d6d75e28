//! The ways in which a queue's keys spell out resources.

use super::shares::MAX_WEIGHT;
use crate::read::reader::{items, parse_float, within};
use crate::text::quote;
use crate::{
    CapacityVector, MAX_AMOUNT, MAX_RESOURCE_TYPES, MEMORY, Portion, Resource, ResourceTypes,
    UnitError,
};

/// `memory=10Gi,vcores=12`, the inside of an absolute capacity's brackets.
///
/// As in Hadoop, an entry with an unknown type or unit is left out; it is added to `dropped`.
pub(super) fn parse_absolute(
    text: &str,
    types: &ResourceTypes,
    dropped: &mut Vec<String>,
) -> Result<Resource, String> {
    let mut resource = Resource::ZERO;
    for item in items(text) {
        let (name, amount, units) = split_entry(item)?;
        if units == "%" || units == "w" {
            return Err("is a capacity vector, which needs legacy-queue-mode.enabled to be false"
                .to_owned());
        }
        match types.index_of(name).map(|index| (index, in_own_unit(types, index, amount, units))) {
            Some((index, Ok(amount))) => resource[index] = amount,
            Some((_, Err(UnitError::Overflow))) => return Err(too_large(name)),
            Some((_, Err(UnitError::Unknown(_)))) | None => dropped.push(item.to_owned()),
        }
    }
    Ok(resource)
}

/// `memory=50%,vcores=2w,gpu=1`, the inside of a capacity vector's brackets.
///
/// An entry with an unknown type is added to `dropped`.
pub(super) fn parse_vector(
    text: &str,
    types: &ResourceTypes,
    dropped: &mut Vec<String>,
) -> Result<CapacityVector, String> {
    let mut vector = CapacityVector([Portion::Absolute(0); MAX_RESOURCE_TYPES]);
    for item in items(&text.replace(' ', "")) {
        let refuse = |fault: String| format!("has {}, whose amount {fault}", quote(item));
        let (name, value) = item.split_once('=').ok_or_else(|| refuse("is missing".to_owned()))?;
        let Some(index) = types.index_of(name) else {
            dropped.push(item.to_owned());
            continue;
        };
        let digits = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
        let number = |most| {
            parse_float(digits).and_then(|number| within(number, 0.0..=most)).map_err(refuse)
        };
        vector.0[index] = match &value[digits.len()..] {
            "%" => Portion::Percent(number(100.0)?),
            "w" => Portion::Weight(number(MAX_WEIGHT)?),
            units => {
                let amount = in_own_unit(types, index, number(MAX_AMOUNT as f32)? as i64, units);
                Portion::Absolute(amount.map_err(|error| refuse(format!("has no value: {error}")))?)
            }
        };
    }
    Ok(vector)
}

/// `memory-mb=4G,vcores=2`, a queue's largest container. Types that it does not name are 0.
pub(super) fn parse_allocation(text: &str, types: &ResourceTypes) -> Result<Resource, String> {
    let mut resource = Resource::ZERO;
    for item in items(text) {
        let (name, amount, units) = split_entry(item)?;
        let index = types.index_of(name).or_else(|| types.index_of(&format!("yarn.io/{name}")));
        let index =
            index.ok_or_else(|| format!("names {}, which is not a resource type", quote(name)))?;
        let units = match units {
            "" => "",
            "M" | "m" | "Mi" => "Mi",
            "G" | "g" | "Gi" => "Gi",
            _ => {
                return Err(format!("has the unit {}; only M and G are known here", quote(units)));
            }
        };
        // Hadoop reads the unit of memory alone.
        let units = if index == MEMORY { units } else { "" };
        resource[index] = in_own_unit(types, index, amount, units).map_err(|_| too_large(name))?;
    }
    Ok(resource)
}

/// The name, the number and the unit of `name=12Gi`.
fn split_entry(item: &str) -> Result<(&str, i64, &str), String> {
    let fault = || format!("has {} where name=amount belongs, with a whole amount", quote(item));
    let (name, value) = item.split_once('=').ok_or_else(fault)?;
    let digits = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let amount =
        digits.trim().parse().ok().filter(|&amount: &i64| amount >= 0).ok_or_else(fault)?;
    Ok((name.trim(), amount, &value[digits.len()..]))
}

/// An amount without a unit is already in its type's.
fn in_own_unit(
    types: &ResourceTypes,
    index: usize,
    amount: i64,
    units: &str,
) -> Result<i64, UnitError> {
    let amount = if units.is_empty() { amount } else { types.convert(index, amount, units)? };
    if amount <= MAX_AMOUNT { Ok(amount) } else { Err(UnitError::Overflow) }
}

fn too_large(name: &str) -> String {
    format!("has more than {MAX_AMOUNT} of {name}")
}
