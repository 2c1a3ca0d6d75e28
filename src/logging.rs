//! The log, on standard error.

use std::io::IsTerminal;

use anyhow::Context;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Starts logging at the level that `RYARN_LOG` names, or else at `default`.
pub fn start(default: &str) -> anyhow::Result<()> {
    let filter = std::env::var("RYARN_LOG").ok().filter(|filter| !filter.is_empty());
    let targets: Targets = filter.as_deref().unwrap_or(default).parse().context("RYARN_LOG")?;
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    let format = format.with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry().with(format).with(targets).init();
    Ok(())
}
