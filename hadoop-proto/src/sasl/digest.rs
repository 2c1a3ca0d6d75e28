//! DIGEST-MD5 (RFC 2831) as Hadoop uses it: user name and password are the base64 of a token's
//! identifier and password.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use super::directives::{Directives, quote};
use super::failure;
use crate::{Exception, RemoteError};

pub(super) const MECHANISM: &str = "DIGEST-MD5";
pub(super) const REALM: &str = "default";
const URI: &str = "/default";
const NONCE_COUNT: &str = "00000001";
const QOP: &str = "auth";

/// All that goes into the digests, bar the password.
#[derive(Debug)]
pub(super) struct Exchange {
    username: String,
    nonce: String,
    cnonce: String,
    authzid: Option<String>,
}

/// The server's first message.
pub(super) fn challenge(nonce: &str) -> String {
    let nonce = quote(nonce);
    format!(r#"realm="{REALM}",nonce={nonce},qop="{QOP}",charset=utf-8,algorithm=md5-sess"#)
}

impl Exchange {
    /// The client's view, from the server's challenge.
    pub fn from_challenge(
        challenge: &[u8],
        identifier: &[u8],
        cnonce: &str,
    ) -> Result<Self, RemoteError> {
        let directives = Directives::parse(challenge)?;
        let offered = directives.optional("qop")?.unwrap_or(QOP);
        if !offered.split(',').any(|qop| qop.trim() == QOP) {
            return Err(failure(format!(
                "the server wants protection {offered:?} (hadoop.rpc.protection), but only {QOP:?} is supported"
            )));
        }
        Ok(Self {
            username: BASE64_STANDARD.encode(identifier),
            nonce: directives.required("nonce")?.to_owned(),
            cnonce: cnonce.to_owned(),
            authzid: None,
        })
    }

    /// The server's view, from the client's response, and the digest that the client claims.
    pub fn from_response(response: &[u8], nonce: &str) -> Result<(Self, String), RemoteError> {
        let directives = Directives::parse(response)?;
        let username = directives.required("username")?;
        let authzid = directives.optional("authzid")?;
        for (name, got, expected) in [
            ("nonce", directives.required("nonce")?, nonce),
            ("nc", directives.required("nc")?, NONCE_COUNT),
            ("realm", directives.required("realm")?, REALM),
            ("digest-uri", directives.required("digest-uri")?, URI),
            ("qop", directives.optional("qop")?.unwrap_or(QOP), QOP),
            ("authzid", authzid.unwrap_or(username), username),
        ] {
            if got != expected {
                return Err(failure(format!("the DIGEST-MD5 response has the wrong {name}")));
            }
        }
        let exchange = Self {
            username: username.to_owned(),
            nonce: nonce.to_owned(),
            cnonce: directives.required("cnonce")?.to_owned(),
            authzid: authzid.map(str::to_owned),
        };
        Ok((exchange, directives.required("response")?.to_owned()))
    }

    /// The token identifier that the user name spells.
    pub fn identifier(&self) -> Result<Vec<u8>, RemoteError> {
        let decoded = BASE64_STANDARD.decode(&self.username);
        decoded.map_err(|_| Exception::InvalidToken.with("the token identifier is not base64"))
    }

    /// The client's message.
    pub fn response(&self, password: &[u8]) -> String {
        let [username, nonce, cnonce] =
            [&self.username, &self.nonce, &self.cnonce].map(|v| quote(v));
        let digest = self.client_digest(password);
        format!(
            "charset=utf-8,username={username},realm=\"{REALM}\",nonce={nonce},nc={NONCE_COUNT},\
             cnonce={cnonce},digest-uri=\"{URI}\",maxbuf=65536,response={digest},qop={QOP}"
        )
    }

    /// The client's proof that it knows the password.
    pub fn client_digest(&self, password: &[u8]) -> String {
        self.digest(password, "AUTHENTICATE")
    }

    /// The server's proof, sent as `rspauth`.
    pub fn server_digest(&self, password: &[u8]) -> String {
        self.digest(password, "")
    }

    fn digest(&self, password: &[u8], method: &str) -> String {
        let Self { username, nonce, cnonce, authzid } = self;
        let password = BASE64_STANDARD.encode(password);
        let mut a1 = Md5::digest(format!("{username}:{REALM}:{password}")).to_vec();
        for part in [nonce, cnonce].into_iter().chain(authzid) {
            a1.push(b':');
            a1.extend_from_slice(part.as_bytes());
        }
        let (a1, a2) = (hex_md5(a1), hex_md5(format!("{method}:{URI}")));
        hex_md5(format!("{a1}:{nonce}:{NONCE_COUNT}:{cnonce}:{QOP}:{a2}"))
    }
}

/// Compares digests in constant time.
pub(super) fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

fn hex_md5(input: impl AsRef<[u8]>) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(input).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_those_that_java_gives() {
        let decode = |text| BASE64_STANDARD.decode(text).unwrap();
        let identifier = decode("Cg0KCQgBEIDQlf+8MRABEP7//////////wE=");
        let password = decode("YUScKYOLTK7bLvMmB5qIpF/2RCs=");
        let nonce = "cGZ9feaB2jeJahC3EqagSpLDrv7o8W5I25+zSSBh";
        let cnonce = "UAySmEWKeqMd0O1aRl/n6iXmuMGgwy4Eai+rCUly";

        let client = Exchange::from_challenge(challenge(nonce).as_bytes(), &identifier, cnonce);
        let response = client.unwrap().response(&password);
        let (server, claimed) = Exchange::from_response(response.as_bytes(), nonce).unwrap();
        assert_eq!(claimed, "4677511a1b550311aa71584e87c792d3");
        assert_eq!(server.server_digest(&password), "ad11242567820bd766a02671ac5b8bd5");
        assert_eq!(server.identifier(), Ok(identifier));
    }

    #[test]
    fn a_server_that_insists_on_privacy_is_refused() {
        let error = Exchange::from_challenge(br#"nonce="n",qop="auth-conf""#, b"id", "c");
        assert!(error.unwrap_err().message.contains("hadoop.rpc.protection"));
    }
}
