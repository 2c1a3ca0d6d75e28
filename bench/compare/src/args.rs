//! The command line.

use std::fmt;
use std::path::PathBuf;

use clap::{Parser, ValueEnum, value_parser};
use ryarn_bench::workload::{Flags, Span};

/// Runs the stock ResourceManager and ryarn in turn on the same files and loads.
#[derive(Parser)]
#[command(name = "ryarn-compare")]
pub struct Args {
    /// Cases (churn, large, overheads, polling, wide, refresh, memory, recovery, failover), presets
    /// of `ryarn load`, workload files or traces
    #[arg(default_values = ["churn", "large", "overheads", "wide", "refresh", "memory"])]
    pub cases: Vec<String>,
    /// The schedulers of both sides
    #[arg(long, value_delimiter = ',', default_value = "capacity,fair")]
    pub scheduler: Vec<Scheduler>,
    /// Leaf queues, ten to a parent
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    pub leaf_queues: u32,
    /// A setting for both sides
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub overrides: Vec<(String, String)>,
    /// Run one side only
    #[arg(long, value_name = "SIDE")]
    pub only: Option<Side>,
    /// Divide the cases' times and their fixed sizes by this, for a trial of the command
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub shrink: u32,
    /// Keep the tables in this file, which is written anew after each case
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// The same for all figures, as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// The generator's threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    pub threads: u8,

    /// Let the stock one schedule asynchronously (under Fair: continuously)
    #[arg(long)]
    pub stock_async: bool,
    /// Its heap. `large` tries each in turn until one serves [default: 2048,4096 for large, else 4096]
    #[arg(long, value_name = "MB", value_delimiter = ',')]
    pub stock_heap_mb: Vec<u32>,
    /// Its garbage collector. `large` always has the JVM's default
    #[arg(long, value_name = "NAME", default_value = "Parallel", value_parser = ["Parallel", "G1", "Serial"])]
    pub stock_collector: String,
    /// The longest that it warms up, if its cost does not level off before
    #[arg(long, value_name = "TIME", default_value = "140s")]
    pub stock_warm_up: Span,

    /// ryarn's binary [default: built here, in release mode]
    #[arg(long, value_name = "FILE")]
    pub ryarn: Option<PathBuf>,
    /// Its RYARN_LOG
    #[arg(long, value_name = "LEVEL", default_value = "warn")]
    pub ryarn_log: String,

    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, serde::Serialize)]
pub enum Scheduler {
    Capacity,
    Fair,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Side {
    Stock,
    Ryarn,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Stock, Self::Ryarn];
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stock => "stock",
            Self::Ryarn => "ryarn",
        })
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it is not KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
