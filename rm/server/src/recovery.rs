//! From what a store has to a core. All of this blocks.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use ryarn_cluster::{Activation, Cluster, QueueConf, Record, Recovery};
use ryarn_conf::{Principal, QueueProperties, Settings, StoreSettings};
use ryarn_store::zookeeper::{Session, ZooKeeperStore};
use ryarn_store::{
    EmbeddedStore, Epochs, Key, MemoryStore, OnlyQueues, Opened, Store, StoreError, Write,
    label_files,
};
use tracing::{error, info};

use crate::ServerError;
use crate::active::activation;
use crate::store_writer::mirror_labels;
use crate::system::random;
use crate::wire::{BadRecord, Wire, stored_queue_conf};

type Entries = Vec<(Key, Vec<u8>)>;

/// A core that is ready to run, and what it goes on writing to.
pub struct Recovered {
    pub cluster: Cluster,
    pub store: Box<dyn Store>,
    pub wire: Wire,
}

/// Claims the store and recovers from it. ZooKeeper's needs `session`. `with_queues` reads the
/// settings again, with queues that are stored.
pub fn recover(
    mut settings: Arc<Settings>,
    session: Option<Session>,
    with_queues: impl FnOnce(&QueueProperties) -> Result<Settings, ServerError>,
    owner_of: impl Fn(&str) -> Arc<Principal>,
) -> Result<Recovered, ServerError> {
    let start = Instant::now();
    let Opened { mut store, epoch, follows_ryarn } = match &settings.recovery.store {
        StoreSettings::Memory => match store_for_queues(&settings)? {
            Some(opened) => opened,
            None => return without_recovery(settings),
        },
        StoreSettings::Embedded(dir) => EmbeddedStore::open(dir, Epochs::new(&settings))?,
        StoreSettings::ZooKeeper(own) => {
            ZooKeeperStore::open(session.expect("a session for ZooKeeper's store"), &settings, own)?
        }
    };
    let mut entries = store.load()?;
    share_labels(&settings, &mut *store, &mut entries, follows_ryarn)?;
    if let Some(conf) = stored_queues(&settings, &entries)? {
        let (read, own) = (with_queues(&conf.properties)?.scheduler, Arc::make_mut(&mut settings));
        (own.scheduler.capacity, own.scheduler.reservations) = (read.capacity, read.reservations);
    }

    let activation = activation(&settings)?;
    let wire = wire_for(&settings, &activation)?;
    let mut owners = HashMap::new();
    let (records, bad) = wire.stored_records(entries, |user| {
        Arc::clone(owners.entry(user.to_owned()).or_insert_with(|| owner_of(user)))
    });
    set_aside(&mut *store, &wire, &bad, &records)?;
    let is_application = |record: &&Record| matches!(record, Record::Application(_));
    let applications = records.iter().filter(is_application).count();
    let recovery = Recovery {
        epoch,
        records,
        is_work_preserving: settings.recovery.work_preserving,
        fails_fast: settings.recovery.fail_fast,
        most_record_bytes: settings.recovery.max_record_bytes,
    };
    let cluster = Cluster::recover(settings, activation, recovery)?;
    let took_ms = start.elapsed().as_millis();
    info!(applications, set_aside = bad.len(), epoch, took_ms, "the state is recovered");
    Ok(Recovered { cluster, store, wire })
}

fn without_recovery(settings: Arc<Settings>) -> Result<Recovered, ServerError> {
    let activation = activation(&settings)?;
    let wire = wire_for(&settings, &activation)?;
    let cluster = Cluster::new(settings, activation);
    Ok(Recovered { cluster, store: Box::new(MemoryStore::default()), wire })
}

fn wire_for(settings: &Arc<Settings>, activation: &Activation) -> Result<Wire, ServerError> {
    let wire = Wire::new(Arc::clone(settings), activation.cluster_timestamp);
    Ok(wire.with_client_secret(&random::<32>()?))
}

/// Mutable queues outlast a restart even with recovery off.
fn store_for_queues(settings: &Settings) -> Result<Option<Opened>, StoreError> {
    let Some(dir) = settings.scheduler.mutable.as_ref().and_then(|it| it.own_store.as_ref()) else {
        return Ok(None);
    };
    let store = Box::new(OnlyQueues(EmbeddedStore::open(dir, Epochs::new(settings))?.store));
    Ok(Some(Opened { store, epoch: settings.applications.epoch, follows_ryarn: true }))
}

/// A record that cannot be read is not set aside: with the files' queues in its place, running
/// applications would be killed.
fn stored_queues(settings: &Settings, entries: &Entries) -> Result<Option<QueueConf>, StoreError> {
    let is_used = settings.scheduler.mutable.as_ref().is_some_and(|mutable| mutable.is_durable);
    let entry = entries.iter().find(|(key, _)| *key == Key::QueueConf).filter(|_| is_used);
    entry.map(|(_, value)| stored_queue_conf(value)).transpose().map_err(|fault| {
        StoreError::Unusable(format!(
            "the stored queues cannot be read: {fault}. To drop them, start once with recovery \
             on and yarn.scheduler.configuration.store.class=file"
        ))
    })
}

/// Takes the labels from stock's files if stock may have changed them, and brings the files up to
/// date.
fn share_labels(
    settings: &Settings,
    store: &mut dyn Store,
    entries: &mut Entries,
    follows_ryarn: bool,
) -> Result<(), StoreError> {
    let Some(dir) = &settings.recovery.label_dir else { return Ok(()) };
    // As by `rmadmin -directlyAccessNodeLabelStore`. A member's own folder may have old edits.
    let is_edited = settings.ha.is_none() && label_files::has_edits(dir);
    if !follows_ryarn || is_edited || entries.iter().all(|(key, _)| *key != Key::Labels) {
        match label_files::read(dir) {
            Ok(None) => {}
            Ok(Some(labels)) => {
                store.commit(&[Write::Put(Key::Labels, labels.encode())])?;
                entries.retain(|(key, _)| *key != Key::Labels);
                entries.push((Key::Labels, labels.encode()));
            }
            Err(error) => {
                error!(?dir, "the stock ResourceManager's labels are not recovered: {error}");
                return Ok(());
            }
        }
    }
    if let Some((_, labels)) = entries.iter().find(|(key, _)| *key == Key::Labels) {
        mirror_labels(dir, labels);
    }
    Ok(())
}

/// Moves bad records out of the way: a stock ResourceManager does not recover past one.
fn set_aside(
    store: &mut dyn Store,
    wire: &Wire,
    bad: &[BadRecord],
    records: &[Record],
) -> Result<(), StoreError> {
    if bad.is_empty() {
        return Ok(());
    }
    let keys: BTreeSet<_> = bad.iter().map(|record| &record.key).collect();
    let goes = |key: &Key| match key {
        Key::Application { id, attempt: Some(_) } => {
            keys.contains(key) || keys.contains(&Key::Application { id: id.clone(), attempt: None })
        }
        _ => keys.contains(key),
    };
    for (key, value) in store.load()?.iter().filter(|(key, _)| goes(key)) {
        let place = store.keep_aside(key, value)?;
        if let Some(record) = bad.iter().find(|record| record.key == *key) {
            error!(?place, "{record}; it is set aside");
        }
    }
    // The failed attempts that stand in for bad ones keep their numbers taken.
    let attempts = records.iter().filter(|record| matches!(record, Record::Attempt(_)));
    let mut writes: Vec<_> = attempts.map(|record| wire.store_write(record)).collect();
    writes.retain(|write| matches!(write, Write::Put(key, _) if keys.contains(key)));
    let is_replaced =
        |key: &&Key| writes.iter().any(|write| matches!(write, Write::Put(its, _) if its == *key));
    let removals: Vec<_> =
        keys.iter().copied().filter(|key| !is_replaced(key)).cloned().map(Write::Remove).collect();
    writes.extend(removals);
    store.commit(&writes)
}
