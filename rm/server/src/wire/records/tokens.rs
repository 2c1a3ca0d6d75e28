//! The records of delegation tokens, and the key in an attempt's record.

use bytes::Bytes;
use hadoop_proto::Message;
use hadoop_proto::token::{Credentials, StoredKey};
use hadoop_proto::yarn::RmDelegationTokenIdentifierDataProto;
use ryarn_cluster::{
    AttemptRecord, ClientKey, DelegationRecord, LiveToken, MasterKey, Record, Secret,
};
use ryarn_store::{Key, Write};

use super::read::Decoded;
use crate::wire::Wire;
use crate::wire::tokens::{delegation_token, identifier};

const CLIENT_KEY_ALIAS: &str = "YARN_CLIENT_TOKEN_MASTER_KEY";

impl Wire {
    /// Hadoop does not let an attempt's AM back in unless it has credentials, be they empty.
    pub(super) fn attempt_credentials(&self, record: &AttemptRecord) -> Bytes {
        let key = self.client_key(record.id, record.client_key);
        let secret = key.map(|Secret(key)| (CLIENT_KEY_ALIAS.into(), key.to_vec().into()));
        Credentials { tokens: Vec::new(), secrets: Vec::from_iter(secret) }.encode().into()
    }
}

/// Without a usable key the attempt gets a new one, which its AM learns as it registers again.
pub(super) fn stored_client_key(credentials: &[u8]) -> ClientKey {
    let secrets = Credentials::decode(credentials).unwrap_or_default().secrets;
    let key = secrets.iter().find(|(alias, _)| alias == CLIENT_KEY_ALIAS);
    let key = key.and_then(|(_, key)| key[..].try_into().ok());
    key.map_or(ClientKey::Derived, |key| ClientKey::Recovered(Secret(key)))
}

pub(super) fn write(record: &DelegationRecord) -> Write {
    match *record {
        DelegationRecord::Key { key, expiry_ms } => {
            let stored = StoredKey { id: key.id, expiry_ms, bytes: key.bytes.to_vec().into() };
            Write::Put(Key::DelegationKey(key.id), stored.encode())
        }
        DelegationRecord::Token(LiveToken { ref token, expiry_ms }) => {
            let data = RmDelegationTokenIdentifierDataProto {
                token_identifier: Some(identifier(token)),
                renew_date: Some(expiry_ms as i64),
            };
            Write::Put(Key::DelegationToken(token.number), data.encode_to_vec())
        }
        DelegationRecord::LastNumber(number) => {
            Write::Put(Key::DelegationSequence, number.to_be_bytes().into())
        }
        DelegationRecord::RemoveKey(id) => Write::Remove(Key::DelegationKey(id)),
        DelegationRecord::RemoveToken(number) => Write::Remove(Key::DelegationToken(number)),
    }
}

pub(super) fn stored_key(id: i32, value: &[u8]) -> Decoded<Record> {
    let stored = StoredKey::decode(value).ok_or("it is damaged or cut short")?;
    if stored.id != id {
        return Err(format!("it describes the key {}", stored.id).into());
    }
    let wrong_length = |_| format!("it has {} bytes, not 8", stored.bytes.len());
    let key = MasterKey { id, bytes: stored.bytes[..].try_into().map_err(wrong_length)? };
    Ok(Record::Delegation(DelegationRecord::Key { key, expiry_ms: stored.expiry_ms }))
}

pub(super) fn stored_token(number: i32, value: &[u8]) -> Decoded<Record> {
    let data = RmDelegationTokenIdentifierDataProto::decode(value)?;
    let expiry_ms = data.renew_date().max(0) as u64;
    let token = data.token_identifier.and_then(delegation_token);
    let token = token.ok_or("it has no owner, or an impossible date")?;
    if token.number != number {
        return Err(format!("it describes the token {}", token.number).into());
    }
    Ok(Record::Delegation(DelegationRecord::Token(LiveToken { token, expiry_ms })))
}

pub(super) fn stored_last_number(value: &[u8]) -> Decoded<Record> {
    let bytes = value.try_into().map_err(|_| format!("it has {} bytes, not 4", value.len()))?;
    Ok(Record::Delegation(DelegationRecord::LastNumber(i32::from_be_bytes(bytes))))
}
