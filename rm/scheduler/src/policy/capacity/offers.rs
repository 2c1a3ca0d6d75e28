//! The Capacity Scheduler's answers to an offer.

use ryarn_conf::{ApplicationOrdering, Resource};

use super::{CapacityPolicy, order};
use crate::asks::{Ask, Wait};
use crate::offer::Placement;
use crate::policy::{Action, Candidate, Growth, NextTaker, OfferPolicy, Tally, fifo_rank};
use crate::ranking::Rank;
use crate::{App, Calculator, Ledger, Locality, PartitionKey, QueueKey, Refusal, UserKey};

impl OfferPolicy for CapacityPolicy {
    fn queue_rank(&self, ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Rank {
        let rules = &self.rules[queue];
        order::queue_rank(ledger, queue, partition, rules.priority, rules.position)
    }

    fn app_rank(&self, app: &App, _: &Resource) -> Rank {
        match self.rules[app.queue].application_ordering {
            ApplicationOrdering::Fifo => fifo_rank(app),
            ApplicationOrdering::Fair { size_based_weight } => {
                order::fair_rank(app, size_based_weight)
            }
        }
    }

    fn queue_room(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        partition: PartitionKey,
        parent_room: &Resource,
    ) -> Result<Resource, Refusal> {
        self.room_within_limit(ledger, queue, partition, parent_room)
    }

    fn check_user(
        &self,
        ledger: &Ledger,
        user: UserKey,
        partition: PartitionKey,
        is_loan: bool,
    ) -> Result<(), Refusal> {
        self.check_user_limit(ledger, &ledger.users[user], partition, is_loan)
    }

    fn user_limit_after(
        &self,
        ledger: &Ledger,
        user: UserKey,
        growth: &Growth,
    ) -> Option<Resource> {
        Some(self.grown_user_limit(ledger, &ledger.users[user], growth))
    }

    fn after_offer(&self, wait: Wait, _: u32) -> Wait {
        Wait { missed_offers: wait.missed_offers.saturating_add(1), ..wait }
    }

    fn after_grant(&self, wait: Wait, locality: Locality) -> Wait {
        let restarts = match locality {
            Locality::NodeLocal => true,
            Locality::RackLocal => self.settings.rack_locality_full_reset,
            Locality::OffSwitch => false,
        };
        Wait { missed_offers: if restarts { 0 } else { wait.missed_offers }, ..wait }
    }

    fn may_settle_for(&self, locality: Locality, ask: &Ask, wait: Wait, nodes: u32) -> bool {
        let (missed, nodes) = (i64::from(wait.missed_offers), i64::from(nodes));
        let node_delay = i64::from(self.settings.node_locality_delay);
        let rack_delay = i64::from(self.settings.rack_locality_additional_delay);
        match locality {
            Locality::NodeLocal => true,
            Locality::RackLocal => missed > nodes.min(node_delay),
            Locality::OffSwitch if rack_delay >= 0 => missed > nodes.min(node_delay + rack_delay),
            Locality::OffSwitch => {
                let spread = (ask.places.len() as f32 / nodes as f32).min(1.0);
                missed as f32 > (nodes as f32).min(ask.any.count as f32 * spread)
            }
        }
    }

    fn looks_past_reservations(&self) -> bool {
        self.settings.reservations_continue_looking
    }

    fn decide(&self, ledger: &Ledger, candidate: &Candidate) -> Result<Action, Refusal> {
        let (calculator, app) = (ledger.calculator, &ledger.apps[candidate.app]);
        let has_excess = !calculator.fits(&candidate.excess, &Resource::ZERO);
        if !has_excess && self.may_hold_another_node(ledger, candidate) {
            return Ok(if candidate.fits_node {
                Action::Grant { instead_of: None }
            } else {
                Action::Reserve
            });
        }
        if !self.settings.reservations_continue_looking {
            return Err(Refusal::AllReserved { moves_on: true });
        }
        if has_excess && !candidate.fits_node {
            return Err(Refusal::NodeRoom { size: candidate.size });
        }
        // The container can run here only in place of one that is reserved elsewhere.
        let needed = if has_excess { &candidate.excess } else { &candidate.size };
        let mut reserved = app.reserved_nodes(candidate.key).filter(|_| candidate.fits_node);
        let is_large_enough = |&node: &_| {
            ledger.reservation_on(node).is_some_and(|held| calculator.fits(needed, &held.size))
        };
        let instead_of =
            reserved.find(is_large_enough).ok_or(Refusal::AllReserved { moves_on: false })?;
        Ok(Action::Grant { instead_of: Some(instead_of) })
    }

    /// Under the dominant calculator a limit can pass a maximum in one type, so the maxima have the
    /// last word.
    fn confirms(&self, ledger: &Ledger, placement: &Placement) -> bool {
        if ledger.calculator == Calculator::Default {
            return true;
        }
        let (partition, mut added) = (ledger.nodes[placement.node].partition, placement.size);
        if let Action::Grant { instead_of: Some(node) } = placement.action {
            added -= ledger.reservation_on(node).map_or(Resource::ZERO, |held| held.size);
        }
        ledger.path_to_root(ledger.apps[placement.app].queue).all(|queue| {
            let account = &ledger.queues[queue].accounts[partition];
            ledger.calculator.fits(&(account.usage.used + added), &account.share.maximum)
        })
    }

    fn after_refusal(&self, refusal: &Refusal, _: bool) -> NextTaker {
        match refusal {
            Refusal::OtherPartition
            | Refusal::OtherNode
            | Refusal::StrictLocality
            | Refusal::LocalityWait { is_strict: true }
            | Refusal::AllReserved { moves_on: true } => NextTaker::Ask,
            Refusal::QueueRoom { .. } => NextTaker::Queue,
            _ => NextTaker::App,
        }
    }

    fn offers_again(&self, tally: &Tally) -> bool {
        let settings = &self.settings;
        settings.multiple_assignments
            && tally.off_switch < settings.maximum_offswitch_assignments
            && settings.maximum_container_assignments.is_none_or(|most| tally.containers < most)
    }

    fn early_room(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource {
        let (calculator, mut room) = (ledger.calculator, ledger.partitions[partition].total);
        for queue in ledger.path_to_root(leaf) {
            let account = &ledger.queues[queue].accounts[partition];
            let (share, used) = (&account.share, &account.usage.used);
            calculator.lower(&mut room, |i| share.guarantee[i].min(share.maximum[i]) - used[i]);
        }
        room
    }

    fn is_plainly_due(
        &self,
        ledger: &Ledger,
        app: &App,
        partition: PartitionKey,
        size: &Resource,
    ) -> bool {
        let (rules, leaf) = (&self.rules[app.queue], &ledger.queues[app.queue].accounts[partition]);
        let used = if rules.may_shrink {
            &leaf.usage.used
        } else if rules.minimum_user_limit_percent < 100.0 {
            &ledger.users[app.user].accounts[partition].used
        } else if rules.application_ordering != ApplicationOrdering::Fifo {
            &app.accounts[partition].usage.used
        } else {
            return true;
        };
        ledger.calculator.fits(&(*used + *size).times(2), &leaf.share.guarantee)
    }

    fn headroom(&self, ledger: &Ledger, app: &App, partition: PartitionKey) -> Resource {
        if !app.is_active() {
            return Resource::ZERO;
        }
        self.user_headroom(ledger, &ledger.users[app.user], partition)
    }
}

impl CapacityPolicy {
    /// An ask holds no more nodes than it wants containers, and a few more the longer it starves.
    /// The larger its containers, the more slowly that grows.
    fn may_hold_another_node(&self, ledger: &Ledger, candidate: &Candidate) -> bool {
        let app = &ledger.apps[candidate.app];
        let Some(held) = app.reservations.get(&candidate.key) else {
            return true;
        };
        let (calculator, largest) =
            (ledger.calculator, &self.rules[app.queue].settings.maximum_allocation);
        let most = calculator.ratio(&(*largest - ledger.minimum_allocation), largest);
        let slowness = calculator.ratio(&candidate.size, largest).min(most);
        let starvation = (held.retries as f32 / held.nodes.len() as f32 * (1.0 - slowness)) as u64;
        starvation + u64::from(candidate.wanted) > held.nodes.len() as u64
    }
}
