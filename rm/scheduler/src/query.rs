//! Questions to the scheduler. None changes who gets what.

use ryarn_conf::Resource;

use crate::{AppKey, Ledger, PartitionKey, QueueDetails, QueueKey, Refusal, Scheduler};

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

    /// The largest container that can be asked for, in a queue or in the cluster.
    #[inline]
    pub fn maximum_allocation(&self, queue: Option<QueueKey>, steady_ms: u64) -> Resource {
        let mut maximum = self.config.maximum_allocation;
        if self.ledger.node_count > 0 && steady_ms > self.config.scheduling_wait_ms {
            maximum = maximum.min_each(self.largest_node);
        }
        queue.map_or(maximum, |queue| {
            maximum.min_each(self.ledger.queues[queue].maximum_allocation)
        })
    }

    /// The size of the container that an ask of `size` gets.
    #[inline]
    pub fn normalize(&self, size: &Resource, maximum: &Resource) -> Resource {
        self.policy.normalize(&self.ledger, size, maximum)
    }

    /// The priority of an application that names none.
    pub fn default_priority(&self, queue: QueueKey) -> i32 {
        self.policy.default_priority(queue)
    }

    /// What an application could still get.
    #[inline]
    pub fn headroom(&self, app: AppKey) -> Resource {
        self.policy.headroom(&self.ledger, app)
    }

    /// A queue as its policy sees it.
    pub fn queue_details(&self, queue: QueueKey) -> QueueDetails {
        self.policy.details(&self.ledger, queue)
    }

    /// The limit that holds an application's first ask back, by the checks that an offer makes.
    /// With `None`, it waits only for its turn on a node that has room.
    pub fn limit_on(&self, key: AppKey) -> Option<Refusal> {
        let (ledger, app) = (&self.ledger, self.ledger.apps.get(key)?);
        if !app.is_active() {
            return self.policy.check_activation(ledger, key).err();
        }
        let (_, ask) = app.asks.open().next()?;
        let check = || {
            let room = self.room_of(app.queue, ask.partition)?;
            self.policy.check_user(ledger, app.user, ask.partition)?;
            match ledger.calculator.fits(&ask.any.size, &room) {
                true => Ok(()),
                false => Err(Refusal::QueueRoom {
                    size: ask.any.size,
                    room,
                }),
            }
        };
        check().err()
    }

    /// Recounts the ledger and the orders, and describes the first disagreement.
    pub fn audit(&mut self) -> Result<(), String> {
        self.settle();
        self.ledger.audit()?;
        self.ledger
            .partitions
            .keys()
            .try_for_each(|partition| self.audit_orders(partition))
    }

    fn room_of(&self, queue: QueueKey, partition: PartitionKey) -> Result<Resource, Refusal> {
        let parent_room = match self.ledger.queues[queue].parent {
            Some(parent) => self.room_of(parent, partition)?,
            None => Resource::ZERO,
        };
        self.policy
            .queue_room(&self.ledger, queue, partition, &parent_room)
    }
}
