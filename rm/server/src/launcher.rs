//! Starting and stopping AMs on their NodeManagers.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::methods::{CONTAINER_MANAGEMENT, StartContainers, StopContainers};
use hadoop_proto::yarn::{StartContainersResponseProto, StopContainersRequestProto};
use hadoop_proto::{Exception, Message, Method};
use ryarn_cluster::{AmContainer, AmLaunch, AttemptId, Event, NodeAddress, NodeId};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::core_loop::Answers;
use crate::login::qop;
use crate::wire::{Wire, ids};

/// Dropping it gives up every call under way.
pub struct Launcher {
    caller: Arc<NodeCaller>,
    answers: Answers,
    io: Handle,
    tasks: JoinSet<()>,
    launching: HashMap<AttemptId, AbortHandle>,
}

struct NodeCaller {
    wire: Wire,
    /// The connections left to each node that is being called. The nodes share no limit: those
    /// that have vanished would use it up, and hold back the AMs of all the others.
    permits: Mutex<HashMap<NodeId, Weak<Semaphore>>>,
}

impl Launcher {
    pub fn new(wire: Wire, answers: Answers, io: Handle) -> Self {
        let caller = Arc::new(NodeCaller { wire, permits: Mutex::default() });
        Self { caller, answers, io, tasks: JoinSet::new(), launching: HashMap::new() }
    }

    pub fn launch(&mut self, launch: Box<AmLaunch>) {
        let (caller, answers) = (Arc::clone(&self.caller), self.answers.clone());
        let attempt = launch.am.container.id.attempt();
        let task = self.spawn(async move {
            let result = caller.start(&launch).await;
            let _ = answers.send(Ok(Event::AmLaunched { attempt, result }));
        });
        self.launching.insert(attempt, task);
    }

    /// One try is enough: the node's next heartbeat is told to kill the container too.
    pub fn stop(&mut self, am: Box<AmContainer>) {
        let id = am.container.id;
        self.launching.remove(&id.attempt()).inspect(AbortHandle::abort);
        let caller = Arc::clone(&self.caller);
        self.spawn(async move {
            let request =
                StopContainersRequestProto { container_id: vec![ids::container_proto(id)] };
            if let Err(error) =
                caller.call(&am, StopContainers::NAME, &request.encode_to_vec()).await
            {
                tracing::debug!(%id, error = ?error.to_string(), "cannot stop an AM");
            }
        });
    }

    /// Drops what is kept of a launch that has been answered.
    pub fn forget(&mut self, attempt: AttemptId) {
        self.launching.remove(&attempt);
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn_on(task, &self.io)
    }
}

impl NodeCaller {
    async fn start(&self, launch: &AmLaunch) -> Result<(), String> {
        let settings = &self.wire.settings.applications.launcher;
        let request = self.wire.start_request(launch)?;
        let pause = Duration::from_millis(settings.connect_retry_interval_ms);
        let deadline =
            settings.connect_max_wait_ms.map(|ms| Instant::now() + Duration::from_millis(ms));
        let response = loop {
            match self.call(&launch.am, StartContainers::NAME, &request).await {
                Err(error)
                    if is_passing(&error)
                        && deadline.is_none_or(|end| Instant::now() + pause <= end) =>
                {
                    tokio::time::sleep(pause).await;
                }
                result => {
                    break result
                        .map_err(|error| format!("{}: {error}", launch.am.container.node.id))?;
                }
            }
        };
        let response =
            StartContainersResponseProto::decode(response).map_err(|error| error.to_string())?;
        match response.failed_requests.into_iter().next() {
            None => Ok(()),
            Some(failure) => {
                let exception = failure.exception.unwrap_or_default();
                Err(format!("{}: {}", exception.class_name(), exception.message()))
            }
        }
    }

    async fn call(
        &self,
        am: &AmContainer,
        method: &str,
        request: &[u8],
    ) -> Result<bytes::Bytes, Error> {
        let _permit = self.permits_of(&am.container.node.id).acquire_owned().await;
        call_node(&self.wire, &am.container.node, self.wire.launcher_token(am), method, request)
            .await
    }

    fn permits_of(&self, node: &NodeId) -> Arc<Semaphore> {
        let mut all = self.permits.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(permits) = all.get(node).and_then(Weak::upgrade) {
            return permits;
        }
        if all.len() == all.capacity() {
            all.retain(|_, permits| permits.strong_count() > 0);
        }
        let permits =
            Arc::new(Semaphore::new(self.wire.settings.applications.launcher.thread_count));
        all.insert(node.clone(), Arc::downgrade(&permits));
        permits
    }
}

/// One call to a NodeManager, on a connection of its own.
pub(crate) async fn call_node(
    wire: &Wire,
    node: &NodeAddress,
    nm_token: TokenProto,
    method: &str,
    request: &[u8],
) -> Result<bytes::Bytes, Error> {
    let settings = &wire.settings.applications.launcher;
    let protection = &wire.settings.security.protection;
    let options = ClientOptions {
        connect_timeout: Duration::from_millis(settings.connect_timeout_ms),
        call_timeout: Some(Duration::from_millis(settings.call_timeout_ms))
            .filter(|limit| !limit.is_zero()),
        protection: protection.iter().copied().map(qop).collect(),
        // Every NodeManager takes tokens, and a launch holds the application's secrets.
        allow_simple_fallback: false,
        ..ClientOptions::default()
    };
    // The address that the node registered with, since look-ups of vanished nodes' names can
    // take up every thread. The port was checked then.
    let ip = node.token_service.parse().map(|known: SocketAddr| known.ip().to_string());
    let host = ip.as_deref().unwrap_or(node.id.host.trim_matches(['[', ']']));
    let address = (host, node.id.port as u16);
    let auth = Auth::Token(nm_token);
    Client::connect(address, CONTAINER_MANAGEMENT, auth, options)
        .await?
        .call_raw(method, request)
        .await
}

fn is_passing(error: &Error) -> bool {
    error.is_connection_failure()
        || matches!(error.exception(), Some(Exception::NmNotYetReady | Exception::Retriable))
}
