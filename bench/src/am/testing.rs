//! A toy ResourceManager on a virtual clock. Like the stock one, it grants between calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Application, AskKey, ContainerId, Grant, Job, Place, Size, Topology};

pub const SIZE: Size = Size { memory_mb: 1024, vcores: 1 };

pub struct World {
    pub application: Application,
    pub starts: Vec<Run>,
    pub surplus: usize,
    /// Each with its end.
    pub running: BTreeMap<ContainerId, Option<Duration>>,
    now: Duration,
    nodes: u32,
    room: usize,
    rows: BTreeMap<(AskKey, Place), u32>,
    granted: Vec<Grant>,
    lost: Vec<ContainerId>,
    last_id: ContainerId,
}

pub struct Run {
    pub at: Duration,
    pub priority: i32,
    pub waited: Duration,
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn topology(nodes: u32, racks: u32) -> Arc<Topology> {
    let named = |node| (format!("host{node}"), format!("/rack{}", node % racks));
    Arc::new(Topology::new((0..nodes).map(named)))
}

impl World {
    /// `room` is the number of containers that the cluster holds.
    pub fn new(job: &Job, nodes: u32, room: usize) -> Self {
        let topology = topology(nodes, 2);
        Self {
            application: Application::new(job.master(&topology, seconds(1), 7), topology),
            starts: Vec::new(),
            surplus: 0,
            running: BTreeMap::new(),
            now: Duration::ZERO,
            nodes,
            room,
            rows: BTreeMap::new(),
            granted: Vec::new(),
            lost: Vec::new(),
            last_id: 0,
        }
    }

    pub fn finish(&mut self) {
        while !self.application.is_finished() {
            assert!(self.now < seconds(10_000), "the job does not finish");
            self.step();
        }
    }

    /// One second, and one `allocate`.
    pub fn step(&mut self) {
        self.now += seconds(1);
        let (now, call) = (self.now, self.application.poll(self.now));
        let rows = call.asks.iter();
        self.rows.extend(rows.map(|row| ((row.key, row.place), row.count)));
        self.lost.extend(call.releases);
        self.deliver_grants();
        for container in std::mem::take(&mut self.lost) {
            self.running.remove(&container);
            self.application.complete(now, container, false);
        }
        let is_over = |_: &_, end: &mut Option<Duration>| end.is_some_and(|end| end <= now);
        for (container, _) in self.running.extract_if(.., is_over) {
            self.application.complete(now, container, true);
        }
        self.schedule();
    }

    pub fn lose_a_container(&mut self) {
        self.lost.push(*self.running.keys().next().unwrap());
    }

    fn deliver_grants(&mut self) {
        for grant in std::mem::take(&mut self.granted) {
            let Some(start) = self.application.grant(self.now, grant) else {
                self.surplus += 1;
                continue;
            };
            let end = start.run_for.map(|time| self.now + time);
            self.running.insert(grant.container, end);
            self.starts.push(Run {
                at: self.now,
                priority: grant.key.priority,
                waited: start.waited,
            });
        }
    }

    fn schedule(&mut self) {
        while self.running.len() + self.granted.len() < self.room {
            let mut wanted = self.rows.iter().filter(|(_, count)| **count > 0);
            let Some((&(key, _), _)) = wanted.find(|((_, place), _)| *place == Place::Any) else {
                return;
            };
            self.last_id += 1;
            let in_turn = (0..self.nodes).map(|node| (node + self.last_id as u32) % self.nodes);
            let count = |node| self.rows.get(&(key, Place::Node(node))).copied();
            let node = in_turn.max_by_key(|&node| count(node).unwrap_or(0)).unwrap();
            for place in [Place::Node(node), Place::Any] {
                let count = self.rows.entry((key, place)).or_default();
                *count = count.saturating_sub(1);
            }
            self.granted.push(Grant {
                container: self.last_id,
                key,
                node: Some(node),
                memory_mb: SIZE.memory_mb.into(),
            });
        }
    }
}
