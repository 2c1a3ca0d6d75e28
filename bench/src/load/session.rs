//! An AM's connection to the scheduler port, which outlasts new keys and restarts.

use std::time::Duration;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::methods::{
    APPLICATION_MASTER, Allocate, FinishApplicationMaster, RegisterApplicationMaster,
};
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Method};
use tokio::time::{Instant, sleep};

use super::Context;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Session<'a> {
    context: &'a Context,
    token: TokenProto,
    client: Option<Client>,
    response_id: i32,
}

impl<'a> Session<'a> {
    /// Connects and registers.
    pub async fn open(context: &'a Context, token: TokenProto) -> Result<Self, Error> {
        let mut session = Self { context, token, client: None, response_id: 0 };
        session.register().await?;
        Ok(session)
    }

    /// `None` means that the ResourceManager had forgotten the AM, which has registered again and
    /// must repeat its asks and releases.
    pub async fn allocate(
        &mut self,
        mut request: AllocateRequestProto,
    ) -> Result<Option<AllocateResponseProto>, Error> {
        request.response_id = Some(self.response_id);
        let foreign_hosts = &self.context.foreign_hosts;
        if self.response_id == 0 && !foreign_hosts.is_empty() {
            request.blacklist_request = Some(ResourceBlacklistRequestProto {
                blacklist_additions: foreign_hosts.clone(),
                blacklist_removals: Vec::new(),
            });
        }
        let Some(mut reply) = self.call_registered::<Allocate>(&request).await? else {
            return Ok(None);
        };
        self.response_id = reply.response_id();
        if let Some(token) = reply.am_rm_token.take() {
            // The token is offered in every reply until the connection is made with it.
            (self.token, self.client) = (token, None);
            self.context.recorder.lock().counts.token_renewals += 1;
        }
        Ok(Some(reply))
    }

    /// Unregisters, and waits until that is stored.
    pub async fn finish(&mut self, status: FinalApplicationStatusProto) -> Result<(), Error> {
        let request = FinishApplicationMasterRequestProto {
            final_application_status: Some(status.into()),
            ..Default::default()
        };
        loop {
            let reply = self.call_registered::<FinishApplicationMaster>(&request);
            if reply.await?.is_some_and(|reply| reply.is_unregistered()) {
                return Ok(());
            }
            sleep(RETRY_PAUSE / 2).await;
        }
    }

    async fn register(&mut self) -> Result<(), Error> {
        let request = RegisterApplicationMasterRequestProto {
            host: Some("localhost".to_owned()),
            rpc_port: Some(-1),
            ..Default::default()
        };
        self.call::<RegisterApplicationMaster>(&request).await?;
        self.response_id = 0;
        Ok(())
    }

    async fn call_registered<M: Method>(
        &mut self,
        request: &M::Request,
    ) -> Result<Option<M::Response>, Error> {
        match self.call::<M>(request).await {
            Err(error) if error.exception() == Some(Exception::ApplicationMasterNotRegistered) => {
                Box::pin(self.register()).await?;
                self.context.recorder.lock().counts.reregistrations += 1;
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Repeats a call whose connection failed; response ids make that safe. It holds out for
    /// longer than the nodes do, so that a dead ResourceManager is reported as that.
    async fn call<M: Method>(&mut self, request: &M::Request) -> Result<M::Response, Error> {
        let deadline = Instant::now() + 2 * self.context.patience + Duration::from_secs(5);
        loop {
            match self.call_once::<M>(request).await {
                Err(error) if error.is_connection_failure() && Instant::now() < deadline => {
                    self.client = None;
                    sleep(RETRY_PAUSE).await;
                }
                other => return other,
            }
        }
    }

    async fn call_once<M: Method>(&mut self, request: &M::Request) -> Result<M::Response, Error> {
        let client = match self.client.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => {
                let address = &self.context.target.scheduler;
                let (auth, options) = (Auth::Token(self.token.clone()), ClientOptions::default());
                Client::connect(address, APPLICATION_MASTER, auth, options).await?
            }
        };
        self.client.insert(client).call::<M>(request).await
    }
}
