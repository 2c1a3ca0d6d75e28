//! A blocking client and AM, and ways to start nodes.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::LazyLock;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::methods::*;
use hadoop_proto::resource;
use hadoop_proto::yarn::*;
use ryarn_rig::{Addresses, Observer, Process, Rpc, STEP_DEADLINE, Sandbox};
use ryarn_rig::{free_address, wait_for, wait_until};
use tokio::runtime::Runtime;

pub const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

/// Where the nodes of this process run.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let limited = async { tokio::time::timeout(STEP_DEADLINE, future).await };
    RUNTIME.block_on(limited).expect("an end in time")
}

/// Starts `ryarn node`, waits until it is registered, and gives its id too.
pub fn start_node(
    sandbox: &Sandbox,
    addresses: Addresses,
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) -> (Process, String) {
    let address = free_address();
    let mut command = Command::new(RYARN);
    command.env_remove("HADOOP_CONF_DIR");
    command.args(["node", "--resource-manager", &addresses.tracker.to_string()]);
    command.args(["--port", &address.port().to_string()]);
    command.arg("--work-dir").arg(sandbox.path("node"));
    command.arg("-Dyarn.nodemanager.env-whitelist=PATH, JAVA_HOME, RYARN_RIG_SANDBOX");
    let node = sandbox.spawn("node", prepare(&mut command));
    let id = address.to_string();
    Observer::connect(addresses.client).wait_for_node(&id, NodeStateProto::NsRunning);
    (node, id)
}

pub fn shell(command: &str) -> ContainerLaunchContextProto {
    ContainerLaunchContextProto { command: vec![command.to_owned()], ..Default::default() }
}

/// Submits an application whose AM is `am`, or else unmanaged.
pub fn submit(client: SocketAddr, am: Option<ContainerLaunchContextProto>) -> String {
    let client = Rpc::simple(client, APPLICATION_CLIENT, "alice");
    let new = client.call::<GetNewApplication>(&Default::default());
    let application_id = new.unwrap().application_id;
    let request = SubmitApplicationRequestProto {
        application_submission_context: Some(ApplicationSubmissionContextProto {
            application_id,
            unmanaged_am: Some(am.is_none()),
            am_container_spec: Some(am.unwrap_or_default()),
            resource: Some(resource(1024, 1)),
            max_app_attempts: Some(1),
            ..Default::default()
        }),
    };
    client.call::<SubmitApplication>(&request).unwrap();
    application_id.unwrap().to_string()
}

/// A connection to a node's port.
pub struct NodeClient(pub Rpc);

impl NodeClient {
    pub fn connect(node: &NodeIdProto, token: TokenProto) -> Result<Self, Error> {
        let address = node.to_string().replace("localhost", "127.0.0.1");
        Rpc::connect(address.parse().unwrap(), CONTAINER_MANAGEMENT, Auth::Token(token)).map(Self)
    }

    /// A refusal reads `call: CLASS: text` or `listed: CLASS: text`.
    pub fn start(
        &self,
        token: &TokenProto,
        context: ContainerLaunchContextProto,
    ) -> Result<(), String> {
        let request = StartContainersRequestProto {
            start_container_request: vec![StartContainerRequestProto {
                container_launch_context: Some(context),
                container_token: Some(token.clone()),
            }],
        };
        let reply = self.0.call::<StartContainers>(&request);
        listed(reply.map_err(|error| format!("call: {error}"))?.failed_requests)
    }

    pub fn stop(&self, id: ContainerIdProto) -> Result<(), String> {
        let request = StopContainersRequestProto { container_id: vec![id] };
        listed(self.0.call::<StopContainers>(&request).unwrap().failed_requests)
    }

    pub fn update(&self, token: &TokenProto) -> Result<(), String> {
        let request = ContainerUpdateRequestProto { update_container_token: vec![token.clone()] };
        listed(self.0.call::<UpdateContainer>(&request).unwrap().failed_requests)
    }

    pub fn status(&self, id: ContainerIdProto) -> Result<ContainerStatusProto, String> {
        let request = GetContainerStatusesRequestProto { container_id: vec![id] };
        let mut reply = self.0.call::<GetContainerStatuses>(&request).unwrap();
        listed(reply.failed_requests).map(|()| reply.status.remove(0))
    }
}

fn listed(mut failures: Vec<ContainerExceptionMapProto>) -> Result<(), String> {
    match failures.pop().and_then(|failure| failure.exception) {
        Some(error) => Err(format!("listed: {}: {}", error.class_name(), error.message())),
        None => Ok(()),
    }
}

/// A registered AM.
pub struct Master {
    rpc: Rpc,
    request: AllocateRequestProto,
    granted: Vec<ContainerProto>,
    completed: Vec<ContainerStatusProto>,
    nm_tokens: HashMap<NodeIdProto, TokenProto>,
}

impl Master {
    pub fn unmanaged(addresses: Addresses) -> Self {
        let application_id = submit(addresses.client, None).parse().ok();
        let client = Rpc::simple(addresses.client, APPLICATION_CLIENT, "alice");
        let token = wait_for("the AMRM token", || {
            let request = GetApplicationReportRequestProto { application_id };
            let reply = client.call::<GetApplicationReport>(&request).unwrap();
            reply.application_report.unwrap().am_rm_token.ok_or("none".into())
        });
        Self::register(addresses, token)
    }

    pub fn register(addresses: Addresses, token: TokenProto) -> Self {
        let rpc =
            Rpc::connect(addresses.scheduler, APPLICATION_MASTER, Auth::Token(token)).unwrap();
        rpc.call::<RegisterApplicationMaster>(&Default::default()).unwrap();
        Self {
            rpc,
            request: Default::default(),
            granted: Vec::new(),
            completed: Vec::new(),
            nm_tokens: HashMap::new(),
        }
    }

    pub fn obtain(&mut self, count: usize) -> Vec<ContainerProto> {
        self.request.ask.push(ResourceRequestProto {
            priority: Some(PriorityProto { priority: Some(1) }),
            resource_name: Some("*".to_owned()),
            capability: Some(resource(1024, 1)),
            num_containers: Some(count as i32),
            ..Default::default()
        });
        wait_until("grants", || self.allocate().granted.len(), |&n| n == count);
        std::mem::take(&mut self.granted)
    }

    /// Obtains a container and starts it over RPC.
    pub fn run(&mut self, context: ContainerLaunchContextProto) -> ContainerProto {
        let container = self.obtain(1).remove(0);
        let token = container.container_token.as_ref().unwrap();
        self.node_of(&container).start(token, context).unwrap();
        container
    }

    pub fn node_of(&self, container: &ContainerProto) -> NodeClient {
        let node = container.node_id.as_ref().unwrap();
        NodeClient::connect(node, self.nm_tokens[node].clone()).unwrap()
    }

    pub fn release(&mut self, container: &ContainerProto) {
        self.request.release.extend(container.id);
        self.allocate();
    }

    pub fn end_of(&mut self, container: &ContainerProto) -> ContainerStatusProto {
        wait_for("a container to end", || {
            let mut completed = self.allocate().completed.iter();
            let found = completed.find(|status| status.container_id == container.id);
            found.cloned().ok_or("no status".into())
        })
    }

    pub fn finish(self) {
        let mut request = FinishApplicationMasterRequestProto::default();
        request.set_final_application_status(FinalApplicationStatusProto::AppSucceeded);
        let call = || self.rpc.call::<FinishApplicationMaster>(&request).unwrap();
        wait_until("the AM to be unregistered", call, |r| r.is_unregistered());
    }

    fn allocate(&mut self) -> &Self {
        let reply = self.rpc.call::<Allocate>(&std::mem::take(&mut self.request)).unwrap();
        self.request.response_id = reply.response_id;
        self.granted.extend(reply.allocated_containers);
        self.completed.extend(reply.completed_container_statuses);
        let tokens = reply.nm_tokens.into_iter();
        self.nm_tokens.extend(tokens.map(|t| (t.node_id.unwrap(), t.token.unwrap())));
        self
    }
}
