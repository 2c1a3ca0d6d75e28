//! Steady churn: a fixed number of containers, each replaced when it ends.

use std::time::Duration;

use super::{Action, AskKey, Assigned, LocalityCounts, Master, Request, Size, TaskId};

const PRIORITY: i32 = 1;

/// The settings of a churning AM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChurnJob {
    /// How many it keeps, running or asked for.
    pub containers: u32,
    /// `None` holds them for good.
    pub lifetime: Option<Duration>,
    pub size: Size,
    /// How many allocation request ids it uses; at least one.
    ///
    /// Counts are absolute, so adding to a row whose grants are still on their way asks for those
    /// a second time. The extra grants then meet later asks at once, which hides the real wait.
    /// With two ids, new asks go to a row that has none open.
    pub request_ids: u32,
}

/// The part of a [`ChurnJob`] that can change while it runs. Containers that have started keep
/// their lifetimes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub containers: u32,
    pub lifetime: Option<Duration>,
}

pub(super) struct Churn {
    job: ChurnJob,
    random: fastrand::Rng,
    /// Running or asked for.
    kept: u32,
    /// By request id, which also serves as the task id.
    open: Vec<u32>,
    /// The first containers run for a random part of a turn, or all would end together.
    to_stagger: u32,
    /// What a turn takes besides the lifetime: a poll to hear of the end, and one to ask again.
    turnaround: Duration,
}

impl Churn {
    pub fn new(job: ChurnJob, poll: Duration, random: fastrand::Rng) -> Self {
        Self {
            job,
            random,
            kept: 0,
            open: vec![0; job.request_ids.max(1) as usize],
            to_stagger: job.containers,
            turnaround: 2 * poll,
        }
    }
}

impl Master for Churn {
    fn advance(&mut self, _now: Duration, actions: &mut Vec<Action>) {
        let idle = self.open.iter().position(|&open| open == 0);
        let id = idle.unwrap_or(self.open.len() - 1);
        let request = Request {
            task: id,
            key: AskKey { priority: PRIORITY, request_id: id as i64 },
            size: self.job.size,
            nodes: Vec::new(),
        };
        let count = self.job.containers.saturating_sub(self.kept);
        self.kept += count;
        self.open[id] += count;
        actions.extend(std::iter::repeat_n(Action::Ask(request), count as usize));
    }

    fn granted(&mut self, _now: Duration, container: Assigned) -> Option<Duration> {
        self.open[container.task] -= 1;
        let lifetime = self.job.lifetime?;
        if self.to_stagger == 0 {
            return Some(lifetime);
        }
        self.to_stagger -= 1;
        Some((lifetime + self.turnaround).mul_f64(self.random.f64()))
    }

    fn ended(&mut self, _now: Duration, _task: TaskId, _succeeded: bool) {
        self.kept -= 1;
    }

    fn progress(&self) -> f32 {
        0.0
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn take_locality(&mut self) -> LocalityCounts {
        LocalityCounts::default()
    }

    fn set_level(&mut self, Level { containers, lifetime }: Level) {
        (self.job.containers, self.job.lifetime) = (containers, lifetime);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Job;
    use super::super::testing::{SIZE, World, seconds};
    use super::*;

    fn run(lifetime: Option<Duration>, request_ids: u32) -> World {
        let job = Job::Churn(ChurnJob { containers: 40, lifetime, size: SIZE, request_ids });
        let mut world = World::new(&job, 4, 1000);
        for _ in 0..120 {
            world.step();
            assert!(world.application.containers() + world.application.open_requests() <= 40);
        }
        world
    }

    #[test]
    fn each_container_is_replaced_after_its_lifetime() {
        let world = run(Some(seconds(10)), 2);
        // A turn is ten seconds of life, one until the next ask, and one until the grant.
        assert!((400..=440).contains(&world.starts.len()));
        assert!(world.starts.iter().all(|run| run.waited == seconds(1)));
        assert_eq!(world.surplus, 0);
    }

    #[test]
    fn a_new_level_changes_the_number_and_the_lifetime() {
        let mut world = run(Some(seconds(10)), 2);
        for containers in [90, 5] {
            world.application.set_level(Level { containers, lifetime: Some(seconds(1)) });
            (0..15).for_each(|_| world.step());
            let before = world.starts.len();
            (0..30).for_each(|_| world.step());
            assert_eq!(world.starts.len() - before, 10 * containers as usize);
        }
    }

    #[test]
    fn one_request_id_brings_surplus_and_hides_the_wait() {
        let world = run(Some(seconds(10)), 1);
        assert!(world.surplus > 0);
        assert!(world.starts.iter().any(|run| run.waited.is_zero()));
    }

    #[test]
    fn without_a_lifetime_only_lost_containers_are_replaced() {
        let mut world = run(None, 2);
        assert_eq!(world.starts.len(), 40);
        world.lose_a_container();
        (0..3).for_each(|_| world.step());
        assert_eq!(world.starts.len(), 41);
        assert_eq!(world.application.containers(), 40);
    }
}
