//! The Fair Scheduler's answers to an offer.

use ryarn_conf::{FairPolicy as Ordering, Resource, VCORES};

use super::FairPolicy;
use crate::asks::{Ask, Wait};
use crate::policy::{Action, Candidate, NextTaker, OfferPolicy, Tally};
use crate::ranking::Rank;
use crate::{App, AppKey, Calculator, Ledger, Locality, PartitionKey, QueueKey, Refusal};

/// The most blacklist entries whose nodes are taken off an application's headroom.
const MOST_BLACKLISTED: usize = 10_000;

impl OfferPolicy for FairPolicy {
    fn leaf_changed(&mut self, ledger: &Ledger, leaf: QueueKey) {
        if self.tracks_demand {
            ledger.path_to_root(leaf).for_each(|queue| self.update_demand(ledger, queue));
        }
    }

    fn queue_rank(&self, ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> Rank {
        self.rank_queue(ledger, queue, partition)
    }

    fn app_rank(&self, app: &App, cluster: &Resource) -> Rank {
        self.rank_app(app, cluster)
    }

    fn queue_room(
        &self,
        ledger: &Ledger,
        queue: QueueKey,
        partition: PartitionKey,
        parent_room: &Resource,
    ) -> Result<Resource, Refusal> {
        let account = &ledger.queues[queue].accounts[partition];
        let (used, maximum) = (&account.usage.used, &account.share.maximum);
        let mut room = *maximum - *used;
        if !ledger.calculator.fits(&ledger.minimum_allocation, &room) {
            return Err(Refusal::QueueMaximum { queue, used: *used, maximum: *maximum });
        }
        if queue != QueueKey::ROOT {
            ledger.calculator.lower(&mut room, |i| parent_room[i]);
        }
        Ok(room)
    }

    /// There is no exception for a queue's first AM.
    fn check_am(&self, ledger: &Ledger, app: &App) -> Result<(), Refusal> {
        let Some(attempt) = &app.attempt else {
            return Ok(());
        };
        let used = ledger.queues[app.queue].accounts[attempt.am_partition].am_used;
        match self.am_limit(ledger, app.queue, attempt.am_partition) {
            Some(limit) if !ledger.calculator.fits(&(used + attempt.am_size), &limit) => {
                Err(Refusal::QueueAmLimit { used, limit })
            }
            _ => Ok(()),
        }
    }

    /// An ask moves from host to rack to anywhere, each time that it has let enough nodes pass.
    fn after_offer(&self, wait: Wait, nodes: u32) -> Wait {
        let missed_offers = wait.missed_offers.saturating_add(1);
        let (threshold, next) = match wait.allowed {
            None => {
                return Wait { missed_offers, allowed: Some(Locality::NodeLocal), ..wait };
            }
            Some(Locality::NodeLocal) => {
                (self.settings.locality_threshold_node, Locality::RackLocal)
            }
            Some(Locality::RackLocal) => {
                (self.settings.locality_threshold_rack, Locality::OffSwitch)
            }
            Some(Locality::OffSwitch) => {
                return Wait { missed_offers, ..wait };
            }
        };
        match f64::from(missed_offers) > f64::from(nodes) * f64::from(threshold.min(1.0)) {
            true => Wait { missed_offers: 0, allowed: Some(next), ..wait },
            false => Wait { missed_offers, ..wait },
        }
    }

    fn after_grant(&self, wait: Wait, locality: Locality) -> Wait {
        Wait { allowed: wait.allowed.map(|allowed| allowed.min(locality)), ..wait }
    }

    fn may_settle_for(&self, locality: Locality, _: &Ask, wait: Wait, _: u32) -> bool {
        let never_waits = self.settings.locality_threshold_node < 0.0
            || self.settings.locality_threshold_rack < 0.0;
        never_waits || wait.allowed >= Some(locality)
    }

    fn decide(&self, ledger: &Ledger, candidate: &Candidate) -> Result<Action, Refusal> {
        match !candidate.fits_node && self.may_reserve(ledger, candidate) {
            true => Ok(Action::Reserve),
            false => candidate.grant_if_it_fits(),
        }
    }

    /// The first ask that could go on the node decides for its application.
    fn after_refusal(&self, refusal: &Refusal, _: bool) -> NextTaker {
        match refusal {
            Refusal::NodeRoom { .. } | Refusal::Blacklisted => NextTaker::App,
            _ => NextTaker::Ask,
        }
    }

    fn offers_again(&self, tally: &Tally) -> bool {
        let has_room = match self.settings.dynamic_max_assign {
            true => tally.granted.fits_in(tally.free_before.map(|free| free / 2)),
            false => self.settings.max_assign.is_none_or(|most| tally.containers < most),
        };
        self.settings.assign_multiple && has_room
    }

    fn rechecks_reservations(&self) -> bool {
        true
    }

    /// The `fair` policy shares out memory only, so other types are held to the maximum alone.
    fn early_room(&self, ledger: &Ledger, leaf: QueueKey, partition: PartitionKey) -> Resource {
        let mut room = ledger.partitions[partition].total;
        for queue in ledger.path_to_root(leaf) {
            let account = &ledger.queues[queue].accounts[partition];
            let (share, used) = (&account.share, &account.usage.used);
            let limit = |i: usize| {
                if i == 0 || share.guarantee[i] > 0 { share.guarantee[i] } else { i64::MAX }
            };
            ledger.calculator.lower(&mut room, |i| limit(i).min(share.maximum[i]) - used[i]);
        }
        room
    }

    /// Another application may come to the queue, or bring a queue of its own. The half is of each
    /// type, in the proportion that the steady share of memory has.
    fn is_plainly_due(
        &self,
        ledger: &Ledger,
        app: &App,
        partition: PartitionKey,
        size: &Resource,
    ) -> bool {
        let (share, total) = (
            &ledger.queues[app.queue].accounts[partition].share,
            &ledger.partitions[partition].total,
        );
        let used = &app.accounts[partition].usage.used;
        (0..self.types).all(|i| {
            let due = if share.guarantee[i] > 0 {
                share.guarantee[i] as f64
            } else {
                total[i] as f64 * f64::from(share.absolute_capacity)
            };
            size[i] == 0 || (2 * (used[i] + size[i])) as f64 <= due
        })
    }

    fn headroom(&self, ledger: &Ledger, app: &App, partition: PartitionKey) -> Resource {
        let (rules, account) =
            (&self.rules[app.queue], &ledger.queues[app.queue].accounts[partition]);
        let used = account.usage.used;
        let free = (ledger.unused(partition) - blacklisted_room(ledger, app, partition))
            .min_each(account.share.maximum - used);
        let unused_share = rules.fair_share[partition] - used;
        let vcores = if rules.policy == Ordering::Drf { unused_share.vcores() } else { i64::MAX };
        Resource::new(free.memory_mb().min(unused_share.memory_mb()), free.vcores().min(vcores))
            .max_each(Resource::ZERO)
    }
}

impl FairPolicy {
    /// Only an application below its share reserves, only for a large container, and only so many
    /// of the nodes.
    fn may_reserve(&self, ledger: &Ledger, candidate: &Candidate) -> bool {
        let (app, node) = (&ledger.apps[candidate.app], &ledger.nodes[candidate.node]);
        let (calculator, total) =
            (self.leaf_calculator(ledger, app.queue), &ledger.partitions[node.partition].total);
        let threshold = calculator
            .scale(&self.settings.increment, self.settings.reservation_threshold_increments.into());
        if calculator.compare(total, &candidate.size, &threshold).is_lt() {
            return false;
        }
        let largest_share = |amount| calculator.dominant(total, amount).1;
        let weights = self.leaf_weights(ledger, app.queue);
        let share = self.app_share(ledger, candidate.app, node.partition, weights);
        if largest_share(&app.accounts[node.partition].usage.used) >= largest_share(&share) {
            return false;
        }
        let held = app.reservations.values().flat_map(|held| &held.nodes);
        let (held, nodes) = match candidate.locality {
            Locality::NodeLocal => return true,
            Locality::RackLocal => (
                held.filter(|&&held| ledger.nodes[held].rack == node.rack).count(),
                ledger.nodes_at(&node.rack).len(),
            ),
            Locality::OffSwitch => (
                app.reservations.values().map(|held| held.nodes.len()).sum(),
                ledger.node_count as usize,
            ),
        };
        (held as f32) < (nodes as f32 * self.settings.reservable_nodes).ceil()
    }

    /// Its part of the leaf's fair share, by weight; under FIFO, all of it for the earliest.
    /// `weights` is the leaf's [sum](Self::leaf_weights).
    pub(super) fn app_share(
        &self,
        ledger: &Ledger,
        app: AppKey,
        partition: PartitionKey,
        weights: f64,
    ) -> Resource {
        let key = ledger.apps[app].queue;
        let (leaf, share) = (&ledger.queues[key], &self.rules[key].fair_share[partition]);
        let (calculator, apps) =
            (self.leaf_calculator(ledger, key), i64::from(leaf.runnable_attempts.max(1)));
        match self.rules[key].policy {
            Ordering::Fifo if leaf.active.first().is_some_and(|&(_, first)| first == app) => *share,
            Ordering::Fifo => Resource::ZERO,
            _ if self.settings.size_based_weight => {
                let part = (self.app_weight(&ledger.apps[app]) / weights).min(1.0);
                calculator.each(|i| (share[i] as f64 * part).round() as i64)
            }
            _ => calculator.each(|i| (share[i] + apps - 1) / apps),
        }
    }

    /// The weights of a leaf's applications together.
    pub(super) fn leaf_weights(&self, ledger: &Ledger, leaf: QueueKey) -> f64 {
        let active = &ledger.queues[leaf].active;
        match self.settings.size_based_weight {
            true => active.iter().map(|&(_, app)| self.app_weight(&ledger.apps[app])).sum(),
            false => active.len() as f64,
        }
    }

    /// What a leaf's policy counts.
    pub(super) fn leaf_calculator(&self, ledger: &Ledger, leaf: QueueKey) -> Calculator {
        if self.rules[leaf].policy == Ordering::Drf {
            ledger.calculator
        } else {
            Calculator::Default
        }
    }
}

/// The free room of the nodes that an application does not want.
fn blacklisted_room(ledger: &Ledger, app: &App, partition: PartitionKey) -> Resource {
    if app.blacklist.is_empty() || app.blacklist.len() > MOST_BLACKLISTED {
        return Resource::ZERO;
    }
    let mut nodes: Vec<_> = app.blacklist.iter().flat_map(|place| ledger.nodes_at(place)).collect();
    nodes.sort_unstable();
    nodes.dedup();
    let nodes = nodes.into_iter().map(|&node| &ledger.nodes[node]);
    nodes.filter(|node| node.partition == partition).map(|node| node.total - node.used).sum()
}

impl FairPolicy {
    /// What a leaf's AMs may hold, if it has a `maxAMShare`.
    pub(super) fn am_limit(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
    ) -> Option<Resource> {
        let rules = &self.rules[leaf];
        let (fraction, share) = (rules.settings.max_am_share?, &rules.fair_share[partition]);
        let maximum = ledger.queues[leaf].accounts[partition].share.maximum;
        let reach = ledger.unused(partition).min_each(maximum);
        Some(ledger.calculator.each(|i| {
            let base = if share[i] != 0 && i <= VCORES { share[i] } else { reach[i] };
            (base as f64 * f64::from(fraction)).ceil() as i64
        }))
    }
}
