//! Resources, both ways.

use hadoop_proto::yarn::{
    ResourceInformationProto, ResourceProto, ResourceTypeInfoProto, ResourceTypesProto,
    StringLongMapProto,
};
use hadoop_proto::{Exception, RemoteError};
use ryarn_conf::{Resource, VCORES};

use super::Wire;

impl Wire {
    /// As in Hadoop, memory and vcores come from their own fields, and unknown types are dropped.
    pub(super) fn resource(&self, proto: &ResourceProto) -> Result<Resource, RemoteError> {
        let types = &self.settings.resource_types;
        let mut resource = Resource::new(proto.memory(), proto.virtual_cores().into());
        for entry in &proto.resource_value_map {
            let Some(index) = types.index_of(&entry.key).filter(|&index| index > VCORES) else {
                continue;
            };
            resource[index] =
                types.convert(index, entry.value(), entry.units()).map_err(|error| {
                    Exception::InvalidResourceRequest
                        .with(format!("the amount of {}: {error}", entry.key))
                })?;
        }
        Ok(resource)
    }

    /// Java repeats memory and vcores in the map, but reads them only from their own fields.
    #[inline]
    pub fn resource_proto(&self, resource: &Resource) -> ResourceProto {
        let others = self.settings.resource_types.types.iter().zip(resource.0).skip(VCORES + 1);
        ResourceProto {
            memory: Some(resource.memory_mb()),
            virtual_cores: Some(saturate(resource.vcores())),
            resource_value_map: others
                .map(|(kind, amount)| {
                    ResourceInformationProto::countable(&kind.name, amount, &kind.units)
                })
                .collect(),
        }
    }

    pub fn resource_types(&self) -> Vec<ResourceTypeInfoProto> {
        let info = |kind: &ryarn_conf::ResourceType| ResourceTypeInfoProto {
            name: kind.name.clone(),
            units: Some(kind.units.clone()),
            r#type: Some(ResourceTypesProto::Countable.into()),
        };
        self.settings.resource_types.types.iter().map(info).collect()
    }

    /// Resource-seconds by name. Other types than memory and vcores show only once they are used.
    pub(super) fn seconds_map(&self, seconds: &Resource) -> Vec<StringLongMapProto> {
        let named = self.settings.resource_types.types.iter().zip(seconds.0).enumerate();
        let shown = named.filter(|&(index, (_, value))| index <= VCORES || value != 0);
        shown
            .map(|(_, (kind, value))| StringLongMapProto { key: kind.name.clone(), value })
            .collect()
    }
}

/// A count for a 32-bit field.
pub fn saturate(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
