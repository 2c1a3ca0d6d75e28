//! Resources, in stock's shapes.

use ryarn_conf::{MAX_AMOUNT, Resource, ResourceTypes, VCORES};

use super::{Doc, Element, RestError};

impl Doc {
    /// A resource as the object `name`.
    pub fn resource(
        &mut self,
        name: &'static str,
        types: &ResourceTypes,
        amount: &Resource,
    ) -> &mut Self {
        self.object(name, |doc| doc.amounts(types, amount))
    }

    /// A resource's members: memory and vcores, and then every type with its unit.
    pub fn amounts(&mut self, types: &ResourceTypes, amount: &Resource) {
        self.field("memory", amount.memory_mb()).field("vCores", amount.vcores());
        self.open("resourceInformations");
        let kinds = types.types.iter().zip(amount.0).enumerate();
        self.list("resourceInformation", kinds, |doc, (index, (kind, value))| {
            // Stock shows the bounds of the other types, and seldom those of memory and vcores.
            let (minimum, maximum) =
                if index > VCORES { (kind.minimum, kind.maximum) } else { (0, MAX_AMOUNT) };
            doc.object("attributes", |_| {})
                .field("maximumAllocation", if maximum < MAX_AMOUNT { maximum } else { i64::MAX })
                .field("minimumAllocation", minimum)
                .field("name", &kind.name)
                .field("resourceType", "COUNTABLE")
                .field("units", &kind.units)
                .field("value", value);
        });
        self.close();
    }
}

impl Element {
    /// The memory and vcores of the child `name`. Either is 0 if it is not given.
    pub fn resource(&self, name: &str) -> Result<(i64, i32), RestError> {
        let resource = self.child(name);
        Ok((resource.number("memory")?.unwrap_or(0), resource.number("vCores")?.unwrap_or(0)))
    }
}

/// One item of `resourceUsagesByPartition`.
#[derive(Default)]
pub(super) struct PartitionUsage<'a> {
    pub label: &'a str,
    pub used: Resource,
    pub reserved: Resource,
    pub pending: Resource,
    /// What AMs hold, their limit, and a user's limit. A parent queue has none.
    pub ams: Option<[Resource; 3]>,
}

/// The object `name`, with what is held and wanted in each partition.
pub(super) fn usages<'a>(
    doc: &mut Doc,
    name: &'static str,
    types: &ResourceTypes,
    partitions: impl IntoIterator<Item = PartitionUsage<'a>>,
) {
    doc.open(name).list("resourceUsagesByPartition", partitions, |doc, usage| {
        doc.field("partitionName", usage.label)
            .resource("used", types, &usage.used)
            .resource("reserved", types, &usage.reserved)
            .resource("pending", types, &usage.pending);
        if let Some([used, limit, user_limit]) = &usage.ams {
            doc.resource("amUsed", types, used).resource("amLimit", types, limit).resource(
                "userAmLimit",
                types,
                user_limit,
            );
        }
    });
    doc.close();
}
