//! The same tree of queues under each policy.

use std::fmt::Write;

use ryarn_conf::Settings;

use crate::Load;

/// A queue, and how many leaves it has or is.
struct Queue {
    path: String,
    leaves: usize,
}

impl Queue {
    fn children(&self) -> impl Iterator<Item = Self> {
        let count = if self.leaves > 1 { self.leaves.min(10) } else { 0 };
        (0..count).map(move |child| Self {
            path: format!("{}.q{child}", self.path),
            leaves: (self.leaves + child) / count,
        })
    }

    fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    fn leaf_paths(&self) -> Vec<String> {
        match self.leaves {
            1 => vec![self.path.clone()],
            _ => self.children().flat_map(|child| child.leaf_paths()).collect(),
        }
    }

    fn capacity_keys(&self, set: &mut impl FnMut(&str, &str)) {
        let names: Vec<_> = self.children().map(|child| child.name().to_owned()).collect();
        set(&format!("{}.queues", self.path), &names.join(","));
        for child in self.children() {
            set(&format!("{}.capacity", child.path), &format!("{}w", child.leaves));
            if child.leaves > 1 {
                child.capacity_keys(set);
            }
        }
    }

    fn fair_elements(&self, file: &mut String) {
        for child in self.children() {
            let _ =
                write!(file, "<queue name='{}'><weight>{}</weight>", child.name(), child.leaves);
            child.fair_elements(file);
            *file += "</queue>";
        }
    }
}

pub fn leaves(load: &Load) -> Vec<String> {
    root(load).leaf_paths()
}

/// User limits are on under Capacity, and under both a heartbeat may fill its node.
pub fn settings(load: &Load) -> Settings {
    let (mut pairs, file) = (Vec::new(), tempfile::NamedTempFile::new().expect("a file"));
    if load.is_fair {
        let is_dominant = load.settings.iter().any(|setting| setting.contains("Dominant"));
        let mut text = format!(
            "<allocations><defaultQueueSchedulingPolicy>{}</defaultQueueSchedulingPolicy>\
             <defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>",
            if is_dominant { "drf" } else { "fair" }
        );
        root(load).fair_elements(&mut text);
        std::fs::write(&file, text + "</allocations>").expect("the file is written");
        let class = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
        pairs.push(("yarn.resourcemanager.scheduler.class".to_owned(), class.to_owned()));
        let path = file.path().display().to_string();
        let keys = [
            ("allocation.file", &*path),
            ("assignmultiple", "true"),
            ("dynamic.max.assign", "false"),
        ];
        pairs.extend(
            keys.map(|(key, value)| (format!("yarn.scheduler.fair.{key}"), value.to_owned())),
        );
    } else {
        let mut set = |key: &str, value: &str| {
            pairs.push((format!("yarn.scheduler.capacity.{key}"), value.to_owned()))
        };
        set("maximum-applications", "10000000");
        set("maximum-am-resource-percent", "1");
        set("minimum-user-limit-percent", "25");
        set("per-node-heartbeat.maximum-offswitch-assignments", "1000");
        root(load).capacity_keys(&mut set);
    }
    let overrides =
        load.settings.iter().map(|setting| setting.split_once('=').expect("-D takes KEY=VALUE"));
    pairs.extend(overrides.map(|(key, value)| (key.to_owned(), value.to_owned())));
    Settings::from_pairs(pairs).expect("the settings are valid")
}

fn root(load: &Load) -> Queue {
    Queue { path: "root".to_owned(), leaves: load.queues }
}
