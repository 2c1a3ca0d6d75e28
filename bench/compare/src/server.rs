//! One ResourceManager's process, watched through `/proc`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::methods::{RESOURCE_TRACKER, RegisterNodeManager, UnRegisterNodeManager};
use hadoop_proto::resource;
use hadoop_proto::yarn::*;
use ryarn_bench::load::Target;
use ryarn_rig::{Hadoop, Implementation, Observer, Process, REFERENCE_VERSION, Rpc, Setup};
use ryarn_rig::{STEP_DEADLINE, is_alive, wait_until, wait_until_listening};

use crate::args::Side;

const PROBE_PAUSE: Duration = Duration::from_millis(1);
/// How HotSpot's threads are named.
const COMPILER_THREADS: &[&str] = &["C1 Compiler", "C2 Compiler"];
const COLLECTOR_THREADS: &[&str] = &["GC Thread", "G1 ", "VM Thread"];

/// A running ResourceManager. Dropping it kills it.
pub struct Server {
    pub side: Side,
    pub setup: Setup,
    /// From starting the process until it had accepted a node.
    pub start_time: Duration,
    process: Process,
}

/// What a process has used so far.
pub struct Usage {
    at: Instant,
    /// In all, in a JVM's compiler, and in its collector.
    cpu_s: [f64; 3],
    /// On the thread of ryarn's loop.
    pub loop_cpu_s: f64,
    pub resident_mb: f64,
}

impl Server {
    pub fn start(setup: Setup) -> Result<Self> {
        let (process, start_time) = start(&setup)?;
        let side = match setup.implementation {
            Implementation::Stock => Side::Stock,
            Implementation::Ryarn(_) => Side::Ryarn,
        };
        Ok(Self { side, setup, start_time, process })
    }

    pub fn target(&self) -> Target {
        target(&self.setup)
    }

    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.process.pid()).with_context(|| format!("it is gone. {}", self.last_words()))
    }

    pub fn log_lines(&self) -> usize {
        self.process.log().lines().count()
    }

    pub fn last_words(&self) -> String {
        last_words(&self.process)
    }
}

pub fn target(setup: &Setup) -> Target {
    Target {
        client: setup.addresses.client.to_string(),
        scheduler: setup.addresses.scheduler.to_string(),
        tracker: setup.addresses.tracker.to_string(),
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

pub fn last_words(process: &Process) -> String {
    let log = process.log();
    // A Java stack trace is indented, and says least.
    let lines: Vec<_> = log.lines().filter(|line| !line.starts_with('\t')).collect();
    let end = lines[lines.len().saturating_sub(3)..].join(" / ");
    format!("Its log ends: {end:.600}")
}

impl Usage {
    /// The cores used in all, by a JVM's compiler, and by its collector.
    pub fn cores_since(&self, earlier: &Self) -> [f64; 3] {
        let seconds = (self.at - earlier.at).as_secs_f64();
        // A JVM lets idle compiler threads end, and their time then counts only in the whole.
        std::array::from_fn(|part| (self.cpu_s[part] - earlier.cpu_s[part]).max(0.0) / seconds)
    }

    /// `None` if the process is gone.
    fn of(pid: u32) -> Option<Self> {
        let process = procfs::process::Process::new(pid.try_into().ok()?).ok()?;
        let cpu_s = |stat: &procfs::process::Stat| {
            (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
        };
        let (at, all) = (Instant::now(), cpu_s(&process.stat().ok()?));
        let threads: Vec<_> = process.tasks().ok()?.flat_map(|task| task?.stat()).collect();
        let of = |names: &[&str]| {
            let is_named = |thread: &str| names.iter().any(|name| thread.starts_with(name));
            threads.iter().filter(|thread| is_named(&thread.comm)).map(cpu_s).sum()
        };
        Some(Self {
            at,
            cpu_s: [all, of(COMPILER_THREADS), of(COLLECTOR_THREADS)],
            loop_cpu_s: of(&["loop"]),
            resident_mb: process.status().ok()?.vmrss? as f64 / 1024.0,
        })
    }
}
