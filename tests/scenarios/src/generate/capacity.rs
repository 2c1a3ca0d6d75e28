//! Random Capacity Scheduler configurations.

use std::fmt::Display;

use super::work::Nodes;
use super::{Dice, Setup, USERS};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Percent,
    Weight,
    Absolute,
}

struct Tree<'a> {
    dice: &'a mut Dice,
    mode: Mode,
    setup: Setup,
}

pub fn setup(dice: &mut Dice, nodes: &Nodes) -> Setup {
    let mode =
        dice.pick(&[Mode::Percent, Mode::Percent, Mode::Percent, Mode::Weight, Mode::Absolute]);
    let mut tree = Tree { dice, mode, setup: Setup { text: String::new(), leaves: Vec::new() } };
    tree.sometimes(
        2,
        "resource-calculator",
        &["org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"],
    );
    tree.sometimes(1, "maximum-am-resource-percent", &["1", "1", "0.5"]);
    tree.sometimes(3, "per-node-heartbeat.maximum-offswitch-assignments", &[2, 4, 100]);
    tree.sometimes(8, "reservations-continue-look-all-nodes", &[false]);
    tree.sometimes(2, "yarn.cluster.max-application-priority", &[5]);
    tree.parent("root", nodes.memory_mb(), nodes.vcores());
    tree.setup
}

impl Tree<'_> {
    fn parent(&mut self, path: &str, memory_mb: u32, vcores: u32) {
        let names = self.dice.children(path);
        self.set(&format!("{path}.queues"), names.join(","));
        self.sometimes(5, &format!("{path}.ordering-policy"), &["priority-utilization"]);
        for (name, percent) in names.iter().zip(self.unequal_percentages(names.len())) {
            let child = format!("{path}.{name}");
            let (memory_mb, vcores) = (memory_mb * percent / 100, vcores * percent / 100);
            let capacity = match self.mode {
                Mode::Percent => percent.to_string(),
                Mode::Weight => format!("{percent}w"),
                Mode::Absolute => format!("[memory={memory_mb},vcores={vcores}]"),
            };
            self.set(&format!("{child}.capacity"), capacity);
            if self.mode != Mode::Absolute && self.dice.one_in(3) {
                let maximum = self.dice.number(percent.max(30)..=100);
                self.set(&format!("{child}.maximum-capacity"), maximum);
            }
            self.sometimes(4, &format!("{child}.priority"), &[1, 2]);
            if self.dice.is_parent(&child) {
                self.parent(&child, memory_mb, vcores);
            } else {
                self.leaf(child);
            }
        }
    }

    fn leaf(&mut self, path: String) {
        self.sometimes(
            1,
            &format!("{path}.user-limit-factor"),
            &["1", "1.5", "2", "4", "10", "-1"],
        );
        self.sometimes(3, &format!("{path}.ordering-policy"), &["fair"]);
        if self.dice.one_in(2) {
            self.sometimes(1, &format!("{path}.minimum-user-limit-percent"), &[20, 25, 34, 50]);
            let user = self.dice.pick(&USERS);
            self.sometimes(3, &format!("{path}.user-settings.{user}.weight"), &["0.5", "1.5", "2"]);
        }
        if self.mode == Mode::Absolute {
            // Otherwise such a queue takes no application until there is a node.
            self.set(&format!("{path}.maximum-applications"), 1000);
        }
        self.setup.leaves.push(path);
    }

    /// They add up to 100, and no two are equal, since stock breaks ties by capacity.
    fn unequal_percentages(&mut self, count: usize) -> Vec<u32> {
        loop {
            let mut parts: Vec<u32> = (1..count).map(|_| self.dice.number(10..=80)).collect();
            parts.push(100_u32.saturating_sub(parts.iter().sum()));
            if parts[count - 1] >= 10 && (1..count).all(|at| !parts[..at].contains(&parts[at])) {
                return parts;
            }
        }
    }

    fn sometimes(&mut self, one_in: u32, key: &str, values: &[impl Display + Clone]) {
        if self.dice.one_in(one_in) {
            let value = self.dice.pick(values);
            self.set(key, value);
        }
    }

    fn set(&mut self, key: &str, value: impl Display) {
        self.setup.text += &format!("{key} = {value}\n");
    }
}
