//! Keys and their text, merged from the files in Hadoop's order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::defaults::{self, current_name};
use crate::files::Files;
use crate::problem::{Origin, Problem};
use crate::properties::{self, Content, Entry};
use crate::variables::{self, ExpansionError};
use crate::{QueueProperties, SchedulerKind, read};

const CAPACITY_FILE: &str = "capacity-scheduler.xml";
/// What messages call the stored queues.
const STORED_QUEUES: &str = "scheduler-conf";
pub(crate) const CAPACITY_PREFIX: &str = "yarn.scheduler.capacity.";
const POLICY_FILE: &str = "hadoop-policy.xml";
const HDFS_FILE: &str = "hdfs-site.xml";
const NODE_SIZES_FILE: &str = "dynamic-resources.xml";
const SITE_FILES: [&str; 3] = ["core-site.xml", "yarn-site.xml", "resource-types.xml"];

/// Every key that is set, as Hadoop's `Configuration` would hold it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configuration {
    properties: HashMap<String, Property>,
    /// The keys that are final, and where they were made so.
    finals: HashMap<String, Origin>,
    directory: Option<PathBuf>,
    capacity_file: Option<PathBuf>,
    /// The keys of that file that are not the scheduler's own.
    queue_variables: HashSet<String>,
}

/// What is wrong with the files' form.
#[derive(Default)]
pub(crate) struct Faults {
    pub errors: Vec<Problem>,
    pub notices: Vec<Problem>,
    /// Whether `capacity-scheduler.xml` could be read only in part.
    pub capacity_file_is_cut: bool,
}

/// A key's value, before `${}` is expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub value: String,
    pub origin: Origin,
}

impl Configuration {
    /// Reads the files without judging their values. A faulty one counts up to its fault.
    /// `queues` replace the Capacity Scheduler's file, and its keys wherever they are set.
    pub(crate) fn load(
        conf_dir: Option<&Path>,
        overrides: &[(String, String)],
        queues: Option<&QueueProperties>,
    ) -> (Self, Faults) {
        let (mut configuration, mut faults) = (Self::default(), Faults::default());
        for (key, value) in defaults::BUILT_IN {
            configuration.set(key, value, Origin::Default);
        }
        match conf_dir {
            Some(directory) => {
                configuration.add_directory(directory, overrides, queues.is_none(), &mut faults)
            }
            None => configuration.set(defaults::HOSTNAME, "127.0.0.1", Origin::Default),
        }
        let mut configuration = configuration.with(overrides);
        queues.inspect(|queues| configuration.replace_queues(queues, &mut faults));
        (configuration, faults)
    }

    /// The same without `hadoop-policy.xml`, which few may read.
    pub(crate) fn load_scheduling(
        conf_dir: Option<&Path>,
        overrides: &[(String, String)],
    ) -> (Self, Faults) {
        const AUTHORIZATION: &str = "hadoop.security.authorization";
        let overrides = [overrides, &[(AUTHORIZATION.into(), "false".into())]].concat();
        let (mut configuration, faults) = Self::load(conf_dir, &overrides, None);
        configuration.properties.remove(AUTHORIZATION);
        (configuration, faults)
    }

    /// The Capacity Scheduler's keys and the variables of its file, as they are written.
    pub(crate) fn queue_properties(&self) -> QueueProperties {
        let own = self.properties().filter(|(key, property)| {
            property.origin != Origin::Default
                && (is_capacity_key(key) || self.queue_variables.contains(*key))
        });
        own.map(|(key, property)| (key.to_owned(), property.value.clone())).collect()
    }

    /// A copy with `hdfs-site.xml` laid over the other files, and the errors in that file.
    pub(crate) fn with_hdfs_site(&self) -> (Self, Vec<Problem>) {
        let (mut copy, mut faults) = (self.clone(), Faults::default());
        let has_file = |directory: &&Path| directory.join(HDFS_FILE).symlink_metadata().is_ok();
        if let Some(directory) = self.directory().filter(has_file) {
            copy.add_file(&Files::default(), directory, HDFS_FILE, &mut faults);
            let overrides = self.properties().filter(|(_, it)| it.origin == Origin::Override);
            overrides.for_each(|(key, it)| copy.set(key, &it.value, Origin::Override));
        }
        (copy, faults.errors)
    }

    /// The value of `key`, with `${}` expanded.
    pub fn get(&self, key: &str) -> Result<Option<String>, ExpansionError> {
        let property = self.property(key);
        property.map(|property| variables::expand(&property.value, self)).transpose()
    }

    /// The value of `key` as it is written, and where.
    pub fn property(&self, key: &str) -> Option<&Property> {
        self.properties.get(current_name(key))
    }

    /// All keys, in no order.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &Property)> {
        self.properties.iter().map(|(key, property)| (key.as_str(), property))
    }

    /// The same without the keys of `capacity-scheduler.xml`.
    pub fn site_properties(&self) -> impl Iterator<Item = (&str, &Property)> {
        self.properties().filter(|(_, property)| {
            !matches!(&property.origin, Origin::File { path, .. } if Some(&**path) == self.capacity_file())
        })
    }

    /// Whether a file has made `key` final.
    pub fn is_final(&self, key: &str) -> bool {
        self.finals.contains_key(key)
    }

    /// Like [`Self::property`], with a key that lives as long as the configuration.
    pub(crate) fn entry(&self, key: &str) -> Option<(&str, &Property)> {
        self.properties.get_key_value(key).map(|(key, property)| (key.as_str(), property))
    }

    pub(crate) fn capacity_file(&self) -> Option<&Path> {
        self.capacity_file.as_deref()
    }

    pub(crate) fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    pub(crate) fn set(&mut self, key: &str, value: &str, origin: Origin) {
        let property = Property { value: value.to_owned(), origin };
        self.properties.insert(current_name(key).to_owned(), property);
    }

    /// These keys, and beneath them those of the file `name`, if the directory has it. They are
    /// kept apart from the site's, because such a file holds passwords.
    pub(crate) fn above(&self, name: &str, faults: &mut Faults) -> Self {
        let mut merged = Self::default();
        let directory = self.directory().filter(|it| it.join(name).symlink_metadata().is_ok());
        directory.inspect(|directory| merged.add_file(&Files::default(), directory, name, faults));
        let own = self.properties.iter().filter(|(key, _)| !merged.finals.contains_key(*key));
        merged.properties.extend(own.map(|(key, property)| (key.clone(), property.clone())));
        merged
    }

    fn with(mut self, overrides: &[(String, String)]) -> Self {
        for (key, value) in overrides {
            self.set(key.trim(), value, Origin::Override);
        }
        self
    }

    fn add_directory(
        &mut self,
        directory: &Path,
        overrides: &[(String, String)],
        with_queues: bool,
        faults: &mut Faults,
    ) {
        if let Err(error) = directory.read_dir() {
            let message = format!("the configuration directory cannot be read: {error}");
            return faults.errors.push(Problem::new(Origin::file(directory), message));
        }
        self.directory = Some(directory.to_owned());
        let files = Files::default();
        // A link to nowhere is a file that cannot be read, not one that was left out.
        let is_present = |name: &&str| directory.join(name).symlink_metadata().is_ok();
        for name in SITE_FILES.into_iter().filter(is_present) {
            self.add_file(&files, directory, name, faults);
        }
        let site = self.clone().with(overrides);
        let kind = read::chosen_kind(&site).filter(|_| with_queues);
        let policy_file = read::is_authorizing(&site).then_some(POLICY_FILE);
        for name in policy_file.into_iter().chain([NODE_SIZES_FILE]).filter(is_present) {
            self.add_file(&files, directory, name, faults);
        }
        if kind == Some(SchedulerKind::Capacity) && is_present(&CAPACITY_FILE) {
            let earlier = faults.errors.len();
            self.capacity_file = Some(directory.join(CAPACITY_FILE));
            self.add_file(&files, directory, CAPACITY_FILE, faults);
            faults.capacity_file_is_cut = faults.errors.len() > earlier;
        } else if kind == Some(SchedulerKind::Capacity) && !SITE_FILES.iter().any(is_present) {
            let message = format!(
                "holds none of {}, {CAPACITY_FILE}; the defaults apply",
                SITE_FILES.join(", ")
            );
            faults.notices.push(Problem::new(Origin::file(directory), message));
        }
    }

    fn add_file(&mut self, files: &Files, directory: &Path, name: &str, faults: &mut Faults) {
        let mut content = Content::default();
        let fault = properties::read(files, directory, &directory.join(name), &mut content).err();
        faults.errors.extend(fault);
        faults.notices.append(&mut content.notices);
        content.entries.retain(|entry| match name {
            CAPACITY_FILE => self.suits_capacity_file(entry, &mut faults.notices),
            POLICY_FILE => self.suits_side_file(entry, "security.", &mut faults.notices),
            NODE_SIZES_FILE => {
                self.suits_side_file(entry, "yarn.resource.dynamic.", &mut faults.notices)
            }
            _ => true,
        });
        for entry in content.entries {
            if name == CAPACITY_FILE && !is_capacity_key(&entry.key) {
                self.queue_variables.insert(current_name(&entry.key).to_owned());
            }
            self.add(entry, &mut faults.notices);
        }
    }

    fn replace_queues(&mut self, queues: &QueueProperties, faults: &mut Faults) {
        self.properties.retain(|key, it| it.origin == Origin::Default || !is_capacity_key(key));
        let origin = Origin::file(Path::new(STORED_QUEUES));
        self.capacity_file = Some(STORED_QUEUES.into());
        for (key, value) in queues {
            let (key, value) = (key.clone(), Some(value.clone()));
            let entry = Entry { key, value, is_final: false, origin: origin.clone() };
            if self.suits_capacity_file(&entry, &mut faults.notices) {
                self.set(&entry.key, &entry.value.unwrap_or_default(), entry.origin);
            }
        }
    }

    fn suits_capacity_file(&self, entry: &Entry, notices: &mut Vec<Problem>) -> bool {
        is_capacity_key(&entry.key) || self.suits_side_file(entry, CAPACITY_PREFIX, notices)
    }

    /// Only one part of Hadoop sees such a file: it can set that part's keys and new variables.
    fn suits_side_file(&self, entry: &Entry, prefix: &str, notices: &mut Vec<Problem>) -> bool {
        let key = current_name(&entry.key);
        if key.starts_with(prefix) {
            return true;
        }
        let is_site_key = has_site_prefix(key)
            || self.property(key).is_some_and(|set| Some(&set.value) != entry.value.as_ref());
        if is_site_key {
            let notice =
                Problem::new(entry.origin.clone(), "ignored in this file: set it in yarn-site.xml");
            notices.push(notice.with_key(key));
        }
        !is_site_key
    }

    fn add(&mut self, entry: Entry, notices: &mut Vec<Problem>) {
        let key = current_name(&entry.key);
        if let Some(locked_at) = self.finals.get(key) {
            let standing = self.property(key).map(|property| &property.value);
            if entry.value.is_some() && entry.value.as_ref() != standing {
                let notice =
                    Problem::new(entry.origin, format!("ignored: it is final at {locked_at}"));
                notices.push(notice.with_key(key));
            }
            return;
        }
        if entry.is_final {
            self.finals.insert(key.to_owned(), entry.origin.clone());
        }
        if let Some(value) = &entry.value {
            self.set(key, value, entry.origin);
        }
    }
}

pub(crate) fn is_capacity_key(key: &str) -> bool {
    let key = current_name(key);
    key.starts_with(CAPACITY_PREFIX) || key.starts_with("yarn.scheduler.queue-placement-rules")
}

pub(crate) fn has_site_prefix(key: &str) -> bool {
    ["yarn.", "hadoop.", "ipc.", "net.", "ryarn."].iter().any(|prefix| key.starts_with(prefix))
}
