//! What the cases have found, and the files that keep it.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use procfs::{CpuInfo, Current, Meminfo};
use ryarn_bench::command::check_writable;
use ryarn_bench::report::figure;
use serde::Serialize;
use serde_json::{Value, json};

use crate::args::{Args, Scheduler};
use crate::files::Files;
use crate::table::{Better, Measure, cell};
use crate::trial::Reading;

pub struct Results<'a> {
    args: &'a Args,
    hardware: String,
    sections: Vec<Section>,
    is_saved: bool,
}

/// What one case has found under one scheduler.
#[derive(Serialize)]
pub struct Section {
    pub title: String,
    scheduler: Scheduler,
    pub goals: Vec<Goal>,
    /// Why figures are missing.
    pub problems: Vec<String>,
    pub seconds: u64,
    /// The readings behind the text.
    pub data: Value,
    #[serde(skip)]
    paragraphs: Vec<String>,
}

/// A row of the summary.
#[derive(Default, Serialize)]
pub struct Goal {
    pub measure: String,
    pub stock: Option<f64>,
    pub ryarn: Option<f64>,
    pub result: String,
    /// Empty for a figure that is only reported.
    pub target: String,
    /// `None` if there is no target, or a figure is missing.
    pub is_met: Option<bool>,
}

impl<'a> Results<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        [&args.markdown, &args.json].into_iter().flatten().try_for_each(|it| check_writable(it))?;
        Ok(Self { args, hardware: hardware()?, sections: Vec::new(), is_saved: true })
    }

    /// Writes the files anew. If that fails, the cases go on.
    pub fn add(&mut self, section: Section) {
        self.sections.push(section);
        let sections = self.sections.iter().map(|section| format!("\n{section}"));
        let markdown = self.summary() + &sections.collect::<String>();
        let all =
            json!({ "hardware": self.hardware, "method": self.method(), "cases": self.sections });
        let write = |path: &Option<PathBuf>, text: String| {
            path.as_ref().is_none_or(|path| {
                let written = std::fs::write(path, text);
                written
                    .map_err(|error| eprintln!("cannot write {}: {error}", path.display()))
                    .is_ok()
            })
        };
        self.is_saved =
            write(&self.args.markdown, markdown) & write(&self.args.json, format!("{all:#}\n"));
    }

    /// Whether every figure was measured and saved. A missed target does not count against that.
    pub fn is_complete(&self) -> bool {
        self.is_saved && self.sections.iter().all(|section| section.problems.is_empty())
    }

    /// The targets, the hardware and the method.
    pub fn summary(&self) -> String {
        let mut text = String::new();
        for &scheduler in &self.args.scheduler {
            let sections = || self.sections.iter().filter(|it| it.scheduler == scheduler);
            let goals = sections().flat_map(|section| &section.goals);
            let rows: String = goals.map(|goal| format!("{goal}\n")).collect();
            if !rows.is_empty() {
                text += &format!("## Targets under {scheduler:?}\n\n");
                text += "| Measure | Stock | ryarn | Result | Target | Met |\n|---|--:|--:|---|---|---|\n";
                text += &(rows + "\n");
            }
            for Section { title, problems, .. } in sections() {
                text.extend(
                    problems.iter().map(|problem| format!("**{title} failed:** {problem}\n\n")),
                );
            }
        }
        text + &format!("Hardware: {}\n\nMethod: {}\n", self.hardware, self.method())
    }

    fn method(&self) -> String {
        let args = self.args;
        let settings = |&scheduler| {
            let files = Files { args, scheduler, leaves: args.leaf_queues, preemption: false };
            let pairs = files.settings().into_iter().map(|(key, value)| format!("`{key}={value}`"));
            format!(" Under {scheduler:?}: {}.", pairs.collect::<Vec<_>>().join(", "))
        };
        let caveat = match cfg!(debug_assertions) || args.shrink > 1 {
            true => " This was a debug build or a shrunk run: do not quote these figures.",
            false => "",
        };
        format!(
            "Hadoop {} and ryarn run in turn on loopback, on the same files, with {} leaf queues \
             on two levels.{} Stock logs at WARN and has the {} collector (for the large load, the default one); ryarn logs at {}. Stock \
             warms up until its cost has levelled off, or for {:?}; ryarn needs only the time to \
             fill the cluster. CPU and memory come from /proc, over the measured time and at its \
             end. Latencies count from when a call was due, and include up to a millisecond of \
             timer rounding.{caveat}",
            ryarn_rig::REFERENCE_VERSION,
            args.leaf_queues,
            args.scheduler.iter().map(settings).collect::<String>(),
            args.stock_collector,
            args.ryarn_log.to_uppercase(),
            args.stock_warm_up.0,
        )
    }
}

impl Section {
    pub fn new(case: &str, scheduler: Scheduler) -> Self {
        Self {
            title: format!("{case} under {scheduler:?}"),
            scheduler,
            goals: Vec::new(),
            problems: Vec::new(),
            seconds: 0,
            data: Value::Null,
            paragraphs: Vec::new(),
        }
    }

    pub fn say(&mut self, paragraph: impl Into<String>) {
        self.paragraphs.push(paragraph.into());
    }

    /// Adds the goal that ryarn is `times` better than stock at `measure`, under `load`.
    pub fn aim(
        &mut self,
        load: &str,
        measure: Measure,
        readings: [Option<&Reading>; 2],
        times: f64,
    ) {
        let (label, values) = (format!("{load}: {}", measure.0), measure.values(readings));
        self.goals.push(Goal::ratio(label, measure.1, values, times));
    }
}

impl Goal {
    /// That ryarn's value, the second, is `times` better than stock's.
    pub fn ratio(measure: String, better: Better, values: [Option<f64>; 2], times: f64) -> Self {
        let ratio = better.times(values);
        Self {
            measure,
            stock: values[0],
            ryarn: values[1],
            result: ratio.map(|it| format!("{} times better", figure(it))).unwrap_or_default(),
            target: format!("{times} times"),
            is_met: ratio.map(|ratio| ratio >= times),
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { measure, result, target, .. } = self;
        let met = match self.is_met {
            Some(true) => "yes",
            Some(false) => "**no**",
            None if target.is_empty() => "",
            None => "not measured",
        };
        let (stock, ryarn) = (cell(self.stock), cell(self.ryarn));
        write!(f, "| {measure} | {stock} | {ryarn} | {result} | {target} | {met} |")
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {} ({} s)", self.title, self.seconds)?;
        self.paragraphs.iter().try_for_each(|paragraph| writeln!(f, "\n{paragraph}"))?;
        self.problems.iter().try_for_each(|problem| writeln!(f, "\n**Failed:** {problem}"))
    }
}

fn hardware() -> Result<String> {
    let cpus = CpuInfo::current()?;
    Ok(format!(
        "{} cores ({}) and {:.0} GB, under Linux {}, shared by the ResourceManager and the generator.",
        std::thread::available_parallelism()?,
        cpus.model_name(0).unwrap_or(std::env::consts::ARCH),
        Meminfo::current()?.mem_total as f64 / f64::from(1 << 30),
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_without_both_figures_is_not_met() {
        let row = |values| Goal::ratio("CPU".into(), Better::Lower, values, 5.0).to_string();
        let met = "| CPU | 1.00 | 0.125 | 8.00 times better | 5 times | yes |";
        assert_eq!(row([Some(1.0), Some(0.125)]), met);
        assert!(row([Some(1.0), Some(0.25)]).ends_with("| **no** |"));
        assert!(row([None, Some(0.1)]).ends_with("| not measured |"));
    }
}
