//! ResourceManagerAdministrationProtocol: what `yarn rmadmin` calls.

use std::sync::Arc;

use hadoop_proto::ipc::server::{self, Call, Service};
use hadoop_proto::yarn::GetGroupsForUserResponseProto;
use hadoop_proto::{Exception, Message, Method, RemoteError, methods as m};
use ryarn_cluster::{Caller, CheckAdmin};
use tracing::{info, warn};

use super::{Response, unsupported};
use crate::core_loop::Core;
use crate::reload::{Part, Reloader};
use crate::users::{Rules, Users};
use crate::wire::labels;

pub struct AdminService {
    pub core: Core,
    pub users: Arc<Users>,
    pub reloader: Arc<Reloader>,
}

impl Service for AdminService {
    async fn call(&self, call: Call) -> Response {
        let response = self.answer(&call).await;
        let (user, method) = (&call.caller.user, call.method());
        match &response {
            Ok(_) => info!(?user, "{method} is done"),
            Err(error) => warn!(?user, cause = ?error.message, "{method} is refused"),
        }
        response
    }

    async fn authorize(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        self.users.authorize(caller).await
    }
}

impl AdminService {
    async fn answer(&self, call: &Call) -> Response {
        let caller = self.users.caller(call, Rules::Admins).await?;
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
            m::GetGroupsForUser::NAME => self.groups(call).await,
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

    async fn groups(&self, call: &Call) -> Response {
        let user = call.decode::<m::GetGroupsForUser>()?.user;
        if user.is_empty() {
            return Err(Exception::IllegalArgument.with("the request names no user"));
        }
        let groups = self.users.groups.of(&user).await?;
        let groups = groups.iter().map(|group| group.to_string()).collect();
        Ok(GetGroupsForUserResponseProto { groups }.encode_to_vec())
    }
}
