//! 50,000 nodes on shared connections, with churn that rises until it is not sustained.

use std::time::Duration;

use anyhow::Result;
use hadoop_proto::methods::GetClusterMetrics;
use ryarn_bench::report::figure;
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::results::{Goal, Section};
use crate::server::Server;
use crate::trial::Trial;

/// With the usual ten minutes, no node could be lost in so short a run.
const EXPIRY_MS: u32 = 10_000;

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let workload = bench.workload("wide")?;
    let job = super::churn_job(&workload)?;
    let mut setup = bench.setup(Side::Ryarn, bench.files());
    setup.conf.yarn.set("yarn.nm.liveness-monitor.expiry-interval-ms", EXPIRY_MS);
    let server = Server::start(setup)?;
    let (climb, active, resyncs) = bench.block_on(async {
        let trial = Trial::start(bench, &server, &workload).await?;
        let climb = trial.climb(job.containers, job.containers, Duration::ZERO).await;
        let (target, request) = (server.target(), Default::default());
        let reply = target.ask::<GetClusterMetrics>(&request, bench.options().patience).await?;
        let active = reply.cluster_metrics.unwrap_or_default().num_active_nms();
        Ok((climb, active, trial.load.node_resyncs()))
    })?;
    // A node that was given up is told to register again, and is then active once more.
    let lost = u64::from(workload.nodes.saturating_sub(active.unsigned_abs())) + resyncs;
    section.say(format!("{} A node is lost after {EXPIRY_MS} ms.", super::describe(&workload)));
    section.climb("ryarn", &climb);
    let sustained = climb.highest_sustained().map(|step| &step.reading.window);
    let heartbeats = sustained.map_or("no step sustained".to_owned(), |window| {
        format!("{} heartbeats a second", figure(window.heartbeats_per_s))
    });
    section.goals.push(Goal {
        measure: format!(
            "{} nodes: allocations a second, sustained",
            figure(workload.nodes.into())
        ),
        ryarn: sustained.map(|window| window.grants_per_s),
        result: format!("{lost} lost; {heartbeats}; then ryarn {}", climb.limit()),
        target: "none lost".into(),
        is_met: Some(lost == 0 && sustained.is_some()),
        ..Goal::default()
    });
    section.data = json!({ "lost": lost, "climb": climb });
    Ok(())
}
