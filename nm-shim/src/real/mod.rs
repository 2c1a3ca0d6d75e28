//! One node whose containers are processes.

mod files;
mod process;
mod script;

use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::ipc::server;
use hadoop_proto::resource;
use hadoop_proto::yarn::{ApplicationIdProto, ContainerIdProto, NodeIdProto};
use tokio::net::TcpListener;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::node::{Node, Processes};
use crate::stats::Recorder;
use crate::tracker::Tracker;
use crate::updater::{self, Pace, Updater};
use crate::{Error, LaunchedContainer, Stats, service};
use files::WorkDir;

/// Hadoop's default for `yarn.nodemanager.env-whitelist`.
const INHERITED_VARIABLES: &[&str] = &[
    "JAVA_HOME",
    "HADOOP_COMMON_HOME",
    "HADOOP_HDFS_HOME",
    "HADOOP_CONF_DIR",
    "CLASSPATH_PREPEND_DISTCACHE",
    "HADOOP_YARN_HOME",
    "HADOOP_HOME",
    "PATH",
    "LANG",
    "TZ",
];

/// How to run a [`RealNode`].
#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// Where it listens, and the name that it registers under. For `0.0.0.0` that is the machine's.
    pub host: String,
    /// 0 picks a free one.
    pub port: u16,
    /// The memory that it offers.
    pub memory_mb: i64,
    /// The vcores that it offers.
    pub vcores: i32,
    /// Holds the containers' directories and logs. It is created if need be.
    pub work_dir: PathBuf,
    /// The variables of this process that containers get too.
    pub inherited_variables: Vec<String>,
}

/// A NodeManager that runs each container as a process group of the present user.
///
/// Dropping it kills the containers; [`shutdown`](Self::shutdown) also waits and unregisters.
pub struct RealNode {
    updater: Updater,
    site: Arc<Site>,
    /// The port and the heartbeats.
    protocols: JoinSet<()>,
    supervisor: JoinSet<()>,
}

/// What all containers of a node are started with.
struct Site {
    work_dir: WorkDir,
    inherited: Vec<(String, OsString)>,
}

impl NodeOptions {
    /// Hadoop's default size, on a free loopback port.
    pub fn new(work_dir: impl Into<PathBuf>) -> Self {
        Self {
            host: "127.0.0.1".to_owned(),
            port: 0,
            memory_mb: 8192,
            vcores: 8,
            work_dir: work_dir.into(),
            inherited_variables: INHERITED_VARIABLES.iter().map(|&v| v.into()).collect(),
        }
    }
}

impl RealNode {
    /// Opens the port, and starts to register with the resource tracker at `tracker` (`host:port`;
    /// under HA one for each ResourceManager, with commas between them).
    pub fn spawn(tracker: impl ToString, options: NodeOptions) -> Result<Self, Error> {
        let (host, port) = (&options.host, options.port);
        let (listener, id) =
            listen(host, port).map_err(Error::io(format!("listen on {host}:{port}")))?;
        let inherit = |name: String| std::env::var_os(&name).map(|value| (name, value));
        let inherited = options.inherited_variables.into_iter().filter_map(inherit);
        let site = Arc::new(Site {
            work_dir: WorkDir::create(&options.work_dir)?,
            inherited: inherited.collect(),
        });

        let (finished_applications, finished) = mpsc::unbounded_channel();
        let processes = Processes { news: Notify::new(), finished_applications };
        let size = resource(options.memory_mb, options.vcores);
        let node = Node::new(id, size, Arc::new(Recorder::new()), Some(processes));
        let tracker = Tracker::new(tracker.to_string());
        let updater = Updater {
            node: Arc::clone(&node),
            link: tracker.link(),
            tracker,
            pace: Pace { epoch: Instant::now(), phase: 0.0, interval: None, retry_interval: None },
        };
        let (sender, launches) = mpsc::unbounded_channel();
        let (mut protocols, mut supervisor) = (JoinSet::new(), JoinSet::new());
        protocols.spawn(service::serve(listener, node, sender));
        protocols.spawn(updater.clone().run());
        supervisor.spawn(supervise(Arc::clone(&site), launches, finished));
        Ok(Self { updater, site, protocols, supervisor })
    }

    /// Waits until it is registered. Fails if it is refused, or has no answer for `patience`.
    pub async fn registered(&self, patience: Duration) -> Result<(), Error> {
        let Updater { node, tracker, .. } = &self.updater;
        updater::all_registered(&node.recorder, 1, &tracker.address, patience).await
    }

    /// The host and port that it registers under.
    pub fn id(&self) -> &NodeIdProto {
        &self.updater.node.id
    }

    /// The directory with a container's `stdout` and `stderr`.
    pub fn log_dir(&self, container: &ContainerIdProto) -> PathBuf {
        self.site.work_dir.of_container(container).logs
    }

    /// The counts and times so far.
    pub fn stats(&self) -> Stats {
        self.updater.node.recorder.snapshot()
    }

    /// Waits until the node has had no answer for a heartbeat interval plus `patience`, or was told
    /// to shut down. Cancel safe.
    pub async fn resource_manager_lost(&self, patience: Duration) -> Error {
        let Updater { node, tracker, .. } = &self.updater;
        updater::lost(&node.recorder, 1, &tracker.address, patience).await
    }

    /// Kills the containers, removes all files but the logs, and unregisters. Each of the two waits
    /// may take `time_limit`. False if the node may be left registered.
    pub async fn shutdown(mut self, time_limit: Duration) -> bool {
        // Heartbeats end first. The ResourceManager then counts the containers as aborted, which is
        // not held against their applications.
        self.protocols.shutdown().await;
        self.updater.node.close();
        let _ = timeout(time_limit, self.supervisor.join_next()).await;
        self.supervisor.shutdown().await;
        self.site.work_dir.remove_local().await;
        self.stats().nodes_registered == 0
            || matches!(timeout(time_limit, self.updater.unregister()).await, Ok(Ok(())))
    }
}

/// Runs the containers, until the port has closed and the last of them has ended.
async fn supervise(
    site: Arc<Site>,
    mut launches: mpsc::UnboundedReceiver<LaunchedContainer>,
    mut finished: mpsc::UnboundedReceiver<ApplicationIdProto>,
) {
    let mut containers = JoinSet::new();
    loop {
        tokio::select! {
            launch = launches.recv() => {
                let Some(container) = launch else { break };
                containers.spawn(process::run(Arc::clone(&site), container));
            }
            Some(application) = finished.recv() => {
                containers.spawn(files::remove(site.work_dir.of_application(application)));
            }
            Some(_) = containers.join_next() => {}
        }
    }
    while containers.join_next().await.is_some() {}
}

fn listen(host: &str, port: u16) -> std::io::Result<(TcpListener, NodeIdProto)> {
    // Java prefers IPv4 when it resolves a node's name.
    let addresses = (host, port).to_socket_addrs()?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6);
    let address = address.ok_or_else(|| std::io::Error::other("the name has no address"))?;
    let listener = server::bind(address)?;
    let name = match address.ip().is_unspecified() {
        true => nix::unistd::gethostname()?.to_string_lossy().into_owned(),
        false => host.to_owned(),
    };
    let id = NodeIdProto::new(name, listener.local_addr()?.port().into());
    Ok((listener, id))
}
