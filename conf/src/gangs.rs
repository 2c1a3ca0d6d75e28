//! Who is scheduled as a gang, and for how long: the `ryarn.gang.*` keys, and an application's tags.

use std::collections::BTreeMap;

use crate::read::parse_gang_time_ms;
use crate::text::quote;

/// The most containers in one gang.
pub const MOST_GANG_MEMBERS: u32 = 100_000;

/// The keys under `ryarn.gang`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GangSettings {
    pub timeout_ms: u64,
    /// How long room is held for a gang that gains no member.
    pub hold_ms: u64,
    /// By the path of a queue, for it and those below it.
    pub queues_enabled: BTreeMap<String, bool>,
    /// Likewise.
    pub queue_timeouts_ms: BTreeMap<String, u64>,
}

impl Default for GangSettings {
    fn default() -> Self {
        Self {
            timeout_ms: 3_600_000,
            hold_ms: 300_000,
            queues_enabled: BTreeMap::new(),
            queue_timeouts_ms: BTreeMap::new(),
        }
    }
}

impl GangSettings {
    /// Whether a queue's applications are gangs unless their tags say otherwise.
    pub fn is_enabled_in(&self, path: &str) -> bool {
        inherited(&self.queues_enabled, path).is_some_and(|(_, &is_enabled)| is_enabled)
    }

    /// The timeout in a queue, and the key that sets it.
    pub fn timeout_in(&self, path: &str) -> (u64, String) {
        match inherited(&self.queue_timeouts_ms, path) {
            Some((path, &ms)) => (ms, format!("ryarn.gang.queue.{path}.timeout")),
            None => (self.timeout_ms, "ryarn.gang.timeout".into()),
        }
    }
}

fn inherited<'a, T>(values: &'a BTreeMap<String, T>, path: &str) -> Option<(&'a String, &'a T)> {
    let mut upwards = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
    upwards.find_map(|path| values.get_key_value(path))
}

/// What an application's tags say about gangs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GangTags {
    /// It is no gang, whatever its queue says.
    Off,
    On {
        size: Option<u32>,
        timeout_ms: Option<u64>,
    },
}

impl GangTags {
    /// `None` if they say nothing. Case is ignored, since only Java clients put tags in lower case.
    pub fn read<'a>(tags: impl IntoIterator<Item = &'a str>) -> Result<Option<Self>, String> {
        let (mut switch, mut timeout_ms) = (None, None);
        for tag in tags {
            let (name, value) = tag.split_once('=').unwrap_or((tag, "on"));
            let name = name.trim();
            let stem = name.split('.').next().unwrap_or_default();
            if !stem.eq_ignore_ascii_case("gang") {
                continue;
            }
            let value = value.trim().to_ascii_lowercase();
            let fault = |fault: &str| format!("the tag {} {fault}", quote(tag));
            let was_given = if name == stem {
                switch.replace(Self::of_switch(&value).map_err(|it| fault(&it))?).is_some()
            } else if name.eq_ignore_ascii_case("gang.timeout") {
                timeout_ms.replace(parse_gang_time_ms(&value).map_err(|it| fault(&it))?).is_some()
            } else {
                return Err(fault("is none of gang, gang=SIZE, gang=off and gang.timeout=TIME"));
            };
            if was_given {
                return Err(format!("the tag {} is given twice", name.to_ascii_lowercase()));
            }
        }
        Ok(match (switch, timeout_ms) {
            (switch, None) => switch,
            (Some(Self::Off), _) => return Err("the tag gang=off allows no gang.timeout".into()),
            (Some(Self::On { size, .. }), _) => Some(Self::On { size, timeout_ms }),
            (None, _) => Some(Self::On { size: None, timeout_ms }),
        })
    }

    fn of_switch(value: &str) -> Result<Self, String> {
        let size = match (value, value.parse()) {
            ("off" | "false", _) => return Ok(Self::Off),
            ("on" | "true", _) => None,
            (_, Ok(size @ 1..=MOST_GANG_MEMBERS)) => Some(size),
            _ => {
                return Err(format!(
                    "gives neither on, off nor a size of 1 to {MOST_GANG_MEMBERS}"
                ));
            }
        };
        Ok(Self::On { size, timeout_ms: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(size: Option<u32>, timeout_ms: Option<u64>) -> Option<GangTags> {
        Some(GangTags::On { size, timeout_ms })
    }

    #[test]
    fn case_space_and_other_tags_do_not_matter() {
        for (tags, read) in [
            ("gangster,team=gang,my.gang,gäng", None),
            ("gang", on(None, None)),
            ("Gang=TRUE", on(None, None)),
            (" gang = 8 ,x", on(Some(8), None)),
            ("GANG.Timeout=2M", on(None, Some(120_000))),
            ("gang.timeout=90s,gang=100000", on(Some(100_000), Some(90_000))),
            ("gang=off", Some(GangTags::Off)),
        ] {
            assert_eq!(GangTags::read(tags.split(',')), Ok(read), "{tags}");
        }
    }

    #[test]
    fn a_fault_is_named() {
        for (tags, words) in [
            ("gang=0", "\"gang=0\" gives neither"),
            ("gang=", "gives neither"),
            ("gang=-1", "gives neither"),
            ("gang=100001", "1 to 100000"),
            ("gang.size=4", "is none of gang, gang=SIZE"),
            ("gang.timeout", "is not a time"),
            ("gang.timeout=600", "is not a time"),
            ("gang.timeout=1.5h", "is not a time"),
            ("gang.timeout=0s", "is not between 1s and 366d"),
            ("gang.timeout=9999999999999999d", "is not between"),
            ("gang,gang=4", "gang is given twice"),
            ("gang.timeout=1m,gang.timeout=2m", "gang.timeout is given twice"),
            ("gang=off,gang.timeout=1m", "allows no gang.timeout"),
        ] {
            let fault = GangTags::read(tags.split(',')).unwrap_err();
            assert!(fault.contains(words), "{tags}: {fault}");
        }
    }
}
