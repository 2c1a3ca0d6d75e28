//! DIGEST-MD5 (RFC 2831) as Hadoop uses it: user name and password are the base64 of a token's
//! identifier and password.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use super::digest_layer::{Cipher, DigestLayer};
use super::directives::{Directives, quote};
use super::{BUFFER_BYTES, Layer, Qop, check_buffer, failure};
use crate::ipc::frame::Side;
use crate::{Exception, RemoteError};

pub(super) const MECHANISM: &str = "DIGEST-MD5";
pub(super) const REALM: &str = "default";
const URI: &str = "/default";
const NONCE_COUNT: &str = "00000001";

/// All that goes into the digests, bar the password.
#[derive(Debug)]
pub(super) struct Exchange {
    username: String,
    nonce: String,
    cnonce: String,
    authzid: Option<String>,
    qop: Qop,
    /// Only with privacy.
    cipher: Option<Cipher>,
    /// The longest wrapped message to send.
    peer_buffer: usize,
}

/// The server's first message.
pub(super) fn challenge(nonce: &str, offered: &[Qop]) -> String {
    let (nonce, qops) =
        (quote(nonce), Vec::from_iter(offered.iter().copied().map(qop_name)).join(","));
    let ciphers = match offered.contains(&Qop::Privacy) {
        true => format!("cipher={},", quote(&Cipher::ALL.map(Cipher::name).join(","))),
        false => String::new(),
    };
    format!(
        r#"realm="{REALM}",nonce={nonce},qop="{qops}",charset=utf-8,{ciphers}algorithm=md5-sess"#
    )
}

impl Exchange {
    /// The client's view, from the server's challenge.
    pub fn from_challenge(
        challenge: &[u8],
        identifier: &[u8],
        cnonce: &str,
        wanted: &[Qop],
    ) -> Result<Self, RemoteError> {
        let directives = Directives::parse(challenge)?;
        let named = named_qops(&directives)?;
        let is_named = |&qop: &Qop| items(named).any(|item| item == qop_name(qop));
        let qop =
            Qop::first_common(wanted, &Vec::from_iter(Qop::ALL.into_iter().filter(is_named)))?;
        Ok(Self {
            username: BASE64_STANDARD.encode(identifier),
            nonce: directives.required("nonce")?.to_owned(),
            cnonce: cnonce.to_owned(),
            authzid: None,
            qop,
            cipher: cipher(&directives, qop, |list, name| items(list).any(|item| item == name))?,
            peer_buffer: peer_buffer(&directives, qop)?,
        })
    }

    /// The server's view, from the client's response, and the digest that the client claims.
    pub fn from_response(
        response: &[u8],
        nonce: &str,
        offered: &[Qop],
    ) -> Result<(Self, String), RemoteError> {
        let directives = Directives::parse(response)?;
        let username = directives.required("username")?;
        let authzid = directives.optional("authzid")?;
        for (name, got, expected) in [
            ("nonce", directives.required("nonce")?, nonce),
            ("nc", directives.required("nc")?, NONCE_COUNT),
            ("realm", directives.required("realm")?, REALM),
            ("digest-uri", directives.required("digest-uri")?, URI),
            ("authzid", authzid.unwrap_or(username), username),
        ] {
            if got != expected {
                return Err(failure(format!("the DIGEST-MD5 response has the wrong {name}")));
            }
        }
        let chosen = named_qops(&directives)?;
        let qop = offered.iter().copied().find(|&qop| qop_name(qop) == chosen);
        let qop = qop.ok_or_else(|| Qop::not_offered(offered))?;
        let exchange = Self {
            username: username.to_owned(),
            nonce: nonce.to_owned(),
            cnonce: directives.required("cnonce")?.to_owned(),
            authzid: authzid.map(str::to_owned),
            qop,
            cipher: cipher(&directives, qop, |chosen, name| chosen == name)?,
            peer_buffer: peer_buffer(&directives, qop)?,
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
        let qop = qop_name(self.qop);
        let cipher =
            self.cipher.map(|it| format!(",cipher={}", quote(it.name()))).unwrap_or_default();
        format!(
            "charset=utf-8,username={username},realm=\"{REALM}\",nonce={nonce},nc={NONCE_COUNT},\
             cnonce={cnonce},digest-uri=\"{URI}\",maxbuf={BUFFER_BYTES},response={digest},\
             qop={qop}{cipher}"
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

    /// What protects the frames of `side` from here on.
    pub fn layer(&self, side: Side, password: &[u8]) -> Layer {
        if self.qop == Qop::Authentication {
            return None;
        }
        Some(Box::new(DigestLayer::new(
            side,
            &self.secret(password),
            self.cipher,
            self.peer_buffer,
        )))
    }

    fn digest(&self, password: &[u8], method: &str) -> String {
        let Self { nonce, cnonce, qop, .. } = self;
        let a2 = hex_md5(match qop {
            Qop::Authentication => format!("{method}:{URI}"),
            _ => format!("{method}:{URI}:{:032}", 0),
        });
        let (a1, qop) = (u128::from_be_bytes(self.secret(password)), qop_name(*qop));
        hex_md5(format!("{a1:032x}:{nonce}:{NONCE_COUNT}:{cnonce}:{qop}:{a2}"))
    }

    /// The RFC's H(A1).
    fn secret(&self, password: &[u8]) -> [u8; 16] {
        let Self { username, nonce, cnonce, authzid, .. } = self;
        let password = BASE64_STANDARD.encode(password);
        let mut a1 = Md5::digest(format!("{username}:{REALM}:{password}")).to_vec();
        for part in [nonce, cnonce].into_iter().chain(authzid) {
            a1.push(b':');
            a1.extend_from_slice(part.as_bytes());
        }
        Md5::digest(a1).into()
    }
}

fn qop_name(qop: Qop) -> &'static str {
    match qop {
        Qop::Authentication => "auth",
        Qop::Integrity => "auth-int",
        Qop::Privacy => "auth-conf",
    }
}

fn named_qops<'a>(directives: &'a Directives<'_>) -> Result<&'a str, RemoteError> {
    Ok(directives.optional("qop")?.unwrap_or(qop_name(Qop::Authentication)))
}

/// With privacy, the first of our ciphers that the peer's directive `names`.
fn cipher(
    directives: &Directives<'_>,
    qop: Qop,
    names: fn(&str, &str) -> bool,
) -> Result<Option<Cipher>, RemoteError> {
    if qop != Qop::Privacy {
        return Ok(None);
    }
    let named = directives.required("cipher")?;
    let found = Cipher::ALL.into_iter().find(|cipher| names(named, cipher.name()));
    found.map(Some).ok_or_else(|| failure(format!("the peer wants {named:?}, not 3des or rc4")))
}

fn peer_buffer(directives: &Directives<'_>, qop: Qop) -> Result<usize, RemoteError> {
    match directives.optional("maxbuf")?.filter(|_| qop != Qop::Authentication) {
        None => Ok(BUFFER_BYTES),
        Some(text) => check_buffer(text.parse().map_err(|_| failure("maxbuf is not a number"))?),
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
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

        let plain = &[Qop::Authentication];
        let client = Exchange::from_challenge(
            challenge(nonce, plain).as_bytes(),
            &identifier,
            cnonce,
            plain,
        );
        let response = client.unwrap().response(&password);
        let (server, claimed) = Exchange::from_response(response.as_bytes(), nonce, plain).unwrap();
        assert_eq!(claimed, "4677511a1b550311aa71584e87c792d3");
        assert_eq!(server.server_digest(&password), "ad11242567820bd766a02671ac5b8bd5");
        assert_eq!(server.identifier(), Ok(identifier));
    }

    #[test]
    fn weak_ciphers_and_tiny_buffers_are_refused() {
        let privacy = &[Qop::Privacy];
        let offered = |rest: &str| {
            let challenge = format!(r#"nonce="n",qop="auth-conf",{rest}"#);
            Exchange::from_challenge(challenge.as_bytes(), b"id", "c", privacy)
        };
        let response = offered(r#"cipher="des,rc4,3des""#).unwrap().response(b"password");
        assert!(response.ends_with(r#"qop=auth-conf,cipher="3des""#), "{response}");
        assert!(offered(r#"cipher="des,rc4-56,rc4-40""#).is_err());
        assert!(offered("cipher=rc4,maxbuf=24").is_err());
        for (from, to, is_taken) in
            [("3des", "rc4", true), ("3des", "rc4-40", false), ("65536", "0", false)]
        {
            let changed = response.replace(from, to);
            assert_eq!(Exchange::from_response(changed.as_bytes(), "n", privacy).is_ok(), is_taken);
        }
    }
}
