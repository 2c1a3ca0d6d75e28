//! The log, on standard error.

use anyhow::Context;
use ryarn_conf::LogSettings;

/// Starts logging at the level that `RYARN_LOG` names, or else at `default`.
pub fn start(default: &str) -> anyhow::Result<()> {
    start_with(default, &LogSettings::default())
}

/// The same, with the audit lines and the files that `settings` ask for.
pub fn start_with(default: &str, settings: &LogSettings) -> anyhow::Result<()> {
    let filter = std::env::var("RYARN_LOG").ok().filter(|filter| !filter.is_empty());
    let targets = filter.as_deref().unwrap_or(default).parse().context("RYARN_LOG")?;
    Ok(ryarn_server::logs::start(targets, settings)?)
}
