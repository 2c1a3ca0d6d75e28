//! ResourceManagerAdministrationProtocol: what `yarn rmadmin` calls.

use hadoop_proto::ipc::server::{self, Call, Service};
use hadoop_proto::yarn::GetGroupsForUserResponseProto;
use hadoop_proto::{Exception, Message, Method, RemoteError, methods as m};
use ryarn_cluster::{Caller, CheckAdmin};
use tokio::sync::{mpsc, watch};
use tracing::{debug, info, warn};

use super::{Response, unsupported};
use crate::active::Serving;
use crate::reload::Part;
use crate::role::{Order, Stage};
use crate::users::{Rules, Users};
use crate::wire::labels;

pub struct AdminService {
    pub stages: watch::Receiver<Stage>,
    pub orders: mpsc::Sender<Order>,
    pub has_election: bool,
}

impl Service for AdminService {
    async fn call(&self, call: Call) -> Response {
        let response = match self.stage() {
            _ if call.protocol() == m::HA_SERVICE.name => self.answer_ha(&call).await,
            Stage { users, serving: Some(serving) } => serving.administer(&users, &call).await,
            Stage { serving: None, .. } => {
                Err(Exception::Standby.with("this ResourceManager is not active"))
            }
        };
        let (user, method) = (&call.caller.user, call.method());
        match &response {
            // Monitors ask all the time.
            Ok(_) if matches!(method, m::GetServiceStatus::NAME | m::MonitorHealth::NAME) => {
                debug!(?user, "{method} is done")
            }
            Ok(_) => info!(?user, "{method} is done"),
            Err(error) => warn!(?user, cause = ?error.message, "{method} is refused"),
        }
        response
    }

    async fn authorize(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        self.stage().users.authorize(caller).await
    }
}

impl AdminService {
    pub(super) fn stage(&self) -> Stage {
        self.stages.borrow().clone()
    }
}

impl Serving {
    async fn administer(&self, users: &Users, call: &Call) -> Response {
        let caller = users.caller(call, Rules::Admins).await?;
        // First, so that nobody else has files read, or sees their text in an error.
        self.core.call(caller.clone(), CheckAdmin).await?;
        match call.method() {
            m::RefreshQueues::NAME => {
                self.refresh::<m::RefreshQueues>(call, caller, Part::Queues).await
            }
            m::RefreshClusterMaxPriority::NAME => {
                self.refresh::<m::RefreshClusterMaxPriority>(call, caller, Part::MaxPriority).await
            }
            m::RefreshAdminAcls::NAME => {
                self.refresh::<m::RefreshAdminAcls>(call, caller, Part::Admins).await
            }
            m::RefreshSuperUserGroupsConfiguration::NAME => {
                self.refresh::<m::RefreshSuperUserGroupsConfiguration>(
                    call,
                    caller,
                    Part::ProxyUsers,
                )
                .await
            }
            m::RefreshUserToGroupsMappings::NAME => {
                self.refresh::<m::RefreshUserToGroupsMappings>(call, caller, Part::Groups).await
            }
            m::GetGroupsForUser::NAME => Self::groups(users, call).await,
            m::AddToClusterNodeLabels::NAME => {
                let request = labels::add(call.decode::<m::AddToClusterNodeLabels>()?)?;
                self.core.call(caller, request).await.map(|()| Vec::new())
            }
            m::RemoveFromClusterNodeLabels::NAME => {
                let request = labels::remove(call.decode::<m::RemoveFromClusterNodeLabels>()?)?;
                self.core.call(caller, request).await.map(|()| Vec::new())
            }
            m::ReplaceLabelsOnNodes::NAME => {
                let request = labels::replace(call.decode::<m::ReplaceLabelsOnNodes>()?)?;
                self.core.call(caller, request).await.map(|()| Vec::new())
            }
            _ => Err(unsupported(call)),
        }
    }

    async fn refresh<M: Method>(&self, call: &Call, caller: Caller, part: Part) -> Response {
        call.decode::<M>()?;
        self.reloader.refresh(caller, part).await?;
        Ok(Vec::new())
    }

    async fn groups(users: &Users, call: &Call) -> Response {
        let user = call.decode::<m::GetGroupsForUser>()?.user;
        if user.is_empty() {
            return Err(Exception::IllegalArgument.with("the request names no user"));
        }
        let groups = users.groups.of(&user).await?;
        let groups = groups.iter().map(|group| group.to_string()).collect();
        Ok(GetGroupsForUserResponseProto { groups }.encode_to_vec())
    }
}
