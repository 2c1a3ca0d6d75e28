//! The Capacity Scheduler's keys. This file reads those that belong to no queue.

mod access;
mod amounts;
mod dynamic;
mod json_rules;
mod labels;
mod leaves;
mod mappings;
mod queues;
mod scope;
mod shares;
mod sums;
mod tree;

use std::collections::BTreeMap;

pub use self::dynamic::Templates;
use self::scope::NameIndex;
use super::preemption;
use super::reader::{MAX_INT, Reader};
use super::resource_types::RESOURCE_TYPES;
use crate::text::quote;
use crate::{
    Calculator, Capacity, CapacityPreemption, CapacitySettings, MAX_AMOUNT, QueueSettings,
    ResourceTypes, Settings,
};

pub(super) const PREFIX: &str = "yarn.scheduler.capacity.";
const DOMINANT: &str = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const CALCULATORS: [(&str, Calculator); 2] = [
    ("org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator", Calculator::Default),
    (DOMINANT, Calculator::Dominant),
];

/// What every queue is read with.
#[derive(Clone, PartialEq)]
struct Context {
    types: ResourceTypes,
    calculator: Calculator,
    is_legacy: bool,
    acls_enabled: bool,
    cluster_max_priority: i32,
    /// For a v2 parent that sets none.
    max_dynamic_depth: u32,
    /// What root inherits, and the limits of a queue that sets none.
    defaults: QueueSettings,
    weighted_users: NameIndex,
    labels: NameIndex,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            types: ResourceTypes::default(),
            calculator: Calculator::Default,
            is_legacy: true,
            acls_enabled: false,
            cluster_max_priority: 0,
            max_dynamic_depth: 2,
            defaults: QueueSettings::leaf("", Capacity::Percent(0.0)),
            weighted_users: NameIndex::default(),
            labels: NameIndex::default(),
        }
    }
}

impl Context {
    fn read(reader: &mut Reader<'_>, settings: &Settings) -> Self {
        let key = |name: &str| format!("{PREFIX}{name}");
        let Self { mut defaults, is_legacy, max_dynamic_depth, .. } = Self::default();
        defaults.maximum_allocation = settings.resource_types.maximum();
        defaults.max_parallel_apps = parallel_limit(reader, &key("max-parallel-apps")).flatten();
        leaves::read_limits(reader, &mut defaults, key);
        Self {
            types: settings.resource_types.clone(),
            calculator: calculator(reader, &settings.resource_types),
            is_legacy: reader.flag(&key("legacy-queue-mode.enabled")).unwrap_or(is_legacy),
            acls_enabled: settings.security.acls_enabled,
            cluster_max_priority: settings.applications.cluster_max_priority,
            max_dynamic_depth: reader
                .integer(&key(dynamic::MAX_DEPTH_SETTING), 0..=MAX_INT)
                .unwrap_or(max_dynamic_depth),
            defaults,
            weighted_users: NameIndex::of_weighted_users(reader.configuration),
            labels: NameIndex::of_labels(reader.configuration),
        }
    }

    /// A queue that has the global keys' values and none of its own.
    fn new_queue(&self, path: &str, capacity: Capacity) -> QueueSettings {
        QueueSettings {
            minimum_user_limit_percent: self.defaults.minimum_user_limit_percent,
            user_limit_factor: self.defaults.user_limit_factor,
            maximum_am_resource_percent: self.defaults.maximum_am_resource_percent,
            max_parallel_apps: self.defaults.max_parallel_apps,
            ..QueueSettings::leaf(path, capacity)
        }
    }
}

/// `settings` has all but the policy's own.
pub(super) fn read(reader: &mut Reader<'_>, settings: &Settings) -> CapacitySettings {
    let default = CapacitySettings::default();
    let key = |name| format!("{PREFIX}{name}");
    let context = Context::read(reader, settings);
    let (root, is_whole) = tree::read(reader, &context);
    let Monitors { queue_management_interval_ms, queue_expiry_ms, preemption } = monitors(reader);
    CapacitySettings {
        stopped_paths: stopped_paths(reader.configuration),
        calculator: context.calculator,
        legacy_queue_mode: context.is_legacy,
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
        reservations_continue_looking: reader
            .flag(&key("reservations-continue-look-all-nodes"))
            .unwrap_or(default.reservations_continue_looking),
        default_user_max_parallel_apps: parallel_limit(reader, &key("user.max-parallel-apps"))
            .flatten(),
        user_max_parallel_apps: user_parallel_limits(reader),
        mapping_rules: mappings::rules(reader, is_whole.then_some(&root)),
        mapping_overrides_queue: reader
            .flag(&key("queue-mappings-override.enable"))
            .unwrap_or(false),
        workflow_priorities: mappings::workflow_priorities(reader),
        queue_management_interval_ms,
        queue_expiry_ms,
        preemption,
        templates: dynamic::templates(reader, context, &root),
        root,
    }
}

/// A number of running applications, or no limit.
fn parallel_limit(reader: &mut Reader<'_>, key: &str) -> Option<Option<u32>> {
    let limit: u32 = reader.integer(key, 0..=MAX_INT)?;
    Some((i64::from(limit) < MAX_INT).then_some(limit))
}

fn user_parallel_limits(reader: &mut Reader<'_>) -> BTreeMap<String, u32> {
    let limits = reader.configuration.properties().filter_map(|(key, _)| {
        let user =
            key.strip_prefix(PREFIX)?.strip_prefix("user.")?.strip_suffix(".max-parallel-apps")?;
        Some((user.to_owned(), reader.integer(key, 0..=MAX_INT)?))
    });
    limits.collect()
}

/// The settings of those monitors that are on.
#[derive(Default)]
struct Monitors {
    queue_management_interval_ms: Option<u64>,
    queue_expiry_ms: Option<u64>,
    preemption: Option<CapacityPreemption>,
}

fn monitors(reader: &mut Reader<'_>) -> Monitors {
    const PREEMPTION: &str = "monitor.capacity.ProportionalCapacityPreemptionPolicy";
    const SWITCH: &str = "yarn.resourcemanager.scheduler.monitor.enable";
    const POLICIES: &str = "yarn.resourcemanager.scheduler.monitor.policies";
    let management_ms = reader
        .millis("yarn.resourcemanager.monitor.capacity.queue-management.monitoring-interval", 1);
    let expiry_key = format!("{PREFIX}auto-queue-creation-v2.queue-expiration-time");
    let expiry_secs: Option<u64> = reader.integer(&expiry_key, 1..=MAX_AMOUNT / 1000);
    let policies = reader.list(POLICIES);
    let preemption = Some(preemption::capacity(reader));
    let mut monitors = Monitors::default();
    if reader.flag(SWITCH) != Some(true) {
        return monitors;
    }
    let Some(policies) = policies else {
        return Monitors { preemption, ..monitors };
    };
    for class in policies {
        match class.strip_prefix("org.apache.hadoop.yarn.server.resourcemanager.") {
            Some("scheduler.capacity.QueueManagementDynamicEditPolicy") => {
                monitors.queue_management_interval_ms = management_ms.or(Some(1500))
            }
            Some("scheduler.capacity.AutoCreatedQueueDeletionPolicy") => {
                monitors.queue_expiry_ms = Some(expiry_secs.unwrap_or(300) * 1000)
            }
            Some(PREEMPTION) => monitors.preemption = preemption,
            _ => reader.notice(
                POLICIES,
                format!("{} is ignored: ryarn has no such monitor", quote(&class)),
            ),
        }
    }
    monitors
}

/// A count for which -1 means none.
fn limit(reader: &mut Reader<'_>, key: &str) -> Option<Option<u32>> {
    reader.integer(key, -1..=MAX_INT).map(|limit: i64| u32::try_from(limit).ok())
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

fn stopped_paths(configuration: &crate::Configuration) -> std::collections::BTreeSet<String> {
    let stopped = |key: &str| {
        let path = key.strip_prefix(PREFIX)?.strip_suffix(".state")?;
        let state = configuration.get(key).ok()??;
        state.trim().eq_ignore_ascii_case("STOPPED").then(|| path.to_owned())
    };
    configuration.properties().filter_map(|(key, _)| stopped(key)).collect()
}
