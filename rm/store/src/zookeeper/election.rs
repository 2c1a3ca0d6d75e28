//! Hadoop's two electors, node for node, so that ryarn and stock can contend with each other.

use std::time::{Duration, Instant};

use hadoop_proto::Message;
use hadoop_proto::yarn::ActiveRmInfoProto;
use ryarn_conf::{ElectionSettings, Elector};
use zookeeper_client::{CreateMode, Error};

use super::{Lease, Session};
use crate::StoreError;

const LOCK: &str = "ActiveStandbyElectorLock";
/// Names the last winner, until it leaves cleanly.
const BREADCRUMB: &str = "ActiveBreadCrumb";
/// In a latch's name, before its number.
const LATCH: &str = "latch-";
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// An election that this session has won.
pub struct Candidacy {
    session: Session,
    /// The ephemeral node that makes us the winner.
    lock: String,
    /// Its path and our version of it.
    breadcrumb: Option<(String, i32)>,
    lease: Lease,
}

impl Candidacy {
    /// Contends until it has won. After an error, close the session: it may hold a place.
    pub async fn win(
        session: Session,
        election: ElectionSettings,
        rm_id: String,
    ) -> Result<Self, StoreError> {
        let failure =
            |error| session.failure(&format!("the election at {}", election.path), &error);
        session.make_dir(&election.path).await.map_err(failure)?;
        let names = session.client.list_children(&election.path).await.map_err(failure)?;
        if electors_of(&names).any(|other| other != election.elector) {
            return Err(StoreError::Unusable(format!(
                "a member at {} uses the other elector, so both would be active: give all members \
                 the same yarn.resourcemanager.ha.curator-leader-elector.enabled",
                election.path
            )));
        }
        let (lock, breadcrumb) = match election.elector {
            Elector::ActiveStandby => {
                let cluster_id = Some(election.cluster_id.clone());
                let info = ActiveRmInfoProto { cluster_id, rm_id: Some(rm_id) }.encode_to_vec();
                let lock = take_lock(&session, &election.path, &info).await.map_err(failure)?;
                let breadcrumb = leave_breadcrumb(&session, &election.path, &info).await;
                (lock, Some(breadcrumb.map_err(failure)?))
            }
            Elector::Curator => {
                (wait_in_line(&session, &election.path, &rm_id).await.map_err(failure)?, None)
            }
        };
        let asked = Instant::now();
        confirm(&session, &lock).await.map_err(failure)?;
        let lease = Lease::new(asked, lease_length(&session));
        Ok(Self { session, lock, breadcrumb, lease })
    }

    /// Tells whether the win still stands.
    pub fn lease(&self) -> Lease {
        self.lease.clone()
    }

    /// Renews the lease for as long as it can, and then says why it could not.
    pub async fn hold(&self) -> String {
        let cause = tokio::select! {
            cause = self.renew() => cause,
            () = self.lock_is_deleted() => "its lock in ZooKeeper is gone".to_owned(),
            () = self.lease_runs_out() => {
                format!("ZooKeeper has not confirmed its session for {:?}", lease_length(&self.session))
            }
        };
        self.lease.end();
        cause
    }

    /// Leaves as a stock ResourceManager does. The lock goes when the session is closed.
    pub async fn resign(&self) {
        self.lease.end();
        if let Some((path, version)) = &self.breadcrumb {
            let deleted = self.session.client.delete(path, Some(*version));
            let _ = tokio::time::timeout(Duration::from_secs(1), deleted).await;
        }
    }

    async fn renew(&self) -> String {
        let length = lease_length(&self.session);
        loop {
            let asked = Instant::now();
            let pause = match confirm(&self.session, &self.lock).await {
                Ok(()) => {
                    self.lease.extend_to(asked + length);
                    length / 6
                }
                Err(error @ (Error::NoNode | Error::SessionExpired | Error::AuthFailed)) => {
                    return format!("its lock in ZooKeeper is gone: {error}");
                }
                Err(_) => RETRY_PAUSE,
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn lock_is_deleted(&self) {
        let own = self.session.client.session_id().0;
        loop {
            match self.session.client.check_and_watch_stat(&self.lock).await {
                Ok((Some(stat), watcher)) if stat.ephemeral_owner == own => {
                    drop(watcher.changed().await)
                }
                Ok(_) => return,
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }

    async fn lease_runs_out(&self) {
        while self.lease.holds() {
            tokio::time::sleep(self.lease.remaining()).await;
        }
    }
}

/// The electors whose members have nodes among `names`.
pub(super) fn electors_of(names: &[String]) -> impl Iterator<Item = Elector> {
    names.iter().filter_map(|name| match name.as_str() {
        LOCK => Some(Elector::ActiveStandby),
        name => place_in_line(name).map(|_| Elector::Curator),
    })
}

/// A session lasts a whole timeout from a request. The rest is for replies that are on their way.
fn lease_length(session: &Session) -> Duration {
    session.timeout() * 9 / 10
}

/// A transaction, since a server that is cut off from the quorum may still answer a read.
async fn confirm(session: &Session, lock: &str) -> Result<(), Error> {
    let mut transaction = session.client.new_multi_writer();
    transaction.add_check_version(lock, -1)?;
    transaction.commit().await?;
    Ok(())
}

async fn take_lock(session: &Session, dir: &str, info: &[u8]) -> Result<String, Error> {
    let lock = format!("{dir}/{LOCK}");
    loop {
        match session.client.create(&lock, info, &session.options(CreateMode::Ephemeral)).await {
            Err(Error::NodeExists) => wait_for_change(session, &lock).await?,
            result => return result.map(|_| lock),
        }
    }
}

async fn leave_breadcrumb(
    session: &Session,
    dir: &str,
    info: &[u8],
) -> Result<(String, i32), Error> {
    let path = format!("{dir}/{BREADCRUMB}");
    let stat = match session.client.set_data(&path, info, None).await {
        Err(Error::NoNode) => {
            session.client.create(&path, info, &session.options(CreateMode::Persistent)).await?.0
        }
        result => result?,
    };
    Ok((path, stat.version))
}

async fn wait_in_line(session: &Session, dir: &str, rm_id: &str) -> Result<String, Error> {
    let prefix = format!("{dir}/_c_{}-{LATCH}", uuid::Uuid::new_v4());
    let options = session.options(CreateMode::EphemeralSequential);
    let (_, number) = session.client.create(&prefix, rm_id.as_bytes(), &options).await?;
    loop {
        let names = session.client.list_children(dir).await?;
        let places = names.iter().filter_map(|name| Some((place_in_line(name)?, name)));
        match places.filter(|&(place, _)| place < number.into_i64()).max() {
            Some((_, ahead)) => wait_for_change(session, &format!("{dir}/{ahead}")).await?,
            None => return Ok(format!("{prefix}{number}")),
        }
    }
}

fn place_in_line(name: &str) -> Option<i64> {
    name.rsplit_once(LATCH)?.1.parse().ok()
}

/// Returns when the node has changed or is gone, or the session has ended.
async fn wait_for_change(session: &Session, path: &str) -> Result<(), Error> {
    if let (Some(_), watcher) = session.client.check_and_watch_stat(path).await? {
        watcher.changed().await;
    }
    Ok(())
}
