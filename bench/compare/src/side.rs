//! One ResourceManager's process under one load, watched through `/proc`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::methods::{RESOURCE_TRACKER, RegisterNodeManager, UnRegisterNodeManager};
use hadoop_proto::resource;
use hadoop_proto::yarn::*;
use ryarn_bench::command::{Progress, runtime};
use ryarn_bench::load::{self, Options, Phase, Target, Watcher};
use ryarn_bench::report::{Report, Sample};
use ryarn_bench::workload::Workload;
use ryarn_rig::{Hadoop, Implementation, Observer, Process, REFERENCE_VERSION, Rpc, Setup};
use ryarn_rig::{STEP_DEADLINE, is_alive, wait_until, wait_until_listening};

/// Long enough for a JVM that is short of memory to be measured rather than given up.
const PATIENCE: Duration = Duration::from_secs(60);
const PROBE_PAUSE: Duration = Duration::from_millis(1);

/// What one side did with a load.
#[derive(serde::Serialize)]
pub struct Side {
    /// From starting the process until it had accepted a node.
    pub start_ms: f64,
    /// Over the measured window.
    pub cores: f64,
    /// At the end of the window.
    pub resident_mb: f64,
    pub log_lines: usize,
    pub report: Report,
}

#[derive(Clone, Copy)]
struct Usage {
    at: Instant,
    cpu_s: f64,
    resident_mb: f64,
}

struct Meter {
    pid: u32,
    progress: Progress,
    window_start: Option<Usage>,
    window_end: Option<Usage>,
}

impl Side {
    pub fn run(setup: &Setup, workload: &Workload, threads: usize) -> Result<Self> {
        let (process, start_time) = start(setup)?;
        let target = Target {
            client: setup.addresses.client.to_string(),
            scheduler: setup.addresses.scheduler.to_string(),
            tracker: setup.addresses.tracker.to_string(),
        };
        let options = Options { allow_existing_nodes: false, patience: PATIENCE, threads };
        let mut meter = Meter {
            pid: process.pid(),
            progress: Progress::new(workload),
            window_start: None,
            window_end: None,
        };
        let never = std::future::pending();
        let run = load::run(&target, workload, &options, &mut meter, never);
        let report = runtime(threads)?.block_on(run)?;
        // The process is about to be killed, so what is left in it does not matter.
        let measured = Report { applications_left: 0, nodes_left: 0, ..report.clone() };
        if let Some(problem) = measured.problems().first() {
            bail!("{problem}. {}", last_words(&process));
        }
        let has_worked = report.window.counts.grants > 0 || report.window.mean_containers > 0.0;
        ensure!(has_worked, "it had granted nothing by the end; give it a longer warm-up");
        let window = meter.window_start.zip(meter.window_end);
        let (first, last) = window.context("the load ended during its warm-up")?;
        Ok(Self {
            start_ms: start_time.as_secs_f64() * 1e3,
            cores: (last.cpu_s - first.cpu_s) / (last.at - first.at).as_secs_f64(),
            resident_mb: last.resident_mb,
            log_lines: process.log().lines().count(),
            report,
        })
    }
}

/// Starts the process, and times it until it accepts a node. That node is gone again on return.
fn start(setup: &Setup) -> Result<(Process, Duration)> {
    if setup.implementation == Implementation::Stock {
        Hadoop::fetch(&setup.hadoop_version);
    }
    let node = NodeIdProto::new("127.0.0.1", 8041);
    let began = Instant::now();
    let mut process = setup.spawn();
    let (tracker, reply) = loop {
        match register(setup, &node) {
            Ok(registered) => break registered,
            Err(_) if !is_alive(process.pid()) => {
                bail!("it does not start. {}", last_words(&process))
            }
            Err(error) if began.elapsed() > STEP_DEADLINE => bail!("it takes no node: {error}"),
            Err(_) => std::thread::sleep(PROBE_PAUSE),
        }
    };
    let took = began.elapsed();
    ensure!(
        reply.node_action() == NodeActionProto::Normal,
        "it refuses a node: {}",
        reply.diagnostics_message()
    );
    wait_until_listening(&mut process, &setup.ready_when_listening);
    let request = UnRegisterNodeManagerRequestProto { node_id: Some(node) };
    tracker.call::<UnRegisterNodeManager>(&request)?;
    let observer = Observer::connect(setup.addresses.client);
    let is_gone = |node: &NodeReportProto| node.node_state() == NodeStateProto::NsShutdown;
    let all_gone = |nodes: &Vec<_>| nodes.iter().all(is_gone);
    wait_until("the first node to leave", || observer.nodes(), all_gone);
    Ok((process, took))
}

fn register(
    setup: &Setup,
    node: &NodeIdProto,
) -> Result<(Rpc, RegisterNodeManagerResponseProto), Error> {
    let request = RegisterNodeManagerRequestProto {
        node_id: Some(node.clone()),
        http_port: Some(8042),
        resource: Some(resource(65_536, 64)),
        nm_version: Some(REFERENCE_VERSION.to_owned()),
        ..Default::default()
    };
    let address = setup.addresses.tracker;
    let tracker = Rpc::connect(address, RESOURCE_TRACKER, Auth::simple("yarn"))?;
    let reply = tracker.call::<RegisterNodeManager>(&request)?;
    Ok((tracker, reply))
}

fn last_words(process: &Process) -> String {
    let log = process.log();
    // A Java stack trace is indented, and says least.
    let lines: Vec<_> = log.lines().filter(|line| !line.starts_with('\t')).collect();
    let end = lines[lines.len().saturating_sub(3)..].join(" / ");
    format!("Its log ends: {end}")
}

impl Usage {
    /// `None` if the process is gone.
    fn of(pid: u32) -> Option<Self> {
        let process = procfs::process::Process::new(pid.try_into().ok()?).ok()?;
        let stat = process.stat().ok()?;
        Some(Self {
            at: Instant::now(),
            cpu_s: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
            resident_mb: process.status().ok()?.vmrss? as f64 / 1024.0,
        })
    }
}

impl Watcher for Meter {
    fn phase(&mut self, phase: Phase) {
        match phase {
            Phase::Measuring => self.window_start = Usage::of(self.pid),
            Phase::CleaningUp => self.window_end = Usage::of(self.pid),
            Phase::Registering | Phase::WarmingUp => {}
        }
        self.progress.phase(phase);
    }

    fn sample(&mut self, sample: &Sample) {
        self.progress.sample(sample);
    }
}
