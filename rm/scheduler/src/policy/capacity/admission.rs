//! Which applications a leaf takes, and at what priority.

use std::sync::Arc;

use ryarn_conf::Capacity;

use super::CapacityPolicy;
use super::dynamic::is_v1_leaf;
use crate::policy::Applicant;
use crate::{Ledger, QueueKey, Rejection};

impl CapacityPolicy {
    pub(super) fn check_application_limits(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        user_apps: u32,
    ) -> Result<(), Rejection> {
        // Such a leaf may be waiting for its capacity, from which the limits would follow.
        if is_v1_leaf(ledger, leaf) {
            return Ok(());
        }
        let queue = || Arc::clone(&ledger.queues[leaf].path);
        let limit = self.queue_application_limit(ledger, leaf);
        if ledger.queues[leaf].apps.live >= limit {
            return Err(Rejection::QueueLimit { queue: queue(), limit });
        }
        let limit = self.user_application_limit(leaf, limit);
        if user_apps >= limit {
            return Err(Rejection::UserLimit { queue: queue(), limit });
        }
        Ok(())
    }

    pub(super) fn user_application_limit(&self, leaf: QueueKey, queue_limit: u32) -> u32 {
        let rules = &self.rules[leaf];
        let part = queue_limit as f32 * (rules.minimum_user_limit_percent / 100.0);
        rules
            .user_limit_factor
            .map_or(queue_limit, |factor| queue_limit.min((part * factor) as u32))
    }

    pub(super) fn queue_application_limit(&self, ledger: &Ledger, leaf: QueueKey) -> u32 {
        let settings = &self.rules[leaf].settings;
        let global = self.settings.global_queue_max_applications;
        let base = self.settings.maximum_applications.min(global.unwrap_or(u32::MAX));
        let is_absolute = matches!(settings.capacity, Capacity::Absolute(_) | Capacity::Vector(_));
        // What fraction of an empty cluster an amount is, is not known.
        let is_unknown =
            ledger.node_count == 0 && (is_absolute || !self.settings.legacy_queue_mode);
        let is_unscaled = is_unknown || global.is_some() && !is_absolute;
        let shares = ledger.queues[leaf].accounts.values().map(|account| &account.share);
        let capacity = shares.map(|share| share.absolute_capacity).fold(0.0, f32::max);
        let derived = if is_unscaled { base } else { (base as f32 * capacity) as u32 };
        settings.maximum_applications.unwrap_or(derived)
    }

    pub(super) fn check_priority(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        applicant: &Applicant<'_>,
    ) -> Result<i32, String> {
        let settings = &self.rules[leaf].settings;
        let acls = if self.acls_enabled { &settings.priority_acls[..] } else { &[] };
        let mut allowed = acls.iter().filter(|entry| entry.acl.allows(applicant.user));
        let default = allowed
            .clone()
            .next_back()
            .map_or(settings.default_application_priority, |entry| entry.default_priority);
        let priority = applicant.priority.unwrap_or(default).min(ledger.highest_priority);
        if !acls.is_empty() && !allowed.any(|entry| priority <= entry.max_priority) {
            let (user, path) = (&applicant.user.name, &settings.path);
            return Err(format!(
                "{user} may not use priority {priority} in {path} (acl_application_max_priority)"
            ));
        }
        Ok(self
            .workflow_priority(ledger, leaf, applicant)
            .map_or(priority, |priority| priority.min(ledger.highest_priority)))
    }

    fn workflow_priority(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        applicant: &Applicant<'_>,
    ) -> Option<i32> {
        let workflow = applicant
            .tags
            .iter()
            .find_map(|tag| tag.trim().strip_prefix(&self.workflow_tag_prefix))?;
        ledger.path_to_root(leaf).find_map(|queue| {
            let mut entries = self.settings.workflow_priorities.iter();
            let entry = entries.rfind(|entry| {
                entry.workflow_id == workflow && *entry.queue == *ledger.queues[queue].path
            });
            entry.map(|entry| entry.priority)
        })
    }
}
