//! From `kill -9` of the active ResourceManager of a pair to the next grant.

use std::time::Duration;

use anyhow::{Context, Result};
use ryarn_bench::load::Target;
use ryarn_rig::{ResourceManager, Sandbox};
use serde_json::json;

use crate::args::Side;
use crate::bench::Bench;
use crate::outage::{self, Outage};
use crate::results::{Goal, Section};
use crate::server;
use crate::table::cell;

/// The three waits that an outage is made of.
struct Settings {
    name: &'static str,
    session_ms: u64,
    scheduling_wait_ms: u64,
    /// That of nodes and AMs.
    retry_ms: u64,
    target_s: Option<f64>,
}

#[rustfmt::skip]
const SETTINGS: [Settings; 3] = [
    Settings { name: "short settings", session_ms: 2000, scheduling_wait_ms: 2000, retry_ms: 200, target_s: Some(3.0) },
    Settings { name: "defaults, with quick retries", session_ms: 10_000, scheduling_wait_ms: 10_000, retry_ms: 200, target_s: None },
    Settings { name: "defaults", session_ms: 10_000, scheduling_wait_ms: 10_000, retry_ms: 30_000, target_s: None },
];

pub fn run(bench: &Bench, section: &mut Section) -> Result<()> {
    section.say(super::describe(&outage::workload(bench)?));
    let mut data = Vec::new();
    // A shrunk run has no time for the long waits.
    for settings in SETTINGS.iter().take(if bench.args.shrink > 1 { 1 } else { SETTINGS.len() }) {
        let Settings { name, session_ms, scheduling_wait_ms, retry_ms, target_s } = *settings;
        let outages = bench.both(section, |side| measure(bench, side, settings));
        let [stock, ryarn] = outages.map(|outage| Some(outage?.grant_s));
        let [stock_answer, ryarn_answer] = outages.map(|it| cell(it.map(|it| it.answer_s)));
        section.say(format!(
            "With {name}, the ZooKeeper session is {session_ms} ms, the scheduling wait \
             {scheduling_wait_ms} ms, and nodes and AMs try every {retry_ms} ms."
        ));
        section.goals.push(Goal {
            measure: format!("Crash of the active to the next grant, {name}, s"),
            stock,
            ryarn,
            result: format!("first answer to an AM: stock {stock_answer}, ryarn {ryarn_answer}"),
            target: target_s.map(|seconds| format!("{seconds} s")).unwrap_or_default(),
            is_met: ryarn.zip(target_s).map(|(took_s, target_s)| took_s <= target_s),
        });
        data.push(json!({ "settings": name, "stock": outages[0], "ryarn": outages[1] }));
    }
    section.data = data.into();
    Ok(())
}

fn measure(bench: &Bench, side: Side, settings: &Settings) -> Result<Outage> {
    let (sandbox, workload) = (Sandbox::exclusive("compare"), outage::workload(bench)?);
    let zookeeper = outage::zookeeper(bench, &sandbox);
    let mut first = bench.setup_in(&sandbox, side, bench.files());
    first.make_highly_available(&zookeeper);
    first.conf.core.set("hadoop.zk.timeout-ms", settings.session_ms);
    let wait = "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms";
    first.conf.yarn.set(wait, settings.scheduling_wait_ms);
    let second = first.partner(bench.implementation(side));
    let target = Target::any_of(&[server::target(&first), server::target(&second)]);
    let mut active = ResourceManager::start(first);
    active.wait_until_active();
    let standby = ResourceManager::start(second);
    standby.wait_until_standby();
    bench.block_on(async {
        let retry_interval = Duration::from_millis(settings.retry_ms);
        let load = outage::start_load(bench, &target, &workload, retry_interval).await?;
        let outage = Outage::time(&load, || active.kill()).await;
        outage.with_context(|| format!("the standby is {:?}", standby.ha_state()))
    })
}
