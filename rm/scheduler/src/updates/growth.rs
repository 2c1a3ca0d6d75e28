//! Finding the room for an increase or a promotion.
//!
//! It is an ask for the difference, which only the container's own node can meet. So the limits,
//! reservations, preemption and explanations treat it as they do any other.

use ryarn_conf::Resource;

use super::UpdateKind;
use crate::asks::{Ask, Row};
use crate::fit::Fit;
use crate::offer::Placement;
use crate::{
    AskKey, Container, ContainerKey, Ledger, Locality, PartitionKey, Purpose, Refusal, Scheduler,
};

impl AskKey {
    /// The key of a container's ask for more room. These keys are served before all others, and
    /// AMs may not use them.
    pub(crate) fn growth_of(container: ContainerKey) -> Self {
        Self { priority: i32::MIN, request_id: i64::MIN + i64::from(container.0) }
    }

    /// The container that asks for more room, if this is such a key.
    #[inline]
    pub fn grown(self) -> Option<ContainerKey> {
        if self.priority != i32::MIN {
            return None;
        }
        self.request_id.abs_diff(i64::MIN).try_into().ok().map(ContainerKey)
    }
}

impl Ledger {
    /// The key that an AM knows an ask by.
    pub fn key_for_am(&self, key: AskKey) -> AskKey {
        key.grown().and_then(|held| self.containers.get(held)).map_or(key, |held| held.key)
    }

    pub(crate) fn purpose_of(&self, key: AskKey) -> Purpose {
        match key.grown().map(|held| &self.containers[held]) {
            None => Purpose::Containers,
            Some(container) if container.is_opportunistic() => Purpose::Promotion(container.id),
            Some(container) => Purpose::Increase(container.id),
        }
    }
}

impl Fit<'_> {
    /// [`check`](Self::check), for a container that wants more room. Waits and the blacklist are
    /// about choosing a node, so they do not count.
    #[cold]
    pub(crate) fn check_growth(
        &self,
        container: ContainerKey,
        ask: &Ask,
        room: &Resource,
    ) -> Result<(Locality, Resource), Refusal> {
        let (ledger, size) = (&self.scheduler.ledger, ask.any.size);
        let container = &ledger.containers[container];
        let own = &ledger.nodes[container.node];
        // Nothing is held for what can never be.
        check_bounds(ledger, container, ask).map_err(|_| Refusal::OtherNode)?;
        if self.node.key == container.node {
            return self.check_room(&size, room).map(|()| (Locality::NodeLocal, size));
        }
        // Its node could have it but for the queue, whose room comes free on other nodes. Nothing
        // goes there until a container as large would leave it enough.
        if !own.is_held()
            && self.scheduler.is_live(own.key)
            && ledger.calculator.fits(&size, &own.free)
        {
            self.check_room(&size.times(2), room)?;
        }
        Err(Refusal::OtherNode)
    }
}

impl Scheduler {
    /// The caller reorders the application.
    pub(super) fn ask_for_growth(&mut self, key: ContainerKey, more: Resource) {
        let Container { app, node, partition, is_on_loan, .. } = self.ledger.containers[key];
        if !self.ledger.calculator.fits(&self.ledger.minimum_allocation, &more) {
            self.ledger.updates.small_growths.insert((node, key));
        }
        let borrows = is_on_loan && self.ledger.lends(partition, PartitionKey::DEFAULT);
        let partition = if borrows { PartitionKey::DEFAULT } else { partition };
        let row = Row { size: more, count: 1, relax_locality: false };
        self.set_demand(app, AskKey::growth_of(key), row, partition);
    }

    /// Withdraws a container's ask, if it has one, and gives its size. The caller reorders the
    /// application.
    pub(super) fn cancel_growth(&mut self, key: ContainerKey) -> Option<Resource> {
        let Container { app, node, .. } = self.ledger.containers[key];
        self.ledger.updates.small_growths.remove(&(node, key));
        let key = AskKey::growth_of(key);
        let ask = self.ledger.apps[app].asks.get(key)?;
        let (row, partition) = (ask.any, ask.partition);
        self.set_demand(app, key, Row { count: 0, ..row }, partition);
        if self.ledger.reservation_on(node).is_some_and(|held| held.app == app && held.key == key) {
            self.unreserve(node);
        }
        Some(row.size)
    }

    /// Has a container's ask follow it into another partition.
    #[cold]
    pub(crate) fn renew_growth(&mut self, key: ContainerKey) {
        self.cancel_growth(key).inspect(|&more| self.ask_for_growth(key, more));
    }

    /// Gives a container the room that has been found for it.
    #[cold]
    pub(crate) fn grow(&mut self, key: ContainerKey, placement: &Placement) {
        self.cancel_growth(key);
        let container = &self.ledger.containers[key];
        match container.is_opportunistic() {
            true => self.apply_update(key, UpdateKind::Promote, container.size),
            false => self.apply_update(key, UpdateKind::Increase, container.size + placement.size),
        }
    }

    /// What holds back a container's ask, given the limit that is in its way, if any.
    pub(crate) fn growth_holdup(
        &self,
        key: ContainerKey,
        ask: &Ask,
        limit: Option<Refusal>,
    ) -> Refusal {
        let (ledger, container) = (&self.ledger, &self.ledger.containers[key]);
        let node = &ledger.nodes[container.node];
        if node.is_draining() {
            return Refusal::OwnNodeDraining { node: container.node };
        }
        let limit = check_bounds(ledger, container, ask).err().or(limit);
        let is_own =
            ledger.reservation_on(container.node).map(|it| it.key.grown()) == Some(Some(key));
        let has_room = ledger.calculator.fits(&ask.any.size, &node.free);
        match limit {
            Some(limit) => limit,
            None if !has_room => {
                let free = node.free.max_each(Resource::ZERO);
                Refusal::OwnNodeFull { node: container.node, free }
            }
            None if node.is_held() && !is_own => Refusal::OwnNodeHeld { node: container.node },
            None => Refusal::AwaitsTurn,
        }
    }
}

/// Whether the container, once it has grown, fits its whole node and its queues' maxima.
fn check_bounds(ledger: &Ledger, container: &Container, ask: &Ask) -> Result<(), Refusal> {
    let (size, node) = (container.guaranteed() + ask.any.size, container.node);
    let total = ledger.nodes[node].total;
    if !ledger.calculator.fits(&size, &total) {
        return Err(Refusal::AboveOwnNode { node, total });
    }
    // No maximum applies to a loan.
    let queues = ledger.path_to_root(ledger.apps[container.app].queue);
    queues.filter(|_| ask.partition == container.partition).try_for_each(|queue| {
        let maximum = ledger.queues[queue].accounts[ask.partition].share.maximum;
        match ledger.calculator.fits(&size, &maximum) {
            true => Ok(()),
            false => Err(Refusal::AboveQueueMaximum { queue, maximum }),
        }
    })
}
