//! What Hadoop writes about delegation tokens in its `Writable` encoding.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};

use super::CredentialsError::{self, Damaged};
use super::credentials::{put_item, take_item, take_text};
use super::vint;

/// A master key of delegation tokens, as a state store has it.
#[derive(Clone, PartialEq, Eq)]
pub struct StoredKey {
    /// What tokens name it by. It is not negative.
    pub id: i32,
    /// When its last token has ended, in milliseconds since 1970.
    pub expiry_ms: u64,
    /// The secret.
    pub bytes: Bytes,
}

/// The start of an HDFS token's identifier.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HdfsIdentifier {
    /// Whom the token stands for.
    pub owner: String,
    /// Who may renew it; empty if nobody may.
    pub renewer: String,
    /// Who got it for the owner; empty if the owner did.
    pub real_user: String,
    /// When it was made, in milliseconds since 1970.
    pub issue_ms: u64,
    /// When it ends, however often it is renewed.
    pub max_ms: u64,
}

const IDENTIFIER_VERSION: u8 = 0;

impl StoredKey {
    /// The record's bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        vint::put(&mut out, self.id as usize);
        vint::put(&mut out, self.expiry_ms as usize);
        put_item(&mut out, &self.bytes);
        out
    }

    /// `None` if the record is damaged.
    pub fn decode(record: &[u8]) -> Option<Self> {
        let input = &mut Bytes::copy_from_slice(record);
        let (id, expiry_ms) = (vint::take(input)?.try_into().ok()?, vint::take(input)? as u64);
        Some(Self { id, expiry_ms, bytes: take_item(input, "the key").ok()? })
    }
}

impl HdfsIdentifier {
    /// Reads up to the dates. The token's number and its key's follow them.
    pub fn decode(identifier: &Bytes) -> Result<Self, CredentialsError> {
        const WHAT: &str = "an HDFS token's identifier";
        let input = &mut identifier.clone();
        if input.try_get_u8() != Ok(IDENTIFIER_VERSION) {
            return Err(Damaged(WHAT));
        }
        Ok(Self {
            owner: take_text(input, WHAT)?,
            renewer: take_text(input, WHAT)?,
            real_user: take_text(input, WHAT)?,
            issue_ms: vint::take(input).ok_or(Damaged(WHAT))? as u64,
            max_ms: vint::take(input).ok_or(Damaged(WHAT))? as u64,
        })
    }

    /// A whole identifier, as a NameNode makes it.
    pub fn encode(&self, sequence: usize, key_id: usize) -> Bytes {
        let mut out = vec![IDENTIFIER_VERSION];
        for name in [&self.owner, &self.renewer, &self.real_user] {
            put_item(&mut out, name.as_bytes());
        }
        for number in [self.issue_ms as usize, self.max_ms as usize, sequence, key_id] {
            vint::put(&mut out, number);
        }
        out.into()
    }
}

/// The keys and values in a launch context's `tokens_conf`, which is a written `Configuration`.
pub fn tokens_conf(bytes: &Bytes) -> Result<BTreeMap<String, String>, CredentialsError> {
    const WHAT: &str = "tokens_conf";
    let (input, mut keys) = (&mut bytes.clone(), BTreeMap::new());
    let count = if input.is_empty() { 0 } else { vint::take(input).ok_or(Damaged(WHAT))? };
    for _ in 0..count {
        keys.insert(take_text(input, WHAT)?, take_text(input, WHAT)?);
        // The compressed names of the files that set the key. A count or length of -1 is a null.
        for _ in 0..input.try_get_i32().map_err(|_| Damaged(WHAT))? {
            let length = input.try_get_i32().map_err(|_| Damaged(WHAT))?.max(0) as usize;
            if length > input.len() {
                return Err(Damaged(WHAT));
            }
            input.advance(length);
        }
    }
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_the_bytes_that_java_gives() {
        let key = StoredKey { id: 2, expiry_ms: 1_700_000_000_000, bytes: "12345678".into() };
        let record = b"\x02\x8a\x01\x8b\xcf\xe5\x68\x00\x0812345678";
        assert_eq!(key.encode(), record);
        assert!(StoredKey::decode(record) == Some(key));
        assert!((0..record.len()).all(|cut| StoredKey::decode(&record[..cut]).is_none()));
    }

    #[test]
    fn an_identifier_is_read_up_to_its_dates() {
        let bytes = Bytes::from_static(b"\0\x03ann\x04yarn\0\x05\x8e\x01\x2c\xff\x01");
        let read = HdfsIdentifier::decode(&bytes).unwrap();
        assert_eq!((&*read.owner, &*read.renewer, read.max_ms), ("ann", "yarn", 300));
        assert!((0..15).all(|cut| HdfsIdentifier::decode(&bytes.slice(..cut)).is_err()));
    }

    #[test]
    fn a_configuration_is_read_without_its_sources() {
        let bytes =
            Bytes::from_static(b"\x02\x01a\x01b\xff\xff\xff\xff\x01c\0\0\0\0\x01\0\0\0\x02zz");
        let keys = [("a".into(), "b".into()), ("c".into(), String::new())];
        assert_eq!(tokens_conf(&bytes), Ok(keys.into()));
        assert!((1..bytes.len()).all(|cut| tokens_conf(&bytes.slice(..cut)).is_err()));
    }
}
