//! The `ryarn` command. Each subcommand has a file, which only wires crates together.

mod check;
mod completions;
mod conf_args;
mod demo;
mod help;
mod load;
mod logging;
mod node;
mod provision;
mod serve;
mod simulate;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The system's allocator took a sixth of the core's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A drop-in replacement for Hadoop YARN's ResourceManager.
#[derive(Parser)]
#[command(version, long_version = help::version(), after_help = help::RYARN)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the ResourceManager in the foreground, until SIGTERM or Ctrl-C
    #[command(after_help = help::SERVE)]
    Serve(serve::Args),
    /// Validate the configuration, and print the queues and the settings that have no effect
    #[command(after_help = help::CHECK)]
    Check(check::Args),
    /// Ask the ResourceManager why an application waits
    #[command(after_help = help::WHY)]
    Why(why::Args),
    /// Run a whole cluster and a job in this process, on free loopback ports
    #[command(after_help = help::DEMO)]
    Demo(demo::Args),
    /// Run a small NodeManager whose containers are processes, until SIGTERM or Ctrl-C
    #[command(after_help = help::NODE)]
    Node(node::Args),
    /// Load-test any ResourceManager with simulated nodes and synthetic AMs
    #[command(after_help = help::LOAD)]
    Load(Box<load::Args>),
    /// Play a workload in virtual time, and compare the waits and shares under two configurations
    Simulate(Box<simulate::Args>),
    /// Rent and release nodes that are processes here; for ryarn.sla.provision.command
    #[command(after_help = help::PROVISION)]
    Provision(provision::Args),
    /// Print a script with which a shell completes ryarn's commands and flags
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(args) => serve::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Why(args) => why::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Node(args) => node::run(&args),
        Command::Load(args) => load::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Provision(args) => provision::run(&args),
        Command::Completions(args) => completions::run(&args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("ryarn: {error:#}");
        ExitCode::FAILURE
    })
}
