//! The life of one container's process group.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::yarn::{ContainerLaunchContextProto, SignalContainerCommandProto};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tracing::{info, warn};

use super::files::{self, Dirs};
use super::{Site, script};
use crate::node::HTTP_PORT;
use crate::{LaunchedContainer, Order, exit_status};

const BASH: &str = "/bin/bash";
const SCRIPT_FILE: &str = "launch_container.sh";
const TOKENS_FILE: &str = "container_tokens";
/// From SIGTERM to SIGKILL, as in Hadoop.
const GRACE: Duration = Duration::from_millis(250);
/// How much of `stderr` goes into the diagnostics of a failure.
const STDERR_TAIL_BYTES: u64 = 4096;

/// A process that leads a group of its own. Dropping it kills all that is left of the group.
struct Group {
    leader: Child,
    id: Pid,
}

struct Logs {
    stdout: File,
    stderr: File,
}

/// Runs a container to its end, removes its directory and reports how it went.
pub(super) async fn run(site: Arc<Site>, mut container: LaunchedContainer) {
    let (id, dirs) = (container.id, site.work_dir.of_container(&container.id));
    let (exit_status, diagnostics) = match execute(&site, &mut container, &dirs).await {
        Ok((exit_status, diagnostics)) => {
            info!("{id} exited with status {exit_status}");
            (exit_status, diagnostics)
        }
        Err(why) => {
            warn!("{id} cannot run: {why}");
            (exit_status::INVALID, format!("{id} cannot run: {why}"))
        }
    };
    files::remove(dirs.work).await;
    container.finish(exit_status, &diagnostics);
}

async fn execute(
    site: &Site,
    container: &mut LaunchedContainer,
    dirs: &Dirs,
) -> Result<(i32, String), String> {
    let own = variables(container, dirs);
    let is_reserved = |name: &str| own.iter().any(|(reserved, _)| *reserved == name);
    let script = script::write(&container.context, &dirs.logs, is_reserved)?;
    let (context, places) = (std::mem::take(&mut container.context), dirs.clone());
    let prepared = tokio::task::spawn_blocking(move || prepare(&places, &context, &script));
    let logs = prepared.await.map_err(|error| error.to_string())??;
    if container.orders.is_closed() {
        return Err("it was stopped before its process began".to_owned());
    }

    let mut command = Command::new(BASH);
    command.arg(SCRIPT_FILE).current_dir(&dirs.work).env_clear();
    command.envs(site.inherited.iter().cloned()).envs(own);
    let group = Group::spawn(command, &logs).map_err(|error| format!("{BASH}: {error}"))?;
    info!("{} started; its logs are in {}", container.id, dirs.logs.display());
    let status = group.wait(container).await.map_err(|e| e.to_string())?;
    // A shell reports a death by signal in the same way.
    let signalled = || 128 + status.signal().unwrap_or(0);
    Ok(match status.code().unwrap_or_else(signalled) {
        0 => (0, String::new()),
        code => (code, failure(code, &logs.stderr)),
    })
}

/// The variables that a NodeManager sets, whatever the launch context says.
fn variables(container: &LaunchedContainer, dirs: &Dirs) -> Vec<(&'static str, OsString)> {
    let (node, user) = (container.node_id(), container.grant.app_submitter());
    vec![
        ("CONTAINER_ID", container.id.to_string().into()),
        ("NM_HOST", node.host().into()),
        ("NM_PORT", node.port().to_string().into()),
        ("NM_HTTP_PORT", HTTP_PORT.to_string().into()),
        ("LOCAL_DIRS", (&dirs.application).into()),
        ("LOCAL_USER_DIRS", (&dirs.application).into()),
        ("LOG_DIRS", (&dirs.logs).into()),
        ("USER", user.into()),
        ("LOGNAME", user.into()),
        ("HOME", (&dirs.work).into()),
        ("PWD", (&dirs.work).into()),
        ("HADOOP_TOKEN_FILE_LOCATION", dirs.work.join(TOKENS_FILE).into()),
    ]
}

/// Makes the container's directories and fills them. Blocks.
fn prepare(
    dirs: &Dirs,
    context: &ContainerLaunchContextProto,
    script: &str,
) -> Result<Logs, String> {
    let naming = |path: &Path, error: io::Error| format!("{}: {error}", path.display());
    for dir in [&dirs.work, &dirs.logs] {
        files::create_dir(dir).map_err(|error| naming(dir, error))?;
    }
    // Hadoop's programs fail on a token file that is empty.
    let no_tokens = hadoop_proto::token::Credentials::default().encode();
    let tokens = Some(context.tokens()).filter(|tokens| !tokens.is_empty());
    let tokens = tokens.unwrap_or(&no_tokens);
    for (name, content) in [(TOKENS_FILE, tokens), (SCRIPT_FILE, script.as_bytes())] {
        let path = dirs.work.join(name);
        files::write_private(&path, content).map_err(|error| naming(&path, error))?;
    }
    for entry in &context.local_resources {
        let (name, resource) = (entry.key(), entry.value.clone().unwrap_or_default());
        files::localise(&dirs.work, name, &resource)
            .map_err(|why| format!("the resource {name:?} cannot be localised: {why}"))?;
    }
    let open = |name| {
        let path = dirs.logs.join(name);
        files::open_log(&path).map_err(|error| naming(&path, error))
    };
    Ok(Logs { stdout: open("stdout")?, stderr: open("stderr")? })
}

fn failure(code: i32, stderr: &File) -> String {
    let length = stderr.metadata().map_or(0, |metadata| metadata.len());
    let mut tail = [0; STDERR_TAIL_BYTES as usize];
    let read = stderr.read_at(&mut tail, length.saturating_sub(STDERR_TAIL_BYTES));
    match String::from_utf8_lossy(&tail[..read.unwrap_or(0)]).trim_end() {
        "" => format!("The container exited with status {code}."),
        tail => format!("The container exited with status {code}. Its stderr ends with:\n{tail}"),
    }
}

impl Group {
    fn spawn(mut command: Command, logs: &Logs) -> io::Result<Self> {
        command.stdin(Stdio::null()).process_group(0);
        command.stdout(logs.stdout.try_clone()?);
        let leader = command.stderr(logs.stderr.try_clone()?).spawn()?;
        let id = leader.id().and_then(|id| i32::try_from(id).ok());
        let id = id.ok_or_else(|| io::Error::other("the process has no id"))?;
        let id = Pid::from_raw(id);
        Ok(Self { leader, id })
    }

    /// Carries out orders until the leader has exited.
    async fn wait(mut self, container: &mut LaunchedContainer) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                status = self.leader.wait() => return status,
                order = container.next_order() => match order {
                    Order::Signal(command) => self.signal(signal_for(command)),
                    Order::Kill => break,
                },
            }
        }
        self.signal(Signal::SIGTERM);
        if let Ok(status) = tokio::time::timeout(GRACE, self.leader.wait()).await {
            return status;
        }
        self.signal(Signal::SIGKILL);
        self.leader.wait().await
    }

    fn signal(&self, signal: Signal) {
        // This fails when the whole group has gone.
        let _ = killpg(self.id, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}

fn signal_for(command: SignalContainerCommandProto) -> Signal {
    match command {
        SignalContainerCommandProto::OutputThreadDump => Signal::SIGQUIT,
        SignalContainerCommandProto::GracefulShutdown => Signal::SIGTERM,
        SignalContainerCommandProto::ForcefulShutdown => Signal::SIGKILL,
    }
}
