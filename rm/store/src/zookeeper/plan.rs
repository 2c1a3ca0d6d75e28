//! From writes to ZooKeeper's operations.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::layout::{Application, Index, Layout};
use super::tokens::TokenNodes;
use crate::{Key, Write};

#[derive(Debug, PartialEq)]
pub enum Operation<'a> {
    Create(String, Cow<'a, [u8]>),
    Set(String, Cow<'a, [u8]>),
    Delete(String),
}

/// Which nodes exist, once the operations planned so far are done.
#[derive(Debug, Default)]
pub struct Tree {
    applications: Index,
    /// The number of children of each node that split applications share.
    split_parents: HashMap<String, usize>,
    pub has_am_rm_keys: bool,
    /// Those of the plans and reservations that this commit writes to. They are read for each.
    pub reservation_nodes: BTreeSet<String>,
    pub token_nodes: TokenNodes,
    /// The names of the records of agreements.
    pub sla: BTreeSet<String>,
    /// The names of the parts of each of our own records.
    pub parts: BTreeMap<Key, Vec<String>>,
}

/// Plans one commit.
pub struct Planner<'a, 't> {
    pub layout: &'t Layout,
    pub tree: &'t mut Tree,
    pub max_record_bytes: usize,
    pub operations: Vec<Operation<'a>>,
}

impl Operation<'_> {
    /// What it adds to a request, apart from an ACL.
    pub fn bytes(&self) -> usize {
        32 + match self {
            Self::Create(path, value) | Self::Set(path, value) => path.len() + value.len(),
            Self::Delete(path) => path.len(),
        }
    }
}

impl Tree {
    pub fn set_application(&mut self, id: &str, application: Option<Application>) {
        match application {
            Some(application) => self.applications.insert(id.to_owned(), application),
            None => self.applications.remove(id),
        };
    }

    pub fn set_applications(&mut self, applications: Index) {
        self.applications = applications;
    }

    /// The shared node that a write to `id` touches.
    pub fn split_parent_of(&self, layout: &Layout, id: &str) -> Option<String> {
        let known = self.applications.get(id).map(|application| application.split_index);
        layout.split_parent(id, known.unwrap_or(layout.split_index))
    }

    pub fn knows_split_parent(&self, path: &str) -> bool {
        self.split_parents.contains_key(path)
    }

    /// `children` is `None` if it does not exist.
    pub fn set_split_parent(&mut self, path: String, children: Option<usize>) {
        match children {
            Some(children) => self.split_parents.insert(path, children),
            None => self.split_parents.remove(&path),
        };
    }

    pub fn forget_split_parents(&mut self) {
        self.split_parents.clear();
    }
}

impl<'a> Planner<'a, '_> {
    pub fn add(&mut self, write: &'a Write) {
        match write {
            Write::Put(Key::Reservation { plan, id }, value) => {
                let [plan, path] = self.layout.reservation(plan, id);
                if self.tree.reservation_nodes.insert(plan.clone()) {
                    self.put(plan, &[], false);
                }
                let exists = !self.tree.reservation_nodes.insert(path.clone());
                self.put(path, value, exists);
            }
            Write::Remove(Key::Reservation { plan, id }) => {
                let [_, path] = self.layout.reservation(plan, id);
                if self.tree.reservation_nodes.remove(&path) {
                    self.operations.push(Operation::Delete(path));
                }
            }
            Write::Put(Key::AmRmKeys, value) => {
                let exists = std::mem::replace(&mut self.tree.has_am_rm_keys, true);
                self.put(self.layout.single(&Key::AmRmKeys), value, exists);
            }
            Write::Remove(Key::AmRmKeys) => {
                if std::mem::take(&mut self.tree.has_am_rm_keys) {
                    self.operations.push(Operation::Delete(self.layout.single(&Key::AmRmKeys)));
                }
            }
            Write::Put(Key::Application { id, attempt: None }, value) => {
                self.put_application(id, value)
            }
            Write::Put(Key::Application { id, attempt: Some(name) }, value) => {
                // Without its application an attempt is of no use.
                if let Some(application) = self.tree.applications.get_mut(id) {
                    let path = self.layout.application(id, application.split_index);
                    let exists = !application.attempts.insert(name.clone());
                    self.put(format!("{path}/{name}"), value, exists);
                }
            }
            Write::Remove(Key::Application { id, attempt: None }) => self.remove_application(id),
            Write::Remove(Key::Application { id, attempt: Some(name) }) => {
                if let Some(application) = self.tree.applications.get_mut(id)
                    && application.attempts.remove(name)
                {
                    let path = self.layout.application(id, application.split_index);
                    self.operations.push(Operation::Delete(format!("{path}/{name}")));
                }
            }
            Write::Put(key @ Key::Sla(name), value) => {
                let exists = !self.tree.sla.insert(name.clone());
                self.put(self.layout.single(key), value, exists);
            }
            Write::Remove(key @ Key::Sla(name)) => {
                if self.tree.sla.remove(name) {
                    self.operations.push(Operation::Delete(self.layout.single(key)));
                }
            }
            Write::Put(key, _) | Write::Remove(key) if key.is_about_delegation() => {
                self.tree.token_nodes.plan(self.layout, write, &mut self.operations);
            }
            Write::Put(own, value) => self.put_own(own, value),
            Write::Remove(own) => self.put_own(own, &[]),
        }
    }

    fn put(&mut self, path: String, value: &'a [u8], exists: bool) {
        let operation = if exists { Operation::Set } else { Operation::Create };
        self.operations.push(operation(path, value.into()));
    }

    fn put_application(&mut self, id: &str, value: &'a [u8]) {
        if let Some(application) = self.tree.applications.get(id) {
            return self.put(self.layout.application(id, application.split_index), value, true);
        }
        let split_index = self.layout.split_index;
        if let Some(parent) = self.layout.split_parent(id, split_index) {
            if !self.tree.split_parents.contains_key(&parent) {
                self.put(parent.clone(), &[], false);
            }
            *self.tree.split_parents.entry(parent).or_default() += 1;
        }
        let application = Application { split_index, ..Default::default() };
        self.tree.applications.insert(id.to_owned(), application);
        self.put(self.layout.application(id, split_index), value, false);
    }

    fn remove_application(&mut self, id: &str) {
        let Some(application) = self.tree.applications.remove(id) else { return };
        let path = self.layout.application(id, application.split_index);
        let attempts = application.attempts.iter().map(|name| format!("{path}/{name}"));
        self.operations.extend(attempts.chain([path.clone()]).map(Operation::Delete));
        if let Some(parent) = self.layout.split_parent(id, application.split_index)
            && let Some(children) = self.tree.split_parents.get_mut(&parent)
        {
            *children = children.saturating_sub(1);
            if *children == 0 {
                self.tree.split_parents.remove(&parent);
                self.operations.push(Operation::Delete(parent));
            }
        }
    }

    /// The new parts are in place before the record's node names them, so a crash between two
    /// transactions leaves the old value whole.
    fn put_own(&mut self, key: &Key, value: &'a [u8]) {
        let path = self.layout.single(key);
        let mut names = Vec::new();
        for part in value.chunks(self.max_record_bytes) {
            let name = uuid::Uuid::new_v4().to_string();
            self.put(format!("{path}/{name}"), part, false);
            names.push(name);
        }
        self.operations.push(Operation::Set(path.clone(), names.join("\n").into_bytes().into()));
        let old = self.tree.parts.insert(key.clone(), names).unwrap_or_default();
        self.operations.extend(old.iter().map(|name| Operation::Delete(format!("{path}/{name}"))));
    }
}
