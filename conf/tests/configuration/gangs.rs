//! The keys of gangs.

use crate::{assert_has, keys, load_words};

const PREFIX: &str = "ryarn.gang.";

#[test]
fn a_queue_has_its_own_setting_or_that_of_the_nearest_above() {
    let words = "timeout=2h queue.root.enabled=true queue.root.default.enabled=false \
        queue.root.default.timeout=90s";
    let loaded = load_words(PREFIX, words).unwrap();
    assert_eq!(keys(&loaded.notices), [""; 0]);
    let gangs = loaded.settings.ryarn.gangs;
    assert!(gangs.is_enabled_in("root.defaults") && !gangs.is_enabled_in("root.default.below"));
    assert_eq!(gangs.timeout_in("root.other"), (7_200_000, "ryarn.gang.timeout".into()));
    assert_eq!(gangs.timeout_in("root.default.below").0, 90_000);
}

#[test]
fn a_key_without_effect_is_named() {
    for (word, notice) in [
        ("queue.root.defualt.enabled=true", "no such queue is declared"),
        ("queue.default.enabled=true", "a queue's path from root"),
        ("queue.root.default.size=4", "enabled or timeout"),
        ("queue.root.enabled=yes", "neither true nor false"),
        ("holdtime=1m", "ryarn.gang.hold-time"),
    ] {
        assert_has(&load_words(PREFIX, word).unwrap().notices[0].to_string(), notice);
    }
}

#[test]
fn a_time_needs_a_unit() {
    for word in ["timeout=600", "hold-time=soon", "queue.root.timeout=-1s"] {
        let errors = load_words(PREFIX, word).unwrap_err();
        assert_eq!(keys(&errors.0), [format!("{PREFIX}{}", word.split_once('=').unwrap().0)]);
    }
}
