//! Resources, written as Java writes them.

use crate::yarn::{ResourceInformationProto, ResourceProto, ResourceTypesProto};

/// The name of the memory resource type.
pub const MEMORY_MB: &str = "memory-mb";
/// The name of the CPU resource type.
pub const VCORES: &str = "vcores";

/// A resource with memory and vcores both in their own fields and in the map.
pub fn resource(memory_mb: i64, vcores: i32) -> ResourceProto {
    ResourceProto {
        memory: Some(memory_mb),
        virtual_cores: Some(vcores),
        resource_value_map: vec![
            ResourceInformationProto::countable(MEMORY_MB, memory_mb, "Mi"),
            ResourceInformationProto::countable(VCORES, vcores.into(), ""),
        ],
    }
}

impl ResourceInformationProto {
    /// An entry of `resource_value_map`.
    pub fn countable(name: &str, value: i64, units: &str) -> Self {
        Self {
            key: name.to_owned(),
            value: Some(value),
            units: Some(units.to_owned()),
            r#type: Some(ResourceTypesProto::Countable.into()),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    #[test]
    fn zeroes_and_empty_units_are_written() {
        let expected = b"\x08\x80\x08\x10\x01\
            \x1a\x14\x0a\x09memory-mb\x10\x80\x08\x1a\x02Mi\x20\x00\
            \x1a\x0e\x0a\x06vcores\x10\x01\x1a\x00\x20\x00";
        assert_eq!(super::resource(1024, 1).encode_to_vec(), expected);
    }
}
