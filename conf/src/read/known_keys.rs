//! The names of the keys that a ResourceManager knows, to tell a typo from a missing feature.

use std::collections::HashMap;

use crate::QueueSettings;

/// Hadoop's and ryarn's, one to a line.
const KEYS: &str = include_str!("known_keys.txt");
const CAPACITY_PREFIX: &str = "yarn.scheduler.capacity.";
/// What follows a queue's path.
const QUEUE_SETTINGS: &str = "queues capacity maximum-capacity state priority ordering-policy \
    ordering-policy.fair.enable-size-based-weight ordering-policy.exclusive-enforced-partitions \
    minimum-user-limit-percent user-limit-factor maximum-applications maximum-am-resource-percent max-parallel-apps \
    maximum-allocation maximum-allocation-mb maximum-allocation-vcores default-application-priority \
    acl_submit_applications acl_administer_queue acl_application_max_priority accessible-node-labels \
    default-node-label-expression maximum-application-lifetime default-application-lifetime allow-zero-capacity-sum \
    disable_preemption intra-queue-preemption.disable_preemption multi-node-sorting.policy reservable \
    reservation-window reservation-enforcement-window reservation-move-on-expiry reservation-agent reservation-policy \
    reservation-planner show-reservations-as-queues average-capacity instantaneous-max-capacity \
    acl_submit_reservations acl_list_reservations acl_administer_reservations \
    auto-create-child-queue.enabled auto-create-child-queue.max-queues auto-create-child-queue.management-policy \
    auto-create-child-queue.fail-on-exceeding-parent-capacity auto-queue-creation-v2.enabled \
    auto-queue-creation-v2.max-queues auto-queue-creation-v2.maximum-queue-depth \
    auto-queue-creation-v2.queue-auto-removal.enable";
/// Longer names are no typos, and comparing them would take long.
const MAX_NAME_BYTES: usize = 200;

pub(super) fn is_known(key: &str) -> bool {
    KEYS.lines().any(|known| known == key)
}

/// The known key that is most like `key`, if any is much like it.
pub(super) fn nearest_key(key: &str) -> Option<&'static str> {
    // The part that most keys share would make all of them look alike.
    let prefixes = [
        CAPACITY_PREFIX,
        "yarn.scheduler.fair.",
        "yarn.scheduler.",
        "yarn.resourcemanager.",
        "ryarn.",
    ];
    let prefix = prefixes.into_iter().find(|prefix| key.starts_with(prefix)).unwrap_or("");
    let rests = KEYS.lines().filter_map(|known| known.strip_prefix(prefix));
    let found = nearest(&key[prefix.len()..], rests)?;
    KEYS.lines().find(|known| known.strip_prefix(prefix) == Some(found))
}

/// The known key that a slip of one or two characters would turn into `key`.
pub(super) fn misspelt_key(key: &str) -> Option<&'static str> {
    closest(key, KEYS.lines(), 2)
}

/// The candidate that is most like `name`, unless that is `name` itself or none is much like it.
pub(super) fn nearest<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    closest(name, candidates, (name.len() / 4).max(1))
}

fn closest<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
    max_distance: usize,
) -> Option<&'a str> {
    let lower_case = (name.len() <= MAX_NAME_BYTES).then(|| name.to_ascii_lowercase())?;
    let (distance, found) = candidates
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= max_distance)
        .map(|candidate| {
            (strsim::osa_distance(&lower_case, &candidate.to_ascii_lowercase()), candidate)
        })
        .min()?;
    (distance <= max_distance && found != name).then_some(found)
}

/// The keys that the declared queues can have.
pub(super) struct QueueKeys<'a>(HashMap<&'a str, &'a QueueSettings>);

impl<'a> QueueKeys<'a> {
    pub fn new(root: &'a QueueSettings) -> Self {
        Self(root.walk().map(|queue| (queue.path.as_str(), queue)).collect())
    }

    /// The key that was meant, if `key` misspells a setting or a queue, or lacks `root.`.
    pub fn nearest(&self, key: &str) -> Option<String> {
        let written = key.strip_prefix(CAPACITY_PREFIX)?;
        let rooted = format!("root.{}", written.strip_prefix("root.").unwrap_or(written));
        let ends = rooted.match_indices('.').map(|(end, _)| end);
        let queue = ends.map_while(|end| self.0.get(&rooted[..end])).last()?;
        let rest = &rooted[queue.path.len() + 1..];
        let settings = || QUEUE_SETTINGS.split_whitespace();
        let meant = if settings().any(|setting| setting == rest) {
            (rooted != written).then(|| rest.to_owned())?
        } else if let Some((name, setting)) =
            rest.split_once('.').filter(|&(_, rest)| settings().any(|setting| setting == rest))
        {
            let names = queue.children.iter().map(|child| child.name.as_str());
            format!("{}.{setting}", nearest(name, names)?)
        } else {
            let (template, setting) =
                rest.split_at(rest.rfind("template.").map_or(0, |start| start + "template.".len()));
            format!("{template}{}", nearest(setting, settings())?)
        };
        Some(format!("{CAPACITY_PREFIX}{}.{meant}", queue.path))
    }
}
