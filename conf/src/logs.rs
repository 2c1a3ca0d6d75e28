//! Which of YARN's own kinds of log line are written, and where.

use std::path::PathBuf;

/// The `ryarn.log.*` keys. Lines without a file go to standard error.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogSettings {
    pub audit: AuditScope,
    pub audit_file: Option<PathBuf>,
    pub summary_file: Option<PathBuf>,
}

/// What gets an audit line. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AuditScope {
    #[default]
    Off,
    /// The calls that change something, and the ends of applications.
    Calls,
    /// The grant and the end of each container.
    Containers,
}
