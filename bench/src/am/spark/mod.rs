//! A Spark-like AM. The ResourceManager sees only its executors; tasks run inside them.
//!
//! The three parts of Spark's driver have a module each: `dag` cuts the job into stages, `backend`
//! keeps the executors' free slots, and `tasks` matches tasks with the slots on offer.

mod backend;
mod dag;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::topology::pick_distinct;
use super::{Action, AskKey, Assigned, LocalityCounts, Master};
use super::{NodeIndex, Request, Size, TaskId, Topology};
use backend::{ExecutorId, Running, SchedulerBackend};
use dag::{DagScheduler, StageId};
use tasks::{Preference, TaskScheduler};

const EXECUTOR_KEY: AskKey = AskKey { priority: 1, request_id: 0 };

/// The settings of a Spark-like AM.
#[derive(Clone, Debug, PartialEq)]
pub struct SparkJob {
    /// Parents come before their children, and the last one is the result.
    pub datasets: Vec<Dataset>,
    /// At least one. The input lies on as many nodes, and an executor is asked for on each.
    pub executors: u32,
    /// The tasks that an executor runs at once.
    pub slots: u32,
    pub size: Size,
    /// The nodes that hold each block of input.
    pub replicas: u32,
    /// How long a stage holds out at each level of locality.
    pub locality_wait: Duration,
}

/// A step of a job. One without parents is input.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dataset {
    /// At least one.
    pub partitions: u32,
    /// What computing one partition takes.
    pub time: Duration,
    /// Parents with as many partitions, each of which feeds the partition of the same number.
    pub narrow: Vec<usize>,
    /// Parents whose every partition feeds every partition of this one.
    pub shuffle: Vec<usize>,
    /// Whether an executor keeps the partitions that it has computed.
    pub cached: bool,
}

pub(super) struct Spark {
    job: SparkJob,
    dag: DagScheduler,
    backend: SchedulerBackend,
    scheduler: TaskScheduler,
    /// The time up to which tasks have been run.
    clock: Duration,
    /// Whether executors have come or gone since their slots were last offered.
    executors_changed: bool,
    /// By executor. A lost executor's successor has its id.
    data_nodes: Vec<NodeIndex>,
    executors_to_ask: Vec<ExecutorId>,
    /// Blocks are placed by this and their number, so that every stage finds them in one place.
    block_seed: u64,
    /// By dataset and partition.
    cache: HashMap<(usize, u32), ExecutorId>,
    locality: LocalityCounts,
}

impl Dataset {
    /// An iterative job: it caches its input, and each round reads that and the last round's sum.
    pub fn iterative(partitions: u32, time: Duration, rounds: u32) -> Vec<Self> {
        let mut datasets = vec![Self { partitions, cached: true, ..Self::default() }];
        for round in 0..rounds as usize {
            datasets.push(Self {
                partitions,
                time,
                narrow: vec![0],
                shuffle: Vec::from_iter((round > 0).then_some(2 * round)),
                cached: false,
            });
            datasets.push(Self {
                partitions: partitions.div_ceil(10),
                time,
                shuffle: vec![2 * round + 1],
                ..Self::default()
            });
        }
        datasets
    }

    fn is_input(&self) -> bool {
        self.narrow.is_empty() && self.shuffle.is_empty()
    }
}

impl Spark {
    pub fn new(job: &SparkJob, topology: &Arc<Topology>, mut random: fastrand::Rng) -> Self {
        Self {
            dag: DagScheduler::new(&job.datasets),
            backend: SchedulerBackend::new(job.slots),
            scheduler: TaskScheduler::new(job.locality_wait, Arc::clone(topology)),
            clock: Duration::ZERO,
            executors_changed: false,
            data_nodes: pick_distinct(&mut random, job.executors, topology.node_count()),
            executors_to_ask: (0..job.executors as usize).collect(),
            block_seed: random.u64(..),
            cache: HashMap::new(),
            locality: LocalityCounts::default(),
            job: job.clone(),
        }
    }

    /// Plays the ends of tasks and of locality waits up to `now`, each at its own time, so that
    /// the outcome does not depend on how often the AM polls.
    fn run_until(&mut self, now: Duration) {
        if std::mem::take(&mut self.executors_changed) {
            self.make_offers();
        }
        loop {
            let wait_end = self.scheduler.next_wait_end(self.clock);
            let next = self.backend.next_task_end().into_iter().chain(wait_end);
            let Some(next) = next.min().filter(|&next| next <= now) else {
                self.clock = self.clock.max(now);
                return;
            };
            self.clock = next;
            while let Some(task) = self.backend.take_ended(next) {
                self.task_ended(task);
            }
            self.make_offers();
        }
    }

    fn make_offers(&mut self) {
        // A locality wait means nothing before there is an executor to wait for.
        if self.backend.is_empty() {
            return;
        }
        while let Some(stage) = self.dag.take_ready() {
            let partitions = 0..self.dag.stage(stage).partitions;
            let preferences = partitions.map(|partition| self.preference(stage, partition));
            let preferences = preferences.collect();
            self.scheduler.submit(self.clock, stage, preferences);
        }
        for launch in self.scheduler.match_offers(self.clock, &self.backend) {
            self.locality.count(launch.locality);
            let end = self.clock + self.dag.stage(launch.task.stage).task_time;
            self.backend.launch(launch.task, end);
        }
    }

    /// The executor that has cached some of a task's data, or else the nodes with its input.
    fn preference(&self, stage: StageId, partition: u32) -> Preference {
        let pipeline = &self.dag.stage(stage).pipeline;
        let mut holders = pipeline.iter().filter_map(|&dataset| {
            let executor = *self.cache.get(&(dataset, partition))?;
            Some((executor, self.backend.node(executor)?))
        });
        if let Some((executor, node)) = holders.next() {
            return Preference { executor: Some(executor), nodes: vec![node] };
        }
        let is_input = |dataset: &&usize| self.job.datasets[**dataset].is_input();
        let input = pipeline.iter().find(is_input);
        Preference {
            executor: None,
            nodes: input.map_or(Vec::new(), |&dataset| self.block_nodes(dataset, partition)),
        }
    }

    fn block_nodes(&self, dataset: usize, partition: u32) -> Vec<NodeIndex> {
        let block = (dataset as u64) << 32 | u64::from(partition);
        let mut random = fastrand::Rng::with_seed(self.block_seed ^ block);
        let picks = pick_distinct(&mut random, self.job.replicas, self.data_nodes.len() as u32);
        let nodes = picks.into_iter().map(|pick| self.data_nodes[pick as usize]);
        nodes.collect()
    }

    fn task_ended(&mut self, task: Running) {
        for &dataset in &self.dag.stage(task.stage).pipeline {
            if self.job.datasets[dataset].cached {
                self.cache.insert((dataset, task.partition), task.executor);
            }
        }
        if self.dag.task_ended(task.stage) {
            self.scheduler.remove(task.stage);
        }
    }
}

impl Master for Spark {
    fn advance(&mut self, now: Duration, actions: &mut Vec<Action>) {
        self.run_until(now);
        if self.is_finished() {
            actions.extend(self.backend.stop().map(Action::Release));
            return;
        }
        for executor in self.executors_to_ask.drain(..) {
            actions.push(Action::Ask(Request {
                task: executor,
                key: EXECUTOR_KEY,
                size: self.job.size,
                nodes: vec![self.data_nodes[executor % self.data_nodes.len()]],
            }));
        }
    }

    fn granted(&mut self, now: Duration, container: Assigned) -> Option<Duration> {
        // The executors of one reply are offered together.
        if now > self.clock {
            self.run_until(now);
        }
        self.backend.add(container);
        self.executors_changed = true;
        None
    }

    fn ended(&mut self, now: Duration, executor: TaskId, _succeeded: bool) {
        self.run_until(now);
        // Its shuffle output survives, as with an external shuffle service.
        self.cache.retain(|_, holder| *holder != executor);
        for task in self.backend.remove(executor) {
            let preference = self.preference(task.stage, task.partition);
            self.scheduler.retry(task, preference);
        }
        self.executors_to_ask.push(executor);
        self.executors_changed = true;
    }

    fn progress(&self) -> f32 {
        self.dag.progress()
    }

    fn is_finished(&self) -> bool {
        self.dag.is_finished()
    }

    fn take_locality(&mut self) -> LocalityCounts {
        std::mem::take(&mut self.locality)
    }
}
