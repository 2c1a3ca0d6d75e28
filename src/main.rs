//! The `ryarn` command. Each subcommand has a file, which only wires crates together.

mod conf_args;
mod logging;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A drop-in replacement for Hadoop YARN's ResourceManager.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the ResourceManager in the foreground, until SIGTERM or Ctrl-C
    Serve(serve::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(args) => serve::run(&args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("ryarn: {error:#}");
        ExitCode::FAILURE
    })
}
