//! Numbers, sizes and times as people read them, and users' texts cut to size.

use std::borrow::Cow;

use jiff::Timestamp;
use ryarn_cluster::Resource;
use ryarn_conf::{MEMORY, Money, ResourceTypes};

/// With commas between the thousands.
pub fn count(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first = usize::from(text.starts_with('-'));
    for at in (first + 1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// Such as `1 node` and `2 nodes`.
pub fn counted(number: impl ToString, noun: &str) -> String {
    ryarn_conf::text::counted(count(number), noun)
}

/// With decimals only up to the third digit.
pub fn decimal(number: f64) -> String {
    let scale = match number.abs() {
        ..10.0 => 100.0,
        10.0..100.0 => 10.0,
        _ => return count(number.round()),
    };
    ((number * scale).round() / scale).to_string()
}

/// In units of 1,024.
pub fn memory(mb: i64) -> String {
    let (mut amount, mut units) = (mb as f64, ["MB", "GB", "TB", "PB", "EB"].as_slice());
    while amount.abs() >= 1024.0 && units.len() > 1 {
        (amount, units) = (amount / 1024.0, &units[1..]);
    }
    format!("{}\u{a0}{}", decimal(amount), units[0])
}

/// An amount of the type with this index.
pub fn amount(index: usize, amount: i64) -> String {
    if index == MEMORY { memory(amount) } else { count(amount) }
}

/// Memory, vcores, and the other types of which there is any.
pub fn resource(size: &Resource, types: &ResourceTypes) -> String {
    let mut text = format!("{}, {}", memory(size.memory_mb()), counted(size.vcores(), "vcore"));
    for (index, kind) in types.types.iter().enumerate().skip(2).filter(|&(i, _)| size[i] != 0) {
        text += &format!(", {}{} {}", count(size[index]), kind.units, kind.name);
    }
    text
}

/// Millionths of the currency's unit, to two decimals, or to four below 1.
pub fn money(micros: u64) -> String {
    let step = if micros < 1_000_000 { 100 } else { 10_000 };
    Money(micros.saturating_add(step / 2) / step * step).to_string()
}

/// `part / whole`, and 0 of nothing.
pub fn fraction(part: i64, whole: i64) -> f64 {
    if whole > 0 { part as f64 / whole as f64 } else { 0.0 }
}

/// A fraction, in whole percent.
pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

/// In its two largest units.
pub fn span(ms: u64) -> String {
    let (s, min, h) = (ms / 1000, ms / 60_000, ms / 3_600_000);
    let (large, small) = match s {
        0..60 => return format!("{s}\u{a0}s"),
        60..3600 => ((min, "min"), (s % 60, "s")),
        3600..86_400 => ((h, "h"), (min % 60, "min")),
        _ => ((h / 24, "d"), (h % 24, "h")),
    };
    let word = |(number, unit)| format!("{number}\u{a0}{unit}");
    if small.0 == 0 { word(large) } else { format!("{} {}", word(large), word(small)) }
}

/// A time in UTC, by a `strftime` format.
pub fn clock(ms: u64, format: &str) -> String {
    let time = i64::try_from(ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    time.map_or_else(|| "never".to_owned(), |time| time.strftime(format).to_string())
}

/// A date with its time.
pub fn date(ms: u64) -> String {
    clock(ms, "%Y-%m-%d %H:%M:%S UTC")
}

/// At most `most` characters, and a mark if there were more.
pub fn clipped(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The name of an enum's variant, as words: `NewSaving` is `New saving`.
pub fn words(variant: impl std::fmt::Debug) -> String {
    let mut words = String::new();
    for letter in format!("{variant:?}").chars() {
        match letter.is_ascii_uppercase() && !words.is_empty() {
            true => words.extend([' ', letter.to_ascii_lowercase()]),
            false => words.push(letter),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short() {
        assert_eq!([0, 999, 1000, -123_456].map(count), ["0", "999", "1,000", "-123,456"]);
        let plain = |text: String| text.replace('\u{a0}', " ");
        let sizes = [0, 1023, 1536, 204_800, 3 << 20, i64::MAX].map(memory).map(plain);
        assert_eq!(sizes, ["0 MB", "1,023 MB", "1.5 GB", "200 GB", "3 TB", "8,388,608 EB"]);
        let spans = [999, 61_000, 3_600_000, 90_000_000].map(span).map(plain);
        assert_eq!(spans, ["0 s", "1 min 1 s", "1 h", "1 d 1 h"]);
        assert_eq!([0, 175_049, 12_345_678].map(money), ["0.00", "0.175", "12.35"]);
        assert_eq!([date(1000), date(u64::MAX)], ["1970-01-01 00:00:01 UTC", "never"]);
    }

    #[test]
    fn a_text_is_cut_between_characters() {
        assert_eq!([clipped("äöü", 2), clipped("äöü", 3)], ["äö…", "äöü"]);
    }
}
