//! What agreements need done off the loop: the solver, and the operator's provisioning command.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use ryarn_cluster::{Event, SlaAnswer, SlaWork, keep_end};
use ryarn_conf::{Provisioning, Settings};
use ryarn_sla::{Errand, Problem, Proposal, Task};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

use crate::core_loop::Answers;

const COMMANDS_AT_ONCE: usize = 32;
/// How much is kept of the end of each of a command's outputs, and how much of that is shown.
const KEPT_BYTES: usize = 4096;
const SHOWN_BYTES: usize = 500;
const LONGEST_ADDRESS: usize = 300;
/// How long the outputs are read after the command's end. A daemon that it started may hold them.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Dropping it kills the commands that are running.
pub struct SlaWorker {
    provisioning: Option<Arc<Provisioning>>,
    turns: Arc<Semaphore>,
    tasks: JoinSet<()>,
    answers: Answers,
    io: Handle,
}

impl SlaWorker {
    pub fn new(settings: &Settings, answers: Answers, io: Handle) -> Self {
        let provisioning = settings.sla.as_ref().map(|sla| Arc::new(sla.provisioning.clone()));
        let turns = Arc::new(Semaphore::new(COMMANDS_AT_ONCE));
        Self { provisioning, turns, tasks: JoinSet::new(), answers, io }
    }

    pub fn start(&mut self, work: SlaWork) {
        while self.tasks.try_join_next().is_some() {}
        let Some(provisioning) = self.provisioning.clone() else { return };
        let (turns, answers) = (Arc::clone(&self.turns), self.answers.clone());
        let task = async move {
            let answer = match work {
                SlaWork::Solve(problem) => SlaAnswer::Solved(solve(problem).await),
                SlaWork::Run(errand) => {
                    let _turn = turns.acquire().await;
                    SlaAnswer::Ran { result: run(&provisioning, &errand).await, name: errand.name }
                }
            };
            let _ = answers.send(Ok(Event::Sla(Box::new(answer))));
        };
        self.tasks.spawn_on(task, &self.io);
    }
}

/// An empty proposal leaves the plan as it is.
async fn solve(problem: Problem) -> Proposal {
    let solved = spawn_blocking(move || problem.solve()).await;
    solved.inspect_err(|error| tracing::error!("the solver failed: {error}")).unwrap_or_default()
}

/// Gives the node's address after renting, and nothing after a release.
async fn run(provisioning: &Provisioning, errand: &Errand) -> Result<String, String> {
    let (program, arguments) =
        provisioning.command.split_first().ok_or("is not set (ryarn.sla.provision.command)")?;
    let task = if errand.task == Task::Rent { "rent" } else { "release" };
    let mut command = Command::new(program);
    command.args(arguments).args([task, &errand.name, &errand.node_type, &errand.label]);
    let limit = Duration::from_millis(provisioning.timeout_ms);
    let output = timeout(limit, output_of(command)).await;
    let output =
        output.map_err(|_| format!("took over {limit:?} (ryarn.sla.provision.timeout)"))??;
    if errand.task == Task::Release {
        return Ok(String::new());
    }
    let address = output.trim().lines().last().unwrap_or_default().trim();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
    if !(1..=LONGEST_ADDRESS).contains(&address.len()) || !address.chars().all(is_allowed) {
        let last = keep_end(address, SHOWN_BYTES);
        return Err(format!("printed {last:?} last, which is neither HOST nor HOST:PORT"));
    }
    Ok(address.to_owned())
}

/// The end of the standard output of a command that succeeds.
async fn output_of(mut command: Command) -> Result<String, String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let spawned = command.process_group(0).spawn();
    let mut child = spawned.map_err(|error| format!("cannot be run: {error}"))?;
    let mut group = Group(child.id());
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let reading =
        async { tokio::join!(read_end(stdout, &mut output), read_end(stderr, &mut errors)) };
    let ended = async {
        let _ = child.wait().await;
        group.0 = None;
        tokio::time::sleep(LAST_OUTPUT).await
    };
    tokio::select! { _ = reading => {}, () = ended => {} }
    let status = child.wait().await.map_err(|error| format!("cannot be waited for: {error}"))?;
    group.0 = None;
    if !status.success() {
        let errors = String::from_utf8_lossy(&errors);
        return Err(format!("ended with {status}: {}", keep_end(errors.trim(), SHOWN_BYTES)));
    }
    Ok(String::from_utf8_lossy(&output).into_owned())
}

/// Kills a command that is given up, with its children. One that lived on could start a machine
/// after its release.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.map(|leader| killpg(Pid::from_raw(leader as i32), Signal::SIGKILL));
    }
}

async fn read_end(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    while let Ok(1..) = pipe.read_buf(kept).await {
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn rent(command: &[&str], timeout_ms: u64) -> Result<String, String> {
        let command = command.iter().map(|word| word.to_string()).collect();
        let (name, node_type, label) = ("n".into(), "t".into(), "$HOME".into());
        let errand = Errand { task: Task::Rent, name, node_type, label };
        run(&Provisioning { command, timeout_ms, drain_ms: 0 }, &errand).await
    }

    #[tokio::test]
    async fn the_last_line_is_the_address_even_if_a_daemon_keeps_the_output_open() {
        let script =
            r#"seq 100000; test "$3" = '$HOME' && printf ' %s.%s.%s:1\r\n\n' $0 $1 $2; sleep 2 &"#;
        assert_eq!(rent(&["sh", "-c", script], 60_000).await.unwrap(), "rent.n.t:1");
    }

    #[tokio::test]
    async fn a_command_that_is_given_up_takes_its_children_along() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("pid");
        let script = format!("sleep 60 & echo $! >{}; wait", file.display());
        let command = ["sh", "-c", &script];
        let started = async {
            loop {
                match std::fs::read_to_string(&file) {
                    Ok(pid) if pid.ends_with('\n') => break pid,
                    _ => tokio::task::yield_now().await,
                }
            }
        };
        let pid = tokio::select! {
            pid = started => pid,
            ended = rent(&command, 60_000) => panic!("{ended:?}"),
        };
        // A process that has ended has no command line.
        let words = || std::fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default();
        let ended = async {
            while !words().is_empty() {
                tokio::task::yield_now().await;
            }
        };
        timeout(Duration::from_secs(30), ended).await.expect("the child lives on");
    }

    #[tokio::test]
    async fn a_failure_is_described() {
        for (command, timeout_ms, words) in [
            (&["sh", "-c", "echo no quota >&2; exit 3"][..], 60_000, "exit status: 3: no quota"),
            (&["sh", "-c", "exec sleep 60"], 50, "took over 50ms"),
            (&["echo"], 60_000, "\"rent n t $HOME\" last"),
            (&["true"], 60_000, "neither HOST nor HOST:PORT"),
            (&["/no/such/program"], 60_000, "cannot be run"),
        ] {
            let fault = rent(command, timeout_ms).await.unwrap_err();
            assert!(fault.contains(words), "{fault}");
        }
    }
}
