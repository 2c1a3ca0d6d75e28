//! HAServiceProtocol: a member's state, and transitions by hand.

use std::time::Duration;

use hadoop_proto::common::{
    GetServiceStatusResponseProto, HaRequestSource, HaServiceStateProto,
    HaStateChangeRequestInfoProto,
};
use hadoop_proto::ipc::server::Call;
use hadoop_proto::{Exception, Message, Method, RemoteError, methods as m};
use tokio::sync::oneshot;

use super::{AdminService, Response, unsupported};
use crate::role::Order;

/// How long a forced transition to active waits for the election's outcome.
const ELECTION_WAIT: Duration = Duration::from_secs(5);

impl AdminService {
    pub(super) async fn answer_ha(&self, call: &Call) -> Response {
        self.stage().users.check_admin(&call.caller).await?;
        match call.method() {
            m::GetServiceStatus::NAME => {
                call.decode::<m::GetServiceStatus>()?;
                let state = match self.stage().serving {
                    Some(serving) if serving.core.is_entitled() => HaServiceStateProto::Active,
                    _ => HaServiceStateProto::Standby,
                };
                let status = GetServiceStatusResponseProto {
                    state: state.into(),
                    ready_to_become_active: Some(true),
                    not_ready_reason: None,
                };
                Ok(status.encode_to_vec())
            }
            // An active that is not well becomes standby by itself.
            m::MonitorHealth::NAME => call.decode::<m::MonitorHealth>().map(|_| Vec::new()),
            m::TransitionToActive::NAME => {
                self.transition(call.decode::<m::TransitionToActive>()?.req_info, true).await?;
                self.wait_until_active().await.map(|()| Vec::new())
            }
            m::TransitionToStandby::NAME => {
                let request = call.decode::<m::TransitionToStandby>()?;
                self.transition(request.req_info, false).await.map(|()| Vec::new())
            }
            m::TransitionToObserver::NAME => {
                Err(Exception::ServiceFailed.with("a ResourceManager cannot be an observer"))
            }
            _ => Err(unsupported(call)),
        }
    }

    async fn transition(
        &self,
        request: HaStateChangeRequestInfoProto,
        to_active: bool,
    ) -> Result<(), RemoteError> {
        let refusal = match (request.req_source(), self.has_election) {
            (HaRequestSource::RequestByUser, true) => {
                Some("failover is automatic, so a transition by hand needs --forcemanual")
            }
            (HaRequestSource::RequestByZkfc, false) => {
                Some("failover is not automatic, so a failover controller may not ask")
            }
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(Exception::AccessControl.with(refusal));
        }
        let (done, result) = oneshot::channel();
        let _ = self.orders.send(Order { to_active, done }).await;
        let result = result.await.unwrap_or_else(|_| Err("it is stopping".to_owned()));
        result.map_err(|cause| Exception::ServiceFailed.with(cause))
    }

    /// Under an election only the winner becomes active, however hard it is asked.
    async fn wait_until_active(&self) -> Result<(), RemoteError> {
        let mut stages = self.stages.clone();
        let active = stages.wait_for(|stage| stage.serving.is_some());
        match tokio::time::timeout(ELECTION_WAIT, active).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(Exception::ServiceFailed
                .with("it has not won the election; to hand over, send the active one to standby")),
        }
    }
}
