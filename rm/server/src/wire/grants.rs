//! Granted containers and their tokens. A token is a pure function of what the core gives, so a
//! replayed reply has the same bytes.

use hadoop_proto::Message;
use hadoop_proto::common::TokenProto;
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::*;
use ryarn_cluster::{AttemptId, Grant, Grants, MasterKey, NodeAddress, Submission};

use super::{Wire, ids};

/// What the container tokens of one reply or launch have in common.
pub(super) struct ContainerTokens<'a> {
    wire: &'a Wire,
    signer: Signer,
    key_id: i32,
    user: &'a str,
    log_context: Option<LogAggregationContextProto>,
    expiry_ms: u64,
}

impl Wire {
    pub(super) fn containers<'a>(
        &'a self,
        grants: &'a Grants,
    ) -> impl Iterator<Item = ContainerProto> {
        // Preparing a key costs as much as a signature, and most replies grant nothing.
        let mut tokens = None;
        grants.containers.iter().map(move |grant| {
            let tokens = tokens.get_or_insert_with(|| {
                ContainerTokens::new(
                    self,
                    &grants.submission,
                    grants.container_key,
                    grants.token_expiry_ms,
                )
            });
            let container_token = Some(tokens.token(grant, ContainerTypeProto::Task));
            ContainerProto { container_token, ..self.container(grant) }
        })
    }

    pub(super) fn nm_tokens(&self, grants: &Grants) -> impl Iterator<Item = NmTokenProto> {
        let mut signer = None;
        grants.new_nodes.iter().map(move |node| {
            let signer = signer.get_or_insert_with(|| Signer::new(&grants.nm_key.bytes));
            let token =
                nm_token(signer, grants.nm_key.id, grants.attempt, &grants.submission.user, node);
            NmTokenProto { node_id: Some(ids::node_proto(&node.id)), token: Some(token) }
        })
    }

    /// A container, without its token.
    pub(super) fn container(&self, grant: &Grant) -> ContainerProto {
        ContainerProto {
            id: Some(ids::container_proto(grant.id)),
            node_id: Some(ids::node_proto(&grant.node.id)),
            node_http_address: Some(grant.node.http_address.clone()),
            resource: Some(self.resource_proto(&grant.size)),
            priority: Some(priority(grant)),
            execution_type: Some(execution_type(grant)),
            allocation_request_id: Some(grant.key.request_id),
            version: Some(grant.version),
            allocation_tags: tags(grant),
            ..Default::default()
        }
    }
}

impl<'a> ContainerTokens<'a> {
    pub fn new(wire: &'a Wire, submission: &'a Submission, key: MasterKey, expiry_ms: u64) -> Self {
        let log_context = submission.log_aggregation_context.clone();
        Self {
            wire,
            signer: Signer::new(&key.bytes),
            key_id: key.id,
            user: &submission.user,
            log_context: log_context.and_then(|bytes| Message::decode(bytes).ok()),
            expiry_ms,
        }
    }

    pub fn token(&self, grant: &Grant, kind: ContainerTypeProto) -> TokenProto {
        let identifier = ContainerTokenIdentifierProto {
            container_id: Some(ids::container_proto(grant.id)),
            nm_host_addr: Some(grant.node.address.clone()),
            app_submitter: Some(self.user.to_owned()),
            resource: Some(self.wire.resource_proto(&grant.size)),
            expiry_time_stamp: Some(self.expiry_ms as i64),
            master_key_id: Some(self.key_id),
            rm_identifier: Some(self.wire.rm_identifier),
            priority: Some(priority(grant)),
            creation_time: Some(grant.created_ms as i64),
            log_aggregation_context: self.log_context.clone(),
            node_label_expression: Some(grant.label.as_deref().unwrap_or_default().to_owned()),
            container_type: Some(kind.into()),
            execution_type: Some(execution_type(grant)),
            version: Some(grant.version),
            allocation_request_id: Some(grant.key.request_id),
            allocation_tags: tags(grant),
        };
        self.signer.container_token(&identifier, &grant.node.token_service)
    }
}

pub(super) fn nm_token(
    signer: &Signer,
    key_id: i32,
    attempt: AttemptId,
    user: &str,
    node: &NodeAddress,
) -> TokenProto {
    let identifier = NmTokenIdentifierProto {
        app_attempt_id: Some(ids::attempt_proto(attempt)),
        node_id: Some(ids::node_proto(&node.id)),
        app_submitter: Some(user.to_owned()),
        key_id: Some(key_id),
    };
    signer.nm_token(&identifier, &node.token_service)
}

pub(super) fn amrm_token(attempt: AttemptId, key: MasterKey) -> TokenProto {
    let identifier = AmrmTokenIdentifierProto {
        app_attempt_id: Some(ids::attempt_proto(attempt)),
        key_id: Some(key.id),
    };
    Signer::new(&key.bytes).amrm_token(&identifier)
}

#[inline]
fn tags(grant: &Grant) -> Vec<String> {
    grant.tags.as_ref().map_or_else(Vec::new, |tags| tags.iter().cloned().collect())
}

pub(super) fn priority(grant: &Grant) -> PriorityProto {
    PriorityProto { priority: Some(grant.key.priority) }
}

pub(super) fn execution_type(grant: &Grant) -> i32 {
    super::updates::execution_type_proto(grant.execution_type)
}
