//! The Fair Scheduler's keys, and the top level of its allocation file.

mod amounts;
mod document;
mod queues;
mod rules;

use std::path::{Path, PathBuf};

use self::document::{Node, Values};
use super::reader::{MAX_INT, Reader, within};
use crate::files::local_path;
use crate::text::quote;
use crate::{
    FairDefaults, FairPolicy, FairSettings, MAX_AMOUNT, MEMORY, Resource, ResourceTypes, VCORES,
};

const PREFIX: &str = "yarn.scheduler.fair.";
const FILE_KEY: &str = "yarn.scheduler.fair.allocation.file";

pub(super) fn read(reader: &mut Reader<'_>, types: &ResourceTypes) -> FairSettings {
    let default = FairSettings::default();
    let key = |name| format!("{PREFIX}{name}");
    let mut fraction = |key: &str, default| reader.float(key, -1e6..=1e6).unwrap_or(default);
    let mut settings = FairSettings {
        locality_threshold_node: fraction(
            &key("locality.threshold.node"),
            default.locality_threshold_node,
        ),
        locality_threshold_rack: fraction(
            &key("locality.threshold.rack"),
            default.locality_threshold_rack,
        ),
        reservable_nodes: fraction(&key("reservable-nodes"), default.reservable_nodes).max(0.0),
        reservation_threshold_increments: fraction(
            "yarn.scheduler.reservation-threshold.increment-multiple",
            default.reservation_threshold_increments,
        )
        .max(0.0),
        increment: increment(reader, types, default.increment),
        assign_multiple: reader.flag(&key("assignmultiple")).unwrap_or(default.assign_multiple),
        dynamic_max_assign: reader
            .flag(&key("dynamic.max.assign"))
            .unwrap_or(default.dynamic_max_assign),
        max_assign: (reader.integer(&key("max.assign"), -MAX_INT..=MAX_INT))
            .and_then(|limit: i64| u32::try_from(limit).ok())
            .filter(|&limit| limit > 0),
        // Hadoop takes the default for a negative interval.
        update_interval_ms: (reader.integer(&key("update-interval-ms"), -MAX_INT..=MAX_INT))
            .filter(|&ms: &i64| ms >= 0)
            .map_or(default.update_interval_ms, |ms| ms.max(1) as u64),
        size_based_weight: reader
            .flag(&key("sizebasedweight"))
            .unwrap_or(default.size_based_weight),
        preemption: super::preemption::fair(reader),
        placement_rules: rules::implied(reader),
        allocation_file: allocation_file(reader),
        ..default
    };
    let allows_unreachable = reader.flag(&key("no-terminal-rule.check")).unwrap_or(false);
    let document = settings.allocation_file.as_deref().and_then(|path| read_document(reader, path));
    if let Some(document) = document {
        read_allocations(
            &mut Values { reader, types },
            &document,
            allows_unreachable,
            &mut settings,
        );
    }
    settings
}

/// A relative name is looked for in the configuration directory, which is on Hadoop's class path.
fn allocation_file(reader: &mut Reader<'_>) -> Option<PathBuf> {
    let errors = reader.error_count();
    let name = reader.string(FILE_KEY).unwrap_or_else(|| "fair-scheduler.xml".to_owned());
    let path = local_path(&name).map_err(|fault| reader.error(FILE_KEY, fault)).ok();
    let path = path.filter(|_| reader.error_count() == errors)?;
    if path.is_absolute() {
        if path.symlink_metadata().is_err() {
            reader.error(FILE_KEY, format!("{} does not exist", quote(&name)));
        }
        return Some(path);
    }
    let path = reader.configuration.directory().map(|directory| directory.join(path));
    if path.as_ref().is_none_or(|path| path.symlink_metadata().is_err()) && reader.is_set(FILE_KEY)
    {
        reader.notice(
            FILE_KEY,
            format!("ignored: {} is not in the configuration directory", quote(&name)),
        );
    }
    path
}

fn read_document(reader: &mut Reader<'_>, path: &Path) -> Option<Node> {
    path.symlink_metadata().ok()?;
    document::read(path).map_err(|problem| reader.push_error(problem)).ok()
}

fn increment(reader: &mut Reader<'_>, types: &ResourceTypes, mut increment: Resource) -> Resource {
    for (index, suffix) in [(MEMORY, "mb"), (VCORES, "vcores")] {
        let key = format!("yarn.scheduler.increment-allocation-{suffix}");
        increment[index] = reader.integer(&key, 1..=MAX_AMOUNT).unwrap_or(increment[index]);
    }
    for (index, kind) in types.types.iter().enumerate() {
        let own = reader.parse(
            &format!("yarn.resource-types.{}.increment-allocation", kind.name),
            |text| {
                let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
                let amount = digits
                    .trim_end()
                    .parse()
                    .map_err(|_| "is not a whole number, with or without a unit")?;
                let amount = match &text[digits.len()..] {
                    "" => amount,
                    units => types
                        .convert(index, amount, units)
                        .map_err(|error| format!("has no value: {error}"))?,
                };
                within(amount, i64::from(index <= VCORES)..=MAX_AMOUNT)
            },
        );
        increment[index] = own.unwrap_or(increment[index]);
    }
    increment
}

fn read_allocations(
    values: &mut Values<'_, '_>,
    document: &Node,
    allows_unreachable: bool,
    settings: &mut FairSettings,
) {
    if document.name != "allocations" {
        return values.error(document, "the file's outermost element must be <allocations>");
    }
    let (mut queues, mut policy) = (Vec::new(), None);
    for node in values.children(document) {
        match node.name.as_str() {
            "queue" | "pool" => queues.push(node),
            "user" => read_user(values, node, settings),
            "queuePlacementPolicy" => policy = Some(node),
            _ => read_default(values, node, &mut settings.defaults),
        }
    }
    settings.root = queues::read(values, &queues, &settings.defaults);
    if let Some(policy) = policy {
        settings.placement_rules = rules::read(values, policy, allows_unreachable);
    }
}

fn read_user(values: &mut Values<'_, '_>, user: &Node, settings: &mut FairSettings) {
    let name = user.attribute("name").unwrap_or("");
    for node in values.children(user) {
        if node.name != "maxRunningApps" {
            values.stray(node);
        } else if let Some(limit) = values.app_limit(node) {
            settings.user_max_apps.insert(name.to_owned(), limit.unwrap_or(MAX_INT as u32));
        }
    }
}

fn read_default(values: &mut Values<'_, '_>, node: &Node, defaults: &mut FairDefaults) {
    let preemption = &mut defaults.preemption;
    match node.name.as_str() {
        "userMaxAppsDefault" => defaults.user_max_apps = values.app_limit(node).flatten(),
        "queueMaxAppsDefault" => defaults.queue_max_apps = values.app_limit(node).flatten(),
        "queueMaxAMShareDefault" => defaults.queue_max_am_share = values.am_share(node).flatten(),
        "queueMaxResourcesDefault" => {
            defaults.queue_max_resources =
                values.resources(node, MAX_AMOUNT).unwrap_or(defaults.queue_max_resources);
        }
        "defaultQueueSchedulingPolicy" | "defaultQueueSchedulingMode" => {
            match values.policy(node) {
                Some(FairPolicy::Fifo) => {
                    values.error(node, "fifo cannot be the default, as parent queues cannot use it")
                }
                policy => defaults.policy = policy.unwrap_or_default(),
            }
        }
        "defaultMinSharePreemptionTimeout" => {
            preemption.min_share_timeout_secs = values.timeout_secs(node)
        }
        "defaultFairSharePreemptionTimeout" => {
            preemption.fair_share_timeout_secs = values.timeout_secs(node)
        }
        // The old name yields to the new one.
        "fairSharePreemptionTimeout" => {
            preemption.fair_share_timeout_secs =
                preemption.fair_share_timeout_secs.or(values.timeout_secs(node));
        }
        "defaultFairSharePreemptionThreshold" => {
            preemption.fair_share_threshold = values.threshold(node)
        }
        "reservation-agent" | "reservation-policy" | "reservation-planner" => {
            let notice = values
                .parse(node, |class| Ok(super::reservations::class_notice(&node.name, class)));
            notice.into_iter().flatten().for_each(|notice| values.notice(node, notice));
        }
        _ => values.stray(node),
    }
}
