//! A load that its caller steers and measures as it goes, for benchmarks of several stages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::measure::{Measurement, Unwatched};
use super::{Context, Options, Target, run_applications};
use crate::am::Level;
use crate::report::{Counts, Setup, Verdict, Window};
use crate::workload::Workload;

/// A running load. It never cleans up, so its ResourceManager is to be thrown away with it.
pub struct Steered {
    context: Arc<Context>,
    workload: Workload,
    setup: Setup,
    applications: AbortHandle,
    is_over: watch::Receiver<bool>,
}

impl Steered {
    /// Registers the nodes and starts to submit. The workload's warm-up and duration, and the
    /// options' reboots, are not used.
    pub async fn start(target: &Target, workload: &Workload, options: &Options) -> Result<Self> {
        let never = &mut std::future::pending::<()>();
        let prepared = Context::prepare(target, workload, options, &mut Unwatched, never).await;
        let (context, plans) = prepared?;
        let setup = context.setup(workload, options, &plans);
        let (over, is_over) = watch::channel(false);
        let applications = run_applications(Arc::clone(&context), plans);
        let applications = tokio::spawn(async move {
            applications.await;
            over.send_replace(true);
        });
        let (workload, applications) = (workload.clone(), applications.abort_handle());
        Ok(Self { context, workload, setup, applications, is_over })
    }

    /// Changes what each churning AM keeps, from its next call on.
    pub fn set_level(&self, level: Level) {
        self.context.level.send_replace(Some(level));
    }

    /// The figures of the next `span`, or until the last job ends. Fails if an application has
    /// failed, or the ResourceManager is lost.
    pub async fn measure(&self, span: Option<Duration>) -> Result<(Window, Verdict)> {
        self.measure_during(self.wait(span)).await.map(|(figures, ())| figures)
    }

    /// The same for the time that `work` takes, with its outcome.
    pub async fn measure_during<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<((Window, Verdict), T)> {
        let Context { cluster, options, recorder, .. } = &*self.context;
        let mut measurement = Measurement::new(&self.context, &self.workload);
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = measurement.run_for_ever() => match never {},
            error = cluster.resource_manager_lost(options.patience) => bail!(error),
        };
        if let Some(failure) = recorder.lock().failures.first() {
            bail!("{failure}");
        }
        let window = measurement.so_far();
        let verdict = Verdict::judge(&self.setup, &window);
        Ok(((window, verdict), outcome))
    }

    /// Waits for `span`, or until the last job ends.
    pub async fn wait(&self, span: Option<Duration>) {
        let mut is_over = self.is_over.clone();
        let over = is_over.wait_for(|&is_over| is_over);
        let _ = tokio::time::timeout(span.unwrap_or(Duration::MAX), over).await;
    }

    /// How often nodes have been told to register again.
    pub fn node_resyncs(&self) -> u64 {
        self.context.cluster.stats().resyncs
    }

    /// What the AMs have counted since the start.
    pub fn totals(&self) -> Counts {
        self.context.recorder.lock().counts
    }

    /// The containers that the AMs hold now.
    pub fn containers(&self) -> u64 {
        self.context.recorder.lock().holdings.containers
    }

    /// When an AM got the first container from the latest ResourceManager to grant any.
    pub fn first_grant_of_epoch(&self) -> Option<Instant> {
        let (_, since_start) = self.context.recorder.lock().newest_epoch?;
        Some((self.context.epoch + since_start).into_std())
    }

    /// What is being run.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }
}

impl Drop for Steered {
    fn drop(&mut self) {
        self.applications.abort();
    }
}
