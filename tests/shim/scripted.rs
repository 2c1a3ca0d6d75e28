//! A resource tracker that the test answers by hand, so that it knows the keys and picks the orders.

use std::net::SocketAddr;
use std::time::UNIX_EPOCH;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::server::{self, AuthMethod, Call, ServerOptions, Service};
use hadoop_proto::methods::{NodeHeartbeat, RESOURCE_TRACKER, RegisterNodeManager};
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Message, Method, RemoteError, resource};
use nm_shim::{SimOptions, SimulatedCluster};
use tokio::sync::{mpsc, oneshot};

use crate::support::{NodeClient, RUNTIME, block_on};

pub const RM_IDENTIFIER: i64 = 1_700_000_000_000;

type Reply = oneshot::Sender<Result<Vec<u8>, RemoteError>>;

pub struct Tracker {
    pub address: SocketAddr,
    /// The node that registered last.
    pub node: NodeIdProto,
    calls: mpsc::UnboundedReceiver<(Call, Reply)>,
}

/// A heartbeat whose node waits for the answer. Dropping it fails the call.
pub struct Heartbeat {
    pub request: NodeHeartbeatRequestProto,
    pub bytes: Vec<u8>,
    reply: Reply,
}

struct Forward(mpsc::UnboundedSender<(Call, Reply)>);

impl Service for Forward {
    async fn call(&self, call: Call) -> Result<Vec<u8>, RemoteError> {
        let (sender, reply) = oneshot::channel();
        let _ = self.0.send((call, sender));
        reply.await.unwrap_or(Err(Exception::Yarn.with("dropped")))
    }
}

impl Tracker {
    pub fn start() -> Self {
        let _runtime = RUNTIME.enter();
        let listener = server::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = listener.local_addr().unwrap();
        let (sender, calls) = mpsc::unbounded_channel();
        let options = ServerOptions::new(&[RESOURCE_TRACKER], &[AuthMethod::Simple]);
        tokio::spawn(server::serve(listener, options, Forward(sender)));
        let node = NodeIdProto::default();
        Self { address, node, calls }
    }

    /// A tracker with one simulated node, which has key 1 of both kinds.
    pub fn with_node() -> (Self, SimulatedCluster) {
        let mut tracker = Self::start();
        let options = SimOptions {
            heartbeat_interval: Some(std::time::Duration::from_millis(5)),
            ..SimOptions::new(1, 4096, 4)
        };
        let cluster =
            block_on(async { SimulatedCluster::spawn(tracker.address, options) }).unwrap();
        tracker.registration();
        block_on(cluster.registered()).unwrap();
        (tracker, cluster)
    }

    /// Accepts the next call, which must be a registration.
    pub fn registration(&mut self) -> RegisterNodeManagerRequestProto {
        let (call, reply) = self.next::<RegisterNodeManager>();
        let response = RegisterNodeManagerResponseProto {
            container_token_master_key: Some(key(1)),
            nm_token_master_key: Some(key(1)),
            rm_identifier: Some(RM_IDENTIFIER),
            ..Default::default()
        };
        reply.send(Ok(response.encode_to_vec())).unwrap();
        let request = call.decode::<RegisterNodeManager>().unwrap();
        self.node = request.node_id.clone().unwrap();
        request
    }

    /// The next call, which must be a heartbeat.
    pub fn heartbeat(&mut self) -> Heartbeat {
        let (call, reply) = self.next::<NodeHeartbeat>();
        Heartbeat {
            request: call.decode::<NodeHeartbeat>().unwrap(),
            bytes: call.body.to_vec(),
            reply,
        }
    }

    /// A good grant of container `number` to application `application`, under key 1.
    pub fn grant(&self, application: i32, number: i64) -> ContainerTokenIdentifierProto {
        let now_ms = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        ContainerTokenIdentifierProto {
            container_id: Some(container_id(application, number)),
            nm_host_addr: Some(self.node.to_string()),
            app_submitter: Some("alice".to_owned()),
            resource: Some(resource(1024, 1)),
            expiry_time_stamp: Some(now_ms + 600_000),
            master_key_id: Some(1),
            rm_identifier: Some(RM_IDENTIFIER),
            priority: Some(PriorityProto { priority: Some(20) }),
            creation_time: Some(now_ms),
            container_type: Some(ContainerTypeProto::Task.into()),
            ..Default::default()
        }
    }

    pub fn nm_token(&self, application: i32, key_id: i32, node: &NodeIdProto) -> TokenProto {
        let identifier = NmTokenIdentifierProto {
            app_attempt_id: container_id(application, 0).app_attempt_id,
            node_id: Some(node.clone()),
            app_submitter: Some("alice".to_owned()),
            key_id: Some(key_id),
        };
        Signer::new(key(key_id).bytes()).nm_token(&identifier, "")
    }

    pub fn client(&self, application: i32, key_id: i32) -> Result<NodeClient, String> {
        let token = self.nm_token(application, key_id, &self.node);
        NodeClient::connect(&self.node, token).map_err(|error| error.to_string())
    }

    fn next<M: Method>(&mut self) -> (Call, Reply) {
        let (call, reply) = block_on(self.calls.recv()).unwrap();
        assert_eq!(call.method(), M::NAME);
        (call, reply)
    }
}

impl Heartbeat {
    pub fn status(&self) -> &NodeStatusProto {
        self.request.node_status.as_ref().unwrap()
    }

    /// The number and exit status of each container in that state, sorted.
    pub fn containers(&self, state: ContainerStateProto) -> Vec<(i64, i32)> {
        let statuses = self.status().containers_statuses.iter();
        let mut found: Vec<_> = (statuses.filter(|status| status.state() == state))
            .map(|status| (status.container_id.unwrap().id(), status.exit_status()))
            .collect();
        found.sort_unstable();
        found
    }

    pub fn answer(self, orders: impl FnOnce(&mut NodeHeartbeatResponseProto)) {
        let mut response = NodeHeartbeatResponseProto {
            response_id: Some(self.status().response_id() + 1),
            next_heart_beat_interval: Some(50),
            ..Default::default()
        };
        orders(&mut response);
        self.reply.send(Ok(response.encode_to_vec())).unwrap();
    }
}

pub fn key(id: i32) -> MasterKeyProto {
    MasterKeyProto { key_id: Some(id), bytes: Some(vec![id as u8; 8].into()) }
}

pub fn sign(grant: &ContainerTokenIdentifierProto) -> TokenProto {
    Signer::new(key(grant.master_key_id()).bytes()).container_token(grant, "")
}

pub fn application_id(number: i32) -> ApplicationIdProto {
    ApplicationIdProto::new(RM_IDENTIFIER, number)
}

pub fn container_id(application: i32, number: i64) -> ContainerIdProto {
    ContainerIdProto::new(ApplicationAttemptIdProto::new(application_id(application), 1), number)
}
