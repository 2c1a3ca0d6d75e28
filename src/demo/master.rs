//! A small unmanaged AM, which submits its own application.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, bail};
use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions};
use hadoop_proto::methods::*;
use hadoop_proto::yarn::*;
use hadoop_proto::{Protocol, resource};
use tokio::time::{sleep, timeout};

use super::STEP_LIMIT;

/// The pause between two questions to the ResourceManager.
pub const POLL: Duration = Duration::from_millis(10);

pub struct Master {
    pub application: ApplicationIdProto,
    client: Client,
    scheduler: Client,
    nodes: HashMap<NodeIdProto, Client>,
    asks: Vec<ResourceRequestProto>,
    response_id: i32,
}

impl Master {
    /// Submits an application, and registers as its AM.
    pub async fn submit(client: SocketAddr, scheduler: SocketAddr) -> anyhow::Result<Self> {
        let client = connect(client, APPLICATION_CLIENT, Auth::simple("demo")).await?;
        let new = client.call::<GetNewApplication>(&Default::default()).await?;
        let application = new.application_id.context("no application id was given")?;
        let submission = SubmitApplicationRequestProto {
            application_submission_context: Some(ApplicationSubmissionContextProto {
                application_id: Some(application),
                application_name: Some("demo".to_owned()),
                unmanaged_am: Some(true),
                am_container_spec: Some(Default::default()),
                ..Default::default()
            }),
        };
        client.call::<SubmitApplication>(&submission).await?;
        let token = timeout(STEP_LIMIT, amrm_token(&client, application)).await;
        let token = token.context("the application was not accepted in time")??;
        let scheduler = connect(scheduler, APPLICATION_MASTER, Auth::Token(token)).await?;
        let registration = RegisterApplicationMasterRequestProto::default();
        scheduler.call::<RegisterApplicationMaster>(&registration).await?;
        Ok(Self {
            application,
            client,
            scheduler,
            nodes: HashMap::new(),
            asks: Vec::new(),
            response_id: 0,
        })
    }

    /// Asks for containers on any node, with the next [`allocate`](Self::allocate).
    pub fn ask(&mut self, containers: i32, memory_mb: i64) {
        self.asks.push(ResourceRequestProto {
            priority: Some(PriorityProto { priority: Some(1) }),
            resource_name: Some("*".to_owned()),
            capability: Some(resource(memory_mb, 1)),
            num_containers: Some(containers),
            ..Default::default()
        });
    }

    /// One heartbeat. Connects to each node for which it brings a token.
    pub async fn allocate(&mut self, progress: f32) -> anyhow::Result<AllocateResponseProto> {
        let request = AllocateRequestProto {
            ask: std::mem::take(&mut self.asks),
            response_id: Some(self.response_id),
            progress: Some(progress),
            ..Default::default()
        };
        let mut reply = self.scheduler.call::<Allocate>(&request).await?;
        self.response_id = reply.response_id();
        for NmTokenProto { node_id, token } in reply.nm_tokens.drain(..) {
            let (node, auth) =
                (node_id.unwrap_or_default(), Auth::Token(token.unwrap_or_default()));
            let client = connect(&node, CONTAINER_MANAGEMENT, auth).await?;
            self.nodes.insert(node, client);
        }
        Ok(reply)
    }

    pub async fn launch(
        &self,
        container: &ContainerProto,
        context: &ContainerLaunchContextProto,
    ) -> anyhow::Result<()> {
        let node = container.node_id.as_ref().and_then(|id| self.nodes.get(id));
        let node = node.context("a container came without a token for its node")?;
        let request = StartContainersRequestProto {
            start_container_request: vec![StartContainerRequestProto {
                container_launch_context: Some(context.clone()),
                container_token: container.container_token.clone(),
            }],
        };
        let mut reply = node.call::<StartContainers>(&request).await?;
        match reply.failed_requests.pop() {
            Some(failure) => bail!("{}", failure.exception.unwrap_or_default().message()),
            None => Ok(()),
        }
    }

    /// Unregisters, and gives the final status that the ResourceManager then reports.
    pub async fn finish(self, succeeded: bool) -> anyhow::Result<FinalApplicationStatusProto> {
        let mut request = FinishApplicationMasterRequestProto::default();
        request.set_final_application_status(match succeeded {
            true => FinalApplicationStatusProto::AppSucceeded,
            false => FinalApplicationStatusProto::AppFailed,
        });
        self.scheduler.call::<FinishApplicationMaster>(&request).await?;
        let recorded = async {
            loop {
                let report = report(&self.client, self.application).await?;
                match report.final_application_status() {
                    FinalApplicationStatusProto::AppUndefined => sleep(POLL).await,
                    status => return Ok(status),
                }
            }
        };
        let status = timeout(STEP_LIMIT, recorded).await;
        status.context("the application did not end in time")?
    }
}

async fn amrm_token(client: &Client, id: ApplicationIdProto) -> anyhow::Result<TokenProto> {
    loop {
        let report = report(client, id).await?;
        if report.yarn_application_state() == YarnApplicationStateProto::Failed {
            bail!("the application failed: {}", report.diagnostics());
        }
        match report.am_rm_token {
            Some(token) => return Ok(token),
            None => sleep(POLL).await,
        }
    }
}

async fn report(client: &Client, id: ApplicationIdProto) -> anyhow::Result<ApplicationReportProto> {
    let application_id = Some(id);
    let request = GetApplicationReportRequestProto { application_id };
    let reply = client.call::<GetApplicationReport>(&request).await?;
    Ok(reply.application_report.unwrap_or_default())
}

async fn connect(address: impl ToString, protocol: Protocol, auth: Auth) -> anyhow::Result<Client> {
    let address = address.to_string();
    let client = Client::connect(&address, protocol, auth, ClientOptions::default()).await;
    client.with_context(|| format!("cannot connect to {address}"))
}
