//! Whether a gang fits now, and whether it will if room is held for it.
//!
//! Tasks end by themselves. An AM does not: it waits for containers, which it would not get while a
//! gang holds the room. So a gang has a turn only if it fits beside the AMs.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use ryarn_conf::Resource;

use super::Shortage;
use super::limits::Limit;
use super::packing::{Plan, Room, Site};
use super::request::Need;
use crate::{AppKey, Container, ContainerKey, Node, NodeKey, Scheduler};

/// What the last round made of a gang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// It fits beside the AMs, or has not been judged.
    Unknown,
    /// It waits for AMs that can end.
    Crowded,
    /// It will not start as things are, so its own AM will not end either.
    Stuck,
}

/// What holding room would do for a gang.
pub(super) enum Prospect {
    /// All of it would find a place. The sites are as they were before the plan.
    Fits(Plan, Vec<Site>),
    /// That takes the end of some AMs. This one, if any, is in the way and waits for a gang too.
    AfterAms {
        shortage: Shortage,
        deadlocked: Option<ContainerKey>,
    },
    Never(Shortage),
}

/// A gang's claim, as one round has worked it out.
pub(super) struct Bid {
    pub app: AppKey,
    pub need: Need,
    pub limits: Vec<Limit>,
}

/// Why a gang does not fit, with the limit that says so, if one does.
type Misfit<'a> = (Shortage, Option<&'a Limit>);

impl Scheduler {
    /// Whether the limits, and what other gangs hold of them, have room for all of a gang.
    pub(super) fn is_within_limits_now(&self, bid: &Bid) -> bool {
        let ledger = &self.ledger;
        bid.limits.iter().all(|limit| {
            let room = self.room_beside_turns(bid.app, limit.partition, limit.most);
            limit.admits(ledger, limit.used(ledger, bid.app))
                && ledger.calculator.fits(&limit.lacking, &room)
        })
    }

    /// A place for every member, on free room that nobody holds.
    pub(super) fn plan_at_once(&self, Bid { app, need, .. }: &Bid) -> Option<Plan> {
        let is_open = |key, node: &Node| !node.is_held() && self.is_live(key);
        let sites =
            self.sites(need, |key, node| is_open(key, node).then_some((node.free, node.free)));
        self.pack(*app, need, &sites, &[Room::Free]).ok()
    }

    /// `ams` are the containers of all AMs.
    pub(super) fn prospect(&self, bid: &Bid, ams: &[ContainerKey]) -> Prospect {
        let ledger = &self.ledger;
        let others = || {
            let live = ams.iter().filter_map(|&key| Some((key, ledger.containers.get(key)?)));
            live.filter(|(_, am)| am.is_am && am.app != bid.app)
        };
        let shortage = match self.plan_beside(bid, others().map(|(_, am)| am)) {
            Ok((plan, sites)) => return Prospect::Fits(plan, sites),
            Err((shortage, _)) => shortage,
        };
        if let Err((shortage, _)) = self.plan_beside(bid, std::iter::empty()) {
            return Prospect::Never(shortage);
        }
        let standing = |am: &Container| self.gangs.waits.get(&am.app).map(|wait| wait.standing);
        let waiting = |least| others().filter(move |(_, am)| standing(am) >= Some(least));
        let Err((_, limit)) = self.plan_beside(bid, waiting(Standing::Crowded).map(|(_, am)| am))
        else {
            return Prospect::AfterAms { shortage, deadlocked: None };
        };
        let is_in_the_way = |am: &Container| match limit {
            Some(limit) => {
                limit.partition == am.partition && limit.covers(ledger, &ledger.apps[am.app])
            }
            None => bid.need.partitions().any(|partition| partition == am.partition),
        };
        let in_the_way = |least| waiting(least).filter(|(_, am)| is_in_the_way(am));
        let youngest = |least| in_the_way(least).max_by_key(|(_, am)| am.id).map(|(key, _)| key);
        let deadlocked = youngest(Standing::Stuck).or_else(|| youngest(Standing::Crowded));
        Prospect::AfterAms { shortage, deadlocked }
    }

    /// A plan for the cluster with nothing on it but `staying`, and the gang's own containers.
    fn plan_beside<'a, 'b>(
        &'a self,
        Bid { app, need, limits }: &'b Bid,
        staying: impl Iterator<Item = &'a Container>,
    ) -> Result<(Plan, Vec<Site>), Misfit<'b>> {
        let ledger = &self.ledger;
        let own = ledger.containers_of(*app).filter(|it| !it.is_opportunistic());
        let staying: Vec<_> = staying.chain(own).collect();
        for limit in limits {
            let counts = |it: &&&Container| {
                it.partition == limit.partition && limit.covers(ledger, &ledger.apps[it.app])
            };
            let used = staying.iter().filter(counts).map(|it| it.size).sum();
            if !limit.admits(ledger, used) {
                return Err((self.shortage_of(*app, limit, used), Some(limit)));
            }
        }
        let mut taken = FxHashMap::<NodeKey, Resource>::default();
        staying.iter().for_each(|it| *taken.entry(it.node).or_default() += it.size);
        // Reservations give way to a gang. Claims and promises do not.
        let sites = self.sites(need, |key, node| {
            let eventual = node.total - taken.get(&key).copied().unwrap_or_default();
            let is_open = node.claims.is_empty() && self.is_live(key);
            let free = if is_open { node.free.min_each(eventual) } else { Resource::ZERO };
            (!node.is_promised && !node.is_draining()).then_some((free, eventual))
        });
        let pack = |rooms| self.pack(*app, need, &sites, rooms);
        let plan = pack(&[Room::Free, Room::Eventual]).or_else(|_| pack(&[Room::Eventual]));
        Ok((plan.map_err(|shortage| (shortage, None))?, sites))
    }

    /// The nodes of a gang's partitions that `room` gives a free and an eventual room for, those
    /// with the most free first.
    fn sites(
        &self,
        need: &Need,
        room: impl Fn(NodeKey, &Node) -> Option<(Resource, Resource)>,
    ) -> Vec<Site> {
        let ledger = &self.ledger;
        let mut sites = Vec::new();
        for (key, node) in ledger.nodes.iter() {
            if let Some(part) = need.parts.iter().find(|part| part.partition == node.partition)
                && let Some((free, eventual)) = room(key, node)
                && ledger.calculator.fits(&part.smallest, &eventual)
            {
                // In members of the smallest size, by the type that runs out first.
                let types = (0..ledger.calculator.types()).filter(|&i| part.smallest[i] > 0);
                let members = types.map(|i| free[i].saturating_mul(1024) / part.smallest[i]).min();
                sites.push((Reverse(members), Site { node: key, free, eventual }));
            }
        }
        sites.sort_by_key(|&(rank, _)| rank);
        sites.into_iter().map(|(_, site)| site).collect()
    }
}
