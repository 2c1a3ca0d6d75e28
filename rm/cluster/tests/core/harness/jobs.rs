//! Pretend jobs that keep asking for what they lack, on nodes that do as they are told.

use std::collections::BTreeMap;

use super::*;

/// An AM that wants a number of containers of one size, and asks again for those that end.
pub struct Job {
    pub am: Am,
    pub size: Resource,
    pub wanted: usize,
    /// How long each container runs, or up to 6 s more; without it, for ever.
    pub task_secs: Option<u64>,
    pub held: Vec<Grant>,
    /// When each container was first named in a warning.
    pub warned_ms: BTreeMap<ContainerId, u64>,
    /// The ends of its preempted containers.
    pub lost: Vec<Completion>,
    pub granted: usize,
}

impl World {
    /// Starts an unmanaged job that wants `wanted` containers of `gb`.
    pub fn job(&mut self, number: i32, queue: &str, wanted: usize, gb: i64) -> Job {
        let am = self.start(Submission { queue: queue.into(), ..unmanaged(number) });
        Job::new(am, wanted, Resource::new(gb * 1024, 1))
    }

    /// In each second every node reports, and then every AM.
    pub fn work(&mut self, secs: u64, jobs: &mut [Job]) {
        for _ in 0..secs {
            self.pass(1000);
            self.nodes.keys().cloned().collect::<Vec<_>>().iter().for_each(|host| self.obey(host));
            jobs.iter_mut().for_each(|job| drop(job.step(self)));
        }
    }

    /// A heartbeat, after which the node kills what it is told to.
    pub fn obey(&mut self, host: &str) {
        for id in self.beat(host).kill_containers {
            self.node(host).end(id, 143);
        }
    }
}

impl Job {
    pub fn new(am: Am, wanted: usize, size: Resource) -> Self {
        let (held, warned_ms, lost) = Default::default();
        Self { am, size, wanted, task_secs: None, held, warned_ms, lost, granted: 0 }
    }

    pub fn held_gb(&self) -> i64 {
        self.held.iter().map(|grant| grant.size.memory_mb() / 1024).sum()
    }

    /// Takes in the news, asks for what it then lacks, and gives the new containers.
    pub fn step(&mut self, w: &mut World) -> Vec<Grant> {
        let now_ms = w.now_ms;
        let is_done = |it: &&Grant| {
            self.task_secs.is_some_and(|secs| {
                now_ms >= it.created_ms + (secs + it.id.number as u64 % 7) * 1000
            })
        };
        for grant in self.held.iter().filter(is_done) {
            w.node(&grant.node.id.host).end(grant.id, 0);
        }
        let mut new = self.call(w, Allocate::default());
        let lacking = self.wanted.saturating_sub(self.held.len()) as u32;
        new.extend(self.call(w, asking([sized(self.size, lacking)])));
        new
    }

    pub fn call(&mut self, w: &mut World, call: Allocate) -> Vec<Grant> {
        let reply = w.allocate(&mut self.am, call);
        for &id in reply.preemption.iter().flat_map(|warning| &warning.containers) {
            self.warned_ms.entry(id).or_insert(w.now_ms);
        }
        reply.grants.containers.iter().for_each(|grant| w.run(grant));
        self.granted += reply.grants.containers.len();
        self.held.extend(reply.grants.containers.iter().cloned());
        self.held.retain(|grant| reply.completed.iter().all(|end| end.id != grant.id));
        let preempted =
            reply.completed.iter().filter(|it| it.exit_status == exit_status::PREEMPTED);
        self.lost.extend(preempted.cloned());
        reply.grants.containers.clone()
    }
}
