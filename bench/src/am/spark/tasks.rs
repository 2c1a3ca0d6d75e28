//! Matches tasks with offers by delay scheduling: a stage takes a worse level of locality only
//! when it has launched nothing at a better one for the length of the locality wait.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::backend::{ExecutorId, Offer, Running, SchedulerBackend};
use super::dag::StageId;
use crate::am::Locality::{self, Any, NoPreference, NodeLocal, ProcessLocal, RackLocal};
use crate::am::{NodeIndex, RackIndex, Topology};

const LEVELS: [Locality; 5] = [ProcessLocal, NodeLocal, NoPreference, RackLocal, Any];

pub(super) struct TaskScheduler {
    wait: Duration,
    topology: Arc<Topology>,
    sets: BTreeMap<StageId, TaskSet>,
}

/// Where a task's data is.
pub(super) struct Preference {
    pub executor: Option<ExecutorId>,
    pub nodes: Vec<NodeIndex>,
}

pub(super) struct Launch {
    pub task: Running,
    pub locality: Locality,
}

/// The tasks of one stage that wait for a slot.
struct TaskSet {
    /// Partitions, in each list that they belong to. No list is empty.
    lists: HashMap<List, BTreeSet<u32>>,
    memberships: HashMap<u32, Vec<List>>,
    /// The worst level allowed, and since when.
    level: Locality,
    since: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum List {
    Executor(ExecutorId),
    Node(NodeIndex),
    Indifferent,
    Rack(RackIndex),
    All,
}

impl TaskScheduler {
    pub fn new(wait: Duration, topology: Arc<Topology>) -> Self {
        Self { wait, topology, sets: BTreeMap::new() }
    }

    /// Takes a stage, with a preference for each of its partitions.
    pub fn submit(&mut self, now: Duration, stage: StageId, preferences: Vec<Preference>) {
        let mut set = TaskSet {
            lists: HashMap::new(),
            memberships: HashMap::new(),
            level: ProcessLocal,
            since: now,
        };
        for (partition, preference) in (0..).zip(preferences) {
            set.add(partition, preference, &self.topology);
        }
        self.sets.insert(stage, set);
    }

    /// Takes back a task whose executor was lost.
    pub fn retry(&mut self, task: Running, preference: Preference) {
        let set = self.sets.get_mut(&task.stage);
        let set = set.expect("a stage with a running task has not ended");
        set.add(task.partition, preference, &self.topology);
    }

    pub fn remove(&mut self, stage: StageId) {
        self.sets.remove(&stage);
    }

    /// Fills free slots, for the oldest stage first and with the best locality first.
    pub fn match_offers(&mut self, now: Duration, backend: &SchedulerBackend) -> Vec<Launch> {
        let mut offers: Vec<_> = backend.offers().filter(|offer| offer.slots > 0).collect();
        let mut launches = Vec::new();
        for (&stage, set) in &mut self.sets {
            for level in LEVELS {
                // A task for each executor in turn spreads them out.
                let mut before = None;
                while before != Some(launches.len()) {
                    before = Some(launches.len());
                    set.relax(now, self.wait, backend, &self.topology);
                    for offer in offers.iter_mut().filter(|offer| offer.slots > 0) {
                        let list = List::of(level, offer, &self.topology);
                        let Some(partition) = set.take(now, level, list) else {
                            continue;
                        };
                        offer.slots -= 1;
                        let task = Running { stage, partition, executor: offer.executor };
                        launches.push(Launch { task, locality: level });
                    }
                }
            }
        }
        launches
    }

    /// The next time after `now` at which a stage settles for less.
    pub fn next_wait_end(&self, now: Duration) -> Option<Duration> {
        let waits = |set: &&TaskSet| set.level < Any && !set.lists.is_empty();
        let ends = self.sets.values().filter(waits);
        let ends = ends.map(|set| set.since + self.wait);
        ends.filter(|&end| end > now).min()
    }
}

impl TaskSet {
    fn add(&mut self, partition: u32, preference: Preference, topology: &Topology) {
        let mut lists = vec![List::All];
        lists.extend(preference.executor.map(List::Executor));
        lists.extend(preference.nodes.is_empty().then_some(List::Indifferent));
        for node in preference.nodes {
            lists.extend([List::Node(node), List::Rack(topology.rack(node))]);
        }
        for &list in &lists {
            self.lists.entry(list).or_default().insert(partition);
        }
        self.memberships.insert(partition, lists);
    }

    /// Moves past each level whose wait is over, or at which no executor could ever take a task.
    fn relax(
        &mut self,
        now: Duration,
        wait: Duration,
        backend: &SchedulerBackend,
        topology: &Topology,
    ) {
        while self.level < Any && !self.lists.is_empty() {
            let serves = |offer| {
                let list = List::of(self.level, &offer, topology);
                self.lists.contains_key(&list)
            };
            if self.level == NoPreference || !backend.offers().any(serves) {
                self.since = now;
            } else if now >= self.since + wait {
                self.since += wait;
            } else {
                return;
            }
            self.level = LEVELS[self.level as usize + 1];
        }
    }

    /// Launches a task of `list`, if its level is allowed.
    fn take(&mut self, now: Duration, level: Locality, list: List) -> Option<u32> {
        if level > self.level && level != NoPreference {
            return None;
        }
        let partition = *self.lists.get(&list)?.first()?;
        for list in self.memberships.remove(&partition)? {
            if let Some(partitions) = self.lists.get_mut(&list) {
                partitions.remove(&partition);
                if partitions.is_empty() {
                    self.lists.remove(&list);
                }
            }
        }
        if level != NoPreference {
            (self.level, self.since) = (level, now);
        }
        Some(partition)
    }
}

impl List {
    /// The tasks that would run at `level` on the offered executor.
    fn of(level: Locality, offer: &Offer, topology: &Topology) -> Self {
        match level {
            ProcessLocal => Self::Executor(offer.executor),
            NodeLocal => Self::Node(offer.node),
            NoPreference => Self::Indifferent,
            RackLocal => Self::Rack(topology.rack(offer.node)),
            Any => Self::All,
        }
    }
}
