//! Where each record is in ZooKeeper.

use std::collections::{BTreeSet, HashMap};

use ryarn_conf::ZooKeeperStoreSettings;

use crate::Key;

pub const APPLICATION_PREFIX: &str = "application_";
pub const ATTEMPT_PREFIX: &str = "appattempt_";
pub const MAX_SPLIT_INDEX: usize = 4;

/// The paths of one store.
#[derive(Clone, Debug)]
pub struct Layout {
    pub root: String,
    /// For new applications. Others stay where they are.
    pub split_index: usize,
    /// The same for delegation tokens.
    pub token_split_index: usize,
}

/// The applications' nodes that exist, by id. ZooKeeper has no "create or replace".
pub type Index = HashMap<String, Application>;

#[derive(Clone, Debug, Default)]
pub struct Application {
    pub split_index: usize,
    /// The names of its children.
    pub attempts: BTreeSet<String>,
}

impl Layout {
    pub fn new(settings: &ZooKeeperStoreSettings) -> Self {
        let root = format!("{}/ZKRMStateRoot", settings.parent_path);
        Self {
            root,
            split_index: settings.split_index,
            token_split_index: settings.token_split_index,
        }
    }

    pub fn node(&self, name: &str) -> String {
        format!("{}/{name}", self.root)
    }

    pub fn version(&self) -> String {
        self.node("RMVersionNode")
    }

    pub fn epoch(&self) -> String {
        self.node("EpochNode")
    }

    pub fn fencing_lock(&self) -> String {
        self.node("RM_ZK_FENCING_LOCK")
    }

    /// The root of what Hadoop has no record for. A new format needs a new number.
    pub fn own_root(&self) -> String {
        self.node("RyarnRoot/v1")
    }

    pub fn set_aside(&self) -> String {
        self.own_root() + "/SetAside"
    }

    /// It has a child for each plan, and each of those one for each reservation.
    pub fn plans(&self) -> String {
        self.node("ReservationSystemRoot")
    }

    /// The node of a reservation's plan, and its own.
    pub fn reservation(&self, plan: &str, id: &str) -> [String; 2] {
        let plan = format!("{}/{plan}", self.plans());
        [plan.clone(), format!("{plan}/{id}")]
    }

    /// The parent of the records of agreements.
    pub fn sla(&self) -> String {
        self.own_root() + "/Sla"
    }

    /// The node of a record that is not an application's.
    pub fn single(&self, key: &Key) -> String {
        match key {
            Key::AmRmKeys => self.node(&key.to_string()),
            Key::Sla(name) => format!("{}/{name}", self.sla()),
            _ => format!("{}/{key}", self.own_root()),
        }
    }

    /// The folders that we write into, each after its parent. Hadoop's others are left to it: some
    /// must have null data, which this client cannot write.
    pub fn dirs(&self) -> Vec<String> {
        let mut dirs = vec![self.applications(0), self.node("RMAppRoot/HIERARCHIES")];
        dirs.extend((1..=MAX_SPLIT_INDEX).map(|index| self.applications(index)));
        dirs.extend([self.plans(), self.node("RyarnRoot"), self.own_root(), self.set_aside()]);
        dirs.push(self.sla());
        dirs.extend(self.token_dirs());
        dirs.extend(Key::OWN.iter().map(|key| self.single(key)));
        dirs
    }

    pub fn applications(&self, split_index: usize) -> String {
        match split_index {
            0 => self.node("RMAppRoot"),
            index => self.node(&format!("RMAppRoot/HIERARCHIES/{index}")),
        }
    }

    pub fn application(&self, id: &str, split_index: usize) -> String {
        match self.split_parent(id, split_index) {
            Some(parent) => format!("{parent}/{}", &id[split_point(id, split_index)..]),
            None => format!("{}/{id}", self.applications(0)),
        }
    }

    /// The node that applications share whose ids differ only in their last characters.
    pub fn split_parent(&self, id: &str, split_index: usize) -> Option<String> {
        let stem = &id[..split_point(id, split_index)];
        (split_index > 0).then(|| format!("{}/{stem}", self.applications(split_index)))
    }
}

fn split_point(id: &str, split_index: usize) -> usize {
    id.floor_char_boundary(id.len().saturating_sub(split_index))
}
