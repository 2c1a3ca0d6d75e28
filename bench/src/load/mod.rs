//! Plays a workload against a ResourceManager, over its real protocols.

mod driver;
mod measure;
mod metrics;
mod prepare;
mod reboots;
mod session;
mod steered;
mod submit;
mod target;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use hadoop_proto::Method;
use hadoop_proto::ipc::client::{Backoff, ClientOptions, Error, Link, Servers};
use hadoop_proto::methods::APPLICATION_MASTER;
use nm_shim::SimulatedCluster;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use crate::am::{Level, NodeIndex, Topology};
use crate::report::{Outcome, Report, Sample, Setup};
use crate::workload::{Plan, Workload};
use measure::Measurement;
pub use measure::Unwatched;
use metrics::Recorder;
pub use reboots::Reboots;
pub use steered::Steered;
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
    /// Between the tries of a call that finds no active ResourceManager.
    pub retry_interval: Duration,
    /// Look for lost submissions, container ids that are granted twice, and overfull nodes.
    pub audit: bool,
    /// Nodes that go away and come back.
    pub reboots: Option<Reboots>,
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
    options: Options,
    schedulers: Arc<Servers>,
    cluster: Arc<SimulatedCluster>,
    topology: Arc<Topology>,
    node_indexes: HashMap<String, NodeIndex>,
    /// The hosts of the nodes that were there before. Nothing is to run on them.
    foreign_hosts: Vec<String>,
    submitter: Submitter,
    recorder: Recorder,
    /// When the scheduler had all the nodes. Times are counted from here.
    epoch: Instant,
    poll: Duration,
    /// What the churning AMs are to keep, where that is no longer what the workload says.
    level: watch::Sender<Option<Level>>,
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
    let (context, plans) =
        Context::prepare(target, workload, options, watcher, &mut interrupt).await?;
    let setup = context.setup(workload, options, &plans);
    let mut applications = tokio::spawn(run_applications(Arc::clone(&context), plans));
    let mut measurement = Measurement::new(&context, workload);
    let outcome = tokio::select! {
        () = measurement.run(watcher) => Outcome::Completed,
        _ = &mut applications => Outcome::Completed,
        () = interrupt => Outcome::Interrupted,
        never = reboots::run(options.reboots, &context.cluster, workload.seed) => match never {},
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

impl Options {
    /// Repeats a call through a restart or a failover. It holds out for longer than the nodes do,
    /// so that a dead ResourceManager is reported as that.
    async fn call<M: Method>(
        &self,
        link: &Link,
        request: &M::Request,
    ) -> Result<M::Response, Error> {
        let patience = 2 * self.patience + Duration::from_secs(5);
        link.call_patiently::<M>(request, Backoff::new(self.retry_interval), patience).await
    }
}

impl Context {
    /// Registers the nodes, and plans the applications.
    async fn prepare(
        target: &Target,
        workload: &Workload,
        options: &Options,
        watcher: &mut impl Watcher,
        interrupt: &mut (impl Future + Unpin),
    ) -> Result<(Arc<Self>, Vec<Plan>)> {
        options.reboots.map_or(Ok(()), |reboots| reboots.check(workload))?;
        let survey = prepare::survey(target, workload, options);
        let (foreign_hosts, leaves) = unless(&mut *interrupt, survey).await?;
        watcher.phase(Phase::Registering);
        let nodes = prepare::node_options(workload, options, &foreign_hosts);
        let cluster = Arc::new(SimulatedCluster::spawn(&target.tracker, nodes)?);
        let topology = async {
            let topology = prepare::await_topology(target, &cluster, options.patience).await?;
            prepare::await_scheduler(target, workload, options.patience).await?;
            Ok(topology)
        };
        let topology = match unless(&mut *interrupt, topology).await {
            Ok(topology) => Arc::new(topology),
            Err(error) => {
                cluster.shutdown(options.patience).await;
                return Err(error);
            }
        };
        let hosts = cluster.node_ids().map(|id| id.host().to_owned());
        let context = Arc::new(Self {
            target: target.clone(),
            options: options.clone(),
            schedulers: Servers::new(
                &target.scheduler,
                APPLICATION_MASTER,
                ClientOptions::default(),
            ),
            node_indexes: hosts.zip(0..).collect(),
            cluster,
            topology,
            foreign_hosts,
            submitter: Submitter::new(target, options),
            recorder: Recorder::default(),
            epoch: Instant::now(),
            poll: workload.poll,
            level: watch::Sender::new(None),
            stopping: watch::Sender::new(false),
        });
        Ok((context, workload.plans(&leaves)))
    }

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
