//! What `--keep-running` runs: simulated nodes in racks, and synthetic jobs in several queues.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use nm_shim::SimNode;
use ryarn_bench::load::{self, Options, Target, Unwatched};
use ryarn_bench::report::Outcome;
use ryarn_bench::workload::{Flags, Workload};
use ryarn_conf::{Settings, Topology};
use ryarn_server::BoundAddresses;

use super::screen::Screen;
use super::{SETTINGS, STEP_LIMIT};

const WORKLOAD: &str = include_str!("lively.toml");
const NODES_PER_RACK: usize = 16;
const CLUSTER: [(&str, &str); 16] = [
    ("yarn.scheduler.maximum-allocation-mb", "16384"),
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "5000"),
    ("yarn.scheduler.capacity.root.queues", "production,analytics,default"),
    ("yarn.scheduler.capacity.root.production.queues", "etl,reports,streaming"),
    ("yarn.scheduler.capacity.root.analytics.queues", "adhoc,ml"),
    ("yarn.scheduler.capacity.root.analytics.adhoc.max-parallel-apps", "3"),
    ("yarn.scheduler.capacity.root.analytics.adhoc.maximum-application-lifetime", "180"),
    (
        "yarn.scheduler.capacity.resource-calculator",
        "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
    ),
    ("ryarn.sla.enabled", "true"),
    ("ryarn.sla.node-types", "standard"),
    ("ryarn.sla.node-type.standard.price-per-hour", "12"),
    ("ryarn.sla.job-kinds", "invoices"),
    ("ryarn.sla.job-kind.invoices.nodes", "3"),
    ("ryarn.sla.job-kind.invoices.run-time", "60s"),
    ("ryarn.sla.safety-factor", "1.3"),
];
/// Each queue's guarantee and maximum, in percent of its parent's.
const SHARES: [(&str, u32, u32); 8] = [
    ("production", 60, 100),
    ("production.etl", 60, 80),
    ("production.reports", 28, 50),
    ("production.streaming", 12, 12),
    ("analytics", 30, 70),
    ("analytics.adhoc", 45, 60),
    ("analytics.ml", 55, 80),
    ("default", 10, 50),
];

pub struct Lively {
    workload: Workload,
}

impl Lively {
    /// The workload passes through a file in `dir`, as one of `ryarn load` does.
    pub fn new(dir: &Path) -> anyhow::Result<Self> {
        let path = dir.join("lively.toml");
        std::fs::write(&path, WORKLOAD).with_context(|| format!("cannot write {path:?}"))?;
        Ok(Self { workload: Workload::read(Some(&path), &Flags::default())? })
    }

    /// The demo's settings, with queues, preemption, agreements and racks.
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let shares = SHARES.into_iter().flat_map(|(queue, guarantee, maximum)| {
            [("capacity", guarantee), ("maximum-capacity", maximum), ("user-limit-factor", 10)].map(
                |(key, value)| {
                    (format!("yarn.scheduler.capacity.root.{queue}.{key}"), value.to_string())
                },
            )
        });
        let pairs =
            SETTINGS.iter().chain(&CLUSTER).map(|&(key, value)| (key.to_owned(), value.to_owned()));
        let settings = Settings::from_pairs(pairs.chain(shares));
        let racks = (0..self.workload.nodes as usize).map(|index| {
            (SimNode::numbered(index, 0, 0).host, format!("/rack-{}", index / NODES_PER_RACK + 1))
        });
        let topology = Topology::Table(racks.collect());
        Ok(Settings { topology, ..settings.map_err(|errors| anyhow!("{errors}"))? })
    }

    /// Plays the workload again and again. It returns only with an error.
    pub async fn run(
        &self,
        addresses: BoundAddresses,
        web: SocketAddr,
        screen: &Screen,
    ) -> anyhow::Result<()> {
        let target = Target {
            client: addresses.client.to_string(),
            scheduler: addresses.scheduler.to_string(),
            tracker: addresses.tracker.to_string(),
        };
        let options = Options {
            allow_existing_nodes: false,
            patience: 6 * STEP_LIMIT,
            threads: 1,
            retry_interval: Duration::from_secs(1),
            audit: false,
            reboots: None,
        };
        let nodes = self.workload.nodes;
        screen.step(
            "Workload",
            format_args!(
                "jobs on {nodes} simulated nodes, until Ctrl-C; watch them at http://{web}/cluster"
            ),
        )?;
        loop {
            let (watcher, never) = (&mut Unwatched, std::future::pending());
            let report = load::run(&target, &self.workload, &options, watcher, never).await?;
            if let Outcome::ResourceManagerLost(cause) = report.outcome {
                bail!("the ResourceManager is lost: {cause}");
            }
        }
    }
}
