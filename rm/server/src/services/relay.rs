//! Passes an AM's call on to a NodeManager, for AMs that do not speak Hadoop IPC.

use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::Error;
use hadoop_proto::ipc::server::Call;
use hadoop_proto::yarn::NmTokenIdentifierProto;
use hadoop_proto::{Exception, Message, RemoteError};
use ryarn_cluster::GetNode;
use tokio::sync::Semaphore;

use super::master::claim;
use super::{MasterService, Response};
use crate::launcher::call_node;
use crate::users::Rules;
use crate::wire::ids;

/// Each takes a descriptor, for as long as a silent node makes it wait.
static TURNS: Semaphore = Semaphore::const_new(256);

impl MasterService {
    /// Calls the node that `nm_token` is for. Only that node can tell whether the token is real.
    pub async fn relay(&self, call: Call, nm_token: TokenProto) -> Response {
        let attempt = claim(call.caller.token_identifier.as_deref().unwrap_or_default())?.attempt;
        let claimed = NmTokenIdentifierProto::decode(nm_token.identifier.clone());
        let claimed =
            claimed.map_err(|_| Exception::InvalidToken.with("this is not an NM token"))?;
        if ids::attempt(claimed.app_attempt_id)?.application != attempt.application {
            return Err(Exception::AccessControl.with("the NM token is another application's"));
        }
        // Looked up, so that a made-up token cannot send us to an address of its maker's choice.
        let id = ids::node(claimed.node_id)?;
        let caller = self.users.caller(&call, Rules::None).await?;
        let node = self.core.call(caller, GetNode { id: id.clone() }).await?;
        let node =
            node.filter(|node| node.state.holds_containers()).map(|it| Arc::clone(&it.address));
        let node = node.ok_or_else(|| Exception::Yarn.with(format!("{id} is not a live node")))?;
        let busy = |_| Exception::Retriable.with("too many calls are being passed on to nodes");
        let _turn = TURNS.try_acquire().map_err(busy)?;
        let response = call_node(&self.wire, &node, nm_token, call.method(), &call.body).await;
        response.map(Vec::from).map_err(|error| passed_on(&node.address, error))
    }
}

fn passed_on(node: &str, error: Error) -> RemoteError {
    let fallback = if error.is_transient() { Exception::Io } else { Exception::Yarn };
    error.exception().unwrap_or(fallback).with(format!("{node}: {error}"))
}
