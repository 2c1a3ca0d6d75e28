//! The choice of policy, and the keys that all policies share.

use super::reader::Reader;
use super::{capacity, fair, mutable_queues};
use crate::{
    Configuration, NodeLabelSettings, ResourceTypes, SchedulerKind, SchedulerSettings, Settings,
};

const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.";
const CLASSES: [(&str, SchedulerKind); 3] = [
    ("capacity.CapacityScheduler", SchedulerKind::Capacity),
    ("fair.FairScheduler", SchedulerKind::Fair),
    ("fifo.FifoScheduler", SchedulerKind::Fifo),
];

/// The policy that `configuration` names, unless it is one that ryarn does not have.
pub(crate) fn chosen_kind(configuration: &Configuration) -> Option<SchedulerKind> {
    kind(&mut Reader::new(configuration))
}

pub(super) fn kind(reader: &mut Reader<'_>) -> Option<SchedulerKind> {
    let key = "yarn.resourcemanager.scheduler.class";
    if reader.text(key).is_none_or(|class| class.is_empty()) {
        return Some(SchedulerKind::Capacity);
    }
    reader.parse(key, |class| {
        let found = CLASSES.iter().find(|(name, _)| class.strip_prefix(PACKAGE) == Some(name));
        found.map(|&(_, kind)| kind).ok_or_else(|| {
            let names = CLASSES.map(|(name, _)| name).join(", ");
            format!("is not {PACKAGE} followed by one of {names}")
        })
    })
}

pub(super) fn common(reader: &mut Reader<'_>, types: &ResourceTypes) -> SchedulerSettings {
    let default = SchedulerSettings::default();
    SchedulerSettings {
        minimum_allocation: types.minimum(),
        maximum_allocation: types.maximum(),
        include_port_in_node_name: reader
            .flag("yarn.scheduler.include-port-in-node-name")
            .unwrap_or(default.include_port_in_node_name),
        skip_node_multiplier: reader
            .integer("yarn.scheduler.skip.node.multiplier", 1..=1_000_000)
            .unwrap_or(default.skip_node_multiplier),
        scheduling_wait_ms: reader
            .millis("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 0)
            .unwrap_or(default.scheduling_wait_ms),
        reservations: super::reservations::system(reader),
        ..default
    }
}

pub(super) fn read_policy(reader: &mut Reader<'_>, kind: SchedulerKind, settings: &mut Settings) {
    settings.scheduler.kind = kind;
    match kind {
        SchedulerKind::Capacity => {
            settings.scheduler.capacity = capacity::read(reader, settings);
            settings.scheduler.mutable = mutable_queues::read(reader, settings);
        }
        SchedulerKind::Fair => {
            settings.scheduler.fair = fair::read(reader, &settings.resource_types)
        }
        SchedulerKind::Fifo => {}
    }
}

pub(super) fn labels(reader: &mut Reader<'_>) -> NodeLabelSettings {
    let enforced = reader.list("yarn.node-labels.exclusive-enforced-partitions");
    let source_key = "yarn.node-labels.configuration-type";
    let sources = [
        ("centralized", Some(false)),
        ("distributed", Some(true)),
        ("delegated-centralized", None),
    ];
    let is_distributed = reader.choice(source_key, &sources);
    if is_distributed == Some(None) {
        let message = "ignored: Java classes cannot be loaded, so labels are given with rmadmin";
        reader.notice(source_key, message);
    }
    NodeLabelSettings {
        enabled: reader.flag("yarn.node-labels.enabled").unwrap_or(false),
        is_distributed: is_distributed.flatten().unwrap_or(false),
        exclusive_enforced_partitions: enforced.into_iter().flatten().collect(),
        am_default_label: reader
            .string("yarn.resourcemanager.node-labels.am.default-node-label-expression"),
        am_may_borrow: reader
            .flag("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation")
            .unwrap_or(false),
    }
}
