//! Many nodes in one process, whose containers are only entries in a table.

mod options;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use hadoop_proto::ipc::server;
use hadoop_proto::yarn::{ContainerIdProto, ContainerProto, NodeIdProto};
use hadoop_proto::{Exception, RemoteError, resource};
use rustc_hash::FxHashMap;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::node::Node;
use crate::stats::Recorder;
use crate::tracker::Tracker;
use crate::updater::{self, Pace, Updater};
use crate::{Error, LaunchedContainer, Stats, service};
pub use options::{SimNode, SimOptions};

/// The port in the names of nodes, when none listens and none was asked for.
const NOMINAL_PORT: u16 = 8041;
const UNREGISTERING_AT_ONCE: usize = 256;

/// Simulated nodes that stay registered with a ResourceManager. Share it in an `Arc`.
///
/// Dropping it silences the nodes as a power cut would; [`shutdown`](Self::shutdown) takes leave.
pub struct SimulatedCluster {
    updaters: Vec<Updater>,
    by_host: FxHashMap<String, Arc<Node>>,
    tracker: Arc<Tracker>,
    recorder: Arc<Recorder>,
    tasks: Mutex<JoinSet<()>>,
    launches: tokio::sync::Mutex<mpsc::UnboundedReceiver<LaunchedContainer>>,
    listening_nodes: usize,
    connections: usize,
    verify_tokens: bool,
    start_timeout: Duration,
}

/// What a simulated container does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// How long it runs; `None` is until it is stopped. Its node's next heartbeat reports the end.
    pub time: Option<Duration>,
    /// What it exits with when the time is up.
    pub exit_status: i32,
}

/// How a simulated node goes away and comes back. Its containers are gone without a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reboot {
    /// Whether it takes leave, or just falls silent.
    pub unregisters: bool,
    /// How long it takes to register again.
    pub time: Duration,
}

impl Run {
    /// Runs until it is stopped, finished or cleaned up.
    pub const UNTIL_STOPPED: Self = Self { time: None, exit_status: 0 };

    /// Succeeds after `time`.
    pub fn lasting(time: Duration) -> Self {
        Self { time: Some(time), exit_status: 0 }
    }
}

impl SimulatedCluster {
    /// Starts the nodes and waits until all are registered with the resource tracker at `tracker`
    /// (`host:port`; under HA one for each ResourceManager, with commas between them). On failure
    /// it unregisters those that were.
    pub async fn start(tracker: impl ToString, options: SimOptions) -> Result<Self, Error> {
        let cluster = Self::spawn(tracker, options)?;
        if let Err(error) = cluster.registered().await {
            cluster.shutdown(cluster.start_timeout).await;
            return Err(error);
        }
        Ok(cluster)
    }

    /// Starts the nodes and does not wait, for a caller that may want to shut down meanwhile.
    pub fn spawn(tracker: impl ToString, options: SimOptions) -> Result<Self, Error> {
        let budget = options.budget(options::raise_descriptor_limit())?;
        let listening = options.nodes[..budget.listeners].iter();
        let addresses = listening.filter_map(SimNode::loopback_address);
        let (port, listeners) = listen(addresses, options.port)?;

        let tracker = Tracker::new(tracker.to_string());
        let links: Vec<_> = (0..budget.connections).map(|_| tracker.link()).collect();
        let recorder = Arc::new(Recorder::new());
        let (mut updaters, mut by_host) = (Vec::new(), FxHashMap::default());
        let epoch = Instant::now();
        for (index, (spec, link)) in options.nodes.iter().zip(links.iter().cycle()).enumerate() {
            let id = NodeIdProto::new(&spec.host, port.into());
            let size = resource(spec.memory_mb, spec.vcores);
            let node = Node::new(id, size, Arc::clone(&recorder), None);
            if (by_host.insert(spec.host.clone(), Arc::clone(&node))).is_some() {
                return Err(Error::Options(format!("two nodes are named {:?}", spec.host)));
            }
            let pace = Pace {
                epoch,
                phase: index as f64 / options.nodes.len() as f64,
                interval: options.heartbeat_interval,
                retry_interval: options.retry_interval,
            };
            let link = Arc::clone(link);
            updaters.push(Updater { node, tracker: Arc::clone(&tracker), link, pace });
        }

        let mut tasks = JoinSet::new();
        let (sender, launches) = mpsc::unbounded_channel();
        for (listener, updater) in listeners.into_iter().zip(&updaters) {
            let node = Arc::clone(&updater.node);
            tasks.spawn(service::serve(listener, node, sender.clone()));
        }
        for updater in &updaters {
            tasks.spawn(updater.clone().run());
        }
        Ok(Self {
            updaters,
            by_host,
            tracker,
            recorder,
            tasks: Mutex::new(tasks),
            launches: launches.into(),
            listening_nodes: budget.listeners,
            connections: budget.connections,
            verify_tokens: options.verify_tokens,
            start_timeout: options.start_timeout,
        })
    }

    /// Waits until all nodes are registered. Fails if one is refused, or answers stop coming.
    pub async fn registered(&self) -> Result<(), Error> {
        let (nodes, tracker) = (self.updaters.len(), &self.tracker.address);
        updater::all_registered(&self.recorder, nodes, tracker, self.start_timeout).await
    }

    /// The nodes, in the order of the options.
    pub fn node_ids(&self) -> impl ExactSizeIterator<Item = &NodeIdProto> {
        self.updaters.iter().map(|updater| &updater.node.id)
    }

    /// How many nodes, from the first, take launches over RPC. An AM placed on another never starts.
    pub fn listening_nodes(&self) -> usize {
        self.listening_nodes
    }

    /// How many connections the nodes have between them.
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// The next container that was started over RPC, such as an AM. Gives `None` after
    /// [`shutdown`](Self::shutdown), and at once if no node listens. Cancel safe.
    pub async fn next_launch(&self) -> Option<LaunchedContainer> {
        self.launches.lock().await.recv().await
    }

    /// Starts a granted container on its node, with no RPC. Refuses as a NodeManager would.
    pub fn start_container(&self, container: &ContainerProto, run: Run) -> Result<(), RemoteError> {
        let node = container.node_id.as_ref().and_then(|id| self.node(id));
        let (Some(node), Some(token)) = (node, &container.container_token) else {
            self.recorder.refused.add_one();
            let id = container.id.unwrap_or_default();
            let message = format!("{id} has no token, or is not on a simulated node");
            return Err(Exception::Yarn.with(message));
        };
        node.simulate(token, run, self.verify_tokens)
    }

    /// Kills a container as `stopContainers` does. False if it was not running.
    pub fn stop_container(&self, node: &NodeIdProto, id: &ContainerIdProto) -> bool {
        self.node(node).is_some_and(|node| node.stop(id))
    }

    /// Ends a container as if its process had exited. False if it was not running.
    pub fn finish_container(
        &self,
        node: &NodeIdProto,
        id: &ContainerIdProto,
        exit_status: i32,
    ) -> bool {
        let node = self.node(node);
        node.is_some_and(|node| node.finish(id, exit_status, ""))
    }

    /// Reboots a node when its next heartbeat is due.
    pub fn reboot(&self, node: &NodeIdProto, reboot: Reboot) {
        if let Some(node) = self.node(node) {
            node.order_reboot(reboot);
        }
    }

    /// The counts and times so far. [`Stats::since`] makes a window of two of them.
    pub fn stats(&self) -> Stats {
        self.recorder.snapshot()
    }

    /// Waits until no node has had an answer for a heartbeat interval plus `patience`, or all were
    /// told to shut down. The nodes go on trying. Cancel safe.
    pub async fn resource_manager_lost(&self, patience: Duration) -> Error {
        let (nodes, tracker) = (self.updaters.len(), &self.tracker.address);
        updater::lost(&self.recorder, nodes, tracker, patience).await
    }

    /// Stops the nodes and their containers, and unregisters as many as `time_limit` allows.
    /// Gives the number of nodes that are left registered, as far as is known.
    pub async fn shutdown(&self, time_limit: Duration) -> usize {
        let mut tasks = std::mem::take(&mut *self.tasks());
        tasks.shutdown().await;
        for updater in &self.updaters {
            updater.node.close();
        }
        let calls: Vec<_> = self.updaters.iter().map(Updater::unregister).collect();
        let mut replies = futures_util::stream::iter(calls).buffer_unordered(UNREGISTERING_AT_ONCE);
        let mut left = self.updaters.len();
        let unregister = async {
            while let Some(reply) = replies.next().await {
                left -= usize::from(reply.is_ok());
            }
        };
        let _ = tokio::time::timeout(time_limit, unregister).await;
        let registered = &mut self.recorder.calls().stats.nodes_registered;
        *registered = (*registered).min(left as u64);
        *registered as usize
    }

    fn node(&self, id: &NodeIdProto) -> Option<&Arc<Node>> {
        let node = self.by_host.get(id.host());
        node.filter(|node| node.id.port == id.port)
    }

    fn tasks(&self) -> MutexGuard<'_, JoinSet<()>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Binds all addresses to one port, which leaves the other ports to outgoing connections.
fn listen(
    addresses: impl Iterator<Item = IpAddr>,
    mut port: u16,
) -> Result<(u16, Vec<TcpListener>), Error> {
    let mut listeners = Vec::new();
    for ip in addresses {
        let address = SocketAddr::new(ip, port);
        let bound = server::bind(address).and_then(|l| Ok((l.local_addr()?.port(), l)));
        let (bound_port, listener) = bound.map_err(Error::io(format!("listen on {address}")))?;
        port = bound_port;
        listeners.push(listener);
    }
    Ok((if port == 0 { NOMINAL_PORT } else { port }, listeners))
}
