//! Delegation tokens and client-to-AM tokens.

use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use hadoop_proto::token::{Signer, kind};
use hadoop_proto::yarn::{ClientToAmTokenIdentifierProto, YarnDelegationTokenIdentifierProto};
use hadoop_proto::{Exception, Message, RemoteError};
use ryarn_cluster::{ApplicationReport, AttemptId, ClientKey, DelegationToken, MasterKey, Secret};

use super::{Wire, ids};

impl Wire {
    /// In a secure cluster, derives the keys of new attempts from `secret`. The core then needs no
    /// random bytes to start an attempt.
    pub fn with_client_secret(mut self, secret: &[u8]) -> Self {
        let is_secure = self.settings.security.kerberos.is_some();
        self.client_secret = is_secure.then(|| Arc::new(Signer::new(secret)));
        self
    }

    /// `None` in a cluster that is not secure.
    pub(super) fn client_key(&self, attempt: AttemptId, key: ClientKey) -> Option<Secret> {
        let secret = self.client_secret.as_ref()?;
        match key {
            ClientKey::Recovered(key) => Some(key),
            ClientKey::Derived => {
                secret.sign(attempt.to_string().as_bytes()).first_chunk().copied().map(Secret)
            }
        }
    }

    /// The token with which `client` calls the AM. The client fills in its service.
    pub(super) fn client_token(
        &self,
        report: &ApplicationReport,
        client: &str,
    ) -> Option<TokenProto> {
        let attempt = report.attempt.as_ref()?.id;
        let Secret(key) = self.client_key(attempt, report.client_key?)?;
        let identifier = ClientToAmTokenIdentifierProto {
            app_attempt_id: Some(ids::attempt_proto(attempt)),
            client_name: Some(client.to_owned()),
        };
        Some(Signer::new(&key).token(kind::CLIENT_TO_AM, identifier.encode_to_vec(), ""))
    }
}

/// What an identifier claims.
pub fn claimed_token(identifier: &[u8]) -> Result<Arc<DelegationToken>, RemoteError> {
    let proto = YarnDelegationTokenIdentifierProto::decode(identifier).ok();
    let fault = "this is not a ResourceManager's delegation token";
    proto.and_then(delegation_token).ok_or_else(|| Exception::InvalidToken.with(fault))
}

/// The token with its password. The client fills in its service.
pub fn signed_token(token: &DelegationToken, key: MasterKey) -> TokenProto {
    Signer::new(&key.bytes).token(kind::RM_DELEGATION, identifier(token).encode_to_vec(), "")
}

pub(super) fn delegation_token(
    proto: YarnDelegationTokenIdentifierProto,
) -> Option<Arc<DelegationToken>> {
    Some(Arc::new(DelegationToken {
        issue_ms: proto.issue_date().try_into().ok()?,
        max_ms: proto.max_date().try_into().ok()?,
        number: proto.sequence_number(),
        key_id: proto.master_key_id(),
        owner: proto.owner.filter(|owner| !owner.is_empty())?.into(),
        renewer: proto.renewer.unwrap_or_default(),
        real_user: proto.real_user.unwrap_or_default(),
    }))
}

/// Stock signs a stored token anew, so these must be its bytes: it leaves out what is empty or 0.
pub(super) fn identifier(token: &DelegationToken) -> YarnDelegationTokenIdentifierProto {
    fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
        (value != T::default()).then_some(value)
    }
    YarnDelegationTokenIdentifierProto {
        owner: unless_default(token.owner.to_string()),
        renewer: unless_default(token.renewer.clone()),
        real_user: unless_default(token.real_user.clone()),
        issue_date: unless_default(token.issue_ms as i64),
        max_date: unless_default(token.max_ms as i64),
        sequence_number: unless_default(token.number),
        master_key_id: unless_default(token.key_id),
    }
}
