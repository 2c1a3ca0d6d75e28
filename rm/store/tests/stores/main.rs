//! The stores against a model, and ZooKeeper's layout, fence and elections on a real server.

mod election;
mod embedded;
mod labels;
mod zookeeper;

use ryarn_store::{Key, MemoryStore, Store, Write};

fn application(number: u32) -> Key {
    Key::Application { id: format!("application_17_{number:04}"), attempt: None }
}

fn attempt(application: u32, number: u32) -> Key {
    let attempt = Some(format!("appattempt_17_{application:04}_{number:06}"));
    Key::Application { id: format!("application_17_{application:04}"), attempt }
}

/// Writes such as the core makes, on few keys so that they meet.
fn random_writes(random: &mut fastrand::Rng) -> Vec<Write> {
    let mut writes = Vec::new();
    for _ in 0..random.usize(1..12) {
        let number = [1, 2, 10, 11, 111, 10_001][random.usize(..6)];
        let most_bytes = if random.u8(..10) == 0 { 20_000 } else { 20 };
        let value = vec![random.u8(..); random.usize(1..most_bytes)];
        let (plan, id) = (format!("root.q{}", number % 2), format!("reservation_17_{number:04}"));
        match random.u8(..21) {
            14..=16 => writes.push(Write::Put(Key::DelegationToken(number as i32), value)),
            17 => writes.push(Write::Remove(Key::DelegationToken(number as i32))),
            18 => writes.push(Write::Put(Key::DelegationKey(number as i32), value)),
            19 => writes.push(Write::Remove(Key::DelegationKey(number as i32))),
            20 => writes.push(Write::Put(Key::DelegationSequence, value)),
            9 => writes.push(Write::Put(Key::Reservation { plan, id }, value)),
            10 => writes.push(Write::Remove(Key::Reservation { plan, id })),
            11 => writes.push(Write::Remove(Key::Sla(format!("runs-{number}+r3.large")))),
            12 | 13 => writes.push(Write::Put(Key::Sla(format!("runs-{number}+r3.large")), value)),
            0 | 1 => writes.push(Write::Remove(application(number))),
            2 => writes.push(Write::Remove(attempt(number, random.u32(1..4)))),
            3 => writes.push(Write::Put(Key::AmRmKeys, value)),
            4 => writes.push(Write::Put(Key::Labels, value.repeat(5))),
            _ => {
                writes.push(Write::Put(application(number), value.clone()));
                writes.extend(
                    random.bool().then(|| Write::Put(attempt(number, random.u32(1..4)), value)),
                );
            }
        }
    }
    writes
}

/// Gives a store and its model the same commits, some of them twice.
fn exercise(store: &mut dyn Store, model: &mut MemoryStore, random: &mut fastrand::Rng) {
    assert!(store.load().unwrap() == model.load().unwrap(), "it differs after opening");
    for _ in 0..25 {
        let writes = random_writes(random);
        for _ in 0..random.usize(1..3) {
            store.commit(&writes).unwrap();
            model.commit(&writes).unwrap();
        }
    }
    assert!(store.load().unwrap() == model.load().unwrap(), "it differs after writing");
}
