//! Records scenarios on the stock ResourceManager, and plays them over RPC.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use ryarn_rig::Sandbox;
use ryarn_scenarios::{Backend, Case, Family, Ryarn, Side, Stock, check_each, is_selected, play};

/// Scheduling scenarios. A NAME selects every scenario whose name holds it; none selects all.
#[derive(Parser)]
enum Command {
    /// Plays scenarios on the stock ResourceManager, and writes down what comes of them.
    Record { names: Vec<String> },
    /// Plays scenarios over RPC, and compares with their records.
    Play {
        /// The ryarn binary to play against, instead of the stock ResourceManager.
        #[arg(long, value_name = "BINARY")]
        ryarn: Option<PathBuf>,
        /// Names stock's nodes with another port. An outcome that then changes follows hash order.
        #[arg(long, value_name = "PORT", conflicts_with = "ryarn")]
        node_port: Option<u16>,
        /// Prints each step, and each heartbeat's grants and reservations.
        #[arg(long)]
        trace: bool,
        names: Vec<String>,
    },
    /// Prints scenarios with their records, generated ones included.
    Print { names: Vec<String> },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Record { names } => record(&names),
        Command::Play { ryarn, node_port, trace, names } => {
            let mut cases = selected(&names)?;
            cases.sort_by_key(resource_types);
            let sandbox = Sandbox::new("scenarios");
            let (mut backend, side): (Box<dyn Backend>, _) = match ryarn {
                Some(binary) => {
                    (Box::new(Ryarn::new(&sandbox, binary.canonicalize()?)), Side::Ryarn)
                }
                None => {
                    let mut stock = Stock::new(&sandbox);
                    stock.node_port = node_port.unwrap_or(stock.node_port);
                    (Box::new(stock), Side::Stock)
                }
            };
            check_each(&cases, |case| case.compare(&play(case, backend.as_mut(), trace), side))
                .map_err(|report| anyhow!("\n{report}"))?;
            println!("{} scenarios went as recorded", cases.len());
            Ok(())
        }
        Command::Print { names } => {
            for case in selected(&names)? {
                println!("# == {}\n{}", case.name, case.text());
            }
            Ok(())
        }
    }
}

fn record(names: &[String]) -> Result<()> {
    selected(names)?;
    let mut stock = Stock::new(&Sandbox::new("scenarios"));
    for family in Family::ALL {
        let mut cases = family.load()?;
        let mut chosen: Vec<_> =
            (0..cases.len()).filter(|&at| is_selected(&cases[at], names)).collect();
        chosen.sort_by_key(|&at| resource_types(&cases[at]));
        for at in chosen {
            println!("{}", cases[at].name);
            let played = play(&cases[at], &mut stock, false);
            cases[at].record(played);
            family.save(&cases, at)?;
        }
    }
    Ok(())
}

fn selected(names: &[String]) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for family in Family::ALL {
        cases.extend(family.load()?.into_iter().filter(|case| is_selected(case, names)));
    }
    ensure!(!cases.is_empty(), "no scenario's name holds any of {names:?}");
    Ok(cases)
}

/// Stock needs a new JVM whenever these change, so cases that agree on them are played together.
fn resource_types(case: &Case) -> Vec<(String, String)> {
    case.scenario.configuration.resource_types()
}
