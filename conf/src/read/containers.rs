//! The keys of container updates and opportunistic containers.

use super::reader::Reader;
use crate::{ContainerSettings, LoadComparator, OpportunisticSettings};

const ALLOCATION: &str = "yarn.resourcemanager.opportunistic-container-allocation";
const MOST_PER_CALL: &str =
    "yarn.resourcemanager.opportunistic.max.container-allocation.per.am.heartbeat";
const COMPARATORS: [(&str, LoadComparator); 3] = [
    ("QUEUE_LENGTH", LoadComparator::QueueLength),
    ("QUEUE_WAIT_TIME", LoadComparator::QueueWaitTime),
    ("QUEUE_LENGTH_THEN_RESOURCES", LoadComparator::QueueLengthThenResources),
];
const LARGEST: i64 = i32::MAX as i64;

pub(super) fn read(reader: &mut Reader<'_>) -> ContainerSettings {
    let is_enabled = reader.flag(&format!("{ALLOCATION}.enabled")) == Some(true);
    ContainerSettings {
        auto_update: reader.flag("yarn.resourcemanager.auto-update.containers") == Some(true),
        opportunistic: is_enabled.then(|| opportunistic(reader)),
    }
}

fn opportunistic(reader: &mut Reader<'_>) -> OpportunisticSettings {
    let key = |name: &str| format!("yarn.resourcemanager.nm-container-queuing.{name}");
    let comparator = reader.choice(&key("load-comparator"), &COMPARATORS);
    let comparator = comparator.unwrap_or(LoadComparator::QueueLength);
    let mut bounds = |measure: &str, [least, highest]: [u32; 2]| {
        [("min", least), ("max", highest)].map(|(end, default)| {
            reader.integer(&key(&format!("{end}-{measure}")), 0..=LARGEST).unwrap_or(default)
        })
    };
    let (lengths, waits) =
        (bounds("queue-length", [5, 15]), bounds("queue-wait-time-ms", [10, 100]));
    let [least_queue_limit, highest_queue_limit] =
        if comparator == LoadComparator::QueueWaitTime { waits } else { lengths };
    let most_per_call: Option<i64> = reader.integer(MOST_PER_CALL, -LARGEST..=LARGEST);
    let nodes_key = format!("{ALLOCATION}.nodes-used");
    let nodes_used: i64 = reader.integer(&nodes_key, -LARGEST..=LARGEST).unwrap_or(10);
    if nodes_used == 0 {
        reader.notice(&nodes_key, "with 0, only asks that name a host or a rack are served");
    }
    OpportunisticSettings {
        most_per_call: most_per_call.filter(|&most| most > 0).map(|most| most as u32),
        nodes_used: nodes_used.try_into().ok(),
        sorting_interval_ms: reader.millis(&key("sorting-nodes-interval-ms"), 1).unwrap_or(1000),
        comparator,
        queue_limit_stdev: reader.float(&key("queue-limit-stdev"), -1e6..=1e6).unwrap_or(1.0),
        least_queue_limit,
        highest_queue_limit,
    }
}
