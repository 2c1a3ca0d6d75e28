//! What the tests of this binary share.

use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::yarn::*;
use hadoop_proto::{Method, common, methods};
use ryarn_peers::pretend::{Master, Node, User, ask};
use ryarn_rig::{
    Addresses, Implementation, ResourceManager, Rpc, Sandbox, Setup, ZooKeeper, wait_until,
};

pub const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

pub fn setup(name: &str) -> Setup {
    Setup::new(&Sandbox::new(name), Implementation::Ryarn(RYARN.into()))
}

/// A ZooKeeper, and the setup of the first member of a pair.
pub fn pair_setup(name: &str) -> (ZooKeeper, Setup) {
    let mut setup = setup(name);
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.make_highly_available(&zookeeper);
    (zookeeper, setup)
}

/// An active and a standby that is in the election.
pub fn start_pair(setup: Setup) -> [ResourceManager; 2] {
    let partner = setup.partner(setup.implementation.clone());
    let active = ResourceManager::start(setup);
    active.wait_until_active();
    let standby = ResourceManager::start(partner);
    wait_for_log(&standby, "in the election");
    [active, standby]
}

#[track_caller]
pub fn wait_for_log(rm: &ResourceManager, part: &str) {
    wait_until(&format!("{part:?} in the log"), || rm.log(), |log| log.contains(part));
}

pub fn admin<M: Method>(rm: &ResourceManager, request: M::Request) -> Result<M::Response, Error> {
    Rpc::simple(rm.addresses().admin, M::PROTOCOL, "admin").call::<M>(&request)
}

pub fn transition(
    rm: &ResourceManager,
    to_active: bool,
    source: common::HaRequestSource,
) -> Result<(), Error> {
    let req_info = common::HaStateChangeRequestInfoProto { req_source: source.into() };
    if to_active {
        admin::<methods::TransitionToActive>(
            rm,
            common::TransitionToActiveRequestProto { req_info },
        )
        .map(drop)
    } else {
        admin::<methods::TransitionToStandby>(
            rm,
            common::TransitionToStandbyRequestProto { req_info },
        )
        .map(drop)
    }
}

/// An application with one container, on a node of its own.
pub struct Job {
    pub master: Master,
    pub container: ContainerProto,
    token: common::TokenProto,
}

impl Job {
    pub fn start(addresses: Addresses, queue: &str, node_number: u8) -> Self {
        let (user, mut node) = (User::connect(addresses), Node::new(addresses, node_number));
        node.register();
        let queue = Some(queue.to_owned());
        let context = ApplicationSubmissionContextProto { queue, ..user.new_application() };
        let mut master = Master::connect(addresses, &user, &context);
        let token = user.token(master.application);
        master.register().unwrap();
        let container = master.obtain(&mut node, ask(1024, 1)).allocated_containers.remove(0);
        Self { master, container, token }
    }

    pub fn id(&self) -> String {
        self.master.application.to_string()
    }

    /// Does what its node and its AM do when they meet another active, and gives the node.
    pub fn resync(&mut self, addresses: Addresses) -> Node {
        let mut node = Node::new(addresses, 1);
        node.id = self.container.node_id.clone().unwrap();
        assert_eq!(node.heartbeat().node_action(), NodeActionProto::Resync);
        node.register_with(|request| {
            request.running_applications = vec![self.master.application];
            request.container_statuses = vec![NmContainerStatusProto {
                container_id: self.container.id,
                container_state: Some(ContainerStateProto::CRunning.into()),
                resource: self.container.resource.clone(),
                priority: self.container.priority,
                ..Default::default()
            }];
        });
        let auth = Auth::Token(self.token.clone());
        self.master.rpc =
            Rpc::connect(addresses.scheduler, methods::APPLICATION_MASTER, auth).unwrap();
        self.master.response_id = 0;
        self.master.register().unwrap();
        node
    }

    /// Checks that it has kept its container, and gets another of a later epoch.
    pub fn assert_carries_on(&mut self, addresses: Addresses) {
        let mut node = self.resync(addresses);
        let observer = User::connect(addresses).observer;
        let used =
            || observer.application(&self.id()).app_resource_usage.unwrap().num_used_containers();
        wait_until("its container to be adopted", used, |&count| count == 1);
        let next = self.master.obtain(&mut node, ask(1024, 1)).allocated_containers.remove(0);
        let epoch = |container: &ContainerProto| container.id.unwrap().id() >> 40;
        assert!(epoch(&next) > epoch(&self.container), "{next:?}");
    }
}
