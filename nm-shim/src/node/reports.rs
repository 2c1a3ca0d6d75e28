//! What a node tells the ResourceManager, and what it does about the replies.

use hadoop_proto::Message;
use hadoop_proto::yarn::{
    ApplicationIdProto, ContainerStateProto, NodeHealthStatusProto, NodeHeartbeatRequestProto,
    NodeHeartbeatResponseProto, NodeStatusProto, RegisterNodeManagerRequestProto,
    RegisterNodeManagerResponseProto, ResourceUtilizationProto, StringFloatMapProto,
};
use tokio::time::Instant;

use super::container::{Container, put_bytes};
use super::updates::Opportunistic;
use super::{AFTER_APPLICATION, BY_RESOURCEMANAGER, Node, Standing, State, now_ms};

/// The Hadoop release whose NodeManager this one passes for.
const NM_VERSION: &str = "3.4.2";
/// The node serves no web pages.
pub(crate) const HTTP_PORT: i32 = 0;
/// `NodeHeartbeatRequestProto::node_status`.
const NODE_STATUS_FIELD: u32 = 1;
/// Room for what a heartbeat holds besides containers.
const FIXED_BYTES: usize = 256;

impl Node {
    pub fn registration(&self) -> RegisterNodeManagerRequestProto {
        let mut state = self.state();
        if state.standing == Standing::Registered {
            state.standing = Standing::Registering;
        }
        state.response_id = 0;
        let running = state.running.values();
        let running = running.map(|c| c.report(ContainerStateProto::CRunning));
        let completed = state.completed.values();
        let completed = completed.map(|c| c.report(ContainerStateProto::CComplete));
        RegisterNodeManagerRequestProto {
            node_id: Some(self.id.clone()),
            http_port: Some(HTTP_PORT),
            resource: Some(state.capability.clone()),
            nm_version: Some(NM_VERSION.to_owned()),
            container_statuses: running.chain(completed).collect(),
            running_applications: state.applications.keys().copied().collect(),
            physical_resource: Some(state.capability.clone()),
            node_status: NodeStatusProto::decode(&*self.node_status(&state)).ok(),
            ..RegisterNodeManagerRequestProto::default()
        }
    }

    pub fn registered(&self, reply: RegisterNodeManagerResponseProto) {
        let mut state = self.state();
        if state.standing == Standing::Registering {
            state.standing = Standing::Registered;
        }
        if let Some(processes) = &self.processes {
            processes.news.notify_one();
        }
        state.rm_identifier = reply.rm_identifier();
        state.container_keys.roll(reply.container_token_master_key);
        state.nm_keys.roll(reply.nm_token_master_key);
        if let Some(capability) = reply.resource {
            state.capability = capability;
        }
    }

    /// Ends the containers whose time is up, and gives an encoded `NodeHeartbeatRequestProto`.
    pub fn heartbeat(&self, now: Instant) -> Vec<u8> {
        let mut state = self.state();
        let mut running = std::mem::take(&mut state.running);
        for (key, container) in running.extract_if(|_, c| c.deadline.is_some_and(|d| d <= now)) {
            self.complete(&mut state, key, container);
        }
        state.running = running;

        let status = self.node_status(&state);
        state.reporting = state.unreported.len();
        state.increased.clear();
        let mut request = Vec::with_capacity(status.len() + FIXED_BYTES);
        put_bytes(&mut request, NODE_STATUS_FIELD, &status);
        let rest = NodeHeartbeatRequestProto {
            last_known_container_token_master_key: state.container_keys.current().cloned(),
            last_known_nm_token_master_key: state.nm_keys.current().cloned(),
            token_sequence_no: Some(state.token_sequence),
            ..NodeHeartbeatRequestProto::default()
        };
        rest.encode_raw(&mut request);
        request
    }

    pub fn heartbeat_failed(&self) {
        self.state().missed_heartbeat = true;
    }

    /// Carries out a reply whose action is NORMAL.
    pub fn obey(&self, reply: NodeHeartbeatResponseProto) {
        let state = &mut *self.state();
        state.response_id = reply.response_id();
        state.token_sequence = reply.token_sequence_no();
        state.container_keys.roll(reply.container_token_master_key);
        state.nm_keys.roll(reply.nm_token_master_key);
        let reported = std::mem::take(&mut state.reporting);
        if !std::mem::take(&mut state.missed_heartbeat) {
            state.unreported.drain(..reported);
        }
        for id in &reply.containers_to_cleanup {
            self.kill(state, id.into(), BY_RESOURCEMANAGER);
        }
        for id in &reply.containers_to_be_removed_from_nm {
            state.completed.remove(&id.into());
        }
        for &application in &reply.applications_to_cleanup {
            self.clean_up(state, application);
        }
        for container in &reply.containers_to_update {
            self.obey_update(state, container);
        }
        for request in &reply.containers_to_signal {
            state.signal(&request.container_id, request.command());
        }
        if let Some(capability) = reply.resource {
            state.capability = capability;
        }
    }

    fn clean_up(&self, state: &mut State, application: ApplicationIdProto) {
        if state.applications.remove(&application).is_none() {
            return;
        }
        state.completed.retain(|k, _| k.application != application);
        self.release_if_idle(state, application);
        let keys = state.running.keys().copied();
        let doomed: Vec<_> = keys.filter(|k| k.application == application).collect();
        for key in doomed {
            self.kill(state, key, AFTER_APPLICATION);
        }
    }

    /// An encoded `NodeStatusProto`, with its fields in the order of their numbers.
    fn node_status(&self, state: &State) -> Vec<u8> {
        let running_bytes: usize = state.running.values().map(Container::size_hint).sum();
        let mut out = Vec::with_capacity(running_bytes + state.unreported.len() + FIXED_BYTES);
        let head = NodeStatusProto {
            node_id: Some(self.id.clone()),
            response_id: Some(state.response_id),
            ..NodeStatusProto::default()
        };
        head.encode_raw(&mut out);
        let (mut vcores, mut opportunistic) = (0f32, Opportunistic::default());
        for container in state.running.values() {
            container.put_running(&mut out);
            vcores += container.vcores as f32;
            opportunistic.count(container);
        }
        out.extend_from_slice(&state.unreported);
        let mut tail = status_tail(state.used_mb, vcores);
        tail.increased_containers.clone_from(&state.increased);
        tail.opportunistic_containers_status = Some(opportunistic.status());
        tail.encode_raw(&mut out);
        out
    }
}

/// Nothing is measured: containers are taken to use what they were granted.
fn status_tail(memory_mb: i64, vcores: f32) -> NodeStatusProto {
    let memory_mb = Some(memory_mb.try_into().unwrap_or(i32::MAX));
    let utilization = |custom_resources| ResourceUtilizationProto {
        pmem: memory_mb,
        vmem: memory_mb,
        cpu: Some(vcores),
        custom_resources,
    };
    let no_gpu = StringFloatMapProto { key: "yarn.io/gpu".to_owned(), value: 0.0 };
    NodeStatusProto {
        node_health_status: Some(NodeHealthStatusProto {
            is_node_healthy: Some(true),
            health_report: Some(String::new()),
            last_health_report_time: Some(now_ms()),
        }),
        containers_utilization: Some(utilization(Vec::new())),
        node_utilization: Some(utilization(vec![no_gpu])),
        ..NodeStatusProto::default()
    }
}
