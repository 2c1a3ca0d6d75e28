//! A job's shape, guessed from its totals.
//!
//! The history has how long a job ran and what it used, and none of its containers. The guess is a
//! rectangle: so many containers of one size, side by side, that it uses as much in as long.

use std::time::Duration;

use ryarn_bench::am::spark::Dataset;
use ryarn_bench::am::{Input, Job, MAP_PRIORITY, MapReduceJob, Size, SparkJob, Tasks};
use ryarn_conf::{SchedulerKind, Settings};

/// Tasks are about this long, unless that would make too many turns.
const TASK_S: f64 = 60.0;
const MOST_TURNS: f64 = 100.0;
const MOST_TASKS: f64 = 1_000_000.0;
/// Executors cost time with the square of their number, so a wider job gets a container a task.
const MOST_EXECUTORS: f64 = 1000.0;

/// What the history says of a job.
pub struct Usage {
    /// From its AM's launch to its end.
    pub run: Duration,
    /// Without what it lost to preemption.
    pub mb_seconds: f64,
    pub mb_per_vcore: f64,
    pub is_managed: bool,
    pub is_mapreduce: bool,
}

/// The sizes that the scheduler grants without rounding them up.
pub struct Sizes {
    least_mb: f64,
    step_mb: f64,
    most_mb: f64,
    vcores: u32,
}

pub struct Shape {
    pub job: Job,
    /// Of each container, the AM's too.
    pub size: Size,
    /// The part of the run for which the AM is alone.
    pub start_up: Duration,
}

impl Sizes {
    pub fn new(settings: &Settings, largest_node_mb: u32) -> Self {
        let scheduler = &settings.scheduler;
        let least_mb = scheduler.minimum_allocation.memory_mb();
        let step_mb = match scheduler.kind {
            SchedulerKind::Fair => scheduler.fair.increment.memory_mb(),
            _ => least_mb,
        };
        let step_mb = step_mb.max(1);
        let most_mb = scheduler.maximum_allocation.memory_mb().min(largest_node_mb.into());
        Self {
            least_mb: least_mb.max(step_mb) as f64,
            step_mb: step_mb as f64,
            most_mb: (most_mb - most_mb % step_mb) as f64,
            vcores: scheduler.minimum_allocation.vcores().max(1) as u32,
        }
    }

    fn nearest(&self, mb_per_vcore: f64) -> Size {
        let memory_mb =
            (mb_per_vcore * f64::from(self.vcores) / self.step_mb).round() * self.step_mb;
        Size {
            memory_mb: memory_mb.min(self.most_mb).max(self.least_mb) as u32,
            vcores: self.vcores,
        }
    }
}

impl Shape {
    pub fn estimate(usage: &Usage, sizes: &Sizes) -> Self {
        let size = sizes.nearest(usage.mb_per_vcore);
        let container_s = usage.mb_seconds / f64::from(size.memory_mb);
        let run_s = usage.run.as_secs_f64();
        let am_s = if usage.is_managed { run_s.min(container_s) } else { 0.0 };
        let work_s = container_s - am_s;
        if work_s < 0.001 || run_s == 0.0 {
            let job = MapReduceJob { maps: vec![], reduces: vec![], slow_start: 1.0, wave: None };
            return Self {
                job: Job::MapReduce(job),
                size,
                start_up: Duration::from_secs_f64(am_s),
            };
        }
        let width = (work_s / run_s).ceil().min(MOST_TASKS);
        let length_s = (work_s / width).min(run_s);
        let turns = (length_s / TASK_S).round().min(MOST_TURNS).min(MOST_TASKS / width).max(1.0);
        let (count, time) =
            (width as u32 * turns as u32, Duration::from_secs_f64(length_s / turns.floor()));
        let job = if usage.is_mapreduce || width > MOST_EXECUTORS {
            let input = Input::Replicas(0);
            Job::MapReduce(MapReduceJob {
                maps: vec![Tasks { count, priority: MAP_PRIORITY, size, time, input }],
                reduces: Vec::new(),
                slow_start: 1.0,
                wave: Some(width as u32),
            })
        } else {
            Job::Spark(SparkJob {
                datasets: vec![Dataset { partitions: count, time, ..Dataset::default() }],
                executors: width as u32,
                slots: 1,
                size,
                replicas: 0,
                locality_wait: Duration::ZERO,
            })
        };
        Self { job, size, start_up: Duration::from_secs_f64(run_s - length_s) }
    }
}
