//! Scenarios from seeds. A change here changes their fingerprints, and calls for a new record.

mod capacity;
mod fair;
mod pairs;
mod work;

use std::ops::RangeInclusive;

use anyhow::Result;

use crate::Case;

const CLUSTERS: u64 = 200;
const PAIRS: u64 = 36;
const USERS: [&str; 4] = ["alice", "bob", "carol", "dave"];

/// Random trees, users and sizes: five in ten for Capacity, four for Fair and one for FIFO.
pub fn clusters() -> Result<Vec<Case>> {
    (0..CLUSTERS).map(cluster).collect()
}

/// Two endless jobs, a round of heartbeats apart.
pub fn pairs() -> Result<Vec<Case>> {
    let case = |seed| {
        Case::parse(&format!("pair/{seed:02}"), &pairs::scenario(seed, &mut Dice::new(seed)))
    };
    (0..PAIRS).map(case).collect()
}

fn cluster(seed: u64) -> Result<Case> {
    let dice = &mut Dice::new(seed);
    let nodes = work::Nodes::random(dice);
    let (policy, setup) = match seed % 10 {
        0..5 => ("capacity", capacity::setup(dice, &nodes)),
        5..9 => ("fair", fair::setup(dice, &nodes)),
        _ => ("fifo", Setup { text: String::new(), leaves: vec!["default".to_owned()] }),
    };
    let text = format!(
        "policy {policy}\n{}start\n{}",
        setup.text,
        work::steps(dice, policy, &nodes, &setup)
    );
    Case::parse(&format!("generated/{policy}-{seed:03}"), &text)
}

/// A configuration, and the queues that take applications.
struct Setup {
    text: String,
    leaves: Vec<String>,
}

/// Draws only 32-bit numbers, which come out the same on every platform.
struct Dice(fastrand::Rng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.number(1..=times) == 1
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.number(0..=choices.len() as u32 - 1) as usize].clone()
    }

    /// The names of a parent's children. Names are unique in the tree: `a`, then `aa` and `ab`.
    fn children(&mut self, parent: &str) -> Vec<String> {
        let stem = parent.rsplit_once('.').map_or("", |(_, name)| name);
        let count = self.number(2..=if stem.is_empty() { 4 } else { 3 });
        ('a'..='z').take(count as usize).map(|letter| format!("{stem}{letter}")).collect()
    }

    /// Whether a queue gets children; the tree is at most three levels deep.
    fn is_parent(&mut self, path: &str) -> bool {
        let depth = path.matches('.').count() as u32;
        depth < 3 && self.one_in(3 * depth)
    }
}
