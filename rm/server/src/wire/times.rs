//! The ends of lifetimes, which travel as text.

use hadoop_proto::RemoteError;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::errors::bad_request;

const FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.3f%z";

/// In the local time zone. `None` is for a time after the year 9999.
pub fn format(ms: u64) -> Option<String> {
    let time = Timestamp::from_millisecond(ms.try_into().ok()?).ok()?;
    Some(time.to_zoned(TimeZone::system()).strftime(FORMAT).to_string())
}

/// Milliseconds since 1970, or 0 for a time before that.
pub fn parse(text: &str) -> Result<u64, RemoteError> {
    let time = Timestamp::strptime(FORMAT, text)
        .map_err(|_| bad_request("the expiry time must be like 2030-01-31T23:59:00.000+0100"))?;
    Ok(time.as_millisecond().try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_in_javas_format() {
        assert_eq!(parse("1970-01-01T01:00:02.345+0100"), Ok(2345));
        assert_eq!(parse(&format(1_800_000_000_001).unwrap()), Ok(1_800_000_000_001));
        for text in ["", "UNLIMITED", "2030-01-31T23:59:00.000", "2030-02-31T00:00:00.000+0000"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
