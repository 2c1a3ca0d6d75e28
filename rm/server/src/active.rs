//! What exists only while the ResourceManager is active: the core and its three ports.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::ipc::server::AuthMethod::Token;
use hadoop_proto::methods::{APPLICATION_CLIENT, APPLICATION_MASTER, RESOURCE_TRACKER};
use ryarn_cluster::{Activation, MasterKey};
use ryarn_conf::{Address, HostPort, Settings};
use ryarn_store::zookeeper::{Lease, Session};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::core_loop::{Core, CoreLoop};
use crate::ports::{Port, options};
use crate::racks::Racks;
use crate::recovery::{Recovered, recover};
use crate::reload::Reloader;
use crate::renewer::{self, NodeTokens};
use crate::services::{ClientService, MasterService, TrackerService};
use crate::store_writer::StoreClosed;
use crate::system::{random, wall_ms};
use crate::users::Users;
use crate::wire::Wire;
use crate::{ConfSource, DelegationTokens, ServerError, Vitals};

/// How long the end of a term waits for writes that nobody was promised.
const LAST_WRITES: Duration = Duration::from_secs(2);

/// Dropping it closes the ports and forgets the state.
pub struct Active {
    /// The client's, the AMs' and the NodeManagers'.
    pub addresses: [SocketAddr; 3],
    pub serving: Serving,
    pub users: Arc<Users>,
    core_task: JoinSet<ServerError>,
    tasks: JoinSet<()>,
    store_closed: StoreClosed,
}

/// What administrators' calls and HTTP act on.
#[derive(Clone)]
pub struct Serving {
    pub core: Core,
    pub reloader: Arc<Reloader>,
    pub tokens: DelegationTokens,
    pub wire: Wire,
}

impl Serving {
    /// What answers clients, by whichever way they come.
    pub fn client_service(&self, users: &Arc<Users>) -> ClientService {
        let Self { core, wire, tokens, .. } = self.clone();
        ClientService { core, wire, tokens, users: Arc::clone(users) }
    }

    /// The same for AMs.
    pub fn master_service(&self, users: &Arc<Users>) -> MasterService {
        MasterService { core: self.core.clone(), wire: self.wire.clone(), users: Arc::clone(users) }
    }
}

impl Active {
    /// Recovers, then runs the core on the calling runtime and everything around it on `io`.
    pub async fn start(
        settings: Arc<Settings>,
        users: Arc<Users>,
        source: Option<ConfSource>,
        session: Option<Session>,
        lease: Option<Lease>,
        vitals: &Arc<Vitals>,
        io: &Handle,
    ) -> Result<Self, ServerError> {
        // A peer that comes during the recovery waits in the backlog. If it were refused, it would
        // sleep for up to 45 s.
        let [client, master, tracker] =
            port_keys(&settings).map(|(key, address)| Port::bind(key, address, io));
        let ports = [client?, master?, tracker?];
        let recovered = recover_aside(&settings, source.clone(), session, &users).await?;
        let wire = recovered.wire.clone();
        let (mut core_loop, core, store_closed) = CoreLoop::new(recovered, lease, vitals, io)?;
        let reloader = Arc::new(Reloader::new(&settings, source, core.clone(), Arc::clone(&users)));
        let tokens = DelegationTokens::new(core.clone(), Arc::clone(&users));
        let serving = Serving { core, reloader: Arc::clone(&reloader), tokens, wire: wire.clone() };
        let node_tokens = renewer::start(&mut core_loop, &serving, &users)?;
        let mut active = Self {
            addresses: ports.each_ref().map(|port| port.address),
            serving,
            users,
            core_task: JoinSet::new(),
            tasks: JoinSet::new(),
            store_closed,
        };
        active.core_task.spawn(core_loop.run());
        active.tasks.spawn_on(reloader.watch_fair_file(settings), io);
        active.serve(ports, wire, node_tokens, vitals, io);
        Ok(active)
    }

    fn serve(
        &mut self,
        [client, master, tracker]: [Port; 3],
        wire: Wire,
        node_tokens: Option<NodeTokens>,
        vitals: &Vitals,
        io: &Handle,
    ) {
        let (core, tasks) = (&self.serving.core, &mut self.tasks);
        let settings = Arc::clone(&wire.settings);
        let login = &self.users.login;
        let options =
            |protocol, methods: &[_]| login.secure(options(&settings.ipc, &[protocol], methods));
        let racks = Racks::start(&settings.topology, tasks, io);
        let service = TrackerService {
            core: core.clone(),
            wire: wire.clone(),
            racks,
            tokens: node_tokens,
            users: Arc::clone(&self.users),
        };
        tracker.serve(options(RESOURCE_TRACKER, &[login.method()]), service, vitals, tasks, io);
        let service = self.serving.master_service(&self.users);
        master.serve(options(APPLICATION_MASTER, &[Token]), service, vitals, tasks, io);
        let service = self.serving.client_service(&self.users);
        client.serve(
            options(APPLICATION_CLIENT, &[Token, login.method()]),
            service,
            vitals,
            tasks,
            io,
        );
    }

    /// Waits until the core cannot go on.
    pub async fn failure(&mut self) -> ServerError {
        self.core_task.join_next().await.and_then(Result::ok).unwrap_or(ServerError::Crashed)
    }

    /// Returns when the ports and the store are free for the next term.
    pub async fn close(mut self) {
        self.core_task.abort_all();
        self.tasks.shutdown().await;
        self.core_task.shutdown().await;
        let _ = tokio::time::timeout(LAST_WRITES, self.store_closed).await;
    }
}

/// The ports of the client, the AMs and the NodeManagers, with their keys.
pub fn port_keys(settings: &Settings) -> [(&'static str, &Address); 3] {
    let addresses = &settings.addresses;
    [
        ("yarn.resourcemanager.address", &addresses.client),
        ("yarn.resourcemanager.scheduler.address", &addresses.scheduler),
        ("yarn.resourcemanager.resource-tracker.address", &addresses.tracker),
    ]
}

/// On another thread, so that the admin port answers meanwhile.
async fn recover_aside(
    settings: &Arc<Settings>,
    source: Option<ConfSource>,
    session: Option<Session>,
    users: &Arc<Users>,
) -> Result<Recovered, ServerError> {
    let (settings, users, runtime) = (Arc::clone(settings), Arc::clone(users), Handle::current());
    let recover = move || {
        let with_queues = |queues: &_| {
            let read = source.unwrap_or_default().load_with(Some(queues))?.settings;
            users.expect_queues(&read);
            Ok(read)
        };
        recover(settings, session, with_queues, |user| runtime.block_on(users.owner(user)))
    };
    tokio::task::spawn_blocking(recover).await.map_err(|_| ServerError::Crashed)?
}

pub(crate) fn activation(settings: &Settings) -> Result<Activation, ServerError> {
    // The ids are random too: a NodeManager ignores a key whose id it has seen before.
    let key =
        || Ok::<_, ServerError>(MasterKey { id: i32::from_be_bytes(random()?), bytes: random()? });
    let addresses = &settings.addresses;
    let url = |address: &HostPort| format!("{}{}", addresses.scheme(), reachable(address));
    let web = &addresses.webapp.advertised;
    Ok(Activation {
        cluster_timestamp: wall_ms() as i64,
        keys: [key()?, key()?, key()?],
        web_url: url(web),
        proxy_url: url(addresses.web_proxy.as_ref().unwrap_or(web)),
    })
}

/// An address that others can use: the machine's name stands in for "every interface".
pub fn reachable(address: &HostPort) -> HostPort {
    let is_wildcard = address.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified());
    let host = if is_wildcard { host_name() } else { address.host.clone() };
    HostPort { host, port: address.port }
}

/// The machine's name.
pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
