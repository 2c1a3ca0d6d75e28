//! Which rack a host is in, by the topology script or table.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ryarn_conf::Topology;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

const DEFAULT_RACK: &str = "/default-rack";
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_OUTPUT_BYTES: u64 = 1 << 20;
const MOST_CACHED_HOSTS: usize = 500_000;
const WAITING_HOSTS: usize = 1024;

type Question = (String, oneshot::Sender<Arc<str>>);

pub enum Racks {
    Table(BTreeMap<String, String>),
    Script(mpsc::Sender<Question>),
}

impl Racks {
    /// A script is run by a task in `tasks`.
    pub fn start(topology: &Topology, tasks: &mut JoinSet<()>, io: &Handle) -> Self {
        match topology {
            Topology::SingleRack => Self::Table(BTreeMap::new()),
            Topology::Table(table) => Self::Table(table.clone()),
            Topology::Script { path, max_args } => {
                let (sender, questions) = mpsc::channel(WAITING_HOSTS);
                tasks.spawn_on(answer_by_script(path.clone(), *max_args, questions), io);
                Self::Script(sender)
            }
        }
    }

    /// A host's rack, or the default rack. Hadoop goes by the address where a name has one, and
    /// AMs must come to the same answer.
    pub async fn rack_of(&self, host: &str, ip: Option<IpAddr>) -> Arc<str> {
        let name = ip.map_or_else(|| host.to_owned(), |ip| ip.to_string());
        let rack = match self {
            Self::Table(table) => {
                table.get(&name).or_else(|| table.get(host)).map(|rack| tidy(host, rack))
            }
            Self::Script(questions) => {
                let (answer_to, answer) = oneshot::channel();
                let _ = questions.send((name, answer_to)).await;
                answer.await.ok()
            }
        };
        rack.unwrap_or_else(|| DEFAULT_RACK.into())
    }
}

/// Runs the script for as many waiting hosts at a time as it takes. A failure is not remembered.
async fn answer_by_script(
    script: PathBuf,
    max_args: usize,
    mut questions: mpsc::Receiver<Question>,
) {
    let mut known: HashMap<String, Arc<str>> = HashMap::new();
    let mut batch = Vec::new();
    while questions.recv_many(&mut batch, max_args.max(1)).await > 0 {
        if known.len() >= MOST_CACHED_HOSTS {
            known.clear();
        }
        let names: Vec<&str> = batch
            .iter()
            .map(|(name, _)| name.as_str())
            .filter(|&name| !known.contains_key(name))
            .collect();
        if !names.is_empty() {
            match run_script(&script, &names).await {
                Ok(racks) => known.extend(
                    names.iter().zip(racks).map(|(&name, rack)| (name.into(), tidy(name, &rack))),
                ),
                Err(cause) => tracing::warn!(
                    ?script,
                    ?names,
                    "the topology script {cause}; these hosts go to {DEFAULT_RACK}"
                ),
            }
        }
        for (name, answer_to) in batch.drain(..) {
            if let Some(rack) = known.get(&name) {
                let _ = answer_to.send(Arc::clone(rack));
            }
        }
    }
}

async fn run_script(script: &Path, names: &[&str]) -> Result<Vec<String>, String> {
    let mut command = Command::new(script);
    command
        .args(names)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let run = async {
        let (mut child, mut output) = (command.spawn()?, Vec::new());
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MOST_OUTPUT_BYTES).read_to_end(&mut output).await?;
        }
        Ok::<_, std::io::Error>((child.wait().await?, output))
    };
    let finished = tokio::time::timeout(SCRIPT_TIMEOUT, run)
        .await
        .map_err(|_| format!("took over {SCRIPT_TIMEOUT:?}"))?;
    let (status, output) = finished.map_err(|error| format!("cannot be run: {error}"))?;
    if !status.success() {
        return Err(format!("ended with {status}"));
    }
    let racks: Vec<_> =
        String::from_utf8_lossy(&output).split_whitespace().map(String::from).collect();
    if racks.len() != names.len() {
        return Err(format!("printed {} racks for {} hosts", racks.len(), names.len()));
    }
    Ok(racks)
}

/// A rack is a path: it starts with a slash, and has no empty part.
fn tidy(host: &str, rack: &str) -> Arc<str> {
    let path: String =
        rack.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect();
    if !rack.starts_with('/') || path.is_empty() {
        tracing::warn!(
            host,
            ?rack,
            "a rack must be a path such as /rack1; the host goes to {DEFAULT_RACK}"
        );
        return DEFAULT_RACK.into();
    }
    path.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn rack_by(topology: Topology, host: &str, ip: Option<&str>) -> Arc<str> {
        let mut tasks = JoinSet::new();
        let racks = Racks::start(&topology, &mut tasks, &Handle::current());
        racks.rack_of(host, ip.map(|ip| ip.parse().unwrap())).await
    }

    #[tokio::test]
    async fn the_table_is_read_by_address_then_by_name() {
        let rows = [("127.0.0.2", "/a//b/"), ("n1", "/by-name"), ("n2", "no-slash")];
        let table = || {
            Topology::Table(rows.iter().map(|&(host, rack)| (host.into(), rack.into())).collect())
        };
        assert_eq!(&*rack_by(table(), "n1", Some("127.0.0.2")).await, "/a/b");
        assert_eq!(&*rack_by(table(), "n1", Some("127.0.0.3")).await, "/by-name");
        assert_eq!(&*rack_by(table(), "n2", None).await, DEFAULT_RACK);
        assert_eq!(&*rack_by(table(), "n3", None).await, DEFAULT_RACK);
    }

    #[tokio::test]
    async fn a_script_that_fails_gives_the_default_rack() {
        let script = |path: &str| Topology::Script { path: path.into(), max_args: 100 };
        assert_eq!(&*rack_by(script("echo"), "/echoed", None).await, "/echoed");
        for broken in ["false", "true", "/no/such/script"] {
            assert_eq!(&*rack_by(script(broken), "n1", None).await, DEFAULT_RACK, "{broken}");
        }
    }
}
