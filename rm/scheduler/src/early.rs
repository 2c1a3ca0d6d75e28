//! Early offers: granting what is plainly the asker's without waiting for a heartbeat.

use ryarn_conf::Pace;

use crate::offer::{Offer, OfferKind};
use crate::{AppKey, NodeKey, PartitionKey, ResourceRequest, Scheduler};

/// The most early grants for one call, so that no call holds up the loop. The rest come with
/// heartbeats.
const MOST_GRANTS: usize = 4096;
/// The most asks that one call's offers of named hosts may go through.
const MOST_ASKS_TRIED: usize = 100_000;
/// How many of the least used nodes may refuse before the asks are left to heartbeats.
const MOST_REFUSALS: usize = 8;

/// How one early offer went.
#[derive(PartialEq, Eq)]
enum Outcome {
    Granted,
    /// Another node may do better.
    NotHere,
    /// No node would.
    NotNow,
}

impl Scheduler {
    /// Offers the hosts that `new_asks` name, and then the least used nodes, to `app`'s leaf. These
    /// offers start at the leaf, so the caller ranks the queues once, afterwards.
    #[inline]
    pub(crate) fn offer_early(&mut self, app: AppKey, new_asks: &[ResourceRequest]) {
        let asks_for_more = self.is_granting() && new_asks.iter().any(|ask| ask.count > 0);
        if self.config.pace == Pace::Heartbeat || !asks_for_more {
            return;
        }
        if !self.ledger.apps[app].is_seated {
            return self.offer_promised_nodes(app);
        }
        let end = self.decisions.len() + MOST_GRANTS;
        // A refusal may have gone through all the application's asks, so their number is bounded.
        let named = new_asks.iter().filter(|ask| ask.count > 0 && ask.place.is_some());
        let most = (MOST_ASKS_TRIED / self.ledger.apps[app].asks.keys().max(1)).max(1);
        for ask in named.take(most) {
            self.offer_named_host(app, ask, end);
        }
        for partition in self.ledger.partitions.keys() {
            self.offer_least_used(app, partition, end);
        }
    }

    /// Offers the nodes on which containers of `app` want more room, once for each.
    pub(crate) fn offer_nodes_early(&mut self, app: AppKey, nodes: &[NodeKey]) {
        if self.config.pace == Pace::Heartbeat || !self.is_granting() {
            return;
        }
        if !self.ledger.apps[app].is_seated {
            return self.offer_promised_nodes(app);
        }
        let most = (MOST_ASKS_TRIED / self.ledger.apps[app].asks.keys().max(1)).max(1);
        for &node in nodes.iter().take(most) {
            if self.is_live(node) && !self.ledger.nodes[node].is_held() {
                self.offer_node_early(app, node);
            }
        }
    }

    fn offer_named_host(&mut self, app: AppKey, ask: &ResourceRequest, end: usize) {
        let Some(host) = ask.place.as_deref() else {
            return;
        };
        for node in self.ledger.hosts.get(host).cloned().unwrap_or_default() {
            while self.decisions.len() < end
                && self.ledger.apps[app].asks.count(ask.key, Some(host)) > 0
                && self.is_live(node)
                && !self.ledger.nodes[node].is_held()
                && self.offer_node_early(app, node) == Outcome::Granted
            {}
        }
    }

    fn offer_least_used(&mut self, app: AppKey, partition: PartitionKey, end: usize) {
        let wanted = self.ledger.apps[app].accounts[partition].usage.pending_containers;
        self.ledger.prefetch_least_used(partition, wanted);
        let mut refusals = 0;
        while self.ledger.apps[app].accounts[partition].seat.is_some()
            && refusals < MOST_REFUSALS
            && self.decisions.len() < end
            && let Some(node) = self.ledger.partitions[partition].idle.nth(refusals)
        {
            if !self.is_live(node) {
                // Its next heartbeat files it again.
                self.ledger.partitions[partition].idle.set(node, None);
                continue;
            }
            match self.offer_node_early(app, node) {
                Outcome::Granted => {}
                Outcome::NotHere => refusals += 1,
                Outcome::NotNow => return,
            }
        }
    }

    #[inline]
    fn offer_node_early(&mut self, app: AppKey, node: NodeKey) -> Outcome {
        let (leaf, partition) = (self.ledger.apps[app].queue, self.ledger.nodes[node].partition);
        let room = self.policy.early_room(&self.ledger, leaf, partition);
        let mut offer = Offer::new(node, partition, OfferKind::Early);
        self.offer_to_leaf(&mut offer, leaf, &room);
        match &offer.placement {
            Some(placement) => {
                let advance = &mut self.ledger.nodes[node].advance;
                let before =
                    advance.filter(|&(app, _)| app == placement.app).map_or(0, |(_, count)| count);
                *advance = Some((placement.app, before + 1));
                self.commit(placement);
                self.reorder_in_leaf(placement.app);
                Outcome::Granted
            }
            None if offer.was_choosy || offer.smallest_wanted.is_some() => Outcome::NotHere,
            None => Outcome::NotNow,
        }
    }

    #[inline]
    pub(crate) fn is_live(&self, node: NodeKey) -> bool {
        self.now.steady_ms - self.ledger.nodes[node].last_heartbeat_ms <= self.config.stale_node_ms
    }
}
