//! The client's part: submits applications, waits for their AMs' tokens, and kills what is left.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Error, Link, Servers};
use hadoop_proto::methods::{
    ForceKillApplication, GetApplicationReport, GetNewApplication, SubmitApplication,
};
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Method, resource};
use nm_shim::{LaunchedContainer, SimulatedCluster};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::{sleep, timeout};

use super::metrics::Recorder;
use super::target::first_line;
use super::{Options, Target};
use crate::workload::Plan;

/// Well within the call queue of a stock ResourceManager.
const CALLS_AT_ONCE: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Submitter {
    servers: Arc<Servers>,
    options: Options,
    turns: Semaphore,
    /// By user.
    links: Mutex<HashMap<String, Arc<Link>>>,
    /// Submitted, and not known to have ended.
    live: Mutex<HashMap<ApplicationIdProto, Live>>,
}

/// An application that the ResourceManager has been given.
pub(super) struct Submitted {
    pub id: ApplicationIdProto,
    launch: oneshot::Receiver<LaunchedContainer>,
}

struct Live {
    user: String,
    launch: Option<oneshot::Sender<LaunchedContainer>>,
}

impl Submitter {
    pub fn new(target: &Target, options: &Options) -> Self {
        Self {
            servers: target.client_ports(),
            options: options.clone(),
            turns: Semaphore::new(CALLS_AT_ONCE),
            links: Default::default(),
            live: Default::default(),
        }
    }

    /// Waits for a turn to submit.
    pub async fn turn(&self) -> SemaphorePermit<'_> {
        self.turns.acquire().await.expect("it is never closed")
    }

    pub async fn submit(&self, plan: &Plan) -> Result<Submitted> {
        let (user, request) = (&plan.user, Default::default());
        let new = self.call::<GetNewApplication>(user, &request).await?;
        let id = new.application_id.context("no application id was given")?;
        let (sender, launch) = oneshot::channel();
        let live = Live { user: user.clone(), launch: Some(sender) };
        self.live().insert(id, live);
        self.send(id, plan).await?;
        Ok(Submitted { id, launch })
    }

    /// Waits for the AM's token, which a managed AM finds in its container.
    pub async fn token(
        &self,
        plan: &Plan,
        submitted: Submitted,
        recorder: &Recorder,
    ) -> Result<(TokenProto, Option<LaunchedContainer>)> {
        tokio::select! {
            Ok(launch) = submitted.launch => {
                let token = launch.amrm_token().context("the AM was launched without a token")?;
                Ok((token, Some(launch)))
            }
            token = self.watch_report(plan, submitted.id, recorder) => Ok((token?, None)),
        }
    }

    /// Passes each AM that is launched on a node to its application. Never returns.
    pub async fn hand_over_launches(&self, cluster: &SimulatedCluster) {
        while let Some(launch) = cluster.next_launch().await {
            let id = launch.id.app_attempt_id.and_then(|id| id.application_id);
            let waiting = id.and_then(|id| self.live().get_mut(&id)?.launch.take());
            // A launch that nobody waits for is dropped, which fails its container.
            if let Some(waiting) = waiting {
                let _ = waiting.send(launch);
            }
        }
        std::future::pending().await
    }

    /// Whether the ResourceManager has taken an AM's word that its application is over. One that
    /// has recovered the attempt's end may still have to store the application's.
    pub async fn has_finished(&self, plan: &Plan, id: ApplicationIdProto) -> bool {
        use YarnApplicationStateProto::{Failed, Finished, Killed};
        let ended = async {
            loop {
                match self.report(plan, id).await.map(|report| report.yarn_application_state()) {
                    Ok(Finished) => return true,
                    Ok(Failed | Killed) | Err(_) => return false,
                    Ok(_) => sleep(5 * FIRST_PAUSE).await,
                }
            }
        };
        timeout(self.options.patience, ended).await.unwrap_or(false)
    }

    /// Notes that an application has ended.
    pub fn forget(&self, id: ApplicationIdProto) {
        self.live().remove(&id);
    }

    /// Kills the applications that have not ended, and gives the number that `limit` leaves.
    pub async fn kill_live(&self, limit: Duration) -> usize {
        let ids: Vec<_> = self.live().keys().copied().collect();
        let kills = futures_util::stream::iter(ids);
        let kills = kills.for_each_concurrent(8 * CALLS_AT_ONCE, |id| self.kill(id));
        let _ = timeout(limit, kills).await;
        self.live().len()
    }

    /// Returns when the application has ended, or the ResourceManager has refused to kill it.
    pub async fn kill(&self, id: ApplicationIdProto) {
        let Some(user) = self.live().get(&id).map(|live| live.user.clone()) else {
            return;
        };
        let request = KillApplicationRequestProto {
            application_id: Some(id),
            diagnostics: Some("The load test is over.".to_owned()),
        };
        loop {
            match self.call::<ForceKillApplication>(&user, &request).await {
                Ok(reply) if !reply.is_kill_completed() => sleep(5 * FIRST_PAUSE).await,
                Err(error) if error.exception() != Some(Exception::ApplicationNotFound) => return,
                _ => return self.forget(id),
            }
        }
    }

    /// Polls until the report of an unmanaged AM has its token, or the application has ended.
    async fn watch_report(
        &self,
        plan: &Plan,
        id: ApplicationIdProto,
        recorder: &Recorder,
    ) -> Result<TokenProto> {
        use YarnApplicationStateProto::{Failed, Finished, Killed};
        let mut pause = FIRST_PAUSE;
        loop {
            let report = match self.report(plan, id).await {
                // The stock one answers a submission before storing it, so `YarnClient` does this.
                Err(error) if error.exception() == Some(Exception::ApplicationNotFound) => {
                    recorder.lock().counts.resubmissions += 1;
                    self.send(id, plan).await?;
                    ApplicationReportProto::default()
                }
                report => report?,
            };
            if let Failed | Finished | Killed = report.yarn_application_state() {
                self.forget(id);
                bail!("it ended early: {}", first_line(&report.diagnostics()));
            }
            if let (Some(token), None) = (report.am_rm_token, plan.am_size) {
                return Ok(token);
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn send(&self, id: ApplicationIdProto, plan: &Plan) -> Result<(), Error> {
        let application_submission_context = Some(submission(id, plan));
        let request = SubmitApplicationRequestProto { application_submission_context };
        self.call::<SubmitApplication>(&plan.user, &request).await.map(drop)
    }

    async fn report(
        &self,
        plan: &Plan,
        id: ApplicationIdProto,
    ) -> Result<ApplicationReportProto, Error> {
        let request = GetApplicationReportRequestProto { application_id: Some(id) };
        let reply = self.call::<GetApplicationReport>(&plan.user, &request).await?;
        Ok(reply.application_report.unwrap_or_default())
    }

    async fn call<M: Method>(&self, user: &str, body: &M::Request) -> Result<M::Response, Error> {
        let link = {
            let mut links = self.links.lock().unwrap_or_else(PoisonError::into_inner);
            let new = || Arc::new(self.servers.link(Auth::simple(user)));
            Arc::clone(links.entry(user.to_owned()).or_insert_with(new))
        };
        self.options.call::<M>(&link, body).await
    }

    fn live(&self) -> MutexGuard<'_, HashMap<ApplicationIdProto, Live>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn submission(id: ApplicationIdProto, plan: &Plan) -> ApplicationSubmissionContextProto {
    let size = plan.am_size;
    ApplicationSubmissionContextProto {
        application_id: Some(id),
        application_name: Some(plan.name.clone()),
        application_tags: plan.tags.to_vec(),
        application_type: Some("ryarn-load".to_owned()),
        queue: Some(plan.queue.clone()),
        unmanaged_am: Some(size.is_none()),
        resource: size.map(|size| resource(size.memory_mb.into(), size.vcores as i32)),
        am_container_spec: Some(Default::default()),
        max_app_attempts: Some(1),
        ..Default::default()
    }
}
