//! The calls that the core answers, as checked plain data.

mod client;
mod error;
mod master;
mod reports;
mod tracker;

use std::net::IpAddr;
use std::sync::Arc;

pub use self::client::*;
pub use self::error::CallError;
pub use self::master::*;
pub use self::reports::*;
pub use self::tracker::*;
use crate::store::AfterStore;
use crate::{AttemptId, Cluster, Effect, MasterKey};

/// Names a call until it is answered. The driver chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId(pub usize);

/// Who makes a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    /// A client or a NodeManager.
    User {
        name: Arc<str>,
        address: Option<IpAddr>,
    },
    /// An AM, known by its token.
    Master { attempt: AttemptId, key_id: i32 },
    /// The ResourceManager itself, as it checks a token.
    ResourceManager,
}

/// A request that knows the type of its answer.
pub trait Call: Into<Request> {
    /// What the core answers.
    type Answer;

    /// The answer in `reply`, unless that belongs to another kind of call.
    fn answer(reply: Reply) -> Option<Self::Answer>;
}

macro_rules! calls {
    ($($reply:ident($answer:ty) for $($call:ident),+;)*) => {
        /// Any call.
        #[derive(Debug)]
        pub enum Request {
            $($($call($call),)+)*
        }

        /// Any answer.
        #[derive(Debug)]
        pub enum Reply {
            $($reply($answer),)*
        }

        $($(
            impl From<$call> for Request {
                fn from(call: $call) -> Self {
                    Self::$call(call)
                }
            }

            impl Call for $call {
                type Answer = $answer;

                fn answer(reply: Reply) -> Option<$answer> {
                    if let Reply::$reply(answer) = reply { Some(answer) } else { None }
                }
            }
        )+)*
    };
}

calls! {
    Done(()) for UnregisterNode, FinishMaster, Submit, Kill;
    NodeAdmission(NodeAdmission) for RegisterNode;
    Heartbeat(HeartbeatReply) for Heartbeat;
    AmKey(MasterKey) for FindAmKey;
    MasterRegistered(Box<MasterRegistered>) for RegisterMaster;
    Allocation(Arc<Allocation>) for Allocate;
    NewApplication(NewApplication) for GetNewApplication;
    Application(Box<ApplicationReport>) for GetApplication;
    Applications(Page<ApplicationReport, crate::ApplicationId>) for ListApplications;
    Attempts(Vec<AttemptReport>) for GetAttempt, ListAttempts;
    Containers(Page<ContainerReport, usize>) for GetContainer, ListContainers;
    Nodes(Page<NodeReport, usize>) for ListNodes;
    Queue(Option<Box<QueueReport>>) for GetQueue;
    NodeCounts(NodeCounts) for CountNodes;
}

impl Cluster {
    /// The one point of authorisation: a request reaches its handler only from the kind of caller
    /// that may make it, and with that caller.
    pub(crate) fn call(&mut self, id: CallId, caller: &Caller, request: Request) {
        let result = match caller {
            Caller::User { name, address } => self.user_call(name, *address, request),
            Caller::Master { attempt, key_id } => self.master_call(*attempt, *key_id, request),
            Caller::ResourceManager => match request {
                Request::FindAmKey(call) => self.find_am_key(&call).map(Reply::AmKey),
                _ => Err(CallError::NotAuthorized),
            },
        };
        match result {
            // These promise something, which must outlast a restart.
            Ok(Reply::Done(())) => self.writes.then(AfterStore::Acknowledge(id)),
            result => self.effects.push(Effect::Reply { id, result }),
        }
    }

    fn master_call(
        &mut self,
        attempt: AttemptId,
        key_id: i32,
        request: Request,
    ) -> Result<Reply, CallError> {
        match request {
            Request::Allocate(call) => self.allocate(attempt, key_id, call).map(Reply::Allocation),
            Request::RegisterMaster(call) => self
                .register_master(attempt, call)
                .map(Reply::MasterRegistered),
            Request::FinishMaster(call) => self.finish_master(attempt, call).map(Reply::Done),
            _ => Err(CallError::NotAuthorized),
        }
    }

    fn user_call(
        &mut self,
        user: &str,
        address: Option<IpAddr>,
        request: Request,
    ) -> Result<Reply, CallError> {
        Ok(match request {
            Request::Heartbeat(call) => Reply::Heartbeat(self.heartbeat(call)),
            Request::RegisterNode(call) => Reply::NodeAdmission(self.register_node(call)),
            Request::UnregisterNode(call) => {
                self.unregister_node(&call);
                Reply::Done(())
            }
            Request::GetNewApplication(_) => Reply::NewApplication(self.new_application()),
            Request::Submit(call) if *call.submission.user == *user => {
                Reply::Done(self.submit(call)?)
            }
            Request::Kill(call) => Reply::Done(self.kill_for(user, address, &call)?),
            request => {
                self.scheduler.settled();
                self.report(user, request)?
            }
        })
    }

    fn report(&self, user: &str, request: Request) -> Result<Reply, CallError> {
        Ok(match request {
            Request::GetApplication(call) => {
                Reply::Application(Box::new(self.get_application(user, call.id)?))
            }
            Request::ListApplications(call) => {
                Reply::Applications(self.list_applications(user, &call))
            }
            Request::GetAttempt(call) => Reply::Attempts(vec![self.get_attempt(call.id)?]),
            Request::ListAttempts(call) => Reply::Attempts(self.list_attempts(call.application)?),
            Request::GetContainer(call) => Reply::Containers(self.get_container(call.id)?),
            Request::ListContainers(call) => Reply::Containers(self.list_containers(&call)?),
            Request::ListNodes(call) => Reply::Nodes(self.list_nodes(&call)),
            Request::GetQueue(call) => Reply::Queue(self.get_queue(&call).map(Box::new)),
            Request::CountNodes(_) => Reply::NodeCounts(self.nodes.counts),
            _ => return Err(CallError::NotAuthorized),
        })
    }
}

/// The response id that follows `id`, for nodes and AMs alike.
pub fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}
