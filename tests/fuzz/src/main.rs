//! libFuzzer's driver, for the target that `RYARN_FUZZ_TARGET` names. `run` starts it.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use ryarn_fuzz::{TARGETS, Target, fields};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("RYARN_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.unwrap_or_else(|| panic!("{name:?} is none of {:?}", TARGETS.map(|target| target.name)))
});

fn write_seeds() {
    let Ok(corpus) = env::var("RYARN_FUZZ_CORPUS") else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).expect("a corpus that can be written");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));

fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let changed = (TARGET.is_protobuf && random.u8(..4) > 0)
        .then(|| fields::mutate(&input[..size], &mut random))
        .filter(|changed| changed.len() <= most.min(input.len()));
    let Some(changed) = changed else { return fuzzer_mutate(input, size, most) };
    input[..changed.len()].copy_from_slice(&changed);
    changed.len()
});
