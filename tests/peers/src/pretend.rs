//! A client, an unmanaged AM and a node, each no more than its calls.

use std::net::Ipv4Addr;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::yarn::*;
use hadoop_proto::{methods, resource};
use ryarn_rig::{Addresses, Observer, Rpc, free_address_on, wait_for, wait_until};

pub struct User {
    pub rpc: Rpc,
    pub observer: Observer,
    /// Reads the tokens of unmanaged AMs in place of `rpc`.
    pub proxy: Option<Rpc>,
}

pub struct Master {
    pub rpc: Rpc,
    pub application: ApplicationIdProto,
    /// That of the last reply.
    pub response_id: i32,
}

pub struct Node {
    rpc: Rpc,
    pub id: NodeIdProto,
    /// The reply to its latest registration, which has the keys.
    pub registration: RegisterNodeManagerResponseProto,
    /// That of the last reply.
    pub response_id: i32,
}

impl User {
    pub fn connect(addresses: Addresses) -> Self {
        Self::connect_as(addresses, Auth::simple("alice"), Auth::simple("observer"))
    }

    pub fn connect_as(addresses: Addresses, user: Auth, observer: Auth) -> Self {
        Self {
            rpc: Rpc::connect(addresses.client, methods::APPLICATION_CLIENT, user).unwrap(),
            observer: Observer::connect_as(addresses.client, observer),
            proxy: None,
        }
    }

    /// A valid submission with an unmanaged AM, under a new id.
    pub fn new_application(&self) -> ApplicationSubmissionContextProto {
        let reply = self.rpc.call::<methods::GetNewApplication>(&Default::default()).unwrap();
        ApplicationSubmissionContextProto {
            application_id: reply.application_id,
            queue: Some("default".to_owned()),
            unmanaged_am: Some(true),
            am_container_spec: Some(Default::default()),
            ..Default::default()
        }
    }

    pub fn submit(
        &self,
        context: &ApplicationSubmissionContextProto,
    ) -> Result<ApplicationIdProto, Error> {
        let request =
            SubmitApplicationRequestProto { application_submission_context: Some(context.clone()) };
        self.rpc.call::<methods::SubmitApplication>(&request)?;
        Ok(context.application_id.unwrap())
    }

    /// The token of an unmanaged AM that has not registered yet.
    pub fn token(&self, application: ApplicationIdProto) -> TokenProto {
        let request = GetApplicationReportRequestProto { application_id: Some(application) };
        wait_for("the AM's token", || {
            let rpc = self.proxy.as_ref().unwrap_or(&self.rpc);
            let reply = rpc.call::<methods::GetApplicationReport>(&request).unwrap();
            let report = reply.application_report.unwrap();
            report.am_rm_token.clone().ok_or_else(|| format!("{report:?}"))
        })
    }

    /// Kills an application, and waits until its report says so.
    pub fn kill(&self, application: ApplicationIdProto) {
        let request =
            KillApplicationRequestProto { application_id: Some(application), diagnostics: None };
        self.rpc.call::<methods::ForceKillApplication>(&request).unwrap();
        self.observer
            .wait_for_application(&application.to_string(), YarnApplicationStateProto::Killed);
    }
}

impl Master {
    /// Submits an application and connects as its AM, without registering.
    pub fn connect(
        addresses: Addresses,
        user: &User,
        context: &ApplicationSubmissionContextProto,
    ) -> Self {
        let application = user.submit(context).unwrap();
        let auth = Auth::Token(user.token(application));
        let rpc = Rpc::connect(addresses.scheduler, methods::APPLICATION_MASTER, auth).unwrap();
        Self { rpc, application, response_id: 0 }
    }

    /// A new application, in state RUNNING.
    pub fn registered(addresses: Addresses, user: &User) -> Self {
        let master = Self::connect(addresses, user, &user.new_application());
        master.register().unwrap();
        user.observer.wait_for_application(
            &master.application.to_string(),
            YarnApplicationStateProto::Running,
        );
        master
    }

    pub fn register(&self) -> Result<RegisterApplicationMasterResponseProto, Error> {
        self.rpc.call::<methods::RegisterApplicationMaster>(&registration())
    }

    /// Registers with a constraint for the requests that have `tag`.
    pub fn register_constraint(
        &self,
        tag: &str,
        constraint: &str,
    ) -> Result<RegisterApplicationMasterResponseProto, Error> {
        let placement_constraints = vec![PlacementConstraintMapEntryProto {
            allocation_tags: vec![tag.to_owned()],
            placement_constraint: Some(ryarn_rig::constraint(constraint).unwrap()),
        }];
        let request =
            RegisterApplicationMasterRequestProto { placement_constraints, ..registration() };
        self.rpc.call::<methods::RegisterApplicationMaster>(&request)
    }

    /// Calls with the response id that is due.
    pub fn allocate(
        &mut self,
        mut request: AllocateRequestProto,
    ) -> Result<AllocateResponseProto, Error> {
        request.response_id = Some(self.response_id);
        let reply = self.rpc.call::<methods::Allocate>(&request)?;
        self.response_id = reply.response_id();
        Ok(reply)
    }

    /// Asks for one container, and lets the node heartbeat until it is granted.
    pub fn obtain(&mut self, node: &mut Node, ask: ResourceRequestProto) -> AllocateResponseProto {
        let mut request = AllocateRequestProto { ask: vec![ask], ..Default::default() };
        let poll = || {
            node.heartbeat();
            self.allocate(std::mem::take(&mut request)).unwrap()
        };
        wait_until("a container", poll, |reply| !reply.allocated_containers.is_empty())
    }

    pub fn finish(&self) -> Result<bool, Error> {
        let request = FinishApplicationMasterRequestProto {
            final_application_status: Some(FinalApplicationStatusProto::AppSucceeded.into()),
            ..Default::default()
        };
        Ok(self.rpc.call::<methods::FinishApplicationMaster>(&request)?.is_unregistered())
    }
}

impl Node {
    /// A node named `127.1.0.<number>`, which nobody looks up or calls.
    pub fn new(addresses: Addresses, number: u8) -> Self {
        Self::new_as(addresses, number, Auth::simple("yarn"))
    }

    pub fn new_as(addresses: Addresses, number: u8, auth: Auth) -> Self {
        let address = free_address_on(Ipv4Addr::new(127, 1, 0, number));
        Self {
            rpc: Rpc::connect(addresses.tracker, methods::RESOURCE_TRACKER, auth).unwrap(),
            id: NodeIdProto::new(address.ip().to_string(), address.port().into()),
            registration: Default::default(),
            response_id: 0,
        }
    }

    pub fn register(&mut self) -> RegisterNodeManagerResponseProto {
        self.register_with(|_| ())
    }

    pub fn register_with(
        &mut self,
        change: impl FnOnce(&mut RegisterNodeManagerRequestProto),
    ) -> RegisterNodeManagerResponseProto {
        let mut request = RegisterNodeManagerRequestProto {
            node_id: Some(self.id.clone()),
            http_port: self.id.port,
            resource: Some(resource(8192, 4)),
            nm_version: Some(ryarn_rig::REFERENCE_VERSION.to_owned()),
            node_status: Some(self.status(0)),
            ..Default::default()
        };
        change(&mut request);
        self.registration = self.rpc.call::<methods::RegisterNodeManager>(&request).unwrap();
        self.response_id = 0;
        self.registration.clone()
    }

    pub fn heartbeat(&mut self) -> NodeHeartbeatResponseProto {
        self.heartbeat_with(|_| ())
    }

    /// By default a heartbeat has the response id that is due, current keys and no containers.
    pub fn heartbeat_with(
        &mut self,
        change: impl FnOnce(&mut NodeHeartbeatRequestProto),
    ) -> NodeHeartbeatResponseProto {
        let known = |key: &Option<MasterKeyProto>| Some(key.clone().unwrap_or_default());
        let mut request = NodeHeartbeatRequestProto {
            node_status: Some(self.status(self.response_id)),
            last_known_container_token_master_key: known(
                &self.registration.container_token_master_key,
            ),
            last_known_nm_token_master_key: known(&self.registration.nm_token_master_key),
            ..Default::default()
        };
        change(&mut request);
        let reply = self.rpc.call::<methods::NodeHeartbeat>(&request).unwrap();
        self.response_id = reply.response_id();
        reply
    }

    pub fn unregister(&self) -> Result<(), Error> {
        let request = UnRegisterNodeManagerRequestProto { node_id: Some(self.id.clone()) };
        self.rpc.call::<methods::UnRegisterNodeManager>(&request).map(drop)
    }

    pub fn status(&self, response_id: i32) -> NodeStatusProto {
        node_status(&self.id, response_id)
    }
}

/// That of a healthy node without containers.
pub fn node_status(node: &NodeIdProto, response_id: i32) -> NodeStatusProto {
    NodeStatusProto {
        node_id: Some(node.clone()),
        response_id: Some(response_id),
        node_health_status: Some(NodeHealthStatusProto {
            is_node_healthy: Some(true),
            health_report: Some(String::new()),
            last_health_report_time: Some(1),
        }),
        containers_utilization: Some(Default::default()),
        node_utilization: Some(Default::default()),
        ..Default::default()
    }
}

pub fn registration() -> RegisterApplicationMasterRequestProto {
    RegisterApplicationMasterRequestProto {
        host: Some("localhost".to_owned()),
        rpc_port: Some(-1),
        ..Default::default()
    }
}

/// An ask for one container anywhere.
pub fn ask(memory_mb: i64, vcores: i32) -> ResourceRequestProto {
    ResourceRequestProto {
        priority: Some(PriorityProto { priority: Some(5) }),
        resource_name: Some("*".to_owned()),
        capability: Some(resource(memory_mb, vcores)),
        num_containers: Some(1),
        ..Default::default()
    }
}

pub fn first_attempt(application: ApplicationIdProto) -> ApplicationAttemptIdProto {
    ApplicationAttemptIdProto::new(application, 1)
}

/// Memory and vcores, for a transcript.
pub fn size(resource: &Option<ResourceProto>) -> Option<(i64, i32)> {
    resource.as_ref().map(|resource| (resource.memory(), resource.virtual_cores()))
}
