//! The GSSAPI mechanism (RFC 4752) after Kerberos has done its part: the two sides agree on a
//! protection, in messages that they sign.

use bytes::Bytes;

use super::{BUFFER_BYTES, Layer, Protection, Qop, check_buffer, failure};
use crate::RemoteError;

pub(super) const MECHANISM: &str = "GSSAPI";
/// More than any type of Kerberos key adds to a message.
const OVERHEAD_BYTES: usize = 128;

/// The keys that Kerberos has given the two sides.
pub trait SecurityContext: Send + 'static {
    /// Signs `plain`, and encrypts it too if `encrypt` is set.
    fn wrap(&mut self, plain: &[u8], encrypt: bool) -> Option<Vec<u8>>;
    /// The peer's message, and whether it came encrypted. `None` if it was tampered with.
    fn unwrap(&mut self, wrapped: &[u8]) -> Option<(Vec<u8>, bool)>;
}

struct GssapiLayer {
    context: Box<dyn SecurityContext>,
    encrypts: bool,
    max_plain_bytes: usize,
}

/// The server's message.
pub(super) fn offer(
    context: &mut dyn SecurityContext,
    offered: &[Qop],
) -> Result<Bytes, RemoteError> {
    write(context, offered)
}

/// The client's answer to an offer: the first of `wanted` that is in it.
pub(super) fn choose(
    mut context: Box<dyn SecurityContext>,
    offer: &[u8],
    wanted: &[Qop],
) -> Result<(Bytes, Layer), RemoteError> {
    let (bits, peer_buffer, _) = read(&mut *context, offer)?;
    let offered: Vec<_> = Qop::ALL.into_iter().filter(|&qop| bits & bit(qop) != 0).collect();
    let qop = Qop::first_common(wanted, &offered)?;
    Ok((write(&mut *context, &[qop])?, layer(context, qop, peer_buffer)?))
}

/// Checks the answer of `client`.
pub(super) fn agree(
    mut context: Box<dyn SecurityContext>,
    answer: &[u8],
    offered: &[Qop],
    client: &str,
) -> Result<Layer, RemoteError> {
    let (bits, peer_buffer, acting_as) = read(&mut *context, answer)?;
    if !acting_as.is_empty() && acting_as != client.as_bytes() {
        return Err(failure(format!("{client} may not authenticate as another")));
    }
    let chosen = offered.iter().find(|&&qop| bit(qop) == bits);
    layer(context, *chosen.ok_or_else(|| Qop::not_offered(offered))?, peer_buffer)
}

fn bit(qop: Qop) -> u8 {
    match qop {
        Qop::Authentication => 1,
        Qop::Integrity => 2,
        Qop::Privacy => 4,
    }
}

/// One byte of protections, and three for the longest message that we wish to get.
fn write(context: &mut dyn SecurityContext, qops: &[Qop]) -> Result<Bytes, RemoteError> {
    let buffer = if qops == [Qop::Authentication] { 0 } else { BUFFER_BYTES as u32 };
    let mut message = buffer.to_be_bytes();
    message[0] = qops.iter().fold(0, |bits, &qop| bits | bit(qop));
    let wrapped = context.wrap(&message, false).map(Bytes::from);
    wrapped.ok_or_else(|| failure("the choice of protection cannot be signed"))
}

fn read(
    context: &mut dyn SecurityContext,
    wrapped: &[u8],
) -> Result<(u8, usize, Vec<u8>), RemoteError> {
    match context.unwrap(wrapped).as_ref().map(|(plain, _)| plain.as_slice()) {
        Some(&[bits, a, b, c, ref rest @ ..]) => {
            Ok((bits, u32::from_be_bytes([0, a, b, c]) as usize, rest.to_vec()))
        }
        _ => Err(failure("the peer's choice of protection is damaged")),
    }
}

fn layer(
    context: Box<dyn SecurityContext>,
    qop: Qop,
    peer_buffer: usize,
) -> Result<Layer, RemoteError> {
    if qop == Qop::Authentication {
        return Ok(None);
    }
    let max_plain_bytes = check_buffer(peer_buffer)? - OVERHEAD_BYTES;
    Ok(Some(Box::new(GssapiLayer { context, encrypts: qop == Qop::Privacy, max_plain_bytes })))
}

impl Protection for GssapiLayer {
    fn wrap(&mut self, plain: &[u8]) -> Option<Bytes> {
        self.context.wrap(plain, self.encrypts).map(Bytes::from)
    }

    fn unwrap(&mut self, wrapped: Bytes) -> Option<Bytes> {
        let (plain, was_encrypted) = self.context.unwrap(&wrapped)?;
        (was_encrypted || !self.encrypts).then(|| plain.into())
    }

    fn max_plain_bytes(&self) -> usize {
        self.max_plain_bytes
    }
}

impl SecurityContext for ryarn_gssapi::Context {
    fn wrap(&mut self, plain: &[u8], encrypt: bool) -> Option<Vec<u8>> {
        Self::wrap(self, plain, encrypt).ok()
    }

    fn unwrap(&mut self, wrapped: &[u8]) -> Option<(Vec<u8>, bool)> {
        Self::unwrap(self, wrapped.to_vec()).ok()
    }
}
