//! A quick batch of seeds. The binary plays more.

use std::fmt::Write;

use ryarn_simulation::{Scenario, Tally, Traffic, check, check_seed};

const SEEDS: u64 = 100;

#[test]
fn the_promises_hold() {
    let mut tally = Tally::default();
    for seed in 0..SEEDS {
        tally += check_seed(seed, ()).unwrap_or_else(|violation| {
            panic!("{violation}\nSee: cargo run -p ryarn-simulation -- --seed {seed} --trace")
        });
    }
    let Tally { crashes, adoptions, preemptions, successes, .. } = tally;
    let is_busy = [crashes, adoptions, successes].iter().all(|&count| count > SEEDS);
    assert!(is_busy && preemptions > 0, "the seeds exercise too little: {tally:?}");
}

#[test]
fn a_seed_gives_the_same_traffic() {
    let trace = |seed| {
        let mut text = String::new();
        let note = |now_ms: u64, traffic: Traffic<'_>| _ = writeln!(text, "{now_ms} {traffic}");
        check_seed(seed, note).unwrap();
        text
    };
    let [first, second] = [(); 2].map(|()| [0, 1, 2, 3].map(trace));
    assert!(first == second && first[0] != first[1]);
}

#[test]
fn the_auditor_objects_to_limits_that_the_core_does_not_keep() {
    let mut scenario = (0..)
        .map(Scenario::from_seed)
        .find(|scenario| !scenario.configurations[0].limits.is_empty())
        .unwrap();
    for configuration in &mut scenario.configurations {
        configuration.limits.iter_mut().for_each(|limits| limits.maximum = 0.01);
    }
    assert!(check(&scenario, ()).unwrap_err().fault.contains("its maximum is"));
}

#[test]
fn the_auditor_objects_to_work_that_never_ends() {
    let mut scenario = Scenario { limit_ms: 200_000, ..Scenario::from_seed(0) };
    scenario.jobs.last_mut().unwrap().tasks[0].duration_ms = 1_000_000;
    assert!(check(&scenario, ()).unwrap_err().fault.contains("never ends"));
}
