//! Calls about delegation tokens, and the keys of client-to-AM tokens.

use std::fmt;
use std::sync::Arc;

use crate::MasterKey;

/// Key bytes, which `Debug` does not show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Secret(pub [u8; 8]);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// What signs the tokens with which clients call an attempt's AM, in a secure cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientKey {
    /// The one that the driver derives from the attempt's id and this activation's secret.
    Derived,
    /// The one that an earlier ResourceManager stored.
    Recovered(Secret),
}

/// A delegation token's identifier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DelegationToken {
    /// Whom it stands for; a whole principal if Kerberos authenticated them.
    pub owner: Arc<str>,
    /// The short name of who may renew it; empty if nobody may.
    pub renewer: String,
    /// The proxy user who got it for the owner, else empty.
    pub real_user: String,
    pub issue_ms: u64,
    /// When it ends, however often it is renewed.
    pub max_ms: u64,
    pub number: i32,
    pub key_id: i32,
}

/// A token that has been issued and not cancelled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveToken {
    pub token: Arc<DelegationToken>,
    /// When it ends unless it is renewed.
    pub expiry_ms: u64,
}

/// A new token for the caller. The answer comes once it is stored.
#[derive(Clone, Debug)]
pub struct GetDelegationToken {
    pub owner: Arc<str>,
    pub renewer: String,
    pub real_user: String,
    /// Random. It becomes the master key if a new one is due.
    pub spare_key: Secret,
}

/// The answer to [`GetDelegationToken`].
pub type SignableToken = (LiveToken, MasterKey);

/// The key that signed a token, if the token is live.
#[derive(Clone, Debug)]
pub struct FindDelegationKey {
    pub token: Arc<DelegationToken>,
}

/// Extends a token whose password the driver has checked. The answer is its new expiry, once that
/// is stored.
#[derive(Clone, Debug)]
pub struct RenewDelegationToken {
    pub token: Arc<DelegationToken>,
}

/// Ends a token. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct CancelDelegationToken {
    pub token: Arc<DelegationToken>,
    /// The caller, as a token of theirs would name its owner.
    pub full_name: String,
}
