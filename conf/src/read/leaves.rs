//! The settings that only a leaf uses: its limits, its users' weights and its ordering.

use std::collections::HashMap;

use super::capacity::{PREFIX, limit};
use super::labels;
use super::queues::{inherited_key, queue_key};
use super::reader::{MAX_INT, Reader, parse_float, within};
use super::shares::at_most_100;
use crate::problem::quote;
use crate::{ApplicationOrdering, QueueSettings};

/// Far above any use, and low enough for products of factors to stay finite.
pub(super) const MAX_FACTOR: f32 = 1e6;

pub(super) fn read(reader: &mut Reader<'_>, queue: &mut QueueSettings) {
    let path = queue.path.clone();
    let key = |setting: &str| queue_key(&path, setting);
    read_limits(reader, queue, key);
    queue.maximum_applications = limit(reader, &key("maximum-applications")).flatten();
    let priority = reader.integer(&key("default-application-priority"), -MAX_INT..=MAX_INT);
    queue.default_application_priority = priority.unwrap_or(0);
    queue.application_ordering = application_ordering(reader, &path);
    check_user_weights(reader, queue);
    labels::check_default(reader, queue);
}

/// The limits that have a key for all leaves, and one for each.
pub(super) fn read_limits(
    reader: &mut Reader<'_>,
    queue: &mut QueueSettings,
    key: impl Fn(&str) -> String,
) {
    let percent_key = key("minimum-user-limit-percent");
    if let Some(percent) = reader.float(&percent_key, 0.0..=MAX_FACTOR) {
        queue.minimum_user_limit_percent = at_most_100(reader, &percent_key, percent);
    }
    let factor = reader.parse(&key("user-limit-factor"), |text| match parse_float(text)? {
        -1.0 => Ok(-1.0),
        factor => within(factor, 0.0..=MAX_FACTOR).map_err(|fault| fault + ", nor -1"),
    });
    queue.user_limit_factor = factor.unwrap_or(queue.user_limit_factor);
    let am_share = reader.float(&key("maximum-am-resource-percent"), 0.0..=MAX_FACTOR);
    queue.maximum_am_resource_percent = am_share.unwrap_or(queue.maximum_am_resource_percent);
}

fn application_ordering(reader: &mut Reader<'_>, path: &str) -> ApplicationOrdering {
    const POLICY_PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.";
    let key = queue_key(path, "ordering-policy");
    let Some(policy) = reader.string(&key) else {
        return ApplicationOrdering::Fifo;
    };
    // In Hadoop a queue that creates its children is a parent, and has a parent's policy.
    let creates_queues = [
        "auto-create-child-queue.enabled",
        "auto-queue-creation-v2.enabled",
    ]
    .iter()
    .any(|switch| reader.is_set(&queue_key(path, switch)));
    match policy.strip_prefix(POLICY_PACKAGE).unwrap_or(&policy) {
        "fifo" | "FifoOrderingPolicy" => {}
        "fair" | "FairOrderingPolicy" => {
            let size_based = reader.flag(&format!("{key}.fair.enable-size-based-weight"));
            return ApplicationOrdering::Fair {
                size_based_weight: size_based.unwrap_or(false),
            };
        }
        name if name.starts_with("fifo-") || policy.contains('.') || creates_queues => {
            reader.notice(
                &key,
                format!(
                    "ignored: {} is not supported; the order is fifo",
                    quote(&policy)
                ),
            );
        }
        _ => reader.error(&key, format!("{} is not one of fifo, fair", quote(&policy))),
    }
    ApplicationOrdering::Fifo
}

/// The end of the key that holds a user's weight.
pub(super) fn weight_setting(user: &str) -> String {
    format!("user-settings.{user}.weight")
}

/// Finds the users with weights in one pass, as a search for each queue would be quadratic.
pub(super) fn weight_keys<'c>(reader: &Reader<'c>) -> HashMap<&'c str, Vec<&'c str>> {
    let mut users: HashMap<_, Vec<_>> = HashMap::new();
    for (key, _) in reader.configuration.properties() {
        let inside = key
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.strip_suffix(".weight"));
        if let Some((path, user)) = inside.and_then(|inside| inside.split_once(".user-settings.")) {
            users.entry(path).or_default().push(user);
        }
    }
    users
}

/// No user may weigh more than the number of users who can be active at once.
fn check_user_weights(reader: &mut Reader<'_>, leaf: &QueueSettings) {
    let most = 100.0 / leaf.minimum_user_limit_percent;
    let Some((user, weight)) = leaf.user_weights.iter().find(|&(_, &weight)| weight > most) else {
        return;
    };
    let key = inherited_key(reader, &leaf.path, &weight_setting(user));
    let message = format!(
        "{weight} is above {most}, which is 100 / the minimum-user-limit-percent of {}",
        leaf.path
    );
    reader.error(&key, message);
}
