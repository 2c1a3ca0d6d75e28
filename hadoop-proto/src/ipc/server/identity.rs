//! Who the two ends are: what SASL has proved, and what the connection context claims.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;

use super::{AuthMethod, Caller};
use crate::common::UserInformationProto;
use crate::kerberos::Acceptor;

/// The server's own principal, and its keys.
#[derive(Clone, Debug)]
pub struct KerberosService {
    /// `service/host@REALM`, without `_HOST`.
    pub principal: String,
    /// Checks tickets for it.
    pub acceptor: Acceptor,
}

/// A connection keeps its names for as long as it lasts.
const MAX_NAME_BYTES: usize = 1024;

type Rules = dyn Fn(&str) -> Result<String, String> + Send + Sync;

/// Gives a principal's short name, or says why it has none. The default leaves names as they are.
#[derive(Clone, Default)]
pub struct ShortNames(Option<Arc<Rules>>);

/// The outcome of SASL, or of what stands in for it.
pub enum Proved {
    Nothing,
    Token { user: String, real_user: Option<String>, identifier: Bytes },
    Kerberos { principal: String },
}

impl ShortNames {
    /// `rules` must not block.
    pub fn new(rules: impl Fn(&str) -> Result<String, String> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(rules)))
    }

    fn of(&self, name: String) -> Result<String, String> {
        if name.len() > MAX_NAME_BYTES {
            return Err(format!("a user's name may have at most {MAX_NAME_BYTES} bytes"));
        }
        match &self.0 {
            Some(rules) => rules(&name),
            None => Ok(name),
        }
    }
}

impl fmt::Debug for ShortNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShortNames")
    }
}

/// The caller, or why there is none.
pub fn identify(
    proved: Proved,
    claimed: UserInformationProto,
    short_names: &ShortNames,
    peer: SocketAddr,
) -> Result<Caller, String> {
    let (mut principal, mut token_identifier) = (None, None);
    let (auth_method, user, real_user) = match (proved, claimed.effective_user) {
        (Proved::Token { user, .. }, Some(named)) if named != user => {
            return Err(format!("the token is for user {user:?}, and the context names another"));
        }
        (Proved::Token { user, real_user, identifier }, _) => {
            token_identifier = Some(identifier);
            (AuthMethod::Token, user, real_user)
        }
        // The real user is whom Kerberos says, whatever the context claims.
        (Proved::Kerberos { principal: own }, named) => {
            principal = Some(own.clone());
            match named.filter(|named| *named != own) {
                Some(named) => (AuthMethod::Kerberos, named, Some(own)),
                None => (AuthMethod::Kerberos, own, None),
            }
        }
        (Proved::Nothing, named) => {
            (AuthMethod::Simple, named.unwrap_or_default(), claimed.real_user)
        }
    };
    if user.is_empty() && auth_method != AuthMethod::Token {
        return Err("the connection context names no user".to_owned());
    }
    let real_user = real_user.map(|name| short_names.of(name)).transpose()?;
    let user = short_names.of(user)?;
    Ok(Caller { user, real_user, principal, auth_method, token_identifier, peer })
}
