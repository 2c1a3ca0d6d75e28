//! The keys of preemption that belong to no queue.

use super::reader::Reader;
use crate::{CapacityPreemption, FairPreemptionKeys, IntraQueuePreemption, PriorityPreemption};

pub(super) const FAIR_SWITCH: &str = "yarn.scheduler.fair.preemption";
const LARGEST_FACTOR: f32 = 1e6;

/// The caller knows whether the monitor is on.
pub(super) fn capacity(reader: &mut Reader<'_>) -> CapacityPreemption {
    let balance = |name| key(&format!("preemption-to-balance-queue-after-satisfied.{name}"));
    let balance_wait_ms = reader.millis(&balance("max-wait-before-kill"), 0).unwrap_or(300_000);
    // These choose among Hadoop's approximations. A victim is always taken for a request that fits.
    reader.flag("yarn.scheduler.capacity.lazy-preemption-enabled");
    for name in [
        "conservative-drf",
        "intra-queue-preemption.conservative-drf",
        "additional_res_balance_based_on_reserved_containers",
    ] {
        reader.flag(&key(name));
    }
    CapacityPreemption {
        interval_ms: reader.millis(&key("monitoring_interval"), 1).unwrap_or(3000),
        kill_wait_ms: reader.millis(&key("max_wait_before_kill"), 0).unwrap_or(15_000),
        observe_only: reader.flag(&key("observe_only")).unwrap_or(false),
        total_per_round: factor(reader, &key("total_preemption_per_round"), 0.1),
        dead_zone: factor(reader, &key("max_ignored_over_capacity"), 0.1),
        natural_termination_factor: factor(reader, &key("natural_termination_factor"), 0.2),
        clears_nodes: reader.flag(&key("select_based_on_reserved_containers")).unwrap_or(true),
        balance_wait_ms: (reader.flag(&balance("enabled")) == Some(true))
            .then_some(balance_wait_ms),
        intra_queue: intra_queue(reader),
        by_priority: by_priority(reader),
    }
}

pub(super) fn fair(reader: &mut Reader<'_>) -> FairPreemptionKeys {
    const AM_SWITCH: &str = "yarn.scheduler.fair.am.preemption";
    let default = FairPreemptionKeys::default();
    let takes_ams_of = reader.configuration.properties().filter_map(|(key, _)| {
        let path = key.strip_prefix(AM_SWITCH)?.strip_prefix('.')?;
        Some((path.to_owned(), reader.flag(key)?))
    });
    FairPreemptionKeys {
        takes_ams_of: takes_ams_of.collect(),
        takes_ams: reader.flag(AM_SWITCH).unwrap_or(default.takes_ams),
        enabled: reader.flag(FAIR_SWITCH).unwrap_or(default.enabled),
        utilization_threshold: factor(
            reader,
            &format!("{FAIR_SWITCH}.cluster-utilization-threshold"),
            default.utilization_threshold,
        ),
        kill_wait_ms: (reader.millis("yarn.scheduler.fair.waitTimeBeforeKill", 0))
            .unwrap_or(default.kill_wait_ms),
    }
}

fn intra_queue(reader: &mut Reader<'_>) -> Option<IntraQueuePreemption> {
    let key = |name| key(&format!("intra-queue-preemption.{name}"));
    let orders = [("userlimit_first", true), ("priority_first", false)];
    let settings = IntraQueuePreemption {
        minimum_threshold: factor(reader, &key("minimum-threshold"), 0.5),
        max_allowable_limit: factor(reader, &key("max-allowable-limit"), 0.2),
        user_limit_first: reader.choice(&key("preemption-order-policy"), &orders).unwrap_or(true),
    };
    reader.flag(&key("enabled"))?.then_some(settings)
}

fn by_priority(reader: &mut Reader<'_>) -> Option<PriorityPreemption> {
    const PREFIX: &str =
        "yarn.scheduler.capacity.ordering-policy.priority-utilization.underutilized-preemption";
    let key = |name| format!("{PREFIX}.{name}");
    let settings = PriorityPreemption {
        delay_ms: reader.millis(&key("reserved-container-delay-ms"), 0).unwrap_or(60_000),
        moves_reservations: reader.flag(&key("allow-move-reservation")).unwrap_or(false),
    };
    reader.flag(&key("enabled"))?.then_some(settings)
}

fn key(name: &str) -> String {
    format!("yarn.resourcemanager.monitor.capacity.preemption.{name}")
}

fn factor(reader: &mut Reader<'_>, key: &str, default: f32) -> f32 {
    reader.float(key, 0.0..=LARGEST_FACTOR).unwrap_or(default)
}
