//! Questions to the scheduler. None changes who gets what.

use ryarn_conf::Resource;

use crate::{AppKey, Calculator, Ledger, PartitionKey, QueueDetails, QueueKey, Scheduler};

impl Scheduler {
    /// The ledger. Its shares may lag behind the nodes: [`settled`](Self::settled) comes first
    /// where they matter.
    #[inline]
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The scheduler with its shares up to date, as the questions below need it.
    #[inline]
    pub fn settled(&mut self) -> &Self {
        self.settle();
        self
    }

    /// Whether scheduling counts more than memory.
    pub fn counts_vcores(&self) -> bool {
        self.ledger.calculator != Calculator::Default
    }

    /// The largest container that can be asked for, in a queue or in the cluster.
    #[inline]
    pub fn maximum_allocation(&self, queue: Option<QueueKey>, steady_ms: u64) -> Resource {
        let mut maximum = self.config.maximum_allocation;
        if self.ledger.node_count > 0 && steady_ms > self.config.scheduling_wait_ms {
            maximum = maximum.min_each(self.largest_node);
        }
        let own = queue.and_then(|queue| self.ledger.queues[queue].rules.maximum_allocation);
        own.map_or(maximum, |own| own.min_each(maximum))
    }

    /// The size of the container that an ask of `size` gets.
    #[inline]
    pub fn normalize(&self, size: &Resource, maximum: &Resource) -> Resource {
        self.policy.normalize(&self.ledger, size, maximum)
    }

    /// Whether a queue's maximum has none at all of a type that a container needs.
    #[inline]
    pub fn rules_out(&self, queue: QueueKey, size: &Resource) -> bool {
        self.policy.rules_out(queue, size)
    }

    /// What an application could still get, of the partitions that it uses or asks for.
    #[inline]
    pub fn headroom(&self, key: AppKey) -> Resource {
        let app = &self.ledger.apps[key];
        let mut asked =
            app.accounts.keys().filter(|&partition| app.accounts[partition].was_asked_for);
        let first = asked.next().unwrap_or(PartitionKey::DEFAULT);
        let headroom = |partition| self.policy.headroom(&self.ledger, app, partition);
        let unpromised = asked.map(headroom).fold(headroom(first), |sum, part| sum + part);
        match self.ledger.promise_of(key) {
            Some(promise) => self.promised_headroom(key, promise, unpromised),
            None => unpromised,
        }
    }

    /// An amount as a fraction of a queue's share, and of the cluster.
    pub fn used_fractions(&self, queue: QueueKey, used: &Resource) -> (f32, f32) {
        let total = &self.ledger.partitions[PartitionKey::DEFAULT].total;
        let size = &self.ledger.size;
        let (calculator, share) = self.policy.yardstick(&self.ledger, queue);
        (calculator.divide(total, used, &share), calculator.divide(size, used, size))
    }

    /// A queue as its policy sees it.
    pub fn queue_details(&self, queue: QueueKey) -> QueueDetails {
        self.policy.details(&self.ledger, queue)
    }

    /// Recounts the ledger and the orders, and describes the first disagreement.
    pub fn audit(&mut self) -> Result<(), String> {
        self.settle();
        self.ledger.audit()?;
        self.audit_gangs()?;
        self.ledger.partitions.keys().try_for_each(|partition| self.audit_orders(partition))
    }
}
