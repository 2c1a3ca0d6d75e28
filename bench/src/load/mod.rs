//! Plays a workload against a ResourceManager, over its real protocols.

mod driver;
mod measure;
mod metrics;
mod session;
mod submit;
mod target;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use hadoop_proto::yarn::NodeReportProto;
use nm_shim::{SimNode, SimOptions, SimulatedCluster};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::am::{NodeIndex, Topology};
use crate::report::{Outcome, Report, Sample, Setup};
use crate::workload::Workload;
use driver::Plan;
use measure::Measurement;
use metrics::Recorder;
use submit::Submitter;
pub use target::Target;

/// How long each step of cleaning up may take once the ResourceManager is lost.
const LAST_TRY: Duration = Duration::from_secs(1);

/// How to treat the target.
#[derive(Clone, Debug)]
pub struct Options {
    /// Run although the target has active nodes.
    pub allow_existing_nodes: bool,
    /// How long the target may be silent, and how long each step of cleaning up may take.
    pub patience: Duration,
    /// The threads of the runtime that runs the load.
    pub threads: usize,
}

/// Follows a run. The calls come from the runtime, and must be quick.
pub trait Watcher {
    /// The run has reached a new phase.
    fn phase(&mut self, phase: Phase);
    /// Another second has passed.
    fn sample(&mut self, sample: &Sample);
}

/// The phases of a run, in order. One that ends early skips to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Registering,
    WarmingUp,
    Measuring,
    CleaningUp,
}

/// What the AMs of a run share.
struct Context {
    target: Target,
    cluster: Arc<SimulatedCluster>,
    topology: Arc<Topology>,
    node_indexes: HashMap<String, NodeIndex>,
    /// The hosts of the nodes that were there before. Nothing is to run on them.
    foreign_hosts: Vec<String>,
    submitter: Submitter,
    recorder: Recorder,
    /// When the nodes were registered. Times are counted from here.
    epoch: Instant,
    poll: Duration,
    patience: Duration,
    stopping: watch::Sender<bool>,
}

/// Runs `workload` until it is over or `interrupt` resolves, and then ends its applications and
/// unregisters its nodes. Fails if it cannot start; later trouble is in the report.
pub async fn run(
    target: &Target,
    workload: &Workload,
    options: &Options,
    watcher: &mut impl Watcher,
    interrupt: impl Future<Output = ()>,
) -> Result<Report> {
    let mut interrupt = pin!(interrupt);
    let survey = survey(target, workload, options);
    let (foreign_hosts, leaves) = unless(&mut interrupt, survey).await?;
    watcher.phase(Phase::Registering);
    let nodes = node_options(workload, options, &foreign_hosts);
    let cluster = Arc::new(SimulatedCluster::spawn(&target.tracker, nodes)?);
    let topology = await_topology(target, &cluster, options.patience);
    let topology = match unless(&mut interrupt, topology).await {
        Ok(topology) => Arc::new(topology),
        Err(error) => {
            cluster.shutdown(options.patience).await;
            return Err(error);
        }
    };
    let hosts = cluster.node_ids().map(|id| id.host().to_owned());
    let context = Arc::new(Context {
        target: target.clone(),
        node_indexes: hosts.zip(0..).collect(),
        cluster,
        topology,
        foreign_hosts,
        submitter: Submitter::new(target.clone()),
        recorder: Recorder::default(),
        epoch: Instant::now(),
        poll: workload.poll,
        patience: options.patience,
        stopping: watch::Sender::new(false),
    });

    let plans = driver::plans(workload, &leaves);
    let setup = context.setup(workload, options, &plans);
    let mut applications = tokio::spawn(run_applications(Arc::clone(&context), plans));
    let mut measurement = Measurement::new(&context, workload);
    let outcome = tokio::select! {
        () = measurement.run(watcher) => Outcome::Completed,
        _ = &mut applications => Outcome::Completed,
        () = interrupt => Outcome::Interrupted,
        error = context.cluster.resource_manager_lost(options.patience) => {
            Outcome::ResourceManagerLost(error.to_string())
        }
    };
    watcher.phase(Phase::CleaningUp);
    measurement.close(&outcome);
    let limit = match outcome {
        Outcome::ResourceManagerLost(_) => LAST_TRY,
        _ => options.patience,
    };
    context.stopping.send_replace(true);
    if !applications.is_finished() && timeout(limit, &mut applications).await.is_err() {
        applications.abort();
    }
    let applications_left = context.submitter.kill_live(limit).await;
    let nodes_left = context.cluster.shutdown(limit).await;
    Ok(measurement.report(setup, outcome, applications_left, nodes_left))
}

/// The hosts of the target's active nodes, and its running leaf queues if they are needed.
async fn survey(
    target: &Target,
    workload: &Workload,
    options: &Options,
) -> Result<(Vec<String>, Vec<String>)> {
    let nodes = target.active_nodes(options.patience).await?;
    if let Some(node) = nodes.first() {
        let (count, example) = (nodes.len(), node.node_id.clone().unwrap_or_default());
        ensure!(
            options.allow_existing_nodes,
            "the ResourceManager at {} already has active nodes ({count}, such as {:?}). \
             Simulated nodes would be given real jobs, and lose them. \
             Pass --allow-existing-nodes if nothing else uses this cluster",
            target.client,
            example.to_string(),
        );
        ensure!(
            workload.groups.iter().all(|group| !group.managed),
            "managed AMs could be launched on the nodes that are already there; use unmanaged ones"
        );
    }
    let mut leaves = Vec::new();
    if workload.groups.iter().any(|group| group.queues.is_empty()) {
        leaves = target.running_leaves(options.patience).await?;
        ensure!(!leaves.is_empty(), "no leaf queue is running; use --queues");
    }
    Ok((nodes.iter().map(host).collect(), leaves))
}

fn node_options(workload: &Workload, options: &Options, foreign_hosts: &[String]) -> SimOptions {
    let size = workload.node_size;
    let taken: HashSet<_> = foreign_hosts.iter().collect();
    let nodes = (0..).map(|n| SimNode::numbered(n, size.memory_mb.into(), size.vcores as i32));
    let nodes = nodes.filter(|node| !taken.contains(&node.host));
    let nodes: Vec<_> = nodes.take(workload.nodes as usize).collect();
    let launches = workload.groups.iter().any(|group| group.managed);
    let defaults = SimOptions::with_nodes(nodes);
    SimOptions {
        heartbeat_interval: workload.heartbeat,
        listening_nodes: Some(if launches { defaults.nodes.len() } else { 0 }),
        max_connections: workload.connections.map(|count| count as usize),
        reserved_descriptors: defaults.reserved_descriptors + workload.applications() as usize,
        start_timeout: options.patience,
        ..defaults
    }
}

/// Waits until the target reports every simulated node, and takes its word for their racks.
async fn await_topology(
    target: &Target,
    cluster: &SimulatedCluster,
    patience: Duration,
) -> Result<Topology> {
    cluster.registered().await?;
    let deadline = Instant::now() + patience;
    loop {
        let reports = target.active_nodes(patience).await?;
        let racks: HashMap<_, _> = reports.iter().map(|n| (host(n), n.rack_name())).collect();
        let placed = |host: &str| Some((host.to_owned(), racks.get(host)?.to_string()));
        let nodes: Option<Vec<_>> = cluster.node_ids().map(|id| placed(id.host())).collect();
        match nodes {
            Some(nodes) => return Ok(Topology::new(nodes)),
            None if Instant::now() < deadline => sleep(Duration::from_millis(200)).await,
            None => bail!(
                "{} does not list all the nodes that registered at {}",
                target.client,
                target.tracker
            ),
        }
    }
}

/// Starts each application at its time, and returns when all have ended.
async fn run_applications(context: Arc<Context>, plans: Vec<Plan>) {
    let mut drivers = JoinSet::new();
    let all = async {
        for plan in plans {
            let due = context.epoch + plan.start;
            if due > Instant::now() && context.unless_stopping(sleep_until(due)).await.is_none() {
                break;
            }
            drivers.spawn(driver::drive(Arc::clone(&context), plan));
        }
        while let Some(ended) = drivers.join_next().await {
            if let Err(panic) = ended {
                context.recorder.lock().fail(panic.to_string());
            }
        }
    };
    tokio::select! {
        () = all => {}
        () = context.submitter.hand_over_launches(&context.cluster) => {}
    }
}

async fn unless<T>(interrupt: impl Future, work: impl Future<Output = Result<T>>) -> Result<T> {
    let done = tokio::select! {
        done = work => Some(done),
        _ = interrupt => None,
    };
    done.context("interrupted before the load began")?
}

fn host(node: &NodeReportProto) -> String {
    node.node_id.as_ref().map_or("", |id| id.host()).to_owned()
}

impl Context {
    /// The outcome of `work`, or `None` once the run is stopping.
    async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stopping = self.stopping.subscribe();
        tokio::select! {
            biased;
            _ = stopping.wait_for(|&stopping| stopping) => None,
            done = work => Some(done),
        }
    }

    fn setup(&self, workload: &Workload, options: &Options, plans: &[Plan]) -> Setup {
        let queues: HashSet<_> = plans.iter().map(|plan| &plan.queue).collect();
        Setup {
            workload: workload.name.clone(),
            target: self.target.client.clone(),
            nodes: workload.nodes,
            node_size: workload.node_size,
            racks: self.topology.rack_count(),
            connections: self.cluster.connections(),
            applications: plans.len(),
            queues: queues.len(),
            poll_ms: workload.poll.as_secs_f64() * 1e3,
            warm_up_s: workload.warm_up.as_secs_f64(),
            threads: options.threads,
        }
    }
}
