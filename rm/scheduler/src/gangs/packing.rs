//! Finding a node for every member of a gang, before any is granted.
//!
//! The choosiest and largest go first, each to the emptiest node that takes it. That is exact for
//! members that are alike, and may miss a tight fit of mixed ones.

use std::cmp::Reverse;

use ryarn_conf::{MAX_AMOUNT, Resource};

use super::Shortage;
use super::request::Need;
use crate::asks::Ask;
use crate::fit::Fit;
use crate::offer::Placement;
use crate::policy::Action;
use crate::{App, AppKey, AskKey, Locality, NodeKey, Scheduler};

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
    /// Those whose room is free.
    pub ready: Vec<Placement>,
    pub later: Vec<Placement>,
}

/// Which room of a site a pass looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Free,
    Eventual,
}

struct Packer<'a> {
    scheduler: &'a Scheduler,
    app: AppKey,
    sites: Vec<Site>,
    /// For each [`Room`], a size and how many of the first sites are too full for it. Some AMs have
    /// an ask for each container.
    too_full: [(Resource, usize); 2],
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
        let table = &self.ledger.apps[app].asks;
        let mut asks: Vec<_> = need
            .asks
            .iter()
            .filter_map(|&(key, count)| Some((key, table.get(key)?, count)))
            .collect();
        asks.sort_by_cached_key(|(_, ask, _)| {
            let total = &self.ledger.partitions[ask.partition].total;
            let (_, share) = self.ledger.calculator.dominant(total, &ask.any.size);
            (ask.any.relax_locality, Reverse(share.to_bits()))
        });
        let mut packer = Packer {
            scheduler: self,
            app,
            sites: sites.to_vec(),
            too_full: Default::default(),
            plan: Plan::default(),
        };
        for (key, ask, wanted) in asks {
            let placed = packer.place(key, ask, wanted, rooms);
            if placed < wanted {
                let is_choosy = is_choosy(&self.ledger.apps[app], ask);
                return Err(Shortage::Nodes { size: ask.any.size, wanted, placed, is_choosy });
            }
        }
        Ok(packer.plan)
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
}

impl Packer<'_> {
    /// Gives how many have found a place.
    fn place(&mut self, key: AskKey, ask: &Ask, wanted: u32, rooms: &[Room]) -> u32 {
        use Locality::*;
        let steps: &[_] =
            if ask.places.is_empty() { &[OffSwitch] } else { &[NodeLocal, RackLocal, OffSwitch] };
        // Its rows are used up as grants will use them up.
        let (mut ask, mut placed) = (ask.clone(), 0);
        for &room in rooms {
            for &farthest in steps {
                let mut index = self.first_with_room(room, ask.any.size);
                while placed < wanted && index < self.sites.len() {
                    match self.try_site(key, &mut ask, index, room, farthest) {
                        Some(()) => placed += 1,
                        None => index += 1,
                    }
                }
            }
        }
        placed
    }

    fn first_with_room(&mut self, room: Room, size: Resource) -> usize {
        let (known, skipped) = &mut self.too_full[room as usize];
        if std::mem::replace(known, size) != size {
            *skipped = 0;
        }
        let calculator = self.scheduler.ledger.calculator;
        let is_full = |site: &&Site| !calculator.fits(&size, site.room(room));
        *skipped += self.sites[*skipped..].iter().take_while(is_full).count();
        *skipped
    }

    fn try_site(
        &mut self,
        key: AskKey,
        ask: &mut Ask,
        index: usize,
        room: Room,
        farthest: Locality,
    ) -> Option<()> {
        let (ledger, site) = (&self.scheduler.ledger, &mut self.sites[index]);
        ledger.calculator.fits(&ask.any.size, site.room(room)).then_some(())?;
        let (locality, size) = self.scheduler.fit_member(self.app, key, ask, site.node)?;
        (locality <= farthest && ledger.calculator.fits(&size, site.room(room))).then_some(())?;
        let node = &ledger.nodes[site.node];
        if locality != Locality::OffSwitch {
            ask.lower(&node.rack);
        }
        if locality == Locality::NodeLocal {
            ask.lower(&node.name);
        }
        let action = Action::Grant { instead_of: None };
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

impl Site {
    fn room(&self, room: Room) -> &Resource {
        match room {
            Room::Free => &self.free,
            Room::Eventual => &self.eventual,
        }
    }
}

/// Whether something other than room keeps an ask off nodes.
fn is_choosy(app: &App, ask: &Ask) -> bool {
    !app.blacklist.is_empty() || !ask.any.relax_locality
}
