//! Where the first container goes of requests that all want to be on one node or in one rack.
//!
//! It decides for the rest, so it takes a place with room for them all, or else one that is large
//! enough for them all. Finding those reads every node, so it is done once a second.

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::{MAX_AMOUNT, Resource};

use super::counts::Place;
use super::{Cardinality, Scope, Wishes};
use crate::asks::Demand;
use crate::{AppKey, Ledger, Node, Scheduler};

const SURVEY_INTERVAL_MS: u64 = 1000;
/// For each application. Its other groups start wherever they are offered room.
const MOST_GROUPS: usize = 16;
/// Of their constraints together, so that a survey costs about what one long constraint would.
const MOST_WEIGHT: usize = 256;

/// An application's groups that have not started.
#[derive(Debug)]
pub(super) struct Groups {
    app: AppKey,
    /// The best places, by the tag that holds the group together. No set is empty.
    places: BTreeMap<String, (Scope, BTreeSet<Place>)>,
}

/// What a group wants in all.
struct Need<'a> {
    /// Of its first request.
    wishes: &'a Wishes,
    scope: Scope,
    /// How many containers, and the largest.
    demand: Demand,
    sum: Resource,
}

impl Wishes {
    /// The bounds and the tag by which the request's containers keep together.
    pub(super) fn bond(&self) -> Option<(&Cardinality, &str)> {
        let affine = self.constraint.cardinalities().filter(|bounds| bounds.least > 0);
        let bonds = affine.filter_map(|bounds| {
            Some((bounds, bounds.tags.iter().find(|tag| self.feeds(bounds, tag))?.as_str()))
        });
        bonds.min_by_key(|(bounds, _)| bounds.scope)
    }

    /// How many of the request's containers its constraint lets onto one node.
    fn most_per_node(&self) -> u64 {
        let own = self.constraint.cardinalities().filter(|bounds| {
            bounds.scope == Scope::Node && bounds.tags.iter().any(|tag| self.feeds(bounds, tag))
        });
        u64::from(own.map(|bounds| bounds.most).min().unwrap_or(u32::MAX)) + 1
    }
}

impl Ledger {
    /// False only for a group's first container, on a node where a better start is to be had.
    pub(super) fn suits_group(&self, wishes: &Wishes, node: &Node) -> bool {
        let groups = self.constraints.groups.get(&wishes.application);
        let best = groups.and_then(|groups| groups.places.get(self.unstarted(wishes)?.1));
        best.is_none_or(|(scope, places)| places.contains(&Place::of(node, *scope)))
    }

    /// The request's bond, if no container bears its tag yet.
    pub(crate) fn unstarted<'a>(&self, wishes: &'a Wishes) -> Option<(Scope, &'a str)> {
        let (bounds, tag) = wishes.bond()?;
        let counts = &self.constraints.counts;
        let started = counts.count(&Place::Cluster, tag, &bounds.namespace, wishes.application);
        (started == 0).then_some((bounds.scope, tag))
    }
}

impl Scheduler {
    /// Follows the nodes' room, if that is due.
    #[inline]
    pub(crate) fn follow_groups(&mut self) {
        let constraints = &self.ledger.constraints;
        if !constraints.groups.is_empty() && self.now.steady_ms >= constraints.next_survey_ms {
            self.survey_all_groups();
        }
    }

    #[cold]
    fn survey_all_groups(&mut self) {
        self.ledger.constraints.next_survey_ms = self.now.steady_ms + SURVEY_INTERVAL_MS;
        for groups in std::mem::take(&mut self.ledger.constraints.groups).into_values() {
            self.survey_groups(groups.app);
        }
    }

    /// Finds the best places for an application's groups.
    pub(super) fn survey_groups(&mut self, key: AppKey) {
        let (ledger, app) = (&self.ledger, &self.ledger.apps[key]);
        let asked =
            app.asks.open().filter_map(|(_, ask)| Some((ask.wishes.as_deref()?, ask.demand())));
        let batched = ledger.batch_of(key).iter().map(|it| (&*it.wishes, it.demand()));
        let mut bonded =
            asked.chain(batched).filter(|(wishes, _)| wishes.bond().is_some()).peekable();
        let has_groups = bonded.peek().is_some();
        let (mut needs, mut weight) = (BTreeMap::<&str, Need<'_>>::new(), 0);
        for (wishes, demand) in bonded {
            if let Some((scope, tag)) = ledger.unstarted(wishes)
                && (needs.len() < MOST_GROUPS && weight < MOST_WEIGHT || needs.contains_key(tag))
            {
                weight += if needs.contains_key(tag) { 0 } else { wishes.constraint.weight() };
                let (none, sum) = (Demand { count: 0, ..demand }, Resource::ZERO);
                needs.entry(tag).or_insert(Need { wishes, scope, demand: none, sum }).add(&demand);
            }
        }
        let best = |(tag, need): (&str, Need<'_>)| {
            Some((tag.to_owned(), (need.scope, self.best_places(key, &need)?)))
        };
        let (id, places) = (app.id, needs.into_iter().filter_map(best).collect());
        match has_groups {
            true => self.ledger.constraints.groups.insert(id, Groups { app: key, places }),
            false => self.ledger.constraints.groups.remove(&id),
        };
    }

    /// `None` if no place could ever hold the whole group.
    fn best_places(&self, app: AppKey, need: &Need<'_>) -> Option<BTreeSet<Place>> {
        let (ledger, count) = (&self.ledger, u64::from(need.demand.count));
        let most_per_node = need.wishes.most_per_node().min(count);
        let takes = |room: &Resource| match need.scope {
            Scope::Node => count * u64::from(ledger.calculator.fits(&need.sum, room)),
            Scope::Rack => self.how_many(&need.demand.size, room, most_per_node),
        };
        // How many containers each place takes now, and how many when it is empty.
        let mut places = BTreeMap::<Place, [u64; 2]>::new();
        for (key, node) in ledger.nodes.iter() {
            if node.partition == need.demand.partition
                && self.is_live(key)
                && !(node.is_draining() || node.is_promised || ledger.apps[app].refuses(node))
                && ledger.admits(need.wishes, node, None)
            {
                let [now, ever] = places.entry(Place::of(node, need.scope)).or_default();
                *now += if node.is_held() { 0 } else { takes(&node.free) };
                *ever += takes(&node.total);
            }
        }
        let enough = |when: usize| -> BTreeSet<_> {
            places.iter().filter(|(_, it)| it[when] >= count).map(|(it, _)| it.clone()).collect()
        };
        (0..2).map(enough).find(|places| !places.is_empty())
    }

    /// How many containers of a size fit into `room`, up to `most`.
    fn how_many(&self, size: &Resource, room: &Resource, most: u64) -> u64 {
        let (mut fitting, mut too_many) = (0, most + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            match self.ledger.calculator.fits(&times(size, middle), room) {
                true => fitting = middle,
                false => too_many = middle,
            }
        }
        fitting
    }
}

impl Need<'_> {
    fn add(&mut self, more: &Demand) {
        self.demand.count = self.demand.count.saturating_add(more.count);
        self.demand.size = self.demand.size.max_each(more.size);
        self.sum = times(&(self.sum + times(&more.size, more.count.into())), 1);
    }
}

/// It stops above what any node has, since a request can be for any number of containers.
fn times(size: &Resource, count: u64) -> Resource {
    size.map(|amount| amount.saturating_mul(count as i64).min(MAX_AMOUNT + 1))
}
