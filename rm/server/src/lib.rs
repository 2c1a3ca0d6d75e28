//! The running ResourceManager: the loop's thread, the RPC services and the AM launcher.
//!
//! All that is not a decision happens here, around the core: decoding and encoding, tokens, name
//! and group look-ups, reading files again, the rack script, the store and calls to NodeManagers.

mod active;
mod core_loop;
mod error;
mod hosts;
mod launcher;
mod notices;
mod ports;
mod racks;
mod reload;
mod services;
mod store_writer;
mod users;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;

use hadoop_proto::ipc::server::AuthMethod;
use hadoop_proto::methods::ADMINISTRATION;
use ryarn_conf::Settings;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use self::active::Active;
use self::core_loop::Core;
pub use self::error::ServerError;
use self::ports::{Port, options};
pub use self::reload::ConfSource;
use self::reload::Reloader;
use self::services::AdminService;
use self::users::Users;
pub use self::users::own_user;
pub use self::wire::remote_error;

/// Name look-ups block a thread each.
const MOST_BLOCKING_THREADS: usize = 16;

/// A ResourceManager that is serving. Dropping it stops it.
#[derive(Debug)]
pub struct Server {
    addresses: BoundAddresses,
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
    /// Starts on threads of its own, and returns when the ports accept connections. It has no
    /// files, so it refuses the refresh calls.
    pub fn start(settings: Settings) -> Result<Self, ServerError> {
        Self::spawn(settings, None)
    }

    /// The same for settings that were loaded from `source`, which refreshes read again.
    pub fn start_from(settings: Settings, source: ConfSource) -> Result<Self, ServerError> {
        Self::spawn(settings, Some(source))
    }

    fn spawn(mut settings: Settings, source: Option<ConfSource>) -> Result<Self, ServerError> {
        settings.security.admin_acl = users::admins(&settings);
        let (stop, stopped) = oneshot::channel();
        let (ready, started) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().name("loop".into());
        let thread = thread
            .spawn(move || run(Arc::new(settings), source, ready, stopped))
            .map_err(ServerError::Thread)?;
        match started.recv() {
            Ok(addresses) => Ok(Self { addresses, stop: Some(stop), thread: Some(thread) }),
            Err(_) => Err(join(thread).err().unwrap_or(ServerError::Crashed)),
        }
    }

    /// The ports, with the numbers that were chosen where the settings said 0.
    pub fn addresses(&self) -> BoundAddresses {
        self.addresses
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
    source: Option<ConfSource>,
    ready: std::sync::mpsc::Sender<BoundAddresses>,
    stopped: oneshot::Receiver<()>,
) -> Result<(), ServerError> {
    let own = runtime(&mut Builder::new_current_thread())?;
    let threads = settings.ryarn.io_threads;
    let io = (threads > 0)
        .then(|| runtime(Builder::new_multi_thread().worker_threads(threads).thread_name("io")));
    let io = io.transpose()?;
    let result = own.block_on(async {
        let io = io.as_ref().unwrap_or(&own).handle();
        // The admin port is outside the active part, because a standby listens on it too.
        let key = "yarn.resourcemanager.admin.address";
        let admin_port = Port::bind(key, &settings.addresses.admin, io)?;
        let (admin, users) = (admin_port.address, Arc::new(Users::new(&settings)));
        let mut active = Active::start(&settings, &users, io)?;
        let core = active.core.clone();
        let _admin_tasks = serve_admin(admin_port, &settings, source, core, users, io);
        let [client, scheduler, tracker] = active.addresses;
        let _ = ready.send(BoundAddresses { client, scheduler, tracker, admin });
        tokio::select! {
            error = active.failure() => Err(error),
            _ = stopped => Ok(()),
        }
    });
    // A name look-up cannot be cancelled, and must not hold up the exit.
    for runtime in io.into_iter().chain([own]) {
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    }
    result
}

/// Serves the admin port and watches the Fair Scheduler's file, until the tasks are dropped.
fn serve_admin(
    port: Port,
    settings: &Settings,
    source: Option<ConfSource>,
    core: Core,
    users: Arc<Users>,
    io: &Handle,
) -> JoinSet<()> {
    let reloader = Arc::new(Reloader::new(settings, source, core.clone(), Arc::clone(&users)));
    let mut tasks = JoinSet::new();
    tasks.spawn_on(Arc::clone(&reloader).watch_fair_file(), io);
    let options = options(&settings.ipc, &[ADMINISTRATION], &[AuthMethod::Simple]);
    port.serve(options, AdminService { core, users, reloader }, &mut tasks, io);
    tasks
}

fn runtime(builder: &mut Builder) -> Result<Runtime, ServerError> {
    builder
        .enable_all()
        .max_blocking_threads(MOST_BLOCKING_THREADS)
        .build()
        .map_err(ServerError::Thread)
}
