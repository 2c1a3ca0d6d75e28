//! The keys of deadlines and budgets.

use crate::{assert_has, keys, load_words};

const LEAST: &str =
    "enabled=true node-types=a node-type.a.price-per-hour=1 job-kinds=k job-kind.k.run-time=1m";

fn load(words: &str) -> Result<ryarn_conf::Loaded, ryarn_conf::Errors> {
    load_words("ryarn.sla.", &format!("{LEAST} {words}"))
}

#[test]
fn they_are_off_by_default_and_say_so() {
    let loaded = load_words("ryarn.sla.", "node-types=a").unwrap();
    assert_eq!(loaded.settings.sla, None);
    assert_has(&loaded.notices[0].to_string(), "ryarn.sla.enabled is not true");
}

#[test]
fn a_run_time_goes_by_speed_unless_the_type_has_its_own() {
    let types = "node-types=a,b,c node-type.a.speed=4 provision.command=rent \
        node-type.b.price-per-hour=2 node-type.b.max-rented=1 job-kind.k.run-time.b=7s \
        node-type.c.price-per-hour=3 node-type.c.max-rented=1 job-kind.k.node-types=a,b";
    let sla = load(types).unwrap().settings.sla.unwrap();
    let times = sla.job_kinds["k"].run_times.iter().map(|(name, time)| (&**name, time.fixed_ms));
    assert_eq!(times.collect::<Vec<_>>(), [("a", 15_000.0), ("b", 7000.0)]);
}

#[test]
fn a_key_without_effect_is_named() {
    let loaded = load("node-type.a.boot-time=1m node-type.z.speed=2 planer=ilp").unwrap();
    assert_eq!(keys(&loaded.notices).len(), 3, "{:?}", loaded.notices);
}

#[test]
fn a_fault_is_named() {
    for (words, message) in [
        ("node-types=a,b", "ryarn.sla.node-type.b.price-per-hour is not set"),
        ("node-types=a,b node-type.b.price-per-hour=1", "a and b would be the same nodes"),
        ("node-type.a.label=gpu", "yarn.node-labels.enabled is not true"),
        ("node-type.a.max-rented=2", "without ryarn.sla.provision.command"),
        ("node-type.a.speed=NaN", "is not between"),
        ("node-type.a.price-per-hour=1,5", "is not an amount"),
        ("job-kinds=k,ETL", "\"ETL\" is not a name"),
        ("job-kinds=k,l", "ryarn.sla.job-kind.l.run-time is not set"),
        ("job-kind.k.node-types=z", "\"z\" is not in ryarn.sla.node-types"),
        ("data-sets=d", "ryarn.sla.data-set.d.size-gb is not set"),
        ("provision.drain-time=1s", "at least 3s"),
        ("time-zone=Mars/Olympus", "is not a known time zone"),
    ] {
        assert_has(&load(words).unwrap_err().to_string(), message);
    }
}
