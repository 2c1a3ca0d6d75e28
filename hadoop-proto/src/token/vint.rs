//! Hadoop's variable-length integers, which are not protobuf's.
//!
//! A value up to 127 is one byte. Otherwise a first byte of `0x90 - n` announces `n` big-endian
//! bytes. Credentials hold only counts and lengths, so negative values are refused.

use bytes::{Buf, Bytes};

const WIDTH_BASE: u8 = 0x90;

pub(super) fn put(out: &mut Vec<u8>, value: usize) {
    if value <= 127 {
        return out.push(value as u8);
    }
    let value = value as u64;
    let zeroes = value.leading_zeros() as u8 / 8;
    out.push(WIDTH_BASE - (8 - zeroes));
    out.extend_from_slice(&value.to_be_bytes()[zeroes.into()..]);
}

pub(super) fn take(input: &mut Bytes) -> Option<usize> {
    match input.try_get_u8().ok()? {
        small @ 0..=127 => Some(small.into()),
        first @ 0x88..WIDTH_BASE => {
            let value = input.try_get_uint((WIDTH_BASE - first).into()).ok()?;
            value.try_into().ok()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_have_the_bytes_that_java_gives() {
        let cases: [(usize, &[u8]); 6] = [
            (0, &[0]),
            (127, &[0x7f]),
            (128, &[0x8f, 0x80]),
            (256, &[0x8e, 1, 0]),
            (300, &[0x8e, 1, 0x2c]),
            (1 << 24, &[0x8c, 1, 0, 0, 0]),
        ];
        for (value, bytes) in cases {
            let mut out = Vec::new();
            put(&mut out, value);
            assert_eq!(out, bytes);
            assert_eq!(take(&mut out.into()), Some(value));
        }
    }

    #[test]
    fn negative_and_cut_values_are_refused() {
        for bytes in [&[0xff][..], &[0x90], &[0x87, 0x80], &[0x8e, 1], &[]] {
            assert_eq!(take(&mut Bytes::copy_from_slice(bytes)), None);
        }
    }
}
