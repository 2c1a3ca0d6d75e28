//! The three levels of `hadoop.rpc.protection`.

use bytes::Bytes;

use super::failure;
use crate::RemoteError;

/// The longest wrapped message that we send, and ask for. Hadoop sends longer ones all the same.
pub(super) const BUFFER_BYTES: usize = 64 << 10;
/// A peer that asked for less could make us send mostly wrapping.
const LEAST_BUFFER_BYTES: usize = 1024;

/// A quality of protection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qop {
    /// After SASL, frames travel as they are.
    Authentication,
    /// They are signed.
    Integrity,
    /// They are signed and encrypted.
    Privacy,
}

/// What a mechanism does to the stream after it has agreed on integrity or privacy.
pub trait Protection: Send + 'static {
    /// Signs or encrypts outgoing bytes. `None` means that the connection cannot go on.
    fn wrap(&mut self, plain: &[u8]) -> Option<Bytes>;
    /// Checks or decrypts incoming bytes. `None` means that they were tampered with.
    fn unwrap(&mut self, wrapped: Bytes) -> Option<Bytes>;
    /// The most that one call of `wrap` may be given; above 0.
    fn max_plain_bytes(&self) -> usize;
    /// The longest incoming message, if that is less than a frame.
    fn max_wrapped_bytes(&self) -> usize {
        usize::MAX
    }
}

/// What has been agreed on. `None` is [`Qop::Authentication`].
pub type Layer = Option<Box<dyn Protection>>;

impl Qop {
    /// The strongest first.
    pub const ALL: [Self; 3] = [Self::Privacy, Self::Integrity, Self::Authentication];

    /// As in `hadoop.rpc.protection`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Authentication => "authentication",
            Self::Integrity => "integrity",
            Self::Privacy => "privacy",
        }
    }

    /// The client chooses, by the order of its own list.
    pub(super) fn first_common(wanted: &[Self], offered: &[Self]) -> Result<Self, RemoteError> {
        wanted.iter().copied().find(|qop| offered.contains(qop)).ok_or_else(|| {
            let [wanted, offered] = [wanted, offered].map(names);
            failure(format!(
                "hadoop.rpc.protection is {wanted:?} here, and {offered:?} on the server"
            ))
        })
    }

    pub(super) fn not_offered(offered: &[Self]) -> RemoteError {
        let offered = names(offered);
        failure(format!(
            "the client chose a protection outside {offered:?} (hadoop.rpc.protection)"
        ))
    }
}

/// The longest wrapped message for a peer that asks for at most `bytes`.
pub(super) fn check_buffer(bytes: usize) -> Result<usize, RemoteError> {
    if bytes < LEAST_BUFFER_BYTES {
        return Err(failure(format!("the peer's buffer is under {LEAST_BUFFER_BYTES} bytes")));
    }
    Ok(bytes.min(BUFFER_BYTES))
}

fn names(qops: &[Qop]) -> String {
    Vec::from_iter(qops.iter().map(|qop| qop.name())).join(",")
}
