//! A node's port: the calls by which AMs and the ResourceManager manage containers.

use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::server::{self, AuthMethod, Call, ServerOptions, Service, TokenGrant};
use hadoop_proto::methods::{
    CONTAINER_MANAGEMENT, GetContainerStatuses, SignalToContainerOnNode, StartContainers,
    StopContainers, UpdateContainer,
};
use hadoop_proto::yarn::{
    ContainerExceptionMapProto, ContainerIdProto, ContainerTokenIdentifierProto,
    ContainerUpdateResponseProto, GetContainerStatusesResponseProto, NmTokenIdentifierProto,
    SerializedExceptionProto, SignalContainerRequestProto, StartContainersRequestProto,
    StartContainersResponseProto, StopContainersResponseProto,
};
use hadoop_proto::{Exception, Message, Method, RemoteError};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::LaunchedContainer;
use crate::node::Node;

/// A launch can overtake the reply to the registration that brings its keys.
const REGISTRATION_POLL: Duration = Duration::from_millis(10);
const REGISTRATION_POLLS: u32 = 500;

pub(crate) type Launches = mpsc::UnboundedSender<LaunchedContainer>;

/// Serves `node` for ever, and hands the containers that start to `launches`.
pub(crate) async fn serve(listener: TcpListener, node: Arc<Node>, launches: Launches) {
    let options = ServerOptions::new(&[CONTAINER_MANAGEMENT], &[AuthMethod::Token]);
    server::serve(listener, options, ContainerManager { node, launches }).await;
}

struct ContainerManager {
    node: Arc<Node>,
    launches: Launches,
}

impl Service for ContainerManager {
    async fn call(&self, call: Call) -> Result<Vec<u8>, RemoteError> {
        let caller = (call.caller.token_identifier.as_deref())
            .and_then(|identifier| NmTokenIdentifierProto::decode(identifier).ok())
            .ok_or_else(|| Exception::InvalidToken.with("the call came without an NM token"))?;
        Ok(match call.method() {
            StartContainers::NAME => {
                let request = call.decode::<StartContainers>()?;
                self.start(&caller, request)?.encode_to_vec()
            }
            StopContainers::NAME => {
                let ids = call.decode::<StopContainers>()?.container_id;
                self.stop(&caller, ids).encode_to_vec()
            }
            UpdateContainer::NAME => {
                let tokens = call.decode::<UpdateContainer>()?.update_container_token;
                self.update(&caller, tokens).encode_to_vec()
            }
            GetContainerStatuses::NAME => {
                let ids = call.decode::<GetContainerStatuses>()?.container_id;
                self.statuses(&caller, ids).encode_to_vec()
            }
            SignalToContainerOnNode::NAME => {
                self.signal(&caller, &call.decode::<SignalToContainerOnNode>()?)?;
                Vec::new()
            }
            other => {
                return Err(Exception::Yarn.with(format!("this node does not support {other}")));
            }
        })
    }

    async fn authenticate(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        for _ in 0..REGISTRATION_POLLS {
            if !self.node.is_registering() {
                break;
            }
            tokio::time::sleep(REGISTRATION_POLL).await;
        }
        self.node.authenticate(identifier)
    }
}

impl ContainerManager {
    /// As in Hadoop, a token that is not genuine fails the call, and other refusals are listed.
    fn start(
        &self,
        caller: &NmTokenIdentifierProto,
        request: StartContainersRequestProto,
    ) -> Result<StartContainersResponseProto, RemoteError> {
        let mut reply = StartContainersResponseProto::default();
        for start in request.start_container_request {
            let token = start.container_token.unwrap_or_default();
            let context = start.container_launch_context.unwrap_or_default();
            match self.node.launch(caller, &token, context) {
                Ok(container) => {
                    reply.succeeded_requests.push(container.id);
                    // With no receiver the container is dropped, which fails it.
                    let _ = self.launches.send(container);
                }
                Err(error) if error.class == Exception::InvalidToken => return Err(error),
                Err(error) => reply.failed_requests.push(failure(named_in(token), error)),
            }
        }
        Ok(reply)
    }

    fn update(
        &self,
        caller: &NmTokenIdentifierProto,
        tokens: Vec<TokenProto>,
    ) -> ContainerUpdateResponseProto {
        let mut reply = ContainerUpdateResponseProto::default();
        for token in tokens {
            match self.node.update(caller, &token) {
                Ok(id) => reply.succeeded_requests.push(id),
                Err(error) => reply.failed_requests.push(failure(named_in(token), error)),
            }
        }
        reply
    }

    fn stop(
        &self,
        caller: &NmTokenIdentifierProto,
        ids: Vec<ContainerIdProto>,
    ) -> StopContainersResponseProto {
        let mut reply = StopContainersResponseProto::default();
        for id in ids {
            let outcome = Node::check_owner(caller, &id).and_then(|()| {
                let known = self.node.stop(&id) || self.node.knows(&id);
                known.then_some(()).ok_or_else(|| unknown(&id))
            });
            match outcome {
                Ok(()) => reply.succeeded_requests.push(id),
                Err(error) => reply.failed_requests.push(failure(Some(id), error)),
            }
        }
        reply
    }

    fn statuses(
        &self,
        caller: &NmTokenIdentifierProto,
        ids: Vec<ContainerIdProto>,
    ) -> GetContainerStatusesResponseProto {
        let mut reply = GetContainerStatusesResponseProto::default();
        for id in ids {
            let status = Node::check_owner(caller, &id)
                .and_then(|()| self.node.status(&id).ok_or_else(|| unknown(&id)));
            match status {
                Ok(status) => reply.status.push(status),
                Err(error) => reply.failed_requests.push(failure(Some(id), error)),
            }
        }
        reply
    }

    fn signal(
        &self,
        caller: &NmTokenIdentifierProto,
        request: &SignalContainerRequestProto,
    ) -> Result<(), RemoteError> {
        let id = &request.container_id;
        Node::check_owner(caller, id)?;
        let sent = self.node.signal(id, request.command());
        sent.then_some(())
            .ok_or_else(|| Exception::Yarn.with(format!("{id} is not there to take a signal")))
    }
}

fn named_in(token: TokenProto) -> Option<ContainerIdProto> {
    ContainerTokenIdentifierProto::decode(token.identifier).ok()?.container_id
}

/// The stock ResourceManager looks for this text, and then takes the container as stopped.
fn unknown(id: &ContainerIdProto) -> RemoteError {
    Exception::Yarn.with(format!("Container {id} is not handled by this NodeManager"))
}

fn failure(
    container_id: Option<ContainerIdProto>,
    error: RemoteError,
) -> ContainerExceptionMapProto {
    ContainerExceptionMapProto {
        container_id,
        exception: Some(SerializedExceptionProto {
            trace: Some(error.to_string()),
            class_name: Some(error.class.class_name().to_owned()),
            message: Some(error.message),
            cause: None,
        }),
    }
}
