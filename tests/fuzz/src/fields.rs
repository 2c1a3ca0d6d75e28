//! Protobuf without a schema. Changing one field keeps the lengths around it right, which changing
//! bytes seldom does.

use fastrand::Rng;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

const EDGES: [i64; 9] = [0, 1, -1, -2, 1024, i32::MAX as i64, i32::MIN as i64, i64::MAX, i64::MIN];

/// A field's number and value.
pub type Field = (u32, Value);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(u64),
    Float([u8; 4]),
    Bytes(Vec<u8>),
}

/// A message's fields, unless `bytes` is not one.
pub fn parse(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (number, kind) = decode_key(&mut bytes).ok()?;
        let value = match kind {
            WireType::Varint => Value::Number(decode_varint(&mut bytes).ok()?),
            WireType::ThirtyTwoBit => Value::Float(bytes.split_off(..4)?.try_into().ok()?),
            WireType::LengthDelimited => {
                let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
                Value::Bytes(bytes.split_off(..length)?.to_vec())
            }
            _ => return None,
        };
        fields.push((number, value));
    }
    Some(fields)
}

/// The steps of an input: the fields that hold bytes, with their numbers.
pub fn steps(input: &[u8]) -> impl Iterator<Item = (u32, Vec<u8>)> {
    parse(input).into_iter().flatten().filter_map(|(number, value)| match value {
        Value::Bytes(bytes) => Some((number, bytes)),
        _ => None,
    })
}

/// The input that has these steps.
pub fn from_steps(steps: impl IntoIterator<Item = (u32, Vec<u8>)>) -> Vec<u8> {
    encode(steps.into_iter().map(|(number, bytes)| (number, Value::Bytes(bytes))))
}

fn encode(fields: impl IntoIterator<Item = Field>) -> Vec<u8> {
    let mut out = Vec::new();
    for (number, value) in fields {
        match value {
            Value::Number(value) => prost::encoding::uint64::encode(number, &value, &mut out),
            Value::Float(bytes) => {
                encode_key(number, WireType::ThirtyTwoBit, &mut out);
                out.extend(bytes);
            }
            Value::Bytes(bytes) => {
                encode_key(number, WireType::LengthDelimited, &mut out);
                encode_varint(bytes.len() as u64, &mut out);
                out.extend(bytes);
            }
        }
    }
    out
}

/// `message` with one field changed, moved, repeated, added or dropped, at any depth.
pub fn mutate(message: &[u8], random: &mut Rng) -> Vec<u8> {
    let Some(mut fields) = parse(message) else {
        return damage(message, random);
    };
    let (at, other) = (random.usize(..=fields.len()), random.usize(..fields.len().max(1)));
    match (fields.get(at).cloned(), random.u8(..12)) {
        (None, choice) => {
            let value =
                if choice < 8 { Value::Number(edge(1, random)) } else { Value::Bytes(vec![]) };
            fields.push((random.u32(1..24), value));
        }
        (Some(_), 0) => drop(fields.remove(at)),
        (Some(field), 1) => fields.insert(other, field),
        (Some(_), 2) => fields.swap(at, other),
        (Some((_, value)), _) => {
            fields[at].1 = match value {
                Value::Number(number) => Value::Number(edge(number, random)),
                Value::Float(_) => Value::Float(random.u32(..).to_le_bytes()),
                Value::Bytes(inner) => Value::Bytes(mutate(&inner, random)),
            }
        }
    }
    encode(fields)
}

/// `bytes` with one of them changed or repeated, or cut short.
pub fn damage(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), random.usize(..bytes.len().max(1)));
    match (bytes.get(at), random.u8(..4)) {
        (None, _) => bytes.push(random.u8(..)),
        (_, 0) => bytes.truncate(at),
        (Some(&byte), 1) => bytes.insert(at, byte),
        _ => bytes[at] = random.u8(..),
    }
    bytes
}

fn edge(near: u64, random: &mut Rng) -> u64 {
    match random.u8(..4) {
        0 => near.wrapping_add_signed(random.i64(-2..=2)),
        1 => near.rotate_left(random.u32(..64)),
        2 => random.u64(..10),
        _ => EDGES[random.usize(..EDGES.len())] as u64,
    }
}
