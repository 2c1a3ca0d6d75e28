//! Errors and notices, and the places that they point to.

use std::fmt::{self, Write};
use std::path::Path;
use std::sync::Arc;

use crate::text::shorten;

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A file, and a line counted from 1 unless the whole file is meant.
    File { path: Arc<Path>, line: Option<usize> },
    /// `-D key=value`.
    Override,
    /// Nothing set it.
    Default,
}

impl Origin {
    pub(crate) fn file(path: &Path) -> Self {
        Self::File { path: path.into(), line: None }
    }

    pub(crate) fn line(path: &Arc<Path>, line: usize) -> Self {
        Self::File { path: path.clone(), line: Some(line) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line: Some(line) } => write!(f, "{}:{line}", path.display()),
            Self::File { path, line: None } => write!(f, "{}", path.display()),
            Self::Override => f.write_str("-D"),
            Self::Default => f.write_str("built-in default"),
        }
    }
}

/// An error or a notice. It prints on one line, as `file:line: key: message`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub origin: Origin,
    /// In the allocation file, the element's name. Absent if the fault is in the file's syntax.
    pub key: Option<String>,
    pub message: String,
    /// For a key or element that is not known, the known one that is most like it.
    pub nearest_key: Option<String>,
}

impl Problem {
    pub(crate) fn new(origin: Origin, message: impl Into<String>) -> Self {
        Self { origin, key: None, message: message.into(), nearest_key: None }
    }

    pub(crate) fn with_key(self, key: &str) -> Self {
        Self { key: Some(shorten(key)), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = match &self.key {
            Some(key) => format!("{}: {key}: {}", self.origin, self.message),
            None => format!("{}: {}", self.origin, self.message),
        };
        if let Some(nearest) = &self.nearest_key {
            write!(text, "; the nearest known one is {nearest}")?;
        }
        // A file's text must not forge log lines or drive a terminal.
        text.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    }
}

/// A value that only its use can judge, such as a keystore's password, with where it was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyed<T> {
    pub value: T,
    pub key: String,
    pub origin: Origin,
}

impl<T> Keyed<T> {
    /// An error or a notice that points to the value.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.origin.clone(), message).with_key(&self.key)
    }
}

/// Every reason for which a configuration is refused. They print one to a line.
#[derive(Clone, PartialEq, Eq)]
pub struct Errors(pub Vec<Problem>);

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Debug for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Errors {}

/// Puts problems in the order of files and lines, each once.
pub(crate) fn sort(problems: &mut Vec<Problem>) {
    problems.sort();
    problems.dedup();
}
