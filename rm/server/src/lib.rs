//! The running ResourceManager: the loop's thread, the RPC services and the AM launcher.
//!
//! All that is not a decision happens here, around the core: decoding and encoding, tokens, name
//! and group look-ups, reading files again, the rack script, the store and calls to NodeManagers.

mod active;
mod core_loop;
mod delegation;
mod error;
mod hosts;
mod launcher;
mod login;
pub mod logs;
mod notices;
mod ports;
mod racks;
mod ration;
mod recovery;
mod reload;
mod renewer;
mod role;
mod services;
mod sla;
mod store_writer;
mod system;
mod takeover;
mod users;
mod vitals;
pub mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;

use hadoop_proto::Protocol;
use hadoop_proto::methods::{ADMINISTRATION, HA_SERVICE};
use ryarn_conf::{Settings, StoreSettings};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use self::active::{Active, port_keys};
pub use self::active::{Serving, host_name, reachable};
pub use self::core_loop::Core;
pub use self::delegation::{DelegationTokens, IssuedToken, TokenError};
pub use self::error::ServerError;
pub use self::hosts::HADOOP_VERSION;
pub use self::login::{Login, LoginError, qop};
use self::ports::options;
pub use self::ports::{Port, descriptors, resolve};
pub use self::reload::ConfSource;
pub use self::role::Stage;
use self::role::{Order, Role};
use self::services::AdminService;
pub use self::services::{ClientService, MasterService};
pub use self::system::wall_ms;
pub use self::takeover::{StoredState, stored_state};
pub use self::users::{Gate, Rules, Users, own_user};
pub use self::vitals::Vitals;
pub use self::wire::{Wire, registered_constraints, remote_error};

/// Name look-ups block a thread each.
const MOST_BLOCKING_THREADS: usize = 16;

/// Where the loop's thread says that it has started.
type Ready = std::sync::mpsc::Sender<(BoundAddresses, watch::Receiver<Stage>)>;

/// A ResourceManager that is serving. Dropping it stops it.
pub struct Server {
    addresses: BoundAddresses,
    stages: watch::Receiver<Stage>,
    /// Sending, or dropping it, stops the thread; it is closed when the thread has ended.
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<(), ServerError>>>,
}

/// Where the ports are listening.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoundAddresses {
    pub client: SocketAddr,
    pub scheduler: SocketAddr,
    pub tracker: SocketAddr,
    pub admin: SocketAddr,
}

impl Server {
    /// Starts on threads of its own, and returns when the ports accept connections, or at once if
    /// it [`starts_waiting`]. It has no files, so it refuses the refresh calls.
    pub fn start(settings: Settings) -> Result<Self, ServerError> {
        Self::spawn(settings, None)
    }

    /// The same for settings that were loaded from `source`, which refreshes read again.
    pub fn start_from(settings: Settings, source: ConfSource) -> Result<Self, ServerError> {
        Self::spawn(settings, Some(source))
    }

    fn spawn(mut settings: Settings, source: Option<ConfSource>) -> Result<Self, ServerError> {
        let login = Arc::new(Login::new(&settings)?);
        login.log_in()?;
        settings.security.admin_acl = users::admins(&settings, &login);
        let (stop, stopped) = oneshot::channel();
        let (ready, started) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().name("loop".into());
        let thread = thread
            .spawn(move || run(Arc::new(settings), login, source, ready, stopped))
            .map_err(ServerError::Thread)?;
        match started.recv() {
            Ok((addresses, stages)) => {
                Ok(Self { addresses, stages, stop: Some(stop), thread: Some(thread) })
            }
            Err(_) => Err(join(thread).err().unwrap_or(ServerError::Crashed)),
        }
    }

    /// The ports, with the numbers that were chosen where the settings said 0.
    pub fn addresses(&self) -> BoundAddresses {
        self.addresses
    }

    /// The way in for HTTP. It follows the server from standby to active and back.
    pub fn stages(&self) -> watch::Receiver<Stage> {
        self.stages.clone()
    }

    /// Waits until the server has stopped by itself. [`stop`](Self::stop) then gives the cause.
    pub async fn failed(&mut self) {
        if let Some(stop) = &mut self.stop {
            stop.closed().await;
        }
    }

    /// Closes the ports, and waits for the threads to end.
    pub fn stop(mut self) -> Result<(), ServerError> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<(), ServerError> {
        self.stop = None;
        self.thread.take().map_or(Ok(()), join)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            tracing::error!("{error}");
        }
    }
}

fn join(thread: JoinHandle<Result<(), ServerError>>) -> Result<(), ServerError> {
    thread.join().unwrap_or(Err(ServerError::Crashed))
}

/// The loop's thread.
fn run(
    settings: Arc<Settings>,
    login: Arc<Login>,
    source: Option<ConfSource>,
    ready: Ready,
    stopped: oneshot::Receiver<()>,
) -> Result<(), ServerError> {
    let own = runtime(&mut Builder::new_current_thread())?;
    let threads = settings.ryarn.io_threads;
    let io = (threads > 0)
        .then(|| runtime(Builder::new_multi_thread().worker_threads(threads).thread_name("io")));
    let io = io.transpose()?;
    let zookeeper = (!settings.zookeeper.address.is_empty())
        .then(|| runtime(Builder::new_multi_thread().worker_threads(1).thread_name("zookeeper")));
    let zookeeper = zookeeper.transpose()?;
    let [io_handle, zookeeper_handle] =
        [&io, &zookeeper].map(|runtime| runtime.as_ref().unwrap_or(&own).handle().clone());
    let (role, orders) = Role::new(
        Arc::clone(&settings),
        login,
        source,
        [io_handle.clone(), zookeeper_handle],
        stopped,
    );
    let result = own.block_on(serve(&settings, role, orders, ready, &io_handle));
    // A name look-up cannot be cancelled, and must not hold up the exit.
    for runtime in io.into_iter().chain([own]).chain(zookeeper) {
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    }
    result
}

/// The admin port is outside the active part, because a standby listens on it too.
async fn serve(
    settings: &Settings,
    role: Role,
    orders: mpsc::Sender<Order>,
    ready: Ready,
    io: &Handle,
) -> Result<(), ServerError> {
    let port = Port::bind("yarn.resourcemanager.admin.address", &settings.addresses.admin, io)?;
    let (admin, stages) = (port.address, role.stage());
    let report = |[client, scheduler, tracker]: [SocketAddr; 3]| {
        let _ = ready.send((BoundAddresses { client, scheduler, tracker, admin }, stages.clone()));
    };
    if starts_waiting(settings) {
        let [client, scheduler, tracker] =
            port_keys(settings).map(|(key, address)| ports::resolve(key, address));
        report([client?, scheduler?, tracker?]);
    }
    let election = settings.ha.as_ref().and_then(|ha| ha.election.as_ref());
    let service = AdminService { stages: role.stage(), orders, has_election: election.is_some() };
    let (mut tasks, vitals) = (JoinSet::new(), Arc::clone(&stages.borrow().vitals));
    tasks.spawn(Arc::clone(&vitals).probe());
    let login = Arc::clone(&stages.borrow().users.login);
    let serve_admin = |protocols: &[Protocol]| {
        let options = login.secure(options(&settings.ipc, protocols, &[login.method()]));
        port.serve(options, service, &vitals, &mut tasks, io);
    };
    let Some(ha) = &settings.ha else {
        let started = |active: &Active| {
            serve_admin(&[ADMINISTRATION]);
            report(active.addresses);
        };
        return role.run_alone(started).await;
    };
    serve_admin(&[ADMINISTRATION, HA_SERVICE]);
    match election {
        Some(election) => role.run_by_election(&ha.id, election).await,
        None => role.run_by_orders().await,
    }
    Ok(())
}

/// Whether becoming active depends on others: on ZooKeeper, or on an administrator.
pub fn starts_waiting(settings: &Settings) -> bool {
    settings.ha.is_some() || matches!(settings.recovery.store, StoreSettings::ZooKeeper(_))
}

fn runtime(builder: &mut Builder) -> Result<Runtime, ServerError> {
    builder
        .enable_all()
        .max_blocking_threads(MOST_BLOCKING_THREADS)
        .build()
        .map_err(ServerError::Thread)
}
