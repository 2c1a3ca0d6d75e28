//! The state store, which outlasts the ResourceManager.

use std::collections::{BTreeMap, VecDeque};

use ryarn_cluster::{AttemptId, Record, ReservationId};

#[derive(Default)]
pub(super) struct Store {
    durable: BTreeMap<Key, Record>,
    /// Issued, with their tickets, and not yet durable.
    pub in_flight: VecDeque<(u64, Record)>,
    pub slow_until_ms: u64,
    pub fails_until_ms: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// Attempt 0 stands for its application.
    Attempt(AttemptId),
    AmRmKeys,
    Labels,
    Attributes,
    KnownNodes,
    Reservation(ReservationId),
    QueueConf,
    Sla(String),
}

impl Store {
    /// Makes the oldest `count` writes durable, and gives the last one's ticket.
    pub fn commit(&mut self, count: usize) -> Option<u64> {
        let batch: Vec<_> = self.in_flight.drain(..count).collect();
        let ticket = batch.last()?.0;
        batch.into_iter().for_each(|(_, record)| self.apply(record));
        Some(ticket)
    }

    pub fn load(&self) -> Vec<Record> {
        self.durable.values().cloned().collect()
    }

    fn apply(&mut self, record: Record) {
        let key = match &record {
            Record::Application(record) => Key::Attempt(record.submission.id.attempt(0)),
            Record::Attempt(record) => Key::Attempt(record.id),
            Record::AmRmKeys { .. } => Key::AmRmKeys,
            Record::Labels(_) => Key::Labels,
            Record::Attributes(_) => Key::Attributes,
            Record::Sla(record) if record.entry.is_none() => {
                return drop(self.durable.remove(&Key::Sla(record.name.clone())));
            }
            Record::Sla(record) => Key::Sla(record.name.clone()),
            Record::Delegation(_) => unreachable!("no scenario has delegation tokens"),
            Record::QueueConf(_) => Key::QueueConf,
            Record::KnownNodes(_) => Key::KnownNodes,
            Record::Reservation(reservation) => Key::Reservation(reservation.id),
            Record::RemoveReservation { id, .. } => {
                return drop(self.durable.remove(&Key::Reservation(*id)));
            }
            Record::RemoveAttempt(id) => return drop(self.durable.remove(&Key::Attempt(*id))),
            Record::RemoveApplication(id) => {
                let is_its =
                    |key: &Key| matches!(key, Key::Attempt(attempt) if attempt.application == *id);
                return self.durable.retain(|key, _| !is_its(key));
            }
        };
        self.durable.insert(key, record);
    }
}
