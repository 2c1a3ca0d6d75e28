//! An AM's connection to the scheduler port, which outlasts new keys, restarts and failovers.

use std::time::Duration;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Error, Link};
use hadoop_proto::methods::{Allocate, FinishApplicationMaster, RegisterApplicationMaster};
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Method};
use tokio::time::sleep;

use super::Context;

const FINISH_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Session<'a> {
    context: &'a Context,
    link: Link,
    response_id: i32,
}

impl<'a> Session<'a> {
    /// Connects and registers.
    pub async fn open(context: &'a Context, token: TokenProto) -> Result<Self, Error> {
        let link = context.schedulers.link(Auth::Token(token));
        let mut session = Self { context, link, response_id: 0 };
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
            self.link.set_auth(Auth::Token(token));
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
            sleep(FINISH_PAUSE).await;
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

    /// Response ids make it safe to repeat a call.
    async fn call<M: Method>(&self, request: &M::Request) -> Result<M::Response, Error> {
        self.context.options.call::<M>(&self.link, request).await
    }
}
