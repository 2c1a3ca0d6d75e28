//! The rolling of master keys.

use crate::harness::*;

/// Keys are made every 20 s, and used 9 s later.
const ROLLING: Pairs = &[
    NODE_EXPIRY_6S,
    AM_EXPIRY_6S,
    ("yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs", "20"),
    ("yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs", "20"),
    ("yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs", "20"),
];

/// Time passes while the node and the AM keep calling. Neither calls after the last tick.
fn live(w: &mut World, am: &mut Am, seconds: u32) {
    for _ in 0..seconds {
        w.beat("n1");
        w.pull(am);
        w.pass(1000);
    }
}

fn is_valid(w: &mut World, am: &Am, key_id: i32) -> bool {
    w.call_as(Caller::ResourceManager, FindAmKey { attempt: am.attempt, key_id }).is_ok()
}

#[test]
fn nodes_learn_a_key_before_anything_is_signed_with_it() {
    let (mut w, mut am) = World::with_am(ROLLING, 1);
    let [_, container_key, nm_key] = FIRST_KEY_IDS;
    let news = |w: &mut World| {
        let reply = w.try_beat("n1").unwrap();
        [reply.container_key, reply.nm_key].map(|key| key.map(|key| key.id))
    };
    let signed = |w: &mut World, am: &mut Am| {
        let grants = &w.allocate(am, asking([anywhere(1)])).grants;
        (grants.container_key.id, grants.nm_key.id, grants.new_nodes.len())
    };
    assert_eq!(signed(&mut w, &mut am), (container_key, nm_key, 1));
    live(&mut w, &mut am, 20);
    assert_eq!(news(&mut w), [Some(container_key + 1), Some(nm_key + 1)]);
    assert_eq!(news(&mut w), [None, None]);
    live(&mut w, &mut am, 8);
    assert_eq!(signed(&mut w, &mut am), (container_key, nm_key, 0));
    live(&mut w, &mut am, 1);
    assert_eq!(signed(&mut w, &mut am), (container_key + 1, nm_key + 1, 1));
}

#[test]
fn both_amrm_keys_hold_while_ams_change_over() {
    let (mut w, mut am) = World::with_am(ROLLING, 1);
    let (old, new) = (am.key_id, am.key_id.wrapping_add(1));
    w.hold_store();
    live(&mut w, &mut am, 20);
    assert_eq!(w.pull(&mut am).am_rm_key, None, "a key is stored before it is used");
    w.release_store();
    assert_eq!(w.pull(&mut am).am_rm_key.unwrap().id, new);
    assert_eq!([old, new].map(|id| is_valid(&mut w, &am, id)), [true, true]);
    am.key_id = new;
    assert_eq!(w.pull(&mut am).am_rm_key, None);
    live(&mut w, &mut am, 9);
    assert_eq!([old, new].map(|id| is_valid(&mut w, &am, id)), [false, true]);
    assert!(
        matches!(w.records.last(), Some(Record::AmRmKeys { current, next: None }) if current.id == new)
    );
    w.kill(am.id());
    assert!(!is_valid(&mut w, &am, new));
}

#[test]
fn a_key_does_not_print_its_secret() {
    assert_eq!(format!("{:?}", MasterKey { id: 1, bytes: [7; 8] }), "MasterKey { id: 1, .. }");
}
