//! Bounds the memory of a decoded request. Two bytes on the wire can be an empty message that
//! takes hundreds once decoded, so the frame limit alone does not.

use prost::encoding::{WireType, decode_key, decode_varint};

/// The most messages, strings and byte strings in one request. An ask has about a dozen.
pub(super) const MAX_ITEMS: usize = 2_000_000;
/// prost refuses deeper nesting.
const MAX_DEPTH: usize = 100;

pub(super) fn is_too_heavy(body: &[u8]) -> bool {
    let mut items = 0;
    if body.len() / 2 > MAX_ITEMS {
        count_items(body, 0, &mut items);
    }
    items > MAX_ITEMS
}

/// Needs no schema: every item is tried as a message, up to the first byte that cannot be one.
/// That may count a string's content too, but it misses nothing that a decoder would allocate.
fn count_items(mut bytes: &[u8], depth: usize, items: &mut usize) -> Option<()> {
    while !bytes.is_empty() && depth <= MAX_DEPTH && *items <= MAX_ITEMS {
        match decode_key(&mut bytes).ok()?.1 {
            WireType::Varint => _ = decode_varint(&mut bytes).ok()?,
            WireType::ThirtyTwoBit => bytes = bytes.get(4..)?,
            WireType::SixtyFourBit => bytes = bytes.get(8..)?,
            WireType::StartGroup | WireType::EndGroup => {}
            WireType::LengthDelimited => {
                let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
                *items += 1;
                count_items(bytes.split_off(..length)?, depth + 1, items);
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_count_at_any_depth_and_plain_size_does_not() {
        let nested = |content: Vec<u8>| {
            let mut outer = Vec::new();
            prost::encoding::bytes::encode(1, &content, &mut outer);
            outer
        };
        assert!(!is_too_heavy(&nested(b"\x0a\x00".repeat(MAX_ITEMS - 1))));
        assert!(is_too_heavy(&nested(b"\x0a\x00".repeat(MAX_ITEMS))));
        assert!(!is_too_heavy(&nested(vec![0xff; 8 << 20])));
    }
}
