//! The store in a local folder, on fjall.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write as _};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode};

use crate::{Epochs, Key, Opened, Store, StoreError, Write, epoch};

/// The text of the file `FORMAT`. A change to the keys or the values needs a new number.
const FORMAT: &str = "ryarn-store 1";
const EPOCH_KEY: &str = "epoch";
const APPLICATION_PREFIX: &str = "app/";
const RESERVATION_PREFIX: &str = "reservation/";
/// A release that does not know this prefix passes over it.
const SLA_PREFIX: &str = "sla-1/";
const DELEGATION_KEY_PREFIX: &str = "delegation-key/";
const DELEGATION_TOKEN_PREFIX: &str = "delegation-token/";
const SINGLE_KEYS: [(&str, Key); 6] = [
    ("delegation-sequence", Key::DelegationSequence),
    ("am-rm-keys", Key::AmRmKeys),
    ("labels", Key::Labels),
    ("attributes", Key::Attributes),
    ("queues", Key::QueueConf),
    ("nodes", Key::KnownNodes),
];

/// A store that needs no server. One process has it at a time.
pub struct EmbeddedStore {
    /// Closed after a failure: fjall takes no more writes until it is opened again.
    database: Option<(Database, Keyspace)>,
    dir: PathBuf,
    /// Last, so that it outlasts the database.
    _lock: File,
}

impl EmbeddedStore {
    /// Opens or creates the store in `dir`, and takes an epoch.
    pub fn open(dir: &Path, epochs: Epochs) -> Result<Opened, StoreError> {
        let opened = claim(dir).and_then(|lock| {
            let mut store = Self { database: None, dir: dir.to_owned(), _lock: lock };
            let epoch = store.take_epoch(epochs)?;
            Ok(Opened { store: Box::new(store), epoch, follows_ryarn: true })
        });
        opened.map_err(|error| {
            StoreError::Unusable(format!(
                "cannot open the store in {dir:?} (ryarn.store.dir): {error}"
            ))
        })
    }

    fn take_epoch(&mut self, epochs: Epochs) -> io::Result<u64> {
        self.with_database(|database, records| {
            let epoch = match records.get(EPOCH_KEY)? {
                Some(record) => {
                    epoch::decode(&record).ok_or(io::Error::other("its epoch is damaged"))?
                }
                None => epochs.first,
            };
            records.insert(EPOCH_KEY, epochs.record_after(epoch))?;
            database.persist(PersistMode::SyncAll)?;
            Ok(epoch)
        })
    }

    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&Database, &Keyspace) -> fjall::Result<T>,
    ) -> io::Result<T> {
        let opened = self.database.take().map_or_else(|| open_database(&self.dir), Ok);
        let (database, records) = opened.map_err(plain)?;
        let result = work(&database, &records).map_err(plain)?;
        self.database = Some((database, records));
        Ok(result)
    }

    fn failure(&self, cause: impl Display) -> StoreError {
        StoreError::Unavailable(format!("the store in {:?} failed: {cause}", self.dir))
    }
}

impl Store for EmbeddedStore {
    fn commit(&mut self, writes: &[Write]) -> Result<(), StoreError> {
        let committed = self.with_database(|database, records| {
            let mut batch = database.batch().durability(Some(PersistMode::SyncData));
            for (name, value) in changes(records, writes)? {
                match value {
                    Some(value) => batch.insert(records, name, value),
                    None => batch.remove(records, name),
                }
            }
            batch.commit()
        });
        committed.map_err(|error| self.failure(error))
    }

    fn load(&mut self) -> Result<Vec<(Key, Vec<u8>)>, StoreError> {
        let loaded = self.with_database(|_, records| {
            let mut entries = Vec::new();
            for entry in records.iter() {
                let (name, value) = entry.into_inner()?;
                entries.extend(key_of(&name).map(|key| (key, value.to_vec())));
            }
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            Ok(entries)
        });
        loaded.map_err(|error| self.failure(error))
    }

    fn keep_aside(&mut self, key: &Key, value: &[u8]) -> Result<String, StoreError> {
        let dir = self.dir.join("set-aside");
        let path = dir.join(key.to_string().replace('/', "_"));
        let kept = make_private(&dir).and_then(|()| write_durably(&path, value));
        kept.map(|()| path.display().to_string()).map_err(|error| self.failure(error))
    }
}

/// Makes the folder if need be, locks it, and checks its format.
fn claim(dir: &Path) -> io::Result<File> {
    // A folder that is there already may be shared, so what is in it is made private too.
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let lock = File::options().create(true).append(true).mode(0o600).open(dir.join("LOCK"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another process is using it"),
        TryLockError::Error(error) => error,
    })?;
    match fs::read(dir.join("FORMAT")) {
        Ok(text) if text.trim_ascii() == FORMAT.as_bytes() => Ok(lock),
        Ok(text) => {
            let found = String::from_utf8_lossy(&text[..text.len().min(80)]);
            let found = found.trim();
            Err(io::Error::other(format!(
                "its format is {found:?}, and this release reads {FORMAT:?}"
            )))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => create(dir).map(|()| lock),
        Err(error) => Err(error),
    }
}

/// `FORMAT` comes last, so a store whose creation was cut short is created again.
fn create(dir: &Path) -> io::Result<()> {
    let (records, unfinished) = (dir.join("records"), dir.join("records.new"));
    if records.exists() {
        return Err(io::Error::other("it has records, but no file FORMAT"));
    }
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished)?;
    }
    DirBuilder::new().mode(0o700).create(&unfinished)?;
    drop(open_at(&unfinished).map_err(plain)?);
    write_durably(&dir.join("FORMAT"), format!("{FORMAT}\n").as_bytes())?;
    fs::set_permissions(dir.join("FORMAT"), Permissions::from_mode(0o600))
}

/// Records hold master keys and users' credentials. A folder that has come back from a backup may
/// have lost its mode.
fn make_private(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    if dir.metadata()?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(dir, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn open_database(dir: &Path) -> fjall::Result<(Database, Keyspace)> {
    let records = dir.join("records");
    if !records.exists() {
        fs::rename(dir.join("records.new"), &records)?;
        File::open(dir)?.sync_all()?;
    }
    make_private(&records)?;
    open_at(&records)
}

fn open_at(path: &Path) -> fjall::Result<(Database, Keyspace)> {
    // Records are read once, at the start, so a cache is of no use.
    let database = Database::builder(path).cache_size(1 << 20).worker_threads(1).open()?;
    let options = || KeyspaceCreateOptions::default().max_memtable_size(8 << 20);
    let records = database.keyspace("records", options)?;
    Ok((database, records))
}

/// The last value of each key that the writes touch. A batch must not name a key twice.
fn changes<'a>(
    records: &Keyspace,
    writes: &'a [Write],
) -> fjall::Result<BTreeMap<Vec<u8>, Option<&'a [u8]>>> {
    let mut changes = BTreeMap::new();
    for write in writes {
        match write {
            Write::Put(key, value) => drop(changes.insert(name_of(key), Some(&value[..]))),
            Write::Remove(key @ Key::Application { attempt: None, .. }) => {
                let prefix = name_of(key);
                let pending = changes.range_mut(prefix.clone()..);
                pending
                    .take_while(|(name, _)| name.starts_with(&prefix))
                    .for_each(|(_, value)| *value = None);
                for entry in records.prefix(&prefix) {
                    changes.insert(entry.key()?.to_vec(), None);
                }
            }
            Write::Remove(key) => drop(changes.insert(name_of(key), None)),
        }
    }
    Ok(changes)
}

/// An application's name is a prefix of its attempts' names, and of no other.
fn name_of(key: &Key) -> Vec<u8> {
    if let Key::Application { id, attempt } = key {
        return format!("{APPLICATION_PREFIX}{id}/{}", attempt.as_deref().unwrap_or("")).into();
    }
    if let Key::Reservation { plan, id } = key {
        return format!("{RESERVATION_PREFIX}{plan}/{id}").into();
    }
    if let Key::Sla(name) = key {
        return format!("{SLA_PREFIX}{name}").into();
    }
    if let Key::DelegationKey(id) = key {
        return format!("{DELEGATION_KEY_PREFIX}{id}").into();
    }
    if let Key::DelegationToken(number) = key {
        return format!("{DELEGATION_TOKEN_PREFIX}{number}").into();
    }
    let (name, _) =
        SINGLE_KEYS.iter().find(|(_, single)| single == key).expect("each key is listed");
    name.as_bytes().to_vec()
}

fn key_of(name: &[u8]) -> Option<Key> {
    let name = str::from_utf8(name).ok()?;
    if let Some(rest) = name.strip_prefix(RESERVATION_PREFIX) {
        let (plan, id) = rest.rsplit_once('/')?;
        return Some(Key::Reservation { plan: plan.into(), id: id.into() });
    }
    if let Some(name) = name.strip_prefix(SLA_PREFIX) {
        return Some(Key::Sla(name.into()));
    }
    if let Some(id) = name.strip_prefix(DELEGATION_KEY_PREFIX) {
        return id.parse().ok().map(Key::DelegationKey);
    }
    if let Some(number) = name.strip_prefix(DELEGATION_TOKEN_PREFIX) {
        return number.parse().ok().map(Key::DelegationToken);
    }
    let Some(rest) = name.strip_prefix(APPLICATION_PREFIX) else {
        return SINGLE_KEYS.into_iter().find(|(single, _)| *single == name).map(|(_, key)| key);
    };
    let (id, attempt) = rest.split_once('/')?;
    Some(Key::Application { id: id.into(), attempt: (!attempt.is_empty()).then(|| attempt.into()) })
}

/// fjall prints its errors as Rust values.
fn plain(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => error,
        other => io::Error::other(other),
    }
}

/// Replaces a file whole or not at all.
pub(crate) fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let unfinished = path.with_added_extension("writing");
    let mut file = File::create(&unfinished)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(unfinished, path)?;
    path.parent().map_or(Ok(()), |dir| File::open(dir)?.sync_all())
}
