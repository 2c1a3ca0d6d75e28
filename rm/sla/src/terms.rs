//! What a user asks for, read from an application's tags.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, Zoned};
use ryarn_conf::Money;
use ryarn_conf::text::quote;
use serde::{Deserialize, Serialize};

const PREFIX: &str = "sla.";
const FARTHEST_DAYS: u64 = 366;

/// A user's side of an agreement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub kind: String,
    pub data_set: Option<String>,
    pub deadline_ms: u64,
    /// `None` for any price.
    pub budget_micros: Option<u64>,
}

impl Terms {
    /// What follows `sla.` in a tag, up to its `=`.
    pub const NAMES: [&str; 4] = ["deadline", "budget", "kind", "data"];

    /// Whether a tag is one of those that ask for an agreement.
    pub fn is_tag(tag: &str) -> bool {
        tag.trim_start().get(..PREFIX.len()).is_some_and(|it| it.eq_ignore_ascii_case(PREFIX))
    }

    /// Case is ignored, since Java clients put tags in lower case and others do not.
    pub(crate) fn from_tags(tags: &[&str], now_ms: u64, zone: &TimeZone) -> Result<Self, String> {
        let mut values = Self::NAMES.map(|_| None);
        for tag in tags.iter().filter(|tag| Self::is_tag(tag)) {
            let text = tag.trim()[PREFIX.len()..].to_ascii_lowercase();
            let (name, value) = text.split_once('=').unwrap_or_default();
            let Some(index) = Self::NAMES.iter().position(|known| *known == name.trim()) else {
                let known = Self::NAMES.map(|name| format!("{PREFIX}{name}=")).join(", ");
                return Err(format!("the tag {} starts with none of {known}", quote(tag)));
            };
            if values[index].replace(value.trim().to_owned()).is_some() {
                return Err(format!("{PREFIX}{} is given twice", Self::NAMES[index]));
            }
        }
        let [deadline, budget, kind, data_set] = values;
        let deadline = deadline.ok_or("the tag sla.deadline= is missing")?;
        let budget = budget.map(|text| {
            Money::parse(&text).map_err(|fault| format!("the budget {} {fault}", quote(&text)))
        });
        Ok(Self {
            deadline_ms: deadline_ms(&deadline, now_ms, zone)
                .map_err(|fault| format!("the deadline {} {fault}", quote(&deadline)))?,
            budget_micros: budget.transpose()?.map(|budget| budget.0),
            kind: kind.ok_or("the tag sla.kind= is missing")?,
            data_set,
        })
    }
}

/// A time in a form that a deadline can have, rounded up to a second.
pub(crate) fn instant(ms: u64, zone: &TimeZone) -> String {
    let time = Timestamp::from_second(ms.div_ceil(1000) as i64).unwrap_or(Timestamp::MAX);
    time.to_zoned(zone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}

fn deadline_ms(text: &str, now_ms: u64, zone: &TimeZone) -> Result<u64, String> {
    let now = Timestamp::from_millisecond(now_ms as i64).unwrap_or(Timestamp::MAX);
    let time = parse_time(&text.to_ascii_uppercase(), &now.to_zoned(zone.clone())).ok_or(
        "is not a time of day (06:00), an instant (2030-01-31T06:00Z) or a duration (90m, 1h30m)",
    )?;
    let ms = u64::try_from(time.as_millisecond()).unwrap_or(0);
    match ms.saturating_sub(now_ms) {
        0 => Err(format!("has passed: it is {}", instant(now_ms, zone))),
        wait_ms if wait_ms > FARTHEST_DAYS * 86_400_000 => {
            Err(format!("is more than {FARTHEST_DAYS} days away"))
        }
        _ => Ok(ms),
    }
}

fn parse_time(text: &str, now: &Zoned) -> Option<Timestamp> {
    let local = |time: DateTime| Some(time.to_zoned(now.time_zone().clone()).ok()?.timestamp());
    if text.contains('T') && text.contains('-') {
        return text.parse().ok().or_else(|| local(text.parse().ok()?));
    }
    if text.contains(':') {
        let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|it| Time::strptime(it, text).ok())?;
        let today = local(now.date().to_datetime(time)).filter(|it| *it > now.timestamp());
        return today.or_else(|| local(now.date().tomorrow().ok()?.to_datetime(time)));
    }
    let span: Span = text.to_ascii_lowercase().parse().ok()?;
    now.timestamp().checked_add(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 22:00 on the evening before the clocks go forward.
    const NOW: &str = "2027-03-27T21:00:00Z";

    fn read(tags: &[&str]) -> Result<Terms, String> {
        let now_ms = NOW.parse::<Timestamp>().unwrap().as_millisecond() as u64;
        Terms::from_tags(tags, now_ms, &TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    #[test]
    fn a_deadline_is_a_time_of_day_an_instant_or_a_duration() {
        for (text, utc) in [
            ("23:30", "27T22:30:00"),
            ("6:00", "28T04:00:00"),
            ("22:00:00", "28T20:00:00"),
            ("2027-03-28t06:00z", "28T06:00:00"),
            ("2027-03-28T06:00:30-02:00", "28T08:00:30"),
            ("2027-03-28t06:00", "28T04:00:00"),
            ("90m", "27T22:30:00"),
            ("+1H30M", "27T22:30:00"),
            ("2d", "29T21:00:00"),
        ] {
            let terms = read(&["sla.kind=etl", &format!("sla.deadline={text}")]).unwrap();
            let shown = instant(terms.deadline_ms, &TimeZone::UTC);
            assert_eq!(shown, format!("2027-03-{utc}+00:00"), "{text}");
        }
    }

    #[test]
    fn case_space_and_other_tags_do_not_matter() {
        let tags =
            ["team=é", "slä", " SLA.Kind = ETL", "sla.deadline=1h", "sla.budget=$5", "sla.data=x"];
        let Terms { kind, data_set, budget_micros, .. } = read(&tags).unwrap();
        assert_eq!(
            (&*kind, data_set.as_deref(), budget_micros),
            ("etl", Some("x"), Some(5_000_000))
        );
    }

    #[test]
    fn a_fault_is_named() {
        for (tags, words) in [
            ("sla.kind=a", "sla.deadline= is missing"),
            ("sla.deadline=1h", "sla.kind= is missing"),
            ("sla.deadline=1h sla.deadline=2h", "sla.deadline is given twice"),
            ("sla.dedline=1h", "\"sla.dedline=1h\" starts with none of"),
            ("sla.deadline", "starts with none of"),
            ("sla.deadline=90", "is not a time of day"),
            ("sla.deadline=25:00", "is not a time of day"),
            ("sla.deadline=2027-04-01", "is not a time of day"),
            ("sla.deadline=99999999999999999999h", "is not a time of day"),
            ("sla.deadline=-5m", "has passed"),
            ("sla.deadline=1960-01-01t00:00z", "has passed"),
            ("sla.deadline=400d", "366 days away"),
            ("sla.deadline=1h sla.budget=five", "the budget \"five\" is not an amount"),
        ] {
            let fault = read(&tags.split(' ').collect::<Vec<_>>()).unwrap_err();
            assert!(fault.contains(words), "{tags}: {fault}");
        }
    }
}
