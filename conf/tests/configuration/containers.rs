//! The keys of container updates and opportunistic containers.

use ryarn_conf::{LoadComparator, OpportunisticSettings};

use crate::{assert_has, keys, load_words};

const PREFIX: &str = "yarn.resourcemanager.";
const ENABLED: &str = "opportunistic-container-allocation.enabled=true";

#[test]
fn the_comparator_chooses_the_bounds_of_the_queue_limit() {
    let words = "nm-container-queuing.load-comparator=queue_wait_time \
                 nm-container-queuing.max-queue-wait-time-ms=500 \
                 nm-container-queuing.max-queue-length=7 \
                 opportunistic-container-allocation.nodes-used=-1";
    let loaded = load_words(PREFIX, &format!("{ENABLED} {words}")).unwrap();
    let expected = OpportunisticSettings {
        most_per_call: None,
        nodes_used: None,
        sorting_interval_ms: 1000,
        comparator: LoadComparator::QueueWaitTime,
        queue_limit_stdev: 1.0,
        least_queue_limit: 10,
        highest_queue_limit: 500,
    };
    assert_eq!(loaded.settings.containers.opportunistic, Some(expected));
    assert_eq!(keys(&loaded.notices), [""; 0]);

    let words = format!("{ENABLED} nm-container-queuing.load-comparator=RANDOM");
    assert_has(&load_words(PREFIX, &words).unwrap_err().to_string(), "QUEUE_LENGTH");
}

#[test]
fn keys_that_have_no_effect_are_named() {
    let words = "nodemanager.distributed-scheduling.enabled=true \
                 resourcemanager.nm-container-queuing.max-queue-length=7";
    let notices = load_words("yarn.", words).unwrap().notices;
    assert_eq!(notices.len(), 2, "{notices:?}");
    let text: String = notices.iter().map(ToString::to_string).collect();
    assert_has(&text, "distributed scheduling is not served");
    assert_has(&text, "opportunistic-container-allocation.enabled is not true");
}
