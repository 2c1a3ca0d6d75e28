//! Refreshes of 5,000 queues under the steady load, and how long heartbeats wait meanwhile.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use hadoop_proto::Method;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions};
use hadoop_proto::methods::{GetQueueInfo, RefreshQueues};
use hadoop_proto::yarn::GetQueueInfoRequestProto;
use ryarn_bench::report::figure;
use serde_json::json;

use crate::args::{Scheduler, Side};
use crate::bench::Bench;
use crate::files::{self, Files};
use crate::results::{Goal, Section};
use crate::server::Server;
use crate::table::LONGEST_HEARTBEAT;
use crate::trial::Trial;

const LEAVES: u32 = 5000;
/// Each refresh adds so many leaves, which changes the share of every queue.
const ADDED: u32 = 10;
const REFRESHES: u32 = 3;
const LONGEST_WAIT_MS: f64 = 100.0;

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let leaves = LEAVES / bench.args.shrink;
    let mut workload = bench.workload("steady")?;
    for group in &mut workload.groups {
        let stride = (leaves / group.count).max(1) as usize;
        group.queues = files::leaves(leaves).into_iter().step_by(stride).collect();
    }
    let server = Server::start(bench.setup(Side::Ryarn, Files { leaves, ..bench.files() }))?;
    // Written beforehand, since the generator would be held up by it.
    let revision = |number| Revision::write(bench, &server, leaves + number * ADDED);
    let revisions: Vec<_> = (1..=REFRESHES).map(revision).collect();
    let (before, during, times_ms) = bench.block_on(async {
        let trial = Trial::start(bench, &server, &workload).await?;
        trial.read("warming up", bench.seconds(6)).await?;
        let before = trial.read("before", bench.seconds(6)).await?;
        let refresh_all = async {
            let mut times_ms = Vec::new();
            for revision in &revisions {
                tokio::time::sleep(bench.seconds(2)).await;
                times_ms.push(revision.apply(bench, &server).await?);
            }
            // The heartbeats that the last one held up are to be counted too.
            tokio::time::sleep(bench.seconds(2)).await;
            anyhow::Ok(times_ms)
        };
        let (during, times_ms) = trial.read_during("refreshing", refresh_all).await?;
        Ok((before, during, times_ms?))
    })?;

    let times: Vec<_> = times_ms.iter().copied().map(figure).collect();
    section.say(format!(
        "{} There are {leaves} leaf queues, and each of {REFRESHES} refreshes adds {ADDED}. They were answered in {} ms.",
        super::describe(&workload),
        times.join(", "),
    ));
    section.columns(&[("Before", &before), ("During the refreshes", &during)]);
    let [usual_ms, longest_ms] = LONGEST_HEARTBEAT.values([Some(&before), Some(&during)]);
    section.goals.push(Goal {
        measure: format!(
            "Refresh of {} queues: longest wait of a heartbeat, ms",
            figure(leaves.into())
        ),
        ryarn: longest_ms,
        result: format!("{} ms without a refresh", crate::table::cell(usual_ms)),
        target: format!("under {LONGEST_WAIT_MS} ms"),
        is_met: longest_ms.map(|ms| ms < LONGEST_WAIT_MS),
        ..Goal::default()
    });
    section.data = json!({ "before": before, "during": during, "refresh_ms": times_ms });
    Ok(())
}

/// A queue file that waits to replace the present one.
struct Revision {
    from: PathBuf,
    to: PathBuf,
    newest_leaf: Option<String>,
}

impl Revision {
    fn write(bench: &Bench, server: &Server, leaves: u32) -> Self {
        let name = match bench.scheduler {
            Scheduler::Capacity => "capacity-scheduler.xml",
            Scheduler::Fair => "fair-scheduler.xml",
        };
        let (mut conf, dir) =
            (server.setup.conf.clone(), server.setup.sandbox.dir(&format!("{leaves}-leaves")));
        Files { leaves, ..bench.files() }.write(&mut conf);
        conf.write(&dir);
        let newest_leaf = files::leaves(leaves).pop();
        Self { from: dir.join(name), to: server.setup.conf_dir().join(name), newest_leaf }
    }

    /// Gives the milliseconds until the refresh was answered.
    async fn apply(&self, bench: &Bench<'_>, server: &Server) -> Result<f64> {
        let (address, auth) = (server.setup.addresses.admin, Auth::simple("yarn"));
        let admin =
            Client::connect(address, RefreshQueues::PROTOCOL, auth, ClientOptions::default())
                .await?;
        std::fs::rename(&self.from, &self.to)?;
        let began = Instant::now();
        admin.call::<RefreshQueues>(&Default::default()).await?;
        let took = began.elapsed();
        let request =
            GetQueueInfoRequestProto { queue_name: self.newest_leaf.clone(), ..Default::default() };
        let reply = server.target().ask::<GetQueueInfo>(&request, bench.options().patience).await?;
        reply.queue_info.context("the refresh has not added its queues")?;
        Ok(took.as_secs_f64() * 1e3)
    }
}
