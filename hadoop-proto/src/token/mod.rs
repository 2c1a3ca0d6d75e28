//! Signs and checks tokens. Which key is current, and when it rolls, is the caller's business.

mod credentials;
mod delegation;
mod vint;

use std::fmt;

use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use sha1::Sha1;

use crate::common::TokenProto;
use crate::yarn::{
    AmrmTokenIdentifierProto, ContainerTokenIdentifierProto, NmTokenIdentifierProto,
    YarnDelegationTokenIdentifierProto,
};
pub use credentials::{Credentials, CredentialsError, from_url_text, take_token, url_text};
pub use delegation::{HdfsIdentifier, StoredKey, tokens_conf};

/// The values of `TokenProto::kind`.
pub mod kind {
    /// Lets an attempt's AM call the ResourceManager.
    pub const AMRM: &str = "YARN_AM_RM_TOKEN";
    /// Lets an attempt call one NodeManager.
    pub const NM: &str = "NMToken";
    /// Proves a grant to the NodeManager that starts the container.
    pub const CONTAINER: &str = "ContainerToken";
    /// Lets a client call an AM.
    pub const CLIENT_TO_AM: &str = "YARN_CLIENT_TOKEN";
    /// Lets a job call the ResourceManager as its owner.
    pub const RM_DELEGATION: &str = "RM_DELEGATION_TOKEN";
    /// Lets a job call a NameNode as its owner.
    pub const HDFS_DELEGATION: &str = "HDFS_DELEGATION_TOKEN";
}

/// HMAC-SHA1 under one master key. Make it once per key: that halves the hashing per token.
#[derive(Clone)]
pub struct Signer(Hmac<Sha1>);

impl Signer {
    /// Prepares `key`, which may have any length.
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes keys of any length"))
    }

    /// The password for an encoded identifier.
    pub fn sign(&self, identifier: &[u8]) -> [u8; 20] {
        let mac = self.0.clone().chain_update(identifier);
        mac.finalize().into_bytes().into()
    }

    /// Whether `password` belongs to `identifier`, in constant time.
    pub fn verify(&self, identifier: &[u8], password: &[u8]) -> bool {
        let mac = self.0.clone().chain_update(identifier);
        mac.verify_slice(password).is_ok()
    }

    /// An AMRM token. Its service stays empty; the AM fills that in.
    pub fn amrm_token(&self, identifier: &AmrmTokenIdentifierProto) -> TokenProto {
        self.token(kind::AMRM, identifier.encode_to_vec(), "")
    }

    /// An NM token. `service` is the NodeManager's `ip:port`.
    pub fn nm_token(
        &self,
        identifier: &NmTokenIdentifierProto,
        service: impl Into<String>,
    ) -> TokenProto {
        self.token(kind::NM, identifier.encode_to_vec(), service)
    }

    /// A container token. `service` is the NodeManager's `ip:port`.
    pub fn container_token(
        &self,
        identifier: &ContainerTokenIdentifierProto,
        service: impl Into<String>,
    ) -> TokenProto {
        self.token(kind::CONTAINER, identifier.encode_to_vec(), service)
    }

    /// A token of any kind, from its encoded identifier.
    pub fn token(
        &self,
        kind: &str,
        identifier: impl Into<Bytes>,
        service: impl Into<String>,
    ) -> TokenProto {
        let identifier = identifier.into();
        TokenProto {
            password: Bytes::copy_from_slice(&self.sign(&identifier)),
            identifier,
            kind: kind.to_owned(),
            service: service.into(),
        }
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signer").finish_non_exhaustive()
    }
}

/// The user that a connection made with `token` acts as, for the kinds that YARN's ports accept.
pub fn user(token: &TokenProto) -> Option<String> {
    let identifier = token.identifier.clone();
    let attempt = match token.kind.as_str() {
        kind::AMRM => AmrmTokenIdentifierProto::decode(identifier).ok()?.app_attempt_id,
        kind::NM => NmTokenIdentifierProto::decode(identifier).ok()?.app_attempt_id,
        kind::RM_DELEGATION => {
            return YarnDelegationTokenIdentifierProto::decode(identifier).ok()?.owner;
        }
        _ => None,
    };
    attempt.map(|id| id.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yarn::{ApplicationAttemptIdProto, ApplicationIdProto};

    fn hex(bytes: &[u8]) -> String {
        bytes.iter().map(|b| format!("{b:02x}")).collect()
    }

    fn sample() -> (Signer, TokenProto) {
        let signer = Signer::new(&[1, 2, 3, 4, 5, 6, 7, 8]);
        let app = ApplicationIdProto::new(1_700_000_000_000, 1);
        let token = signer.amrm_token(&AmrmTokenIdentifierProto {
            app_attempt_id: Some(ApplicationAttemptIdProto::new(app, 1)),
            key_id: Some(-2),
        });
        (signer, token)
    }

    #[test]
    fn token_and_credentials_have_the_bytes_that_java_gives() {
        let identifier = "0a0d0a0908011080d095ffbc31100110feffffffffffffffff01";
        let password = "61449c29838b4caedb2ef326079a88a45ff6442b";
        let (_, token) = sample();
        assert_eq!(hex(&token.identifier), identifier);
        assert_eq!(hex(&token.password), password);
        assert_eq!(user(&token).unwrap(), "appattempt_1700000000000_0001_000001");

        let mut credentials = Credentials::default();
        credentials.add_token("", token);
        let kind = hex(b"YARN_AM_RM_TOKEN");
        assert_eq!(
            hex(&credentials.encode()),
            format!("484454530001001a{identifier}14{password}10{kind}0000")
        );
    }

    #[test]
    fn only_the_whole_right_password_verifies() {
        let (signer, token) = sample();
        assert!(signer.verify(&token.identifier, &token.password));
        assert!(!signer.verify(&token.identifier, &token.password[..19]));
        assert!(!signer.verify(&token.identifier, b""));
        assert!(!signer.verify(&token.identifier[1..], &token.password));
        assert!(!Signer::new(b"other").verify(&token.identifier, &token.password));
    }
}
