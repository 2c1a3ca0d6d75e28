//! Two endless jobs on an idle cluster, the second a round of heartbeats after the first.

use super::Dice;

const CAPACITY: &str = "policy capacity\nroot.queues = a,b\nroot.a.capacity = 60\nroot.b.capacity = 40\n\
                        maximum-am-resource-percent = 0.5\nuser-limit-factor = 10\n";
const FAIR: &str = "policy fair\n";

/// A configuration, and the second job's queue. The first goes to `a`.
const VARIANTS: [(&str, &str, &str); 12] = [
    (CAPACITY, "", "b"),
    (CAPACITY, "", "a"),
    (CAPACITY, "root.a.ordering-policy = fair\n", "a"),
    (CAPACITY, "root.a.minimum-user-limit-percent = 50\n", "a"),
    (CAPACITY, "root.a.user-limit-factor = 1\n", "a"),
    (CAPACITY, "per-node-heartbeat.maximum-offswitch-assignments = 3\n", "b"),
    (CAPACITY, "per-node-heartbeat.maximum-offswitch-assignments = 100\n", "b"),
    (FAIR, "", "b"),
    (FAIR, "", "a"),
    (FAIR, "assignmultiple = true\n", "b"),
    (FAIR, "assignmultiple = true\ndynamic.max.assign = false\nmax.assign = 2\n", "a"),
    ("policy fifo\n", "", "a"),
];

pub fn scenario(seed: u64, dice: &mut Dice) -> String {
    let (base, more, queue) = VARIANTS[seed as usize % VARIANTS.len()];
    let (nodes, memory_mb) = (dice.number(1..=6), dice.pick(&[4096, 8192, 16384]));
    let [first, second] = [(); 2].map(|()| dice.pick(&[1024, 1024, 2048, 4096]));
    let second = if dice.one_in(3) {
        format!(" am={second}")
    } else {
        format!("\nask second 1000 {second}")
    };
    format!(
        "{base}{more}start\nnodes {nodes} {memory_mb}/16\nrounds 1\n\
         submit first user=alice queue=a\nask first 1000 {first}\nrounds 1\n\
         submit second user=bob queue={queue}{second}\nsettle\nshow\n"
    )
}
