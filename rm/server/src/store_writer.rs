//! The thread that writes to the store, so that the loop never waits for it.

use std::sync::mpsc;

use ryarn_cluster::{Event, Record};
use ryarn_store::Store;

use crate::ServerError;
use crate::core_loop::Answers;
use crate::wire::Wire;

/// The most records in one commit.
const BATCH_RECORDS: usize = 1000;

/// The thread ends when this is dropped.
pub struct StoreWriter(mpsc::Sender<(u64, Box<Record>)>);

impl StoreWriter {
    pub fn start(
        mut store: Box<dyn Store>,
        wire: Wire,
        answers: Answers,
    ) -> Result<Self, ServerError> {
        let (sender, records) = mpsc::channel::<(u64, Box<Record>)>();
        let write_all = move || {
            // Whatever arrives during one commit goes into the next.
            while let Ok(first) = records.recv() {
                let batch: Vec<_> =
                    std::iter::once(first).chain(records.try_iter()).take(BATCH_RECORDS).collect();
                let ticket = batch.last().map_or(0, |(ticket, _)| *ticket);
                let result = store
                    .commit(batch.iter().map(|(_, record)| wire.store_write(record)).collect());
                let _ = answers.send(result.map(|()| Event::Stored { ticket }).map_err(Into::into));
            }
        };
        std::thread::Builder::new()
            .name("store".into())
            .spawn(write_all)
            .map_err(ServerError::Thread)?;
        Ok(Self(sender))
    }

    pub fn write(&self, ticket: u64, record: Box<Record>) {
        self.0.send((ticket, record)).expect("the store's thread lives as long as its writer");
    }
}
