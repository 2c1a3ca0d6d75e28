//! A container that was started over RPC, in the hands of whoever runs it.

use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use hadoop_proto::token::{Credentials, kind};
use hadoop_proto::yarn::{
    ContainerIdProto, ContainerLaunchContextProto, ContainerTokenIdentifierProto, NodeIdProto,
    SignalContainerCommandProto,
};
use tokio::sync::mpsc;

use crate::exit_status;
use crate::node::Node;

/// A container whose tokens were good. Its node reports it as running until [`finish`] is called
/// or it is killed. Dropping it fails the container.
///
/// [`finish`]: Self::finish
pub struct LaunchedContainer {
    /// The container's id.
    pub id: ContainerIdProto,
    /// What its token grants: user, size, priority, and whether it is an AM.
    pub grant: ContainerTokenIdentifierProto,
    /// Its commands, environment, resources and credentials.
    pub context: ContainerLaunchContextProto,
    pub(crate) node: Arc<Node>,
    pub(crate) orders: mpsc::Receiver<Order>,
}

/// What a node wants of a running container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Pass a signal on.
    Signal(SignalContainerCommandProto),
    /// End now.
    Kill,
}

impl LaunchedContainer {
    /// The node that it runs on.
    pub fn node_id(&self) -> &NodeIdProto {
        &self.node.id
    }

    /// A variable of the launch context's environment, unexpanded.
    pub fn env(&self, name: &str) -> Option<&str> {
        let mut variables = self.context.environment.iter();
        Some(variables.rfind(|entry| entry.key() == name)?.value())
    }

    /// The AMRM token in its credentials, which only an AM has.
    pub fn amrm_token(&self) -> Option<TokenProto> {
        let credentials = Credentials::decode(self.context.tokens()).ok()?;
        let mut tokens = credentials.tokens.into_iter().map(|(_, token)| token);
        tokens.find(|token| token.kind == kind::AMRM)
    }

    /// Waits for the next order. After [`Order::Kill`] it gives that at once. Cancel safe.
    pub async fn next_order(&mut self) -> Order {
        self.orders.recv().await.unwrap_or(Order::Kill)
    }

    /// Waits until the container is to end, and ignores signals. Cancel safe.
    pub async fn killed(&mut self) {
        while self.next_order().await != Order::Kill {}
    }

    /// Reports the container's end. If it was killed, the status of the kill is reported instead.
    pub fn finish(self, exit_status: i32, diagnostics: &str) {
        self.node.finish(&self.id, exit_status, diagnostics);
    }
}

impl Drop for LaunchedContainer {
    fn drop(&mut self) {
        let diagnostics = "Nothing runs this container any more.";
        self.node.finish(&self.id, exit_status::INVALID, diagnostics);
    }
}
