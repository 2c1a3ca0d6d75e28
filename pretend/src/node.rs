//! A NodeManager's books, kept as Hadoop's keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_cluster::*;

/// The diagnostics of every end that a node reports.
pub const NODES_WORDS: &str = "it ended on its node";

/// What a node runs, and what it has to report. When it calls, and when its containers end, is up
/// to its driver, which keeps a `Note` with each container.
pub struct NodeManager<Note> {
    pub address: Arc<NodeAddress>,
    pub is_healthy: bool,
    /// That of the last reply; `None` while it has to register.
    pub response_id: Option<i32>,
    rack: Arc<str>,
    capability: Resource,
    /// The ids of its container key and its NM key.
    key_ids: [Option<i32>; 2],
    applications: BTreeSet<ApplicationId>,
    running: BTreeMap<ContainerId, (Box<Grant>, Note)>,
    /// Their exit statuses, until it may forget them.
    completed: BTreeMap<ContainerId, i32>,
    /// Those of them that no answered heartbeat has carried.
    unreported: BTreeSet<ContainerId>,
}

impl<Note> NodeManager<Note> {
    /// A healthy node that has yet to register.
    pub fn new(host: &str, rack: &str, capability: Resource) -> Self {
        let id = NodeId { host: host.into(), port: 8041 };
        let address = NodeAddress {
            address: id.to_string(),
            http_address: format!("{host}:8042"),
            token_service: id.to_string(),
            id,
        };
        Self {
            address: address.into(),
            is_healthy: true,
            response_id: None,
            rack: rack.into(),
            capability,
            key_ids: [None; 2],
            applications: BTreeSet::new(),
            running: BTreeMap::new(),
            completed: BTreeMap::new(),
            unreported: BTreeSet::new(),
        }
    }

    /// Its next call: a heartbeat, if it is registered.
    pub fn request(&self) -> Request {
        match self.response_id {
            Some(response_id) => self.heartbeat(response_id).into(),
            None => self.registration().into(),
        }
    }

    /// Takes the answer to a registration.
    pub fn admitted(&mut self, container_key: MasterKey, nm_key: MasterKey) {
        self.response_id = Some(0);
        self.key_ids = [container_key, nm_key].map(|key| Some(key.id));
    }

    /// Takes the answer to a heartbeat, but for its orders. `was_carried` says which ends that
    /// heartbeat had in it.
    pub fn answered(
        &mut self,
        reply: &NodeInstructions,
        was_carried: impl Fn(&ContainerId) -> bool,
    ) {
        self.response_id = Some(reply.response_id);
        for (id, key) in self.key_ids.iter_mut().zip([reply.container_key, reply.nm_key]) {
            *id = key.map(|key| key.id).or(*id);
        }
        self.unreported.retain(|id| !was_carried(id));
    }

    /// Starts a container.
    pub fn start(&mut self, grant: Grant, note: Note) {
        self.applications.insert(grant.id.application());
        self.running.insert(grant.id, (Box::new(grant), note));
    }

    /// Takes a container's new version. False if it has ended, or has a later one.
    pub fn update(&mut self, grant: &Grant) -> bool {
        let older = self.running.get_mut(&grant.id).filter(|(it, _)| it.version < grant.version);
        older.map(|(older, _)| (**older).clone_from(grant)).is_some()
    }

    /// Ends a container, if it runs.
    pub fn end(&mut self, id: ContainerId, exit_status: i32) -> Option<(Box<Grant>, Note)> {
        let ended = self.running.remove(&id)?;
        self.completed.insert(id, exit_status);
        self.unreported.insert(id);
        Some(ended)
    }

    /// The running containers, in the order of their ids.
    pub fn running(&self) -> impl Iterator<Item = (ContainerId, &Note)> {
        self.running.iter().map(|(&id, (_, note))| (id, note))
    }

    /// The running containers that `orders` end. The driver does that, and then calls
    /// [`Self::forget`].
    pub fn doomed(&self, orders: &Orders) -> Vec<ContainerId> {
        let is_doomed = |id: &ContainerId| {
            orders.kill_containers.contains(id)
                || orders.finish_applications.contains(&id.application())
        };
        self.running.keys().copied().filter(is_doomed).collect()
    }

    /// Forgets the ends and the applications that `orders` say it may.
    pub fn forget(&mut self, orders: &Orders) {
        let is_kept = |id: &ContainerId| {
            !orders.forget_containers.contains(id)
                && !orders.finish_applications.contains(&id.application())
        };
        self.completed.retain(|id, _| is_kept(id));
        self.unreported.retain(is_kept);
        for id in &orders.finish_applications {
            self.applications.remove(id);
        }
    }

    /// Forgets all ends and applications, as a node that stops does.
    pub fn forget_all(&mut self) {
        self.completed.clear();
        self.unreported.clear();
        self.applications.clear();
    }

    fn registration(&self) -> RegisterNode {
        let running = self.running.values().map(|(grant, _)| {
            let Grant { id, size, key, created_ms, version, execution_type, .. } = **grant;
            let tags = grant.tags.clone();
            RunningContainer { id, size, key, created_ms, version, execution_type, tags }
        });
        RegisterNode {
            address: Arc::clone(&self.address),
            rack: Arc::clone(&self.rack),
            capability: self.capability.into(),
            health: self.health(),
            applications: self.applications.iter().copied().collect(),
            running: running.collect(),
            about: Default::default(),
            completed: self.completions(self.completed.keys()),
            log_reports: Vec::new(),
        }
    }

    fn heartbeat(&self, response_id: i32) -> Heartbeat {
        Heartbeat {
            node: self.address.id.clone(),
            response_id,
            health: self.health(),
            running: RunningSet::new(self.running.keys().copied().collect()),
            completed: self.completions(self.unreported.iter()),
            node_utilization: None,
            containers_utilization: None,
            container_news: None,
            container_key_id: self.key_ids[0],
            nm_key_id: self.key_ids[1],
            traits: None,
            log_reports: Vec::new(),
        }
    }

    fn completions<'a>(&self, ids: impl Iterator<Item = &'a ContainerId>) -> Vec<Completion> {
        let completion = |&id| Completion {
            id,
            exit_status: self.completed[&id],
            diagnostics: NODES_WORDS.into(),
        };
        ids.map(completion).collect()
    }

    fn health(&self) -> Health {
        Health { is_healthy: self.is_healthy, report: String::new(), checked_ms: 0 }
    }
}
