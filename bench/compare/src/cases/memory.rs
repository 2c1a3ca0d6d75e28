//! Resident memory while ten million containers pass through the server.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ryarn_bench::report::figure;
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::results::{Goal, Section};
use crate::server::Server;
use crate::trial::Trial;

const CONTAINERS: u64 = 10_000_000;
/// For each AM. With 500 of them, that is 70,000 containers a second.
const KEPT: u32 = 420;
const TIME_LIMIT: Duration = Duration::from_secs(240);
/// By how much the last fifth of the run may lie above the second.
const TOLERANCE: f64 = 0.1;

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let workload = super::roomy_steady(bench)?;
    let job = super::churn_job(&workload)?;
    let wanted = CONTAINERS / u64::from(bench.args.shrink.pow(2));
    let server = Server::start(bench.setup(Side::Ryarn, bench.files()))?;
    let samples = bench.block_on(async {
        let trial = Trial::start(bench, &server, &workload).await?;
        trial.churn(job.containers, KEPT, Duration::ZERO).await?;
        let (began, mut samples, mut completed) = (Instant::now(), Vec::new(), 0);
        while samples.len() < 5 || completed < wanted && began.elapsed() < TIME_LIMIT {
            let reading = trial.read("churning", bench.seconds(6)).await?;
            completed = trial.load.totals().completions;
            samples.push((completed, reading.resident_mb));
        }
        Ok(samples)
    })?;

    section
        .say(format!("The steady load's nodes and AMs, with {KEPT} containers of a second each."));
    let rows = samples.iter().rev().step_by(samples.len().div_ceil(10)).rev();
    let rows = rows.map(|&(completed, mb)| (figure(completed as f64), vec![Some(mb)]));
    section.figures(&["Containers completed", "Resident memory, MB"], rows);
    let fifth = samples.len() / 5;
    let mean = |part: &[(u64, f64)]| part.iter().map(|(_, mb)| mb).sum::<f64>() / fifth as f64;
    let (early, late) = (mean(&samples[fifth..2 * fifth]), mean(&samples[samples.len() - fifth..]));
    let completed = samples[samples.len() - 1].0;
    section.goals.push(Goal {
        measure: format!("Resident memory after {} containers, MB", figure(completed as f64)),
        ryarn: Some(late),
        result: format!("{:+.1}% since the second fifth of the run", 100.0 * (late / early - 1.0)),
        target: "flat: within 10%".into(),
        is_met: (completed >= wanted).then_some(late <= early * (1.0 + TOLERANCE)),
        ..Goal::default()
    });
    section.data = json!({ "completed_and_resident_mb": samples });
    ensure!(completed >= wanted, "only {completed} containers had completed after {TIME_LIMIT:?}");
    Ok(())
}
