//! The start, the steady load, and then the peak load in rising steps. One process serves for all
//! three, so the JVM warms up once.

use anyhow::Result;
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::results::{Goal, Section};
use crate::server::Server;
use crate::table::{Better, CORES, GRANT_MEDIAN, GRANT_P99, TURNOVER_PER_CPU};
use crate::trial::{Climb, Reading, Trial};

#[derive(serde::Serialize)]
struct Outcome {
    start_ms: f64,
    steady: Reading,
    peak: Climb,
}

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let workload = super::roomy_steady(bench)?;
    let job = super::churn_job(&workload)?;
    let outcomes = bench.both(section, |side| {
        let server = Server::start(bench.setup(side, bench.files()))?;
        bench.block_on(async {
            let trial = Trial::start(bench, &server, &workload).await?;
            trial.warm_up(bench.seconds(14)).await?;
            let steady = trial.read("steady", bench.seconds(24)).await?;
            // The low steps would tell nothing about ryarn.
            let first = if side == Side::Stock { 30 } else { 120 };
            let peak = trial.climb(job.containers, first, job.lifetime.unwrap_or_default()).await;
            Ok(Outcome { start_ms: server.start_time.as_secs_f64() * 1e3, steady, peak })
        })
    });
    let sides = outcomes.each_ref().map(Option::as_ref);
    let steady = sides.map(|side| Some(&side?.steady));
    section.say(format!(
        "{} Stock has a heap of {} MB.",
        super::describe(&workload),
        bench.heap_mb()
    ));
    section.compare(steady);
    section.say("Then the containers last a second, and their number doubles from step to step.");
    for (name, outcome) in ["Stock", "ryarn"].into_iter().zip(sides) {
        outcome.inspect(|outcome| section.climb(name, &outcome.peak));
    }

    let best = sides.map(|side| Some(&side?.peak.most_efficient()?.reading));
    section.aim("Peak, at each side's best step", TURNOVER_PER_CPU, best, 20.0);
    section.goals.push(highest_rate(sides));
    section.aim("Steady", CORES, steady, 5.0);
    section.aim("Steady", GRANT_MEDIAN, steady, 10.0);
    section.aim("Steady", GRANT_P99, steady, 10.0);
    let (label, starts) =
        ("Start to first accepted registration, ms", sides.map(|it| Some(it?.start_ms)));
    section.goals.push(Goal::ratio(label.into(), Better::Lower, starts, 20.0));
    section.data = json!({ "stock": sides[0], "ryarn": sides[1] });
    Ok(())
}

fn highest_rate(sides: [Option<&Outcome>; 2]) -> Goal {
    let [stock, ryarn] = sides.map(|side| {
        side?.peak.steps.iter().map(|step| step.reading.turnover_per_s()).reduce(f64::max)
    });
    let limits = Side::BOTH
        .into_iter()
        .zip(sides)
        .filter_map(|(side, outcome)| Some(format!("{side} {}", outcome?.peak.limit())));
    Goal {
        measure: "Peak: most containers granted and completed a second".into(),
        stock,
        ryarn,
        result: limits.collect::<Vec<_>>().join("; "),
        ..Goal::default()
    }
}
