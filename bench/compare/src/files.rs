//! The configuration of both sides: two levels of queues, and the stock one's fastest settings.

use ryarn_rig::{Conf, Properties};

use crate::args::{Args, Scheduler};

const LEAVES_PER_PARENT: usize = 10;
const CAPACITY: &str = "yarn.scheduler.capacity.";
const FAIR_CLASS: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

/// What a configuration is made from.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub args: &'a Args,
    pub scheduler: Scheduler,
    pub leaves: u32,
    pub preemption: bool,
}

/// The paths of the leaf queues.
pub fn leaves(count: u32) -> Vec<String> {
    let paths = |(parent, leaves): (String, Vec<String>)| {
        (leaves.into_iter()).map(move |leaf| format!("root.{parent}.{leaf}"))
    };
    tree(count).into_iter().flat_map(paths).collect()
}

impl Files<'_> {
    /// What is set besides the addresses and the queues.
    pub fn settings(&self) -> Vec<(String, String)> {
        let (prefix, fast, asynchronous, switch): (_, &[_], _, _) = match self.scheduler {
            Scheduler::Capacity => (
                CAPACITY,
                &[
                    ("per-node-heartbeat.maximum-offswitch-assignments", "1000"),
                    ("per-node-heartbeat.maximum-container-assignments", "-1"),
                    ("node-locality-delay", "0"),
                    ("rack-locality-additional-delay", "0"),
                    ("user-limit-factor", "-1"),
                ],
                "schedule-asynchronously.enable",
                "yarn.resourcemanager.scheduler.monitor.enable",
            ),
            Scheduler::Fair => (
                "yarn.scheduler.fair.",
                &[("assignmultiple", "true"), ("dynamic.max.assign", "false")],
                "continuous-scheduling-enabled",
                "yarn.scheduler.fair.preemption",
            ),
        };
        let asynchronous = self.args.stock_async.then_some((asynchronous, "true"));
        let pairs = fast.iter().copied().chain(asynchronous);
        let pairs = pairs.map(|(key, value)| (format!("{prefix}{key}"), value.to_owned()));
        let preemption = self.preemption.then(|| (switch.to_owned(), "true".to_owned()));
        pairs.chain(preemption).chain(self.args.overrides.iter().cloned()).collect()
    }

    pub fn write(&self, conf: &mut Conf) {
        conf.log_level("WARN");
        conf.capacity = Properties::default();
        match self.scheduler {
            Scheduler::Capacity => capacity_queues(conf, self.leaves),
            Scheduler::Fair => fair_queues(conf, self.leaves, self.preemption),
        }
        for (key, value) in self.settings() {
            match key.starts_with(CAPACITY) {
                true => conf.capacity.set(&key, value),
                false => conf.yarn.set(&key, value),
            };
        }
    }
}

/// Each parent with its leaves.
fn tree(leaves: u32) -> Vec<(String, Vec<String>)> {
    let leaves: Vec<_> = (0..leaves).map(|leaf| format!("q{leaf}")).collect();
    let family = |(parent, leaves): (_, &[_])| (format!("p{parent}"), leaves.to_vec());
    let families = leaves.chunks(LEAVES_PER_PARENT).enumerate();
    families.map(family).collect()
}

fn capacity_queues(conf: &mut Conf, leaf_count: u32) {
    let mut set = |key: String, value: String| {
        conf.capacity.set(&format!("{CAPACITY}root.{key}"), value);
    };
    let tree = tree(leaf_count);
    let parents: Vec<_> = tree.iter().map(|(parent, _)| parent.as_str()).collect();
    set("queues".to_owned(), parents.join(","));
    for (parent, leaves) in &tree {
        let percent = 100.0 * leaves.len() as f64 / f64::from(leaf_count);
        set(format!("{parent}.capacity"), percent.to_string());
        set(format!("{parent}.queues"), leaves.join(","));
        for leaf in leaves {
            let percent = 100.0 / leaves.len() as f64;
            set(format!("{parent}.{leaf}.capacity"), percent.to_string());
        }
    }
}

fn fair_queues(conf: &mut Conf, leaf_count: u32, preemption: bool) {
    let mut xml = String::from("<?xml version=\"1.0\"?>\n<allocations>\n");
    for (parent, leaves) in tree(leaf_count) {
        xml += &format!("  <queue name=\"{parent}\">\n");
        xml.extend((leaves.iter()).map(|leaf| format!("    <queue name=\"{leaf}\"/>\n")));
        xml += "  </queue>\n";
    }
    if preemption {
        // Without these, Fair's preemption would never look for a starved queue.
        xml += "  <defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>\n";
        conf.yarn.set("yarn.scheduler.fair.preemption.cluster-utilization-threshold", 0);
    }
    xml += "</allocations>\n";
    conf.files.insert("fair-scheduler.xml".to_owned(), xml);
    conf.yarn.set("yarn.resourcemanager.scheduler.class", FAIR_CLASS);
}
