//! The ResourceManager's state store, and the election of the active one.
//!
//! Values are Hadoop's own recovery messages, already encoded. A store keeps them by [`Key`] and
//! does not look inside. `docs/recovery.md` describes the formats.

mod embedded;
mod epoch;
pub mod label_files;
mod memory;
mod only_queues;
pub mod zookeeper;

use std::fmt;

pub use self::embedded::EmbeddedStore;
pub use self::epoch::Epochs;
pub use self::memory::MemoryStore;
pub use self::only_queues::OnlyQueues;

/// What a value describes. Ids are in their text form, which is how Hadoop's stores name records.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// An application, or with `attempt` one of its attempts.
    Application { id: String, attempt: Option<String> },
    /// An advance reservation. `plan` is the path of its queue.
    Reservation { plan: String, id: String },
    /// The master keys of AMRM tokens.
    AmRmKeys,
    /// A master key of delegation tokens, by its id.
    DelegationKey(i32),
    /// A delegation token, by its number.
    DelegationToken(i32),
    /// The number of the last delegation token.
    DelegationSequence,
    /// The cluster's labels, and the nodes that have them.
    Labels,
    /// The attributes that administrators have given hosts.
    Attributes,
    /// The Capacity Scheduler's keys, where they are mutable.
    QueueConf,
    /// The nodes that a restart waits for.
    KnownNodes,
    /// An agreement, a rented node, an account or the like, by a name that can be a file's.
    Sla(String),
}

impl Key {
    /// The single records for which Hadoop has no place in its own stores.
    pub(crate) const OWN: &[Self] =
        &[Self::Labels, Self::Attributes, Self::QueueConf, Self::KnownNodes];

    pub(crate) fn is_about_delegation(&self) -> bool {
        matches!(self, Self::DelegationKey(_) | Self::DelegationToken(_) | Self::DelegationSequence)
    }
}

/// One change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Put(Key, Vec<u8>),
    /// Removing an application removes its attempts.
    Remove(Key),
}

/// Why a store could not keep or give what it was asked to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// It may work later: the disk is full, say, or ZooKeeper is away.
    #[error("{0}")]
    Unavailable(String),
    /// Another ResourceManager has taken the store.
    #[error("another ResourceManager has taken over the state store")]
    Fenced,
    /// It cannot work until an operator steps in.
    #[error("{0}")]
    Unusable(String),
}

/// A place to keep state. Its calls may block: they are made on a thread of their own.
pub trait Store: Send {
    /// Applies the writes in order, and returns when all of them are durable. After an error some
    /// may have been applied, and the same writes can be given again.
    fn commit(&mut self, writes: &[Write]) -> Result<(), StoreError>;

    /// Everything kept, with each application before its attempts.
    fn load(&mut self) -> Result<Vec<(Key, Vec<u8>)>, StoreError>;

    /// Copies a record to where an operator can get it and no recovery looks, and says where.
    fn keep_aside(&mut self, key: &Key, value: &[u8]) -> Result<String, StoreError>;

    /// Finds out, without a write, whether the store is still there and still ours.
    fn probe(&mut self) -> Result<(), StoreError> {
        Ok(())
    }
}

/// A store that has been claimed for one activation.
pub struct Opened {
    pub store: Box<dyn Store>,
    /// This activation's. The next one is already stored.
    pub epoch: u64,
    /// Whether the previous activation was ryarn's, so that our own records are up to date.
    pub follows_ryarn: bool,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Application { id, attempt } => attempt.as_ref().unwrap_or(id),
            Self::Reservation { id, .. } => id,
            Self::AmRmKeys => "AMRMTokenSecretManagerRoot",
            Self::DelegationKey(id) => return write!(f, "DelegationKey_{id}"),
            Self::DelegationToken(number) => return write!(f, "RMDelegationToken_{number}"),
            Self::DelegationSequence => "RMDTSequentialNumber",
            Self::Labels => "Labels",
            Self::Attributes => "Attributes",
            Self::QueueConf => "QueueConf",
            Self::KnownNodes => "KnownNodes",
            Self::Sla(name) => name,
        })
    }
}
