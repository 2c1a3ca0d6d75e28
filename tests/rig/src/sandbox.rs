//! A test's own directory and the processes started in it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::process::{Process, read_text, tail};
use crate::{cache, kdc, procfs};

/// Set to the sandbox's path in every process started there. NodeManagers pass it on to
/// containers, which leave their parent's session and outlive it.
pub(crate) const MARKER: &str = "RYARN_RIG_SANDBOX";

/// Waits for its input to close, which also happens when the test is killed, and then kills the
/// processes that carry the marker in `$1`. It looks twice, for containers in mid-launch.
const REAPER: &str = r#"
read -r _
clean=0
for _ in $(seq 100); do
  pids=$(grep -lzxF -- "$1" /proc/[0-9]*/environ | cut -d/ -f3)
  if [ -n "$pids" ]; then kill -KILL $pids; clean=0; else clean=$((clean + 1)); fi
  if [ "$clean" = 2 ]; then exit 0; fi
  sleep 0.1
done
exit 1
"#;

/// A temporary directory for configuration, data and logs. When the last clone is dropped, every
/// process started in it is killed and the directory is removed. After a panic, or with
/// `RYARN_TEST_KEEP` set, the directory stays.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    reaper: Child,
    processes_started: AtomicUsize,
    _turn: Option<File>,
}

impl Sandbox {
    /// A sandbox for light work, which may run beside others.
    pub fn new(name: &str) -> Self {
        Self::create(name, None)
    }

    /// A sandbox for a cluster: it waits until no other exclusive one exists, in any process.
    pub fn exclusive(name: &str) -> Self {
        Self::create(name, Some(cache::lock("cluster")))
    }

    fn create(name: &str, turn: Option<File>) -> Self {
        let prefix = format!("ryarn-{name}-");
        let dir = tempfile::Builder::new().prefix(&prefix).tempdir();
        let dir = dir.expect("a temporary directory").keep();
        let reaper = Command::new("bash")
            .args(["-c", REAPER, "reaper", &format!("{MARKER}={}", dir.display())])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // Out of reach of Ctrl-C.
            .spawn()
            .expect("the rig needs bash");
        Self(Arc::new(Shared { dir, reaper, processes_started: AtomicUsize::new(0), _turn: turn }))
    }

    /// The path of something in the sandbox.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.dir.join(name)
    }

    /// Creates a directory, with its parents.
    pub fn dir(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        create_dir(&path);
        path
    }

    /// Writes a file, creating its directory.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        write_file(&path, content);
        path
    }

    /// Writes an executable bash script that runs in the sandbox's directory.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let dir = self.0.dir.display();
        let path = self.file(name, format!("#!/bin/bash\nset -eu\ncd '{dir}'\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect("chmod of a script");
        path
    }

    /// Starts a process, with its output in `logs/NN-name.out` and `.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        self.start(name, command.stdin(Stdio::null()), false)
    }

    /// Starts a process whose standard input and output are pipes.
    pub(crate) fn spawn_piped(&self, name: &str, command: &mut Command) -> Process {
        self.start(name, command.stdin(Stdio::piped()), true)
    }

    fn start(&self, name: &str, command: &mut Command, pipe_stdout: bool) -> Process {
        let number = self.0.processes_started.fetch_add(1, Ordering::Relaxed);
        let logs = self.dir("logs");
        let [stdout, stderr] =
            ["out", "log"].map(|end| logs.join(format!("{number:02}-{name}.{end}")));
        let create = |path: &Path| File::create(path).expect("a log file");
        kdc::add_variables(self, command);
        let child = command
            .env(MARKER, &self.0.dir)
            .current_dir(&self.0.dir)
            .stdout(if pipe_stdout { Stdio::piped() } else { create(&stdout).into() })
            .stderr(create(&stderr))
            .spawn();
        Process {
            name: name.to_owned(),
            child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")),
            stdout,
            stderr,
            _sandbox: self.clone(),
        }
    }

    /// The live processes that were started here, and their descendants, containers included.
    pub fn pids(&self) -> Vec<u32> {
        let dir = self.0.dir.to_string_lossy();
        let ours = |&pid: &u32| procfs::has_variable(pid, MARKER, &dir);
        procfs::all_pids().filter(ours).collect()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Waiting closes the reaper's input, which sets it to work.
        if !self.reaper.wait().is_ok_and(|status| status.success()) {
            eprintln!("some processes of {} could not be killed", self.dir.display());
        }
        let failed = std::thread::panicking();
        if failed {
            print_log_tails(&self.dir);
        }
        if failed || std::env::var_os("RYARN_TEST_KEEP").is_some() {
            eprintln!("Configuration and logs are kept in {}", self.dir.display());
        } else if let Err(error) = fs::remove_dir_all(&self.dir) {
            eprintln!("cannot remove {}: {error}", self.dir.display());
        }
    }
}

fn print_log_tails(dir: &Path) {
    let is_log = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "log" || end == "stderr")
            || path.ends_with("stderr")
    };
    for path in files_under(&dir.join("logs")).into_iter().filter(is_log) {
        let text = read_text(&path);
        // Every JVM starts with a note on its options.
        if text.lines().any(|line| !line.starts_with("Picked up ")) {
            eprintln!("---- end of {}\n{}", path.display(), tail(&text));
        }
    }
}

/// The files in a directory and below it, sorted. A missing directory has none.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => files.extend(files_under(&entry.path())),
            _ => files.push(entry.path()),
        }
    }
    files.sort();
    files
}

pub(crate) fn create_dir(path: &Path) {
    fs::create_dir_all(path)
        .unwrap_or_else(|error| panic!("cannot create {}: {error}", path.display()));
}

pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    create_dir(path.parent().expect("a file has a directory"));
    fs::write(path, content)
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{STEP_DEADLINE, wait_until};

    /// Leaves a process that has no parent and a session of its own, as a container does.
    fn start_orphan(sandbox: &Sandbox) -> u32 {
        let script = sandbox.script("orphan.sh", "setsid sleep 600 &");
        sandbox.spawn("parent", Command::new("bash").arg(script)).succeed(STEP_DEADLINE);
        wait_until("the orphan", || sandbox.pids(), |pids| pids.len() == 1)[0]
    }

    #[test]
    fn dropping_kills_its_own_orphans_only_and_removes_the_directory() {
        let (sandbox, neighbour) = (Sandbox::new("orphans"), Sandbox::new("neighbour"));
        let (orphan, bystander) = (start_orphan(&sandbox), start_orphan(&neighbour));
        let dir = sandbox.path("");
        drop(sandbox);
        assert!(!procfs::is_alive(orphan));
        assert!(procfs::is_alive(bystander));
        assert!(!dir.exists());
    }

    #[test]
    fn a_panic_kills_the_processes_and_keeps_the_logs() {
        let sandbox = Sandbox::new("panic");
        let (orphan, dir) = (start_orphan(&sandbox), sandbox.path(""));
        let test = std::thread::spawn(move || {
            let _owned = sandbox;
            panic!("a test fails");
        });
        assert!(test.join().is_err());
        assert!(!procfs::is_alive(orphan));
        assert!(dir.join("logs/00-parent.log").exists());
        fs::remove_dir_all(dir).unwrap();
    }
}
