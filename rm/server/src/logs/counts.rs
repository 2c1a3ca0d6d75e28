//! How many lines the log has had, for monitoring.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing::Level;

/// Errors, warnings and notes.
static LOG_LINES: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// Counts a line of the log.
pub(super) fn count(level: Level) {
    let index = [Level::ERROR, Level::WARN, Level::INFO].iter().position(|it| *it == level);
    index.map(|index| LOG_LINES[index].fetch_add(1, Relaxed));
}

/// How many errors, warnings and notes have been logged.
pub fn line_counts() -> [u64; 3] {
    LOG_LINES.each_ref().map(|count| count.load(Relaxed))
}
