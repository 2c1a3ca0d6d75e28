//! Integrity and privacy under DIGEST-MD5: sections 2.3 and 2.4 of RFC 2831.

use bytes::Bytes;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use des::TdesEde2;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use rc4::{Rc4, StreamCipher};
use subtle::ConstantTimeEq;

use super::Protection;
use crate::ipc::frame::Side;

const MAC_BYTES: usize = 10;
const BLOCK_BYTES: usize = 8;
/// The message type, which is always 1, and the sequence number.
const TRAILER_BYTES: usize = 6;
/// The most that wrapping adds.
const OVERHEAD_BYTES: usize = BLOCK_BYTES + MAC_BYTES + TRAILER_BYTES;
/// A message is decrypted in one go, on a thread that others wait for, and 3DES is slow.
const MAX_DES_BYTES: usize = 16 << 20;

/// The JDK also has single DES, and RC4 with 40 and 56 bits. It picks those only if they are all
/// that is offered, and no digest covers the offer: whoever could change it could force them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cipher {
    TripleDes,
    Rc4,
}

pub(super) struct DigestLayer {
    outgoing: Direction<cbc::Encryptor<TdesEde2>>,
    incoming: Direction<cbc::Decryptor<TdesEde2>>,
    max_plain_bytes: usize,
}

struct Direction<Des> {
    signer: Hmac<Md5>,
    sequence: u32,
    sealing: Sealing<Des>,
}

/// Each cipher's state runs on from one message to the next.
enum Sealing<Des> {
    None,
    Des(Box<Des>),
    Rc4(Box<Rc4>),
}

impl Cipher {
    /// In the JDK's order of preference.
    pub const ALL: [Self; 2] = [Self::TripleDes, Self::Rc4];

    pub fn name(self) -> &'static str {
        match self {
            Self::TripleDes => "3des",
            Self::Rc4 => "rc4",
        }
    }
}

impl DigestLayer {
    /// `secret` is the RFC's H(A1). Without a cipher, messages are only signed.
    pub fn new(side: Side, secret: &[u8; 16], cipher: Option<Cipher>, peer_buffer: usize) -> Self {
        let [outgoing, incoming] = match side {
            Side::Client => ["client-to-server", "server-to-client"],
            Side::Server => ["server-to-client", "client-to-server"],
        };
        Self {
            outgoing: Direction::new(secret, outgoing, cipher),
            incoming: Direction::new(secret, incoming, cipher),
            max_plain_bytes: peer_buffer - OVERHEAD_BYTES,
        }
    }
}

impl Protection for DigestLayer {
    fn wrap(&mut self, plain: &[u8]) -> Option<Bytes> {
        let (mac, trailer) = self.outgoing.sign(plain)?;
        let mut wrapped = Vec::with_capacity(plain.len() + OVERHEAD_BYTES);
        wrapped.extend_from_slice(plain);
        if matches!(self.outgoing.sealing, Sealing::Des(_)) {
            let padding = BLOCK_BYTES - (plain.len() + MAC_BYTES) % BLOCK_BYTES;
            wrapped.resize(plain.len() + padding, padding as u8);
        }
        wrapped.extend_from_slice(&mac);
        match &mut self.outgoing.sealing {
            Sealing::None => {}
            Sealing::Rc4(rc4) => rc4.apply_keystream(&mut wrapped),
            Sealing::Des(des) => {
                let (blocks, _) = wrapped.as_chunks_mut::<BLOCK_BYTES>();
                blocks.iter_mut().for_each(|block| des.encrypt_block(block.into()));
            }
        }
        wrapped.extend_from_slice(&trailer);
        Some(wrapped.into())
    }

    fn unwrap(&mut self, wrapped: Bytes) -> Option<Bytes> {
        let (sealed, claimed_trailer) = wrapped.split_last_chunk::<TRAILER_BYTES>()?;
        let mut plain = sealed.to_vec();
        match &mut self.incoming.sealing {
            Sealing::None => {}
            Sealing::Rc4(rc4) => rc4.apply_keystream(&mut plain),
            Sealing::Des(des) => {
                let (blocks, []) = plain.as_chunks_mut::<BLOCK_BYTES>() else {
                    return None;
                };
                blocks.iter_mut().for_each(|block| des.decrypt_block(block.into()));
            }
        }
        let (padded, claimed_mac) = plain.split_last_chunk::<MAC_BYTES>()?;
        let padding = match self.incoming.sealing {
            Sealing::Des(_) => usize::from(*padded.last()?).clamp(1, BLOCK_BYTES),
            _ => 0,
        };
        let (message, pad) = padded.split_at(padded.len().checked_sub(padding)?);
        let (mac, trailer) = self.incoming.sign(message)?;
        // One verdict for all three, so that bad padding looks like any other damage.
        let is_whole = bool::from(mac.ct_eq(claimed_mac))
            & pad.iter().all(|&byte| usize::from(byte) == padding)
            & (trailer == *claimed_trailer);
        plain.truncate(message.len());
        is_whole.then(|| plain.into())
    }

    fn max_plain_bytes(&self) -> usize {
        self.max_plain_bytes
    }

    fn max_wrapped_bytes(&self) -> usize {
        match self.incoming.sealing {
            Sealing::Des(_) => MAX_DES_BYTES,
            _ => usize::MAX,
        }
    }
}

impl<Des: KeyIvInit> Direction<Des> {
    fn new(secret: &[u8; 16], direction: &str, cipher: Option<Cipher>) -> Self {
        let key = |text: String| Md5::new().chain_update(secret).chain_update(text).finalize();
        let signing = key(format!("Digest session key to {direction} signing key magic constant"));
        let sealing = key(format!("Digest H(A1) to {direction} sealing key magic constant"));
        let fits = "the key has the cipher's size";
        let sealing = match cipher {
            None => Sealing::None,
            Some(Cipher::Rc4) => Sealing::Rc4(Box::new(Rc4::new_from_slice(&sealing).expect(fits))),
            Some(Cipher::TripleDes) => {
                let key = [des_key(&sealing[..7]), des_key(&sealing[7..14])].concat();
                Sealing::Des(Box::new(Des::new_from_slices(&key, &sealing[8..]).expect(fits)))
            }
        };
        Self { signer: Hmac::new_from_slice(&signing).expect(fits), sequence: 0, sealing }
    }

    /// The next message's MAC and trailer. `None` once the sequence numbers are used up.
    fn sign(&mut self, message: &[u8]) -> Option<([u8; MAC_BYTES], [u8; TRAILER_BYTES])> {
        let number @ [a, b, c, d] = self.sequence.to_be_bytes();
        self.sequence = self.sequence.checked_add(1)?;
        let mac = self.signer.clone().chain_update(number).chain_update(message).finalize();
        Some((*mac.into_bytes().first_chunk()?, [0, 1, a, b, c, d]))
    }
}

/// Spreads 56 bits over eight bytes. DES ignores the lowest bit of each.
fn des_key(seven: &[u8]) -> [u8; 8] {
    let bits = seven.iter().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    std::array::from_fn(|index| ((bits >> (49 - 7 * index)) << 1) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ipc::frame::Framer;

    const CIPHERS: [Option<Cipher>; 3] = [None, Some(Cipher::TripleDes), Some(Cipher::Rc4)];

    fn pair(cipher: Option<Cipher>) -> [DigestLayer; 2] {
        [Side::Client, Side::Server].map(|side| DigestLayer::new(side, &[7; 16], cipher, 1000))
    }

    #[test]
    fn messages_of_every_length_arrive_and_only_ciphers_hide_them() {
        for cipher in CIPHERS {
            let [mut client, mut server] = pair(cipher);
            for length in 0..40 {
                let plain = vec![b'x'; length];
                let wrapped = client.wrap(&plain).unwrap();
                assert!(wrapped.len() <= length + OVERHEAD_BYTES);
                assert!(length < 8 || wrapped.starts_with(&plain) == cipher.is_none());
                assert_eq!(server.unwrap(wrapped).unwrap(), plain);
                assert_eq!(client.unwrap(server.wrap(&plain).unwrap()).unwrap(), plain);
            }
        }
    }

    #[test]
    fn a_message_too_long_for_3des_is_refused_by_its_length() {
        for cipher in CIPHERS {
            let ([_, server], mut framer) = (pair(cipher), Framer::new(Side::Server, 128 << 20));
            framer.protect(Box::new(server));
            framer.receive(&(MAX_DES_BYTES as u32 + 1).to_be_bytes());
            assert_eq!(framer.next_frame().is_err(), cipher == Some(Cipher::TripleDes));
        }
    }

    #[test]
    fn a_message_that_is_changed_cut_repeated_skipped_or_reflected_is_refused() {
        for cipher in CIPHERS {
            let [mut client, mut server] = pair(cipher);
            let [first, second] = [b"first", b"later"].map(|plain| client.wrap(plain).unwrap());
            let is_refused = |wrapped| pair(cipher)[1].unwrap(wrapped).is_none();
            for at in 0..first.len() {
                let mut changed = first.to_vec();
                changed[at] ^= 1;
                assert!(is_refused(changed.into()) && is_refused(first.slice(..at)), "{at}");
            }
            assert!(is_refused(second));
            assert!(client.unwrap(first.clone()).is_none());
            assert!(server.unwrap(first.clone()).is_some() && server.unwrap(first).is_none());
        }
    }
}
