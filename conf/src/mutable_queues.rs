//! The Capacity Scheduler's keys as stored data, and the changes that `scheduler-conf` makes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::configuration::{CAPACITY_PREFIX, has_site_prefix, is_capacity_key};
use crate::text::quote;

/// Of all keys and values together.
const MOST_BYTES: usize = 64 << 20;
/// Each reads its parent's list of children.
const MOST_ADDED_AND_REMOVED: usize = 10_000;

/// What `capacity-scheduler.xml` would hold.
pub type QueueProperties = BTreeMap<String, String>;

/// `yarn.scheduler.configuration.*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MutableQueues {
    /// Whether changes are stored. If not, each activation starts from the files.
    pub is_durable: bool,
    /// With recovery off, the embedded store that keeps them, and nothing else.
    pub own_store: Option<PathBuf>,
    /// Whether a change takes the right to administer its queues, in place of `yarn.admin.acl`.
    pub by_queue_admins: bool,
    /// What the settings were read from.
    pub properties: Arc<QueueProperties>,
}

/// One change, whose parts are applied in this order. An empty value removes its key.
#[derive(Clone, Debug, Default)]
pub struct QueueChange {
    pub remove: Vec<String>,
    pub add: Vec<QueueEdit>,
    pub update: Vec<QueueEdit>,
    /// With whole keys.
    pub global: Vec<(String, String)>,
}

/// Settings of one queue, with keys such as `capacity`.
#[derive(Clone, Debug)]
pub struct QueueEdit {
    pub path: String,
    pub settings: Vec<(String, String)>,
}

impl QueueChange {
    /// The paths of the queues that it names.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.remove.iter().chain(self.add.iter().chain(&self.update).map(|edit| &edit.path))
    }

    /// The keys after the change. Whether they make sense together is not judged here.
    pub fn apply(&self, mut keys: QueueProperties) -> Result<QueueProperties, String> {
        if self.remove.len() + self.add.len() > MOST_ADDED_AND_REMOVED {
            return Err(format!("one change can add and remove {MOST_ADDED_AND_REMOVED} queues"));
        }
        if let Some(path) = self.paths().find(|path| !is_path(path)) {
            return Err(format!("{} is not a queue's whole path, such as root.a", quote(path)));
        }
        // An error or a report would show the variable's value, be it a password.
        let edits = self.add.iter().chain(&self.update).flat_map(|edit| &edit.settings);
        if let Some((key, _)) = edits.chain(&self.global).find(|(_, value)| value.contains("${")) {
            return Err(format!("the value of {} names a variable; only a file can", quote(key)));
        }
        for path in &self.remove {
            remove_queue(&mut keys, path)?;
        }
        for edit in &self.add {
            add_queue(&mut keys, &edit.path)?;
        }
        for QueueEdit { path, settings } in self.add.iter().chain(&self.update) {
            settings.iter().for_each(|(name, value)| set(&mut keys, key_of(path, name), value));
        }
        for (key, value) in &self.global {
            if has_site_prefix(key.trim()) && !is_capacity_key(key.trim()) {
                return Err(format!("{} can be set only in yarn-site.xml", quote(key)));
            }
            set(&mut keys, key.trim().to_owned(), value);
        }
        if keys.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MOST_BYTES {
            return Err(format!("the configuration can have {} MiB", MOST_BYTES >> 20));
        }
        Ok(keys)
    }
}

fn add_queue(keys: &mut QueueProperties, path: &str) -> Result<(), String> {
    let (parent, name) = path.rsplit_once('.').ok_or("root cannot be added")?;
    let mut names = children(keys, parent);
    if names.iter().any(|other| other == name) {
        return Err(format!("the queue {} exists already", quote(path)));
    }
    names.push(name.to_owned());
    set_children(keys, parent, &names);
    Ok(())
}

fn remove_queue(keys: &mut QueueProperties, path: &str) -> Result<(), String> {
    let (parent, name) = path.rsplit_once('.').ok_or("root cannot be removed")?;
    let mut names = children(keys, parent);
    let index = names.iter().position(|other| other == name);
    names.remove(index.ok_or_else(|| format!("there is no queue {}", quote(path)))?);
    set_children(keys, parent, &names);
    let prefix = key_of(path, "");
    let own = keys.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
    for key in own.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
        keys.remove(&key);
    }
    Ok(())
}

fn children(keys: &QueueProperties, parent: &str) -> Vec<String> {
    let list = keys.get(&key_of(parent, "queues")).map_or("", String::as_str);
    let names = list.split([',', '\n']).map(str::trim);
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn set_children(keys: &mut QueueProperties, parent: &str, names: &[String]) {
    // A leaf and a parent have different ordering policies.
    if names.is_empty() || children(keys, parent).is_empty() {
        keys.remove(&key_of(parent, "ordering-policy"));
    }
    set(keys, key_of(parent, "queues"), &names.join(","));
}

fn set(keys: &mut QueueProperties, key: String, value: &str) {
    match value {
        "" => keys.remove(&key),
        _ => keys.insert(key, value.to_owned()),
    };
}

fn key_of(path: &str, name: &str) -> String {
    format!("{CAPACITY_PREFIX}{path}.{}", name.trim())
}

/// A name that is not one item of a list would name other queues too.
fn is_path(path: &str) -> bool {
    let is_name =
        |name: &str| !name.is_empty() && name == name.trim() && !name.contains([',', '\n']);
    path.split('.').next() == Some("root") && path.split('.').all(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &str) -> QueueProperties {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (key_of("root", name), value.to_owned())).collect()
    }

    fn edit(path: &str, name: &str, value: &str) -> Vec<QueueEdit> {
        vec![QueueEdit { path: path.into(), settings: vec![(name.into(), value.into())] }]
    }

    #[test]
    fn a_removal_takes_the_subtree_and_no_sibling_with_a_like_name() {
        let before = keys("queues=a,ab a.queues=x a.x.capacity=100 ab.capacity=5 ab.state=RUNNING");
        let change = QueueChange {
            remove: vec!["root.a".into()],
            add: edit("root.c", "capacity", "95"),
            update: edit("root.ab", "state", ""),
            global: Vec::new(),
        };
        assert_eq!(change.apply(before), Ok(keys("queues=ab,c ab.capacity=5 c.capacity=95")));
    }

    #[test]
    fn impossible_changes_are_refused() {
        let none = QueueChange::default;
        for change in [
            QueueChange { remove: vec!["root".into()], ..none() },
            QueueChange { remove: vec!["root.b".into()], ..none() },
            QueueChange { add: edit("root.a", "capacity", "1"), ..none() },
            QueueChange { add: edit("root.b,c", "capacity", "1"), ..none() },
            QueueChange { update: edit("a", "capacity", "1"), ..none() },
            QueueChange { global: vec![("yarn.admin.acl".into(), "*".into())], ..none() },
        ] {
            assert!(change.apply(keys("queues=a")).is_err(), "{change:?}");
        }
    }
}
