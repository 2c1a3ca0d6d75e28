//! Node labels, and which partition an ask is for.

use crate::{PartitionKey, QueueKey, Scheduler};

/// Every queue, user and application has an account for each label that the cluster has had.
const MOST_LABELS: usize = 256;

impl Scheduler {
    /// The cluster's labels, each with whether it is exclusive.
    pub fn labels(&self) -> impl Iterator<Item = (&str, bool)> {
        let labelled = self.ledger.partitions.values().skip(1).filter(|partition| partition.exists);
        labelled.map(|partition| (&*partition.label, partition.is_exclusive))
    }

    /// Adds a label. Adding it again does nothing, but cannot change whether it is exclusive.
    pub fn add_label(&mut self, name: &str, is_exclusive: bool) -> Result<(), String> {
        let partitions = &self.ledger.partitions;
        match self.ledger.find_partition(name) {
            Some(known) if partitions[known].is_exclusive == is_exclusive => return Ok(()),
            Some(_) => {
                return Err(format!("whether the label {name} is exclusive cannot be changed"));
            }
            None if partitions.keys().count() > MOST_LABELS
                && partitions.values().all(|other| *other.label != *name) =>
            {
                return Err(format!(
                    "the cluster has had {MOST_LABELS} labels since the start, which is the limit"
                ));
            }
            None => {}
        }
        let partition = self.partition_for(name);
        self.ledger.partitions[partition].is_exclusive = is_exclusive;
        Ok(())
    }

    /// Refuses to remove a label that is unknown, or that a queue names.
    pub fn check_label_removal(&self, name: &str) -> Result<(), String> {
        if name.is_empty() || self.ledger.find_partition(name).is_none() {
            return Err(format!("the cluster has no label {name}"));
        }
        let user = self
            .ledger
            .queues
            .iter()
            .find(|(_, queue)| queue.rules.accessible_labels.contains(name));
        user.map_or(Ok(()), |(_, queue)| {
            Err(format!("the label {name} is among those of the queue {}", queue.path))
        })
    }

    /// Removes a label that no node has any longer. Asks for it go on waiting.
    pub fn remove_label(&mut self, name: &str) {
        if let Some(partition) = self.ledger.find_partition(name).filter(|_| !name.is_empty()) {
            self.ledger.partitions[partition].exists = false;
        }
    }

    /// The partition for a `*` row with this label expression, or with its queue's default.
    #[inline]
    pub fn partition_of_ask(
        &self,
        queue: Option<QueueKey>,
        label: Option<&str>,
    ) -> Result<PartitionKey, String> {
        let rules = queue.map(|queue| &self.ledger.queues[queue].rules);
        let label = label.or_else(|| rules?.default_label.as_deref()).unwrap_or_default();
        if label.is_empty() {
            return Ok(PartitionKey::DEFAULT);
        }
        if label.contains("&&") {
            return Err(format!("{label:?} names several labels"));
        }
        if rules.is_some_and(|rules| !rules.may_use(label)) {
            return Err(format!("the queue has no access to the label {label:?}"));
        }
        self.ledger
            .find_partition(label)
            .ok_or_else(|| format!("the cluster has no label {label:?}"))
    }

    /// The partition of a label, which is made if it is new. The shares are then made at once,
    /// because a policy keeps some for each partition.
    pub(crate) fn partition_for(&mut self, label: &str) -> PartitionKey {
        let before = self.ledger.partitions.keys().count();
        let partition = self.ledger.partition_for(label);
        if self.ledger.partitions.keys().count() > before {
            self.shares_are_stale = true;
            self.settle();
        }
        partition
    }
}
