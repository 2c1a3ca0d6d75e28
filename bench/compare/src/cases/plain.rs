//! Any workload, as it stands.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bench::Bench;
use crate::results::Section;
use crate::server::Server;
use crate::trial::Trial;

pub fn run(bench: &Bench, section: &mut Section, name: &str) -> Result<()> {
    let workload = bench.workload(name)?;
    let [stock, ryarn] = bench.both(section, |side| {
        let server = Server::start(bench.setup(side, bench.files()))?;
        bench.block_on(async {
            let trial = Trial::start(bench, &server, &workload).await?;
            // Jobs that end by themselves would be over before a long warm-up is.
            match workload.groups.iter().all(|group| group.job.ends()) {
                true => drop(trial.load.measure(Some(workload.warm_up)).await?),
                false => trial.warm_up(workload.warm_up).await?,
            }
            let reading = trial.read("measured", workload.duration).await?;
            let has_worked = reading.window.counts.grants > 0 || trial.load.containers() > 0;
            ensure!(has_worked, "nothing was granted or held in the measured time");
            Ok(reading)
        })
    });
    section.say(super::describe(&workload));
    section.compare([stock.as_ref(), ryarn.as_ref()]);
    section.data = json!({ "stock": stock, "ryarn": ryarn });
    Ok(())
}
