//! The settings of recovery, ZooKeeper and high availability.

use std::fmt;
use std::path::PathBuf;

/// The epoch stands above the 40 bits of a container's number, in a positive 64-bit id.
pub const MAX_EPOCH: u64 = (1 << 23) - 1;

/// What survives a restart, and where it is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoverySettings {
    pub enabled: bool,
    /// Whether containers and AMs outlive a restart.
    pub work_preserving: bool,
    pub store: StoreSettings,
    /// The largest record that the store takes.
    pub max_record_bytes: Option<usize>,
    /// How many ended applications stay in the store.
    pub max_completed_stored: usize,
    /// Whether recovery fails, rather than an application, when the application's queue is gone.
    pub fail_fast: bool,
    /// After this many epochs the first is used again; 0 is as late as possible.
    pub epoch_range: u64,
    /// The local folder in which the stock ResourceManager keeps labels.
    pub label_dir: Option<PathBuf>,
}

impl Default for RecoverySettings {
    fn default() -> Self {
        Self {
            enabled: false,
            work_preserving: true,
            store: StoreSettings::Memory,
            max_record_bytes: None,
            max_completed_stored: 1000,
            fail_fast: false,
            epoch_range: 0,
            label_dir: None,
        }
    }
}

/// Which store serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreSettings {
    /// Without recovery, or in a group that shares no state.
    Memory,
    /// With its folder.
    Embedded(PathBuf),
    ZooKeeper(ZooKeeperStoreSettings),
}

/// The store in ZooKeeper.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperStoreSettings {
    /// The node above `ZKRMStateRoot`.
    pub parent_path: String,
    /// How many of an application id's last characters name a node of their own: 0 to 4.
    pub split_index: usize,
    /// The same for the number of a delegation token.
    pub token_split_index: usize,
    /// The operator's own fence, in place of the one that an active makes up.
    pub root_acl: Option<Vec<ZooKeeperAcl>>,
}

/// How ZooKeeper is reached, by the store and by the election.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperSettings {
    /// `host:port,host:port`, and perhaps a path. Empty where nothing uses ZooKeeper.
    pub address: String,
    pub session_timeout_ms: u64,
    /// How often a ResourceManager on its own tries again to start.
    pub retries: u32,
    pub retry_interval_ms: u64,
    /// For the nodes that we create.
    pub acl: Vec<ZooKeeperAcl>,
    pub auth: Vec<ZooKeeperAuth>,
    /// Only where ZooKeeper is reached with SASL.
    pub kerberos: Option<crate::ZooKeeperKerberos>,
}

impl Default for ZooKeeperSettings {
    fn default() -> Self {
        let (scheme, id, permissions) = ("world".into(), "anyone".into(), "rwcda".into());
        Self {
            address: String::new(),
            session_timeout_ms: 10_000,
            retries: 1000,
            retry_interval_ms: 1000,
            acl: vec![ZooKeeperAcl { scheme, id, permissions }],
            auth: Vec::new(),
            kerberos: None,
        }
    }
}

/// One entry of a node's ACL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperAcl {
    pub scheme: String,
    pub id: String,
    /// Letters of `rwcda`.
    pub permissions: String,
}

/// A credential that a session presents.
#[derive(Clone, PartialEq, Eq)]
pub struct ZooKeeperAuth {
    pub scheme: String,
    pub secret: String,
}

impl fmt::Debug for ZooKeeperAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZooKeeperAuth").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

/// This ResourceManager's place in a highly available group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HaSettings {
    /// Its `rm-id`.
    pub id: String,
    /// The other members' addresses.
    pub others: Vec<crate::Addresses>,
    /// Without one, an administrator chooses the active.
    pub election: Option<ElectionSettings>,
}

/// Automatic failover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElectionSettings {
    pub elector: Elector,
    pub cluster_id: String,
    /// The node under which the members contend. It ends in the cluster id.
    pub path: String,
}

/// Hadoop's two ways to elect. All members must use the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elector {
    /// The first to create a lock wins.
    ActiveStandby,
    /// The first in a line wins.
    Curator,
}
