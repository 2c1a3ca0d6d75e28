//! The calls that the core answers, as checked plain data.

mod admin;
mod authorize;
mod client;
mod details;
mod dispatch;
mod error;
mod interventions;
mod master;
mod metrics;
mod nodes;
mod pages;
mod reports;
mod reservations;
mod tokens;
mod tracker;
mod tracking;
mod updates;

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
pub use self::tokens::*;
pub use self::tracker::*;
pub use self::tracking::*;
pub use self::updates::*;
use crate::sla::{Agreements, GetAgreements, GetQuote, Verdict};
use crate::{ApplicationId, AttemptId, MasterKey, QueueDescription};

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
    DelegationKey(MasterKey) for FindDelegationKey;
    TokenIssued(SignableToken) for GetDelegationToken;
    TokenRenewed(u64) for RenewDelegationToken;
    TokenCancelled(()) for CancelDelegationToken;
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

/// The response id that follows `id`, for nodes and AMs alike.
pub fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}
