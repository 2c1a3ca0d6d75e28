//! A workload's applications, one by one.

use std::sync::Arc;
use std::time::Duration;

use super::Workload;
use crate::am::{Job, Size};

/// Its multiples fall evenly between whole numbers, however many of them are taken.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// One application of a workload.
pub struct Plan {
    /// Its place in the workload's groups.
    pub number: usize,
    pub job: Arc<Job>,
    pub name: String,
    pub tags: Arc<[String]>,
    pub start: Duration,
    pub queue: String,
    pub user: String,
    /// That of a managed AM's container.
    pub am_size: Option<Size>,
    pub seed: u64,
}

impl Workload {
    /// Its applications, by their start. Those without a queue take `leaves` in turn.
    pub fn plans(&self, leaves: &[String]) -> Vec<Plan> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut plans = Vec::new();
        for group in &self.groups {
            let queues = match group.queues.is_empty() {
                true => leaves,
                false => &group.queues,
            };
            for index in 0..group.count {
                let number = plans.len();
                plans.push(Plan {
                    number,
                    job: Arc::clone(&group.job),
                    name: match &group.name {
                        Some(name) => format!("{name} {}", index + 1),
                        None => format!("{} {number}", group.job.kind()),
                    },
                    tags: Arc::clone(&group.tags),
                    start: group.start + group.spread * index / group.count,
                    queue: queues[number % queues.len()].clone(),
                    // Not in step with the queues, or each queue might see one user only.
                    user: group.users[number / queues.len() % group.users.len()].clone(),
                    am_size: group.managed.then_some(group.am_size),
                    seed: random.u64(..),
                });
            }
        }
        plans.sort_by_key(|plan| plan.start);
        plans
    }
}

impl Plan {
    /// When its AM's first call after `now` is due. Calls are due at a fixed point of each
    /// interval, which differs from AM to AM.
    pub fn next_poll(&self, now: Duration, poll: Duration) -> Duration {
        let phase = poll.mul_f64((self.number as f64 * GOLDEN_RATIO).fract());
        let overshoot = (now + phase).as_nanos() % poll.as_nanos();
        now + poll - Duration::from_nanos(overshoot as u64)
    }
}
