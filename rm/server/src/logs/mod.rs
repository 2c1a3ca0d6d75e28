//! The process's log: its levels, its files, and the two kinds of line that are YARN's own.

pub mod audit;
mod counts;
mod file;
mod levels;
pub(crate) mod summary;

use std::io::{IsTerminal, Stderr};
use std::path::PathBuf;

use ryarn_conf::{AuditScope, LogSettings};
use tracing::Metadata;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::writer::EitherWriter;
use tracing_subscriber::prelude::*;

pub use self::counts::line_counts;
use self::file::LogFile;
pub use self::levels::Logger;
pub(crate) use self::levels::logged;
use crate::ServerError;

const AUDIT: &str = "ryarn::audit";
const CONTAINER_AUDIT: &str = "ryarn::container_audit";
const SUMMARY: &str = "ryarn::summary";

/// Where each line goes.
struct Outputs {
    audit: Option<LogFile>,
    summary: Option<LogFile>,
}

/// Starts the log of the process. What `targets` say of a kind of line goes before `settings`.
pub fn start(targets: Targets, settings: &LogSettings) -> Result<(), ServerError> {
    let open = |key, path: &Option<PathBuf>| {
        let open = |path: &PathBuf| {
            LogFile::open(path).map_err(|cause| ServerError::LogFile {
                key,
                path: path.clone(),
                cause,
            })
        };
        path.as_ref().map(open).transpose()
    };
    let outputs = Outputs {
        audit: open("ryarn.log.audit.file", &settings.audit_file)?,
        summary: open("ryarn.log.summary.file", &settings.summary_file)?,
    };
    let has_colours =
        std::io::stderr().is_terminal() && outputs.audit.is_none() && outputs.summary.is_none();
    let format = tracing_subscriber::fmt::layer().with_target(false).with_ansi(has_colours);
    let levels = levels::layer(with_own_lines(targets, settings));
    tracing_subscriber::registry().with(levels).with(format.with_writer(outputs)).init();
    Ok(())
}

fn with_own_lines(targets: Targets, settings: &LogSettings) -> Targets {
    let level = |is_on| if is_on { LevelFilter::INFO } else { LevelFilter::OFF };
    let configured = Targets::new()
        .with_target(AUDIT, level(settings.audit >= AuditScope::Calls))
        .with_target(CONTAINER_AUDIT, level(settings.audit >= AuditScope::Containers))
        .with_targets(settings.summary_file.as_ref().map(|_| (SUMMARY, LevelFilter::INFO)));
    let default = targets.default_level().unwrap_or(LevelFilter::OFF);
    configured.with_targets(targets).with_default(default)
}

impl<'a> MakeWriter<'a> for Outputs {
    type Writer = EitherWriter<Stderr, &'a LogFile>;

    fn make_writer(&'a self) -> Self::Writer {
        EitherWriter::A(std::io::stderr())
    }

    fn make_writer_for(&'a self, line: &Metadata<'_>) -> Self::Writer {
        counts::count(*line.level());
        let file = match line.target() {
            AUDIT | CONTAINER_AUDIT => self.audit.as_ref(),
            SUMMARY => self.summary.as_ref(),
            _ => None,
        };
        file.map_or_else(|| self.make_writer(), EitherWriter::B)
    }
}

/// Appends a peer's text so that it cannot end the line or the field. Each of `signs` gets a
/// backslash, as does a backslash.
fn push_escaped(line: &mut String, text: &str, signs: &str) {
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            line.extend(c.escape_default());
        } else {
            line.extend((c == '\\' || signs.contains(c)).then_some('\\'));
            line.push(c);
        }
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn text_cannot_end_a_line_or_a_field() {
        let mut line = String::new();
        push_escaped(&mut line, "a\tb\r\n\u{85}\u{2028}\x1b\\n,é=", ",=");
        assert_eq!(line, r"a\tb\r\n\u{85}\u{2028}\u{1b}\\n\,é\=");
    }

    #[test]
    fn audit_lines_are_off_at_any_general_level_until_they_are_named() {
        let is_on = |filter: &str, audit, target| {
            let settings = LogSettings { audit, ..LogSettings::default() };
            with_own_lines(filter.parse().unwrap(), &settings).would_enable(target, &Level::INFO)
        };
        assert!(!is_on("trace,ryarn=trace", AuditScope::Off, AUDIT));
        assert!(is_on("warn,ryarn::audit=info", AuditScope::Off, AUDIT));
        assert!(is_on("warn", AuditScope::Calls, AUDIT));
        assert!(!is_on("info", AuditScope::Calls, CONTAINER_AUDIT));
        assert!(
            is_on("info", AuditScope::Off, SUMMARY) && !is_on("warn", AuditScope::Off, SUMMARY)
        );
    }
}
