//! The store of a ResourceManager with mutable queues and no recovery.

use crate::{Key, Store, StoreError, Write};

/// Keeps the record of the queues in another store, and drops all others.
pub struct OnlyQueues(pub Box<dyn Store>);

impl Store for OnlyQueues {
    fn commit(&mut self, writes: &[Write]) -> Result<(), StoreError> {
        let is_kept = |write: &&Write| {
            matches!(write, Write::Put(Key::QueueConf, _) | Write::Remove(Key::QueueConf))
        };
        let last = writes.iter().rfind(is_kept);
        last.map_or(Ok(()), |write| self.0.commit(std::slice::from_ref(write)))
    }

    fn load(&mut self) -> Result<Vec<(Key, Vec<u8>)>, StoreError> {
        let mut entries = self.0.load()?;
        entries.retain(|(key, _)| *key == Key::QueueConf);
        Ok(entries)
    }

    fn keep_aside(&mut self, key: &Key, value: &[u8]) -> Result<String, StoreError> {
        self.0.keep_aside(key, value)
    }
}
