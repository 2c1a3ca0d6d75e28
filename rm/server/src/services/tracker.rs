//! ResourceTracker: what NodeManagers call.

use std::sync::Arc;

use hadoop_proto::ipc::server::{self, Call, Service};
use hadoop_proto::methods::{NodeHeartbeat, RegisterNodeManager, UnRegisterNodeManager};
use hadoop_proto::{Message, Method, RemoteError};
use ryarn_cluster::{Caller, HeartbeatReply, NodeAdmission, UnregisterNode};

use super::{Response, unsupported};
use crate::core_loop::Core;
use crate::hosts;
use crate::racks::Racks;
use crate::renewer::NodeTokens;
use crate::users::{Gate, Users};
use crate::wire::{LeanHeartbeat, Wire, ids};

pub struct TrackerService {
    pub core: Core,
    pub wire: Wire,
    pub racks: Racks,
    /// Only in a secure cluster.
    pub tokens: Option<NodeTokens>,
    pub users: Arc<Users>,
}

impl Service for TrackerService {
    async fn call(&self, call: Call) -> Response {
        match call.method() {
            NodeHeartbeat::NAME => self.heartbeat(&call).await,
            // Boxed, so that each heartbeat's future does not carry a registration's state.
            RegisterNodeManager::NAME => Box::pin(self.register(&call)).await,
            UnRegisterNodeManager::NAME => Box::pin(self.unregister(&call)).await,
            _ => Err(unsupported(&call)),
        }
    }

    async fn authorize(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        self.users.authorize(caller).await?;
        self.users.check_node(caller).await?;
        self.users.check_service(caller, Gate::Tracker).await
    }
}

impl TrackerService {
    async fn heartbeat(&self, call: &Call) -> Response {
        let mut request: LeanHeartbeat = call.decode_as()?;
        let news = request.take_token_news();
        let reply = self.core.call(Caller::Node, self.wire.heartbeat(request)?).await?;
        let tokens = self.tokens.as_ref().filter(|_| matches!(reply, HeartbeatReply::Normal(_)));
        let mut response = self.wire.heartbeat_response(reply);
        if let Some(tokens) = tokens {
            tokens.answer(news, &mut response);
        }
        Ok(response.encode_to_vec())
    }

    async fn register(&self, call: &Call) -> Response {
        let request = call.decode::<RegisterNodeManager>()?;
        let node = ids::node(request.node_id.clone())?;
        let (settings, ip) = (&self.wire.settings.nodes, hosts::resolve(&node.host).await);
        let checked = hosts::check_version(settings, request.nm_version())
            .and_then(|()| hosts::check_host(settings, &node.host, ip));
        let admission = match checked {
            Ok(()) => {
                let rack = self.racks.rack_of(&node.host, ip).await;
                self.core.call(Caller::Node, self.wire.registration(request, ip, rack)?).await?
            }
            Err(reason) => NodeAdmission::Refused { reason },
        };
        if let NodeAdmission::Refused { reason } = &admission {
            tracing::warn!(%node, "a NodeManager is refused: {reason}");
        }
        Ok(self.wire.registration_response(admission).encode_to_vec())
    }

    async fn unregister(&self, call: &Call) -> Response {
        let node = ids::node(call.decode::<UnRegisterNodeManager>()?.node_id)?;
        self.core.call(Caller::Node, UnregisterNode { node }).await?;
        Ok(Vec::new())
    }
}
