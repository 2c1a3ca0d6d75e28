//! The settings that only a leaf uses: its limits, its users' weights and its ordering.

use super::scope::{Scope, inherited_key};
use super::shares::at_most_100;
use super::{labels, limit};
use crate::read::reader::{MAX_INT, Reader, parse_float, within};
use crate::read::reservations;
use crate::text::quote;
use crate::{ApplicationOrdering, QueueSettings};

/// Far above any use, and low enough for products of factors to stay finite.
pub(super) const MAX_FACTOR: f32 = 1e6;

pub(super) fn read(reader: &mut Reader<'_>, scope: &Scope<'_>, queue: &mut QueueSettings) {
    let key = |setting: &str| scope.key(setting);
    read_limits(reader, queue, key);
    queue.maximum_applications = limit(reader, &key("maximum-applications")).flatten();
    let priority = reader.integer(&key("default-application-priority"), -MAX_INT..=MAX_INT);
    queue.default_application_priority = priority.unwrap_or(0);
    queue.reservable = reservations::leaf(reader, scope.path, key).map(Box::new);
    read_ordering(reader, scope, queue);
    check_user_weights(reader, scope, queue);
    labels::check_default(reader, scope, queue);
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

fn read_ordering(reader: &mut Reader<'_>, scope: &Scope<'_>, queue: &mut QueueSettings) {
    const POLICY_PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.";
    let key = scope.key("ordering-policy");
    let Some(policy) = reader.string(&key) else {
        return;
    };
    match policy.strip_prefix(POLICY_PACKAGE).unwrap_or(&policy) {
        // The second differs only for recovered applications.
        "fifo"
        | "FifoOrderingPolicy"
        | "fifo-for-pending-apps"
        | "FifoOrderingPolicyForPendingApps" => {}
        "fair" | "FairOrderingPolicy" => {
            let size_based =
                reader.flag(&scope.key("ordering-policy.fair.enable-size-based-weight"));
            queue.application_ordering =
                ApplicationOrdering::Fair { size_based_weight: size_based.unwrap_or(false) };
        }
        "fifo-with-partitions" | "FifoOrderingPolicyWithExclusivePartitions" => {
            let partitions =
                reader.list(&scope.key("ordering-policy.exclusive-enforced-partitions"));
            queue.ordering_partitions = partitions.into_iter().flatten().collect();
        }
        _ if policy.contains('.') => reader.notice(
            &key,
            format!("ignored: the class {} cannot be loaded; the order is fifo", quote(&policy)),
        ),
        _ => reader.error(
            &key,
            format!(
                "{} is not one of fifo, fair, fifo-with-partitions, which a leaf can have",
                quote(&policy)
            ),
        ),
    }
}

/// The end of the key that holds a user's weight.
pub(super) fn weight_setting(user: &str) -> String {
    format!("user-settings.{user}.weight")
}

/// No user may weigh more than the number of users who can be active at once.
fn check_user_weights(reader: &mut Reader<'_>, scope: &Scope<'_>, leaf: &QueueSettings) {
    let most = 100.0 / leaf.minimum_user_limit_percent;
    let Some((user, weight)) = leaf.user_weights.iter().find(|&(_, &weight)| weight > most) else {
        return;
    };
    let key = inherited_key(reader, scope, &weight_setting(user));
    let message = format!(
        "{weight} is above {most}, which is 100 / the minimum-user-limit-percent of {}",
        leaf.path
    );
    reader.error(&key, message);
}
