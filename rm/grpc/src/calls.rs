//! From a gRPC request to a call of one of YARN's services, and back.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::response::Response;
use axum::routing::post;
use axum::{Extension, Router};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use hadoop_proto::common::TokenProto;
use hadoop_proto::crowd::Crowd;
use hadoop_proto::ipc::server::{Call, Service};
use hadoop_proto::methods::{APPLICATION_CLIENT, APPLICATION_MASTER, CONTAINER_MANAGEMENT};
use hadoop_proto::{Exception, Protocol, RemoteError};
use ryarn_conf::IpcSettings;
use ryarn_server::{ClientService, MasterService, Stage};
use tokio::sync::watch;
use tonic::Status;
use tonic::metadata::MetadataMap;
use tonic::server::{Grpc, UnaryService};

use crate::codec::{self, Raw};
use crate::identity::Claims;
use crate::running::Running;
use crate::status::status;

const NM_TOKEN: &str = "hadoop-nm-token-bin";

/// A protocol under its name in the descriptors.
pub(crate) struct Offered {
    pub name: &'static str,
    protocol: Protocol,
}

pub(crate) static SERVICES: [Offered; 3] = [
    Offered { name: "hadoop.yarn.ApplicationClientProtocolService", protocol: APPLICATION_CLIENT },
    Offered { name: "hadoop.yarn.ApplicationMasterProtocolService", protocol: APPLICATION_MASTER },
    Offered {
        name: "hadoop.yarn.ContainerManagementProtocolService",
        protocol: CONTAINER_MANAGEMENT,
    },
];

#[derive(Clone)]
struct Front {
    protocol: Protocol,
    stages: watch::Receiver<Stage>,
    most_request_bytes: usize,
    arriving: Arc<Crowd>,
    running: Running,
}

/// Which of the active's services answers.
enum Target {
    Client(ClientService),
    Master(MasterService),
    /// The NodeManager that this NM token is for.
    Node(MasterService, TokenProto),
}

/// A call whose caller has been admitted, and whose request is still to come.
struct Admitted {
    target: Arc<Target>,
    call: Call,
    running: Running,
}

pub(crate) fn routes(ipc: &IpcSettings, stages: watch::Receiver<Stage>) -> Router {
    let name = "unfinished gRPC requests".into();
    let arriving = Crowd::new(name, usize::MAX, ipc.max_buffered_bytes, Arc::default());
    let running = Running::new(ipc.max_buffered_bytes);
    SERVICES.iter().fold(Router::new(), |routes, &Offered { name, protocol }| {
        let (stages, arriving, running) = (stages.clone(), Arc::clone(&arriving), running.clone());
        let front = Front {
            protocol,
            stages,
            most_request_bytes: ipc.max_request_bytes,
            arriving,
            running,
        };
        routes.route(&format!("/{name}/{{method}}"), post(answer).with_state(front))
    })
}

async fn answer(
    State(front): State<Front>,
    Path(method): Path<String>,
    Extension(peer): Extension<SocketAddr>,
    request: Request,
) -> Response<tonic::body::Body> {
    let (head, body) = request.into_parts();
    let outcome = async {
        // First, so that only a known caller can have us hold a large request.
        let metadata = MetadataMap::from_headers(head.headers.clone());
        let admitted = front.admit(&method, &metadata, peer).await.map_err(status)?;
        let body = codec::read(body, front.most_request_bytes, front.arriving.place()).await?;
        let mut grpc = Grpc::new(Raw).max_decoding_message_size(front.most_request_bytes);
        Ok(grpc.unary(admitted, Request::from_parts(head, body)).await)
    };
    outcome.await.unwrap_or_else(Status::into_http)
}

impl Front {
    async fn admit(
        &self,
        method: &str,
        metadata: &MetadataMap,
        peer: SocketAddr,
    ) -> Result<Admitted, RemoteError> {
        let Stage { serving, users, .. } = self.stages.borrow().clone();
        let serving = serving.filter(|serving| serving.core.is_entitled());
        let serving = serving.ok_or_else(|| Exception::Standby.with("this one is not active"))?;
        let claims = Claims { metadata, peer, users: &users };
        let (caller, target) = if self.protocol == APPLICATION_CLIENT {
            let service = serving.client_service(&users);
            (claims.admit(&service, false).await?, Target::Client(service))
        } else {
            let service = serving.master_service(&users);
            let caller = claims.admit(&service, true).await?;
            let missing = || Exception::InvalidToken.with(format!("a call needs {NM_TOKEN}"));
            match self.protocol {
                APPLICATION_MASTER => (caller, Target::Master(service)),
                _ => (caller, Target::Node(service, claims.token(NM_TOKEN)?.ok_or_else(missing)?)),
            }
        };
        let call = Call::by_name(Arc::new(caller), &self.protocol, method);
        let unknown = || Exception::RpcNoSuchMethod.with(format!("there is no method {method:?}"));
        Ok(Admitted {
            target: Arc::new(target),
            call: call.ok_or_else(unknown)?,
            running: self.running.clone(),
        })
    }
}

impl UnaryService<Bytes> for Admitted {
    type Response = Vec<u8>;
    type Future = BoxFuture<'static, Result<tonic::Response<Vec<u8>>, Status>>;

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let (target, mut call) = (Arc::clone(&self.target), self.call.clone());
        call.body = request.into_inner();
        let place = match self.running.admit(call.body.len()) {
            Ok(place) => place,
            Err(full) => return Box::pin(async { Err(full) }),
        };
        // A task of its own, since a call runs to its end even if the caller goes away.
        let task = tokio::spawn(async move {
            let _place = place;
            match &*target {
                Target::Client(service) => service.call(call).await,
                Target::Master(service) => service.call(call).await,
                Target::Node(service, token) => service.relay(call, token.clone()).await,
            }
        });
        Box::pin(async {
            let response = task.await.map_err(|_| Status::internal("the call was lost"))?;
            response.map(tonic::Response::new).map_err(status)
        })
    }
}
