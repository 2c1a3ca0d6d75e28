//! The ways in which the allocation file spells out resources.

use crate::text::quote;
use crate::{
    FairAmount, FairResources, MAX_AMOUNT, MAX_RESOURCE_TYPES, MEMORY, ResourceTypes, VCORES,
};

const FORMS: &str = "is not like \"1024 mb, 2 vcores\", \"50%\", \"50% memory, 25% cpu\" or \"memory-mb=1024, vcores=2\"";

/// Types that `name=amount` leaves out get `missing`. The error completes a sentence about `text`.
pub(super) fn parse_resources(
    text: &str,
    types: &ResourceTypes,
    missing: i64,
) -> Result<FairResources, String> {
    if text.contains('=') {
        return parse_named(text, types, missing);
    }
    let text = text.to_ascii_lowercase();
    let parsed =
        if text.contains('%') { parse_percentages(&text) } else { parse_mb_and_vcores(&text) };
    parsed.ok_or_else(|| FORMS.to_owned())
}

/// `memory-mb=1024, vcores=2` or `memory-mb=50%, vcores=25%`.
fn parse_named(text: &str, types: &ResourceTypes, missing: i64) -> Result<FairResources, String> {
    let is_percent = text.contains('%');
    let unnamed =
        if is_percent { FairAmount::Percent(100.0) } else { FairAmount::Absolute(missing) };
    let mut resources = FairResources([unnamed; MAX_RESOURCE_TYPES]);
    for entry in text.trim_end_matches(',').split(',') {
        let (name, value) = entry.split_once('=').ok_or(FORMS)?;
        let (name, value) = (name.trim(), value.trim());
        let index = (types.index_of(name))
            .ok_or_else(|| format!("names {}, which is not a resource type", quote(name)))?;
        let (amount, wanted) = match is_percent {
            true => (percent(value, ""), "a percentage, as another entry is one"),
            false => (value.parse().ok().map(absolute), "a whole number without a unit"),
        };
        resources.0[index] =
            amount.ok_or_else(|| format!("has {} where it needs {wanted}", quote(value)))?;
    }
    Ok(resources)
}

/// `50%` or `50% memory, 25% cpu`.
fn parse_percentages(text: &str) -> Option<FairResources> {
    if let Some(all) = percent(text.trim_end_matches(','), "") {
        return Some(FairResources([all; MAX_RESOURCE_TYPES]));
    }
    let mut resources = FairResources([FairAmount::Percent(0.0); MAX_RESOURCE_TYPES]);
    for (index, name) in [(MEMORY, "memory"), (VCORES, "cpu")] {
        resources.0[index] = percent(text.split(',').find(|part| part.contains(name))?, name)?;
    }
    Some(resources)
}

/// `1024 mb, 2 vcores`, in either order and with or without the comma.
fn parse_mb_and_vcores(text: &str) -> Option<FairResources> {
    let mut resources = FairResources::NOTHING;
    let (mut rest, mut seen) = (text, [false; 2]);
    while !rest.is_empty() {
        let (number, after) = split_number(rest)?;
        let (index, after) = match after.strip_prefix("mb") {
            Some(after) => (MEMORY, after),
            None => (VCORES, after.strip_prefix("vcores")?),
        };
        if std::mem::replace(&mut seen[index], true) {
            return None;
        }
        resources.0[index] = absolute(number as u64);
        rest = after.trim_start_matches(|c: char| c == ',' || c == ';' || c.is_whitespace());
    }
    (seen == [true; 2]).then_some(resources)
}

/// `50 %`, followed by `name`.
fn percent(text: &str, name: &str) -> Option<FairAmount> {
    let (number, rest) = split_number(text.trim())?;
    (rest.strip_prefix('%')?.trim_start() == name).then_some(FairAmount::Percent(number.min(100.0)))
}

fn absolute(amount: u64) -> FairAmount {
    FairAmount::Absolute(amount.min(MAX_AMOUNT as u64) as i64)
}

/// A decimal number without a sign, and what follows it after white space.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    Some((text[..text.len() - rest.len()].parse().ok()?, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use FairAmount::{Absolute, Percent};

    #[test]
    fn reads_every_spelling() {
        let parse = |text| {
            parse_resources(text, &ResourceTypes::default(), 7)
                .map(|all| [all.0[0], all.0[1], all.0[2]])
        };
        for text in ["1024 mb, 2 vcores", "2VCORES,1024MB", "1024.9 mb 2.0 vcores", "1024mb2vcores"]
        {
            assert_eq!(parse(text), Ok([Absolute(1024), Absolute(2), Absolute(0)]), "{text}");
        }
        assert_eq!(parse("12.5 %"), Ok([Percent(12.5); 3]));
        assert_eq!(
            parse("25% CPU, 50.0% memory"),
            Ok([Percent(50.0), Percent(25.0), Percent(0.0)])
        );
        assert_eq!(parse("vcores = 2"), Ok([Absolute(7), Absolute(2), Absolute(7)]));
        assert_eq!(parse("memory-mb=50%"), Ok([Percent(50.0), Percent(100.0), Percent(100.0)]));
        for text in [
            "",
            "1024 mb",
            "1 gb, 2 vcores",
            "-1 mb, 1 vcores",
            "1,024 mb, 2 vcores",
            "1 mb, 2 mb",
            "50% memory",
            "memory-mb=1G",
            "memory-mb=50%, vcores=2",
            "gpu=1",
            "vcores=-1",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
