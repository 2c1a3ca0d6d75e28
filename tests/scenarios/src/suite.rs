//! The families of cases, and where their records are kept.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ryarn_rig::files_under;

use crate::{Case, corpus, generate};

/// Where cases come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// The files in `written/`, which hold their own records.
    Written,
    /// Random trees, users and sizes.
    Generated,
    /// Two endless jobs, submitted a second apart.
    Pairs,
    /// Public scheduler files, on a fixed cluster. There are none without `../shared`.
    Corpus,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 4] = [Self::Written, Self::Generated, Self::Pairs, Self::Corpus];

    /// Its cases, with their records.
    pub fn load(self) -> Result<Vec<Case>> {
        let mut cases = match self {
            Self::Written => {
                return files_under(&self.path()).iter().map(|path| self.read(path)).collect();
            }
            Self::Generated => generate::clusters()?,
            Self::Pairs => generate::pairs()?,
            Self::Corpus => corpus::cases()?,
        };
        let records = fs::read_to_string(self.path()).unwrap_or_default();
        for (name, brief) in
            format!("\n{records}").split("\n== ").filter_map(|record| record.split_once(' '))
        {
            if let Some(case) = cases.iter_mut().find(|case| case.name == name) {
                case.read_brief(brief).with_context(|| format!("the record of {name}"))?;
            }
        }
        Ok(cases)
    }

    /// Writes the record of `cases[changed]`. `cases` is the whole family.
    pub fn save(self, cases: &[Case], changed: usize) -> Result<()> {
        let (path, text) = match self {
            Self::Written => {
                (self.path().join(format!("{}.txt", cases[changed].name)), cases[changed].text())
            }
            _ => (
                self.path(),
                cases.iter().filter(|case| case.is_recorded).map(Case::brief).collect(),
            ),
        };
        fs::write(&path, text).with_context(|| path.display().to_string())
    }

    fn read(self, path: &Path) -> Result<Case> {
        let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        Case::parse(&path.strip_prefix(self.path())?.with_extension("").to_string_lossy(), &text)
    }

    fn path(self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(match self {
            Self::Written => "written",
            Self::Generated => "recorded/generated.txt",
            Self::Pairs => "recorded/pairs.txt",
            Self::Corpus => "recorded/corpus.txt",
        })
    }
}

/// Whether the case's name holds one of `parts`, or there are none.
pub fn is_selected(case: &Case, parts: &[String]) -> bool {
    parts.is_empty() || parts.iter().any(|part| case.name.contains(part))
}

/// Checks every case, even after a panic. The error lists all that failed.
pub fn check_each(
    cases: &[Case],
    mut check: impl FnMut(&Case) -> Result<(), String>,
) -> Result<(), String> {
    let mut failures = Vec::new();
    for case in cases {
        let result = if case.is_recorded {
            catch_unwind(AssertUnwindSafe(|| check(case))).unwrap_or_else(|panic| {
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(format!("panicked: {}", message.unwrap_or_default()))
            })
        } else {
            Err("it has no record; see docs/scenarios.md".to_owned())
        };
        failures.extend(result.err().map(|why| format!("{}: {why}\n", case.name)));
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(format!("{}{} of {} scenarios differ", failures.concat(), failures.len(), cases.len()))
}
