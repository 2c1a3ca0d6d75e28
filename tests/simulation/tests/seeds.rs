//! A quick batch of seeds. The binary plays more.

use std::fmt::Write;

use ryarn_simulation::{Auditor, Gang, Job, Scenario, Tally, Traffic, check, check_seed, play};

const SEEDS: u64 = 100;
/// Rare turns: a node lost as an agreement starts, gangs under `max-parallel-apps`, and a gang whose
/// start and end both fall into an outage.
const RARE_SEEDS: [u64; 4] = [1073, 4095, 8214, 7582];

#[test]
fn the_promises_hold() {
    let mut tally = Tally::default();
    for seed in (0..SEEDS).chain(RARE_SEEDS) {
        tally += check_seed(seed, ()).unwrap_or_else(|violation| {
            panic!("{violation}\nSee: cargo run -p ryarn-simulation -- --seed {seed} --trace")
        });
    }
    let Tally {
        crashes, adoptions, preemptions, successes, gangs, agreements_kept, increases, ..
    } = tally;
    let is_busy = [crashes, adoptions, successes].iter().all(|&count| count > SEEDS);
    let is_varied = [preemptions, gangs, agreements_kept, increases].iter().all(|&count| count > 0);
    assert!(is_busy && is_varied, "the seeds exercise too little: {tally:?}");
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

#[test]
fn the_auditor_objects_to_a_part_of_a_gang() {
    let is_large = |job: &Job| job.must_succeed && job.tasks[0].count > 8 && job.gang.is_none();
    let played = (0..).map(Scenario::from_seed).find(|it| it.jobs.iter().any(is_large)).unwrap();
    // The auditor takes the last job for a gang, and the ResourceManager is not told.
    let mut believed = played.clone();
    let gang = Gang { size: Some(1000), timeout_ms: 0, can_fit: false };
    believed.jobs.last_mut().unwrap().gang = Some(gang);
    let violation = play(&played, &mut Auditor::new(&believed)).unwrap_err();
    assert!(violation.fault.contains("of its gang of"), "{violation}");
}
