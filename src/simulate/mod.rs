//! `ryarn simulate`. Each simulation has a folder.

mod sla;

use std::process::ExitCode;

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(subcommand)]
    simulation: Simulation,
}

#[derive(clap::Subcommand, Debug)]
enum Simulation {
    /// Tasks with deadlines and budgets on rented nodes, under the ILP and the greedy planner
    Sla(sla::Args),
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    match &args.simulation {
        Simulation::Sla(args) => sla::run(args),
    }
}
