//! Keys and their text, merged from the files in Hadoop's order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::defaults::{self, current_name};
use crate::files::Files;
use crate::problem::{Errors, Origin, Problem};
use crate::properties::{self, Content, Entry};
use crate::variables::{self, ExpansionError};

const CAPACITY_FILE: &str = "capacity-scheduler.xml";
const FILES: [&str; 4] = [
    "core-site.xml",
    "yarn-site.xml",
    "resource-types.xml",
    CAPACITY_FILE,
];

/// Every key that is set, as Hadoop's `Configuration` would hold it.
#[derive(Clone, Debug, Default)]
pub struct Configuration {
    properties: HashMap<String, Property>,
    /// The keys that are final, and where they were made so.
    finals: HashMap<String, Origin>,
    capacity_file: Option<PathBuf>,
}

/// A key's value, before `${}` is expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub value: String,
    pub origin: Origin,
}

impl Configuration {
    /// Reads the files without judging their values. Returns the notices on their form as well.
    pub fn load(
        conf_dir: Option<&Path>,
        overrides: &[(String, String)],
    ) -> Result<(Self, Vec<Problem>), Errors> {
        let mut configuration = Self::default();
        for (key, value) in defaults::BUILT_IN {
            configuration.set(key, value, Origin::Default);
        }
        let mut notices = Vec::new();
        match conf_dir {
            Some(directory) => configuration.add_directory(directory, &mut notices)?,
            None => configuration.set(defaults::HOSTNAME, "127.0.0.1", Origin::Default),
        }
        for (key, value) in overrides {
            configuration.set(key.trim(), value, Origin::Override);
        }
        Ok((configuration, notices))
    }

    /// The value of `key`, with `${}` expanded.
    pub fn get(&self, key: &str) -> Result<Option<String>, ExpansionError> {
        let property = self.property(key);
        property
            .map(|property| variables::expand(&property.value, self))
            .transpose()
    }

    /// The value of `key` as it is written, and where.
    pub fn property(&self, key: &str) -> Option<&Property> {
        self.properties.get(current_name(key))
    }

    /// All keys, in no order.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &Property)> {
        self.properties
            .iter()
            .map(|(key, property)| (key.as_str(), property))
    }

    /// Like [`Self::property`], with a key that lives as long as the configuration.
    pub(crate) fn entry(&self, key: &str) -> Option<(&str, &Property)> {
        self.properties
            .get_key_value(key)
            .map(|(key, property)| (key.as_str(), property))
    }

    pub(crate) fn capacity_file(&self) -> Option<&Path> {
        self.capacity_file.as_deref()
    }

    fn set(&mut self, key: &str, value: &str, origin: Origin) {
        let property = Property {
            value: value.to_owned(),
            origin,
        };
        self.properties
            .insert(current_name(key).to_owned(), property);
    }

    fn add_directory(
        &mut self,
        directory: &Path,
        notices: &mut Vec<Problem>,
    ) -> Result<(), Errors> {
        if let Err(error) = directory.read_dir() {
            let message = format!("the configuration directory cannot be read: {error}");
            return Err(Errors(vec![Problem::new(Origin::file(directory), message)]));
        }
        let (files, mut errors) = (Files::default(), Vec::new());
        // A link to nowhere is a file that cannot be read, not one that was left out.
        let present = FILES.map(|name| {
            directory
                .join(name)
                .symlink_metadata()
                .is_ok()
                .then_some(name)
        });
        for name in present.into_iter().flatten() {
            let (path, mut content) = (directory.join(name), Content::default());
            errors.extend(properties::read(&files, directory, &path, &mut content).err());
            notices.append(&mut content.notices);
            if name == CAPACITY_FILE {
                self.capacity_file = Some(path);
                content
                    .entries
                    .retain(|entry| self.suits_capacity_file(entry, notices));
            }
            content
                .entries
                .into_iter()
                .for_each(|entry| self.add(entry, notices));
        }
        if present.iter().all(Option::is_none) {
            let message = format!("holds none of {}; the defaults apply", FILES.join(", "));
            notices.push(Problem::new(Origin::file(directory), message));
        }
        Errors::check(errors)
    }

    /// Only the scheduler sees its file: it can set the scheduler's keys and new variables.
    fn suits_capacity_file(&self, entry: &Entry, notices: &mut Vec<Problem>) -> bool {
        let key = current_name(&entry.key);
        if key.starts_with("yarn.scheduler.capacity.")
            || key.starts_with("yarn.scheduler.queue-placement-rules")
        {
            return true;
        }
        let site_prefixes = ["yarn.", "hadoop.", "ipc.", "net.", "ryarn."];
        let is_site_key = site_prefixes.iter().any(|prefix| key.starts_with(prefix))
            || self
                .property(key)
                .is_some_and(|set| Some(&set.value) != entry.value.as_ref());
        if is_site_key {
            let notice = Problem::new(
                entry.origin.clone(),
                "ignored in this file: set it in yarn-site.xml",
            );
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
