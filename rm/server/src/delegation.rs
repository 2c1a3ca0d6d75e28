//! The ResourceManager's own delegation tokens, for every way in. Passwords are made and checked
//! here; the core knows which tokens are live, and who may renew and cancel each.

use std::net::SocketAddr;
use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::server::{self, AuthMethod, TokenGrant};
use hadoop_proto::token::{Signer, kind};
use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::{
    Caller, CancelDelegationToken, DelegationToken, FindDelegationKey, GetDelegationToken,
    MasterKey, RenewDelegationToken, Secret,
};
use tracing::info;

use crate::core_loop::Core;
use crate::system::random;
use crate::users::{Rules, Users, own_user};
use crate::wire::is_access_denied;
use crate::wire::tokens::{claimed_token, signed_token};

/// The longest owner, renewer or real user of a token.
const LONGEST_NAME: usize = 1024;

/// Issues, renews, cancels and checks delegation tokens.
#[derive(Clone)]
pub struct DelegationTokens {
    core: Core,
    users: Arc<Users>,
    /// Whose renewals count as our own.
    own_name: Option<Arc<str>>,
}

/// A new token, and what its identifier says.
pub struct IssuedToken {
    pub token: TokenProto,
    pub owner: String,
    pub renewer: String,
    pub expiry_ms: u64,
    pub max_ms: u64,
}

/// Why a token is not issued, renewed or cancelled.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TokenError {
    /// The token is not a live one of ours.
    #[error("{0}")]
    Invalid(String),
    /// This caller may not.
    #[error("{0}")]
    Denied(String),
    #[error("{}", .0.message)]
    Other(RemoteError),
}

impl DelegationTokens {
    pub(crate) fn new(core: Core, users: Arc<Users>) -> Self {
        let principal = users.login.initiator().map(|initiator| initiator.principal().to_owned());
        Self { core, own_name: principal.or_else(own_user).map(Into::into), users }
    }

    /// A token that stands for `caller`, once it is stored.
    pub async fn get(
        &self,
        caller: &server::Caller,
        renewer: &str,
    ) -> Result<IssuedToken, TokenError> {
        let user = self.admit(caller).await?;
        let (owner, real_user) = (caller.full_user(), caller.full_real_user().unwrap_or_default());
        let refuse = |fault: String| TokenError::Other(Exception::Yarn.with(fault));
        if [owner, real_user, renewer].iter().any(|name| name.len() > LONGEST_NAME) {
            return Err(refuse(format!("a name in a token can have {LONGEST_NAME} bytes")));
        }
        let request = GetDelegationToken {
            owner: owner.into(),
            renewer: match renewer {
                "" => String::new(),
                name => self.users.login.short_name(name).map_err(refuse)?,
            },
            real_user: real_user.to_owned(),
            spare_key: Secret(random().map_err(|error| refuse(error.to_string()))?),
        };
        let (live, key) = self.core.call(user, request).await?;
        let DelegationToken { number, renewer, max_ms, .. } = &*live.token;
        info!(number, ?owner, ?renewer, "a delegation token is issued");
        Ok(IssuedToken {
            token: signed_token(&live.token, key),
            owner: owner.to_owned(),
            renewer: renewer.clone(),
            expiry_ms: live.expiry_ms,
            max_ms: *max_ms,
        })
    }

    /// Extends a token for its renewer, and gives its new expiry once that is stored.
    pub async fn renew(
        &self,
        caller: &server::Caller,
        token: &TokenProto,
    ) -> Result<u64, TokenError> {
        let user = self.admit(caller).await?;
        let is_own = self.own_name.as_deref() == Some(caller.full_user());
        self.renew_as(if is_own { Caller::ResourceManager } else { user }, token).await
    }

    /// Ends a token for its owner or its renewer, who as in Hadoop need not know its password.
    pub async fn cancel(
        &self,
        caller: &server::Caller,
        token: &TokenProto,
    ) -> Result<(), TokenError> {
        self.cancel_as(self.admit(caller).await?, caller.full_user(), token).await
    }

    /// The caller whom a token stands for, where it is shown with its password.
    pub async fn verify(
        &self,
        token: &TokenProto,
        peer: SocketAddr,
    ) -> Result<server::Caller, RemoteError> {
        let (claim, key) = self.look_up(&token.identifier).await?;
        if token.kind != kind::RM_DELEGATION || !has_password(token, key) {
            return Err(Exception::InvalidToken.with("the token has the wrong kind or password"));
        }
        let short_name = |name: &str| {
            self.users.login.short_name(name).map_err(|fault| Exception::InvalidToken.with(fault))
        };
        Ok(server::Caller {
            user: short_name(&claim.owner)?,
            real_user: real_user(&claim).map(short_name).transpose()?,
            principal: None,
            auth_method: AuthMethod::Token,
            token_identifier: Some(token.identifier.clone()),
            peer,
        })
    }

    /// What SASL needs to check that a caller holds the token.
    pub(crate) async fn grant(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        let (claim, key) = self.look_up(identifier).await?;
        Ok(TokenGrant {
            password: signed_token(&claim, key).password.into(),
            user: claim.owner.to_string(),
            real_user: real_user(&claim).map(str::to_owned),
        })
    }

    pub(crate) async fn renew_as(
        &self,
        caller: Caller,
        token: &TokenProto,
    ) -> Result<u64, TokenError> {
        let (claim, key) = self.look_up(&token.identifier).await?;
        if !has_password(token, key) {
            return Err(TokenError::Denied("the token has the wrong password".to_owned()));
        }
        Ok(self.core.call(caller, RenewDelegationToken { token: claim }).await?)
    }

    pub(crate) async fn cancel_as(
        &self,
        caller: Caller,
        full_name: &str,
        token: &TokenProto,
    ) -> Result<(), TokenError> {
        let token = claimed_token(&token.identifier)?;
        let number = token.number;
        let request = CancelDelegationToken { token, full_name: full_name.to_owned() };
        self.core.call(caller, request).await?;
        info!(number, by = ?full_name, "a delegation token is cancelled");
        Ok(())
    }

    /// In a secure cluster a token must not beget another, or keep itself alive.
    async fn admit(&self, caller: &server::Caller) -> Result<Caller, TokenError> {
        if self.users.login.initiator().is_some() && caller.auth_method != AuthMethod::Kerberos {
            return Err(TokenError::Denied(
                "delegation tokens are issued, renewed and cancelled only for callers that \
                 Kerberos has authenticated"
                    .to_owned(),
            ));
        }
        let user = self.users.principal_of(caller, Rules::None).await?;
        Ok(Caller::User { user, address: Some(caller.peer.ip().to_canonical()) })
    }

    async fn look_up(
        &self,
        identifier: &[u8],
    ) -> Result<(Arc<DelegationToken>, MasterKey), RemoteError> {
        let token = claimed_token(identifier)?;
        let request = FindDelegationKey { token: Arc::clone(&token) };
        Ok((token, self.core.call(Caller::ResourceManager, request).await?))
    }
}

fn has_password(token: &TokenProto, key: MasterKey) -> bool {
    Signer::new(&key.bytes).verify(&token.identifier, &token.password)
}

fn real_user(token: &DelegationToken) -> Option<&str> {
    Some(&*token.real_user).filter(|name| !name.is_empty() && **name != *token.owner)
}

impl From<RemoteError> for TokenError {
    fn from(error: RemoteError) -> Self {
        if error.class == Exception::InvalidToken {
            return Self::Invalid(error.message);
        }
        match error.message.split_once(": ").filter(|_| is_access_denied(&error)) {
            Some((_class, fault)) => Self::Denied(fault.to_owned()),
            None => Self::Other(error),
        }
    }
}

/// Stock wraps each refusal in a `YarnException`, whose text starts with the class of its cause.
impl From<TokenError> for RemoteError {
    fn from(error: TokenError) -> Self {
        let wrapped = |cause: Exception, fault| Exception::Yarn.with(format!("{cause}: {fault}"));
        match error {
            TokenError::Invalid(fault) => wrapped(Exception::InvalidToken, fault),
            TokenError::Denied(fault) => wrapped(Exception::AccessControl, fault),
            TokenError::Other(error) => error,
        }
    }
}
