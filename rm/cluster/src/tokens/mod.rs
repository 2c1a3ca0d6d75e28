//! Delegation tokens: those that we issue, and the wait for the renewal of applications' own.

mod issued;
mod renewal;

pub use self::issued::DelegationRecord;
pub(crate) use self::issued::IssuedTokens;
pub(crate) use self::renewal::Renewals;
pub use self::renewal::{RenewalWork, TokenHolder};
