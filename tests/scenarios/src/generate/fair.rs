//! Random Fair Scheduler configurations.

use super::work::Nodes;
use super::{Dice, Setup};

pub fn setup(dice: &mut Dice, nodes: &Nodes) -> Setup {
    let mut setup = Setup { text: String::new(), leaves: Vec::new() };
    setup.text += dice.pick(&[
        "",
        "",
        "assignmultiple = true\n",
        "assignmultiple = true\ndynamic.max.assign = false\nmax.assign = 3\n",
    ]);
    if dice.one_in(8) {
        setup.text += "sizebasedweight = true\n";
    }
    let policy = dice.pick(&["fair", "drf"]);
    setup.text += &format!(
        "<allocations>\n  <defaultQueueSchedulingPolicy>{policy}</defaultQueueSchedulingPolicy>\n"
    );
    if dice.one_in(6) {
        setup.text += "  <userMaxAppsDefault>2</userMaxAppsDefault>\n";
    }
    children(dice, nodes, "root", &mut setup);
    setup.text += "</allocations>\n";
    setup
}

fn children(dice: &mut Dice, nodes: &Nodes, parent: &str, setup: &mut Setup) {
    for name in dice.children(parent) {
        let path = format!("{parent}.{name}");
        let indent = "  ".repeat(path.matches('.').count());
        let is_parent = dice.is_parent(&path);
        setup.text += &format!("{indent}<queue name=\"{name}\">\n");
        for (tag, value) in elements(dice, nodes, is_parent) {
            setup.text += &format!("{indent}  <{tag}>{value}</{tag}>\n");
        }
        if is_parent {
            children(dice, nodes, &path, setup);
        } else {
            setup.leaves.push(path);
        }
        setup.text += &format!("{indent}</queue>\n");
    }
}

fn elements(dice: &mut Dice, nodes: &Nodes, is_parent: bool) -> Vec<(&'static str, String)> {
    let part = |percent: u32| {
        format!(
            "{} mb, {} vcores",
            nodes.memory_mb() * percent / 100,
            nodes.vcores() * percent / 100
        )
    };
    let mut elements =
        vec![("weight", dice.pick(&["0.5", "1", "1", "1.5", "2", "3", "5"]).to_owned())];
    if dice.one_in(4) {
        elements.push(("minResources", part(dice.number(10..=35))));
    }
    if dice.one_in(4) {
        let percent = dice.number(35..=80);
        elements.push((
            "maxResources",
            if dice.one_in(2) { part(percent) } else { format!("{percent}%") },
        ));
    }
    if dice.one_in(8) {
        elements.push(("maxRunningApps", dice.number(1..=2).to_string()));
    }
    if !is_parent && dice.one_in(4) {
        elements.push(("schedulingPolicy", dice.pick(&["fifo", "fair"]).to_owned()));
    }
    elements
}
