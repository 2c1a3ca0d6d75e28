//! Opportunistic containers. They count against no node, user or queue: a NodeManager queues them
//! until it has room, and kills them when a guaranteed one needs it.
//!
//! Their asks are in a table of their own, and are served in their AM's `allocate`, by the
//! [load](load) that the nodes report.

mod load;
mod spread;

use std::collections::BTreeMap;

use ryarn_conf::Resource;

use self::load::Loads;
pub use self::load::NodeQueue;
use crate::asks::{AskTable, Row};
use crate::{
    App, AppKey, Calculator, Holdup, Ledger, NodeKey, Purpose, Refusal, ResourceRequest, Scheduler,
    WaitingAsk,
};

/// No queue bounds them, and an AM need not start what it is given.
const MOST_PER_APP: u64 = 100_000;
const MOST_IN_CLUSTER: u64 = 1_000_000;

/// What the ledger keeps of opportunistic containers, beyond each application's part.
#[derive(Debug, Default)]
pub(crate) struct Opportunistic {
    loads: Loads,
    counts: OpportunisticCounts,
}

/// An application's part.
#[derive(Debug, Default)]
pub(crate) struct OpportunisticAccount {
    pub asks: AskTable,
    held: Held,
}

/// How many opportunistic containers there have been. A demotion is an arrival, and a promotion a
/// departure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpportunisticCounts {
    pub arrivals: u64,
    pub departures: u64,
    /// The grants, in the order of [`Locality`](crate::Locality).
    pub by_locality: [u64; 3],
}

/// The opportunistic containers of one application or node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Held {
    containers: u64,
    size: Resource,
}

impl OpportunisticCounts {
    /// How many there are now.
    pub fn live(&self) -> u64 {
        self.arrivals - self.departures
    }
}

impl Held {
    fn add(&mut self, size: &Resource, containers: i64) {
        self.containers = self.containers.wrapping_add_signed(containers);
        self.size += *size;
    }
}

impl Scheduler {
    /// Whether opportunistic containers are enabled.
    #[inline]
    pub fn grants_opportunistic(&self) -> bool {
        self.config.opportunistic.is_some()
    }

    /// The size of the container that an opportunistic ask gets. Its node queues it by every type,
    /// whatever the policy counts.
    pub fn normalize_opportunistic(&self, size: &Resource, maximum: &Resource) -> Resource {
        let minimum = &self.ledger.minimum_allocation;
        let calculator = Calculator::Dominant { types: ryarn_conf::MAX_RESOURCE_TYPES };
        calculator.normalize(size, minimum, minimum, maximum)
    }

    /// Replaces rows, and grants what the nodes' queues have room for.
    #[cold]
    pub(crate) fn allocate_opportunistic(&mut self, app: AppKey, asks: &[ResourceRequest]) {
        let table = &mut self.ledger.apps[app].opportunistic.get_or_insert_default().asks;
        let row = |ask: &ResourceRequest| Row {
            size: ask.size,
            count: ask.count,
            relax_locality: ask.relax_locality,
        };
        for ask in asks {
            ask.place.as_ref().inspect(|place| table.set_place(ask.key, place, row(ask)));
        }
        for ask in asks.iter().filter(|ask| ask.place.is_none()) {
            table.set_any(ask.key, row(ask), ask.partition, self.now.steady_ms);
        }
        if let Some(settings) = self.config.opportunistic.filter(|_| self.is_granting()) {
            self.spread_asks(app, &settings);
        }
    }

    /// How many more an application may have, and the limit that says so.
    fn opportunistic_allowance(&self, app: AppKey) -> (u64, Refusal) {
        let own = self.ledger.apps[app].opportunistic_containers();
        let all = self.ledger.opportunistic.counts.live();
        let left = |most: u64, held, is_own| {
            (most.saturating_sub(held), Refusal::OpportunisticLimit { limit: most, is_own })
        };
        let limits = (left(MOST_PER_APP, own, true), left(MOST_IN_CLUSTER, all, false));
        std::cmp::min_by_key(limits.0, limits.1, |(left, _)| *left)
    }

    /// What holds back each of an application's opportunistic asks.
    pub(crate) fn opportunistic_holdups(&self, key: AppKey) -> impl Iterator<Item = Holdup> {
        let app = &self.ledger.apps[key];
        let asks = app.opportunistic.iter().flat_map(|account| account.asks.open());
        asks.map(move |(&ask_key, ask)| {
            let cause = match self.opportunistic_allowance(key) {
                (0, limit) => limit,
                _ => self.spread_trouble(key, ask),
            };
            let setting = (cause == Refusal::NodeQueuesFull)
                .then(|| "yarn.nodemanager.opportunistic-containers-max-queue-length".into());
            let waiting = WaitingAsk {
                key: ask_key,
                purpose: Purpose::Opportunistic,
                is_am: false,
                count: ask.any.count,
                size: ask.any.size,
                label: self.ledger.partitions[ask.partition].label.clone(),
                held_nodes: 0,
                oldest_hold: None,
                victims: 0,
                constraint: None,
            };
            Holdup { ask: Some(waiting), cause, setting }
        })
    }
}

impl App {
    /// Whether it asks for opportunistic containers.
    #[inline]
    pub fn wants_opportunistic(&self) -> bool {
        self.opportunistic.as_ref().is_some_and(|account| !account.asks.is_met())
    }

    pub(crate) fn opportunistic_containers(&self) -> u64 {
        self.opportunistic.as_ref().map_or(0, |account| account.held.containers)
    }

    pub(crate) fn opportunistic_size(&self) -> Resource {
        self.opportunistic.as_ref().map_or(Resource::ZERO, |account| account.held.size)
    }
}

impl Ledger {
    /// How many opportunistic containers there have been.
    pub fn opportunistic_counts(&self) -> OpportunisticCounts {
        self.opportunistic.counts
    }

    /// How many of a usable node's containers are guaranteed.
    pub fn guaranteed_on(&self, node: NodeKey) -> usize {
        self.nodes[node].containers.len()
            - self.opportunistic.loads.held_on(node).containers as usize
    }

    /// Follows the arrival (`containers` 1), the resizing (0) or the departure (-1) of one.
    pub(crate) fn count_opportunistic(
        &mut self,
        app: AppKey,
        node: NodeKey,
        size: &Resource,
        containers: i64,
    ) {
        self.apps[app].opportunistic.get_or_insert_default().held.add(size, containers);
        self.opportunistic.loads.of(node).held.add(size, containers);
        let counts = &mut self.opportunistic.counts;
        counts.arrivals += u64::from(containers > 0);
        counts.departures += u64::from(containers < 0);
    }

    /// Recounts the opportunistic containers of applications, nodes and the cluster.
    pub(crate) fn audit_opportunistic(&self) -> Result<(), String> {
        let (mut apps, mut nodes) = (BTreeMap::<_, Held>::new(), BTreeMap::<_, Held>::new());
        for (_, container) in self.containers.iter().filter(|(_, it)| it.is_opportunistic()) {
            apps.entry(container.app).or_default().add(&container.size, 1);
            nodes.entry(container.node).or_default().add(&container.size, 1);
        }
        let Opportunistic { loads, counts } = &self.opportunistic;
        let app_agrees = |(key, app): (AppKey, &App)| {
            app.opportunistic.as_ref().map(|account| account.held).unwrap_or_default()
                == apps.get(&key).copied().unwrap_or_default()
        };
        let node_agrees =
            |(key, _)| loads.held_on(key) == nodes.get(&key).copied().unwrap_or_default();
        let is_sound = self.apps.iter().all(app_agrees)
            && self.nodes.iter().all(node_agrees)
            && loads.nodes().all(|node| self.nodes.get(node).is_some())
            && counts.live() == apps.values().map(|held| held.containers).sum::<u64>();
        is_sound.then_some(()).ok_or("the opportunistic containers do not add up".into())
    }
}
