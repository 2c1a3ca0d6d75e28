//! A child process whose output goes to files, and which does not outlive its handle.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::wait::{STEP_DEADLINE, wait_for, wait_up_to};
use crate::{Sandbox, procfs};

/// A process started by [`Sandbox::spawn`]. Dropping it kills it with its descendants.
pub struct Process {
    pub(crate) name: String,
    pub(crate) child: Child,
    pub(crate) stdout: PathBuf,
    pub(crate) stderr: PathBuf,
    /// Keeps the directory in place for as long as the process runs.
    pub(crate) _sandbox: Sandbox,
}

/// How a process ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit code or signal.
    pub status: ExitStatus,
    /// All of its standard output.
    pub stdout: String,
    /// All of its standard error.
    pub stderr: String,
}

impl Process {
    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has written to standard output so far.
    pub fn output(&self) -> String {
        read_text(&self.stdout)
    }

    /// What it has written to standard error so far.
    pub fn log(&self) -> String {
        read_text(&self.stderr)
    }

    /// Panics, with the end of its log, if it has exited.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended ({status}):\n{}", self.name, tail(&self.log()));
        }
    }

    /// Waits for it to exit by itself.
    #[track_caller]
    pub fn wait(&mut self, deadline: Duration) -> Outcome {
        let what = format!("{} to exit", self.name);
        let status =
            wait_up_to(deadline, &what, || self.exit_status().ok_or_else(|| "running".to_owned()));
        Outcome { status, stdout: read_text(&self.stdout), stderr: self.log() }
    }

    /// Waits for it to exit, and panics unless it does so with code 0.
    #[track_caller]
    pub fn succeed(&mut self, deadline: Duration) -> Outcome {
        let outcome = self.wait(deadline);
        let (name, status) = (&self.name, outcome.status);
        assert!(status.success(), "{name} failed ({status}):\n{}", tail(&outcome.stderr));
        outcome
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&mut self) -> Outcome {
        self.send_sigterm();
        self.wait(STEP_DEADLINE)
    }

    /// Sends SIGTERM, and does not wait.
    #[track_caller]
    pub fn send_sigterm(&mut self) {
        self.assert_running();
        signal(self.pid(), Signal::TERM);
    }

    /// Stops it from running, as a long pause would, until [`resume`](Self::resume).
    pub fn freeze(&self) {
        signal(self.pid(), Signal::STOP);
    }

    /// Lets it run again.
    pub fn resume(&self) {
        signal(self.pid(), Signal::CONT);
    }

    /// Kills it and its descendants without warning, as a machine's failure would.
    pub fn kill(&mut self) {
        // Once reaped, its id may belong to someone else.
        if self.exit_status().is_none() {
            kill_tree(self.pid());
            let _ = self.child.wait();
        }
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the status of a child")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Kills one process with SIGKILL, and waits until it is gone.
#[track_caller]
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    wait_for(&format!("process {pid} to die"), || match procfs::is_alive(pid) {
        true => Err("alive".to_owned()),
        false => Ok(()),
    });
}

/// Sends SIGKILL to a process and all its descendants.
pub fn kill_tree(root: u32) {
    // Each is frozen first, so that none starts a child or sees another die.
    let mut frozen = Vec::new();
    let mut pending = vec![root];
    while let Some(pid) = pending.pop() {
        signal(pid, Signal::STOP);
        frozen.push(pid);
        pending.extend(procfs::children(pid));
    }
    for pid in frozen {
        signal(pid, Signal::KILL);
    }
}

fn signal(pid: u32, signal: Signal) {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    // It may have ended already.
    let _ = kill_process(pid.expect("a process id"), signal);
}

pub(crate) fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The end of a log, short enough for a failure message.
pub(crate) fn tail(text: &str) -> String {
    const LINES: usize = 25;
    const WIDTH: usize = 300;
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES)..]
        .iter()
        .flat_map(|line| line.chars().take(WIDTH).chain(['\n']))
        .collect()
}
