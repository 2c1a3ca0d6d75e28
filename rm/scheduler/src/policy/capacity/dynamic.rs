//! Queues that are created on demand, and their upkeep.

use ryarn_conf::{AutoCreate, Capacity};

use super::CapacityPolicy;
use crate::placement::{Creates, capacity_queue};
use crate::policy::Applicant;
use crate::{Ledger, PartitionKey, QueueKey, Rejection};

/// Why a queue is created.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Submission,
    MappingRule,
    /// It was there before, so the limits on new queues do not apply.
    Restart,
}

impl CapacityPolicy {
    pub(super) fn find_or_create_leaf(
        &mut self,
        ledger: &mut Ledger,
        applicant: &Applicant<'_>,
    ) -> Result<QueueKey, Rejection> {
        let request = applicant.placement_request();
        let mapped = capacity_queue(&self.settings, &request, ledger).map_err(Rejection::Denied)?;
        let name = mapped.as_deref().unwrap_or(applicant.queue);
        let cause = if mapped.is_some() { Cause::MappingRule } else { Cause::Submission };
        let leaf = match ledger.find_queue(name) {
            Err(Rejection::UnknownQueue) => self.create(ledger, name, cause)?,
            found => found?,
        };
        if !ledger.queues[leaf].is_leaf() {
            return Err(Rejection::NotALeaf);
        }
        if is_v1_leaf(ledger, leaf) && mapped.is_none() {
            return Err(Rejection::Refused(
                "only a mapping rule leads to an auto-created leaf".into(),
            ));
        }
        Ok(leaf)
    }

    /// Creates the leaf `path`, and the parents that it lacks.
    pub(super) fn create(
        &mut self,
        ledger: &mut Ledger,
        path: &str,
        cause: Cause,
    ) -> Result<QueueKey, Rejection> {
        let mut cuts = path.rmatch_indices('.').take(Ledger::DEEPEST_QUEUE);
        let found =
            cuts.find_map(|(at, _)| Some((ledger.find_queue(&path[..at]).ok()?, &path[at + 1..])));
        let (mut parent, missing) = found.ok_or(Rejection::UnknownQueue)?;
        let names: Vec<_> = missing.split('.').collect();
        let dynamic_levels = ledger
            .path_to_root(parent)
            .take_while(|&queue| ledger.queues[queue].rules.is_dynamic)
            .count();
        let nearest_static =
            ledger.path_to_root(parent).nth(dynamic_levels).unwrap_or(QueueKey::ROOT);
        let may_create = match ledger.queues[nearest_static].rules.creates {
            Creates::No => false,
            Creates::V1 => cause != Cause::Submission && names.len() == 1,
            Creates::V2 { max_depth } => dynamic_levels + names.len() <= max_depth as usize,
        };
        if !may_create || ledger.queues[parent].is_leaf() || names.contains(&"") {
            return Err(Rejection::UnknownQueue);
        }
        ledger.check_new_queues(parent, &names)?;
        if cause != Cause::Restart {
            self.check_room_for_child(ledger, parent)?;
        }
        // All settings are made before any queue is, so that a refusal leaves nothing behind.
        let mut queues = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let above = queues.last().unwrap_or(&*self.rules[parent].settings);
            queues.push(
                self.settings
                    .dynamic_queue(above, name, index + 1 == names.len())
                    .map_err(Rejection::Refused)?,
            );
        }
        for settings in queues {
            parent = self.declare(ledger, Some(parent), settings, true);
        }
        self.claim(parent);
        Ok(parent)
    }

    fn check_room_for_child(&self, ledger: &Ledger, key: QueueKey) -> Result<(), Rejection> {
        let parent = &ledger.queues[key];
        let refuse = |fault: String| Err(Rejection::Refused(format!("{} {fault}", parent.path)));
        match &self.rules[key].settings.auto_create {
            AutoCreate::V1 { max_queues, .. } | AutoCreate::V2 { max_queues, .. }
                if parent.children.len() >= *max_queues as usize =>
            {
                refuse(format!("already has {max_queues} queues (max-queues)"))
            }
            AutoCreate::V1 { fail_on_exceeding: true, template, .. } => {
                let (total, own) = (
                    &ledger.partitions[PartitionKey::DEFAULT].total,
                    &parent.accounts[PartitionKey::DEFAULT].share,
                );
                let capacity = |child: &QueueKey| {
                    ledger.queues[*child].accounts[PartitionKey::DEFAULT].share.capacity
                };
                let wanted = match template.capacity {
                    Capacity::Percent(percent) => percent / 100.0,
                    Capacity::Absolute(amount) => {
                        ledger.calculator.divide(total, &amount, &own.guarantee)
                    }
                    _ => 0.0,
                };
                match parent.children.iter().map(capacity).sum::<f32>() + wanted > 1.0 + super::shares::V1_MARGIN {
                    true => refuse("has no capacity left for another queue (fail-on-exceeding-parent-capacity)".into()),
                    false => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn claim(&mut self, leaf: QueueKey) {
        self.claims += 1;
        self.rules[leaf].claim = Some(self.claims);
    }

    /// Idle v1 leaves give up their capacity, and those with applications line up for it.
    pub(super) fn manage_v1_leaves(&mut self, ledger: &Ledger, steady_ms: u64) -> bool {
        if !is_due(
            &mut self.next_management_ms,
            self.settings.queue_management_interval_ms,
            steady_ms,
        ) {
            return false;
        }
        let leaves = ledger.queues.iter().filter(|&(key, _)| is_v1_leaf(ledger, key));
        let mut changed: Vec<_> = leaves
            .filter(|(key, leaf)| self.rules[*key].claim.is_some() != (leaf.apps.live > 0))
            .collect();
        changed.sort_by_key(|(_, leaf)| leaf.last_submission_ms);
        for &(key, _) in &changed {
            if self.rules[key].claim.take().is_none() {
                self.claim(key);
            }
        }
        !changed.is_empty()
    }

    /// Removes the v2 queues that were unused at this check and at the one before.
    pub(super) fn remove_unused_queues(&mut self, ledger: &mut Ledger, steady_ms: u64) -> bool {
        let expiry_ms = self.settings.queue_expiry_ms;
        if !is_due(&mut self.next_expiry_ms, expiry_ms, steady_ms) {
            return false;
        }
        let mut expired = Vec::new();
        for (key, queue) in ledger.queues.iter().filter(|(_, queue)| queue.rules.is_dynamic) {
            let rules = &mut self.rules[key];
            let is_unused =
                queue.is_empty() && rules.settings.auto_removal && !is_v1_leaf(ledger, key);
            let is_old = expiry_ms.is_some_and(|ms| queue.last_submission_ms + ms <= steady_ms);
            if std::mem::replace(&mut rules.was_unused, is_unused) && is_unused && is_old {
                expired.push(key);
            }
        }
        expired.iter().for_each(|&key| ledger.remove_queue(key));
        !expired.is_empty()
    }
}

pub(super) fn is_v1_leaf(ledger: &Ledger, key: QueueKey) -> bool {
    ledger.queues[key]
        .parent
        .is_some_and(|parent| ledger.queues[parent].rules.creates == Creates::V1)
}

/// Whether a monitor that runs every `interval_ms`, if at all, is to run now.
fn is_due(next_ms: &mut u64, interval_ms: Option<u64>, steady_ms: u64) -> bool {
    let due = interval_ms.filter(|_| steady_ms >= *next_ms);
    due.map(|interval_ms| *next_ms = steady_ms + interval_ms).is_some()
}
