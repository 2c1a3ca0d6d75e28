//! Choosing nodes for opportunistic asks: the hosts that they name, then their racks, then the
//! least loaded nodes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use ryarn_conf::{LoadComparator, OpportunisticSettings};

use super::load::LoadRank;
use crate::asks::Ask;
use crate::{
    AppKey, AskKey, Container, ContainerState, Decision, ExecutionType, Locality, Node, NodeKey,
    Refusal, Scheduler,
};

/// The most grants for one call, whatever the settings allow. The rest come with the next.
const MOST_GRANTS: u32 = 4096;
/// No further place or ask is tried once a call has looked at this many of them and their nodes.
const MOST_STEPS: usize = 100_000;
/// The most nodes that are tried to explain one ask.
const MOST_EXPLAINED: usize = 64;

/// One call's way through an application's asks.
struct Spread {
    app: AppKey,
    comparator: LoadComparator,
    grants_left: u64,
    steps: usize,
}

impl Spread {
    fn can_go_on(&self) -> bool {
        self.grants_left > 0 && self.steps < MOST_STEPS
    }
}

impl Scheduler {
    pub(super) fn spread_asks(&mut self, app: AppKey, settings: &OpportunisticSettings) {
        let most = settings.most_per_call.unwrap_or(MOST_GRANTS).min(MOST_GRANTS);
        let grants_left = self.opportunistic_allowance(app).0.min(most.into());
        let spread = &mut Spread { app, comparator: settings.comparator, grants_left, steps: 0 };
        let mut previous = None;
        while spread.can_go_on()
            && let Some(account) = &self.ledger.apps[app].opportunistic
            && let Some((key, ask)) = account.asks.next_after(previous)
        {
            previous = Some(key);
            let (places, goes_anywhere) = (self.open_places(ask), ask.any.relax_locality);
            spread.steps += 1 + ask.places.len();
            for (locality, place) in places {
                if spread.can_go_on() {
                    let nodes = self.ledger.nodes_at(&place).to_vec();
                    self.spread_over(spread, key, locality, Some(&place), &nodes);
                }
            }
            if goes_anywhere {
                let nodes = self.least_loaded_for(spread, key, settings.nodes_used);
                self.spread_over(spread, key, Locality::OffSwitch, None, &nodes);
            }
        }
    }

    /// The hosts that an ask names, and then the racks of which any host will do.
    fn open_places(&self, ask: &Ask) -> Vec<(Locality, Arc<str>)> {
        let open = ask.places.iter().filter_map(|(place, row)| {
            let is_host = self.ledger.hosts.contains_key(place);
            let locality = if is_host { Locality::NodeLocal } else { Locality::RackLocal };
            (is_host || row.relax_locality).then(|| (locality, Arc::clone(place)))
        });
        let mut places: Vec<_> = open.collect();
        places.sort_unstable();
        places
    }

    /// The first `most` nodes in the order of load that can take one of an ask's containers.
    fn least_loaded_for(
        &self,
        spread: &mut Spread,
        key: AskKey,
        most: Option<usize>,
    ) -> Vec<NodeKey> {
        let Some(ask) = self.opportunistic_ask(spread.app, key) else { return Vec::new() };
        let (app, comparator) = (spread.app, spread.comparator);
        let tried = self.by_load(ask).inspect(|_| spread.steps += 1);
        let open = tried.filter(|&node| self.rank_for(app, ask, node, comparator).is_some());
        open.take(most.unwrap_or(usize::MAX)).collect()
    }

    /// The nodes of an ask's partition, and then those that are lent to it.
    fn by_load(&self, ask: &Ask) -> impl Iterator<Item = NodeKey> {
        let (ledger, own) = (&self.ledger, ask.partition);
        let lenders = ledger.partitions.keys().filter(move |&other| ledger.lends(other, own));
        let partitions = [own].into_iter().chain(lenders);
        partitions.flat_map(|it| ledger.opportunistic.loads.least_loaded(it)).copied()
    }

    /// Grants what an ask wants at one place, each container on the least loaded of `nodes`.
    fn spread_over(
        &mut self,
        spread: &mut Spread,
        key: AskKey,
        locality: Locality,
        place: Option<&str>,
        nodes: &[NodeKey],
    ) {
        let (app, comparator) = (spread.app, spread.comparator);
        let entry = |scheduler: &Self, node| {
            let ask = scheduler.opportunistic_ask(app, key)?;
            if place.is_some_and(|place| !ask.places.contains_key(place)) {
                return None;
            }
            Some(Reverse((scheduler.rank_for(app, ask, node, comparator)?, node)))
        };
        spread.steps += nodes.len();
        let mut open: BinaryHeap<_> = nodes.iter().filter_map(|&node| entry(self, node)).collect();
        while spread.grants_left > 0
            && let Some(Reverse((_, node))) = open.pop()
        {
            // The ask may be met by now.
            if entry(self, node).is_some() {
                self.grant_opportunistic(spread, key, node, locality);
                open.extend(entry(self, node));
            }
        }
    }

    fn grant_opportunistic(
        &mut self,
        spread: &mut Spread,
        key: AskKey,
        at: NodeKey,
        locality: Locality,
    ) {
        let ledger = &mut self.ledger;
        let (app, node) = (&mut ledger.apps[spread.app], &ledger.nodes[at]);
        let asks = &mut app.opportunistic.get_or_insert_default().asks;
        let (met, origin, ..) = asks.satisfy(key, locality, [&node.name, &node.rack], |wait| wait);
        let attempt = app.attempt.as_mut().expect("only an attempt asks");
        attempt.granted += 1;
        let number = self.config.container_base + attempt.granted;
        let (id, is_first) =
            (app.id.attempt(attempt.number).container(number), attempt.granted == 1);
        let container = Container {
            id,
            app: spread.app,
            node: at,
            partition: node.partition,
            size: met.size,
            key,
            state: ContainerState::Allocated(origin),
            is_am: false,
            is_on_loan: origin.partition != node.partition,
            was_updated: false,
            version: 0,
            execution_type: ExecutionType::Opportunistic,
            created_ms: self.now.wall_ms,
            wishes: None,
        };
        let leaf = app.queue;
        ledger.count_apps(leaf, |counts| counts.running += u32::from(is_first));
        ledger.take_place(at, &met.size, spread.comparator);
        ledger.opportunistic.counts.by_locality[locality as usize] += 1;
        let container = ledger.add_container(container, None, self.now.steady_ms);
        spread.grants_left -= 1;
        self.decisions.push(Decision::Granted { app: spread.app, container, id, is_am: false });
    }

    fn opportunistic_ask(&self, app: AppKey, key: AskKey) -> Option<&Ask> {
        self.ledger.apps[app].opportunistic.as_ref()?.asks.get(key)
    }

    /// A node's load, if it can take one of an ask's containers now.
    fn rank_for(
        &self,
        app: AppKey,
        ask: &Ask,
        key: NodeKey,
        comparator: LoadComparator,
    ) -> Option<LoadRank> {
        let node = self.ledger.nodes.get(key)?;
        if !self.suits(ask, node) || self.ledger.apps[app].refuses(node) || !self.is_live(key) {
            return None;
        }
        self.ledger.load_rank(key, &ask.any.size, comparator)
    }

    fn suits(&self, ask: &Ask, node: &Node) -> bool {
        let ledger = &self.ledger;
        (node.partition == ask.partition || ledger.lends(node.partition, ask.partition))
            && !node.is_promised
            && !node.is_draining()
            && ledger.calculator.fits(&ask.any.size, &node.total)
    }

    /// Why no node has taken an ask's containers.
    pub(super) fn spread_trouble(&self, app: AppKey, ask: &Ask) -> Refusal {
        let (ledger, size) = (&self.ledger, &ask.any.size);
        let Some(settings) = &self.config.opportunistic else { return Refusal::NoNodes };
        let named = ask.places.iter().filter(|_| ask.places.len() <= MOST_EXPLAINED);
        let named =
            named.filter(|(place, row)| row.relax_locality || ledger.hosts.contains_key(*place));
        let named = named.flat_map(|(place, _)| ledger.nodes_at(place).iter().take(MOST_EXPLAINED));
        let others = self.by_load(ask).filter(|_| ask.any.relax_locality).take(MOST_EXPLAINED);
        let has_place = |&key: &NodeKey| {
            ledger.load_rank(key, size, settings.comparator).is_some()
                && self.suits(ask, &ledger.nodes[key])
        };
        let open = named.copied().chain(others).filter(has_place);
        let partition = &ledger.partitions[ask.partition];
        match open.map(|key| ledger.apps[app].refuses(&ledger.nodes[key])).min() {
            Some(false) => Refusal::AwaitsNextCall,
            Some(true) => Refusal::Blacklisted,
            None if partition.node_count == 0 => Refusal::NoNodes,
            None if !ledger.calculator.fits(size, &partition.largest_node()) => {
                Refusal::AboveEveryNode { largest: partition.largest_node() }
            }
            None if !ask.any.relax_locality => Refusal::StrictLocality,
            None => Refusal::NodeQueuesFull,
        }
    }
}
