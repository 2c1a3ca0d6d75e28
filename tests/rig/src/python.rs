//! Python packages, fetched with pip.

use std::path::PathBuf;
use std::process::Command;

use crate::cache;

/// A directory for `PYTHONPATH` with these requirements, such as `requests==2.32.5`, and what they
/// need. They are fetched unless the cache has them.
pub fn python_packages(name: &str, requirements: &[&str]) -> PathBuf {
    cache::entry(&format!("{name}-{}", cache::fingerprint(requirements)), |dir| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--target"]);
        cache::run_tool(pip.arg(dir).args(requirements), "Python 3 with pip");
    })
}
