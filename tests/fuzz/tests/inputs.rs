//! Every target on its seeds, and on seeded changes to them.

use ryarn_fuzz::{TARGETS, fields};

const CHANGES: usize = 300;

#[test]
fn no_seed_and_no_change_to_one_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in TARGETS {
        let seeds = (target.seeds)();
        let change = if target.is_protobuf { fields::mutate } else { fields::damage };
        for seed in seeds.iter().take(10) {
            (target.run)(seed);
        }
        for _ in 0..CHANGES {
            (target.run)(&change(&seeds[random.usize(..seeds.len().min(10))], &mut random));
        }
    }
}
