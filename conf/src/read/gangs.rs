//! The keys under `ryarn.gang`.

use super::reader::{Reader, parse_duration_ms};
use crate::{GangSettings, SchedulerKind, SchedulerSettings};

const QUEUE_PREFIX: &str = "ryarn.gang.queue.";

/// It comes after the queues have been read.
pub(super) fn read(reader: &mut Reader<'_>, scheduler: &SchedulerSettings) -> GangSettings {
    let default = GangSettings::default();
    let mut time_ms = |key, default| reader.parse(key, parse_gang_time_ms).unwrap_or(default);
    let mut settings = GangSettings {
        timeout_ms: time_ms("ryarn.gang.timeout", default.timeout_ms),
        hold_ms: time_ms("ryarn.gang.hold-time", default.hold_ms),
        ..default
    };
    let mut keys = reader.unread_keys();
    keys.retain(|key| key.starts_with(QUEUE_PREFIX));
    keys.sort_unstable();
    for key in keys {
        let Some((path, name)) = key[QUEUE_PREFIX.len()..].rsplit_once('.') else { continue };
        match name {
            _ if path.split('.').next() != Some("root") => continue,
            "enabled" => {
                settings.queues_enabled.extend(reader.flag(key).map(|on| (path.into(), on)))
            }
            "timeout" => {
                let timeout_ms = reader.parse(key, parse_gang_time_ms);
                settings.queue_timeouts_ms.extend(timeout_ms.map(|ms| (path.into(), ms)));
            }
            _ => continue,
        }
        if !is_declared(scheduler, path) {
            reader.notice(key, "no such queue is declared; it counts if one is made on demand");
        }
    }
    settings
}

/// A bare number is refused: whoever writes 600 does not mean milliseconds.
pub(crate) fn parse_gang_time_ms(text: &str) -> Result<u64, String> {
    let has_unit = text.ends_with(|last: char| last.is_ascii_alphabetic());
    match parse_duration_ms(text).ok().filter(|_| has_unit) {
        Some(ms @ 1000..=31_622_400_000) => Ok(ms as u64),
        Some(_) => Err("is not between 1s and 366d".into()),
        None => Err("is not a time such as 90s, 10m, 2h or 1d".into()),
    }
}

fn is_declared(scheduler: &SchedulerSettings, path: &str) -> bool {
    match scheduler.kind {
        SchedulerKind::Capacity => scheduler.capacity.root.walk().any(|it| it.path == path),
        SchedulerKind::Fair => scheduler.fair.root.walk().any(|it| it.path == path),
        SchedulerKind::Fifo => ["root", "root.default"].contains(&path),
    }
}
