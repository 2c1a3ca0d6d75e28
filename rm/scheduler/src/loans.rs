//! Lending the nodes of a non-exclusive partition to asks for the default one.
//!
//! Borrowers are those with demand in the default partition, ranked by their use of the lent one.
//! No order is kept for that, so these offers sort as they go.

use ryarn_conf::Resource;

use crate::offer::{Offer, OfferKind, Placement};
use crate::policy::NextTaker;
use crate::{Ledger, NodeKey, PartitionKey, QueueKey, Scheduler};

impl Ledger {
    /// Whether nodes of `lender` serve asks for `asked` when nobody asks for them.
    #[inline]
    pub(crate) fn lends(&self, lender: PartitionKey, asked: PartitionKey) -> bool {
        asked == PartitionKey::DEFAULT && lender != asked && !self.partitions[lender].is_exclusive
    }
}

impl Scheduler {
    #[inline]
    pub(crate) fn offer_on_loan(
        &mut self,
        node: NodeKey,
        partition: PartitionKey,
    ) -> Option<Placement> {
        let ledger = &self.ledger;
        if !ledger.lends(partition, PartitionKey::DEFAULT)
            || !ledger.calculator.fits(&ledger.minimum_allocation, &ledger.nodes[node].free)
        {
            return None;
        }
        let mut offer = Offer::new(node, partition, OfferKind::Loan);
        self.lend_to_queue(&mut offer, QueueKey::ROOT);
        offer.placement
    }

    /// No queue's maximum applies to a loan, only the size of the partition.
    fn lend_to_queue(&mut self, offer: &mut Offer, key: QueueKey) {
        let (ledger, partition) = (&self.ledger, offer.partition);
        let queue = &ledger.queues[key];
        if queue.is_leaf() {
            let room = ledger.partitions[partition].total - queue.accounts[partition].usage.used;
            return self.lend_to_leaf(offer, key, &room);
        }
        let has_demand = |child: &QueueKey| {
            ledger.queues[*child].accounts[PartitionKey::DEFAULT].usage.pending_containers > 0
        };
        let mut children: Vec<_> = queue.children.iter().copied().filter(has_demand).collect();
        children.sort_by_cached_key(|&child| {
            let has_access =
                ledger.queues[child].rules.may_use(&ledger.partitions[partition].label);
            (!has_access, self.policy.queue_rank(ledger, child, partition))
        });
        for child in children {
            if offer.placement.is_none() {
                self.lend_to_queue(offer, child);
            }
        }
    }

    fn lend_to_leaf(&mut self, offer: &mut Offer, leaf: QueueKey, room: &Resource) {
        for app in self.ledger.asking_apps(leaf, PartitionKey::DEFAULT) {
            let over_limit = self
                .policy
                .check_user(&self.ledger, self.ledger.apps[app].user, offer.partition, true)
                .err();
            if matches!(
                self.offer_to_app(offer, app, room, over_limit.as_ref()),
                None | Some(NextTaker::Queue)
            ) {
                return;
            }
        }
    }
}
