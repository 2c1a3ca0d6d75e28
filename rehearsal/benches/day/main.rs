//! A day of a busy cluster of 1,000 nodes, which is to take under a minute.
//!
//! `cargo bench -p ryarn-rehearsal`. The flags of `ryarn simulate` may follow a `--`.

use std::path::Path;
use std::time::Instant;

use clap::Parser;
use ryarn_rehearsal::RehearsalArgs;

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TARGET_S_PER_DAY: f64 = 60.0;

#[derive(Parser)]
struct Cli {
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[command(flatten)]
    rehearsal: RehearsalArgs,
}

fn main() -> anyhow::Result<()> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/day");
    let mut arguments: Vec<_> = std::env::args_os().collect();
    arguments.insert(1, dir.join("day.toml").into());
    let began = Instant::now();
    let report = Cli::parse_from(arguments).rehearsal.rehearse(Some(&dir), &[])?;
    let (took_s, run) = (began.elapsed().as_secs_f64(), &report.runs[0].result);
    let day_s = took_s * 86_400.0 / run.seconds;
    println!("{report}\n{} heartbeats in {took_s:.1} s: {day_s:.1} s for a day", run.heartbeats);
    anyhow::ensure!(day_s < TARGET_S_PER_DAY, "that is over {TARGET_S_PER_DAY} s");
    Ok(())
}
