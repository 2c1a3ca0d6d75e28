//! Plays seeds before the auditor, or shows one.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use ryarn_simulation::{Scenario, Tally, Traffic, check, check_seed};

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to play.
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// Print the first seed's scenario and all its traffic.
    #[arg(long, conflicts_with = "count")]
    trace: bool,
}

fn main() -> ExitCode {
    let Options { seed: first, count, trace } = Options::parse();
    let (mut tally, mut failures) = (Tally::default(), 0);
    for seed in first..first.saturating_add(count) {
        match if trace { show(seed) } else { check_seed(seed, ()) } {
            Ok(run) => tally += run,
            Err(violation) => {
                failures += 1;
                print(format_args!("seed {seed} fails {violation}"));
            }
        }
    }
    print(format_args!("{failures} of {count} seeds failed. The others had: {tally:?}"));
    ExitCode::from(u8::from(failures > 0))
}

fn show(seed: u64) -> Result<Tally, ryarn_simulation::Violation> {
    let scenario = Scenario::from_seed(seed);
    for (index, configuration) in scenario.configurations.iter().enumerate() {
        for (key, value) in &configuration.source {
            print(format_args!("configuration {index}: {key} = {value}"));
        }
    }
    scenario.nodes.iter().for_each(|node| print(format_args!("{node:?}")));
    (0..).zip(&scenario.jobs).for_each(|(index, job)| print(format_args!("job {index}: {job:?}")));
    scenario
        .faults
        .iter()
        .for_each(|(at_ms, fault)| print(format_args!("at {at_ms} ms: {fault:?}")));
    let Scenario { network, is_work_preserving, .. } = &scenario;
    print(format_args!("{network:?}, is_work_preserving: {is_work_preserving}"));
    check(&scenario, |now_ms: u64, traffic: Traffic<'_>| {
        if !matches!(traffic, Traffic::Asked { .. }) {
            print(format_args!("{now_ms:>7} {traffic}"));
        }
    })
}

/// A closed pipe ends the program quietly.
fn print(line: std::fmt::Arguments<'_>) {
    if writeln!(std::io::stdout(), "{line}").is_err() {
        std::process::exit(1);
    }
}
