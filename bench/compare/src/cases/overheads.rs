//! What preemption costs when there is nothing to preempt, and what the default logging costs.
//!
//! The differences are smaller than the machine's drift from one minute to the next. So the three
//! servers run at the same time, each with its own nodes and AMs.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::files::Files;
use crate::results::{Goal, Section};
use crate::server::Server;
use crate::trial::{Reading, Trial};

const NAMES: [&str; 3] = ["Plain", "Preemption on", "Default logging"];
/// What ryarn logs when `RYARN_LOG` is not set.
const DEFAULT_LOG: &str = "info";
/// Three servers leave the generator room for this much.
const PEAK_CONTAINERS: u32 = 60;
const TOLERANCE: f64 = 0.1;

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let workload = bench.workload("steady")?;
    let job = super::churn_job(&workload)?;
    let setup = |preemption| bench.setup(Side::Ryarn, Files { preemption, ..bench.files() });
    let mut logging = setup(false);
    logging.env.push(("RYARN_LOG".into(), DEFAULT_LOG.into()));
    let servers = [setup(false), setup(true), logging].map(Server::start);
    let servers = servers.into_iter().collect::<Result<Vec<_>>>()?;
    let (steady, peak) = bench.block_on(async {
        let start = |server| Trial::start(bench, server, &workload);
        let trials = try_join_all(servers.iter().map(start)).await?;
        let all = || trials.iter().zip(NAMES);
        let read = |seconds| {
            try_join_all(all().map(move |(it, name)| it.read(name, bench.seconds(seconds))))
        };
        read(12).await?;
        let steady = read(18).await?;
        let settle = job.lifetime.unwrap_or_default();
        try_join_all(all().map(|(it, _)| it.churn(job.containers, PEAK_CONTAINERS, settle)))
            .await?;
        Ok((steady, read(15).await?))
    })?;

    section.say(format!("Three ryarns at once. Each has {}", super::describe(&workload)));
    section.columns(&NAMES.into_iter().zip(&steady).collect::<Vec<_>>());
    section.say(format!("Then each AM keeps {PEAK_CONTAINERS} containers of a second."));
    section.columns(&NAMES.into_iter().zip(&peak).collect::<Vec<_>>());
    let lines: Vec<_> = servers.iter().map(Server::log_lines).collect();
    section.say(format!(
        "The default logging wrote {} lines, and the plain one {}.",
        lines[2], lines[0]
    ));
    section.data = json!({ "names": NAMES, "steady": steady, "peak": peak, "log_lines": lines });
    let loads = [("steady", &steady), ("peak", &peak)];
    for (load, readings) in loads {
        ensure!(
            readings[1].window.counts.lost == 0,
            "containers were preempted under the {load} load"
        );
        section.goals.push(Goal {
            target: "within 10%".into(),
            is_met: Some(extra_cost(&readings[1], &readings[0]) <= TOLERANCE),
            ..cost(
                &format!("Preemption on, nothing to preempt, {load}"),
                &readings[1],
                &readings[0],
            )
        });
    }
    for (load, readings) in loads {
        section.goals.push(cost(&format!("Default logging, {load}"), &readings[2], &readings[0]));
    }
    Ok(())
}

fn cost(label: &str, reading: &Reading, plain: &Reading) -> Goal {
    Goal {
        measure: format!("{label}: cores"),
        ryarn: Some(reading.cores),
        result: format!("{:+.1}% CPU per container", 100.0 * extra_cost(reading, plain)),
        ..Goal::default()
    }
}

fn extra_cost(reading: &Reading, plain: &Reading) -> f64 {
    plain.turnover_per_cpu_s() / reading.turnover_per_cpu_s() - 1.0
}
