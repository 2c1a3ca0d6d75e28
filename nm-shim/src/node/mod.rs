//! What one node knows: its keys, applications and containers. It does no I/O.

mod admission;
mod container;
mod keys;
mod reports;
mod updates;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hadoop_proto::token::Signer;
use hadoop_proto::yarn::{
    ApplicationIdProto, ContainerIdProto, ContainerProto, ContainerStateProto,
    ContainerStatusProto, NodeIdProto, ResourceProto, SignalContainerCommandProto,
};
use rustc_hash::FxHashMap;
use tokio::sync::{Notify, mpsc};

use crate::stats::Recorder;
use crate::{Order, Reboot, exit_status};
use container::{Container, Key};
use keys::Keys;
pub(crate) use reports::HTTP_PORT;

pub(crate) struct Node {
    pub id: NodeIdProto,
    /// `host:port`, as container tokens name the node.
    pub address: String,
    pub recorder: Arc<Recorder>,
    /// The encoded attributes of every container's status.
    attributes: Vec<u8>,
    processes: Option<Processes>,
    state: Mutex<State>,
}

/// What only a node with real processes has. There a killed container runs until its process is
/// gone, and its end is reported without waiting for the next heartbeat.
pub(crate) struct Processes {
    pub news: Notify,
    pub finished_applications: mpsc::UnboundedSender<ApplicationIdProto>,
}

#[derive(Default)]
struct State {
    standing: Standing,
    capability: ResourceProto,
    rm_identifier: i64,
    response_id: i32,
    token_sequence: i64,
    container_keys: Keys,
    nm_keys: Keys,
    applications: FxHashMap<ApplicationIdProto, Application>,
    running: FxHashMap<Key, Container>,
    /// The memory of the running containers.
    used_mb: i64,
    /// Kept for registrations, until the ResourceManager says that the AM knows.
    completed: FxHashMap<Key, Container>,
    /// The encoded COMPLETE statuses that the next heartbeat carries.
    unreported: Vec<u8>,
    /// How many bytes of them the heartbeat under way carries.
    reporting: usize,
    /// After a failed heartbeat, the next reply may be a replay that took no notice of statuses.
    missed_heartbeat: bool,
    increased: Vec<ContainerProto>,
    /// The containers started over RPC, each with its token's expiry.
    started: FxHashMap<Key, i64>,
    next_reboot: Option<Reboot>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Registering,
    Registered,
    Closed,
}

#[derive(Default)]
struct Application {
    /// The key of each attempt's NM token, which stays good however often the keys roll.
    nm_keys: Vec<(i32, i32, Signer)>,
}

/// Why a container is killed.
#[derive(Clone, Copy)]
struct Kill(i32, &'static str);

const BY_APPMASTER: Kill = Kill(
    exit_status::KILLED_BY_APPMASTER,
    "The container was stopped at the request of its application.",
);
const BY_RESOURCEMANAGER: Kill = Kill(
    exit_status::KILLED_BY_RESOURCEMANAGER,
    "The container was stopped on the ResourceManager's order.",
);
const AFTER_APPLICATION: Kill = Kill(
    exit_status::KILLED_AFTER_APP_COMPLETION,
    "The container was stopped because its application had ended.",
);
const WITH_NODE: Kill =
    Kill(exit_status::ABORTED, "The container was stopped because its node shut down.");

impl Node {
    pub fn new(
        id: NodeIdProto,
        capability: ResourceProto,
        recorder: Arc<Recorder>,
        processes: Option<Processes>,
    ) -> Arc<Self> {
        Arc::new(Self {
            address: id.to_string(),
            attributes: container::attributes(id.host()),
            id,
            recorder,
            processes,
            state: Mutex::new(State { capability, ..State::default() }),
        })
    }

    /// Notes that a container has ended. False if it was not running.
    pub fn finish(&self, id: &ContainerIdProto, exit_status: i32, diagnostics: &str) -> bool {
        let (mut state, key) = (self.state(), id.into());
        let Some(mut container) = state.running.remove(&key) else {
            return false;
        };
        if !container.killed {
            container.exit_status = exit_status;
            container.diagnostics = diagnostics.to_owned();
        }
        self.complete(&mut state, key, container);
        true
    }

    /// Kills a container for its application. False if it was not running.
    pub fn stop(&self, id: &ContainerIdProto) -> bool {
        self.kill(&mut self.state(), id.into(), BY_APPMASTER)
    }

    /// Whether the container runs here, or did not long ago.
    pub fn knows(&self, id: &ContainerIdProto) -> bool {
        self.state().knows(&id.into())
    }

    pub fn status(&self, id: &ContainerIdProto) -> Option<ContainerStatusProto> {
        let (state, key) = (self.state(), id.into());
        match state.running.get(&key) {
            Some(container) => Some(container.status(ContainerStateProto::CRunning)),
            None => Some((state.completed.get(&key)?).status(ContainerStateProto::CComplete)),
        }
    }

    /// Passes a signal on. False if the container does not run, or is behind with its signals.
    pub fn signal(&self, id: &ContainerIdProto, command: SignalContainerCommandProto) -> bool {
        self.state().signal(id, command)
    }

    /// Kills all containers, and takes no more.
    pub fn close(&self) {
        let mut state = self.state();
        state.standing = Standing::Closed;
        for key in state.running.keys().copied().collect::<Vec<_>>() {
            self.kill(&mut state, key, WITH_NODE);
        }
    }

    pub fn order_reboot(&self, reboot: Reboot) {
        self.state().next_reboot = Some(reboot);
    }

    /// If a reboot has been ordered, forgets all but the node's size.
    pub fn begin_reboot(&self) -> Option<Reboot> {
        let mut state = self.state();
        let reboot = state.next_reboot?;
        state.running.values().for_each(|_| self.recorder.completed.add_one());
        *state = State { capability: state.capability.clone(), ..State::default() };
        Some(reboot)
    }

    pub fn has_processes(&self) -> bool {
        self.processes.is_some()
    }

    pub fn is_registering(&self) -> bool {
        self.state().standing == Standing::Registering
    }

    /// Waits for a reason to send a heartbeat early.
    pub async fn news(&self) {
        match &self.processes {
            Some(processes) => processes.news.notified().await,
            None => std::future::pending().await,
        }
    }

    fn kill(&self, state: &mut State, key: Key, Kill(exit_status, diagnostics): Kill) -> bool {
        let Some(container) = state.running.get_mut(&key) else {
            return false;
        };
        if !container.killed {
            container.killed = true;
            container.exit_status = exit_status;
            container.diagnostics = diagnostics.to_owned();
            container.orders = None;
        }
        if self.processes.is_none()
            && let Some(container) = state.running.remove(&key)
        {
            self.complete(state, key, container);
        }
        true
    }

    fn complete(&self, state: &mut State, key: Key, mut container: Container) {
        self.recorder.completed.add_one();
        state.used_mb = state.used_mb.wrapping_sub(container.memory_mb);
        if container.killed {
            self.recorder.killed.add_one();
        }
        container.orders = None;
        container.put_complete(&mut state.unreported);
        if state.applications.contains_key(&key.application) {
            state.completed.insert(key, container);
        } else {
            self.release_if_idle(state, key.application);
        }
        if let Some(processes) = &self.processes {
            processes.news.notify_one();
        }
    }

    /// Lets the files of a finished application go, once its last process has.
    fn release_if_idle(&self, state: &State, application: ApplicationIdProto) {
        if let Some(processes) = &self.processes
            && !state.running.keys().any(|k| k.application == application)
        {
            let _ = processes.finished_applications.send(application);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn knows(&self, key: &Key) -> bool {
        self.running.contains_key(key)
            || self.completed.contains_key(key)
            || self.started.contains_key(key)
    }

    fn signal(&self, id: &ContainerIdProto, command: SignalContainerCommandProto) -> bool {
        let orders = self.running.get(&id.into()).and_then(|c| c.orders.as_ref());
        orders.is_some_and(|orders| orders.try_send(Order::Signal(command)).is_ok())
    }
}

fn now_ms() -> i64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis().try_into().unwrap_or(i64::MAX)
}
