//! Stored records. An input is what a store has; a core must recover from what is read of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use hadoop_proto::Message;
use hadoop_proto::yarn::*;
use ryarn_cluster::{Cluster, Recovery};
use ryarn_server::wire::Wire;
use ryarn_store::label_files::Labels;
use ryarn_store::{Key, Write};

use super::calls::{self, application};
use crate::driver::{Driver, SETTINGS, START_MS, activation, owner};
use crate::fields::{from_steps, steps};

/// A step's number is its key's place here, from 1.
fn keys() -> Vec<Key> {
    let of_application = [(1, None), (1, Some(1)), (1, Some(2)), (2, None), (2, Some(1))].map(
        |(number, attempt)| Key::Application {
            id: application(number).to_string(),
            attempt: attempt.map(|attempt| application(number).attempt(attempt).to_string()),
        },
    );
    let others = [
        reservation(),
        Key::AmRmKeys,
        Key::Labels,
        Key::Attributes,
        Key::QueueConf,
        Key::KnownNodes,
        Key::Sla(application(1).to_string()),
        Key::DelegationKey(1),
        Key::DelegationToken(1),
        Key::DelegationSequence,
    ];
    of_application.into_iter().chain(others).collect()
}

fn reservation() -> Key {
    Key::Reservation { plan: "root.default".into(), id: format!("reservation_{START_MS}_0001") }
}

pub fn run(input: &[u8]) {
    let (keys, settings) = (keys(), &SETTINGS[input.len() % 2]);
    let entries =
        steps(input).filter_map(|(at, value)| Some((keys.get(at as usize - 1)?.clone(), value)));
    let entries = entries.collect::<BTreeMap<_, _>>().into_iter().collect();
    let wire = Wire::new(Arc::clone(settings), START_MS);
    let (records, bad) = wire.stored_records(entries, owner);
    assert!(bad.iter().all(|record| !record.to_string().is_empty()));
    let recovery = Recovery {
        epoch: 1,
        records,
        is_work_preserving: true,
        fails_fast: false,
        most_record_bytes: None,
    };
    if let Ok(cluster) = Cluster::recover(Arc::clone(settings), activation(), recovery) {
        let mut driver = Driver::new(cluster, wire);
        for _ in 0..3 {
            driver.wait(20_000);
        }
        driver.report();
    }
}

/// What a core stores in the course of each seed of `calls`, and a record of each other kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let labels = Labels {
        labels: AddToClusterNodeLabelsRequestProto {
            node_labels: vec![NodeLabelProto { name: Some("x".into()), is_exclusive: None }],
            ..Default::default()
        },
        nodes: Default::default(),
    };
    let booked = ReservationAllocationStateProto {
        user: Some("alice".into()),
        reservation_definition: Some(ReservationDefinitionProto {
            arrival: Some(START_MS),
            deadline: Some(START_MS + 50_000),
            reservation_requests: Some(ReservationRequestsProto {
                reservation_resources: vec![ReservationRequestProto {
                    capability: Some(hadoop_proto::resource(1024, 1)),
                    num_containers: Some(1),
                    concurrency: Some(1),
                    duration: Some(50_000),
                }],
                interpreter: None,
            }),
            ..Default::default()
        }),
        allocation_requests: vec![ResourceAllocationRequestProto {
            start_time: Some(START_MS),
            end_time: Some(START_MS + 50_000),
            resource: Some(hadoop_proto::resource(1024, 1)),
        }],
        ..Default::default()
    };
    let by_hand = [(Key::Labels, labels.encode()), (reservation(), booked.encode_to_vec())];
    let seed = |calls: &Vec<u8>| {
        let mut stored = BTreeMap::from(by_hand.clone());
        for write in calls::play(calls, 0).writes {
            if let Write::Put(key, value) = write {
                stored.insert(key, value);
            }
        }
        from_steps((1..).zip(keys()).map(|(at, key)| (at, stored.remove(&key).unwrap_or_default())))
    };
    calls::seeds().iter().map(seed).collect()
}
