//! Fuzz targets for the parsers that we wrote. `docs/testing.md` says how to run them.

mod driver;
pub mod fields;
mod targets;

use self::targets::*;

/// Something that no input may make panic.
#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Whether an input is a protobuf message, which [`fields::mutate`] can change.
    pub is_protobuf: bool,
}

macro_rules! targets {
    ($($name:ident: $is_protobuf:literal),* $(,)?) => {
        [$(Target {
            name: stringify!($name),
            run: $name::run,
            seeds: $name::seeds,
            is_protobuf: $is_protobuf,
        }),*]
    };
}

/// Every target.
pub const TARGETS: [Target; 6] = targets![frames: false, credentials: false, configuration: false, sasl: true, records: true, calls: true];
