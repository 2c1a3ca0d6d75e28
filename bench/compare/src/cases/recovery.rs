//! A restart with 10,000 applications in ZooKeeper, timed to the first new grant.
//!
//! Ryarn writes the state for both sides, so that they read the same records, and because the
//! stock one would take minutes over it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions};
use hadoop_proto::methods::{
    APPLICATION_CLIENT, GetApplications, GetNewApplication, SubmitApplication,
};
use hadoop_proto::yarn::*;
use ryarn_bench::load::Target;
use ryarn_bench::report::figure;
use ryarn_rig::{ResourceManager, Sandbox, Setup};
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::outage::{self, Outage};
use crate::results::{Goal, Section};
use crate::table::Better;
use crate::{files, server};

const APPLICATIONS: u32 = 10_000;
const SUBMITTING_AT_ONCE: usize = 64;
const STORING_LIMIT: Duration = Duration::from_secs(120);

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    let count = APPLICATIONS / bench.args.shrink;
    let outages = bench.both(section, |side| measure(bench, side, count));
    let workload = outage::workload(bench)?;
    section.say(format!(
        "{} Others have been accepted, and their unmanaged AMs have not registered: {count} in all. \
         The process is killed and started again at once. Nodes and AMs try every {:?}. Both sides \
         have the default scheduling wait of 10 s, which ryarn ends when its nodes are back.",
        super::describe(&workload),
        bench.options().retry_interval,
    ));
    let answers = outages.map(|outage| Some(outage?.answer_s));
    let grants = outages.map(|outage| Some(outage?.grant_s));
    let row =
        |label, values: [_; 2]| (label, vec![values[0], values[1], Better::Lower.times(values)]);
    let rows =
        [row("The first AM has registered again", answers), row("The first new grant", grants)];
    section.figures(&["Seconds until", "Stock", "ryarn", "Times better"], rows);
    let label =
        format!("Recovery of {} applications, to the first new grant, s", figure(count.into()));
    section.goals.push(Goal::ratio(label, Better::Lower, grants, 5.0));
    section.data = json!({ "stock": outages[0], "ryarn": outages[1] });
    Ok(())
}

fn measure(bench: &Bench, side: Side, count: u32) -> Result<Outage> {
    let (sandbox, workload) = (Sandbox::exclusive("compare"), outage::workload(bench)?);
    let zookeeper = outage::zookeeper(bench, &sandbox);
    let mut setup = bench.setup_in(&sandbox, Side::Ryarn, bench.files());
    setup.recover_from(&zookeeper);
    (setup.conf.capacity)
        .set("yarn.scheduler.capacity.maximum-applications", 10 * APPLICATIONS)
        .set("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
    let successor = Setup { implementation: bench.implementation(side), ..setup.clone() };
    let (target, mut writer) = (server::target(&setup), ResourceManager::start(setup));
    bench.block_on(async {
        let load =
            outage::start_load(bench, &target, &workload, bench.options().retry_interval).await?;
        let idle = count.saturating_sub(workload.applications() as u32);
        submit(&target, idle, &files::leaves(bench.args.leaf_queues)).await?;
        let began = Instant::now();
        while accepted(&target).await? < count as usize {
            ensure!(began.elapsed() < STORING_LIMIT, "the applications were not all accepted");
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        // The attempts' records follow those of their applications.
        load.measure(Some(bench.seconds(5))).await?;

        let mut process = None;
        let restart = || {
            writer.kill();
            process = Some(successor.spawn());
        };
        let outage = Outage::time(&load, restart).await;
        let outage =
            outage.with_context(|| process.as_ref().map(server::last_words).unwrap_or_default())?;
        let recovered = accepted(&target).await?;
        ensure!(recovered >= count as usize, "only {recovered} applications were recovered");
        Ok(outage)
    })
}

async fn submit(target: &Target, count: u32, queues: &[String]) -> Result<()> {
    let (auth, options) = (Auth::simple("load"), ClientOptions::default());
    let client = &Client::connect(&target.client, APPLICATION_CLIENT, auth, options).await?;
    let submit_to = |queue: &String| {
        let queue = Some(queue.clone());
        async move {
            let new = client.call::<GetNewApplication>(&Default::default()).await?;
            let application_submission_context = Some(ApplicationSubmissionContextProto {
                application_id: new.application_id,
                queue,
                unmanaged_am: Some(true),
                am_container_spec: Some(Default::default()),
                ..Default::default()
            });
            let request = SubmitApplicationRequestProto { application_submission_context };
            client.call::<SubmitApplication>(&request).await.map(drop)
        }
    };
    let submissions = stream::iter(queues.iter().cycle().take(count as usize)).map(submit_to);
    Ok(submissions.buffer_unordered(SUBMITTING_AT_ONCE).try_collect().await?)
}

async fn accepted(target: &Target) -> Result<usize> {
    use YarnApplicationStateProto::{Accepted, Running};
    let application_states = [Accepted, Running].map(Into::into).to_vec();
    let request = GetApplicationsRequestProto { application_states, ..Default::default() };
    Ok(target.ask::<GetApplications>(&request, STORING_LIMIT).await?.applications.len())
}
