//! From keys and text to settings: a module for each group of keys.

mod addresses;
mod capacity;
mod fair;
mod hosts;
mod known_keys;
mod preemption;
mod queue_limits;
mod reader;
mod resource_types;
mod scheduler;
mod security;
mod server;
mod unsupported;

pub use self::capacity::Templates;
use self::reader::Reader;
pub(crate) use self::scheduler::chosen_kind;
use crate::{Addresses, Configuration, Errors, Problem, Settings};

/// The settings, the errors and the notices. With errors, the settings have gaps.
pub(crate) fn settings(configuration: &Configuration) -> (Settings, Vec<Problem>, Vec<Problem>) {
    let reader = &mut Reader::new(configuration);
    let kind = scheduler::kind(reader);
    let resource_types = resource_types::read(reader, kind.unwrap_or_default());
    let nodes = server::nodes(reader);
    let applications = server::applications(reader);
    let mut settings = Settings {
        addresses: addresses::read(reader),
        ipc: server::ipc(reader),
        tokens: server::tokens(reader, &nodes, &applications),
        topology: hosts::topology(reader),
        scheduler: scheduler::common(reader, &resource_types),
        security: security::read(reader),
        labels: scheduler::labels(reader),
        ryarn: server::ryarn(reader),
        resource_types,
        nodes,
        applications,
    };
    if let Some(kind) = kind {
        scheduler::read_policy(reader, kind, &mut settings);
    }
    security::check_group_mapping(reader);
    unsupported::report(reader, kind, &settings.scheduler.capacity.root);
    let (errors, notices) = reader.finish();
    (settings, errors, notices)
}

/// The addresses alone, or the errors in them.
pub(crate) fn addresses(configuration: &Configuration) -> Result<Addresses, Errors> {
    let reader = &mut Reader::new(configuration);
    let addresses = addresses::read(reader);
    let (errors, _notices) = reader.finish();
    if errors.is_empty() { Ok(addresses) } else { Err(Errors(errors)) }
}
