//! What is counted during a run, for each queue. All that counts for a queue counts for those
//! above it too.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use ryarn_cluster::{QueueMetrics, Resource};

use crate::{Figures, Outcome, Outcomes, Timeline, Times};

/// At this many, every second sample is dropped, and they are taken half as often from then on.
const MOST_SAMPLES: usize = 400;
const FIRST_STRIDE_MS: u64 = 250;
/// As deep as the scheduler's queues go. A deeper name is no queue's, and is put below the root.
const MOST_LEVELS: usize = 64;
const PERCENTILES: [f64; 10] = [0.0, 25.0, 50.0, 75.0, 90.0, 95.0, 98.0, 99.0, 99.5, 99.9];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueueIndex(usize);

impl QueueIndex {
    pub const ALL: Self = Self(0);
}

pub struct Tally {
    pub measured_from_ms: u64,
    /// Memory and vcores.
    capacity: (f64, f64),
    queues: Vec<Queue>,
    indexes: BTreeMap<String, QueueIndex>,
    samples_ms: Vec<u64>,
    stride_ms: u64,
}

#[derive(Default)]
struct Queue {
    path: String,
    parent: Option<QueueIndex>,
    memory_mb: Gauge,
    vcores: Gauge,
    waiting: Gauge,
    /// With those of the warm-up.
    ever_preempted: u64,
    samples: Vec<Sample>,
    outcomes: Outcomes,
    counts: Counts,
}

/// What starts again from nothing when the warm-up ends.
#[derive(Default)]
struct Counts {
    container_waits: Durations,
    start_waits: Durations,
    run_times: Durations,
    preempted: u64,
    lost_mb_ms: f64,
}

/// Sums since the start.
#[derive(Clone, Copy, Default)]
struct Sample {
    memory_mb_ms: f64,
    waiting_ms: f64,
    preempted: u64,
}

/// A level, and its sum over time.
#[derive(Default)]
struct Gauge {
    level: i64,
    since_ms: u64,
    area: f64,
    /// The area when the warm-up ended, and the highest level since.
    warm_up_area: f64,
    peak: i64,
}

struct Durations {
    histogram: Histogram<u64>,
    sum_ms: f64,
    most_ms: u64,
}

impl Tally {
    pub fn new((memory_mb, vcores): (u64, u64)) -> Self {
        Self {
            measured_from_ms: 0,
            capacity: (memory_mb as f64, vcores as f64),
            queues: vec![Queue { path: "root".into(), ..Queue::default() }],
            indexes: [("root".into(), QueueIndex::ALL)].into(),
            samples_ms: Vec::new(),
            stride_ms: FIRST_STRIDE_MS,
        }
    }

    /// The queue of this path. An application that is rejected may have given any name.
    pub fn queue(&mut self, path: &str) -> QueueIndex {
        if let Some(&index) = self.indexes.get(path) {
            return index;
        }
        let is_path = path.starts_with("root.") && path.matches('.').count() <= MOST_LEVELS;
        let parent =
            path.rsplit_once('.').filter(|_| is_path).map(|(parent, _)| self.queue(parent));
        self.queues.push(Queue {
            path: path.into(),
            parent: parent.or(Some(QueueIndex::ALL)),
            samples: vec![Sample::default(); self.samples_ms.len()],
            ..Queue::default()
        });
        let index = QueueIndex(self.queues.len() - 1);
        self.indexes.insert(path.into(), index);
        index
    }

    pub fn path(&self, queue: QueueIndex) -> &str {
        &self.queues[queue.0].path
    }

    /// So many more containers of `size` run.
    pub fn hold(&mut self, queue: QueueIndex, now_ms: u64, size: Resource, more: i64) {
        self.update(queue, |queue| {
            queue.memory_mb.add(now_ms, more * size.memory_mb());
            queue.vcores.add(now_ms, more * size.vcores());
        });
    }

    /// So many more containers are waited for.
    pub fn wait(&mut self, queue: QueueIndex, now_ms: u64, more: i64) {
        if more != 0 {
            self.update(queue, |queue| queue.waiting.add(now_ms, more));
        }
    }

    pub fn granted(&mut self, queue: QueueIndex, waited_ms: u64) {
        self.update(queue, |queue| queue.counts.container_waits.record(waited_ms));
    }

    pub fn started(&mut self, queue: QueueIndex, waited_ms: u64) {
        self.update(queue, |queue| queue.counts.start_waits.record(waited_ms));
    }

    pub fn finished(&mut self, queue: QueueIndex, took_ms: u64) {
        self.update(queue, |queue| queue.counts.run_times.record(took_ms));
    }

    /// A container is preempted, with what it had used.
    pub fn preempted(&mut self, queue: QueueIndex, lost_mb_ms: f64) {
        self.update(queue, |queue| {
            queue.counts.preempted += 1;
            queue.counts.lost_mb_ms += lost_mb_ms;
            queue.ever_preempted += 1;
        });
    }

    pub fn count(&mut self, queue: QueueIndex, outcome: Outcome) {
        self.update(queue, |Queue { outcomes, .. }| match outcome {
            Outcome::Finished => outcomes.finished += 1,
            Outcome::Unfinished => outcomes.unfinished += 1,
            Outcome::Failed => outcomes.failed += 1,
            Outcome::Rejected => outcomes.rejected += 1,
            Outcome::NotDue => {}
        });
    }

    pub fn end_warm_up(&mut self, now_ms: u64) {
        self.measured_from_ms = now_ms;
        for queue in &mut self.queues {
            queue.counts = Counts::default();
            for gauge in [&mut queue.memory_mb, &mut queue.vcores, &mut queue.waiting] {
                (gauge.warm_up_area, gauge.peak) = (gauge.area_at(now_ms), gauge.level);
            }
        }
    }

    /// Gives the time of the next sample.
    pub fn sample(&mut self, now_ms: u64) -> u64 {
        self.take_sample(now_ms);
        if self.samples_ms.len() > MOST_SAMPLES {
            thin_out(&mut self.samples_ms);
            self.queues.iter_mut().for_each(|queue| thin_out(&mut queue.samples));
            self.stride_ms *= 2;
        }
        now_ms + self.stride_ms
    }

    /// The figures of the whole cluster, those of each queue, and the times of their timelines.
    /// `limits` are the queues that the scheduler has at the end.
    pub fn figures(
        &mut self,
        end_ms: u64,
        limits: &[QueueMetrics],
    ) -> (Figures, BTreeMap<String, Figures>, Vec<f64>) {
        if self.samples_ms.last() != Some(&end_ms) {
            self.take_sample(end_ms);
        }
        let limits: BTreeMap<_, _> = limits.iter().map(|it| (&*it.report.path, it)).collect();
        let figures = |queue: &Queue| self.of(queue, end_ms, limits.get(&*queue.path).copied());
        let queues = self.queues[1..].iter().map(|queue| (queue.path.clone(), figures(queue)));
        let times_s = self.samples_ms.iter().skip(1).map(|&ms| ms as f64 / 1e3);
        (figures(&self.queues[0]), queues.collect(), times_s.collect())
    }

    fn of(&self, queue: &Queue, end_ms: u64, limits: Option<&QueueMetrics>) -> Figures {
        let ((memory_mb, vcores), counts) = (self.capacity, &queue.counts);
        let measured_ms = (end_ms - self.measured_from_ms).max(1) as f64;
        let mean = |gauge: &Gauge| (gauge.area_at(end_ms) - gauge.warm_up_area) / measured_ms;
        let limit = |of: fn(&ryarn_cluster::PartitionMetrics) -> Resource| {
            let sum: f64 = limits?.partitions.iter().map(|it| of(it).memory_mb() as f64).sum();
            Some((sum / memory_mb).min(1.0))
        };
        let rates = |of: fn(&Sample) -> f64, scale: f64| {
            let steps = queue.samples.windows(2).zip(self.samples_ms.windows(2));
            steps.map(|(s, ms)| (of(&s[1]) - of(&s[0])) / (ms[1] - ms[0]) as f64 / scale).collect()
        };
        Figures {
            applications: queue.outcomes,
            container_wait: counts.container_waits.times(),
            start_wait: counts.start_waits.times(),
            run_time: counts.run_times.times(),
            still_waiting: queue.waiting.level as u64,
            mean_waiting: mean(&queue.waiting),
            guarantee: limit(|partition| partition.guarantee),
            maximum: limit(|partition| partition.maximum),
            mean_share: mean(&queue.memory_mb) / memory_mb,
            peak_share: queue.memory_mb.peak as f64 / memory_mb,
            mean_vcore_share: mean(&queue.vcores) / vcores,
            preempted_containers: counts.preempted,
            preempted_gb_hours: counts.lost_mb_ms / 1024.0 / 3.6e6,
            timeline: Timeline {
                share: rates(|sample| sample.memory_mb_ms, memory_mb),
                waiting: rates(|sample| sample.waiting_ms, 1.0),
                preempted: queue.samples.iter().skip(1).map(|sample| sample.preempted).collect(),
            },
        }
    }

    fn take_sample(&mut self, now_ms: u64) {
        self.samples_ms.push(now_ms);
        for queue in &mut self.queues {
            queue.samples.push(Sample {
                memory_mb_ms: queue.memory_mb.area_at(now_ms),
                waiting_ms: queue.waiting.area_at(now_ms),
                preempted: queue.ever_preempted,
            });
        }
    }

    fn update(&mut self, queue: QueueIndex, change: impl Fn(&mut Queue)) {
        let mut next = Some(queue);
        while let Some(QueueIndex(index)) = next {
            change(&mut self.queues[index]);
            next = self.queues[index].parent;
        }
    }
}

/// Keeps the first, the third and so on.
fn thin_out<T: Copy>(samples: &mut Vec<T>) {
    *samples = samples.iter().step_by(2).copied().collect();
}

impl Gauge {
    fn add(&mut self, now_ms: u64, more: i64) {
        (self.area, self.since_ms) = (self.area_at(now_ms), now_ms);
        self.level += more;
        self.peak = self.peak.max(self.level);
    }

    fn area_at(&self, now_ms: u64) -> f64 {
        self.area + self.level as f64 * (now_ms - self.since_ms) as f64
    }
}

impl Default for Durations {
    fn default() -> Self {
        let histogram = Histogram::new(2).expect("two digits are allowed");
        Self { histogram, sum_ms: 0.0, most_ms: 0 }
    }
}

impl Durations {
    fn record(&mut self, ms: u64) {
        self.histogram.record(ms).expect("it grows as needed");
        self.sum_ms += ms as f64;
        self.most_ms = self.most_ms.max(ms);
    }

    fn times(&self) -> Option<Times> {
        let count = self.histogram.len();
        let at = |p| self.histogram.value_at_percentile(p).min(self.most_ms) as f64 / 1e3;
        (count > 0).then(|| Times {
            count,
            mean_s: self.sum_ms / count as f64 / 1e3,
            median_s: at(50.0),
            p95_s: at(95.0),
            max_s: self.most_ms as f64 / 1e3,
            curve: PERCENTILES.map(|p| (p, at(p))).to_vec(),
        })
    }
}
