//! The cluster's use over time. It is sampled on the HTTP thread, and kept in memory only.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ryarn_cluster::{Caller, GetTotals};
use ryarn_conf::{MEMORY, Principal, VCORES};
use ryarn_server::{Core, wall_ms};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::Site;

const SAMPLE_MS: u64 = 2000;
/// How many steps each range is kept in.
const STEPS: u64 = 300;
/// Each range's name and length.
pub const RANGES: [(&str, u64); 4] =
    [("10m", 600_000), ("1h", 3_600_000), ("24h", 86_400_000), ("7d", 604_800_000)];

/// What is recorded, in the order of [`Step::means`].
#[derive(Clone, Copy)]
pub enum Series {
    Memory,
    Vcores,
    Applications,
}

/// For each series: what is in use, what is wanted beyond that, and what there is.
type Sample = [[f64; 3]; 3];

/// The samples of one stretch of time.
#[derive(Clone, Copy)]
pub struct Step {
    /// The time of the latest.
    pub at_ms: u64,
    pub means: Sample,
    samples: u32,
}

/// The steps of each of the [`RANGES`], oldest first.
#[derive(Clone, Default)]
pub struct History(watch::Sender<[VecDeque<Step>; RANGES.len()]>);

impl History {
    /// Samples for as long as the runtime runs, whenever this ResourceManager is active.
    pub fn start(site: Site) -> Self {
        let history = Self::default();
        let recorder = history.clone();
        tokio::spawn(async move {
            loop {
                if let Some(serving) = site.serving()
                    && let Some(sample) = sample(&serving.core).await
                {
                    recorder.record(wall_ms(), sample);
                }
                sleep(Duration::from_millis(SAMPLE_MS)).await;
            }
        });
        history
    }

    /// The steps of one of the [`RANGES`] up to `now_ms`, divided where samples are missing.
    pub fn runs(&self, range: usize, now_ms: u64) -> Vec<Vec<Step>> {
        let length_ms = RANGES[range].1;
        let mut steps = Vec::from(self.0.borrow()[range].clone());
        steps.retain(|step| step.at_ms + length_ms >= now_ms);
        let follows =
            |a: &Step, b: &Step| b.at_ms - a.at_ms <= 2 * length_ms / STEPS + 4 * SAMPLE_MS;
        steps.chunk_by(follows).map(Vec::from).collect()
    }

    fn record(&self, at_ms: u64, sample: Sample) {
        self.0.send_modify(|ranges| {
            for (steps, (_, length_ms)) in ranges.iter_mut().zip(RANGES) {
                // The clock may have been set back.
                while steps.pop_back_if(|step| step.at_ms > at_ms).is_some() {}
                let number = |ms| ms / (length_ms / STEPS);
                match steps.back_mut().filter(|last| number(last.at_ms) == number(at_ms)) {
                    Some(last) => last.add(at_ms, sample),
                    None => steps.push_back(Step { at_ms, means: sample, samples: 1 }),
                }
                if steps.len() as u64 > STEPS {
                    steps.pop_front();
                }
            }
        });
    }
}

impl Step {
    fn add(&mut self, at_ms: u64, sample: Sample) {
        (self.at_ms, self.samples) = (at_ms, self.samples + 1);
        for (mean, value) in self.means.as_flattened_mut().iter_mut().zip(sample.as_flattened()) {
            *mean += (value - *mean) / f64::from(self.samples);
        }
    }
}

async fn sample(core: &Core) -> Option<Sample> {
    let caller = Caller::User { user: Arc::new(Principal::new("yarn", &[])), address: None };
    let totals = core.call(caller, GetTotals).await.ok()?;
    let (usage, capacity, apps) = (totals.usage(), totals.capacity(), &totals.apps);
    let of = |index: usize| [usage.used, usage.pending, capacity].map(|it| it[index].max(0) as f64);
    let applications = [apps.running, apps.live.saturating_sub(apps.running), 0].map(f64::from);
    Some([of(MEMORY), of(VCORES), applications])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_bounded_and_keeps_means() {
        let history = History::default();
        for n in 0..3600 {
            history.record(n * SAMPLE_MS, [[(n % 2) as f64; 3]; 3]);
        }
        let [recent, hour, day] = [0, 1, 2].map(|range| history.runs(range, 7_200_000).concat());
        assert_eq!([recent.len(), hour.len(), day.len()], [300, 300, 25]);
        assert_eq!([recent[0].means[0][0], recent[1].means[0][0]], [0.0, 1.0]);
        assert!(day.iter().all(|step| (step.means[2][2] - 0.5).abs() < 1e-9));
    }

    #[test]
    fn a_pause_is_a_gap_and_a_clock_that_is_set_back_drops_the_future() {
        let history = History::default();
        for second in [0, 2, 4, 100, 102, 200, 150] {
            history.record(second * 1000, Sample::default());
        }
        assert!(history.runs(0, 150_000).iter().map(Vec::len).eq([3, 2, 1]));
    }
}
