//! Runs the stock ResourceManager and ryarn in turn on the same files and loads, and prints the
//! ratios. `docs/load.md` describes the method.
//!
//! A new load is a workload file. A new figure is a line in `table::MEASURES`.

mod case;
mod files;
mod side;
mod table;

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use ryarn_bench::command::check_writable;
use ryarn_bench::workload::{Flags, Span};

use case::{Case, Comparison};

/// As in `ryarn`: the generator is to take as little CPU as it can.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the stock ResourceManager and ryarn in turn on the same files and loads.
#[derive(Parser)]
#[command(name = "ryarn-compare")]
struct Args {
    /// Presets, workload files or traces
    #[arg(default_values = ["steady", "peak", "large"])]
    loads: Vec<PathBuf>,
    /// The scheduler of both sides
    #[arg(long, default_value = "capacity")]
    scheduler: Scheduler,
    /// Multiplies the containers of each churning AM, and the size of the nodes
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    scale: f64,
    /// Leaf queues, ten to a parent
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    leaf_queues: u32,
    /// A setting for both sides
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = key_and_value)]
    overrides: Vec<(String, String)>,
    /// Run one side only
    #[arg(long, value_name = "SIDE")]
    only: Option<Which>,
    /// Also write all figures and both sides' reports as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// The generator's threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    threads: u8,

    /// Let the stock one schedule asynchronously (under Fair: continuously)
    #[arg(long)]
    stock_async: bool,
    /// Its heap [default: 4096 for peak, 2048 for large, else 1024]
    #[arg(long, value_name = "MB")]
    stock_heap_mb: Option<u32>,
    /// Its warm-up [default: 100s, or the load's own if that is longer or the load ends by itself]
    #[arg(long, value_name = "TIME")]
    stock_warm_up: Option<Span>,

    /// ryarn's binary [default: built here, in release mode]
    #[arg(long, value_name = "FILE")]
    ryarn: Option<PathBuf>,
    /// Its RYARN_LOG
    #[arg(long, value_name = "LEVEL", default_value = "warn")]
    ryarn_log: String,

    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Scheduler {
    Capacity,
    Fair,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Which {
    Stock,
    Ryarn,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let cases = args.loads.iter().map(|load| Case::new(load, &args));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    args.json.as_deref().map_or(Ok(()), check_writable)?;
    let ryarn = match (&args.ryarn, args.only) {
        (_, Some(Which::Stock)) => None,
        (Some(path), _) => Some(path.canonicalize().context("--ryarn")?),
        (None, _) => Some(build_ryarn()?),
    };
    let (hardware, method) = (table::hardware()?, table::method(&args));
    let mut comparisons: Vec<Comparison> = Vec::new();
    let save = |comparisons: &[Comparison]| {
        let Some(path) = &args.json else {
            return Ok(());
        };
        let loads: Vec<_> = comparisons.iter().map(table::json).collect();
        let all = serde_json::json!({ "hardware": hardware, "method": method, "loads": loads });
        let written = std::fs::write(path, format!("{all:#}\n"));
        written.with_context(|| format!("cannot write {}", path.display()))
    };
    for case in cases {
        let comparison = case.run(&args, ryarn.as_deref());
        println!("{}", table::markdown(&comparison));
        comparisons.push(comparison);
        save(&comparisons)?;
    }
    println!("Hardware: {hardware}\n\nMethod: {method}");
    Ok(match comparisons.iter().all(|one| one.problems.is_empty()) {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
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

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it is not KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
