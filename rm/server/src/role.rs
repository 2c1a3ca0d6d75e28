//! Becoming active and standby: alone, on an administrator's word, or by election.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use ryarn_conf::{ElectionSettings, Settings, StoreSettings};
use ryarn_store::StoreError;
use ryarn_store::zookeeper::{Candidacy, Lease, Session};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tracing::{error, info, warn};

use crate::active::{Active, Serving};
use crate::users::{Users, admins};
use crate::{ConfSource, Login, ServerError, Vitals};

/// After a failure, before contending again. It lets another member win.
const REJOIN_PAUSE: Duration = Duration::from_secs(1);

/// What the admin port and HTTP see of the role.
#[derive(Clone)]
pub struct Stage {
    pub users: Arc<Users>,
    /// Only while active.
    pub serving: Option<Serving>,
    pub vitals: Arc<Vitals>,
}

/// A transition that an administrator asks for, and where to say how it went.
pub struct Order {
    pub to_active: bool,
    pub done: oneshot::Sender<Result<(), String>>,
}

pub struct Role {
    activator: Activator,
    stage: watch::Sender<Stage>,
    inbox: Inbox,
}

struct Activator {
    /// As they were at the start.
    settings: Arc<Settings>,
    login: Arc<Login>,
    source: Option<ConfSource>,
    vitals: Arc<Vitals>,
    io: Handle,
    /// Where sessions run.
    zookeeper: Handle,
}

struct Inbox {
    orders: mpsc::Receiver<Order>,
    stop: oneshot::Receiver<()>,
}

/// Why a term as active, or a try for one, has ended.
enum End {
    Stopped,
    Ordered(Order),
    Failed(ServerError),
}

impl Role {
    /// A standby, which runs until `stop` resolves, and the way to give it orders.
    pub fn new(
        settings: Arc<Settings>,
        login: Arc<Login>,
        source: Option<ConfSource>,
        [io, zookeeper]: [Handle; 2],
        stop: oneshot::Receiver<()>,
    ) -> (Self, mpsc::Sender<Order>) {
        let (order_to, orders) = mpsc::channel(1);
        let (users, vitals) =
            (Arc::new(Users::new(&settings, Arc::clone(&login))), Arc::<Vitals>::default());
        let stage = watch::Sender::new(Stage { users, serving: None, vitals: Arc::clone(&vitals) });
        let activator = Activator { settings, login, source, vitals, io, zookeeper };
        (Self { activator, stage, inbox: Inbox { orders, stop } }, order_to)
    }

    pub fn stage(&self) -> watch::Receiver<Stage> {
        self.stage.subscribe()
    }

    /// Becomes active, waiting for ZooKeeper if need be, calls `started`, and serves.
    pub async fn run_alone(mut self, started: impl FnOnce(&Active)) -> Result<(), ServerError> {
        let active = tokio::select! {
            active = self.activator.activate_patiently() => active?,
            _ = self.inbox.next() => return Ok(()),
        };
        self.publish(&active);
        started(&active);
        match self.serve(active, pending()).await {
            End::Failed(error) => Err(error),
            End::Stopped | End::Ordered(_) => Ok(()),
        }
    }

    /// Is active when an administrator says so.
    pub async fn run_by_orders(mut self) {
        while let Some(order) = self.inbox.next().await {
            if !order.to_active {
                order.answer(Ok(()));
                continue;
            }
            match self.activator.activate_unelected().await {
                Ok(active) => {
                    self.publish(&active);
                    order.answer(Ok(()));
                    let end = self.serve(active, pending()).await;
                    self.settle(end);
                }
                Err(error) => order.answer(Err(error.to_string())),
            }
        }
    }

    /// Is active when it has won the election.
    pub async fn run_by_election(mut self, rm_id: &str, election: &ElectionSettings) {
        loop {
            let connecting = self.inbox.while_standby(self.activator.connect());
            let end = match connecting.await {
                Ok(session) => {
                    let end = self.contend(&session, rm_id, election).await;
                    session.close().await;
                    end
                }
                Err(end) => end,
            };
            let Some(pause) = self.settle(end) else { return };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                order = self.inbox.next_to_active() => match order {
                    Some(order) => order.answer(Ok(())),
                    None => return,
                }
            }
        }
    }

    async fn contend(
        &mut self,
        session: &Session,
        rm_id: &str,
        election: &ElectionSettings,
    ) -> End {
        info!(rm_id, path = election.path, "standby, and in the election");
        let winning = Candidacy::win(session.clone(), election.clone(), rm_id.to_owned());
        let candidacy = match self.inbox.while_standby(async { Ok(winning.await?) }).await {
            Ok(candidacy) => Arc::new(candidacy),
            Err(end) => return end,
        };
        // On ZooKeeper's thread, so that a busy loop does not cost the lease.
        let (mut holding, held) = (JoinSet::new(), Arc::clone(&candidacy));
        holding.spawn_on(async move { held.hold().await }, &self.activator.zookeeper);
        let activating = self.activator.activate(Some(session.clone()), Some(candidacy.lease()));
        let activated = tokio::select! {
            active = activating => active.map_err(End::Failed),
            () = self.inbox.stopped() => Err(End::Stopped),
        };
        let end = match activated {
            Ok(active) => {
                self.publish(&active);
                let lost =
                    async { holding.join_next().await.and_then(Result::ok).unwrap_or_default() };
                self.serve(active, lost).await
            }
            Err(end) => end,
        };
        holding.shutdown().await;
        candidacy.resign().await;
        end
    }

    fn publish(&self, active: &Active) {
        self.stage.send_modify(|stage| {
            stage.users = Arc::clone(&active.users);
            stage.serving = Some(active.serving.clone());
        });
    }

    /// Serves until the term ends, and closes the ports and the store.
    async fn serve(&mut self, mut active: Active, lost: impl Future<Output = String>) -> End {
        let ordered = async {
            loop {
                match self.inbox.next().await {
                    Some(order) if order.to_active => order.answer(Ok(())),
                    Some(order) => return End::Ordered(order),
                    None => return End::Stopped,
                }
            }
        };
        let end = tokio::select! {
            biased;
            cause = lost => End::Failed(ServerError::Deposed(cause)),
            error = active.failure() => End::Failed(error),
            end = ordered => end,
        };
        self.stage.send_modify(|stage| stage.serving = None);
        active.close().await;
        end
    }

    /// Says why a member is standby, and gives the time to stay out of the election.
    fn settle(&self, end: End) -> Option<Duration> {
        match end {
            End::Stopped => None,
            End::Ordered(order) => {
                info!("standby, as an administrator asked");
                order.answer(Ok(()));
                let timeout_ms = self.activator.settings.zookeeper.session_timeout_ms;
                Some(REJOIN_PAUSE.max(Duration::from_millis(timeout_ms)))
            }
            End::Failed(error) => {
                error!("standby: {error}");
                Some(REJOIN_PAUSE)
            }
        }
    }
}

impl Activator {
    async fn activate_patiently(&self) -> Result<Active, ServerError> {
        let zookeeper = &self.settings.zookeeper;
        let mut retries = if self.stores_in_zookeeper() { zookeeper.retries } else { 0 };
        loop {
            match self.activate_unelected().await {
                Err(ServerError::Store(StoreError::Unavailable(cause))) if retries > 0 => {
                    warn!(retries, "not active yet: {cause}");
                }
                result => return result,
            }
            retries -= 1;
            tokio::time::sleep(Duration::from_millis(zookeeper.retry_interval_ms)).await;
        }
    }

    async fn activate_unelected(&self) -> Result<Active, ServerError> {
        let session = if self.stores_in_zookeeper() { Some(self.connect().await?) } else { None };
        self.activate(session, None).await
    }

    async fn activate(
        &self,
        session: Option<Session>,
        lease: Option<Lease>,
    ) -> Result<Active, ServerError> {
        let settings = self.current_settings().await?;
        let users = Arc::new(Users::new(&settings, Arc::clone(&self.login)));
        let active = Active::start(
            settings,
            users,
            self.source.clone(),
            session,
            lease,
            &self.vitals,
            &self.io,
        )
        .await?;
        if crate::starts_waiting(&self.settings) {
            let [client, scheduler, tracker] = active.addresses;
            info!(%client, %scheduler, %tracker, "active");
        }
        Ok(active)
    }

    /// A standby's files may have changed since it started, and an application whose queue it does
    /// not know is killed. What it has already bound, joined or logged in to stays.
    async fn current_settings(&self) -> Result<Arc<Settings>, ServerError> {
        let first = &self.settings;
        let Some(source) = self.source.clone().filter(|_| first.ha.is_some()) else {
            return Ok(Arc::clone(first));
        };
        let loading = tokio::task::spawn_blocking(move || source.load());
        let mut settings = loading.await.map_err(|_| ServerError::Crashed)??.settings;
        settings.security.admin_acl = admins(&settings, &self.login);
        settings.security.kerberos.clone_from(&first.security.kerberos);
        settings.security.protection.clone_from(&first.security.protection);
        settings.security.auth_to_local.clone_from(&first.security.auth_to_local);
        Ok(Arc::new(Settings {
            addresses: first.addresses.clone(),
            recovery: first.recovery.clone(),
            zookeeper: first.zookeeper.clone(),
            ha: first.ha.clone(),
            ..settings
        }))
    }

    async fn connect(&self) -> Result<Session, ServerError> {
        let (mut task, settings) = (JoinSet::new(), self.settings.zookeeper.clone());
        task.spawn_on(async move { Session::connect(&settings).await }, &self.zookeeper);
        Ok(task.join_next().await.and_then(Result::ok).ok_or(ServerError::Crashed)??)
    }

    fn stores_in_zookeeper(&self) -> bool {
        matches!(self.settings.recovery.store, StoreSettings::ZooKeeper(_))
    }
}

impl Inbox {
    /// `None` once the server is to stop.
    async fn next(&mut self) -> Option<Order> {
        if self.stop.is_terminated() {
            return None;
        }
        tokio::select! {
            Some(order) = self.orders.recv() => Some(order),
            _ = &mut self.stop => None,
        }
    }

    /// The same for a standby, which has nothing to do to become one.
    async fn next_to_active(&mut self) -> Option<Order> {
        loop {
            match self.next().await? {
                order if order.to_active => return Some(order),
                order => order.answer(Ok(())),
            }
        }
    }

    /// Leaves the orders waiting.
    async fn stopped(&mut self) {
        if !self.stop.is_terminated() {
            let _ = (&mut self.stop).await;
        }
    }

    /// Does `work` towards being elected, which is all that an order to become active can ask.
    async fn while_standby<T>(
        &mut self,
        work: impl Future<Output = Result<T, ServerError>>,
    ) -> Result<T, End> {
        let stopped = async {
            while let Some(order) = self.next().await {
                order.answer(Ok(()));
            }
        };
        tokio::select! {
            result = work => result.map_err(End::Failed),
            () = stopped => Err(End::Stopped),
        }
    }
}

impl Order {
    fn answer(self, result: Result<(), String>) {
        let _ = self.done.send(result);
    }
}
