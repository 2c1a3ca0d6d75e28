//! Finding a node for every member of a gang, before any is granted.
//!
//! The choosiest and largest go first, each to the emptiest node that takes it. That is exact for
//! members that are alike, and may miss a tight fit of mixed ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ryarn_conf::{MAX_AMOUNT, Resource};

use super::Shortage;
use super::request::Need;
use crate::asks::Ask;
use crate::constraints::{Place, TagCounts};
use crate::fit::Fit;
use crate::offer::Placement;
use crate::policy::Action;
use crate::{AppKey, AskKey, Locality, NodeKey, Scheduler, Scope, Wishes};

/// How many nodes or racks are tried for members that want to be together.
const MOST_STARTS: usize = 8;
/// How long a chain of asks may be in which each wants to be near the next.
const MOST_PASSES: usize = 8;
/// After looking at so many sites, a plan passes over the places that asks merely prefer.
const MOST_LOOKS: usize = 500_000;

/// A node, and the room on it that a plan may use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub node: NodeKey,
    /// What can be granted now.
    pub free: Resource,
    /// What it will have when the containers that end by themselves have done so.
    pub eventual: Resource,
}

/// Where the members go.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Those whose room is free, in an order in which their constraints hold.
    pub ready: Vec<Placement>,
    pub later: Vec<Placement>,
}

/// Which room of a site a pass looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Free,
    Eventual,
}

/// An ask, less the members that have been planned.
#[derive(Clone)]
struct Rest {
    key: AskKey,
    /// Its rows are used up as grants will use them up. It has no wishes, since a [`Fit`] would
    /// test those without the planned members.
    ask: Ask,
    wishes: Option<Arc<Wishes>>,
    wanted: u32,
}

struct Packer<'a> {
    scheduler: &'a Scheduler,
    app: AppKey,
    rooms: &'a [Room],
    sites: Vec<Site>,
    /// For each [`Room`], the site at which the last ask ended. Some AMs have an ask for each
    /// container, and the sites before would refuse its like again.
    resume_at: [usize; 2],
    /// The sites of each host and rack, in order. It is made when an ask first names one.
    sites_at: FxHashMap<&'a str, Vec<usize>>,
    looks: usize,
    planned_tags: TagCounts,
    plan: Plan,
}

impl Scheduler {
    /// Places all that a gang lacks, each ask in a pass over each of `rooms`.
    pub(super) fn pack(
        &self,
        app: AppKey,
        need: &Need,
        sites: &[Site],
        rooms: &[Room],
    ) -> Result<Plan, Shortage> {
        let rests = self.rests_of(app, need);
        let try_on = |sites| {
            let (resume_at, sites_at, looks, planned_tags, plan) = Default::default();
            let packer = Packer {
                scheduler: self,
                app,
                rooms,
                sites,
                resume_at,
                sites_at,
                looks,
                planned_tags,
                plan,
            };
            packer.place_all(rests.clone())
        };
        try_on(sites.to_vec()).or_else(|shortage| {
            // The first of those that want to be together decides for them all.
            let bonds = rests.iter().filter_map(|it| self.ledger.unstarted(it.wishes.as_ref()?));
            let Some(scope) = bonds.map(|(scope, _)| scope).max() else { return Err(shortage) };
            let place = |site: &Site| Place::of(&self.ledger.nodes[site.node], scope);
            let starting_at = |start: Place| {
                let (first, others): (Vec<_>, Vec<_>) =
                    sites.iter().partition(|it| place(it) == start);
                try_on([first, others].concat()).ok()
            };
            self.largest_places(sites, scope).into_iter().find_map(starting_at).ok_or(shortage)
        })
    }

    /// How local a member would be on a node, and its size. A gang waits for no better place.
    pub(super) fn fit_member(
        &self,
        app: AppKey,
        key: AskKey,
        ask: &Ask,
        node: NodeKey,
    ) -> Option<(Locality, Resource)> {
        let (node, app) = (&self.ledger.nodes[node], &self.ledger.apps[app]);
        let fit = Fit { settles: Some(true), ..Fit::new(self, node, app) };
        fit.check(key, ask, ask.wait, &Resource::ZERO.map(|_| MAX_AMOUNT)).ok()
    }

    fn rests_of(&self, app: AppKey, need: &Need) -> Vec<Rest> {
        let rest = |&(key, wanted): &(AskKey, u32)| {
            let mut ask = self.ledger.apps[app].asks.get(key)?.clone();
            Some(Rest { key, wishes: ask.wishes.take(), ask, wanted })
        };
        let mut rests: Vec<_> = need.asks.iter().filter_map(rest).collect();
        rests.sort_by_cached_key(|rest| {
            let total = &self.ledger.partitions[rest.ask.partition].total;
            let (_, share) = self.ledger.calculator.dominant(total, &rest.ask.any.size);
            (!rest.is_choosy(), Reverse(share.to_bits()))
        });
        rests
    }

    fn largest_places(&self, sites: &[Site], scope: Scope) -> Vec<Place> {
        let mut memory_mb = BTreeMap::<Place, i64>::new();
        for site in sites {
            let place = Place::of(&self.ledger.nodes[site.node], scope);
            *memory_mb.entry(place).or_default() += site.eventual.memory_mb();
        }
        let mut places: Vec<_> = memory_mb.into_iter().collect();
        places.sort_by_key(|&(_, memory_mb)| Reverse(memory_mb));
        places.into_iter().take(MOST_STARTS).map(|(place, _)| place).collect()
    }
}

impl Packer<'_> {
    fn place_all(mut self, mut rests: Vec<Rest>) -> Result<Plan, Shortage> {
        let wanted = |rests: &[Rest]| rests.iter().map(|rest| rest.wanted).sum::<u32>();
        let in_all = wanted(&rests);
        for _ in 0..MOST_PASSES {
            let before = wanted(&rests);
            for index in 0..rests.len() {
                if index == 0
                    || self.heeds_places(&rests[index])
                    || !rests[index].is_like(&rests[index - 1])
                {
                    self.resume_at = [0; 2];
                }
                self.place(&mut rests[index]);
            }
            rests.retain(|rest| rest.wanted > 0);
            // Only a constraint can come to hold by what has been planned since.
            if wanted(&rests) == before || rests.iter().any(|rest| rest.wishes.is_none()) {
                break;
            }
        }
        let Some(rest) = rests.first() else { return Ok(self.plan) };
        let has_blacklist = !self.scheduler.ledger.apps[self.app].blacklist.is_empty();
        Err(Shortage::Nodes {
            wanted: in_all,
            placed: in_all - wanted(&rests),
            left_over: rest.ask.any.size,
            is_choosy: has_blacklist || rest.is_choosy(),
        })
    }

    fn heeds_places(&self, rest: &Rest) -> bool {
        !rest.ask.places.is_empty() && (self.looks < MOST_LOOKS || !rest.ask.any.relax_locality)
    }

    fn place(&mut self, rest: &mut Rest) {
        let heeds_places = self.heeds_places(rest);
        let goes_anywhere =
            rest.ask.any.relax_locality || !self.scheduler.ledger.traits.heeds_strict_locality;
        for &room in self.rooms {
            if heeds_places {
                self.place_near(rest, room, Locality::NodeLocal);
                self.place_near(rest, room, Locality::RackLocal);
            }
            let mut index = self.resume_at[room as usize];
            while goes_anywhere && rest.wanted > 0 && index < self.sites.len() {
                match self.try_site(rest, index, room, Locality::OffSwitch) {
                    Some(()) => rest.wanted -= 1,
                    None => (index, self.looks) = (index + 1, self.looks + 1),
                }
            }
            self.resume_at[room as usize] = if heeds_places { 0 } else { index };
        }
    }

    /// Uses the hosts that an ask names, or those and its racks.
    fn place_near(&mut self, rest: &mut Rest, room: Room, farthest: Locality) {
        if rest.wanted == 0 {
            return;
        }
        let ledger = &self.scheduler.ledger;
        if self.sites_at.is_empty() {
            for (index, site) in self.sites.iter().enumerate() {
                let node = &ledger.nodes[site.node];
                for place in [&node.name, &node.rack] {
                    self.sites_at.entry(place).or_default().push(index);
                }
            }
        }
        let places = rest.ask.places.keys().map(|place| &**place);
        let places =
            places.filter(|&it| farthest == Locality::RackLocal || ledger.hosts.contains_key(it));
        let mut near: Vec<_> =
            places.flat_map(|it| self.sites_at.get(it)).flatten().copied().collect();
        near.sort_unstable();
        self.looks += near.len();
        for index in near {
            while rest.wanted > 0 && self.try_site(rest, index, room, farthest).is_some() {
                rest.wanted -= 1;
            }
        }
    }

    fn try_site(
        &mut self,
        rest: &mut Rest,
        index: usize,
        room: Room,
        farthest: Locality,
    ) -> Option<()> {
        let (ledger, site) = (&self.scheduler.ledger, &mut self.sites[index]);
        ledger.calculator.fits(&rest.ask.any.size, site.room(room)).then_some(())?;
        let (locality, size) =
            self.scheduler.fit_member(self.app, rest.key, &rest.ask, site.node)?;
        (locality <= farthest && ledger.calculator.fits(&size, site.room(room))).then_some(())?;
        let node = &ledger.nodes[site.node];
        if let Some(wishes) = &rest.wishes {
            ledger.admits(wishes, node, Some(&self.planned_tags)).then_some(())?;
            self.planned_tags.add(wishes, node, 1);
        }
        if locality != Locality::OffSwitch {
            rest.ask.lower(&node.rack);
        }
        if locality == Locality::NodeLocal {
            rest.ask.lower(&node.name);
        }
        let (key, action) = (rest.key, Action::Grant { instead_of: None });
        let member = Placement { app: self.app, node: site.node, key, locality, size, action };
        if ledger.calculator.fits(&size, &site.free) {
            site.free -= size;
            self.plan.ready.push(member);
        } else {
            self.plan.later.push(member);
        }
        site.eventual -= size;
        site.free = site.free.min_each(site.eventual);
        Some(())
    }
}

impl Rest {
    /// Whether it rules out some nodes.
    fn is_choosy(&self) -> bool {
        !self.ask.any.relax_locality || self.wishes.is_some()
    }

    fn is_like(&self, other: &Self) -> bool {
        let kind = |it: &Self| {
            let wishes = it.wishes.as_ref().map(Arc::as_ptr);
            (it.ask.any.size, it.ask.any.relax_locality, it.ask.partition, wishes)
        };
        kind(self) == kind(other)
    }
}

impl Site {
    fn room(&self, room: Room) -> &Resource {
        match room {
            Room::Free => &self.free,
            Room::Eventual => &self.eventual,
        }
    }
}
