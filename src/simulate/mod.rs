//! `ryarn simulate`: the rehearsal of a workload, and a folder for each other simulation.

mod sla;

use std::process::ExitCode;

use ryarn_rehearsal::{EXAMPLES, RehearsalArgs};

use crate::conf_args::ConfArgs;

#[derive(clap::Args, Debug)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    simulation: Option<Simulation>,
    #[command(flatten)]
    conf: ConfArgs,
    #[command(flatten)]
    rehearsal: RehearsalArgs,
}

#[derive(clap::Subcommand, Debug)]
enum Simulation {
    /// Tasks with deadlines and budgets on rented nodes, under the ILP and the greedy planner
    Sla(sla::Args),
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    match &args.simulation {
        Some(Simulation::Sla(args)) => sla::run(args),
        None => {
            args.rehearsal.run(args.conf.dir(), &args.conf.overrides).map(|()| ExitCode::SUCCESS)
        }
    }
}
