//! MapReduce-like waves: maps that prefer the nodes with their input, then reduces.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::topology::pick_distinct;
use super::{Action, AskKey, Assigned, LocalityCounts, Master};
use super::{NodeIndex, Request, Size, TaskId, Topology};

/// The priority at which MapReduce asks for maps.
pub const MAP_PRIORITY: i32 = 20;
/// The priority at which MapReduce asks for reduces.
pub const REDUCE_PRIORITY: i32 = 10;

/// The settings of a MapReduce-like AM.
#[derive(Clone, Debug, PartialEq)]
pub struct MapReduceJob {
    pub maps: Vec<Tasks>,
    pub reduces: Vec<Tasks>,
    /// The share of the maps that must have ended before reduces are asked for.
    pub slow_start: f64,
    /// The most maps that run or are asked for at once.
    pub wave: Option<u32>,
}

/// Tasks that are alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tasks {
    pub count: u32,
    pub priority: i32,
    pub size: Size,
    pub time: Duration,
    pub input: Input,
}

/// Where a task would like to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// On this node, counted round the cluster if that is smaller.
    Node(NodeIndex),
    /// On one of so many nodes, drawn for each task. With zero, anywhere.
    Replicas(u32),
}

pub(super) struct MapReduce {
    /// Maps, then reduces.
    tasks: Vec<(Request, Duration)>,
    maps: usize,
    maps_before_reduces: usize,
    wave: usize,
    maps_to_ask: VecDeque<TaskId>,
    reduces_to_ask: VecDeque<TaskId>,
    maps_done: usize,
    done: usize,
    locality: LocalityCounts,
}

impl MapReduceJob {
    pub(super) fn tasks(&self) -> impl Iterator<Item = &Tasks> {
        self.maps.iter().chain(&self.reduces)
    }
}

impl MapReduce {
    pub fn new(job: &MapReduceJob, topology: &Arc<Topology>, mut random: fastrand::Rng) -> Self {
        let mut tasks = Vec::new();
        // A row has one size, so each size gets a request id.
        let mut request_ids = HashMap::new();
        for alike in job.tasks() {
            let unused_id = request_ids.len() as i64;
            let key = AskKey {
                priority: alike.priority,
                request_id: *request_ids.entry(alike.size).or_insert(unused_id),
            };
            for _ in 0..alike.count {
                let nodes = match alike.input {
                    Input::Node(node) => vec![node % topology.node_count()],
                    Input::Replicas(n) => pick_distinct(&mut random, n, topology.node_count()),
                };
                let request = Request { task: tasks.len(), key, size: alike.size, nodes };
                tasks.push((request, alike.time));
            }
        }
        let maps = job.maps.iter().map(|alike| alike.count as usize).sum();
        Self {
            maps,
            maps_before_reduces: (job.slow_start * maps as f64).ceil() as usize,
            wave: job.wave.map_or(maps, |wave| wave as usize),
            maps_to_ask: (0..maps).collect(),
            reduces_to_ask: (maps..tasks.len()).collect(),
            tasks,
            maps_done: 0,
            done: 0,
            locality: LocalityCounts::default(),
        }
    }
}

impl Master for MapReduce {
    fn advance(&mut self, _now: Duration, actions: &mut Vec<Action>) {
        let ask = |task: TaskId| Action::Ask(self.tasks[task].0.clone());
        let under_way = self.maps - self.maps_done - self.maps_to_ask.len();
        let next_wave = (self.wave - under_way).min(self.maps_to_ask.len());
        actions.extend(self.maps_to_ask.drain(..next_wave).map(ask));
        if self.maps_done >= self.maps_before_reduces {
            actions.extend(self.reduces_to_ask.drain(..).map(ask));
        }
    }

    fn granted(&mut self, _now: Duration, container: Assigned) -> Option<Duration> {
        self.locality.count(container.locality);
        Some(self.tasks[container.task].1)
    }

    fn ended(&mut self, _now: Duration, task: TaskId, succeeded: bool) {
        let is_map = task < self.maps;
        if succeeded {
            self.done += 1;
            self.maps_done += usize::from(is_map);
        } else if is_map {
            self.maps_to_ask.push_front(task);
        } else {
            self.reduces_to_ask.push_front(task);
        }
    }

    fn progress(&self) -> f32 {
        self.done as f32 / self.tasks.len().max(1) as f32
    }

    fn is_finished(&self) -> bool {
        self.done == self.tasks.len()
    }

    fn take_locality(&mut self) -> LocalityCounts {
        std::mem::take(&mut self.locality)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Job;
    use super::super::testing::{SIZE, World, seconds};
    use super::*;

    fn world(slow_start: f64, wave: Option<u32>) -> World {
        let tasks = |count, priority, replicas| Tasks {
            count,
            priority,
            size: SIZE,
            time: seconds(3),
            input: Input::Replicas(replicas),
        };
        let job = Job::MapReduce(MapReduceJob {
            maps: vec![tasks(20, MAP_PRIORITY, 2)],
            reduces: vec![tasks(4, REDUCE_PRIORITY, 0)],
            slow_start,
            wave,
        });
        World::new(&job, 8, 100)
    }

    fn maps_ended_at_first_reduce(world: &World) -> usize {
        let at = |priority| world.starts.iter().filter(move |run| run.priority == priority);
        let first = at(REDUCE_PRIORITY).next().unwrap().at;
        let ended = at(MAP_PRIORITY).filter(|run| run.at + seconds(3) <= first);
        ended.count()
    }

    #[test]
    fn reduces_wait_for_the_slow_start() {
        for (slow_start, maps_ended) in [(0.0, 0), (0.3, 10), (0.5, 10), (1.0, 20)] {
            let mut world = world(slow_start, Some(5));
            world.finish();
            assert_eq!(maps_ended_at_first_reduce(&world), maps_ended);
            assert_eq!(world.starts.len(), 24);
        }
    }

    #[test]
    fn a_wave_limits_the_maps_that_run_at_once() {
        let mut world = world(1.0, Some(5));
        while !world.application.is_finished() {
            world.step();
            assert!(world.application.containers() <= 5);
        }
    }

    #[test]
    fn maps_run_where_they_asked_and_lost_ones_run_again() {
        let mut world = world(1.0, None);
        (0..2).for_each(|_| world.step());
        world.lose_a_container();
        world.finish();
        let locality = world.application.take_locality();
        assert_eq!((locality.total(), locality.no_preference), (25, 4));
        assert!(locality.local_share().unwrap() > 0.5, "{locality:?}");
    }
}
