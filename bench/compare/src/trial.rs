//! One ResourceManager under one load that goes through stages.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ryarn_bench::am::Level;
use ryarn_bench::load::Steered;
use ryarn_bench::report::{Verdict, Window, figure};
use ryarn_bench::workload::Workload;

use crate::args::Side;
use crate::bench::Bench;
use crate::server::Server;

/// How long a container of the peak load runs.
const SHORT_LIFE: Duration = Duration::from_secs(1);
/// A JVM whose compiler takes less than this has little left to compile.
const IDLE_COMPILER_CORES: f64 = 0.03;
/// A cost that is above this share of the one before has stopped falling.
const LEVEL: f64 = 0.95;
const BUSY_CORES: f64 = 0.75;
const MAX_CONTAINERS: u32 = 10_000;

pub struct Trial<'a> {
    bench: Bench<'a>,
    server: &'a Server,
    pub load: Steered,
    began: Instant,
}

/// The figures for a stretch of time.
#[derive(Clone, Default, serde::Serialize)]
pub struct Reading {
    pub cores: f64,
    /// The parts of `cores` that a JVM spent on compiling and on collecting garbage.
    pub compiler_cores: f64,
    pub collector_cores: f64,
    /// At the end.
    pub resident_mb: f64,
    pub window: Window,
    pub verdict: Verdict,
}

/// One stage of a rising load.
#[derive(Clone, serde::Serialize)]
pub struct Step {
    /// Of each AM.
    pub containers: u32,
    pub reading: Reading,
}

/// The stages of a rising load. Only the last may be one that was not sustained.
#[derive(Default, serde::Serialize)]
pub struct Climb {
    pub steps: Vec<Step>,
    /// Why the step after the last has no figures.
    pub failure: Option<String>,
}

impl<'a> Trial<'a> {
    pub async fn start(bench: &Bench<'a>, server: &'a Server, workload: &Workload) -> Result<Self> {
        let load = Steered::start(&server.target(), workload, &bench.options()).await;
        let load = load.with_context(|| server.last_words())?;
        Ok(Self { bench: *bench, server, load, began: Instant::now() })
    }

    /// Measures for `span`, or until the jobs end, and shows the figures on standard error.
    pub async fn read(&self, stage: &str, span: impl Into<Option<Duration>>) -> Result<Reading> {
        let (reading, ()) = self.read_during(stage, self.load.wait(span.into())).await?;
        Ok(reading)
    }

    /// The same for the time that `work` takes, with its outcome.
    pub async fn read_during<T>(
        &self,
        stage: &str,
        work: impl Future<Output = T>,
    ) -> Result<(Reading, T)> {
        let before = self.server.usage()?;
        let measured = self.load.measure_during(work).await;
        let ((window, verdict), outcome) = measured.with_context(|| self.server.last_words())?;
        let after = self.server.usage()?;
        let [cores, compiler_cores, collector_cores] = after.cores_since(&before);
        let resident_mb = after.resident_mb;
        let reading =
            Reading { cores, compiler_cores, collector_cores, resident_mb, window, verdict };
        eprintln!("{:>5} s  {stage}: {}", self.began.elapsed().as_secs(), reading.brief());
        Ok((reading, outcome))
    }

    /// Lets the load run for `least`, and a JVM until its cost has levelled off or its time is up.
    pub async fn warm_up(&self, least: Duration) -> Result<()> {
        let limit = self.bench.shrunk(self.bench.args.stock_warm_up.0);
        let mut earlier = self.read("warming up", least).await?;
        while self.server.side == Side::Stock && self.began.elapsed() < limit {
            let reading = self.read("warming up", self.bench.seconds(10)).await?;
            if reading.has_levelled_off(&earlier) {
                break;
            }
            earlier = reading;
        }
        Ok(())
    }

    /// Takes each AM to `containers` of one second, and waits for the flow to settle. The AMs get
    /// there in thirds, because a turn takes three polls, and what is asked for together would stay
    /// together.
    pub async fn churn(&self, from: u32, containers: u32, settle: Duration) -> Result<()> {
        let poll = Duration::from_secs_f64(self.load.setup().poll_ms / 1e3);
        for third in 1..=3 {
            let containers = (from * (3 - third) + containers * third) / 3;
            self.load.set_level(Level { containers, lifetime: Some(SHORT_LIFE) });
            self.load.measure(Some(poll)).await?;
        }
        self.load.measure(Some(settle)).await.map(drop)
    }

    /// Doubles the churn, starting with `containers`, until it is not sustained. The AMs keep
    /// `from` now, which may run for up to `lifetime` more.
    pub async fn climb(&self, mut from: u32, mut containers: u32, lifetime: Duration) -> Climb {
        let mut climb = Climb::default();
        let usual = self.bench.seconds(3);
        let mut settle = usual.max(lifetime);
        while containers <= MAX_CONTAINERS / self.bench.args.shrink {
            let stage = format!("{containers} containers each");
            let step = async {
                self.churn(from, containers, settle).await?;
                // A whole number of turns, whether one takes three polls or four.
                let read = || self.read(&stage, self.bench.seconds(12));
                match read().await? {
                    reading if reading.looks_like_a_hiccup() => read().await,
                    reading => Ok(reading),
                }
            };
            match step.await {
                Ok(reading) => climb.steps.push(Step { containers, reading }),
                Err(error) => climb.failure = Some(format!("at {stage}: {error:#}")),
            }
            if climb.failure.is_some()
                || climb.steps.iter().any(|step| !step.reading.is_sustained())
            {
                break;
            }
            (from, containers, settle) = (containers, 2 * containers, usual);
        }
        climb
    }
}

impl Reading {
    /// Whether both the ResourceManager and the generator kept up.
    pub fn is_sustained(&self) -> bool {
        self.verdict.fell_behind.is_empty() && self.verdict.generator_was_bottleneck.is_empty()
    }

    /// Containers that were both granted and completed, each second.
    pub fn turnover_per_s(&self) -> f64 {
        self.window.grants_per_s.min(self.window.completions_per_s)
    }

    pub fn turnover_per_cpu_s(&self) -> f64 {
        self.turnover_per_s() / self.cores
    }

    /// Who did not keep up, and how that showed.
    pub fn trouble(&self) -> Option<String> {
        let (generator, behind) =
            (&self.verdict.generator_was_bottleneck, &self.verdict.fell_behind);
        let cores = format!(
            "The ResourceManager used {} cores and the generator {}",
            figure(self.cores),
            figure(self.window.generator_cores)
        );
        match (generator.is_empty(), behind.is_empty()) {
            (true, true) => None,
            (true, false) => {
                Some(format!("the ResourceManager fell behind: {}. {cores}", behind.join("; ")))
            }
            (false, true) => Some(format!(
                "the load generator ran short of CPU, and the ResourceManager did not fall behind: {}. {cores}",
                generator.join("; ")
            )),
            (false, false) => Some(format!(
                "the load generator ran short of CPU ({}), so it may be the cause that {}. {cores}",
                generator.join("; "),
                behind.join("; ")
            )),
        }
    }

    /// Whether it was not sustained although nobody was busy, as when the machine has paused.
    fn looks_like_a_hiccup(&self) -> bool {
        !self.is_sustained() && self.cores.max(self.window.generator_cores) < BUSY_CORES
    }

    fn has_levelled_off(&self, earlier: &Self) -> bool {
        self.is_sustained()
            && self.compiler_cores < IDLE_COMPILER_CORES
            && self.cores > LEVEL * earlier.cores
    }

    fn brief(&self) -> String {
        format!(
            "{:.3} cores (compiler {:.2}, collector {:.2}), generator {:.2}, {:.0} MB, \
             {:.0} grants/s, {:.0} held{}",
            self.cores,
            self.compiler_cores,
            self.collector_cores,
            self.window.generator_cores,
            self.resident_mb,
            self.window.grants_per_s,
            self.window.mean_containers,
            if self.is_sustained() { "" } else { ", not sustained" },
        )
    }
}

impl Climb {
    /// The step with the most containers for each CPU-second, sustained or not.
    pub fn most_efficient(&self) -> Option<&Step> {
        let efficiency = |step: &Step| step.reading.turnover_per_cpu_s();
        self.steps.iter().max_by(|a, b| efficiency(a).total_cmp(&efficiency(b)))
    }

    pub fn highest_sustained(&self) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.reading.is_sustained())
    }

    /// What ended it, in a few words that follow a side's name.
    pub fn limit(&self) -> &'static str {
        match self.steps.last().map(|step| &step.reading.verdict) {
            _ if self.failure.is_some() => "failed",
            Some(last) if !last.generator_was_bottleneck.is_empty() => {
                "was held back by the load generator's CPU"
            }
            Some(last) if !last.fell_behind.is_empty() => "fell behind",
            _ => "sustained every step",
        }
    }

    /// Why it went no higher.
    pub fn ending(&self) -> String {
        let trouble = self.steps.last().and_then(|step| {
            Some(format!("at {} containers each, {}", step.containers, step.reading.trouble()?))
        });
        (self.failure.clone().or(trouble)).unwrap_or_else(|| "it sustained every step".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(cores: f64, compiler_cores: f64) -> Reading {
        Reading { cores, compiler_cores, ..Reading::default() }
    }

    #[test]
    fn a_warm_up_goes_on_while_the_cost_falls_or_the_compiler_works() {
        let earlier = reading(1.0, 0.0);
        assert!(reading(0.98, 0.01).has_levelled_off(&earlier));
        assert!(!reading(0.9, 0.01).has_levelled_off(&earlier));
        assert!(!reading(1.0, 0.2).has_levelled_off(&earlier));
    }

    #[test]
    fn a_climb_says_who_gave_out() {
        let step = |containers, cores| {
            let mut reading = reading(cores, 0.0);
            reading.window.grants_per_s = f64::from(containers);
            reading.window.completions_per_s = f64::from(containers);
            Step { containers, reading }
        };
        let mut climb = Climb { steps: vec![step(30, 0.5), step(60, 0.6)], failure: None };
        climb.steps[1].reading.verdict.generator_was_bottleneck.push("busy".into());
        assert_eq!(climb.highest_sustained().unwrap().containers, 30);
        assert_eq!(climb.most_efficient().unwrap().containers, 60);
        assert!(climb.ending().starts_with("at 60 containers each, the load generator ran short"));
    }
}
