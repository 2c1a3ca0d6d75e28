//! The right that each request takes.

use super::*;
use crate::Cluster;
use crate::access::Access;

impl Cluster {
    /// What each request demands of a user. There is no catch-all, so a new one must be listed.
    pub(super) fn authorize(&self, user: &Principal, request: &Request) -> Result<(), CallError> {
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
            R::GetQueueConf(_) | R::ValidateQueues(_) => self.check_queue_conf_access(user),
            R::CheckQueueChange(change) | R::ChangeQueues(ChangeQueues { change, .. }) => {
                self.check_queue_change(user, change)
            }
            R::Move(call) => {
                self.check_access(user, call.id, Access::Modify)?;
                self.check_move_target(user, &call.queue)
            }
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
            | R::ScanApplications(_)
            | R::ScanLiveApplications(_)
            | R::InspectApplication(_)
            | R::InspectNode(_)
            | R::GetAgreements(_)
            | R::ListWaiting(ListWaiting::Partition(_)) => Ok(()),
            // Each token says who may renew and cancel it.
            R::GetDelegationToken(_) | R::RenewDelegationToken(_) | R::CancelDelegationToken(_) => {
                Ok(())
            }
            R::GetQuote(_) => self.check_sla_acl(user).map_err(CallError::AccessDenied),
            R::GetNewApplication(_)
            | R::GetNewReservation(_)
            | R::ListApplicationStates(_)
            | R::GetNode(_)
            | R::ListNodes(_)
            | R::ScanNodes(_)
            | R::ListAttributes(_)
            | R::ListPartitions(_)
            | R::GetSchedulerReport(_)
            | R::DescribeQueues(_)
            | R::GetQueueTree(_)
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
            | R::RefreshNodes(_)
            | R::EndDraining(_)
            | R::ListDrainingNodes(_)
            | R::UpdateNodeResource(_)
            | R::RefreshNodeSizes(_)
            | R::MapAttributes(_)
            | R::AddLabels(_)
            | R::RemoveLabels(_)
            | R::ReplaceLabels(_) => self.check_admin(user),
            R::Submit(_)
            | R::Heartbeat(_)
            | R::RegisterNode(_)
            | R::UnregisterNode(_)
            | R::FindAmKey(_)
            | R::FindDelegationKey(_)
            | R::RegisterMaster(_)
            | R::Allocate(_)
            | R::FinishMaster(_) => Err(CallError::NotAuthorized),
        }
    }
}
