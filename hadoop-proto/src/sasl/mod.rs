//! Hadoop's SASL negotiation, with SIMPLE and TOKEN (DIGEST-MD5). Messages in, messages out: no
//! sockets, and the caller supplies the nonce.

mod client;
mod digest;
mod directives;
mod server;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;

use crate::common::RpcSaslProto;
use crate::common::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::{Exception, RemoteError};
pub use client::{ClientStep, SaslClient};
pub use server::{Proof, SaslServer, ServerStep};

/// How a caller proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AuthMethod {
    /// The caller is taken at its word.
    Simple,
    /// The caller knows the password of a token.
    Token,
}

/// What a mechanism does to the stream after it has agreed on integrity or privacy.
pub trait Protection: Send + 'static {
    /// Signs or encrypts outgoing bytes.
    fn wrap(&mut self, plain: &[u8]) -> Bytes;
    /// Checks or decrypts incoming bytes. `None` means that they were tampered with.
    fn unwrap(&mut self, wrapped: Bytes) -> Option<Bytes>;
}

/// A fresh nonce from the operating system's random source.
pub fn nonce() -> std::io::Result<String> {
    let mut random = [0; 30];
    getrandom::fill(&mut random).map_err(|e| std::io::Error::other(e.to_string()))?;
    Ok(BASE64_STANDARD.encode(random))
}

impl AuthMethod {
    /// The name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Simple => "SIMPLE",
            Self::Token => "TOKEN",
        }
    }

    /// The entry that a server offers. A client must send it back exactly so.
    fn entry(self) -> SaslAuth {
        let method = self.name().to_owned();
        match self {
            Self::Simple => SaslAuth { method, ..SaslAuth::default() },
            Self::Token => SaslAuth {
                method,
                mechanism: digest::MECHANISM.to_owned(),
                protocol: Some(String::new()),
                server_id: Some(digest::REALM.to_owned()),
                challenge: None,
            },
        }
    }
}

/// The refusal of a method that a port does not offer. Operators search for this text.
pub(crate) fn not_enabled(method: &str, offered: &[AuthMethod]) -> RemoteError {
    let names: Vec<_> = offered.iter().map(|m| m.name()).collect();
    let names = names.join(", ");
    Exception::AccessControl
        .with(format!("{method} authentication is not enabled.  Available:[{names}]"))
}

fn message(state: SaslState, token: Option<Bytes>, auths: Vec<SaslAuth>) -> RpcSaslProto {
    RpcSaslProto { version: None, state: state.into(), token, auths }
}

fn failure(reason: impl Into<String>) -> RemoteError {
    Exception::Sasl.with(reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::TokenProto;
    use crate::token::Signer;

    const BOTH: &[AuthMethod] = &[AuthMethod::Simple, AuthMethod::Token];

    fn token() -> TokenProto {
        Signer::new(b"key").token("kind", "identifier", "")
    }

    /// Both sides, at the point where the client's INITIATE is on its way.
    fn initiated() -> (SaslClient, SaslServer, RpcSaslProto) {
        let (mut client, negotiate) = SaslClient::start(token(), "cnonce".into());
        let mut server = SaslServer::new(BOTH, "nonce".into());
        let Ok(ServerStep::Reply(offer)) = server.step(negotiate) else { panic!("no offer") };
        assert_eq!(offer.auths[0].method, "TOKEN");
        let Ok(ClientStep::Send(initiate)) = client.step(offer) else { panic!("no INITIATE") };
        (client, server, initiate)
    }

    fn verify(
        server: &mut SaslServer,
        initiate: RpcSaslProto,
        password: &[u8],
    ) -> Result<RpcSaslProto, RemoteError> {
        let ServerStep::Verify(proof) = server.step(initiate)? else { panic!("no proof") };
        proof.verify(password)
    }

    #[test]
    fn each_side_proves_that_it_knows_the_password() {
        let (mut client, mut server, initiate) = initiated();
        let success = verify(&mut server, initiate, &token().password).unwrap();
        assert_eq!(client.step(success), Ok(ClientStep::Authenticated));

        let (_, mut server, initiate) = initiated();
        let refusal = verify(&mut server, initiate, b"other").unwrap_err();
        assert_eq!(refusal.class, Exception::Sasl);

        for rspauth in [None, Some("rspauth=00000000000000000000000000000000".into())] {
            let (mut client, ..) = initiated();
            assert!(client.step(message(SaslState::Success, rspauth, vec![])).is_err());
        }
    }

    #[test]
    fn a_response_cannot_be_replayed() {
        let (.., initiate) = initiated();
        let mut server = SaslServer::new(BOTH, "another nonce".into());
        server.step(message(SaslState::Negotiate, None, vec![])).unwrap();
        assert!(verify(&mut server, initiate, &token().password).is_err());
    }

    #[test]
    fn simple_needs_an_offer_and_gets_no_reply() {
        let simple = || message(SaslState::Initiate, None, vec![AuthMethod::Simple.entry()]);
        let (_, mut server, _) = initiated();
        assert!(matches!(server.step(simple()), Ok(ServerStep::Simple(None))));

        let mut server = SaslServer::new(&[AuthMethod::Token], "nonce".into());
        assert!(matches!(server.step(simple()), Ok(ServerStep::Reply(_))));
        assert_eq!(server.step(simple()).unwrap_err().class, Exception::AccessControl);
    }

    #[test]
    fn a_damaged_response_never_passes_without_the_password() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let (_, mut server, mut initiate) = initiated();
            let mut text = initiate.token().to_vec();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..text.len());
                text[at] = rng.choice(*b"\"\\,= a\xff\0").unwrap();
            }
            if rng.bool() {
                text.truncate(rng.usize(..text.len()));
            }
            initiate.token = Some(text.into());
            assert!(verify(&mut server, initiate, b"other").is_err());
        }
    }
}
