//! Reads a ResourceManager's reports over the client protocol, which both implementations serve.

use std::net::SocketAddr;

use hadoop_proto::ipc::client::Auth;
use hadoop_proto::yarn::*;
use hadoop_proto::{Method, methods};

use crate::{Rpc, wait_for, wait_until};

/// A client that only asks for reports, and panics if a call fails.
pub struct Observer {
    rpc: Rpc,
}

impl Observer {
    /// Connects to the client port.
    pub fn connect(address: SocketAddr) -> Self {
        Self::connect_as(address, Auth::simple("observer"))
    }

    /// The same as somebody else, or with Kerberos.
    pub fn connect_as(address: SocketAddr, auth: Auth) -> Self {
        let rpc = Rpc::connect(address, methods::APPLICATION_CLIENT, auth);
        Self { rpc: rpc.unwrap_or_else(|error| panic!("cannot connect to {address}: {error}")) }
    }

    /// The nodes in every state.
    pub fn nodes(&self) -> Vec<NodeReportProto> {
        self.call::<methods::GetClusterNodes>(Default::default()).node_reports
    }

    /// The node `host:port`, if the ResourceManager knows it.
    pub fn node(&self, id: &str) -> Option<NodeReportProto> {
        let is_it =
            |node: &NodeReportProto| node.node_id.as_ref().is_some_and(|its| its.to_string() == id);
        self.nodes().into_iter().find(is_it)
    }

    /// The applications in every state.
    pub fn applications(&self) -> Vec<ApplicationReportProto> {
        self.call::<methods::GetApplications>(Default::default()).applications
    }

    /// One application.
    pub fn application(&self, id: &str) -> ApplicationReportProto {
        let request = GetApplicationReportRequestProto {
            application_id: Some(id.parse().expect("an application id")),
        };
        let reply = self.call::<methods::GetApplicationReport>(request);
        reply.application_report.expect("a report")
    }

    /// An application's attempts, oldest first.
    pub fn attempts(&self, application: &str) -> Vec<ApplicationAttemptReportProto> {
        let application_id = Some(application.parse().expect("an application id"));
        let reply =
            self.call::<methods::GetApplicationAttempts>(GetApplicationAttemptsRequestProto {
                application_id,
            });
        let mut attempts = reply.application_attempts;
        attempts.sort_by_key(|attempt| attempt.application_attempt_id.map(|id| id.attempt_id()));
        attempts
    }

    /// The running containers of an attempt.
    pub fn containers(&self, attempt: ApplicationAttemptIdProto) -> Vec<ContainerReportProto> {
        let request = GetContainersRequestProto { application_attempt_id: Some(attempt) };
        self.call::<methods::GetContainers>(request).containers
    }

    /// A queue with all that is below it.
    pub fn queue(&self, name: &str) -> QueueInfoProto {
        let request = GetQueueInfoRequestProto {
            queue_name: Some(name.to_owned()),
            include_child_queues: Some(true),
            recursive: Some(true),
            ..Default::default()
        };
        let reply = self.call::<methods::GetQueueInfo>(request);
        reply.queue_info.unwrap_or_else(|| panic!("there is no queue {name}"))
    }

    /// Waits for an application of this name to appear, and returns its id.
    #[track_caller]
    pub fn wait_for_application_named(&self, name: &str) -> String {
        wait_for(&format!("an application named {name}"), || {
            let applications = self.applications();
            let found = applications.iter().find(|report| report.name() == name);
            let id = found.and_then(|report| report.application_id.as_ref());
            id.map(ToString::to_string).ok_or_else(|| format!("{applications:?}"))
        })
    }

    /// Waits for an application to reach a state.
    #[track_caller]
    pub fn wait_for_application(
        &self,
        id: &str,
        state: YarnApplicationStateProto,
    ) -> ApplicationReportProto {
        let what = format!("{id} to be {state:?}");
        wait_until(
            &what,
            || self.application(id),
            |report| report.yarn_application_state() == state,
        )
    }

    /// Waits for a node to reach a state.
    #[track_caller]
    pub fn wait_for_node(&self, id: &str, state: NodeStateProto) -> NodeReportProto {
        wait_for(&format!("{id} to be {state:?}"), || match self.node(id) {
            Some(node) if node.node_state() == state => Ok(node),
            other => Err(format!("{other:?}")),
        })
    }

    /// Waits until the ledger is at zero: no node and no queue has anything used, allocated,
    /// reserved or pending.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        wait_until("the ledger to be at zero", || self.ledger_entries(), Vec::is_empty);
    }

    /// Every figure of the ledger that is not zero, as text.
    pub fn ledger_entries(&self) -> Vec<String> {
        let mut entries = Vec::new();
        for node in self.nodes() {
            let used = node.used.clone().unwrap_or_default();
            let figures = [
                ("containers", node.num_containers().into()),
                ("used MB", used.memory()),
                ("used vcores", used.virtual_cores().into()),
            ];
            note_nonzero(&mut entries, &node.node_id.unwrap_or_default().to_string(), &figures);
        }
        note_queue(&mut entries, &self.queue("root"));
        entries
    }

    fn call<M: Method>(&self, request: M::Request) -> M::Response {
        self.rpc.call::<M>(&request).unwrap_or_else(|error| panic!("{} failed: {error}", M::NAME))
    }
}

fn note_queue(entries: &mut Vec<String>, queue: &QueueInfoProto) {
    let statistics = queue.queue_statistics.expect("queue statistics");
    let figures = [
        ("running applications", statistics.num_apps_running()),
        ("pending applications", statistics.num_apps_pending()),
        ("allocated MB", statistics.allocated_memory_mb()),
        ("allocated vcores", statistics.allocated_v_cores()),
        ("allocated containers", statistics.allocated_containers()),
        ("pending MB", statistics.pending_memory_mb()),
        ("pending vcores", statistics.pending_v_cores()),
        ("pending containers", statistics.pending_containers()),
        ("reserved MB", statistics.reserved_memory_mb()),
        ("reserved vcores", statistics.reserved_v_cores()),
        ("reserved containers", statistics.reserved_containers()),
    ];
    note_nonzero(entries, queue.queue_name(), &figures);
    if queue.current_capacity() != 0.0 {
        entries.push(format!("{}: used capacity {}", queue.queue_name(), queue.current_capacity()));
    }
    for child in &queue.child_queues {
        note_queue(entries, child);
    }
}

fn note_nonzero(entries: &mut Vec<String>, owner: &str, figures: &[(&str, i64)]) {
    let nonzero = figures.iter().filter(|(_, value)| *value != 0);
    entries.extend(nonzero.map(|(name, value)| format!("{owner}: {name} {value}")));
}
