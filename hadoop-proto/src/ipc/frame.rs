//! Turns a byte stream into frames and back, with no socket in sight.
//!
//! A frame is a four-byte length and then parts, each with a varint length. An idle [`Framer`]
//! owns no heap memory, and its buffers grow with the bytes that arrive, never with a length that
//! a peer claims.

use std::mem;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};

use super::header::{self, NO_RETRY_COUNT, SASL_ID};
use crate::common::RpcSaslProto;
use crate::common::rpc_sasl_proto::SaslState;
use crate::sasl::Protection;

const LENGTH_BYTES: usize = 4;
const LARGE_FRAME_BYTES: usize = 8 << 10;

/// Both directions of one connection.
pub struct Framer {
    side: Side,
    max_frame_bytes: usize,
    inbox: BytesMut,
    outbox: Vec<u8>,
    sent: usize,
    wrapping: Option<Box<Wrapping>>,
}

/// Which end of a connection a [`Framer`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Sends calls.
    Client,
    /// Sends replies.
    Server,
}

/// A stream that cannot be followed any further.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    /// A length that is negative or over the limit.
    #[error("a frame claims {claimed} bytes, and the limit is {limit}")]
    Length {
        /// What the peer sent.
        claimed: i32,
        /// The most that is accepted.
        limit: usize,
    },
    /// A frame that should be wrapped is not, or fails its check.
    #[error("a frame is not wrapped as SASL agreed")]
    Wrapping,
}

/// One part of an outgoing frame.
pub trait Part {
    /// Its size without the length prefix.
    fn size(&self) -> usize;
    /// Appends it, without the length prefix.
    fn append_to(&self, out: &mut Vec<u8>);
}

/// A message that is already encoded.
pub struct Raw<'a>(pub &'a [u8]);

/// Unwrapped bytes are a stream of frames of their own, cut anywhere.
struct Wrapping {
    protection: Box<dyn Protection>,
    plain: BytesMut,
    /// Something could not be wrapped, so the stream has a gap.
    is_broken: bool,
}

impl Framer {
    /// A framer that refuses incoming frames over `max_frame_bytes`.
    pub fn new(side: Side, max_frame_bytes: usize) -> Self {
        Self {
            side,
            max_frame_bytes,
            inbox: BytesMut::new(),
            outbox: Vec::new(),
            sent: 0,
            wrapping: None,
        }
    }

    /// Changes the limit, from the next frame on.
    pub fn set_max_frame_bytes(&mut self, max_frame_bytes: usize) {
        self.max_frame_bytes = max_frame_bytes;
    }

    /// From here on, frames in both directions travel inside SASL WRAP messages.
    pub fn protect(&mut self, protection: Box<dyn Protection>) {
        let plain = BytesMut::new();
        self.wrapping = Some(Box::new(Wrapping { protection, plain, is_broken: false }));
    }

    /// Takes in bytes from the peer.
    pub fn receive(&mut self, bytes: &[u8]) {
        self.inbox.extend_from_slice(bytes);
    }

    /// The next `N` bytes, outside any frame, once they have arrived.
    pub fn next_unframed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.inbox.first_chunk()?;
        self.inbox.advance(N);
        Some(bytes)
    }

    /// The next frame without its length, once all of it has arrived.
    pub fn next_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let limit = self.max_frame_bytes;
        let Some(wrapping) = &mut self.wrapping else {
            return split_frame(&mut self.inbox, limit);
        };
        if wrapping.is_broken {
            return Err(FrameError::Wrapping);
        }
        let outer_limit = limit.min(wrapping.protection.max_wrapped_bytes());
        loop {
            if let Some(frame) = split_frame(&mut wrapping.plain, limit)? {
                return Ok(Some(frame));
            }
            let Some(outer) = split_frame(&mut self.inbox, outer_limit)? else {
                return Ok(None);
            };
            let plain = wrapped_bytes(outer).and_then(|bytes| wrapping.protection.unwrap(bytes));
            wrapping.plain.extend_from_slice(&plain.ok_or(FrameError::Wrapping)?);
        }
    }

    /// Queues one frame. The caller keeps it under 2 GiB.
    pub fn send(&mut self, parts: &[&dyn Part]) {
        let Some(wrapping) = &mut self.wrapping else {
            return append_frame(&mut self.outbox, parts);
        };
        let mut plain = Vec::new();
        append_frame(&mut plain, parts);
        for piece in plain.chunks(wrapping.protection.max_plain_bytes()) {
            let token = wrapping.protection.wrap(piece);
            wrapping.is_broken |= token.is_none();
            if wrapping.is_broken {
                return;
            }
            let wrap = RpcSaslProto { state: SaslState::Wrap.into(), token, ..Default::default() };
            append_sasl(&mut self.outbox, self.side, &wrap);
        }
    }

    /// Queues one step of a SASL negotiation.
    pub fn send_sasl(&mut self, message: &RpcSaslProto) {
        append_sasl(&mut self.outbox, self.side, message);
    }

    /// Queues bytes outside any frame.
    pub fn send_unframed(&mut self, bytes: &[u8]) {
        self.outbox.extend_from_slice(bytes);
    }

    /// All that is queued for the peer.
    pub fn unsent(&self) -> &[u8] {
        &self.outbox[self.sent..]
    }

    /// How many bytes wait: those of frames that have not been taken, and those not yet sent.
    pub fn held_bytes(&self) -> usize {
        let unwrapped = self.wrapping.as_ref().map_or(0, |wrapping| wrapping.plain.len());
        self.inbox.len() + unwrapped + self.unsent().len()
    }

    /// Notes that the first `count` bytes of [`unsent`](Self::unsent) have left.
    pub fn mark_sent(&mut self, count: usize) {
        self.sent += count;
        // Copying the rest only past the half keeps the total work linear.
        if self.sent >= self.outbox.len() / 2 {
            self.outbox = self.unsent().to_vec();
            self.sent = 0;
        }
    }
}

/// Splits the next part off the front of a frame. `None` if the frame is too short for it.
pub fn take_part(frame: &mut Bytes) -> Option<Bytes> {
    let length = usize::try_from(decode_varint(frame).ok()?).ok()?;
    (length <= frame.len()).then(|| frame.split_to(length))
}

/// Splits the next part off the front of a frame and decodes it.
pub fn take_message<M: Message + Default>(frame: &mut Bytes) -> Option<M> {
    M::decode(take_part(frame)?).ok()
}

impl<M: Message> Part for M {
    fn size(&self) -> usize {
        self.encoded_len()
    }

    fn append_to(&self, out: &mut Vec<u8>) {
        self.encode_raw(out);
    }
}

impl Part for Raw<'_> {
    fn size(&self) -> usize {
        self.0.len()
    }

    fn append_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0);
    }
}

fn split_frame(buffer: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, FrameError> {
    let Some(claimed) = buffer.first_chunk().copied().map(i32::from_be_bytes) else {
        return Ok(None);
    };
    let length = usize::try_from(claimed).ok().filter(|&n| n <= limit);
    let end = LENGTH_BYTES + length.ok_or(FrameError::Length { claimed, limit })?;
    if buffer.len() < end {
        return Ok(None);
    }
    // The last frame takes the allocation with it, so an idle connection holds none.
    let whole = if buffer.len() == end { mem::take(buffer) } else { buffer.split_to(end) };
    if end > LARGE_FRAME_BYTES && buffer.len() < end {
        // One byte of the next frame would otherwise keep all of this one's memory.
        *buffer = BytesMut::from(&buffer[..]);
    }
    let mut frame = whole.freeze();
    frame.advance(LENGTH_BYTES);
    Ok(Some(frame))
}

fn append_frame(out: &mut Vec<u8>, parts: &[&dyn Part]) {
    let with_prefix = |size: usize| encoded_len_varint(size as u64) + size;
    let length: usize = parts.iter().map(|part| with_prefix(part.size())).sum();
    out.reserve(LENGTH_BYTES + length);
    out.extend_from_slice(&(length as u32).to_be_bytes());
    for part in parts {
        encode_varint(part.size() as u64, out);
        part.append_to(out);
    }
}

fn append_sasl(out: &mut Vec<u8>, side: Side, message: &RpcSaslProto) {
    let header: &dyn Part = match side {
        Side::Client => &header::request(SASL_ID, Bytes::new()),
        Side::Server => &header::success(SASL_ID, Bytes::new(), NO_RETRY_COUNT),
    };
    append_frame(out, &[header, message]);
}

fn wrapped_bytes(mut frame: Bytes) -> Option<Bytes> {
    take_part(&mut frame)?;
    let message: RpcSaslProto = take_message(&mut frame)?;
    (message.state() == SaslState::Wrap).then_some(message.token?)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Invert;

    impl Protection for Invert {
        fn wrap(&mut self, plain: &[u8]) -> Option<Bytes> {
            Some(plain.iter().map(|b| !b).collect())
        }

        fn unwrap(&mut self, wrapped: Bytes) -> Option<Bytes> {
            self.wrap(&wrapped)
        }

        fn max_plain_bytes(&self) -> usize {
            100
        }
    }

    fn framer(side: Side, wrapped: bool) -> Framer {
        let mut framer = Framer::new(side, 1000);
        if wrapped {
            framer.protect(Box::new(Invert));
        }
        framer
    }

    #[test]
    fn frames_survive_a_cut_at_every_byte() {
        let bodies = [vec![], vec![1], vec![2; 300]];
        for wrapped in [false, true] {
            let mut sender = framer(Side::Client, wrapped);
            bodies.iter().for_each(|body| sender.send(&[&Raw(body)]));
            for cut in 0..=sender.unsent().len() {
                let (mut receiver, mut got) = (framer(Side::Server, wrapped), Vec::new());
                for piece in [&sender.unsent()[..cut], &sender.unsent()[cut..]] {
                    receiver.receive(piece);
                    while let Some(mut frame) = receiver.next_frame().unwrap() {
                        got.push(take_part(&mut frame).unwrap());
                    }
                }
                assert_eq!(got, bodies, "cut at {cut}");
                assert_eq!(receiver.inbox.capacity(), 0);
            }
        }
    }

    #[test]
    fn short_writes_lose_nothing() {
        let mut rng = fastrand::Rng::with_seed(4);
        let mut framer = framer(Side::Server, false);
        let (mut queued, mut written) = (Vec::new(), Vec::new());
        while queued.len() < 20_000 || !framer.unsent().is_empty() {
            if queued.len() < 20_000 {
                let bytes = vec![rng.u8(..); rng.usize(..50)];
                framer.send_unframed(&bytes);
                queued.extend(bytes);
            }
            let count = rng.usize(..40).min(framer.unsent().len());
            written.extend_from_slice(&framer.unsent()[..count]);
            framer.mark_sent(count);
        }
        assert_eq!(written, queued);
        assert_eq!(framer.outbox.capacity(), 0);
    }

    #[test]
    fn a_claimed_length_is_checked_and_reserves_nothing() {
        for (claimed, accepted) in [(1000i32, true), (1001, false), (-1, false), (i32::MIN, false)]
        {
            let mut framer = framer(Side::Server, false);
            framer.receive(&claimed.to_be_bytes());
            assert_eq!(framer.next_frame().is_ok(), accepted, "{claimed}");
            assert!(framer.inbox.capacity() < 100);
        }
    }

    #[test]
    fn a_plain_frame_on_a_protected_stream_is_refused() {
        let (mut sender, mut receiver) = (framer(Side::Client, false), framer(Side::Server, true));
        sender.send(&[&header::request(1, Bytes::new()), &Raw(b"")]);
        receiver.receive(sender.unsent());
        assert_eq!(receiver.next_frame(), Err(FrameError::Wrapping));
    }
}
