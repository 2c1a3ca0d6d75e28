//! A session with ZooKeeper, with the configured credentials and ACL.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ryarn_conf::{ZooKeeperAcl, ZooKeeperSettings};
use sha1::{Digest, Sha1};
use tokio::runtime::Handle;
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, CreateOptions, Error, Permission};

use super::sasl::Sasl;
use crate::StoreError;

/// The user in the credential with which an active fences the others.
const FENCE_USER: &str = "ryarn";
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// A session. It ends when its last clone is dropped.
#[derive(Clone)]
pub struct Session {
    pub(super) client: Client,
    pub(super) runtime: Handle,
    shared: Arc<Shared>,
}

struct Shared {
    settings: ZooKeeperSettings,
    acl: Vec<Acl>,
    /// `user:password`, which no other process knows.
    fence_credential: String,
    sasl: Option<Sasl>,
}

impl Session {
    /// Connects, or gives up after one session timeout.
    pub async fn connect(settings: &ZooKeeperSettings) -> Result<Self, StoreError> {
        let shared = Shared {
            settings: settings.clone(),
            acl: acl(&settings.acl),
            fence_credential: format!("{FENCE_USER}:{}", uuid::Uuid::new_v4()),
            sasl: settings.kerberos.as_ref().map(Sasl::start).transpose()?,
        };
        Self::connect_as(Arc::new(shared)).await
    }

    /// A new session with the same credentials.
    pub(super) async fn renewed(&self) -> Result<Self, StoreError> {
        Self::connect_as(Arc::clone(&self.shared)).await
    }

    async fn connect_as(shared: Arc<Shared>) -> Result<Self, StoreError> {
        let settings = &shared.settings;
        let mut connector = Client::connector()
            .with_session_timeout(Duration::from_millis(settings.session_timeout_ms))
            .with_auth("digest", shared.fence_credential.as_bytes());
        for auth in &settings.auth {
            connector = connector.with_auth(&auth.scheme, auth.secret.as_bytes());
        }
        if let Some(sasl) = &shared.sasl {
            connector = sasl.apply(connector).await?;
        }
        let client = connector.connect(&settings.address).await;
        let client = client.map_err(|error| failure(settings, "cannot connect", &error))?;
        Ok(Self { client, runtime: Handle::current(), shared })
    }

    /// The timeout that the server has granted.
    pub fn timeout(&self) -> Duration {
        self.client.session_timeout()
    }

    /// Ends the session, and waits briefly until ZooKeeper knows.
    pub async fn close(self) {
        let mut states = self.client.state_watcher();
        drop(self);
        let closed = async {
            while !states.peek_state().is_terminated() {
                states.changed().await;
            }
        };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, closed).await;
    }

    pub(super) fn options(&self, mode: CreateMode) -> CreateOptions<'_> {
        mode.with_acls(Acls::new(&self.shared.acl))
    }

    /// Creates a node and those above it, unless it is there.
    pub(super) async fn make_dir(&self, path: &str) -> Result<(), Error> {
        // We may have no right to create it.
        if self.client.check_stat(path).await?.is_some() {
            return Ok(());
        }
        self.client.mkdir(path, &self.options(CreateMode::Persistent)).await
    }

    /// The configured ACL.
    pub(super) fn acl(&self) -> Vec<Acl> {
        self.shared.acl.clone()
    }

    /// The configured ACL, but only this process may create and delete.
    pub(super) fn fence_acl(&self) -> Vec<Acl> {
        let kept = Permission::READ | Permission::WRITE | Permission::ADMIN;
        let others = self.shared.acl.iter();
        let others = others.map(|acl| Acl::new(acl.permission() & kept, acl.auth_id().clone()));
        let digest = BASE64_STANDARD.encode(Sha1::digest(&self.shared.fence_credential));
        let own = AuthId::new("digest", &format!("{FENCE_USER}:{digest}"));
        others.chain([Acl::new(Permission::CREATE | Permission::DELETE, own)]).collect()
    }

    pub(super) fn failure(&self, doing: &str, error: &Error) -> StoreError {
        failure(&self.shared.settings, doing, error)
    }
}

fn failure(settings: &ZooKeeperSettings, doing: &str, error: &Error) -> StoreError {
    let message = format!("ZooKeeper at {}: {doing}: {error}", settings.address);
    match error {
        Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => StoreError::Unusable(
            message + " (see hadoop.zk.auth, hadoop.zk.kerberos.* and hadoop.zk.acl)",
        ),
        _ => StoreError::Unavailable(message),
    }
}

pub(super) fn acl(entries: &[ZooKeeperAcl]) -> Vec<Acl> {
    let permission = |letter| match letter {
        'r' => Permission::READ,
        'w' => Permission::WRITE,
        'c' => Permission::CREATE,
        'd' => Permission::DELETE,
        _ => Permission::ADMIN,
    };
    let entry = |entry: &ZooKeeperAcl| {
        let permissions = entry.permissions.chars().map(permission);
        let permissions = permissions.fold(Permission::NONE, |all, one| all | one);
        Acl::new(permissions, AuthId::new(&entry.scheme, &entry.id))
    };
    entries.iter().map(entry).collect()
}
