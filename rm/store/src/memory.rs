//! A store that lasts as long as the process.

use std::collections::BTreeMap;

use crate::{Key, Store, StoreError, Write};

/// Keeps records in memory.
#[derive(Debug, Default)]
pub struct MemoryStore(BTreeMap<Key, Vec<u8>>);

impl Store for MemoryStore {
    fn commit(&mut self, writes: &[Write]) -> Result<(), StoreError> {
        for write in writes {
            match write {
                Write::Put(key, value) => drop(self.0.insert(key.clone(), value.clone())),
                Write::Remove(key) => self.remove(key),
            }
        }
        Ok(())
    }

    fn load(&mut self) -> Result<Vec<(Key, Vec<u8>)>, StoreError> {
        Ok(self.0.clone().into_iter().collect())
    }

    fn keep_aside(&mut self, _: &Key, _: &[u8]) -> Result<String, StoreError> {
        Ok("nowhere".to_owned())
    }
}

impl MemoryStore {
    fn remove(&mut self, key: &Key) {
        self.0.remove(key);
        let Key::Application { id, attempt: None } = key else {
            return;
        };
        let is_its_attempt =
            |key: &&Key| matches!(key, Key::Application { id: other, .. } if other == id);
        let following = self.0.range(key..).map(|(key, _)| key);
        for attempt in following.take_while(is_its_attempt).cloned().collect::<Vec<_>>() {
            self.0.remove(&attempt);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_application_takes_only_its_own_attempts_along() {
        let key = |id: &str, attempt: Option<&str>| Key::Application {
            id: id.into(),
            attempt: attempt.map(Into::into),
        };
        let keys = [
            key("a1", None),
            key("a1", Some("1")),
            key("a10", None),
            key("a10", Some("1")),
            Key::AmRmKeys,
        ];
        let mut store = MemoryStore::default();
        store.commit(&keys.clone().map(|key| Write::Put(key, vec![7]))).unwrap();
        store.commit(&[Write::Remove(key("a1", None))]).unwrap();
        let left: Vec<_> = store.load().unwrap().into_iter().map(|(key, _)| key).collect();
        assert_eq!(left, keys[2..]);
    }
}
