//! The renewer's part in heartbeats.

use std::collections::BTreeMap;

use bytes::Bytes;
use hadoop_proto::token::Credentials;
use hadoop_proto::yarn::{NodeHeartbeatResponseProto, SystemCredentialsForAppsProto};
use ryarn_cluster::ApplicationId;
use tokio::sync::{mpsc, watch};

use super::token::Token;
use crate::wire::{TokenNews, ids};

/// The tokens that we have got for applications, with which nodes localize and aggregate logs.
pub struct SystemCredentials {
    /// Grows with each new token. A node that has another number is sent them all.
    sequence: i64,
    by_application: BTreeMap<ApplicationId, Bytes>,
}

/// What the NodeManagers' port has of the renewer.
pub struct NodeTokens {
    pub(super) credentials: watch::Receiver<SystemCredentials>,
    pub(super) keep_alive: mpsc::Sender<ApplicationId>,
}

impl SystemCredentials {
    /// The numbers start beyond those of earlier ResourceManagers, which nodes still have.
    pub fn new(cluster_timestamp: i64) -> Self {
        Self { sequence: cluster_timestamp.wrapping_mul(1000), by_application: BTreeMap::new() }
    }

    pub fn set(&mut self, id: ApplicationId, token: Option<&Token>) {
        let Some(token) = token else { return drop(self.by_application.remove(&id)) };
        let mut credentials = Credentials::default();
        credentials.add_token(&token.proto.service, token.proto.clone());
        self.by_application.insert(id, credentials.encode().into());
        self.sequence += 1;
    }
}

impl NodeTokens {
    /// For a node whose heartbeat was accepted.
    pub fn answer(&self, news: TokenNews, response: &mut NodeHeartbeatResponseProto) {
        for id in news.keep_alive.into_iter().filter_map(|id| ids::application(Some(id)).ok()) {
            let _ = self.keep_alive.try_send(id);
        }
        let credentials = self.credentials.borrow();
        response.token_sequence_no = Some(credentials.sequence);
        if news.sequence != credentials.sequence {
            let entry = |(&id, bytes): (_, &Bytes)| SystemCredentialsForAppsProto {
                app_id: Some(ids::application_proto(id)),
                credentials_for_app: Some(bytes.clone()),
            };
            response.system_credentials_for_apps =
                credentials.by_application.iter().map(entry).collect();
        }
    }
}
