//! Hadoop's typed getters, which here collect errors and remember what was read.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::text::{quote, shorten};
use crate::variables::{expand, first_reference};
use crate::{Configuration, Keyed, MAX_AMOUNT, Origin, Problem};

/// The most that Hadoop's `int` keys hold.
pub(super) const MAX_INT: i64 = i32::MAX as i64;
/// Of all the values read, after expansion. Many keys can refer to one long value.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// Each compares a name with hundreds of others.
const MAX_SUGGESTIONS: usize = 200;

/// A getter gives `None` for a key that is unset or wrong, so that reading can go on with the
/// default and find the other errors too.
pub(super) struct Reader<'a> {
    pub configuration: &'a Configuration,
    /// One of the settings whose effect depends on users' groups, if any does.
    pub groups_needed_by: Option<String>,
    suggestions: usize,
    read: HashSet<&'a str>,
    expanded_bytes: usize,
    errors: Vec<Problem>,
    notices: Vec<Problem>,
}

impl<'a> Reader<'a> {
    pub fn new(configuration: &'a Configuration) -> Self {
        Self {
            configuration,
            groups_needed_by: None,
            suggestions: 0,
            read: HashSet::new(),
            expanded_bytes: 0,
            errors: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// The errors and the notices.
    pub fn finish(&mut self) -> (Vec<Problem>, Vec<Problem>) {
        (std::mem::take(&mut self.errors), std::mem::take(&mut self.notices))
    }

    /// The keys that the user has set and no getter has asked for.
    pub fn unread_keys(&self) -> Vec<&'a str> {
        let properties = self.configuration.properties();
        properties
            .filter(|(key, property)| {
                property.origin != Origin::Default && !self.read.contains(key)
            })
            .map(|(key, _)| key)
            .collect()
    }

    /// The keys that start with `prefix`, with their values expanded.
    pub fn expanded_copy(&mut self, prefix: &str) -> Configuration {
        let mut copy = Configuration::default();
        let mut bytes = 0;
        let keys = self.configuration.properties().map(|(key, _)| key);
        for key in keys.filter(|key| key.starts_with(prefix)) {
            if let Ok(Some(value)) = self.configuration.get(key) {
                bytes += value.len();
                copy.set(key, &value, Origin::Override);
            }
            if bytes > MAX_EXPANDED_BYTES {
                self.error(key, too_much_text());
                break;
            }
        }
        copy
    }

    /// The value, expanded and trimmed.
    pub fn text(&mut self, key: &str) -> Option<String> {
        self.untrimmed(key).map(|text| text.trim().to_owned())
    }

    /// The value, expanded.
    pub fn untrimmed(&mut self, key: &str) -> Option<String> {
        let (key, property) = self.configuration.entry(key)?;
        self.read.insert(key);
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            return None;
        }
        let expanded = expand(&property.value, self.configuration);
        self.expanded_bytes += expanded.as_ref().map_or(1 << 16, String::len);
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            self.error(key, too_much_text());
        }
        expanded.map_err(|error| self.error(key, error.to_string())).ok()
    }

    /// Reads the value with `parse`, whose error completes the sentence `"value" ...`.
    pub fn parse<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        let text = self.text(key)?;
        let parsed = match first_reference(&text) {
            Some(span) => Err(format!("refers to {}, which is not defined", quote(&text[span]))),
            None => parse(&text),
        };
        parsed.map_err(|fault| self.error(key, format!("{} {fault}", quote(&text)))).ok()
    }

    /// A value in which every reference is defined; a blank one counts as unset.
    pub fn string(&mut self, key: &str) -> Option<String> {
        self.parse(key, |text| Ok(text.to_owned())).filter(|text| !text.is_empty())
    }

    /// The items between commas or line ends, trimmed.
    pub fn list(&mut self, key: &str) -> Option<Vec<String>> {
        self.parse(key, |text| Ok(items(text).map(str::to_owned).collect()))
    }

    pub fn flag(&mut self, key: &str) -> Option<bool> {
        let text = self.text(key)?;
        let flag = text.to_ascii_lowercase().parse().ok();
        if flag.is_none() {
            self.notice(key, format!("ignored: {} is neither true nor false", quote(&text)));
        }
        flag
    }

    /// A whole number in `range`, which must fit `T`.
    pub fn integer<T: TryFrom<i64>>(&mut self, key: &str, range: RangeInclusive<i64>) -> Option<T> {
        self.parse(key, |text| {
            let number = within(parse_integer(text)?, range)?;
            T::try_from(number).map_err(|_| "is too large".to_owned())
        })
    }

    /// A plain number of milliseconds.
    pub fn millis(&mut self, key: &str, least_ms: i64) -> Option<u64> {
        self.integer(key, least_ms..=MAX_AMOUNT)
    }

    /// A positive time in milliseconds, for the keys that take a unit, as in `15m`.
    pub fn duration_ms(&mut self, key: &str) -> Option<u64> {
        self.parse(key, |text| Ok(within(parse_duration_ms(text)?, 1..=MAX_AMOUNT)? as u64))
    }

    pub fn float(&mut self, key: &str, range: RangeInclusive<f32>) -> Option<f32> {
        self.parse(key, |text| within(parse_float(text)?, range))
    }

    /// One of the named `choices`, in any case.
    pub fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        self.parse(key, |text| {
            let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
            chosen.map(|&(_, value)| value).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
                format!("is not one of {}", names.join(", "))
            })
        })
    }

    /// Whether the user has set `key`.
    pub fn is_set(&self, key: &str) -> bool {
        self.origin(key) != Origin::Default
    }

    /// Of two keys that disagree, the one to point to: the first, if the user has set it.
    pub fn culprit<'k>(&self, first: &'k str, second: &'k str) -> &'k str {
        if self.is_set(first) || !self.is_set(second) { first } else { second }
    }

    /// How many errors there are so far. A check on values that had errors would only echo them.
    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    pub fn error(&mut self, key: &str, message: impl Into<String>) {
        self.error_at(self.origin(key), key, message);
    }

    pub fn error_at(&mut self, origin: Origin, key: &str, message: impl Into<String>) {
        self.errors.push(Problem::new(origin, message).with_key(key));
    }

    pub fn notice(&mut self, key: &str, message: impl Into<String>) {
        self.notices.push(Problem::new(self.origin(key), message).with_key(key));
    }

    pub fn push_error(&mut self, error: Problem) {
        self.errors.push(error);
    }

    pub fn push_notice(&mut self, notice: Problem) {
        self.notices.push(notice);
    }

    /// Runs `read`, and forgets the errors that it finds in keys without `part` in them.
    pub fn keeping_errors_of<T>(&mut self, part: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let earlier = self.errors.len();
        let result = read(self);
        let mut found = self.errors.split_off(earlier);
        // Beyond the limit nothing more is read, which must not pass unseen.
        let is_over_limit = self.expanded_bytes > MAX_EXPANDED_BYTES;
        found.retain(|error| {
            is_over_limit || error.key.as_ref().is_some_and(|key| key.contains(part))
        });
        self.errors.append(&mut found);
        result
    }

    /// Notes that the effect of `setting` depends on users' groups.
    pub fn needs_groups(&mut self, setting: &str) {
        self.groups_needed_by.get_or_insert_with(|| shorten(setting));
    }

    /// Whether one more near name may be looked for.
    pub fn may_suggest(&mut self) -> bool {
        self.suggestions += 1;
        self.suggestions <= MAX_SUGGESTIONS
    }

    /// `value`, as that of `key`.
    pub fn keyed<T>(&self, key: &str, value: T) -> Keyed<T> {
        Keyed { value, key: key.to_owned(), origin: self.origin(key) }
    }

    pub fn origin(&self, key: &str) -> Origin {
        let property = self.configuration.property(key);
        property.map_or(Origin::Default, |property| property.origin.clone())
    }
}

fn too_much_text() -> String {
    format!("the values expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20)
}

/// The items of a list, trimmed, without the empty ones.
pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

pub(super) fn within<T: PartialOrd + Display>(
    number: T,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    if range.contains(&number) {
        Ok(number)
    } else {
        Err(format!("is not between {} and {}", range.start(), range.end()))
    }
}

/// Decimal, or hexadecimal after `0x`.
pub(super) fn parse_integer(text: &str) -> Result<i64, String> {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let parsed = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(&format!("{sign}{digits}"), 16),
        None => text.parse(),
    };
    parsed.map_err(|error| match error.kind() {
        std::num::IntErrorKind::PosOverflow => "is too large".to_owned(),
        _ => "is not a whole number".to_owned(),
    })
}

/// Java's syntax, which allows `0.5f`, without its infinities and NaN.
pub(super) fn parse_float(text: &str) -> Result<f32, String> {
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    let number = digits.parse::<f32>().ok().filter(|number| number.is_finite());
    // Adding 0 turns -0 into 0.
    number.map(|number| number + 0.0).ok_or_else(|| "is not a number".to_owned())
}

pub(super) fn parse_duration_ms(text: &str) -> Result<i64, String> {
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let fault = || "is not a whole number with one of the units ns, us, ms, s, m, h, d".to_owned();
    let number: i64 = digits.parse().map_err(|_| fault())?;
    Ok(match &text[digits.len()..] {
        "ns" => number / 1_000_000,
        "us" => number / 1000,
        "ms" | "" => number,
        "s" => number.saturating_mul(1000),
        "m" => number.saturating_mul(60_000),
        "h" => number.saturating_mul(3_600_000),
        "d" => number.saturating_mul(86_400_000),
        _ => return Err(fault()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_javas_syntax() {
        for (text, number) in [("+7", 7), ("010", 10), ("0x1F", 31), ("-0X10", -16)] {
            assert_eq!(parse_integer(text), Ok(number));
        }
        for text in ["", "1.0", "1,000", "8g", "0x", "1_000", "9223372036854775808"] {
            assert!(parse_integer(text).is_err(), "{text}");
        }
        for (text, number) in [("0.5f", 0.5), (".5", 0.5), ("5.", 5.0), ("1e2D", 100.0)] {
            assert_eq!(parse_float(text), Ok(number));
        }
        for text in ["", "f", "NaN", "Infinity", "inff", "1e99", "50%", "0,5"] {
            assert!(parse_float(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_take_units() {
        for (text, ms) in [("250", 250), ("15M", 900_000), ("2500us", 2), ("1d", 86_400_000)] {
            assert_eq!(parse_duration_ms(text), Ok(ms));
        }
        for text in ["m", "1.5h", "5 s", "3w"] {
            assert!(parse_duration_ms(text).is_err(), "{text}");
        }
    }
}
