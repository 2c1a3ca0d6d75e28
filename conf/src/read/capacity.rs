//! The Capacity Scheduler's keys that belong to no queue.

use super::queues;
use super::reader::{MAX_INT, Reader};
use super::resource_types::RESOURCE_TYPES;
use crate::{Calculator, CapacitySettings, ResourceTypes};

pub(super) const PREFIX: &str = "yarn.scheduler.capacity.";
const DOMINANT: &str = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const CALCULATORS: [(&str, Calculator); 2] = [
    (
        "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
        Calculator::Default,
    ),
    (DOMINANT, Calculator::Dominant),
];

pub(super) fn read(reader: &mut Reader<'_>, types: &ResourceTypes) -> CapacitySettings {
    let default = CapacitySettings::default();
    let key = |name| format!("{PREFIX}{name}");
    let calculator = calculator(reader, types);
    CapacitySettings {
        calculator,
        maximum_applications: reader
            .integer(&key("maximum-applications"), 0..=MAX_INT)
            .unwrap_or(default.maximum_applications),
        global_queue_max_applications: limit(reader, &key("global-queue-max-application"))
            .flatten()
            .filter(|&limit| limit > 0),
        node_locality_delay: reader
            .integer(&key("node-locality-delay"), -1..=MAX_INT)
            .unwrap_or(default.node_locality_delay),
        rack_locality_additional_delay: reader
            .integer(&key("rack-locality-additional-delay"), -1..=MAX_INT)
            .unwrap_or(default.rack_locality_additional_delay),
        rack_locality_full_reset: reader
            .flag(&key("rack-locality-full-reset"))
            .unwrap_or(default.rack_locality_full_reset),
        multiple_assignments: reader
            .flag(&key("per-node-heartbeat.multiple-assignments-enabled"))
            .unwrap_or(default.multiple_assignments),
        // Hadoop tests both limits after the first grant, so 0 acts as 1.
        maximum_container_assignments: limit(
            reader,
            &key("per-node-heartbeat.maximum-container-assignments"),
        )
        .unwrap_or(default.maximum_container_assignments)
        .map(|limit| limit.max(1)),
        maximum_offswitch_assignments: limit(
            reader,
            &key("per-node-heartbeat.maximum-offswitch-assignments"),
        )
        .flatten()
        .map_or(default.maximum_offswitch_assignments, |limit| limit.max(1)),
        root: queues::read(reader, types, calculator),
        ..default
    }
}

/// A count for which -1 means none.
pub(super) fn limit(reader: &mut Reader<'_>, key: &str) -> Option<Option<u32>> {
    reader
        .integer(key, -1..=MAX_INT)
        .map(|limit: i64| u32::try_from(limit).ok())
}

fn calculator(reader: &mut Reader<'_>, types: &ResourceTypes) -> Calculator {
    let key = format!("{PREFIX}resource-calculator");
    let errors = reader.error_count();
    let calculator = reader.choice(&key, &CALCULATORS).unwrap_or_default();
    if calculator == Calculator::Default && types.types.len() > 2 && reader.error_count() == errors
    {
        let message = format!(
            "the default calculator counts memory alone; with the types of {RESOURCE_TYPES}, {key} must be {DOMINANT}"
        );
        reader.error(reader.culprit(&key, RESOURCE_TYPES), message);
    }
    calculator
}
