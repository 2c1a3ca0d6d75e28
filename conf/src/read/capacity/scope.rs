//! Where a queue's keys are: under its own path and, for a dynamic queue, under templates.

use std::collections::{BTreeMap, BTreeSet};

use super::PREFIX;
use crate::Configuration;
use crate::read::reader::Reader;

/// The key of a queue's setting.
pub(super) fn queue_key(path: &str, setting: &str) -> String {
    [PREFIX, path, ".", setting].concat()
}

/// The key from which a queue has a setting: its own, or that of the nearest queue above it.
pub(super) fn inherited_key(reader: &Reader<'_>, scope: &Scope<'_>, setting: &str) -> String {
    let above = std::iter::successors(Some(scope.path), |path| Some(path.rsplit_once('.')?.0));
    std::iter::once(scope.key(setting))
        .chain(above.map(|path| queue_key(path, setting)))
        .find(|key| reader.is_set(key))
        .unwrap_or_else(|| scope.key(setting))
}

/// The keys of one queue.
pub(super) struct Scope<'a> {
    pub configuration: &'a Configuration,
    pub path: &'a str,
    /// Paths of queues or templates. The first that has a setting gives it.
    pub sources: &'a [String],
}

impl Scope<'_> {
    pub fn key(&self, setting: &str) -> String {
        let mut keys = self.sources.iter().map(|source| queue_key(source, setting));
        let first = keys.next().unwrap_or_default();
        let is_set = |key: &String| self.configuration.entry(key).is_some();
        if self.sources.len() == 1 || is_set(&first) {
            return first;
        }
        keys.find(is_set).unwrap_or(first)
    }

    /// The names that `index` has for any of the sources.
    pub fn names<'i>(&self, index: &'i NameIndex) -> BTreeSet<&'i str> {
        let names = self.sources.iter().filter_map(|source| index.0.get(source));
        names.flatten().map(String::as_str).collect()
    }
}

/// Names that stand inside keys, by queue path. A search for each queue would be quadratic.
#[derive(Clone, Default, PartialEq)]
pub(super) struct NameIndex(BTreeMap<String, BTreeSet<String>>);

impl NameIndex {
    /// The users of `PATH.user-settings.USER.weight`.
    pub fn of_weighted_users(configuration: &Configuration) -> Self {
        Self::new(configuration, |key| key.strip_suffix(".weight")?.split_once(".user-settings."))
    }

    /// The labels of `PATH.accessible-node-labels.LABEL.SETTING`.
    pub fn of_labels(configuration: &Configuration) -> Self {
        Self::new(configuration, |key| {
            let (path, rest) = key.split_once(".accessible-node-labels.")?;
            Some((path, rest.split_once('.')?.0)).filter(|(_, label)| !label.is_empty())
        })
    }

    /// The names under any path.
    pub fn all(&self) -> BTreeSet<&str> {
        self.0.values().flatten().map(String::as_str).collect()
    }

    fn new(configuration: &Configuration, split: fn(&str) -> Option<(&str, &str)>) -> Self {
        let mut index = Self::default();
        for (key, _) in configuration.properties() {
            if let Some((path, name)) = key.strip_prefix(PREFIX).and_then(split) {
                index.0.entry(path.to_owned()).or_default().insert(name.to_owned());
            }
        }
        index
    }
}
