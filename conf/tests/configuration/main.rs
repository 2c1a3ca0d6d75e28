//! Configuration as a user meets it: files in, and settings, notices or errors out.

mod containers;
mod delegation;
mod dynamic;
mod fair;
mod gangs;
mod kerberos;
mod limits;
mod placement;
mod queues;
mod recovery;
mod samples;
mod security;
mod settings;
mod sla;
mod syntax;

use std::path::Path;

use ryarn_conf::{Errors, Loaded, Problem};
use tempfile::TempDir;

/// The key and value that choose the Fair Scheduler.
const FAIR: (&str, &str) = (
    "yarn.resourcemanager.scheduler.class",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
);

/// A directory that holds `files`.
fn directory(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    directory
}

/// Loads `files`. Errors come as text, with the directory's name left out.
fn load(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Loaded, String> {
    let directory = directory(files);
    let loaded = ryarn_conf::load(Some(directory.path()), &[]);
    loaded.map_err(|errors| relative(&errors.to_string(), directory.path()))
}

fn relative(text: &str, directory: &Path) -> String {
    text.replace(&format!("{}/", directory.display()), "")
}

/// A file with the first property on line 2, and one to a line.
fn xml(pairs: &[(&str, &str)]) -> String {
    let lines = pairs.iter().map(|(key, value)| property(key, value) + "\n");
    format!("<configuration>\n{}</configuration>\n", lines.collect::<String>())
}

fn property(key: &str, value: &str) -> String {
    format!("<property><name>{key}</name><value>{value}</value></property>")
}

/// Loads `key=value` words as overrides, with `prefix` before each key.
fn load_words(prefix: &str, words: &str) -> Result<Loaded, Errors> {
    let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap());
    let pairs: Vec<_> =
        pairs.map(|(key, value)| (format!("{prefix}{key}"), value.to_owned())).collect();
    ryarn_conf::load(None, &pairs)
}

fn keys(problems: &[Problem]) -> Vec<&str> {
    problems.iter().filter_map(|problem| problem.key.as_deref()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
