//! From a request to its handler, and from there to the reply.

use super::*;
use crate::store::AfterStore;
use crate::{Cluster, Effect};

/// What a call's success assures. That must outlast a restart, so the answer waits for the store.
enum Assurance {
    Submission(ApplicationId),
    Change,
}

impl Cluster {
    /// The one point of authorisation: a request reaches its handler only from the kind of caller
    /// that may make it, with that caller, and if the ACLs admit them.
    pub(crate) fn call(&mut self, id: CallId, caller: &Caller, request: Request) {
        let assurance = self.assurance_of(&request);
        let audited = self.begin_audit(caller, &request);
        let result = match caller {
            Caller::Node => self.node_call(request),
            Caller::Master { attempt, key_id } => self.master_call(*attempt, *key_id, request),
            Caller::User { user, address } => self
                .authorize(user, &request)
                .and_then(|()| self.user_call(user, *address, request)),
            Caller::ResourceManager => match request {
                Request::FindAmKey(call) => self.find_am_key(&call).map(Reply::AmKey),
                Request::FindDelegationKey(call) => {
                    self.find_delegation_key(&call.token).map(Reply::DelegationKey)
                }
                Request::RenewDelegationToken(call) => {
                    self.renew_token(None, call.token).map(Reply::TokenRenewed)
                }
                Request::CancelDelegationToken(call) => {
                    self.cancel_token(None, &call).map(Reply::TokenCancelled)
                }
                Request::RefreshQueues(call) => self.refresh_queues(&call).map(Reply::Done),
                _ => Err(CallError::NotAuthorized),
            },
        };
        if let Some(audited) = audited {
            self.end_audit(audited, result.as_ref().err());
        }
        match (result, assurance) {
            (Ok(_), Some(Assurance::Submission(application))) => {
                self.writes.then(AfterStore::Accept(id, application));
            }
            (Ok(reply), Some(Assurance::Change)) => {
                self.writes.then(AfterStore::Answer(id, Box::new(reply)));
            }
            (result, _) => self.effects.push(Effect::Reply { id, result }),
        }
    }

    #[inline]
    fn assurance_of(&self, request: &Request) -> Option<Assurance> {
        use Request as R;
        match request {
            R::Submit(Submit { submission, .. }) => (!self.apps.is_stored(submission.id))
                .then_some(Assurance::Submission(submission.id)),
            R::FinishMaster(_)
            | R::FailAttempt(_)
            | R::GetDelegationToken(_)
            | R::RenewDelegationToken(_)
            | R::CancelDelegationToken(_)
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
            | R::ReplaceLabels(_) => Some(Assurance::Change),
            _ => None,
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
            Request::GetDelegationToken(call) => Reply::TokenIssued(self.issue_token(call)?),
            Request::RenewDelegationToken(call) => {
                Reply::TokenRenewed(self.renew_token(Some(user), call.token)?)
            }
            Request::CancelDelegationToken(call) => {
                Reply::TokenCancelled(self.cancel_token(Some(user), &call)?)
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
