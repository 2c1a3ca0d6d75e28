//! Random nodes, and applications that want more than the nodes have.

use super::{Dice, Setup, USERS};

/// Groups of equal nodes: how many, their memory and their vcores.
pub struct Nodes(Vec<(u32, u32, u32)>);

impl Nodes {
    pub fn random(dice: &mut Dice) -> Self {
        let groups = dice.number(1..=2);
        let group = |_| {
            (
                dice.number(2..=6 / groups),
                dice.pick(&[8192, 12288, 16384]),
                dice.pick(&[6, 8, 12, 16]),
            )
        };
        Self((0..groups).map(group).collect())
    }

    fn count(&self) -> u32 {
        self.0.iter().map(|(count, ..)| count).sum()
    }

    pub fn memory_mb(&self) -> u32 {
        self.0.iter().map(|(count, memory_mb, _)| count * memory_mb).sum()
    }

    pub fn vcores(&self) -> u32 {
        self.0.iter().map(|(count, _, vcores)| count * vcores).sum()
    }

    fn steps(&self) -> String {
        self.0
            .iter()
            .map(|(count, memory_mb, vcores)| format!("nodes {count} {memory_mb}/{vcores}\n"))
            .collect()
    }
}

/// The cluster fills and is shown; then some work ends, more arrives, and it is shown again.
pub fn steps(dice: &mut Dice, policy: &str, nodes: &Nodes, setup: &Setup) -> String {
    let apps = dice.number(3..=7);
    let sizes: &[&str] = dice.pick(&[
        &["1024/1"][..],
        &["1024/1", "2048/1", "1024/2"],
        &["1024/1", "1536/1", "2048/2", "3072/1", "4096/2", "1024/3"],
    ]);
    let job = |dice: &mut Dice, number| job(dice, number, nodes, &setup.leaves, sizes);
    let jobs: String = (1..=apps).map(|number| job(dice, number)).collect();
    // A percentage of no nodes is a maximum of 0, at which asks are refused.
    let nodes_first = dice.one_in(4) || setup.text.contains("%</maxResources>");
    let mut text = if nodes_first { nodes.steps() + &jobs } else { jobs + &nodes.steps() };
    text += "settle\n";
    if policy == "capacity" {
        // Stock's headroom dates from the last offer to the application, until the cluster changes size.
        let passing = nodes.count() + 1;
        text += &format!("show\nnodes 1 1024/1\nremove n{passing}\n");
    }
    text += "show headroom\n";
    for app in 1..=apps {
        text += &match dice.number(1..=8) {
            1 => format!("kill job{app}\n"),
            2 | 3 => format!("complete job{app} {}\n", dice.number(1..=8)),
            4 => format!("release job{app} {}\n", dice.number(1..=8)),
            _ => String::new(),
        };
    }
    text + &job(dice, apps + 1) + "settle\nshow\n"
}

/// The first job alone asks for more than there is; some others ask for little.
fn job(dice: &mut Dice, number: u32, nodes: &Nodes, leaves: &[String], sizes: &[&str]) -> String {
    let (user, queue) = (dice.pick(&USERS), dice.pick(leaves));
    let priority = dice.pick(&["", "", " priority=1", " priority=3"]);
    let mut text = format!("submit job{number} user={user} queue={queue}{priority}\n");
    if dice.one_in(4) {
        text +=
            &format!("ask job{number} {} {} priority=0\n", dice.number(1..=3), dice.pick(sizes));
    }
    let count = if number > 1 && dice.one_in(4) {
        dice.number(1..=10)
    } else {
        nodes.memory_mb() / 1024 + 10
    };
    text + &format!("ask job{number} {count} {}\n", dice.pick(sizes))
}
