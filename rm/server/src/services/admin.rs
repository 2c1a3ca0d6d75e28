//! ResourceManagerAdministrationProtocol: what `yarn rmadmin` calls.

use hadoop_proto::ipc::server::{self, Call, Service};
use hadoop_proto::yarn::{
    CheckForDecommissioningNodesResponseProto, DecommissionTypeProto, GetGroupsForUserResponseProto,
};
use hadoop_proto::{Exception, Message, Method, RemoteError, methods as m};
use ryarn_cluster::{Caller, CheckAdmin, EndDraining, ListDrainingNodes};
use tokio::sync::{mpsc, watch};
use tracing::{debug, info, warn};

use super::{Response, unsupported};
use crate::active::Serving;
use crate::logs::audit;
use crate::reload::Part;
use crate::role::{Order, Stage};
use crate::users::{Gate, Rules, Users};
use crate::wire::{attributes, ids, labels};

/// What monitors and waiting commands ask all the time.
const POLLED: [&str; 3] =
    [m::GetServiceStatus::NAME, m::MonitorHealth::NAME, m::CheckForDecommissioningNodes::NAME];

pub struct AdminService {
    pub stages: watch::Receiver<Stage>,
    pub orders: mpsc::Sender<Order>,
    pub has_election: bool,
}

impl Service for AdminService {
    async fn call(&self, call: Call) -> Response {
        let response = self.answer(&call).await;
        let (user, method) = (&call.caller.user, call.method());
        let failure = response.as_ref().err().map(|error| &*error.message);
        if failure.is_some() || !POLLED.contains(&method) {
            audit::administration(
                user,
                Some(call.caller.peer.ip().to_canonical()),
                method,
                failure,
            );
        }
        match &response {
            Ok(_) if POLLED.contains(&method) => {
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

    /// The port has two protocols, so their ACLs are applied to each call.
    async fn answer(&self, call: &Call) -> Response {
        let Stage { users, serving, .. } = self.stage();
        if call.protocol() == m::HA_SERVICE.name {
            users.check_service(&call.caller, Gate::Ha).await?;
            return self.answer_ha(call).await;
        }
        users.check_service(&call.caller, Gate::Admin).await?;
        let standby = || Exception::Standby.with("this ResourceManager is not active");
        serving.ok_or_else(standby)?.administer(&users, call).await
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
            m::RefreshServiceAcls::NAME => {
                self.refresh::<m::RefreshServiceAcls>(call, caller, Part::ServiceAcls).await
            }
            m::RefreshNodesResources::NAME => {
                self.refresh::<m::RefreshNodesResources>(call, caller, Part::NodeSizes).await
            }
            m::RefreshNodes::NAME => self.refresh_nodes(call, caller).await,
            m::CheckForDecommissioningNodes::NAME => self.draining_nodes(call, caller).await,
            m::UpdateNodeResource::NAME => {
                let request = self.wire.resizes(call.decode::<m::UpdateNodeResource>()?)?;
                self.core.call(caller, request).await.map(|()| Vec::new())
            }
            m::MapAttributesToNodes::NAME => {
                let request = attributes::mapping(call.decode::<m::MapAttributesToNodes>()?)?;
                self.core.call(caller, request).await.map(|()| Vec::new())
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

    async fn refresh_nodes(&self, call: &Call, caller: Caller) -> Response {
        let request = call.decode::<m::RefreshNodes>()?;
        let timeout_s = request.decommission_timeout;
        match request.decommission_type() {
            DecommissionTypeProto::NormalDecommission => {
                self.reloader.refresh(caller, Part::Nodes).await?
            }
            DecommissionTypeProto::Graceful => {
                self.reloader.refresh(caller, Part::NodesGracefully { timeout_s }).await?
            }
            DecommissionTypeProto::Forceful => self.core.call(caller, EndDraining).await?,
        }
        Ok(Vec::new())
    }

    async fn draining_nodes(&self, call: &Call, caller: Caller) -> Response {
        call.decode::<m::CheckForDecommissioningNodes>()?;
        let nodes = self.core.call(caller, ListDrainingNodes).await?;
        let decommissioning_nodes = nodes.iter().map(ids::node_proto).collect();
        Ok(CheckForDecommissioningNodesResponseProto { decommissioning_nodes }.encode_to_vec())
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
