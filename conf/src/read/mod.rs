//! From keys and text to settings: a module for each group of keys.

mod addresses;
mod amounts;
mod capacity;
mod hosts;
mod labels;
mod leaves;
mod queues;
mod reader;
mod resource_types;
mod server;
mod shares;
mod unsupported;

use self::reader::Reader;
use crate::{Configuration, Errors, Problem, SchedulerSettings, Settings};

/// The settings and the notices on them, or every error.
pub(crate) fn settings(configuration: &Configuration) -> Result<(Settings, Vec<Problem>), Errors> {
    let reader = &mut Reader::new(configuration);
    let resource_types = resource_types::read(reader);
    let nodes = server::nodes(reader);
    let applications = server::applications(reader);
    let default = SchedulerSettings::default();
    let settings = Settings {
        addresses: addresses::read(reader),
        ipc: server::ipc(reader),
        tokens: server::tokens(reader, &nodes, &applications),
        topology: hosts::topology(reader),
        scheduler: SchedulerSettings {
            minimum_allocation: resource_types.minimum(),
            maximum_allocation: resource_types.maximum(),
            include_port_in_node_name: reader
                .flag("yarn.scheduler.include-port-in-node-name")
                .unwrap_or(default.include_port_in_node_name),
            skip_node_multiplier: reader
                .integer("yarn.scheduler.skip.node.multiplier", 1..=1_000_000)
                .unwrap_or(default.skip_node_multiplier),
            scheduling_wait_ms: reader
                .millis(
                    "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms",
                    0,
                )
                .unwrap_or(default.scheduling_wait_ms),
            capacity: capacity::read(reader, &resource_types),
            ..default
        },
        security: Default::default(),
        labels: Default::default(),
        ryarn: server::ryarn(reader),
        resource_types,
        nodes,
        applications,
    };
    unsupported::report(reader);
    Ok((settings, reader.finish()?))
}
