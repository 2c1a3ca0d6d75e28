//! Pretend NodeManagers. Their containers start and end only when a test says so.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

pub struct Node {
    pub id: NodeId,
    pub rack: &'static str,
    pub size: Resource,
    pub is_healthy: bool,
    pub response_id: i32,
    pub running: BTreeSet<ContainerId>,
    /// What it knows of those that are not of 1 GB, guaranteed and in their first version.
    pub versions: BTreeMap<ContainerId, Grant>,
    /// The increases are for the next heartbeat.
    pub news: ContainerNews,
    /// For the next heartbeat.
    pub completed: Vec<Completion>,
    /// For the next heartbeat.
    pub log_reports: Vec<(ApplicationId, LogStatus)>,
    pub container_key_id: Option<i32>,
    pub nm_key_id: Option<i32>,
    pub traits: Option<Box<NodeTraits>>,
}

impl Node {
    pub fn new(host: &str, gb: i64) -> Self {
        Self {
            id: NodeId { host: host.into(), port: 8041 },
            rack: "/r1",
            size: Resource::new(gb * 1024, 8),
            is_healthy: true,
            response_id: 0,
            running: BTreeSet::new(),
            versions: BTreeMap::new(),
            news: ContainerNews::default(),
            completed: Vec::new(),
            log_reports: Vec::new(),
            container_key_id: None,
            nm_key_id: None,
            traits: None,
        }
    }

    pub fn end(&mut self, id: ContainerId, exit_status: i32) {
        self.running.remove(&id);
        self.completed.push(Completion { id, exit_status, diagnostics: "it ended".into() });
    }

    pub fn registration(&self) -> RegisterNode {
        let ended = self.completed.iter().map(|end| &end.id);
        let applications: BTreeSet<_> =
            self.running.iter().chain(ended).map(|id| id.application()).collect();
        let container = |&id| {
            let known = self.versions.get(&id);
            RunningContainer {
                id,
                tags: None,
                size: known.map_or(anywhere(1).size, |it| it.size),
                key: anywhere(1).key,
                created_ms: START_MS,
                version: known.map_or(0, |it| it.version),
                execution_type: known.map_or(ExecutionType::Guaranteed, |it| it.execution_type),
            }
        };
        let address = NodeAddress {
            id: self.id.clone(),
            address: self.id.to_string(),
            http_address: format!("{}:8042", self.id.host),
            token_service: self.id.to_string(),
        };
        RegisterNode {
            address: address.into(),
            rack: self.rack.into(),
            capability: self.size.into(),
            health: self.health(),
            applications: applications.into_iter().collect(),
            running: self.running.iter().map(container).collect(),
            completed: self.completed.clone(),
            log_reports: Vec::new(),
            about: AboutNode { traits: self.traits.clone(), ..AboutNode::default() }.into(),
        }
    }

    pub fn heartbeat(&self) -> Heartbeat {
        Heartbeat {
            node: self.id.clone(),
            response_id: self.response_id,
            health: self.health(),
            running: RunningSet::new(self.running.iter().copied().collect()),
            completed: self.completed.clone(),
            node_utilization: None,
            containers_utilization: None,
            container_news: Some(self.news.clone().into()),
            container_key_id: self.container_key_id,
            nm_key_id: self.nm_key_id,
            log_reports: self.log_reports.clone(),
            traits: self.traits.clone(),
        }
    }

    fn health(&self) -> Health {
        Health {
            is_healthy: self.is_healthy,
            report: if self.is_healthy { "" } else { "bad disks" }.into(),
            checked_ms: 0,
        }
    }
}

impl World {
    pub fn join(&mut self, node: Node) {
        let host = node.id.host.clone();
        self.nodes.insert(host.clone(), node);
        self.register(&host);
    }

    pub fn node(&mut self, host: &str) -> &mut Node {
        self.nodes.get_mut(host).unwrap()
    }

    pub fn register(&mut self, host: &str) {
        self.try_register(host).unwrap();
    }

    pub fn try_register(&mut self, host: &str) -> Result<Option<Box<NodeNews>>, String> {
        let call = self.node(host).registration();
        let (container_key, nm_key, news) = match self.call_as(Caller::Node, call).unwrap() {
            NodeAdmission::Admitted { container_key, nm_key, news } => {
                (container_key, nm_key, news)
            }
            NodeAdmission::Refused { reason } => return Err(reason),
        };
        let node = self.node(host);
        node.completed.clear();
        node.response_id = 0;
        (node.container_key_id, node.nm_key_id) = (Some(container_key.id), Some(nm_key.id));
        Ok(news)
    }

    /// A heartbeat; `None` if the node is told to register again.
    pub fn try_beat(&mut self, host: &str) -> Option<NodeInstructions> {
        let call = self.node(host).heartbeat();
        let HeartbeatReply::Normal(reply) = self.call_as(Caller::Node, call).unwrap() else {
            return None;
        };
        let node = self.node(host);
        node.completed.clear();
        node.log_reports.clear();
        node.news.increased.clear();
        node.response_id = reply.response_id;
        node.container_key_id = reply.container_key.map(|key| key.id).or(node.container_key_id);
        node.nm_key_id = reply.nm_key.map(|key| key.id).or(node.nm_key_id);
        Some(reply)
    }

    pub fn beat(&mut self, host: &str) -> Orders {
        let reply = self.try_beat(host).expect("the node is told to register again");
        reply.orders.as_deref().cloned().unwrap_or_default()
    }

    /// Every node heartbeats, this many times.
    pub fn rounds(&mut self, count: usize) {
        let hosts: Vec<_> = self.nodes.keys().cloned().collect();
        for host in (0..count).flat_map(|_| &hosts) {
            self.beat(host);
        }
    }

    /// The container starts, and its node says so.
    pub fn run(&mut self, container: &Grant) {
        self.node(&container.node.id.host).running.insert(container.id);
        self.beat(&container.node.id.host);
    }

    /// The container ends, and its node says so.
    pub fn exit(&mut self, container: &Grant, exit_status: i32) -> Orders {
        self.node(&container.node.id.host).end(container.id, exit_status);
        self.beat(&container.node.id.host)
    }

    pub fn unregister(&mut self, host: &str) {
        let node = self.nodes.remove(host).unwrap().id;
        self.call_as(Caller::Node, UnregisterNode { node }).unwrap();
    }

    pub fn node_report(&mut self, host: &str) -> NodeReport {
        let rows = self.call(ListNodes::default()).unwrap().rows;
        rows.into_iter().find(|row| row.address.id.host == host).unwrap()
    }
}
