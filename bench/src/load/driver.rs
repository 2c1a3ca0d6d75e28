//! Takes one synthetic AM through its life, from submission to unregistering.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use hadoop_proto::common::TokenProto;
use hadoop_proto::resource;
use hadoop_proto::yarn::FinalApplicationStatusProto::{AppKilled, AppSucceeded};
use hadoop_proto::yarn::*;
use nm_shim::Run;
use tokio::time::{Instant, sleep_until};

use super::Context;
use super::metrics::{Holdings, Metrics};
use super::session::Session;
use super::target::first_line;
use crate::am::{Application, AskKey, Call, ContainerId, Grant, Place, Row, Size};
use crate::workload::Plan;

/// A container's number has its ResourceManager's epoch in the bits from here up.
const EPOCH_SHIFT: u32 = 40;

struct Driver<'a> {
    context: &'a Context,
    plan: &'a Plan,
    attempt: ApplicationAttemptIdProto,
    session: Session<'a>,
    application: Application,
    /// Its part of the run's gauges.
    holdings: Holdings,
    has_registered_again: bool,
    /// Under an audit, every container that it was ever granted.
    granted: Option<HashSet<ContainerId>>,
}

/// Runs an application until it ends or the run stops. A failure goes to the recorder.
pub(super) async fn drive(context: Arc<Context>, plan: Plan) {
    let (mut id, entry) = (None, (plan.start, plan.number));
    context.recorder.lock().starting.insert(entry);
    let lived = live(&context, &plan, &mut id).await;
    context.recorder.lock().starting.remove(&entry);
    if let Err(error) = lived {
        let message = first_line(&format!("{error:#}"));
        let message = format!("application {} in {}: {message}", plan.number, plan.queue);
        context.recorder.lock().fail(message);
        if let Some(id) = id {
            context.submitter.kill(id).await;
        }
    }
}

async fn live(context: &Context, plan: &Plan, id: &mut Option<ApplicationIdProto>) -> Result<()> {
    let submitter = &context.submitter;
    let Some(turn) = context.unless_stopping(submitter.turn()).await else {
        return Ok(());
    };
    // A submission is never abandoned, since it might arrive after the order to kill it.
    let submitted = submitter.submit(plan).await.context("cannot submit it")?;
    drop(turn);
    context.recorder.lock().counts.applications_submitted += 1;
    let id = *id.insert(submitted.id);
    let token = submitter.token(plan, submitted, &context.recorder);
    let Some((token, launch)) = context.unless_stopping(token).await.transpose()? else {
        return Ok(());
    };
    let run = Driver::run(context, plan, id, token);
    match launch {
        None => run.await?,
        Some(mut launch) => {
            context.recorder.lock().counts.am_containers += 1;
            tokio::select! {
                biased;
                ended = run => ended?,
                () = launch.killed() => bail!("its AM's container was killed"),
            }
            launch.finish(0, "");
        }
    }
    submitter.forget(id);
    Ok(())
}

impl<'a> Driver<'a> {
    async fn run(
        context: &'a Context,
        plan: &'a Plan,
        id: ApplicationIdProto,
        token: TokenProto,
    ) -> Result<()> {
        let session = Session::open(context, token).await;
        let session = session.context("its AM cannot register")?;
        (context.recorder.lock()).registered(context.epoch.elapsed(), plan.start, plan.number);
        let master = plan.job.master(&context.topology, context.poll, plan.seed);
        let mut driver = Self {
            context,
            plan,
            attempt: ApplicationAttemptIdProto::new(id, 1),
            session,
            application: Application::new(master, Arc::clone(&context.topology)),
            holdings: Holdings::default(),
            has_registered_again: false,
            granted: context.options.audit.then(HashSet::new),
        };
        driver.poll_to_the_end().await.context("allocate failed")?;
        driver.finish().await.context("its AM cannot unregister")
    }

    async fn poll_to_the_end(&mut self) -> Result<()> {
        let Context { epoch, poll, .. } = *self.context;
        while !self.application.is_finished() {
            let due = epoch + self.plan.next_poll(epoch.elapsed(), poll);
            let Some(()) = self.context.unless_stopping(sleep_until(due)).await else {
                break;
            };
            if let Some(level) = *self.context.level.borrow() {
                self.application.set_level(level);
            }
            let call = self.application.poll(due - epoch);
            self.allocate(call, due).await?;
            // As `AMRMClient` does, it repeats its asks as soon as it has registered again.
            while std::mem::take(&mut self.has_registered_again) {
                let now = Instant::now();
                let call = self.application.poll(now - epoch);
                self.allocate(call, now).await?;
            }
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        // Without a last call, containers would be granted that nobody has counted.
        let now = Instant::now();
        let call = self.application.withdraw(now - self.context.epoch);
        self.allocate(call, now).await?;
        let is_done = self.application.is_finished() || !self.plan.job.ends();
        let status = if is_done { AppSucceeded } else { AppKilled };
        if let Err(error) = self.session.finish(status).await {
            // If a crash took the reply, the next ResourceManager knows the attempt only as ended.
            let id = self.attempt.application_id.unwrap_or_default();
            if !self.context.submitter.has_finished(self.plan, id).await {
                return Err(error.into());
            }
        }
        self.context.recorder.lock().counts.applications_finished += u64::from(is_done);
        Ok(())
    }

    async fn allocate(&mut self, call: Call, due: Instant) -> Result<()> {
        let release = |&id| ContainerIdProto::new(self.attempt, id);
        let request = AllocateRequestProto {
            ask: call.asks.iter().map(|row| self.ask(row)).collect(),
            release: call.releases.iter().map(release).collect(),
            progress: Some(call.progress),
            ..Default::default()
        };
        let sent = Instant::now();
        let reply = self.session.allocate(request).await?;
        let answered = Instant::now();
        let now = answered - self.context.epoch;
        let metrics = &mut *self.context.recorder.lock();
        metrics.allocate(sent - due, answered - due, self.context.poll);
        match reply {
            Some(reply) => self.take_reply(now, &reply, metrics),
            None => {
                self.application.resync();
                self.has_registered_again = true;
            }
        }
        if let Some(since) = self.application.waiting_since() {
            metrics.still_waiting(now.saturating_sub(since));
        }
        metrics.add_locality(&self.plan.job, self.application.take_locality());
        metrics.replace_holdings(&mut self.holdings, Holdings::of(&self.application));
        Ok(())
    }

    fn take_reply(&mut self, now: Duration, reply: &AllocateResponseProto, metrics: &mut Metrics) {
        for container in &reply.allocated_containers {
            let grant = self.grant(container);
            if self.granted.as_mut().is_some_and(|granted| !granted.insert(grant.container)) {
                metrics.counts.ids_reused += 1;
            }
            metrics.saw_epoch(grant.container >> EPOCH_SHIFT, now);
            let start = self.application.grant(now, grant);
            metrics.granted(start);
            let Some(start) = start else { continue };
            let run = start.run_for.map_or(Run::UNTIL_STOPPED, Run::lasting);
            if let Err(refusal) = self.context.cluster.start_container(container, run) {
                metrics.refused(first_line(&refusal));
                self.application.abandon(now, grant.container);
            }
        }
        for status in &reply.completed_container_statuses {
            let id = status.container_id.unwrap_or_default().id();
            let ended = self.application.complete(now, id, status.exit_status() == 0);
            metrics.ended(ended);
        }
    }

    fn grant(&self, container: &ContainerProto) -> Grant {
        let host = container.node_id.as_ref().map_or("", |node| node.host());
        let memory_mb = container.resource.as_ref().map_or(0, |size| size.memory());
        Grant {
            container: container.id.unwrap_or_default().id(),
            key: AskKey {
                priority: container.priority.unwrap_or_default().priority(),
                request_id: container.allocation_request_id(),
            },
            node: self.context.node_indexes.get(host).copied(),
            memory_mb: memory_mb.clamp(0, u32::MAX.into()) as u64,
        }
    }

    fn ask(&self, row: &Row) -> ResourceRequestProto {
        let name = match row.place {
            Place::Node(node) => self.context.topology.host(node),
            Place::Rack(rack) => self.context.topology.rack_name(rack),
            Place::Any => "*",
        };
        let Size { memory_mb, vcores } = row.size;
        ResourceRequestProto {
            priority: Some(PriorityProto { priority: Some(row.key.priority) }),
            resource_name: Some(name.to_owned()),
            capability: Some(resource(memory_mb.into(), vcores as i32)),
            num_containers: Some(row.count as i32),
            relax_locality: Some(true),
            allocation_request_id: Some(row.key.request_id),
            execution_type_request: Some(ExecutionTypeRequestProto {
                execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
                enforce_execution_type: Some(false),
            }),
            ..Default::default()
        }
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        let mut metrics = self.context.recorder.lock();
        metrics.replace_holdings(&mut self.holdings, Holdings::default());
    }
}
