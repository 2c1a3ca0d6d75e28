//! The core's calls behind each thing that the player does.

use std::sync::Arc;
use std::time::Duration;

use ryarn_cluster as core;
use ryarn_scenarios::{
    ADMIN, Allocation, Answer, Application, Change, Configuration, Container, Manager, Node, Queue,
    Report, Request,
};

use crate::convert;
use crate::core::Core;

const PORT: i32 = 8041;

impl Manager for Core {
    fn refresh(&mut self, configuration: &Configuration) -> Answer<()> {
        let loaded = self.files.load(configuration);
        let settings =
            loaded.map_err(|why| convert::refusal(core::CallError::InvalidChange(why)))?;
        self.call_as(ADMIN, core::RefreshQueues { settings })
    }

    fn add_label(&mut self, name: &str, is_exclusive: bool) -> Answer<()> {
        let labels = vec![core::Label { name: name.to_owned(), is_exclusive }];
        self.call_as(ADMIN, core::AddLabels { labels })
    }

    fn add_node(&mut self, node: &Node) {
        let id = core::NodeId { host: node.host.clone(), port: PORT };
        self.nodes.push((id.clone(), 0));
        if node.label.is_some() {
            self.relabel(self.nodes.len() - 1, node.label.as_deref())
                .expect("the node to get its label");
        }
        let text = id.to_string();
        let call = core::RegisterNode {
            address: Arc::new(core::NodeAddress {
                id,
                address: text.clone(),
                http_address: text.clone(),
                token_service: text,
            }),
            rack: node.rack.as_str().into(),
            capability: Box::new(self.resource(&node.size)),
            health: healthy(),
            about: Default::default(),
            applications: Vec::new(),
            running: Vec::new(),
            completed: Vec::new(),
            log_reports: Vec::new(),
        };
        let admission = self.call(core::Caller::Node, call);
        assert!(matches!(admission, Ok(core::NodeAdmission::Admitted { .. })), "{admission:?}");
    }

    fn relabel(&mut self, node: usize, label: Option<&str>) -> Answer<()> {
        let nodes = vec![(self.nodes[node].0.clone(), label.unwrap_or_default().to_owned())];
        self.call_as(ADMIN, core::ReplaceLabels { nodes, fail_on_unknown_nodes: false })
    }

    fn add_attribute(&mut self, node: usize, name: &str, value: &str) -> Answer<()> {
        let prefix = core::NodeAttribute::CENTRAL.into();
        let attribute = core::NodeAttribute { prefix, name: name.into(), value: value.into() };
        let hosts = vec![(self.nodes[node].0.host.clone(), vec![attribute])];
        let operation = core::AttributeOperation::Add;
        self.call_as(ADMIN, core::MapAttributes { operation, hosts, fail_on_unknown_nodes: false })
    }

    fn remove_node(&mut self, node: usize) {
        let node = self.nodes[node].0.clone();
        self.call(core::Caller::Node, core::UnregisterNode { node })
            .expect("the node to unregister");
    }

    fn heartbeat(&mut self, node: usize, running: &[Container], completed: &[Container]) {
        let id = |container: &Container| {
            self.apps[container.app].0.attempt(1).container(container.number)
        };
        let completion = |container| core::Completion {
            id: id(container),
            exit_status: 0,
            diagnostics: "".into(),
        };
        let call = core::Heartbeat {
            node: self.nodes[node].0.clone(),
            response_id: self.nodes[node].1,
            health: healthy(),
            running: core::RunningSet::new(running.iter().map(id).collect()),
            completed: completed.iter().map(completion).collect(),
            node_utilization: None,
            containers_utilization: None,
            container_news: None,
            container_key_id: None,
            nm_key_id: None,
            traits: None,
            log_reports: Vec::new(),
        };
        match self.call(core::Caller::Node, call) {
            Ok(core::HeartbeatReply::Normal(reply)) => self.nodes[node].1 = reply.response_id,
            other => panic!("a heartbeat was answered with {other:?}"),
        }
    }

    fn submit(&mut self, application: &Application) -> Answer<()> {
        let id =
            self.call_as(&application.user, core::GetNewApplication).expect("a new application").id;
        self.apps.push((id, 0));
        let submission = Arc::new(self.submission(id, application));
        self.call_as(&application.user, core::Submit { submission, context: Default::default() })
    }

    fn register(&mut self, app: usize, application: &Application) {
        let constraints = ryarn_server::registered_constraints(&application.constraints);
        let constraints = constraints.expect("sound constraints");
        let call = core::RegisterMaster { constraints, ..Default::default() };
        self.call_as_master(app, call).expect("the AM to register");
    }

    fn allocate(&mut self, app: usize, request: &Request) -> Answer<Allocation> {
        let (id, response_id) = self.apps[app];
        let names = |names: &[String]| names.iter().map(|name| name.as_str().into()).collect();
        let call = core::Allocate {
            response_id,
            asks: request.rows.iter().map(|row| self.ask(row)).collect(),
            requests: self.scheduling_requests(request)?,
            releases: request
                .releases
                .iter()
                .map(|&number| id.attempt(1).container(number))
                .collect(),
            blacklist_additions: names(&request.blacklist_additions),
            blacklist_removals: names(&request.blacklist_removals),
            ..Default::default()
        };
        let reply = self.call_as_master(app, call)?;
        self.apps[app].1 = reply.response_id;
        let granted = reply.grants.containers.iter().map(|grant| self.container(app, grant));
        let preempted =
            reply.completed.iter().filter(|it| it.exit_status == core::exit_status::PREEMPTED);
        let preempted = preempted.map(|it| it.id.number).collect();
        Ok(Allocation {
            preempted,
            granted: granted.collect(),
            headroom: self.size(&reply.headroom),
        })
    }

    fn finish(&mut self, app: usize) -> Answer<()> {
        let status = Some(core::FinalStatus::Succeeded);
        self.call_as_master(
            app,
            core::FinishMaster { status, diagnostics: String::new(), tracking_url: None },
        )
    }

    fn change(&mut self, app: usize, user: &str, change: &Change) -> Answer<()> {
        let id = self.apps[app].0;
        match change.clone() {
            Change::Kill => self.call_as(user, core::Kill { id, reason: String::new() }),
            Change::Move { queue } => self.call_as(user, core::Move { id, queue }),
            Change::Priority(priority) => {
                self.call_as(user, core::SetPriority { id, priority }).map(drop)
            }
            Change::Lifetime { seconds } => {
                let deadline_ms = self.now_ms + seconds * 1000;
                self.call_as(user, core::SetDeadline { id, deadline_ms }).map(drop)
            }
        }
    }

    fn report(&mut self, app: usize) -> Report {
        let id = self.apps[app].0;
        let report = self.call_as(ADMIN, core::GetApplication { id });
        self.application_report(&report.expect("a report"))
    }

    fn containers(&mut self, app: usize) -> Vec<Container> {
        self.cluster.audit().expect("a sound ledger");
        let (attempt, mut from, mut containers) = (self.apps[app].0.attempt(1), None, Vec::new());
        loop {
            let page = self
                .call_as(ADMIN, core::ListContainers { attempt, from })
                .expect("the containers");
            containers.extend(page.rows.iter().map(|row| self.container(app, &row.container)));
            from = page.next;
            if from.is_none() {
                return containers;
            }
        }
    }

    fn queues(&mut self, partition: &str) -> Vec<Queue> {
        let call = core::GetQueue { name: "root".to_owned(), depth: usize::MAX };
        let root = self.call_as(ADMIN, call).expect("the queues");
        root.map_or(Vec::new(), |root| self.queue_tree(&root, partition))
    }

    fn wait(&mut self, time: Duration) {
        self.advance(time.as_millis() as u64);
    }

    fn idle(&mut self, time: Duration) {
        self.wait(time);
    }
}

fn healthy() -> core::Health {
    core::Health { is_healthy: true, report: String::new(), checked_ms: 1 }
}
