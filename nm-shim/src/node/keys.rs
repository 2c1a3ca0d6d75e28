//! The master keys that a node checks tokens with.

use bytes::Bytes;
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::MasterKeyProto;

/// The current key for one kind of token, and the one before it.
#[derive(Default)]
pub(super) struct Keys {
    current: Option<(MasterKeyProto, Signer)>,
    previous: Option<(MasterKeyProto, Signer)>,
}

impl Keys {
    /// Takes a key from a reply, unless its id is that of the current one.
    pub fn roll(&mut self, offered: Option<MasterKeyProto>) {
        let Some(mut key) = offered else { return };
        if self.current().map(MasterKeyProto::key_id) == Some(key.key_id()) {
            return;
        }
        // The bytes are a slice of the connection's buffer, which they would keep alive.
        key.bytes = key.bytes.as_deref().map(Bytes::copy_from_slice);
        let signer = Signer::new(key.bytes());
        self.previous = self.current.replace((key, signer));
    }

    pub fn current(&self) -> Option<&MasterKeyProto> {
        self.current.as_ref().map(|(key, _)| key)
    }

    pub fn signer(&self, key_id: i32) -> Option<&Signer> {
        let mut known = self.current.iter().chain(&self.previous);
        Some(&known.find(|(key, _)| key.key_id() == key_id)?.1)
    }
}
