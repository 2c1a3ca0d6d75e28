//! The thread that writes to the store, so that the loop never waits for it.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ryarn_cluster::{Event, Record};
use ryarn_conf::StoreSettings;
use ryarn_store::label_files::{self, Labels};
use ryarn_store::{Key, Store, StoreError, Write};
use tokio::sync::oneshot;
use tracing::{error, info, warn};

use crate::ServerError;
use crate::core_loop::Answers;
use crate::wire::Wire;

/// The most records in one commit.
const BATCH_RECORDS: usize = 1000;
/// How often an idle writer asks whether a shared store is still ours.
const PROBE_INTERVAL: Duration = Duration::from_millis(200);
/// A shorter failure, such as a change of ZooKeeper's leader, only delays submissions.
const GRACE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// When this is dropped, the thread writes what is left and ends.
pub struct StoreWriter(mpsc::Sender<(u64, Box<Record>)>);

/// Resolves, with an error, when the thread has let go of the store.
pub type StoreClosed = oneshot::Receiver<()>;

struct Thread {
    store: Box<dyn Store>,
    wire: Wire,
    answers: Answers,
    label_dir: Option<PathBuf>,
    /// That of the last record that is stored.
    ticket: u64,
}

impl StoreWriter {
    pub fn start(
        store: Box<dyn Store>,
        wire: Wire,
        answers: Answers,
    ) -> Result<(Self, StoreClosed), ServerError> {
        let (sender, records) = mpsc::channel();
        let (open, closed) = oneshot::channel();
        let label_dir = wire.settings.recovery.label_dir.clone();
        let mut thread = Thread { store, wire, answers, label_dir, ticket: 0 };
        let run = move || {
            if let Err(error) = thread.write_all(&records) {
                let _ = thread.answers.send(Err(error.into()));
            }
            drop(thread);
            drop(open);
        };
        std::thread::Builder::new().name("store".into()).spawn(run).map_err(ServerError::Thread)?;
        Ok((Self(sender), closed))
    }

    pub fn write(&self, ticket: u64, record: Box<Record>) {
        // If the thread has ended, the loop is about to hear why.
        let _ = self.0.send((ticket, record));
    }
}

impl Thread {
    fn write_all(
        &mut self,
        records: &mpsc::Receiver<(u64, Box<Record>)>,
    ) -> Result<(), StoreError> {
        let is_shared = matches!(self.wire.settings.recovery.store, StoreSettings::ZooKeeper(_));
        let idle = if is_shared { PROBE_INTERVAL } else { Duration::MAX };
        loop {
            match records.recv_timeout(idle) {
                // Whatever arrives during one commit goes into the next.
                Ok(first) => {
                    let batch = std::iter::once(first).chain(records.try_iter());
                    self.write(batch.take(BATCH_RECORDS))?;
                }
                Err(RecvTimeoutError::Timeout) => {
                    if self.persist(|store| store.probe())? {
                        self.confirm();
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn write(&mut self, batch: impl Iterator<Item = (u64, Box<Record>)>) -> Result<(), StoreError> {
        let mut writes = Vec::new();
        for (ticket, record) in batch {
            writes.push(self.wire.store_write(&record));
            self.ticket = ticket;
        }
        self.persist(|store| store.commit(&writes))?;
        let labels = writes.iter().rev().find_map(|write| match write {
            Write::Put(Key::Labels, value) => Some(value),
            _ => None,
        });
        if let (Some(dir), Some(labels)) = (&self.label_dir, labels) {
            mirror_labels(dir, labels);
        }
        self.confirm();
        Ok(())
    }

    fn confirm(&self) {
        let _ = self.answers.send(Ok(Event::Stored { ticket: self.ticket }));
    }

    /// Repeats `step` until it works, and says whether the core was told of a failure meanwhile.
    fn persist(
        &mut self,
        step: impl Fn(&mut dyn Store) -> Result<(), StoreError>,
    ) -> Result<bool, StoreError> {
        let (start, mut pause, mut is_reported) = (Instant::now(), FIRST_PAUSE, false);
        loop {
            let cause = match step(&mut *self.store) {
                Ok(()) => break,
                Err(StoreError::Unavailable(cause)) if self.may_retry(start) => cause,
                Err(error) => return Err(error),
            };
            if !is_reported && start.elapsed() >= GRACE {
                is_reported = true;
                error!("submissions are refused until the store works again: {cause}");
                let _ = self.answers.send(Ok(Event::StoreFailed { cause }));
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        if is_reported {
            info!("the store works again");
        }
        Ok(is_reported)
    }

    /// An elected active gives way in the end, since another may fare better.
    fn may_retry(&self, failing_since: Instant) -> bool {
        let settings = &self.wire.settings;
        let is_elected = settings.ha.as_ref().is_some_and(|ha| ha.election.is_some());
        let patience = Duration::from_millis(settings.zookeeper.session_timeout_ms) + GRACE;
        !self.answers.is_closed() && (!is_elected || failing_since.elapsed() < patience)
    }
}

/// Leaves the labels where a stock ResourceManager looks for them.
pub fn mirror_labels(dir: &Path, record: &[u8]) {
    if let Some(labels) = Labels::decode(record)
        && let Err(error) = label_files::write(dir, &labels)
    {
        warn!(?dir, "the labels are stored, but not where a stock ResourceManager looks: {error}");
    }
}
