//! Progress on standard error: a bar on a terminal, and a line a second elsewhere.

use std::io::{Write, stderr};

use indicatif::{ProgressBar, ProgressStyle};

use crate::load::{Phase, Watcher};
use crate::report::{Sample, figure};
use crate::workload::Workload;

/// Shows how a run is going. Dropping it clears the bar.
pub struct Progress {
    bar: ProgressBar,
    phase: &'static str,
}

impl Progress {
    /// For a run of `workload`.
    pub fn new(workload: &Workload) -> Self {
        let length = workload.duration.map(|time| workload.warm_up + time);
        let template = match length {
            Some(_) => "{prefix:<11} {bar:12} {pos}/{len} s {wide_msg}",
            None => "{prefix:<11} {spinner} {pos} s {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(length.map_or(0, |time| time.as_secs()));
        Self { bar: bar.with_style(style), phase: "" }
    }

    fn line(&self, text: &str) {
        if self.bar.is_hidden() {
            // Nobody may be reading, and the run must still clean up.
            let _ = writeln!(stderr(), "{text}");
        }
    }
}

impl Watcher for Progress {
    fn phase(&mut self, phase: Phase) {
        self.phase = match phase {
            Phase::Registering => "registering",
            Phase::WarmingUp => "warming up",
            Phase::Measuring => "measuring",
            Phase::CleaningUp => "cleaning up",
        };
        self.bar.set_prefix(self.phase);
        self.line(self.phase);
    }

    fn sample(&mut self, sample: &Sample) {
        let (held, asked_for) = (sample.containers, sample.asked_for);
        let p99 = sample.heartbeat_p99_ms.map_or("-".to_owned(), figure);
        let text = format!(
            "{:.0} grants/s, {held} held, {asked_for} asked for, heartbeat p99 {p99} ms",
            sample.grants_per_s
        );
        self.line(&format!("{:>6.0} s  {text}", sample.time_s));
        self.bar.set_position(sample.time_s.round() as u64);
        self.bar.set_message(text);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
