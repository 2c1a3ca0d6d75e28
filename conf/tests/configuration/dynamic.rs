//! Queues that the Capacity Scheduler creates on demand.

use ryarn_conf::{
    Acl, ApplicationOrdering, AutoCreate, Capacity, CapacitySettings, MaximumCapacity, Resource,
};

use crate::{assert_has, load_words};

/// `v2` is short for the keys' long part.
fn load(words: &str) -> Result<ryarn_conf::Loaded, ryarn_conf::Errors> {
    let words = format!("root.queues=p root.p.capacity=100 {words}");
    load_words("yarn.scheduler.capacity.", &words.replace(".v2.", ".auto-queue-creation-v2."))
}

fn settings(words: &str) -> CapacitySettings {
    let loaded = load(words).unwrap();
    assert_eq!(loaded.notices, []);
    loaded.settings.scheduler.capacity
}

#[test]
fn a_v1_leaf_follows_its_template() {
    let settings = settings(
        "user-limit-factor=3 root.p.auto-create-child-queue.enabled=true root.p.auto-create-child-queue.max-queues=5
         root.p.maximum-allocation-mb=2048 root.p.leaf-queue-template.capacity=15
         root.p.leaf-queue-template.acl_submit_applications=ann root.p.ann.priority=4",
    );
    let parent = &settings.root.children[0];
    assert!(!parent.is_leaf());
    assert!(
        matches!(&parent.auto_create, AutoCreate::V1 { max_queues: 5, fail_on_exceeding: false, template } if template.capacity == Capacity::Percent(15.0))
    );
    let leaf = settings.dynamic_queue(parent, "ann", true).unwrap();
    assert_eq!((leaf.path.as_str(), leaf.capacity), ("root.p.ann", Capacity::Percent(15.0)));
    assert_eq!((leaf.user_limit_factor, leaf.priority), (3.0, 4));
    assert_eq!(leaf.maximum_allocation, Resource::new(2048, 4));
    assert_eq!(leaf.submit_acl, Acl::parse("ann"));
    assert_has(&settings.dynamic_queue(parent, "x", false).unwrap_err(), "leaves only");
    assert_has(&settings.dynamic_queue(parent, "", true).unwrap_err(), "blank");
    assert_has(&settings.dynamic_queue(&settings.root, "x", true).unwrap_err(), "does not create");
}

#[test]
fn a_v2_queues_own_keys_beat_its_kinds_template_and_fewer_wildcards_win() {
    let settings = settings(
        "user-limit-factor=3 root.p.v2.enabled=true root.p.accessible-node-labels.gpu.capacity=100
         root.p.v2.template.capacity=2w root.p.v2.parent-template.capacity=3w root.p.big.capacity=9w
         root.*.v2.leaf-template.priority=1 root.p.v2.template.priority=2
         root.p.team.v2.template.maximum-capacity=40 root.*.*.v2.template.maximum-capacity=50
         root.*.*.v2.leaf-template.ordering-policy=fair root.p.team.v2.leaf-template.user-limit-factor=2
         root.p.v2.leaf-template.auto-queue-creation-v2.queue-auto-removal.enable=false",
    );
    let parent = &settings.root.children[0];
    let create = |parent, name, is_leaf| settings.dynamic_queue(parent, name, is_leaf).unwrap();
    let leaf = create(parent, "ann", true);
    assert_eq!(
        (leaf.capacity, leaf.priority, leaf.auto_removal),
        (Capacity::Weight(2.0), 1, false)
    );
    assert_eq!((leaf.user_limit_factor, leaf.maximum_am_resource_percent), (-1.0, 1.0));
    assert_eq!(leaf.label("gpu").capacity, Capacity::Weight(1.0));
    assert_eq!(create(parent, "big", true).capacity, Capacity::Weight(9.0));

    let team = create(parent, "team", false);
    assert_eq!((team.capacity, team.priority, team.is_leaf()), (Capacity::Weight(3.0), 2, false));
    let member = create(&team, "bob", true);
    assert_eq!((member.capacity, member.user_limit_factor), (Capacity::Weight(1.0), 2.0));
    assert_eq!(member.maximum_capacity, MaximumCapacity::Percent(40.0));
    assert!(matches!(member.application_ordering, ApplicationOrdering::Fair { .. }));
}

#[test]
fn templates_are_checked_at_load() {
    for (words, key) in [
        ("root.p.v2.enabled=true root.p.v2.leaf-template.capacity=x", "leaf-template.capacity"),
        (
            "root.p.v2.enabled=true root.p.v2.parent-template.ordering-policy=fair",
            "parent-template.ordering-policy",
        ),
        (
            "root.p.v2.enabled=true root.p.*.v2.template.state=x",
            "*.auto-queue-creation-v2.template.state",
        ),
        (
            "root.p.auto-create-child-queue.enabled=true root.p.leaf-queue-template.capacity=[memory=1]",
            "template.capacity",
        ),
        ("root.p.auto-create-child-queue.enabled=true root.p.queues=a", "root.p.queues"),
    ] {
        let errors = load(words).unwrap_err().0;
        assert_eq!(errors.len(), 1, "{errors:?}");
        assert_has(errors[0].key.as_ref().unwrap(), key);
    }
    settings(
        "root.p.v2.enabled=true root.p.v2.template.ordering-policy=fair root.p.state=STOPPED root.p.v2.template.state=RUNNING",
    );
}

#[test]
fn in_legacy_mode_a_v2_queue_needs_weighted_siblings() {
    let loaded = load("root.v2.enabled=true").unwrap();
    assert_has(&loaded.notices[0].message, "need weights");
    let legacy = loaded.settings.scheduler.capacity;
    assert!(legacy.dynamic_queue(&legacy.root.without_children(), "x", true).is_err());
    let mixed = settings("root.v2.enabled=true legacy-queue-mode.enabled=false");
    assert!(mixed.dynamic_queue(&mixed.root, "x", true).is_ok());
}
