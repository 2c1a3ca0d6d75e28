//! The calls that the core answers, as checked plain data.

mod admin;
mod client;
mod details;
mod error;
mod interventions;
mod master;
mod metrics;
mod nodes;
mod pages;
mod reports;
mod reservations;
mod tracker;
mod tracking;

use std::net::IpAddr;
use std::sync::Arc;

use ryarn_conf::Principal;

pub use self::admin::*;
pub use self::client::*;
pub use self::details::*;
pub use self::error::CallError;
pub use self::interventions::*;
pub use self::master::*;
pub use self::metrics::*;
pub use self::nodes::*;
pub use self::pages::*;
pub use self::reports::*;
pub use self::reservations::*;
pub use self::tracker::*;
pub use self::tracking::*;
use crate::access::Access;
use crate::sla::{Agreements, GetAgreements, GetQuote, Verdict};
use crate::store::AfterStore;
use crate::{ApplicationId, AttemptId, Cluster, Effect, MasterKey, QueueDescription};

/// Names a call until it is answered. The driver chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId(pub usize);

/// Who makes a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    /// A client or an administrator.
    User { user: Arc<Principal>, address: Option<IpAddr> },
    /// A NodeManager.
    Node,
    /// An AM, known by its token.
    Master { attempt: AttemptId, key_id: i32 },
    /// The ResourceManager itself, as it checks a token or reloads a file.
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
        #[derive(Clone, Debug)]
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
    Done(()) for UnregisterNode, FinishMaster, Submit, Kill, Move, CheckAdmin, RefreshQueues,
        SetMaxPriority, SetAdmins, AddLabels, RemoveLabels, ReplaceLabels;
    Intervened(()) for SignalContainer, FailAttempt;
    NodesChanged(()) for RefreshNodes, EndDraining, UpdateNodeResource, RefreshNodeSizes,
        MapAttributes;
    QueueConf(Option<QueueConf>) for GetQueueConf;
    QueuesAccepted(()) for CheckQueueChange, ValidateQueues, ChangeQueues;
    DrainingNodes(Vec<NodeId>) for ListDrainingNodes;
    Attributes(Page<HostAttributes, String>) for ListAttributes;
    Quote(Option<Box<Verdict>>) for GetQuote;
    Agreements(Option<Box<Agreements>>) for GetAgreements;
    Priority(i32) for SetPriority;
    NewReservation(ReservationId) for GetNewReservation;
    Reserved(()) for SubmitReservation, UpdateReservation, DeleteReservation;
    Reservations(Vec<Arc<Reservation>>) for ListReservations;
    Deadline(u64) for SetDeadline;
    NodeAdmission(NodeAdmission) for RegisterNode;
    Heartbeat(HeartbeatReply) for Heartbeat;
    AmKey(MasterKey) for FindAmKey;
    MasterRegistered(Box<MasterRegistered>) for RegisterMaster;
    Allocation(Arc<Allocation>) for Allocate;
    NewApplication(NewApplication) for GetNewApplication;
    Application(Box<ApplicationReport>) for GetApplication;
    Applications(Page<ApplicationReport, ApplicationId>) for ListApplications;
    ApplicationDetails(Box<ApplicationDetails>) for GetApplicationDetails;
    DetailedApplications(Page<ApplicationDetails, ApplicationId>) for ListApplicationDetails;
    ApplicationStates(Page<ApplicationState, ApplicationId>) for ListApplicationStates;
    AttemptDetails(Box<AttemptDetails>) for ListAttemptDetails;
    Waiting(Vec<WaitingApplication>) for ListWaiting;
    Node(Option<Box<NodeReport>>) for GetNode;
    Partitions(Vec<PartitionReport>) for ListPartitions;
    Scheduler(Box<SchedulerReport>) for GetSchedulerReport;
    Descriptions(Vec<Option<QueueDescription>>) for DescribeQueues;
    IsAllowed(bool) for CheckQueueAccess;
    Attempts(Vec<AttemptReport>) for GetAttempt, ListAttempts;
    Containers(Page<ContainerReport, usize>) for GetContainer, ListContainers;
    Nodes(Page<NodeReport, usize>) for ListNodes;
    Queue(Option<Box<QueueReport>>) for GetQueue;
    ApplicationRows(Page<ApplicationRow, ApplicationId>) for ScanApplications;
    LiveApplicationRows(Page<ApplicationRow, usize>) for ScanLiveApplications;
    ApplicationView(Box<ApplicationView>) for InspectApplication;
    NodeRows(Page<NodeRow, usize>) for ScanNodes;
    NodeView(Option<Box<NodeView>>) for InspectNode;
    QueueRows(Option<Vec<QueueRow>>) for GetQueueTree;
    NodeCounts(NodeCounts) for CountNodes;
    Totals(Box<Totals>) for GetTotals;
    QueueMetrics(Page<QueueMetrics, usize>) for ListQueueMetrics;
    AppMetrics(Page<AppMetrics, usize>) for ListAppMetrics;
    Holds(Page<HoldMetrics, usize>) for ListHolds;
    MeasuredUse(Page<MeasuredUse, usize>) for SumUtilization;
    Tracking(Tracking) for GetTracking;
    QueueRights(Vec<QueueRights>) for ListQueueRights;
    Labels(Vec<Label>) for ListLabels;
    LabelledNodes(Vec<(NodeId, Arc<str>)>) for ListLabelledNodes;
}

/// What a call's success promises. That must outlast a restart, so the answer waits for the store.
enum Promise {
    Submission(ApplicationId),
    Change,
}

impl Cluster {
    /// The one point of authorisation: a request reaches its handler only from the kind of caller
    /// that may make it, with that caller, and if the ACLs admit them.
    pub(crate) fn call(&mut self, id: CallId, caller: &Caller, request: Request) {
        let promise = self.promise_of(&request);
        let audited = self.begin_audit(caller, &request);
        let result = match caller {
            Caller::Node => self.node_call(request),
            Caller::Master { attempt, key_id } => self.master_call(*attempt, *key_id, request),
            Caller::User { user, address } => self
                .authorize(user, &request)
                .and_then(|()| self.user_call(user, *address, request)),
            Caller::ResourceManager => match request {
                Request::FindAmKey(call) => self.find_am_key(&call).map(Reply::AmKey),
                Request::RefreshQueues(call) => self.refresh_queues(&call).map(Reply::Done),
                _ => Err(CallError::NotAuthorized),
            },
        };
        if let Some(audited) = audited {
            self.end_audit(audited, result.as_ref().err());
        }
        match (result, promise) {
            (Ok(_), Some(Promise::Submission(application))) => {
                self.writes.then(AfterStore::Accept(id, application));
            }
            (Ok(reply), Some(Promise::Change)) => {
                self.writes.then(AfterStore::Answer(id, Box::new(reply)));
            }
            (result, _) => self.effects.push(Effect::Reply { id, result }),
        }
    }

    #[inline]
    fn promise_of(&self, request: &Request) -> Option<Promise> {
        use Request as R;
        match request {
            R::Submit(Submit { submission, .. }) => {
                (!self.apps.is_stored(submission.id)).then_some(Promise::Submission(submission.id))
            }
            R::FinishMaster(_)
            | R::FailAttempt(_)
            | R::MapAttributes(_)
            | R::ChangeQueues(_)
            | R::Kill(_)
            | R::Move(_)
            | R::SetPriority(_)
            | R::SetDeadline(_)
            | R::SubmitReservation(_)
            | R::UpdateReservation(_)
            | R::DeleteReservation(_)
            | R::AddLabels(_)
            | R::RemoveLabels(_)
            | R::ReplaceLabels(_) => Some(Promise::Change),
            _ => None,
        }
    }

    /// What each request demands of a user. There is no catch-all, so a new one must be listed.
    fn authorize(&self, user: &Principal, request: &Request) -> Result<(), CallError> {
        use Request as R;
        let view = |id| self.check_access(user, id, Access::View);
        match request {
            R::Submit(Submit { submission, .. })
                if submission.user == user.name && *submission.owner == *user =>
            {
                Ok(())
            }
            R::Kill(Kill { id, .. })
            | R::SetPriority(SetPriority { id, .. })
            | R::SetDeadline(SetDeadline { id, .. }) => {
                self.check_access(user, *id, Access::Modify)
            }
            R::SignalContainer(call) => {
                self.check_access(user, call.id.application(), Access::Modify)
            }
            R::FailAttempt(call) => self.check_access(user, call.id.application, Access::Modify),
            R::ListAttributes(_) => Ok(()),
            R::GetQueueConf(_) | R::ValidateQueues(_) => self.check_queue_conf_access(user),
            R::CheckQueueChange(change) | R::ChangeQueues(ChangeQueues { change, .. }) => {
                self.check_queue_change(user, change)
            }
            R::RefreshNodes(_)
            | R::EndDraining(_)
            | R::ListDrainingNodes(_)
            | R::UpdateNodeResource(_)
            | R::RefreshNodeSizes(_)
            | R::MapAttributes(_) => self.check_admin(user),
            R::Move(call) => {
                self.check_access(user, call.id, Access::Modify)?;
                self.check_move_target(user, &call.queue)
            }
            R::GetNewReservation(_) => Ok(()),
            R::SubmitReservation(call) => self.check_reserving(user, &call.queue),
            R::UpdateReservation(UpdateReservation { id, .. })
            | R::DeleteReservation(DeleteReservation { id }) => {
                self.check_reservation_change(user, *id)
            }
            R::ListReservations(call) => self.check_listing(user, call),
            R::GetAttempt(call) => view(call.id.application),
            R::ListAttempts(call) => view(call.application),
            R::GetContainer(call) => view(call.id.application()),
            R::ListContainers(call) => view(call.attempt.application),
            R::ListWaiting(ListWaiting::Application(id)) => view(*id),
            R::CheckQueueAccess(call) => self.check_queue_admin(user, &call.queue),
            // These leave out what the user may not view.
            R::GetApplication(_)
            | R::ListApplications(_)
            | R::GetApplicationDetails(_)
            | R::ListApplicationDetails(_)
            | R::ListAttemptDetails(_)
            | R::ListWaiting(ListWaiting::Partition(_)) => Ok(()),
            R::ListApplicationStates(_)
            | R::GetNode(_)
            | R::ListPartitions(_)
            | R::GetSchedulerReport(_)
            | R::DescribeQueues(_) => Ok(()),
            R::ScanNodes(_) | R::GetQueueTree(_) => Ok(()),
            // The pages' rows leave out what the user may not view.
            R::ScanApplications(_)
            | R::ScanLiveApplications(_)
            | R::InspectApplication(_)
            | R::InspectNode(_) => Ok(()),
            R::GetAgreements(_) => Ok(()),
            R::GetQuote(_) => self.check_sla_acl(user).map_err(CallError::AccessDenied),
            R::GetNewApplication(_)
            | R::ListNodes(_)
            | R::CountNodes(_)
            | R::GetTotals(_)
            | R::GetTracking(_)
            | R::ListQueueMetrics(_)
            | R::ListAppMetrics(_)
            | R::ListHolds(_)
            | R::SumUtilization(_)
            | R::GetQueue(_)
            | R::ListQueueRights(_)
            | R::ListLabels(_)
            | R::ListLabelledNodes(_) => Ok(()),
            R::CheckAdmin(_)
            | R::RefreshQueues(_)
            | R::SetMaxPriority(_)
            | R::SetAdmins(_)
            | R::AddLabels(_)
            | R::RemoveLabels(_)
            | R::ReplaceLabels(_) => self.check_admin(user),
            R::Submit(_)
            | R::Heartbeat(_)
            | R::RegisterNode(_)
            | R::UnregisterNode(_)
            | R::FindAmKey(_)
            | R::RegisterMaster(_)
            | R::Allocate(_)
            | R::FinishMaster(_) => Err(CallError::NotAuthorized),
        }
    }

    fn node_call(&mut self, request: Request) -> Result<Reply, CallError> {
        Ok(match request {
            Request::Heartbeat(call) => Reply::Heartbeat(self.heartbeat(call)),
            Request::RegisterNode(call) => Reply::NodeAdmission(self.register_node(call)),
            Request::UnregisterNode(call) => {
                self.unregister_node(&call);
                Reply::Done(())
            }
            _ => return Err(CallError::NotAuthorized),
        })
    }

    fn master_call(
        &mut self,
        attempt: AttemptId,
        key_id: i32,
        request: Request,
    ) -> Result<Reply, CallError> {
        match request {
            Request::Allocate(call) => self.allocate(attempt, key_id, call).map(Reply::Allocation),
            Request::RegisterMaster(call) => {
                self.register_master(attempt, call).map(Reply::MasterRegistered)
            }
            Request::FinishMaster(call) => self.finish_master(attempt, call).map(Reply::Done),
            _ => Err(CallError::NotAuthorized),
        }
    }

    fn user_call(
        &mut self,
        user: &Principal,
        address: Option<IpAddr>,
        request: Request,
    ) -> Result<Reply, CallError> {
        Ok(match request {
            Request::GetNewApplication(_) => Reply::NewApplication(self.new_application()),
            Request::Submit(call) => Reply::Done(self.submit(call)?),
            Request::Kill(call) => Reply::Done(self.kill_for(&user.name, address, &call)?),
            Request::Move(call) => Reply::Done(self.move_application(&call)?),
            Request::SetPriority(call) => Reply::Priority(self.set_priority(user, &call)?),
            Request::SetDeadline(call) => Reply::Deadline(self.set_deadline(&call)?),
            Request::SignalContainer(call) => Reply::Intervened(self.signal_container(&call)?),
            Request::FailAttempt(call) => Reply::Intervened(self.fail_attempt(call.id)?),
            Request::RefreshNodes(call) => {
                self.refresh_nodes(call);
                Reply::NodesChanged(())
            }
            Request::EndDraining(_) => {
                self.end_draining();
                Reply::NodesChanged(())
            }
            Request::ListDrainingNodes(_) => Reply::DrainingNodes(self.list_draining_nodes()),
            Request::UpdateNodeResource(call) => {
                Reply::NodesChanged(self.resize_nodes(&call.nodes)?)
            }
            Request::RefreshNodeSizes(call) => Reply::NodesChanged(self.refresh_node_sizes(call)?),
            Request::MapAttributes(call) => Reply::NodesChanged(self.map_attributes(call)?),
            Request::ListAttributes(call) => Reply::Attributes(self.list_attributes(&call)),
            Request::GetNewReservation(_) => Reply::NewReservation(self.new_reservation()?),
            Request::SubmitReservation(call) => {
                Reply::Reserved(self.submit_reservation(user, call)?)
            }
            Request::UpdateReservation(call) => Reply::Reserved(self.update_reservation(call)?),
            Request::DeleteReservation(call) => Reply::Reserved(self.delete_reservation(&call)?),
            Request::ListReservations(call) => {
                Reply::Reservations(self.list_reservations(user, &call)?)
            }
            Request::GetQuote(call) => Reply::Quote(self.quote(&call)),
            Request::GetAgreements(call) => Reply::Agreements(self.agreements(user, &call)),
            Request::GetQueueConf(_) => Reply::QueueConf(self.queue_conf.clone()),
            Request::CheckQueueChange(_) => Reply::QueuesAccepted(()),
            Request::ValidateQueues(call) => {
                Reply::QueuesAccepted(self.validate_queues(&call.settings)?)
            }
            Request::ChangeQueues(call) => Reply::QueuesAccepted(self.change_queues(call)?),
            Request::CheckAdmin(_) => Reply::Done(()),
            Request::RefreshQueues(call) => Reply::Done(self.refresh_queues(&call)?),
            Request::SetMaxPriority(call) => Reply::Done(self.set_max_priority(&call)?),
            Request::SetAdmins(call) => {
                Arc::make_mut(&mut self.settings).security.admin_acl = call.acl;
                Reply::Done(())
            }
            Request::AddLabels(call) => Reply::Done(self.add_labels(&call)?),
            Request::RemoveLabels(call) => Reply::Done(self.remove_labels(&call)?),
            Request::ReplaceLabels(call) => Reply::Done(self.replace_labels(call)?),
            request => {
                self.scheduler.settled();
                self.report(user, request)?
            }
        })
    }

    fn report(&self, user: &Principal, request: Request) -> Result<Reply, CallError> {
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
            Request::ScanApplications(call) => {
                Reply::ApplicationRows(self.scan_applications(user, call.from))
            }
            Request::ScanLiveApplications(call) => {
                Reply::LiveApplicationRows(self.scan_live_applications(user, call.from))
            }
            Request::InspectApplication(call) => {
                Reply::ApplicationView(Box::new(self.inspect_application(user, call.id)?))
            }
            Request::ScanNodes(call) => Reply::NodeRows(self.scan_nodes(call.from)),
            Request::InspectNode(call) => {
                Reply::NodeView(self.inspect_node(user, &call.id).map(Box::new))
            }
            Request::GetQueueTree(call) => Reply::QueueRows(self.queue_tree(&call)),
            Request::CountNodes(_) => Reply::NodeCounts(self.nodes.counts),
            Request::GetTracking(call) => Reply::Tracking(self.tracking(call.id)?),
            Request::GetTotals(_) => Reply::Totals(Box::new(self.totals())),
            Request::ListQueueMetrics(call) => {
                Reply::QueueMetrics(self.list_queue_metrics(call.from))
            }
            Request::ListAppMetrics(call) => Reply::AppMetrics(self.list_app_metrics(call.from)),
            Request::ListHolds(call) => Reply::Holds(self.list_holds(call.from)),
            Request::SumUtilization(call) => Reply::MeasuredUse(self.sum_utilization(call.from)),
            Request::ListQueueRights(_) => Reply::QueueRights(self.queue_rights(user)),
            Request::ListLabels(_) => Reply::Labels(self.list_labels()),
            Request::ListLabelledNodes(_) => Reply::LabelledNodes(self.list_labelled_nodes()),
            request => self.detailed_report(user, request)?,
        })
    }
}

/// The response id that follows `id`, for nodes and AMs alike.
pub fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}
