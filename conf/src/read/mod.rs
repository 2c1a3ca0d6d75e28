//! From keys and text to settings: a module for each group of keys.

mod addresses;
mod capacity;
mod containers;
mod credentials;
mod delegation;
mod fair;
mod gangs;
mod grpc;
mod ha;
mod hosts;
mod http;
mod http_callers;
pub(crate) mod kerberos;
mod known_keys;
mod mutable_queues;
mod node_sizes;
mod placement;
mod preemption;
mod profiles;
mod queue_limits;
mod reader;
mod recovery;
mod reservations;
mod resource_types;
mod rest;
mod scheduler;
pub(crate) mod scheduling;
mod security;
mod server;
mod service_acls;
mod sla;
pub(crate) mod takeover;
mod tls;
mod unsupported;
mod zookeeper;

pub use self::capacity::Templates;
pub(crate) use self::gangs::parse_gang_time_ms;
use self::reader::Reader;
pub(crate) use self::scheduler::chosen_kind;
pub(crate) use self::service_acls::is_authorizing;
use crate::{Addresses, Configuration, Errors, Problem, Settings, StoreSettings};

/// The settings, the errors and the notices. With errors, the settings have gaps.
pub(crate) fn settings(configuration: &Configuration) -> (Settings, Vec<Problem>, Vec<Problem>) {
    let reader = &mut Reader::new(configuration);
    let kind = scheduler::kind(reader);
    let resource_types = resource_types::read(reader, kind.unwrap_or_default());
    let nodes = server::nodes(reader);
    let applications = server::applications(reader);
    let (addresses, ha) = ha::read(reader);
    let mut settings = Settings {
        ipc: server::ipc(reader),
        http: http::read(reader, &addresses),
        tokens: server::tokens(reader, &nodes, &applications),
        topology: hosts::topology(reader),
        scheduler: scheduler::common(reader, &resource_types),
        security: security::read(reader),
        rest: rest::read(reader),
        labels: scheduler::labels(reader),
        containers: containers::read(reader),
        placement: placement::read(reader),
        resource_profiles: profiles::read(reader, &resource_types),
        ryarn: server::ryarn(reader),
        resource_types,
        nodes,
        applications,
        addresses,
        ha,
        recovery: Default::default(),
        zookeeper: Default::default(),
        delegation: Default::default(),
        sla: None,
        grpc: None,
    };
    settings.grpc = grpc::read(reader, &settings);
    settings.sla = sla::read(reader, &settings);
    settings.delegation = delegation::read(reader, &settings);
    settings.recovery = recovery::read(reader, &settings);
    if matches!(settings.recovery.store, StoreSettings::ZooKeeper(_)) {
        settings.zookeeper = zookeeper::read(reader, recovery::STORE_CLASS);
    } else if settings.ha.as_ref().is_some_and(|ha| ha.election.is_some()) {
        settings.zookeeper = zookeeper::read(reader, ha::ENABLED);
    }
    if !settings.zookeeper.address.is_empty() {
        settings.zookeeper.kerberos = kerberos::zookeeper(reader, &settings);
    }
    if let Some(kind) = kind {
        scheduler::read_policy(reader, kind, &mut settings);
    }
    settings.ryarn.gangs = gangs::read(reader, &settings.scheduler);
    security::check_group_mapping(reader);
    unsupported::report(reader, kind, &settings.scheduler.capacity.root);
    let (errors, notices) = reader.finish();
    (settings, errors, notices)
}

/// Each ResourceManager's addresses alone, or the errors in them.
pub(crate) fn addresses(configuration: &Configuration) -> Result<Vec<Addresses>, Errors> {
    let reader = &mut Reader::new(configuration);
    let addresses = match ha::members(reader) {
        Some(members) => members.into_iter().map(|(_, addresses)| addresses).collect(),
        None => vec![addresses::read(reader, None)],
    };
    let (errors, _notices) = reader.finish();
    if errors.is_empty() { Ok(addresses) } else { Err(Errors(errors)) }
}
