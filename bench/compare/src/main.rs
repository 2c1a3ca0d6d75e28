//! Runs the stock ResourceManager and ryarn in turn on the same files and loads, and prints the
//! figures beside their targets. `docs/load.md` describes the method.
//!
//! A new load is a workload file. A new figure is a line in `table::MEASURES`. A new experiment is
//! a module in `cases`.

mod args;
mod bench;
mod cases;
mod files;
mod outage;
mod results;
mod server;
mod table;
mod trial;

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use args::Args;
use bench::Bench;
use results::Results;

/// As in `ryarn`: the generator is to take as little CPU as it can.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let runs = cases::choose(&args)?;
    let mut results = Results::new(&args)?;
    let ryarn = match &args.ryarn {
        Some(path) => path.canonicalize().context("--ryarn")?,
        None => build_ryarn()?,
    };
    for (case, scheduler) in runs {
        let section = case.run(&Bench { args: &args, scheduler, ryarn: &ryarn });
        println!("{section}");
        results.add(section);
    }
    println!("{}", results.summary());
    Ok(if results.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Builds the release binary of this checkout, and gives its path.
fn build_ryarn() -> Result<PathBuf> {
    let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
    let output = Command::new(cargo)
        .args(["build", "--release", "--package=ryarn", "--bin=ryarn"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo; name a binary with --ryarn")?;
    ensure!(output.status.success(), "ryarn does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout);
    let messages = messages.into_iter::<serde_json::Value>().flatten();
    let binaries = messages.filter_map(|message| Some(message["executable"].as_str()?.into()));
    binaries.last().context("cargo named no binary")
}
