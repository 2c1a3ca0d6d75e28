//! `ryarn simulate sla`: the same tasks under the ILP planner and the greedy one.

mod report;
mod workload;
mod world;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::value_parser;
use ryarn_conf::Planner;

use self::workload::MINUTE_MS;
use self::world::Outcome;

const DELAYS_MIN: [u64; 7] = [0, 10, 20, 30, 40, 50, 60];

#[derive(clap::Args, Debug)]
pub struct Args {
    /// How many tasks each run has
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = value_parser!(u16).range(1..=10_000))]
    tasks: u16,
    /// How many runs each figure is summed over
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..))]
    seeds: u16,
    /// Make every deadline and budget tight, not half of them
    #[arg(long)]
    tight: bool,
    /// Print the sums for no delay as JSON, in place of the table
    #[arg(long)]
    json: bool,
    /// Where the page with the plots goes [default: sla.html, but none with --json]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// The sums over the seeds, for one time between rounds.
struct Row {
    delay_min: u64,
    ilp: Outcome,
    greedy: Outcome,
}

/// The exit code is 1 if a promise was broken.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let html = args.html.clone().or_else(|| (!args.json).then(|| "sla.html".into()));
    if !args.json {
        println!("{}\n\n{}", report::setup(args), report::line(&report::HEADING));
    }
    let mut rows = Vec::new();
    for &delay_min in if html.is_some() { &DELAYS_MIN[..] } else { &DELAYS_MIN[..1] } {
        let row = play(args, delay_min)?;
        if !args.json {
            println!("{}", report::line(&row.cells()));
        }
        rows.push(row);
    }
    if args.json {
        println!("{:#}", rows[0].json());
    }
    if let Some(path) = html {
        let written = std::fs::write(&path, report::page(args, &rows));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("\nThe plots are in {}", path.display());
    }
    let is_kept = rows.iter().all(|row| row.ilp.violations + row.greedy.violations == 0);
    Ok(if is_kept { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn play(args: &Args, delay_min: u64) -> anyhow::Result<Row> {
    let mut row = Row { delay_min, ilp: Outcome::default(), greedy: Outcome::default() };
    for seed in 1..=args.seeds {
        let tasks = workload::tasks(seed.into(), args.tasks.into(), args.tight);
        for (planner, sum) in [(Planner::Ilp, &mut row.ilp), (Planner::Greedy, &mut row.greedy)] {
            let outcome =
                world::run(workload::settings(&tasks, planner)?, &tasks, delay_min * MINUTE_MS);
            *sum += outcome
                .with_context(|| format!("seed {seed}, {delay_min} minutes, {planner:?}"))?;
        }
    }
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solver_keeps_every_promise_for_less() {
        let args = Args { tasks: 60, seeds: 1, tight: false, json: false, html: None };
        let rows = [0, 20].map(|delay_min| play(&args, delay_min).unwrap());
        for Row { ilp, greedy, .. } in &rows {
            assert_eq!((ilp.tasks, ilp.violations, greedy.violations), (60, 0, 0));
            assert!(ilp.accepted == greedy.accepted && (40..60).contains(&ilp.accepted));
            assert!(ilp.cost_micros < greedy.cost_micros, "{ilp:?} against {greedy:?}");
        }
        assert_eq!(report::page(&args, &rows).matches("<svg").count(), 4);
    }
}
