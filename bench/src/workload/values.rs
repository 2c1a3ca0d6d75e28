//! Values that are checked in one way, whether they come from a flag, TOML or JSON.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use ryarn_conf::text::quote;
use serde::de::{Deserialize, Deserializer, Error, Visitor};

pub(super) const MAX_SPAN_MS: u32 = 30 * 24 * 3600 * 1000;
const MAX_NAME_CHARS: usize = 1000;

/// A whole number within bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Whole<const MIN: u32, const MAX: u32>(pub u32);

/// A time such as `500ms` or `2m 30s`, of at most 30 days.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

/// A [`Span`] of a millisecond or more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval(pub Duration);

/// A [`Span`], or `forever`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lifetime(pub Option<Duration>);

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share(pub f64);

/// The name of a queue, a user, a host or a dataset.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(pub String);

impl<const MIN: u32, const MAX: u32> FromStr for Whole<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().parse().ok().filter(|n| (MIN..=MAX).contains(n));
        let fault = || format!("{} is not a whole number from {MIN} to {MAX}", quote(text));
        number.map(Self).ok_or_else(fault)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text.trim()) {
            Ok(span) if span.as_millis() <= MAX_SPAN_MS.into() => Ok(Self(span)),
            Ok(_) => Err(format!("{} is more than 30 days", quote(text))),
            Err(_) => Err(format!(
                "{} is not a time with a unit, such as \"500ms\" or \"20s\"",
                quote(text)
            )),
        }
    }
}

impl FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Span(span) if span.as_millis() > 0 => Ok(Self(span)),
            _ => Err(format!("{} is less than a millisecond", quote(text))),
        }
    }
}

impl FromStr for Lifetime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "forever" => Ok(Self(None)),
            _ => Ok(Self(Some(text.parse::<Span>()?.0))),
        }
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = text.trim().parse().ok().filter(|x| (0.0..=1.0).contains(x));
        let fault = || format!("{} is not a number from 0 to 1", quote(text));
        share.map(Self).ok_or_else(fault)
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control)
        {
            return Err(format!(
                "{} is not a name of 1 to {MAX_NAME_CHARS} printable characters",
                quote(text)
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

/// Reads a string or a number through `FromStr`. Traces hold numbers in both forms.
struct Scalar<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for Scalar<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Whole<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Scalar(PhantomData))
    }
}

macro_rules! deserialize_as_scalar {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Scalar(PhantomData))
            }
        }
    )*};
}

deserialize_as_scalar!(Span, Interval, Lifetime, Share, Name);

/// Replaces each named field of `$base` with that of `$flags`, if that is set.
macro_rules! overlay {
    ($base:expr, $flags:expr; $($field:ident)*) => {$(
        if $flags.$field.is_some() {
            $base.$field.clone_from(&$flags.$field);
        }
    )*};
}

pub(super) use overlay;
