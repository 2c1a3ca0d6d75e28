//! The experiments. Each fills a section of the results.

mod churn;
mod failover;
mod large;
mod memory;
mod overheads;
mod plain;
mod polling;
mod recovery;
mod refresh;
mod wide;

use std::time::Instant;

use anyhow::{Context, Result};
use ryarn_bench::am::{ChurnJob, Job};
use ryarn_bench::workload::Workload;

use crate::args::{Args, Scheduler, Side};
use crate::bench::{Bench, surviving_panics};
use crate::results::Section;

type Run = fn(&Bench, &mut Section) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
enum Sides {
    Both,
    RyarnAlone,
}

#[derive(Clone, Copy, PartialEq)]
enum Under {
    EachScheduler,
    FirstScheduler,
}

const CASES: &[(&str, Run, Sides, Under)] = &[
    ("churn", churn::run, Sides::Both, Under::EachScheduler),
    ("large", large::run, Sides::Both, Under::EachScheduler),
    ("overheads", overheads::run, Sides::RyarnAlone, Under::EachScheduler),
    ("polling", polling::run, Sides::RyarnAlone, Under::FirstScheduler),
    ("wide", wide::run, Sides::RyarnAlone, Under::EachScheduler),
    ("refresh", refresh::run, Sides::RyarnAlone, Under::EachScheduler),
    ("memory", memory::run, Sides::RyarnAlone, Under::FirstScheduler),
    ("recovery", recovery::run, Sides::Both, Under::FirstScheduler),
    ("failover", failover::run, Sides::Both, Under::FirstScheduler),
];

/// One of [`CASES`], or else a workload that is run as it stands.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    name: &'a str,
    run: Option<Run>,
}

/// What to run, in order. Fails if a name means nothing.
pub fn choose(args: &Args) -> Result<Vec<(Case<'_>, Scheduler)>> {
    let mut runs = Vec::new();
    for name in &args.cases {
        let (run, schedulers) = match CASES.iter().find(|case| case.0 == name) {
            Some((_, _, Sides::RyarnAlone, _)) if args.only == Some(Side::Stock) => continue,
            Some(&(_, run, _, Under::FirstScheduler)) => (Some(run), &args.scheduler[..1]),
            Some(&(_, run, _, Under::EachScheduler)) => (Some(run), &args.scheduler[..]),
            None => (None, &args.scheduler[..]),
        };
        let load = if run.is_some() { "steady" } else { name };
        Workload::read(Some(load.as_ref()), &args.flags)?;
        runs.extend(schedulers.iter().map(|&scheduler| (Case { name, run }, scheduler)));
    }
    Ok(runs)
}

impl Case<'_> {
    /// A failure is noted in the section, beside whatever was measured before it.
    pub fn run(self, bench: &Bench) -> Section {
        let (mut section, began) = (Section::new(self.name, bench.scheduler), Instant::now());
        eprintln!("{}", section.title);
        let outcome = surviving_panics(|| match self.run {
            Some(run) => run(bench, &mut section),
            None => plain::run(bench, &mut section, self.name),
        });
        section.problems.extend(outcome.err().map(|error| format!("{error:#}")));
        section.seconds = began.elapsed().as_secs();
        section
    }
}

/// The job of a preset that churns.
fn churn_job(workload: &Workload) -> Result<ChurnJob> {
    let job = workload.groups.first().and_then(|group| match *group.job {
        Job::Churn(job) => Some(job),
        _ => None,
    });
    job.context("this case needs churning AMs")
}

/// The steady load, on nodes so large that the highest step of a climb still finds room.
pub fn roomy_steady(bench: &Bench) -> Result<Workload> {
    const GROWTH: u32 = 16;
    let mut workload = bench.workload("steady")?;
    let size = &mut workload.node_size;
    size.memory_mb = size.memory_mb.saturating_mul(GROWTH);
    size.vcores *= GROWTH;
    Ok(workload)
}

fn describe(workload: &Workload) -> String {
    let connections = match workload.connections {
        Some(count) => format!("{count} connections"),
        None => "a connection each".to_owned(),
    };
    let work = match churn_job(workload) {
        Ok(ChurnJob { containers, lifetime, .. }) if workload.groups.len() == 1 => {
            let lifetime = lifetime.map_or("that never end".to_owned(), |it| format!("of {it:?}"));
            format!(", and each keeps {containers} containers {lifetime}")
        }
        _ => String::new(),
    };
    format!(
        "{} nodes of {} MB, on {connections}. {} applications call every {:?}{work}.",
        workload.nodes,
        workload.node_size.memory_mb,
        workload.applications(),
        workload.poll,
    )
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn chosen(line: &str) -> Result<String> {
        let args = Args::parse_from(line.split(' '));
        let runs = choose(&args)?.into_iter();
        Ok(runs.map(|(case, scheduler)| format!("{} {scheduler:?};", case.name)).collect())
    }

    #[test]
    fn cases_run_under_the_schedulers_and_on_the_sides_that_they_suit() {
        let all = "peak Capacity;peak Fair;memory Capacity;";
        assert_eq!(chosen("compare peak memory").unwrap(), all);
        let stock = chosen("compare --only stock --scheduler fair").unwrap();
        assert_eq!(stock, "churn Fair;large Fair;");
        assert!(chosen("compare churn chrun").is_err());
    }
}
