//! The FIFO Scheduler's policy: one queue, memory only, no limits.

use ryarn_conf::{Acl, Principal, Resource, Settings};

use super::{
    Applicant, Naming, NextTaker, OfferPolicy, QueueDetails, QueuePolicy, Tally, Traits, fifo_rank,
};
use crate::ledger::QueueRules;
use crate::ranking::Rank;
use crate::{App, AppKey, Calculator, Ledger, PartitionKey, QueueKey, Refusal, Rejection, Share};

pub(crate) struct FifoPolicy;

impl QueuePolicy for FifoPolicy {
    fn traits(&self) -> Traits {
        Traits {
            calculator: Calculator::Default,
            naming: Naming::OneQueue,
            reservations_count_as_use: false,
            tracks_dominant_use: false,
            counts_ams_when_granted: true,
            offers_full_nodes: false,
            shares_follow_activity: false,
            heeds_strict_locality: false,
        }
    }

    fn configure(&mut self, ledger: &mut Ledger, _: &Settings) -> Result<(), String> {
        let rules = |is_leaf| QueueRules {
            is_leaf,
            submit_acl: Acl::everyone(),
            administer_acl: Acl::everyone(),
            ..QueueRules::default()
        };
        let root = ledger.declare_queue(None, "root", rules(false));
        ledger.declare_queue(Some(root), "root.default", rules(true));
        Ok(())
    }

    fn compute_shares(&mut self, ledger: &mut Ledger) {
        for partition in ledger.partitions.keys() {
            let share = Share::whole(ledger.partitions[partition].total);
            for queue in ledger.queues.keys() {
                ledger.queues[queue].accounts[partition].share = share.clone();
            }
        }
    }

    fn details(&self, ledger: &Ledger, queue: QueueKey) -> QueueDetails {
        let total = &ledger.partitions[PartitionKey::DEFAULT].total;
        let used = &ledger.queues[queue].accounts[PartitionKey::DEFAULT].usage.used;
        QueueDetails::Fifo { current_capacity: ledger.calculator.divide(total, used, total) }
    }

    fn place(&mut self, ledger: &mut Ledger, _: &Applicant<'_>) -> Result<QueueKey, Rejection> {
        ledger.find_queue("default")
    }

    fn check_move(&self, _: &Ledger, _: AppKey, _: QueueKey, _: &Principal) -> Result<(), String> {
        Err("the FIFO Scheduler has only one queue".into())
    }
}

impl super::PreemptionPolicy for FifoPolicy {}

impl OfferPolicy for FifoPolicy {
    fn queue_rank(&self, _: &Ledger, _: QueueKey, _: PartitionKey) -> Rank {
        0
    }

    fn app_rank(&self, app: &App, _: &Resource) -> Rank {
        fifo_rank(app)
    }

    /// Only the nodes' own room limits it.
    fn queue_room(
        &self,
        _: &Ledger,
        _: QueueKey,
        _: PartitionKey,
        _: &Resource,
    ) -> Result<Resource, Refusal> {
        Ok(Resource::ZERO.map(|_| ryarn_conf::MAX_AMOUNT))
    }

    /// An ask that gets nothing of a node ends its application's turn.
    fn after_refusal(&self, refusal: &Refusal, was_served: bool) -> NextTaker {
        if was_served || matches!(refusal, Refusal::OtherPartition | Refusal::OtherNode) {
            NextTaker::Ask
        } else {
            NextTaker::App
        }
    }

    fn offers_again(&self, _: &Tally) -> bool {
        true
    }

    fn early_room(&self, ledger: &Ledger, _: QueueKey, partition: PartitionKey) -> Resource {
        ledger.unused(partition)
    }

    fn headroom(&self, ledger: &Ledger, _: &App, partition: PartitionKey) -> Resource {
        ledger.unused(partition).max_each(Resource::ZERO)
    }
}
