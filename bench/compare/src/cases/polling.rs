//! What a client costs the loop who polls REST's list of applications without a pause.
//!
//! Stretches with and without it alternate on one server, so that the machine's drift cancels out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use ryarn_bench::report::figure;
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::results::{Goal, Section};
use crate::server::Server;
use crate::trial::Trial;

/// Whether the client polls in each stretch.
const STRETCHES: [bool; 4] = [false, true, true, false];
const PEAK_CONTAINERS: u32 = 120;
const TOLERANCE: f64 = 0.1;
const PATIENCE: Duration = Duration::from_secs(60);

/// Sums over the stretches of one kind.
#[derive(Clone, Copy, Default, serde::Serialize)]
struct Tally {
    seconds: f64,
    allocations: f64,
    loop_cpu_s: f64,
    listings: u32,
}

/// The client. Dropping it ends its thread too.
struct Poller {
    wanted: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<u32>>>,
}

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let workload = bench.workload("steady")?;
    let job = super::churn_job(&workload)?;
    let server = Server::start(bench.setup(Side::Ryarn, bench.files()))?;
    let (steady, peak) = bench.block_on(async {
        let trial = Trial::start(bench, &server, &workload).await?;
        trial.warm_up(bench.seconds(15)).await?;
        let steady = alternate(bench, &server, &trial).await?;
        trial.churn(job.containers, PEAK_CONTAINERS, job.lifetime.unwrap_or_default()).await?;
        Ok((steady, alternate(bench, &server, &trial).await?))
    })?;

    section.say(super::describe(&workload));
    section.say(format!("At the peak each AM keeps {PEAK_CONTAINERS} containers of a second."));
    section.data = json!({ "steady": steady, "peak": peak });
    for (load, [plain, polled]) in [("steady", steady), ("peak", peak)] {
        section.say(format!("{load}, not polled: {plain}."));
        section.say(format!("{load}, polled: {polled}."));
        let change = polled.rate() / plain.rate() - 1.0;
        section.goals.push(Goal {
            measure: format!("Polled, {load}: allocations per CPU-second of the loop"),
            ryarn: Some(polled.rate()),
            result: format!("{:+.1}% on {} unpolled", 100.0 * change, figure(plain.rate())),
            target: "within 10%".into(),
            is_met: Some(change >= -TOLERANCE),
            ..Goal::default()
        });
    }
    Ok(())
}

/// The figures without the client, and with it.
async fn alternate(bench: &Bench<'_>, server: &Server, trial: &Trial<'_>) -> Result<[Tally; 2]> {
    let mut tallies = [Tally::default(); 2];
    for is_polled in STRETCHES {
        let poller = is_polled.then(|| Poller::start(server));
        let (began, before) = (Instant::now(), server.usage()?);
        let reading = trial.read(if is_polled { "polled" } else { "plain" }, bench.seconds(10));
        let grants_per_s = reading.await?.window.grants_per_s;
        let (tally, seconds) =
            (&mut tallies[usize::from(is_polled)], began.elapsed().as_secs_f64());
        tally.loop_cpu_s += server.usage()?.loop_cpu_s - before.loop_cpu_s;
        tally.allocations += grants_per_s * seconds;
        tally.seconds += seconds;
        tally.listings += poller.map_or(Ok(0), Poller::stop)?;
    }
    Ok(tallies)
}

impl Tally {
    fn rate(&self) -> f64 {
        self.allocations / self.loop_cpu_s
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [allocations, listings, cores] =
            [self.allocations, self.listings.into(), self.loop_cpu_s]
                .map(|sum| figure(sum / self.seconds));
        write!(
            f,
            "{allocations} allocations and {listings} listings a second, with the loop on {cores} cores"
        )
    }
}

impl Poller {
    fn start(server: &Server) -> Self {
        let url = format!("http://{}/ws/v1/cluster/apps", server.setup.addresses.web);
        let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE));
        let (agent, wanted) = (ureq::Agent::from(config.build()), Arc::new(AtomicBool::new(true)));
        let is_wanted = Arc::clone(&wanted);
        let thread = std::thread::spawn(move || {
            let mut listings = 0;
            while is_wanted.load(Ordering::Relaxed) {
                let body = agent.get(&url).call().context("polling")?.into_body();
                std::io::copy(&mut body.into_reader(), &mut std::io::sink())?;
                listings += 1;
            }
            Ok(listings)
        });
        Self { wanted, thread: Some(thread) }
    }

    /// How many whole listings it has read.
    fn stop(mut self) -> Result<u32> {
        let thread = self.thread.take();
        drop(self);
        thread.and_then(|thread| thread.join().ok()).ok_or(anyhow!("the poller has crashed"))?
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.wanted.store(false, Ordering::Relaxed);
    }
}
