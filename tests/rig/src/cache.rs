//! Downloads and compiled programs, kept between runs outside the source tree.

use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use crate::process::tail;
use crate::sandbox::create_dir;

/// The directory `name` in the cache, which `fill` makes if it is not there yet.
pub(crate) fn entry(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    entry_in(&root(), name, fill)
}

/// Waits for a lock that is shared by all threads and processes that use this cache.
pub(crate) fn lock(name: &str) -> File {
    lock_in(&root(), name)
}

/// Runs a tool that fills an entry. `need` says what to install if it is missing.
pub(crate) fn run_tool(command: &mut Command, need: &str) {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {program} ({error}): install {need}"));
    assert!(
        output.status.success(),
        "{command:?} failed ({}); it needs {need}:\n{}{}",
        output.status,
        tail(&String::from_utf8_lossy(&output.stdout)),
        tail(&String::from_utf8_lossy(&output.stderr)),
    );
}

/// A short name for some content, so that an entry is made again when its recipe changes.
pub(crate) fn fingerprint(content: impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(content);
    format!("{:08x}", hash >> 32)
}

fn root() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = variable("RYARN_TEST_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("ryarn")))
        .or_else(|| Some(env::home_dir()?.join(".cache/ryarn")))
        .expect("there is no home directory: set RYARN_TEST_CACHE");
    path::absolute(root).expect("the working directory")
}

/// An entry gets its name by a rename, so one that exists is complete.
fn entry_in(root: &Path, name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let entry = root.join(name);
    let _lock = lock_in(root, name);
    if !entry.exists() {
        // What an interrupted run left is dropped. Its tool may still be writing, hence a new name.
        let attempts = root.join(format!("{name}.partial"));
        let _ = fs::remove_dir_all(&attempts);
        let attempt = attempts.join(fastrand::u32(..).to_string());
        create_dir(&attempt);
        fill(&attempt);
        fs::rename(&attempt, &entry).expect("a rename within the cache");
        let _ = fs::remove_dir_all(&attempts);
    }
    entry
}

fn lock_in(root: &Path, name: &str) -> File {
    create_dir(root);
    let path = root.join(format!("{name}.lock"));
    let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
    locked.unwrap_or_else(|error| panic!("cannot lock {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn an_interrupted_fetch_leaves_no_entry() {
        let root = tempfile::tempdir().unwrap();
        let interrupted = std::panic::catch_unwind(|| {
            entry_in(root.path(), "jars", |dir| {
                fs::write(dir.join("half.jar"), "").unwrap();
                panic!("the network is down");
            })
        });
        assert!(interrupted.is_err());
        let entry =
            entry_in(root.path(), "jars", |dir| fs::write(dir.join("whole.jar"), "").unwrap());
        assert_eq!(crate::files_under(&entry), [entry.join("whole.jar")]);
    }

    #[test]
    fn concurrent_callers_share_one_fetch() {
        let root = tempfile::tempdir().unwrap();
        let fetches = AtomicUsize::new(0);
        let fetch = |dir: &Path| {
            fetches.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(50));
            fs::write(dir.join("whole.jar"), "").unwrap();
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert!(entry_in(root.path(), "jars", fetch).join("whole.jar").exists())
                });
            }
        });
        assert_eq!(fetches.into_inner(), 1);
    }

    #[test]
    #[should_panic(expected = "install Maven")]
    fn a_missing_tool_is_named() {
        run_tool(&mut Command::new("/nonexistent/mvn"), "Maven");
    }
}
