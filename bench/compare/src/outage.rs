//! What the cases with a crash share: ZooKeeper, a light load, and the wait for the next grant.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ryarn_bench::load::{Options, Steered, Target};
use ryarn_bench::workload::Workload;
use ryarn_rig::{Sandbox, ZooKeeper};
use tokio::time::sleep;

use crate::bench::Bench;

const ZOOKEEPER_HEAP_MB: u32 = 1024;
const LONGEST_OUTAGE: Duration = Duration::from_secs(150);
const LOOK_INTERVAL: Duration = Duration::from_millis(5);
/// So few that a JVM which has just started keeps up with them.
const NODES: u32 = 200;
const APPLICATIONS: u32 = 50;

/// How long after a crash, in seconds, things worked again.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Outage {
    /// Until the first AM had registered again.
    pub answer_s: f64,
    /// Until an AM had a container from the new ResourceManager.
    pub grant_s: f64,
}

pub fn zookeeper(bench: &Bench, sandbox: &Sandbox) -> ZooKeeper {
    ZooKeeper::start_with(sandbox, &bench.jvm_flags(sandbox, ZOOKEEPER_HEAP_MB))
}

/// A tenth of the steady load, on nodes that have room for any number of AMs.
pub fn workload(bench: &Bench) -> Result<Workload> {
    let mut workload = crate::cases::roomy_steady(bench)?;
    workload.nodes = workload.nodes.min(NODES);
    workload.groups.iter_mut().for_each(|group| group.count = group.count.min(APPLICATIONS));
    Ok(workload)
}

/// Starts the load, and returns when containers come and go.
pub async fn start_load(
    bench: &Bench<'_>,
    target: &Target,
    workload: &Workload,
    retry_interval: Duration,
) -> Result<Steered> {
    let options = Options { patience: LONGEST_OUTAGE, retry_interval, ..bench.options() };
    let (load, began) = (Steered::start(target, workload, &options).await?, Instant::now());
    while load.totals().completions < 2 * workload.applications() {
        ensure!(began.elapsed() < LONGEST_OUTAGE, "the load has not got going");
        load.measure(Some(Duration::from_secs(1))).await?;
    }
    Ok(load)
}

impl Outage {
    /// Times the outage that `crash` begins.
    pub async fn time(load: &Steered, crash: impl FnOnce()) -> Result<Self> {
        let (before, began) = (load.totals(), Instant::now());
        crash();
        let watch = async {
            let mut answered = None;
            while began.elapsed() < LONGEST_OUTAGE {
                let totals = load.totals();
                if totals.reregistrations > before.reregistrations {
                    answered.get_or_insert_with(Instant::now);
                }
                if totals.epochs > before.epochs {
                    return answered.zip(load.first_grant_of_epoch());
                }
                sleep(LOOK_INTERVAL).await;
            }
            None
        };
        let (_, times) = load.measure_during(watch).await?;
        let Some((answered, granted)) = times else {
            anyhow::bail!("nothing was granted within {LONGEST_OUTAGE:?}");
        };
        let since_crash = |time: Instant| (time - began).as_secs_f64();
        Ok(Self { answer_s: since_crash(answered.min(granted)), grant_s: since_crash(granted) })
    }
}
