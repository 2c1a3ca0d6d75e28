//! A scenario's configuration, and the files that it becomes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use ryarn_rig::Properties;

const SCHEDULERS: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler";
const CAPACITY_PREFIX: &str = "yarn.scheduler.capacity.";
const RESOURCE_TYPES: &str = "yarn.resource-types";

/// What every scenario starts from.
const DEFAULTS: [(&str, &str); 4] = [
    (
        "hadoop.user.group.static.mapping.overrides",
        "admin=admins;alice=eng,ops;bob=ops;carol=sales,eng;dave=guests;jo.doe=r.d",
    ),
    ("yarn.admin.acl", crate::ADMIN),
    // Otherwise the largest allocation changes ten seconds after the start.
    ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "0"),
    ("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.TableMapping"),
];

/// Which scheduler runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Capacity,
    Fair,
    Fifo,
}

/// Everything in a configuration directory but the addresses.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub(crate) policy: Policy,
    properties: BTreeMap<String, String>,
    /// The whole of capacity-scheduler.xml or fair-scheduler.xml.
    pub(crate) scheduler_file: Option<Vec<u8>>,
    /// A host and its rack on each line.
    pub(crate) topology: String,
}

impl Configuration {
    pub(crate) fn new(policy: Policy) -> Self {
        let class = match policy {
            Policy::Capacity => "capacity.CapacityScheduler",
            Policy::Fair => "fair.FairScheduler",
            Policy::Fifo => "fifo.FifoScheduler",
        };
        let mut properties =
            BTreeMap::from(DEFAULTS.map(|(key, value)| (key.to_owned(), value.to_owned())));
        properties.insert(
            "yarn.resourcemanager.scheduler.class".to_owned(),
            format!("{SCHEDULERS}.{class}"),
        );
        Self { policy, properties, scheduler_file: None, topology: String::new() }
    }

    /// Writes the files into `dir`, with `site` added to yarn-site.xml.
    pub fn write(&self, dir: &Path, site: &[(String, String)]) {
        let mut files: BTreeMap<_, Properties> =
            FILES.map(|(_, file)| (file, Properties::default())).into();
        let table =
            ("net.topology.table.file.name".to_owned(), dir.join("racks").display().to_string());
        let labels = (
            "yarn.node-labels.fs-store.root-dir".to_owned(),
            format!("file://{}", dir.join("labels").display()),
        );
        let paths = [table, labels];
        let added = paths.iter().chain(site).map(|(key, value)| (key, value));
        for (key, value) in self.properties.iter().chain(added) {
            files.entry(file_of(key)).or_default().set(key, value);
        }
        let write = |name: &str, content: &[u8]| {
            fs::write(dir.join(name), content).unwrap_or_else(|error| {
                panic!("cannot write {name} in {}: {error}", dir.display())
            });
        };
        for (name, properties) in files {
            write(name, properties.to_xml().as_bytes());
        }
        write("racks", self.topology.as_bytes());
        match (self.policy, self.scheduler_file.as_deref()) {
            (Policy::Fair, file) => write("fair-scheduler.xml", file.unwrap_or(b"<allocations/>")),
            (Policy::Capacity, Some(file)) => write("capacity-scheduler.xml", file),
            _ => {}
        }
    }

    /// The declaration of custom resource types, which Hadoop keeps for the life of a JVM.
    pub fn resource_types(&self) -> Vec<(String, String)> {
        let is_declaration = |key: &str| {
            key == RESOURCE_TYPES || key.starts_with(RESOURCE_TYPES) && key.ends_with(".units")
        };
        self.properties.clone().into_iter().filter(|(key, _)| is_declaration(key)).collect()
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) {
        self.properties.insert(self.full_key(key), value.to_owned());
    }

    /// Whether the key was set.
    pub(crate) fn unset(&mut self, key: &str) -> bool {
        self.properties.remove(&self.full_key(key)).is_some()
    }

    /// A short key is relative to the scheduler's prefix.
    fn full_key(&self, key: &str) -> String {
        let is_full = ["yarn.", "hadoop.", "net."].iter().any(|start| key.starts_with(start));
        match self.policy {
            Policy::Capacity if !is_full => format!("{CAPACITY_PREFIX}{key}"),
            Policy::Fair if !is_full => format!("yarn.scheduler.fair.{key}"),
            _ => key.to_owned(),
        }
    }
}

/// The file for the keys that start so. The first match counts.
const FILES: [(&str, &str); 4] = [
    (CAPACITY_PREFIX, "capacity-scheduler.xml"),
    (RESOURCE_TYPES, "resource-types.xml"),
    ("yarn.", "yarn-site.xml"),
    ("ryarn.", "yarn-site.xml"),
];

fn file_of(key: &str) -> &'static str {
    let file = FILES.iter().find(|(start, _)| key.starts_with(start));
    file.map_or("core-site.xml", |(_, file)| file)
}
