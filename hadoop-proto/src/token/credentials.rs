//! The set of tokens and secrets that travels in a launch context.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use prost::Message;

use super::vint;
use crate::common::{CredentialsProto, TokenProto};

const MAGIC: &[u8] = b"HDTS";
const WRITABLE_FORMAT: u8 = 0;
const PROTOBUF_FORMAT: u8 = 1;

/// Tokens and secrets by alias, in the order in which they were read or added.
#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    /// Each token with its alias.
    pub tokens: Vec<(Bytes, TokenProto)>,
    /// Each secret with its alias.
    pub secrets: Vec<(Bytes, Bytes)>,
}

/// Bytes that are not credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CredentialsError {
    /// The first four bytes are wrong.
    #[error("the credentials do not start with HDTS")]
    Magic,
    /// The fifth byte is wrong.
    #[error("the credentials have format {0}; only 0 and 1 are known")]
    Format(u8),
    /// The named part could not be read.
    #[error("the credentials are damaged or cut short at {0}")]
    Damaged(&'static str),
}

use CredentialsError::Damaged;

impl Credentials {
    /// Reads format 0 or 1. No bytes at all are empty credentials.
    pub fn decode(bytes: &[u8]) -> Result<Self, CredentialsError> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        match bytes.strip_prefix(MAGIC).ok_or(CredentialsError::Magic)? {
            [WRITABLE_FORMAT, rest @ ..] => decode_writable(Bytes::copy_from_slice(rest)),
            [PROTOBUF_FORMAT, rest @ ..] => decode_protobuf(rest),
            [format, ..] => Err(CredentialsError::Format(*format)),
            [] => Err(Damaged("the format byte")),
        }
    }

    /// Writes format 0, which every Hadoop release reads.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.push(WRITABLE_FORMAT);
        vint::put(&mut out, self.tokens.len());
        for (alias, token) in &self.tokens {
            put_item(&mut out, alias);
            put_token(&mut out, token);
        }
        vint::put(&mut out, self.secrets.len());
        for (alias, secret) in &self.secrets {
            put_item(&mut out, alias);
            put_item(&mut out, secret);
        }
        out
    }

    /// Adds a token in place of any with the same alias. The AMRM token's alias is empty.
    pub fn add_token(&mut self, alias: impl AsRef<[u8]>, token: TokenProto) {
        let alias = Bytes::copy_from_slice(alias.as_ref());
        self.tokens.retain(|(other, _)| *other != alias);
        self.tokens.push((alias, token));
    }

    /// The last token of this kind.
    pub fn token_of_kind(&self, kind: &str) -> Option<&TokenProto> {
        self.tokens.iter().map(|(_, t)| t).rfind(|t| t.kind == kind)
    }
}

/// Shows no passwords or secrets, so that it is safe in a log.
impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds: Vec<_> = self.tokens.iter().map(|(_, t)| &t.kind).collect();
        f.debug_struct("Credentials")
            .field("tokens", &kinds)
            .field("secrets", &self.secrets.len())
            .finish()
    }
}

fn decode_writable(mut input: Bytes) -> Result<Credentials, CredentialsError> {
    let input = &mut input;
    let mut credentials = Credentials::default();
    for _ in 0..vint::take(input).ok_or(Damaged("the number of tokens"))? {
        let alias = take_item(input, "a token's alias")?;
        credentials.tokens.push((alias, take_token(input)?));
    }
    for _ in 0..vint::take(input).ok_or(Damaged("the number of secrets"))? {
        let alias = take_item(input, "a secret's alias")?;
        credentials.secrets.push((alias, take_item(input, "a secret")?));
    }
    Ok(credentials)
}

/// Reads one token as Java writes it on its own, which is what its URL form holds.
pub fn take_token(input: &mut Bytes) -> Result<TokenProto, CredentialsError> {
    Ok(TokenProto {
        identifier: take_item(input, "a token's identifier")?,
        password: take_item(input, "a token's password")?,
        kind: take_text(input, "a token's kind")?,
        service: take_text(input, "a token's service")?,
    })
}

/// A token as text, for a header or a URL.
pub fn url_text(token: &TokenProto) -> String {
    let mut out = Vec::new();
    put_token(&mut out, token);
    URL_SAFE_NO_PAD.encode(out)
}

/// Reads [`url_text`] as Java does: in either alphabet, with or without padding and line breaks.
pub fn from_url_text(text: &str) -> Result<TokenProto, CredentialsError> {
    let is_filler = |letter: char| letter == '=' || letter.is_ascii_whitespace();
    let digits = text.replace(is_filler, "").replace('+', "-").replace('/', "_");
    let bytes = URL_SAFE_NO_PAD.decode(digits).map_err(|_| Damaged("a token's Base64"))?;
    take_token(&mut bytes.into())
}

fn put_token(out: &mut Vec<u8>, token: &TokenProto) {
    put_item(out, &token.identifier);
    put_item(out, &token.password);
    put_item(out, token.kind.as_bytes());
    put_item(out, token.service.as_bytes());
}

fn decode_protobuf(input: &[u8]) -> Result<Credentials, CredentialsError> {
    let proto = CredentialsProto::decode_length_delimited(input)
        .map_err(|_| Damaged("the protobuf message"))?;
    let (tokens, secrets) = (proto.tokens.into_iter(), proto.secrets.into_iter());
    Ok(Credentials {
        tokens: tokens.map(|e| (e.alias.into(), e.token.unwrap_or_default())).collect(),
        secrets: secrets.map(|e| (e.alias.into(), e.secret.unwrap_or_default())).collect(),
    })
}

pub(super) fn put_item(out: &mut Vec<u8>, item: &[u8]) {
    vint::put(out, item.len());
    out.extend_from_slice(item);
}

pub(super) fn take_item(input: &mut Bytes, what: &'static str) -> Result<Bytes, CredentialsError> {
    match vint::take(input) {
        Some(length) if length <= input.len() => Ok(input.split_to(length)),
        _ => Err(Damaged(what)),
    }
}

pub(super) fn take_text(input: &mut Bytes, what: &'static str) -> Result<String, CredentialsError> {
    String::from_utf8(take_item(input, what)?.into()).map_err(|_| Damaged(what))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::CredentialsKvProto;
    use crate::token::Signer;

    fn token(kind: &str) -> TokenProto {
        Signer::new(b"key").token(kind, vec![7; 300], "host:1")
    }

    fn sample() -> Credentials {
        Credentials {
            tokens: vec![("a".into(), token("A")), ("".into(), token("B"))],
            secrets: vec![("s".into(), vec![0xff; 128].into())],
        }
    }

    #[test]
    fn both_formats_keep_every_entry() {
        assert_eq!(Credentials::decode(&sample().encode()), Ok(sample()));

        let entry =
            |alias: &str, token, secret| CredentialsKvProto { alias: alias.into(), token, secret };
        let proto = CredentialsProto {
            tokens: vec![entry("a", Some(token("A")), None), entry("", Some(token("B")), None)],
            secrets: vec![entry("s", None, Some(vec![0xff; 128].into()))],
        };
        let bytes = [b"HDTS\x01".to_vec(), proto.encode_length_delimited_to_vec()].concat();
        assert_eq!(Credentials::decode(&bytes), Ok(sample()));
    }

    #[test]
    fn a_token_comes_back_from_its_text() {
        let text = url_text(&token("A"));
        assert_eq!(from_url_text(&format!(" {}=\r\n", text.replace('-', "+"))), Ok(token("A")));
        assert!(from_url_text(&text[..text.len() - 4]).is_err());
    }

    #[test]
    fn a_token_replaces_only_its_alias() {
        let mut credentials = sample();
        credentials.add_token("", token("C"));
        assert_eq!(credentials.token_of_kind("A"), Some(&token("A")));
        assert_eq!(credentials.token_of_kind("B"), None);
        assert_eq!(credentials.token_of_kind("C"), Some(&token("C")));
    }

    #[test]
    fn damage_is_refused_or_read_consistently() {
        let good = sample().encode();
        for cut in 1..good.len() {
            assert!(Credentials::decode(&good[..cut]).is_err(), "cut at {cut}");
        }
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let mut bytes = good.clone();
            bytes[rng.usize(..14)] = rng.u8(..);
            bytes[rng.usize(..good.len())] = rng.u8(..);
            if let Ok(read) = Credentials::decode(&bytes) {
                assert_eq!(Credentials::decode(&read.encode()), Ok(read));
            }
        }
    }
}
