//! Why an application waits, by the checks that an offer makes.

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_conf::Resource;

use crate::asks::{Ask, Demand};
use crate::constraints::{BatchedRequest, Constraint, Wishes};
use crate::fit::Fit;
use crate::{App, AppKey, AskKey, Ledger, NodeKey, PartitionKey, QueueKey, Refusal, Scheduler};

/// The most asks of one application that are explained.
const MOST_ASKS: usize = 5;
/// The most nodes that are tried for one ask. A listing explains many applications in one turn.
const MOST_NODES: usize = 64;

/// What holds an application or one of its asks back.
#[derive(Clone, Debug, PartialEq)]
pub struct Holdup {
    /// `None` if it is the whole application.
    pub ask: Option<WaitingAsk>,
    pub cause: Refusal,
    /// The setting that would change it.
    pub setting: Option<String>,
}

/// What an ask is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Containers,
    Opportunistic,
    Increase(crate::ContainerId),
    Promotion(crate::ContainerId),
}

/// An ask that is not met.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitingAsk {
    pub key: AskKey,
    pub purpose: Purpose,
    pub is_am: bool,
    pub count: u32,
    pub size: Resource,
    pub label: Arc<str>,
    /// The nodes that are held for it.
    pub held_nodes: usize,
    /// The one that has been so the longest, and since when in wall time.
    pub oldest_hold: Option<(NodeKey, u64)>,
    /// The containers that are being preempted for it.
    pub victims: usize,
    /// The part of its constraint that the nodes with room do not meet.
    pub constraint: Option<Constraint>,
}

impl Scheduler {
    /// What holds an application back: one cause for all of it, or one for each of its first asks.
    /// The shares must be [settled](Self::settled).
    pub fn explain(&self, key: AppKey) -> Vec<Holdup> {
        let Some(app) = self.ledger.apps.get(key).filter(|app| app.attempt.is_some()) else {
            return Vec::new();
        };
        let holdup = |ask, cause| Holdup {
            ask,
            setting: self.policy.setting_behind(&self.ledger, app, &cause),
            cause,
        };
        let start = match (app.is_runnable(), app.is_active()) {
            (false, _) => self.check_run_limits(key),
            (true, false) => {
                self.policy.check_activation(&self.ledger, key).and(Err(Refusal::AwaitsActivation))
            }
            (true, true) => Ok(()),
        };

        let promised = |ask: &Ask| self.promise_holdup(key, &ask.any.size);
        let first = app.asks.open().next().filter(|(_, ask)| promised(ask).is_none());
        if let Some(cause) = first.and(start.err()) {
            return vec![holdup(None, cause)];
        }
        let explain = |(&ask_key, ask): (&AskKey, &Ask)| {
            let claims = || {
                let claims = app.claims.iter().map(|id| &self.ledger.claims[id]);
                claims.filter(|claim| claim.request.key == ask_key)
            };
            let reserved = app.reserved_nodes(ask_key);
            let reserved = reserved
                .filter_map(|node| Some((node, self.ledger.reservation_on(node)?.since_ms)));
            let holds: BTreeMap<_, _> =
                claims().rev().map(|claim| (claim.node, claim.since_ms)).chain(reserved).collect();
            let waiting = WaitingAsk {
                key: self.ledger.key_for_am(ask_key),
                purpose: self.ledger.purpose_of(ask_key),
                is_am: app.awaits_am(),
                count: ask.any.count,
                size: ask.any.size,
                label: Arc::clone(&self.ledger.partitions[ask.partition].label),
                held_nodes: holds.len(),
                oldest_hold: holds.into_iter().min_by_key(|&(_, since_ms)| since_ms),
                victims: claims().flat_map(|claim| claim.live_victims(&self.ledger)).count(),
                constraint: ask.wishes.as_ref().map(|it| self.unmet_clause(it, &ask.demand())),
            };
            let limit = promised(ask).or_else(|| self.find_limit(app, ask).err());
            let limit = self.blame_gang(key, ask, limit);
            let cause = match ask_key.grown() {
                Some(container) => self.growth_holdup(container, ask, limit),
                None => limit.unwrap_or_else(|| self.node_trouble(app, ask_key, ask)),
            };
            holdup(Some(waiting), cause)
        };
        let opportunistic = self.opportunistic_holdups(key).take(MOST_ASKS);
        let batched = self.ledger.batch_of(key).iter().map(|request| {
            let cause = request.refusal.clone().unwrap_or(Refusal::AwaitsTurn);
            holdup(Some(self.waiting_in_batch(request)), cause)
        });
        app.asks.open().map(explain).chain(batched).take(MOST_ASKS).chain(opportunistic).collect()
    }

    fn waiting_in_batch(&self, request: &BatchedRequest) -> WaitingAsk {
        let row = &request.row;
        WaitingAsk {
            key: row.key,
            purpose: Purpose::Containers,
            is_am: false,
            count: row.count,
            size: row.size,
            label: Arc::clone(&self.ledger.partitions[row.partition].label),
            held_nodes: 0,
            oldest_hold: None,
            victims: 0,
            constraint: Some(self.unmet_clause(&request.wishes, &request.demand())),
        }
    }

    fn unmet_clause(&self, wishes: &Wishes, demand: &Demand) -> Constraint {
        let ledger = &self.ledger;
        let idle = ledger.partitions[demand.partition].idle.least_used().take(MOST_NODES);
        let roomy = idle
            .map(|node| &ledger.nodes[node])
            .filter(|node| ledger.calculator.fits(&demand.size, &node.free));
        ledger.obstacle(wishes, &Vec::from_iter(roomy)).clone()
    }

    /// How much more a queue may take, worked out from the root down.
    pub(crate) fn room_of(
        &self,
        queue: QueueKey,
        partition: PartitionKey,
    ) -> Result<Resource, Refusal> {
        let parent_room = match self.ledger.queues[queue].parent {
            Some(parent) => self.room_of(parent, partition)?,
            None => Resource::ZERO,
        };
        self.policy.queue_room(&self.ledger, queue, partition, &parent_room)
    }

    /// The limits that hold on every node. What can never be comes before what cannot be now.
    fn find_limit(&self, app: &App, ask: &Ask) -> Result<(), Refusal> {
        let (ledger, partition, size) = (&self.ledger, ask.partition, ask.any.size);
        let (nodes, calculator) = (&ledger.partitions[partition], ledger.calculator);
        if nodes.node_count == 0 {
            return Err(Refusal::NoNodes);
        }
        if !calculator.fits(&size, &nodes.largest_node()) {
            return Err(Refusal::AboveEveryNode { largest: nodes.largest_node() });
        }
        let accounts = || {
            ledger
                .path_to_root(app.queue)
                .map(|queue| (queue, &ledger.queues[queue].accounts[partition]))
        };
        if let Some((queue, account)) =
            accounts().find(|(_, account)| !calculator.fits(&size, &account.share.maximum))
        {
            return Err(Refusal::AboveQueueMaximum { queue, maximum: account.share.maximum });
        }
        self.check_am_turn(app)?;
        // A maximum that is the whole partition is no limit of the queue's own.
        let is_own = |maximum: &Resource| !calculator.fits(&nodes.total, maximum);
        for (queue, account) in accounts().filter(|(_, account)| is_own(&account.share.maximum)) {
            let (used, maximum) = (account.usage.used, account.share.maximum);
            if !calculator.fits(&(used + size), &maximum) {
                return Err(Refusal::QueueMaximum { queue, used, maximum });
            }
        }
        self.policy.check_user(ledger, app.user, partition, false)?;
        let room = self.room_of(app.queue, partition).unwrap_or_default();
        if !calculator.fits(&size, &room) || !calculator.fits(&size, &ledger.unused(partition)) {
            let account = &ledger.queues[app.queue].accounts[partition];
            return Err(Refusal::ClusterFull {
                used: account.usage.used,
                share: account.share.guarantee,
            });
        }
        Ok(())
    }

    /// The mildest trouble that the likeliest nodes have with an ask that no limit holds back.
    fn node_trouble(&self, app: &App, key: AskKey, ask: &Ask) -> Refusal {
        let (ledger, size) = (&self.ledger, ask.any.size);
        let trouble = |node: NodeKey| {
            let node = &ledger.nodes[node];
            let checked =
                Fit::new(self, node, app).check(key, ask, ask.wait, &node.total.max_each(size));
            let has_room = ledger.calculator.fits(&size, &node.free) && !node.is_held();
            match checked {
                Ok(_) if has_room => (0, Refusal::AwaitsTurn),
                Err(wait @ Refusal::LocalityWait { .. }) if has_room => (1, wait),
                Err(Refusal::GroupRoom) if has_room => (1, Refusal::GroupRoom),
                Err(Refusal::Constraint) if has_room => (2, Refusal::Constraint),
                Err(Refusal::Blacklisted) if has_room => (4, Refusal::Blacklisted),
                Err(Refusal::StrictLocality) => (5, Refusal::StrictLocality),
                Err(Refusal::Blacklisted | Refusal::OtherPartition) => {
                    (6, Refusal::NodeRoom { size })
                }
                _ => (3, Refusal::NodeRoom { size }),
            }
        };
        let mildest =
            likeliest_nodes(ledger, ask).map(trouble).min_by_key(|(severity, _)| *severity);
        mildest.map_or(Refusal::NodeRoom { size }, |(_, cause)| cause)
    }
}

/// The nodes that an ask names, unless it names very many, and the least used ones.
fn likeliest_nodes<'a>(ledger: &'a Ledger, ask: &'a Ask) -> impl Iterator<Item = NodeKey> + 'a {
    let places = ask.places.keys().filter(|_| ask.places.len() <= MOST_NODES);
    let named =
        places.flat_map(|place| ledger.nodes_at(place).iter().take(MOST_NODES / 8)).copied();
    named.chain(ledger.partitions[ask.partition].idle.least_used().take(MOST_NODES))
}
