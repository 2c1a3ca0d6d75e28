//! The large load, with stock on the smallest heap that sustains it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use ryarn_bench::am::{ChurnJob, Level};
use ryarn_bench::workload::Workload;
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::results::Section;
use crate::server::Server;
use crate::table::{CPU_PER_HEARTBEAT, RESIDENT};
use crate::trial::{Reading, Trial};

/// On two cores, 1 GB fills up with a backlog before the cluster is full.
const HEAPS_MB: [u32; 2] = [2048, 4096];
/// The cluster is filled in this many parts.
const STOCK_PARTS: u32 = 20;
const RYARN_PARTS: u32 = 4;

#[derive(serde::Serialize)]
struct Outcome {
    reading: Reading,
    /// Which heaps were tried, and what came of each.
    heaps: Vec<String>,
}

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let workload = bench.workload("large")?;
    let [stock, ryarn] = bench.both(section, |side| match side {
        Side::Stock => on_smallest_heap(bench, &workload),
        Side::Ryarn => {
            Ok(Outcome { reading: measure(bench, side, 0, &workload)?, heaps: Vec::new() })
        }
    });
    section.say(super::describe(&workload));
    if let Some(stock) = &stock {
        section.say(format!("Stock's heap: {}.", stock.heaps.join("; ")));
    }
    let readings = [&stock, &ryarn].map(|side| Some(&side.as_ref()?.reading));
    section.compare(readings);
    section.aim("Large", CPU_PER_HEARTBEAT, readings, 4.0);
    section.aim("Large", RESIDENT, readings, 10.0);
    section.data = json!({ "stock": stock, "ryarn": ryarn });
    Ok(())
}

fn on_smallest_heap(bench: &Bench, workload: &Workload) -> Result<Outcome> {
    let given = &bench.args.stock_heap_mb;
    let mut heaps = Vec::new();
    for &heap_mb in if given.is_empty() { &HEAPS_MB } else { &given[..] } {
        let outcome = measure(bench, Side::Stock, heap_mb, workload);
        match outcome.map(|reading| (reading.trouble(), reading)) {
            Ok((None, reading)) => {
                heaps.push(format!("{heap_mb} MB sustains it"));
                return Ok(Outcome { reading, heaps });
            }
            Ok((Some(trouble), _)) => heaps.push(format!("on {heap_mb} MB {trouble}")),
            Err(error) => heaps.push(format!("on {heap_mb} MB {error:#}")),
        }
    }
    bail!("{}", heaps.join("; "))
}

fn measure(bench: &Bench, side: Side, heap_mb: u32, workload: &Workload) -> Result<Reading> {
    let job = super::churn_job(workload)?;
    let mut setup = bench.setup(side, bench.files());
    // Memory counts here, so the JVM has its default collector, and grows its heap as it must.
    setup.stock_jvm_flags.retain(|flag| flag.starts_with("-D"));
    setup.stock_jvm_flags.push(format!("-Xmx{heap_mb}m"));
    let server = Server::start(setup)?;
    bench.block_on(async {
        let trial = Trial::start(bench, &server, workload).await?;
        fill(bench, &trial, side, job, workload.applications()).await?;
        trial.warm_up(bench.seconds(5)).await?;
        trial.read("large", bench.seconds(20)).await
    })
}

/// Asks for each part only when the one before is granted. A JVM that is not yet compiled, and is
/// asked for everything at once, fills its heap with a backlog of heartbeats and never recovers.
async fn fill(
    bench: &Bench<'_>,
    trial: &Trial<'_>,
    side: Side,
    job: ChurnJob,
    applications: u64,
) -> Result<()> {
    let (began, limit) = (Instant::now(), 2 * bench.args.stock_warm_up.0);
    let parts = if side == Side::Stock { STOCK_PARTS } else { RYARN_PARTS };
    let mut held = 0;
    while held < job.containers {
        let containers = job.containers.min(held + job.containers.div_ceil(parts));
        trial.load.set_level(Level { containers, lifetime: job.lifetime });
        while trial.load.containers() < u64::from(containers) * applications {
            trial.read("filling", Duration::from_secs(1)).await?;
            let count = trial.load.containers();
            ensure!(
                began.elapsed() < limit,
                "it had granted only {count} containers after {limit:?}"
            );
        }
        held = containers;
    }
    Ok(())
}
