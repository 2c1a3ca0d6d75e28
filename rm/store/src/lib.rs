//! The ResourceManager's state store.
//!
//! Values are Hadoop's own recovery messages, already encoded. A store keeps them by [`Key`] and
//! does not look inside.

mod memory;

pub use self::memory::MemoryStore;

/// What a value describes. Ids are in their text form, which is how Hadoop's stores name records.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// An application, or with `attempt` one of its attempts.
    Application { id: String, attempt: Option<String> },
    /// The master keys of AMRM tokens.
    AmRmKeys,
    /// The cluster's labels, and the nodes that have them.
    Labels,
    /// The nodes that a restart waits for.
    KnownNodes,
}

/// One change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Put(Key, Vec<u8>),
    /// Removing an application removes its attempts.
    Remove(Key),
}

/// Why a store could not keep or give what it was asked to.
#[derive(Debug, thiserror::Error)]
#[error("the state store failed: {0}")]
pub struct StoreError(pub String);

/// A place to keep state. Its calls may block: they are made on a thread of their own.
pub trait Store: Send {
    /// Applies the writes in order, and returns when all of them are durable.
    fn commit(&mut self, writes: Vec<Write>) -> Result<(), StoreError>;

    /// Everything kept, with each application before its attempts.
    fn load(&self) -> Result<Vec<(Key, Vec<u8>)>, StoreError>;
}
