//! Credentials and tokens, as submissions and HTTP headers bring them.

use bytes::Bytes;
use hadoop_proto::common::TokenProto;
use hadoop_proto::token::{self, Credentials, HdfsIdentifier, Signer, StoredKey, take_token};
use hadoop_proto::yarn::AmrmTokenIdentifierProto;

pub fn run(input: &[u8]) {
    if let Ok(credentials) = Credentials::decode(input) {
        credentials.tokens.iter().for_each(|(_, token)| examine(token));
        assert!(Credentials::decode(&credentials.encode()) == Ok(credentials));
    }
    if let Ok(token) = take_token(&mut Bytes::copy_from_slice(input)) {
        examine(&token);
    }
    let bytes = Bytes::copy_from_slice(input);
    let _ = (HdfsIdentifier::decode(&bytes), token::tokens_conf(&bytes));
    if let Some(key) = StoredKey::decode(input) {
        assert_eq!(StoredKey::decode(&key.encode()).map(|again| again.bytes), Some(key.bytes));
    }
    if let Ok(token) = token::from_url_text(&String::from_utf8_lossy(input)) {
        examine(&token);
    }
}

fn examine(token: &TokenProto) {
    token::user(token);
    assert!(token::from_url_text(&token::url_text(token)).as_ref() == Ok(token));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let identifier = AmrmTokenIdentifierProto {
        app_attempt_id: "appattempt_5_0001_000001".parse().ok(),
        key_id: Some(-2),
    };
    let mut credentials = Credentials::default();
    credentials.add_token("", Signer::new(b"key").amrm_token(&identifier));
    credentials.secrets.push(("name".into(), vec![7; 300].into()));
    let in_protobuf = b"HDTS\x01\x14\x0a\x12\x0a\x01a\x12\x0d\x0a\x01i\x12\x01p\x1a\x01k\x22\x02sv";
    vec![credentials.encode(), in_protobuf.to_vec(), b"\x01i\x01p\x01k\x01s".to_vec()]
}
