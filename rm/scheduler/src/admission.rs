//! A submission's queue, priority and lifetime, and changing them later.

use std::collections::BTreeSet;
use std::sync::Arc;

use ryarn_conf::{Principal, SchedulerKind};

use crate::policy::Applicant;
use crate::{AppKey, QueueKey, Rejection, Right, Scheduler};

/// What an application is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    pub queue: QueueKey,
    pub priority: i32,
    pub lifetime_ms: Option<u64>,
}

impl Scheduler {
    /// Finds a submission's leaf, creating it if the rules allow, and applies the leaf's ACLs and
    /// defaults. Whether the leaf has room for one more is tested when the application is added.
    pub fn place(
        &mut self,
        applicant: &Applicant<'_>,
        lifetime_ms: Option<u64>,
        steady_ms: u64,
    ) -> Result<Terms, Rejection> {
        self.settle();
        let (before, changes) = (self.ledger.queues.next_key(), self.ledger.queue_changes);
        let queue = self
            .place_by_tag(applicant)
            .map_or_else(|| self.policy.place(&mut self.ledger, applicant), Ok)?;
        let is_new = self.ledger.queue_changes != changes;
        let terms = self.check_rights(queue, applicant).map(|priority| {
            let rules = &self.ledger.queues[queue].rules;
            let in_ms = |seconds: Option<u64>| seconds.map(|seconds| seconds.saturating_mul(1000));
            let longest_ms = in_ms(rules.maximum_lifetime_s).unwrap_or(u64::MAX);
            let lifetime_ms =
                lifetime_ms.map(|ms| ms.min(longest_ms)).or(in_ms(rules.default_lifetime_s));
            Terms { queue, priority, lifetime_ms }
        });
        self.ledger.update_path(queue, |queue| queue.last_submission_ms = steady_ms);
        if is_new && terms.is_err() {
            self.remove_new_queues(queue, before);
        }
        self.shares_are_stale |= is_new;
        self.settle();
        terms
    }

    /// Moves an application to another leaf, with all that it holds. Returns the leaf's path.
    pub fn move_app(
        &mut self,
        key: AppKey,
        target: &str,
        owner: &Principal,
    ) -> Result<Arc<str>, String> {
        self.settle();
        let ledger = &self.ledger;
        let leaf =
            ledger.find_queue(target).map_err(|rejection| format!("{target}: {rejection}"))?;
        let (queue, app) = (&ledger.queues[leaf], &ledger.apps[key]);
        let path = Arc::clone(&queue.path);
        if !queue.is_leaf() {
            return Err(format!("{path}: {}", Rejection::NotALeaf));
        }
        if leaf == app.queue && self.config.kind != SchedulerKind::Fifo {
            return Ok(path);
        }
        // The next attempt will ask for the AM's label again.
        let of_am = app.attempt.iter().filter(|it| it.is_managed).map(|it| it.am_partition);
        let partitions = app.asks.open().map(|(_, ask)| ask.partition).chain(of_am);
        let label = |partition| &ledger.partitions[partition].label;
        let barred = partitions.map(label).find(|label| !queue.rules.may_use(label));
        if let Some(label) = barred {
            return Err(format!("it asks for the label {label}, to which {path} has no access"));
        }
        self.policy.check_move(ledger, key, leaf, owner)?;
        let (source, standing) = (app.queue, self.withdraw(key));
        self.ledger.apps[key].queue = leaf;
        self.ledger.count_moved(key);
        self.enrol(key, &standing);
        self.release_held();
        self.settle();
        [source, leaf].into_iter().for_each(|leaf| self.activate_waiting(leaf));
        if !self.ledger.apps[key].asks.is_met() {
            self.start_asking(key);
            self.reorder(key);
        }
        Ok(path)
    }

    /// Changes an application's priority, and returns the one in force.
    pub fn set_priority(
        &mut self,
        key: AppKey,
        user: &Principal,
        priority: i32,
    ) -> Result<i32, String> {
        if self.config.kind == SchedulerKind::Fair {
            return Err("the Fair Scheduler has no application priorities".into());
        }
        let applicant = Applicant {
            user,
            queue: "",
            name: "",
            tags: &BTreeSet::new(),
            priority: Some(priority),
        };
        let priority =
            self.policy.priority(&self.ledger, self.ledger.apps[key].queue, &applicant)?;
        let standing = self.withdraw(key);
        self.ledger.apps[key].priority = priority;
        self.enrol(key, &standing);
        Ok(priority)
    }

    /// The leaf of the user in the `userid=` tag, if the submitter is trusted to name one and may
    /// submit there. Only the name of that user is known, not their groups.
    fn place_by_tag(&mut self, applicant: &Applicant<'_>) -> Option<QueueKey> {
        self.config.tag_placement_users.get(&*applicant.user.name)?;
        let name = applicant
            .tags
            .iter()
            .find_map(|tag| tag.strip_prefix("userid="))
            .filter(|name| !name.is_empty())?;
        let tagged = Applicant { user: &Principal::new(name, &[]), ..*applicant };
        let queue = self.policy.place(&mut self.ledger, &tagged).ok()?;
        (!self.config.acls_enabled || self.has_right(queue, applicant.user, Right::Submit))
            .then_some(queue)
    }

    /// The priority that the applicant gets, if they may submit to the leaf.
    fn check_rights(&self, leaf: QueueKey, applicant: &Applicant<'_>) -> Result<i32, Rejection> {
        let may_submit = [Right::Submit, Right::Administer]
            .into_iter()
            .any(|right| self.has_right(leaf, applicant.user, right));
        let fault = || {
            format!(
                "{} may not submit to the queue {}",
                applicant.user.name, self.ledger.queues[leaf].path
            )
        };
        match (may_submit, self.config.acls_enabled) {
            (false, true) => Err(Rejection::Denied(fault())),
            // The Fair Scheduler applies its queues' ACLs even so.
            (false, false) if self.config.kind == SchedulerKind::Fair => {
                Err(Rejection::Refused(fault()))
            }
            _ => self.policy.priority(&self.ledger, leaf, applicant).map_err(Rejection::Denied),
        }
    }

    /// Removes `leaf` and the queues above it, up to `first`, which was created first.
    fn remove_new_queues(&mut self, leaf: QueueKey, first: QueueKey) {
        let path: Vec<_> = self.ledger.path_to_root(leaf).collect();
        let new = path.iter().position(|&queue| queue == first).map_or(0, |last| last + 1);
        path[..new].iter().for_each(|&queue| self.ledger.remove_queue(queue));
    }
}
