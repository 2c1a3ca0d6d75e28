//! The cluster's resource types and their units.

use std::fmt::Write;

use crate::{MEMORY, Resource};

/// Memory's name, in configuration and on the wire.
pub const MEMORY_MB_NAME: &str = "memory-mb";
/// The name of virtual cores.
pub const VCORES_NAME: &str = "vcores";

/// The types that a [`Resource`] counts: memory, vcores, then those of `yarn.resource-types`.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceTypes {
    /// At least two, and at most [`MAX_RESOURCE_TYPES`](crate::MAX_RESOURCE_TYPES).
    pub types: Vec<ResourceType>,
}

/// One kind of resource.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceType {
    /// Such as `memory-mb` or `yarn.io/gpu`.
    pub name: String,
    /// The unit of its amounts, such as `Mi`; empty for a plain count.
    pub units: String,
    /// The least that a container gets.
    pub minimum: i64,
    /// The most that a container gets; [`MAX_AMOUNT`](crate::MAX_AMOUNT) stands for no limit.
    pub maximum: i64,
    /// Free-form tags, which are only reported.
    pub tags: Vec<String>,
}

/// Why an amount has no value in another unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    /// The unit is not one of Hadoop's.
    #[error("{0:?} is not a unit; the units are p n u m k M G T P Ki Mi Gi Ti Pi")]
    Unknown(String),
    /// The result does not fit 64 bits.
    #[error("the amount is too large in the resource type's unit")]
    Overflow,
}

impl ResourceTypes {
    /// The index of the type `name`. `memory` is taken for `memory-mb`, as in Hadoop.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        if name == "memory" {
            return Some(MEMORY);
        }
        self.types.iter().position(|kind| kind.name == name)
    }

    /// `amount`, given in `units`, in the unit of the type at `index`.
    pub fn convert(&self, index: usize, amount: i64, units: &str) -> Result<i64, UnitError> {
        convert_units(amount, units, &self.types[index].units)
    }

    /// Every type's minimum.
    pub fn minimum(&self) -> Resource {
        self.collect(|kind| kind.minimum)
    }

    /// Every type's maximum.
    pub fn maximum(&self) -> Resource {
        self.collect(|kind| kind.maximum)
    }

    /// Writes a resource as Hadoop does: `<memory:1024, vCores:1, yarn.io/gpu: 2>`.
    pub fn format(&self, resource: Resource) -> String {
        let (memory_mb, vcores) = (resource.memory_mb(), resource.vcores());
        let mut text = format!("<memory:{memory_mb}, vCores:{vcores}");
        for (kind, amount) in self.types.iter().zip(resource.0).skip(2) {
            if amount != 0 {
                let _ = write!(text, ", {}: {amount}{}", kind.name, kind.units);
            }
        }
        text + ">"
    }

    fn collect(&self, amount: impl Fn(&ResourceType) -> i64) -> Resource {
        Resource(std::array::from_fn(|i| self.types.get(i).map_or(0, &amount)))
    }
}

impl Default for ResourceTypes {
    fn default() -> Self {
        let kind = |name: &str, units: &str, minimum, maximum| ResourceType {
            name: name.into(),
            units: units.into(),
            minimum,
            maximum,
            tags: Vec::new(),
        };
        let types = vec![kind(MEMORY_MB_NAME, "Mi", 1024, 8192), kind(VCORES_NAME, "", 1, 4)];
        Self { types }
    }
}

/// Converts between two of Hadoop's units, dropping any fraction.
pub fn convert_units(amount: i64, from: &str, to: &str) -> Result<i64, UnitError> {
    let (from_numerator, from_denominator) = scale(from)?;
    let (to_numerator, to_denominator) = scale(to)?;
    let scaled = i128::from(amount).checked_mul(from_numerator * to_denominator);
    let converted = scaled.ok_or(UnitError::Overflow)? / (from_denominator * to_numerator);
    i64::try_from(converted).map_err(|_| UnitError::Overflow)
}

/// A unit's size, as a fraction.
fn scale(units: &str) -> Result<(i128, i128), UnitError> {
    let thousand = |power| 1000_i128.pow(power);
    Ok(match units {
        "p" => (1, thousand(4)),
        "n" => (1, thousand(3)),
        "u" => (1, thousand(2)),
        "m" => (1, thousand(1)),
        "" => (1, 1),
        "k" => (thousand(1), 1),
        "M" => (thousand(2), 1),
        "G" => (thousand(3), 1),
        "T" => (thousand(4), 1),
        "P" => (thousand(5), 1),
        "Ki" => (1 << 10, 1),
        "Mi" => (1 << 20, 1),
        "Gi" => (1 << 30, 1),
        "Ti" => (1 << 40, 1),
        "Pi" => (1 << 50, 1),
        _ => return Err(UnitError::Unknown(units.into())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_units() {
        assert_eq!(convert_units(2, "Gi", "Mi"), Ok(2048));
        assert_eq!(convert_units(2, "G", "Mi"), Ok(1907));
        assert_eq!(convert_units(1500, "m", ""), Ok(1));
        assert_eq!(convert_units(i64::MAX, "p", "p"), Ok(i64::MAX));
        assert_eq!(convert_units(i64::MAX, "Pi", "p"), Err(UnitError::Overflow));
        assert_eq!(convert_units(1 << 53, "Ki", ""), Err(UnitError::Overflow));
        assert_eq!(convert_units(1, "g", ""), Err(UnitError::Unknown("g".into())));
    }

    #[test]
    fn formats_as_hadoop_does() {
        let mut types = ResourceTypes::default();
        types.types.push(ResourceType {
            name: "disk".into(),
            units: "G".into(),
            ..types.types[1].clone()
        });
        let mut resource = Resource::new(1024, 1);
        assert_eq!(types.format(resource), "<memory:1024, vCores:1>");
        resource[2] = 5;
        assert_eq!(types.format(resource), "<memory:1024, vCores:1, disk: 5G>");
    }
}
